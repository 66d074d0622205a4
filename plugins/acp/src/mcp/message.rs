//! JSON-RPC 2.0 as MCP uses it: one message, or one batch of them, a line. No I/O.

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
    data: Option<Box<Value>>,
}

impl Message {
    /// `params` is always an object. A fault comes with the id to answer under.
    pub fn parse(message: Value) -> Result<Self, (Value, Fault)> {
        let Value::Object(mut fields) = message else {
            return Err((Value::Null, Fault::bad_request("a message is a JSON object")));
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
    fn new(code: i32, message: String) -> Self {
        Self { code, message, data: None }
    }

    pub fn not_json(error: &serde_json::Error) -> Self {
        Self::new(-32700, format!("that is not JSON: {error}"))
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(-32600, message.into())
    }

    pub fn too_long(limit: usize) -> Self {
        Self::bad_request(format!("a message is limited to {} KiB", limit >> 10))
    }

    pub fn no_method(method: &str) -> Self {
        Self::new(-32601, format!("there is no method `{method:.80}`; this server has only tools"))
    }

    pub fn bad_params(message: String) -> Self {
        Self::new(-32602, message)
    }

    pub fn unsupported_version(requested: &str, supported: Vec<&str>) -> Self {
        let data = Some(Box::new(json!({ "supported": supported, "requested": requested })));
        Self { data, ..Self::new(-32022, "that version of the protocol is not supported".into()) }
    }

    pub fn reply(self, id: &Value) -> Value {
        let mut error = json!({ "code": self.code, "message": self.message });
        if let Some(data) = self.data {
            error["data"] = *data;
        }
        json!({ "jsonrpc": "2.0", "id": id, "error": error })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_message_gets_the_standard_code_under_its_id_if_it_has_one() {
        let cases = [
            (json!([{ "id": 1, "method": "ping" }]), Value::Null),
            (json!({ "id": null, "method": "ping" }), Value::Null),
            (json!({ "id": "a", "method": 5 }), json!("a")),
            (json!({ "id": 2 }), json!(2)),
        ];
        for (message, id) in cases {
            let (its_id, fault) = Message::parse(message.clone()).unwrap_err();
            assert_eq!((its_id, fault.code), (id, -32600), "{message}");
        }
        assert_eq!(Message::parse(json!({ "id": 1, "result": {} })), Ok(Message::Ignored));
    }
}
