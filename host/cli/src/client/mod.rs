//! The attached client. It is thin: it makes the terminal raw, lends it to the server, and puts it back.

mod desktop;
mod output_filter;
mod relay;
mod remote_guard;
mod terminal;

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

pub use desktop::clipboard_tools;
pub use output_filter::OutputFilter;
pub use relay::Exit;

use self::relay::Relay;
use self::remote_guard::RemoteGuard;
use self::terminal::Terminal;
use lockpane_protocol::stream::{Hello, RESTORE, VERSION};
use lockpane_session::REFRESHED_ON_ATTACH;

/// What a server needs to know of the terminal. It is all of the environment that another machine is told.
pub fn terminal_variables() -> BTreeMap<String, String> {
    variables(["COLORTERM", "NO_COLOR", "STY", "TERM", "TERM_PROGRAM"])
}

/// What a server on this machine needs to know of the person's login.
pub fn login_variables() -> BTreeMap<String, String> {
    variables(["EDITOR", "PATH", "VISUAL"].into_iter().chain(REFRESHED_ON_ATTACH))
}

fn variables(names: impl IntoIterator<Item = &'static str>) -> BTreeMap<String, String> {
    names.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))).collect()
}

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

    /// Makes a client that does not trust its server. From now on, fatal signals wait in [`Self::take_signal`].
    pub fn for_another_machine(copies_unasked: bool) -> anyhow::Result<Self> {
        let mut client = Self::new(true)?;
        client.relay.insert(Relay::new()?).guard = Some(RemoteGuard::new(copies_unasked));
        Ok(client)
    }

    pub fn take_signal(&mut self) -> Option<i32> {
        self.relay.as_mut()?.take_signal()
    }

    /// Gives the terminal back to the person while the client waits for a server that was lost.
    pub fn release_terminal(&mut self) {
        self.terminal.restore();
    }

    /// Keys that were pressed with no session on the screen were not meant for what it now shows.
    pub fn discard_typing(&self) {
        let _ = rustix::termios::tcflush(&self.terminal, rustix::termios::QueueSelector::IFlush);
    }

    pub fn hello(&self, read_only: bool, command: Vec<String>) -> Hello {
        let env = terminal_variables().into_iter().chain(login_variables()).collect();
        // With no folder that can be named, the server picks one.
        let cwd = std::env::current_dir().ok().filter(|folder| folder.to_str().is_some());
        Hello { version: VERSION, size: self.terminal.size(), read_only, command, cwd, env, keys: None, view: None }
    }

    /// Runs on a connection whose `attach` has been answered. The terminal is restored before this returns, unless the
    /// server was lost: it then stays raw, so that keys wait for the next one, until another run or the client is dropped.
    pub fn run(&mut self, server: &UnixStream, hello: &Hello) -> io::Result<Exit> {
        let relay = self.relay.take().map_or_else(Relay::new, Ok)?;
        let relay = self.relay.insert(relay);
        if self.terminal.is_raw() {
            // The next server sets the terminal up again, and its modes would stack.
            self.terminal.write_all(RESTORE.as_bytes());
        }
        self.terminal.make_raw()?;
        let exit = match begin(server, self.hands_over.then_some(&self.terminal)) {
            Ok(()) => {
                lockpane_system::os::shed_start_up_pages();
                relay.run(server, &self.terminal, self.hands_over, hello.size)
            }
            Err(_) => Ok(Exit::LostServer),
        };
        if !matches!(exit, Ok(Exit::LostServer)) {
            self.terminal.restore();
        }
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
