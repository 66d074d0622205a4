//! Which processes a caller was started by.

use lockpane_base::error::Error;
use lockpane_gate::{Caller, Use};
use lockpane_session::Process;
use lockpane_system::os;

use crate::{Refusal, Shared};

/// Wrappers and shells nest far less deeply than this.
const MAX_ANCESTORS: usize = 64;

impl Shared {
    /// Returns the processes above the caller in its pane, nearest first, and whether each holds the terminal.
    pub fn ancestors(&self, plugin: &Caller, caller: &Caller) -> Result<Vec<(Process, bool)>, Refusal> {
        let pane = caller.runs_in().ok_or_else(|| Error::invalid("the caller is not in a pane"))?;
        let (root, foreground) = self.recorded(|core| {
            let _ = core.broker.admit(&plugin.into(), Use::Describe(pane))?;
            Ok(core.session().pane(pane).map(|pane| (pane.pid(), pane.foreground_group()))?)
        })?;
        let chain = caller.process().and_then(os::ancestry).unwrap_or_default().chain;
        // An orphan's next ancestor is the keeper, which is in no pane.
        let keeper = root.and_then(os::process_entry).map(|root| root.parent);
        let above = chain.iter().skip(1).take(MAX_ANCESTORS).take_while(|entry| Some(entry.pid) != keeper);
        Ok(above.filter_map(|entry| Some((Process::of(entry.pid)?, Some(entry.group) == foreground))).collect())
    }
}
