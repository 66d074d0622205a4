//! `kill-server`, which ends a session whatever state its server and keeper are in.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::commands::{Target, output};
use lockpane_base::error::{Code, Error};
use lockpane_protocol::{Nothing, Request};
use lockpane_services::{AuditWriter, Outcome, Record, enclosing_session};
use lockpane_session::Store;
use lockpane_session::confine;
use lockpane_session::keeper::{self, KeeperInfo};
use lockpane_system::os;

const REQUEST: Request = Request::KillServer(Nothing {});

/// A server that has not answered by then is ended with signals, which comes to the same.
const ANSWER_PATIENCE: Duration = Duration::from_secs(2);

/// Longer than a keeper waits for programs that do not end.
const ENDING_PATIENCE: Duration = Duration::from_secs(6);

/// The keeper is not this process's child, so its end can only be looked for.
const EXIT_CHECK: Duration = Duration::from_millis(2);

pub fn run(target: &Target, json: bool) -> anyhow::Result<ExitCode> {
    let keeper = target.keeper();
    if keeper.is_none() && Store::new(&target.paths, &target.session).exists() && target.try_connect()?.is_none() {
        return discard_saved(target, json);
    }
    // A pane needs the person's yes, and only a server can ask for that.
    let is_outside = confine::own_socket().is_none() && !enclosing_session(&target.paths);
    let result = match keeper.as_ref().filter(|keeper| is_outside && keeper.uses(&target.paths)) {
        Some(keeper) => end(target, keeper)?,
        None => {
            let result = target.connect()?.call(&REQUEST)?;
            if let Some(keeper) = keeper {
                has_ended(&keeper);
            }
            result
        }
    };
    if json { output::print_json(&result) } else { output::print(&output::describe(&REQUEST, &result)) }
}

fn end(target: &Target, keeper: &KeeperInfo) -> anyhow::Result<Value> {
    match ask(target) {
        Ok(Some(result)) if has_ended(keeper) => return Ok(result),
        Err(error) if error.downcast_ref::<Error>().is_some_and(|error| error.code == Code::Denied) => {
            return Err(error);
        }
        _ => {}
    }
    let record = Record::by_person("kill-server", &format!("session {}", target.session), Outcome::Allowed);
    let _ = AuditWriter::new(&target.paths, &target.session).append(record.because("its server did not end it"));
    // The keeper is told first, or it would start another server.
    keeper::signal(keeper.pid, Signal::TERM);
    keeper.server().inspect(|server| keeper::signal(server.pid, Signal::KILL));
    if !has_ended(keeper) {
        let family = os::family(keeper.pid, usize::MAX, |entry| KeeperInfo::of(entry.pid).is_none());
        family.into_iter().for_each(|pid| keeper::signal(pid, Signal::KILL));
        anyhow::ensure!(has_ended(keeper), "process {} cannot be killed; a disk may have stalled under it", keeper.pid);
        let _ = std::fs::remove_file(&keeper.socket);
    }
    keeper::remove_spare_socket(&keeper.socket);
    discard(target)?;
    Ok(json!({ "keeper_pid": keeper.pid }))
}

/// Asks the server to end the session. Returns `None` if it does not answer.
fn ask(target: &Target) -> anyhow::Result<Option<Value>> {
    let Some(mut link) = target.try_connect()? else { return Ok(None) };
    link.stream.get_ref().set_read_timeout(Some(ANSWER_PATIENCE))?;
    link.stream(&REQUEST, |_, _| Ok(()))
}

/// Waits for the keeper to end, which it cannot do while it is stopped.
fn has_ended(keeper: &KeeperInfo) -> bool {
    keeper::signal(keeper.pid, Signal::CONT);
    let began = Instant::now();
    while keeper.is_running() && began.elapsed() < ENDING_PATIENCE {
        std::thread::sleep(EXIT_CHECK);
    }
    !keeper.is_running()
}

fn discard_saved(target: &Target, json: bool) -> anyhow::Result<ExitCode> {
    if enclosing_session(&target.paths) {
        return Err(Error::denied("a saved session can be discarded only from outside every session").into());
    }
    discard(target)?;
    let text = format!("session `{}` was not running; what was saved of it is discarded\n", target.session);
    if json { output::print_json(&json!({ "keeper_pid": null })) } else { output::print(&text) }
}

fn discard(target: &Target) -> anyhow::Result<()> {
    let mut store = Store::new(&target.paths, &target.session);
    store.discard().with_context(|| format!("cannot empty {}", store.folder().display()))
}
