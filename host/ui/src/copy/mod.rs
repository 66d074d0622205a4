//! Looking back through a pane: scrolling, selecting, and copy mode. The pane's output goes on meanwhile.
//!
//! All of it is one client's own. Nothing here changes a pane.

mod commands;
mod motion;
mod search;
mod selection;
mod text;
mod viewport;

pub use selection::{Selection, Shape};
pub use text::{link_at, logical_line};
pub use viewport::Viewport;

use self::commands::Effect;
use super::{Context, Ui};
use lockpane_base::error::Result;
use lockpane_session::PaneId;
use lockpane_system::config::CopyCommand;
use lockpane_term::Terminal;
use lockpane_term::input::{Key, KeyCode};

impl Ui {
    /// The pane's viewport, which is made if need be.
    pub(super) fn viewport<'a>(&mut self, cx: &'a mut Context, pane: PaneId) -> Result<(&mut Viewport, &'a Terminal)> {
        self.redraw();
        let terminal = &cx.session().pane(pane)?.terminal;
        let height = self.window_of(pane).map_or(u16::MAX, |window| window.area.height);
        let viewport = self.viewports.entry(pane).or_insert_with(|| Viewport::new(terminal, height));
        viewport.settle(terminal, height);
        Ok((viewport, terminal))
    }

    /// Up, if `lines` is negative.
    pub(super) fn scroll(&mut self, cx: &mut Context, pane: PaneId, lines: i64) -> Result<()> {
        let (viewport, terminal) = self.viewport(cx, pane)?;
        viewport.scroll(terminal, lines);
        self.drop_idle_viewports();
        Ok(())
    }

    pub(super) fn enter_copy_mode(&mut self, cx: &mut Context, pane: PaneId, then: CopyCommand) -> Result<()> {
        let (viewport, terminal) = self.viewport(cx, pane)?;
        viewport.start_copy_mode(terminal);
        viewport.run(terminal, then);
        Ok(())
    }

    /// Returns whether the key was taken. Outside copy mode few are, so typing carries on after a look back.
    pub(super) fn viewport_key(&mut self, cx: &mut Context, pane: PaneId, key: &Key) -> Result<bool> {
        if !self.viewports.contains_key(&pane) {
            return Ok(false);
        }
        let command = self.keymap.copy.get(key.chord()).copied();
        let (viewport, terminal) = self.viewport(cx, pane)?;
        let effect = match key.code {
            _ if viewport.cursor().is_some() => viewport.key(terminal, key, command),
            _ if viewport.is_live() => return Ok(false),
            // Passed on, it would interrupt an agent.
            KeyCode::Escape => Effect::Leave,
            KeyCode::PageUp => viewport.run(terminal, CopyCommand::PageUp),
            KeyCode::PageDown => viewport.run(terminal, CopyCommand::PageDown),
            _ => return Ok(false),
        };
        match effect {
            Effect::None => self.drop_idle_viewports(),
            Effect::Leave => drop(self.viewports.remove(&pane)),
            Effect::Open(link) => self.open_link(link)?,
            Effect::Copy(text) => {
                self.copy(cx, text)?;
                self.viewports.remove(&pane);
            }
        }
        Ok(true)
    }

    pub(super) fn drop_idle_viewports(&mut self) {
        self.viewports.retain(|_, viewport| !viewport.is_idle());
    }

    pub(super) fn tick_viewports(&mut self, cx: &mut Context) {
        let session = cx.session();
        self.viewports.retain(|&pane, _| session.pane(pane).is_ok());
        for (&pane, viewport) in &mut self.viewports {
            let Ok(pane) = session.pane(pane) else { continue };
            let image = self.screen.images.iter().find(|image| image.pane == pane.id);
            let moved = viewport.settle(&pane.terminal, image.map_or(u16::MAX, |image| image.window.area.height));
            if viewport.continue_search(&pane.terminal) || moved && image.is_some() {
                self.drawn_revision = None;
            }
        }
    }
}
