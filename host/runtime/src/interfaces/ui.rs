//! `ui`: the plugin's own panes and palette entries.

use super::pane_input::chord;
use super::wit::ui as wit;
use super::{Host, Result};
use lockpane_session::{ActionText, Direction, PaneId, PanelEdit, Placement, PluginAction};

/// A long write lets go of the lock this often, so that typing never waits for it.
const WRITE_BYTES: usize = 16 << 10;

impl Host {
    fn change_panel(&self, edit: PanelEdit) -> Result {
        self.admitted(|core, plugin| core.panels().change(plugin, edit.clone())).map(drop)
    }
}

impl wit::Host for Host {
    fn add_action(&mut self, wit::Action { id, title, key, text }: wit::Action) -> Result<wit::Binding> {
        let (key, text) = (key.as_deref().map(chord).transpose()?, text.map(|it| ActionText { prefix: it.prefix }));
        let binding = if key.is_some() { wit::Binding::Bound } else { wit::Binding::Unbound };
        let action = PluginAction { plugin: self.caller.subject().id(), id, title, key, text };
        self.change_panel(PanelEdit::AddAction(action)).map(|()| binding)
    }

    fn bind_key(&mut self, _: String) -> Result<wit::Binding> {
        super::not_built()
    }

    fn unbind_key(&mut self, _: String) -> Result {
        super::not_built()
    }

    fn settle_key(&mut self, _: u64, _: bool) -> Result {
        super::not_built()
    }

    fn set_segment(&mut self, _: String, _: Option<wit::Segment>) -> Result {
        super::not_built()
    }

    fn remove_action(&mut self, id: String) -> Result {
        self.change_panel(PanelEdit::RemoveAction(id))
    }

    fn open_pane(&mut self, title: String, position: wit::Position) -> Result<u32> {
        if matches!(position, wit::Position::Overlay(_) | wit::Position::Cover) {
            return super::not_built();
        }
        let place = |focused| match position {
            wit::Position::Floating | wit::Position::Overlay(_) | wit::Position::Cover => {
                Placement::Floating { over: focused }
            }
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
