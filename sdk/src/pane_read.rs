//! Read what a pane shows and has shown. Needs the `pane-read` capability.
//!
//! All of it is the word of whatever runs in the pane: use it for display and suggestions, never to allow something.
//!
//! ```no_run
//! use lockpane_sdk::pane_read;
//!
//! let is_asking = pane_read::read_screen(1)?.last_row().ends_with("[y/N]");
//! let has_failed = pane_read::last_command(1)?.exit_code.is_some_and(|code| code != 0);
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::pane_read as host;
use crate::{PaneId, Result};

pub use host::{CommandBlock, Osc, Page, Screen};

impl Screen {
    /// The lowest row that is not blank, which is where most programs ask their questions.
    ///
    /// ```
    /// # use lockpane_sdk::pane_read::Screen;
    /// let screen = Screen { rows: vec!["one".into(), "two".into(), "".into()], ..Screen::default() };
    /// assert_eq!(screen.last_row(), "two");
    /// ```
    pub fn last_row(&self) -> &str {
        self.rows.iter().rfind(|row| !row.is_empty()).map_or("", String::as_str)
    }
}

/// The visible rows now.
pub fn read_screen(pane: PaneId) -> Result<Screen> {
    host::read_screen(pane, None)
}

/// Up to `count` rows from row `first`, or the last `count` rows. A page holds at most 2,000.
pub fn read_history(pane: PaneId, first: Option<u64>, count: u32) -> Result<Page> {
    host::read_history(pane, first, count, None)
}

/// The last `rows` rows as text, with wrapped rows joined.
pub fn read_text(pane: PaneId, rows: u32) -> Result<String> {
    host::read_text(pane, rows, None)
}

/// The last command that finished.
pub fn last_command(pane: PaneId) -> Result<CommandBlock> {
    host::last_command(pane, None)
}

/// The latest OSC sequences from the pane's present occupant, oldest first, of the codes that plugins listen for.
pub fn recent_osc(pane: PaneId) -> Result<Vec<Osc>> {
    host::recent_osc(pane, None)
}
