//! The product as people use it: the real binary, real terminals, real shells and real components.

mod sessions;
#[path = "../support/mod.rs"]
mod support;
