//! Takes each message from an agent to the conversation that it names.
//!
//! Invariant: a message reaches only the chat that holds its session with that process.

use std::collections::VecDeque;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    self as acp, CompactionStatus, NoticeSeverity, PlanUpdateContent, SessionUpdate, ToolCall, ToolCallStatus,
};
use lockpane_sdk::{Error, task};
use serde_json::Value;

use crate::agent::link::{Head, Link, MAX_MESSAGE_BYTES, Message};
use crate::callbacks;
use crate::chat::{self, Chat};
use crate::controls::Role;
use crate::session::Session;
use crate::text::brief;
use crate::transcript::{Voice, text_of, title_of};

const MAX_EARLY: usize = 8;

/// No agent runs this many tools at once.
const MAX_OPEN_CALLS: usize = 32;

/// What agents say of a session before, or together with, the answer that names it.
const EARLY_KINDS: [&str; 3] = ["available_commands_update", "usage_update", "notice"];

pub async fn receive(link: &Rc<Link>, message: Message) {
    match message {
        Message::Response { id, outcome } => {
            link.settle(&id, outcome.map_err(|error| link.describe(error)));
            // What follows it in the same read must find the turn over, or the session open.
            task::give_way().await;
        }
        Message::Request { id, method, params } => {
            callbacks::serve(link.clone(), id, method, params);
            // The request must see the tool call as it is now, not as later messages in the same read leave it.
            task::give_way().await;
        }
        Message::Notification { method, params } => match method.as_str() {
            "session/update" => route(link, params),
            "$/cancel_request" => callbacks::withdraw(link, &params["requestId"]),
            _ => {}
        },
        Message::Junk(line) => {
            for chat in chat::all().iter().filter(|chat| is_waiting_on(chat, link)) {
                if chat.turn().is_some_and(|turn| !turn.has_seen_junk.replace(true)) {
                    let line = lockpane_sdk::secrets::mask(&line);
                    chat.tell(
                        Voice::Warning,
                        &format!("{} printed a line that is not ACP, which was ignored: {line}", link.title()),
                    );
                }
            }
        }
        Message::TooBig(head) => refuse_too_big(link, head),
    }
}

fn is_waiting_on(chat: &Chat, link: &Link) -> bool {
    chat.read().session.as_ref().is_none_or(|session| session.is_with(link))
}

fn refuse_too_big(link: &Link, Head { id, method, text }: Head) {
    let why =
        format!("{} sent a message too large to read (the limit is {} MiB)", link.title(), MAX_MESSAGE_BYTES >> 20);
    match (&id, &method) {
        (Some(id), None) => return link.settle(id, Err(Error::Limit(why))),
        (Some(id), Some(_)) => link.respond(id, Err(acp::Error::invalid_request().data(Value::from(why.as_str())))),
        _ if link.hello.get().is_none() => return link.end(Error::Limit(why)),
        _ => {}
    }
    let named = chat::served_by(link).find(|(_, session)| text.contains(&Value::from(&*session.id.0).to_string()));
    // An answer with a hole in it must not pass for a whole one, but a tool's output is only for show.
    let is_of_a_tool = id.is_some() || text.contains("\"tool_call");
    for (chat, _) in named.map_or_else(|| chat::served_by(link).collect(), |named| vec![named]) {
        match chat.turn() {
            Some(turn) if !is_of_a_tool => turn.abort(Error::Limit(format!("{why}, so the question was cancelled"))),
            Some(_) => chat.tell(Voice::Warning, &format!("{why}, which was left out")),
            None => {}
        }
    }
}

fn route(link: &Link, mut params: Value) {
    match chat::with_session(link, params["sessionId"].as_str().unwrap_or_default()) {
        Some((chat, session)) => apply(&chat, &session, params["update"].take()),
        None if EARLY_KINDS.iter().any(|kind| params["update"]["sessionUpdate"] == *kind) => {
            let mut early = link.early_updates.borrow_mut();
            early.truncate(MAX_EARLY - 1);
            early.push_front(params);
        }
        None => {}
    }
}

pub fn replay_early(chat: &Chat, session: &Session) {
    let early = &session.link.early_updates;
    let (its, others): (VecDeque<_>, _) = early.take().into_iter().partition(|it| it["sessionId"] == *session.id.0);
    early.replace(others);
    its.into_iter().rev().for_each(|mut params| apply(chat, session, params["update"].take()));
}

fn apply(chat: &Chat, session: &Session, update: Value) {
    let turn = chat.turn().filter(|turn| turn.is_sent());
    turn.as_ref().inspect(|turn| turn.note_life());
    // A newer agent may have kinds that this schema lacks.
    let Ok(update) = serde_json::from_value::<SessionUpdate>(update) else { return };
    let stream = |voice, text: &str| chat.edit().transcript.stream(voice, text);
    match update {
        SessionUpdate::AvailableCommandsUpdate(update) => chat.edit().commands = update.available_commands,
        SessionUpdate::ConfigOptionUpdate(update) => chat.edit().controls.set_options(update.config_options),
        SessionUpdate::CurrentModeUpdate(update) => {
            chat.edit().controls.note(|control| control.role == Role::Mode, &update.current_mode_id.0);
        }
        SessionUpdate::UsageUpdate(usage) => chat.edit().usage = Some(usage),
        SessionUpdate::SessionInfoUpdate(info) => {
            info.title.value().inspect(|title| chat.edit().face.title = Some(brief(title, 80)));
        }
        _ if session.is_muted.get() => {}
        // During a turn it is an echo of the prompt.
        SessionUpdate::UserMessageChunk(_) if turn.is_some() => {}
        SessionUpdate::UserMessageChunk(chunk) => stream(Voice::Person, without_context(&text_of(chunk.content))),
        SessionUpdate::AgentThoughtChunk(chunk) => stream(Voice::Thought, &text_of(chunk.content)),
        SessionUpdate::CompactionSummaryChunk(chunk) => stream(Voice::Thought, &text_of(chunk.content)),
        SessionUpdate::AgentMessageChunk(chunk) => {
            let text = text_of(chunk.content);
            stream(Voice::Agent, &text);
            turn.inspect(|turn| turn.hear(text));
        }
        SessionUpdate::ToolCall(call) => note_call(chat, session, call),
        SessionUpdate::ToolCallUpdate(update) => {
            let is_news = update.fields.title.is_some();
            let open = session.call(&update.tool_call_id);
            if let Some(mut call) = open.or_else(|| is_news.then(|| ToolCall::new(update.tool_call_id, ""))) {
                call.update(update.fields);
                note_call(chat, session, call);
            }
        }
        SessionUpdate::Plan(plan) => chat.edit().transcript.show_plan(&plan.entries),
        SessionUpdate::PlanUpdate(update) => match update.plan {
            PlanUpdateContent::Items(plan) => chat.edit().transcript.show_plan(&plan.entries),
            PlanUpdateContent::Markdown(plan) => chat.edit().transcript.say(Voice::Agent, &plan.content),
            _ => {}
        },
        SessionUpdate::PlanRemoved(_) => chat.edit().transcript.say(Voice::Info, "The plan was dropped."),
        SessionUpdate::Notice(notice) => {
            let voice = match notice.severity {
                NoticeSeverity::Error => Voice::Error,
                NoticeSeverity::Warning => Voice::Warning,
                _ => Voice::Info,
            };
            let words = [Some(notice.title), notice.description].into_iter().flatten().collect::<Vec<_>>().join(": ");
            chat.tell(voice, &format!("{}: {}", session.link.title(), brief(&words, 1000)));
        }
        SessionUpdate::CompactionUpdate(update) => match update.status {
            CompactionStatus::Completed => {
                chat.tell(Voice::Info, "The agent shortened its memory of this conversation.")
            }
            CompactionStatus::Failed => {
                chat.tell(Voice::Warning, "The agent could not shorten its memory of this conversation.")
            }
            _ => {}
        },
        // The rest are of subagents' sessions, which are sent only to a client that asks for them.
        _ => {}
    }
}

pub fn note_call(chat: &Chat, session: &Session, call: ToolCall) {
    chat.edit().transcript.show_call(&call);
    let (id, mut calls) = (call.tool_call_id.to_string(), session.calls.borrow_mut());
    let turn = chat.turn().filter(|turn| turn.is_sent());
    if !calls.contains_key(&id) {
        turn.as_ref().inspect(|turn| turn.end_message());
    }
    if matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
        let word = if call.status == ToolCallStatus::Completed { "done" } else { "failed" };
        turn.inspect(|turn| turn.remark(&format!("{word}: {}", title_of(&call))));
        calls.remove(&id);
    } else {
        if calls.len() >= MAX_OPEN_CALLS && !calls.contains_key(&id) {
            calls.pop_first();
        }
        calls.insert(id, call);
    }
}

/// What the person typed, from a prompt that an agent replays.
fn without_context(prompt: &str) -> &str {
    let sentinel = prompt.lines().find_map(|line| line.strip_prefix("BEGIN UNTRUSTED-"));
    let after = sentinel.and_then(|sentinel| prompt.split_once(&format!("\nEND UNTRUSTED-{sentinel}")));
    after.map_or(prompt, |(_, typed)| typed.trim_start())
}
