//! A prompt for an agent: one decision, carried out as a paste and, a moment later, Enter.
//!
//! Invariant: neither half is written while the agent shows a dialog, where keys would answer it.

use serde_json::Value;

use super::access::Access;
use super::{Actor, Capability, Gate, Need, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_session::{Input, PaneId, State, TypedLine};
use lockpane_term::input::{Key, KeyCode, Modifiers};

/// A prompt that has been pasted, and so allowed, and is waiting for its Enter.
pub(super) struct Pasted {
    actor: Actor,
    pane: PaneId,
    occupant: u64,
    /// The pane's line straight after the paste.
    line: TypedLine,
    /// Of the pane's text, before the paste.
    revision: u64,
}

impl Gate {
    /// Refuses at once a prompt that no grant could allow.
    pub fn may_prompt(&mut self, actor: &Actor, pane: PaneId) -> Result<()> {
        match self.access(actor, &Need::Pane(Capability::PaneInput, pane)) {
            Access::Denied(why) => Err(self.refuse(actor, "pane-input", &format!("a prompt for pane {pane}"), why)),
            Access::Allowed | Access::Ask(_) => Ok(()),
        }
    }

    /// Pastes a prompt, judged as if it had been entered. Follow with [`super::Shared::enter_prompt`].
    pub fn paste_prompt(&mut self, actor: &Actor, pane: PaneId, text: &str) -> Result<Ticket> {
        // A prompt is text: nothing in it may act as a key.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = text.trim_end().replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}");
        if text.is_empty() {
            return Err(Error::invalid("the prompt is empty"));
        }
        let bytes = text.len();
        let (paste, holder) = (Input::Paste(text.into_bytes()), actor.clone());
        self.submit_typing(actor, pane, vec![paste.clone(), enter()], move |gate| {
            let occupant = gate.ready_for_prompt(pane)?;
            if gate.session.pane(pane)?.has_draft() {
                return Err(Error::failed(format!(
                    "the agent in pane {pane} has an unsent draft, which the prompt would join; \
                     send that or clear it first"
                )));
            }
            let revision = gate.session.pane(pane)?.terminal.text_revision();
            gate.session.mark_seen(pane);
            gate.begin_turn(pane, bytes);
            let line = TypedLine { text: String::new(), uncertain: true };
            gate.session.type_with_focus(pane, &[paste], line.clone())?;
            gate.pasted.retain(|pasted| !pasted.actor.caller.is_gone());
            gate.pasted.push(Pasted { actor: holder, pane, occupant, line, revision });
            Ok(Value::Null)
        })
    }

    /// Submits the prompt that this actor pasted. Returns false, and does nothing, while the agent has yet to read it.
    pub(super) fn enter_prompt(&mut self, actor: &Actor, pane: PaneId) -> Result<bool> {
        let index = self.pasted.iter().position(|pasted| pasted.actor == *actor && pasted.pane == pane);
        let pasted = self.pasted.swap_remove(index.ok_or_else(|| Error::invalid("no prompt has been pasted"))?);
        let unsent = |why: &str| Error::failed(format!("{why}; the prompt is in its input box, not submitted"));
        if let Access::Denied(why) = self.access(actor, &Need::Pane(Capability::PaneInput, pane)) {
            return Err(self.refuse(actor, "pane-input", "<Enter>", why));
        }
        if self.ready_for_prompt(pane).map_err(|error| unsent(&error.message))? != pasted.occupant {
            return Err(Error::failed(format!("the agent in pane {pane} ended before the prompt was submitted")));
        }
        if self.session.pane(pane)?.line != pasted.line {
            return Err(unsent(&format!("somebody else typed into pane {pane}")));
        }
        if self.session.flush_input(pane) {
            self.pasted.push(pasted);
            return Ok(false);
        }
        self.session.await_turn(pane);
        self.session.type_with_focus(pane, &[enter()], TypedLine::default()).map(|()| true)
    }

    pub(super) fn revision_before_paste(&self, actor: &Actor, pane: PaneId) -> u64 {
        self.pasted.iter().find(|pasted| pasted.actor == *actor && pasted.pane == pane).map_or(0, |it| it.revision)
    }

    /// For an agent that took the Enter as a line break: the same prompt is still waiting for one.
    pub(super) fn reopen_prompt(&mut self, actor: &Actor, pane: PaneId, occupant: u64) {
        self.pasted.push(Pasted { actor: actor.clone(), pane, occupant, line: TypedLine::default(), revision: 0 });
    }

    /// The agent's occupant number, or why it cannot take a prompt now.
    fn ready_for_prompt(&mut self, id: PaneId) -> Result<u64> {
        let occupant = self.session.refresh_occupant(id).unwrap_or_default();
        let Some(agent) = self.session.pane(id)?.status.agent() else {
            return Err(Error::failed(format!("there is no agent in pane {id}; see `lockpane agents`")));
        };
        let name = &agent.name;
        match agent.state {
            state if state.is_blocked() => Err(Error::failed(format!(
                "{name} in pane {id} is {state}, and a prompt would answer its dialog; answer that first"
            ))),
            State::Unknown => Err(Error::failed(format!(
                "the state of {name} in pane {id} is unknown, so it may be showing a dialog; \
                 try `lockpane wait -t {id} --until idle`"
            ))),
            _ => Ok(occupant),
        }
    }
}

fn enter() -> Input {
    Input::Key(Key::new(KeyCode::Enter, Modifiers::empty()))
}
