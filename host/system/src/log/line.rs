//! One line of a log: time, level, layer, trace and message.

use std::fmt;

use serde::Serialize;

use super::queue::Entry;
use crate::config::{Layer, Level};
use lockpane_base::mask::mask;
use lockpane_base::text::printable;

/// The rest of a longer message is dropped.
const MAX_MESSAGE_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
    /// RFC 3339 in UTC, so it sorts as text.
    pub time: String,
    pub level: Level,
    pub layer: Layer,
    pub trace: Option<String>,
    pub message: String,
}

impl From<Entry> for Line {
    fn from(Entry { time, level, layer, trace, message }: Entry) -> Self {
        // The message is masked before it is cut, because half a secret may not look like one.
        let message = mask(&message);
        let kept = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let message = format!("{}{}", printable(kept.trim_end()), if kept.len() < message.len() { "…" } else { "" });
        let time = humantime::format_rfc3339_micros(time).to_string();
        Self { time, level, layer, trace: trace.is_some().then(|| trace.to_string()), message }
    }
}

impl Line {
    #[cfg(test)]
    pub(super) fn now(level: Level, layer: Layer, trace: super::Trace, message: &str) -> Self {
        Entry { time: std::time::SystemTime::now(), level, layer, trace, message: message.into() }.into()
    }

    /// Parses a line of a log file. The keeper and panics write plain text, which becomes a warning dated `later`.
    pub fn read(text: &str, later: &str) -> Self {
        let (time, mut rest) = match text.split_once(' ') {
            Some((time, rest)) if humantime::parse_rfc3339(time).is_ok() => (time, rest),
            _ => (later, text),
        };
        let whole = rest;
        let mut word = || {
            let (word, after) = rest.trim_start().split_once(' ')?;
            rest = after;
            Some(word)
        };
        let mut columns = || Some((word()?.parse().ok()?, word()?.parse().ok()?, word()?));
        let (level, layer, trace, message) = match columns() {
            Some((level, layer, trace)) => (level, layer, Some(trace).filter(|&id| id != "-"), rest.trim_start()),
            None => (Level::Warn, Layer::Server, None, whole),
        };
        let [time, message] = [time, message].map(|text| printable(text).into_owned());
        Self { time, level, layer, trace: trace.map(|id| printable(id).into()), message }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { time, level, layer, trace, message } = self;
        write!(f, "{time} {level:5} {layer:9} {:8} {message}", trace.as_deref().unwrap_or("-"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Trace;

    #[test]
    fn a_line_is_one_line_without_its_secrets_and_reads_back() {
        for trace in [Trace::NONE, Trace::begin()] {
            let line = Line::now(Level::Info, Layer::Gate, trace, "a\n2030 \x1b[2J API_TOKEN=hunter2hunter2");
            assert_eq!(line.message, "a\\n2030 \\e[2J API_TOKEN=[masked]");
            assert_eq!(Line::read(&line.to_string(), ""), line);
        }
        let long = Line::now(Level::Info, Layer::Gate, Trace::NONE, &"é".repeat(MAX_MESSAGE_BYTES));
        assert_eq!(long.message, "é".repeat(MAX_MESSAGE_BYTES / 2) + "…");
    }

    #[test]
    fn a_panic_keeps_its_words_and_its_place() {
        let line = Line::read("thread 'main' panicked at a.rs", "2030-01-01T00:00:00Z");
        assert_eq!(line.to_string(), "2030-01-01T00:00:00Z warn  server    -        thread 'main' panicked at a.rs");
    }
}
