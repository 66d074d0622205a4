//! Decides whether a client shows the welcome. Only the first client that ever attaches does.

use std::fs::File;
use std::io::ErrorKind;

use crate::tasks::{Tasks, off_thread};
use lockpane_system::config::Paths;

#[derive(Default)]
pub struct Welcome {
    is_first_attach: bool,
    is_dismissed: bool,
}

impl Welcome {
    /// Creates the marker file in the background, and shows the welcome if there was none.
    pub fn show_if_first(tasks: &Tasks, paths: &Paths) {
        let marker = paths.state.join("welcomed");
        // If the marker cannot be written, the worst outcome is a second welcome.
        let exists = move || Ok(File::create_new(marker).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists));
        tasks.spawn(off_thread(exists), |ui, _, existed| {
            ui.welcome.is_first_attach = !existed?;
            Ok(())
        });
    }

    pub fn is_shown(&self) -> bool {
        self.is_first_attach && !self.is_dismissed
    }

    pub fn dismiss(&mut self) {
        self.is_dismissed = true;
    }
}
