//! The commands that are a socket method: adds what only this process knows, calls, and prints.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;

use super::session::{kill, restart};
use super::{Target, output};
use lockpane_protocol::{Nothing, Open, OpenLayout, Request, Restart, Split, Start};
use lockpane_session::confine;
use lockpane_system::config::read_text;
use lockpane_system::os;

pub fn call(target: &Target, mut request: Request, json: bool) -> anyhow::Result<ExitCode> {
    match &mut request {
        Request::Start(Start { open, .. })
        | Request::NewTab(open)
        | Request::NewWorkspace(open)
        | Request::SplitPane(Split { open, .. }) => fill_in_folder(open)?,
        Request::OpenLayout(layout) => fill_in_layout(layout)?,
        Request::RestartServer(Restart { binary }) => {
            *binary = Some(binary.take().map_or_else(os::installed_binary, std::path::absolute)?);
        }
        Request::KillServer(_) => return kill::run(target, json),
        _ => {}
    }
    let mut link = if matches!(request, Request::Start(_)) { target.connect_or_start()? } else { target.connect()? };
    let mut result = match link.stream(&request, |_, item| output::print_json(&item).map(drop))? {
        Some(result) => result,
        None if matches!(request, Request::Listen(_)) => return Ok(ExitCode::SUCCESS),
        None => return Err(link.ended_early()),
    };
    if matches!(request, Request::RestartServer(_)) {
        result = restart::await_new_server(target, &result)?;
    }
    if matches!(request, Request::Start(_)) {
        let info = link.call(&Request::Info(Nothing {})).unwrap_or_default();
        for text in info["set_aside"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            eprintln!("warning: {text}");
        }
    }
    if matches!(request, Request::Agents(_))
        && result.as_array().is_some_and(Vec::is_empty)
        && let Some(info) = link.stream(&Request::Info(Default::default()), |_, _| Ok(()))?
        && let Some(why) = info["agents_unseen"].as_str()
    {
        if !json {
            return output::print(&format!("{why}\n"));
        }
        eprintln!("warning: {why}");
    }
    if matches!(request, Request::Approvals(_)) && !json {
        // Whoever may list the queue need not be allowed to list the agents.
        let agents = link.call(&Request::Agents(Default::default())).unwrap_or_default();
        return output::print(&output::all_that_waits(&result, &agents));
    }
    if json { output::print_json(&result) } else { output::print(&output::describe(&request, &result)) }?;
    Ok(status(&request, &result))
}

/// A new pane starts in the caller's folder.
pub fn fill_in_folder(open: &mut Open) -> anyhow::Result<()> {
    open.cwd = Some(full_path(open.cwd.take())?);
    situate(open.writable.iter_mut().chain(&mut open.readable))
}

/// The server reads no file for a confined pane, so there the command does.
fn fill_in_layout(layout: &mut OpenLayout) -> anyhow::Result<()> {
    let cwd = full_path(layout.cwd.take())?;
    if confine::own_socket().is_some() {
        layout.text = read_text(&cwd.join(&layout.layout))?;
    }
    layout.cwd = Some(cwd);
    situate(layout.writable.iter_mut().chain(&mut layout.readable))
}

fn situate<'a>(paths: impl Iterator<Item = &'a mut PathBuf>) -> anyhow::Result<()> {
    for path in paths.filter(|path| !path.starts_with("~")) {
        *path = full_path(Some(path.clone()))?;
    }
    Ok(())
}

/// Returns the folder as an absolute path, or the current folder if none is given.
pub fn full_path(folder: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let full = folder.map_or_else(std::env::current_dir, std::path::absolute);
    full.context("cannot tell which folder this is; it may have been removed, so `cd` to another")
}

/// `run` passes on its command's status.
fn status(request: &Request, result: &Value) -> ExitCode {
    let code = result["exit_code"].as_i64().filter(|_| matches!(request, Request::Run(_)));
    ExitCode::from(code.map_or(0, |code| u8::try_from(code).unwrap_or(1)))
}
