//! One socket connection: who is on it, the calls that it makes, and its way of waiting on the gate.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::sync::{OwnedSemaphorePermit, watch};

use super::shares::{LONG_LINE_BYTES, Share};
use super::{Server, masking};
use lockpane_base::error::{Error, Result};
use lockpane_gate::Capability;
use lockpane_protocol::{Body, Call, MAX_LINE_BYTES, OnPane, Request, Response};
use lockpane_services::{Actor, Caller, Gate, Lineage, Need, Refusal, Subject, Ticket};
use lockpane_session::PaneId;
use lockpane_system::log::Trace;

pub struct Connection {
    pub server: Arc<Server>,
    pub caller: Caller,
    pub stream: BufReader<UnixStream>,
    /// That of the call being served.
    call_id: Value,
    bookmark: Option<Value>,
    /// Held while it serves a call that a restart should let finish.
    busy: Option<watch::Receiver<()>>,
    /// The part of a line that has come so far, kept here so that reading can be cancelled.
    line: Vec<u8>,
    share: Arc<Share>,
    long_line: Option<OwnedSemaphorePermit>,
}

pub async fn serve(server: Arc<Server>, stream: UnixStream) {
    let lineage = Lineage::of(peer_of(&stream));
    let caller = server.shared.with(|gate| gate.identify(&lineage));
    serve_as(server, stream, caller).await;
}

pub async fn serve_as(server: Arc<Server>, mut stream: UnixStream, caller: Caller) {
    caller.note_process(peer_of(&stream));
    let share = match server.shares.take(&caller) {
        Ok(share) => share,
        Err(error) => {
            let error = server.shared.with(|gate| gate.refuse_past_limit(&(&caller).into(), "connect", error));
            let line = format!("{}\n", serde_json::json!(Response { id: Value::Null, body: Body::Error(error) }));
            return drop(stream.write_all(line.as_bytes()).await);
        }
    };
    let Ok(watched) = stream.as_fd().try_clone_to_owned() else { return };
    let mut connection = Connection {
        server,
        caller,
        stream: BufReader::new(stream),
        call_id: Value::Null,
        bookmark: None,
        busy: None,
        line: Vec::new(),
        share,
        long_line: None,
    };
    tokio::select! {
        biased;
        () = connection.serve_calls() => {}
        () = hung_up(watched) => {}
    }
}

impl Connection {
    async fn serve_calls(&mut self) {
        loop {
            (self.call_id, self.busy) = (Value::Null, None);
            let (outcome, is_last) = match self.read_line().await {
                Ok(None) => return,
                Ok(Some(line)) if line.trim_ascii().is_empty() => continue,
                Ok(Some(line)) => (self.serve_call(&line).await, false),
                Err(error) => (Err(error), true),
            };
            self.with(|gate| gate.end_request(&self.caller));
            if self.send(outcome.map_or_else(Body::Error, Body::Result)).await.is_err() || is_last {
                return;
            }
        }
    }

    async fn serve_call(&mut self, line: &[u8]) -> Result<Value> {
        let shape = r#"a call is one line of JSON, such as {"id":1,"method":"list-panes","params":{}}"#;
        let mut call: Call =
            serde_json::from_slice(line).map_err(|error| Error::invalid(format!("{error}; {shape}")))?;
        (self.call_id, self.bookmark) = (call.id.clone(), call.bookmark.take());
        let (method, request) = (call.method.clone(), call.into_request()?);
        // A plugin's program is a stranger until it has shown its token, which comes with the subcommand.
        if *self.caller.subject() == Subject::Stranger && !matches!(request, Request::Invoke(_)) {
            // The one thing that `info` can still tell it is what it counts as.
            let told = if matches!(request, Request::Info(_)) { "caller: stranger; " } else { "" };
            self.with(|gate| gate.refuse_if_barred(&self.caller, &method, Need::Any(Capability::Workspace)))
                .map_err(|error| Error::denied(format!("{told}{error}")))?;
        }
        let is_unasked =
            matches!(&request, Request::Invoke(run) if self.with(|gate| gate.is_unasked_subcommand(&run.name)));
        self.busy = (!request.outlasts_server() && !is_unasked).then(|| self.server.busy.subscribe());
        self.trace_of(&request).over(self.dispatch_and_log(&method, request)).await
    }

    /// What an agent calls for belongs to its turn.
    fn trace_of(&self, request: &Request) -> Trace {
        match request {
            Request::Prompt(_) => Trace::begin(),
            Request::Invoke(_) => self.with(|gate| gate.trace_behind(&self.caller)).or_begin(),
            _ if self.caller.as_person().is_some() => Trace::NONE,
            _ => self.with(|gate| gate.trace_behind(&self.caller)),
        }
    }

    /// Parameters and messages are left out: they hold what is typed and shown.
    async fn dispatch_and_log(&mut self, method: &str, request: Request) -> Result<Value> {
        let subcommand =
            if let Request::Invoke(invoke) = &request { format!(" {}", invoke.name) } else { String::new() };
        tracing::debug!("{} calls {method}{subcommand}", self.caller.name());
        let is_listing = masking::is_listing(&request);
        let (began, outcome) = (Instant::now(), self.dispatch(request).await);
        let ending = outcome.as_ref().map_or_else(|error| format!("{:?}", error.code), |_| "Done".into());
        tracing::debug!("{method}{subcommand} ends after {} ms: {ending}", began.elapsed().as_millis());
        outcome.map(|result| if is_listing { masking::as_told_to(&self.caller, result) } else { result })
    }

    /// Where this call had got to under an earlier server.
    pub fn bookmark<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(bookmark) = self.bookmark.as_ref().filter(|it| it.get("keeper").is_some()) else { return Ok(None) };
        if bookmark["keeper"] != self.server.keeper_pid {
            return Err(Error::failed("the session ended, and another has been started in its place"));
        }
        let unreadable = |_| Error::failed("the server was replaced by another version, which cannot carry this on");
        serde_json::from_value(bookmark.clone()).map(Some).map_err(unreadable)
    }

    /// `place` must be an object. It is sent only to a caller that asked.
    pub async fn send_bookmark(&mut self, mut place: Value) -> Result<()> {
        place["keeper"] = self.server.keeper_pid.into();
        if self.bookmark.is_some() {
            self.send(Body::Bookmark(place)).await?;
            self.busy = None;
        }
        Ok(())
    }

    /// `None` at the end of the caller's input. Safe to cancel.
    pub async fn read_line(&mut self) -> Result<Option<Vec<u8>>> {
        self.read_up_to(LONG_LINE_BYTES).await?;
        if self.line.len() >= LONG_LINE_BYTES && !self.line.ends_with(b"\n") {
            if self.long_line.is_none() {
                self.long_line = self.share.place_for_long_line().await;
            }
            self.read_up_to(MAX_LINE_BYTES + 1).await?;
            self.long_line = None;
        }
        if self.line.len() > MAX_LINE_BYTES {
            return Err(Error::limit(format!("a line on the socket is limited to {} MiB", MAX_LINE_BYTES >> 20)));
        }
        Ok(Some(std::mem::take(&mut self.line)).filter(|line| !line.is_empty()))
    }

    async fn read_up_to(&mut self, length: usize) -> Result<usize> {
        let room = length.saturating_sub(self.line.len()) as u64;
        (&mut self.stream).take(room).read_until(b'\n', &mut self.line).await.map_err(gone)
    }

    pub async fn send(&mut self, body: Body) -> Result<()> {
        let mut line =
            serde_json::to_vec(&Response { id: self.call_id.clone(), body }).map_err(|error| gone(error.into()))?;
        line.push(b'\n');
        self.stream.write_all(&line).await.map_err(gone)
    }

    pub fn with<T>(&self, call: impl FnOnce(&mut Gate) -> T) -> T {
        self.server.shared.with(call)
    }

    /// Makes a call that answers at once, and makes it again if the person has to be asked first and says yes.
    pub async fn admitted<T>(&mut self, mut call: impl FnMut(&mut Gate, &Actor) -> Result<T, Refusal>) -> Result<T> {
        loop {
            match self.with(|gate| call(gate, &Actor::from(&self.caller))) {
                Ok(value) => return Ok(value),
                Err(Refusal::Error(error)) => return Err(error),
                Err(Refusal::Pending(ticket)) => drop(self.outcome(ticket).await?),
            }
        }
    }

    /// Makes a call that gives a ticket, and waits for its outcome.
    pub async fn submitted(&mut self, call: impl FnOnce(&mut Gate, &Actor) -> Result<Ticket>) -> Result<Value> {
        let ticket = self.with(|gate| call(gate, &Actor::from(&self.caller)))?;
        self.outcome(ticket).await
    }

    /// Returns once the caller is the person, or has their yes.
    pub async fn as_person(&mut self, action: &str, resource: &str) -> Result<()> {
        self.submitted(|gate, actor| gate.ask_person(&actor.caller, action, resource)).await.map(drop)
    }

    pub fn pane(&self, on: &OnPane) -> Result<PaneId> {
        on.pane.map_or_else(|| self.with(|gate| gate.default_pane(&Actor::from(&self.caller))), Ok)
    }

    async fn outcome(&mut self, mut ticket: Ticket) -> Result<Value> {
        let mut asking = ticket.asking.clone();
        tokio::select! {
            biased;
            outcome = &mut ticket => return outcome,
            true = async { asking.wait_for(|&asking| asking).await.is_ok() } => {}
        }
        self.send(Body::Waiting(ticket.id)).await?;
        ticket.await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.with(|gate| gate.hang_up(&self.caller));
    }
}

fn peer_of(stream: &UnixStream) -> Option<u32> {
    u32::try_from(stream.peer_cred().ok()?.pid()?).ok()
}

fn gone(error: std::io::Error) -> Error {
    Error::failed(format!("the connection broke: {error}"))
}

/// Returns when the peer has closed the socket. One that has only finished writing is still waiting for its answer.
async fn hung_up(socket: OwnedFd) {
    // SAFETY: an `OwnedFd` keeps one descriptor open for as long as it lives.
    let Ok(socket) = (unsafe { AsyncFd::register_with_interest(socket, Interest::WRITABLE) }) else { return };
    while let Ok(mut ready) = socket.writable().await {
        if ready.ready().is_write_closed() {
            return;
        }
        ready.clear_ready();
    }
}
