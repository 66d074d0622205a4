//! The server's end of a client's stream, and of its terminal if that was handed over.
//!
//! With the terminal in hand, a key and its echo pass through no other process. Nothing here waits to write.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::task::{Context, Poll, ready};

use rustix::fs::OFlags;
use rustix::io::{Errno, FdFlags};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, Shutdown};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use lockpane_protocol::stream::{
    Down, Ending, Frame, RESTORE, Up, push_bytes, push_message, size_of_terminal, take_frame,
};
use lockpane_term::Size;

/// A large paste is decoded this much at a time, with other work between.
const READ_BYTES: usize = 16 << 10;

/// Dropping it lets go of the terminal, tells the client why, and closes the stream.
pub struct Link {
    pub ending: Ending,
    socket: Channel,
    terminal: Option<Channel>,
    received: Vec<u8>,
}

struct Channel {
    fd: AsyncFd<OwnedFd>,
    unsent: Vec<u8>,
}

pub enum Heard {
    Frame(Frame<Up>),
    /// All that was waiting has been written.
    Drained,
}

impl Link {
    /// Waits for the client's first byte.
    pub async fn accept(socket: OwnedFd) -> io::Result<Self> {
        let socket = Channel::new(socket)?;
        let terminal = socket.fd.async_io(Interest::READABLE, receive_terminal).await?.map(Channel::new).transpose()?;
        Ok(Self { ending: Ending::SessionEnded, socket, terminal, received: Vec::new() })
    }

    /// The size of a terminal that was handed over.
    pub fn size(&self) -> Option<Size> {
        size_of_terminal(self.terminal.as_ref()?.fd.as_fd())
    }

    /// Whether the last frame has been taken.
    pub fn is_drained(&self) -> bool {
        self.socket.unsent.is_empty() && self.terminal.as_ref().is_none_or(|terminal| terminal.unsent.is_empty())
    }

    pub fn draw(&mut self, bytes: &[u8]) {
        match &mut self.terminal {
            Some(terminal) => terminal.unsent.extend_from_slice(bytes),
            None => push_bytes(&mut self.socket.unsent, bytes),
        }
    }

    /// The client may already have restored a terminal that it handed over, so nothing more is drawn there.
    pub fn drop_unsent_frame(&mut self) {
        self.terminal.iter_mut().for_each(|terminal| terminal.unsent.clear());
    }

    pub fn send(&mut self, message: &Down) {
        push_message(&mut self.socket.unsent, message);
    }

    /// Writes what it can, and returns the next thing that happens. An error means that the client has gone.
    pub fn poll(&mut self, cx: &mut Context) -> Poll<io::Result<Heard>> {
        if !self.is_drained() && self.poll_drain(cx)?.is_ready() {
            return Poll::Ready(Ok(Heard::Drained));
        }
        loop {
            if let Some(frame) = take_frame(&mut self.received)? {
                return Poll::Ready(Ok(Heard::Frame(frame)));
            }
            if self.socket.poll_read(cx, &mut self.received)?.is_pending() {
                break;
            }
        }
        let (Some(terminal), mut typed) = (&self.terminal, Vec::new()) else { return Poll::Pending };
        ready!(terminal.poll_read(cx, &mut typed))?;
        Poll::Ready(Ok(Heard::Frame(Frame::Bytes(typed))))
    }

    pub fn poll_drain(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        let drawn = self.terminal.as_mut().map_or(Poll::Ready(Ok(())), |terminal| terminal.poll_write(cx))?;
        ready!(self.socket.poll_write(cx))?;
        drawn.map(Ok)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.send(&Down::End(self.ending.clone()));
        }
        let is_gone = rustix::io::write(&self.socket.fd, &self.socket.unsent) == Err(Errno::PIPE);
        if let Some(terminal) = self.terminal.take().filter(|_| is_gone) {
            // The client was killed, and so could not restore its terminal itself.
            let _ = rustix::io::write(&terminal.fd, RESTORE.as_bytes());
        }
        let _ = rustix::net::shutdown(&self.socket.fd, Shutdown::Both);
    }
}

impl Channel {
    fn new(fd: OwnedFd) -> io::Result<Self> {
        rustix::fs::fcntl_setfl(&fd, rustix::fs::fcntl_getfl(&fd)? | OFlags::NONBLOCK)?;
        // SAFETY: an `OwnedFd` keeps one descriptor open for as long as it lives.
        let fd = unsafe { AsyncFd::register(fd) }?;
        Ok(Self { fd, unsent: Vec::new() })
    }

    fn poll_read(&self, cx: &mut Context, into: &mut Vec<u8>) -> Poll<io::Result<()>> {
        loop {
            let mut readiness = ready!(self.fd.poll_read_ready(cx))?;
            let mut buffer = [MaybeUninit::uninit(); READ_BYTES];
            let Ok(read) = readiness.try_io(|fd| Ok(rustix::io::read(fd, &mut buffer)?.0.to_vec())) else { continue };
            let bytes = read?;
            into.extend_from_slice(&bytes);
            return Poll::Ready(if bytes.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) });
        }
    }

    fn poll_write(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            let mut readiness = ready!(self.fd.poll_write_ready(cx))?;
            if let Ok(written) = readiness.try_io(|fd| Ok(rustix::io::write(fd, &self.unsent)?)) {
                self.unsent.drain(..written?);
            }
        }
        Poll::Ready(Ok(()))
    }
}

fn receive_terminal(socket: &OwnedFd) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let fd = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    let Some(fd) = fd else { return Ok(None) };
    rustix::io::fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
    if rustix::termios::isatty(&fd) { Ok(Some(fd)) } else { Err(io::Error::other("that is not a terminal")) }
}
