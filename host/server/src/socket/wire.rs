//! Reads and writes a connection's lines. A long one is parsed or written out on another thread.

use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_protocol::{Body, MAX_LINE_BYTES, Response};
use lockpane_services::Shared;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::OwnedSemaphorePermit;

use super::shares::{LONG_LINE_BYTES, Share};

/// Parsing, masking or writing out this much JSON takes well under a millisecond.
pub const QUICK_BYTES: usize = 32 << 10;

pub struct Wire {
    stream: BufReader<UnixStream>,
    /// The part of a line that has come so far is kept here, so that reading can be cancelled.
    line: Vec<u8>,
    pub share: Arc<Share>,
    long_line: Option<OwnedSemaphorePermit>,
}

impl Wire {
    pub fn new(stream: UnixStream, share: Arc<Share>) -> Self {
        Self { stream: BufReader::new(stream), line: Vec::new(), share, long_line: None }
    }

    pub fn socket(&self) -> &UnixStream {
        self.stream.get_ref()
    }

    /// Returns `None` at the end of the caller's input. It is safe to cancel.
    pub async fn read_line(&mut self) -> Result<Option<Vec<u8>>> {
        self.read_up_to(LONG_LINE_BYTES).await?;
        if self.line.len() >= LONG_LINE_BYTES && !self.line.ends_with(b"\n") {
            if self.long_line.is_none() {
                self.long_line = self.share.place_for_long_line().await;
            }
            self.read_up_to(MAX_LINE_BYTES + 1).await?;
            self.long_line = None;
        }
        if self.line.len() > MAX_LINE_BYTES {
            return Err(Error::limit(format!("a line on the socket is limited to {} MiB", MAX_LINE_BYTES >> 20)));
        }
        Ok(Some(std::mem::take(&mut self.line)).filter(|line| !line.is_empty()))
    }

    async fn read_up_to(&mut self, length: usize) -> Result<usize> {
        let room = length.saturating_sub(self.line.len()) as u64;
        (&mut self.stream).take(room).read_until(b'\n', &mut self.line).await.map_err(gone)
    }

    pub async fn send(&mut self, shared: &Shared, response: Response) -> Result<()> {
        let is_quick = !matches!(&response.body, Body::Result(value) | Body::Item(value) if !is_quick(value));
        let write = move || serde_json::to_vec(&response);
        let line = if is_quick { write() } else { shared.off_thread(move |_| write()).await };
        let mut line = line.map_err(|error| gone(error.into()))?;
        line.push(b'\n');
        self.stream.write_all(&line).await.map_err(gone)
    }
}

/// Whether it would take less than about [`QUICK_BYTES`] as text.
pub fn is_quick(value: &Value) -> bool {
    fn room_after(room: usize, value: &Value) -> Option<usize> {
        match value {
            Value::String(text) => room.checked_sub(text.len() + 2),
            Value::Array(items) => items.iter().try_fold(room, room_after),
            Value::Object(fields) => fields.values().try_fold(room, room_after),
            _ => room.checked_sub(4),
        }
    }
    room_after(QUICK_BYTES, value).is_some()
}

fn gone(error: std::io::Error) -> Error {
    Error::failed(format!("the connection broke: {error}"))
}
