//! Asks before a command or a file access that could do lasting harm.
//!
//! Everything but `plugin` and `last_good` is pure. `shell` follows a line as a shell would, `effects` works out what each command in
//! it does, and `line` puts each of those acts to the `rules`. Nothing is run, and no file is looked at.

mod effects;
mod guard;
mod intent;
mod last_good;
mod line;
mod place;
mod plugin;
mod programs;
mod rules;
mod shell;
mod sources;
mod tools;
mod unknown;

pub use guard::Guard;
pub use line::Finding;
pub use place::{Context, RunsFirst};
pub use rules::Verdict;
pub use sources::Source;

lockpane_sdk::export!(plugin::GuardPlugin: PolicyHandler);
