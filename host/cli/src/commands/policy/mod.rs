//! `policy check` and `policy replay`: what the policy plugins would say, with nothing run or queued.

mod replay;
mod trial_home;

use std::io::{BufRead, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::calls::full_path;
use super::{Link, Target, output};
use lockpane_base::error::Error;
use lockpane_protocol::{Evaluation, MAX_LINE_BYTES, NamedAction, Request};
use lockpane_services::Entity;

#[derive(Debug, Subcommand)]
pub enum Policy {
    /// Judge a command line or a file access, and say why
    Check(Check),
    /// Put agents' past calls to changed rules or a new policy plugin, and say which verdicts would differ
    Replay(replay::Replay),
}

#[derive(Debug, Args)]
pub struct Check {
    /// The folder that it would run in [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// With `read` or `write`, judge a path instead of a command line
    #[arg(long, default_value = "execute", value_parser = ["execute", "read", "write", "use-tool"])]
    action: String,
    /// Judge each `{"command": ...}` line of standard input, and print a line of JSON for each
    #[arg(long, conflicts_with = "line")]
    jsonl: bool,
    /// One word is a command line; several are quoted to keep each whole
    #[arg(value_name = "COMMAND LINE", required_unless_present = "jsonl")]
    line: Vec<String>,
}

/// One thing to judge. What it leaves out is taken from the command's options.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
struct Row {
    command: String,
    action: Option<String>,
    cwd: Option<PathBuf>,
    started_in: Option<String>,
    agent: Option<String>,
}

pub fn run(target: &Target, policy: Policy, json: bool) -> anyhow::Result<ExitCode> {
    match policy {
        Policy::Check(options) => check(target, options, json),
        Policy::Replay(options) => replay::run(target, options, json),
    }
}

fn check(target: &Target, check: Check, json: bool) -> anyhow::Result<ExitCode> {
    let cwd = full_path(check.cwd)?;
    let mut link = target.connect_or_borrow()?;
    let mut judge = |row: Row| {
        let (action, cwd) = (row.action.or(Some(check.action.clone())), Some(cwd.join(row.cwd.unwrap_or_default())));
        judge(&mut link, Row { action, cwd: cwd.map(|cwd| cwd.components().collect()), ..row })
    };
    if !check.jsonl {
        let line = if let [line] = &check.line[..] { line.clone() } else { shell_words::join(&check.line) };
        let judgement = judge(Row { command: line, ..Row::default() })?;
        return if json { output::print_json(&judgement) } else { output::print(&describe(&judgement)) };
    }
    for number in 1_u64.. {
        let mut line = Vec::new();
        if std::io::stdin().lock().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        } else if line.len() > MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 20;
            let why = format!("line {number} of the input is over the limit of {limit} MiB; give one command a line");
            return Err(Error::limit(why).into());
        }
        let refuse = |error: &dyn std::error::Error| {
            Error::failed(format!(
                r#"line {number} of the input: {error}; each line must be {{"command": "..."}} in UTF-8"#
            ))
        };
        let line = str::from_utf8(&line).map_err(|error| refuse(&error))?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            let row: Row = serde_json::from_str(line).map_err(|error| refuse(&error))?;
            output::print_json(&judge(row)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn judge(link: &mut Link, Row { command, action, cwd, started_in, agent }: Row) -> anyhow::Result<Value> {
    let action = action.unwrap_or_default();
    let kinds = [("execute", "command"), ("use-tool", "tool")];
    let kind = kinds.into_iter().find(|(its, _)| *its == action).map_or("file", |(_, kind)| kind);
    let folders = [("cwd", cwd.map(|cwd| cwd.to_string_lossy().into_owned())), ("started_in", started_in)];
    let evaluation = Evaluation {
        subject: Entity::new("agent", agent.unwrap_or_else(|| "policy-check".into())),
        action: NamedAction { name: action },
        resource: Entity::new(kind, command),
        context: Map::from_iter(folders.into_iter().filter_map(|(key, folder)| Some((key.to_owned(), json!(folder?))))),
    };
    Ok(link.call(&Request::Evaluate(evaluation))?["context"].take())
}

fn describe(judgement: &Value) -> String {
    let source = ["plugin", "rule"].into_iter().filter(|key| !judgement[key].is_null());
    let source: String = source.map(|key| format!("  {key}: {}\n", output::cell(&judgement[key]))).collect();
    let source =
        source + if judgement["recoverable"] == true { "  It destroys work that would be saved first.\n" } else { "" };
    format!("{}: {}\n{source}", output::cell(&judgement["verdict"]), output::cell(&judgement["reason"]))
}
