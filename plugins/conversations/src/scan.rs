//! Reads the agents' own records, latest first.
//!
//! Invariant: a record that cannot be read costs only itself, files are read a slice at a time, and whatever is left
//! out is said to be.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::time::{Duration, Instant};

use lockpane_catalog::{Agent, shared};
use lockpane_sdk::Result;
use lockpane_transcripts::{Conversation, File, Search, Transcript, opencode};

use crate::listing::Row;

/// These two keep the list within a plugin's memory.
const MAX_RECORDS: usize = 60_000;
const MAX_TEXT_BYTES: usize = 16 << 20;

/// More would only bury the list.
const MAX_TROUBLES: usize = 10;

/// Keys are taken between slices.
const SLICE: Duration = Duration::from_millis(60);

/// What each file held, by a hash of its path and its time.
type Remembered = HashMap<u64, Option<Rc<Row>>>;

#[derive(Default)]
pub struct Scan {
    searches: Vec<Search>,
    /// These agents keep their conversations in databases, which have yet to be read.
    databases: Vec<&'static Agent>,
    /// Oldest first, once the searches have ended.
    unread: Vec<File>,
    /// One whose first prompt is a long way in.
    reading: Option<Transcript>,
    read: Remembered,
    read_before: Remembered,
    text_bytes: usize,
    pub found: Vec<Rc<Row>>,
    /// Why conversations may be missing.
    pub troubles: BTreeSet<String>,
}

impl Scan {
    pub fn begin_again(&mut self) {
        let mut read_before = std::mem::take(&mut self.read);
        // A scan that was cut short has not come to all that the one before it had read.
        if !self.is_complete() {
            read_before.extend(self.read_before.drain());
        }
        let (databases, others): (Vec<_>, Vec<_>) = shared::current().agents().partition(|it| opencode::is_used_by(it));
        *self =
            Self { searches: others.into_iter().map(Search::new).collect(), databases, read_before, ..Self::default() };
    }

    /// Does a slice of it, and returns whether it is complete.
    pub fn advance(&mut self) -> bool {
        let began = Instant::now();
        while !self.is_complete() && began.elapsed() < SLICE {
            if let Err(error) = self.step()
                && self.troubles.len() < MAX_TROUBLES
            {
                self.troubles.insert(error.to_string());
            }
        }
        // The step that ended it may have been a long one, so the list is made in a call of its own.
        self.is_complete() && began.elapsed() < SLICE
    }

    fn is_complete(&self) -> bool {
        self.databases.is_empty() && self.searches.is_empty() && self.reading.is_none() && self.unread.is_empty()
    }

    fn step(&mut self) -> Result {
        if let Some(agent) = self.databases.pop() {
            let (conversations, is_partial) = opencode::conversations(agent)?;
            let note = || format!("only {}'s latest {} conversations are listed", agent.title, conversations.len());
            self.troubles.extend(is_partial.then(note));
            conversations.into_iter().for_each(|conversation| self.keep(row_of(conversation, None)));
        } else if let Some(search) = self.searches.last_mut() {
            match search.next() {
                Some(files) => self.unread.extend(files?),
                None => drop(self.searches.pop()),
            }
            if self.searches.is_empty() || self.unread.len() > MAX_RECORDS + MAX_RECORDS / 4 {
                self.unread.sort_unstable_by_key(|file| file.modified_milliseconds);
                self.leave_out_oldest(self.unread.len().saturating_sub(MAX_RECORDS));
            }
        } else if let Some(mut transcript) = self.reading.take() {
            transcript.read_introduction()?;
            self.take_up(transcript);
        } else if self.text_bytes > MAX_TEXT_BYTES {
            self.leave_out_oldest(self.unread.len());
        } else if let Some(file) = self.unread.pop() {
            match self.read_before.remove(&key(&file)) {
                Some(row) => self.remember(&file, row),
                None => self.take_up(Transcript::open(file)?),
            }
        }
        Ok(())
    }

    fn leave_out_oldest(&mut self, count: usize) {
        self.unread.drain(..count);
        let note = || "there are more conversations than the list can hold, so the oldest are left out".into();
        self.troubles.extend((count > 0).then(note));
    }

    fn take_up(&mut self, transcript: Transcript) {
        match transcript.is_introduced() {
            true => {
                self.remember(&transcript.file, transcript.conversation().map(|it| row_of(it, Some(&transcript.file))))
            }
            false => self.reading = Some(transcript),
        }
    }

    fn remember(&mut self, file: &File, row: Option<Rc<Row>>) {
        self.read.insert(key(file), row.clone());
        row.into_iter().for_each(|row| self.keep(row));
    }

    fn keep(&mut self, row: Rc<Row>) {
        self.text_bytes +=
            [&row.id, &row.title, &row.cwd, &row.record].into_iter().flatten().map(String::len).sum::<usize>();
        self.found.push(row);
    }
}

fn key(file: &File) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(file)
}

fn row_of(Conversation { agent, id, cwd, title, updated_milliseconds }: Conversation, file: Option<&File>) -> Rc<Row> {
    let confined = file.is_some_and(|file| file.to_resume_confined().is_none());
    let (agent, updated) = (agent.name.clone(), updated_milliseconds / 1000);
    Rc::new(Row {
        agent,
        id: Some(id),
        title,
        cwd,
        updated,
        confined,
        record: file.and_then(File::to_resume_confined).map(String::from),
        ..Row::default()
    })
}
