//! Turns OSC 133 and 633 marks into commands: `A` prompt, `B` input, `C` output, `D` end.
//!
//! Marks go missing, come twice, and come from nested shells. Whatever arrives, each command that is announced as
//! started is announced as finished at most once.

use percent_encoding::percent_decode_str;

use super::commands::{Prompt, Shell};
use super::quoting::{unescape, unquote};
use crate::{Event, Point, Terminal};

/// A longer command or prompt is cut off.
const MAX_COMMAND_BYTES: usize = 16 << 10;
const MAX_PROMPT_BYTES: usize = 1024;
/// At most this many rows are read back from the screen for one mark, so that a mark is always cheap.
const MAX_READ_ROWS: usize = 256;
/// Past this depth the outermost shell is forgotten.
const MAX_SHELLS: usize = 16;
const MAX_ID_BYTES: usize = 128;

/// What follows a mark's letter.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    fn get(self, key: &str) -> Option<&'a str> {
        self.0.split(';').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    fn id(self) -> &'a str {
        let id = self.get("aid").unwrap_or_default();
        &id[..id.floor_char_boundary(MAX_ID_BYTES)]
    }

    fn exit_code(self) -> Option<i32> {
        // Windows reports codes above `i32::MAX`, which stand for negative ones.
        self.0.split(';').next()?.parse::<i64>().ok().map(|code| code as i32)
    }

    fn command(self) -> Option<String> {
        if let Some(url) = self.get("cmdline_url") {
            return Some(percent_decode_str(url).decode_utf8_lossy().into_owned());
        }
        // This form can hold semicolons, so it runs to the end, or to an `aid` that is not quoted.
        let quoted = self.0.strip_prefix("cmdline=").or_else(|| Some(self.0.split_once(";cmdline=")?.1))?;
        let before_id = quoted.rsplit_once(";aid=").filter(|(text, id)| !text.ends_with('\\') && !id.contains('\''));
        Some(unquote(before_id.map_or(quoted, |(text, _)| text)))
    }
}

fn tidy(command: &str) -> String {
    let command = command.trim();
    let kept = command[..command.floor_char_boundary(MAX_COMMAND_BYTES)].chars();
    kept.filter(|&c| !c.is_control() || c == '\n' || c == '\t').collect()
}

impl Terminal {
    /// Handles OSC 133, the usual mark for the parts of a command.
    pub(crate) fn command_mark(&mut self, payload: &str) {
        let (letter, fields) = payload.split_once(';').unwrap_or((payload, ""));
        let fields = Fields(fields);
        match (letter, fields.get("k")) {
            ("A" | "N" | "P", Some("s" | "c")) => self.continue_prompt(),
            ("A" | "N" | "P", Some("r")) => self.start_right_prompt(),
            ("A" | "N" | "P", _) => self.start_prompt(fields),
            ("B" | "I", _) => self.start_input(),
            ("C", _) => self.start_output(fields),
            ("D", _) => self.end_command(fields),
            _ => {}
        }
    }

    /// Handles OSC 633, which is VS Code's extension of OSC 133.
    pub(crate) fn vscode_mark(&mut self, payload: &str) {
        if let Some(rest) = payload.strip_prefix("E;") {
            self.screen.commands.declared = rest.split(';').next().map(|command| tidy(&unescape(command)));
        } else if let Some(path) = payload.strip_prefix("P;Cwd=") {
            self.report_folder(&unescape(path));
        } else if matches!(payload.as_bytes(), [b'A'..=b'D', ..]) {
            self.command_mark(payload);
        }
    }

    fn start_prompt(&mut self, fields: Fields) {
        let (id, here) = (fields.id(), self.screen.main_point());
        self.enter_shell(id);
        // zsh and fish reach a fresh line by padding an unfinished one until it wraps. The prompt does not continue it.
        if here.col == 0 {
            self.screen.end_wrap_above(self.screen.cursor.row);
        }
        let commands = &mut self.screen.commands;
        if let (Some(name), Some(shell)) = (commands.arriving.take(), commands.shells.last_mut()) {
            shell.name = Some(name);
        }
        // A prompt that is marked twice, or drawn again, is still the same prompt.
        let same = commands.prompt.take().filter(|prompt| prompt.start.line >= here.line);
        let start = same.as_ref().map_or(here, |prompt| prompt.start.min(here));
        let asked = fields.get("click_events").and_then(|level| level.parse().ok()).filter(|&level| level <= 2);
        let click_events = asked.or(same.as_ref().map(|prompt| prompt.click_events)).unwrap_or(0);
        commands.prompt = Some(Prompt { start, click_events, ..Prompt::default() });
        commands.declared = None;
        commands.add_prompt(start);
        if same.is_none() {
            self.outbox.announce(Event::PromptStarted);
        }
    }

    /// Makes the shell that is prompting the innermost, with nothing running.
    fn enter_shell(&mut self, id: &str) {
        let shells = &mut self.screen.commands.shells;
        let known = shells.iter().rposition(|shell| shell.id == id);
        let depth = known.filter(|&depth| !id.is_empty() || depth + 1 == shells.len());
        match (depth, shells.last_mut()) {
            (Some(depth), _) => {
                let shell = &mut shells[depth];
                // With no `aid` and no `D`, this may well be another shell, with other habits.
                shell.marks_output &= !id.is_empty() || shell.running.is_none();
                let exit_code = shell.unclaimed_exit;
                self.return_to_shell(depth, exit_code);
            }
            (None, Some(idle)) if idle.running.is_none() => {
                if !id.is_empty() {
                    idle.id = id.into();
                }
            }
            (None, innermost) => {
                if let Some(outer) = innermost {
                    outer.unclaimed_exit = None;
                }
                if shells.len() == MAX_SHELLS {
                    shells.remove(0);
                }
                shells.push(Shell { id: id.into(), ..Shell::default() });
            }
        }
    }

    /// Ends the command of the shell at `depth`, and every shell inside it.
    fn return_to_shell(&mut self, depth: usize, exit_code: Option<i32>) {
        let here = self.screen.main_point();
        let commands = &mut self.screen.commands;
        for level in (depth..commands.shells.len()).rev() {
            let exit_code = exit_code.filter(|_| level == depth);
            commands.shells[level].unclaimed_exit = None;
            if let Some(number) = commands.shells[level].running.take() {
                commands.finish(number, here, exit_code);
                commands.prompt = None;
                self.outbox.announce(Event::CommandFinished { exit_code });
            }
        }
        commands.shells.truncate(depth + 1);
    }

    fn continue_prompt(&mut self) {
        let typed = self.typed_text(self.screen.main_point().line.start());
        if let (Some(prompt), Some(typed)) = (&mut self.screen.commands.prompt, typed) {
            prompt.earlier_lines = typed;
            prompt.earlier_lines.truncate(prompt.earlier_lines.floor_char_boundary(MAX_COMMAND_BYTES));
            (prompt.input, prompt.right, prompt.in_right) = (None, None, false);
        }
    }

    fn start_right_prompt(&mut self) {
        let here = self.screen.main_point();
        if let Some(prompt) = &mut self.screen.commands.prompt {
            (prompt.right, prompt.in_right) = (Some(here), true);
        }
    }

    fn start_input(&mut self) {
        let here = self.screen.main_point();
        if self.screen.commands.prompt.is_none() {
            self.start_prompt(Fields(""));
        }
        let Some(mut prompt) = self.screen.commands.prompt.take() else { return };
        if !(std::mem::take(&mut prompt.in_right) && prompt.right.is_some_and(|right| here >= right)) {
            prompt.input = Some(here);
            if prompt.earlier_lines.is_empty() {
                prompt.text = self.read_back(prompt.start, here);
                prompt.text.truncate(prompt.text.floor_char_boundary(MAX_PROMPT_BYTES));
            }
        }
        self.screen.commands.prompt = Some(prompt);
    }

    fn start_output(&mut self, fields: Fields) {
        let (id, here) = (fields.id(), self.screen.main_point());
        let declared = fields.command().map(|command| tidy(&command)).or(self.screen.commands.declared.take());
        let declared = declared.filter(|command| !command.is_empty());
        let commands = &mut self.screen.commands;
        if commands.shells.is_empty() {
            commands.shells.push(Shell { id: id.into(), ..Shell::default() });
        }
        let Some(shell) = commands.shells.last_mut() else { return };
        shell.marks_output = true;
        if let Some(number) = shell.running {
            // bash marks each of several lines that were entered together.
            if let Some(line) = declared.as_ref().filter(|_| !id.is_empty() && id == shell.id) {
                commands.declare_more(number, line, MAX_COMMAND_BYTES);
            }
            // A second mark for the same command, though perhaps the first to name it.
            return declared.into_iter().for_each(|command| commands.declare(number, command));
        }
        shell.expects_id = !id.is_empty() && id == shell.id;
        match (declared, self.typed_text(here).map(|typed| tidy(&typed))) {
            (Some(command), _) => self.begin_command(command, true, here),
            // Enter on an empty line. The alternate screen is not read, so there it cannot be told.
            (None, Some(typed)) if typed.is_empty() && !self.alternate_screen() => {}
            (None, typed) => self.begin_command(typed.unwrap_or_default(), false, here),
        }
    }

    fn begin_command(&mut self, command: String, declared: bool, output: Point) {
        let cwd = self.cwd().map(|cwd| cwd.path.clone());
        let commands = &mut self.screen.commands;
        let number = commands.begin(command, declared, output, cwd);
        if let Some(shell) = commands.shells.last_mut() {
            shell.running = Some(number);
        }
        self.location.is_fresh = false;
        self.outbox.announce(Event::CommandStarted);
    }

    fn end_command(&mut self, fields: Fields) {
        let (id, exit_code) = (fields.id(), fields.exit_code());
        let commands = &mut self.screen.commands;
        let Some(innermost) = commands.shells.len().checked_sub(1) else { return };
        let depth = match commands.shells.iter().rposition(|shell| shell.id == id) {
            Some(depth) => depth,
            // A new shell that reports an exit code before its first prompt.
            None if !id.is_empty() => return,
            None => innermost,
        };
        let shell = &mut commands.shells[depth];
        if id.is_empty() && shell.expects_id && shell.running.is_some() {
            shell.unclaimed_exit = exit_code;
            return;
        }
        // `err` says that the line was entered but never ran, as with a syntax error.
        if shell.running.is_none() && (!shell.marks_output || fields.get("err").is_some()) && exit_code.is_some() {
            self.begin_unmarked_command();
        } else if !id.is_empty() {
            commands.arriving = None;
        }
        self.return_to_shell(depth, exit_code);
        // The line was abandoned, unless this is a second `D` that came after the new prompt began.
        let here = self.screen.main_point();
        self.screen.commands.prompt.take_if(|prompt| prompt.input.unwrap_or(prompt.start).line < here.line);
    }

    /// For a shell that sends no `C`: the command is the line that input began on, and the rest is its output.
    fn begin_unmarked_command(&mut self) {
        let Some(prompt) = &self.screen.commands.prompt else { return };
        let output = self.screen.main_lines().after_wraps(prompt.input.unwrap_or(prompt.start).line);
        if let Some(command) = self.screen.commands.declared.take().filter(|command| !command.is_empty()) {
            return self.begin_command(command, true, output);
        }
        let typed = tidy(&self.typed_text(output).unwrap_or_default());
        if !typed.is_empty() && !typed.ends_with("^C") && output <= self.screen.main_point() {
            self.begin_command(typed, false, output);
        }
    }

    /// What was typed at the prompt up to `end`, if the shell marked where that starts.
    fn typed_text(&self, end: Point) -> Option<String> {
        let prompt = self.screen.commands.prompt.as_ref()?;
        let input = prompt.input?;
        let mut text = prompt.earlier_lines.clone();
        let right = prompt.right.filter(|right| right.line == input.line && *right > input);
        // Typing that reaches a right prompt replaces it, and then there is no gap before it.
        let before_right = right.map(|right| self.read_back(input, right)).filter(|first| first.ends_with(' '));
        match before_right.filter(|_| !self.screen.main_lines().wrapped(input.line)) {
            Some(first) => text.extend([first.trim_end(), "\n", &self.read_back(input.line.below(1).start(), end)]),
            None => text.push_str(&self.read_back(input, end)),
        }
        Some(text)
    }

    fn read_back(&self, start: Point, end: Point) -> String {
        self.screen.main_lines().text_between(start, end.min(start.line.below(MAX_READ_ROWS).start()))
    }
}
