//! States that a program declares in OSC sequences and hooks, one file for each protocol.
//!
//! Invariant: a sequence that is malformed, or says nothing about state, changes nothing. Of the protocols that hold
//! a state, the one that spoke last is believed; a progress bar counts only while no other has spoken, and hooks,
//! which miss an interruption, only while no sequence holds a state.

pub(crate) mod hooks;
mod iterm;
mod otty;
mod program_status;
mod progress;
mod warp;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use lockpane_catalog::{is_id, is_name};

use crate::report::State;

/// Stands in for a code among the claims.
const HOOKS: u32 = 0;
const PROGRESS: u32 = 9;
const OTTY: u32 = 26;
const SHELL_MARK: u32 = 133;
const WARP: u32 = 777;
const PROGRAM_STATUS: u32 = 7501;
const ITERM: u32 = 21337;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub state: State,
    /// The program's name for itself, in lower case.
    pub app: Option<String>,
    pub summary: Option<String>,
    pub evidence: String,
    /// It is only an inference, and gives way to any known reading of the screen.
    pub tentative: bool,
}

impl Claim {
    fn new(state: State, app: Option<&str>, summary: Option<String>, evidence: String) -> Self {
        let app = app.filter(|app| is_name(app)).map(str::to_ascii_lowercase);
        Self { state, app, summary, evidence, tentative: false }
    }
}

/// What one sequence does to its protocol's state.
enum Effect {
    Nothing,
    Set(Claim),
    Clear,
}

#[derive(Debug, Default)]
pub(crate) struct Declarations {
    records: program_status::Records,
    iterm: iterm::Status,
    otty: otty::Status,
    /// At most one for each code, the latest last.
    claims: Vec<(u32, Claim)>,
    has_spoken: bool,
    /// The latest word of the hooks, whether or not it is believed.
    hooked: Option<Claim>,
    conversation: Option<String>,
    /// The conversation that a hook last announced as new.
    announced: Option<String>,
}

impl Declarations {
    pub fn claim(&self) -> Option<&Claim> {
        self.claims.last().map(|(_, claim)| claim)
    }

    /// Whether there has been anything more than a progress bar.
    pub fn has_spoken(&self) -> bool {
        self.has_spoken
    }

    pub fn is_from_hook(&self) -> bool {
        self.claims.last().is_some_and(|(code, _)| *code == HOOKS)
    }

    /// What the hooks said, if a sequence is believed instead.
    pub fn outranked_hook(&self) -> Option<&Claim> {
        self.hooked.as_ref().filter(|_| !self.is_from_hook())
    }

    /// The id that the program last gave its conversation.
    pub fn conversation(&self) -> Option<&str> {
        self.conversation.as_deref()
    }

    pub fn was_announced_as_new(&self, conversation: &str) -> bool {
        self.announced.as_deref() == Some(conversation)
    }

    /// Returns whether the claim has changed, or been made again.
    pub fn hear_hook(&mut self, hook: &hooks::Hook) -> bool {
        if hook.is_new {
            self.announced.clone_from(&hook.conversation);
        }
        self.note_conversation(hook.conversation.clone());
        let Some(claim) = hooks::claim(hook.says, self.hooked.as_ref().map(|claim| claim.state)) else { return false };
        self.hooked = Some(claim.clone());
        let is_outranked =
            self.claims.iter().any(|(code, held)| ![HOOKS, PROGRESS].contains(code) && held.state != State::Unknown);
        !is_outranked && self.apply(HOOKS, Effect::Set(claim))
    }

    fn note_conversation(&mut self, id: Option<String>) {
        self.conversation = id.filter(|id| is_id(id)).or(self.conversation.take());
    }

    /// Returns whether the program has said something new, or said the same again.
    pub fn hear(&mut self, code: u32, payload: &str) -> bool {
        self.note_conversation(match code {
            OTTY => otty::conversation(payload),
            WARP => warp::conversation(payload),
            _ => None,
        });
        let earlier = |code| self.claims.iter().find(|(held, _)| *held == code).map(|(_, claim)| claim.state);
        let (code, effect) = match code {
            PROGRAM_STATUS => (code, self.records.hear(payload)),
            SHELL_MARK if payload.split(';').next() == Some("A") => (PROGRAM_STATUS, self.records.prompt_started()),
            ITERM => (code, self.iterm.hear(payload, earlier(code))),
            OTTY => (code, self.otty.hear(payload)),
            WARP => (code, warp::hear(payload, earlier(code))),
            PROGRESS if !self.has_spoken => (code, progress::hear(payload, earlier(code))),
            _ => return false,
        };
        self.apply(code, effect)
    }

    fn apply(&mut self, code: u32, effect: Effect) -> bool {
        let claim = match effect {
            Effect::Nothing => return false,
            Effect::Set(claim) => Some(claim),
            Effect::Clear => None,
        };
        let was_believed = self.claims.last().is_some_and(|(held, _)| *held == code);
        let is_news = claim.is_some() || was_believed;
        self.has_spoken |= code != PROGRESS && claim.is_some();
        self.claims.retain(|(held, _)| *held != code && !(self.has_spoken && *held == PROGRESS));
        self.claims.extend(claim.map(|claim| (code, claim)));
        is_news
    }
}

/// Whether the sequence can make an agent of a program that is not recognised. Build tools show progress too.
pub fn announces_agent(code: u32, payload: &str) -> bool {
    match code {
        PROGRAM_STATUS | ITERM | OTTY => true,
        WARP => payload.starts_with(warp::PREFIX),
        _ => false,
    }
}

/// UTF-8 text in base64, with or without padding.
fn decode_text(encoded: &str) -> Option<String> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    String::from_utf8(BASE64.decode(encoded).ok()?).ok()
}

#[cfg(test)]
mod tests;
