//! The server's end of the link to its keeper.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockpane_system::background::may_block;
use parking_lot::Mutex;

use super::Memory;
use super::link::{self, Handshake, Reply, Request, Spawn};
use lockpane_base::error::{Error, Result};

/// Panes leave this many descriptors free, so that the person can still connect, and close one.
const DESCRIPTORS_KEPT_FREE: usize = 24;

/// A debugger or a profiler stops the keeper for less than this.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// What a keeper gives the server that it has started.
pub struct ServerHandles {
    pub keeper: Keeper,
    pub listener: UnixListener,
    /// This carries one [`super::Exit`] on each line, and ends when the keeper does.
    pub exits: UnixStream,
}

impl ServerHandles {
    /// The link is the server's standard input.
    pub fn receive() -> io::Result<Self> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (handshake, fds) = link::receive(&stream)?;
        let [listener, exits, memory] = <[OwnedFd; 3]>::try_from(fds).map_err(|_| io::ErrorKind::InvalidData)?;
        let keeper = Keeper { handshake, memory: Memory::new(memory.into()), stream: stream.into() };
        Ok(Self { keeper, listener: listener.into(), exits: exits.into() })
    }
}

pub struct Keeper {
    pub handshake: Handshake,
    pub memory: Memory,
    stream: Mutex<UnixStream>,
}

/// Each call waits for the keeper, so none is made under the session's lock.
impl Keeper {
    pub fn pid(&self) -> u32 {
        self.handshake.pid
    }

    /// Returns a program's terminal, or `None` if the keeper has let go of it.
    pub fn terminal(&self, pid: u32) -> Result<Option<OwnedFd>> {
        if !self.handshake.programs.contains(&pid) {
            return Ok(None);
        }
        let (_, terminal) = self.call(&Request::Terminal { pid })?;
        terminal.map(Some).ok_or_else(|| Error::limit("the server has too many files open to take over the panes"))
    }

    /// Fails if the keeper stays stopped, so that a caller is told why and does not wait for ever.
    pub fn check_running(&self, session: &str) -> Result<()> {
        may_block();
        let (pid, give_up) = (self.pid(), Instant::now() + STOP_PATIENCE);
        while lockpane_system::os::process_entry(pid).is_some_and(|keeper| keeper.is_stopped) {
            if Instant::now() >= give_up {
                return Err(Error::failed(format!(
                    "the keeper of session `{session}` has been stopped by a signal; `kill -CONT {pid}` lets it go on"
                )));
            }
            std::thread::sleep(STOP_PATIENCE / 100);
        }
        Ok(())
    }

    pub fn ready(&self) -> Result<()> {
        self.call(&Request::Ready).map(drop)
    }

    /// Names the binary that the next server is to run. This fails if the keeper cannot open it.
    pub fn replace(&self, binary: PathBuf) -> Result<()> {
        self.call(&Request::Replace { binary }).map(drop)
    }

    /// Fails unless the server can hold this many more terminals.
    pub fn check_room(&self, terminals: usize) -> Result<()> {
        lockpane_system::os::can_open(terminals + DESCRIPTORS_KEPT_FREE).then_some(()).ok_or_else(out_of_descriptors)
    }

    /// Starts a program, and returns its process id and the controlling side of its terminal.
    pub fn spawn(&self, spawn: Spawn) -> Result<(u32, OwnedFd)> {
        self.check_room(1)?;
        let (pid, terminal) = self.call(&Request::Spawn(spawn))?;
        let no_descriptor = || {
            self.release(pid);
            out_of_descriptors()
        };
        Ok((pid, terminal.ok_or_else(no_descriptor)?))
    }

    pub fn release(&self, pid: u32) {
        // An error is ignored, because the session has ended if the keeper has gone.
        let _ = self.call(&Request::Release { pid });
    }

    fn call(&self, request: &Request) -> Result<(u32, Option<OwnedFd>)> {
        may_block();
        let stream = self.stream.lock();
        let exchange = link::send(&stream, request, &[]).and_then(|()| link::receive::<Reply>(&stream));
        let (reply, mut fds) = exchange.map_err(|error| Error::failed(format!("the session is ending: {error}")))?;
        Ok((reply.map_err(Error::failed)?, fds.pop()))
    }
}

fn out_of_descriptors() -> Error {
    Error::limit("the server has too many files open; close a pane, or start the session with a higher `ulimit -n`")
}
