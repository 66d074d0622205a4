//! What the person has copied, kept for every client and across detaching.

use std::collections::VecDeque;
use std::sync::Arc;

/// Past either limit the oldest buffers are dropped, but the latest one always stays.
const MAX_BUFFERS: usize = 50;
const MAX_BUFFER_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct PasteBuffers(VecDeque<Arc<str>>);

impl PasteBuffers {
    /// The latest comes first.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter()
    }

    pub fn add(&mut self, text: Arc<str>) {
        let mut bytes = text.len();
        self.0.retain(|old| {
            bytes += old.len();
            *old != text && bytes <= MAX_BUFFER_BYTES
        });
        self.0.truncate(MAX_BUFFERS - 1);
        self.0.push_front(text);
    }
}
