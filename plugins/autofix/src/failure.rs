//! Which endings of a command count as a failure. No I/O.

use lockpane_sdk::pane_read::CommandBlock;

/// 128 plus SIGINT, SIGQUIT and SIGPIPE, and plus SIGTSTP as macOS and Linux number it: the person's own doing.
const STOPPED_BY_HAND: [i32; 5] = [130, 131, 141, 146, 148];

/// A program that catches Ctrl-C may print a few lines of summary after it.
const LINES_AFTER_INTERRUPT: usize = 8;

/// Why the block holds nothing to fix. Without marks there is no telling, so the person's word is taken.
pub fn why_none(block: &CommandBlock) -> Option<&'static str> {
    let mut last_lines = block.output.lines().rev().take(LINES_AFTER_INTERRUPT);
    let shows_interrupt = last_lines.any(|line| line.starts_with("^C") || line.trim_end().ends_with("^C"));
    match block.exit_code {
        _ if !block.has_marks => block.output.trim().is_empty().then_some("the pane is empty"),
        None if block.command.is_empty() && block.output.is_empty() => Some("no command has finished in this shell"),
        Some(0) => Some("the last command succeeded"),
        Some(code) if STOPPED_BY_HAND.contains(&code) || shows_interrupt => Some("the last command was interrupted"),
        _ if is_our_own(&block.command) => Some("the last command was `lockpane fix`; run the one that failed again"),
        _ => None,
    }
}

fn is_our_own(command: &str) -> bool {
    command.split_whitespace().filter(|word| *word != "--json").take(2).eq(["lockpane", "fix"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_the_person_did_not_cause_counts() {
        let cases = [
            ("an error", "make", "Error 2", Some(2), true),
            ("silent", "false", "", Some(1), true),
            ("killed for its memory", "make", "Killed", Some(137), true),
            ("no status given", "make", "Error", None, true),
            ("success", "make", "", Some(0), false),
            ("Ctrl-C", "sleep 9", "", Some(130), false),
            ("Ctrl-C, caught", "ping box", "^C\n--- statistics ---\n100% loss", Some(1), false),
            ("Ctrl-Z", "vim", "Stopped", Some(148), false),
            ("a pager was left", "git log", "", Some(141), false),
            ("our own", "lockpane --json fix", "error", Some(1), false),
            ("nothing yet", "", "", None, false),
        ];
        for (case, command, output, exit_code, counts) in cases {
            let block =
                CommandBlock { command: command.into(), output: output.into(), exit_code, cwd: None, has_marks: true };
            assert_eq!(why_none(&block).is_none(), counts, "{case}");
        }
    }
}
