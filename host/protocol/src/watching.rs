//! The parameters of the methods that read panes, wait on them and carry events.

use std::time::Duration;

use clap::{ArgGroup, Args};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::OnPane;
use lockpane_session::{PaneId, State};
use lockpane_system::config::parse_name;

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Capture {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// Begin with the whole history
    #[arg(long)]
    pub scrollback: bool,
    /// Begin at this row: 0 is the screen's first, -N is N rows into the history, and - is all of it
    #[arg(short = 'S', long, value_name = "ROW", allow_hyphen_values = true, conflicts_with = "scrollback")]
    #[arg(value_parser = |row: &str| if row == "-" { Ok(i64::MIN) } else { row.parse::<i64>() })]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<i64>,
    /// Join rows that were wrapped
    #[arg(short = 'J', long)]
    pub join: bool,
    /// Only the last command, its output and its status; without shell marks, the last lines
    #[arg(long, conflicts_with_all = ["scrollback", "start", "join"])]
    pub last_command: bool,
    /// Only the screen, with wrapped rows joined and secrets masked
    #[arg(long, conflicts_with_all = ["scrollback", "start", "last_command"])]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// tmux needs this to print; here it changes nothing.
    #[arg(short = 'p', hide = true)]
    #[serde(skip)]
    print: bool,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Patience {
    /// Give up after this long, with exit status 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<f64>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(group(ArgGroup::new("condition").required(true).args(["until", "pattern", "exit"])))]
pub struct Wait {
    /// The pane, or several [default: the caller's or the focused one; with --any or --all, every other agent]
    #[arg(short = 't', long = "target", value_name = "ID", value_delimiter = ',')]
    pub panes: Vec<PaneId>,
    /// One pane, as the other methods name it.
    #[arg(skip)]
    pub pane: Option<PaneId>,
    /// Return when the first pane gets there, and say which
    #[arg(long)]
    pub any: bool,
    /// Return when every pane has got there [default for several panes]
    #[arg(long, conflicts_with = "any")]
    pub all: bool,
    /// Until its agent is in one of these states: working, needs-approval, needs-input, blocked (either of those
    /// two), done, idle, error or unknown. Fails if that agent leaves first
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = |word: &str| states_named(word).map(|_| word.to_owned()))]
    pub until: Vec<String>,
    /// Until the screen, or what scrolls off it meanwhile, matches; `^` and `$` match at each line
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    /// Match only from the cursor's present row down
    #[arg(long, requires = "pattern")]
    pub new: bool,
    /// Until the pane's program ends; prints its exit status
    #[arg(long)]
    pub exit: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub patience: Patience,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunCommand {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    #[command(flatten)]
    #[serde(flatten)]
    pub patience: Patience,
    /// One word is a command line; several are quoted to keep each whole. Put `--` before any that has flags
    #[arg(value_name = "CMD", required = true)]
    pub command: Vec<String>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prompt {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// Let any earlier turn end first, then wait for this one to end or block, and print the state that it left
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub patience: Patience,
    /// Several words are joined with spaces
    #[arg(required = true)]
    pub text: Vec<String>,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportState {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// working, needs-approval, needs-input, done, idle, error or unknown
    #[arg(long, value_parser = parse_name::<State>, required_unless_present = "clear")]
    pub state: Option<State>,
    /// The agent's name [default: that of the program in the pane]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// What it is asking or doing
    #[arg(long, value_name = "TEXT")]
    pub summary: Option<String>,
    /// Withdraw the report
    #[arg(long, conflicts_with = "state")]
    #[serde(default)]
    pub clear: bool,
}

#[derive(Debug, Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub text: String,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Listen {
    /// Only events with these names, in which `*` is any text [default: all but pane.screen]
    #[arg(short = 'e', long = "event", value_name = "GLOB")]
    pub events: Vec<String>,
    /// Only events about this pane
    #[arg(short = 't', long = "target", value_name = "ID")]
    pub pane: Option<PaneId>,
    /// Resume after the event with this sequence number
    #[arg(long, value_name = "SEQ", alias = "since")]
    pub after: Option<u64>,
}

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SendEvent {
    /// The event's name
    #[arg(short = 'e', long = "event", value_name = "NAME")]
    pub event: String,
    /// The pane that it is about [default: the caller's]
    #[arg(short = 't', long = "target", value_name = "ID")]
    pub pane: Option<PaneId>,
    /// Any JSON value
    #[arg(value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    pub data: Option<Value>,
}

/// The states that a word after `--until` stands for.
pub fn states_named(word: &str) -> Result<Vec<State>, String> {
    if word.trim().eq_ignore_ascii_case("blocked") {
        return Ok(vec![State::NeedsApproval, State::NeedsInput]);
    }
    parse_name(word).map(|state| vec![state]).map_err(|choices| format!("{choices}, blocked"))
}

pub(super) fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| Duration::try_from_secs_f64(seconds).is_ok());
    seconds.ok_or("give a number of seconds, such as 30 or 0.5")
}
