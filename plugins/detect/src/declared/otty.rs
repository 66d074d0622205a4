//! Otty's OSC 26. The agent's name and its status are kept between reports; a new status drops the details.

use lockpane_catalog::{is_id, is_name};

use super::{Claim, Effect, decode_text};
use crate::report::{State, one_line};

#[derive(Debug, Default)]
pub struct Status {
    agent: Option<String>,
    status: Option<(State, String)>,
    detail: String,
    tasks: String,
}

impl Status {
    pub(super) fn hear(&mut self, payload: &str) -> Effect {
        let value = |key| {
            payload.rsplit(';').filter_map(|pair| pair.split_once('=')).find(|pair| pair.0 == key).map(|pair| pair.1)
        };
        if let Some(word) = value("Status") {
            let state = match word {
                "idle" => State::Idle,
                "running" => State::Working,
                "awaiting-approval" => State::NeedsApproval,
                "awaiting-input" => State::NeedsInput,
                "error" => State::Error,
                "finished" => State::Done,
                "" => {
                    self.status = None;
                    return Effect::Clear;
                }
                _ => return Effect::Nothing,
            };
            *self = Self { agent: self.agent.take(), status: Some((state, word.to_owned())), ..Self::default() };
        }
        if let Some(agent) = value("CodeAgent").filter(|agent| is_name(agent)) {
            self.agent = Some(agent.to_owned());
        }
        if let Some(detail) = value("Detail") {
            // A token is literal and free text is base64; a token does not decode to printable text.
            let text = decode_text(detail).filter(|text| !text.contains(char::is_control));
            self.detail = text.unwrap_or_else(|| detail.to_owned());
        }
        if let Some(tasks) = value("TaskProgress") {
            tasks.clone_into(&mut self.tasks);
        }
        match &self.status {
            Some((state, word)) if ["Status", "Detail", "TaskProgress"].into_iter().any(|key| value(key).is_some()) => {
                let summary = one_line(&format!("{} {}", self.detail, self.tasks));
                Effect::Set(Claim::new(*state, self.agent.as_deref(), summary, format!("OSC 26 said Status={word}")))
            }
            _ => Effect::Nothing,
        }
    }
}

/// The protocol does not say whether an id is literal or base64. A literal one does not decode to another id.
pub(super) fn conversation(payload: &str) -> Option<String> {
    let id = payload.rsplit(';').find_map(|pair| pair.strip_prefix("SessionId="))?;
    let decoded = decode_text(id).filter(|text| id.len() % 4 == 0 && is_id(text));
    Some(decoded.unwrap_or_else(|| id.to_owned()))
}
