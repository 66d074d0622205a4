//! Tells `mask` of the secrets that a pane has been given, so that they are hidden when it prints them with no name.

use crate::{Launch, Pane};
use lockpane_base::mask;

/// A new server reads this many of each pane's latest commands again.
const COMMANDS_READ_AGAIN: usize = 32;

/// Several commands can start within one read of a pane's output.
const COMMANDS_IN_ONE_READ: usize = 4;

pub(crate) fn note_launch(launch: &Launch) {
    mask::learn_command(&launch.command);
    launch.env.iter().for_each(|(name, value)| mask::learn_variable(name, value));
}

/// A new server must note the secrets again, because it knows none of those that the last one saw.
pub(crate) fn note_all(pane: &Pane) {
    note_launch(&pane.launch);
    note_commands(pane, COMMANDS_READ_AGAIN);
}

pub(super) fn note_latest_commands(pane: &Pane) {
    note_commands(pane, COMMANDS_IN_ONE_READ);
}

fn note_commands(pane: &Pane, count: usize) {
    pane.terminal.commands().rev().take(count).for_each(|block| mask::learn(&block.command));
}
