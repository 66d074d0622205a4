//! `ui`: the plugin's own panes, palette entries, keys and segments of the status line.

use super::pane_input::chord;
use super::types::{badge, same_names};
use super::wit::ui as wit;
use super::{Host, Result};
use lockpane_base::text::label;
use lockpane_session::{ActionText, Binding, Direction, Length, PaneId, PanelEdit, PanelOutcome, PluginAction};
use lockpane_session::{Position, Segment, Side};

/// A long write lets go of the lock this often, so that typing never waits for it.
const WRITE_BYTES: usize = 16 << 10;

same_names!(wit::Side => Side: Left, Right);

impl Host {
    pub fn is_press_waiting(&self, press: u64) -> bool {
        self.core(|core, _| core.direct_keys().is_waiting(press))
    }

    fn edit_panel(&self, edit: PanelEdit) -> Result<PanelOutcome> {
        self.admitted(|core, plugin| core.panels().change(plugin, edit.clone()))
    }

    fn change_panel(&self, edit: PanelEdit) -> Result {
        self.edit_panel(edit).map(drop)
    }

    /// A key that is taken is logged too, because few plugins look at the result.
    fn binding(&mut self, key: &str, outcome: PanelOutcome) -> wit::Binding {
        match outcome {
            PanelOutcome::Key(Binding::Bound) => wit::Binding::Bound,
            PanelOutcome::Key(Binding::Taken(by)) => {
                let note = format!("the key {} is taken by {by}; bind another under [keys]", label(key, 40));
                if self.is_news(&note) {
                    self.worker.log.note(&note);
                }
                wit::Binding::Taken(by)
            }
            _ => wit::Binding::Unbound,
        }
    }
}

impl wit::Host for Host {
    fn add_action(&mut self, wit::Action { id, title, key: spelling, text }: wit::Action) -> Result<wit::Binding> {
        let key = spelling.as_deref().map(chord).transpose()?;
        let text = text.map(|it| ActionText { prefix: it.prefix });
        let action = PluginAction { plugin: self.caller.subject().id(), id, title, key, text, is_for_agents: false };
        let outcome = self.edit_panel(PanelEdit::AddAction(action))?;
        Ok(self.binding(&spelling.unwrap_or_default(), outcome))
    }

    fn offer_for_agents(&mut self, id: String) -> Result {
        self.change_panel(PanelEdit::OfferForAgents(id))
    }

    fn remove_action(&mut self, id: String) -> Result {
        self.change_panel(PanelEdit::RemoveAction(id))
    }

    fn bind_key(&mut self, key: String) -> Result<wit::Binding> {
        let outcome = self.admitted(|core, plugin| core.direct_keys().bind(plugin, &key))?;
        Ok(self.binding(&key, outcome))
    }

    fn unbind_key(&mut self, key: String) -> Result {
        self.admitted(|core, plugin| core.direct_keys().unbind(plugin, &key))
    }

    fn settle_key(&mut self, press: u64, pass_on: bool) -> Result {
        Ok(self.core(|core, plugin| core.direct_keys().settle(plugin, press, pass_on))?)
    }

    fn set_segment(&mut self, id: String, segment: Option<wit::Segment>) -> Result {
        let convert = |it: wit::Segment| Segment::new(badge(it.parts), it.side.into(), it.order, it.action);
        self.change_panel(PanelEdit::SetSegment { id, segment: segment.map(convert).transpose()? })
    }

    fn open_pane(&mut self, title: String, position: wit::Position) -> Result<u32> {
        match self.edit_panel(PanelEdit::Open { title, position: position.into() })? {
            PanelOutcome::Opened(pane) => Ok(pane.0),
            other => unreachable!("opening a pane gave {other:?}"),
        }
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

impl From<wit::Position> for Position {
    fn from(position: wit::Position) -> Self {
        let length = |length| match length {
            wit::Length::Cells(cells) => Length::Cells(cells),
            wit::Length::Percent(percent) => Length::Percent(percent),
        };
        match position {
            wit::Position::Floating => Self::Floating,
            wit::Position::Right => Self::Right,
            wit::Position::Below => Self::Below,
            wit::Position::NewTab => Self::NewTab,
            wit::Position::Overlay(size) => Self::Overlay { width: length(size.width), height: length(size.height) },
            wit::Position::Cover => Self::Cover,
        }
    }
}
