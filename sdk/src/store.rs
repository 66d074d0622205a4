//! A private key-value store that outlives the instance and the session. Values are kept as JSON.
//!
//! ```no_run
//! use lockpane_sdk::store;
//!
//! let starts: u32 = store::get("starts")?.unwrap_or(0);
//! store::set("starts", &(starts + 1))?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::bindings::host::store as host;

pub use host::{delete, get as get_bytes, keys, set as set_bytes};

/// `None` if the key has never been set. A value that is not a `T` gives [`Error::Invalid`](crate::Error::Invalid), so
/// give a field that a later version adds `#[serde(default)]`.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    Ok(get_bytes(key)?.map(|bytes| serde_json::from_slice(&bytes)).transpose()?)
}

/// Past the quota this gives [`Error::Limit`](crate::Error::Limit) and keeps the old value.
pub fn set(key: &str, value: &impl Serialize) -> Result {
    set_bytes(key, &serde_json::to_vec(value)?)
}
