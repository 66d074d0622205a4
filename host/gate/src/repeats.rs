//! Decides which of the records that a caller can repeat at will are written, so that no loop can fill the log.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::Record;

/// How many distinct repeated calls are counted at a time.
const MAX_REMEMBERED: usize = 4096;

/// After this many, the same refusal is recorded only as its count doubles.
const MAX_SAME_REFUSALS: u64 = 16;

/// A loop can make each refusal a different one. Past this many in [`REFUSAL_WINDOW`], a subject's are only counted.
const MAX_REFUSALS: u64 = 256;
const REFUSAL_WINDOW: Duration = Duration::from_secs(60);

/// A refusal is told from another by this much of its resource, which is as much as the log keeps.
const HASHED_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(crate) struct Repeats {
    /// How often each repeated call has been made, by its record's hash.
    counts: HashMap<u64, u64>,
    hasher: RandomState,
    /// For each subject: when its window began, and its refusals since, not counting those left out as repeats.
    refusals: HashMap<String, (Instant, u64)>,
}

impl Repeats {
    pub fn key(&self, record: &Record) -> u64 {
        if !record.is_refusal() || record.resource.len() <= HASHED_BYTES {
            return self.hasher.hash_one(record);
        }
        let start = &record.resource[..record.resource.floor_char_boundary(HASHED_BYTES)];
        self.hasher.hash_one((record.resource.len(), Record { resource: start.into(), ..record.clone() }))
    }

    /// What to write for this occurrence, if anything. Follow with [`Self::count`] once that has been written.
    pub fn worth_writing(&mut self, key: u64, record: Record, now: Instant) -> Option<Record> {
        let times = self.counts.get(&key).map_or(1, |before| before + 1);
        if !record.is_refusal() {
            return (times == 1).then_some(record);
        }
        if times > MAX_SAME_REFUSALS {
            return times.is_power_of_two().then_some(Record { times: Some(times), ..record });
        }
        self.refusals.retain(|_, (began, _)| now < *began + REFUSAL_WINDOW);
        let (_, all) = self.refusals.entry(record.subject.clone()).or_insert((now, 0));
        *all += 1;
        if *all <= MAX_REFUSALS {
            return Some(record);
        }
        let why =
            format!("it was refused over {MAX_REFUSALS} times in a minute, so the rest are counted and not listed");
        let is_due = *all == MAX_REFUSALS + 1 || all.is_power_of_two();
        is_due.then(|| Record { resource: "".into(), line: None, times: Some(*all), ..record }.because(&why))
    }

    pub fn count(&mut self, key: u64) {
        if self.counts.len() == MAX_REMEMBERED && !self.counts.contains_key(&key) {
            self.forget();
        }
        *self.counts.entry(key).or_default() += 1;
    }

    pub fn forget(&mut self) {
        self.counts.clear();
    }
}
