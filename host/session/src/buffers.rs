//! What the person has copied, kept for every client and across detaching.

use std::sync::Arc;

use super::Session;

/// The oldest go first, past either limit. The latest always stays.
const MAX_BUFFERS: usize = 50;
const MAX_BUFFER_BYTES: usize = 16 << 20;

impl Session {
    /// Latest first.
    pub fn paste_buffers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.buffers.iter()
    }

    pub fn add_paste_buffer(&mut self, text: Arc<str>) {
        let mut bytes = text.len();
        self.buffers.retain(|old| {
            bytes += old.len();
            *old != text && bytes <= MAX_BUFFER_BYTES
        });
        self.buffers.truncate(MAX_BUFFERS - 1);
        self.buffers.push_front(text);
    }
}
