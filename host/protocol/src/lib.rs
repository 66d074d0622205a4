//! What is said on the socket: one JSON object a line, each way.
//!
//! A method has the name and parameters of the command that calls it, and both are generated from [`Request`].

mod authoring;
mod panes;
mod request;
mod schema;
pub mod stream;
mod watching;
pub mod wording;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use authoring::*;
pub use panes::*;
pub use request::*;
pub use schema::schema;
pub use watching::*;

use lockpane_base::error::Error;

/// This is several times what a command line can hold.
pub const MAX_LINE_BYTES: usize = 8 << 20;

/// A line from the caller. Calls on one connection are answered in order.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    /// Any value; it comes back in each response.
    #[serde(default)]
    pub id: Value,
    pub method: String,
    #[serde(default)]
    pub params: Value,
    /// For calls that wait: `{}` asks for bookmarks, and the latest one carries the call on under a new server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bookmark: Option<Value>,
    /// After this many seconds, no request on this connection waits for the person any longer. The first one counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patience: Option<f64>,
}

/// A line from the server. A call ends with one `result` or `error`; the others can come before it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Response {
    pub id: Value,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    Result(Value),
    Error(Error),
    /// One item of a stream.
    Item(Value),
    /// The call is waiting for the person to answer the approval with this id.
    Waiting(u64),
    /// Where the call has got to. A listener keeps its `after` at the last event's `seq`.
    Bookmark(Value),
}

/// The items of an `invoke` call. Bytes are in base64.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunItem {
    Stdout(String),
    Stderr(String),
    /// Send [`RunInput`] lines from now on.
    WantsStdin,
    /// For a launch: the arguments to put first, and the variables to set.
    Additions {
        args: Vec<String>,
        env: Vec<(String, String)>,
    },
    /// For a launch: write the program's command line in `script`, and become `command`, with only these variables.
    Confined {
        script: PathBuf,
        command: Vec<String>,
        env: Vec<(String, String)>,
    },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunInput {
    /// In base64; null at the end.
    pub stdin: Option<String>,
}

impl Call {
    pub fn of(request: &Request) -> serde_json::Result<Self> {
        serde_json::from_value(serde_json::to_value(request)?)
    }

    pub fn into_request(self) -> Result<Request, Error> {
        let params = if self.params.is_null() { Value::Object(Default::default()) } else { self.params };
        let method = lockpane_base::text::label(&self.method, 60);
        let tagged = Value::from_iter([("method", Value::String(self.method)), ("params", params)]);
        serde_path_to_error::deserialize(tagged).map_err(|error| match error.path().to_string().as_str() {
            "method" => Error::invalid(format!("there is no method `{method}`; `lockpane --help` lists them")),
            path => {
                let (path, why) = (
                    lockpane_base::text::label(path, 120),
                    lockpane_base::text::label(&error.inner().to_string(), 400),
                );
                Error::invalid(format!("{method}: {path}: {why}"))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_spells_out_and_shortens_the_name_of_an_unknown_parameter() {
        let name = "\x1b[2J\x7f".repeat(1000);
        let call: Call = serde_json::from_value(json!({ "method": "new-tab", "params": { &name: 1 } })).unwrap();
        let message = call.into_request().unwrap_err().message;
        assert!(message.starts_with("new-tab: params."), "{message:?}");
        assert!(!message.contains(char::is_control) && message.len() < name.len(), "{message:?}");
    }
}
