//! The plugin author's tools: `plugin new`, `build`, `test` and `dev`.
//!
//! Invariant: they need nothing but this binary and the language's own toolchain. A plugin under test runs in a real
//! session, behind the real gate.
//!
//! Making: `scaffold`, `embedded`, `project`. Building: `build`, `world`, `toolchain`. Testing: `script` and `cast` say
//! what to do, `rehearsal` does it on a `stage`, and `stand_in` plays the pane's program.

mod advice;
mod build;
mod cast;
mod dev;
mod embedded;
mod project;
mod rehearsal;
mod scaffold;
mod script;
mod stage;
mod stand_in;
mod toolchain;
mod world;

pub use build::{Built, build};
pub use dev::develop;
pub use project::{Language, Project};
pub use rehearsal::{Failure, rehearse};
pub use scaffold::{Template, scaffold};
pub use script::Script;
pub use stand_in::act_if_cast;
