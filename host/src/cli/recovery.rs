//! The command line's part in restarting a server, and in discarding a saved session that has none.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::{Target, output};
use crate::error::Error;
use crate::protocol::{Nothing, Request};
use crate::workspace::Store;

/// The old server answers until it has finished the calls that it had.
const RESTART_CHECK: Duration = Duration::from_millis(5);

/// Returns the new server's `info`, once it is there.
pub fn await_new_server(target: &Target, old: &Value) -> anyhow::Result<Value> {
    loop {
        let info = target.connect()?.call(&Request::Info(Nothing {}))?;
        if info["server_pid"] == old["server_pid"] {
            std::thread::sleep(RESTART_CHECK);
        } else if let Some(why) = info["fallback"].as_str() {
            let log = target.paths.server_log(&target.session);
            bail!("{why}, so the session carries on under the old binary, with nothing lost; see {}", log.display());
        } else {
            return Ok(info);
        }
    }
}

/// `kill-server` for a session that is saved but not running. `None` if there is no such thing.
pub fn discard_saved(target: &Target, json: bool) -> anyhow::Result<Option<ExitCode>> {
    let mut store = Store::new(&target.paths, &target.session);
    if !store.exists() || target.try_connect()?.is_some() {
        return Ok(None);
    }
    if crate::gate::enclosing_session(&target.paths) {
        return Err(Error::denied("a saved session can be discarded only from outside every session").into());
    }
    store.discard().with_context(|| format!("cannot empty {}", store.folder().display()))?;
    let text = format!("session `{}` was not running; what was saved of it is discarded\n", target.session);
    if json { output::print_json(&json!({ "keeper_pid": null })) } else { output::print(&text) }.map(Some)
}
