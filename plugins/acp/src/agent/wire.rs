//! Cuts an agent's output into JSON-RPC messages. No I/O happens here.
//!
//! Invariant: whatever the agent prints, what is held and parsed stays within the plugin's memory.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::text::brief;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// A parsed value takes many times the room of a short one's text.
const MAX_VALUES: usize = 50_000;

/// Enough of a message that is too big to tell what it was for.
const KEPT_HEAD_BYTES: usize = 2 << 10;

#[derive(Debug, PartialEq)]
pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    Response {
        id: Value,
        outcome: Result<Value, Value>,
    },
    /// How a line that is not JSON-RPC starts.
    Junk(String),
    TooBig(Head),
}

/// What could be read from the start of a message.
#[derive(Debug, Default, PartialEq)]
pub struct Head {
    pub id: Option<Value>,
    pub method: Option<String>,
    pub text: String,
}

#[derive(Default)]
pub struct Decoder {
    line: Vec<u8>,
    /// The rest of this line is being thrown away.
    is_skipping: bool,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Message> {
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !self.is_skipping {
                self.line.extend(piece);
            }
            if self.line.len() > MAX_MESSAGE_BYTES {
                messages.push(too_big(&std::mem::take(&mut self.line)));
                self.is_skipping = true;
            }
            if piece.ends_with(b"\n") {
                messages.extend(parse(&std::mem::take(&mut self.line)));
                self.is_skipping = false;
            }
        }
        messages
    }
}

fn parse(line: &[u8]) -> Option<Message> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return None;
    }
    if count_values(line) > MAX_VALUES {
        return Some(too_big(line));
    }
    let text = String::from_utf8_lossy(line);
    let junk = || Message::Junk(brief(&text, 200));
    let Ok(Value::Object(mut fields)) = serde_json::from_str(&text) else { return Some(junk()) };
    let mut take = |key| fields.remove(key);
    Some(match (take("id"), take("method"), take("params").unwrap_or_default()) {
        (Some(id), Some(Value::String(method)), params) => Message::Request { id, method, params },
        (None, Some(Value::String(method)), params) => Message::Notification { method, params },
        (Some(id), None, _) => match (take("error").filter(|error| !error.is_null()), take("result")) {
            (Some(error), _) => Message::Response { id, outcome: Err(error) },
            (None, Some(result)) => Message::Response { id, outcome: Ok(result) },
            (None, None) => junk(),
        },
        _ => junk(),
    })
}

fn count_values(line: &[u8]) -> usize {
    let (mut count, mut is_quoted, mut is_escaped) = (0, false, false);
    for byte in line {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_quoted,
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

fn too_big(line: &[u8]) -> Message {
    let text = String::from_utf8_lossy(&line[..line.len().min(KEPT_HEAD_BYTES)]).into_owned();
    let mut head = Head::default();
    // It is cut short, so this always fails, having noted what came before the cut.
    serde_json::Deserializer::from_str(&text).deserialize_map(&mut head).ok();
    Message::TooBig(Head { text, ..head })
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "id" => self.id = Some(fields.next_value()?),
                "method" => self.method = Some(fields.next_value()?),
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_are_the_same_wherever_the_output_is_cut() {
        let output = "\u{feff}{\"id\":1,\"result\":null}\r\n\nUpdating…\n[1]\n{\"id\":2}\n{\"method\":\"é\"}\n";
        let expected = [
            Message::Response { id: json!(1), outcome: Ok(Value::Null) },
            Message::Junk("Updating…".into()),
            Message::Junk("[1]".into()),
            Message::Junk("{\"id\":2}".into()),
            Message::Notification { method: "é".into(), params: Value::Null },
        ];
        for size in 1..output.len() {
            let mut decoder = Decoder::default();
            let messages: Vec<_> = output.as_bytes().chunks(size).flat_map(|bytes| decoder.feed(bytes)).collect();
            assert_eq!(messages, expected, "cut every {size} bytes");
        }
    }

    #[test]
    fn a_message_that_is_too_big_is_named_once_and_the_next_is_read() {
        let long = format!("\"{}\"", "x".repeat(3 * MAX_MESSAGE_BYTES));
        for params in [long, format!("[{}0]", "0,".repeat(MAX_VALUES))] {
            let output = format!("{{\"id\":7,\"method\":\"m\",\"params\":{params}}}\n{{\"method\":\"next\"}}\n");
            let mut decoder = Decoder::default();
            let messages: Vec<_> = output.as_bytes().chunks(64 << 10).flat_map(|bytes| decoder.feed(bytes)).collect();
            let [Message::TooBig(head), Message::Notification { .. }] = &messages[..] else { panic!("{messages:?}") };
            assert_eq!((&head.id, head.method.as_deref()), (&Some(json!(7)), Some("m")));
        }
    }
}
