//! `policy check`: what the policy plugins would say, with nothing run or queued.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Deserialize;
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
}

#[derive(Debug, Args)]
pub struct Check {
    /// The folder that it would run in [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// With `read` or `write`, judge a path instead of a command line
    #[arg(long, default_value = "execute", value_parser = ["execute", "read", "write"])]
    action: String,
    /// Judge each `{"command": ...}` line of standard input, and print a line of JSON for each
    #[arg(long, conflicts_with = "line")]
    jsonl: bool,
    /// One word is a command line; several are quoted to keep each whole
    #[arg(value_name = "COMMAND LINE", required_unless_present = "jsonl")]
    line: Vec<String>,
}

#[derive(Deserialize)]
struct Row {
    command: String,
}

pub fn run(target: &Target, Policy::Check(check): Policy, json: bool) -> anyhow::Result<ExitCode> {
    let cwd = full_path(check.cwd)?;
    let mut link = target.connect_or_borrow()?;
    if !check.jsonl {
        let line = if let [line] = &check.line[..] { line.clone() } else { shell_words::join(&check.line) };
        let judgement = judge(&mut link, &check.action, line, &cwd)?;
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
            output::print_json(&judge(&mut link, &check.action, row.command, &cwd)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn judge(link: &mut Link, action: &str, what: String, cwd: &Path) -> anyhow::Result<Value> {
    let evaluation = Evaluation {
        subject: Entity::new("agent", "policy-check"),
        action: NamedAction { name: action.to_owned() },
        resource: Entity::new(if action == "execute" { "command" } else { "file" }, what),
        context: Map::from_iter([("cwd".to_owned(), json!(cwd.to_string_lossy()))]),
    };
    Ok(link.call(&Request::Evaluate(evaluation))?["context"].take())
}

fn describe(judgement: &Value) -> String {
    let source = ["plugin", "rule"].into_iter().filter(|key| !judgement[key].is_null());
    let source: String = source.map(|key| format!("  {key}: {}\n", output::cell(&judgement[key]))).collect();
    format!("{}: {}\n{source}", output::cell(&judgement["verdict"]), output::cell(&judgement["reason"]))
}
