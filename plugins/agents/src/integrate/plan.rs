//! Works out which of an agent's files must change to install or remove the hooks, and makes the changes.
//!
//! Invariant: nothing is written unless every file could be read and edited, and still is as it was read.

use lockpane_sdk::{Error, Result, files, store};
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::edit;
use crate::catalog::{Agent, GEMINI_EXTENSION, Part};
use crate::wiring;

/// A file is kept twice in one value of the store, and must be edited within one call's deadline.
const MAX_FILE_BYTES: u32 = 200 << 10;

/// `None` is no file.
#[derive(Deserialize, Serialize)]
struct Texts {
    before: Option<String>,
    after: Option<String>,
}

pub struct Change {
    pub path: &'static str,
    part: Part,
    texts: Texts,
}

impl Change {
    pub fn diff(&self) -> String {
        let Texts { before, after } = &self.texts;
        let name = |text: &Option<String>| if text.is_some() { self.path } else { "/dev/null" };
        let plain = |text: &Option<String>| text.as_deref().unwrap_or_default().replace(['\r', '\u{feff}'], "");
        let (old, new) = (plain(before), plain(after));
        TextDiff::from_lines(&old, &new).unified_diff().context_radius(2).header(name(before), name(after)).to_string()
    }
}

pub fn plan(agent: &Agent, undo: bool) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for &(path, part) in agent.files {
        let before = read(path)?;
        let after = match undo {
            true => without(part, before.as_deref(), store::get(path)?),
            false => with(agent, part, before.as_deref().unwrap_or_default()).map(Some),
        };
        let after = after.map_err(|why| unusable(path, &why))?;
        changes.extend((after != before).then_some(Change { path, part, texts: Texts { before, after } }));
    }
    Ok(changes)
}

pub fn apply(changes: &[Change], undo: bool) -> Result {
    for Change { path, texts, .. } in changes {
        if read(path)? != texts.before {
            return Err(Error::Failed(format!("{path} has changed meanwhile, so nothing was done; run this again")));
        }
    }
    for Change { path, part, texts } in changes {
        if !undo && matches!(part, Part::HooksAmongSettings | Part::DaemonSetting) {
            let before = match part {
                Part::HooksAmongSettings => without(*part, texts.before.as_deref(), store::get(path)?),
                _ => Ok(texts.before.clone()),
            };
            store::set(
                path,
                &Texts { before: before.map_err(|why| unusable(path, &why))?, after: texts.after.clone() },
            )?;
        }
        match &texts.after {
            Some(text) => files::write(path, text.as_bytes())?,
            None => files::remove(path)?,
        }
        if undo {
            store::delete(path)?;
        }
    }
    if undo && changes.iter().any(|change| change.path.starts_with(GEMINI_EXTENSION)) {
        // These stay if someone has put anything else in them.
        files::remove(&format!("{GEMINI_EXTENSION}/hooks")).and_then(|()| files::remove(GEMINI_EXTENSION)).ok();
    }
    Ok(())
}

/// Whether the agent's own files make it run the hook that judges tool calls, in any version.
pub fn has_hooks(agent: &Agent) -> bool {
    agent.files.iter().all(|&(path, part)| {
        let text = read(path).ok().flatten();
        let judges = |text: &str| text.contains(&format!("hook {} tool", agent.name));
        match part {
            Part::HooksAmongSettings => text.is_some_and(|it| judges(&it) && edit::remove_hooks(&it).is_ok()),
            Part::OnlyHooks => text.is_some_and(|it| judges(&it)),
            Part::Text(_) => text.is_some_and(|it| !it.is_empty()),
            Part::DaemonSetting => true,
        }
    })
}

/// The file, if there is one, in which the person has turned all hooks off.
pub fn silenced_in(agent: &Agent) -> Option<&'static str> {
    let mut paths = agent.files.iter().map(|(path, _)| *path);
    paths.find(|path| read(path).ok().flatten().is_some_and(|text| edit::silences_hooks(&text)))
}

fn with(agent: &Agent, part: Part, text: &str) -> Result<String, String> {
    match part {
        Part::HooksAmongSettings => edit::add_hooks(agent, text),
        Part::DaemonSetting => edit::turn_daemon_off(text),
        Part::OnlyHooks => Ok(format!("{:#}\n", wiring::settings(agent))),
        Part::Text(text) => Ok(text.into()),
    }
}

/// `installed` is what the file held before and after our part last went in.
fn without(part: Part, text: Option<&str>, installed: Option<Texts>) -> Result<Option<String>, String> {
    let Some(text) = text else { return Ok(None) };
    match (part, installed) {
        (Part::OnlyHooks | Part::Text(_), _) => Ok(None),
        (_, Some(Texts { before, after })) if after.as_deref() == Some(text) => Ok(before),
        (Part::DaemonSetting, Some(it)) => edit::restore_daemon(text, &it.before.unwrap_or_default()).map(Some),
        (Part::HooksAmongSettings, _) if text.contains("LOCKPANE_BIN") => edit::remove_hooks(text).map(Some),
        _ => Ok(Some(text.into())),
    }
}

fn read(path: &str) -> Result<Option<String>> {
    match files::read(path, 0, MAX_FILE_BYTES + 1) {
        Err(Error::NotFound(_)) => Ok(None),
        Err(error) => Err(error),
        Ok(bytes) if bytes.len() > MAX_FILE_BYTES as usize => {
            Err(unusable(path, &format!("it is over the limit of {} KiB", MAX_FILE_BYTES >> 10)))
        }
        Ok(bytes) => String::from_utf8(bytes).map(Some).map_err(|_| unusable(path, "it is not UTF-8")),
    }
}

fn unusable(path: &str, why: &str) -> Error {
    Error::Failed(format!("cannot edit {path}: {why}"))
}
