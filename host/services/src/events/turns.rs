//! What the logs say of panes and their agents. All that belongs to one turn of an agent gets one trace.

use std::collections::HashMap;

use crate::Core;
use lockpane_gate::{Caller, Subject};
use lockpane_session::{EventKind, PaneId, State};
use lockpane_system::log::{AGENT, Trace};

const WORKSPACE: &str = "lockpane_session";

/// Each pane's turn has its trace, and whether the agent has been seen at work.
#[derive(Default)]
pub(crate) struct Turns(HashMap<PaneId, (Trace, bool)>);

impl Core {
    /// Returns the trace of the turn that the caller's agent is in.
    pub fn trace_behind(&mut self, caller: &Caller) -> Trace {
        match *caller.subject() {
            Subject::Pane(pane) if self.session().pane(pane).is_ok_and(|pane| pane.status.agent().is_some()) => {
                self.turns().trace_of(pane)
            }
            _ => caller.program().map_or(Trace::NONE, |process| self.processes().trace_of(process)),
        }
    }
}

impl Turns {
    /// An agent's hooks can run before it is seen at work, and so begin a turn.
    fn trace_of(&mut self, pane: PaneId) -> Trace {
        self.0.entry(pane).or_insert_with(|| (Trace::begin(), false)).0
    }

    pub fn begin(&mut self, pane: PaneId, prompt_bytes: usize) {
        let trace = Trace::current().or_begin();
        self.0.insert(pane, (trace, false));
        let _entered = trace.enter();
        tracing::info!(target: AGENT, "the agent in pane {pane} is given a prompt of {prompt_bytes} bytes");
    }

    pub fn log(&mut self, pane: PaneId, event: &EventKind) {
        let _entered = Trace::NONE.enter();
        match event {
            EventKind::PaneOpened => tracing::info!(target: WORKSPACE, "pane {pane} opens"),
            EventKind::PaneExited { exit_code } => {
                tracing::info!(target: WORKSPACE, "the program in pane {pane} exits with status {exit_code}");
            }
            EventKind::PaneClosed => {
                self.0.remove(&pane);
                tracing::info!(target: WORKSPACE, "pane {pane} closes");
            }
            EventKind::AgentChanged { agent, state } => {
                let _entered = self.follow_turn(pane, *state).enter();
                match agent.as_ref().zip(*state) {
                    Some((agent, state)) => tracing::info!(target: AGENT, "{agent} in pane {pane} is {state}"),
                    None => tracing::info!(target: AGENT, "the agent in pane {pane} has gone"),
                }
            }
            _ => {}
        }
    }

    fn follow_turn(&mut self, pane: PaneId, state: Option<State>) -> Trace {
        let (trace, has_worked) = self.0.get(&pane).copied().unwrap_or_default();
        match state {
            Some(State::Working) => {
                let trace = trace.or_begin();
                self.0.insert(pane, (trace, true));
                return trace;
            }
            Some(State::Idle) if !has_worked => {}
            None | Some(State::Idle | State::Done | State::Error) => drop(self.0.remove(&pane)),
            Some(_) => {}
        }
        trace
    }
}
