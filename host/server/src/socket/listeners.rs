//! The sockets on which the server takes connections: the keeper's, and one of its own if the keeper's has been
//! deleted.
//!
//! A logout deletes the socket's folder, and only root may be able to make it again. The server then listens at a spare
//! place that a caller can work out from the keeper's command line.

use std::fs::{self, File};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};

use lockpane_base::error::Error;
use lockpane_protocol::{Body, Response};
use lockpane_session::keeper;
use lockpane_system::config::{claim_folder, spare_socket};
use lockpane_system::os;

/// Serving a connection takes another descriptor, and telling who is on it takes some for a moment.
const DESCRIPTORS_TO_SERVE: usize = 3;

pub struct Listeners {
    socket: PathBuf,
    state: Mutex<State>,
}

struct State {
    /// The keeper's socket comes first, followed by those that this server has bound at the usual place and at the
    /// spare one.
    open: [Option<UnixListener>; 3],
    /// The device and inode of the file at the usual place, when it was last known to be listened on.
    known: Option<(u64, u64)>,
    /// This descriptor is closed for a moment when no other is left, so that a caller can still be told so.
    reserve: Option<File>,
    waker: Option<Waker>,
}

impl Listeners {
    /// Only a first server knows that `inherited` is still what is at `socket`.
    pub fn new(inherited: UnixListener, socket: PathBuf, is_first: bool) -> Self {
        let known = identity(&socket).filter(|_| is_first);
        let state = State { open: [Some(inherited), None, None], known, reserve: reserve(), waker: None };
        Self { socket, state: Mutex::new(state) }
    }

    pub async fn accept(&self) -> io::Result<UnixStream> {
        poll_fn(|cx| self.state.lock().poll_accept(cx)).await
    }

    /// Binds the socket again if nothing listens there.
    pub fn mend(&self) {
        let (state, spare) = (&mut *self.state.lock(), spare_socket(&self.socket));
        if state.known.is_some() && state.known == identity(&self.socket) {
            return;
        }
        if !is_listened_on(&self.socket) {
            match bind(&self.socket) {
                Ok(listener) => {
                    tracing::warn!("the socket had gone, so {} is bound again", self.socket.display());
                    state.open[1] = Some(listener);
                }
                Err(_) if state.open[2].is_some() && is_listened_on(&spare) => return,
                Err(error) => {
                    tracing::warn!("the socket has gone ({error:#}), so {} stands in", spare.display());
                    state.open[2] = bind(&spare).inspect_err(|error| tracing::error!("{error:#}")).ok();
                    return state.waker.take().into_iter().for_each(Waker::wake);
                }
            }
            state.waker.take().into_iter().for_each(Waker::wake);
        }
        state.known = identity(&self.socket);
    }

    /// From now on this server holds no socket open, so a caller cannot mistake it for one that will answer.
    pub fn close(&self) {
        self.state.lock().open = [None, None, None];
    }

    /// The keeper removes the usual socket, and knows of no other.
    pub fn remove_spare(&self) {
        keeper::remove_spare_socket(&self.socket);
    }
}

impl State {
    fn poll_accept(&mut self, cx: &mut Context) -> Poll<io::Result<UnixStream>> {
        self.waker = Some(cx.waker().clone());
        for listener in self.open.iter().flatten() {
            let mut polled = listener.poll_accept(cx);
            if matches!(polled, Poll::Ready(Err(_))) && self.reserve.take().is_some() {
                polled = listener.poll_accept(cx);
            }
            let polled = match polled {
                Poll::Ready(Ok((stream, _))) if !os::can_open(DESCRIPTORS_TO_SERVE) => {
                    turn_away(stream);
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
                polled => polled.map_ok(|(stream, _)| stream),
            };
            self.reserve = self.reserve.take().or_else(reserve);
            if polled.is_ready() {
                return polled;
            }
        }
        Poll::Pending
    }
}

fn turn_away(stream: UnixStream) {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let error = Error::limit(format!(
        "the server has too many files open (`ulimit -n` gives it {limit}); end some commands that are waiting on it, \
         or close a pane. `lockpane kill-server` ends the session"
    ));
    let line = format!("{}\n", json!(Response { id: Value::Null, body: Body::Error(error) }));
    let _ = rustix::io::write(&stream, line.as_bytes());
}

fn reserve() -> Option<File> {
    File::open("/dev/null").ok()
}

fn identity(socket: &Path) -> Option<(u64, u64)> {
    fs::metadata(socket).ok().map(|found| (found.dev(), found.ino()))
}

/// When this cannot be told, as when descriptors have run out, an existing socket is left alone.
fn is_listened_on(socket: &Path) -> bool {
    socket.exists() && !keeper::dial(socket).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

fn bind(socket: &Path) -> anyhow::Result<UnixListener> {
    socket.parent().map(claim_folder).transpose()?;
    let listener = keeper::listen_at(socket)?;
    listener.set_nonblocking(true)?;
    Ok(UnixListener::from_std(listener)?)
}
