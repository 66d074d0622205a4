//! Serves a confined pane's own socket. Its connections end when the pane's program does.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixListener;
use tokio::task::JoinSet;

use super::connection;
use crate::{ACCEPT_RETRY, Server};
use lockpane_session::confine::{Bounds, PaneSocket};
use lockpane_session::{ConfinedJob, PaneId};

/// Further callers wait their turn, so that one pane cannot use up the server's descriptors.
const MAX_CONNECTIONS: usize = 64;

/// The wrapper of a confined job is no child of the server, so its end is looked for this often.
const JOB_POLL_SPACING: Duration = Duration::from_millis(500);

/// Serves the socket of one confined job in a pane, and removes its kit when the job is over.
pub fn spawn_for_job(server: Arc<Server>, job: ConfinedJob) {
    tokio::spawn(serve_job(server, job));
}

async fn serve_job(server: Arc<Server>, ConfinedJob { record, mut kit }: ConfinedJob) {
    let Some(socket) = kit.take_socket() else { return };
    // A server that is being replaced drops this task, and must leave the kit for the next one.
    let kit = ManuallyDrop::new(kit);
    server.shared.with(|core| core.terminals().note_confined_job(&record, true));
    tokio::spawn(serve(server.clone(), record.pane, Some(record.bounds.clone()), socket));
    while record.is_running() {
        tokio::time::sleep(JOB_POLL_SPACING).await;
    }
    server.shared.with(|core| core.terminals().note_confined_job(&record, false));
    server.shared.off_thread(move |_| drop(ManuallyDrop::into_inner(kit))).await;
}

pub async fn take_over_jobs(server: Arc<Server>) {
    let launcher = server.shared.with(|core| core.terminals().launcher());
    for job in server.shared.off_thread(move |_| ConfinedJob::take_over(&launcher)).await {
        spawn_for_job(server.clone(), job);
    }
}

/// `bounds` are given for a job that is confined in a pane which is not.
pub async fn serve(
    server: Arc<Server>,
    pane: PaneId,
    bounds: Option<Arc<Bounds>>,
    PaneSocket { listener, mut closed }: PaneSocket,
) {
    let listener = match UnixListener::from_std(listener) {
        Ok(listener) => listener,
        Err(error) => return tracing::error!("cannot listen for pane {pane}: {error}"),
    };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut closed => return,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    let caller = server.shared.identify_confined(pane, bounds.clone());
                    connections.spawn(connection::serve_as(server.clone(), stream, caller));
                }
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            },
        }
    }
}
