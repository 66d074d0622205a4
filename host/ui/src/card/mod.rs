//! Which card this client shows, and when a key is the card's.
//!
//! Invariants: a card has the keys only after the person asked for it or turned to it, and loses them to the first key
//! that is not its own. Run and Insert count only once the card has been on the terminal for a moment.

mod draw;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use draw::{draw, indicator};

use super::keys::Mode;
use super::overlay::is_cancel;
use super::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_services::{Card, CardChoice, Content, Indicator};
use lockpane_session::{Input, PaneId};
use lockpane_term::input::{Key, KeyKind};

/// A key that comes sooner was pressed before the card could be seen.
const PAUSE: Duration = Duration::from_millis(250);

/// After a key that came too soon. Longer than the delay before a held key repeats.
const PAUSE_AFTER_KEY: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Cards {
    shown: Option<Shown>,
    invited: Option<Invitation>,
    indicators: Vec<(PaneId, String, Indicator)>,
    last_early_key: Option<Instant>,
}

/// The person's leave for a card to take the keys.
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
    /// When the first frame with it, as it is now, was made.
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

    /// Never past a line that has not been sent, however many keys arrive between two frames.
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
}

impl Ui {
    /// Catches up with the gate's cards, before the chrome is drawn. `panes` are those in view, each with its area.
    pub(super) fn follow_cards(&mut self, cx: &mut Context, panes: &[(PaneId, ratatui::layout::Rect)]) {
        let focus = cx.focus().ok();
        if matches!(self.cards.invited, Some(Invitation::Plugin(pane, _)) if Some(pane) != focus) {
            self.cards.invited = None;
        }
        let (gate, person) = cx.look();
        self.cards.indicators = gate.indicators(person);
        let area_of = |card: &Card| panes.iter().find(|(pane, _)| *pane == card.pane).map(|&(_, area)| area);
        let in_view = gate.cards(person).filter_map(|card| Some((card.clone(), area_of(card)?)));
        let wanted = in_view.max_by_key(|(card, _)| (Some(card.pane) == focus, self.cards.is_invited(card), card.id));
        let Some((card, area)) = wanted else { return self.cards.shown = None };

        let is_free = self.overlay.is_none() && self.mode != Mode::Locked && !self.requests.is_showing();
        let has_keys = is_free && !self.read_only && Some(card.pane) == focus && self.cards.is_invited(&card);
        let Ok(cursor) = cx.session().pane(card.pane).map(|pane| pane.terminal.cursor().row) else { return };
        let layout = draw::Layout::new(&card, &self.theme, area, cursor, has_keys);
        let is_same = |shown: &Shown| {
            (shown.card.id, shown.has_keys, shown.layout.area.width) == (card.id, has_keys, layout.area.width)
        };
        let mut shown = match self.cards.shown.take().filter(is_same) {
            Some(before) => Shown { layout, ..before },
            None => {
                Shown { card, has_keys, is_armed: false, is_confirming: false, sent: None, layout, first: 0, seen: 0 }
            }
        };
        shown.first = shown.first.min(shown.layout.lines.len() - shown.layout.rows);
        self.cards.shown = Some(shown);
    }

    /// When the card on the screen will take Run or Insert, if no key comes before then.
    pub(super) fn card_arming_time(&self) -> Option<Instant> {
        let waiting =
            self.cards.shown.as_ref().filter(|shown| shown.has_keys && shown.has_command() && !shown.is_armed);
        let after_sight = waiting?.sent.filter(|_| !self.outer.is_behind())? + PAUSE;
        Some(self.cards.last_early_key.map_or(after_sight, |at| after_sight.max(at + PAUSE_AFTER_KEY)))
    }

    pub(super) fn tick_card(&mut self, now: Instant) {
        if self.card_arming_time().is_some_and(|time| time <= now) {
            self.cards.shown.iter_mut().for_each(|shown| shown.is_armed = true);
            self.redraw();
        }
    }

    /// Gives the keys to the card in view, or else to the oldest anywhere.
    pub(super) fn turn_to_card(&mut self, cx: &mut Context) -> Result<()> {
        cx.check_writable()?;
        let (gate, person) = cx.look();
        let shown = self.cards.shown.as_ref().map(|shown| shown.card.id);
        let card = gate.cards(person).find(|card| Some(card.id) == shown).or_else(|| gate.cards(person).next());
        let (id, pane) = card.map(|card| (card.id, card.pane)).ok_or_else(|| Error::not_found("no card is waiting"))?;
        self.cards.invited = Some(Invitation::Card(id));
        cx.go_to(pane)
    }

    /// Returns whether the key was the card's.
    pub(super) fn card_key(&mut self, cx: &mut Context, key: &Key) -> Result<bool> {
        let focus = cx.focus()?;
        let Some(shown) = self.cards.shown.as_mut().filter(|shown| shown.has_keys && shown.card.pane == focus) else {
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
                self.cards.last_early_key = Some(cx.now);
                return Ok(true);
            }
            "Enter" if !shown.has_command() => CardChoice::Dismissed,
            "Enter" if shown.is_confirming => return Ok(true),
            "Enter" => CardChoice::Run,
            "y" if shown.is_confirming && shown.is_armed => CardChoice::Run,
            "Tab" if shown.has_command() => CardChoice::Insert,
            _ => return Ok(false),
        };
        self.choose_on_card(cx, choice).map(|()| true)
    }

    /// Call before the person's input goes to the focused pane.
    pub(super) fn type_past_card(&mut self, cx: &mut Context, input: &Input) -> Result<()> {
        let had_keys = self.cards.shown.as_ref().filter(|shown| shown.has_keys);
        let read = had_keys.filter(|shown| matches!(shown.card.content, Content::Explanation(_) | Content::Nothing(_)));
        if read.is_some() {
            // It may have gone by itself, which is no reason to lose the key.
            let _ = self.choose_on_card(cx, CardChoice::Dismissed);
        }
        if self.cards.take_keys_back() && self.cards.shown.is_some() {
            self.redraw();
        }
        let ends_line = |key: &Key| matches!(key.chord().to_string().as_str(), "Enter" | "C-c" | "C-j" | "C-m");
        if self.cards.shown.is_some() && matches!(input, Input::Key(key) if ends_line(key)) {
            let focus = cx.focus()?;
            cx.authority()?.0.lapse_cards(focus);
        }
        Ok(())
    }

    fn choose_on_card(&mut self, cx: &mut Context, choice: CardChoice) -> Result<()> {
        let Some(shown) = self.cards.shown.as_mut().filter(|shown| shown.has_keys) else { return Ok(()) };
        if choice != CardChoice::Dismissed && !shown.is_armed {
            self.cards.last_early_key = Some(cx.now);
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
        let (gate, person) = cx.authority()?;
        gate.choose(person, id, choice)?;
        (self.cards.shown, self.cards.invited) = (None, None);
        self.viewports.remove(&pane);
        self.redraw();
        Ok(())
    }
}
