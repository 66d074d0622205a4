//! Tells whether a `lockpane` command in a pane is one that the person typed there.
//!
//! Invariants: a command counts only for a line that keys from a client formed, and the shell's marks can only take
//! that away or say what an edited line came to. Of the person's keys, only the open line and the commands that
//! earlier ones name are kept, and neither is ever written down.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockpane_system::os::{self, ProcessEntry};
use lockpane_system::shell::is_shell;
use lockpane_term::{InputModes, Point};

use super::named_commands::{Named, PROGRAM, named_in};
use crate::{Input, Opener, Pane, PaneId, Panes};

/// A longer line counts as edited.
const MAX_LINE_BYTES: usize = 16 << 10;

/// This many lines can be typed ahead.
const MAX_ENTERED: usize = 64;

/// A command may be this deep in subshells.
const MAX_SUBSHELLS: usize = 4;

/// A shell can look as if it were waiting for this long after it has read a line.
const TAKING_UP: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct OwnLines {
    /// A plugin or a pane has typed here, and may have put anything in the shell's history.
    pub has_had_others: bool,
    open: OpenLine,
    entered: VecDeque<Entered>,
    /// The prompt of the last Enter, and whether anyone else had a part in that line.
    last: (Option<Prompt>, bool),
    /// The number of a command that is being typed over several lines, and those that have been entered.
    earlier: (u64, String),
    /// The processes that have been found to be the person's, which may connect again.
    known: VecDeque<(u32, Vec<String>)>,
}

/// A prompt that the shell has marked.
#[derive(Clone, Copy, PartialEq)]
struct Prompt {
    /// The number that its command will get.
    command: u64,
    input: Point,
}

#[derive(Default)]
struct OpenLine {
    text: String,
    /// The command number of the latest prompt that it was typed at, and how much of it came before that prompt.
    since: Option<(u64, usize)>,
    /// Only the shell knows what the line holds.
    is_edited: bool,
    is_shared: bool,
}

struct Entered {
    at: Instant,
    /// The number of its command, if it was entered at a marked prompt.
    command: Option<u64>,
    named: Vec<Named>,
    /// What the shell says that the line held has yet to be added.
    awaits_report: bool,
}

impl OwnLines {
    /// Someone who is not at a client has typed. With `is_left_open`, they did not end the line.
    pub fn share(&mut self, is_left_open: bool) {
        self.open = OpenLine { is_shared: is_left_open, ..OpenLine::default() };
        self.last.1 = true;
        // A job may have read those, and the next line that the shell reads is not the person's.
        self.entered.retain(|line| line.command.is_some());
    }

    fn press(&mut self, key: char, prompt: Option<Prompt>, is_at_shell: impl Fn() -> bool) {
        let line = &mut self.open;
        match key {
            '\r' | '\n' => self.enter(prompt, is_at_shell()),
            '\x03' => (*line, self.earlier) = Default::default(),
            '\x0c' => {}
            '\x15' if !line.is_edited => line.text.clear(),
            '\x7f' if line.text.chars().next_back().is_none_or(|last| last.is_ascii()) => drop(line.text.pop()),
            _ if key.is_control() => line.is_edited = true,
            _ => line.add(key.encode_utf8(&mut [0; 4])),
        }
    }

    fn enter(&mut self, prompt: Option<Prompt>, is_at_shell: bool) {
        let OpenLine { text, since, is_edited, is_shared } = std::mem::take(&mut self.open);
        // A second line for one prompt was typed ahead.
        let is_first = std::mem::replace(&mut self.last, (prompt, is_shared)).0 != prompt;
        let mut command = prompt.filter(|_| is_first && is_at_shell).map(|prompt| prompt.command);
        // What came before the prompt may have been read by the last job.
        let after_prompt = since.and_then(|(_, start)| text.get(start..).filter(|_| start > 0));
        let readings = [Some(&*text), after_prompt].into_iter().flatten();
        let readings: Vec<_> = readings.filter(|text| !is_edited && text.contains(PROGRAM)).map(named_in).collect();
        if is_at_shell && !readings.is_empty() && readings.iter().all(Option::is_none) {
            self.open = OpenLine { text: text + "\n", since, is_edited, is_shared };
            return;
        }
        let mut named = readings.into_iter().flatten().find(|named| !named.is_empty()).unwrap_or_default();
        if let Some(prompt) = prompt.filter(|_| is_at_shell) {
            command = self.continue_command(prompt.command, &text, &mut named).or(command);
        }
        let recalls = text.split('!').skip(1).any(|rest| !rest.starts_with([' ', '=']));
        let is_in_doubt = is_edited || recalls || after_prompt.is_some();
        let awaits_report = is_in_doubt && named.is_empty() && command.is_some() && !self.has_had_others;
        if !is_shared && (awaits_report || !named.is_empty()) {
            self.entered.truncate(MAX_ENTERED - 1);
            self.entered.push_front(Entered { at: Instant::now(), command, named, awaits_report });
        }
    }

    /// Reads a line's commands in the light of the earlier lines at its prompt, which may have opened a loop or a
    /// function. Returns the command's number if they opened a loop.
    fn continue_command(&mut self, command: u64, line: &str, named: &mut Vec<Named>) -> Option<u64> {
        let (of, lines) = &mut self.earlier;
        if std::mem::replace(of, command) != command || lines.len() > MAX_LINE_BYTES {
            lines.clear();
        }
        let is_first = lines.is_empty();
        lines.extend([line, "\n"]);
        let mut whole = (!is_first && !named.is_empty()).then(|| named_in(lines))??;
        let own = std::mem::replace(named, whole.split_off(whole.len().saturating_sub(named.len())));
        named.retain(|it| own.iter().any(|own| own.arguments == it.arguments));
        named.iter().zip(own).any(|(it, own)| it.repeats && !own.repeats).then_some(command)
    }
}

impl OpenLine {
    fn add(&mut self, text: &str) {
        self.is_edited |= self.text.len() + text.len() > MAX_LINE_BYTES;
        if !self.is_edited {
            self.text.push_str(text);
        }
    }
}

/// Call this before the person's keys from a client are sent.
pub(super) fn follow_keys(pane: &mut Pane, inputs: &[Input]) {
    let (terminal, Some(program)) = (&pane.terminal, pane.program()) else { return };
    let command = terminal.commands_started() + 1;
    let prompt = terminal.prompt_input().map(|input| Prompt { command, input: input.start });
    let (is_continuing, keeps_pastes) = (terminal.is_continuing_command(), terminal.input_modes().bracketed_paste);
    let is_old = |line: &Entered| line.at.elapsed() > TAKING_UP;
    let has_caught_up = program.own_lines.entered.iter().any(is_old) && pane.is_waiting_for_line();
    let is_prompt_empty = prompt.is_some_and(|Prompt { input, .. }| {
        let cursor = terminal.cursor();
        (input.line.0, input.col) == (terminal.screen_top().0 + u64::from(cursor.row), cursor.col)
    });
    let (pty, shell, has_others_text) = (program.pty.clone(), program.pid, !pane.line.text.is_empty());
    let Some(lines) = pane.program_mut().map(|program| &mut program.own_lines) else { return };
    lines.entered.retain(|line| !(has_caught_up && is_old(line)));
    lines.open.is_shared |= has_others_text || is_continuing && lines.last.1;
    if prompt.is_some() && lines.open.since.is_none_or(|(earlier, _)| earlier != command) {
        // Keys such as Ctrl-D were read by the last job.
        if lines.open.is_edited && is_prompt_empty && !is_continuing {
            lines.open = OpenLine { is_shared: lines.open.is_shared, ..OpenLine::default() };
        }
        lines.open.since = Some((command, if is_continuing { 0 } else { lines.open.text.len() }));
    }
    for input in inputs {
        let mut bytes = Vec::new();
        input.encode(&InputModes::default(), &mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        match input {
            Input::Paste(_) if keeps_pastes || text.len() > MAX_LINE_BYTES => lines.open.add(&text.replace('\r', "\n")),
            _ => text.chars().for_each(|key| lines.press(key, prompt, || pty.foreground_group() == Some(shell))),
        }
    }
}

/// Whether the first process of `chain`, which goes on to its ancestors, could be a command that the person typed here.
fn may_have_typed(pane: &Pane, chain: &[ProcessEntry]) -> bool {
    // A pane that opens another can give its shell start-up files.
    let is_plain = pane.launch.env.is_empty() && (pane.runs_default_shell || pane.launch.command.len() == 1);
    let is_shells = pane.runs_default_shell || pane.launch.is_interactive_shell();
    let is_own = is_shells && pane.bounds().is_none() && (is_plain || !matches!(pane.launch.opener, Opener::Pane(_)));
    let is_near = |shell: u32| chain.iter().take(MAX_SUBSHELLS + 1).any(|process| process.parent == shell);
    pane.program().filter(|program| is_own && is_near(program.pid)).is_some_and(|program| {
        let has_lines = !program.own_lines.entered.is_empty() || !program.own_lines.known.is_empty();
        has_lines && program.pty.foreground_group() == Some(chain[0].group)
    })
}

/// The commands that the person has typed in the panes.
pub struct TypedCommands<'a>(pub &'a mut Panes);

impl TypedCommands<'_> {
    /// Whether the pane has written something that its emulator has yet to see, or `None` if the command cannot be theirs.
    pub fn is_behind(&self, id: PaneId, chain: &[ProcessEntry]) -> Option<bool> {
        let pane = self.0.get(id).ok().filter(|pane| may_have_typed(pane, chain))?;
        pane.program().map(|program| program.pty.has_unseen_output())
    }

    /// Whether the person typed this command, which uses up its mention. `binaries` are the files that lockpane runs from.
    pub fn claim(&mut self, id: PaneId, chain: &[ProcessEntry], binaries: &[PathBuf]) -> bool {
        let Some(pane) = self.0.open.untracked().get_mut(&id).filter(|pane| may_have_typed(pane, chain)) else {
            return false;
        };
        let (process, Some(shell)) = (&chain[0], pane.pid()) else { return false };
        // A subshell, as for `$(...)`, is a fork, and so has the shell's own arguments. A script has others.
        let mut between = chain[1..].iter().take_while(|above| above.pid != shell);
        let is_from_shell = between.all(|above| os::arguments(above.pid) == os::arguments(shell))
            && os::installed_executable(shell).is_some_and(|it| is_shell(&it.to_string_lossy()));
        let is_ours = os::installed_executable(process.pid).is_some_and(|file| binaries.contains(&file));
        let Some(argv) = os::arguments(process.pid).filter(|_| is_from_shell && is_ours) else { return false };
        let (started, running) = (pane.terminal.commands_started(), pane.terminal.commands().next_back());
        let running = running.filter(|block| !block.finished);
        let Some(lines) = pane.program_mut().map(|program| &mut program.own_lines) else { return false };
        if lines.known.iter().any(|known| (known.0, &known.1) == (process.pid, &argv)) {
            return true;
        }
        for line in lines.entered.iter_mut().rev() {
            let its_own = running.as_ref().filter(|block| line.command == Some(block.number));
            if its_own.is_none() && line.command.is_some_and(|command| command <= started) {
                continue;
            }
            if let Some(block) = its_own.filter(|_| std::mem::take(&mut line.awaits_report)) {
                line.named = named_in(&block.command).unwrap_or_default();
            }
            let Some(found) = line.named.iter().position(|named| named.matches(&argv[1..])) else { continue };
            if !(line.named[found].repeats && its_own.is_some()) {
                line.named.remove(found);
            }
            lines.known.retain(|(pid, _)| os::process_entry(*pid).is_some());
            lines.known.push_back((process.pid, argv));
            return true;
        }
        false
    }
}
