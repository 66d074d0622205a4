//! What an attached client and the server say to each other.
//!
//! The client sends [`Hello`] as the `attach` request. After the reply it makes its terminal raw and sends one
//! byte. Then both sides send frames: a kind byte, a big-endian `u32` length, and that many bytes. Kind 0 carries
//! terminal bytes and kind 1 a message in JSON. Any pipe can carry this. On a Unix socket, the client can also send
//! its terminal's descriptor with that one byte, and the server then reads and writes the terminal itself.
//!
//! A stream that ends without [`Down::End`] has lost its server, and the client should attach again.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use lockpane_term::Size;

pub const VERSION: u32 = 1;

/// This is larger than the largest copied text. Longer runs of terminal bytes are cut into several frames.
const MAX_FRAME_BYTES: usize = 64 << 20;
const MAX_BYTES_PER_FRAME: usize = 64 << 10;

const HEADER_BYTES: usize = 5;
const BYTES: u8 = 0;
const MESSAGE: u8 = 1;

/// Undoes all that the server ever asks of the outer terminal. It starts by ending any sequence that was cut short.
pub const RESTORE: &str = concat!(
    "\x1b\\\x1b[?2026l\x1b]8;;\x1b\\\x1b[m\x1b[<u\x1b[>4m",
    "\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?2031l",
    "\x1b[?7h\x1b[0 q\x1b[?1049l\x1b[?25h\x1b[23;0t",
);

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]

pub struct Hello {
    pub version: u32,
    pub size: Size,
    #[serde(default)]
    pub read_only: bool,
    /// To run in the first pane, or in a new tab if there are panes already.
    #[serde(default)]
    pub command: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// The variables that describe the client's terminal and login.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The inside of a `[keys]` table, to use in place of the session's. A client on another machine brings its own.
    #[serde(default)]
    pub keys: Option<String>,
    /// The `view` in the reply to an earlier `attach`, to carry on where that one was.
    #[serde(default)]
    pub view: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame<M> {
    Bytes(Vec<u8>),
    Message(M),
}

/// From the client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Up {
    Resize(Size),
    /// How a [`Down::Copy`] or [`Down::Open`] went, for the status line.
    Outcome(String),
}

/// From the server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Down {
    /// For the clipboard of the client's own desktop.
    Copy(String),
    /// A link that the person chose.
    Open(String),
    End(Ending),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Detached,
    SessionEnded,
    /// The person chose another session.
    Switch(String),
}

pub fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    bytes.chunks(MAX_BYTES_PER_FRAME).for_each(|chunk| push(out, BYTES, chunk));
}

pub fn push_message(out: &mut Vec<u8>, message: &impl Serialize) {
    push(out, MESSAGE, &serde_json::to_vec(message).expect("messages are plain data"));
}

fn push(out: &mut Vec<u8>, kind: u8, payload: &[u8]) {
    out.push(kind);
    out.extend((payload.len() as u32).to_be_bytes());
    out.extend_from_slice(payload);
}

/// Removes the first frame from `received`, if all of it is there. Frames that this version does not know are skipped.
pub fn take_frame<M: DeserializeOwned>(received: &mut Vec<u8>) -> io::Result<Option<Frame<M>>> {
    while let Some(&[kind, a, b, c, d]) = received.first_chunk() {
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        if length > MAX_FRAME_BYTES {
            return Err(io::Error::other("a frame is over the limit of 64 MiB; the other side is not lockpane"));
        }
        let Some(payload) = received.get(HEADER_BYTES..HEADER_BYTES + length) else { break };
        let frame = match kind {
            BYTES => Some(Frame::Bytes(payload.to_vec())),
            MESSAGE => serde_json::from_slice(payload).ok().map(Frame::Message),
            _ => None,
        };
        received.drain(..HEADER_BYTES + length);
        if frame.is_some() {
            return Ok(frame);
        }
    }
    Ok(None)
}

/// Returns `None` if the terminal does not know its size.
pub fn size_of_terminal(terminal: impl AsFd) -> Option<Size> {
    let size = rustix::termios::tcgetwinsize(terminal).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some(Size { cols: size.ws_col, rows: size.ws_row })
}

/// Whether a link is of a kind that lockpane opens. Other schemes can start arbitrary programs.
pub fn is_openable(link: &str) -> bool {
    let has_scheme = |scheme: &str| link.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    ["http://", "https://", "file://", "mailto:"].into_iter().any(has_scheme) && !link.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_split_and_unknown_ones_are_skipped() {
        let mut sent = Vec::new();
        push_bytes(&mut sent, b"\x1b[A");
        push(&mut sent, 9, b"from the future");
        push_message(&mut sent, &"also from the future");
        push_message(&mut sent, &Up::Outcome("ok".into()));
        for step in 1..sent.len() {
            let (mut received, mut frames) = (Vec::new(), Vec::new());
            for chunk in sent.chunks(step) {
                received.extend(chunk);
                frames.extend(std::iter::from_fn(|| take_frame(&mut received).unwrap()));
            }
            assert_eq!(frames, [Frame::Bytes(b"\x1b[A".to_vec()), Frame::Message(Up::Outcome("ok".into()))]);
        }
    }

    #[test]
    fn a_stream_of_something_else_is_refused_at_once() {
        assert!(take_frame::<Up>(&mut b"Welcome to the host".to_vec()).is_err());
    }

    #[test]
    fn only_web_file_and_mail_links_are_opened() {
        for link in ["https://a.test/?q=$(x)", "HTTP://a.test", "file:///tmp/a", "mailto:a@b.test"] {
            assert!(is_openable(link), "{link}");
        }
        for link in ["", "-x", "javascript:alert(1)", "ssh://a.test", " https://a.test", "https://a.test/\n", "é"] {
            assert!(!is_openable(link), "{link}");
        }
    }
}
