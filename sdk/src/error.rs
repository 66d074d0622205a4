//! The one error type of every call to the host.

use std::fmt;

use crate::{Cause, Denial};

/// What calls to the host and handlers return. An error that a handler returns goes to the plugin's log.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call did nothing. Each text is a sentence to show to the person, and may be reworded in any release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// No grant covers the call, or a policy or the person refused it. Its `cause` says which.
    Denied(Denial),
    /// The person is being asked. [`task::once_allowed`](crate::task::once_allowed) waits, and calls again.
    Pending(u64),
    /// There is no such pane, file or the like.
    NotFound(String),
    /// The program to be started is not on the session's `PATH`.
    NotInstalled(String),
    /// An argument makes no sense.
    Invalid(String),
    /// A stated limit of size or number would be passed.
    Limit(String),
    TimedOut(String),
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

    /// A refusal of the plugin's own.
    pub fn denied(why: impl fmt::Display) -> Self {
        Self::Denied(Denial { cause: Cause::Other, message: why.to_string() })
    }

    /// Who or what said no, if this is a refusal.
    pub fn cause(&self) -> Option<Cause> {
        if let Self::Denied(denial) = self { Some(denial.cause) } else { None }
    }

    /// The same kind of error, with `context` and a colon before its message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        match &mut self {
            Self::Pending(_) => {}
            Self::Denied(Denial { message: text, .. })
            | Self::NotFound(text)
            | Self::NotInstalled(text)
            | Self::Invalid(text)
            | Self::Limit(text)
            | Self::TimedOut(text)
            | Self::Failed(text) => *text = format!("{context}: {text}"),
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending(_) => f.write_str("waiting for the person to approve"),
            Self::Denied(Denial { message: text, .. })
            | Self::NotFound(text)
            | Self::NotInstalled(text)
            | Self::Invalid(text)
            | Self::Limit(text)
            | Self::TimedOut(text)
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
