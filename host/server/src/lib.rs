//! The server: one thread that reads every pane, serves the socket and keeps the gate's clock.

mod attach;
mod conditions;
mod connection;
mod deciding;
mod dispatch;
mod listeners;
mod masking;
mod pane_socket;
mod panes;
mod plugins;
mod prompting;
mod pump;
mod reading;
mod recording;
mod recovery;
mod rehearsing;
mod reload;
mod runs;
mod saving;
mod shares;
mod waiting;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

use lockpane_runtime::Plugins;
use lockpane_services::{Gate, Shared};
use lockpane_session::Session;
use lockpane_session::keeper::{BIND_AGAIN, Exit, Inheritance, MAKE_WAY, NOTHING_LEFT, REPLACE_ME};
use lockpane_system::config::{Config, LastGood, Paths, Timing};

/// When the last pane has closed, those who were waiting on it get this long to be told.
const FAREWELL: Duration = Duration::from_millis(500);

/// Accepting can go on failing, and would otherwise be retried at full speed.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// A server that takes over a session with no pane left gives the callers who lost the last one this long to return.
const RETURN_PATIENCE: Duration = Duration::from_millis(300);

/// Before a restart, the calls under way get this long to finish.
const RESTART_PATIENCE: Duration = Duration::from_secs(2);

/// A keeper that is ending the session hangs up on its server well within this time.
const KEEPER_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Kill,
    Restart,
}

/// What every connection shares.
pub struct Server {
    pub shared: Shared,
    pub paths: Paths,
    pub plugins: Plugins,
    pub keeper_pid: u32,
    files: Arc<LastGood>,
    listeners: listeners::Listeners,
    shares: shares::Shares,
    saver: saving::Saver,
    /// The session came back from the disk, and no `start` has been answered yet.
    came_back: AtomicBool,
    /// Each agent that came back has been started, or left waiting.
    resumed: watch::Sender<bool>,
    /// Has a receiver for each call that a restart should let finish.
    busy: watch::Sender<()>,
    stop: watch::Sender<Option<Stop>>,
}

/// Runs until the session ends, or the server is to be replaced. The keeper starts this, with their link as standard input.
pub fn run(paths: Paths, session: String) -> anyhow::Result<ExitCode> {
    lockpane_system::log::start(&paths, &session);
    shares::raise_descriptor_limit();
    let Inheritance { keeper, listener, exits } = Inheritance::receive().context("only a keeper can start a server")?;
    let (keeper_pid, memory, is_first) = (keeper.pid(), keeper.memory.clone(), !keeper.greeting.has_served);
    // With a handler, a write past `ulimit -f` fails as it would on a full disk.
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default())?;
    let shared = Shared::new(Gate::new(Session::new(session.clone(), paths.clone(), Config::default(), keeper)));
    let files = recovery::last_good(&shared, &memory);
    let saver = saving::Saver::new(&paths, &session, files.clone());
    let _ = reload::apply(&shared, &paths, &files, Timing::OnceSettled);
    tracing::info!("lockpane {} starts as process {}", env!("CARGO_PKG_VERSION"), std::process::id());
    // Dropping the session would take confined programs' files from under them, and they outlive this server.
    std::mem::forget(shared.clone());
    let came_back = recovery::recover(&shared, &saver)?;
    let plugins = Plugins::start(&shared, files.clone());

    listener.set_nonblocking(true)?;
    exits.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ending = runtime.block_on(async {
        let listeners = listeners::Listeners::new(UnixListener::from_std(listener)?, paths.socket(&session), is_first);
        let server = Arc::new(Server {
            shared,
            paths,
            plugins,
            keeper_pid,
            files,
            listeners,
            shares: Default::default(),
            saver,
            came_back: came_back.into(),
            resumed: watch::Sender::new(!came_back),
            busy: watch::Sender::new(()),
            stop: watch::Sender::new(None),
        });
        let ending = serve(server.clone(), UnixStream::from_std(exits)?).await;
        server.listeners.remove_spare();
        // The keeper does this too, but an older one looks only beside its socket.
        if ending.is_ok() {
            lockpane_session::confine::remove_kits(&server.paths, keeper_pid);
        }
        ending
    });
    runtime.shutdown_background();
    ending
}

async fn serve(server: Arc<Server>, exits: UnixStream) -> anyhow::Result<ExitCode> {
    let shared = &server.shared;
    let mut exits = BufReader::new(exits).lines();
    let mut terminated = signal(SignalKind::terminate())?;
    let mut hung_up = signal(SignalKind::hangup())?;
    let mut sought = signal(SignalKind::from_raw(BIND_AGAIN.as_raw()))?;
    let mut in_the_way = signal(SignalKind::from_raw(MAKE_WAY.as_raw()))?;
    let (mut connections, mut stop, mut restart_by) = (JoinSet::new(), server.stop.subscribe(), None);
    let has_served = shared.with(|gate| gate.declare_ready().map(|()| gate.greeting().has_served))?;
    let mut lingers_until = has_served.then(|| Instant::now() + RETURN_PATIENCE);
    tokio::spawn(reload::follow(server.clone()));
    tokio::spawn(saving::follow(server.clone()));
    let plugins = server.plugins.clone();
    tokio::spawn(async move {
        plugins.ready().await;
        lockpane_system::os::shed_start_up_pages();
    });
    if !*server.resumed.borrow() {
        server.plugins.pane_opened();
        tokio::spawn(recovery::resume_agents(server.clone()));
    }
    loop {
        let chores = shared.take_chores();
        for (pane, pty) in chores.terminals {
            server.plugins.pane_opened();
            tokio::spawn(pump::run(shared.clone(), pane, pty));
            if let Some(socket) = shared.with(|gate| gate.take_pane_socket(pane)) {
                tokio::spawn(pane_socket::serve(server.clone(), pane, socket));
            }
        }
        // The last panes may have been ended by a shutdown that has yet to reach the server.
        let undecided_until = chores.undecided_until.filter(|_| chores.is_over);
        if chores.is_over && lingers_until.is_none() && undecided_until.is_none() {
            server.saver.finish(shared);
            let _ = tokio::time::timeout(FAREWELL, connections.join_all()).await;
            return Ok(ExitCode::from(NOTHING_LEFT));
        }
        tokio::select! {
            () = shared.chores_waiting() => {}
            () = sleep_until(chores.deadline) => {}
            () = sleep_until(undecided_until) => {}
            _ = sought.recv() => server.listeners.mend(),
            _ = in_the_way.recv() => if shared.with(|gate| gate.has_begun() && gate.census().0 == 0) {
                server.saver.discard();
                return Ok(ExitCode::from(NOTHING_LEFT));
            },
            accepted = server.listeners.accept(), if restart_by.is_none() => match accepted {
                Ok(stream) => drop(connections.spawn(connection::serve(server.clone(), stream))),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
            // Whoever started the session has left without opening a pane.
            Some(_) = connections.join_next() => if connections.is_empty() && !shared.with(|gate| gate.has_begun()) {
                return Ok(ExitCode::from(NOTHING_LEFT));
            },
            () = sleep_until(lingers_until) => {
                lingers_until = None;
                if connections.is_empty() && !shared.with(|gate| gate.has_begun()) {
                    return Ok(ExitCode::from(NOTHING_LEFT));
                }
            }
            line = exits.next_line() => {
                let Ok(Some(line)) = line else {
                    outlive_keeper(&server, &mut hung_up).await;
                    break;
                };
                let Exit { pid, code } = serde_json::from_str(&line)?;
                shared.with(|gate| gate.note_exit(pid, code));
            }
            _ = stop.changed() => match *stop.borrow() {
                Some(Stop::Restart) => restart_by = Some(Instant::now() + RESTART_PATIENCE),
                _ => {
                    server.saver.discard();
                    return Ok(ExitCode::SUCCESS);
                }
            },
            () = server.busy.closed(), if restart_by.is_some() => hand_over(shared),
            () = sleep_until(restart_by) => hand_over(shared),
            _ = terminated.recv() => break,
            _ = hung_up.recv() => break,
        }
    }
    server.saver.finish(shared);
    Ok(ExitCode::SUCCESS)
}

/// Returns if the keeper is ending the session. If it was killed, the clients are not told that the session has ended,
/// so that they look for the cause and report it.
async fn outlive_keeper(server: &Server, hung_up: &mut Signal) {
    server.saver.finish(&server.shared);
    let _ = tokio::time::timeout(KEEPER_PATIENCE, hung_up.recv()).await;
    if std::os::unix::process::parent_id() != server.keeper_pid {
        tracing::error!("the keeper was killed, so the session ends; the next start brings it back");
        server.listeners.close();
        std::process::exit(1);
    }
}

/// Ends with the gate held and nothing dropped, so that nothing more happens and the clients are not sent away.
fn hand_over(shared: &Shared) {
    shared.with(|gate| {
        gate.hand_over();
        std::process::exit(REPLACE_ME.into())
    })
}

/// Never, if there is no deadline.
async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
