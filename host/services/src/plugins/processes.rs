//! The `process` capability: which commands a grant stands for, and ending the programs that it no longer covers.
//!
//! Invariant: a program lasts no longer than its plugin's instance, a grant that covers it, or the session.

use std::collections::BTreeMap;
use std::process::Command;

use lockpane_base::error::{Cause, Error};
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Capability, ENV_PREFIX, EXACT_PREFIX, Kind, Need, Privilege, Request, Use};
use lockpane_session::{Group, Piped};
use lockpane_system::log::Trace;
use lockpane_system::os::ProcessEntry;
use wildmatch::WildMatch;

use super::tokens::Lent;
use crate::broker::{Broker, Job, Payload};
use crate::policy::check_folder;
use crate::policy::place::{Origin, command_case, is_vouched};
use crate::{Refusal, Shared, Ticket};

/// Each program is here under its ticket's number, from the request until it has ended.
#[derive(Default)]
pub(crate) struct State(pub(super) BTreeMap<u64, Started>);

pub(super) struct Started {
    trace: Trace,
    plugin: Caller,
    command: Vec<String>,
    /// The names of the variables that the plugin added.
    variables: Vec<String>,
    pub group: Group,
    pub lent: Vec<Lent>,
}

/// Once the ticket succeeds, `group.spawn(command)` may go ahead. It refuses if the grant has gone in between.
pub struct ProcessStart {
    pub ticket: Ticket,
    pub command: Command,
    pub group: Group,
}

pub struct Processes<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

/// These methods use the disk.
impl Shared {
    pub fn start_process(&self, actor: &Actor, program: Piped) -> Result<ProcessStart, Refusal> {
        let assignments = program.env.iter().map(|(name, value)| format!("{name}={}", shell_words::quote(value)));
        let line = assignments.chain([shell_words::join(&program.command)]).collect::<Vec<_>>().join(" ");
        let variables: Vec<String> = program.env.iter().map(|(name, _)| name.clone()).collect();
        let (name, launcher) = self.with(|core| {
            let name = core.processes().name_allowing(&actor.caller, &program.command, &variables);
            name.map(|name| (name, core.session().launcher().clone()))
                .inspect_err(|why| drop(core.broker.refuse(actor, "process", &line, why.message.clone())))
        })?;
        check_folder(&program.cwd)?;
        let command = launcher.prepare_piped(&program)?;
        let mut request =
            Request::new(if actor.for_caller.is_none() { Kind::Repeating } else { Kind::Plain }, "process", &*line);
        let mut case = command_case(actor, line, None);
        let agreed = actor.for_caller.as_ref().is_some_and(Caller::has_persons_agreement);
        case.context.extend([("plugin".into(), actor.plugin().into()), ("person_agreed".into(), agreed.into())]);
        self.with(|core| {
            let Processes { broker, state } = core.processes();
            request.ask_because =
                broker.bounds_of(actor).map(|_| "the pane is confined, and this would run outside".into());
            let vouched = broker.gate.rights.vouched(actor, Capability::Process);
            case.context.insert("vouched".into(), is_vouched(&vouched, &program.command).into());
            let origin = actor.for_caller.as_ref().map_or(Origin::Chosen, |_| Origin::of(&broker.session, actor, None));
            let payload = Payload::cases(&broker.session, origin, vec![(case, program.cwd)]);
            let (ticket, group) =
                (broker.submit(actor, Use::StartProcess(name), request, payload, |_| Job::Nothing)?, Group::default());
            let (plugin, trace) = (actor.caller.clone(), Trace::current());
            state.0.insert(
                ticket.id,
                Started { plugin, command: program.command, variables, group: group.clone(), lent: Vec::new(), trace },
            );
            Ok(ProcessStart { ticket, command, group })
        })
    }

    /// Says what [`Self::start_process`] would refuse at once. It is a question, so a no is not recorded.
    pub fn check_process(&self, plugin: &Caller, command: Vec<String>, agent: Option<&str>) -> Result<(), Refusal> {
        let launcher = self.with(|core| {
            core.processes().admit_any(plugin)?;
            core.processes().name_allowing(plugin, &command, &[])?;
            let why = agent.and_then(|agent| core.broker.gate.rights.machine_policy.why_not_agent(agent));
            why.map_or_else(|| Ok(core.session().launcher().clone()), |why| Err(forbidden(why)))
        })?;
        let cwd = std::env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
        Ok(launcher.prepare_piped(&Piped { command, cwd, env: Vec::new() }).map(drop)?)
    }
}

impl Processes<'_> {
    /// This is for a call that starts nothing, so a grant that is set to `ask` is enough.
    pub fn admit_any(&mut self, plugin: &Caller) -> Result<(), Error> {
        match self.broker.gate.rights.granted_scope(plugin, Capability::Process) {
            Some(_) => Ok(()),
            None => self.broker.refuse_if_denied(&plugin.into(), &Use::Processes),
        }
    }

    /// This is for a call about a program that the plugin has already asked for.
    pub fn admit(&mut self, plugin: &Caller, id: u64) -> Result<(), Error> {
        self.admit_any(plugin)?;
        match self.state.0.get(&id).filter(|started| started.plugin == *plugin && !started.group.is_over()) {
            Some(_) => Ok(()),
            None => Err(Error::not_found(format!("process {id} has ended, or is not this plugin's"))),
        }
    }

    /// What the program and its descendants call for from now on belongs to the present trace.
    pub fn admit_input(&mut self, plugin: &Caller, id: u64) -> Result<(), Error> {
        self.admit(plugin, id)?;
        let Started { command, variables, .. } = &self.state.0[&id];
        // Many programs, a shell among them, do whatever their input says.
        if self.name_covering(plugin, command, variables).is_ok_and(|name| name.starts_with(EXACT_PREFIX)) {
            let (name, line) = (plugin.subject().id(), label(&shell_words::join(command), 200));
            let why = format!("{name}'s process grant is for exactly `{line}`, with no input");
            return Err(self.broker.refuse(&plugin.into(), "process", &line, why).because(Cause::NotGranted));
        }
        self.state.0.entry(id).and_modify(|started| started.trace = Trace::current());
        Ok(())
    }

    pub fn kill(&mut self, plugin: &Caller, id: u64) -> Result<(), Error> {
        self.admit(plugin, id).map(|()| self.stop(id, "it was stopped before it started"))
    }

    /// The plugin has let go of the program. Ending it takes no grant.
    pub fn abandon(&mut self, plugin: &Caller, id: u64) {
        if self.state.0.get(&id).is_some_and(|started| started.plugin == *plugin) {
            self.stop(id, "it was stopped before it started");
        }
    }

    pub(crate) fn trace_of(&self, id: u64) -> Trace {
        self.state.0.get(&id).map_or(Trace::NONE, |started| started.trace)
    }

    /// Returns the program that a process descends from, given its ancestry.
    pub(crate) fn above(&self, chain: &[ProcessEntry]) -> Option<u64> {
        let is_above = |leader: u32| chain.iter().any(|entry| entry.pid == leader || entry.group == leader);
        self.state.0.iter().find(|(_, started)| started.group.leader().is_some_and(is_above)).map(|(&id, _)| id)
    }

    pub(crate) fn is_any_starting(&self) -> bool {
        self.state.0.values().any(|started| started.group.is_starting())
    }

    pub(crate) fn end_lapsed(&mut self) {
        if self.broker.session.has_begun() && self.broker.has_no_panes() {
            // The server is about to exit, and cannot wait for a grace period.
            self.state.0.values().for_each(|started| started.group.kill());
        }
        self.state.0.retain(|_, started| !started.group.is_over());
        let has_lapsed = |started: &Started| {
            let Started { plugin, command, variables, .. } = started;
            plugin.is_gone() || self.name_covering(plugin, command, variables).is_err()
        };
        let lapsed = self.state.0.iter().filter(|(_, started)| has_lapsed(started)).map(|(&id, _)| id);
        for id in lapsed.collect::<Vec<_>>() {
            self.stop(id, "its plugin's process grant no longer covers it");
        }
    }

    fn stop(&mut self, id: u64, why: &str) {
        self.state.0[&id].group.end();
        self.broker.queue().withdraw(id, Error::withdrawn(why));
    }

    /// Returns the first name in the plugin's grant that covers the command with these variables added. An exact name
    /// allows less, so it comes after every other.
    fn name_covering<'v>(
        &self,
        plugin: &Caller,
        command: &[String],
        variables: &'v [String],
    ) -> Result<String, Uncovered<'v>> {
        let scope = self.broker.gate.rights.granted_scope(plugin, Capability::Process).ok_or(Uncovered::Command)?;
        let words_of = |name: &str| match name.strip_prefix("config:") {
            None if Privilege::Vouched.target(name).is_some() || name.starts_with(ENV_PREFIX) => None,
            None => shell_words::split(name).ok(),
            Some(key) => match self.broker.session.config().plugins.get(&plugin.subject().id())?.get(key)? {
                value if value.is_array() => value.as_array()?.iter().map(|word| Some(word.as_str()?.into())).collect(),
                value => shell_words::split(value.as_str()?).ok(),
            },
        };
        let is_granted =
            |variable: &&String| scope.after(ENV_PREFIX).any(|name| WildMatch::new(name).matches(variable));
        let mut nearest = Uncovered::Command;
        let (exact, open): (Vec<_>, Vec<_>) = scope.names.iter().partition(|name| name.starts_with(EXACT_PREFIX));
        for name in open.into_iter().chain(exact) {
            let exact = name.strip_prefix(EXACT_PREFIX);
            let Some(words) = words_of(exact.unwrap_or(name)).filter(|words| !words.is_empty()) else { continue };
            nearest = match (exact, variables.iter().find(|variable| !is_granted(variable))) {
                (Some(_), _) if command == words && variables.is_empty() => return Ok(name.clone()),
                (Some(_), _) if command == words && nearest == Uncovered::Command => Uncovered::AnyVariable,
                (None, None) if command.starts_with(&words) => return Ok(name.clone()),
                (None, Some(variable)) if command.starts_with(&words) => Uncovered::Variable(variable),
                _ => nearest,
            };
        }
        Err(nearest)
    }

    /// Returns the name in the grant that covers the command, or why it may not run.
    fn name_allowing(&self, caller: &Caller, command: &[String], variables: &[String]) -> Result<String, Error> {
        let (rights, plugin) = (&self.broker.gate.rights, caller.subject().id());
        let uncovered = match self.name_covering(caller, command, variables) {
            Ok(name) => return rights.machine_policy.why_not_launch(command).map(forbidden).map_or(Ok(name), Err),
            Err(uncovered) => uncovered,
        };
        let Some(scope) = rights.granted_scope(caller, Capability::Process) else {
            let advice = format!("give it with `lockpane plugin grant {plugin} process`");
            let why = rights.machine_denies(caller.subject(), &Need::Any(Capability::Process));
            return Err(why.map_or_else(|| ungranted(format!("{plugin} has no process grant; {advice}")), forbidden));
        };
        let line = label(&shell_words::join(command), 200);
        let wanted = match uncovered {
            Uncovered::Command => line,
            Uncovered::Variable(variable) => format!("{ENV_PREFIX}{}", label(variable, 100)),
            Uncovered::AnyVariable => {
                return Err(ungranted(format!(
                    "{plugin}'s process grant is for exactly `{line}`, with no variable added"
                )));
            }
        };
        Err(ungranted(format!(
            "`{wanted}` is outside {plugin}'s process grant, which covers {}",
            scope.names.join(", ")
        )))
    }
}

fn ungranted(why: String) -> Error {
    Error::denied(why).because(Cause::NotGranted)
}

fn forbidden(why: String) -> Error {
    Error::denied(why).because(Cause::Policy)
}

/// What keeps a grant from covering a start.
#[derive(Clone, Copy, PartialEq)]
enum Uncovered<'a> {
    Command,
    /// The command is granted only as an exact one.
    AnyVariable,
    Variable(&'a str),
}
