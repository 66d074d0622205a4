//! Holds the services, lends each one the broker, and tells them what has happened in the session.

use std::sync::Arc;
use std::time::Instant;

use lockpane_gate::{Caller, Gate, Person};
use lockpane_session::{Event, EventKind, Outbox, PaneId, Pty, Session};

use crate::approvals::{AnswersFile, Approvals};
use crate::audit::Audit;
use crate::background::{Background, Lane};
use crate::broker::Broker;
use crate::calls::{self, Calls};
use crate::cards::{self, Cards};
use crate::commands::{self, Commands};
use crate::events::turns::Turns;
use crate::events::{self, Events};
use crate::input::{self, Input};
use crate::journal::{self, Journal};
use crate::panes::control::Control;
use crate::panes::direct_keys::{self, DirectKeys};
use crate::panes::listing::Listing;
use crate::panes::panels::Panels;
use crate::panes::read::Reading;
use crate::panes::status::{self, Status};
use crate::panes::terminals::Terminals;
use crate::plugins::Plugins;
use crate::plugins::processes::{self, Processes};
use crate::plugins::secrets::{self, Secrets};
use crate::plugins::suggestions::{self, Suggestions};
use crate::policy::Policy;
use crate::policy::checks::Checks;
use crate::policy::needed_folders::NeededFolders;
use crate::questions::{self, Questions};
use crate::settings::Settings;
use crate::{Mail, effects, snapshots};

pub struct Core {
    pub(crate) broker: Broker,
    /// The server has yet to start reading these.
    pub(crate) terminals: Vec<(PaneId, Arc<Pty>)>,
    pub(crate) needed_folders: Arc<NeededFolders>,
    pub(crate) snapshots: Arc<snapshots::State>,
    answers_file: Arc<AnswersFile>,
    calls: calls::State,
    cards: cards::State,
    commands: commands::State,
    detectors: Vec<String>,
    direct_keys: direct_keys::State,
    events: events::State,
    input: input::State,
    journal: journal::State,
    notices: status::Notices,
    processes: processes::State,
    questions: questions::State,
    secrets: secrets::State,
    suggestions: suggestions::State,
    turns: Turns,
}

impl Core {
    pub(crate) fn new(session: Session, background: Background) -> Self {
        let (audit, answers_file) =
            (Audit::new(session.paths(), session.name()), AnswersFile::new(session.paths()).into());
        let (gate, (mailboxes, pending)) = (Gate::default(), Default::default());
        let snapshots = snapshots::State::new(&session).into();
        let broker = Broker { gate, session, audit, background, mailboxes, pending, starts: 0 };
        let (terminals, cards, commands, detectors, events, input, journal) = Default::default();
        let (notices, processes, questions, suggestions, turns) = Default::default();
        let mut core = Self {
            broker,
            terminals,
            needed_folders: Arc::default(),
            snapshots,
            answers_file,
            calls: calls::State::default(),
            cards,
            commands,
            detectors,
            direct_keys: Default::default(),
            events,
            input,
            journal,
            notices,
            processes,
            questions,
            secrets: Default::default(),
            suggestions,
            turns,
        };
        core.settings().tell_gate_of_config();
        core
    }

    /// The person's own actions are never judged, so the interface works on the session directly.
    pub fn lend(&mut self, _: &Person) -> &mut Session {
        &mut self.broker.session
    }

    pub(crate) fn session(&self) -> &Session {
        &self.broker.session
    }

    pub fn approvals(&mut self) -> Approvals<'_> {
        Approvals { broker: &mut self.broker, file: &self.answers_file }
    }

    pub fn calls(&mut self) -> Calls<'_> {
        Calls { broker: &mut self.broker, state: &mut self.calls }
    }

    pub fn cards(&mut self) -> Cards<'_> {
        Cards { broker: &mut self.broker, state: &mut self.cards, notices: &mut self.notices }
    }

    pub fn checks(&mut self) -> Checks<'_> {
        Checks(&mut self.broker)
    }

    pub fn commands(&mut self) -> Commands<'_> {
        Commands { broker: &mut self.broker, state: &mut self.commands }
    }

    pub fn control(&mut self) -> Control<'_> {
        Control(&mut self.broker)
    }

    pub fn direct_keys(&mut self) -> DirectKeys<'_> {
        DirectKeys { broker: &mut self.broker, state: &mut self.direct_keys }
    }

    /// Whatever has happened already is delivered first, so that it cannot reach a listener that was not there.
    pub fn events(&mut self) -> Events<'_> {
        self.settle();
        self.event_stream()
    }

    pub(crate) fn event_stream(&mut self) -> Events<'_> {
        Events { broker: &mut self.broker, state: &mut self.events }
    }

    pub fn input(&mut self) -> Input<'_> {
        Input { broker: &mut self.broker, state: &mut self.input }
    }

    pub fn journal(&mut self) -> Journal<'_> {
        Journal { broker: &mut self.broker, state: &mut self.journal, events: &mut self.events }
    }

    pub fn listing(&mut self) -> Listing<'_> {
        Listing(&mut self.broker)
    }

    pub fn panels(&mut self) -> Panels<'_> {
        Panels(&mut self.broker)
    }

    pub fn plugins(&mut self) -> Plugins<'_> {
        Plugins(self)
    }

    pub fn policy(&mut self) -> Policy<'_> {
        Policy(&mut self.broker)
    }

    pub fn processes(&mut self) -> Processes<'_> {
        Processes { broker: &mut self.broker, state: &mut self.processes }
    }

    pub fn questions(&mut self) -> Questions<'_> {
        Questions { broker: &mut self.broker, state: &mut self.questions }
    }

    pub fn reading(&mut self) -> Reading<'_> {
        Reading(&mut self.broker)
    }

    pub fn secrets(&mut self) -> Secrets<'_> {
        Secrets { broker: &mut self.broker, state: &mut self.secrets }
    }

    pub fn settings(&mut self) -> Settings<'_> {
        Settings(&mut self.broker)
    }

    pub fn status(&mut self) -> Status<'_> {
        Status { broker: &mut self.broker, notices: &mut self.notices, detectors: &mut self.detectors }
    }

    pub fn suggestions(&mut self) -> Suggestions<'_> {
        Suggestions { broker: &mut self.broker, state: &mut self.suggestions }
    }

    pub fn terminals(&mut self) -> Terminals<'_> {
        Terminals(&mut self.broker)
    }

    pub(crate) fn turns(&mut self) -> &mut Turns {
        &mut self.turns
    }

    /// A connection has closed, or a plugin's instance has ended. Whatever it was waiting for is withdrawn.
    pub fn hang_up(&mut self, caller: &Caller) {
        self.broker.gate.hang_up(caller);
        self.event_stream().stop_listening(caller);
        self.commands().cancel_runs_of(caller);
    }

    pub(crate) fn tick(&mut self) {
        let now = Instant::now();
        self.broker.session.panes_mut().tick(now);
        if self.broker.gate.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.broker.gate.request_advance();
        }
        self.settle();
    }

    pub(crate) fn next_deadline(&mut self) -> Option<Instant> {
        [self.broker.session.panes_mut().next_deadline(), self.broker.gate.next_deadline()].into_iter().flatten().min()
    }

    pub(crate) fn is_over(&self) -> bool {
        self.session().has_begun() && self.has_no_panes()
    }

    /// A pane that is being started counts as one.
    pub fn has_no_panes(&self) -> bool {
        self.broker.has_no_panes()
    }

    /// Repeats until neither the session nor the gate has any work left.
    pub(crate) fn settle(&mut self) {
        loop {
            let had_events = self.empty_outbox();
            let needs_advance = self.broker.gate.take_needs_advance();
            if needs_advance {
                self.processes().end_lapsed();
                effects::advance_requests(self);
                self.questions().end_lapsed();
                self.calls().end_lapsed();
                self.cards().end_lapsed();
                self.secrets().end_lapsed();
            }
            if !(effects::apply(self) | had_events | needs_advance) {
                return;
            }
        }
    }

    /// Returns whether there were any events.
    fn empty_outbox(&mut self) -> bool {
        let Outbox { events, panel_input, terminals, released, folders } = self.broker.session.take_outbox();
        self.terminals.extend(terminals);
        for (plugin, pane, input) in panel_input {
            self.broker.post(&plugin, Mail::Panel(pane, input));
        }
        for program in released {
            let launcher = self.session().launcher().clone();
            self.broker.background.run(Lane::Programs, move |_| launcher.release(program));
        }
        for (pane, reported) in folders {
            self.broker.background.run(Lane::Pool, move |shared| {
                let real = reported.canonicalize().unwrap_or_else(|_| reported.clone());
                shared.with(|core| core.broker.session.panes_mut().folder_resolved(pane, reported, real));
            });
        }
        let had_events = !events.is_empty();
        events.into_iter().for_each(|event| self.follow(event));
        had_events
    }

    fn follow(&mut self, event: Event) {
        if matches!(event.kind, EventKind::ProgramChanged { .. } | EventKind::PaneClosed) {
            self.broker.gate.request_advance();
            self.broker.gate.rights.answers.prune(&*self.broker.session);
        }
        if matches!(event.kind, EventKind::AgentChanged { .. } | EventKind::PaneClosed) {
            self.settings().show_forbidden_agents();
        }
        if let Some(pane) = &event.pane {
            self.turns.log(pane.id, &event.kind);
            if let EventKind::CommandFinished { .. } = event.kind {
                self.cards().lapse(pane.id);
            }
        }
        self.event_stream().publish(event, None);
    }
}
