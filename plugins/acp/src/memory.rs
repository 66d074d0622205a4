//! What outlasts the session: recent prompts and conversations, and when the agent was last used.
//!
//! Each key names the version of its format.

use std::time::{SystemTime, UNIX_EPOCH};

use lockpane_sdk::{secrets, store};
use serde::{Deserialize, Serialize};

use crate::text::{brief, head};

const USE: &str = "v1/last-use";
const PROMPTS: &str = "v1/prompts";
const CONVERSATIONS: &str = "v1/conversations";

const LATELY_SECONDS: u64 = 7 * 24 * 60 * 60;
const MAX_KEPT: usize = 100;

/// With `MAX_KEPT`, this keeps the list within one message to the host.
const MAX_PROMPT_BYTES: usize = 4 << 10;

/// One that an agent can be asked to load.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: String,
    pub id: String,
    pub cwd: String,
    pub title: String,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn last_use() -> Option<(String, u64)> {
    store::get(USE).ok()?
}

pub fn note_use(agent: &str) {
    if last_use().is_none_or(|(last, when)| last != agent || now().abs_diff(when) > 60 * 60) {
        store::set(USE, &(agent, now())).ok();
    }
}

pub fn was_used_lately() -> bool {
    last_use().is_some_and(|(_, when)| now().abs_diff(when) < LATELY_SECONDS)
}

pub fn last_agent() -> Option<String> {
    last_use().map(|(agent, _)| agent)
}

/// Latest first.
pub fn prompts() -> Vec<String> {
    store::get(PROMPTS).ok().flatten().unwrap_or_default()
}

/// One that is very long, or holds a secret, is not written to disk.
pub fn note_prompt(prompt: &str) {
    if prompt.len() <= MAX_PROMPT_BYTES && secrets::find(prompt).is_empty() {
        let earlier = prompts().into_iter().filter(|other| other != prompt);
        store::set(PROMPTS, &[prompt.to_owned()].into_iter().chain(earlier).take(MAX_KEPT).collect::<Vec<_>>()).ok();
    }
}

/// Latest first.
pub fn conversations() -> Vec<Conversation> {
    store::get(CONVERSATIONS).ok().flatten().unwrap_or_default()
}

/// It keeps the title that it first had.
pub fn note_conversation(mut latest: Conversation) {
    let mut all = conversations();
    let earlier = all.iter().position(|other| (&other.agent, &other.id) == (&latest.agent, &latest.id));
    if earlier == Some(0) || latest.id.len() + latest.cwd.len() > MAX_PROMPT_BYTES {
        return;
    }
    latest.title = brief(&secrets::mask(head(&latest.title, MAX_PROMPT_BYTES)), 100);
    let latest = earlier.map_or(latest, |index| all.remove(index));
    all.truncate(MAX_KEPT - 1);
    all.insert(0, latest);
    store::set(CONVERSATIONS, &all).ok();
}
