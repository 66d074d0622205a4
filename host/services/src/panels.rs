//! The `ui` capability: a plugin's own panes and palette entries.

use super::{Actor, Caller, Capability, Gate, Mail, Need, Person, Refusal, Subject};
use lockpane_base::error::Error;
use lockpane_session::{ActionText, Direction, Launch, PaneId, Placement, PluginAction, ViewId};
use lockpane_term::Size;
use lockpane_term::input::Chord;

const MAX_PANELS_PER_PLUGIN: usize = 64;

/// Leaves both the docked pane and the rest of its tab some room.
const DOCKED_PERCENT: std::ops::RangeInclusive<u8> = 10..=90;

impl Gate {
    pub fn add_action(
        &mut self,
        plugin: &Caller,
        id: String,
        title: String,
        key: Option<Chord>,
        text: Option<ActionText>,
    ) -> Result<(), Refusal> {
        let plugin = self.admit_ui(plugin)?;
        Ok(self.session.add_action(PluginAction { plugin, id, title, key, text })?)
    }

    pub fn remove_action(&mut self, plugin: &Caller, id: &str) -> Result<(), Refusal> {
        let plugin = self.admit_ui(plugin)?;
        self.session.remove_actions(&plugin, Some(id));
        Ok(())
    }

    /// Runs a palette entry, which puts the view's focused pane in the plugin's `invoked` scope.
    pub fn run_action(
        &mut self,
        _: &Person,
        view: ViewId,
        plugin: &str,
        id: &str,
        text: Option<String>,
    ) -> Result<(), Error> {
        if !self.session.actions().iter().any(|action| action.plugin == plugin && action.id == id) {
            return Err(Error::not_found(format!("{plugin} has no action `{id}`; check `lockpane plugin list`")));
        }
        self.session.touch_view(view);
        let person = Caller::new(Subject::Person, self.session.focus(view));
        self.mark_invoked(plugin, person.pane());
        let posted = self
            .plugins
            .get(plugin)
            .is_some_and(|enrolled| enrolled.mailbox.post(Mail::Action { id: id.into(), person, text }));
        posted.then_some(()).ok_or_else(|| Error::failed(format!("{plugin} is not keeping up; try again")))
    }

    /// `place` is given the focused pane. The runtime passes `focus` only while the plugin is handling an action.
    pub fn open_panel(
        &mut self,
        plugin: &Caller,
        title: &str,
        place: impl FnOnce(PaneId) -> Placement,
        focus: bool,
    ) -> Result<PaneId, Refusal> {
        let name = self.admit_ui(plugin)?;
        if self.panels_of(&name).len() >= MAX_PANELS_PER_PLUGIN {
            return Err(
                Error::limit(format!("a plugin may have at most {MAX_PANELS_PER_PLUGIN} panes of its own")).into()
            );
        }
        let view = self.session.current_view();
        let focused = self.session.focus(view).ok_or_else(|| Error::failed("the session has no panes yet"))?;
        // A floating pane cannot be split, so the tiled one beneath it is.
        let tiled = self.session.tab(self.session.pane(focused)?.tab)?.tiled();
        let anchor =
            self.session.recent_panes(view).iter().copied().find(|pane| tiled.contains(pane)).unwrap_or(tiled[0]);
        // The plugin's name leads, so that its pane cannot pass for another.
        let title = if title.is_empty() || title == name { name } else { format!("{name}: {title}") };
        let launch =
            Launch { name: Some(title), opener: plugin.subject().as_opener(), panel: true, ..Launch::default() };
        let pane = self.session.open(view, &place(anchor), launch)?;
        if focus {
            self.session.focus_pane(view, pane)?;
        }
        Ok(pane)
    }

    pub fn dock_panel(&mut self, plugin: &Caller, pane: PaneId, side: Direction, percent: u8) -> Result<(), Refusal> {
        self.admit_panel(plugin, pane)?;
        if !DOCKED_PERCENT.contains(&percent) {
            return Err(Error::invalid("a docked pane takes 10 to 90 percent of its tab").into());
        }
        Ok(self.session.dock_pane(pane, side, f64::from(percent) / 100.0)?)
    }

    pub fn write_panel(&mut self, plugin: &Caller, pane: PaneId, mut bytes: &[u8]) -> Result<(), Refusal> {
        self.admit_panel(plugin, pane)?;
        while !bytes.is_empty() {
            bytes = &bytes[self.session.feed(pane, bytes)..];
        }
        Ok(())
    }

    pub fn panel_size(&mut self, plugin: &Caller, pane: PaneId) -> Result<Size, Refusal> {
        self.admit_panel(plugin, pane)?;
        Ok(self.session.pane(pane)?.terminal.size())
    }

    pub fn close_panel(&mut self, plugin: &Caller, pane: PaneId) -> Result<(), Refusal> {
        self.admit_panel(plugin, pane)?;
        self.close_quietly(pane);
        Ok(())
    }

    pub(super) fn mark_invoked(&mut self, plugin: &str, pane: Option<PaneId>) {
        let invoked = pane.and_then(|pane| Some((pane, self.session.refresh_occupant(pane)?)));
        if let Some(enrolled) = self.plugins.get_mut(plugin) {
            enrolled.invoked.extend(invoked);
        }
    }

    pub(super) fn withdraw_ui(&mut self, plugin: &str) {
        self.session.remove_actions(plugin, None);
        for pane in self.panels_of(plugin) {
            self.close_quietly(pane);
        }
    }

    /// Without telling its plugin, which knows or is gone.
    fn close_quietly(&mut self, pane: PaneId) {
        let _ = self.session.close_pane(pane);
        self.session.drop_panel_input(pane);
    }

    fn panels_of(&self, plugin: &str) -> Vec<PaneId> {
        self.session.panes().filter(|pane| pane.panel_of() == Some(plugin)).map(|pane| pane.id).collect()
    }

    pub fn admit_ui(&mut self, plugin: &Caller) -> Result<String, Refusal> {
        let actor = Actor::from(plugin);
        self.admit(&actor, Need::Any(Capability::Ui))?;
        Ok(actor.plugin().ok_or_else(|| Error::invalid("only a plugin can add to the interface"))?.to_owned())
    }

    pub(super) fn admit_panel(&mut self, plugin: &Caller, pane: PaneId) -> Result<(), Refusal> {
        let name = self.admit_ui(plugin)?;
        if self.session.pane(pane).is_ok_and(|pane| pane.panel_of() == Some(&name)) {
            return Ok(());
        }
        let why = format!("pane {pane} is not one that {name} draws");
        Err(self.refuse(&plugin.into(), "ui", &format!("pane {pane}"), why).into())
    }
}
