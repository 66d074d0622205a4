//! Read or write files. Needs the `files` capability; `std::fs` sees none.
//!
//! Paths are absolute, or start with `~/`. Links are followed only while they stay inside the granted folder.
//!
//! ```no_run
//! use lockpane_sdk::files;
//!
//! // With `names = ["write:~/notes"]` in plugin.toml.
//! let notes = files::read_to_string("~/notes/today.md")?;
//! files::write("~/notes/today.md", format!("{notes}- one more\n").as_bytes())?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::files as host;
use crate::ticket::source;
use crate::{Result, Stream};

pub use host::{Entry, append, expand, full_path, list, read, remove, rename, resolve, stat, write};

/// The most that one [`read`] gives.
const PIECE_BYTES: u32 = 512 << 10;

/// The whole file, which must be UTF-8 and fit in the plugin's memory.
pub fn read_to_string(path: &str) -> Result<String> {
    let mut bytes = Vec::new();
    loop {
        let piece = read(path, bytes.len() as u64, PIECE_BYTES)?;
        bytes.extend_from_slice(&piece);
        if piece.len() < PIECE_BYTES as usize {
            return String::from_utf8(bytes).map_err(|_| crate::Error::Invalid(format!("{path} is not UTF-8 text")));
        }
    }
}

/// Follows a file, which need not exist yet, or the entries of a folder. Each item holds the paths that have changed.
pub fn watch(path: &str) -> Result<Stream<Vec<String>>> {
    Ok(Stream::new(source!(host::watch(path)?)))
}
