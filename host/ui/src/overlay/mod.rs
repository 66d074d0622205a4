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
pub use picker::{Item, Picker, Prefixed};

use super::chrome::{Canvas, Scene};
use super::context::Deed;
use lockpane_session::PaneId;
use lockpane_term::input::{Key, MouseKind};

pub trait Overlay: Send {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas);

    /// Only presses and repeats arrive.
    fn key(&mut self, key: &Key) -> Outcome;

    fn paste(&mut self, _text: &str) -> Outcome {
        Outcome::Stay
    }

    /// It is the queue of requests.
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

pub enum Outcome {
    Stay,
    StayAnd(Deed),
    Close,
    /// Closes first, so the deed may open another.
    Do(Deed),
}

pub fn is_cancel(key: &Key) -> bool {
    matches!(key.chord().to_string().as_str(), "Escape" | "C-c" | "C-g")
}
