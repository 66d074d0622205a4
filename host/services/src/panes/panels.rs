//! The `ui` capability: a plugin's own panes and palette entries.

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Actor, Caller, Person, Subject, Use};
use lockpane_session::{Direction, PaneId, PanelChange, PanelEdit, Placement, ViewId};
use lockpane_term::Size;

use crate::broker::Broker;
use crate::{Mail, Refusal};

const MAX_PANELS_PER_PLUGIN: usize = 64;

/// This leaves both the docked pane and the rest of its tab some room.
const DOCKED_PERCENT: std::ops::RangeInclusive<u8> = 10..=90;

pub struct Panels<'a>(pub(crate) &'a mut Broker);

impl Panels<'_> {
    /// Returns the pane that it has opened, if it opened one.
    pub fn change(&mut self, plugin: &Caller, edit: PanelEdit) -> Result<Option<PaneId>, Refusal> {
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

    /// `place` is given the focused pane. The runtime passes `takes_focus` only while the plugin is handling an action.
    pub fn open(
        &mut self,
        plugin: &Caller,
        title: &str,
        place: impl FnOnce(PaneId) -> Placement,
        takes_focus: bool,
    ) -> Result<PaneId, Refusal> {
        self.0.refuse_if_denied(&plugin.into(), &Use::Interface)?;
        let (session, no_panes) = (&self.0.session, || Error::failed("the session has no panes yet"));
        // A floating pane cannot be split, so the tiled one beneath it is.
        let tiled = session.tab(session.pane(session.current_focus().ok_or_else(no_panes)?)?.tab)?.tiled();
        let anchor =
            session.recent_panes(session.current_view()).iter().find(|pane| tiled.contains(pane)).unwrap_or(&tiled[0]);
        let edit = PanelEdit::Open { title: title.into(), placement: place(*anchor), takes_focus };
        Ok(self.change(plugin, edit)?.ok_or_else(no_panes)?)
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
        self.0.session.clients(person).touch_view(view);
        let person = self.0.gate.caller(Subject::Person, self.0.session.focus(view));
        mark_invoked(self.0, plugin, person.pane());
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

/// The person has run the plugin in this pane.
pub(crate) fn mark_invoked(broker: &mut Broker, plugin: &str, pane: Option<PaneId>) {
    let invoked = pane.and_then(|pane| Some((pane, broker.session.panes_mut().refresh_occupant(pane)?)));
    if let Some(enrolled) = broker.gate.rights.plugin_mut(plugin) {
        enrolled.invoked.extend(invoked);
    }
}
