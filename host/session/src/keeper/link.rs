//! The private link between a keeper and its server. It carries JSON lines, and a reply can have a terminal's
//! descriptor attached.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use lockpane_term::Size;

/// A program to start on a new terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawn {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub size: Size,
    /// The program is a wrapper, and what it starts will make the terminal its own controlling one.
    #[serde(default)]
    pub leaves_terminal_unclaimed: bool,
}

/// The server sends one at a time and waits for the reply.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Spawn(Spawn),
    /// Lets go of a program's terminal, and ends the program if it is still running.
    Release {
        pid: u32,
    },
    /// Asks for the terminal of a program that an earlier server started.
    Terminal {
        pid: u32,
    },
    /// The server has taken over the session, so the keeper can go on using its binary.
    Ready,
    /// Names the binary for the server that follows this one.
    Replace {
        binary: PathBuf,
    },
}

/// The process concerned, or why the request failed.
pub(super) type Reply = Result<u32, String>;

/// The keeper's first message. The socket, the stream of exits and the journals' memory are attached to it.
///
/// A keeper lives through upgrades, so every later server must understand this message, and must need no requests but
/// these.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handshake {
    pub pid: u32,
    pub version: String,
    /// The keeper holds these programs' terminals. Each one that has ended is announced again.
    pub programs: Vec<u32>,
    /// Some earlier server was ready, so the session is to be taken over and not begun.
    pub has_served: bool,
    pub crashes: u32,
    /// Why the server should do without third-party plugins.
    pub crash_loop: Option<String>,
    pub caution: RecoveryMode,
    /// Why the last restart came back on the old binary.
    pub fallback: Option<String>,
}

/// This tells a server what to leave unread, because those before it kept dying before they were ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecoveryMode {
    #[default]
    None,
    SkipRecentOutput,
    SkipScreens,
}

/// The keeper sends this unasked when a program ends, on a stream of its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub pid: u32,
    /// The exit status, or 128 plus the signal.
    pub code: i32,
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    let sent =
        retry_on_intr(|| rustix::net::sendmsg(stream, &[IoSlice::new(&line)], &mut control, SendFlags::empty()))?;
    stream.write_all(&line[sent..])
}

/// Reads one message. The other side must not send another until this one is answered.
pub fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut line, mut fds) = (Vec::new(), Vec::new());
    while line.last() != Some(&b'\n') {
        let mut chunk = [0; 8192];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            rustix::net::recvmsg(stream, &mut [IoSliceMut::new(&mut chunk)], &mut control, RecvFlags::empty())
        })?;
        if received.bytes == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        line.extend_from_slice(&chunk[..received.bytes]);
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
    }
    for fd in &fds {
        fcntl_setfd(fd, FdFlags::CLOEXEC)?;
    }
    Ok((serde_json::from_slice(&line)?, fds))
}
