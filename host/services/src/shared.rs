//! The gate behind its lock, and the server's own traffic with the session: output, exits, time and config.
//!
//! Invariant: whenever the lock is released, every event has been delivered and every request has moved as far as
//! it can. Nobody holds it while waiting for anything.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Gate, Mail};
use lockpane_session::{EventKind, Notice, PaneId, Pty};
use lockpane_system::config::{Config, Paths};

#[derive(Clone)]
pub struct Shared(Arc<Inner>);

struct Inner {
    gate: Mutex<Gate>,
    chores_waiting: Notify,
}

/// What the server's main task has to do next.
pub struct Chores {
    /// Terminals to start reading.
    pub terminals: Vec<(PaneId, Arc<Pty>)>,
    /// When to ask again, if nothing happens before.
    pub deadline: Option<Instant>,
    /// The last pane has closed.
    pub is_over: bool,
    /// Until then, panes that have closed may turn out to have been ended by a shutdown.
    pub undecided_until: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Pending {
    terminals: Vec<(PaneId, Arc<Pty>)>,
    /// The deadline that the main task is sleeping until.
    armed: Option<Instant>,
}

impl Shared {
    pub fn new(gate: Gate) -> Self {
        Self(Arc::new(Inner { gate: Mutex::new(gate), chores_waiting: Notify::new() }))
    }

    /// Must not be nested.
    pub fn with<T>(&self, call: impl FnOnce(&mut Gate) -> T) -> T {
        let mut gate = self.0.gate.lock();
        let result = call(&mut gate);
        gate.settle();
        gate.keep();
        let is_sooner = gate.next_deadline().is_some_and(|next| gate.chores.armed.is_none_or(|armed| next < armed));
        if is_sooner || !gate.chores.terminals.is_empty() || gate.is_over() {
            self.0.chores_waiting.notify_one();
        }
        result
    }

    pub async fn chores_waiting(&self) {
        self.0.chores_waiting.notified().await;
    }

    /// Does whatever has fallen due.
    pub fn take_chores(&self) -> Chores {
        let (mut gate, now) = (self.0.gate.lock(), Instant::now());
        gate.session.tick(now);
        gate.requests.stirred |= gate.requests.next_deadline().is_some_and(|deadline| deadline <= now);
        gate.settle();
        gate.keep();
        gate.chores.armed = gate.next_deadline();
        Chores {
            terminals: std::mem::take(&mut gate.chores.terminals),
            deadline: gate.chores.armed,
            is_over: gate.is_over(),
            undecided_until: gate.session.frozen_until(),
        }
    }
}

impl Gate {
    pub fn session_name(&self) -> &str {
        self.session.name()
    }

    pub fn paths(&self) -> &Paths {
        self.session.paths()
    }

    pub fn config(&self) -> &Arc<Config> {
        self.session.config()
    }

    pub fn set_config(&mut self, config: Config) {
        if config.gate.panes != self.config().gate.panes && self.session.has_begun() {
            let rights = config.gate.panes.iter().map(|(capability, mode)| format!("{capability} is {mode}"));
            self.audit_edit("config.toml", &format!("panes: [{}]", rights.collect::<Vec<_>>().join(", ")));
        }
        self.session.set_config(config);
        self.requests.stirred = true;
    }

    /// How many panes and attached clients there are.
    pub fn census(&self) -> (usize, usize) {
        (self.session.panes().count(), self.session.attached_views().count())
    }

    pub fn has_begun(&self) -> bool {
        self.session.has_begun()
    }

    /// A notice in the host's own voice.
    pub fn tell_person(&mut self, text: &str) {
        self.session.notify(Notice::new(text));
    }

    /// Raises, replaces or withdraws something that the status line shows until it is mended.
    pub fn set_problem(&mut self, key: &str, problem: Option<&str>) {
        self.session.set_problem(key, problem);
    }

    pub fn problems(&self) -> Vec<String> {
        self.session.problems().map(str::to_owned).collect()
    }

    /// A program's output. Returns how much was taken; see `Session::feed`.
    pub fn feed(&mut self, pane: PaneId, pty: &Arc<Pty>, bytes: &[u8]) -> usize {
        // Holding the terminal is what entitles the reader to speak for the pane.
        if self.session.is_ending(pane, pty).is_none() {
            return bytes.len();
        }
        self.judge_block_queries(pane);
        self.session.feed(pane, bytes)
    }

    /// Writes input that was waiting. Returns whether some still is and whether the program has ended, or `None`
    /// once the pane has let go of this terminal.
    pub fn tend(&mut self, pane: PaneId, pty: &Arc<Pty>) -> Option<(bool, bool)> {
        let is_ending = self.session.is_ending(pane, pty)?;
        Some((self.session.flush_input(pane), is_ending))
    }

    pub fn note_exit(&mut self, pid: u32, code: i32) {
        self.session.note_exit(pid, code);
    }

    /// The ended program's last output has been read.
    pub fn finish_exit(&mut self, pane: PaneId) {
        self.session.finish_exit(pane);
    }

    pub(super) fn settle(&mut self) {
        loop {
            let outbox = self.session.take_outbox();
            self.chores.terminals.extend(outbox.terminals);
            for (plugin, pane, input) in outbox.panel_input {
                self.plugins.get(&plugin).map(|plugin| plugin.mailbox.post(Mail::Panel(pane, input)));
            }
            let was_quiet = outbox.events.is_empty();
            for event in outbox.events {
                if matches!(event.kind, EventKind::ProgramChanged { .. } | EventKind::PaneClosed) {
                    self.requests.stirred = true;
                    self.prune_answers();
                }
                if matches!(event.kind, EventKind::AgentChanged { .. } | EventKind::PaneClosed) {
                    self.show_forbidden_agents();
                }
                if let (EventKind::CommandFinished { .. }, Some(pane)) = (&event.kind, &event.pane) {
                    self.lapse_cards(pane.id);
                }
                self.publish(event, None);
            }
            if self.requests.stirred {
                self.end_lapsed_processes();
                self.advance_requests(Instant::now());
                self.advance_questions();
                self.advance_cards();
            } else if was_quiet {
                return;
            }
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        [self.session.next_deadline(), self.requests.next_deadline()].into_iter().flatten().min()
    }

    fn is_over(&self) -> bool {
        self.session.has_begun() && self.session.is_empty()
    }
}
