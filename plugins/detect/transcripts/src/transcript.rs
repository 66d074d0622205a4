//! Finds the transcripts that agents keep as lines of JSON, and reads them through the `files` capability.

use std::cmp::Reverse;

use lockpane_sdk::files::{self, Entry};
use lockpane_sdk::{Error, Result};

use crate::{Agent, Conversation, Digest};

/// The most that is read of a file's start, and of what has been added to it since the last look.
const MAX_READ_BYTES: u32 = 512 << 10;

/// The first prompt is usually in the first piece.
const PIECE_BYTES: u32 = 64 << 10;

/// Keeps a search well within one call's deadline.
const MAX_FILES: usize = 5000;

/// Gemini CLI puts this much of the id in a file's name.
const SHORT_ID_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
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

/// Latest first. An agent that has never run has none.
pub fn files_of(agent: Agent) -> Result<Vec<File>> {
    let (root, folders): (_, &[_]) = match agent {
        Agent::Claude => ("~/.claude/projects", &["*"]),
        Agent::Codex => ("~/.codex/sessions", &["*", "*", "*"]),
        Agent::Copilot => ("~/.copilot/session-state", &["*"]),
        Agent::Gemini => ("~/.gemini/tmp", &["*", "chats"]),
        Agent::Opencode => return Ok(Vec::new()),
    };
    let mut found = Vec::new();
    match walk(agent, root, folders, &mut found) {
        Ok(()) | Err(Error::NotFound(_)) => {}
        Err(error) => return Err(error),
    }
    found.sort_by_key(|file| Reverse(file.modified_milliseconds));
    Ok(found)
}

/// A folder below the first that cannot be read costs only what is in it.
fn walk(agent: Agent, folder: &str, below: &[&str], found: &mut Vec<File>) -> Result {
    let file = |path, entry: &Entry| File { agent, path, modified_milliseconds: entry.modified_milliseconds };
    match below {
        [] if agent == Agent::Copilot => {
            let path = format!("{folder}/events.jsonl");
            found.push(file(path.clone(), &files::stat(&path)?));
        }
        [] => {
            let entries = files::list(folder)?.into_iter().filter(|it| !it.is_folder && it.name.ends_with(".jsonl"));
            found.extend(entries.map(|entry| file(format!("{folder}/{}", entry.name), &entry)));
        }
        ["*", rest @ ..] => {
            let mut entries = files::list(folder)?;
            entries.sort_by_key(|entry| Reverse(entry.modified_milliseconds));
            for entry in entries.iter().filter(|entry| entry.is_folder).take(MAX_FILES) {
                if found.len() < MAX_FILES {
                    walk(agent, &format!("{folder}/{}", entry.name), rest, found).ok();
                }
            }
        }
        [name, rest @ ..] => walk(agent, &format!("{folder}/{name}"), rest, found)?,
    }
    Ok(())
}

#[derive(Debug)]
pub struct Transcript {
    pub file: File,
    pub digest: Digest,
    offset: u64,
}

impl Transcript {
    /// Reads as far as the first prompt.
    pub fn open(file: File) -> Result<Self> {
        let mut transcript = Self { digest: Digest::new(file.agent), file, offset: 0 };
        while transcript.digest.first_prompt.is_none()
            && transcript.offset < MAX_READ_BYTES.into()
            && transcript.read(PIECE_BYTES)? > 0
        {}
        if let (Agent::Gemini, Some((project, _))) =
            (transcript.file.agent, transcript.file.path.rsplit_once("/chats/"))
        {
            let root = files::read(&format!("{project}/.project_root"), 0, PIECE_BYTES).unwrap_or_default();
            transcript.digest.cwd =
                String::from_utf8(root).ok().map(|it| it.trim().into()).filter(|it: &String| it.starts_with('/'));
        }
        Ok(transcript)
    }

    /// Reads what has been added, or the end of it. A file that has shrunk is read anew.
    pub fn catch_up(&mut self) -> Result {
        let size = files::stat(&self.file.path)?.size;
        if size < self.offset {
            let steps = self.digest.steps;
            *self = Self::open(self.file.clone())?;
            self.digest.steps += steps + 1;
        }
        if size > self.offset + u64::from(MAX_READ_BYTES) {
            self.offset = size - u64::from(MAX_READ_BYTES);
            self.digest.skip();
        }
        if size > self.offset {
            self.read(MAX_READ_BYTES)?;
        }
        Ok(())
    }

    /// `None` unless the person has said something in it.
    pub fn conversation(&self) -> Option<Conversation> {
        let Digest { id, cwd, first_prompt, is_subtask, .. } = &self.digest;
        Some(Conversation {
            agent: self.file.agent,
            id: id.clone().filter(|id| !is_subtask && self.file.may_hold(id))?,
            cwd: cwd.clone(),
            title: Some(first_prompt.clone()?),
            updated_milliseconds: self.file.modified_milliseconds,
        })
    }

    fn read(&mut self, length: u32) -> Result<usize> {
        let bytes = files::read(&self.file.path, self.offset, length)?;
        self.offset += bytes.len() as u64;
        self.digest.feed(&bytes);
        Ok(bytes.len())
    }
}
