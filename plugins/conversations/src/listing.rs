//! Joins the agents' own records, the launches that were remembered and the panes into one list.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

use lockpane_sdk::{PaneId, workspace};
use lockpane_transcripts::one_line;
use serde::Serialize;

use crate::launches::{self, Launch, Launches};
use crate::scan::Scan;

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
    pub unattended: bool,
    /// A confined agent must be given this part of the person's records in order to resume it.
    #[serde(skip)]
    pub record: Option<String>,
}

impl Row {
    /// Every word must be somewhere in it, in any letter case.
    pub fn matches(&self, query: &str) -> bool {
        if query.is_empty() {
            return true;
        }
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
    pub scan: Scan,
    remembered: Vec<Launch>,
}

impl Listing {
    pub fn begin_scan(&mut self) {
        self.scan.begin_again();
        self.remembered = launches::remembered();
    }

    /// Those that are live first, then the latest.
    pub fn rows(&self, launches: &Launches) -> Vec<Rc<Row>> {
        let mut known = BTreeMap::<(&str, &str), Rc<Row>>::new();
        for row in &self.scan.found {
            known.entry((&row.agent, row.id.as_deref().unwrap_or_default())).or_insert_with(|| row.clone());
        }
        for launch in &self.remembered {
            let row = Rc::make_mut(known.entry((&launch.agent, &launch.id)).or_default());
            (row.agent, row.id) = (launch.agent.clone(), Some(launch.id.clone()));
            (row.cwd, row.flags, row.confined) =
                (Some(launch.cwd.clone()), launch.flags.clone(), launch.confined || row.confined);
            (row.unattended, row.updated) = (launch.unattended, row.updated.max(launch.at));
        }
        let mut rows: Vec<Rc<Row>> = known.into_values().collect();
        for pane in workspace::list_panes().unwrap_or_default() {
            let Some(agent) = pane.agent.clone() else { continue };
            let id = launches.open_in(&pane).map(String::from);
            let bare = Row { agent, id, cwd: Some(pane.cwd), updated: now_seconds(), ..Row::default() };
            let past = rows.iter().position(|row| row.pane.is_none() && row.is_same(&bare));
            let row = past.map_or(bare, |index| Rc::unwrap_or_clone(rows.swap_remove(index)));
            let title = row.title.clone().or(pane.name).or_else(|| one_line(&pane.title));
            rows.push(Rc::new(Row {
                title,
                pane: Some(pane.id),
                state: pane.state.map(|state| state.name().into()),
                ..row
            }));
        }
        // An agent names a conversation as it starts. If nothing was then said, there is nothing to go back to.
        let mut with_records = BTreeSet::new();
        with_records.extend(self.scan.found.iter().map(|row| &row.agent));
        rows.retain(|row| row.title.is_some() || row.pane.is_some() || !with_records.contains(&row.agent));
        rows.sort_by_key(|row| (row.pane.is_none(), row.pane, Reverse(row.updated)));
        rows
    }
}

/// What to say in place of a list that is empty.
pub fn words_for_none(has_troubles: bool) -> &'static str {
    if has_troubles { "No conversation could be read." } else { "No conversations yet. Start an agent in any pane." }
}

pub fn now_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
