//! Finds the files in which agents keep their transcripts, through the `files` capability.

use std::cmp::Reverse;

use lockpane_catalog::{Agent, Format, Records};
use lockpane_sdk::files::{self, Entry};
use lockpane_sdk::{Error, Result};

/// Keeps a search that is done in one call well within that call's deadline.
const MAX_LATEST_FILES: usize = 5000;

/// See `is-kept` in `wit/types.wit`.
const CONFINED_STORES: &str = ".lockpane";

/// Gemini CLI puts this much of the id in a file's name.
const SHORT_ID_BYTES: usize = 8;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct File {
    pub agent: &'static Agent,
    pub path: String,
    /// The conversation, if a folder is named after it.
    pub id: Option<String>,
    pub modified_milliseconds: u64,
}

impl File {
    pub fn format(&self) -> Format {
        self.agent.records.as_ref().expect("it was found by them").format
    }

    /// What a confined agent must be given if it is to go on with this conversation. One that it began has it already.
    pub fn to_resume_confined(&self) -> Option<&str> {
        let own_folder =
            self.id.as_ref().and_then(|id| Some(&self.path[..self.path.rfind(&format!("/{id}/"))? + id.len() + 1]));
        (!self.path.contains(&format!("/{CONFINED_STORES}/"))).then(|| own_folder.unwrap_or(&self.path))
    }

    /// Going by its name alone.
    pub fn may_hold(&self, id: &str) -> bool {
        let short = id.get(..SHORT_ID_BYTES).filter(|_| self.format() == Format::Gemini).unwrap_or(id);
        let before = self.path.strip_suffix(".jsonl").and_then(|path| path.strip_suffix(short));
        self.id.as_ref().map_or(before.is_some_and(|before| before.ends_with(['/', '-', '_'])), |own| own == id)
    }
}

/// The agent's own folder of conversations, after those that it has had while confined to one project or another.
pub(crate) fn folders_of(records: &Records) -> Result<Vec<String>> {
    let folder = records.folder.choose(None)?;
    let stores = files::list(&format!("{folder}/{CONFINED_STORES}")).unwrap_or_default();
    let stores = stores.into_iter().filter(|entry| entry.is_folder);
    Ok(stores.map(|entry| format!("{folder}/{CONFINED_STORES}/{}", entry.name)).chain([folder.clone()]).collect())
}

/// Goes through an agent's folders, the latest first. Each step reads one, so that a caller can stop or pause.
pub struct Search {
    agent: &'static Agent,
    unread: Vec<Folder>,
}

struct Folder {
    /// It is `None` for the agent's own, which has yet to be chosen.
    path: Option<String>,
    /// The rest of the path to a transcript, as the agent's file gives it.
    below: &'static str,
    id: Option<String>,
}

impl Search {
    pub fn new(agent: &'static Agent) -> Self {
        let records = agent.records.iter().filter(|records| records.format != Format::Opencode);
        Self { agent, unread: records.map(|records| Folder { path: None, below: &records.file, id: None }).collect() }
    }

    fn read(&mut self, Folder { path, below, id }: Folder) -> Result<Vec<File>> {
        let (agent, records) = (self.agent, self.agent.records.as_ref().expect("there is a folder to read"));
        let Some(folder) = path else {
            let mut folders =
                folders_of(records)?.into_iter().map(|folder| Folder { path: Some(folder), below, id: None });
            let own = folders.next_back();
            self.unread.extend(folders);
            // The first step reads the agent's own folder, since any trouble with that one is reported.
            return own.map_or(Ok(Vec::new()), |own| self.read(own));
        };
        let file = |path, entry: &Entry| File {
            agent,
            path,
            id: id.clone(),
            modified_milliseconds: entry.modified_milliseconds,
        };
        match (below.split_once('/'), below.strip_prefix('*')) {
            (Some((name @ ("*" | "{id}"), below)), _) => {
                let mut entries = files::list(&folder)?;
                entries.sort_by_key(|entry| entry.modified_milliseconds);
                self.unread.extend(entries.into_iter().filter(|entry| entry.is_folder).map(|entry| Folder {
                    path: Some(format!("{folder}/{}", entry.name)),
                    below,
                    id: if name == "*" { id.clone() } else { Some(entry.name) },
                }));
            }
            (Some((name, below)), _) => self.unread.push(Folder { path: Some(format!("{folder}/{name}")), below, id }),
            (None, Some(ending)) => {
                let entries = files::list(&folder)?.into_iter().filter(|it| !it.is_folder && it.name.ends_with(ending));
                return Ok(entries.map(|entry| file(format!("{folder}/{}", entry.name), &entry)).collect());
            }
            (None, None) => {
                let path = format!("{folder}/{}", below.replace("{id}", id.as_deref().unwrap_or_default()));
                return Ok(vec![file(path.clone(), &files::stat(&path)?)]);
            }
        }
        Ok(Vec::new())
    }
}

/// The files of one folder. A folder that cannot be read costs only what is in it, and a missing one is no error.
impl Iterator for Search {
    type Item = Result<Vec<File>>;

    fn next(&mut self) -> Option<Self::Item> {
        let folder = self.unread.pop()?;
        match self.read(folder) {
            Err(Error::NotFound(_)) => Some(Ok(Vec::new())),
            read => Some(read),
        }
    }
}

/// Those of the folders that changed last, latest first. It fails only if the agent's own folder cannot be read.
pub fn latest_files(agent: &'static Agent) -> Result<Vec<File>> {
    let mut search = Search::new(agent);
    let mut found = search.next().transpose()?.unwrap_or_default();
    for files in search.take(MAX_LATEST_FILES).flatten() {
        found.extend(files);
        if found.len() >= MAX_LATEST_FILES {
            break;
        }
    }
    found.sort_by_key(|file| Reverse(file.modified_milliseconds));
    Ok(found)
}
