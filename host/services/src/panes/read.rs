//! The `pane-read` capability: what a pane shows and has shown.

use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::Result;
use lockpane_gate::{Actor, Use};
use lockpane_session::{Pane, PaneId, RecentOsc, Tap};
use lockpane_term::{CommandBlock, Cursor, Line, Point};
use serde::Serialize;
use serde_json::{Value, json};

use crate::broker::Broker;
use crate::{Refusal, StyledRow};

/// These bound how long one call holds the lock.
const MAX_PAGE_ROWS: u64 = 2000;
const MAX_TEXT_ROWS: u64 = 10_000;

/// With no marks, this many of the last lines stand in for a command's output.
const UNMARKED_TAIL_ROWS: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct Screen {
    pub rows: Vec<String>,
    pub title: String,
    pub cols: u16,
    pub cursor: Cursor,
    pub alternate: bool,
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Page {
    pub first: u64,
    pub rows: Vec<String>,
    /// For each row, whether it runs on into the next.
    pub wrapped: Vec<bool>,
    pub oldest: u64,
    /// The screen's first row.
    pub top: u64,
    pub end: u64,
    /// Pages fit together only if this is the same in each.
    #[serde(skip)]
    pub epoch: u64,
    /// See [`lockpane_term::Terminal::line_offset`].
    #[serde(skip)]
    pub line_offset: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]

pub struct CommandOutput {
    pub command: String,
    pub output: String,
    pub exit_code: Option<i32>,
    pub cwd: Option<String>,
    pub has_marks: bool,
}

/// Proof that a read was allowed. Only this module can make one.
pub struct Readable<'a>(&'a Pane);

pub struct Reading<'a>(pub(crate) &'a mut Broker);

impl<'a> Reading<'a> {
    pub fn pane(self, actor: &Actor, pane: PaneId) -> Result<Readable<'a>, Refusal> {
        let _ = self.0.admit(actor, Use::Read(pane))?;
        Ok(Readable(self.0.session.pane(pane)?))
    }

    /// Does the same as [`Self::pane`], but a pane that has just closed still shows its last screen.
    pub fn pane_to_the_end(self, actor: &Actor, pane: PaneId) -> Result<Readable<'a>, Refusal> {
        let _ = self.0.admit(actor, Use::Read(pane))?;
        Ok(Readable(self.0.session.pane_or_remains(pane)?))
    }

    /// Starts copying the pane's output. Whoever passes it on must ask for [`Self::pane`] each time.
    pub fn tap(self, actor: &Actor, pane: PaneId) -> Result<Arc<Tap>, Refusal> {
        let permit = self.0.admit(actor, Use::Read(pane))?;
        Ok(self.0.session.tap(permit)?)
    }
}

impl Readable<'_> {
    pub fn screen(&self) -> Screen {
        let terminal = &self.0.terminal;
        Screen {
            rows: terminal.screen_text(),
            title: terminal.title().to_owned(),
            cols: terminal.size().cols,
            cursor: terminal.cursor(),
            alternate: terminal.alternate_screen(),
            revision: terminal.text_revision(),
        }
    }

    /// Up to `count` rows from `first`, or the last `count`.
    pub fn history(&self, first: Option<u64>, count: u64) -> Page {
        let terminal = &self.0.terminal;
        let (oldest, top, count) = (terminal.first_line().0, terminal.screen_top().0, count.min(MAX_PAGE_ROWS));
        let end = top + u64::from(terminal.size().rows);
        let first = first.unwrap_or(end.saturating_sub(count)).clamp(oldest, end);
        let lines = (first..end.min(first + count)).map(Line);
        let (rows, wrapped) = lines.map(|line| (terminal.line_text(line), terminal.wrapped(line))).unzip();
        let (epoch, line_offset) = (terminal.history_epoch(), terminal.line_offset());
        Page { first, rows, wrapped, oldest, top, end, epoch, line_offset }
    }

    /// Up to `count` rows from `first`, or from the top of the screen.
    pub fn styled(&self, first: Option<u64>, count: u64) -> Vec<StyledRow> {
        super::styled::read(&self.0.terminal, first, count)
    }

    /// Rows from `first` up to `end` as text, with wrapped rows joined.
    pub fn joined(&self, first: u64, end: u64) -> String {
        let at = |line| Point { line: Line(line), col: 0 };
        let text = self.0.terminal.text_between(at(first), at(end));
        // The screen's last row has no line after it to end it.
        if end < self.history(None, 0).end { text } else { format!("{}\n", text.trim_end_matches(' ')) }
    }

    /// Returns the last rows as text, with wrapped rows joined. Blank rows at the foot of the screen do not count.
    pub fn last_rows(&self, rows: u64) -> String {
        let Page { oldest, top, .. } = self.history(None, 0);
        let end =
            top + self.0.terminal.screen_text().iter().rposition(|row| !row.is_empty()).map_or(0, |row| row + 1) as u64;
        self.joined(end.saturating_sub(rows.min(MAX_TEXT_ROWS)).max(oldest), end)
    }

    pub fn last_command(&self) -> CommandOutput {
        let terminal = &self.0.terminal;
        // A command from before the present shell began may be from another machine.
        let is_unmarked = self.0.is_at_unmarked_prompt();
        if let Some(block) = terminal.last_command().filter(|_| !is_unmarked && !terminal.is_in_fresh_shell()) {
            return self.output_of(&block);
        }
        let Page { top, end, .. } = self.history(None, 0);
        let text = self.joined(top.saturating_sub(UNMARKED_TAIL_ROWS as u64), end);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        let has_marks = terminal.has_marks() && !is_unmarked;
        let output =
            if has_marks { String::new() } else { lines[lines.len().saturating_sub(UNMARKED_TAIL_ROWS)..].join("\n") };
        CommandOutput { command: String::new(), output, exit_code: None, cwd: None, has_marks }
    }

    /// The number of the latest command, if the shell is at a prompt and marks its commands.
    pub fn prompt_after(&self) -> Option<u64> {
        self.0.terminal.prompt_input().map(|_| self.0.terminal.commands_started())
    }

    /// Whether something has been typed at the prompt. A suggestion that the shell draws after the cursor is not.
    pub fn has_draft(&self) -> bool {
        let (terminal, cursor) = (&self.0.terminal, self.0.terminal.cursor());
        let at = Point { line: Line(terminal.screen_top().0 + u64::from(cursor.row)), col: cursor.col };
        terminal
            .prompt_input()
            .is_some_and(|input| input.start < at && !terminal.text_between(input.start, at).trim().is_empty())
    }

    pub fn terminal(&self) -> &lockpane_term::Terminal {
        &self.0.terminal
    }

    pub fn is_alive(&self) -> bool {
        self.0.is_alive()
    }

    pub fn has_marks(&self) -> bool {
        self.0.terminal.has_marks()
    }

    /// The first command with a higher number, once it has finished.
    pub fn finished_after(&self, number: u64) -> Option<CommandOutput> {
        let next = self.0.terminal.commands().rev().take_while(|block| block.number > number).last()?;
        next.finished.then(|| self.output_of(&next))
    }

    /// The oldest comes first.
    pub fn recent_osc(&self) -> impl Iterator<Item = &RecentOsc> {
        self.0.recent_osc.iter()
    }

    /// What each source says of the pane's agent, the winner first. Evidence can quote the screen.
    pub fn explanation(&self) -> Value {
        let (status, now) = (&self.0.status, Instant::now());
        let reports = status.reports().iter().map(|filed| {
            let report = &filed.report;
            json!({
                "plugin": filed.plugin, "agent": report.agent, "source": report.source, "state": report.state,
                "summary": report.summary, "evidence": report.evidence, "stale": filed.is_stale(now),
                "age_ms": (now - filed.at).as_millis() as u64,
            })
        });
        let agent = status.agent();
        json!({
            "pane": self.0.id, "agent": agent.map(|agent| &agent.name), "state": agent.map(|agent| agent.state),
            "badges": status.badge_texts(),
            "source": agent.map(|agent| agent.source), "reports": reports.collect::<Vec<_>>(),
        })
    }

    fn output_of(&self, block: &CommandBlock) -> CommandOutput {
        CommandOutput {
            command: block.command.clone(),
            output: self.0.terminal.command_output(block),
            exit_code: block.exit_code,
            cwd: block.cwd.clone(),
            has_marks: true,
        }
    }
}
