//! The tools: what each is called, what it takes and what it does.

use std::path::Path;
use std::time::Duration;

use lockpane_sdk::pane_control::{Launch, Placement};
use lockpane_sdk::pane_suggest::{Card, Choice};
use lockpane_sdk::{Caller, Capability, Error, PaneId, Result, secrets, task};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::context::{TAIL_LINES, fence, masked_lines};
use crate::text::tail;

const MAX_LINES: u32 = 2000;

/// Of one reading, counted from its end: about 15,000 tokens.
const MAX_TEXT_BYTES: usize = 60_000;

/// What is looked through for secrets, so that one that straddles the cut is still whole.
const MAX_MASKED_BYTES: usize = 4 * MAX_TEXT_BYTES;
const MAX_WAIT_SECONDS: u32 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    ListPanes,
    ReadPane,
    ProposeCommand,
    OpenTab,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    pane: Option<PaneId>,
    #[serde(default)]
    last_command: bool,
    lines: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Proposal {
    pane: Option<PaneId>,
    command: String,
    reason: Option<String>,
    wait_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewTab {
    command: Option<Vec<String>>,
    cwd: Option<String>,
    name: Option<String>,
}

impl Tool {
    /// Those that neither the plugin nor the caller is refused outright.
    pub fn open_to(caller: &Caller) -> Vec<Self> {
        let may_use = |&capability: &Capability| lockpane_sdk::is_granted(capability) && caller.may_use(capability);
        let all = [Self::ListPanes, Self::ReadPane, Self::ProposeCommand, Self::OpenTab];
        all.into_iter().filter(|tool| tool.capabilities().iter().all(may_use)).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ListPanes => "list_panes",
            Self::ReadPane => "read_pane",
            Self::ProposeCommand => "propose_command",
            Self::OpenTab => "open_tab",
        }
    }

    fn capabilities(self) -> &'static [Capability] {
        match self {
            Self::ListPanes => &[Capability::Workspace],
            Self::ReadPane => &[Capability::PaneRead],
            // A card is for one occupant of the pane, who has to be looked up.
            Self::ProposeCommand => &[Capability::PaneSuggest, Capability::Workspace],
            Self::OpenTab => &[Capability::PaneControl],
        }
    }

    pub fn description(self) -> Value {
        let text = |about: &str| json!({ "type": "string", "description": about });
        let number = |least: u32, most: u32, about: &str| json!({ "type": "integer", "minimum": least, "maximum": most, "description": about });
        let pane = json!({ "type": "integer", "description": "A pane's id. By default, the pane that you work for" });
        let (about, properties) = match self {
            Self::ListPanes => {
                ("List the terminal's panes, each with its id, tab, folder, shell and agent.", json!({}))
            }
            Self::ReadPane => (
                "Read what a pane shows, with secrets masked. The person may be asked first.",
                json!({
                    "pane": pane,
                    "lines": number(1, MAX_LINES, "Read this many of the last lines, history included, not the screen"),
                    "last_command": { "type": "boolean", "description": "Read the last command, its output and status" },
                }),
            ),
            Self::ProposeCommand => (
                "Show the person a command on a card over a shell's pane, for them to run, insert or dismiss. \
                 Nothing runs unless they choose it. It replaces your last card there.",
                json!({
                    "command": text("One line, for that pane's shell"),
                    "reason": text("One sentence on why"),
                    "pane": pane,
                    "wait_seconds": number(0, MAX_WAIT_SECONDS, "Wait this long for their choice. By default, do not"),
                }),
            ),
            Self::OpenTab => (
                "Open a tab in the background, and get its pane's id. The person may be asked first.",
                json!({
                    "command": {
                        "type": "array",
                        "items": { "type": "string" },
                        "description": "A program and its arguments, run without a shell. By default, a shell",
                    },
                    "cwd": text("The folder to start in"),
                    "name": text("A name for it"),
                }),
            ),
        };
        let required: &[&str] = if self == Self::ProposeCommand { &["command"] } else { &[] };
        json!({
            "name": self.name(),
            "description": about,
            "inputSchema": { "type": "object", "properties": properties, "required": required },
            "annotations": {
                "readOnlyHint": matches!(self, Self::ListPanes | Self::ReadPane),
                "destructiveHint": self == Self::OpenTab,
            },
        })
    }

    pub async fn call(self, arguments: Value, from: &Caller, cwd: &str) -> Result<String> {
        match self {
            Self::ListPanes => list_panes(from).await,
            Self::ReadPane => read_pane(parse(arguments)?, from).await,
            Self::ProposeCommand => propose(parse(arguments)?, from).await,
            Self::OpenTab => open_tab(parse(arguments)?, from, cwd).await,
        }
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_json::from_value(arguments)
        .map_err(|error| Error::Invalid(format!("bad arguments: {:.300}", error.to_string())))
}

fn target(pane: Option<PaneId>, from: &Caller) -> Result<PaneId> {
    pane.or(from.pane()).ok_or_else(|| Error::Invalid("give `pane`, an id from list_panes".into()))
}

async fn list_panes(from: &Caller) -> Result<String> {
    let rows = task::once_allowed(|| from.list_panes()).await?.into_iter().map(|pane| {
        // Masked before it is quoted, which would hide a secret's shape.
        let row = json!({
            "id": pane.id, "tab": pane.tab, "name": pane.name.as_deref().map(secrets::mask),
            "title": secrets::mask(&pane.title), "cwd": secrets::mask(&pane.cwd), "shell": pane.shell,
            "agent": pane.agent, "state": pane.state, "alive": pane.alive, "focused": pane.focused,
            "default": Some(pane.id) == from.pane(),
        });
        row.to_string()
    });
    Ok(fence(&rows.collect::<Vec<_>>().join("\n")))
}

async fn read_pane(Reading { pane, last_command, lines }: Reading, from: &Caller) -> Result<String> {
    let pane = target(pane, from)?;
    let last_lines =
        |rows| masked_lines(rows, MAX_MASKED_BYTES, |rows| from.read_text(pane, rows)).map(|text| end_of(&text));
    let text = match lines {
        Some(lines) if !(1..=MAX_LINES).contains(&lines) => {
            return Err(Error::Invalid(format!("`lines` is from 1 to {MAX_LINES}")));
        }
        _ if last_command => match task::once_allowed(|| from.last_command(pane)).await? {
            block if block.has_marks => {
                let status = block.exit_code.map_or("unknown".into(), |code| code.to_string());
                format!("command: {}\nexit status: {status}\noutput:\n{}", safe(&block.command), safe(&block.output))
            }
            _ => {
                let lines = task::once_allowed(|| last_lines(TAIL_LINES)).await?;
                format!("This shell does not mark its commands. The last lines:\n{lines}")
            }
        },
        Some(lines) => task::once_allowed(|| last_lines(lines)).await?,
        // Read as text, since a secret that wraps is whole only there.
        None => task::once_allowed(|| last_lines(from.read_screen(pane)?.rows.len() as u32)).await?,
    };
    Ok(fence(&text))
}

/// Masked, and cut to its end.
fn safe(text: &str) -> String {
    end_of(&secrets::mask(tail(text.trim_end(), MAX_MASKED_BYTES)))
}

fn end_of(text: &str) -> String {
    let note = if text.len() > MAX_TEXT_BYTES { "[earlier text left out]\n" } else { "" };
    format!("{note}{}", tail(text.trim_end(), MAX_TEXT_BYTES))
}

async fn propose(Proposal { pane, command, reason, wait_seconds }: Proposal, from: &Caller) -> Result<String> {
    let (pane, seconds) = (target(pane, from)?, wait_seconds.unwrap_or(0));
    if seconds > MAX_WAIT_SECONDS {
        return Err(Error::Invalid(format!("`wait_seconds` is at most {MAX_WAIT_SECONDS}")));
    }
    let occupant = task::once_allowed(|| from.get_pane(pane)).await?.occupant;
    let mut card = from.offer(pane, occupant, &Card::command("command", &command, reason.unwrap_or_default()));
    let waited = async {
        from.judge_suggestion(pane, &command).await?;
        task::sleep(Duration::from_secs(seconds.into())).await.map(|()| None)
    };
    let choice = task::race(async { (&mut card).await.map(Some) }, waited).await?;
    // The card outlives this call, unless the call is cancelled.
    card.detach()?;
    Ok(match choice {
        None => format!("Offered to the person for pane {pane}. They have not chosen yet, and nothing has run."),
        Some(Choice::Run) => format!("The person ran it in pane {pane}. Read the pane for its output."),
        Some(Choice::Insert) => "The person put it on their prompt line, and has not run it.".into(),
        Some(Choice::Dismissed) => "The person dismissed it. Do not offer it again.".into(),
        Some(Choice::Withdrawn | Choice::Lapsed) => "The card went before the person chose, and nothing ran.".into(),
    })
}

async fn open_tab(NewTab { command, cwd, name }: NewTab, from: &Caller, own_folder: &str) -> Result<String> {
    let cwd = cwd.map(|cwd| Path::new(own_folder).join(cwd).to_string_lossy().into_owned());
    let launch = Launch { command: command.unwrap_or_default(), cwd, name, ..Launch::default() };
    let pane = from.open_pane(&Placement::NewTab, &launch).await?;
    Ok(format!("Opened pane {pane} in a new tab."))
}
