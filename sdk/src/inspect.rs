//! Look at what a request would touch, while judging it. Needs the `inspect` capability.
//!
//! Each function takes the case that [`PolicyHandler::judge`](crate::PolicyHandler::judge) was given.

pub use crate::bindings::host::inspect::{
    Entry, EntryKind, Gap, GapKind, UnsavedKind, UnsavedPath, gaps, list, read, resolve, stat, unsaved, variables,
};
