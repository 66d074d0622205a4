//! `[plugins.autofix]` in the person's config.

use std::num::NonZeroU32;

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub indicator: bool,
    pub auto_suggest: bool,
    pub timeout_seconds: NonZeroU32,
}

impl Default for Settings {
    fn default() -> Self {
        // An agent may look around before it answers, and wait for the person's yes to do so.
        Self { indicator: true, auto_suggest: false, timeout_seconds: NonZeroU32::new(300).unwrap() }
    }
}

impl Settings {
    /// A mistake leaves the last good settings in force, but never the one that sends things unasked.
    pub fn reloaded(self) -> Self {
        lockpane_sdk::config::load().unwrap_or(Self { auto_suggest: false, ..self })
    }
}
