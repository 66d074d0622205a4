//! Typing into panes: the person's keys, input that the gate has judged, and prompts for agents.
//!
//! Invariant: neither half of a prompt is written while the agent shows a dialog, where keys would answer it.

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Permit, Person};
use lockpane_term::InputModes;

use crate::model::Clients;
use crate::{Input, Lines, Model, PaneId, PastedPrompt, Prompting, Reports, Restart, State, TypedLine, Typing, ViewId};

pub struct Keyboard<'a>(pub(crate) &'a mut Model);

impl Keyboard<'_> {
    /// Sends what the person typed at a client to its focused pane, or to the whole tab if that is synchronized.
    pub fn type_in_view(&mut self, person: &Person, view: ViewId, input: &Input) -> Result<Vec<Permit<Restart>>> {
        let Some(focus) = self.0.focus(view) else { return Ok(Vec::new()) };
        let mut restarts = Vec::new();
        Clients(self.0).touch_view(view);
        let tab = self.0.tab(self.0.pane(focus)?.tab)?;
        if tab.synchronized && !tab.floating.contains(&focus) {
            for other in tab.tiled().into_iter().filter(|&pane| pane != focus) {
                // A pane whose program has ended must not keep the input from the others.
                restarts.extend(self.type_as_person(person, other, std::slice::from_ref(input)).unwrap_or_default());
            }
        }
        restarts.extend(self.type_as_person(person, focus, std::slice::from_ref(input))?);
        Ok(restarts)
    }

    /// Enter runs a pane that has waited since a reboot, and then the permit to start it is returned.
    pub fn type_as_person(
        &mut self,
        person: &Person,
        pane: PaneId,
        inputs: &[Input],
    ) -> Result<Option<Permit<Restart>>> {
        if let ([input], true) = (inputs, self.0.pane(pane)?.is_waiting()) {
            let mut plain = Vec::new();
            input.encode(&InputModes::default(), &mut plain);
            if plain == b"\r" {
                return Ok(Some(person.permit(Restart::Waiting(pane))));
            }
        }
        // What comes over the socket is some program's work, even if that program counts as the person.
        let is_at_client = person.caller().is_attached();
        self.0.panes.input().type_as_person(pane, inputs, is_at_client).map(|()| None)
    }

    /// Types a plugin's text that the person has chosen. They did not form the line themselves.
    pub fn type_chosen(&mut self, _: &Person, pane: PaneId, inputs: &[Input]) -> Result<()> {
        self.0.panes.input().type_as_person(pane, inputs, false)
    }

    /// Sends all of the input or none. `lines` is what the gate found it to form.
    pub fn type_judged(&mut self, permit: Permit<Typing>, Lines { entered, left }: Lines) -> Result<()> {
        let Typing { pane, inputs } = permit.into_action();
        entered.inspect(|lines| self.0.panes.input().note_entered(pane, &lines.text, lines.uncertain));
        self.0.panes.input().note_others(pane, left != TypedLine::default());
        self.0.panes.input().type_leaving(pane, &inputs, left)
    }

    pub fn paste_prompt(&mut self, permit: Permit<Prompting>) -> Result<PastedPrompt> {
        let Prompting { pane, text } = permit.into_action();
        let occupant = self.ready_for_prompt(pane)?;
        if self.0.pane(pane)?.has_draft() {
            return Err(Error::failed(format!(
                "the agent in pane {pane} has an unsent draft, which the prompt would join; send that or clear it first"
            )));
        }
        Reports(&mut self.0.panes).mark_answered(pane);
        let line = TypedLine { text: String::new(), uncertain: true };
        self.0.panes.input().note_others(pane, true);
        self.0.panes.input().type_with_focus(pane, &[Input::Paste(text.as_bytes().into())], line.clone())?;
        Ok(PastedPrompt { pane, occupant, line })
    }

    /// Returns false, and does nothing, while the agent has yet to read the paste. It can be called again for an agent
    /// that took Enter as a line break.
    pub fn enter_prompt(&mut self, prompt: &mut PastedPrompt) -> Result<bool> {
        let pane = prompt.pane;
        let unsent = |why: &str| Error::failed(format!("{why}; the prompt is in its input box, not submitted"));
        if self.ready_for_prompt(pane).map_err(|error| unsent(&error.message))? != prompt.occupant {
            return Err(Error::failed(format!("the agent in pane {pane} ended before the prompt was submitted")));
        }
        if self.0.pane(pane)?.line != prompt.line {
            return Err(unsent(&format!("somebody else typed into pane {pane}")));
        }
        if self.0.panes.input().flush_input(pane) {
            return Ok(false);
        }
        Reports(&mut self.0.panes).await_turn(pane);
        prompt.line = TypedLine::default();
        self.0.panes.input().note_others(pane, false);
        self.0.panes.input().type_with_focus(pane, &[Input::enter()], TypedLine::default()).map(|()| true)
    }

    /// Returns the agent's occupant number, or why it cannot take a prompt now.
    fn ready_for_prompt(&mut self, id: PaneId) -> Result<u64> {
        let occupant = self.0.panes.refresh_occupant(id).unwrap_or_default();
        let Some(agent) = self.0.pane(id)?.status.agent() else {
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
