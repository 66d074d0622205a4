//! `lockpane logs`: reads the files, so it works after the session has ended.

use std::process::ExitCode;

use anyhow::Context;
use clap::Args;

use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_protocol::{Nothing, Request};
use lockpane_system::config::{BORROWED, Layer, Level, parse_name};
use lockpane_system::log::{Line, Logs};

#[derive(Debug, Args)]
pub struct Filters {
    /// Only these: server, client, gate, plugin, agent or workspace
    #[arg(long, value_delimiter = ',', value_parser = parse_name::<Layer>)]
    layer: Vec<Layer>,
    /// Only this and what is graver: error, warn, info or debug
    #[arg(long, value_parser = parse_name::<Level>)]
    level: Option<Level>,
    /// Only what one prompt or command caused; `last` is the latest that reached an agent
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// Only the newest N of the lines that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

pub fn run(target: &Target, filters: Filters, json: bool) -> anyhow::Result<ExitCode> {
    ask_if_in_a_pane(target)?;
    let mut lines = read(target)?;
    if let Some(wanted) = filters.trace {
        let is_it = |line: &&Line| match line.trace.as_deref() {
            Some(_) if wanted == "last" => line.layer == Layer::Agent,
            trace => trace.is_some_and(|id| id.eq_ignore_ascii_case(&wanted)),
        };
        let missing = || Error::not_found(format!("the logs hold no trace `{wanted}`; ids are in their fourth column"));
        let trace = lines.iter().rfind(is_it).ok_or_else(missing)?.trace.clone();
        lines.retain(|line| line.trace == trace);
    }
    lines.retain(|line| filters.layer.is_empty() || filters.layer.contains(&line.layer));
    lines.retain(|line| filters.level.is_none_or(|level| line.level <= level));
    for line in &lines[lines.len().saturating_sub(filters.last.unwrap_or(usize::MAX))..] {
        if json { output::print_json(line) } else { output::print(&format!("{line}\n")) }?;
    }
    if lines.is_empty() && !json {
        eprintln!("No line of session {}'s logs matches.", target.session);
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads the session's log, and that of commands that ran with no session.
pub fn read(target: &Target) -> anyhow::Result<Vec<Line>> {
    let mut lines = Vec::new();
    for session in [&target.session, &BORROWED.to_string()] {
        lines.extend(Logs::new(&target.paths, session).read().context("cannot read the logs")?);
    }
    lines.sort_by(|one, other| one.time.cmp(&other.time));
    lines.dedup();
    Ok(lines)
}

/// Waits for the person's yes if the caller is in a pane, because the logs tell of every pane.
pub fn ask_if_in_a_pane(target: &Target) -> anyhow::Result<()> {
    if lockpane_services::enclosing_session(&target.paths) || lockpane_session::confine::own_socket().is_some() {
        Target::find(None)?.connect()?.call(&Request::UseLogs(Nothing {}))?;
    }
    Ok(())
}
