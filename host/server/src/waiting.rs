//! The methods that wait on a pane. Each looks once, and again whenever an event says that something changed.

use std::future::Future;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conditions::{Condition, Probe, ended};
use super::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{OnPane, Patience, RunCommand, Wait};
use lockpane_services::{Actor, Filter, Gate, Refusal};
use lockpane_session::{Input, PaneId};
use lockpane_term::input::{Key, KeyCode, Modifiers};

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
    fn look(&mut self, gate: &mut Gate, actor: &Actor, condition: &Condition, any: bool) -> Result<bool, Refusal> {
        for index in (0..self.probes.len()).rev() {
            match self.probes[index].look(gate, actor, condition) {
                Ok(None) => continue,
                Ok(Some(found)) => self.reached.push(found),
                // The others may yet get there.
                Err(Refusal::Error(_)) if any && self.probes.len() + self.reached.len() > 1 => {}
                Err(refusal) => return Err(refusal),
            }
            self.probes.remove(index);
        }
        Ok(self.probes.is_empty() || any && !self.reached.is_empty())
    }

    /// What a new server could not work out again.
    fn pins(&self) -> Vec<(PaneId, Option<u64>)> {
        self.probes.iter().map(|probe| (probe.pane, probe.pinned)).collect()
    }
}

impl Connection {
    pub async fn wait(&mut self, wait: Wait) -> Result<Value> {
        let condition = Condition::of(&wait)?;
        let mut progress = match self.bookmark::<Progress>()? {
            Some(progress) => progress,
            None => {
                let panes = self.panes_to_wait_on(&wait).await?;
                Progress { probes: panes.iter().copied().map(Probe::new).collect(), panes, reached: Vec::new() }
            }
        };
        let panes = progress.panes.clone();
        let numbers: Vec<String> = panes.iter().map(PaneId::to_string).collect();
        within(&wait.patience, &format!("pane {} {condition}", numbers.join(", ")), async {
            let mut marked = None;
            loop {
                let looking = self.watch(&panes, condition.event(), |gate, actor| {
                    let is_done = progress.look(gate, actor, &condition, wait.any)?;
                    Ok((is_done || marked != Some(progress.pins())).then_some(is_done))
                });
                if looking.await? {
                    return Ok(());
                }
                marked = Some(progress.pins());
                self.send_bookmark(json!(progress)).await?;
            }
        })
        .await?;
        let mut reached = progress.reached;
        reached.sort_by_key(|found| found["pane"].as_u64());
        let is_single = (wait.any || panes.len() == 1 && !wait.all) && !reached.is_empty();
        Ok(if is_single { reached.swap_remove(0) } else { json!({ "panes": reached }) })
    }

    pub async fn run_command(&mut self, RunCommand { on, patience, command }: RunCommand) -> Result<Value> {
        let entered = self.bookmark::<EnteredCommand>()?;
        let pane = entered.as_ref().map_or_else(|| self.pane(&on), |entered| Ok(entered.pane))?;
        let line = if let [line] = &command[..] { line.clone() } else { shell_words::join(&command) };
        if line.trim().is_empty() {
            return Err(Error::invalid("the command is empty"));
        }
        if self.caller.pane() == Some(pane) {
            return Err(Error::invalid("a pane cannot wait for its own prompt; name another with `-t`"));
        }
        within(&patience, &format!("the command in pane {pane} to finish"), async {
            let before = match entered {
                Some(entered) => entered.before,
                None => self.enter_command(pane, line).await?,
            };
            self.send_bookmark(json!(EnteredCommand { pane, before })).await?;
            self.watch(&[pane], "command.finished", |gate, actor| {
                let readable = gate.readable_to_the_end(actor, pane)?;
                match readable.finished_after(before) {
                    None if !readable.is_alive() => Err(ended(pane)),
                    finished => Ok(finished.map(|command| json!(command))),
                }
            })
            .await
        })
        .await
    }

    /// Returns the number of the command before it.
    async fn enter_command(&mut self, pane: PaneId, line: String) -> Result<u64> {
        let before = self.wait_for_prompt(pane).await?;
        let inputs = vec![Input::Paste(line.into_bytes()), Input::Key(Key::new(KeyCode::Enter, Modifiers::empty()))];
        self.submitted(|gate, actor| gate.send(actor, pane, inputs)).await?;
        Ok(before)
    }

    /// Returns the number of the command before the prompt.
    async fn wait_for_prompt(&mut self, pane: PaneId) -> Result<u64> {
        self.admitted(|gate, actor| gate.readable(actor, pane).map(drop)).await?;
        let deadline = Instant::now() + PROMPT_PATIENCE;
        let panes = [pane];
        let prompt = self.watch(&panes, "pane.screen", |gate, actor| match gate.readable(actor, pane)? {
            shown if !shown.is_alive() => Err(ended(pane)),
            shown if shown.has_draft() => {
                Err(Error::failed(format!("something is typed at pane {pane}'s prompt; clear it first")).into())
            }
            shown => Ok(shown.prompt_after()),
        });
        if let Ok(found) = tokio::time::timeout_at(deadline.into(), prompt).await {
            return found;
        }
        Err(Error::failed(match self.admitted(|gate, actor| Ok(gate.readable(actor, pane)?.has_marks())).await? {
            true => format!("pane {pane} is busy with another command; wait for its prompt"),
            false => {
                format!("pane {pane} has no shell that marks its commands; see `lockpane shell-integration --help`")
            }
        }))
    }

    async fn panes_to_wait_on(&mut self, wait: &Wait) -> Result<Vec<PaneId>> {
        let mut panes: Vec<PaneId> = wait.panes.iter().copied().chain(wait.pane).collect();
        if panes.is_empty() && (wait.any || wait.all) {
            let agents = self.admitted(|gate, actor| gate.list_agents(actor)).await?;
            panes.extend(agents.iter().map(|agent| agent.pane).filter(|&pane| self.caller.pane() != Some(pane)));
            if panes.is_empty() {
                return Err(Error::failed("there are no other agents to wait for; name panes with `-t`"));
            }
        } else if panes.is_empty() {
            panes.push(self.pane(&OnPane::default())?);
        }
        panes.sort();
        panes.dedup();
        for &pane in &panes {
            self.admitted(|gate, actor| gate.exit_code(actor, pane)).await?;
        }
        Ok(panes)
    }

    /// Calls `look` until it finds something: now, after each `event` about the panes, and when a program changes.
    async fn watch<T>(
        &mut self,
        panes: &[PaneId],
        event: &str,
        mut look: impl FnMut(&mut Gate, &Actor) -> Result<Option<T>, Refusal>,
    ) -> Result<T> {
        let mut filter = Filter::default();
        for name in [event, "pane.program", "pane.exited", "pane.closed"] {
            filter.set(name, panes.first().copied().filter(|_| panes.len() == 1), true)?;
        }
        let mailbox = self.admitted(|gate, actor| gate.listen(&actor.caller, filter.clone(), None)).await?;
        loop {
            if let Some(found) = self.admitted(&mut look).await? {
                return Ok(found);
            }
            mailbox.next().await;
        }
    }
}

pub async fn within<T>(patience: &Patience, what: &str, waiting: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(seconds) = patience.timeout else { return waiting.await };
    let limit = Duration::try_from_secs_f64(seconds).map_err(|_| Error::invalid("`timeout` is a number of seconds"))?;
    let timed_out = |_| Error::timed_out(format!("gave up after {seconds} s of waiting for {what}"));
    tokio::time::timeout(limit, waiting).await.map_err(timed_out)?
}
