//! `policy replay`: puts the calls in the audit log to the policies again.
//!
//! A policy may look at the disk, which has changed since. So with a file to try, each call is judged twice now, without
//! the file and with it, and only what the file itself changes is shown.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use super::trial_home::TrialHome;
use super::{Row, judge};
use crate::commands::calls::full_path;
use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_base::text::printable;
use lockpane_protocol::{AuditUse, Request, UseAudit};
use lockpane_services::{AuditLog, Entry, Outcome, Query, Verdict, enclosing_session};

/// The policies are given these. Whatever else is in the log was decided by grants.
const ACTIONS: [&str; 4] = ["execute", "read", "write", "use-tool"];

#[derive(Debug, Args)]
pub struct Replay {
    /// A rule file, or a policy plugin's .wasm file, to try. Nothing is installed. With none, today's policies are
    /// compared with what the log says
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy plugin that a rule file is for [default: the bundled one]
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    #[command(flatten)]
    query: Query,
    /// Only the newest N of the records that match
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20_000)]
    last: u64,
}

/// One call, however often it was made.
struct Past {
    latest: Entry,
    verdict: Verdict,
    times: usize,
}

pub fn run(target: &Target, Replay { files, plugin, query, last }: Replay, json: bool) -> anyhow::Result<ExitCode> {
    if enclosing_session(&target.paths) {
        Target::find(None)?.connect()?.call(&Request::UseAudit(UseAudit { wanted: AuditUse::Read }))?;
    }
    let (calls, cut) = read_calls(target, &query, last)?;
    let rows: Vec<Row> = calls.keys().cloned().collect();
    let (before, after) = if files.is_empty() {
        let mut link = target.connect_or_borrow()?;
        let logged = calls.values().map(|past| json!({ "verdict": past.verdict })).collect();
        (logged, rows.into_iter().map(|row| judge(&mut link, row)).collect::<anyhow::Result<_>>()?)
    } else {
        let [with, without] = [(); 2].map(|()| TrialHome::copy_of(&target.paths));
        let with = with?;
        files.iter().try_for_each(|file| with.add(file, plugin.as_deref()))?;
        let after = with.judge(&rows, &files)?;
        (without?.judge(&rows, &[])?, after)
    };
    let judged = calls.values().zip::<Vec<Value>>(before).zip::<Vec<Value>>(after);
    let mut changed: Vec<_> = judged.filter(|((_, before), after)| before["verdict"] != after["verdict"]).collect();
    changed.sort_by_key(|((past, _), _)| past.latest.seq);
    let count: usize = calls.values().map(|past| past.times).sum();
    let differing: usize = changed.iter().map(|((past, _), _)| past.times).sum();
    if json {
        let each = changed.iter().map(|((Past { latest, times, .. }, before), after)| {
            json!({
                "seq": latest.seq, "time": latest.time, "action": latest.record.action, "resource": latest.record.resource,
                "times": times, "before": before["verdict"], "after": after["verdict"], "reason": after["reason"],
                "plugin": after["plugin"], "rule": after["rule"],
            })
        });
        return output::print_json(
            &json!({ "replayed": count, "differing": differing, "cut": cut, "changes": Vec::from_iter(each) }),
        );
    }
    let mut text = String::new();
    for ((Past { latest, times, .. }, before), after) in &changed {
        let [before, verdict, reason] = [&before["verdict"], &after["verdict"], &after["reason"]].map(output::cell);
        let (action, resource) = (printable(&latest.record.action), printable(&latest.record.resource));
        let times = if *times > 1 { format!(", and {} more like it", times - 1) } else { String::new() };
        text += &format!("{before} → {verdict}  {action} {resource}\n  {reason} (record {}{times})\n", latest.seq);
    }
    text += &format!("{differing} of {count} calls would get another verdict.\n");
    text.extend((cut > 0).then(|| format!("{cut} more were too long for the log to hold whole.\n")));
    output::print(&text)
}

/// Also returns how many could not be replayed.
fn read_calls(target: &Target, query: &Query, last: u64) -> anyhow::Result<(BTreeMap<Row, Past>, usize)> {
    let (mut calls, mut cut, here) = (BTreeMap::<Row, Past>::new(), 0, full_path(None)?);
    AuditLog::open(&target.paths)?.select(query, Some(last), |entry, _| {
        let record = &entry.record;
        // Of a request that was asked about, only the question is taken, and not its answer too.
        let verdict = match (record.outcome, record.request) {
            (Outcome::Allowed, _) => Verdict::Allow,
            (Outcome::Asked, _) => Verdict::Ask,
            (Outcome::Denied, None) => Verdict::Deny,
            _ => return Ok(()),
        };
        let is_call = ACTIONS.contains(&&*record.action) && !record.resource.is_empty();
        cut += usize::from(is_call && entry.cut.is_some());
        if is_call && entry.cut.is_none() {
            let judged = record.judged.as_deref();
            let row = Row {
                command: record.resource.to_string(),
                action: Some(record.action.clone()),
                // An earlier lockpane did not record the folder.
                cwd: Some(judged.map_or(here.clone(), |judged| judged.cwd.clone().into())),
                started_in: judged.and_then(|judged| judged.started_in.clone()),
                agent: judged.map(|judged| judged.agent.clone()),
            };
            let (verdict, times) =
                (judged.map_or(verdict, |it| it.verdict), calls.get(&row).map_or(0, |past| past.times) + 1);
            calls.insert(row, Past { latest: entry, verdict, times });
        }
        Ok::<_, Error>(())
    })?;
    Ok((calls, cut))
}
