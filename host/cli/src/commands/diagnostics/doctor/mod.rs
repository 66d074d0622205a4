//! `lockpane doctor`: tries what lockpane depends on, and says what to do about whatever does not work.
//!
//! Invariant: one check that fails or hangs hides no other. The host knows no agent, so plugins bring those checks.

mod check;
mod machine;
mod session;
mod shell;
mod terminal;

use std::process::ExitCode;

pub use check::describe;
pub use session::call;

use self::check::{Check, Status};
use crate::commands::{Target, output};
use lockpane_system::config::Config;

pub fn run(target: &Target, json: bool) -> anyhow::Result<ExitCode> {
    let checks = run_checks(target);
    if json { output::print_json(&checks) } else { output::print(&describe(&checks)) }?;
    Ok(u8::from(checks.iter().any(|check| check.status == Status::Problem)).into())
}

/// Runs every check, and returns the results grouped by area.
pub fn run_checks(target: &Target) -> Vec<Check> {
    let loaded = Config::load(&target.paths.config_file());
    let config = loaded.clone().unwrap_or_default();
    let mut checks = machine::files(&target.paths, loaded.as_ref().err());
    checks.extend(terminal::check(&config));
    checks.push(shell::check(&config, &target.paths));
    checks.extend(session::check(target, loaded.is_ok()));
    checks.push(machine::confinement(&config));
    let areas: Vec<String> = checks.iter().map(|check| check.area.clone()).collect();
    checks.sort_by_key(|check| areas.iter().position(|area| *area == check.area));
    checks
}
