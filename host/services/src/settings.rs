//! What the server itself tells the session and asks of it: its config, its problems and its size.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::Result;
use lockpane_gate::{MachinePolicy, Record};
use lockpane_session::{Notice, Problems};
use lockpane_system::config::{Config, Paths};
use lockpane_term::Size;

use crate::background::Lane;
use crate::broker::Broker;
use crate::{Shared, audit};

/// Inspecting the audit log takes microseconds, unless its disk has stalled or its lock is held.
const INSPECTION_PATIENCE: Duration = Duration::from_millis(250);

pub struct Settings<'a>(pub(crate) &'a mut Broker);

impl<'a> Settings<'a> {
    pub fn session_name(self) -> &'a str {
        self.0.session.name()
    }

    pub fn paths(self) -> &'a Paths {
        self.0.session.paths()
    }

    pub fn config(self) -> &'a Arc<Config> {
        self.0.session.config()
    }

    pub fn machine_policy(self) -> &'a Arc<MachinePolicy> {
        &self.0.gate.rights.machine_policy
    }

    pub fn problems(self) -> &'a Problems {
        self.0.session.problems()
    }

    /// Returns how many panes and attached clients there are.
    pub fn counts(&self) -> (usize, usize) {
        (self.0.session.panes().len(), self.0.session.attached_views().count())
    }

    pub fn has_begun(&self) -> bool {
        self.0.session.has_begun()
    }

    /// Sets the room that tabs have until a client attaches. Only a session with no panes yet takes it.
    pub fn size_new_session(&mut self, size: Size) -> Result<()> {
        self.0.session.size_if_new(size)
    }

    /// Shows a notice in the host's own voice.
    pub fn tell_person(&mut self, text: &str) {
        self.0.session.notify(Notice::new(text));
    }

    /// Raises, replaces or withdraws a problem, which the status line shows until it is fixed.
    pub fn set_problem(&mut self, key: &str, problem: Option<&str>) {
        self.0.session.set_problem(key, problem);
    }

    /// Records a right that was changed in a file.
    pub fn record_edit(&mut self, file: &str, change: &str) {
        audit::note_edit(self.0, file, change);
    }

    pub fn set_config(&mut self, config: Arc<Config>) {
        if config.gate.panes != self.0.gate.rights.panes && self.has_begun() {
            let rights = config.gate.panes.iter().map(|(capability, mode)| format!("{capability} is {mode}"));
            self.record_edit("config.toml", &format!("panes: [{}]", rights.collect::<Vec<_>>().join(", ")));
        }
        if config.gate.panes != self.0.gate.rights.panes {
            self.0.gate.rights_changed();
        }
        self.0.session.set_config(config);
        self.tell_gate_of_config();
    }

    pub(crate) fn tell_gate_of_config(&mut self) {
        let (config, rights) = (&self.0.session.config().gate, &mut self.0.gate.rights);
        (rights.panes, rights.time_to_answer) = (config.panes.clone(), Duration::from_secs(config.approval_seconds));
        self.0.gate.request_advance();
    }

    pub fn set_machine_policy(&mut self, policy: MachinePolicy) {
        if policy == *self.0.gate.rights.machine_policy {
            return;
        }
        if self.has_begun() {
            let summary = Some(policy.summary().join("; ")).filter(|summary| !summary.is_empty());
            self.0.gate.record(Record::noted("machine-policy", summary.as_deref().unwrap_or("no restrictions")));
        }
        self.set_problem("machine-policy", policy.why_closed().as_deref());
        self.0.gate.rights.machine_policy = policy.into();
        self.0.session.set_machine_policy(self.0.gate.rights.machine_policy.clone());
        self.0.gate.rights_changed();
        self.show_forbidden_agents();
    }

    /// An agent that was typed into a shell cannot be stopped, only pointed out.
    pub(crate) fn show_forbidden_agents(&mut self) {
        let (policy, session) = (&self.0.gate.rights.machine_policy, &self.0.session);
        let is_restricting = **policy != MachinePolicy::default() && policy.why_closed().is_none();
        let found = session.panes().take_while(|_| is_restricting).find_map(|pane| {
            let why = pane.status.reports().iter().find_map(|filed| policy.why_not_agent(&filed.report.agent))?;
            Some(format!("pane {} runs a forbidden agent: {why}", pane.id))
        });
        if let Some(problem) = found.as_ref().filter(|problem| session.problems().all().all(|shown| shown != *problem))
        {
            self.0.gate.record_once(Record::noted("forbidden-agent", problem), Instant::now());
        }
        self.set_problem("machine-agent", found.as_deref());
    }
}

impl Shared {
    /// Finds out whether the audit log has been damaged. This blocks for a moment.
    pub fn inspect_audit_log(&self) {
        let file = self.with(|core| core.broker.audit.file.clone());
        self.0.background.run(Lane::Records, move |shared| file.inspect(shared));
        self.0.background.drain(Lane::Records, INSPECTION_PATIENCE);
    }
}
