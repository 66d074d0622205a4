//! Numbers the records that go to the audit log, and collects the gate's other effects in the same order.

use std::collections::HashMap;
use std::time::Instant;

use crate::repeats::Repeats;
use crate::{Effect, Record};

#[derive(Default)]
pub(crate) struct Recorder {
    pub effects: Vec<Effect>,
    pub repeats: Repeats,
    /// The routine calls whose first record is on its way to the log, with that record's number.
    unwritten: HashMap<u64, u64>,
    last_number: u64,
}

impl Recorder {
    pub fn record(&mut self, record: Record) -> u64 {
        let number = self.next_number();
        self.effects.push(Effect::Record { number, record });
        number
    }

    /// Each effect that is answered later carries one of these.
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// This is for what a caller can repeat many times a second. Returns the record to wait for, if there is one.
    pub fn record_once(&mut self, record: Record, now: Instant) -> Option<u64> {
        let (key, is_refusal) = (self.repeats.key(&record), record.is_refusal());
        if let Some(&number) = self.unwritten.get(&key) {
            return Some(number);
        }
        let number = self.repeats.worth_writing(key, record, now).map(|record| self.record(record));
        match number.filter(|_| !is_refusal) {
            // An allowed call is routine only once the log is known to hold it.
            Some(number) => _ = self.unwritten.insert(key, number),
            None => self.repeats.count(key),
        }
        number
    }

    pub fn recorded(&mut self, number: u64, is_written: bool) {
        for (key, _) in self.unwritten.extract_if(|_, its_number| *its_number == number).filter(|_| is_written) {
            self.repeats.count(key);
        }
    }
}
