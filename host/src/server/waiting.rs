//! The methods that wait on a pane. Each looks once, and again whenever an event says that something changed.

use std::future::Future;
use std::time::{Duration, Instant};

use regex::RegexBuilder;
use serde_json::{Value, json};

use super::connection::Connection;
use crate::error::{Error, Result};
use crate::gate::{Actor, Filter, Gate, Refusal};
use crate::input::{Key, KeyCode, Modifiers};
use crate::protocol::{Patience, RunCommand, Wait, states_named};
use crate::text::label;
use crate::workspace::{Input, PaneId};

/// A shell that has just started gets this long to show a marked prompt.
const PROMPT_PATIENCE: Duration = Duration::from_secs(10);

impl Connection {
    pub async fn wait(&mut self, wait: Wait) -> Result<Value> {
        let pane = self.pane(&wait.on)?;
        match (&wait.until[..], &wait.pattern, wait.exit) {
            ([_, ..], None, false) => {
                let what = format!("pane {pane} to be {}", wait.until.join(" or "));
                within(&wait.patience, &what, self.wait_for_state(pane, &wait.until)).await
            }
            ([], Some(pattern), false) => {
                let what = format!("pane {pane} to match `{}`", label(pattern, 80));
                within(&wait.patience, &what, self.wait_for_text(pane, pattern, wait.new)).await
            }
            ([], None, true) => {
                let ended = self.watch(pane, "pane.exited", |gate, actor| gate.exit_code(actor, pane));
                let exit_code = within(&wait.patience, &format!("pane {pane} to end"), ended).await?;
                Ok(json!({ "pane": pane, "exit_code": exit_code }))
            }
            _ => Err(Error::invalid("give exactly one of `until`, `match` and `exit`")),
        }
    }

    pub async fn run_command(&mut self, RunCommand { on, patience, command }: RunCommand) -> Result<Value> {
        let pane = self.pane(&on)?;
        let line = if let [line] = &command[..] { line.clone() } else { shell_words::join(&command) };
        if line.trim().is_empty() {
            return Err(Error::invalid("the command is empty"));
        }
        if self.caller.pane() == Some(pane) {
            return Err(Error::invalid("a pane cannot wait for its own prompt; name another with `-t`"));
        }
        within(&patience, &format!("the command in pane {pane} to finish"), async {
            let before = self.wait_for_prompt(pane).await?;
            let inputs =
                vec![Input::Paste(line.into_bytes()), Input::Key(Key::new(KeyCode::Enter, Modifiers::empty()))];
            self.submitted(|gate, actor| gate.send(actor, pane, inputs)).await?;
            self.watch(pane, "command.finished", |gate, actor| {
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

    /// Returns the number of the command before the prompt.
    async fn wait_for_prompt(&mut self, pane: PaneId) -> Result<u64> {
        self.admitted(|gate, actor| gate.readable(actor, pane).map(drop)).await?;
        let deadline = Instant::now() + PROMPT_PATIENCE;
        let prompt = self.watch(pane, "pane.screen", |gate, actor| match gate.readable(actor, pane)? {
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

    async fn wait_for_state(&mut self, pane: PaneId, words: &[String]) -> Result<Value> {
        let states = words
            .iter()
            .map(|word| states_named(word))
            .collect::<Result<Vec<_>, _>>()
            .map_err(Error::invalid)?
            .concat();
        // An agent that was only just launched may not hold the terminal yet, so the first one seen is the one meant.
        let mut pinned = None;
        self.watch(pane, "agent.state", |gate, actor| {
            if gate.exit_code(actor, pane)?.is_some() {
                return Err(ended(pane));
            }
            let info = gate.pane_info(actor, pane)?;
            pinned = pinned.or(info.agent.as_ref().map(|_| info.occupant));
            if pinned.is_some_and(|occupant| occupant != info.occupant) {
                return Err(Error::failed(format!("the agent in pane {pane} ended first")).into());
            }
            let reached = info.state.filter(|state| states.contains(state));
            Ok(reached.map(|state| json!({ "pane": pane, "agent": info.agent, "state": state })))
        })
        .await
    }

    async fn wait_for_text(&mut self, pane: PaneId, pattern: &str, only_new: bool) -> Result<Value> {
        let regex = RegexBuilder::new(pattern).multi_line(true).build();
        let regex = regex.map_err(|error| Error::invalid(format!("that is not a regular expression: {error}")))?;
        let (mut floor, mut unread) = (None, None);
        self.watch(pane, "pane.screen", |gate, actor| {
            let shown = gate.readable_to_the_end(actor, pane)?;
            let extent = shown.history(None, 0);
            let floor = *floor
                .get_or_insert_with(|| if only_new { extent.top + u64::from(shown.screen().cursor.row) } else { 0 });
            // What has scrolled off since the last look is read too.
            let first = unread.replace(extent.top).unwrap_or(extent.top).min(extent.top).max(floor.min(extent.end - 1));
            let text = shown.joined(first, extent.end);
            match regex.find(&text) {
                None if !shown.is_alive() => Err(ended(pane)),
                found => Ok(found.map(|found| json!({ "pane": pane, "match": found.as_str() }))),
            }
        })
        .await
    }

    /// Calls `look` until it finds something: now, after each `event` about the pane, and when its program changes.
    async fn watch<T>(
        &mut self,
        pane: PaneId,
        event: &str,
        mut look: impl FnMut(&mut Gate, &Actor) -> Result<Option<T>, Refusal>,
    ) -> Result<T> {
        let mut filter = Filter::default();
        for name in [event, "pane.program", "pane.exited", "pane.closed"] {
            filter.set(name, Some(pane), true)?;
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

async fn within<T>(patience: &Patience, what: &str, waiting: impl Future<Output = Result<T>>) -> Result<T> {
    let Some(seconds) = patience.timeout else { return waiting.await };
    let limit = Duration::try_from_secs_f64(seconds).map_err(|_| Error::invalid("`timeout` is a number of seconds"))?;
    let timed_out = |_| Error::timed_out(format!("gave up after {seconds} s of waiting for {what}"));
    tokio::time::timeout(limit, waiting).await.map_err(timed_out)?
}

fn ended(pane: PaneId) -> Refusal {
    Error::failed(format!("the program in pane {pane} ended first")).into()
}
