//! Reads a transcript that an agent keeps as lines of JSON, through the `files` capability.

use lockpane_catalog::{Format, is_id};
use lockpane_sdk::{Result, files};
use serde_json::Value;

use crate::{Conversation, Digest, File};

/// The most that the host gives in one read.
const MAX_PIECE_BYTES: u32 = 512 << 10;

/// The first prompt is usually in the first piece.
const FIRST_PIECE_BYTES: u32 = 64 << 10;

/// What one call may go through. Most of a long record is passed over, which costs far less than parsing it.
const MAX_PARSED_BYTES: u64 = 512 << 10;
const MAX_PASSED_BYTES: u64 = 16 << 20;

#[derive(Debug)]
pub struct Transcript {
    pub file: File,
    pub digest: Digest,
    offset: u64,
    /// Reading on would not change which conversation it holds, or its title.
    is_introduced: bool,
}

impl Transcript {
    /// Reads as far as the first prompt, unless that takes more than one call's share.
    pub fn open(file: File) -> Result<Self> {
        let mut transcript = Self { digest: Digest::new(file.format()), file, offset: 0, is_introduced: false };
        transcript.digest.id = transcript.file.id.clone().filter(|id| is_id(id));
        if transcript.is_one_document() {
            transcript.digest.read(&files::read(&transcript.file.path, 0, MAX_PIECE_BYTES)?);
            (transcript.digest.turn, transcript.is_introduced) = (None, true);
        }
        transcript.read_introduction()?;
        if let Some(cwd) = folder_beside(&transcript.file) {
            transcript.digest.cwd = Some(cwd).filter(|cwd| cwd.starts_with('/'));
        }
        Ok(transcript)
    }

    /// Such a file is written anew each time, so it has no end to follow.
    fn is_one_document(&self) -> bool {
        self.file.format() == Format::Cline
    }

    pub fn is_introduced(&self) -> bool {
        self.is_introduced
    }

    /// Reads one more call's share on the way to the first prompt.
    pub fn read_introduction(&mut self) -> Result {
        let has_share_left = self.share();
        while !self.is_introduced && has_share_left(self) {
            let is_at_end = !self.read(if self.offset == 0 { FIRST_PIECE_BYTES } else { MAX_PIECE_BYTES })?;
            let is_anothers = self.digest.is_subtask || self.digest.id.is_some() && self.own_id().is_none();
            self.is_introduced = is_at_end || is_anothers || self.digest.first_prompt.is_some();
        }
        Ok(())
    }

    /// Reads what has been added, or the end of it. A file that has shrunk is read anew.
    pub fn catch_up(&mut self) -> Result {
        if self.is_one_document() {
            return Ok(());
        }
        let size = files::stat(&self.file.path)?.size;
        if size < self.offset {
            let steps = self.digest.steps;
            *self = Self::open(self.file.clone())?;
            self.digest.steps += steps + 1;
        }
        let (has_share_left, last_piece) = (self.share(), size.saturating_sub(MAX_PIECE_BYTES.into()));
        let is_in_reach = size <= self.offset + MAX_PASSED_BYTES;
        while is_in_reach && self.offset < last_piece && has_share_left(self) && self.read(MAX_PIECE_BYTES)? {}
        if self.offset < last_piece {
            self.offset = last_piece;
            self.digest.skip();
        }
        if size > self.offset {
            self.read(MAX_PIECE_BYTES)?;
        }
        Ok(())
    }

    /// `None` unless something has been said in it. One begun with only a picture or a slash command is titled by
    /// the agent's first answer.
    pub fn conversation(&self) -> Option<Conversation> {
        let Digest { cwd, first_prompt, first_answer, is_subtask, .. } = &self.digest;
        Some(Conversation {
            agent: self.file.agent,
            id: self.own_id().filter(|_| !is_subtask)?.to_owned(),
            cwd: cwd.clone(),
            title: Some(first_prompt.as_ref().or(first_answer.as_ref())?.clone()),
            updated_milliseconds: self.file.modified_milliseconds,
        })
    }

    fn own_id(&self) -> Option<&str> {
        self.digest.id.as_deref().filter(|id| self.file.may_hold(id))
    }

    /// Tells whether less than one call's share has been read since now.
    fn share(&self) -> impl Fn(&Self) -> bool + use<> {
        let (parsed, passed) = (self.digest.parsed_bytes + MAX_PARSED_BYTES, self.offset + MAX_PASSED_BYTES);
        move |now| now.digest.parsed_bytes < parsed && now.offset < passed
    }

    /// Returns whether there may be more.
    fn read(&mut self, length: u32) -> Result<bool> {
        let bytes = files::read(&self.file.path, self.offset, length)?;
        self.offset += bytes.len() as u64;
        self.digest.feed(&bytes);
        Ok(bytes.len() == length as usize)
    }
}

/// Some formats name the conversation's folder only in another file.
fn folder_beside(file: &File) -> Option<String> {
    let read = |path: String| files::read(&path, 0, FIRST_PIECE_BYTES).ok();
    match file.format() {
        Format::Gemini => {
            let root = read(format!("{}/.project_root", file.path.rsplit_once("/chats/")?.0))?;
            Some(String::from_utf8(root).ok()?.trim().into())
        }
        Format::Grok => {
            let summary = read(format!("{}/summary.json", file.path.rsplit_once('/')?.0))?;
            serde_json::from_slice::<Value>(&summary).ok()?["info"]["cwd"].as_str().map(String::from)
        }
        _ => None,
    }
}
