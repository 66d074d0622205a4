//! The record of prompts and commands, and the stack of shells that they came from.
//!
//! Invariants: each shell has at most one command running, and every shell but the innermost has one, which is the
//! shell inside it. All positions are on the main screen, and move with its text.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Line, Point};

/// Past these the oldest are forgotten. The default history seldom holds more.
const MAX_COMMANDS: usize = 1024;
const MAX_PROMPTS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandBlock {
    /// Commands are counted from 1 in each pane.
    pub number: u64,
    /// This is empty if the shell neither declared nor marked it. Its only controls are line feeds and tabs.
    pub command: String,
    pub prompt: Line,
    /// The range is empty until the command has finished.
    pub output: Range<Point>,
    pub exit_code: Option<i32>,
    pub finished: bool,
    /// The folder that it started in.
    pub cwd: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PromptInput {
    pub start: Point,
    /// 1 if the shell takes clicks as SGR reports, 2 if it counts their row from the prompt, else 0.
    pub click_events: u8,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub block: CommandBlock,
    pub prompt_text: String,
    /// The shell sent the command's text, rather than its being read from the screen.
    pub declared: bool,
    /// Where `block.prompt` comes from, so that it can be moved like any other point.
    prompt: Point,
}

/// A prompt whose command has not started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Prompt {
    pub start: Point,
    pub text: String,
    pub input: Option<Point>,
    /// Where a right prompt begins on the input's first line.
    pub right: Option<Point>,
    /// A right prompt is being drawn, so the next `B` ends that and starts no input.
    pub in_right: bool,
    /// What was typed before the latest continuation prompt.
    pub earlier_lines: String,
    pub click_events: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Shell {
    /// Its `aid`, or empty.
    pub id: String,
    pub name: Option<String>,
    pub running: Option<u64>,
    /// It is known to send `C`, so a `D` without one is an abandoned line.
    pub marks_output: bool,
    /// Its running command began with an `aid`, so a `D` without one may be another shell's.
    pub expects_id: bool,
    /// The exit code in such a `D`, which is believed if this shell is the next to prompt.
    pub unclaimed_exit: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    records: VecDeque<Record>,
    prompts: VecDeque<Point>,
    started: u64,
    last_finished: u64,
    /// The outermost shell is the first.
    pub(super) shells: Vec<Shell>,
    pub(super) prompt: Option<Prompt>,
    /// OSC `633;E` gave this as the text of the command that is about to start.
    pub(super) declared: Option<String>,
    /// The name of a shell that has not prompted yet.
    pub(super) arriving: Option<String>,
}

impl Commands {
    pub fn has_marks(&self) -> bool {
        !self.shells.is_empty()
    }

    pub fn started(&self) -> u64 {
        self.started
    }

    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.iter()
    }

    pub fn get(&self, number: u64) -> Option<&Record> {
        self.records.get(self.index_of(number)?)
    }

    pub fn last_finished(&self) -> Option<&Record> {
        self.get(self.last_finished)
    }

    pub fn prompt_lines(&self) -> impl DoubleEndedIterator<Item = Line> {
        self.prompts.iter().map(|point| point.line)
    }

    pub fn prompt_input(&self) -> Option<PromptInput> {
        let prompt = self.prompt.as_ref()?;
        Some(PromptInput { start: prompt.input?, click_events: prompt.click_events })
    }

    pub fn is_running(&self) -> bool {
        self.shells.last().is_some_and(|shell| shell.running.is_some())
    }

    /// The innermost shell was started by a command, and has finished none of its own.
    pub fn is_in_fresh_shell(&self) -> bool {
        self.shells.iter().rev().skip(1).any(|outer| outer.running > Some(self.last_finished))
    }

    pub fn is_continuing(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| !prompt.earlier_lines.is_empty())
    }

    pub fn shell(&self) -> Option<&str> {
        self.arriving.as_deref().or_else(|| self.shells.last()?.name.as_deref())
    }

    /// Finished commands and prompts stay, since they are in the history.
    pub fn forget_shells(&mut self) {
        self.shells.clear();
        (self.prompt, self.declared, self.arriving) = (None, None, None);
    }

    pub(super) fn name_shell(&mut self, name: String) {
        match self.shells.last_mut() {
            Some(shell) if self.prompt.is_some() => shell.name = Some(name),
            _ => self.arriving = Some(name),
        }
    }

    /// Lends every position to `change`, which must keep their order.
    pub fn move_points(&mut self, change: impl FnMut(&mut Point)) {
        let blocks = self.records.iter_mut().flat_map(Record::points);
        let prompt = self.prompt.iter_mut().flat_map(Prompt::points);
        blocks.chain(prompt).chain(&mut self.prompts).for_each(change);
        self.records.iter_mut().for_each(|record| record.block.prompt = record.prompt.line);
    }

    /// Rows from `first` down stay put on the screen while `count` lines enter history above them.
    pub fn push_down(&mut self, first: Line, count: usize) {
        self.move_latest(first.start(), |point| point.line = point.line.below(count));
    }

    /// Everything from `erased` on has been erased, so nothing lies beyond it.
    pub fn pull_back_to(&mut self, erased: Point) {
        while self.prompts.pop_back_if(|prompt| *prompt > erased).is_some() {}
        self.move_latest(erased, |point| *point = erased);
    }

    /// Changes the points from `first` on. They are the latest, so this seldom looks at more than one command.
    fn move_latest(&mut self, first: Point, change: impl Fn(&mut Point)) {
        let change = |point: &mut Point| {
            if *point >= first {
                change(point);
            }
        };
        // A shell's block ends after those of the commands run inside it.
        let may_reach = |block: &CommandBlock| block.output.end >= first || block.number >= self.last_finished;
        for record in self.records.iter_mut().rev().take_while(|record| may_reach(&record.block)) {
            record.points().for_each(change);
            record.block.prompt = record.prompt.line;
        }
        self.prompts.iter_mut().rev().take_while(|prompt| **prompt >= first).for_each(change);
        self.prompt.iter_mut().flat_map(Prompt::points).for_each(change);
    }

    /// A prompt drawn at or above an earlier one replaces it.
    pub(super) fn add_prompt(&mut self, start: Point) {
        while self.prompts.pop_back_if(|prompt| prompt.line >= start.line).is_some() {}
        if self.prompts.len() == MAX_PROMPTS {
            self.prompts.pop_front();
        }
        self.prompts.push_back(start);
    }

    /// Records a command whose output starts at `output`, and gives its number.
    pub(super) fn begin(&mut self, command: String, declared: bool, output: Point, cwd: Option<String>) -> u64 {
        let (prompt, prompt_text) = self.prompt.take().map_or((output, String::new()), |it| (it.start, it.text));
        if self.records.len() == MAX_COMMANDS {
            self.records.pop_front();
        }
        self.started += 1;
        let (number, output) = (self.started, output..output);
        let block =
            CommandBlock { number, command, prompt: prompt.line, output, exit_code: None, finished: false, cwd };
        self.records.push_back(Record { block, prompt_text, declared, prompt });
        number
    }

    pub(super) fn declare(&mut self, number: u64, command: String) {
        if let Some(record) = self.get_mut(number).filter(|record| !record.declared) {
            (record.block.command, record.declared) = (command, true);
        }
    }

    /// Adds a line to a declared command, unless that is the line it already ends with or it would pass `limit`.
    pub(super) fn declare_more(&mut self, number: u64, line: &str, limit: usize) {
        let Some(Record { block, declared: true, .. }) = self.get_mut(number) else { return };
        if block.command != line && !block.command.ends_with(&format!("\n{line}")) {
            block.command.extend(["\n", line]);
            block.command.truncate(block.command.floor_char_boundary(limit));
        }
    }

    pub(super) fn finish(&mut self, number: u64, end: Point, exit_code: Option<i32>) {
        let Some(Record { block, .. }) = self.get_mut(number) else { return };
        block.output.end = end.max(block.output.start);
        (block.exit_code, block.finished) = (exit_code, true);
        self.last_finished = number;
    }

    fn get_mut(&mut self, number: u64) -> Option<&mut Record> {
        self.index_of(number).and_then(|index| self.records.get_mut(index))
    }

    fn index_of(&self, number: u64) -> Option<usize> {
        number.checked_sub(self.records.front()?.block.number)?.try_into().ok()
    }
}

impl Record {
    fn points(&mut self) -> impl Iterator<Item = &mut Point> {
        [&mut self.prompt, &mut self.block.output.start, &mut self.block.output.end].into_iter()
    }
}

impl Prompt {
    fn points(&mut self) -> impl Iterator<Item = &mut Point> {
        std::iter::once(&mut self.start).chain(&mut self.input).chain(&mut self.right)
    }
}
