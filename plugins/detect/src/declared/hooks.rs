//! What an agent's hooks have told the `agents` plugin, which passes it on as the event `agents.hook`.

use serde::Deserialize;

use super::Claim;
use crate::report::{Phase, State};

#[derive(Debug, Deserialize)]
pub struct Hook {
    pub agent: String,
    pub says: Word,
    pub conversation: Option<String>,
    /// Nothing has been said in that conversation yet.
    #[serde(default)]
    pub is_new: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Word {
    Started,
    Prompted,
    AsksPermission,
    AsksQuestion,
    Answered,
    Stopped,
}

pub(super) fn claim(word: Word, earlier: Option<State>) -> Option<Claim> {
    let (state, what) = match word {
        Word::Prompted => (State::Working, "a prompt was submitted"),
        Word::AsksPermission => (State::NeedsApproval, "it asks for permission"),
        Word::AsksQuestion => (State::NeedsInput, "it asks a question"),
        // It can arrive after the turn has stopped, and must not revive it.
        Word::Answered if earlier?.phase() == Some(Phase::Blocked) => (State::Working, "it has its answer"),
        Word::Stopped => (State::Done, "the turn ended"),
        // A start-up dialog may still be open.
        Word::Started | Word::Answered => return None,
    };
    Some(Claim::new(state, None, None, format!("a hook said that {what}")))
}
