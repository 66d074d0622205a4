//! What the engine concludes, in the host's terms but without its bindings.

/// Milliseconds on a clock that only moves forward. The engine never reads one itself.
pub type Millis = u64;

/// A summary has one line of the sidebar or of a listing; more would never be shown.
const MAX_LINE_CHARS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Working,
    NeedsApproval,
    NeedsInput,
    Done,
    Idle,
    Error,
    Unknown,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::NeedsApproval => "needs-approval",
            Self::NeedsInput => "needs-input",
            Self::Done => "done",
            Self::Idle => "idle",
            Self::Error => "error",
            Self::Unknown => "unknown",
        }
    }

    pub fn phase(self) -> Option<Phase> {
        match self {
            Self::Working => Some(Phase::Busy),
            Self::NeedsApproval | Self::NeedsInput => Some(Phase::Blocked),
            Self::Done | Self::Idle | Self::Error => Some(Phase::Resting),
            Self::Unknown => None,
        }
    }
}

/// Two sources contradict each other only if their states differ in phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Busy,
    Blocked,
    Resting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Declared,
    Screen,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub agent: String,
    pub state: State,
    pub summary: Option<String>,
    pub evidence: String,
}

/// A pane's text as one short line with no control characters, or `None` if nothing is left of it.
pub(crate) fn one_line(text: &str) -> Option<String> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(MAX_LINE_CHARS).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    (!line.is_empty()).then_some(line)
}
