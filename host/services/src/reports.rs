//! The `status` capability: agents' states, badges and notices.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Actor, Caller, Capability, Gate, Need, Refusal, Subject};
use lockpane_base::error::Error;
use lockpane_session::{Badge, Notice, PaneId, Report, Source};

/// One subject may raise this many notices in [`NOTICE_WINDOW`].
const MAX_NOTICES: usize = 10;
const NOTICE_WINDOW: Duration = Duration::from_secs(10);

impl Gate {
    pub fn note_detectors(&mut self, names: Vec<String>) {
        self.detectors = names;
    }

    /// Why an agent that is running might not be listed, and the command that mends it.
    pub fn why_agents_go_unseen(&self) -> Option<String> {
        if self.detectors.iter().any(|name| self.plugins.get(name).is_some_and(|plugin| plugin.is_reachable())) {
            return None;
        }
        let name = self.detectors.first()?;
        let (trouble, remedy) =
            if self.plugins.contains_key(name) { ("is not running", "logs") } else { ("is disabled", "enable") };
        Some(format!("The {name} plugin {trouble}, so agents go unseen. Run `lockpane plugin {remedy} {name}`."))
    }

    /// `occupant`, if given, must still hold the pane.
    pub fn report(
        &mut self,
        caller: &Caller,
        pane: PaneId,
        occupant: Option<u64>,
        report: Report,
    ) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, Some(pane))?;
        Ok(self.session.report(pane, occupant, actor.plugin(), report)?)
    }

    pub fn withdraw_report(&mut self, caller: &Caller, pane: PaneId, source: Option<Source>) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, Some(pane))?;
        Ok(self.session.withdraw_report(pane, actor.plugin(), source)?)
    }

    pub fn set_summary(
        &mut self,
        caller: &Caller,
        pane: PaneId,
        occupant: u64,
        text: Option<&str>,
    ) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, Some(pane))?;
        Ok(self.session.set_summary(pane, occupant, actor.plugin().unwrap_or_default(), text)?)
    }

    pub fn set_draft(
        &mut self,
        caller: &Caller,
        pane: PaneId,
        occupant: u64,
        shown: Option<bool>,
    ) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, Some(pane))?;
        Ok(self.session.set_draft(pane, occupant, actor.plugin().unwrap_or_default(), shown)?)
    }

    pub fn set_resume(
        &mut self,
        caller: &Caller,
        pane: PaneId,
        occupant: u64,
        command: &[String],
        cwd: Option<PathBuf>,
    ) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, Some(pane))?;
        let plugin = actor.plugin().unwrap_or_default();
        Ok(self.session.set_resume(pane, occupant, plugin, command, cwd, &self.resume_words(plugin))?)
    }

    pub fn set_badge(&mut self, caller: &Caller, pane: PaneId, badge: Badge) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, Some(pane))?;
        Ok(self.session.set_badge(pane, actor.plugin().unwrap_or_default(), badge)?)
    }

    /// The notice starts with who sent it, so that it cannot pass for the host's.
    pub fn notify(&mut self, caller: &Caller, pane: Option<PaneId>, text: &str) -> Result<(), Refusal> {
        let actor = self.admit_status(caller, pane)?;
        pane.map(|pane| self.session.pane(pane)).transpose()?;
        if !self.may_notify(caller.subject()) {
            return Err(Error::limit(format!("at most {MAX_NOTICES} notices are shown in {NOTICE_WINDOW:?}")).into());
        }
        let sender = actor.plugin().map_or_else(|| caller.name(), str::to_owned);
        self.session.notify(Notice { pane, ..Notice::new(&format!("{sender}: {text}")) });
        Ok(())
    }

    /// Counts a notice against its sender, unless they have raised too many.
    pub(super) fn may_notify(&mut self, sender: &Subject) -> bool {
        let now = Instant::now();
        self.notices.retain(|(_, at)| now < *at + NOTICE_WINDOW);
        let has_room = self.notices.iter().filter(|(subject, _)| subject == sender).count() < MAX_NOTICES;
        self.notices.extend(has_room.then(|| (sender.clone(), now)));
        has_room
    }

    pub(super) fn withdraw_status(&mut self, plugin: &str) {
        for pane in self.session.panes().map(|pane| pane.id).collect::<Vec<_>>() {
            let _ = self.session.withdraw_report(pane, Some(plugin), None);
            let _ = self.session.set_badge(pane, plugin, Badge::new());
        }
    }

    fn admit_status(&mut self, caller: &Caller, pane: Option<PaneId>) -> Result<Actor, Refusal> {
        let actor = Actor::from(caller);
        self.admit(&actor, pane.map_or(Need::Any(Capability::Status), |pane| Need::Pane(Capability::Status, pane)))?;
        Ok(actor)
    }
}
