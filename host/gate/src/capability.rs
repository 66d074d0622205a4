//! What can be granted: a capability, how far it reaches, and whether it needs asking.

use std::fmt;

use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoStaticStr, VariantNames};
use wildmatch::WildMatch;

use lockpane_base::deserialize_by_name;

/// Before a service's name, this lets the plugin serve it. The name alone lets it call.
pub const SERVE_PREFIX: &str = "serve:";

/// Before an event's name, this lets the plugin send it. The name alone lets it hear.
pub const SEND_PREFIX: &str = "send:";

/// Before a command, this allows that command alone, with no added argument, variable or input.
pub const EXACT_PREFIX: &str = "exact:";

/// Before a variable's name, this lets the plugin add it to the environment of a command that is not exact, or of a
/// program that it wraps.
pub const ENV_PREFIX: &str = "env:";

/// Named after the WIT interface that it opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Display, EnumIter, EnumString, IntoStaticStr, VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Capability {
    Workspace,
    PaneRead,
    Events,
    PaneInput,
    PaneControl,
    Status,
    Ui,
    Commands,
    Policy,
    Process,
    Files,
    Http,
    PaneSuggest,
    Assistant,
    Market,
    Services,
    Clipboard,
    Secrets,
    Launchers,
    Inspect,
    Snapshots,
}

impl Capability {
    /// Whether its scope says which panes.
    pub fn is_scoped_by_pane(self) -> bool {
        use Capability::*;
        matches!(self, Workspace | PaneRead | Events | PaneInput | PaneControl | Status | PaneSuggest | Clipboard)
    }

    /// What the names in its scope are, if it has any.
    pub fn names_are(self) -> Option<&'static str> {
        match self {
            Self::Events => Some("events"),
            Self::Commands => Some("subcommands"),
            Self::Policy => Some("actions"),
            Self::Process => Some("commands"),
            Self::Files => Some("paths"),
            Self::Http => Some("hosts"),
            Self::Assistant => Some("roles"),
            Self::Services => Some("services"),
            Self::Secrets => Some("secrets"),
            Self::Launchers => Some("programs"),
            _ => None,
        }
    }

    /// Completes "It would ... a pane".
    pub(crate) fn done_to_a_pane(self) -> &'static str {
        match self {
            Self::PaneRead => "read",
            Self::PaneInput => "type into",
            Self::PaneControl => "change",
            Self::Status => "report on",
            _ => "use",
        }
    }

    /// Completes "It can ...".
    pub fn in_plain_words(self) -> &'static str {
        match self {
            Self::Workspace => "see the titles, folders and programs of panes",
            Self::PaneRead => "read what panes show, secrets included",
            Self::Events => "hear when things change, and send events that other plugins may act on",
            Self::PaneInput => "type into panes, and so run commands",
            Self::PaneControl => "open, focus and close panes, and so run programs",
            Self::Status => "report agents' states and show notices",
            Self::Ui => "add its own panes, palette entries, keys and parts of the status line",
            Self::Commands => "add subcommands to lockpane",
            Self::Policy => "see and judge what is about to run",
            Self::Process => "run programs outside its sandbox, with all of your rights",
            Self::Files => "use files outside its sandbox",
            Self::Http => "send data over the network",
            Self::PaneSuggest => "offer you commands, which run only if you choose them",
            Self::Assistant => "put questions to your agent, or answer other plugins' questions",
            Self::Market => "look through your registries, and suggest plugins for you to install",
            Self::Services => "call on other plugins, or answer their calls",
            Self::Clipboard => "put text on your clipboard, but not read it",
            Self::Secrets => "ask you for tokens or passwords, and use those that you give it",
            Self::Launchers => {
                "add arguments and variables whenever these programs start in a pane, and so run commands"
            }
            Self::Inspect => "read any of your files, and see the asker's variables, while it judges a request",
            Self::Snapshots => "keep copies of your projects' files, secrets included, read them and put them back",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumIter, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum PaneScope {
    Own,
    Invoked,
    Agents,
    Tab,
    Workspace,
    All,
}

impl PaneScope {
    pub fn in_plain_words(self) -> &'static str {
        match self {
            Self::Own => "panes that it opened",
            Self::Invoked => "panes that you run it in",
            Self::Agents => "panes that hold an agent",
            Self::Tab => "panes in the tab you are working in",
            Self::Workspace => "panes in the workspace you are working in",
            Self::All => "all panes",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub panes: Option<PaneScope>,
    /// Event names, subcommands, actions, paths or hosts; see [`Capability::names_are`].
    pub names: Vec<String>,
}

impl Scope {
    /// Whether one of the names, as a pattern in which `*` is any text, matches.
    pub fn covers_name(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|pattern| pattern == name || pattern.contains('*') && WildMatch::new(pattern).matches(name))
    }

    /// Does the same as [`Self::covers_name`], except that no pattern for hearing events covers sending one.
    pub fn covers(&self, capability: Capability, name: &str) -> bool {
        match name.strip_prefix(SEND_PREFIX).filter(|_| capability == Capability::Events) {
            Some(event) => self.after(SEND_PREFIX).any(|pattern| WildMatch::new(pattern).matches(event)),
            None => self.covers_name(name),
        }
    }

    /// Returns the rest of each name that starts with `prefix`.
    pub fn after<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.names.iter().filter_map(move |name| name.strip_prefix(prefix))
    }
}

/// The word that `--scope` takes: the panes, or else the names.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.panes {
            Some(panes) => panes.fmt(f),
            None => f.write_str(&self.names.join(",")),
        }
    }
}

/// From most to least permissive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Display, EnumIter, EnumString, VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Mode {
    Always,
    Ask,
    Never,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub capability: Capability,
    pub scope: Scope,
    pub mode: Mode,
}

deserialize_by_name!(Capability, PaneScope, Mode);
