//! The methods that wait on a pane. Each looks once, and again whenever an event says that something changed.

use std::future::Future;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conditions::{Condition, Probe, ended};
use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{OnPane, Patience, RunCommand, Wait};
use lockpane_services::{Actor, Core, Filter, Mailbox, Refusal};
use lockpane_session::{Input, PaneId};

/// A shell that has just started gets this long to show a marked prompt.
const PROMPT_PATIENCE: Duration = Duration::from_secs(10);

/// The bookmark of a `run`.
#[derive(Serialize, Deserialize)]
struct EnteredCommand {
    pane: PaneId,
    before: u64,
}

/// How far a `wait` has got, which is also its bookmark.
#[derive(Serialize, Deserialize)]
struct Progress {
    panes: Vec<PaneId>,
    probes: Vec<Probe>,
    reached: Vec<Value>,
}

impl Progress {
    /// Returns whether the wait is over.
    async fn look(&mut self, conn: &mut Connection, condition: &Condition, any: bool) -> Result<bool> {
        for index in (0..self.probes.len()).rev() {
            match self.probes[index].look(conn, condition).await {
                Ok(None) => continue,
                Ok(Some(found)) => self.reached.push(found),
                // The other panes may still meet the condition.
                Err(_) if any && self.probes.len() + self.reached.len() > 1 => {}
                Err(error) => return Err(error),
            }
            self.probes.remove(index);
        }
        Ok(self.probes.is_empty() || any && !self.reached.is_empty())
    }

    /// Returns the occupant that each probe is pinned to, which a new server could not work out again.
    fn pins(&self) -> Vec<(PaneId, Option<u64>)> {
        self.probes.iter().map(|probe| (probe.pane, probe.pinned)).collect()
    }
}

pub async fn wait(conn: &mut Connection, wait: Wait) -> Result<Value> {
    let condition = Condition::of(conn, &wait).await?;
    let mut progress = match conn.bookmark::<Progress>()? {
        Some(progress) => progress,
        None => {
            let panes = panes_to_wait_on(conn, &wait).await?;
            Progress { probes: panes.iter().copied().map(Probe::new).collect(), panes, reached: Vec::new() }
        }
    };
    let panes = progress.panes.clone();
    let numbers: Vec<String> = panes.iter().map(PaneId::to_string).collect();
    within(&wait.patience, &format!("pane {} {condition}", numbers.join(", ")), async {
        let (changes, mut marked) = (changes_in(conn, &panes, condition.event()).await?, None);
        while !progress.look(conn, &condition, wait.any).await? {
            if marked.replace(progress.pins()) != Some(progress.pins()) {
                conn.send_bookmark(json!(progress)).await?;
            }
            changes.next().await;
            // One check covers all the events that have arrived meanwhile.
            while changes.try_next().is_some() {}
        }
        Ok(())
    })
    .await?;
    let mut reached = progress.reached;
    reached.sort_by_key(|found| found["pane"].as_u64());
    let is_single = (wait.any || panes.len() == 1 && !wait.all) && !reached.is_empty();
    Ok(if is_single { reached.swap_remove(0) } else { json!({ "panes": reached }) })
}

pub async fn run_command(conn: &mut Connection, RunCommand { on, patience, command }: RunCommand) -> Result<Value> {
    let entered = conn.bookmark::<EnteredCommand>()?;
    let pane = entered.as_ref().map_or_else(|| conn.pane(&on), |entered| Ok(entered.pane))?;
    let line = if let [line] = &command[..] { line.clone() } else { shell_words::join(&command) };
    if line.trim().is_empty() {
        return Err(Error::invalid("the command is empty"));
    }
    if conn.caller.pane() == Some(pane) {
        return Err(Error::invalid("a pane cannot wait for its own prompt; name another with `-t`"));
    }
    within(&patience, &format!("the command in pane {pane} to finish"), async {
        let before = match entered {
            Some(entered) => entered.before,
            None => enter_command(conn, pane, line).await?,
        };
        conn.send_bookmark(json!(EnteredCommand { pane, before })).await?;
        watch(conn, &[pane], "command.finished", |core, actor| {
            let readable = core.reading().pane_to_the_end(actor, pane)?;
            match readable.finished_after(before) {
                None if !readable.is_alive() => Err(ended(pane)),
                finished => Ok(finished.map(|command| json!(command))),
            }
        })
        .await
    })
    .await
}

/// Enters the line, and returns the number of the command before it.
async fn enter_command(conn: &mut Connection, pane: PaneId, line: String) -> Result<u64> {
    let before = wait_for_prompt(conn, pane).await?;
    let inputs = vec![Input::Paste(line.into_bytes()), Input::enter()];
    super::panes::send(conn, pane, inputs).await?;
    Ok(before)
}

/// Returns the number of the command before the prompt.
async fn wait_for_prompt(conn: &mut Connection, pane: PaneId) -> Result<u64> {
    conn.admitted(|core, actor| core.reading().pane(actor, pane).map(drop)).await?;
    let deadline = Instant::now() + PROMPT_PATIENCE;
    let panes = [pane];
    let prompt = watch(conn, &panes, "pane.screen", |core, actor| match core.reading().pane(actor, pane)? {
        shown if !shown.is_alive() => Err(ended(pane)),
        shown if shown.has_draft() => {
            Err(Error::failed(format!("something is typed at pane {pane}'s prompt; clear it first")).into())
        }
        shown => Ok(shown.prompt_after()),
    });
    if let Ok(found) = tokio::time::timeout_at(deadline.into(), prompt).await {
        return found;
    }
    Err(Error::failed(match conn.admitted(|core, actor| Ok(core.reading().pane(actor, pane)?.has_marks())).await? {
        true => format!("pane {pane} is busy with another command; wait for its prompt"),
        false => {
            format!("pane {pane} has no shell that marks its commands; see `lockpane shell-integration --help`")
        }
    }))
}

async fn panes_to_wait_on(conn: &mut Connection, wait: &Wait) -> Result<Vec<PaneId>> {
    let mut panes: Vec<PaneId> = wait.panes.iter().copied().chain(wait.pane).collect();
    if panes.is_empty() && (wait.any || wait.all) {
        let agents = conn.admitted(|core, actor| core.listing().list_agents(actor)).await?;
        panes.extend(agents.iter().map(|agent| agent.pane).filter(|&pane| conn.caller.pane() != Some(pane)));
        if panes.is_empty() {
            return Err(Error::failed("there are no other agents to wait for; name panes with `-t`"));
        }
    } else if panes.is_empty() {
        panes.push(conn.pane(&OnPane::default())?);
    }
    panes.sort();
    panes.dedup();
    for &pane in &panes {
        conn.admitted(|core, actor| core.listing().exit_code(actor, pane)).await?;
    }
    Ok(panes)
}

/// Calls `look` until it finds something: now, after each `event` about the panes, and when a program changes.
async fn watch<T>(
    conn: &mut Connection,
    panes: &[PaneId],
    event: &str,
    mut look: impl FnMut(&mut Core, &Actor) -> Result<Option<T>, Refusal>,
) -> Result<T> {
    let mailbox = changes_in(conn, panes, event).await?;
    loop {
        if let Some(found) = conn.admitted(&mut look).await? {
            return Ok(found);
        }
        mailbox.next().await;
    }
}

async fn changes_in(conn: &mut Connection, panes: &[PaneId], event: &str) -> Result<Arc<Mailbox>> {
    let mut filter = Filter::default();
    for name in [event, "pane.program", "pane.exited", "pane.closed"] {
        filter.set(name, panes.first().copied().filter(|_| panes.len() == 1), true)?;
    }
    conn.admitted(|core, actor| core.events().listen(&actor.caller, filter.clone(), None)).await
}

pub async fn within<T>(patience: &Patience, what: &str, waiting: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(seconds) = patience.timeout else { return waiting.await };
    let limit = Duration::try_from_secs_f64(seconds).map_err(|_| Error::invalid("`timeout` is a number of seconds"))?;
    let timed_out = |_| Error::timed_out(format!("gave up after {seconds} s of waiting for {what}"));
    tokio::time::timeout(limit, waiting).await.map_err(timed_out)?
}
