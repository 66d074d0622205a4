//! The screen rules in an agent's TOML file. `docs/agent-files.md` describes each key for the people who write one.

use serde::Deserialize;

use super::pattern::{Patterns, RowPattern};

/// The catalog reads the other keys, and refuses any that is not known.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct AgentFile {
    /// If this is false, it declares `idle` however a turn ends.
    pub declares_done: Option<bool>,
    /// If this is false, the words that it declares say less than its screen does.
    pub declares_summary: Option<bool>,
    pub sidebar: Option<Sidebar>,
    pub input: Vec<InputShape>,
    pub rule: Vec<Rule>,
}

/// Columns on the right that belong to no region, because the agent draws something else there in a wide pane.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sidebar {
    pub width: u16,
    pub min_cols: u16,
}

/// One way in which the agent draws the box that the person types in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct InputShape {
    /// The box's first row of text.
    pub prompt: RowPattern,
    /// Its further rows.
    pub body: Option<RowPattern>,
    /// The border above, at most `opens_within` rows from the prompt.
    pub opens: Option<RowPattern>,
    #[serde(default = "rows::<1>")]
    pub opens_within: usize,
    /// The border below. Without one, the box ends at the first blank row past the cursor.
    pub closes: Option<RowPattern>,
    pub cursor: Option<Cursor>,
    /// No mark stands before the text.
    #[serde(default)]
    pub bare: bool,
    /// With more rows of text below it than this, it is only a picture of a box in the conversation.
    #[serde(default = "rows::<16>")]
    pub footer_rows: usize,
}

/// What the terminal's cursor must be, besides inside the box.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cursor {
    Shown,
    ShownOrHidden,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub state: Sign,
    pub region: Region,
    /// How many of the region's last rows of text are matched.
    #[serde(default = "rows::<12>")]
    pub rows: usize,
    #[serde(default, rename = "match")]
    pub all: Patterns,
    #[serde(default)]
    pub unless: Patterns,
    /// The first pattern's match must keep changing.
    #[serde(default)]
    pub moving: bool,
    /// The agent can look like this in another state too, so the rule is slow to overrule a declared state.
    #[serde(default)]
    pub weak: bool,
    #[serde(default)]
    pub summary: Patterns,
}

/// What a rule takes the screen to show. Whether a turn is `done` follows from the order of signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    Working,
    NeedsApproval,
    NeedsInput,
    /// A dialog that is no part of a turn, such as a picker or a start-up question.
    Menu,
    Idle,
    /// Idle, after a turn that the person stopped.
    Interrupted,
    Error,
    Unknown,
}

/// No region holds the person's draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Region {
    Title,
    /// Holds no text, and exists while the input box is in view.
    Input,
    AboveInput,
    BelowInput,
    /// The whole screen without its side borders, while no input box is in view.
    Dialog,
}

impl Region {
    pub fn place(self) -> &'static str {
        match self {
            Self::Title => "in the title",
            Self::Input => "with the input box in view",
            Self::AboveInput => "above the input box",
            Self::BelowInput => "below the input box",
            Self::Dialog => "with no input box in view",
        }
    }
}

fn rows<const N: usize>() -> usize {
    N
}
