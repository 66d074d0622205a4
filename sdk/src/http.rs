//! Make HTTP requests. Needs the `http` capability.
//!
//! ```no_run
//! use lockpane_sdk::http::{self, Request};
//!
//! let request = Request::new("POST", "https://example.com/hook").json(&["pane", "blocked"])?;
//! let ticket = http::send(&request)?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```
//!
//! The answer arrives at [`Plugin::on_outcome`](crate::Plugin::on_outcome); read it with [`Response::parse`].

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::bindings::host::http as host;

pub use host::{Request, send};

const DEFAULT_TIMEOUT_MILLISECONDS: u32 = 10_000;

impl Request {
    /// One with no headers or body, that gives up after ten seconds.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout_milliseconds: DEFAULT_TIMEOUT_MILLISECONDS,
        }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body, as it is.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets the body and its content type.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(Self { body: serde_json::to_vec(body)?, ..self.header("content-type", "application/json") })
    }
}

/// Any status is a response; redirects are not followed.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// As text.
    pub body: String,
}

impl Response {
    /// Reads the outcome of the ticket from [`send`].
    pub fn parse(outcome: &str) -> Result<Self> {
        Ok(serde_json::from_str(outcome)?)
    }
}
