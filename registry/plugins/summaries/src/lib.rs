//! One line from a model for each agent's row. It costs one question when a turn ends, and one more if it runs long.
//!
//! Invariant: an answer is shown only in the state that it was asked in. The host never shows one for a blocked agent.

use std::collections::HashMap;
use std::time::Duration;

use lockpane_sdk::assistant::{self, Question};
use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::{EventHandler, Occupant, PaneId, Plugin, Result, Ticket, status, workspace};

/// Most turns that are shorter would end before the answer came.
const LONG_TURN: Duration = Duration::from_secs(30);

/// A summary that takes longer is of no use.
const PATIENCE: Duration = Duration::from_secs(60);

const INSTRUCTIONS: &str = "The screen is that of a coding agent. In at most ten plain words, say what it is working \
    on, or how its work ended. Use no tools, and answer with those words alone.";

#[derive(Default)]
struct Summaries(HashMap<PaneId, Wait>);

struct Wait {
    timer: Timer,
    /// `None` while the turn is not yet long.
    asked: Option<(Ticket, Occupant)>,
}

impl Plugin for Summaries {
    fn start() -> Self {
        Self::default()
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        match self.0.extract_if(|_, wait| wait.timer == timer).next() {
            Some((pane, Wait { asked: None, .. })) => self.ask(pane),
            Some((_, Wait { asked: Some((ticket, _)), .. })) => assistant::cancel(ticket),
            None => Ok(()),
        }
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        let answered = self.0.extract_if(|_, wait| wait.asked.is_some_and(|(asked, _)| asked == ticket)).next();
        let Some((pane, Wait { timer, asked: Some((_, occupant)) })) = answered else { return Ok(()) };
        timer::cancel(timer);
        let answer = assistant::answer(outcome)?;
        status::set_summary(pane, occupant, answer.lines().map(str::trim).find(|line| !line.is_empty()))
    }
}

impl EventHandler for Summaries {
    fn on_agent_changed(&mut self, pane: PaneId, _: Option<&str>, state: Option<&str>) -> Result {
        // `idle` is also `done` once it has been seen, and the answer about that still holds.
        if state == Some("idle") && self.0.get(&pane).is_some_and(|wait| wait.asked.is_some()) {
            return Ok(());
        }
        if let Some(Wait { timer, asked }) = self.0.remove(&pane) {
            timer::cancel(timer);
            asked.map(|(ticket, _)| assistant::cancel(ticket));
        }
        match state {
            Some("done" | "error") => self.ask(pane)?,
            Some("working") => drop(self.0.insert(pane, Wait { timer: timer::after(LONG_TURN)?, asked: None })),
            _ => {}
        }
        Ok(())
    }
}

lockpane_sdk::export!(Summaries: EventHandler);

impl Summaries {
    fn ask(&mut self, pane: PaneId) -> Result {
        let occupant = workspace::foreground(pane)?.occupant;
        let ticket = assistant::ask(&Question::new("summary", INSTRUCTIONS).about(pane).isolated())?;
        self.0.insert(pane, Wait { timer: timer::after(PATIENCE)?, asked: Some((ticket, occupant)) });
        Ok(())
    }
}
