//! Find and hide keys, tokens and passwords, as the audit log does. Needs no capability.
//!
//! It goes by shape and by name, so a secret that has neither is not found. One call takes under 1 MiB of text.

use std::ops::Range;

use crate::bindings::host::runtime;

/// The text with `[masked]` in place of each secret. Mask before cutting a text: half a secret has no shape.
pub fn mask(text: &str) -> String {
    runtime::mask_secrets(text)
}

/// Where the secrets are, in bytes: in order and apart.
pub fn find(text: &str) -> Vec<Range<usize>> {
    runtime::find_secrets(text).into_iter().map(|(start, end)| start as usize..end as usize).collect()
}
