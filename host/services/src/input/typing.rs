//! Typed input passes the gate as the line that it forms, in the folder where that would run.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};
use lockpane_base::mask::mask;
use lockpane_gate::{Actor, Case, Entity, Line, Observation, Permit};
use lockpane_session::{
    Editing, Input, InputBox, Lines, Pane, PaneId, RunsFirst, SHELL_ESCAPE, Source, State, TypedLine,
};
use lockpane_session::{Typing, programs_named_in};
use lockpane_system::shell::is_shell;
use serde_json::{Value, json};

use super::Inputs;
use super::line::form;
use crate::background::Lane;
use crate::broker::{Broker, Payload};
use crate::policy::place::{CaseDrafts, Origin, command_case};

/// How long a line that is typed ahead may wait for the shell to catch up, if that could spare the person a question.
const CATCH_UP: Duration = Duration::from_millis(500);
const CATCH_UP_AT_START: Duration = Duration::from_secs(5);

pub(crate) struct TypedInput {
    inputs: Inputs,
    judged_in: PaneConditions,
    /// This is set once the input has been found to be ahead of its shell.
    catch_up_by: Option<Instant>,
    /// The lines that the input forms without bracketed paste, and with it. A shell switches that mode at every prompt.
    lines: [Lines; 2],
    /// Whether it was judged as bracketed. This is `None` if it enters the same either way.
    judged_as_bracketed: Option<bool>,
}

impl TypedInput {
    pub fn new(inputs: Inputs) -> Self {
        Self {
            inputs,
            judged_in: Default::default(),
            catch_up_by: None,
            lines: Default::default(),
            judged_as_bracketed: None,
        }
    }

    pub fn observe(&self, pane: &Pane, seen: Observation) -> Observation {
        let is_bracketed = pane.terminal.input_modes().bracketed_paste;
        let line = match PaneConditions::of(pane) {
            _ if self.judged_as_bracketed.is_some_and(|judged| judged != is_bracketed) => Line::Changed,
            now if now == self.judged_in => Line::Same,
            now if self.judged_in.still_hold(&now) => Line::CaughtUp,
            _ => Line::Changed,
        };
        let may_wait = self.catch_up_by.is_some_and(|deadline| Instant::now() < deadline);
        Observation { line, is_ahead_of_shell: self.judged_in.runs_first.is_some() && may_wait, ..seen }
    }
}

/// All that a judgement of input rests on, apart from the input.
#[derive(Clone, Default, PartialEq)]
struct PaneConditions {
    line: TypedLine,
    /// An uncertain line can change and still be recorded as the same, so any further key counts as a change.
    typed_at: Option<Instant>,
    folder: PathBuf,
    runs_first: Option<RunsFirst>,
}

impl PaneConditions {
    fn of(pane: &Pane) -> Self {
        Self {
            line: pane.line.clone(),
            typed_at: pane.typed_at().filter(|_| pane.line.uncertain),
            folder: pane.folders().working(),
            runs_first: if is_agent(pane) { None } else { pane.runs_first() },
        }
    }

    /// A shell that has only caught up, and is still in the same folder, changes nothing.
    fn still_hold(&self, now: &Self) -> bool {
        *self == Self { runs_first: now.runs_first.clone().or(self.runs_first.clone()), ..now.clone() }
    }
}

/// A copy of all that is needed to form the input's cases outside the lock.
struct Target {
    pane: PaneId,
    conditions: PaneConditions,
    has_bracketed_paste: bool,
    program: Option<String>,
    /// A process whose `PATH` may be searched.
    job: Option<u32>,
    /// An agent's input box, and whether a dialog is taking the keys instead.
    agent: Option<(InputBox, bool)>,
}

/// Works out what a request's input would enter, now that its turn has come.
pub(crate) fn prepare(broker: &mut Broker, id: u64, attempt: u64) {
    let Broker { gate, session, pending, background, .. } = broker;
    let (Some(open), Some(Payload::Input(input))) = (gate.request(id), pending.get_mut(&id).map(|it| &mut it.payload))
    else {
        return;
    };
    let Some(pane) = open.request.pane.and_then(|pane| session.pane(pane).ok()) else { return };
    input.judged_in = PaneConditions::of(pane);
    if let Some(first) = &input.judged_in.runs_first {
        input.catch_up_by.get_or_insert(Instant::now() + if first.is_starting { CATCH_UP_AT_START } else { CATCH_UP });
    }
    let leader = pane.job().processes.first();
    let target = Target {
        pane: pane.id,
        conditions: input.judged_in.clone(),
        has_bracketed_paste: pane.terminal.input_modes().bracketed_paste,
        program: leader.map(|leader| leader.executable.clone()),
        job: leader.filter(|_| pane.bounds().is_none()).map(|leader| leader.pid),
        agent: is_agent(pane).then(|| (pane.input_box().clone(), pane.takes_keys_in_dialog())),
    };
    let is_continued = !pane.line.text.is_empty() && !pane.is_reading_password();
    let (actor, inputs) = (open.actor.clone(), input.inputs.clone());
    let mut drafts = CaseDrafts {
        can_be_saved: false,
        launcher: session.launcher().clone(),
        origin: Origin::of(session, &actor, None),
        cases: Vec::new(),
    };
    background.run(Lane::Pool, move |shared| {
        let lines = [false, true].map(|is_bracketed| form(&target.conditions.line, &inputs, is_bracketed));
        if let Some(line) = lines[usize::from(target.has_bracketed_paste)].entered.clone() {
            let cases = target.cases(&actor, line, &inputs, &drafts);
            drafts.cases = cases.into_iter().map(|case| (case, target.conditions.folder.clone())).collect();
        }
        let judged_as_bracketed = (lines[0].entered != lines[1].entered).then_some(target.has_bracketed_paste);
        let cases = drafts.resolve();
        // The log's own trail of pieces also holds those that were refused, and so can lose the line's start.
        let whole_line =
            cases.first().filter(|_| is_continued).map(|case| format!("{}<Enter>", mask(&case.resource.id)));
        shared.with(|core| {
            let mut queue = core.broker.queue();
            let Some(request) = queue.prepared(id, attempt, cases) else { return };
            if let Some(logged) = request.logged.as_mut().filter(|logged| logged.line.is_none()) {
                logged.line = whole_line;
            }
            if let Some(Payload::Input(input)) = core.broker.pending.get_mut(&id).map(|pending| &mut pending.payload) {
                (input.lines, input.judged_as_bracketed) = (lines, judged_as_bracketed);
            }
        });
    });
}

pub(crate) fn carry_out(broker: &mut Broker, permit: Permit<Typing>, payload: Payload) -> Result<()> {
    let Payload::Input(input) = payload else { return Err(Error::denied("the input has not been judged")) };
    let is_bracketed = broker.session.pane(permit.action().pane)?.terminal.input_modes().bracketed_paste;
    let [plain, bracketed] = input.lines;
    broker.session.keyboard().type_judged(permit, if is_bracketed { bracketed } else { plain })
}

impl Target {
    fn cases(&self, actor: &Actor, line: TypedLine, inputs: &[Input], drafts: &CaseDrafts) -> Vec<Case> {
        let mut case = command_case(actor, line.text, Some(self.pane));
        let typed = [("typed", json!(true)), ("uncertain", json!(line.uncertain)), ("program", json!(self.program))];
        case.context.extend(typed.map(|(key, value)| (key.to_owned(), value)));
        if let Some(RunsFirst { script, read_by_job, has_unseen, .. }) = &self.conditions.runs_first {
            let programs = programs_named_in(script, self.job, &self.conditions.folder, &drafts.launcher);
            let first =
                json!({ "script": script, "programs": programs, "read_by_job": read_by_job, "has_unseen": has_unseen });
            case.context.insert("runs_first".into(), first);
        }
        match &self.agent {
            Some((before, is_in_dialog)) => cases_for_agent(case, before, *is_in_dialog, inputs, line.uncertain),
            None => vec![case],
        }
    }
}

/// Text for an agent is a prompt. After a shell escape it is a command too, which no hook of the agent's would see.
fn cases_for_agent(
    mut command: Case,
    before: &InputBox,
    is_in_dialog: bool,
    inputs: &[Input],
    is_uncertain: bool,
) -> Vec<Case> {
    let text = std::mem::take(&mut command.resource.id);
    let prompt = Case { action: "prompt".into(), resource: Entity::new("text", &text), ..command.clone() };
    let mut input_box = before.clone();
    let editing = if is_in_dialog { Editing::None } else { input_box.follow(inputs) };
    let is_escaped = text.trim_start().starts_with(SHELL_ESCAPE);
    if !is_escaped && !input_box.may_run_commands && editing != Editing::Recalled {
        return vec![prompt];
    }
    let unescaped = text.lines().map(|line| line.trim_start().strip_prefix(SHELL_ESCAPE).unwrap_or(line));
    command.resource.id = unescaped.map(|line| line.trim_start_matches(SHELL_ESCAPE)).collect::<Vec<_>>().join("\n");
    let is_uncertain = is_uncertain && (editing != Editing::None || before.has_draft());
    let facts = [("uncertain", json!(is_uncertain)), ("program", Value::Null), ("may_be_prose", json!(!is_escaped))];
    command.context.extend(facts.map(|(key, value)| (key.to_owned(), value)));
    vec![prompt, command]
}

/// What a pane prints is only a claim, so the process table must bear the report out.
fn is_agent(pane: &Pane) -> bool {
    let processes = &pane.job().processes;
    let is_named = |name: &str| {
        processes.iter().any(|process| {
            // A shell can be given any name. It counts only when it is running a script of that name.
            let words = process.argv.iter().skip(usize::from(is_shell(&process.executable)));
            words.take(4).any(|word| word.contains(name)) && !is_shell(name)
        })
    };
    // An agent that is starting or ending leaves its input unread, and the shell that comes after it then reads it.
    let is_listening = pane.status.agent().is_some_and(|agent| agent.state != State::Unknown);
    let mut reports = pane.status.reports().iter();
    is_listening
        && reports.any(|filed| {
            filed.plugin.is_some() && filed.report.source != Source::Declared && is_named(&filed.report.agent)
        })
}
