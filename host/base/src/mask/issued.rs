//! The tokens of over a hundred services, by the exact forms that the `redact-secret` crate keeps up with.

use std::sync::LazyLock;

use redact_secret::{BuiltInRegistry, DefaultPolicy, DetectionSelection};

use super::Found;

/// These detectors go by context and not by form. The other rules in `mask` do that already, and also understand
/// commands and unfinished text.
const BY_CONTEXT: [&str; 4] = ["private-key", "bearer-token", "connection-string", "generic-token"];

/// No token is shorter, so most text never reaches the detectors, and most sessions never set them up.
const MIN_TOKEN_BYTES: usize = 20;

/// The longest prefix that is left in view to say what kind of token was used.
const MAX_PREFIX_BYTES: usize = 26;

static DETECTORS: LazyLock<BuiltInRegistry> = LazyLock::new(|| {
    let all = BuiltInRegistry::with_built_in().expect("the crate's own detectors are valid");
    all.with_detection(&DetectionSelection::exclude(BY_CONTEXT)).expect("the pinned version has these detectors")
});

/// `found` must be in order.
pub fn find(text: &str, found: &mut Found) {
    let is_in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=~".contains(byte);
    let is_candidate = |word: &[u8]| {
        word.len() >= MIN_TOKEN_BYTES && word.iter().skip(1).any(|it| it.is_ascii_digit() || it.is_ascii_uppercase())
    };
    if !text.as_bytes().split(|byte| !is_in_token(byte)).any(is_candidate) {
        return;
    }
    // The scanner refuses a text with tens of thousands of tokens in it, and such a text is better hidden whole.
    let Ok(tokens) = DETECTORS.scan(text, &DefaultPolicy) else { return found.push(0..text.len()) };
    let is_new = |token: &std::ops::Range<usize>| {
        let covering = found.get(found.partition_point(|secret| secret.end < token.end));
        covering.is_none_or(|secret| secret.start > token.start + MAX_PREFIX_BYTES.min(token.len() / 2))
    };
    let new: Found = tokens.iter().map(|token| token.range().start()..token.range().end()).filter(is_new).collect();
    found.extend(new);
}
