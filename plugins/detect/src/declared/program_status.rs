//! OSC 7501, the Program Status Protocol: a tree of records, each replaced whole by a report.

use lockpane_catalog::is_name;

use super::{Claim, Effect, decode_text};
use crate::report::{State, one_line};

// The protocol's own limits. A report that passes one is dropped.
const MAX_REPORT_BYTES: usize = 4096;
const MAX_TITLE_BYTES: usize = 192;
const MAX_MESSAGE_BYTES: usize = 2048;
const MAX_ID_BYTES: usize = 128;
const MAX_ID_SEGMENTS: usize = 8;
/// The number that the protocol suggests keeping. Past it, the child that was written longest ago goes.
const MAX_RECORDS: usize = 256;

#[derive(Debug)]
struct Record {
    /// Empty for the root.
    id: String,
    state: State,
    app: Option<String>,
    summary: Option<String>,
    /// The report's state and kind, as it gave them.
    said: String,
}

impl Record {
    fn is_active(&self) -> bool {
        matches!(self.state, State::Working | State::NeedsApproval | State::NeedsInput)
    }
}

/// The latest last.
#[derive(Debug, Default)]
pub struct Records(Vec<Record>);

impl Records {
    pub(super) fn hear(&mut self, payload: &str) -> Effect {
        let before = self.claim();
        let Some(id) = self.apply(payload) else { return Effect::Nothing };
        match self.claim() {
            // A subtask's news is not the program saying its own state again.
            after if after == before && !id.is_empty() => Effect::Nothing,
            after => after.map_or(Effect::Clear, Effect::Set),
        }
    }

    /// A shell has the terminal again, so nothing is still running or asking.
    pub(super) fn prompt_started(&mut self) -> Effect {
        if !self.0.iter().any(Record::is_active) {
            return Effect::Nothing;
        }
        self.0.retain(|record| !record.is_active());
        self.claim().map_or(Effect::Clear, Effect::Set)
    }

    /// Returns the report's id, or `None` if it was dropped.
    fn apply<'a>(&mut self, payload: &'a str) -> Option<&'a str> {
        if payload.len() > MAX_REPORT_BYTES {
            return None;
        }
        let value = |key| {
            payload.rsplit(':').filter_map(|pair| pair.split_once('=')).find(|pair| pair.0 == key).map(|pair| pair.1)
        };
        let text = |key, limit| match value(key) {
            Some(encoded) => {
                decode_text(encoded).filter(|text| text.len() <= limit && !text.contains(char::is_control))
            }
            None => Some(String::new()),
        };
        let id = match value("id") {
            Some(id) => is_id(id).then_some(id)?,
            None => "",
        };
        let (title, message) = (text("title", MAX_TITLE_BYTES)?, text("msg", MAX_MESSAGE_BYTES)?);
        let word = value("state")?;
        let kind = value("kind").filter(|kind| word == "blocked" && ["permission", "question", "auth"].contains(kind));
        let state = match word {
            "idle" => State::Idle,
            "working" => State::Working,
            "blocked" if kind == Some("permission") => State::NeedsApproval,
            "blocked" => State::NeedsInput,
            "done" => State::Done,
            "error" => State::Error,
            "clear" => {
                self.0.retain(|record| !is_within(&record.id, id));
                return Some(id);
            }
            _ => return None,
        };
        let progress =
            value("progress").and_then(|percent| percent.parse::<u8>().ok()).filter(|&percent| percent <= 100);
        let text = if message.is_empty() { title } else { message };
        let summary = match (progress, word, kind) {
            (Some(percent), "working" | "blocked", _) => one_line(&format!("{text} {percent}%")),
            (_, _, Some("auth")) if text.is_empty() => Some("sign in".to_owned()),
            _ => one_line(&text),
        };
        let said = kind.map_or_else(|| format!("state={word}"), |kind| format!("state={word} kind={kind}"));
        let app = value("app").filter(|app| is_name(app)).map(str::to_owned);
        self.0.retain(|record| record.id != id);
        if self.0.len() == MAX_RECORDS {
            self.0.remove(usize::from(self.0[0].id.is_empty()));
        }
        self.0.push(Record { id: id.to_owned(), state, app, summary, said });
        Some(id)
    }

    /// A subtask that is blocked or working speaks for the program; one that has ended does so only with no root.
    fn claim(&self) -> Option<Claim> {
        let rank = |record: &&Record| {
            let urgency = match record.state {
                State::NeedsApproval | State::NeedsInput => 2,
                State::Working => 1,
                _ => 0,
            };
            (urgency, record.id.is_empty(), record.state == State::Error)
        };
        let record = self.0.iter().max_by_key(rank)?;
        let ancestors = self.0.iter().filter(|other| other.app.is_some() && is_within(&record.id, &other.id));
        // The outermost name is the program's own; a subtask may give another.
        let app = ancestors.min_by_key(|other| other.id.len()).and_then(|other| other.app.as_deref());
        let place = if record.id.is_empty() { String::new() } else { format!(" for `{}`", record.id) };
        Some(Claim::new(record.state, app, record.summary.clone(), format!("OSC 7501 said {}{place}", record.said)))
    }
}

fn is_id(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES && id.split('/').count() <= MAX_ID_SEGMENTS && id.split('/').all(is_name)
}

fn is_within(id: &str, ancestor: &str) -> bool {
    ancestor.is_empty() || id.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
