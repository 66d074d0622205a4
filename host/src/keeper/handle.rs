//! The server's end of the link to its keeper.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};

use super::link::{self, Reply, Request, Spawn};
use crate::error::{Error, Result};

/// What a keeper gives the server that it has started.
pub struct Inheritance {
    pub keeper: Keeper,
    pub listener: UnixListener,
    /// One [`super::Exit`] a line. It ends when the keeper does.
    pub exits: UnixStream,
}

impl Inheritance {
    /// The link is the server's standard input.
    pub fn receive() -> io::Result<Self> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (pid, fds) = link::receive(&stream)?;
        let [listener, exits] = <[OwnedFd; 2]>::try_from(fds).map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(Self { keeper: Keeper { pid, stream }, listener: listener.into(), exits: exits.into() })
    }
}

pub struct Keeper {
    pid: u32,
    stream: UnixStream,
}

impl Keeper {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The program's process id, and the controlling side of its terminal.
    pub fn spawn(&mut self, spawn: Spawn) -> Result<(u32, OwnedFd)> {
        let (pid, terminal) = self.call(&Request::Spawn(spawn))?;
        let no_descriptor = || {
            self.release(pid);
            Error::limit("the server has too many files open; close a pane, or raise `ulimit -n`")
        };
        Ok((pid, terminal.ok_or_else(no_descriptor)?))
    }

    pub fn release(&mut self, pid: u32) {
        // If the keeper has gone, so has the session.
        let _ = self.call(&Request::Release { pid });
    }

    fn call(&mut self, request: &Request) -> Result<(u32, Option<OwnedFd>)> {
        let exchange = link::send(&self.stream, request, &[]).and_then(|()| link::receive::<Reply>(&self.stream));
        let (reply, mut fds) = exchange.map_err(|error| Error::failed(format!("the session is ending: {error}")))?;
        Ok((reply.map_err(Error::failed)?, fds.pop()))
    }
}
