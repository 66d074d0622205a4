//! Reads from the audit log what the person answered before this server started, so that a restart forgets no habit.

use std::sync::Once;

use lockpane_base::error::Error;
use lockpane_gate::{Habits, Objected, Outcome};

use crate::background::Lane;
use crate::broker::Broker;
use crate::{AuditLog, Query};

/// Only the files that hold this many of the last records are read.
const RECORDS: u64 = 20_000;

/// Call this at an agent's call. It reads once, so a session with no agents never pays for it.
pub(crate) fn recall(broker: &Broker) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let (paths, now) = (broker.session.paths().clone(), std::time::SystemTime::now());
        let now = humantime::format_rfc3339_millis(now.max(std::time::UNIX_EPOCH)).to_string();
        broker.background.run(Lane::Pool, move |shared| {
            let mut habits = Habits::default();
            let read = AuditLog::open(&paths).and_then(|log| {
                log.select(&Query::default(), Some(RECORDS), |entry, _| {
                    let (outcome, is_answer) =
                        (entry.record.outcome, entry.record.request.is_some() && entry.time < now);
                    if is_answer && matches!(outcome, Outcome::Approved | Outcome::Denied) {
                        Objected::in_record(&entry.record)
                            .into_iter()
                            .for_each(|it| habits.note(it, outcome == Outcome::Approved));
                    }
                    Ok::<_, Error>(())
                })
            });
            read.inspect_err(|error| tracing::warn!("{}", error.message)).ok();
            shared.with(|core| core.broker.gate.rights.habits.begin_with(habits));
        });
    });
}
