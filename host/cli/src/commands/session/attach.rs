//! Bare `lockpane`, and `attach`: connects a client, follows it from server to server and session to session, and says why it ended.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use clap::Args;

use super::stop_alarm::StopAlarm;
use crate::client::{Client, Exit};
use crate::commands::Target;
use lockpane_protocol::Request;
use lockpane_protocol::stream::{Ending, Hello};

/// This is longer than the keeper gives a new binary to start.
const RECONNECT_PATIENCE: Duration = Duration::from_secs(30);

/// A client that loses this many servers in a row, each this soon, may be what crashes them.
const MAX_QUICK_LOSSES: u32 = 20;
const QUICK_LOSS: Duration = Duration::from_millis(30);

#[derive(Debug, Default, Args)]
pub struct Attach {
    /// The session, as tmux takes it; the same as -s
    #[arg(short = 't', value_name = "NAME", value_parser = lockpane_system::config::parse_session_name)]
    pub name: Option<String>,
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
    let (mut view, mut quick_losses) = (None, 0);
    loop {
        let link = if command.is_some() { target.connect_or_start() } else { target.connect() };
        let hello = Hello { view: view.take(), ..client.hello(options.read_only, command.take().unwrap_or_default()) };
        let attached = link.and_then(|mut link| {
            // Signals are held back while the terminal is raw, so this must not wait for ever.
            link.stream.get_ref().set_read_timeout(hello.view.as_ref().map(|_| RECONNECT_PATIENCE))?;
            Ok((link.call(&Request::Attach(hello.clone()))?, link))
        });
        let (session, log) = (&target.session, target.paths.server_log(&target.session));
        let lost = || format!("lost the server of session {session} (its log is {})", log.display());
        let (reply, link) = if hello.view.is_some() { attached.with_context(lost)? } else { attached? };
        let (began, alarm) = (Instant::now(), StopAlarm::set(link.watch()));
        let exit = client.run(link.stream.get_ref(), &hello)?;
        if let Some(cause) = alarm.cause() {
            bail!("detached, because {cause}");
        }
        match exit {
            Exit::Told(Ending::Switch(name)) => (target, command) = (Target::find(Some(name))?, Some(Vec::new())),
            Exit::LostServer => {
                link.why_died().map_or(Ok(()), Err)?;
                quick_losses = if began.elapsed() < QUICK_LOSS { quick_losses + 1 } else { 0 };
                ensure!(quick_losses < MAX_QUICK_LOSSES, "{}, again and again", lost());
                view = Some(reply["view"].as_str().unwrap_or_default().to_owned());
            }
            exit => return Ok(report_exit(&client, &exit, session)),
        }
    }
}

/// Says why the client has ended for good, and returns the exit status.
pub fn report_exit(client: &Client, exit: &Exit, session: &str) -> ExitCode {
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
