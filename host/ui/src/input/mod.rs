//! Gives each event from the outer terminal to the part of the interface that it is for, in the order of arrival.

mod keymap;
mod keys;
mod mouse;
mod plugins;

pub use keymap::Keymap;
pub use keys::{Keyboard, Mode};
pub use mouse::Pointer;

use std::time::Duration;

use crate::overlay::Outcome;
use crate::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_term::input::{Event, KeyKind, MouseKind};

/// A client's keys wait no longer than this for a pane that it is opening, so that it can always detach.
const START_PATIENCE: Duration = Duration::from_secs(10);

impl Ui {
    pub(crate) fn handle_events(&mut self, cx: &mut Context) {
        // What follows the detach keys is meant for the shell outside.
        while self.ending.is_none()
            && !self.delays_input()
            && let Some(event) = self.unhandled.pop_front()
        {
            self.requests.note_input(&event, cx.now);
            if matches!(event, Event::Key(_) | Event::Paste(_)) {
                self.secret_timing.note_input(cx.now);
            }
            if matches!(event, Event::Paste(_) | Event::PasteRefused { .. }) {
                self.display.outer_mut().ask_again();
            }
            if is_deliberate(&event) {
                cx.end_invitation();
            }
            let result = match event {
                Event::Key(key) => self.on_key(cx, key),
                Event::Mouse(mouse) => self.on_mouse(cx, mouse),
                Event::Paste(bytes) => self.on_paste(cx, bytes),
                Event::PasteRefused { limit } => Err(paste_too_large(limit)),
                Event::Focus(has_focus) => {
                    cx.set_outer_focus(has_focus);
                    Ok(())
                }
                Event::Reply(reply) => {
                    self.cards.note_receipt(cx.now);
                    self.display.outer_mut().learn(reply);
                    self.display.redraw();
                    Ok(())
                }
            };
            self.report(cx.now, result);
            self.follow_started(cx);
        }
        if self.display.outer().has_answered {
            cx.offer_appearance(self.display.outer().appearance);
        }
    }

    /// Whether an earlier event has started work whose result the next event must find in place.
    pub(crate) fn delays_input(&self) -> bool {
        self.tasks.delays_input() || self.clipboard.is_reading() || self.viewports.delays_input()
    }

    /// Holds later input until the panes that are being started are there to take it.
    pub(crate) fn follow_started(&mut self, cx: &mut Context) {
        for receipt in cx.take_started() {
            let late = receipt.clone();
            let work = tokio::time::timeout(START_PATIENCE, async move { receipt.settled().await });
            self.tasks.spawn_before_input(work, |ui, _, settled| {
                settled.unwrap_or_else(|_| {
                    // These were meant for a pane that is not there, and must not reach the one that is.
                    ui.unhandled.retain(|event| matches!(event, Event::Reply(_) | Event::Focus(_)));
                    ui.tasks.spawn(async move { late.settled().await }, |_, _, outcome| outcome);
                    Err(Error::failed("that is taking long, so what you typed meanwhile was not sent"))
                })
            });
        }
    }

    /// Does what the open overlay has made of an event.
    fn apply_outcome(&mut self, cx: &mut Context, outcome: Outcome) -> Result<()> {
        self.display.redraw();
        if !matches!(outcome, Outcome::Stay | Outcome::StayAnd(_)) {
            self.overlay.close();
        }
        if let Outcome::Do(handler) | Outcome::StayAnd(handler) = outcome { handler(self, cx) } else { Ok(()) }
    }
}

/// A release or a movement only trails what the person did before.
fn is_deliberate(event: &Event) -> bool {
    match event {
        Event::Key(key) => key.kind != KeyKind::Release && !key.is_modifier(),
        Event::Mouse(mouse) => matches!(mouse.kind, MouseKind::Press(_)),
        Event::Paste(_) | Event::PasteRefused { .. } => true,
        Event::Focus(_) | Event::Reply(_) => false,
    }
}

fn paste_too_large(limit: usize) -> Error {
    Error::limit(format!("the paste was over {} MiB, so none of it was sent; use a file", limit >> 20))
}
