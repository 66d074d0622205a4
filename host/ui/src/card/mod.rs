//! Which card this client shows, and when a key is the card's.
//!
//! Invariants: a card has the keys only after the person asked for it or turned to it, and loses them to the first key
//! that is not its own. Run and Insert count only once the card has been on the terminal for a moment.

mod draw;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;

pub use draw::{draw, indicator};

use crate::Context;
use crate::copy::Viewports;
use crate::display::{Display, Theme};
use crate::overlay::is_cancel;
use lockpane_base::error::{Error, Result};
use lockpane_services::{Card, CardChoice, Content, Indicator};
use lockpane_session::{Input, PaneId};
use lockpane_term::input::{Key, KeyKind};

/// A key that arrives this soon after a card appears was pressed before the card could be seen.
const PAUSE: Duration = Duration::from_millis(250);

/// This pause follows a key that came too soon. It is longer than the delay before a held key repeats.
const PAUSE_AFTER_KEY: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Cards {
    shown: Option<Shown>,
    invited: Option<Invitation>,
    indicators: Vec<(PaneId, String, Indicator)>,
    last_early_key: Option<Instant>,
}

/// What the person did that lets a card take the keys.
enum Invitation {
    /// They ran one of this plugin's actions in this pane.
    Plugin(PaneId, String),
    Card(u64),
}

struct Shown {
    card: Arc<Card>,
    has_keys: bool,
    is_armed: bool,
    /// Run has been chosen once, and there is a warning.
    is_confirming: bool,
    /// When the card, in its present state, was first put in a frame.
    sent: Option<Instant>,
    layout: draw::Layout,
    /// The first line in view, and how many from the top have been in a frame.
    first: usize,
    seen: usize,
}

impl Shown {
    fn disarm(&mut self) {
        (self.is_armed, self.sent) = (false, None);
    }

    /// Scrolling never passes a line that has not been sent, however many keys arrive between two frames.
    fn scroll(&mut self, lines: isize) {
        self.first = self.first.saturating_add_signed(lines).min(self.seen);
    }

    fn has_command(&self) -> bool {
        matches!(self.card.content, Content::Command { .. })
    }
}

impl Cards {
    pub fn invite(&mut self, pane: PaneId, plugin: &str) {
        self.invited = Some(Invitation::Plugin(pane, plugin.to_owned()));
    }

    /// Returns whether a card had, or was about to have, the keys.
    pub fn take_keys_back(&mut self) -> bool {
        self.shown.iter_mut().for_each(|shown| shown.has_keys = false);
        self.invited.take().is_some()
    }

    /// A frame has been made. Returns whether the terminal should say when it has it.
    pub fn note_frame(&mut self, now: Instant) -> bool {
        let Some(shown) = self.shown.as_mut().filter(|shown| shown.has_keys) else { return false };
        shown.seen = shown.seen.max(shown.first + shown.layout.rows);
        let is_first = shown.sent.is_none() && shown.has_command();
        shown.sent.get_or_insert(now);
        is_first
    }

    pub fn note_receipt(&mut self, now: Instant) {
        if let Some(Shown { sent: Some(sent), is_armed: false, .. }) = &mut self.shown {
            *sent = now;
        }
    }

    fn is_invited(&self, card: &Card) -> bool {
        match &self.invited {
            Some(Invitation::Plugin(pane, plugin)) => {
                card.is_for_person && (card.pane, &card.plugin) == (*pane, plugin)
            }
            Some(Invitation::Card(id)) => card.id == *id,
            None => false,
        }
    }

    /// Catches up with the gate's cards, before the chrome is drawn. `panes` are those in view, each with its area.
    /// `may_take_keys` is false while something else has them, and for a read-only client.
    pub fn follow(&mut self, cx: &mut Context, theme: &Theme, panes: &[(PaneId, Rect)], may_take_keys: bool) {
        let focus = cx.focus().ok();
        if matches!(self.invited, Some(Invitation::Plugin(pane, _)) if Some(pane) != focus) {
            self.invited = None;
        }
        self.indicators = cx.indicators();
        let area_of = |card: &Card| panes.iter().find(|(pane, _)| *pane == card.pane).map(|&(_, area)| area);
        let in_view = cx.cards().filter_map(|card| Some((card.clone(), area_of(card)?)));
        let wanted = in_view.max_by_key(|(card, _)| (Some(card.pane) == focus, self.is_invited(card), card.id));
        let Some((card, area)) = wanted else { return self.shown = None };

        let has_keys = may_take_keys && Some(card.pane) == focus && self.is_invited(&card);
        let Ok(cursor) = cx.session().pane(card.pane).map(|pane| pane.terminal.cursor().row) else { return };
        let layout = draw::Layout::new(&card, theme, area, cursor, has_keys);
        let is_same = |shown: &Shown| {
            (shown.card.id, shown.has_keys, shown.layout.area.width) == (card.id, has_keys, layout.area.width)
        };
        let mut shown = match self.shown.take().filter(is_same) {
            Some(before) => Shown { layout, ..before },
            None => {
                Shown { card, has_keys, is_armed: false, is_confirming: false, sent: None, layout, first: 0, seen: 0 }
            }
        };
        shown.first = shown.first.min(shown.layout.lines.len() - shown.layout.rows);
        self.shown = Some(shown);
    }

    /// When the card on the screen will take Run or Insert, if no key comes before then.
    pub fn arming_time(&self) -> Option<Instant> {
        let waiting = self.shown.as_ref().filter(|shown| shown.has_keys && shown.has_command() && !shown.is_armed);
        let after_sight = waiting?.sent? + PAUSE;
        Some(self.last_early_key.map_or(after_sight, |at| after_sight.max(at + PAUSE_AFTER_KEY)))
    }

    /// Lets the card on the screen take Run or Insert.
    pub fn arm(&mut self) {
        self.shown.iter_mut().for_each(|shown| shown.is_armed = true);
    }

    /// Gives the keys to the card in view, or else to the oldest anywhere.
    pub fn turn_to_card(&mut self, cx: &mut Context) -> Result<()> {
        cx.check_writable()?;
        let shown = self.shown.as_ref().map(|shown| shown.card.id);
        let card = cx.cards().min_by_key(|card| Some(card.id) != shown);
        let (id, pane) = card.map(|card| (card.id, card.pane)).ok_or_else(|| Error::not_found("no card is waiting"))?;
        self.invited = Some(Invitation::Card(id));
        cx.go_to(pane)
    }

    /// Returns whether the key was the card's.
    pub fn key(&mut self, cx: &mut Context, viewports: &mut Viewports, key: &Key) -> Result<bool> {
        let focus = cx.focus()?;
        let Some(shown) = self.shown.as_mut().filter(|shown| shown.has_keys && shown.card.pane == focus) else {
            return Ok(false);
        };
        let (page, scrolls) = (shown.layout.rows as isize, shown.layout.rows < shown.layout.lines.len());
        let is_waiting = matches!(shown.card.content, Content::Waiting(_));
        let choice = match key.chord().to_string().as_str() {
            _ if is_cancel(key) => CardChoice::Dismissed,
            name @ ("Down" | "Up" | "PageDown" | "PageUp") if scrolls => {
                let lines = if name.starts_with("Page") { page } else { 1 };
                shown.scroll(if name.ends_with("Up") { -lines } else { lines });
                return Ok(true);
            }
            "Enter" | "Tab" if is_waiting || key.kind == KeyKind::Repeat || shown.is_confirming && !shown.is_armed => {
                self.last_early_key = Some(cx.now);
                return Ok(true);
            }
            "Enter" if !shown.has_command() => CardChoice::Dismissed,
            "Enter" if shown.is_confirming => return Ok(true),
            "Enter" => CardChoice::Run,
            "y" if shown.is_confirming && shown.is_armed => CardChoice::Run,
            "Tab" if shown.has_command() => CardChoice::Insert,
            _ => return Ok(false),
        };
        self.choose(cx, viewports, choice).map(|()| true)
    }

    /// Call this before the person's input goes to the focused pane. The card then loses the keys, or is dismissed.
    pub fn note_typing(&mut self, cx: &mut Context, display: &mut Display, input: &Input) -> Result<()> {
        let had_keys = self.shown.as_ref().filter(|shown| shown.has_keys);
        let read = had_keys.filter(|shown| matches!(shown.card.content, Content::Explanation(_) | Content::Nothing(_)));
        // The card may have gone by itself, which is no reason to lose the key.
        if read.is_some_and(|shown| cx.choose_on_card(shown.card.id, CardChoice::Dismissed).is_ok()) {
            (self.shown, self.invited) = (None, None);
            display.redraw();
        }
        if self.take_keys_back() && self.shown.is_some() {
            display.redraw();
        }
        let ends_line = |key: &Key| matches!(key.chord().to_string().as_str(), "Enter" | "C-c" | "C-j" | "C-m");
        if self.shown.is_some() && matches!(input, Input::Key(key) if ends_line(key)) {
            let focus = cx.focus()?;
            cx.lapse_cards(focus)?;
        }
        Ok(())
    }

    fn choose(&mut self, cx: &mut Context, viewports: &mut Viewports, choice: CardChoice) -> Result<()> {
        let Some(shown) = self.shown.as_mut().filter(|shown| shown.has_keys) else { return Ok(()) };
        if choice != CardChoice::Dismissed && !shown.is_armed {
            self.last_early_key = Some(cx.now);
            return Ok(());
        }
        if choice == CardChoice::Run && shown.seen < shown.layout.essential {
            return Err(Error::invalid("not run: read it to its end first, with Down"));
        }
        if choice == CardChoice::Run && shown.card.warning.is_some() && !shown.is_confirming {
            shown.is_confirming = true;
            shown.disarm();
            return Ok(());
        }
        let (id, pane) = (shown.card.id, shown.card.pane);
        cx.choose_on_card(id, choice)?;
        (self.shown, self.invited) = (None, None);
        viewports.close(pane);
        Ok(())
    }
}
