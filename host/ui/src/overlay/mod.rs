//! Dialogs. One at a time is open, and it gets the mouse and every key but the prefix.

mod dialogs;
mod field;
mod menu;
mod peek;
mod picker;

use ratatui::layout::Position;

pub use dialogs::{Confirm, PaneNumbers, Prompt};
pub use field::Field;
pub use menu::Menu;
pub use peek::Peek;
pub use picker::{Item, Picker, Prefixed};

use super::chrome::{Canvas, Scene};
use crate::actions::Handler;
use lockpane_session::PaneId;
use lockpane_term::input::{Key, MouseKind};

pub trait Overlay: Send {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas);

    /// Only presses and repeats arrive.
    fn key(&mut self, key: &Key) -> Outcome;

    fn paste(&mut self, _text: &str) -> Outcome {
        Outcome::Stay
    }

    /// Whether this overlay is the queue of requests.
    fn is_queue(&self) -> bool {
        false
    }

    /// The pane that it shows and sends keys to.
    fn peeked(&self) -> Option<PaneId> {
        None
    }

    fn mouse(&mut self, kind: MouseKind, _at: Position) -> Outcome {
        if matches!(kind, MouseKind::Press(_)) { Outcome::Close } else { Outcome::Stay }
    }
}

/// Holds the one overlay that is open, if any is.
#[derive(Default)]
pub struct OverlaySlot(Option<Box<dyn Overlay>>);

impl OverlaySlot {
    pub fn show(&mut self, overlay: impl Overlay + 'static) {
        self.0 = Some(Box::new(overlay));
    }

    pub fn close(&mut self) {
        self.0 = None;
    }

    pub fn get_mut(&mut self) -> Option<&mut (dyn Overlay + 'static)> {
        self.0.as_deref_mut()
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub fn is_queue(&self) -> bool {
        self.0.as_ref().is_some_and(|overlay| overlay.is_queue())
    }

    pub fn peeked(&self) -> Option<PaneId> {
        self.0.as_ref()?.peeked()
    }
}

pub enum Outcome {
    Stay,
    StayAnd(Handler),
    Close,
    /// The overlay closes before the handler runs, so the handler may open another.
    Do(Handler),
}

pub fn is_cancel(key: &Key) -> bool {
    matches!(key.chord().to_string().as_str(), "Escape" | "C-c" | "C-g")
}
