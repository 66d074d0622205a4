//! Connects the engine to the host.
//!
//! Invariant: screens are followed only in panes that hold an agent, and a timer is set only while some agent's state
//! can change by time alone. A call that is denied costs that one kind of evidence.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use lockpane_catalog::shared;
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::timer::Timer;
use lockpane_sdk::{Caller, CommandHandler, Error, EventHandler, Occupant, PaneId, Plugin, Result, ServiceHandler};
use lockpane_sdk::{config, events, pane_read, status, timer, workspace};
use serde_json::{Value, json};

use crate::declared::announces_agent;
use crate::declared::hooks::Hook;
use crate::trail::{Clues, Trail};
use crate::trial;
use crate::{Catalog, Millis, Process, Report, Screen, Source, State, Watch};

/// Heard only from agents' panes: any pane can send these by the thousand.
const AGENT_EVENTS: [&str; 4] = ["pane.screen", "pane.reset", "osc.9", "osc.133"];

/// The clock starts here, so that a sequence from before the plugin started has a time on it.
const CLOCK_START: Millis = 1 << 40;

/// The host lists a job's processes at most this long after they draw.
const EARLY_HOOK_LIFE: Millis = 3_000;

/// Nobody has more agents than this stopped at once.
const MAX_LEFT: usize = 16;

pub struct Detect {
    catalog: Catalog,
    panes: BTreeMap<PaneId, Pane>,
    started: Instant,
    timer: Option<(Timer, Millis)>,
    trials: BTreeMap<RunId, Task>,
    /// The trails of jobs that have left their terminals, as after Ctrl-Z, by pane and leader. The latest is last.
    left: VecDeque<(PaneId, u32, Trail)>,
}

struct Pane {
    occupant: Occupant,
    agent: Option<Agent>,
    /// When an agent last left this job. What was declared before then went with it.
    left_at: Millis,
    /// An agent's first hook can come before it has been seen among the job's processes.
    early_hook: Option<(Hook, Millis)>,
}

struct Agent {
    watch: Watch,
    /// Whether the host says when the screen changes. If not, a reading would soon be wrong.
    is_followed: bool,
    /// What the host was last told of its input box.
    has_draft: Option<bool>,
    line_break: Option<usize>,
    /// For an agent whose conversations are understood.
    trail: Option<Trail>,
    /// The first process of its job.
    leader: Option<u32>,
    /// The command for bringing it back that the host was last given.
    told: Option<Vec<String>>,
}

impl Plugin for Detect {
    fn start() -> Self {
        let (panes, timer, trials, left) = Default::default();
        let mut detect = Self { catalog: load_catalog(), panes, started: Instant::now(), timer, trials, left };
        detect.start_afresh();
        refresh_catalog();
        detect
    }

    fn on_config_changed(&mut self) -> Result {
        self.catalog = load_catalog();
        self.survey(false);
        Ok(())
    }

    fn on_grants_changed(&mut self) -> Result {
        self.start_afresh();
        refresh_catalog();
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        self.timer.take_if(|(armed, _)| *armed == timer);
        let now = self.now();
        for id in self.panes.keys().copied().collect::<Vec<_>>() {
            if self.panes[&id].deadline().is_some_and(|deadline| deadline <= now) {
                self.read_transcript(id);
                self.look(id, false);
            }
        }
        self.arm_timer();
        Ok(())
    }
}

impl EventHandler for Detect {
    fn on_pane_opened(&mut self, pane: PaneId) -> Result {
        self.identify(pane, None);
        Ok(())
    }

    fn on_program_changed(&mut self, pane: PaneId, occupant: Occupant) -> Result {
        self.identify(pane, Some(occupant));
        Ok(())
    }

    fn on_pane_exited(&mut self, pane: PaneId, _: i32) -> Result {
        self.forget(pane);
        Ok(())
    }

    fn on_pane_closed(&mut self, pane: PaneId) -> Result {
        self.forget(pane);
        Ok(())
    }

    fn on_screen_changed(&mut self, pane: PaneId) -> Result {
        let now = self.now();
        if let Some(Pane { agent: Some(agent), .. }) = self.panes.get_mut(&pane) {
            agent.watch.note_drawing(now);
        }
        self.look(pane, true);
        Ok(())
    }

    fn on_osc(&mut self, pane: PaneId, code: u32, payload: &str) -> Result {
        let now = self.now();
        match self.panes.get_mut(&pane).and_then(|pane| pane.agent.as_mut()) {
            Some(agent) => {
                agent.watch.hear(&self.catalog, code, payload, now);
                self.look(pane, true);
            }
            // The sequence may be from a program that has since left, so ask what the present one has sent.
            None if announces_agent(code, payload) => self.identify(pane, None),
            None => {}
        }
        Ok(())
    }

    fn on_pane_reset(&mut self, id: PaneId) -> Result {
        if let Some(Pane { agent: Some(agent), .. }) = self.panes.get_mut(&id) {
            agent.watch.forget_declarations();
            self.look(id, true);
        }
        Ok(())
    }

    fn on_custom(&mut self, name: &str, data: &str, pane: Option<PaneId>, sender: Caller) -> Result {
        if name == shared::SERVICE && sender.is_plugin("agents") {
            refresh_catalog();
        }
        let Some(id) = pane.filter(|_| name == "agents.hook" && sender.is_plugin("agents")) else { return Ok(()) };
        let hook: Hook = serde_json::from_str(data)?;
        self.identify(id, None);
        let now = self.now();
        match self.panes.get_mut(&id) {
            Some(Pane { agent: Some(agent), .. }) => agent.watch.hear_hook(&hook, now),
            Some(pane) => pane.early_hook = Some((hook, now)),
            None => {}
        }
        self.look(id, true);
        Ok(())
    }

    fn on_lagged(&mut self, _: u64) -> Result {
        self.survey(true);
        Ok(())
    }
}

impl ServiceHandler for Detect {
    /// The answer to `detect.repeat` is sent as events, so that it keeps its order among later ones.
    fn on_call(&mut self, _: &str, _: Value, _: Caller) -> Result<Value> {
        for (&id, pane) in &mut self.panes {
            if let Some(agent) = &mut pane.agent {
                agent.told = None;
                agent.tell_conversation(id, pane.occupant);
            }
        }
        Ok(Value::Null)
    }
}

impl CommandHandler for Detect {
    fn on_run(&mut self, Invocation { run, json, .. }: Invocation, _: Caller) -> Result {
        let trial =
            async move { trial::serve(run, json, load_catalog).await.or_else(|error| commands::fail(run, &error)) };
        self.trials.retain(|_, trial| trial.is_running());
        self.trials.insert(run, Task::spawn(trial));
        Ok(())
    }

    fn on_cancel(&mut self, run: RunId) -> Result {
        self.trials.remove(&run);
        Ok(())
    }
}

impl Detect {
    fn now(&self) -> Millis {
        CLOCK_START + self.started.elapsed().as_millis() as Millis
    }

    /// Reports and subscriptions may have lapsed with a grant, so nothing from before is relied on.
    fn start_afresh(&mut self) {
        for (&id, pane) in &mut self.panes {
            pane.release(id, false);
        }
        for name in AGENT_EVENTS {
            expect_lapses(events::unsubscribe(name, None));
        }
        self.survey(false);
    }

    /// Looks at every pane. After a lag, also hears again what each has declared.
    fn survey(&mut self, has_lagged: bool) {
        let ids: Vec<_> = match workspace::list_panes().inspect_err(await_consent) {
            Ok(panes) => panes.iter().filter(|pane| pane.alive).map(|pane| pane.id).collect(),
            Err(_) => self.panes.keys().copied().collect(),
        };
        let gone: Vec<_> = self.panes.keys().copied().filter(|id| !ids.contains(id)).collect();
        gone.into_iter().for_each(|id| self.forget(id));
        for id in ids {
            let now = self.now();
            if has_lagged && let Some(Pane { agent: Some(agent), left_at, .. }) = self.panes.get_mut(&id) {
                hear_recent(&mut agent.watch, &self.catalog, id, *left_at, now);
            }
            self.identify_since(id, None, true);
        }
    }

    fn identify(&mut self, id: PaneId, named: Option<Occupant>) {
        self.identify_since(id, named, false);
    }

    /// Finds who is in the pane now. Without the `workspace` grant, only an event can name the occupant. With
    /// `is_late`, its start was missed.
    fn identify_since(&mut self, id: PaneId, named: Option<Occupant>, is_late: bool) {
        let now = self.now();
        let job = workspace::foreground(id).inspect_err(await_consent).ok();
        let known = self.panes.get(&id).map(|pane| pane.occupant);
        let Some(occupant) = job.as_ref().map(|job| job.occupant).or(named).or(known) else { return };
        if known != Some(occupant) {
            self.forget(id);
        } else if job.as_ref().is_some_and(|job| job.processes.is_empty()) {
            // A process has no arguments for a moment while it becomes another program.
            return;
        }
        let processes = job.iter().flat_map(|job| &job.processes);
        let (leader, processes) = (processes.clone().next().map(|leader| leader.pid), processes.map(Process::from));
        let found = self.catalog.identify(processes.clone());
        let pane = self.panes.entry(id).or_insert(Pane { occupant, agent: None, left_at: 0, early_hook: None });
        let former = pane.agent.as_ref().and_then(|agent| agent.watch.process());
        if former.is_some_and(|former| found.as_ref().is_none_or(|found| found.name != former.name)) {
            pane.release(id, true);
            pane.left_at = now;
        }
        if let Some(agent) = &mut pane.agent {
            agent.watch.reidentify(&self.catalog, found);
        } else {
            let mut watch = Watch::new(found);
            hear_recent(&mut watch, &self.catalog, id, pane.left_at, now);
            if watch.has_agent() {
                if let Some((hook, at)) = pane.early_hook.take().filter(|(_, at)| now < at + EARLY_HOOK_LIFE) {
                    watch.hear_hook(&hook, at);
                }
                let [screen, others @ ..] =
                    AGENT_EVENTS.map(|name| events::subscribe(name, Some(id)).inspect_err(await_consent));
                others.into_iter().for_each(expect_lapses);
                // A server that was replaced leaves the old instance's, which nothing might ever replace.
                expect_lapses(status::withdraw(id, Some(status::Source::Transcript)));
                let is_continued = |(pane, pid, trail): &mut (PaneId, u32, Trail)| {
                    (*pane, Some(*pid)) == (id, leader) && watch.process().is_some_and(|it| it.agent == trail.agent)
                };
                let trail = self.left.iter_mut().position(is_continued).and_then(|at| self.left.remove(at));
                pane.agent = Some(Agent {
                    watch,
                    is_followed: screen.is_ok(),
                    trail: trail.map(|(.., trail)| trail),
                    leader,
                    told: None,
                    has_draft: None,
                    line_break: None,
                });
            }
        }
        if let Some(Agent { watch, trail, .. }) = &mut pane.agent
            && let Some(kind) = watch
                .process()
                .map(|profile| profile.agent)
                .filter(|it| it.command.resume.is_some() || it.records.is_some())
        {
            let command = workspace::get_pane(id).map(|pane| pane.command).unwrap_or_default();
            let mut spellings = [Process { argv: &command, executable: "" }].into_iter().chain(processes);
            let trail = trail.get_or_insert_with(|| Trail::new(kind, is_late));
            trail.agent = kind;
            if let Some((program, arguments)) =
                spellings.find_map(|each| self.catalog.agents.launch_of(&kind.name, each))
            {
                trail.note_launch(program, arguments);
            }
        }
        self.look(id, true);
    }

    fn read_transcript(&mut self, id: PaneId) {
        let now = self.now();
        let others = self.panes.iter().filter(|(other, _)| **other != id);
        let taken = others.filter_map(|(_, pane)| pane.agent.as_ref()?.trail.as_ref()?.id.clone()).collect();
        if let Some(Pane { agent: Some(Agent { watch, trail: Some(trail), .. }), .. }) = self.panes.get_mut(&id)
            && trail.deadline().is_some_and(|deadline| deadline <= now)
        {
            trail.read(watch, now, || {
                Ok(Clues { cwd: workspace::get_pane(id)?.cwd, screen: from_host(pane_read::read_screen(id)?), taken })
            });
        }
    }

    /// Reads the agent's screen and sends whatever has changed. `has_stirred` is false if only time has passed.
    fn look(&mut self, id: PaneId, has_stirred: bool) {
        let now = self.now();
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let Some(agent) = &mut pane.agent else { return };
        let Agent { watch, is_followed, trail, has_draft, line_break, .. } = agent;
        if !watch.has_agent() {
            return pane.release(id, false);
        }
        if !*is_followed {
            watch.go_blind("detect may not follow this screen; grant it `events`");
        } else if watch.reads_screen() && (has_stirred || watch.deadline().is_some_and(|deadline| deadline <= now)) {
            match pane_read::read_screen(id).inspect_err(await_consent) {
                Ok(screen) => watch.look(from_host(screen), now),
                Err(error) => watch.go_blind(&format!("detect cannot read this screen: {error}")),
            }
        }
        if std::mem::replace(has_draft, watch.has_draft()) != *has_draft {
            expect_lapses(status::set_draft(id, pane.occupant, *has_draft));
        }
        // Reporting a draft a second time tells the host that the last Enter did not send it.
        if std::mem::replace(line_break, watch.line_break()) != *line_break && line_break.is_some() {
            expect_lapses(status::set_draft(id, pane.occupant, Some(true)));
        }
        let phase = watch.phase();
        for (source, report) in watch.updates(now) {
            let source = match source {
                Source::Declared => status::Source::Declared,
                Source::Transcript => status::Source::Transcript,
                Source::Screen => status::Source::Screen,
            };
            expect_lapses(match report {
                Some(report) => status::report(id, pane.occupant, &to_host(report, source)),
                None => status::withdraw(id, Some(source)),
            });
        }
        if let Some(trail) = trail.as_mut().filter(|_| has_stirred || watch.phase() != phase) {
            trail.stir(watch, now);
        }
        agent.tell_conversation(id, pane.occupant);
        self.arm_timer();
    }

    fn forget(&mut self, id: PaneId) {
        if let Some(mut pane) = self.panes.remove(&id) {
            if let Some((leader, trail)) = pane.agent.as_mut().and_then(|agent| agent.leader.zip(agent.trail.take())) {
                self.left.drain(..self.left.len().saturating_sub(MAX_LEFT - 1));
                self.left.push_back((id, leader, trail));
            }
            pane.release(id, false);
        }
    }

    /// A spinner keeps putting its deadline off, so a timer that will fire early is left to do so.
    fn arm_timer(&mut self) {
        let deadline = self.panes.values().filter_map(Pane::deadline).min();
        if let Some((armed, _)) = self.timer.take_if(|(_, due)| deadline.is_none_or(|deadline| deadline < *due)) {
            timer::cancel(armed);
        }
        if let (None, Some(deadline)) = (self.timer, deadline) {
            let delay = Duration::from_millis(deadline.saturating_sub(self.now()));
            expect_lapses(timer::after(delay).map(|armed| self.timer = Some((armed, deadline))));
        }
    }
}

impl Pane {
    fn deadline(&self) -> Option<Millis> {
        let Agent { watch, trail, .. } = self.agent.as_ref()?;
        watch.deadline().into_iter().chain(trail.as_ref().and_then(Trail::deadline)).min()
    }

    /// With `has_left`, the agent has gone from a job that goes on, so there is nothing to resume.
    fn release(&mut self, id: PaneId, has_left: bool) {
        if let Some(agent) = self.agent.take() {
            if agent.told.is_some() && has_left {
                expect_lapses(status::set_resume(id, self.occupant, &[], None));
            }
            expect_lapses(status::withdraw(id, None));
            AGENT_EVENTS.into_iter().for_each(|name| expect_lapses(events::unsubscribe(name, Some(id))));
        }
    }
}

impl Agent {
    /// Tells the host how to resume it, and other plugins which conversation it has open.
    fn tell_conversation(&mut self, pane: PaneId, occupant: Occupant) {
        let Some(trail @ Trail { agent, launch: Some((_, line)), .. }) = &self.trail else { return };
        let Some(command) = trail.comeback().filter(|command| self.told.as_ref() != Some(command)) else { return };
        expect_lapses(status::set_resume(pane, occupant, &command, None));
        self.told = Some(command);
        if let Some(id) = trail.conversation() {
            let news = json!({ "agent": agent.name, "id": id, "flags": line.flags, "occupant": occupant });
            expect_lapses(events::emit("detect.conversation", &news, Some(pane)));
        }
    }
}

fn refresh_catalog() {
    task::spawn(async { if shared::refresh().await? { Detect::with(Detect::on_config_changed) } else { Ok(()) } });
}

fn load_catalog() -> Catalog {
    let files = config::files();
    let (catalog, problems) = Catalog::load(files.iter().map(|file| (file.path.as_str(), file.text.as_str())));
    let problem = (!problems.is_empty()).then(|| format!("{}. Ignored until it is mended.", problems.join("; ")));
    lockpane_sdk::set_problem(problem.as_deref());
    catalog
}

fn hear_recent(watch: &mut Watch, catalog: &Catalog, id: PaneId, since: Millis, now: Millis) {
    let recent = pane_read::recent_osc(id).unwrap_or_default();
    let timed = recent.iter().map(|osc| (osc.code, osc.payload.as_str(), now.saturating_sub(osc.age_milliseconds)));
    watch.catch_up(catalog, timed.filter(|&(_, _, at)| at >= since));
}

/// Grants are revoked and panes close at any time, and an event follows either. Anything else is worth a log line.
fn expect_lapses(result: Result) {
    if let Err(error @ (Error::Invalid(_) | Error::Limit(_) | Error::Failed(_))) = result.inspect_err(await_consent) {
        lockpane_sdk::warn!("{error}");
    }
}

/// If the person is being asked about a call, looks at everything again after their yes.
pub fn await_consent(error: &Error) {
    if let Error::Pending(request) = error {
        let consent = task::consent(*request);
        task::spawn(async {
            if consent.await.is_ok() {
                Detect::with(|detect| detect.survey(false));
            }
            Ok(())
        });
    }
}

fn from_host(screen: pane_read::Screen) -> Screen {
    let pane_read::Screen { rows, title, cols, cursor_row, cursor_col, cursor_visible, .. } = screen;
    Screen { rows, title, cols, cursor_row, cursor_col, cursor_visible }
}

fn to_host(Report { agent, state, summary, evidence }: Report, source: status::Source) -> status::AgentReport {
    let state = match state {
        State::Working => status::State::Working,
        State::NeedsApproval => status::State::NeedsApproval,
        State::NeedsInput => status::State::NeedsInput,
        State::Done => status::State::Done,
        State::Idle => status::State::Idle,
        State::Error => status::State::Error,
        State::Unknown => status::State::Unknown,
    };
    status::AgentReport { agent, state, source, summary, evidence, fresh_for_milliseconds: None }
}
