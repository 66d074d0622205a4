//! What a local `lockpane --remote` and the bridge on the other machine say to each other.
//!
//! The bridge prints one line, [`GREETING`] with its versions, and only then is anything sent to it. The rest is in
//! the frames of `protocol::stream`. Bytes are a command's input and output, or an attached client's whole stream.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use lockpane_base::error::Error;
use lockpane_protocol::stream::{Frame, Hello, push_bytes, push_message, take_frame};
use lockpane_term::Size;

pub const GREETING: &str = "lockpane-bridge";
pub const VERSION: u32 = 1;

/// The other side gives up only after this many heartbeats in a row are lost.
const BEATS_PER_PATIENCE: u32 = 4;

const READ_BYTES: usize = 32 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Up {
    /// The first frame.
    Order {
        order: Order,
        patience: Duration,
    },
    InputEnded,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Attach { session: Option<String>, starts: bool, hello: Box<Hello> },
    Run(Run),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub args: Vec<OsString>,
    /// Whether standard input, output and error are terminals.
    pub terminals: [bool; 3],
    /// Output and errors go to one place, so they travel as one stream and keep their order.
    pub merged: bool,
    pub size: Option<Size>,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Down {
    Attached { session: String, view: Option<String> },
    Failed(Error),
    Stderr(Vec<u8>),
    Exit(u8),
}

#[derive(Clone)]
pub struct Sender(Arc<Mutex<File>>);

impl Sender {
    pub fn new(fd: OwnedFd) -> Self {
        Self(Arc::new(Mutex::new(fd.into())))
    }

    pub fn bytes(&self, bytes: &[u8]) -> io::Result<()> {
        let mut frames = Vec::new();
        push_bytes(&mut frames, bytes);
        self.0.lock().write_all(&frames)
    }

    pub fn message(&self, message: &impl Serialize) -> io::Result<()> {
        let mut frame = Vec::new();
        push_message(&mut frame, message);
        self.0.lock().write_all(&frame)
    }

    /// Shows that this side is there, with a message that a reader skips, until the connection breaks.
    pub fn send_heartbeats(&self, patience: Duration, when_broken: impl FnOnce() + Send + 'static) {
        let sender = self.clone();
        thread::spawn(move || {
            while sender.message(&"beat").is_ok() {
                thread::sleep(patience / BEATS_PER_PATIENCE);
            }
            when_broken();
        });
    }
}

pub struct Receiver {
    from: File,
    received: Vec<u8>,
    /// How long a silence may last.
    pub patience: Option<Duration>,
}

impl Receiver {
    pub fn new(fd: OwnedFd, patience: Option<Duration>) -> Self {
        Self { from: fd.into(), received: Vec::new(), patience }
    }

    pub fn next<M: DeserializeOwned>(&mut self) -> io::Result<Frame<M>> {
        loop {
            if let Some(frame) = take_frame(&mut self.received)? {
                return Ok(frame);
            }
            let timeout = self.patience.and_then(|patience| Timespec::try_from(patience).ok());
            let mut fds = [PollFd::new(&self.from, PollFlags::IN)];
            if rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref()))? == 0 {
                let seconds = self.patience.unwrap_or_default().as_secs();
                return Err(io::Error::other(format!("nothing came for {seconds} s")));
            }
            self.received.reserve(READ_BYTES);
            if !matches!(rustix::io::read(&self.from, rustix::buffer::spare_capacity(&mut self.received)), Ok(1..)) {
                return Err(io::Error::other("it was closed"));
            }
        }
    }
}

/// Hands on all that `from` gives, until either side ends.
pub fn copy_chunks(mut from: impl Read, mut to: impl FnMut(&[u8]) -> io::Result<()>) {
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if to(&buffer[..length]).is_err() {
            return;
        }
    }
}
