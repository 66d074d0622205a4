//! The record of what was decided. It is written on a thread of its own, in the order of the gate's decisions.
//!
//! Invariant: what cannot be recorded is not done, unless the person does it; and no text reaches the log unmasked.

mod entry;
mod head;
mod query;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Outcome, Record};
use lockpane_system::config::Paths;
use parking_lot::Mutex;

pub use self::entry::Entry;
pub use self::query::Query;
pub use self::reader::{AuditLog, Damage, Survey};
pub use self::writer::AuditWriter;
use crate::Shared;
use crate::background::{Lane, Receipt};
use crate::broker::Broker;

/// This much may wait in memory for a log whose disk has stalled. Past it, each further record fails at once.
const MAX_UNWRITTEN_BYTES: usize = 64 << 20;

/// Each waiting record counts as this much more than its resource.
const RECORD_OVERHEAD: usize = 1 << 10;

pub(crate) struct Audit {
    pub file: AuditFile,
    /// The records that have not been written yet, by number.
    receipts: BTreeMap<u64, Receipt>,
    unwritten_bytes: usize,
}

impl Audit {
    pub fn new(paths: &Paths, session: &str) -> Self {
        let file = AuditFile(Arc::new(Mutex::new(AuditWriter::new(paths, session))));
        Self { file, receipts: BTreeMap::new(), unwritten_bytes: 0 }
    }

    pub fn receipt(&mut self, number: u64) -> Receipt {
        self.receipts.entry(number).or_default().clone()
    }

    pub fn latest_receipt(&self) -> Option<Receipt> {
        self.receipts.values().next_back().cloned()
    }
}

/// It is used only on [`Lane::Records`].
#[derive(Clone)]
pub(crate) struct AuditFile(Arc<Mutex<AuditWriter>>);

impl AuditFile {
    pub fn append(&self, record: Record) -> Result<()> {
        let request = record.request.map(|id| format!(", as request {id}")).unwrap_or_default();
        tracing::debug!("{} by {}: {}{request}", record.action, record.subject, record.outcome);
        self.0.lock().append(record).map_err(nothing_new)
    }

    /// Looks at the end of the log without writing to it.
    pub fn inspect(&self, shared: &Shared) {
        self.0.lock().look();
        let is_damaged = self.is_damaged();
        shared.with(|core| show_damage(&mut core.broker, is_damaged));
    }

    fn is_damaged(&self) -> bool {
        self.0.lock().is_damaged()
    }
}

/// Carries out the gate's `Effect::Record`.
pub(crate) fn write(broker: &mut Broker, number: u64, record: Record) {
    let bytes = record.resource.len() + RECORD_OVERHEAD;
    if broker.audit.unwritten_bytes + bytes > MAX_UNWRITTEN_BYTES {
        return finish(broker, number, Err(nothing_new(Error::failed("the audit log's disk does not answer"))));
    }
    broker.audit.receipt(number);
    broker.audit.unwritten_bytes += bytes;
    let file = broker.audit.file.clone();
    broker.background.run(Lane::Records, move |shared| {
        let (written, is_damaged) = (file.append(record), file.is_damaged());
        shared.with(|core| {
            core.broker.audit.unwritten_bytes -= bytes;
            finish(&mut core.broker, number, written);
            show_damage(&mut core.broker, is_damaged);
        });
    });
}

/// Records a right that was changed in a file. Who edited it cannot be known from here.
pub(crate) fn note_edit(broker: &mut Broker, file: &str, change: &str) {
    broker.gate.record(Record { subject: file.into(), ..Record::by_person("grant-changed", change, Outcome::Allowed) });
}

fn finish(broker: &mut Broker, number: u64, written: Result<()>) {
    broker.gate.recorded(number, &written);
    broker.session.set_problem("audit", written.as_ref().err().map(|error| error.message.as_str()));
    broker.audit.receipts.remove(&number).inspect(|receipt| receipt.settle(written));
}

fn show_damage(broker: &mut Broker, is_damaged: bool) {
    let problem = "the audit log is damaged; see `lockpane audit verify`";
    broker.session.set_problem("audit-damage", is_damaged.then_some(problem));
}

fn nothing_new(error: Error) -> Error {
    Error::denied(format!("{error}; until it can be written, plugins and panes are allowed nothing new"))
}
