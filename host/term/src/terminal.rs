//! One pane's terminal: its state, and the ways to change it. `view` has the ways to read it.

use serde::{Deserialize, Serialize};

use crate::control::{BlockQuery, Colors, Notice, Protocols, Titles};
use crate::grid::links::Links;
use crate::outbox::Outbox;
use crate::parser::Parser;
use crate::screen::{Modes, Screen};
use crate::shell::Location;
use crate::{Appearance, Discarded, Event, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// History keeps this many lines.
    pub scrollback: usize,
    /// Answer DECRQCRA and title reports. The first lets a program read the screen, and the second lets output type.
    pub checksum_reports: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { scrollback: 10_000, checksum_reports: false }
    }
}

/// Cloning a terminal is quick however long its history is, because the copies share that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terminal {
    pub(super) parser: Parser,
    #[serde(skip)]
    pub(super) outbox: Outbox,
    pub(super) links: Links,
    pub(super) protocols: Protocols,
    pub(super) titles: Titles,
    pub(super) colors: Colors,
    pub(super) notice: Notice,
    pub(super) location: Location,
    pub(super) block_query: BlockQuery,
    pub(super) appearance: Appearance,
    pub(super) checksum_reports: bool,
    pub(super) listened: Vec<u32>,
    pub(super) revision: u64,
    pub(super) completed_updates: u64,
    /// This must be the last field; see `Snapshot`.
    pub(super) screen: Screen,
}

impl Terminal {
    /// Each side of `size` is held between 1 and `MAX_SIDE`.
    pub fn new(size: Size, options: Options) -> Self {
        Self {
            parser: Parser::default(),
            screen: Screen::new(size.within_limits(), options.scrollback),
            outbox: Outbox::default(),
            links: Links::default(),
            protocols: Protocols::default(),
            titles: Titles::default(),
            colors: Colors::default(),
            notice: Notice::default(),
            location: Location::default(),
            block_query: BlockQuery::default(),
            appearance: Appearance::default(),
            checksum_reports: options.checksum_reports,
            listened: Vec::new(),
            revision: 0,
            completed_updates: 0,
        }
    }

    pub fn set_options(&mut self, options: Options) {
        self.checksum_reports = options.checksum_reports;
        if options.scrollback != self.screen.scrollback {
            self.screen.scrollback = options.scrollback;
            self.screen.trim_history(options.scrollback);
            self.revision += 1;
        }
    }

    /// Takes the program's output, split anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        self.revision += 1;
        self.screen.settle_cursor();
        let mut parser = std::mem::take(&mut self.parser);
        parser.feed(self, bytes);
        self.parser = parser;
    }

    /// Rewraps the screen and history. Marks and the cursor move with their text; other `Line`s go out of date.
    /// The older part of a long history keeps its old width until `continue_rewrap` has finished with it.
    pub fn resize(&mut self, size: Size) {
        if size.within_limits() != self.size() {
            self.screen.resize(size.within_limits());
            self.revision += 1;
            self.report_size_if_wanted();
        }
    }

    /// Whether a resize has left work for `continue_rewrap`.
    pub fn is_rewrapping(&self) -> bool {
        self.screen.is_rewrapping()
    }

    /// Does a short step of the work that a resize left. The last step renumbers the lines that were rewrapped, and
    /// leaves the screen and the lines just above it alone.
    pub fn continue_rewrap(&mut self) {
        if self.screen.continue_rewrap() {
            self.revision += 1;
        }
    }

    /// Hands over a large amount of history that has been cleared, trimmed or replaced, so that the caller can drop it
    /// where the time does not matter. The terminal holds that memory until this is called.
    pub fn take_discarded(&mut self) -> Option<Discarded> {
        self.screen.history.take_discarded()
    }

    pub fn clear_history(&mut self) {
        self.screen.trim_history(0);
        self.revision += 1;
    }

    /// Call this when the program has been replaced, and has left no mark to say that its prompt is over.
    pub fn forget_shells(&mut self) {
        self.screen.commands.forget_shells();
    }

    /// Bytes for the program, in stream order. `resize` and `set_appearance` can add to them, as well as `feed`.
    pub fn take_replies(&mut self) -> Vec<u8> {
        self.outbox.take_replies()
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        self.outbox.take_events()
    }

    /// How many replies and events have been lost because they were not taken in time.
    pub fn overflows(&self) -> u64 {
        self.outbox.dropped
    }

    /// Sets the OSC codes that are passed on as `Event::Osc`. While 7501 is one, its query is answered.
    pub fn listen_osc(&mut self, codes: &[u32]) {
        self.listened = codes.to_vec();
    }

    pub fn expects_block_queries(&self) -> bool {
        self.block_query.is_enabled()
    }

    /// Whether mode 2034 may tell the program about its commands. At first it may not.
    pub fn allow_block_queries(&mut self, allowed: bool) {
        self.block_query.allowed = allowed;
    }

    /// Sets what colour and size queries answer, and tells a program that asked to hear of changes.
    pub fn set_appearance(&mut self, appearance: Appearance) {
        let before = std::mem::replace(&mut self.appearance, appearance);
        let recoloured = appearance != Appearance { cell_pixels: appearance.cell_pixels, ..before };
        if recoloured && self.screen.modes.contains(Modes::THEME_REPORTS) {
            self.report_theme();
        }
        if appearance.cell_pixels != before.cell_pixels {
            self.report_size_if_wanted();
        }
    }

    /// Ends a synchronized update, for when the program has taken too long to.
    pub fn end_synchronized(&mut self) {
        if self.synchronized() {
            self.screen.modes.remove(Modes::SYNCHRONIZED);
            self.completed_updates += 1;
            self.revision += 1;
        }
    }
}
