//! Takes the caller to a conversation: focuses its pane, or resumes it in a new tab.
//!
//! Invariant: a conversation that was confined is resumed confined, or not at all.

use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::pane_control::{Launch, Placement};
use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::{Caller, Error, PaneId, Result, Ticket, events};
use lockpane_transcripts::Agent;
use serde::Deserialize;
use serde_json::json;

use crate::cli::Run;
use crate::listing::Row;

/// The `agents` plugin answers at once, unless it is disabled.
const TIME_TO_PLAN: Duration = Duration::from_secs(5);

/// Every plugin that asks hears every answer, and `worktree` counts from 1.
const FIRST_QUESTION: u64 = 1 << 32;

pub enum Asker {
    Picker,
    Command(Run),
}

/// What `spawn` would add to a launch besides flags, which the conversation has already.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    id: u64,
    env: Vec<(String, String)>,
    writable: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    Plan(Timer),
    Gate(Ticket),
}

struct Opening {
    row: Row,
    caller: Rc<Caller>,
    asker: Asker,
}

#[derive(Default)]
pub struct Openings {
    waiting: Vec<(Awaits, Opening)>,
    ended: Vec<(Asker, Result<PaneId>)>,
}

impl Openings {
    pub fn begin(&mut self, row: Row, caller: Rc<Caller>, asker: Asker) {
        let awaits = match row.pane {
            Some(pane) => caller.focus_pane(pane).map(Awaits::Gate),
            None => timer::after(TIME_TO_PLAN).and_then(|timer| {
                let args: Vec<_> =
                    [row.agent.as_str()].into_iter().chain(row.confined.then_some("--confine")).collect();
                events::emit("agents.plan", &json!({ "id": FIRST_QUESTION + timer, "args": args }), None)?;
                Ok(Awaits::Plan(timer))
            }),
        };
        self.wait(awaits, Opening { row, caller, asker });
    }

    pub fn on_plan(&mut self, data: &str) -> Result {
        let plan: Plan = serde_json::from_str(data)?;
        if let Some(timer) = plan.id.checked_sub(FIRST_QUESTION) {
            timer::cancel(timer);
            self.launch(timer, plan);
        }
        Ok(())
    }

    pub fn on_timer(&mut self, timer: Timer) {
        self.launch(timer, Plan::default());
    }

    pub fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) {
        if let Some(Opening { row, asker, .. }) = self.take(Awaits::Gate(ticket)) {
            self.ended
                .push((asker, outcome.and_then(|id| Ok(row.pane.map_or_else(|| serde_json::from_str(&id), Ok)?))));
        }
    }

    pub fn next_ended(&mut self) -> Option<(Asker, Result<PaneId>)> {
        self.ended.pop()
    }

    fn launch(&mut self, timer: Timer, Plan { env, writable, .. }: Plan) {
        let Some(opening) = self.take(Awaits::Plan(timer)) else { return };
        let ticket = resuming(&opening.row)
            .and_then(|launch| opening.caller.open_pane(&Placement::NewTab, &Launch { env, writable, ..launch }));
        self.wait(ticket.map(Awaits::Gate), opening);
    }

    fn wait(&mut self, awaits: Result<Awaits>, opening: Opening) {
        match awaits {
            Ok(awaits) => self.waiting.push((awaits, opening)),
            Err(error) => self.ended.push((opening.asker, Err(error))),
        }
    }

    fn take(&mut self, awaited: Awaits) -> Option<Opening> {
        let index = self.waiting.iter().position(|(awaits, _)| *awaits == awaited)?;
        Some(self.waiting.swap_remove(index).1)
    }
}

fn resuming(row: &Row) -> Result<Launch> {
    let (agent, id) = Agent::named(&row.agent)
        .zip(row.id.as_ref())
        .ok_or_else(|| Error::NotFound(format!("that {} has ended, and never named its conversation", row.agent)))?;
    let command = [vec![row.agent.clone()], agent.resuming(id, &row.flags)].concat();
    let lost = || Error::NotFound(format!("its folder is not on record; go there and run `{}`", command.join(" ")));
    Ok(Launch {
        cwd: Some(row.cwd.clone().ok_or_else(lost)?),
        focus: true,
        confine: row.confined,
        ..Launch::command(command)
    })
}
