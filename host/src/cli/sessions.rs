//! Sessions by name.

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Target, output};
use crate::config::Paths;
use crate::protocol::{Nothing, Request};

/// One stopped server must not hide the others.
pub const PATIENCE: Duration = Duration::from_secs(2);

pub fn list(paths: &Paths, json: bool) -> anyhow::Result<ExitCode> {
    let mut sessions = Vec::new();
    for session in paths.session_names() {
        let target = Target { paths: paths.clone(), socket: paths.socket(&session), session };
        let Some(mut link) = target.try_connect()? else { continue };
        link.stream.get_ref().set_read_timeout(Some(PATIENCE))?;
        let info = link.call(&Request::Info(Nothing {})).unwrap_or_default();
        sessions.push(json!({ "name": target.session, "panes": info["panes"], "clients": info["clients"], "server_pid": info["server_pid"] }));
    }
    if json {
        return output::print_json(&sessions);
    }
    let if_none = "No sessions are running. Start one with `lockpane`.\n";
    output::print(&output::table(["SESSION", "PANES", "CLIENTS"], &Value::Array(sessions), if_none, |session| {
        ["name", "panes", "clients"].map(|key| output::cell(&session[key]))
    }))
}
