//! How an agent's input box looked before a draft was begun. Many show a hint there, which cannot be told from a
//! draft by its text, and the keys do not say how much an editing key has erased.

use std::hash::{DefaultHasher, Hash, Hasher};

use lockpane_term::{Line, Terminal};

pub(crate) struct EmptyBox {
    look: u64,
    /// Until the draft has been seen there, the cursor may be somewhere other than in the box.
    has_shown_draft: bool,
}

impl EmptyBox {
    pub fn as_on(terminal: &Terminal) -> Self {
        Self { look: look(terminal), has_shown_draft: false }
    }

    /// Call this before each further key.
    pub fn watch(&mut self, terminal: &Terminal) {
        self.has_shown_draft = self.has_shown_draft || look(terminal) != self.look;
    }

    pub fn is_back_on(&self, terminal: &Terminal) -> bool {
        self.has_shown_draft && look(terminal) == self.look
    }
}

/// A digest of the cursor's column, its row and the row below.
fn look(terminal: &Terminal) -> u64 {
    let (cursor, mut hasher) = (terminal.cursor(), DefaultHasher::new());
    cursor.col.hash(&mut hasher);
    for row in (cursor.row..terminal.size().rows).take(2) {
        terminal.line_text(Line(terminal.screen_top().0 + u64::from(row))).hash(&mut hasher);
    }
    hasher.finish()
}
