//! Coding agents' own records of their conversations: where they are, what they say, and how one is resumed.
//!
//! Invariant: the files are the agents' and change without notice, so nothing in them is trusted. What cannot be
//! understood is skipped, and every read is bounded.

mod command_line;
mod digest;
mod entry;
mod line;
pub mod opencode;
mod search;
mod sqlite;
mod transcript;

pub use command_line::CommandLine;
pub use digest::Digest;
pub use entry::{Stage, Turn};
pub use search::{File, Search, latest_files};
pub use transcript::Transcript;

/// A summary or a title has one line of the sidebar or of a listing; more would never be shown.
const MAX_LINE_CHARS: usize = 200;

const MAX_ID_BYTES: usize = 100;

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    Claude,
    Codex,
    Copilot,
    Gemini,
    Opencode,
}

impl Agent {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Copilot, Self::Gemini, Self::Opencode];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.name() == name)
    }

    /// Its program's name too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    pub agent: Agent,
    pub id: String,
    pub cwd: Option<String>,
    pub title: Option<String>,
    /// Since the Unix epoch.
    pub updated_milliseconds: u64,
}

/// An id goes on a command line, where it must not pass for an option or a path.
pub fn is_id(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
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
