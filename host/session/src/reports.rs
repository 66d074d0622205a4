//! Files what plugins and panes say about agents, and announces each change in the host's pick.

use std::time::Instant;

use super::{Badge, Event, EventKind, Filed, PaneFacts, PaneId, Report, Session, Source, Status};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;

const MAX_AGENT_CHARS: usize = 40;
const MAX_BADGE_CHARS: usize = 40;
const MAX_SUMMARY_CHARS: usize = 300;
const MAX_EVIDENCE_CHARS: usize = 1000;

impl Session {
    /// `occupant`, if given, must still hold the pane.
    pub fn report(&mut self, id: PaneId, occupant: Option<u64>, plugin: Option<&str>, report: Report) -> Result<()> {
        self.check_still_there(id, occupant)?;
        let report = Report {
            agent: label(&report.agent, MAX_AGENT_CHARS),
            summary: report.summary.map(|text| label(&text, MAX_SUMMARY_CHARS)).filter(|text| !text.is_empty()),
            evidence: label(&report.evidence, MAX_EVIDENCE_CHARS),
            ..report
        };
        if report.agent.is_empty() {
            return Err(Error::invalid("a report must name its agent"));
        }
        let filed = Filed { plugin: plugin.map(str::to_owned), report, at: Instant::now() };
        self.change_status(id, |status| status.file(filed))
    }

    fn check_still_there(&mut self, id: PaneId, occupant: Option<u64>) -> Result<()> {
        let present = self.refresh_occupant(id);
        if !self.pane(id)?.is_alive() || occupant.is_some_and(|occupant| Some(occupant) != present) {
            return Err(Error::not_found(format!("the program that this report is about has left pane {id}")));
        }
        Ok(())
    }

    pub fn set_summary(&mut self, id: PaneId, occupant: u64, plugin: &str, text: Option<&str>) -> Result<()> {
        self.check_still_there(id, Some(occupant))?;
        let text = text.map(|text| label(text, MAX_SUMMARY_CHARS)).filter(|text| !text.is_empty());
        self.change_status(id, |status| status.reword(plugin, text))
    }

    pub fn set_draft(&mut self, id: PaneId, occupant: u64, plugin: &str, shown: Option<bool>) -> Result<()> {
        self.check_still_there(id, Some(occupant))?;
        let (job, report) = (&mut self.pane_mut(id)?.job, shown.map(|shown| (plugin.to_owned(), shown)));
        job.draft_reported = Some((Instant::now(), shown == Some(true) && job.draft_on_screen == report));
        job.draft_on_screen = report;
        Ok(())
    }

    pub fn withdraw_report(&mut self, id: PaneId, plugin: Option<&str>, source: Option<Source>) -> Result<()> {
        self.pane_mut(id)?.job.draft_on_screen.take_if(|(by, _)| source.is_none() && Some(by.as_str()) == plugin);
        self.change_status(id, |status| status.withdraw(plugin, source))
    }

    /// An empty one removes the plugin's badge.
    pub fn set_badge(&mut self, id: PaneId, plugin: &str, parts: Badge) -> Result<()> {
        let (badges, mut room) = (&mut self.pane_mut(id)?.status.badges, MAX_BADGE_CHARS);
        let fitted = parts.into_iter().map_while(|(text, tone)| {
            let text = (room > 0).then(|| label(&text, room))?;
            room = room.saturating_sub(text.chars().count());
            Some((text, tone))
        });
        let badge: Badge = fitted.filter(|(text, _)| !text.is_empty()).collect();
        let old =
            if badge.is_empty() { badges.remove(plugin) } else { badges.insert(plugin.to_owned(), badge.clone()) };
        if old.unwrap_or_default() != badge {
            self.redraw_chrome();
        }
        Ok(())
    }

    /// Records that the pane's occupant puts its actions to the gate through `plugin`.
    pub fn mark_gated(&mut self, id: PaneId, plugin: &str) {
        self.refresh_occupant(id);
        if self.panes.get_mut(&id).is_some_and(|pane| pane.status.gated_by.replace(plugin.to_owned()).is_none()) {
            self.redraw_chrome();
        }
    }

    pub fn mark_ungated(&mut self, id: PaneId) {
        if self.panes.get_mut(&id).is_some_and(|pane| pane.status.gated_by.take().is_some()) {
            self.redraw_chrome();
        }
    }

    /// While the pane's agent waits for the person's answer to `request`, it needs approval whatever is reported.
    pub fn hold_agent(&mut self, id: PaneId, request: Option<String>) {
        let request = request.map(|text| label(&text, MAX_SUMMARY_CHARS));
        if let Some(pane) = self.panes.get_mut(&id).filter(|pane| pane.status.held_for != request) {
            pane.status.held_for = request;
            self.repick_agent(id);
        }
    }

    pub fn unmark_gated(&mut self, plugin: &str) {
        for pane in self.panes.values_mut() {
            pane.status.gated_by.take_if(|gate| gate == plugin);
        }
        self.redraw_chrome();
    }

    /// The person has been to the pane, so what it wanted to tell them is told.
    pub fn mark_seen(&mut self, id: PaneId) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        if std::mem::take(&mut pane.rang) | pane.status.is_unseen() {
            pane.status.mark_seen();
            self.repick_agent(id);
            self.redraw_chrome();
        }
    }

    /// A prompt has been entered in the pane.
    pub fn await_turn(&mut self, id: PaneId) {
        self.panes.get_mut(&id).into_iter().for_each(|pane| pane.status.await_turn());
    }

    fn change_status(&mut self, id: PaneId, change: impl FnOnce(&mut Status)) -> Result<()> {
        change(&mut self.pane_mut(id)?.status);
        self.repick_agent(id);
        self.schedule(id);
        Ok(())
    }

    pub(super) fn repick_agent(&mut self, id: PaneId) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let before = pane.status.agent().cloned();
        pane.status.pick(Instant::now());
        let after = pane.status.agent();
        pane.launch.may_hold_prompt |= after.is_some() && pane.launch.command.len() > 1;
        if after == before.as_ref() {
            return;
        }
        let (agent, state) = after.map(|agent| (agent.name.clone(), agent.state)).unzip();
        if before.map(|agent| (agent.name, agent.state)) != agent.clone().zip(state) {
            // An agent's leaving is still news about an agent's pane.
            let facts = PaneFacts { holds_agent: true, ..pane.facts() };
            self.outbox.events.push(Event { pane: Some(facts), kind: EventKind::AgentChanged { agent, state } });
        }
        self.redraw_chrome();
    }
}
