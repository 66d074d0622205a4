//! One line of the log. Its last field is the SHA-256 of the bytes before that field, which hold the previous hash.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Record;
use lockpane_base::mask::{MASK, learn, mask};

pub const FORMAT: u32 = 1;

/// This fits any command that a person would read through. A longer resource is cut, and identified by its digest.
const MAX_RESOURCE_BYTES: usize = 4096;

/// This limits reasons and names, which a plugin can choose.
const MAX_OTHER_BYTES: usize = 1024;

/// This is longer than any line that is written, even one of control characters, which take six bytes each.
pub const MAX_LINE_BYTES: usize = 128 << 10;

const HASH_FIELD: &str = ",\"hash\":\"";
const HASH_DIGITS: usize = 64;

/// A record, with its place in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(rename = "v")]
    pub version: u32,
    /// Counts from 1, across sessions and files.
    pub seq: u64,
    /// RFC 3339, in UTC.
    pub time: String,
    pub session: String,
    #[serde(flatten)]
    pub record: Record,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut: Option<Cut>,
    pub prev: String,
}

/// The whole of a resource that was too long to keep, after masking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub bytes: usize,
    pub sha256: String,
}

impl Entry {
    /// The text is masked before it is cut, since half a secret may no longer look like one.
    pub(super) fn new(session: &str, record: Record) -> Self {
        let resource = mask(&record.resource);
        // The reason may quote the secret alone, and so may a later command.
        if *resource != *record.resource {
            learn(&record.resource);
        }
        let cut = (resource.len() > MAX_RESOURCE_BYTES)
            .then(|| Cut { bytes: resource.len(), sha256: format!("{:x}", Sha256::digest(&*resource)) });
        // Input can be a secret purely because of where it is typed, and a policy's reason quotes it after a colon.
        let is_all_secret = record.resource.starts_with(MASK);
        let unquoted = |reason: String| match reason.split_once(": ") {
            Some((why, _)) if is_all_secret => format!("{why}: {MASK}"),
            _ => reason,
        };
        let record = Record {
            action: shortened(&mask(&record.action), MAX_OTHER_BYTES),
            resource: shortened(&resource, MAX_RESOURCE_BYTES).into(),
            reason: record.reason.map(|reason| shortened(&mask(&unquoted(reason)), MAX_OTHER_BYTES)),
            line: record.line.map(|line| shortened(&mask(&line), MAX_RESOURCE_BYTES)),
            judged: record.judged.map(|mut judged| {
                let texts = [&mut judged.agent, &mut judged.cwd].into_iter();
                let texts = texts.chain(&mut judged.started_in).chain(&mut judged.objection);
                texts.for_each(|text| *text = shortened(&mask(text), MAX_OTHER_BYTES));
                judged
            }),
            ..record
        };
        let time = humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string();
        Self { version: FORMAT, seq: 0, time, session: session.to_owned(), record, cut, prev: String::new() }
    }

    /// The time is given to the second.
    pub fn date_and_time(&self) -> String {
        self.time.get(..19).unwrap_or(&self.time).replace('T', " ")
    }

    /// The resource, and all else that has no column of its own. It is not yet printable.
    pub fn details(&self) -> String {
        let Record { via, resource, reason, pane, request, line, times, .. } = &self.record;
        let notes = [
            self.cut.as_ref().map(|cut| format!("cut from {} bytes", cut.bytes)),
            line.as_ref().map(|line| format!("whole line: {line}")),
            pane.map(|pane| format!("pane {pane}")).filter(|pane| *pane != **resource),
            via.as_ref().map(|via| format!("through {via}")),
            request.map(|id| format!("request {id}")),
            times.map(|times| format!("{times} times so far")),
            reason.clone(),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        if notes.is_empty() { resource.to_string() } else { format!("{resource}  ({})", notes.join("; ")) }
    }

    /// Returns the line, with its line break, and its hash.
    pub(super) fn seal(&self) -> serde_json::Result<(String, String)> {
        let mut line = serde_json::to_string(self)?;
        line.pop();
        // JSON escapes only the C0 controls, and a terminal acts on the C1 ones too.
        if !line.is_ascii() || line.contains('\x7f') {
            let escaped = |c: char| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.to_string() };
            line = line.chars().map(escaped).collect();
        }
        let hash = format!("{:x}", Sha256::digest(&line));
        line.extend([HASH_FIELD, &hash, "\"}\n"]);
        Ok((line, hash))
    }

    /// Returns `None` if the line is not a record. The hash is returned only if it matches the line.
    pub(super) fn unseal(line: &[u8]) -> Option<(Self, Option<String>)> {
        let entry = serde_json::from_slice(line).ok()?;
        let (body, seal) = line.split_at(line.len().saturating_sub(HASH_FIELD.len() + HASH_DIGITS + 3));
        let hash = format!("{:x}", Sha256::digest(body));
        let is_intact = seal == [HASH_FIELD, &hash, "\"}\n"].concat().as_bytes();
        Some((entry, is_intact.then_some(hash)))
    }
}

fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}
