//! Asks before a command or a file access that could do lasting harm.
//!
//! `shell` follows a line as a shell would, `effects` works out what each command in it does, and `judge` puts each of
//! those acts to the `rules`. `loss` says whether what is destroyed could be brought back, and `scripts` reads what a
//! command runs from a file. Nothing is run. Only `plugin`, `last_good` and `disk::host` call the host; the rest sees
//! the machine through [`Inspect`].

mod budget;
mod container;
mod disk;
mod effects;
mod environment;
mod facts;
mod guard;
mod intent;
mod judge;
mod last_good;
mod line;
mod loss;
mod paths;
mod place;
mod plugin;
mod programs;
mod rules;
mod sandbox;
mod scratch;
mod scripts;
mod shell;
mod sources;
mod targets;
mod tools;
mod unknown;
mod written;

pub use disk::Inspect;
pub use guard::{Guard, Sight};
pub use judge::Finding;
pub use place::{Context, RunsFirst};
pub use rules::Verdict;
pub use sandbox::Sandbox;
pub use scratch::Scratch;
pub use sources::Source;

lockpane_sdk::export!(plugin::GuardPlugin: PolicyHandler);
