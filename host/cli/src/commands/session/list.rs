//! Sessions by name.

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use crate::commands::{Target, output};
use crate::link::Stuck;
use lockpane_protocol::{Nothing, Request};
use lockpane_system::config::Paths;

/// How long to wait for each session, so that one stopped server does not hide the others.
pub const PATIENCE: Duration = Duration::from_secs(2);

pub fn run(paths: &Paths, json: bool) -> anyhow::Result<ExitCode> {
    let mut sessions = Vec::new();
    for session in lockpane_session::keeper::session_names(paths) {
        let target = Target { paths: paths.clone(), socket: paths.socket(&session), session };
        let info = match info_of(&target) {
            Ok(Some(info)) => info,
            Ok(None) => continue,
            Err(error) => {
                eprintln!("warning: {}", lockpane_base::text::printable(&format!("{error:#}")));
                Value::Null
            }
        };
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

/// Returns the session's `info`, or `None` if it is not running.
fn info_of(target: &Target) -> anyhow::Result<Option<Value>> {
    let Some(mut link) = target.try_connect()? else { return Ok(None) };
    link.stream.get_ref().set_read_timeout(Some(PATIENCE))?;
    match link.stream(&Request::Info(Nothing {}), |_, _| Ok(()))? {
        None if target.try_connect()?.is_some() => Err(Stuck::silent(target).into()),
        info => Ok(info),
    }
}
