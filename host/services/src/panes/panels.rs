//! The `ui` capability: a plugin's own panes, palette entries and segments of the status line.

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Actor, Caller, Person, Subject, Use};
use lockpane_session::{Direction, PaneId, PanelChange, PanelEdit, PanelOutcome, ViewId};
use lockpane_term::Size;

use crate::broker::Broker;
use crate::{Mail, Refusal};

const MAX_PANELS_PER_PLUGIN: usize = 64;

/// This leaves both the docked pane and the rest of its tab some room.
const DOCKED_PERCENT: std::ops::RangeInclusive<u8> = 10..=90;

pub struct Panels<'a>(pub(crate) &'a mut Broker);

impl Panels<'_> {
    pub fn change(&mut self, plugin: &Caller, edit: PanelEdit) -> Result<PanelOutcome, Refusal> {
        let (name, pane) = (plugin.subject().id(), edit.pane());
        let permit = self.0.admit(&plugin.into(), PanelChange { plugin: name.clone(), edit })?;
        pane.map(|pane| self.check_own(plugin, pane)).transpose()?;
        let own = || self.0.session.panes().filter(|pane| pane.panel_of() == Some(&name));
        if matches!(permit.action().edit, PanelEdit::Open { .. }) && own().count() >= MAX_PANELS_PER_PLUGIN {
            return Err(
                Error::limit(format!("a plugin may have at most {MAX_PANELS_PER_PLUGIN} panes of its own")).into()
            );
        }
        Ok(self.0.session.change_panel(permit)?)
    }

    pub fn dock(&mut self, plugin: &Caller, pane: PaneId, side: Direction, percent: u8) -> Result<(), Refusal> {
        self.admit_own(plugin, pane)?;
        if !DOCKED_PERCENT.contains(&percent) {
            return Err(Error::invalid("a docked pane takes 10 to 90 percent of its tab").into());
        }
        self.change(plugin, PanelEdit::Dock { pane, side, share: f64::from(percent) / 100.0 }).map(drop)
    }

    pub fn size(&mut self, plugin: &Caller, pane: PaneId) -> Result<Size, Refusal> {
        self.admit_own(plugin, pane)?;
        Ok(self.0.session.pane(pane)?.terminal.size())
    }

    /// Runs a palette entry, which puts the view's focused pane in the plugin's `invoked` scope.
    pub fn run_action(
        &mut self,
        person: &Person,
        view: ViewId,
        plugin: &str,
        id: &str,
        text: Option<String>,
    ) -> Result<()> {
        if !self.0.session.actions().iter().any(|action| action.plugin == plugin && action.id == id) {
            return Err(Error::not_found(format!("{plugin} has no action `{id}`; check `lockpane plugin list`")));
        }
        let person = invite(self.0, person, view, plugin);
        let is_posted = self.0.post(plugin, Mail::Action { id: id.into(), person, text });
        is_posted.then_some(()).ok_or_else(|| Error::failed(format!("{plugin} is not keeping up; try again")))
    }

    pub(crate) fn admit_own(&mut self, plugin: &Caller, pane: PaneId) -> Result<(), Refusal> {
        let _ = self.0.admit(&plugin.into(), Use::Interface)?;
        Ok(self.check_own(plugin, pane)?)
    }

    fn check_own(&mut self, plugin: &Caller, pane: PaneId) -> Result<()> {
        let (actor, name) = (Actor::from(plugin), plugin.subject().id());
        if self.0.session.pane(pane).is_ok_and(|pane| pane.panel_of() == Some(&name)) {
            return Ok(());
        }
        Err(self.0.refuse(&actor, "ui", &format!("pane {pane}"), format!("pane {pane} is not one that {name} draws")))
    }
}

/// The person has run one of the plugin's actions or keys. Returns the handle that stands for them.
pub(crate) fn invite(broker: &mut Broker, person: &Person, view: ViewId, plugin: &str) -> Caller {
    broker.session.clients(person).touch_view(view);
    broker.session.invite(person, view, plugin);
    let handle = broker.gate.caller(Subject::Person, broker.session.focus(view));
    mark_invoked(broker, plugin, handle.pane());
    handle
}

/// The person has run the plugin in this pane.
pub(crate) fn mark_invoked(broker: &mut Broker, plugin: &str, pane: Option<PaneId>) {
    let invoked = pane.and_then(|pane| Some((pane, broker.session.panes_mut().refresh_occupant(pane)?)));
    if let Some(enrolled) = broker.gate.rights.plugin_mut(plugin) {
        enrolled.invoked.extend(invoked);
    }
}
