//! `ui`: the plugin's own panes and palette entries.

use super::pane_input::chord;
use super::wit::ui as wit;
use super::{Host, Result};
use lockpane_session::{ActionText, Direction, PaneId, Placement};

/// A long write lets go of the gate this often, so that typing never waits for it.
const WRITE_BYTES: usize = 16 << 10;

impl Host {
    fn offer_action(&self, wit::Action { id, title, key }: wit::Action, text: Option<ActionText>) -> Result {
        let key = key.as_deref().map(chord).transpose()?;
        self.gate(|gate, plugin| gate.add_action(plugin, id, title, key, text))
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
        self.gate(|gate, plugin| gate.admit_ui(plugin))?;
        Ok(self.action_text.clone())
    }

    fn remove_action(&mut self, id: String) -> Result {
        self.gate(|gate, plugin| gate.remove_action(plugin, &id))
    }

    fn open_pane(&mut self, title: String, position: wit::Position) -> Result<u32> {
        let place = |focused| match position {
            wit::Position::Floating => Placement::Floating { over: focused },
            wit::Position::Right => Placement::split(focused, Direction::Right),
            wit::Position::Below => Placement::split(focused, Direction::Down),
            wit::Position::NewTab => Placement::NewTab,
        };
        Ok(self.gate(|gate, plugin| gate.open_panel(plugin, &title, place, self.may_take_focus))?.0)
    }

    fn dock(&mut self, pane: u32, edge: wit::Edge, percent: u8) -> Result {
        let side = match edge {
            wit::Edge::Top => Direction::Up,
            wit::Edge::Bottom => Direction::Down,
            wit::Edge::Left => Direction::Left,
            wit::Edge::Right => Direction::Right,
        };
        self.gate(|gate, plugin| gate.dock_panel(plugin, PaneId(pane), side, percent))
    }

    fn write(&mut self, pane: u32, bytes: Vec<u8>) -> Result {
        bytes
            .chunks(WRITE_BYTES)
            .try_for_each(|bytes| self.gate(|gate, plugin| gate.write_panel(plugin, PaneId(pane), bytes)))
    }

    fn size(&mut self, pane: u32) -> Result<(u16, u16)> {
        self.gate(|gate, plugin| gate.panel_size(plugin, PaneId(pane))).map(|size| (size.cols, size.rows))
    }

    fn close_pane(&mut self, pane: u32) -> Result {
        self.gate(|gate, plugin| gate.close_panel(plugin, PaneId(pane)))
    }
}
