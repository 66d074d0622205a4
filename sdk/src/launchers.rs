//! Add to how a program starts in a pane. Needs the `launchers` capability, and `commands`.
//!
//! Each start is a run of a subcommand, for which [`program`] gives the program's name.

use crate::bindings::host::launchers as host;
use crate::commands::{Invocation, RunId};
use crate::ticket::source;
use crate::{Result, Stream};

pub use host::{Additions, add, confine, session_variable, variable};

/// The program that is about to start, if this run is such a start.
pub fn program(invocation: &Invocation) -> Option<&str> {
    invocation.name.strip_prefix("launch:")
}

/// What the program prints for `--version`. It is empty if the program fails to say.
pub async fn version(run: RunId) -> Result<String> {
    let mut printed: Stream<Vec<u8>> = Stream::new(source!(host::read_version(run)?));
    Ok(String::from_utf8_lossy(&printed.read_to_end(64 << 10).await?).trim().to_owned())
}
