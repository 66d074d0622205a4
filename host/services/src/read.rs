//! The `workspace` and `pane-read` capabilities: what can be learnt about panes, and from them.

use std::time::{Instant, SystemTime};

use serde::Serialize;
use serde_json::{Value, json};

use super::access::Access;
use super::{Actor, Caller, Capability, Gate, Need, Refusal, Subject};
use lockpane_base::error::{Error, Result};
use lockpane_base::mask;
use lockpane_session::{Job, Liveness, Opener, Pane, PaneId, RecentOsc, Source, State, TabId, WorkspaceId};
use lockpane_term::{CommandBlock, Cursor, Line, Point};

/// Bounds how long one call holds the gate.
const MAX_PAGE_ROWS: u64 = 2000;
const MAX_TEXT_ROWS: u64 = 10_000;

/// With no marks, this many of the last lines stand in for a command's output.
const UNMARKED_TAIL_ROWS: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]

pub struct PaneInfo {
    pub id: PaneId,
    pub tab: TabId,
    pub workspace: WorkspaceId,
    pub name: Option<String>,
    pub cols: u16,
    pub rows: u16,
    pub pid: Option<u32>,
    pub cwd: String,
    pub title: String,
    /// What it was started with, quoted as for a shell.
    pub command: String,
    pub argv: Vec<String>,
    /// It holds or held an agent, or a plugin opened it, so any of its arguments may be a prompt.
    pub may_hold_prompt: bool,
    /// A word for what is in the foreground.
    pub label: String,
    pub occupant: u64,
    pub alive: bool,
    pub exit_code: Option<i32>,
    pub focused: bool,
    pub floating: bool,
    pub confined: bool,
    /// Where it can write, if it is confined: its project first.
    pub writable: Vec<String>,
    pub shell: Option<String>,
    pub agent: Option<String>,
    pub state: Option<State>,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]

pub struct TabInfo {
    pub id: TabId,
    pub name: String,
    pub workspace: WorkspaceId,
    pub workspace_name: String,
    pub active: bool,
    pub zoomed: bool,
    /// Only those in scope.
    pub panes: Vec<PaneId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]

pub struct WorkspaceInfo {
    pub id: WorkspaceId,
    pub name: String,
    pub active: bool,
    pub tabs: Vec<TabId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]

pub struct AgentInfo {
    pub pane: PaneId,
    pub agent: String,
    pub state: State,
    pub source: Source,
    /// In seconds since the Unix epoch.
    pub since: u64,
    pub summary: Option<String>,
    pub gated: bool,
    pub liveness: Liveness,
    /// How long it has drawn nothing.
    pub silent_seconds: u64,
}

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

impl Gate {
    /// With mode 2034 a program reads its own pane. The emulator must answer in order and cannot stop to ask, so
    /// while the mode is set the check comes before each piece of output.
    pub(super) fn judge_block_queries(&mut self, pane: PaneId) {
        if self.session.pane(pane).is_ok_and(|it| it.terminal.expects_block_queries()) {
            let itself = Caller::new(Subject::Pane(pane), Some(pane));
            let allowed = self.admit(&(&itself).into(), Need::Pane(Capability::PaneRead, pane)).is_ok();
            self.session.allow_block_queries(pane, allowed);
        }
    }

    pub fn readable(&mut self, actor: &Actor, pane: PaneId) -> Result<Readable<'_>, Refusal> {
        self.admit(actor, Need::Pane(Capability::PaneRead, pane))?;
        Ok(Readable(self.session.pane(pane)?))
    }

    /// The same, but a pane that has just closed still shows its last screen.
    pub fn readable_to_the_end(&mut self, actor: &Actor, pane: PaneId) -> Result<Readable<'_>, Refusal> {
        self.admit(actor, Need::Pane(Capability::PaneRead, pane))?;
        Ok(Readable(self.session.pane_or_remains(pane)?))
    }

    /// Starts copying the pane's output. Whoever passes it on must ask for [`Self::readable`] each time.
    pub fn tap(&mut self, actor: &Actor, pane: PaneId) -> Result<std::sync::Arc<lockpane_session::Tap>, Refusal> {
        self.readable(actor, pane)?;
        Ok(self.session.tap(pane)?)
    }

    /// The pane that a socket caller means when it names none: its own, or else the focused one.
    pub fn default_pane(&self, actor: &Actor) -> Result<PaneId> {
        let pane = actor.caller.pane().or(self.session.focus(self.session.current_view()));
        pane.ok_or_else(|| Error::not_found("the session has no panes; open one with `lockpane new-tab`"))
    }

    pub fn list_panes(&mut self, actor: &Actor) -> Result<Vec<PaneInfo>, Refusal> {
        let visible = self.visible_panes(actor)?;
        Ok(visible.into_iter().map(|pane| self.info(actor, pane)).collect::<Result<_>>()?)
    }

    pub fn pane_info(&mut self, actor: &Actor, pane: PaneId) -> Result<PaneInfo, Refusal> {
        self.admit(actor, Need::Pane(Capability::Workspace, pane))?;
        Ok(self.info(actor, pane)?)
    }

    /// The pane's exit status, if its program has ended. It answers for a pane that has just closed too.
    pub fn exit_code(&mut self, actor: &Actor, pane: PaneId) -> Result<Option<i32>, Refusal> {
        self.admit(actor, Need::Pane(Capability::Workspace, pane))?;
        Ok(self.session.pane_or_remains(pane)?.exit_code())
    }

    pub fn working_folder(&mut self, actor: &Actor, pane: PaneId) -> Result<std::path::PathBuf, Refusal> {
        self.admit(actor, Need::Pane(Capability::Workspace, pane))?;
        Ok(self.session.pane(pane)?.trusted_folder())
    }

    pub fn foreground(&mut self, actor: &Actor, pane: PaneId) -> Result<Job, Refusal> {
        self.admit(actor, Need::Pane(Capability::Workspace, pane))?;
        self.session.refresh_occupant(pane);
        let pane = self.session.pane(pane)?;
        let mut job = pane.job().clone();
        job.processes.iter_mut().for_each(|process| process.argv = words_for(actor, pane, &process.argv));
        Ok(job)
    }

    pub fn list_tabs(&mut self, actor: &Actor) -> Result<Vec<TabInfo>, Refusal> {
        let (visible, view) = (self.visible_panes(actor)?, self.session.current_view());
        let mut listed = Vec::new();
        for tab in self.session.tabs() {
            let panes: Vec<PaneId> =
                tab.panes().into_iter().filter(|pane| visible.binary_search(pane).is_ok()).collect();
            let Some(&first) = panes.first() else { continue };
            // An unnamed tab goes by one of its panes, which must not be one that is out of scope.
            let sees_all = panes.len() == tab.panes().len() || tab.name.is_some();
            listed.push(TabInfo {
                id: tab.id,
                name: if sees_all { self.session.tab_label(view, tab) } else { self.session.pane(first)?.label() },
                workspace: tab.workspace,
                workspace_name: self.session.workspace(tab.workspace)?.name.clone(),
                active: self.session.shown_tab(view) == Some(tab.id),
                zoomed: tab.zoomed.is_some(),
                panes,
            });
        }
        Ok(listed)
    }

    pub fn list_workspaces(&mut self, actor: &Actor) -> Result<Vec<WorkspaceInfo>, Refusal> {
        let tabs = self.list_tabs(actor)?;
        let describe = |tabs: &[TabInfo]| WorkspaceInfo {
            id: tabs[0].workspace,
            name: tabs[0].workspace_name.clone(),
            active: tabs.iter().any(|tab| tab.active),
            tabs: tabs.iter().map(|tab| tab.id).collect(),
        };
        Ok(tabs.chunk_by(|a, b| a.workspace == b.workspace).map(describe).collect())
    }

    /// Most urgent first, then longest in that state.
    pub fn list_agents(&mut self, actor: &Actor) -> Result<Vec<AgentInfo>, Refusal> {
        let visible = self.visible_panes(actor)?;
        let panes = visible.into_iter().filter_map(|pane| self.session.pane(pane).ok());
        let mut agents: Vec<_> = panes.filter_map(|pane| Some((pane, pane.status.agent()?))).collect();
        agents.sort_by_key(|(_, agent)| {
            (if agent.state.is_blocked() { State::NeedsApproval } else { agent.state }, agent.since)
        });
        let listed = agents.into_iter().map(|(pane, agent)| AgentInfo {
            pane: pane.id,
            agent: agent.name.clone(),
            state: agent.state,
            source: agent.source,
            since: unix_seconds(agent.since),
            summary: agent.summary.clone(),
            gated: pane.status.is_gated(),
            liveness: pane.liveness(Instant::now()),
            silent_seconds: pane.silent_for(Instant::now()).as_secs(),
        });
        Ok(listed.collect())
    }

    /// By number.
    fn visible_panes(&mut self, actor: &Actor) -> Result<Vec<PaneId>, Refusal> {
        self.admit(actor, Need::Any(Capability::Workspace))?;
        let in_scope =
            |pane: &PaneId| !matches!(self.access(actor, &Need::Pane(Capability::Workspace, *pane)), Access::Denied(_));
        Ok(self.session.panes().map(|pane| pane.id).filter(in_scope).collect())
    }

    fn info(&mut self, actor: &Actor, id: PaneId) -> Result<PaneInfo> {
        self.session.refresh_occupant(id);
        let pane = self.session.pane(id)?;
        let (tab, size, agent) = (self.session.tab(pane.tab)?, pane.terminal.size(), pane.status.agent());
        let argv = words_for(actor, pane, &pane.launch.command);
        Ok(PaneInfo {
            id,
            tab: tab.id,
            workspace: tab.workspace,
            name: pane.name.clone(),
            cols: size.cols,
            rows: size.rows,
            pid: pane.pid(),
            cwd: pane.cwd(),
            title: Some(pane.terminal.title().to_owned())
                .filter(|title| !title.is_empty())
                .or(pane.name.clone())
                .unwrap_or_default(),
            command: shell_words::join(&argv),
            argv,
            may_hold_prompt: may_hold_prompt(pane),
            label: pane.label(),
            occupant: pane.job().occupant,
            alive: pane.is_alive(),
            exit_code: pane.exit_code(),
            focused: self.session.focus(self.session.current_view()) == Some(id),
            floating: tab.floating.contains(&id),
            confined: pane.bounds().is_some(),
            writable: pane
                .bounds()
                .iter()
                .flat_map(|bounds| bounds.roots())
                .map(|root| root.display().to_string())
                .collect(),
            shell: pane.terminal.shell().map(str::to_owned),
            agent: agent.map(|agent| agent.name.clone()),
            state: agent.map(|agent| agent.state),
        })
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

    /// Rows from `first` up to `end` as text, with wrapped rows joined.
    pub fn joined(&self, first: u64, end: u64) -> String {
        let at = |line| Point { line: Line(line), col: 0 };
        let text = self.0.terminal.text_between(at(first), at(end));
        // The screen's last row has no line after it to end it.
        if end < self.history(None, 0).end { text } else { format!("{}\n", text.trim_end_matches(' ')) }
    }

    /// The same for the last rows, not counting blank ones at the foot of the screen.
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

    /// Oldest first.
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

/// A pane's command, as `actor` may see it. Panes and plugins' programs list all panes unasked, so they get no secrets.
fn words_for(actor: &Actor, pane: &Pane, words: &[String]) -> Vec<String> {
    match actor.parties().all(|party| matches!(party.subject(), Subject::Person | Subject::Plugin(_))) {
        true => words.to_vec(),
        false if may_hold_prompt(pane) => mask::options_only(words),
        false => mask::mask_words(words),
    }
}

fn may_hold_prompt(pane: &Pane) -> bool {
    pane.launch.may_hold_prompt || pane.status.agent().is_some() || matches!(pane.launch.opener, Opener::Plugin(_))
}

pub(super) fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
