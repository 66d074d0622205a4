//! What the logs say of panes and their agents. All that belongs to one turn of an agent gets one trace.

use std::collections::HashMap;

use super::{Caller, Gate, Subject};
use lockpane_session::{EventKind, PaneId, State};
use lockpane_system::log::{AGENT, Trace};

const WORKSPACE: &str = "lockpane_session";

/// By pane, with whether the agent has been seen at work.
#[derive(Default)]
pub(super) struct Turns(HashMap<PaneId, (Trace, bool)>);

impl Gate {
    /// The trace of the turn that the caller's agent is in. Its hooks can run before it is seen at work, and so begin one.
    pub fn trace_behind(&mut self, caller: &Caller) -> Trace {
        let &Subject::Pane(pane) = caller.subject() else {
            return caller.program().map_or(Trace::NONE, |process| self.trace_of_process(process));
        };
        match self.session.pane(pane).is_ok_and(|pane| pane.status.agent().is_some()) {
            true => self.turns.0.entry(pane).or_insert_with(|| (Trace::begin(), false)).0,
            false => Trace::NONE,
        }
    }

    pub(super) fn begin_turn(&mut self, pane: PaneId, prompt_bytes: usize) {
        let trace = Trace::current().or_begin();
        self.turns.0.insert(pane, (trace, false));
        let _entered = trace.enter();
        tracing::info!(target: AGENT, "the agent in pane {pane} is given a prompt of {prompt_bytes} bytes");
    }

    pub(super) fn log_event(&mut self, pane: Option<PaneId>, event: &EventKind) {
        let Some(pane) = pane else { return };
        let _entered = Trace::NONE.enter();
        match event {
            EventKind::PaneOpened => tracing::info!(target: WORKSPACE, "pane {pane} opens"),
            EventKind::PaneExited { exit_code } => {
                tracing::info!(target: WORKSPACE, "the program in pane {pane} exits with status {exit_code}");
            }
            EventKind::PaneClosed => {
                self.turns.0.remove(&pane);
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
        let (trace, has_worked) = self.turns.0.get(&pane).copied().unwrap_or_default();
        match state {
            Some(State::Working) => {
                let trace = trace.or_begin();
                self.turns.0.insert(pane, (trace, true));
                return trace;
            }
            Some(State::Idle) if !has_worked => {}
            None | Some(State::Idle | State::Done | State::Error) => drop(self.turns.0.remove(&pane)),
            Some(_) => {}
        }
        trace
    }
}
