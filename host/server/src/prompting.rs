//! The `prompt` method: one submission at a time for each pane, and a wait that is tied to its own turn.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::connection::Connection;
use super::waiting::within;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{Body, Prompt};
use lockpane_services::{Actor, EARLIER_TURN_PATIENCE, Filter, Mail, Mailbox, PromptTurn, Submitted};
use lockpane_session::{EventKind, PaneId, State};

/// How long after Enter an agent may take to show that a turn has begun.
const TURN_PATIENCE: Duration = Duration::from_secs(60);

/// The bookmark of a `prompt --wait`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct EnteredPrompt {
    pane: PaneId,
    /// The last event before it.
    seq: u64,
}

impl Connection {
    pub async fn prompt(&mut self, Prompt { on, wait, patience, text }: Prompt) -> Result<Value> {
        if let Some(entered) = self.bookmark::<EnteredPrompt>()? {
            return within(&patience, &format!("the agent in pane {}", entered.pane), self.await_turn(entered)).await;
        }
        let pane = self.describe(&on).await?.id;
        let queue = self.with(|gate| gate.prompt_queue(pane));
        within(&patience, &format!("the agent in pane {pane}"), async {
            let (actor, mut last) = (Actor::from(&self.caller), queue.lock().await);
            // Until the person has said yes, it must not keep the queue through somebody else's turn.
            if wait && !self.with(|gate| PromptTurn::needs_a_yes(gate, &actor, pane)) {
                self.let_earlier_turn_end(pane, last.take()).await?;
            }
            let mut turn = self.with(|gate| PromptTurn::begin(gate, &actor, pane, &text.join(" ")))?;
            while !turn.pasted().await? {
                drop(last);
                self.await_decision(&mut turn).await?;
                last = queue.lock().await;
                if wait {
                    self.let_earlier_turn_end(pane, last.take()).await?;
                }
                turn.resume(&self.server.shared);
            }
            let submitted = self.server.shared.enter_prompt(&actor, pane).await?;
            *last = Some(submitted);
            if !wait {
                return Ok(json!({ "pane": pane, "submitted": true }));
            }
            let ended = self.await_turn(EnteredPrompt { pane, seq: submitted.seq }).await?;
            *last = None;
            Ok(ended)
        })
        .await
    }

    /// Tells the caller if the person is being asked.
    async fn await_decision(&mut self, turn: &mut PromptTurn) -> Result<()> {
        let mut asking = turn.ticket.asking.clone();
        tokio::select! {
            biased;
            decided = turn.decided() => return decided,
            true = async { asking.wait_for(|&asking| asking).await.is_ok() } => {}
        }
        self.send(Body::Waiting(turn.ticket.id)).await?;
        turn.decided().await
    }

    async fn await_turn(&mut self, entered @ EnteredPrompt { pane, seq }: EnteredPrompt) -> Result<Value> {
        self.send_bookmark(json!(entered)).await?;
        let events = self.events_about(pane, "agent.state", Some(seq)).await?;
        let state = turn(&events, Instant::now() + TURN_PATIENCE, false).await?.ok_or_else(|| {
            let seconds = TURN_PATIENCE.as_secs();
            Error::failed(format!("the prompt was submitted, but no turn showed in {seconds} s; look at pane {pane}"))
        })?;
        self.server.shared.let_dialog_show(pane).await;
        let agents = self.admitted(|gate, actor| gate.list_agents(actor)).await?;
        let summary = agents.into_iter().find(|agent| agent.pane == pane).and_then(|agent| agent.summary);
        Ok(json!({ "pane": pane, "submitted": true, "state": state, "summary": summary }))
    }

    /// Otherwise the end of that turn would pass for the end of this one.
    async fn let_earlier_turn_end(&mut self, pane: PaneId, earlier: Option<Submitted>) -> Result<()> {
        if let Some(earlier) = earlier {
            let events = self.events_about(pane, "agent.state", Some(earlier.seq)).await?;
            turn(&events, earlier.at + EARLIER_TURN_PATIENCE, false).await?;
        }
        let events = self.events_about(pane, "agent.state", None).await?;
        if self.admitted(|gate, actor| gate.pane_info(actor, pane)).await?.state == Some(State::Working) {
            turn(&events, Instant::now(), true).await?;
        }
        Ok(())
    }

    async fn events_about(&mut self, pane: PaneId, name: &str, after: Option<u64>) -> Result<Arc<Mailbox>> {
        let mut filter = Filter::default();
        for name in [name, "pane.exited", "pane.closed"] {
            filter.set(name, Some(pane), true)?;
        }
        self.admitted(|gate, actor| gate.listen(&actor.caller, filter.clone(), after)).await
    }
}

/// Follows one turn to the state in which it ends or blocks. `None` if it has not begun by the deadline.
async fn turn(events: &Mailbox, begin_by: Instant, mut has_begun: bool) -> Result<Option<State>> {
    loop {
        let mail = if has_begun { Ok(events.next().await) } else { timeout_at(begin_by, events.next()).await };
        let Ok(mail) = mail else { return Ok(None) };
        let Mail::Event(event) = mail else { continue };
        match event.kind {
            EventKind::AgentChanged { state: Some(State::Working), .. } => has_begun = true,
            EventKind::AgentChanged { state: Some(State::Unknown), .. } => {}
            EventKind::AgentChanged { state: Some(State::Idle), .. } if !has_begun => {}
            EventKind::AgentChanged { state: Some(state), .. } => return Ok(Some(state)),
            _ => return Err(Error::failed("the agent ended before its turn did")),
        }
    }
}
