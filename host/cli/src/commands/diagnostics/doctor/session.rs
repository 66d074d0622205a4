//! Checks of the session and its plugins, and the checks that plugins bring.
//!
//! A plugin that is granted the command `doctor --WORD` is run so, and prints its checks as a JSON array.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::check::{Check, Status, find_program};
use crate::commands::{Link, Target};
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::{self, Listed, Listing};
use lockpane_protocol::{Invoke, Nothing, Request, RunItem};

const COMMAND: &str = "doctor";

/// How long to wait for one answer from the server or a plugin.
const ANSWER_PATIENCE: Duration = Duration::from_secs(10);

/// The first start compiles every plugin.
const START_PATIENCE: Duration = Duration::from_secs(120);
const START_CHECK: Duration = Duration::from_millis(25);

/// Room for a few hundred checks.
const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct PluginCheck {
    #[serde(flatten)]
    check: Check,
    /// The check applies only if this is on `PATH`, where a plugin cannot look.
    program: Option<String>,
}

/// With no session running, plugins are tried in one that is borrowed, which a bad config would not start.
pub fn check(target: &Target, can_start: bool) -> Vec<Check> {
    let mut checks = Vec::new();
    let session = |status, detail: String| Check::new("session", &target.session, status, detail);
    let asked = target
        .try_connect()
        .and_then(|link| link.map(|mut link| call(&mut link, &Request::Info(Nothing {}))).transpose());
    match asked {
        Ok(Some(info)) => checks.extend(running(&target.session, &info)),
        Ok(None) if can_start => checks.push(session(Status::Absent, "it is not running".into())),
        Ok(None) => return vec![session(Status::Absent, "it is not running, and plugins cannot be tried".into())],
        Err(error) => return vec![session(Status::Problem, format!("{error:#}")).advise("see `lockpane logs -n 50`")],
    }
    if let Err(error) = plugins(target, &mut checks) {
        checks.push(Check::new("plugins", "all", Status::Problem, format!("{error:#}")));
    }
    checks
}

fn running(session: &str, info: &Value) -> Vec<Check> {
    let (theirs, ours) = (info["version"].as_str().unwrap_or("unknown"), env!("CARGO_PKG_VERSION"));
    let summary = format!("version {theirs}; panes: {}, clients: {}", info["panes"], info["clients"]);
    let first = match theirs == ours {
        true => Check::new("session", session, Status::Ok, summary),
        false => Check::new("session", session, Status::Warning, summary)
            .advise(&format!("this is version {ours}; `lockpane restart-server` moves the session to it")),
    };
    let problems = info["problems"].as_array().into_iter().flatten().filter_map(Value::as_str);
    std::iter::once(first)
        .chain(problems.map(|text| Check::new("session", "status line", Status::Problem, text)))
        .collect()
}

fn plugins(target: &Target, checks: &mut Vec<Check>) -> anyhow::Result<()> {
    let (mut link, began) = (target.connect_or_borrow()?, Instant::now());
    let listing = loop {
        let listing: Listing = serde_json::from_value(call(&mut link, &Request::ListPlugins(Nothing {}))?)?;
        let is_starting = listing.plugins.iter().any(|plugin| plugin.health.status == plugins::Status::Starting);
        if !is_starting || began.elapsed() > START_PATIENCE {
            break listing;
        }
        std::thread::sleep(START_CHECK);
    };
    checks.extend(listing.plugins.iter().map(health));
    checks.extend(listing.notes.iter().map(|note| Check::new("plugins", "note", Status::Warning, note)));

    for plugin in listing.plugins.iter().filter(|plugin| plugin.health.status == plugins::Status::Running) {
        let commands = plugin.grants.iter().filter(|grant| grant.capability == Capability::Commands);
        for option in commands.flat_map(|grant| &grant.names).filter_map(|name| name.strip_prefix("doctor ")) {
            // Each plugin gets a new connection, because a call that timed out may still be answered on the old one.
            let brought = target
                .connect_or_borrow()
                .and_then(|mut link| run_plugin_checks(&mut link, option))
                .unwrap_or_else(|error| {
                    vec![Check::new("plugins", &plugin.name, Status::Warning, format!("its checks failed: {error:#}"))]
                });
            checks.extend(brought.into_iter().map(|check| Check { plugin: Some(plugin.name.clone()), ..check }));
        }
    }
    Ok(())
}

fn health(Listed { name, version, health, withheld, .. }: &Listed) -> Check {
    let check = |status, detail: String| Check::new("plugins", name, status, detail);
    let (logs, state) = (format!("see `lockpane plugin logs {name}`"), health.status);
    match (state, &health.problem, &health.fault) {
        (plugins::Status::Disabled, ..) => check(Status::Absent, "disabled".into()),
        (_, Some(problem), _) => check(Status::Problem, problem.clone()),
        (plugins::Status::Running, _, Some(fault)) => {
            check(Status::Warning, format!("running; earlier: {fault}")).advise(&logs)
        }
        (plugins::Status::Running, ..) if withheld.is_empty() => check(Status::Ok, format!("{version}, running")),
        (plugins::Status::Running, ..) => {
            let withheld = withheld.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            check(Status::Ok, format!("{version}, running without {withheld}"))
        }
        (_, _, Some(fault)) => check(Status::Problem, format!("{state}: {fault}")).advise(&logs),
        _ => check(Status::Problem, state.to_string()).advise(&logs),
    }
}

fn run_plugin_checks(link: &mut Link, option: &str) -> anyhow::Result<Vec<Check>> {
    let invoke =
        Invoke { name: COMMAND.into(), args: vec![option.into()], cwd: "/".into(), json: true, ..Invoke::default() };
    let (mut output, began) = (Vec::new(), Instant::now());
    link.stream.get_ref().set_read_timeout(Some(ANSWER_PATIENCE))?;
    let result = link.stream(&Request::Invoke(invoke), |_, item| {
        if let RunItem::Stdout(bytes) = serde_json::from_value(item)? {
            output.extend(BASE64_STANDARD.decode(bytes)?);
        }
        ensure!(output.len() <= MAX_OUTPUT_BYTES, "it printed over {} KiB", MAX_OUTPUT_BYTES >> 10);
        ensure!(began.elapsed() < ANSWER_PATIENCE, no_answer());
        Ok(())
    })?;
    let status = &result.with_context(no_answer)?["status"];
    ensure!(*status == 0, "it exited with status {status}");
    let brought: Vec<PluginCheck> = serde_json::from_slice(&output).context("it printed no list of checks")?;
    Ok(brought.into_iter().map(complete).collect())
}

fn complete(PluginCheck { check: Check { area, name, status, detail, advice, .. }, program }: PluginCheck) -> Check {
    match program.as_deref().map(|program| (program, find_program(program))) {
        Some((program, None)) => Check::new(&area, &name, Status::Absent, format!("`{program}` is not on PATH")),
        found => {
            let path = found.and_then(|(_, path)| path).unwrap_or_default();
            Check::new(&area, &name, status, detail.replace("{path}", &path.to_string_lossy()))
                .advise(&advice.unwrap_or_default())
        }
    }
}

pub fn call(link: &mut Link, request: &Request) -> anyhow::Result<Value> {
    link.stream.get_ref().set_read_timeout(Some(ANSWER_PATIENCE))?;
    link.stream(request, |_, _| Ok(()))?.with_context(no_answer)
}

fn no_answer() -> String {
    format!("there was no answer in {} s", ANSWER_PATIENCE.as_secs())
}
