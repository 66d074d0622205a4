//! Joins the agents' own records, the launches that were remembered and the panes into one list.
//!
//! Invariant: a record that cannot be read costs only itself, and files are read a slice at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use lockpane_sdk::{PaneId, Result, workspace};
use lockpane_transcripts::{Agent, Conversation, File, Transcript, files_of, one_line, opencode};
use serde::Serialize;

use crate::launches::{self, Launch, Launches};

/// Of each agent, the latest.
const MAX_CONVERSATIONS: usize = 1000;

/// Keys are taken between slices.
const SLICE: Duration = Duration::from_millis(60);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    pub agent: String,
    /// `None` for a running agent whose conversation is not known.
    pub id: Option<String>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    /// In seconds since the Unix epoch.
    pub updated: u64,
    pub pane: Option<PaneId>,
    pub state: Option<String>,
    pub flags: Vec<String>,
    pub confined: bool,
}

impl Row {
    /// Every word must be somewhere in it, in any letter case.
    pub fn matches(&self, query: &str) -> bool {
        let parts = [Some(&self.agent), self.id.as_ref(), self.title.as_ref(), self.cwd.as_ref(), self.state.as_ref()];
        let text = parts.into_iter().flatten().map(|part| part.to_lowercase() + " ").collect::<String>();
        query.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (&self.agent, &self.id) == (&other.agent, &other.id) && (self.id.is_some() || self.pane == other.pane)
    }

    /// Its state, or how long ago it ended.
    pub fn when(&self) -> String {
        let seconds = now_seconds().saturating_sub(self.updated);
        self.state.clone().unwrap_or_else(|| match seconds {
            ..60 => "just now".into(),
            60..3600 => format!("{}m ago", seconds / 60),
            3600..86400 => format!("{}h ago", seconds / 3600),
            _ => format!("{}d ago", seconds / 86400),
        })
    }

    pub fn folder(&self) -> String {
        self.cwd.as_deref().and_then(one_line).unwrap_or_default()
    }

    pub fn label(&self) -> &str {
        self.title.as_deref().unwrap_or("(untitled)")
    }
}

#[derive(Default)]
pub struct Listing {
    unlisted: Vec<Agent>,
    /// Oldest first.
    unread: Vec<File>,
    /// By path. A transcript's start does not change, so one that held a conversation is not read again.
    read: BTreeMap<String, Conversation>,
    found: Vec<Conversation>,
    remembered: Vec<Launch>,
    troubles: BTreeSet<String>,
}

impl Listing {
    pub fn begin_scan(&mut self) {
        let read = std::mem::take(&mut self.read);
        *self = Self { unlisted: Agent::ALL.into(), read, remembered: launches::remembered(), ..Self::default() };
    }

    /// Returns whether the scan is complete.
    pub fn scan(&mut self) -> bool {
        let began = Instant::now();
        while began.elapsed() < SLICE {
            let step = match (self.unlisted.pop(), self.unread.last()) {
                (Some(agent), _) => self.list(agent),
                (None, Some(_)) => self.read_next(),
                (None, None) => return true,
            };
            self.troubles.extend(step.err().map(|error| error.to_string()));
        }
        false
    }

    /// Why conversations may be missing.
    pub fn troubles(&self) -> &BTreeSet<String> {
        &self.troubles
    }

    fn list(&mut self, agent: Agent) -> Result {
        if agent == Agent::Opencode {
            self.found.extend(opencode::conversations()?.into_iter().take(MAX_CONVERSATIONS));
        }
        self.unread.extend(files_of(agent)?.into_iter().take(MAX_CONVERSATIONS));
        self.unread.sort_by_key(|file| file.modified_milliseconds);
        Ok(())
    }

    fn read_next(&mut self) -> Result {
        let Some(file) = self.unread.pop() else { return Ok(()) };
        let conversation = match self.read.get(&file.path) {
            Some(known) => Some(Conversation { updated_milliseconds: file.modified_milliseconds, ..known.clone() }),
            None => Transcript::open(file.clone())?.conversation(),
        };
        self.read.extend(conversation.clone().map(|conversation| (file.path, conversation)));
        self.found.extend(conversation);
        Ok(())
    }

    /// Those that are live first, then the latest.
    pub fn rows(&self, launches: &Launches) -> Vec<Row> {
        let mut known = BTreeMap::<(&str, &str), Row>::new();
        for Conversation { agent, id, cwd, title, updated_milliseconds } in &self.found {
            let row =
                Row { cwd: cwd.clone(), title: title.clone(), updated: updated_milliseconds / 1000, ..Row::default() };
            known.entry((agent.name(), id)).or_insert(row);
        }
        for launch in &self.remembered {
            let row = known.entry((&launch.agent, &launch.id)).or_default();
            (row.cwd, row.flags, row.confined) = (Some(launch.cwd.clone()), launch.flags.clone(), launch.confined);
            row.updated = row.updated.max(launch.at);
        }
        let named = |((agent, id), row): ((&str, &str), Row)| Row { agent: agent.into(), id: Some(id.into()), ..row };
        let mut rows: Vec<Row> = known.into_iter().map(named).collect();
        for pane in workspace::list_panes().unwrap_or_default() {
            let Some(agent) = pane.agent.clone() else { continue };
            let id = launches.open_in(&pane).map(String::from);
            let bare = Row { agent, id, cwd: Some(pane.cwd), updated: now_seconds(), ..Row::default() };
            let past = rows.iter().position(|row| row.pane.is_none() && row.is_same(&bare));
            let row = past.map_or(bare, |index| rows.swap_remove(index));
            let title = row.title.clone().or(pane.name).or_else(|| one_line(&pane.title));
            rows.push(Row { title, pane: Some(pane.id), state: pane.state, ..row });
        }
        // An agent names a conversation as it starts. If nothing was then said, there is nothing to go back to.
        let has_records = |agent: &str| self.found.iter().any(|it| it.agent.name() == agent);
        rows.retain(|row| row.title.is_some() || row.pane.is_some() || !has_records(&row.agent));
        rows.sort_by_key(|row| (row.pane.is_none(), row.pane, Reverse(row.updated)));
        rows
    }
}

pub fn now_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
