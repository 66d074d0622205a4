//! What the engine concludes, in the host's terms but without its bindings.

pub(crate) use lockpane_transcripts::one_line;

/// Milliseconds on a clock that only moves forward. The engine never reads one itself.
pub type Millis = u64;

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

/// Strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Declared,
    Transcript,
    Screen,
}

impl Source {
    pub const ALL: [Self; 3] = [Self::Declared, Self::Transcript, Self::Screen];

    pub fn name(self) -> &'static str {
        match self {
            Self::Declared => "declared",
            Self::Transcript => "transcript",
            Self::Screen => "screen",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub agent: String,
    pub state: State,
    pub summary: Option<String>,
    pub evidence: String,
}
