//! Make HTTP requests. Needs the `http` capability.
//!
//! ```no_run
//! use lockpane_sdk::http::{self, Request};
//!
//! # async fn example() -> lockpane_sdk::Result {
//! let request = Request::new("POST", "https://example.com/hook").json(&["pane", "blocked"])?;
//! let reply = http::send(&request).await?.text().await?;
//! # Ok(()) }
//! ```

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::host::http as host;
use crate::ticket::{source, ticket};
use crate::{Error, Result, Stream, task};

pub use host::Request;

const DEFAULT_TIMEOUT_MILLISECONDS: u32 = 10_000;

/// For a body that is read whole.
const MAX_BODY_BYTES: usize = 8 << 20;

impl Request {
    /// One with no headers or body, that gives up after ten seconds.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self {
            method: method.into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout_milliseconds: Some(DEFAULT_TIMEOUT_MILLISECONDS),
        }
    }

    /// For the whole exchange, and at most 2 minutes. With `None` it lasts until the server is silent for that long.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout_milliseconds: timeout.map(|time| time.as_millis().try_into().unwrap_or(u32::MAX)), ..self }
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
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// As it arrives. Dropping it ends the exchange.
    pub body: Stream<Vec<u8>>,
}

impl Response {
    /// The first header with this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The whole body, of at most 8 MiB.
    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        self.body.read_to_end(MAX_BODY_BYTES).await
    }

    /// The whole body. One that is not UTF-8 gives [`Error::Invalid`].
    pub async fn text(self) -> Result<String> {
        String::from_utf8(self.bytes().await?)
            .map_err(|_| Error::Invalid("the body is not UTF-8 text; read it as bytes".into()))
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        Ok(serde_json::from_slice(&self.bytes().await?)?)
    }
}

/// The response comes with its headers, before the body has been read. A plugin may have 8 exchanges under way.
pub async fn send(request: &Request) -> Result<Response> {
    let host::Response { status, headers, body } = ticket!(task::once_allowed(|| host::send(request)).await).await?;
    Ok(Response { status, headers, body: Stream::new(source!(body)) })
}
