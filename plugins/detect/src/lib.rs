//! Tells which coding agent runs in each pane, and what it is doing.
//!
//! Everything but `plugin`, `trail` and `trial` is a pure engine: a [`Catalog`] finds the agent among a job's processes, and a [`Watch`]
//! turns its screens and OSC sequences into reports. Recordings can therefore be replayed on a clock of their own.

mod declared;
mod plugin;
mod profile;
mod report;
mod screen;
mod trail;
mod trial;
mod watch;

pub use lockpane_catalog::Process;
pub use profile::{Catalog, Profile};
pub use report::{Millis, Report, Source, State};
pub use screen::Screen;
pub use watch::{Update, Watch};

lockpane_sdk::export!(plugin::Detect: EventHandler, CommandHandler, ServiceHandler);
