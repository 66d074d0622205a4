//! Which conversation each pane has open, and how each conversation's agent was last launched.
//!
//! Invariant: flags, folder and confinement come from the running pane, never from what it prints, or from a file
//! that an agent can write.

use std::collections::BTreeMap;

use lockpane_sdk::workspace::{self, PaneInfo};
use lockpane_sdk::{Error, Occupant, PaneId, Result, store};
use serde::{Deserialize, Serialize};

use crate::listing::now_seconds;

const VERSION: u32 = 1;

/// When the store is full, this many of the oldest make way.
const FORGOTTEN_AT_ONCE: usize = 100;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Launch {
    version: u32,
    pub agent: String,
    pub id: String,
    pub flags: Vec<String>,
    pub cwd: String,
    pub confined: bool,
    #[serde(default)]
    pub unattended: bool,
    /// In seconds since the Unix epoch.
    pub at: u64,
}

#[derive(Deserialize)]
struct News {
    agent: String,
    id: String,
    flags: Vec<String>,
    occupant: Occupant,
}

#[derive(Default)]
pub struct Launches {
    open: BTreeMap<PaneId, News>,
}

impl Launches {
    /// Takes the data of a `detect.conversation` event.
    pub fn note(&mut self, pane: PaneId, data: &str) -> Result {
        let news: News = serde_json::from_str(data)?;
        let (agent, id, flags) = (news.agent.clone(), news.id.clone(), news.flags.clone());
        self.open.insert(pane, news);
        let (cwd, confined) = (workspace::working_folder(pane)?, workspace::get_pane(pane)?.confined);
        let launch = Launch {
            version: VERSION,
            agent,
            id,
            flags,
            cwd,
            confined,
            unattended: workspace::is_unattended(pane)?,
            at: now_seconds(),
        };
        match store::set(&launch.key(), &launch) {
            Err(Error::Limit(_)) => {
                let mut all = remembered();
                all.sort_by_key(|launch| launch.at);
                all.iter().take(FORGOTTEN_AT_ONCE).try_for_each(|old| store::delete(&old.key()))?;
                store::set(&launch.key(), &launch)
            }
            stored => stored,
        }
    }

    pub fn open_in(&self, pane: &PaneInfo) -> Option<&str> {
        let is_there = |news: &&News| news.occupant == pane.occupant && Some(&news.agent) == pane.agent.as_ref();
        self.open.get(&pane.id).filter(is_there).map(|news| news.id.as_str())
    }
}

impl Launch {
    fn key(&self) -> String {
        format!("{} {}", self.agent, self.id)
    }
}

pub fn remembered() -> Vec<Launch> {
    let all = store::keys().unwrap_or_default().into_iter().filter_map(|key| store::get::<Launch>(&key).ok()?);
    all.filter(|launch| launch.version == VERSION).collect()
}
