//! `ui`: the plugin's own panes and palette entries.

use super::pane_input::chord;
use super::wit::ui as wit;
use super::{Host, Result};
use lockpane_services::Use;
use lockpane_session::{ActionText, Direction, PaneId, PanelEdit, Placement, PluginAction};

/// A long write lets go of the lock this often, so that typing never waits for it.
const WRITE_BYTES: usize = 16 << 10;

impl Host {
    fn offer_action(&self, wit::Action { id, title, key }: wit::Action, text: Option<ActionText>) -> Result {
        let key = key.as_deref().map(chord).transpose()?;
        self.change_panel(PanelEdit::AddAction(PluginAction {
            plugin: self.caller.subject().id(),
            id,
            title,
            key,
            text,
        }))
    }

    fn change_panel(&self, edit: PanelEdit) -> Result {
        self.admitted(|core, plugin| core.panels().change(plugin, edit.clone())).map(drop)
    }
}

impl wit::Host for Host {
    fn add_action(&mut self, action: wit::Action) -> Result {
        self.offer_action(action, None)
    }

    fn add_text_action(&mut self, action: wit::Action, prefix: Option<char>) -> Result {
        self.offer_action(action, Some(ActionText { prefix }))
    }

    fn action_text(&mut self) -> Result<Option<String>> {
        let _ = self.admitted(|core, plugin| core.checks().admit(&plugin.into(), Use::Interface))?;
        Ok(self.action_text.clone())
    }

    fn remove_action(&mut self, id: String) -> Result {
        self.change_panel(PanelEdit::RemoveAction(id))
    }

    fn open_pane(&mut self, title: String, position: wit::Position) -> Result<u32> {
        let place = |focused| match position {
            wit::Position::Floating => Placement::Floating { over: focused },
            wit::Position::Right => Placement::split(focused, Direction::Right),
            wit::Position::Below => Placement::split(focused, Direction::Down),
            wit::Position::NewTab => Placement::NewTab,
        };
        Ok(self.admitted(|core, plugin| core.panels().open(plugin, &title, place, self.may_take_focus))?.0)
    }

    fn dock(&mut self, pane: u32, edge: wit::Edge, percent: u8) -> Result {
        let side = match edge {
            wit::Edge::Top => Direction::Up,
            wit::Edge::Bottom => Direction::Down,
            wit::Edge::Left => Direction::Left,
            wit::Edge::Right => Direction::Right,
        };
        self.admitted(|core, plugin| core.panels().dock(plugin, PaneId(pane), side, percent))
    }

    fn write(&mut self, pane: u32, bytes: Vec<u8>) -> Result {
        bytes
            .chunks(WRITE_BYTES)
            .try_for_each(|bytes| self.change_panel(PanelEdit::Write { pane: PaneId(pane), bytes: bytes.into() }))
    }

    fn size(&mut self, pane: u32) -> Result<(u16, u16)> {
        self.admitted(|core, plugin| core.panels().size(plugin, PaneId(pane))).map(|size| (size.cols, size.rows))
    }

    fn close_pane(&mut self, pane: u32) -> Result {
        self.change_panel(PanelEdit::Close { pane: PaneId(pane) })
    }
}
