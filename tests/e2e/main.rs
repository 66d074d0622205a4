//! The product as people use it: the real binary, real terminals, real shells and real components.

mod gate;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod waiting;
mod workspace;
