//! The server: one thread that reads every pane, serves the socket and keeps the gate's clock.

mod attach;
mod methods;
mod pump;
mod recovery;
mod reload;
mod saving;
mod socket;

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

use self::socket::{connection, listeners, pane_socket, shares};
use lockpane_runtime::Plugins;
use lockpane_services::Shared;
use lockpane_session::keeper::{BIND_AGAIN, Exit, Keeper, MAKE_WAY, NOTHING_LEFT, REPLACE_ME, ServerHandles};
use lockpane_session::{Launcher, Session, Store};
use lockpane_system::config::{LastGood, Paths, Timing};

/// When the last pane has closed, those who were waiting on it get this long to be told.
const LAST_REPLY_PATIENCE: Duration = Duration::from_millis(500);

/// Accepting can go on failing, and would otherwise be retried at full speed.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// A server that takes over a session with no pane left gives the callers who lost the last one this long to return.
const RETURN_PATIENCE: Duration = Duration::from_millis(300);

/// Before a restart, the calls under way get this long to finish.
const RESTART_PATIENCE: Duration = Duration::from_secs(2);

/// A keeper that is ending the session hangs up on its server well within this time.
const KEEPER_PATIENCE: Duration = Duration::from_millis(250);

/// A server that is ending waits no longer than this for each of a stalled disk and a stopped keeper.
const FLUSH_PATIENCE: Duration = Duration::from_millis(500);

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
    pub session: String,
    pub keeper: Arc<Keeper>,
    /// Whoever may be about to open the first pane holds this, so that two callers do not each open one.
    first_pane: Arc<tokio::sync::Mutex<()>>,
    files: Arc<LastGood>,
    listeners: listeners::Listeners,
    shares: shares::Shares,
    saver: saving::Saver,
    /// The session came back from the disk, and no `start` has been answered yet.
    came_back: AtomicBool,
    /// Each agent that came back has been started, or left waiting.
    resumed: watch::Sender<bool>,
    /// Each call that a restart should let finish holds a receiver of this channel.
    busy: watch::Sender<()>,
    stop: watch::Sender<Option<Stop>>,
}

/// Runs until the session ends, or the server is to be replaced. The keeper starts this, with their link as standard input.
pub fn run(paths: Paths, session: String) -> anyhow::Result<ExitCode> {
    shares::raise_descriptor_limit();
    shares::grow_descriptor_table();
    lockpane_system::log::start(&paths, &session);
    let ServerHandles { keeper, listener, exits } =
        ServerHandles::receive().context("only a keeper can start a server")?;
    let (keeper_pid, is_first, keeper) = (keeper.pid(), !keeper.handshake.has_served, Arc::new(keeper));
    lockpane_system::config::refuse_pipes();
    // With a handler, a write past `ulimit -f` fails as it would on a full disk.
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default())?;
    let shared = Shared::new(Session::new(Launcher::new(session.clone(), paths.clone(), keeper.clone())));
    let files = recovery::last_good(&shared, &keeper.memory, Store::new(&paths, &session));
    let saver = saving::Saver::new(&paths, &session, files.clone());
    let _ = reload::apply(&shared, &paths, &files, Timing::OnceSettled);
    tracing::info!("lockpane {} starts as process {}", env!("CARGO_PKG_VERSION"), std::process::id());
    // Dropping the session would delete the files of confined programs, which outlive this server.
    std::mem::forget(shared.clone());
    let came_back = recovery::recover(&shared, &keeper, &saver)?;
    lockpane_services::watch_inherited_folders(&shared);
    lockpane_services::tidy_snapshots(&shared);
    let plugins = Plugins::start(&shared, files.clone(), keeper.handshake.crash_loop.clone());

    listener.set_nonblocking(true)?;
    exits.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ending = runtime.block_on(async {
        let listeners = listeners::Listeners::new(UnixListener::from_std(listener)?, paths.socket(&session), is_first);
        let server = Arc::new(Server {
            shared,
            paths,
            plugins,
            session,
            keeper,
            first_pane: Arc::default(),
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
        flush(&server.shared);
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
    shared.before_serving(|core| core.journal().declare_ready(&server.keeper))?;
    let mut lingers_until = server.keeper.handshake.has_served.then(|| Instant::now() + RETURN_PATIENCE);
    if server.keeper.handshake.has_served {
        pane_socket::take_over_jobs(server.clone()).await;
    }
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
        let due_work = shared.take_due_work();
        for (pane, pty) in due_work.terminals {
            server.plugins.pane_opened();
            tokio::spawn(pump::run(shared.clone(), pane, pty));
            if let Some(socket) = shared.with(|core| core.terminals().take_pane_socket(pane)) {
                tokio::spawn(pane_socket::serve(server.clone(), pane, None, socket));
            }
        }
        // The last panes may have been ended by a shutdown that has yet to reach the server.
        let undecided_until = due_work.undecided_until.filter(|_| due_work.is_over);
        if due_work.is_over && lingers_until.is_none() && undecided_until.is_none() {
            server.saver.finish(shared);
            let _ = tokio::time::timeout(LAST_REPLY_PATIENCE, connections.join_all()).await;
            return Ok(ExitCode::from(NOTHING_LEFT));
        }
        tokio::select! {
            () = shared.work_waiting() => {}
            () = sleep_until(due_work.deadline) => {}
            () = sleep_until(undecided_until) => {}
            _ = sought.recv() => server.listeners.mend(),
            _ = in_the_way.recv() => if shared.with(|core| core.settings().has_begun() && core.settings().counts().0 == 0) {
                server.saver.discard();
                return Ok(ExitCode::from(NOTHING_LEFT));
            },
            accepted = server.listeners.accept(), if restart_by.is_none() => match accepted {
                Ok(stream) => {
                    connections.spawn(connection::serve(server.clone(), stream));
                    // Keys are read between the connections of a burst, and do not wait behind them all.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            },
            // Whoever started the session has left without opening a pane.
            Some(_) = connections.join_next() => if connections.is_empty() && !shared.with(|core| core.settings().has_begun()) {
                return Ok(ExitCode::from(NOTHING_LEFT));
            },
            () = sleep_until(lingers_until) => {
                lingers_until = None;
                if connections.is_empty() && !shared.with(|core| core.settings().has_begun()) {
                    return Ok(ExitCode::from(NOTHING_LEFT));
                }
            }
            line = exits.next_line() => {
                let Ok(Some(line)) = line else {
                    outlive_keeper(&server, &mut hung_up).await;
                    break;
                };
                let Exit { pid, code } = serde_json::from_str(&line)?;
                shared.with(|core| core.terminals().note_exit(pid, code));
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
    if std::os::unix::process::parent_id() != server.keeper.pid() {
        tracing::error!("the keeper was killed, so the session ends; the next start brings it back");
        server.listeners.close();
        flush(&server.shared);
        std::process::exit(1);
    }
}

/// Exits with the lock held and nothing dropped, so that nothing more happens and the clients are not told to leave.
fn hand_over(shared: &Shared) {
    let give_up = Instant::now() + RESTART_PATIENCE;
    loop {
        flush(shared);
        shared.with(|core| {
            // A program that has been started but is not yet in its pane would come back as a stray.
            if shared.is_flushed() || Instant::now() >= give_up {
                core.hand_over();
                std::process::exit(REPLACE_ME.into())
            }
        });
    }
}

/// Lets the other threads finish what they have been given, before the process ends.
fn flush(shared: &Shared) {
    shared.flush(FLUSH_PATIENCE);
    lockpane_system::log::flush(FLUSH_PATIENCE);
}

/// Sleeps for ever if there is no deadline.
async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        // Work that is done in steps is always due, and other tasks must run between the steps.
        Some(deadline) if deadline <= Instant::now() => tokio::task::yield_now().await,
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
