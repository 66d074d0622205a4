//! The one shape in which a request fails, whether it came from a key, the socket or a plugin.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, schemars::JsonSchema)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Names the cause and, where there is one, the next step.
    pub message: String,
    /// Plugins are told this, so that none has to read the message. It is no part of the socket's protocol.
    #[serde(skip)]
    pub cause: Option<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotGranted,
    /// A policy plugin, or the machine's policy, denied it.
    Policy,
    Person,
    Unanswered,
    Withdrawn,
    /// What was not found is a program.
    NotInstalled,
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
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), cause: None }
    }

    pub fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// The request ended undecided.
    pub fn withdrawn(message: impl Into<String>) -> Self {
        Self::denied(message).because(Cause::Withdrawn)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(Code::Denied, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::Invalid, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(Code::Limit, message)
    }

    pub fn timed_out(message: impl Into<String>) -> Self {
        Self::new(Code::TimedOut, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Code::Failed, message)
    }
}
