//! The open browser: what has been typed and chosen, and what it is waiting for from the host.
//!
//! Invariant: at most one request of each kind is under way, however fast keys arrive.

use std::collections::BTreeMap;

use lockpane_sdk::market::{self, Details, Found, Offer};
use lockpane_sdk::tui::ratatui::layout::Rect;
use lockpane_sdk::tui::ratatui::widgets::ListState;
use lockpane_sdk::{Error, PaneId, Result, Ticket, tui, ui};

use crate::view;

/// Longer than anything worth searching for. The rest of a larger paste is left out.
const MAX_QUERY_CHARS: usize = 100;

/// Presses and the wheel.
const TRACK_MOUSE: &[u8] = b"\x1b[?1000h\x1b[?1006h";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Errand {
    Search,
    Describe,
    Refresh,
    Offer,
    /// The grant is `ask`, and the person has yet to answer.
    Permission,
}

/// All that is drawn.
#[derive(Default)]
pub struct Shown {
    pub query: String,
    /// `None` until the first search has been answered.
    pub found: Option<Found>,
    pub list: ListState,
    /// Where the list was last drawn.
    pub list_area: Rect,
    /// May be those of the plugin that was chosen before.
    pub details: Option<Details>,
    pub notes: Vec<String>,
    pub is_refreshing: bool,
}

impl Shown {
    pub fn offers(&self) -> &[Offer] {
        self.found.as_ref().map_or(&[], |found| &found.offers)
    }

    pub fn chosen(&self) -> Option<&Offer> {
        self.offers().get(self.list.selected()?)
    }
}

pub struct Browser {
    terminal: tui::Terminal,
    shown: Shown,
    under_way: BTreeMap<Errand, Ticket>,
    /// What was last asked about, so that a request that fails is not made again and again.
    searched: Option<String>,
    described: Option<Offer>,
    wants_refresh: bool,
    /// Enter was pressed. It counts once the list is that of what has been typed.
    wants_offer: bool,
}

impl Browser {
    pub fn new(pane: PaneId) -> Result<Self> {
        ui::write(pane, TRACK_MOUSE)?;
        let (shown, under_way, searched, described, wants_refresh, wants_offer) = Default::default();
        Ok(Self { terminal: tui::terminal(pane)?, shown, under_way, searched, described, wants_refresh, wants_offer })
    }

    pub fn pane(&self) -> PaneId {
        self.terminal.backend().pane()
    }

    pub fn reload(&mut self) {
        (self.searched, self.wants_refresh) = (None, true);
        self.shown.notes.clear();
    }

    pub fn press(&mut self, key: &str, text: Option<&str>) {
        let page = self.shown.list_area.height as isize;
        match key {
            "Enter" => self.wants_offer = true,
            "Down" | "C-n" | "Tab" => self.step(1),
            "Up" | "C-p" | "BTab" => self.step(-1),
            "PageDown" => self.step(page),
            "PageUp" => self.step(-page),
            "C-r" => self.reload(),
            "C-u" => self.edit(String::clear),
            "BSpace" => self.edit(|query| query.truncate(query.char_indices().next_back().map_or(0, |(at, _)| at))),
            _ => text.into_iter().for_each(|text| self.type_in(text)),
        }
    }

    pub fn type_in(&mut self, text: &str) {
        let room = MAX_QUERY_CHARS.saturating_sub(self.shown.query.chars().count());
        self.edit(|query| query.extend(text.chars().filter(|c| !c.is_control()).take(room)));
    }

    pub fn point(&mut self, kind: &str, col: u16, row: u16) {
        let Shown { list, list_area, .. } = &self.shown;
        match kind {
            "wheel-down" => self.step(1),
            "wheel-up" => self.step(-1),
            "press" if list_area.contains((col, row).into()) => {
                self.choose(list.offset() + usize::from(row - list_area.y));
            }
            _ => {}
        }
    }

    pub fn hear(&mut self, ticket: Ticket, outcome: Result<String>) {
        let Some((&errand, _)) = self.under_way.iter().find(|(_, held)| **held == ticket) else { return };
        self.under_way.remove(&errand);
        let Err(error) = outcome.and_then(|outcome| self.take(errand, &outcome)) else { return };
        self.shown.notes = vec![error.to_string()];
        if errand == Errand::Permission {
            // After a no, only the person's next key asks again.
            (self.searched, self.described) = (Some(self.shown.query.clone()), self.shown.chosen().cloned());
            (self.wants_refresh, self.wants_offer) = (false, false);
        }
    }

    /// Asks for whatever is missing, and draws.
    pub fn catch_up(&mut self) -> Result {
        match self.ask() {
            Err(Error::Pending(ticket)) => drop(self.under_way.insert(Errand::Permission, ticket)),
            Err(error) => self.shown.notes = vec![error.to_string()],
            Ok(()) => {}
        }
        self.shown.is_refreshing = self.under_way.contains_key(&Errand::Refresh);
        self.terminal.draw(|frame| view::draw(frame, &mut self.shown)).map(drop)
    }

    fn ask(&mut self) -> Result {
        let query = self.shown.query.clone();
        if self.is_free_to(Errand::Search) && self.searched.as_ref() != Some(&query) {
            self.start(Errand::Search, market::search(&query), |browser| browser.searched = Some(query.clone()))?;
        }
        if self.is_free_to(Errand::Refresh) && self.wants_refresh {
            self.start(Errand::Refresh, market::refresh(), |browser| browser.wants_refresh = false)?;
        }
        if !self.is_free_to(Errand::Search) {
            return Ok(());
        }
        let Some(chosen) = self.shown.chosen().cloned() else {
            self.wants_offer = false;
            return Ok(());
        };
        let Offer { registry, name, version, installed_version, .. } = &chosen;
        if self.wants_offer && installed_version.as_ref() == Some(version) {
            self.wants_offer = false;
            self.shown.notes = vec![format!("{name} is installed. To remove it: lockpane plugin remove {name}")];
        }
        if self.is_free_to(Errand::Offer) && self.wants_offer {
            self.start(Errand::Offer, market::offer(self.pane(), registry, name), |browser| {
                browser.wants_offer = false
            })?;
        }
        if self.is_free_to(Errand::Describe) && self.described.as_ref() != Some(&chosen) {
            let asked = market::describe(registry, name);
            self.start(Errand::Describe, asked, |browser| browser.described = Some(chosen))?;
        }
        Ok(())
    }

    fn is_free_to(&self, errand: Errand) -> bool {
        !self.under_way.contains_key(&errand) && !self.under_way.contains_key(&Errand::Permission)
    }

    /// `settle` notes that it need not be asked for again, which it must be after the person's yes.
    fn start(&mut self, errand: Errand, asked: Result<Ticket>, settle: impl FnOnce(&mut Self)) -> Result {
        if !matches!(asked, Err(Error::Pending(_))) {
            settle(self);
        }
        self.under_way.insert(errand, asked?);
        Ok(())
    }

    fn take(&mut self, errand: Errand, outcome: &str) -> Result {
        match errand {
            Errand::Search => {
                let before = self.shown.chosen().cloned();
                let is_same =
                    |it: &Offer| before.as_ref().is_some_and(|b| b.name == it.name && b.registry == it.registry);
                self.shown.found = Some(Found::parse(outcome)?);
                let place = self.shown.offers().iter().position(is_same).unwrap_or(0);
                // While more has been typed, the best match is yet to come.
                self.shown.list.select(Some(place).filter(|_| self.searched.as_ref() == Some(&self.shown.query)));
            }
            Errand::Describe => self.shown.details = Some(Details::parse(outcome)?),
            Errand::Refresh => (self.shown.notes, self.searched) = (market::parse_notes(outcome)?, None),
            Errand::Offer => (self.searched, self.wants_offer) = (None, false),
            Errand::Permission => {}
        }
        Ok(())
    }

    fn edit(&mut self, change: impl FnOnce(&mut String)) {
        let before = self.shown.query.clone();
        change(&mut self.shown.query);
        if self.shown.query != before {
            (self.searched, self.wants_offer) = (None, false);
            self.shown.list.select(None);
        }
    }

    fn step(&mut self, by: isize) {
        self.choose(self.shown.list.selected().unwrap_or(0).saturating_add_signed(by));
    }

    fn choose(&mut self, place: usize) {
        self.shown.list.select(Some(place.min(self.shown.offers().len().saturating_sub(1))));
    }
}
