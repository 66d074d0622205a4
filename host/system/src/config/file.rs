//! Reads the TOML files that people write, and words what is wrong with one.

use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, fs};

use serde::de::DeserializeOwned;

use crate::background::may_block;

use lockpane_base::text::printable;

/// This is far above any file written by hand. A larger one is a mistake, such as a link to a device.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

static REFUSES_PIPES: AtomicBool = AtomicBool::new(false);

/// What is wrong with a file, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    pub file: String,
    pub line: Option<usize>,
    pub key: Option<String>,
    pub message: String,
}

impl From<FileError> for lockpane_base::error::Error {
    fn from(error: FileError) -> Self {
        Self::failed(error.to_string())
    }
}

impl FileError {
    pub fn new(file: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { file: file.to_string(), line: None, key: None, message: message.to_string() }
    }

    /// For a fault found after parsing, at the byte `offset` of a `toml::Spanned` value in `text`.
    pub fn at(mut self, text: &str, offset: usize, key: impl fmt::Display) -> Self {
        self.line = Some(line_at(text, offset));
        self.key = Some(key.to_string());
        self
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        let key = self.key.as_ref().map(|key| format!(", key `{key}`")).unwrap_or_default();
        f.write_str(&printable(&format!("{}{line}{key}: {}", self.file, self.message)))
    }
}

impl std::error::Error for FileError {}

/// The file's text, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>, FileError> {
    read(path, REFUSES_PIPES.load(Ordering::Relaxed))
}

fn read(path: &Path, refuses_pipes: bool) -> Result<Option<String>, FileError> {
    let mut bytes = Vec::new();
    match open_to_read(path, refuses_pipes).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(FileError::new(path.display(), "it is over the limit of 1 MiB; check that it is the right file"))
        }
        Ok(_) => decode_text(&bytes, path.display()).map(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(FileError::new(path.display(), format!("cannot read it: {error}"))),
    }
}

/// A command may be given a pipe, as with `<(...)`. A server never is, and would wait on one for ever.
fn open_to_read(path: &Path, refuses_pipes: bool) -> io::Result<fs::File> {
    may_block();
    if !refuses_pipes {
        return fs::File::open(path);
    }
    let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    match file.metadata()?.file_type().is_fifo() {
        true => Err(io::Error::other("it is a pipe; put a plain file there")),
        false => Ok(file),
    }
}

/// From now on, [`read_text`] refuses a pipe at once.
pub fn refuse_pipes() {
    REFUSES_PIPES.store(true, Ordering::Relaxed);
}

/// Reads a config file. A link that leads nowhere, as to a disk that is not mounted, is not taken for no file.
pub(super) fn read_through_links(path: &Path) -> Result<Option<String>, FileError> {
    let text = read(path, true)?;
    let nearest = || path.ancestors().find(|above| above.symlink_metadata().is_ok());
    match text.is_none().then(nearest).flatten().filter(|nearest| !nearest.exists()) {
        Some(link) if link == path => Err(FileError::new(path.display(), "it is a link to a file that does not exist")),
        Some(link) => Err(FileError::new(path.display(), format!("{} is a link that leads nowhere", link.display()))),
        None => Ok(text),
    }
}

/// Reads the whole of a file that people do not write by hand. One that is longer than `limit`, such as a device, is
/// refused.
pub fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        true => Err(io::Error::other(format!("it is over the limit of {} MiB", limit >> 20))),
        false => Ok(bytes),
    }
}

pub fn decode_text(bytes: &[u8], file: impl fmt::Display) -> Result<String, FileError> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => Err(FileError {
            line: text.find(char::REPLACEMENT_CHARACTER).map(|offset| line_at(&text, offset)),
            ..FileError::new(file, "this is not UTF-8 text; save the file as UTF-8")
        }),
    }
}

pub fn parse_toml<T: DeserializeOwned>(text: &str, file: impl fmt::Display) -> Result<T, FileError> {
    let locate = |error: &toml::de::Error, key: Option<String>| {
        let line = error.span().map(|span| line_at(text, span.start));
        FileError {
            line,
            key: key.or_else(|| key_on_line(text, line?)),
            ..FileError::new(&file, in_plain_words(error.message().trim()))
        }
    };
    let document = toml::Deserializer::parse(text).map_err(|error| {
        let located = locate(&error, None);
        let line = located.line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
        FileError { message: located.message.clone() + look_alike_in(line), ..located }
    })?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        // `toml::Spanned` adds a step of its own to the path.
        let steps: Vec<String> =
            error.path().iter().map(ToString::to_string).filter(|s| !s.starts_with("$__")).collect();
        locate(error.inner(), (!steps.is_empty()).then(|| steps.join(".").replace(".[", "[")))
    })
}

/// Replaces a file in one step, so that a crash leaves the old one or the new one. A link to it stays a link.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    may_block();
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    super::create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(&path)?;
    Ok(())
}

/// Rewords serde's messages, which name Rust's types.
fn in_plain_words(message: &str) -> String {
    let cause = ["u16", "u32", "u64", "i64", "usize"]
        .iter()
        .find_map(|number| message.strip_suffix(number)?.strip_suffix("expected "));
    cause.map_or_else(|| message.to_owned(), |cause| format!("{cause}expected a whole number, with no quotes"))
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// Word processors and web pages insert characters that look like ASCII ones, and cannot be told apart by eye.
fn look_alike_in(line: &str) -> &'static str {
    if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "; the line holds a no-break or other special space, so retype its spaces"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; the line holds curly quotes, so retype them as straight ones"
    } else {
        ""
    }
}

/// A syntax error comes with no key, but the line usually shows one.
fn key_on_line(text: &str, line: usize) -> Option<String> {
    let (key, _) = text.lines().nth(line - 1)?.split_once('=')?;
    Some(key.trim().to_owned()).filter(|key| !key.is_empty() && !key.contains(['#', '\r']))
}
