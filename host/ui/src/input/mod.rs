//! Gives each event from the outer terminal to the part of the interface that it is for, in the order of arrival.

mod keymap;
mod keys;
mod mouse;

pub use keymap::Keymap;
pub use keys::{Keyboard, Mode};
pub use mouse::Pointer;

use crate::overlay::Outcome;
use crate::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_term::input::Event;

impl Ui {
    pub(crate) fn handle_events(&mut self, cx: &mut Context) {
        // What follows the detach keys is meant for the shell outside.
        while self.ending.is_none()
            && !self.delays_input()
            && let Some(event) = self.unhandled.pop_front()
        {
            self.requests.note_input(&event, cx.now);
            if matches!(event, Event::Paste(_) | Event::PasteRefused { .. }) {
                self.display.outer_mut().ask_again();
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
        }
        if self.display.outer().has_answered {
            cx.offer_appearance(self.display.outer().appearance);
        }
    }

    /// Whether an earlier event has started work whose result the next event must find in place.
    pub(crate) fn delays_input(&self) -> bool {
        self.tasks.delays_input() || self.clipboard.is_reading() || self.viewports.delays_input()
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

fn paste_too_large(limit: usize) -> Error {
    Error::limit(format!("the paste was over {} MiB, so none of it was sent; use a file", limit >> 20))
}
