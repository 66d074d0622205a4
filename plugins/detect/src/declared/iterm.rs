//! iTerm2's OSC 21337: a status word and a detail, each kept until it is replaced or emptied.

use super::{Claim, Effect};
use crate::report::{State, one_line};

/// The protocol has one word for every kind of waiting, so the detail has to tell an approval from a question.
const APPROVAL_WORDS: [&str; 3] = ["allow", "approv", "permission"];

#[derive(Debug, Default)]
pub struct Status {
    word: String,
    detail: Option<String>,
}

impl Status {
    pub(super) fn hear(&mut self, payload: &str, earlier: Option<State>) -> Effect {
        let before = (self.word.clone(), self.detail.clone());
        for field in fields(payload) {
            match field.split_once('=') {
                Some(("status", word)) => self.word = word.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase(),
                Some(("detail", detail)) => self.detail = one_line(detail),
                _ => {}
            }
        }
        if (&self.word, &self.detail) == (&before.0, &before.1) {
            return Effect::Nothing;
        }
        let detail = self.detail.as_deref().unwrap_or("").to_ascii_lowercase();
        let state = match self.word.as_str() {
            "working" => State::Working,
            "waiting" if APPROVAL_WORDS.iter().any(|word| detail.contains(word)) => State::NeedsApproval,
            "waiting" => State::NeedsInput,
            "idle" if matches!(earlier, Some(State::Working | State::Done)) => State::Done,
            "idle" => State::Idle,
            _ => return Effect::Clear,
        };
        Effect::Set(Claim::new(state, None, self.detail.clone(), format!("OSC 21337 said status={}", self.word)))
    }
}

/// Splits at each `;` that no backslash escapes.
fn fields(payload: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut chars = payload.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            ';' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(chars.next_if(|next| matches!(next, ';' | '\\')).unwrap_or(c)),
            _ => field.push(c),
        }
    }
    fields.push(field);
    fields
}
