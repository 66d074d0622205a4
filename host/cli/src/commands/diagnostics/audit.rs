//! `lockpane audit`: reads the log's files, so it works with no session running.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::json;

use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_base::text::printable;
use lockpane_protocol::{AuditUse, Nothing, Request, UseAudit};
use lockpane_services::{AuditLog, AuditWriter, Entry, Query, enclosing_session};

#[derive(Debug, Args)]
pub struct Audit {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    query: Query,
    /// Only the newest N of the records that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<u64>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Check the whole chain; exit with status 1 and name the first damaged record if it is broken
    Verify,
    /// Move the log to a folder of its own and begin a new one, as after damage has been looked into
    SetAside,
}

/// With `-s`, only that session's records are listed.
pub fn run(target: &Target, audit: Audit, session: Option<String>, json: bool) -> anyhow::Result<ExitCode> {
    let Audit { command, mut query, last } = audit;
    if command.is_some() && (query != Query::default() || last.is_some()) {
        return Err(Error::invalid("filters are for listing records; this works on the whole log").into());
    }
    if enclosing_session(&target.paths) {
        let wanted = match command {
            None => AuditUse::Read,
            Some(Command::Verify) => AuditUse::Verify,
            Some(Command::SetAside) => AuditUse::SetAside,
        };
        Target::find(None)?.connect()?.call(&Request::UseAudit(UseAudit { wanted }))?;
    }
    let log = AuditLog::open(&target.paths)?;
    query.session = session;
    match command {
        None => list(&log, &query, last, json),
        Some(Command::Verify) => verify(&log, json),
        Some(Command::SetAside) => set_aside(target, &log, json),
    }
}

fn list(log: &AuditLog, query: &Query, last: Option<u64>, json: bool) -> anyhow::Result<ExitCode> {
    let (mut out, mut is_first) = (BufWriter::new(io::stdout().lock()), true);
    let survey = log.select(query, last, |entry, line| {
        if json {
            // An edited line could hold anything, and is still printed as text.
            return match str::from_utf8(line.trim_ascii_end()) {
                Ok(line) if !line.contains(char::is_control) => Ok(writeln!(out, "{line}")?),
                _ => out.flush().map_err(Into::into).and_then(|()| output::print_json(&entry).map(drop)),
            };
        }
        if std::mem::take(&mut is_first) {
            writeln!(out, "{}", row(["RECORD", "TIME (UTC)", "SESSION", "SUBJECT", "ACTION", "OUTCOME", "WHAT"]))?;
        }
        anyhow::Ok(writeln!(out, "{}", printable(&describe(&entry)))?)
    })?;
    if is_first && !json {
        writeln!(out, "{}", if survey.last == 0 { "Nothing has been recorded yet." } else { "No record matches." })?;
    }
    out.flush()?;
    if let Some(damage) = survey.damage {
        let _ = writeln!(io::stderr(), "warning: {}", printable(&damage.to_string()));
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(entry: &Entry) -> String {
    let Entry { seq, session, record, .. } = entry;
    let (seq, outcome) = (seq.to_string(), record.outcome.to_string());
    row([&seq, &entry.date_and_time(), session, &record.subject, &record.action, &outcome, &entry.details()])
}

/// The widths are fixed, since rows are printed as they are read.
fn row([seq, time, session, subject, action, outcome, what]: [&str; 7]) -> String {
    format!("{seq:<7} {time:<19}  {session:<8} {subject:<15} {action:<15} {outcome:<9} {what}")
}

fn verify(log: &AuditLog, json: bool) -> anyhow::Result<ExitCode> {
    let survey = log.verify()?;
    if json {
        let damage = survey.damage.as_ref().map(|damage| {
            let file = damage.file.to_string_lossy();
            json!({ "record": damage.record, "problem": damage.problem, "file": file, "line": damage.line })
        });
        let (records, last, hash) = (survey.records, survey.last, &survey.hash);
        output::print_json(
            &json!({ "ok": damage.is_none(), "records": records, "last": last, "hash": hash, "damage": damage }),
        )?;
    }
    match survey.damage {
        Some(damage) => Err(Error::failed(format!(
            "{damage}\nOnce you have looked into it, `lockpane audit set-aside` keeps these files and begins a new log."
        ))
        .into()),
        None if json => Ok(ExitCode::SUCCESS),
        None if survey.records == 0 => output::print("Nothing has been recorded yet.\n"),
        None => output::print(&format!(
            "The audit log is whole: records {} to {}. The last one's hash is {}.\n",
            survey.last + 1 - survey.records,
            survey.last,
            survey.hash
        )),
    }
}

fn set_aside(target: &Target, log: &AuditLog, json: bool) -> anyhow::Result<ExitCode> {
    let reason = log.verify()?.damage.map_or("it was whole".to_owned(), |damage| damage.to_string());
    let folder = AuditWriter::new(&target.paths, "-").set_aside(&reason)?;
    // Their status lines would otherwise show the damage until their next record.
    for session in lockpane_session::keeper::session_names(&target.paths) {
        let other = Target { paths: target.paths.clone(), socket: target.paths.socket(&session), session };
        if let Ok(Some(mut link)) = other.try_connect() {
            link.stream.get_ref().set_read_timeout(Some(crate::commands::session::list::PATIENCE))?;
            let _ = link.call(&Request::ReloadConfig(Nothing {}));
        }
    }
    let folder = folder.to_string_lossy();
    if json {
        return output::print_json(&json!({ "folder": folder }));
    }
    output::print(&format!("The old log is in {}. A new one has begun.\n", printable(&folder)))
}
