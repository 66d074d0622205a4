//! What an agent asks of its client.
//!
//! Invariant: each request is answered once, and nothing is done for an isolated session or a stopped turn.

mod elicitation;
mod files;
mod permission;
mod terminals;

use std::rc::Rc;

use agent_client_protocol_schema::v1 as acp;
use lockpane_sdk::policy::{self, Entity, Intent};
use lockpane_sdk::{Error, Result, task};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::agent::link::Link;
use crate::chat::{self, Chat, Owner};
use crate::session::Session;
use crate::text::brief;
pub use terminals::Terminals;

/// For one agent. Each may be a question to the person, or hold a file.
const MAX_OPEN: usize = 32;

/// The policies are sent nothing longer.
const MAX_TARGET_BYTES: usize = 256 << 10;
const MAX_PATH_BYTES: usize = 4096;

type Answer = Result<Value, acp::Error>;

pub fn serve(link: Rc<Link>, id: Value, method: String, params: Value) {
    let key = id.to_string();
    if link.open_requests.borrow().len() >= MAX_OPEN || !link.open_requests.borrow_mut().insert(key.clone()) {
        return link
            .respond(&id, Err(refusal(Error::Limit("too many requests are waiting, or this id is in use".into()))));
    }
    let found = match params["sessionId"].as_str() {
        Some(session) => chat::with_session(&link, session).map(|(chat, session)| (chat, Some(session))),
        // A question that is part of signing in has no session.
        None => chat::all().into_iter().find(|chat| chat.read().face.is_signing_in).map(|chat| (chat, None)),
    };
    let turn = found.as_ref().and_then(|(chat, _)| chat.turn()).filter(|turn| turn.is_sent());
    task::spawn(async move {
        let _undo = task::on_drop(|| withdraw(&link, &id));
        // An agent tidies its terminals away after a stop, too.
        let outlasts_turn = method.starts_with("terminal/") && method != "terminal/create";
        let is_unwanted = || {
            link.ending().is_some()
                || !link.open_requests.borrow().contains(&key)
                || found.as_ref().is_some_and(|(chat, _)| chat.is_gone())
                || !outlasts_turn && turn.as_ref().is_some_and(|turn| turn.is_stopped() || turn.is_over())
        };
        let withdrawn = task::until(|| is_unwanted().then(|| cancelled(&method)));
        turn.as_ref().inspect(|turn| turn.held.update(|count| count + 1));
        let answer = task::race(withdrawn, answer(&method, params, found.as_ref())).await;
        turn.as_ref().inspect(|turn| turn.held.update(|count| count - 1));
        link.respond(&id, answer);
        Ok(())
    });
}

pub fn withdraw(link: &Link, id: &Value) {
    link.open_requests.borrow_mut().remove(&id.to_string());
}

async fn answer(method: &str, params: Value, found: Option<&(Rc<Chat>, Option<Rc<Session>>)>) -> Answer {
    let is_known =
        ["session/request_permission", "fs/", "terminal/", "elicitation/"].iter().any(|it| method.starts_with(it));
    let (chat, session) = match found {
        Some((chat, _)) if method == "elicitation/create" => return elicitation::ask(chat, parse(params)?).await,
        Some((chat, Some(session))) => (chat, session),
        _ if is_known => return Err(acp::Error::invalid_params().data(json!("there is no such session"))),
        _ => return Err(acp::Error::method_not_found()),
    };
    match method {
        "session/request_permission" => Ok(permission::decide(chat, session, parse(params)?).await),
        _ if is_known && chat.owner == Owner::Isolated => Err(refusal(Error::denied("this session has no tools"))),
        "fs/read_text_file" => files::read(chat, session, parse(params)?).await.map_err(refusal),
        "fs/write_text_file" => files::write(chat, session, parse(params)?).await.map_err(refusal),
        "terminal/create" => session.terminals.create(&session.cwd, parse(params)?).await.map_err(refusal),
        _ => {
            let id = params["terminalId"].as_str().unwrap_or_default();
            let done = match method {
                "terminal/output" => session.terminals.output(id),
                "terminal/wait_for_exit" => session.terminals.wait(id).await,
                "terminal/kill" => session.terminals.kill(id),
                "terminal/release" => session.terminals.release(id),
                _ => return Err(acp::Error::method_not_found()),
            };
            done.map_err(refusal)
        }
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, acp::Error> {
    serde_json::from_value(params)
        .map_err(|error| acp::Error::invalid_params().data(json!(brief(&error.to_string(), 300))))
}

fn cancelled(method: &str) -> Answer {
    match method {
        "session/request_permission" => Ok(permission::cancelled()),
        "elicitation/create" => Ok(json!(acp::CreateElicitationResponse::new(acp::ElicitationAction::Cancel))),
        _ => Err(acp::Error::request_cancelled()),
    }
}

fn refusal(error: Error) -> acp::Error {
    let (mut answer, message) = match error {
        // Gemini goes by these words to tell a new file from a failure.
        Error::NotFound(why) | Error::NotInstalled(why) => {
            (acp::Error::resource_not_found(None), format!("Resource not found: {why}"))
        }
        Error::Invalid(why) => (acp::Error::invalid_params(), why),
        Error::Denied(_) => (acp::Error::internal_error(), format!("lockpane did not allow this: {error}")),
        other => (acp::Error::internal_error(), other.to_string()),
    };
    answer.message = message;
    answer
}

/// One thing to put to the gate.
#[derive(Debug, PartialEq)]
struct Operation {
    action: &'static str,
    target: String,
    cwd: String,
}

impl Operation {
    /// The person is asked if a policy objects, and with `ask_because` in any case.
    async fn submit(&self, chat: &Chat, session: &Session, ask_because: Option<String>) -> Result {
        if self.target.len() > MAX_TARGET_BYTES || self.cwd.len() > MAX_PATH_BYTES {
            return Err(Error::denied(format!("it is over {} KiB, too long to judge", MAX_TARGET_BYTES >> 10)));
        }
        let kind = match self.action {
            "execute" => "command",
            "read" | "write" => "file",
            _ => "tool",
        };
        let intent = Intent {
            agent: session.link.name().into(),
            action: self.action.into(),
            resource: Entity::new(kind, &self.target),
            cwd: Some(self.cwd.clone()),
            ask_because,
            on_screen: false,
        };
        policy::submit_hosted(&intent, chat.beside()).await.map(drop)
    }
}
