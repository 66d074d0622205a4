//! Finds the files in which agents keep their transcripts, through the `files` capability.

use std::cmp::Reverse;

use lockpane_sdk::files::{self, Entry};
use lockpane_sdk::{Error, Result};

use crate::Agent;

/// Keeps a search that is done in one call well within that call's deadline.
const MAX_LATEST_FILES: usize = 5000;

/// Gemini CLI puts this much of the id in a file's name.
const SHORT_ID_BYTES: usize = 8;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct File {
    pub agent: Agent,
    pub path: String,
    pub modified_milliseconds: u64,
}

impl File {
    /// Going by its name alone.
    pub fn may_hold(&self, id: &str) -> bool {
        let short = id.get(..SHORT_ID_BYTES).filter(|_| self.agent == Agent::Gemini).unwrap_or(id);
        [format!("/{id}.jsonl"), format!("-{short}.jsonl"), format!("/{id}/events.jsonl")]
            .iter()
            .any(|ending| self.path.ends_with(ending))
    }
}

/// Goes through an agent's folders, the latest first. Each step reads one, so that a caller can stop or pause.
pub struct Search {
    agent: Agent,
    /// Each with the folders that lie between it and the transcripts, where `*` stands for any.
    unread: Vec<(String, &'static [&'static str])>,
}

impl Search {
    pub fn new(agent: Agent) -> Self {
        let root: Option<(_, &[_])> = match agent {
            Agent::Claude => Some(("~/.claude/projects", &["*"])),
            Agent::Codex => Some(("~/.codex/sessions", &["*", "*", "*"])),
            Agent::Copilot => Some(("~/.copilot/session-state", &["*"])),
            Agent::Gemini => Some(("~/.gemini/tmp", &["*", "chats"])),
            Agent::Opencode => None,
        };
        Self { agent, unread: Vec::from_iter(root.map(|(root, below)| (root.to_owned(), below))) }
    }

    fn read(&mut self, folder: &str, below: &'static [&'static str]) -> Result<Vec<File>> {
        let agent = self.agent;
        let file = |path, entry: &Entry| File { agent, path, modified_milliseconds: entry.modified_milliseconds };
        match below {
            [] if agent == Agent::Copilot => {
                let path = format!("{folder}/events.jsonl");
                return Ok(vec![file(path.clone(), &files::stat(&path)?)]);
            }
            [] => {
                let entries =
                    files::list(folder)?.into_iter().filter(|it| !it.is_folder && it.name.ends_with(".jsonl"));
                return Ok(entries.map(|entry| file([folder, &entry.name].join("/"), &entry)).collect());
            }
            ["*", rest @ ..] => {
                let mut entries = files::list(folder)?;
                entries.sort_by_key(|entry| entry.modified_milliseconds);
                let folders = entries.into_iter().filter(|entry| entry.is_folder);
                self.unread.extend(folders.map(|entry| ([folder, &entry.name].join("/"), rest)));
            }
            [name, rest @ ..] => self.unread.push((format!("{folder}/{name}"), rest)),
        }
        Ok(Vec::new())
    }
}

/// The files of one folder. A folder that cannot be read costs only what is in it, and a missing one is no error.
impl Iterator for Search {
    type Item = Result<Vec<File>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (folder, below) = self.unread.pop()?;
        match self.read(&folder, below) {
            Err(Error::NotFound(_)) => Some(Ok(Vec::new())),
            read => Some(read),
        }
    }
}

/// Those of the folders that changed last, latest first. It fails only if the agent's own folder cannot be read.
pub fn latest_files(agent: Agent) -> Result<Vec<File>> {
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
