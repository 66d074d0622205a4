//! The `prompt` method: one submission at a time for each pane, and a wait that is tied to its own turn.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::wait::within;
use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_protocol::{Body, Prompt};
use lockpane_services::{Actor, EARLIER_TURN_PATIENCE, Entered, Filter, Mail, Mailbox, PromptTurn};
use lockpane_session::{EventKind, PaneId, State};

/// How long after Enter an agent may take to show that a turn has begun.
const TURN_PATIENCE: Duration = Duration::from_secs(60);

/// The bookmark of a `prompt --wait`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct EnteredPrompt {
    pane: PaneId,
    /// The number of the last event before the prompt was entered.
    seq: u64,
}

pub async fn prompt(conn: &mut Connection, Prompt { on, wait, patience, text }: Prompt) -> Result<Value> {
    if let Some(entered) = conn.bookmark::<EnteredPrompt>()? {
        return within(&patience, &format!("the agent in pane {}", entered.pane), await_turn(conn, entered)).await;
    }
    let pane = super::panes::describe(conn, &on).await?.id;
    let queue = conn.with(|core| core.input().prompt_queue(pane));
    within(&patience, &format!("the agent in pane {pane}"), async {
        let (actor, mut last) = (Actor::from(&conn.caller), queue.lock().await);
        // A prompt that needs the person's yes must not hold the queue while somebody else's turn runs.
        if wait && !conn.with(|core| core.input().prompt_needs_a_yes(&actor, pane)) {
            let_earlier_turn_end(conn, pane, last.take()).await?;
        }
        let mut turn = PromptTurn::begin(&conn.server.shared, &actor, pane, text.join(" ")).await?;
        let pasted = loop {
            if let Some(pasted) = turn.pasted().await? {
                break pasted;
            }
            drop(last);
            await_decision(conn, &mut turn).await?;
            last = queue.lock().await;
            if wait {
                let_earlier_turn_end(conn, pane, last.take()).await?;
            }
            turn.resume(&conn.server.shared);
        };
        let submitted = conn.server.shared.enter_prompt(&actor, pane, pasted).await?;
        *last = Some(submitted);
        if !wait {
            return Ok(json!({ "pane": pane, "submitted": true }));
        }
        let ended = await_turn(conn, EnteredPrompt { pane, seq: submitted.seq }).await?;
        *last = None;
        Ok(ended)
    })
    .await
}

/// Tells the caller if the person is being asked.
async fn await_decision(conn: &mut Connection, turn: &mut PromptTurn) -> Result<()> {
    let mut asking = turn.ticket.asking.clone();
    tokio::select! {
        biased;
        decided = turn.decided() => return decided,
        true = async { asking.wait_for(|&asking| asking).await.is_ok() } => {}
    }
    conn.send(Body::Waiting(turn.ticket.id)).await?;
    turn.decided().await
}

async fn await_turn(conn: &mut Connection, entered @ EnteredPrompt { pane, seq }: EnteredPrompt) -> Result<Value> {
    conn.send_bookmark(json!(entered)).await?;
    let events = events_about(conn, pane, "agent.state", Some(seq)).await?;
    let state = turn(&events, Instant::now() + TURN_PATIENCE, false).await?.ok_or_else(|| {
        let seconds = TURN_PATIENCE.as_secs();
        Error::failed(format!("the prompt was submitted, but no turn showed in {seconds} s; look at pane {pane}"))
    })?;
    conn.server.shared.let_dialog_show(pane).await;
    let agents = conn.admitted(|core, actor| core.listing().list_agents(actor)).await?;
    let summary = agents.into_iter().find(|agent| agent.pane == pane).and_then(|agent| agent.summary);
    Ok(json!({ "pane": pane, "submitted": true, "state": state, "summary": summary }))
}

/// Waits for an earlier turn to end, since its end would otherwise be mistaken for the end of this one.
async fn let_earlier_turn_end(conn: &mut Connection, pane: PaneId, earlier: Option<Entered>) -> Result<()> {
    if let Some(earlier) = earlier {
        let events = events_about(conn, pane, "agent.state", Some(earlier.seq)).await?;
        turn(&events, earlier.at + EARLIER_TURN_PATIENCE, false).await?;
    }
    let events = events_about(conn, pane, "agent.state", None).await?;
    if conn.admitted(|core, actor| core.listing().pane_info(actor, pane)).await?.without_command().state
        == Some(State::Working)
    {
        turn(&events, Instant::now(), true).await?;
    }
    Ok(())
}

async fn events_about(conn: &mut Connection, pane: PaneId, name: &str, after: Option<u64>) -> Result<Arc<Mailbox>> {
    let mut filter = Filter::default();
    for name in [name, "pane.exited", "pane.closed"] {
        filter.set(name, Some(pane), true)?;
    }
    conn.admitted(|core, actor| core.events().listen(&actor.caller, filter.clone(), after)).await
}

/// Follows one turn to the state in which it ends or blocks. Returns `None` if it has not begun by the deadline.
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
