//! Finds the fields of what an agent sends to a hook.

use serde_json::Value;

use super::call::{MAX_PATH_BYTES, Operation, ToolCall};

/// Parsed, a value takes many times the room of its text.
const MAX_VALUES: usize = 120_000;

/// What a hook is sent. The agents spell its fields in several ways, and one sends two spellings at once.
pub struct Payload(Value);

impl Payload {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        check_value_count(bytes)?;
        serde_json::from_slice(bytes).map(Self).map_err(|error| not_a_call(&error.to_string()))
    }

    pub fn has(&self, field: &str) -> bool {
        self.0.get(field).is_some()
    }

    pub fn conversation(&self) -> Option<&str> {
        self.text(&["/session_id", "/sessionId", "/sessionContext/rootSessionId"])
    }

    pub fn prompt(&self) -> Option<&str> {
        self.text(&["/prompt"])
    }

    /// Whether it says that the conversation has only just been made, and so holds nothing to come back to.
    pub fn is_new(&self) -> bool {
        matches!(self.text(&["/source"]), Some("startup" | "new" | "clear"))
    }

    /// Returns a read of each file that the agent has put in a prompt, under a line that starts with `heading`.
    pub fn attached(&self, heading: &str) -> Result<Vec<Operation>, String> {
        let lines = self.prompt().unwrap_or_default().lines();
        let call = ToolCall { name: String::new(), input: Value::Null, cwd: self.cwd(), id: None, is_cut: false };
        call.on_files("read", lines.filter_map(|line| line.strip_prefix(heading)?.strip_suffix(':')))
    }

    pub fn into_call(mut self) -> Result<ToolCall, String> {
        let name = self.text(&["/tool_name", "/toolName", "/tool_call/name"]).map(String::from);
        let name = name.ok_or_else(|| not_a_call("it has no `tool_name`"))?;
        let inputs = ["/tool_input", "/toolInput", "/toolArgs", "/tool_call/input"];
        let input = inputs.iter().find_map(|field| self.0.pointer_mut(field).map(Value::take));
        let input = unpacked(input.ok_or_else(|| not_a_call("it has no `tool_input`"))?)?;
        if !self.0["cwd"].is_null() && self.cwd().is_none() {
            return Err(not_a_call("its `cwd` is not text"));
        }
        let (id, is_cut) = (self.text(&["/toolUseId"]).map(String::from), self.0["toolInputTruncated"] == true);
        let call = ToolCall { name, input, cwd: self.cwd(), id, is_cut };
        match call.name.len().max(call.cwd.as_ref().map_or(0, String::len)) > MAX_PATH_BYTES {
            true => Err(format!("the tool's name or folder is over the limit of {MAX_PATH_BYTES} bytes")),
            false => Ok(call),
        }
    }

    fn cwd(&self) -> Option<String> {
        self.text(&["/cwd", "/workspaceRoots/0"]).map(String::from)
    }

    fn text(&self, fields: &[&str]) -> Option<&str> {
        fields.iter().find_map(|field| self.0.pointer(field)?.as_str())
    }
}

fn not_a_call(why: &str) -> String {
    format!("the hook's input is not a tool call: {why:.300}")
}

/// Some agents send the arguments as JSON inside a string, and null for none.
pub fn unpacked(input: Value) -> Result<Value, String> {
    match &input {
        Value::Null => Ok(Value::Object(Default::default())),
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            check_value_count(text.as_bytes()).map(|()| serde_json::from_str(text).ok()).map(|it| it.unwrap_or(input))
        }
        _ => Ok(input),
    }
}

/// Counts without parsing, by the marks that come before a value.
fn check_value_count(json: &[u8]) -> Result<(), String> {
    let (mut values, mut is_quoted, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b',' | b'[' | b'{' if !is_quoted => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES { Err(format!("the call is over the limit of {MAX_VALUES} values")) } else { Ok(()) }
}
