//! The person's config file, and the folders that lockpane uses.

mod commands;
mod file;
mod keys;
mod last_good;
mod log;
mod looks;
pub mod machine_policy;
mod paths;
mod project;
mod remote;
mod snapshots;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, de};
use strum::IntoEnumIterator;

pub use commands::{Command, CopyCommand};
pub use file::{FileError, MAX_FILE_BYTES, decode_text, parse_toml};
pub use file::{read_limited, read_text, refuse_pipes, write_atomically};
pub use keys::{Action, KeysConfig, Place, Run, parse_direct_key};
pub use last_good::{LastGood, Reading, Timing, lacks_some_of};
use lockpane_base::deserialize_by_name;
pub use lockpane_base::names::parse_name;
pub use lockpane_base::version::FormatVersion;
pub use lockpane_gate::MachinePolicy;
use lockpane_gate::{Capability, Mode};
pub use log::{Layer, Level, LogConfig};
pub use looks::{Channel, Depth, MAX_SIDEBAR_WIDTH, MIN_SIDEBAR_WIDTH, Paint, SidebarMode};
pub use looks::{ThemeConfig, ThemeName, UiConfig};
pub use paths::{BORROWED, Paths, parse_session_name, spare_socket};
pub use paths::{claim_folder, create_private_folder, is_private_folder};
pub use project::project_of;
pub use remote::RemoteConfig;
pub use snapshots::SnapshotsConfig;

const CONFIG_VERSION: u32 = 1;

/// This is a hundred times the default.
const MAX_SCROLLBACK: u64 = 1_000_000;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub version: FormatVersion<CONFIG_VERSION>,
    pub terminal: TerminalConfig,
    pub gate: GateConfig,
    pub recovery: RecoveryConfig,
    pub snapshots: SnapshotsConfig,
    pub ui: UiConfig,
    pub keys: KeysConfig,
    pub theme: ThemeConfig,
    pub remote: RemoteConfig,
    pub log: LogConfig,
    /// Each plugin's own table, by its name. The host does not look inside.
    pub plugins: BTreeMap<String, toml::Table>,
    /// See [`Self::closed`].
    #[serde(skip)]
    pub is_closed: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct TerminalConfig {
    #[serde(deserialize_with = "between::<_, 0, MAX_SCROLLBACK>")]
    pub scrollback: u64,
    /// The program for new panes; `$SHELL` if empty.
    #[serde(deserialize_with = "command")]
    pub shell: Vec<String>,
    pub shell_integration: bool,
    /// Lets a program read its own screen back through DECRQCRA.
    pub checksum_reports: bool,
    /// `TERM` in panes.
    pub term: String,
    /// A command that ends out of sight after running this long raises a notice. 0 turns that off.
    pub long_command_seconds: u64,
}

impl Default for TerminalConfig {
    fn default() -> Self {
        Self {
            scrollback: 10_000,
            shell: Vec::new(),
            shell_integration: true,
            checksum_reports: false,
            term: "xterm-256color".into(),
            long_command_seconds: 10,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct GateConfig {
    /// A request that nobody answers in this time is denied.
    #[serde(deserialize_with = "between::<_, 1, 86_400>")]
    pub approval_seconds: u64,
    /// What a pane may do beyond itself and the panes that it opened. `never` forbids even that much.
    pub panes: BTreeMap<Capability, Mode>,
    /// Replaces bubblewrap for `--confine`.
    #[serde(deserialize_with = "command")]
    pub confine_command: Vec<String>,
    /// Every confined pane can read these. They are relative to the home folder.
    pub confine_readable: Vec<std::path::PathBuf>,
    /// Every confined pane gets the variables of these names, even if they hold secrets.
    pub confine_variables: Vec<String>,
}

impl Default for GateConfig {
    fn default() -> Self {
        Self {
            approval_seconds: 8 * 60 * 60,
            panes: BTreeMap::new(),
            confine_command: Vec::new(),
            confine_readable: Vec::new(),
            confine_variables: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RecoveryConfig {
    /// Save the session, and bring it back when it is next started.
    pub restore: bool,
    /// Save each pane's screen and history too. They can hold secrets.
    pub save_history: bool,
}

impl Default for RecoveryConfig {
    fn default() -> Self {
        Self { restore: true, save_history: false }
    }
}

impl Config {
    /// No file means the defaults.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        parse_toml(&file::read_through_links(path)?.unwrap_or_default(), path.display())
    }

    /// Stands in for a file that has never been good, and so could say anything. Panes may do nothing, no plugin
    /// runs, no history is trimmed, and what is saved is neither added to nor removed.
    pub fn closed() -> Self {
        let panes = Capability::iter().map(|capability| (capability, Mode::Never)).collect();
        Self {
            terminal: TerminalConfig { scrollback: MAX_SCROLLBACK, ..TerminalConfig::default() },
            gate: GateConfig { panes, ..GateConfig::default() },
            recovery: RecoveryConfig { restore: true, save_history: true },
            is_closed: true,
            ..Self::default()
        }
    }

    /// Whether going on to `new` would drop a rule, or trim or delete something.
    pub fn is_lost_in(&self, new: &Self) -> bool {
        let lacks_table = |(name, old): (&String, &toml::Table)| {
            lacks_some_of(old, new.plugins.get(name).unwrap_or(&toml::Table::new()))
        };
        new.terminal.scrollback < self.terminal.scrollback
            || new.snapshots.max_mib < self.snapshots.max_mib
            || new.snapshots.max_days < self.snapshots.max_days
            || self.recovery.restore != new.recovery.restore
            || self.recovery.save_history && !new.recovery.save_history
            || self.gate.confine_command.len() > new.gate.confine_command.len()
            || self.gate.panes.keys().any(|capability| !new.gate.panes.contains_key(capability))
            || self.plugins.iter().any(lacks_table)
    }
}

/// For `deserialize_with`: a whole number within limits.
pub fn between<'de, D: Deserializer<'de>, const MIN: u64, const MAX: u64>(deserializer: D) -> Result<u64, D::Error> {
    let value = i64::deserialize(deserializer)?;
    let within = u64::try_from(value).ok().filter(|value| (MIN..=MAX).contains(value));
    within.ok_or_else(|| de::Error::custom(format!("{value} is out of range; give a number from {MIN} to {MAX}")))
}

/// For `deserialize_with`: an argument vector, written as a list or as one line with shell quoting.
pub fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a command: a string, or a list of strings")]
    enum Written {
        Line(String),
        Words(Vec<String>),
    }
    match Written::deserialize(deserializer)? {
        Written::Line(line) => {
            let words = shell_words::split(&line).map_err(de::Error::custom)?;
            let as_seen = line.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
            match shell_words::split(&as_seen).is_ok_and(|seen| seen.len() == words.len()) {
                true => Ok(words),
                false => Err(de::Error::custom(
                    "a no-break or other special space joins two words; retype it, or quote them",
                )),
            }
        }
        Written::Words(words) => Ok(words),
    }
}

#[cfg(test)]
mod tests;
