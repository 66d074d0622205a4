//! Put text on the person's clipboard, while their focus is on a pane in scope. Needs the `clipboard` capability.

pub use crate::bindings::host::clipboard::write;
