//! The one shape in which a request fails, whether it came from a key, the socket or a plugin.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, schemars::JsonSchema)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Names the cause and, where there is one, the next step.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Denied,
    NotFound,
    Invalid,
    Limit,
    TimedOut,
    #[serde(other)]
    Failed,
}

impl Error {
    pub fn denied(message: impl Into<String>) -> Self {
        Self { code: Code::Denied, message: message.into() }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self { code: Code::NotFound, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self { code: Code::Invalid, message: message.into() }
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self { code: Code::Limit, message: message.into() }
    }

    pub fn timed_out(message: impl Into<String>) -> Self {
        Self { code: Code::TimedOut, message: message.into() }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { code: Code::Failed, message: message.into() }
    }
}
