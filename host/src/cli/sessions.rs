//! Sessions by name.

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Target, output};
use crate::config::Paths;
use crate::protocol::{Nothing, Request};

/// A name is part of a socket's path, which has little room.
const MAX_NAME_BYTES: usize = 32;

/// One stopped server must not hide the others.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn parse_name(name: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
    match name.chars().all(is_plain)
        && name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.len() <= MAX_NAME_BYTES
    {
        true => Ok(name.to_owned()),
        false => {
            Err(format!("a session's name is up to {MAX_NAME_BYTES} letters, digits and any of `._-`, such as `work`"))
        }
    }
}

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
