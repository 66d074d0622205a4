//! Turns panes and chrome into the fewest bytes that bring the outer terminal up to date.
//!
//! Invariants: chrome always covers panes, and a pane's output reaches the outer terminal only as cells.

mod cell;
mod image;
mod pen;
mod screen;
mod still;

pub use cell::{chrome_style, term_style};
pub use image::{Mark, Window};
pub use screen::Screen;
pub use still::still;
