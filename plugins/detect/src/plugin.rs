//! Connects the engine to the host.
//!
//! Invariant: screens are followed only in panes that hold an agent, and a timer is set only while some agent's state
//! can change by time alone. A call that is denied costs that one kind of evidence.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lockpane_sdk::timer::Timer;
use lockpane_sdk::{Error, EventHandler, Occupant, PaneId, Plugin, Result, Ticket};
use lockpane_sdk::{config, events, pane_read, status, timer, workspace};

use crate::declared::announces_agent;
use crate::{Catalog, Millis, Process, Report, Screen, Source, State, Watch};

/// Heard only from agents' panes: any pane can send these by the thousand.
const AGENT_EVENTS: [&str; 4] = ["pane.screen", "pane.reset", "osc.9", "osc.133"];

/// The clock starts here, so that a sequence from before the plugin started has a time on it.
const CLOCK_START: Millis = 1 << 40;

pub struct Detect {
    catalog: Catalog,
    panes: BTreeMap<PaneId, Pane>,
    started: Instant,
    timer: Option<(Timer, Millis)>,
}

struct Pane {
    occupant: Occupant,
    agent: Option<Agent>,
    /// When an agent last left this job. What was declared before then went with it.
    left_at: Millis,
}

struct Agent {
    watch: Watch,
    /// Whether the host says when the screen changes. If not, a reading would soon be wrong.
    is_followed: bool,
}

impl Plugin for Detect {
    fn start() -> Self {
        let mut detect = Self { catalog: load_catalog(), panes: BTreeMap::new(), started: Instant::now(), timer: None };
        detect.start_afresh();
        detect
    }

    fn on_config_changed(&mut self) -> Result {
        self.catalog = load_catalog();
        self.survey(false);
        Ok(())
    }

    fn on_grants_changed(&mut self) -> Result {
        self.start_afresh();
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        self.timer.take_if(|(armed, _)| *armed == timer);
        let now = self.now();
        for id in self.panes.keys().copied().collect::<Vec<_>>() {
            if self.panes[&id].deadline().is_some_and(|deadline| deadline <= now) {
                self.look(id);
            }
        }
        self.arm_timer();
        Ok(())
    }

    /// The only tickets are for calls that the person was asked about.
    fn on_outcome(&mut self, _: Ticket, outcome: Result<String>) -> Result {
        outcome.map(|_| self.survey(false))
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
        self.look(pane);
        Ok(())
    }

    fn on_osc(&mut self, pane: PaneId, code: u32, payload: &str) -> Result {
        let now = self.now();
        match self.panes.get_mut(&pane).and_then(|pane| pane.agent.as_mut()) {
            Some(agent) => {
                agent.watch.hear(&self.catalog, code, payload, now);
                self.look(pane);
            }
            // The sequence may be from a program that has since left, so ask what the present one has sent.
            None if announces_agent(code, payload) => self.identify(pane, None),
            None => {}
        }
        Ok(())
    }

    fn on_other(&mut self, name: &str, _: &str, pane: Option<PaneId>) -> Result {
        if let ("pane.reset", Some(id)) = (name, pane)
            && let Some(Pane { agent: Some(agent), .. }) = self.panes.get_mut(&id)
        {
            agent.watch.forget_declarations();
            self.look(id);
        }
        Ok(())
    }

    fn on_lagged(&mut self, _: u64) -> Result {
        self.survey(true);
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
            pane.release(id);
        }
        for name in AGENT_EVENTS {
            expect_lapses(events::unsubscribe(name, None));
        }
        self.survey(false);
    }

    /// Looks at every pane. After a lag, also hears again what each has declared.
    fn survey(&mut self, has_lagged: bool) {
        let ids: Vec<_> = match workspace::list_panes() {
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
            self.identify(id, None);
        }
    }

    /// Finds who is in the pane now. Without the `workspace` grant, only an event can name the occupant.
    fn identify(&mut self, id: PaneId, named: Option<Occupant>) {
        let now = self.now();
        let job = workspace::foreground(id).ok();
        let known = self.panes.get(&id).map(|pane| pane.occupant);
        let Some(occupant) = job.as_ref().map(|job| job.occupant).or(named).or(known) else { return };
        if known != Some(occupant) {
            self.forget(id);
        }
        let processes = job.iter().flat_map(|job| &job.processes);
        let found =
            self.catalog.identify(processes.map(|each| Process { argv: &each.argv, executable: &each.executable }));
        let pane = self.panes.entry(id).or_insert(Pane { occupant, agent: None, left_at: 0 });
        let former = pane.agent.as_ref().and_then(|agent| agent.watch.process());
        if former.is_some_and(|former| found.as_ref().is_none_or(|found| found.name != former.name)) {
            pane.release(id);
            pane.left_at = now;
        }
        if let Some(agent) = &mut pane.agent {
            agent.watch.reidentify(&self.catalog, found);
        } else {
            let mut watch = Watch::new(found);
            hear_recent(&mut watch, &self.catalog, id, pane.left_at, now);
            if watch.has_agent() {
                let [screen, others @ ..] = AGENT_EVENTS.map(|name| events::subscribe(name, Some(id)));
                others.into_iter().for_each(expect_lapses);
                pane.agent = Some(Agent { watch, is_followed: screen.is_ok() });
            }
        }
        self.look(id);
    }

    /// Reads the agent's screen and sends whatever has changed.
    fn look(&mut self, id: PaneId) {
        let now = self.now();
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let Some(Agent { watch, is_followed }) = &mut pane.agent else { return };
        if !watch.has_agent() {
            return pane.release(id);
        }
        if !*is_followed {
            watch.go_blind("detect may not follow this screen; grant it `events`");
        } else if watch.reads_screen() {
            match pane_read::read_screen(id) {
                Ok(screen) => watch.look(from_host(screen), now),
                Err(error) => watch.go_blind(&format!("detect cannot read this screen: {error}")),
            }
        }
        for (source, report) in watch.updates(now) {
            let source = match source {
                Source::Declared => status::Source::Declared,
                Source::Screen => status::Source::Screen,
            };
            expect_lapses(match report {
                Some(report) => status::report(id, pane.occupant, &to_host(report, source)),
                None => status::withdraw(id, Some(source)),
            });
        }
        self.arm_timer();
    }

    fn forget(&mut self, id: PaneId) {
        if let Some(mut pane) = self.panes.remove(&id) {
            pane.release(id);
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
        self.agent.as_ref()?.watch.deadline()
    }

    fn release(&mut self, id: PaneId) {
        if self.agent.take().is_some() {
            expect_lapses(status::withdraw(id, None));
            AGENT_EVENTS.into_iter().for_each(|name| expect_lapses(events::unsubscribe(name, Some(id))));
        }
    }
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
    if let Err(error @ (Error::Invalid(_) | Error::Limit(_) | Error::Failed(_))) = result {
        lockpane_sdk::warn!("{error}");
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
