//! The protocol's versions, and what differs between them. No I/O.
//!
//! Up to 2025-11-25 a client agrees on a version once, with `initialize`. From 2026-07-28 there is no such opening,
//! and each request names its version in `_meta`.

use serde_json::{Value, json};

use super::message::Fault;

const PER_REQUEST: &str = "2026-07-28";

/// Newest first.
const AGREED_ONCE: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// The next version took them out.
const LAST_WITH_BATCHES: &str = "2025-03-26";

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    AgreedOnce,
    PerRequest,
}

impl Era {
    /// Which of them a request belongs to.
    pub fn of(method: &str, params: &Value) -> Result<Self, Fault> {
        let meta = &params["_meta"];
        let is_new_method = matches!(method, "server/discover" | "subscriptions/listen");
        let lacks = |key| Err(Fault::bad_params(format!("`_meta` lacks `{key}`")));
        match meta[VERSION_KEY].as_str() {
            _ if method == "initialize" => Ok(Self::AgreedOnce),
            Some(PER_REQUEST) if meta[CAPABILITIES_KEY].is_object() => Ok(Self::PerRequest),
            Some(PER_REQUEST) => lacks(CAPABILITIES_KEY),
            Some(version) if AGREED_ONCE.contains(&version) && !is_new_method => Ok(Self::AgreedOnce),
            Some(version) => Err(Fault::unsupported_version(version, all())),
            None if is_new_method || meta[CAPABILITIES_KEY].is_object() => lacks(VERSION_KEY),
            None => Ok(Self::AgreedOnce),
        }
    }

    /// Adds what every result has in this era.
    pub fn complete(self, mut result: Value) -> Value {
        if self == Self::PerRequest {
            (result["resultType"], result["_meta"][SERVER_KEY]) = (json!("complete"), server());
        }
        result
    }

    /// Says that a result is for this client alone, and may be out of date at once, since grants change.
    pub fn uncached(self, mut result: Value) -> Value {
        if self == Self::PerRequest {
            (result["ttlMs"], result["cacheScope"]) = (json!(0), json!("private"));
        }
        result
    }
}

pub fn all() -> Vec<&'static str> {
    [&[PER_REQUEST], &AGREED_ONCE[..]].concat()
}

/// The answer to `initialize`.
pub fn agree_on(wanted: &Value) -> &'static str {
    AGREED_ONCE.into_iter().find(|version| wanted == version).unwrap_or(AGREED_ONCE[0])
}

pub fn has_batches(version: &str) -> bool {
    version <= LAST_WITH_BATCHES
}

pub fn server() -> Value {
    json!({ "name": "lockpane", "version": env!("CARGO_PKG_VERSION") })
}
