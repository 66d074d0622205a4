//! What goes into a bug report. Whatever cannot be read is replaced by the reason, since that may be the bug.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::Value;

use super::{BugReport, Entry, prompts};
use crate::commands::Target;
use crate::commands::diagnostics::{doctor, logs};
use lockpane_base::text::{label, printable};
use lockpane_protocol::{Call, Nothing, Request};
use lockpane_services::{AuditLog, Query};
use lockpane_system::config::{Paths, machine_policy, read_text};

const AUDIT_RECORDS: u64 = 200;

/// They describe the terminal, and say nothing of the person.
const VARIABLES: [&str; 8] =
    ["TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "SHELL", "LANG", "LC_ALL", "LC_CTYPE"];

pub fn all(target: &Target, options: &BugReport) -> anyhow::Result<Vec<Entry>> {
    // The logs are read first, before the checks add lines to them.
    let logs = logs(target);
    let mut entries = vec![
        Entry::new("about.txt", "versions, the system and the terminal's variables", about()),
        Entry::new("doctor.txt", "what `lockpane doctor` found", doctor::describe(&doctor::run_checks(target))),
    ];
    let mut plain_panes = BTreeSet::new();
    entries.extend(session(target, &mut plain_panes));
    entries.extend(settings(&target.paths));
    entries.extend(logs);
    for pane in options.pane.iter().collect::<BTreeSet<_>>() {
        let call = serde_json::json!({ "method": "capture-pane", "params": { "pane": pane, "masked": true } });
        let request = serde_json::from_value::<Call>(call)?.into_request()?;
        let captured = target
            .connect()?
            .call(&request)
            .with_context(|| format!("cannot read pane {pane} with its secrets masked"))?;
        let screen = crate::commands::output::describe(&request, &captured);
        entries.push(Entry::new(format!("panes/{pane}.txt"), "the pane's screen", screen));
    }
    if options.audit {
        entries.push(Entry::new("audit.jsonl", "the newest audit records", or_reason(audit(target, &plain_panes))));
    }
    Ok(entries)
}

fn about() -> String {
    let system = rustix::system::uname();
    let [name, release, machine] =
        [system.sysname(), system.release(), system.machine()].map(|text| text.to_string_lossy());
    let variables =
        VARIABLES.iter().filter_map(|name| Some(format!("{name}={}\n", printable(&std::env::var(name).ok()?))));
    format!("lockpane {}\n{name} {release} {machine}\n{}", env!("CARGO_PKG_VERSION"), variables.collect::<String>())
}

/// Also finds the panes that hold no agent.
fn session(target: &Target, plain_panes: &mut BTreeSet<u64>) -> Vec<Entry> {
    let Ok(Some(mut link)) = target.try_connect() else { return Vec::new() };
    let calls = [
        ("session/info.json", "the server's version, counts and problems", Request::Info(Nothing {})),
        ("session/panes.json", "each pane's size, program, title and folder", Request::ListPanes(Nothing {})),
        ("session/plugins.json", "each plugin's health and grants", Request::ListPlugins(Nothing {})),
    ];
    let mut entries = Vec::new();
    for (name, holds, request) in calls {
        let answer = doctor::call(&mut link, &request).map(|mut value| {
            if matches!(request, Request::ListPanes(_)) {
                *plain_panes = prompts::out_of_panes(&mut value);
            }
            format!("{value:#}\n")
        });
        let is_stuck = answer.is_err();
        entries.push(Entry::new(name, holds, or_reason(answer)));
        if is_stuck {
            break;
        }
    }
    entries
}

fn settings(paths: &Paths) -> Vec<Entry> {
    let folders = std::iter::once(paths.config.clone()).chain(files_in(&paths.config.join("plugins")));
    let own =
        folders.flat_map(|folder| files_in(&folder)).filter(|file| file.extension().is_some_and(|it| it == "toml"));
    let own = own.map(|file| (name_under("config", &file, &paths.config), "your settings", file));
    let policies = machine_policy::paths().into_iter().enumerate().filter(|(_, file)| file.exists());
    let policies = policies.map(|(index, file)| (format!("machine-policy-{index}.toml"), "the machine's policy", file));
    let read = |file: &Path| or_reason(read_text(file).map(Option::unwrap_or_default).map_err(Into::into));
    own.chain(policies).map(|(name, holds, file)| Entry::new(name, holds, read(&file))).collect()
}

fn logs(target: &Target) -> Vec<Entry> {
    let lines = logs::read(target).map(|lines| lines.iter().map(|line| format!("{line}\n")).collect());
    let folder = target.paths.state.join("logs");
    let of_plugins = files_in(&folder.join("plugins")).into_iter().map(|file| {
        let text = fs::read(&file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Entry::new(name_under("logs", &file, &folder), "a plugin's own log", or_reason(text.map_err(Into::into)))
    });
    std::iter::once(Entry::new("logs/session.log", "every layer's log, in order", or_reason(lines)))
        .chain(of_plugins)
        .collect()
}

fn audit(target: &Target, plain_panes: &BTreeSet<u64>) -> anyhow::Result<String> {
    let mut text = String::new();
    AuditLog::open(&target.paths)?.select(&Query::default(), Some(AUDIT_RECORDS), |_, line| {
        let mut record: Value = serde_json::from_slice(line)?;
        let is_plain = record["pane"].as_u64().is_some_and(|pane| plain_panes.contains(&pane));
        let is_plain = is_plain && record["session"] == target.session;
        prompts::out_of_record(&mut record, is_plain);
        text.push_str(&format!("{record}\n"));
        anyhow::Ok(())
    })?;
    Ok(text)
}

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn name_under(top: &str, file: &Path, folder: &Path) -> String {
    format!("{top}/{}", label(&file.strip_prefix(folder).unwrap_or(file).to_string_lossy(), 400).replace('\\', "%"))
}

fn or_reason(text: anyhow::Result<String>) -> String {
    text.unwrap_or_else(|error| format!("cannot be read: {error:#}\n"))
}
