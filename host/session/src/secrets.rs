//! Tells `mask` of the secrets that a pane has been given, so that they are hidden when it prints them with no name.

use super::Pane;
use lockpane_base::mask;

/// A new server reads this many of each pane's latest commands again.
const COMMANDS_READ_AGAIN: usize = 32;

/// Several commands can start within one read of a pane's output.
const COMMANDS_IN_ONE_READ: usize = 4;

impl Pane {
    /// For a pane that has just been opened, or taken over.
    pub fn note_secrets(&self) {
        mask::learn_command(&self.launch.command);
        self.launch.env.iter().for_each(|(name, value)| mask::learn_variable(name, value));
        self.note_secrets_in_last(COMMANDS_READ_AGAIN);
    }

    pub(super) fn note_secrets_in_command(&self) {
        self.note_secrets_in_last(COMMANDS_IN_ONE_READ);
    }

    fn note_secrets_in_last(&self, count: usize) {
        self.terminal.commands().rev().take(count).for_each(|block| mask::learn(&block.command));
    }
}
