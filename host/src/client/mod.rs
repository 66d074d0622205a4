//! The attached client. It is thin: it makes the terminal raw, lends it to the server, and puts it back.

mod desktop;
mod relay;
mod terminal;

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

pub use relay::Exit;

use self::relay::Relay;
use self::terminal::Terminal;
use crate::protocol::stream::{Hello, VERSION};
use crate::workspace::REFRESHED_ON_ATTACH;

/// What the server needs to know of the terminal and the person's tastes.
const DESCRIBING: [&str; 8] = ["COLORTERM", "EDITOR", "NO_COLOR", "PATH", "STY", "TERM", "TERM_PROGRAM", "VISUAL"];

/// Dropping it restores the terminal.
pub struct Client {
    terminal: Terminal,
    relay: Option<Relay>,
    hands_over: bool,
}

impl Client {
    /// Changes nothing yet. With `relays`, the terminal's bytes pass through this process.
    pub fn new(relays: bool) -> anyhow::Result<Self> {
        let terminal = Terminal::open()?;
        Ok(Self { hands_over: terminal.can_hand_over && !relays, terminal, relay: None })
    }

    pub fn hello(&self, read_only: bool, command: Vec<String>) -> Hello {
        let names = DESCRIBING.into_iter().chain(REFRESHED_ON_ATTACH);
        let env = names.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))).collect();
        // With no folder that can be named, the server picks one.
        let cwd = std::env::current_dir().ok().filter(|folder| folder.to_str().is_some());
        Hello { version: VERSION, size: self.terminal.size(), read_only, command, cwd, env }
    }

    /// Runs on a connection whose `attach` has been answered. The terminal is restored before this returns.
    pub fn run(&mut self, server: &UnixStream, hello: &Hello) -> io::Result<Exit> {
        let relay = self.relay.take().map_or_else(Relay::new, Ok)?;
        let relay = self.relay.insert(relay);
        self.terminal.make_raw()?;
        let exit = match begin(server, self.hands_over.then_some(&self.terminal)) {
            Ok(()) => relay.run(server, &self.terminal, self.hands_over, hello.size),
            Err(_) => Ok(Exit::LostServer),
        };
        self.terminal.restore();
        exit
    }

    /// Unlike a write to standard output, this does not wait for ever on a terminal that has stopped reading.
    pub fn say_last(&self, text: &str) {
        self.terminal.write_all(text.as_bytes());
    }
}

fn begin(server: &UnixStream, terminal: Option<&Terminal>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let fd = terminal.map(|terminal| [terminal.as_fd()]);
    if let Some(fd) = &fd {
        control.push(SendAncillaryMessage::ScmRights(fd));
    }
    rustix::net::sendmsg(server, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}
