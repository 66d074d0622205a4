//! One line from a model for each agent's row. It costs one question when a turn ends, and one more if it runs long.
//!
//! Invariant: an answer is shown only in the state that it was asked in. The host never shows one for a blocked agent.

use std::collections::HashMap;
use std::time::Duration;

use lockpane_sdk::assistant::{self, Question};
use lockpane_sdk::status::{self, State};
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::{EventHandler, PaneId, Plugin, Result, workspace};

/// Most turns that are shorter would end before the answer came.
const LONG_TURN: Duration = Duration::from_secs(30);

/// A summary that takes longer is of no use.
const PATIENCE: Duration = Duration::from_secs(60);

const INSTRUCTIONS: &str = "The screen is that of a coding agent. In at most ten plain words, say what it is working \
    on, or how its work ended. Use no tools, and answer with those words alone.";

/// Each agent's summary in the making, with the state that it is about.
#[derive(Default)]
struct Summaries(HashMap<PaneId, (State, Task)>);

impl Plugin for Summaries {
    fn start() -> Self {
        Self::default()
    }
}

impl EventHandler for Summaries {
    fn on_agent_changed(&mut self, pane: PaneId, _: Option<&str>, state: Option<State>) -> Result {
        match state {
            // `idle` is also `done` once it has been seen, and the answer about that still holds.
            Some(State::Idle) if self.0.get(&pane).is_some_and(|(about, _)| *about != State::Working) => {}
            Some(state @ (State::Done | State::Error | State::Working)) => {
                self.0.insert(pane, (state, Task::spawn(summarise(pane, state))));
            }
            _ => drop(self.0.remove(&pane)),
        }
        Ok(())
    }
}

lockpane_sdk::export!(Summaries: EventHandler);

async fn summarise(pane: PaneId, state: State) -> Result {
    if state == State::Working {
        task::sleep(LONG_TURN).await?;
    }
    let occupant = workspace::foreground(pane)?.occupant;
    let question = Question::new("summary", INSTRUCTIONS).about(pane).isolated();
    let Some(answer) = task::within(PATIENCE, assistant::ask(&question)).await? else { return Ok(()) };
    status::set_summary(pane, occupant, answer?.lines().map(str::trim).find(|line| !line.is_empty()))
}
