//! One running agent, and the requests under way to it.
//!
//! Invariant: once it has ended, every request to it fails with the reason.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use agent_client_protocol_schema::v1::{self as acp, ErrorCode, InitializeResponse};
use lockpane_sdk::process::Child;
use lockpane_sdk::{Error, Result, secrets, task};
use serde::Serialize;
use serde_json::{Value, json};

use super::catalog::{self, Agent, Known};
use super::hooks::Wiring;
use super::wire::Decoder;
pub use super::wire::{Head, MAX_MESSAGE_BYTES, Message};
use crate::text::{brief, tail};

/// Half of what one call to the host may hold.
const WRITE_BYTES: usize = 512 << 10;

/// The end of what it says on stderr is what tells why it stopped.
const KEPT_COMPLAINT_BYTES: usize = 4 << 10;

/// A banner is a few lines. More than this in a row is a program that does not speak ACP.
const MAX_JUNK_LINES: u32 = 1000;

pub struct Link {
    pub agent: Agent,
    pub child: Child,
    pub wiring: Wiring,
    /// One of its hooks has reached the gate.
    pub is_gated: Cell<bool>,
    /// Its latest answer was a demand to sign in.
    pub is_signed_out: Cell<bool>,
    /// How many messages, and parts of messages, it has sent.
    pub heard: Cell<u64>,
    /// Sessions that are finished with, and that it has no way to close.
    pub abandoned: Cell<u32>,
    pub hello: OnceCell<InitializeResponse>,
    /// The ids, as JSON, of its requests that have not been answered. Removing one cancels it.
    pub open_requests: RefCell<BTreeSet<String>>,
    /// What it has said of sessions that are not open yet. The newest is first.
    pub early_updates: RefCell<VecDeque<Value>>,
    ending: OnceCell<Error>,
    decoder: RefCell<Decoder>,
    last_id: Cell<u64>,
    awaited: RefCell<BTreeMap<u64, Option<Result<Value>>>>,
    complaint: RefCell<Vec<u8>>,
    junk_lines: Cell<u32>,
}

impl Link {
    pub fn new(agent: Agent, child: Child, wiring: Wiring) -> Self {
        Self {
            agent,
            child,
            wiring,
            is_gated: Cell::default(),
            is_signed_out: Cell::default(),
            heard: Cell::default(),
            abandoned: Cell::default(),
            hello: OnceCell::new(),
            open_requests: RefCell::default(),
            early_updates: RefCell::default(),
            ending: OnceCell::new(),
            decoder: RefCell::default(),
            last_id: Cell::default(),
            awaited: RefCell::default(),
            complaint: RefCell::default(),
            junk_lines: Cell::default(),
        }
    }

    pub fn title(&self) -> String {
        self.agent.title()
    }

    /// By its name, or by what it calls itself.
    pub fn known(&self) -> Option<Known> {
        self.agent.known.or_else(|| catalog::calling_itself(&self.hello.get()?.agent_info.as_ref()?.name))
    }

    pub fn name(&self) -> &'static str {
        self.known().map_or(catalog::CUSTOM, |known| known.name)
    }

    /// The command by which the person signs in to it.
    pub fn sign_in(&self) -> Option<&'static str> {
        self.known()?.acp.sign_in.as_deref()
    }

    /// Whether it has no pre-tool hook under ACP, and has been set to ask about every call instead.
    pub fn asks_always(&self) -> bool {
        self.agent.known.is_some_and(|known| known.acp.asks_always.is_some())
    }

    pub fn capabilities(&self) -> acp::AgentCapabilities {
        self.hello.get().map(|hello| hello.agent_capabilities.clone()).unwrap_or_default()
    }

    pub fn ending(&self) -> Option<Error> {
        self.ending.get().cloned()
    }

    /// Only the first reason counts.
    pub fn end(&self, why: Error) {
        if self.ending.set(why).is_ok() {
            self.child.kill().ok();
        }
    }

    /// Ends it for something that it did, with its own last words.
    pub fn fail(&self, what: &str) {
        let said = secrets::mask(&String::from_utf8_lossy(&self.complaint.borrow()));
        let said = brief(tail(said.trim(), 400), 400);
        let last_words = if said.is_empty() { said } else { format!("; it last printed: {said}") };
        self.end(Error::Failed(format!("{} {what}{last_words}", self.title())));
    }

    pub async fn request(&self, method: &str, params: impl Serialize) -> Result<Value> {
        let id = self.post(method, params)?;
        self.awaited.borrow_mut().insert(id, None);
        let _undo = task::on_drop(|| drop(self.awaited.borrow_mut().remove(&id)));
        task::until(|| self.awaited.borrow_mut().get_mut(&id)?.take().or_else(|| self.ending().map(Err))).await
    }

    /// A request whose answer is not waited for.
    pub fn post(&self, method: &str, params: impl Serialize) -> Result<u64> {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        lockpane_sdk::debug!("{} is sent {method}", self.title());
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": serde_json::to_value(params)? }));
        Ok(id)
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub fn respond(&self, id: &Value, outcome: Result<Value, acp::Error>) {
        self.send(match outcome {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        });
    }

    fn send(&self, message: Value) {
        let line = format!("{message}\n");
        let written = line.as_bytes().chunks(WRITE_BYTES).try_for_each(|bytes| self.child.write(bytes));
        // Any other error means that it has gone, which its exit says better.
        if let Err(Error::Limit(_)) = written {
            self.fail("has stopped reading what it is sent");
        }
    }

    pub fn decode(&self, bytes: &[u8]) -> Vec<Message> {
        let messages = self.decoder.borrow_mut().feed(bytes);
        self.heard.update(|count| count + u64::from(!bytes.ends_with(b"\n")));
        for message in &messages {
            let Message::Junk(line) = message else {
                self.heard.update(|count| count + 1);
                self.junk_lines.set(0);
                continue;
            };
            self.complain(format!("{line}\n").as_bytes());
            if self.junk_lines.replace(self.junk_lines.get() + 1) == MAX_JUNK_LINES {
                self.fail("kept printing lines that are not ACP messages, and was stopped");
            }
        }
        messages
    }

    pub fn complain(&self, bytes: &[u8]) {
        let mut kept = self.complaint.borrow_mut();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT_COMPLAINT_BYTES);
        kept.drain(..excess);
    }

    pub fn settle(&self, id: &Value, outcome: Result<Value>) {
        if let Some(awaited) = self.awaited.borrow_mut().get_mut(&id.as_u64().unwrap_or_default()) {
            awaited.get_or_insert(outcome);
        }
    }

    /// Puts an error that the agent answered with into words.
    pub fn describe(&self, error: Value) -> Error {
        let (title, whole) = (self.title(), error.to_string());
        let error = serde_json::from_value(error).unwrap_or_else(|_| acp::Error::internal_error().data(json!(whole)));
        let detail = error.data.map(|data| {
            let words = [&data, &data["details"], &data["message"]].into_iter().find_map(Value::as_str);
            format!(": {}", words.map_or_else(|| data.to_string(), String::from))
        });
        let said = brief(&secrets::mask(&brief(&(error.message + &detail.unwrap_or_default()), 8 << 10)), 500);
        self.is_signed_out.set(error.code == ErrorCode::AuthRequired);
        if error.code != ErrorCode::AuthRequired {
            return Error::Failed(format!("{title} answered with an error: {said}"));
        }
        let by_hand = self.sign_in().map(|command| format!(", or run `{command}`")).unwrap_or_default();
        Error::Failed(format!("{title} is signed out ({said}); to sign in, type /login in the agent pane{by_hand}"))
    }

    /// For an answer that does not have the shape that the protocol gives it.
    pub fn misspoke(&self, error: serde_json::Error) -> Error {
        Error::Failed(format!(
            "{} gave an answer that is not valid ACP: {}",
            self.title(),
            brief(&error.to_string(), 200)
        ))
    }
}
