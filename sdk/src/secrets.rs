//! Get the tokens that the person gives to this plugin, and find or hide secrets in a text.
//!
//! [`get`] and [`forget`] need the `secrets` capability. [`mask`] and [`find`] need none, and take under 1 MiB of text.
//! They go by shape and by name, so a secret that has neither is not found.

use std::ops::Range;

use crate::bindings::host::{runtime, secrets as host};
use crate::ticket::ticket;
use crate::{Result, task};

pub use host::forget;

/// If the person has not given it yet, they are asked, and this waits until they do or decline.
pub async fn get(name: &str) -> Result<String> {
    ticket!(task::once_allowed(|| host::get(name)).await).await
}

/// The text with `[masked]` in place of each secret. Mask before cutting a text: half a secret has no shape.
pub fn mask(text: &str) -> String {
    runtime::mask_secrets(text)
}

/// Where the secrets are, in bytes: in order and apart.
pub fn find(text: &str) -> Vec<Range<usize>> {
    runtime::find_secrets(text).into_iter().map(|(start, end)| start as usize..end as usize).collect()
}
