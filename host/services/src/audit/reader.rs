//! Reads the log a line at a time, checking the chain on the way. It needs no server and changes nothing.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::Query;
use super::entry::{Entry, MAX_LINE_BYTES};
use super::head::{Files, Found, Head};
use super::writer::DAMAGE_FOUND;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::Paths;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The log as it was at one moment. Sessions can go on writing and rotating.
pub struct AuditLog {
    files: Files,
    head: Option<Head>,
    parts: Vec<Part>,
}

struct Part {
    first: u64,
    file: File,
    bytes: u64,
}

/// What a reading found of the chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Survey {
    pub records: u64,
    /// The last record that was read, and its hash.
    pub last: u64,
    pub hash: String,
    pub damage: Option<Damage>,
}

/// The first thing wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("the audit log is damaged at record {record}: {problem} ({}{})", file.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct Damage {
    pub record: u64,
    pub problem: String,
    pub file: PathBuf,
    pub line: Option<u64>,
}

impl AuditLog {
    pub fn open(paths: &Paths) -> Result<Self> {
        let files = Files::new(paths);
        let open = || {
            let lock = match files.lock_to_read(LOCK_PATIENCE)? {
                None if files.list()?.is_empty() => return Ok((Some(Head::new()), Vec::new())),
                // The very first record may have been written just now.
                None => files.lock_to_read(LOCK_PATIENCE)?,
                lock => lock,
            };
            let firsts = files.list()?;
            let head = match lock.as_ref().map(|lock| lock.read()).transpose()? {
                Some(Found::Head(head)) => Some(head),
                Some(Found::Nothing) if firsts.is_empty() => Some(Head::new()),
                _ => None,
            };
            // An older file is one that rotation was about to remove.
            let kept = firsts.into_iter().filter(|&first| head.as_ref().is_none_or(|head| first >= head.first));
            let parts = kept.map(|first| {
                let file = File::open(files.path(first))?;
                Ok(Part { first, bytes: file.metadata()?.len(), file })
            });
            let parts = parts.collect::<io::Result<_>>()?;
            Ok((head, parts))
        };
        let (head, parts) = open().map_err(|error| cannot_read(&files, error))?;
        Ok(Self { files, head, parts })
    }

    pub fn verify(&self) -> Result<Survey> {
        self.walk(0..self.parts.len(), |_, _| Ok::<_, Error>(()))
    }

    /// Passes on each match and its line, oldest first. With `last`, only the files that hold the last matches are
    /// read.
    pub fn select<E: From<Error>>(
        &self,
        query: &Query,
        last: Option<u64>,
        mut each: impl FnMut(Entry, &[u8]) -> Result<(), E>,
    ) -> Result<Survey, E> {
        let (mut from, mut matches) = (if last.is_some() { self.parts.len() } else { 0 }, 0);
        while from > 0 && last.is_some_and(|last| matches < last) {
            from -= 1;
            self.walk(from..from + 1, |entry, _| {
                matches += u64::from(query.matches(&entry));
                Ok::<_, Error>(())
            })?;
        }
        let mut to_skip = matches.saturating_sub(last.unwrap_or(0));
        self.walk(from..self.parts.len(), |entry, line| match query.matches(&entry) {
            true if to_skip == 0 => each(entry, line),
            is_match => {
                to_skip -= u64::from(is_match);
                Ok(())
            }
        })
    }

    fn walk<E: From<Error>>(
        &self,
        parts: std::ops::Range<usize>,
        mut each: impl FnMut(Entry, &[u8]) -> Result<(), E>,
    ) -> Result<Survey, E> {
        let kept_from = self.head.as_ref().map(|head| head.first);
        let oldest_read = self.parts.get(parts.start).map(|part| part.first);
        let first = if parts.start == 0 { kept_from.or(oldest_read) } else { oldest_read };
        let before = first.map_or(self.head.as_ref().map_or(0, |head| head.seq), |first| first.saturating_sub(1));
        let (mut survey, mut line) = (Survey { last: before, ..Survey::default() }, Vec::new());
        let failed = |error| cannot_read(&self.files, error);
        let mut previous = None;
        for part in &self.parts[parts] {
            (&part.file).rewind().map_err(failed)?;
            let mut lines = BufReader::with_capacity(64 << 10, (&part.file).take(part.bytes));
            let mut number = 0;
            while read_line(&mut lines, &mut line).map_err(failed)? {
                number += 1;
                let is_unacknowledged = |head: &Head| head.file == part.first && head.seq <= survey.last;
                let is_torn = !line.ends_with(b"\n") && line.len() < MAX_LINE_BYTES;
                if is_torn && self.head.as_ref().is_some_and(is_unacknowledged) {
                    break;
                }
                let (expected, read) = (survey.last + 1, Entry::unseal(&line));
                let is_unlinked = |entry: &Entry| entry.seq == expected && entry.prev != survey.hash;
                if let Some((first, line)) = previous.replace((part.first, number))
                    && matches!(&read, Some((entry, Some(_))) if survey.damage.is_none() && is_unlinked(entry))
                {
                    let problem = "the next record does not follow from it, so one of the two has been replaced".into();
                    let file = self.files.path(first);
                    survey.damage = Some(Damage { record: survey.last, problem, file, line: Some(line) });
                }
                let problem = match &read {
                    None if is_torn => Some("it has been cut short".to_owned()),
                    None => Some("its line is not a record".to_owned()),
                    Some((entry, hash)) => self.follow(&mut survey, entry, hash.as_deref()),
                };
                if let Some(problem) = problem.filter(|_| survey.damage.is_none()) {
                    let file = self.files.path(part.first);
                    survey.damage = Some(Damage { record: expected, problem, file, line: Some(number) });
                }
                if let Some((entry, _)) = read {
                    each(entry, &line)?;
                }
            }
        }
        survey.damage = survey.damage.take().or_else(|| self.check_end(&survey));
        Ok(survey)
    }

    /// Moves the survey on to `entry`. Returns what is wrong if `entry` cannot be the next record.
    fn follow(&self, survey: &mut Survey, entry: &Entry, hash: Option<&str>) -> Option<String> {
        let (expected, record) = (survey.last + 1, &entry.record);
        let problem = match hash {
            None => Some("it has been edited, and no longer matches its hash".to_owned()),
            Some(_) if entry.seq != expected => {
                Some(format!("it has been removed or moved, and record {} is in its place", entry.seq))
            }
            Some(hash) if self.head.as_ref().is_some_and(|head| head.seq == entry.seq && head.hash != hash) => {
                Some("it is not the record that was written there".to_owned())
            }
            Some(_) if record.is_hosts_own() && record.action == DAMAGE_FOUND => {
                let found = label(record.reason.as_deref().unwrap_or_default(), 200);
                Some(format!("at {}, {found}", label(&entry.time, 30)))
            }
            Some(_) => None,
        };
        (survey.records, survey.last) = (survey.records + 1, entry.seq.min(u64::MAX - 1));
        hash.unwrap_or_default().clone_into(&mut survey.hash);
        problem
    }

    fn check_end(&self, survey: &Survey) -> Option<Damage> {
        let (problem, file) = match &self.head {
            None => ("the head, which says where the log ends, is missing or unreadable".to_owned(), &self.files.head),
            Some(head) if head.seq > survey.last => {
                (format!("it is missing: the log ends before it, and should go on to {}", head.seq), &self.files.folder)
            }
            Some(head) if head.damaged => ("a session has found damage before this".to_owned(), &self.files.folder),
            Some(_) => return None,
        };
        Some(Damage { record: survey.last + 1, problem, file: file.clone(), line: None })
    }
}

/// Returns false at the end of the file. A line past the limit comes in pieces, so that no file can exhaust memory.
pub(super) fn read_line(from: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    Ok(from.take(MAX_LINE_BYTES as u64).read_until(b'\n', line)? > 0)
}

fn cannot_read(files: &Files, error: io::Error) -> Error {
    Error::failed(format!("cannot read the audit log, {}: {error}", files.folder.display()))
}
