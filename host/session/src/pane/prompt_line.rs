//! Works out whether a pane is at a prompt and whether anything is typed there, with or without a shell's marks.
//!
//! A program can draw anything on the screen, so the result may hold a command back but never allows one.

use rustix::termios::{LocalModes, tcgetattr};

use crate::{Pane, TypedLine};
use lockpane_system::shell::is_shell;
use lockpane_term::{Line, Point};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PromptState {
    pub is_empty: bool,
}

impl Pane {
    /// Returns `None` if the foreground job does not seem to be waiting for a command line.
    pub fn prompt_state(&self) -> Option<PromptState> {
        let (terminal, cursor) = (&self.terminal, self.terminal.cursor());
        if self.pid().is_none() || terminal.alternate_screen() || self.is_reading_password() {
            return None;
        }
        let at = Point { line: Line(terminal.screen_top().0 + u64::from(cursor.row)), col: cursor.col };
        let is_blank = |from: Point, to: Point| from >= to || terminal.text_between(from, to).trim().is_empty();
        let is_untouched = self.line == TypedLine::default();
        let Some(input) = terminal.prompt_input() else {
            let before = terminal.text_between(Point { col: 0, ..at }, at);
            return looks_like_prompt(&before).then_some(PromptState { is_empty: is_untouched });
        };
        // Text after the cursor may be a right prompt or the shell's own suggestion, so it is in doubt only after
        // typing.
        let was_erased = !self.output.awaits_echo && is_blank(at, Point { line: Line(at.line.0 + 1), col: 0 });
        let is_empty = !terminal.is_continuing_command() && is_blank(input.start, at) && (is_untouched || was_erased);
        Some(PromptState { is_empty })
    }

    /// The line that the cursor is on, from the end of the prompt if that is marked.
    pub fn line_in_view(&self) -> String {
        let row = Line(self.terminal.screen_top().0 + u64::from(self.terminal.cursor().row));
        let start = self.terminal.prompt_input().map_or(Point { line: row, col: 0 }, |input| input.start);
        let end = Point { line: Line(row.0 + 1), col: 0 };
        if start < end { self.terminal.text_between(start, end).trim().to_owned() } else { String::new() }
    }

    /// Whether a shell that sends no marks is prompting inside one that does, as over plain `ssh`.
    pub fn is_at_unmarked_prompt(&self) -> bool {
        let modes = || self.program().and_then(|program| tcgetattr(&*program.pty).ok());
        let reads_keys = || modes().is_some_and(|modes| !modes.local_modes.contains(LocalModes::ICANON));
        let runs_shell = self.job().processes.first().is_some_and(|leader| is_shell(&leader.executable));
        self.terminal.is_running_command() && self.prompt_state().is_some() && (runs_shell || reads_keys())
    }
}

/// `before` is the text before the cursor. A program that is still at work leaves nothing there, and a question does
/// not count as a prompt.
fn looks_like_prompt(before: &str) -> bool {
    let before = before.trim().to_ascii_lowercase();
    let asks = before.ends_with([':', '?', '.', '…']) || ["y/n", "yes/no"].iter().any(|words| before.contains(words));
    !before.is_empty() && !asks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_or_a_bare_line_is_no_prompt() {
        for prompt in ["me@box:~$ ", "# ", "box% ", "➜  app git:(main) ✗ ", "❯ ", "PS /srv> "] {
            assert!(looks_like_prompt(prompt), "{prompt}");
        }
        for other in ["", "[sudo] password for me: ", "Continue? [Y/n] ", "remove 'a'? ", "Building..."] {
            assert!(!looks_like_prompt(other), "{other}");
        }
    }
}
