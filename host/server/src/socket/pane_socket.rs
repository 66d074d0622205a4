//! Serves a confined pane's own socket. Its connections end when the pane's program does.

use std::sync::Arc;

use tokio::net::UnixListener;
use tokio::task::JoinSet;

use super::connection;
use crate::{ACCEPT_RETRY, Server};
use lockpane_session::PaneId;
use lockpane_session::confine::PaneSocket;

/// Further callers wait their turn, so that one pane cannot use up the server's descriptors.
const MAX_CONNECTIONS: usize = 64;

pub async fn serve(server: Arc<Server>, pane: PaneId, PaneSocket { listener, mut closed }: PaneSocket) {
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
                    let caller = server.shared.identify_confined(pane);
                    connections.spawn(connection::serve_as(server.clone(), stream, caller));
                }
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            },
        }
    }
}
