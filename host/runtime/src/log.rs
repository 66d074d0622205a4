//! Each plugin's log: a file of printable lines with their secrets masked, bounded in size and in rate.
//!
//! It is a file so that `lockpane plugin logs` works after the session has ended. Sessions append to the same one.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};

use lockpane_base::mask::{Kind, mask, mask_after};
use lockpane_base::text::printable;
use lockpane_system::config::Paths;
use lockpane_system::log::append_rotating;

/// Past this the file becomes `NAME.log.1`, so a plugin's logs take at most twice as much.
const MAX_FILE_BYTES: u64 = 512 << 10;

/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 4 << 10;

/// This is more than anyone reads. Past it lines are dropped until the second is over, to spare the disk.
const MAX_LINES_PER_SECOND: u32 = 500;

/// Each line is masked after this much of the ones before, since a key or a setting can be printed over several.
const EARLIER_BYTES: usize = 512;

/// How the host begins a note of a call that it refused, and of a notice that it showed.
pub const DENIED_NOTE: &str = "denied: ";
pub const NOTICE_NOTE: &str = "notice: ";

#[derive(Clone)]
pub struct Log(Arc<Mutex<Writer>>);

struct Writer {
    name: String,
    path: PathBuf,
    second_began: Instant,
    lines_this_second: u32,
    has_dropped: bool,
    earlier: String,
}

impl Log {
    pub fn new(paths: &Paths, name: &str) -> Self {
        let path = lockpane_marketplace::plugins::log_file(paths, name);
        Self(Arc::new(Mutex::new(Writer {
            name: name.into(),
            path,
            second_began: Instant::now(),
            lines_this_second: 0,
            has_dropped: false,
            earlier: String::new(),
        })))
    }

    /// Logs what the host has to say about the plugin. Such a line is never dropped.
    pub fn note(&self, message: &str) {
        let writer = self.0.lock();
        tracing::info!("{}: {message}", writer.name);
        writer.append("host", &mask(message));
    }

    /// What the plugin says. `source` is a level, or the name of a stream.
    pub fn write(&self, source: &str, message: &str) {
        let mut writer = self.0.lock();
        if writer.second_began.elapsed() >= Duration::from_secs(1) {
            (writer.second_began, writer.lines_this_second) = (Instant::now(), 0);
        }
        if writer.lines_this_second < MAX_LINES_PER_SECOND {
            writer.lines_this_second += 1;
            let message = writer.masked(message);
            tracing::debug!("{} says: {message}", writer.name);
            writer.append(source, &message);
        } else {
            writer.has_dropped = true;
        }
    }

    /// What to tell the person, if lines have been dropped since this was last called.
    pub fn take_overflow(&self) -> Option<String> {
        let has_dropped = std::mem::take(&mut self.0.lock().has_dropped);
        has_dropped.then(|| format!("it logged over {MAX_LINES_PER_SECOND} lines in a second, so some were dropped"))
    }

    /// Standard output or error for an instance.
    pub fn stream(&self, name: &'static str) -> Stream {
        Stream(Arc::new(Mutex::new(Lines { log: self.clone(), name, partial: Vec::new() })))
    }
}

impl Writer {
    fn masked(&mut self, message: &str) -> String {
        // More is searched than is kept, since half a secret may not look like one.
        let message = &message[..message.floor_char_boundary(2 * MAX_LINE_BYTES)];
        let masked = mask_after(&self.earlier, message, Kind::Whole);
        self.earlier.extend([message.trim_end(), "\n"]);
        self.earlier.drain(..self.earlier.ceil_char_boundary(self.earlier.len().saturating_sub(EARLIER_BYTES)));
        masked
    }

    fn append(&self, source: &str, message: &str) {
        let kept = &message[..message.floor_char_boundary(MAX_LINE_BYTES)];
        let cut = if kept.len() < message.len() { "…" } else { "" };
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        let line = format!("{time} {source:6} {}{cut}\n", printable(kept.trim_end()));
        if let Err(error) = append_rotating(&self.path, &line, MAX_FILE_BYTES) {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }
}

/// A WASI output stream whose lines go to the log.
#[derive(Clone)]
pub struct Stream(Arc<Mutex<Lines>>);

struct Lines {
    log: Log,
    name: &'static str,
    partial: Vec<u8>,
}

impl Lines {
    fn end_line(&mut self) {
        self.log.write(self.name, &String::from_utf8_lossy(&self.partial));
        self.partial.clear();
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        if !self.partial.is_empty() {
            self.end_line();
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut lines = self.0.lock();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            // More than is kept, so that the cut is marked, and a secret that lies across it is found.
            let room = (2 * MAX_LINE_BYTES).saturating_sub(lines.partial.len());
            lines.partial.extend(piece.iter().take(room));
            if piece.ends_with(b"\n") {
                lines.end_line();
            }
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_text_as_text_and_stays_within_its_size() {
        let home = tempfile::tempdir().unwrap();
        let paths = Paths::under(home.path());
        let log = Log::new(&paths, "p");
        for _ in 0..600 {
            log.note(&"é".repeat(MAX_LINE_BYTES));
        }
        log.write("info", "one\n2030-01-01T00:00:00.000Z host   \x1b[2Jforged");
        let lines = lockpane_marketplace::plugins::read_log_files(&paths, "p").unwrap();
        assert!(lines.last().unwrap().ends_with("info   one\\n2030-01-01T00:00:00.000Z host   \\e[2Jforged"));
        assert!(lines[0].ends_with("é…"));
        assert!(lines.concat().len() as u64 <= 2 * (MAX_FILE_BYTES + MAX_LINE_BYTES as u64 + 64));
    }
}
