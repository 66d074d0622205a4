//! The server: one thread that reads every pane, serves the socket and keeps the gate's clock.

mod attach;
mod conditions;
mod connection;
mod deciding;
mod dispatch;
mod pane_socket;
mod panes;
mod plugins;
mod prompting;
mod pump;
mod reading;
mod recording;
mod rehearsing;
mod reload;
mod runs;
mod waiting;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::config::{Config, Paths};
use crate::gate::{Gate, Shared};
use crate::keeper::{Exit, Inheritance, NOTHING_LEFT};
use crate::plugin::Plugins;
use crate::workspace::Session;

/// When the last pane has closed, those who were waiting on it get this long to be told.
const FAREWELL: Duration = Duration::from_millis(500);

/// Accepting fails while descriptors have run out, and would otherwise be retried at full speed.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// What every connection shares.
pub struct Server {
    pub shared: Shared,
    pub paths: Paths,
    pub plugins: Plugins,
    pub keeper_pid: u32,
    prompts: prompting::PromptQueues,
    stop: Notify,
}

/// Runs until the session ends. The keeper starts this, with their link as standard input.
pub fn run(paths: Paths, session: String) -> anyhow::Result<ExitCode> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Inheritance { keeper, listener, exits } = Inheritance::receive().context("only a keeper can start a server")?;
    let keeper_pid = keeper.pid();
    let shared = Shared::new(Gate::new(Session::new(session, paths.clone(), Config::default(), keeper)));
    let _ = reload::apply(&shared, &paths);
    let plugins = Plugins::start(&shared);

    listener.set_nonblocking(true)?;
    exits.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ending = runtime.block_on(async {
        let server =
            Arc::new(Server { shared, paths, plugins, keeper_pid, prompts: Default::default(), stop: Notify::new() });
        serve(server, UnixListener::from_std(listener)?, UnixStream::from_std(exits)?).await
    });
    runtime.shutdown_background();
    ending
}

async fn serve(server: Arc<Server>, listener: UnixListener, exits: UnixStream) -> anyhow::Result<ExitCode> {
    let shared = &server.shared;
    let mut exits = BufReader::new(exits).lines();
    let mut terminated = signal(SignalKind::terminate())?;
    let mut connections = JoinSet::new();
    tokio::spawn(reload::follow(server.clone()));
    loop {
        let chores = shared.take_chores();
        for (pane, pty) in chores.terminals {
            server.plugins.pane_opened();
            tokio::spawn(pump::run(shared.clone(), pane, pty));
            if let Some(socket) = shared.with(|gate| gate.take_pane_socket(pane)) {
                tokio::spawn(pane_socket::serve(server.clone(), pane, socket));
            }
        }
        if chores.is_over {
            let _ = tokio::time::timeout(FAREWELL, connections.join_all()).await;
            return Ok(ExitCode::from(NOTHING_LEFT));
        }
        tokio::select! {
            () = shared.chores_waiting() => {}
            () = sleep_until(chores.deadline) => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(connection::serve(server.clone(), stream))),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
            // Whoever started the session has left without opening a pane.
            Some(_) = connections.join_next() => if connections.is_empty() && !shared.with(|gate| gate.has_begun()) {
                return Ok(ExitCode::from(NOTHING_LEFT));
            },
            line = exits.next_line() => {
                let Exit { pid, code } = serde_json::from_str(&line?.context("the keeper has gone")?)?;
                shared.with(|gate| gate.note_exit(pid, code));
            }
            () = server.stop.notified() => return Ok(ExitCode::SUCCESS),
            _ = terminated.recv() => return Ok(ExitCode::SUCCESS),
        }
    }
}

/// Never, if there is no deadline.
async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
