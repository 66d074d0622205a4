//! What a client lets a server on another machine do here.
//!
//! Invariant: a link opens only after a click that this side has seen for itself, and once for each.

use std::time::{Duration, Instant};

use super::OutputFilter;
use lockpane_term::input::{Button, Decoder, Event, Modifiers, MouseKind};

/// How long the answer to a key or a click may take on a slow link.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub struct RemoteGuard {
    filter: OutputFilter,
    decoder: Decoder,
    /// This is the value of `ui.pane-clipboard` on the person's own machine.
    copies_unasked: bool,
    has_opened_menu: bool,
    clicked: Option<Instant>,
    acted: Option<Instant>,
}

impl RemoteGuard {
    pub fn new(copies_unasked: bool) -> Self {
        let (filter, decoder) = (OutputFilter::for_screen(), Decoder::new());
        Self { filter, decoder, copies_unasked, has_opened_menu: false, clicked: None, acted: None }
    }

    /// Forgets the last connection's clicks and keys, which must not count for a new one.
    pub fn reset(&mut self) {
        *self = Self::new(self.copies_unasked);
    }

    /// Looks at what the terminal sends. Its answers to queries, which the server can cause, count for nothing.
    pub fn watch(&mut self, typed: &[u8], now: Instant) {
        for event in [self.decoder.expire(now), self.decoder.feed(typed, now)].into_iter().flatten() {
            match event {
                Event::Mouse(mouse) if mouse.kind == MouseKind::Move => {}
                Event::Mouse(mouse) => {
                    self.acted = Some(now);
                    if let MouseKind::Press(button) = mouse.kind {
                        let is_in_menu = std::mem::replace(&mut self.has_opened_menu, button == Button::Right);
                        let opens = button == Button::Left && (is_in_menu || mouse.modifiers.contains(Modifiers::CTRL));
                        self.clicked = opens.then_some(now).or(self.clicked);
                    }
                }
                Event::Key(_) => self.acted = Some(now),
                _ => {}
            }
        }
    }

    pub fn filter_output(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        self.filter.lets_clipboard_through = self.may_copy(now);
        self.filter.apply(bytes)
    }

    pub fn may_copy(&self, now: Instant) -> bool {
        self.copies_unasked || self.acted.is_some_and(|at| now < at + ANSWER_TIME)
    }

    /// What to tell the person, if the link is not to be opened.
    pub fn refuse_link(&mut self, link: &str, now: Instant) -> Option<&'static str> {
        if self.clicked.take().is_none_or(|at| now >= at + ANSWER_TIME) {
            return Some("A link from another machine opens only when you Ctrl-click it");
        }
        let is_file = link.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"));
        is_file.then_some("That file is on the other machine, so it cannot be opened here")
    }
}
