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
use crate::macros::calls;
use crate::ticket::source;
use crate::{PaneId, Result, Stream};

pub use host::{Attributes, Color, CommandBlock, Osc, Output, Page, Screen, Span, StyledRow};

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

impl Attributes {
    /// Whether all of `other` are set.
    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }
}

calls! {
    /// The visible rows now.
    fn read_screen / read_screen(pane: PaneId) -> Result<Screen> = |caller| host::read_screen(pane, caller);

    /// Up to `count` rows from row `first`, or the last `count` rows. A page holds at most 2,000.
    fn read_history / read_history(pane: PaneId, first: Option<u64>, count: u32) -> Result<Page> =
        |caller| host::read_history(pane, first, count, caller);

    /// Rows with their colours and links: at most 500 from row `first` or, with `None`, those of the screen.
    fn read_styled / read_styled(pane: PaneId, first: Option<u64>, count: u32) -> Result<Vec<StyledRow>> =
        |caller| host::read_styled(pane, first, count, caller);

    /// All that the pane's programs write from now on.
    fn follow / follow(pane: PaneId) -> Result<Stream<Output>> =
        |caller| Ok(Stream::new(source!(host::follow(pane, caller)?)));

    /// The last `rows` rows as text, with wrapped rows joined.
    fn read_text / read_text(pane: PaneId, rows: u32) -> Result<String> = |caller| host::read_text(pane, rows, caller);

    /// The last command that finished.
    fn last_command / last_command(pane: PaneId) -> Result<CommandBlock> = |caller| host::last_command(pane, caller);

    /// The latest OSC sequences from the pane's present occupant, oldest first, of the codes that plugins listen for.
    fn recent_osc / recent_osc(pane: PaneId) -> Result<Vec<Osc>> = |caller| host::recent_osc(pane, caller);
}
