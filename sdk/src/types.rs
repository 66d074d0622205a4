//! Conveniences for the types that every interface shares.

use crate::{Caller, Identity, Part, Tone};

impl Caller {
    pub fn is_person(&self) -> bool {
        self.identity() == Identity::Person
    }

    /// Whether it is the plugin of this name, and not a program that the plugin started.
    pub fn is_plugin(&self, name: &str) -> bool {
        matches!(self.identity(), Identity::Plugin(plugin) if plugin == name)
    }
}

impl Part {
    pub fn new(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, Tone::Plain)
    }
}
