//! The `process` capability: which commands a grant stands for, and ending the programs that it no longer covers.
//!
//! Invariant: a program lasts no longer than its plugin's instance, a grant that covers it, or the session.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use super::place::Place;
use super::requests::Draft;
use super::tokens::Lent;
use super::{Actor, Caller, Capability, Gate, Need, Outcome, Refusal, Ticket};
use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_session::{Group, Piped};
use lockpane_system::log::Trace;
use lockpane_system::os::Kinship;

/// By ticket, from the request until the program has ended.
#[derive(Default)]
pub(super) struct Processes(pub BTreeMap<u64, Started>);

pub(super) struct Started {
    trace: Trace,
    pub plugin: Caller,
    command: Vec<String>,
    pub group: Group,
    pub lent: Vec<Lent>,
}

/// Once the ticket succeeds, `group.spawn(command)` may go ahead. It refuses if the grant has gone in between.
pub struct ProcessPermit {
    pub ticket: Ticket,
    pub command: Command,
    pub group: Group,
}

impl Gate {
    pub fn start_process(&mut self, actor: &Actor, program: Piped) -> Result<ProcessPermit, Refusal> {
        let assignments = program.env.iter().map(|(name, value)| format!("{name}={}", shell_words::quote(value)));
        let line = assignments.chain([shell_words::join(&program.command)]).collect::<Vec<_>>().join(" ");
        let Some(name) = self.name_covering(&actor.caller, &program.command) else {
            let why = self.why_uncovered(&actor.caller, &program.command);
            return Err(self.refuse(actor, "process", &line, why).into());
        };
        if let Some(why) = self.machine_policy().why_not_launch(&program.command) {
            return Err(self.refuse(actor, "process", &line, why).into());
        }
        let command = self.session.prepare_piped(&program)?;
        let mut draft = Draft::new("process", &line, vec![Need::Named(Capability::Process, name)]);
        let place = match actor.for_caller {
            Some(_) => Place::of(&self.session, actor, None, &program.cwd),
            None => Place::at(&program.cwd),
        };
        let mut case = self.command_case(actor, line, &place, None);
        let agreed = actor.for_caller.as_ref().is_some_and(Caller::has_persons_agreement);
        case.context.extend([("plugin".into(), actor.plugin().into()), ("person_agreed".into(), agreed.into())]);
        case.context.insert("vouched".into(), self.is_vouched(actor, Capability::Process, &program.command).into());
        draft.cases.push(case);
        draft.ask_because = self.is_confined(actor).then(|| "the pane is confined, and this would run outside".into());
        draft.repeats = actor.for_caller.is_none();
        let (ticket, group) = (self.submit(actor, draft, |_| Ok(Value::Null))?, Group::default());
        let started = Started {
            plugin: actor.caller.clone(),
            command: program.command,
            group: group.clone(),
            lent: Vec::new(),
            trace: Trace::current(),
        };
        self.processes.0.insert(ticket.id, started);
        Ok(ProcessPermit { ticket, command, group })
    }

    pub(super) fn why_uncovered(&self, caller: &Caller, command: &[String]) -> String {
        let plugin = caller.subject().id();
        let why = match self.granted_scope(caller, Capability::Process) {
            Some(scope) => {
                let (wanted, names) = (label(&shell_words::join(command), 200), scope.names.join(", "));
                format!("`{wanted}` is outside {plugin}'s process grant, which covers {names}")
            }
            None => format!("{plugin} has no process grant; give it with `lockpane plugin grant {plugin} process`"),
        };
        self.machine_policy().why_not_capability(Capability::Process).unwrap_or(why)
    }

    /// For a call that starts nothing, so that a grant set to `ask` is enough.
    pub fn admit_any_process(&mut self, plugin: &Caller) -> Result<(), Refusal> {
        match self.granted_scope(plugin, Capability::Process) {
            Some(_) => Ok(()),
            None => self.admit(&plugin.into(), Need::Any(Capability::Process)),
        }
    }

    /// For a call about a program that the plugin has already asked for.
    pub fn admit_process(&mut self, plugin: &Caller, id: u64) -> Result<(), Refusal> {
        self.admit_any_process(plugin)?;
        match self.processes.0.get(&id).filter(|started| started.plugin == *plugin && !started.group.is_over()) {
            Some(_) => Ok(()),
            None => Err(Error::not_found(format!("process {id} has ended, or is not this plugin's")).into()),
        }
    }

    /// What the program and its descendants call for from now on belongs to the present trace.
    pub fn admit_process_input(&mut self, plugin: &Caller, id: u64) -> Result<(), Refusal> {
        self.admit_process(plugin, id)?;
        self.processes.0.entry(id).and_modify(|started| started.trace = Trace::current());
        Ok(())
    }

    pub(super) fn trace_of_process(&self, id: u64) -> Trace {
        self.processes.0.get(&id).map_or(Trace::NONE, |started| started.trace)
    }

    pub fn kill_process(&mut self, plugin: &Caller, id: u64) -> Result<(), Refusal> {
        self.admit_process(plugin, id)?;
        self.stop_process(id, "it was stopped before it started");
        Ok(())
    }

    /// The program that a process descends from, given its ancestry.
    pub(super) fn process_above(&self, chain: &[Kinship]) -> Option<u64> {
        let is_above = |leader: u32| chain.iter().any(|kin| kin.pid == leader || kin.group == leader);
        self.processes.0.iter().find(|(_, started)| started.group.leader().is_some_and(is_above)).map(|(&id, _)| id)
    }

    pub(super) fn end_lapsed_processes(&mut self) {
        if self.session.has_begun() && self.session.is_empty() {
            // The server is about to exit, and would not see a grace out.
            self.processes.0.values().for_each(|started| started.group.kill());
        }
        self.processes.0.retain(|_, started| !started.group.is_over());
        let has_lapsed = |started: &Started| {
            started.plugin.is_gone() || self.name_covering(&started.plugin, &started.command).is_none()
        };
        let lapsed = self.processes.0.iter().filter(|(_, started)| has_lapsed(started)).map(|(&id, _)| id);
        for id in lapsed.collect::<Vec<_>>() {
            self.stop_process(id, "its plugin's process grant no longer covers it");
        }
    }

    fn stop_process(&mut self, id: u64, why: &str) {
        self.processes.0[&id].group.end();
        self.end(id, Outcome::Withdrawn, Error::denied(why));
    }

    /// The first name in the plugin's grant whose words are how `command` starts.
    pub(super) fn name_covering(&self, plugin: &Caller, command: &[String]) -> Option<String> {
        let words_of = |name: &str| match name.strip_prefix("config:") {
            None if lockpane_gate::Privilege::Vouched.target(name).is_some() => None,
            None => shell_words::split(name).ok(),
            Some(key) => match self.session.config().plugins.get(&plugin.subject().id())?.get(key)? {
                value if value.is_array() => value.as_array()?.iter().map(|word| Some(word.as_str()?.into())).collect(),
                value => shell_words::split(value.as_str()?).ok(),
            },
        };
        let covers =
            |name: &&String| words_of(name).is_some_and(|words| !words.is_empty() && command.starts_with(&words));
        self.granted_scope(plugin, Capability::Process)?.names.iter().find(covers).cloned()
    }
}
