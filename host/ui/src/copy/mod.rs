//! Looking back through a pane: scrolling, selecting, and copy mode. The pane's output goes on meanwhile.
//!
//! All of this state belongs to one client. Nothing here changes a pane.

mod clipboard;
mod commands;
mod editor;
mod motion;
mod reader;
mod search;
mod selection;
mod text;
mod viewport;

use std::collections::BTreeMap;

pub use clipboard::Clipboard;
pub use commands::Effect;
pub use selection::{Selection, Shape};
pub use text::{link_at, logical_line};
pub use viewport::Viewport;

use crate::Context;
use crate::display::Display;
use crate::input::Keymap;
use lockpane_base::error::Result;
use lockpane_session::{PaneId, Session};
use lockpane_system::config::CopyCommand;
use lockpane_term::Terminal;
use lockpane_term::input::{Key, KeyCode};

/// A pane has a viewport only while it is scrolled back, has a selection, or is in copy mode.
#[derive(Default)]
pub struct Viewports(BTreeMap<PaneId, Viewport>);

impl Viewports {
    pub fn get(&self, pane: PaneId) -> Option<&Viewport> {
        self.0.get(&pane)
    }

    /// Returns the pane's viewport, which is made if need be, for the caller to change.
    pub fn open<'a>(
        &mut self,
        cx: &'a mut Context,
        display: &mut Display,
        pane: PaneId,
    ) -> Result<(&mut Viewport, &'a Terminal)> {
        display.redraw();
        let terminal = &cx.session().pane(pane)?.terminal;
        let height = display.window_of(pane).map_or(u16::MAX, |window| window.area.height);
        let viewport = self.0.entry(pane).or_insert_with(|| Viewport::new(terminal, height));
        viewport.settle(terminal, height);
        Ok((viewport, terminal))
    }

    /// Returns the pane to its live screen. Returns whether it had a viewport.
    pub fn close(&mut self, pane: PaneId) -> bool {
        self.0.remove(&pane).is_some()
    }

    pub fn close_idle(&mut self) {
        self.0.retain(|_, viewport| !viewport.is_idle());
    }

    /// Scrolls down by `lines`, or up if that is negative.
    pub fn scroll(&mut self, cx: &mut Context, display: &mut Display, pane: PaneId, lines: i64) -> Result<()> {
        let (viewport, terminal) = self.open(cx, display, pane)?;
        viewport.scroll(terminal, lines);
        self.close_idle();
        Ok(())
    }

    /// Puts the focused pane in copy mode, and runs `then` there.
    pub fn enter_copy_mode(&mut self, cx: &mut Context, display: &mut Display, then: CopyCommand) -> Result<()> {
        let pane = cx.focus()?;
        let (viewport, terminal) = self.open(cx, display, pane)?;
        viewport.start_copy_mode(terminal);
        viewport.run(terminal, then);
        Ok(())
    }

    /// Returns `None` if the key was not taken. Outside copy mode few are, so typing carries on after a look back.
    pub fn key(
        &mut self,
        cx: &mut Context,
        display: &mut Display,
        keymap: &Keymap,
        pane: PaneId,
        key: &Key,
    ) -> Result<Option<Effect>> {
        if !self.0.contains_key(&pane) {
            return Ok(None);
        }
        let (viewport, terminal) = self.open(cx, display, pane)?;
        let effect = match key.code {
            _ if viewport.cursor().is_some() => viewport.key(terminal, key, keymap.copy.get(key.chord()).copied()),
            _ if viewport.is_live() => return Ok(None),
            // If Escape were passed on, it would interrupt an agent.
            KeyCode::Escape => Effect::Leave,
            KeyCode::PageUp => viewport.run(terminal, CopyCommand::PageUp),
            KeyCode::PageDown => viewport.run(terminal, CopyCommand::PageDown),
            _ => return Ok(None),
        };
        match effect {
            Effect::None => self.close_idle(),
            Effect::Leave => drop(self.0.remove(&pane)),
            Effect::Open(_) | Effect::Copy(_) => {}
        }
        Ok(Some(effect))
    }

    /// Returns whether a search pattern was being typed in the pane, and so took the paste.
    pub fn paste_in_search(&mut self, pane: PaneId, bytes: &[u8]) -> bool {
        let Some(viewport) = self.0.get_mut(&pane).filter(|it| it.search_field().is_some()) else { return false };
        viewport.edit_search(|field| field.insert(&String::from_utf8_lossy(bytes)));
        true
    }

    pub fn is_searching(&self) -> bool {
        self.0.values().any(Viewport::is_searching)
    }

    /// A key that is typed ahead is meant for the place where a search ends, so it waits a while for that.
    pub fn delays_input(&self) -> bool {
        self.0.values().any(|viewport| viewport.search.as_ref().is_some_and(search::Search::delays_input))
    }

    /// Catches up with the panes' output, and takes each search one step further.
    pub fn tick(&mut self, session: &Session, display: &mut Display) {
        self.0.retain(|&pane, _| session.pane(pane).is_ok());
        for (&pane, viewport) in &mut self.0 {
            let Ok(pane) = session.pane(pane) else { continue };
            let window = display.window_of(pane.id);
            let moved = viewport.settle(&pane.terminal, window.map_or(u16::MAX, |window| window.area.height));
            if viewport.continue_search(&pane.terminal) || moved && window.is_some() {
                display.redraw();
            }
        }
    }
}
