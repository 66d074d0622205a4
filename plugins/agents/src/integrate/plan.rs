//! Works out which of an agent's files must change to install or remove the hooks, and makes the changes.
//!
//! Invariant: nothing is written unless every file could be read and edited, and still is as it was read.

use lockpane_catalog::{Dialect, Holds, Installed, Moment, Switch};
use lockpane_sdk::commands::RunId;
use lockpane_sdk::{Error, Result, files, store};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::TextDiff;

use super::{edit_json, edit_toml};
use crate::settings::{parse, read, split_mark, turned_off_by, unusable};
use crate::wiring::{Hooked, mentions_ours};

/// The files that an agent would read, given the variables that move them.
pub struct Places {
    pub agent: Hooked,
    files: Vec<File>,
    switches: Vec<(&'static Switch, String)>,
}

#[derive(Clone)]
struct File {
    path: String,
    described: &'static Installed,
    /// It is the script for this moment.
    moment: Option<Moment>,
}

/// How an agent's files stand, whatever its settings say of hooks.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Installed,
    /// They hold another version's hooks, or not all of this one's.
    Outdated,
    Missing,
    /// The agent cannot read the file that holds the hooks, for this reason.
    Ignored(String),
    Unreadable(String),
}

impl Standing {
    pub fn runs(&self) -> bool {
        matches!(self, Self::Installed | Self::Outdated)
    }
}

/// `None` is no file.
#[derive(Deserialize, Serialize)]
struct Texts {
    before: Option<String>,
    after: Option<String>,
}

pub struct Change {
    file: File,
    texts: Texts,
}

impl Change {
    pub fn path(&self) -> &str {
        &self.file.path
    }

    pub fn diff(&self) -> String {
        let Texts { before, after } = &self.texts;
        let name = |text: &Option<String>| if text.is_some() { self.path() } else { "/dev/null" };
        let plain = |text: &Option<String>| text.as_deref().unwrap_or_default().replace(['\r', '\u{feff}'], "");
        let (old, new) = (plain(before), plain(after));
        TextDiff::from_lines(&old, &new).unified_diff().context_radius(2).header(name(before), name(after)).to_string()
    }
}

impl Places {
    /// Takes the variables from the caller of `run`, or else from the session.
    pub fn of(agent: Hooked, run: Option<RunId>) -> Result<Self> {
        let mut files = Vec::new();
        for described in &agent.hooks.install {
            let path = described.path.choose(run)?;
            // The person's own script for an event is unlikely to have this ending, and both then run.
            let script =
                |(event, moment)| File { path: format!("{path}/{event}.bash"), described, moment: Some(moment) };
            match described.holds {
                Holds::Scripts => files.extend(agent.events().map(script)),
                _ => files.push(File { path, described, moment: None }),
            }
        }
        let switches = agent.hooks.off.iter().map(|switch| Ok((switch, switch.path.choose(run)?)));
        Ok(Self { agent, files, switches: switches.collect::<Result<_>>()? })
    }

    pub fn paths(&self) -> Vec<&str> {
        self.files().map(|file| file.path.as_str()).collect()
    }

    /// Returns the full path of each file among whose settings the hooks go, with what it holds.
    pub fn settings(&self) -> Vec<(String, Value)> {
        let files = self.files().filter(|file| file.described.holds == Holds::Settings);
        let each = |File { path, .. }: &File| Some((files::full_path(path).ok()?, parse(path, &read(path).ok()??)?));
        files.filter_map(each).collect()
    }

    pub fn plan(&self, undo: bool) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for file in self.files() {
            let before = read(&file.path)?;
            let after = match undo {
                true => self.without(file, before.as_deref(), store::get(&file.path)?),
                false => self.with(file, before.as_deref().unwrap_or_default()).map(Some),
            };
            let after = after.map_err(|why| unusable(&file.path, &why))?;
            changes.extend((after != before).then(|| Change { file: file.clone(), texts: Texts { before, after } }));
        }
        Ok(changes)
    }

    pub fn apply(&self, changes: &[Change], undo: bool) -> Result {
        for Change { file: File { path, .. }, texts } in changes {
            if read(path)? != texts.before {
                return Err(Error::Failed(format!(
                    "{path} has changed meanwhile, so nothing was done; run this again"
                )));
            }
        }
        for Change { file: file @ File { path, described, .. }, texts } in changes {
            if !undo && matches!(described.holds, Holds::Settings | Holds::Setting) {
                let before = match described.holds {
                    Holds::Settings => self.without(file, texts.before.as_deref(), store::get(path)?),
                    _ => Ok(texts.before.clone()),
                };
                let before = before.map_err(|why| unusable(path, &why))?;
                store::set(path, &Texts { before, after: texts.after.clone() })?;
            }
            match &texts.after {
                Some(text) => files::write(path, text.as_bytes())?,
                None => files::remove(path)?,
            }
            if undo {
                store::delete(path)?;
            }
        }
        for folder in self.files.iter().filter(|file| undo && file.described.holds == Holds::Files) {
            // It stays if someone has put anything else in it.
            files::remove(&folder.path).ok();
        }
        Ok(())
    }

    pub fn standing(&self) -> Standing {
        let changes = self.plan(false);
        let mut needed = self.files().filter(|file| file.described.holds != Holds::Setting).peekable();
        let (mut is_there, mut ignored) = (needed.peek().is_some(), None);
        for File { path, described, moment } in needed {
            let text = read(path).ok().flatten().unwrap_or_default();
            // A hook that has been commented out does not run.
            let parsed =
                (described.holds == Holds::Settings).then(|| parse(path, &text).unwrap_or_default().to_string());
            let judges = parsed.as_ref().unwrap_or(&text).contains(&format!(" {} tool", self.agent.name))
                || self.agent.hooks.dialect.is_script();
            is_there &= match described.holds {
                Holds::Text => !text.is_empty(),
                Holds::Settings if changes.is_err() && !self.can_edit(&text) => false,
                _ => mentions_ours(&text) && judges || moment.is_some_and(|moment| moment != Moment::Tool),
            };
            if described.strict && serde_json::from_str::<IgnoredAny>(split_mark(&text).1).is_err() {
                ignored = Some(format!("{path} has a comment or a trailing comma, so {} ignores it", self.agent.title));
            } else if described.no_bom && !split_mark(&text).0.is_empty() {
                ignored = Some(format!("{path} starts with a byte-order mark, so {} ignores it", self.agent.title));
            }
        }
        match (changes, ignored.filter(|_| is_there)) {
            (_, Some(why)) => Standing::Ignored(why),
            (Ok(changes), _) if is_there && changes.is_empty() => Standing::Installed,
            _ if is_there => Standing::Outdated,
            (Ok(_), _) => Standing::Missing,
            (Err(error), _) => Standing::Unreadable(error.to_string()),
        }
    }

    /// Says which setting turns the hooks off, if one does. With `is_overridden`, those that yield to a launch do not.
    pub fn silenced(&self, is_overridden: bool) -> Option<String> {
        let mut switches = self.switches.iter().filter(|(switch, _)| !(switch.yields && is_overridden));
        switches.find_map(|(switch, path)| Some(format!("{path} sets `{}`", turned_off_by(switch, path)?)))
    }

    fn files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.described.holds != Holds::Files)
    }

    fn is_toml(&self) -> bool {
        self.agent.hooks.dialect == Dialect::Kimi
    }

    fn can_edit(&self, text: &str) -> bool {
        self.remove_hooks(text).is_ok()
    }

    fn remove_hooks(&self, text: &str) -> Result<String, String> {
        if self.is_toml() { edit_toml::remove_hooks(text) } else { edit_json::remove_hooks(text) }
    }

    fn with(&self, File { described, moment, .. }: &File, text: &str) -> Result<String, String> {
        match (described.holds, moment) {
            (Holds::Settings, _) if self.is_toml() => edit_toml::add_hooks(self.agent, text),
            (Holds::Settings, _) => edit_json::add_hooks(self.agent, text),
            (Holds::Setting, _) => edit_toml::turn_off(&described.text, text),
            (Holds::Hooks | Holds::Scripts, _) if !text.trim().is_empty() && !mentions_ours(text) => {
                Err("it holds hooks of your own; rename it".into())
            }
            (Holds::Hooks, _) => Ok(self.agent.own_file()),
            (_, Some(moment)) => Ok(self.agent.event_file(*moment)),
            (_, None) => Ok(described.text.clone()),
        }
    }

    /// `installed` is what the file held before and after our part last went in.
    fn without(&self, file: &File, text: Option<&str>, installed: Option<Texts>) -> Result<Option<String>, String> {
        let Some(text) = text else { return Ok(None) };
        match (file.described.holds, installed) {
            (Holds::Text, _) => Ok(None),
            (Holds::Hooks | Holds::Scripts, _) if mentions_ours(text) => Ok(None),
            (_, Some(Texts { before, after })) if after.as_deref() == Some(text) => Ok(before),
            (Holds::Setting, Some(Texts { before, .. })) => {
                edit_toml::restore(&file.described.text, text, &before.unwrap_or_default()).map(Some)
            }
            (Holds::Settings, _) if mentions_ours(text) => self.remove_hooks(text).map(Some),
            _ => Ok(Some(text.into())),
        }
    }
}
