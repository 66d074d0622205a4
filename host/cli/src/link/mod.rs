//! Finds a session's socket and makes calls on it. No runtime is started: this is on every script's path.

mod reach;
mod retry;
mod watch;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::SendFlags;
use serde::Serialize;
use serde_json::Value;

pub use watch::{Stuck, Watch};

use self::retry::Retry;
use lockpane_base::error::Error;
use lockpane_protocol::{Body, Nothing, Request, Response};
use lockpane_system::config::Paths;

const DEFAULT_SESSION: &str = "default";

/// How long a new server may take to appear.
const GAP_PATIENCE: Duration = Duration::from_secs(5);

/// The session that a command is for.
#[derive(Clone, Debug)]
pub struct Target {
    pub paths: Paths,
    pub session: String,
    pub socket: PathBuf,
}

impl Target {
    /// With no name, a pane's processes mean their own session, unless they have chosen another `LOCKPANE_HOME`.
    /// That only says where to call: the server decides for itself who is calling.
    pub fn find(name: Option<String>) -> anyhow::Result<Self> {
        let paths = Paths::from_env()?;
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let confined = || Some((lockpane_session::confine::own_socket()?, DEFAULT_SESSION.to_owned()));
        let own = variable("LOCKPANE_SOCKET").map(PathBuf::from).zip(variable("LOCKPANE_SESSION")).or_else(confined);
        let is_ours = |socket: &PathBuf| {
            variable("LOCKPANE_HOME").is_none()
                || socket.starts_with(&paths.runtime)
                || socket.starts_with(paths.spare_runtime())
        };
        let (socket, session) =
            match own.filter(|(socket, session)| is_ours(socket) && name.as_ref().is_none_or(|name| name == session)) {
                Some(own) => own,
                None => {
                    let session = name.unwrap_or_else(|| DEFAULT_SESSION.to_owned());
                    (paths.socket(&session), session)
                }
            };
        Ok(Self { paths, session, socket })
    }

    fn link(&self, stream: UnixStream, socket: &Path) -> Link {
        Link { stream: BufReader::new(stream), answer_by: None, watch: Watch::new(self.clone(), socket.to_owned()) }
    }
}

/// An open connection to a session.
pub struct Link {
    pub stream: BufReader<UnixStream>,
    /// After this, no request that it makes can wait for the person.
    pub answer_by: Option<Instant>,
    watch: Watch,
}

/// How a wait on the connection ended.
enum Received {
    Line(Vec<u8>),
    /// The connection closed. It holds the error if the close was not orderly.
    Closed(Option<io::ErrorKind>),
    /// The stream's own read timeout has passed.
    Nothing,
}

impl Link {
    pub fn call(&mut self, request: &Request) -> anyhow::Result<Value> {
        self.stream(request, ignore_item)?.ok_or_else(|| self.ended_early())
    }

    /// Hands each item of a stream to `on_item`. If the server is replaced, the call carries on where that is safe.
    /// `None` if it was not answered.
    pub fn stream(
        &mut self,
        request: &Request,
        mut on_item: impl FnMut(&UnixStream, Value) -> anyhow::Result<()>,
    ) -> anyhow::Result<Option<Value>> {
        let mut retry = Retry::new(request).map_err(|error| Error::invalid(format!("cannot send this: {error}")))?;
        retry.call.patience = self.answer_by.map(|by| by.saturating_duration_since(Instant::now()).as_secs_f64());
        loop {
            // A server that refuses a line closes without reading the rest of it, and its reason is still there to read.
            let was_sent = self.send(&retry)?;
            let ending = loop {
                let line = match self.receive(retry.deadline)? {
                    Received::Line(line) => line,
                    Received::Closed(ending) => break ending,
                    Received::Nothing => return Ok(None),
                };
                let response: Response = serde_json::from_slice(&line).context(
                    "cannot understand the server; if it is another version, `lockpane restart-server` moves it to this",
                )?;
                retry.receive(&response.body);
                match response.body {
                    Body::Result(result) => return Ok(Some(result)),
                    Body::Error(error) => return Err(explain_mismatch(self, request, error).into()),
                    Body::Item(item) => on_item(self.stream.get_ref(), item)?,
                    Body::Bookmark(_) => {}
                    Body::Waiting(id) => {
                        let ways =
                            format!("in lockpane's prompt, or with `lockpane approve {id}` from outside the session");
                        let _ =
                            writeln!(io::stderr(), "lockpane: waiting for the person to answer request {id}, {ways}");
                    }
                }
            };
            let goes_on = retry.again(!was_sent || ending == Some(io::ErrorKind::ConnectionReset));
            let Some(next) = self.watch.target().try_connect()? else { return self.why_died().map_or(Ok(None), Err) };
            if !goes_on {
                return Ok(None);
            }
            next.stream.get_ref().set_read_timeout(self.stream.get_ref().read_timeout().unwrap_or_default())?;
            *self = next;
        }
    }

    pub fn session(&self) -> &str {
        &self.watch.target().session
    }

    /// Returns a watch with which another thread can check the server's health.
    pub fn watch(&self) -> Watch {
        Watch::new(self.watch.target().clone(), self.watch.socket.clone())
    }

    /// Call this after the connection has closed. It returns an error if the session was killed and did not end by
    /// itself.
    pub fn why_died(&self) -> Option<anyhow::Error> {
        let (target, socket) = (self.watch.target(), &self.watch.socket);
        (matches!(target.try_connect(), Ok(None)) && socket.exists()).then(|| target.died(socket))
    }

    /// Whether another server has taken over the session. Call this after a call went unanswered.
    pub fn has_successor(&self) -> bool {
        self.watch.target().try_connect().ok().flatten().is_some_and(|mut link| {
            link.stream.get_ref().set_read_timeout(Some(GAP_PATIENCE)).is_ok()
                && link.stream(&Request::Info(Nothing {}), ignore_item).is_ok_and(|info| info.is_some())
        })
    }

    pub fn ended_early(&self) -> anyhow::Error {
        let what = match self.has_successor() {
            true => {
                "the server was replaced before it answered. The session carries on, and the call was not repeated: \
                     see whether it took effect before you make it again"
            }
            false => "the session ended before it answered",
        };
        anyhow!("{what}; its log is {}", self.watch.target().paths.server_log(self.session()).display())
    }

    /// Returns whether all of the call was taken.
    fn send(&mut self, retry: &Retry) -> anyhow::Result<bool> {
        let (stream, mut line) = (self.stream.get_ref(), serde_json::to_vec(&retry.call)?);
        line.push(b'\n');
        let mut rest = &line[..];
        while !rest.is_empty() {
            match rustix::net::send(stream, rest, SendFlags::DONTWAIT) {
                Ok(sent) => rest = &rest[sent..],
                Err(Errno::AGAIN | Errno::INTR) if self.watch.wait(stream, PollFlags::OUT, retry.deadline)? => {}
                Err(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    fn receive(&mut self, deadline: Option<Instant>) -> anyhow::Result<Received> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            if self.stream.buffer().is_empty() && !self.watch.wait(self.stream.get_ref(), PollFlags::IN, deadline)? {
                return Ok(Received::Nothing);
            }
            let taken = match self.stream.fill_buf() {
                Ok([]) => return Ok(Received::Closed(None)),
                Ok(mut piece) => piece.read_until(b'\n', &mut line)?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
                Err(error) => return Ok(Received::Closed(Some(error.kind()))),
            };
            self.stream.consume(taken);
        }
        Ok(Received::Line(line))
    }
}

/// Says why a server refuses a method or a field that this very binary sent.
fn explain_mismatch(link: &Link, request: &Request, error: Error) -> Error {
    // A mistake in a file is an unknown field too, but not one in the call's `params`.
    let parts: Vec<&str> = error.message.splitn(3, ": ").collect();
    let is_new_field =
        matches!(parts[..], [_, path, why] if path.starts_with("params") && why.starts_with("unknown field"));
    let advice = match request {
        _ if !is_new_field && !error.message.starts_with("there is no method") => return error,
        Request::RestartServer(_) => "its server is too old to be restarted; run `lockpane kill-server` when you can",
        _ => "its server is another version; `lockpane restart-server` moves it to this one, and keeps the panes",
    };
    Error::failed(format!("session `{}` cannot do this: {advice} ({})", link.session(), error.message))
}

fn ignore_item(_: &UnixStream, _: Value) -> anyhow::Result<()> {
    Ok(())
}

pub fn write_line(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}
