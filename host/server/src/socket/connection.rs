//! One socket connection: who is on it, the calls that it makes, and its way of waiting on the gate.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::{Code, Error, Result};
use lockpane_protocol::{Body, Call, OnPane, Request, Response};
use lockpane_services::{Actor, Caller, Core, Refusal, Shared, Subject, Ticket, Use};
use lockpane_session::PaneId;
use lockpane_system::log::Trace;
use serde_json::Value;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::sync::watch;

use super::masking;
use super::wire::{QUICK_BYTES, Wire, is_quick};
use crate::{Server, methods};

/// A caller that has been refused can find that in the audit log at once, unless writing it takes longer than this.
const RECORD_PATIENCE: Duration = Duration::from_secs(1);

pub struct Connection {
    pub server: Arc<Server>,
    pub caller: Caller,
    pub wire: Wire,
    /// The id of the call that is being served.
    call_id: Value,
    bookmark: Option<Value>,
    /// This is held while it serves a call that a restart should let finish.
    busy: Option<watch::Receiver<()>>,
}

pub async fn serve(server: Arc<Server>, stream: UnixStream) {
    let caller = server.shared.identify(peer_of(&stream)).await;
    serve_as(server, stream, caller).await;
}

pub async fn serve_as(server: Arc<Server>, mut stream: UnixStream, caller: Caller) {
    caller.note_process(peer_of(&stream));
    let share = match server.shares.take(&caller) {
        Ok(share) => share,
        Err(error) => {
            let error = server.shared.with(|core| core.checks().record_refusal(&caller, "connect", error));
            let line = format!("{}\n", serde_json::json!(Response { id: Value::Null, body: Body::Error(error) }));
            return drop(stream.write_all(line.as_bytes()).await);
        }
    };
    let Ok(watched) = stream.as_fd().try_clone_to_owned() else { return };
    let mut connection =
        Connection { server, caller, wire: Wire::new(stream, share), call_id: Value::Null, bookmark: None, busy: None };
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
            let (outcome, is_last) = match self.wire.read_line().await {
                Ok(None) => return,
                Ok(Some(line)) if line.trim_ascii().is_empty() => continue,
                Ok(Some(line)) => (self.serve_call(line).await, false),
                Err(error) => (Err(error), true),
            };
            let unwritten = self.with(|core| {
                core.checks().end_request(&self.caller);
                core.checks().latest_record()
            });
            let is_refused = outcome.as_ref().is_err_and(|error| matches!(error.code, Code::Denied | Code::Limit));
            if let Some(receipt) = unwritten.filter(|_| is_refused) {
                let _ = tokio::time::timeout(RECORD_PATIENCE, receipt.settled()).await;
            }
            if self.send(outcome.map_or_else(Body::Error, Body::Result)).await.is_err() || is_last {
                return;
            }
        }
    }

    async fn serve_call(&mut self, line: Vec<u8>) -> Result<Value> {
        let parsed = if line.len() <= QUICK_BYTES {
            parse(&line)
        } else {
            self.server.shared.off_thread(move |_| parse(&line)).await
        };
        let (Call { id, bookmark, method, patience, .. }, request) = parsed?;
        (self.call_id, self.bookmark) = (id, bookmark);
        let request = request?;
        let patience = patience.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.caller.note_deadline(patience.and_then(|patience| Instant::now().checked_add(patience)));
        // A plugin's program is a stranger until it has shown its token, which comes with the subcommand.
        if *self.caller.subject() == Subject::Stranger && !matches!(request, Request::Invoke(_)) {
            // All that `info` tells a stranger is that it counts as one.
            let told = if matches!(request, Request::Info(_)) { "caller: stranger; " } else { "" };
            self.with(|core| core.checks().refuse_if_barred(&self.caller, &method, &Use::Session))
                .map_err(|error| Error::denied(format!("{told}{error}")))?;
        }
        let is_unasked =
            matches!(&request, Request::Invoke(run) if self.with(|core| core.commands().is_unasked(&run.name)));
        self.busy = (!request.outlasts_server() && !is_unasked).then(|| self.server.busy.subscribe());
        self.trace_of(&request).over(self.dispatch_and_log(&method, request)).await
    }

    /// A call that an agent makes belongs to the trace of its turn.
    fn trace_of(&self, request: &Request) -> Trace {
        match request {
            Request::Prompt(_) => Trace::begin(),
            Request::Invoke(_) => self.with(|core| core.trace_behind(&self.caller)).or_begin(),
            _ if self.caller.as_person().is_some() => Trace::NONE,
            _ => self.with(|core| core.trace_behind(&self.caller)),
        }
    }

    /// Parameters and messages are left out: they hold what is typed and shown.
    async fn dispatch_and_log(&mut self, method: &str, request: Request) -> Result<Value> {
        let subcommand =
            if let Request::Invoke(invoke) = &request { format!(" {}", invoke.name) } else { String::new() };
        tracing::debug!("{} calls {method}{subcommand}", self.caller.name());
        let is_listing = masking::is_listing(&request);
        let (began, outcome) = (Instant::now(), methods::dispatch(self, request).await);
        let ending = outcome.as_ref().map_or_else(|error| format!("{:?}", error.code), |_| "Done".into());
        tracing::debug!("{method}{subcommand} ends after {} ms: {ending}", began.elapsed().as_millis());
        let mask = |result, actor: &Actor| masking::as_told_to(&actor.caller, result);
        Ok(match outcome? {
            result if !is_listing => result,
            result if is_quick(&result) => mask(result, &Actor::from(&self.caller)),
            result => self.unless_person_off_thread(move |_, actor| mask(result, actor)).await,
        })
    }

    /// Returns how far this call had got under an earlier server.
    pub fn bookmark<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>> {
        let Some(bookmark) = self.bookmark.as_ref().filter(|it| it.get("keeper").is_some()) else { return Ok(None) };
        if bookmark["keeper"] != self.server.keeper.pid() {
            return Err(Error::failed("the session ended, and another has been started in its place"));
        }
        let unreadable = |_| Error::failed("the server was replaced by another version, which cannot carry this on");
        serde_json::from_value(bookmark.clone()).map(Some).map_err(unreadable)
    }

    /// `place` must be an object. It is sent only to a caller that asked.
    pub async fn send_bookmark(&mut self, mut place: Value) -> Result<()> {
        place["keeper"] = self.server.keeper.pid().into();
        if self.bookmark.is_some() {
            self.send(Body::Bookmark(place)).await?;
            self.busy = None;
        }
        Ok(())
    }

    pub async fn send(&mut self, body: Body) -> Result<()> {
        self.wire.send(&self.server.shared, Response { id: self.call_id.clone(), body }).await
    }

    pub fn with<T>(&self, call: impl FnOnce(&mut Core) -> T) -> T {
        self.server.shared.with(call)
    }

    /// Makes a call that answers at once. It is made again after the person has said yes, or its record is written.
    pub async fn admitted<T>(&mut self, mut call: impl FnMut(&mut Core, &Actor) -> Result<T, Refusal>) -> Result<T> {
        loop {
            match self.with(|core| call(core, &Actor::from(&self.caller))) {
                Ok(value) => return Ok(value),
                Err(refusal) => self.wait_out(refusal).await?,
            }
        }
    }

    /// This is for a method whose work is done outside the core.
    pub async fn admit(&mut self, action: Use) -> Result<()> {
        self.admitted(|core, actor| core.checks().admit(actor, action.clone())).await.map(drop)
    }

    /// Waits until a refused call is worth making again.
    pub async fn wait_out(&mut self, refusal: Refusal) -> Result<()> {
        match refusal {
            Refusal::Error(error) => Err(error),
            Refusal::Pending(ticket) => self.outcome(ticket).await.map(drop),
            Refusal::Recording(receipt) => receipt.settled().await,
        }
    }

    /// Makes a call that gives a ticket, and waits for its outcome.
    pub async fn submitted(&mut self, call: impl FnOnce(&mut Core, &Actor) -> Result<Ticket>) -> Result<Value> {
        let ticket = self.with(|core| call(core, &Actor::from(&self.caller)))?;
        self.outcome(ticket).await
    }

    /// Does the same for a call that may use the disk.
    pub async fn submitted_off_thread(
        &mut self,
        call: impl FnOnce(&Shared, &Actor) -> Result<Ticket> + Send + 'static,
    ) -> Result<Value> {
        let ticket = self.off_thread(call).await?;
        self.outcome(ticket).await
    }

    /// This is for work that is slow only because secrets must be masked, which they never are for the person.
    pub async fn unless_person_off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared, &Actor) -> T + Send + 'static,
    ) -> T {
        match self.caller.as_person() {
            Some(_) => work(&self.server.shared, &Actor::from(&self.caller)),
            None => self.off_thread(work).await,
        }
    }

    /// Compiles or matches a caller's pattern, on one of the few threads that its subject may keep busy.
    pub async fn matching<T: Send + 'static>(&self, work: impl FnOnce(&Shared, &Actor) -> T + Send + 'static) -> T {
        let place = self.wire.share.place_to_match().await;
        self.off_thread(move |shared, actor| (work(shared, actor), place).0).await
    }

    async fn off_thread<T: Send + 'static>(&self, work: impl FnOnce(&Shared, &Actor) -> T + Send + 'static) -> T {
        let actor = Actor::from(&self.caller);
        self.server.shared.off_thread(move |shared| work(shared, &actor)).await
    }

    /// Returns once the caller is the person, or has their yes.
    pub async fn as_person(&mut self, right: Use, action: &str, resource: &str) -> Result<()> {
        self.submitted(|core, actor| core.checks().ask_person(&actor.caller, right, action, resource)).await.map(drop)
    }

    pub fn pane(&self, on: &OnPane) -> Result<PaneId> {
        on.pane.map_or_else(|| self.with(|core| core.listing().default_pane(&Actor::from(&self.caller))), Ok)
    }

    /// Tells the caller if the person is being asked.
    pub async fn outcome(&mut self, mut ticket: Ticket) -> Result<Value> {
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
        self.with(|core| core.hang_up(&self.caller));
    }
}

/// Returns the rest of a call even if its parameters are wrong.
fn parse(line: &[u8]) -> Result<(Call, Result<Request>)> {
    let shape = r#"a call is one line of JSON, such as {"id":1,"method":"list-panes","params":{}}"#;
    let mut call: Call = serde_json::from_slice(line).map_err(|error| Error::invalid(format!("{error}; {shape}")))?;
    let params = call.params.take();
    let request = Call { params, ..call.clone() }.into_request();
    Ok((call, request))
}

fn peer_of(stream: &UnixStream) -> Option<u32> {
    u32::try_from(stream.peer_cred().ok()?.pid()?).ok()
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
