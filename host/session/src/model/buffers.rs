//! What the person has copied, kept for every client and across detaching.

use std::collections::VecDeque;
use std::sync::Arc;

/// Past either limit the oldest buffers are dropped, but the latest one always stays.
const MAX_BUFFERS: usize = 50;
const MAX_BUFFER_BYTES: usize = 16 << 20;

/// Past this, a plugin's copy takes the place of the oldest such copy, and not of one of the person's.
const MAX_FROM_PLUGINS: usize = 10;

#[derive(Default)]
pub struct PasteBuffers(VecDeque<Buffer>);

struct Buffer {
    text: Arc<str>,
    is_from_plugin: bool,
}

impl PasteBuffers {
    /// The latest comes first.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter().map(|buffer| &buffer.text)
    }

    pub fn add(&mut self, text: Arc<str>) {
        self.push(Buffer { text, is_from_plugin: false });
    }

    pub(crate) fn add_from_plugin(&mut self, text: Arc<str>) {
        let mut count = 0;
        self.0.retain(|old| {
            count += usize::from(old.is_from_plugin);
            !old.is_from_plugin || count < MAX_FROM_PLUGINS
        });
        self.push(Buffer { text, is_from_plugin: true });
    }

    fn push(&mut self, buffer: Buffer) {
        let mut bytes = buffer.text.len();
        self.0.retain(|old| {
            bytes += old.text.len();
            old.text != buffer.text && bytes <= MAX_BUFFER_BYTES
        });
        self.0.truncate(MAX_BUFFERS - 1);
        self.0.push_front(buffer);
    }
}

#[test]
fn a_plugin_that_copies_in_a_loop_pushes_out_only_its_own_copies() {
    let mut buffers = PasteBuffers::default();
    buffers.add("the person's".into());
    (0..100).for_each(|number| buffers.add_from_plugin(number.to_string().into()));
    let kept: Vec<&str> = buffers.iter().map(|text| &**text).collect();
    assert_eq!((kept[0], &kept[MAX_FROM_PLUGINS..]), ("99", &["the person's"][..]));
}
