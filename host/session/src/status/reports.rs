//! Files what plugins and panes say about agents, and announces each change in the host's pick.

use std::time::Instant;

use crate::outbox::Signal;
use crate::{
    Badge, Event, EventKind, Filed, PaneFacts, PaneId, Panes, Report, SILENCE, Source, Status, StatusChange, StatusEdit,
};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::Permit;

const MAX_AGENT_CHARS: usize = 40;
const MAX_BADGE_CHARS: usize = 40;
const MAX_SUMMARY_CHARS: usize = 300;
const MAX_EVIDENCE_CHARS: usize = 1000;

pub struct Reports<'a>(pub(crate) &'a mut Panes);

impl Reports<'_> {
    pub fn change(&mut self, permit: Permit<StatusChange>) -> Result<()> {
        let StatusChange { pane, plugin, edit } = permit.into_action();
        let name = plugin.as_deref().unwrap_or_default();
        match edit {
            StatusEdit::Report { occupant, report } => self.report(pane, occupant, plugin.as_deref(), report),
            StatusEdit::Withdraw(source) => self.withdraw_report(pane, plugin.as_deref(), source),
            StatusEdit::Summary { occupant, text } => self.set_summary(pane, occupant, name, text.as_deref()),
            StatusEdit::Draft { occupant, is_shown } => self.set_draft(pane, occupant, name, is_shown),
            StatusEdit::Alert(words) => {
                self.check_still_there(pane, None).map(|()| self.alert(pane, &format!("{name}: {words}")))
            }
            StatusEdit::Badge(badge) => self.set_badge(pane, name, badge),
        }
    }

    /// Takes away a plugin's reports and badges, because its instance or a grant that they rested on has gone.
    pub fn withdraw_all(&mut self, plugin: &str) {
        for pane in self.0.all().keys().copied().collect::<Vec<_>>() {
            let _ = self.withdraw_report(pane, Some(plugin), None);
            let _ = self.set_badge(pane, plugin, Badge::new());
        }
    }

    /// The pane has drawn something. The chrome may be calling it silent, or showing its screen in a peek.
    pub(crate) fn note_drawing(&mut self, id: PaneId, now: Instant) {
        let Some(pane) = self.0.live(id) else { return };
        let has_woken = pane.status.agent().is_some() && pane.silent_for(now) >= SILENCE;
        pane.status.drew_at = Some(now);
        self.0.chrome_revision += u64::from(has_woken);
        self.0.signals.push(Signal::Drew(id));
    }

    fn report(&mut self, id: PaneId, occupant: Option<u64>, plugin: Option<&str>, report: Report) -> Result<()> {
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
        let present = self.0.refresh_occupant(id);
        if !self.0.get(id)?.is_alive() || occupant.is_some_and(|occupant| Some(occupant) != present) {
            return Err(Error::not_found(format!("the program that this report is about has left pane {id}")));
        }
        Ok(())
    }

    fn set_summary(&mut self, id: PaneId, occupant: u64, plugin: &str, text: Option<&str>) -> Result<()> {
        self.check_still_there(id, Some(occupant))?;
        let text = text.map(|text| label(text, MAX_SUMMARY_CHARS)).filter(|text| !text.is_empty());
        self.change_status(id, |status| status.reword(plugin, text))
    }

    fn set_draft(&mut self, id: PaneId, occupant: u64, plugin: &str, shown: Option<bool>) -> Result<()> {
        self.check_still_there(id, Some(occupant))?;
        let (job, report) =
            (&mut self.0.live(id).ok_or_else(|| id.not_found())?.job, shown.map(|shown| (plugin.to_owned(), shown)));
        job.draft_reported = Some((Instant::now(), shown == Some(true) && job.draft_on_screen == report));
        job.draft_on_screen = report;
        Ok(())
    }

    fn withdraw_report(&mut self, id: PaneId, plugin: Option<&str>, source: Option<Source>) -> Result<()> {
        self.0.edit(id)?.job.draft_on_screen.take_if(|(by, _)| source.is_none() && Some(by.as_str()) == plugin);
        self.change_status(id, |status| status.withdraw(plugin, source))
    }

    /// An empty badge removes the one that the plugin has set.
    fn set_badge(&mut self, id: PaneId, plugin: &str, parts: Badge) -> Result<()> {
        let badges = &mut self.0.live(id).ok_or_else(|| id.not_found())?.status.badges;
        let badge = super::fit_badge(parts, MAX_BADGE_CHARS);
        let old =
            if badge.is_empty() { badges.remove(plugin) } else { badges.insert(plugin.to_owned(), badge.clone()) };
        if old.unwrap_or_default() != badge {
            self.0.changed(id);
        }
        Ok(())
    }

    /// Records that the pane's occupant puts its actions to the gate through `plugin`.
    pub fn mark_gated(&mut self, id: PaneId, plugin: &str) {
        self.0.refresh_occupant(id);
        if self.0.live(id).is_some_and(|pane| pane.status.gated_by.replace(plugin.to_owned()).is_none()) {
            self.0.changed(id);
        }
    }

    pub fn mark_ungated(&mut self, id: PaneId) {
        if self.0.live(id).is_some_and(|pane| pane.status.gated_by.take().is_some()) {
            self.0.changed(id);
        }
    }

    /// While the pane's agent waits for the person's answer to `request`, it needs approval whatever is reported.
    pub fn hold_agent(&mut self, id: PaneId, request: Option<String>) {
        let request = request.map(|text| label(&text, MAX_SUMMARY_CHARS));
        if let Some(pane) = self.0.live(id).filter(|pane| pane.status.held_for != request) {
            pane.status.held_for = request;
            self.pick(id);
        }
    }

    /// Shows these words on the agent's row until the person has been to its pane.
    pub fn alert(&mut self, id: PaneId, words: &str) {
        self.0.live(id).into_iter().for_each(|pane| pane.status.alert = Some(label(words, MAX_SUMMARY_CHARS)));
        self.pick(id);
        self.0.changed(id);
    }

    pub fn unmark_gated(&mut self, plugin: &str) {
        let theirs = self.0.all().values().filter(|pane| pane.status.gated_by.as_deref() == Some(plugin));
        theirs.map(|pane| pane.id).collect::<Vec<_>>().into_iter().for_each(|id| self.mark_ungated(id));
    }

    /// The person has visited the pane, so its news no longer counts as unseen.
    pub(crate) fn mark_seen(&mut self, id: PaneId) {
        let had_alert = self.0.live(id).and_then(|pane| pane.status.alert.take()).is_some();
        self.clear_news(id, had_alert);
    }

    /// Some program has typed there. An alert is for the person, and so stays.
    pub(crate) fn mark_answered(&mut self, id: PaneId) {
        self.clear_news(id, false);
    }

    fn clear_news(&mut self, id: PaneId, has_changed: bool) {
        let Some(pane) = self.0.live(id) else { return };
        if std::mem::take(&mut pane.rang) | pane.status.is_unseen() | has_changed {
            pane.status.mark_seen();
            self.pick(id);
            self.0.changed(id);
        }
    }

    /// A prompt has been entered in the pane.
    pub(crate) fn await_turn(&mut self, id: PaneId) {
        self.0.edit(id).into_iter().for_each(|pane| pane.status.await_turn());
    }

    fn change_status(&mut self, id: PaneId, change: impl FnOnce(&mut Status)) -> Result<()> {
        change(&mut self.0.edit(id)?.status);
        self.pick(id);
        self.0.schedule(id);
        Ok(())
    }

    pub(crate) fn pick(&mut self, id: PaneId) {
        let Some(pane) = self.0.live(id) else { return };
        let before = pane.status.agent().cloned();
        pane.status.pick(Instant::now());
        let after = pane.status.agent();
        pane.launch.may_hold_prompt |= after.is_some() && pane.launch.command.len() > 1;
        if after == before.as_ref() {
            return;
        }
        let (agent, state) = after.map(|agent| (agent.name.clone(), agent.state)).unzip();
        if before.map(|agent| (agent.name, agent.state)) != agent.clone().zip(state) {
            // An agent's exit still counts as an event about an agent's pane.
            let facts = PaneFacts { holds_agent: true, ..pane.facts() };
            self.0.outbox.events.push(Event { pane: Some(facts), kind: EventKind::AgentChanged { agent, state } });
        }
        self.0.changed(id);
    }
}
