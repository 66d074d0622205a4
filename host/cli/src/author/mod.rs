//! The plugin author's tools: `plugin new`, `build`, `test` and `dev`.
//!
//! Invariant: they need nothing but this binary and the language's own toolchain. A plugin under test runs in a real
//! session, behind the real gate.
//!
//! `scaffold` makes a project from the files in `embedded`. `build` compiles one, with `world` and `toolchain`.
//! `testing` runs its tests.

mod advice;
mod build;
mod dev;
mod embedded;
mod project;
mod scaffold;
mod testing;
mod toolchain;
mod world;

pub use build::{Built, build};
pub use dev::develop;
pub use project::{Language, Project};
pub use scaffold::{Template, scaffold};
pub use testing::{Failure, Script, poll_until, run_if_stand_in, run_test};
