//! Finds a session's socket and makes calls on it. No runtime is started: this is on every script's path.

mod retry;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use serde::Serialize;
use serde_json::Value;

use self::retry::Retry;
use crate::config::{BORROWED, Config, Paths};
use crate::error::Error;
use crate::protocol::{Body, Nothing, Request, Response};

const DEFAULT_SESSION: &str = "default";

/// How long a new server may take to appear, and how often a confined pane looks for it.
const GAP_PATIENCE: Duration = Duration::from_secs(5);
const GAP_CHECK: Duration = Duration::from_millis(10);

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
        let confined = || Some((crate::confine::own_socket()?, DEFAULT_SESSION.to_owned()));
        let own = variable("LOCKPANE_SOCKET").map(PathBuf::from).zip(variable("LOCKPANE_SESSION")).or_else(confined);
        let is_ours = |socket: &PathBuf| variable("LOCKPANE_HOME").is_none() || socket.starts_with(&paths.runtime);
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

    /// The running session, or else one of this process's own, which has no panes and ends with the connection.
    pub fn connect_or_borrow(&self) -> anyhow::Result<Link> {
        let session = format!("{BORROWED}{}", std::process::id());
        let borrowed = Self { paths: self.paths.clone(), socket: self.paths.socket(&session), session };
        self.try_connect()?.map_or_else(|| borrowed.connect_or_start(), Ok)
    }

    /// `None` if the session is not running.
    pub fn try_connect(&self) -> anyhow::Result<Option<Link>> {
        let (mut connected, began) = (UnixStream::connect(&self.socket), Instant::now());
        // The keeper holds a session's socket between servers, but not a confined pane's own.
        while connected.is_err()
            && crate::confine::own_socket().as_ref() == Some(&self.socket)
            && self.socket.parent().is_some_and(|kit| kit.join("bin").is_dir())
            && began.elapsed() < GAP_PATIENCE
        {
            std::thread::sleep(GAP_CHECK);
            connected = UnixStream::connect(&self.socket);
        }
        match connected {
            Ok(stream) => Ok(Some(self.link(stream))),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            Err(error) => Err(error).with_context(|| format!("cannot reach the session at {}", self.socket.display())),
        }
    }

    pub fn connect(&self) -> anyhow::Result<Link> {
        self.try_connect()?.ok_or_else(|| {
            let flag = if self.session == DEFAULT_SESSION { String::new() } else { format!(" -s {}", self.session) };
            let stale = format!(": its server has gone and left a stale socket at {}", self.socket.display());
            let cause = if self.socket.exists() { stale } else { String::new() };
            anyhow!("session `{}` is not running{cause}; start it with `lockpane{flag}`", self.session)
        })
    }

    /// A session is not started on a bad config file, so that the mistake is seen where it can be read.
    pub fn connect_or_start(&self) -> anyhow::Result<Link> {
        // A session that is ending still takes connections, and then drops them unanswered.
        if let Some(mut link) = self.try_connect()?
            && link.call(&Request::Info(Nothing {})).is_ok()
        {
            return Ok(link);
        }
        Config::load(&self.paths.config_file())?;
        Ok(self.link(crate::keeper::connect_or_start(&self.paths, &self.session)?))
    }

    fn link(&self, stream: UnixStream) -> Link {
        Link { stream: BufReader::new(stream), target: self.clone() }
    }
}

/// An open connection to a session.
pub struct Link {
    pub stream: BufReader<UnixStream>,
    target: Target,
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
        loop {
            // A server that refuses a line closes without reading the rest of it, and its reason is still there to read.
            let was_sent = write_line(self.stream.get_ref(), &retry.call).is_ok();
            let ending = loop {
                let mut line = String::new();
                match self.stream.read_line(&mut line) {
                    Ok(_) if line.ends_with('\n') => {}
                    ended => break ended.err().map(|error| error.kind()),
                }
                let response: Response = serde_json::from_str(&line).context(
                    "cannot understand the server; if it is another version, `lockpane restart-server` moves it to this",
                )?;
                retry.hear(&response.body);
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
            let was_unread = !was_sent || ending == Some(io::ErrorKind::ConnectionReset);
            if ending == Some(io::ErrorKind::WouldBlock) || !retry.again(was_unread) {
                return Ok(None);
            }
            let Some(next) = self.target.try_connect()? else { return Ok(None) };
            next.stream.get_ref().set_read_timeout(self.stream.get_ref().read_timeout().unwrap_or_default())?;
            *self = next;
        }
    }

    pub fn session(&self) -> &str {
        &self.target.session
    }

    /// After a call that was not answered: whether another server has the session.
    pub fn has_successor(&self) -> bool {
        self.target.try_connect().ok().flatten().is_some_and(|mut link| {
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
        anyhow!("{what}; its log is {}", self.target.paths.server_log(self.session()).display())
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
