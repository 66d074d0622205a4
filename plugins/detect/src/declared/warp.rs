//! Warp's agent events, sent as OSC 777 notifications with a JSON body.

use serde_json::Value;

use super::{Claim, Effect};
use crate::report::{Phase, State, one_line};

pub const PREFIX: &str = "notify;warp://cli-agent;";

pub(super) fn hear(payload: &str, earlier: Option<State>) -> Effect {
    claim(payload, earlier).map_or(Effect::Nothing, Effect::Set)
}

pub(super) fn conversation(payload: &str) -> Option<String> {
    let body: Value = serde_json::from_str(payload.strip_prefix(PREFIX)?).ok()?;
    body["session_id"].as_str().map(String::from)
}

fn claim(payload: &str, earlier: Option<State>) -> Option<Claim> {
    let body: Value = serde_json::from_str(payload.strip_prefix(PREFIX)?).ok()?;
    if body.get("v").is_some_and(|version| version != 1) {
        return None;
    }
    let text = |pointer| body.pointer(pointer).and_then(Value::as_str);
    let event = text("/event")?;
    let (state, summary_at): (_, &[_]) = match event {
        "prompt_submit" => (State::Working, &["/query"]),
        "permission_request" => {
            (State::NeedsApproval, &["/summary", "/tool_input/command", "/tool_input/file_path", "/tool_name"])
        }
        "question_asked" => (State::NeedsInput, &["/summary"]),
        // These can arrive after the turn has stopped, and must not revive it.
        "permission_replied" | "tool_complete" if earlier?.phase() == Some(Phase::Blocked) => (State::Working, &[]),
        "stop" => (State::Done, &["/response"]),
        "stop_failure" => (State::Error, &["/error_type", "/response"]),
        // They say that an agent is there. A start-up dialog may still be open, so they do not say that it is idle.
        "session_start" | "idle_prompt" if earlier.is_none() => (State::Unknown, &[]),
        _ => return None,
    };
    let summary = summary_at.iter().find_map(|pointer| one_line(text(pointer)?));
    Some(Claim::new(state, text("/agent"), summary, format!("Warp's OSC 777 said {event}")))
}
