//! The command line's part in restarting a server.

use std::time::Duration;

use anyhow::bail;
use serde_json::Value;

use crate::commands::Target;
use lockpane_protocol::{Nothing, Request};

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
