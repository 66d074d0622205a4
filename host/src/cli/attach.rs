//! Bare `lockpane`, and `attach`: connects a client, follows it from session to session, and says why it ended.

use std::process::ExitCode;

use anyhow::bail;
use clap::Args;

use super::Target;
use crate::client::{Client, Exit};
use crate::protocol::Request;
use crate::protocol::stream::Ending;

#[derive(Debug, Default, Args)]
pub struct Attach {
    /// Look, move around and scroll, but change nothing
    #[arg(short, long)]
    pub read_only: bool,
    /// Pass the terminal's bytes through this process, instead of handing the terminal to the server
    #[arg(long)]
    relay: bool,
}

/// With `command`, even an empty one, the session is started if it is not running.
pub fn run(mut target: Target, options: Attach, mut command: Option<Vec<String>>) -> anyhow::Result<ExitCode> {
    let mut client = Client::new(options.relay)?;
    loop {
        let mut link = if command.is_some() { target.connect_or_start()? } else { target.connect()? };
        let hello = client.hello(options.read_only, command.unwrap_or_default());
        link.call(&Request::Attach(hello.clone()))?;
        let session = &target.session;
        match client.run(link.stream.get_ref(), &hello)? {
            Exit::Told(Ending::Switch(name)) => (target, command) = (Target::find(Some(name))?, Some(Vec::new())),
            Exit::LostServer => {
                bail!("lost the server of session {session}; its log is {}", target.paths.server_log(session).display())
            }
            exit => return Ok(farewell(&client, &exit, session)),
        }
    }
}

/// For an ending after which the client does not connect again.
pub fn farewell(client: &Client, exit: &Exit, session: &str) -> ExitCode {
    let (words, status) = match exit {
        Exit::Told(Ending::SessionEnded) => (format!("session {session} has ended"), 0),
        Exit::Signal(signal) => {
            let name = signal_hook::low_level::signal_name(*signal).unwrap_or("a signal");
            (format!("detached from session {session} by {name}"), 128 + *signal as u8)
        }
        Exit::LostTerminal => (format!("detached from session {session}: the terminal has gone"), 1),
        _ => (format!("detached from session {session}"), 0),
    };
    client.say_last(&format!("[{words}]\n"));
    ExitCode::from(status)
}
