//! When a prompt's Enter is pressed, and whose prompt goes next.
//!
//! Invariant: Enter is pressed again only when a plugin has reported that the last one left the prompt in the input box.
//! What is read from the screen here is told to nobody, so it needs no grant.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::prompt_turn::{Pasted, PromptTurn};
use crate::{Core, Shared};
use lockpane_base::error::{Error, Result};
use lockpane_gate::Actor;
use lockpane_session::{PaneId, PastedPrompt, Source, State};
use lockpane_term::Line;

/// An agent that draws nothing for a paste is taken to have read it after this long.
const ECHO_PATIENCE: Duration = Duration::from_millis(600);

/// Some agents take an Enter within about 120 ms of fast input as a line break in a paste.
const ENTER_DELAY: Duration = Duration::from_millis(200);

/// How long an agent whose input box shows the prompt may take to draw what Enter did.
const REDRAW_PATIENCE: Duration = Duration::from_secs(2);

/// On a busy machine an agent can take one delayed Enter as part of the paste, however long the delay, but not several.
const MAX_ENTERS: u32 = 4;

/// An agent can declare a dialog a second before it draws it, and keys sent until then go to its input box.
const DIALOG_PATIENCE: Duration = Duration::from_millis(2500);

const POLL_SPACING: Duration = Duration::from_millis(20);

/// How long somebody else's prompt may take to begin a turn. It may have been a command that begins none.
pub const EARLIER_TURN_PATIENCE: Duration = Duration::from_secs(10);

/// The right to submit next in a pane, and the last prompt there that nobody waited for.
pub type PromptQueue = Arc<Mutex<Option<Entered>>>;

#[derive(Default)]
pub(super) struct PromptQueues(HashMap<PaneId, PromptQueue>);

#[derive(Clone, Copy)]
pub struct Entered {
    pub at: Instant,
    /// The number of the last event before the prompt was entered.
    pub seq: u64,
}

/// The place where text is being typed, at one instant.
struct InputSnapshot {
    occupant: u64,
    state: Option<State>,
    revision: u64,
    /// The cursor's row, and the one above it.
    row: String,
    above: String,
    /// A plugin is reading the screen, and so can be expected to say what became of a draft.
    is_read: bool,
    is_draft_unsent: Option<bool>,
    is_mid_frame: bool,
}

impl PromptQueues {
    pub fn of(&mut self, pane: PaneId) -> PromptQueue {
        let is_recent = |last: &Option<Entered>| last.is_some_and(|last| last.at.elapsed() < EARLIER_TURN_PATIENCE);
        self.0.retain(|_, queue| Arc::strong_count(queue) > 1 || queue.try_lock().is_ok_and(|last| is_recent(&last)));
        self.0.entry(pane).or_default().clone()
    }
}

fn input_snapshot(core: &Core, pane: PaneId) -> Result<InputSnapshot> {
    let pane = core.session().pane(pane)?;
    let (terminal, cursor) = (&pane.terminal, pane.terminal.cursor());
    let text = |row: u16| terminal.line_text(Line(terminal.screen_top().0 + u64::from(row)));
    Ok(InputSnapshot {
        occupant: pane.job().occupant,
        state: pane.status.agent().map(|agent| agent.state),
        revision: terminal.text_revision(),
        row: text(cursor.row),
        above: cursor.row.checked_sub(1).map(text).unwrap_or_default(),
        is_read: pane.status.reports().iter().any(|it| it.plugin.is_some() && it.report.source == Source::Screen),
        is_draft_unsent: pane.is_draft_unsent(),
        is_mid_frame: terminal.synchronized(),
    })
}

/// Whether the agent has declared a dialog while its screen is still known to show something else.
fn is_yet_to_draw_dialog(core: &Core, pane: PaneId) -> bool {
    let is_elsewhere = |state: State| state != State::Unknown && !state.is_blocked();
    let reports = core.session().pane(pane).map(|pane| pane.status.reports()).unwrap_or_default();
    reports.first().is_some_and(|winner| winner.report.state.is_blocked())
        && reports.iter().any(|filed| filed.report.source == Source::Screen && is_elsewhere(filed.report.state))
}

impl Shared {
    /// Pastes and enters a prompt, for a caller that does not wait for the turn.
    pub async fn prompt(self, actor: Actor, pane: PaneId, text: String) -> Result<Value> {
        let queue = self.with(|core| core.input().prompt_queue(pane));
        let mut last = queue.lock().await;
        let mut turn = PromptTurn::begin(&self, &actor, pane, text).await?;
        let pasted = loop {
            if let Some(pasted) = turn.pasted().await? {
                break pasted;
            }
            drop(last);
            turn.decided().await?;
            last = queue.lock().await;
            turn.resume(&self);
        };
        *last = Some(self.enter_prompt(&actor, pane, pasted).await?);
        Ok(Value::Null)
    }

    /// Submits the prompt that `actor` has just pasted.
    pub async fn enter_prompt(&self, actor: &Actor, pane: PaneId, pasted: Pasted) -> Result<Entered> {
        let Pasted { mut prompt, revision: unpasted } = pasted;
        self.watch(pane, ECHO_PATIENCE, |now| now.revision != unpasted).await;
        for attempt in 1..=MAX_ENTERS {
            let (before, submitted) = self.press_enter(actor, pane, &mut prompt, ENTER_DELAY * attempt).await?;
            // If nothing was echoed, a line break cannot be told from a submitted prompt.
            if attempt == 1 && (before.revision == unpasted || before.row.is_empty()) {
                return Ok(submitted);
            }
            let has_moved_on = |now: &InputSnapshot| (now.occupant, now.state) != (before.occupant, before.state);
            let is_redrawn = |now: &InputSnapshot| (&now.row, &now.above) != (&before.row, &before.above);
            let is_known = |now: &InputSnapshot| is_redrawn(now) && (!now.is_read || now.is_draft_unsent.is_some());
            self.watch(pane, REDRAW_PATIENCE, |now| has_moved_on(now) || is_known(now)).await;
            let is_broken = || {
                self.with(|core| input_snapshot(core, pane))
                    .is_ok_and(|now| !has_moved_on(&now) && is_redrawn(&now) && now.is_draft_unsent == Some(true))
            };
            // The screen is checked twice, because a half-drawn frame can look like anything.
            for pause in [Duration::ZERO, ENTER_DELAY] {
                sleep(pause).await;
                if !is_broken() {
                    return Ok(submitted);
                }
            }
        }
        Err(Error::failed(format!(
            "the agent in pane {pane} takes Enter as a line break; the prompt is in its input box"
        )))
    }

    /// Returns once a dialog that the agent has declared can be answered.
    pub async fn let_dialog_show(&self, pane: PaneId) {
        let deadline = Instant::now() + DIALOG_PATIENCE;
        while self.with(|core| is_yet_to_draw_dialog(core, pane)) && Instant::now() < deadline {
            sleep(POLL_SPACING).await;
        }
    }

    /// Presses Enter, and also returns how the pane looked just before.
    async fn press_enter(
        &self,
        actor: &Actor,
        pane: PaneId,
        prompt: &mut PastedPrompt,
        delay: Duration,
    ) -> Result<(InputSnapshot, Entered)> {
        loop {
            sleep(delay).await;
            let entered = self.with(|core| {
                if let Some(why) = core.input().decide_prompt(actor, pane).denial() {
                    return Err(core.broker.refuse(actor, "pane-input", "<Enter>", why));
                }
                let before = input_snapshot(core, pane)?;
                let submitted = Entered { at: Instant::now(), seq: core.events().last_seq() };
                Ok(core.broker.session.keyboard().enter_prompt(prompt)?.then_some((before, submitted)))
            });
            if let Some(entered) = entered? {
                return Ok(entered);
            }
        }
    }

    /// Waits until a whole frame is as `wanted`, the pane has gone or the time is up.
    async fn watch(&self, pane: PaneId, patience: Duration, wanted: impl Fn(&InputSnapshot) -> bool) {
        let deadline = Instant::now() + patience;
        while self.with(|core| input_snapshot(core, pane)).is_ok_and(|now| now.is_mid_frame || !wanted(&now))
            && Instant::now() < deadline
        {
            sleep(POLL_SPACING).await;
        }
    }
}
