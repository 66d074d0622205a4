//! The open browser: what has been typed and chosen, and what it is waiting for from the host.
//!
//! Invariant: at most one request of each kind is under way, however fast keys arrive.

use std::collections::BTreeMap;

use lockpane_sdk::market::{self, Details, Found, Listing};
use lockpane_sdk::task::Task;
use lockpane_sdk::tui::ratatui::layout::Rect;
use lockpane_sdk::tui::ratatui::widgets::ListState;
use lockpane_sdk::ui::{self, MouseKind};
use lockpane_sdk::{PaneId, Plugin, Result, tui};

use crate::{Market, view};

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
    /// The page of the details, from 0. Drawing takes it back to the last one that there is.
    pub page: u16,
    pub notes: Vec<String>,
    pub is_refreshing: bool,
}

impl Shown {
    pub fn offers(&self) -> &[Listing] {
        self.found.as_ref().map_or(&[], |found| &found.listings)
    }

    pub fn chosen(&self) -> Option<&Listing> {
        self.offers().get(self.list.selected()?)
    }
}

pub struct Browser {
    terminal: tui::Terminal,
    shown: Shown,
    under_way: BTreeMap<Errand, Task>,
    /// What was last asked about, so that a request that fails is not made again and again.
    searched: Option<String>,
    described: Option<Listing>,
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
            "Right" => self.shown.page = self.shown.page.saturating_add(1),
            "Left" => self.shown.page = self.shown.page.saturating_sub(1),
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

    pub fn point(&mut self, kind: MouseKind, col: u16, row: u16) {
        let Shown { list, list_area, .. } = &self.shown;
        match kind {
            MouseKind::WheelDown => self.step(1),
            MouseKind::WheelUp => self.step(-1),
            MouseKind::Press if list_area.contains((col, row).into()) => {
                self.choose(list.offset() + usize::from(row - list_area.y));
            }
            _ => {}
        }
    }

    /// Asks for whatever is missing, and draws.
    pub fn catch_up(&mut self) -> Result {
        self.ask();
        self.shown.is_refreshing = !self.is_free_to(Errand::Refresh);
        self.terminal.draw(|frame| view::draw(frame, &mut self.shown)).map(drop)
    }

    fn ask(&mut self) {
        let (query, pane) = (self.shown.query.clone(), self.pane());
        if self.is_free_to(Errand::Search) && self.searched.replace(query.clone()).as_ref() != Some(&query) {
            self.start(Errand::Search, async move { market::search(&query).await }, Self::show_found);
        }
        if self.is_free_to(Errand::Refresh) && std::mem::take(&mut self.wants_refresh) {
            self.start(Errand::Refresh, market::refresh(), |it, notes| (it.shown.notes, it.searched) = (notes, None));
        }
        if !self.is_free_to(Errand::Search) {
            return;
        }
        let Some(chosen) = self.shown.chosen().cloned() else {
            self.wants_offer = false;
            return;
        };
        let Listing { registry, name, version, installed_version, .. } = chosen.clone();
        if self.wants_offer && installed_version == Some(version) {
            self.wants_offer = false;
            self.shown.notes = vec![format!("{name} is installed. To remove it: lockpane plugin remove {name}")];
        }
        if self.is_free_to(Errand::Offer) && std::mem::take(&mut self.wants_offer) {
            let (registry, name) = (registry.clone(), name.clone());
            let offer = async move { market::offer(pane, &registry, &name).await };
            self.start(Errand::Offer, offer, |it, _| (it.searched, it.wants_offer) = (None, false));
        }
        if self.is_free_to(Errand::Describe) && self.described.replace(chosen.clone()) != Some(chosen) {
            let details = async move { market::describe(&registry, &name).await };
            self.start(Errand::Describe, details, |it, details| it.shown.details = Some(details));
        }
    }

    fn is_free_to(&self, errand: Errand) -> bool {
        !self.under_way.contains_key(&errand)
    }

    fn start<T: 'static>(
        &mut self,
        errand: Errand,
        work: impl Future<Output = Result<T>> + 'static,
        take: fn(&mut Self, T),
    ) {
        let task = Task::spawn(async move {
            let outcome = work.await;
            let settle = |browser: &mut Self| {
                browser.under_way.remove(&errand);
                match outcome {
                    Ok(value) => take(browser, value),
                    Err(error) => browser.shown.notes = vec![error.to_string()],
                }
            };
            Market::with(|market| market.update(settle))
        });
        self.under_way.insert(errand, task);
    }

    fn show_found(&mut self, found: Found) {
        let before = self.shown.chosen().cloned();
        let is_same = |it: &Listing| before.as_ref().is_some_and(|b| b.name == it.name && b.registry == it.registry);
        self.shown.found = Some(found);
        let place = self.shown.offers().iter().position(is_same).unwrap_or(0);
        // While more has been typed, the best match is yet to come.
        self.shown.list.select(Some(place).filter(|_| self.searched.as_ref() == Some(&self.shown.query)));
    }

    fn edit(&mut self, change: impl FnOnce(&mut String)) {
        let before = self.shown.query.clone();
        change(&mut self.shown.query);
        if self.shown.query != before {
            (self.searched, self.wants_offer) = (None, false);
            self.shown.list.select(None);
            self.shown.page = 0;
        }
    }

    fn step(&mut self, by: isize) {
        self.choose(self.shown.list.selected().unwrap_or(0).saturating_add_signed(by));
    }

    fn choose(&mut self, place: usize) {
        self.shown.list.select(Some(place.min(self.shown.offers().len().saturating_sub(1))));
        self.shown.page = 0;
    }
}
