//! The parts of an agent's file that put its tool calls before the gate.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Mode, Paths};

/// A hook that is held this long outlasts the gate's own wait of eight hours, with time to spare for its reply.
pub const WORKING_DAY_SECONDS: u32 = 8 * 60 * 60 + 120;

const MIN_SECONDS: u32 = 12;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Hooks {
    pub dialect: Dialect,
    /// Its name for each hook event that is used.
    #[serde(default)]
    pub events: BTreeMap<String, Moment>,
    /// The longest that it waits for a hook before it runs the tool.
    #[serde(default = "working_day")]
    pub seconds: u32,
    /// How its own permission prompt behaves while the [`Moment::Permission`] hook waits.
    #[serde(default)]
    pub dialog: Dialog,
    /// It calls no hook for what it types into a program that it has started.
    #[serde(default)]
    pub types_unseen: bool,
    /// It starts its hooks in its own folder, and runs the tool if that has gone.
    #[serde(default)]
    pub needs_folder: bool,
    /// A line of a prompt that starts with this names a file that the agent has read into it, with no tool call.
    pub attaches: Option<String>,
    /// It also runs other agents' hooks, and is known there by this field of its payload.
    pub known_by: Option<String>,
    /// These flags and settings may keep it from loading the hooks.
    #[serde(default)]
    pub unhooking: Vec<String>,
    /// What is left for the person to do once the hooks are installed.
    pub next_step: Option<String>,
    #[serde(default)]
    pub install: Vec<Installed>,
    #[serde(default)]
    pub off: Vec<Switch>,
}

fn working_day() -> u32 {
    WORKING_DAY_SECONDS
}

impl Hooks {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if !(MIN_SECONDS..=WORKING_DAY_SECONDS).contains(&self.seconds) {
            return Err("hooks.seconds: give 12 to 28920, or leave it out for an agent that waits all day");
        }
        if !self.dialect.is_script() && !self.events.values().any(|moment| *moment == Moment::Tool) {
            return Err("hooks.events: name the event that comes before a tool call, as in PreToolUse = \"tool\"");
        }
        if !self.events.keys().all(|event| crate::is_name(event)) {
            return Err("hooks.events: an event's name is made of letters, digits and `_.+-`");
        }
        if self.attaches.as_ref().is_some_and(|text| text.contains(['\'', '"', '$', '`', '\\'])) {
            return Err("hooks.attaches: it goes in a shell line, so it may hold no quote, `$` or backslash");
        }
        let lacks_text = |file: &Installed| matches!(file.holds, Holds::Text | Holds::Setting) && file.text.is_empty();
        if self.install.iter().any(lacks_text) {
            return Err("hooks.install: a file that holds `text` or a `setting` needs `text`");
        }
        Ok(())
    }
}

/// When a hook runs. In lower case it is the hook command's last argument.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    Start,
    Prompt,
    /// A tool is about to be called. This is the only one that blocks when it fails.
    Tool,
    /// The agent wants to ask the person about a tool call.
    Permission,
    /// A tool call has ended.
    Done,
    /// The turn has ended.
    Stop,
}

impl Moment {
    pub const ALL: [Self; 6] = [Self::Start, Self::Prompt, Self::Tool, Self::Permission, Self::Done, Self::Stop];

    pub fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Prompt => "prompt",
            Self::Tool => "tool",
            Self::Permission => "permission",
            Self::Done => "done",
            Self::Stop => "stop",
        }
    }
}

/// The shape of its hook settings and of a hook's reply.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    Claude,
    Cline,
    Copilot,
    Gemini,
    Kimi,
    Opencode,
    Pi,
}

impl Dialect {
    /// Its hooks are a script of ours, which knows the events.
    pub fn is_script(self) -> bool {
        matches!(self, Self::Opencode | Self::Pi)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Dialog {
    /// It is shown meanwhile, and the first answer counts.
    Alongside,
    /// It is shown only once the hook has ended.
    Afterwards,
    /// The hook cannot tell whether there will be one, so it must never raise a question.
    #[default]
    Unknowable,
}

/// A file that `integrate` changes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Installed {
    pub path: Paths,
    pub holds: Holds,
    #[serde(default)]
    pub text: String,
    /// The agent ignores the file if it has a comment or a trailing comma.
    #[serde(default)]
    pub strict: bool,
    /// It ignores the file if that starts with a byte-order mark.
    #[serde(default, rename = "no-bom")]
    pub no_bom: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Holds {
    /// Our hooks go among the person's own settings.
    Settings,
    /// It holds our hooks and nothing else.
    Hooks,
    /// It is a folder, in which each event has a script.
    Scripts,
    /// The TOML key in `text`, as `TABLE.KEY`, is set to false.
    Setting,
    Text,
    /// It is a folder of ours, which goes when its files have.
    Files,
}

/// Settings that turn its hooks off.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Switch {
    pub path: Paths,
    /// Each dotted key turns them off by being true, by being false, or by being a list that names `lockpane` or
    /// excludes something with `!`.
    #[serde(default)]
    pub if_true: Vec<String>,
    #[serde(default)]
    pub if_false: Vec<String>,
    #[serde(default)]
    pub if_listed: Vec<String>,
    /// What a launch adds overrides them.
    #[serde(default)]
    pub yields: bool,
}

/// One thing that is added to a launch. Its texts may hold `{hooks}`, `{script}`, `{override}`, `{trust}` and `{folder}`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Step {
    pub args: Vec<String>,
    /// These are written to `{folder}`, by name.
    pub files: BTreeMap<String, String>,
    pub variable: Option<String>,
    /// If it is a JSON object, it is merged into the person's own value. Any other leaves theirs as it is.
    pub value: Option<String>,
    /// The variable names a file in place of this one, so it is given a copy into which `value` has been merged.
    pub replaces: Option<Paths>,
    /// It applies only with one of these options or subcommands, and with none of those.
    pub with: Vec<String>,
    pub without: Vec<String>,
    /// It applies only from this major version of the program.
    pub from_version: Option<u32>,
    /// It applies even when the hooks are installed, for an agent that runs equal hooks once.
    pub always: bool,
    /// The agent ignores this step if that folder holds a TOML file, so it is not started.
    pub voided_by: Option<Paths>,
    /// It applies only to a launch that is at least this.
    pub when: Mode,
    /// Each of these JSON objects is merged into the value that an earlier step has given to that option.
    pub merges: BTreeMap<String, String>,
}

impl Step {
    pub fn gives_hooks(&self) -> bool {
        let mut texts = self.args.iter().chain(&self.value);
        texts.any(|text| ["{hooks}", "{override}", "{trust}", "{folder}"].iter().any(|mark| text.contains(mark)))
    }
}

/// What a tool does, and the arguments that say what to.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WrittenTool")]
pub enum Tool {
    /// It runs `command`, a line or a list of words, in `folder` if that is given.
    Runs {
        command: String,
        folder: Option<String>,
    },
    /// It runs each line of a list.
    RunsEach(String),
    /// It writes this argument to a running shell.
    Types(String),
    Reads(String),
    /// It reads under `paths`, or else the working folder, narrowed by the pattern in `only`.
    Searches {
        paths: String,
        only: Option<String>,
    },
    Writes(String),
    /// It applies the patch in this argument, which names its files.
    Patches(String),
    /// It calls another tool.
    Calls {
        name: String,
        input: String,
    },
    /// It asks the person something that is more than yes or no.
    Asks,
    /// It touches no file and runs nothing, whatever its arguments are called.
    Inert,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct WrittenTool {
    runs: Option<String>,
    #[serde(rename = "in")]
    folder: Option<String>,
    runs_each: Option<String>,
    types: Option<String>,
    reads: Option<String>,
    searches: Option<String>,
    only: Option<String>,
    writes: Option<String>,
    patches: Option<String>,
    calls: Option<String>,
    with: Option<String>,
    asks: bool,
    inert: bool,
}

impl TryFrom<WrittenTool> for Tool {
    type Error = &'static str;

    fn try_from(written: WrittenTool) -> Result<Self, Self::Error> {
        let kinds = [
            written.runs.map(|command| Self::Runs { command, folder: written.folder }),
            written.runs_each.map(Self::RunsEach),
            written.types.map(Self::Types),
            written.reads.map(Self::Reads),
            written.searches.map(|paths| Self::Searches { paths, only: written.only }),
            written.writes.map(Self::Writes),
            written.patches.map(Self::Patches),
            written.calls.zip(written.with).map(|(name, input)| Self::Calls { name, input }),
            written.asks.then_some(Self::Asks),
            written.inert.then_some(Self::Inert),
        ];
        let mut kinds = kinds.into_iter().flatten();
        kinds.next().filter(|_| kinds.next().is_none()).ok_or(
            "give one of `runs`, `runs-each`, `types`, `reads`, `searches`, `writes`, `patches`, `calls` and `with`, \
             `asks` or `inert`",
        )
    }
}
