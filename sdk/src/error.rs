//! The one error type of every call to the host.

use std::fmt;

use crate::Ticket;

/// What calls to the host and handlers return. An error that a handler returns goes to the plugin's log.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call did nothing. Each text is a sentence fit to show to the person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// No grant covers the call, or a policy or the person refused it.
    Denied(String),
    /// The person is being asked. If this ticket's outcome is `Ok`, call again.
    Pending(Ticket),
    /// There is no such pane, file or the like.
    NotFound(String),
    /// An argument makes no sense.
    Invalid(String),
    /// A stated limit of size or number would be passed.
    Limit(String),
    /// Anything else.
    Failed(String),
}

impl Error {
    /// Wraps a message, or another library's error, so that a handler can return it.
    ///
    /// ```
    /// use lockpane_sdk::{Error, Result};
    ///
    /// fn port(text: &str) -> Result<u16> {
    ///     text.parse().map_err(Error::failed)
    /// }
    /// assert_eq!(port("x").unwrap_err().to_string(), "invalid digit found in string");
    /// ```
    pub fn failed(why: impl fmt::Display) -> Self {
        Self::Failed(why.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending(_) => f.write_str("waiting for the person to approve"),
            Self::Denied(text)
            | Self::NotFound(text)
            | Self::Invalid(text)
            | Self::Limit(text)
            | Self::Failed(text) => f.write_str(text),
        }
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}
