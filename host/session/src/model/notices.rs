//! What the session has to tell the people attached to it.

use crate::PaneId;
use lockpane_base::text::label;
use std::collections::BTreeMap;
use std::sync::Arc;

/// This fills a few lines on a narrow screen.
const MAX_NOTICE_CHARS: usize = 400;

/// Something for one client to pass on or act upon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Notice(Notice),
    Bell,
    /// A pane's OSC 52 write.
    Clipboard {
        selection: String,
        base64: String,
    },
    /// A plugin has put this text on the clipboard.
    Copied {
        plugin: String,
        text: Arc<str>,
    },
    Detach,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The text is already safe to draw.
    pub text: String,
    /// The notice is not shown to someone who is looking at this pane.
    pub pane: Option<PaneId>,
}

impl Notice {
    pub fn new(text: &str) -> Self {
        Self { text: label(text, MAX_NOTICE_CHARS), pane: None }
    }

    pub fn about(pane: PaneId, text: &str) -> Self {
        Self { pane: Some(pane), ..Self::new(text) }
    }
}

/// The things that stay wrong until the person mends them, such as a mistake in the config file. Each has a key.
#[derive(Default)]
pub struct Problems(BTreeMap<String, String>);

impl Problems {
    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.under("")
    }

    /// Returns those whose keys start with `prefix`.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key.starts_with(prefix)).map(|(_, text)| text.as_str())
    }

    /// Returns whether anything has changed.
    pub(crate) fn set(&mut self, key: &str, problem: Option<&str>) -> bool {
        match problem.map(|text| label(text, MAX_NOTICE_CHARS)) {
            Some(text) => self.0.insert(key.to_owned(), text.clone()) != Some(text),
            None => self.0.remove(key).is_some(),
        }
    }
}
