//! The `status` capability: agents' states, badges and notices.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockpane_base::error::Error;
use lockpane_gate::{Actor, Caller, Capability, Subject, Use};
use lockpane_session::{Notice, PaneId, ResumeRequest, StatusChange, StatusEdit};

use crate::broker::Broker;
use crate::{Refusal, Shared};

/// One subject may raise this many notices in [`NOTICE_WINDOW`].
const MAX_NOTICES: usize = 10;
const NOTICE_WINDOW: Duration = Duration::from_secs(10);

/// Who raised each recent notice, and when.
#[derive(Default)]
pub(crate) struct Notices(Vec<(Subject, Instant)>);

impl Notices {
    /// Counts a notice against its sender, unless they have raised too many.
    pub fn admit(&mut self, sender: &Subject) -> bool {
        let now = Instant::now();
        self.0.retain(|(_, at)| now < *at + NOTICE_WINDOW);
        let has_room = self.0.iter().filter(|(subject, _)| subject == sender).count() < MAX_NOTICES;
        self.0.extend(has_room.then(|| (sender.clone(), now)));
        has_room
    }
}

pub struct Status<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) notices: &'a mut Notices,
    /// The installed plugins, enabled or not, whose manifests say that they detect agents.
    pub(crate) detectors: &'a mut Vec<String>,
}

impl Status<'_> {
    pub fn set_detectors(&mut self, names: Vec<String>) {
        *self.detectors = names;
    }

    /// Returns why an agent that is running might not be listed, and the command that mends it.
    pub fn why_agents_go_unseen(&self) -> Option<String> {
        let plugins = self.broker.gate.rights.plugins();
        if self.detectors.iter().any(|name| plugins.get(name).is_some_and(|plugin| plugin.is_reachable())) {
            return None;
        }
        let name = self.detectors.first()?;
        let (trouble, remedy) =
            if plugins.contains_key(name) { ("is not running", "logs") } else { ("is disabled", "enable") };
        Some(format!("The {name} plugin {trouble}, so agents go unseen. Run `lockpane plugin {remedy} {name}`."))
    }

    pub fn change(&mut self, caller: &Caller, pane: PaneId, edit: StatusEdit) -> Result<(), Refusal> {
        let actor = Actor::from(caller);
        let permit =
            self.broker.admit(&actor, StatusChange { pane, plugin: actor.plugin().map(String::from), edit })?;
        Ok(self.broker.session.reports().change(permit)?)
    }

    /// The notice starts with who sent it, so that it cannot pass for the host's.
    pub fn notify(&mut self, caller: &Caller, pane: Option<PaneId>, text: &str) -> Result<(), Refusal> {
        let actor = Actor::from(caller);
        let _ = self.broker.admit(&actor, Use::Notify(pane))?;
        pane.map(|pane| self.broker.session.pane(pane)).transpose()?;
        if !self.notices.admit(caller.subject()) {
            return Err(Error::limit(format!("at most {MAX_NOTICES} notices are shown in {NOTICE_WINDOW:?}")).into());
        }
        let sender = actor.plugin().map_or_else(|| caller.name(), str::to_owned);
        self.broker.session.notify(Notice { pane, ..Notice::new(&format!("{sender}: {text}")) });
        Ok(())
    }
}

impl Shared {
    /// This looks at the disk.
    pub fn set_resume(
        &self,
        plugin: &Caller,
        pane: PaneId,
        occupant: u64,
        command: Vec<String>,
        cwd: Option<PathBuf>,
    ) -> Result<(), Refusal> {
        let (actor, request) =
            (plugin.into(), ResumeRequest { pane, occupant, plugin: plugin.subject().id(), command, cwd });
        let (draft, words) = self.recorded(|core| {
            let permit = core.broker.admit(&actor, request.clone())?;
            let words = core
                .broker
                .gate
                .rights
                .privileged(&request.plugin, Capability::Status)
                .map(String::from)
                .collect::<Vec<_>>();
            Ok((core.broker.session.draft_resume(permit)?, words))
        })?;
        let tied = draft.tie(&words)?;
        Ok(self.with(|core| {
            core.broker.refuse_if_denied(&actor, &request).and_then(|()| core.broker.session.set_resume(tied))
        })?)
    }
}
