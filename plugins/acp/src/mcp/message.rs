//! JSON-RPC 2.0 as MCP uses it: one object a line, with no batches. No I/O.

use serde_json::{Value, json};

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
    /// A response. This server asks nothing.
    Ignored,
}

#[derive(Debug, PartialEq)]
pub struct Fault {
    code: i32,
    message: String,
}

impl Message {
    /// `params` is always an object. A fault comes with the id to answer under.
    pub fn parse(line: &[u8]) -> Result<Self, (Value, Fault)> {
        let not_json = |error| (Value::Null, Fault { code: -32700, message: format!("that is not JSON: {error}") });
        let Value::Object(mut fields) = serde_json::from_slice(line).map_err(not_json)? else {
            return Err((Value::Null, Fault::bad_request("send one JSON object a line, and no batches")));
        };
        let params = fields.remove("params").filter(Value::is_object).unwrap_or(json!({}));
        match (fields.remove("id"), fields.remove("method")) {
            (_, None) if fields.contains_key("result") || fields.contains_key("error") => Ok(Self::Ignored),
            (None, Some(Value::String(method))) => Ok(Self::Notification { method, params }),
            (Some(id @ (Value::String(_) | Value::Number(_))), method) => match method {
                Some(Value::String(method)) => Ok(Self::Request { id, method, params }),
                _ => Err((id, Fault::bad_request("a request needs a method"))),
            },
            _ => Err((Value::Null, Fault::bad_request("a request needs a method, and a string or number as its id"))),
        }
    }
}

pub fn result(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

impl Fault {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self { code: -32600, message: message.into() }
    }

    pub fn too_long(limit: usize) -> Self {
        Self::bad_request(format!("a message is limited to {} KiB", limit >> 10))
    }

    pub fn no_method(method: &str) -> Self {
        Self { code: -32601, message: format!("there is no method `{method:.80}`; this server has only tools") }
    }

    pub fn bad_params(message: String) -> Self {
        Self { code: -32602, message }
    }

    pub fn reply(self, id: &Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": id, "error": { "code": self.code, "message": self.message } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_message_gets_the_standard_code_under_its_id_if_it_has_one() {
        let cases: [(&[u8], Value, i32); 6] = [
            (b"hello", Value::Null, -32700),
            (b"\"\xff\"", Value::Null, -32700),
            (br#"[{"id": 1, "method": "ping"}]"#, Value::Null, -32600),
            (br#"{"id": null, "method": "ping"}"#, Value::Null, -32600),
            (br#"{"id": "a", "method": 5}"#, json!("a"), -32600),
            (br#"{"id": 2}"#, json!(2), -32600),
        ];
        for (line, id, code) in cases {
            let (its_id, fault) = Message::parse(line).unwrap_err();
            assert_eq!((its_id, fault.code), (id, code), "{}", line.escape_ascii());
        }
        assert_eq!(Message::parse(br#"{"id": 1, "result": {}}"#), Ok(Message::Ignored));
    }
}
