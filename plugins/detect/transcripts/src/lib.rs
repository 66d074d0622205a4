//! Coding agents' own records of their conversations: where they are, and what they say.
//!
//! Invariant: the files are the agents' and change without notice, so nothing in them is trusted. What cannot be
//! understood is skipped, and every read is bounded.

mod digest;
mod entry;
mod line;
pub mod opencode;
mod search;
mod sqlite;
mod transcript;

use lockpane_catalog::Agent;

pub use digest::Digest;
pub use entry::{Stage, Turn};
pub use search::{File, Search, latest_files};
pub use transcript::Transcript;

/// A summary or a title has one line of the sidebar or of a listing; more would never be shown.
const MAX_LINE_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub agent: &'static Agent,
    pub id: String,
    pub cwd: Option<String>,
    pub title: Option<String>,
    /// Since the Unix epoch.
    pub updated_milliseconds: u64,
}

/// Text as one short line with no control characters, or `None` if nothing is left of it.
pub fn one_line(text: &str) -> Option<String> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(MAX_LINE_CHARS).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    (!line.is_empty()).then_some(line)
}
