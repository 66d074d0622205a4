//! The `commands` capability: a subcommand's run, between the caller that started it and the plugin that serves it.

use std::collections::HashMap;

use tokio::sync::mpsc;

use super::access::Access;
use super::requests::Draft;
use super::{Actor, Caller, Capability, Gate, Mail, Need, Refusal, Subject, Ticket};
use lockpane_base::error::Error;
use lockpane_gate::Privilege;

/// Writes held for a caller that is slow to read. Past this the plugin is told to wait.
const OUTPUT_BACKLOG: usize = 64;

const MAX_RUNS_PER_SUBJECT: usize = 64;

/// Room for the longest argument that Linux passes. A plugin can quote all of it, escaped, in one message.
const MAX_ARGUMENT_BYTES: usize = 136 << 10;
const MAX_ARGUMENTS: usize = 8192;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// Filled in by the gate.
    pub run: u64,
    pub name: String,
    pub args: Vec<String>,
    pub cwd: String,
    pub json: bool,
    pub interactive: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunOutput {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    WantsStdin,
    Exit(u8),
    /// The plugin will not finish it.
    Abandoned(Error),
}

/// The caller's end of a run.
pub struct Run {
    pub id: u64,
    pub output: mpsc::Receiver<RunOutput>,
}

struct Running {
    plugin: String,
    subcommand: String,
    caller: Caller,
    /// What the plugin was given, which goes when the run does.
    handle: Caller,
    output: mpsc::Sender<RunOutput>,
}

#[derive(Default)]
pub(super) struct Runs(HashMap<u64, Running>);

impl Gate {
    /// The subcommands that plugins serve, each with its plugin.
    pub fn subcommands(&self) -> Vec<(String, String)> {
        let granted =
            self.plugins.iter().filter_map(|(name, plugin)| Some((name, plugin.grant(Capability::Commands)?)));
        granted
            .flat_map(|(plugin, grant)| {
                grant.scope.names.iter().map(|name| (Privilege::Unasked.strip(name).into(), plugin.clone()))
            })
            .collect()
    }

    pub fn start_run(&mut self, caller: &Caller, mut invocation: Invocation) -> Result<Run, Refusal> {
        self.admit(&caller.into(), Need::Any(Capability::Workspace))?;
        self.check_lent_command(caller, &invocation.name)?;
        let command = lockpane_base::text::label(&invocation.name, 60);
        let bytes = invocation.cwd.len() + invocation.args.iter().map(String::len).sum::<usize>();
        if bytes > MAX_ARGUMENT_BYTES || invocation.args.len() > MAX_ARGUMENTS {
            let why = format!(
                "`{command}` takes at most {MAX_ARGUMENTS} arguments, of {} KiB in all; put long text in a file",
                MAX_ARGUMENT_BYTES >> 10
            );
            return Err(self.refuse_past_limit(&caller.into(), "run-subcommand", Error::limit(why)).into());
        }
        let mut serving = self.serving(&invocation);
        let name = match (serving.pop(), serving.pop()) {
            (Some(only), None) => only,
            (Some(one), Some(other)) => {
                return Err(Error::failed(format!(
                    "{one} and {other} both serve `{command}`; revoke `commands` from one"
                ))
                .into());
            }
            (None, _) => {
                let advice = "see `lockpane --help`, and `lockpane plugin list` for what plugins may add";
                return Err(Error::invalid(format!("there is no command `{command}`; {advice}")).into());
            }
        };
        if self.runs.0.values().filter(|running| running.caller.subject() == caller.subject()).count()
            >= MAX_RUNS_PER_SUBJECT
        {
            let why = format!("{} has {MAX_RUNS_PER_SUBJECT} commands running already; let some end", caller.name());
            return Err(self.refuse_past_limit(&caller.into(), "run-subcommand", Error::limit(why)).into());
        }
        self.admit_subcommand(caller, &name, &invocation)?;
        let (id, handle) = (self.next_ticket_id(), self.handle_to(caller));
        handle.note_process(caller.process());
        invocation.run = id;
        let plugin = &self.plugins[&name];
        if let Access::Ask(why) | Access::Denied(why) =
            self.access_of(&plugin.caller, &Need::Any(Capability::Commands), None)
        {
            return Err(Error::denied(format!("{name} cannot serve `{command}`: {why}")).into());
        }
        if !plugin.is_reachable() || !plugin.mailbox.post(Mail::Run { invocation, from: handle.clone() }) {
            return Err(Error::failed(format!(
                "{name}, which serves `{command}`, is not running; see `lockpane plugin logs {name}`"
            ))
            .into());
        }
        if *caller.subject() == Subject::Person {
            self.mark_invoked(&name, handle.pane());
        }
        // One more than the backlog, so that the run's end always fits.
        let (sender, output) = mpsc::channel(OUTPUT_BACKLOG + 1);
        self.runs
            .0
            .insert(id, Running { plugin: name, subcommand: command, caller: caller.clone(), handle, output: sender });
        Ok(Run { id, output })
    }

    /// A plugin that is granted `NAME --OPTION` takes the runs of `NAME` that give that option.
    fn serving(&self, Invocation { name, args, .. }: &Invocation) -> Vec<String> {
        let options = args.iter().take_while(|arg| *arg != "--").filter(|arg| arg.starts_with("--"));
        let with_option = options.map(|arg| format!("{name} {}", arg.split('=').next().unwrap_or_default()));
        let served = self.subcommands();
        let serving = |wanted: String| {
            served.iter().filter(|(name, _)| *name == wanted).map(|(_, plugin)| plugin.clone()).collect::<Vec<_>>()
        };
        with_option.chain([name.clone()]).map(serving).find(|plugins| !plugins.is_empty()).unwrap_or_default()
    }

    /// Passes on the caller's input; `None` is its end. Returns false if the plugin has no room for it yet.
    pub fn feed_run(&mut self, caller: &Caller, run: u64, bytes: Option<Vec<u8>>) -> bool {
        let running = self.runs.0.get(&run).filter(|running| running.caller == *caller);
        running
            .and_then(|running| self.plugins.get(&running.plugin))
            .is_none_or(|plugin| plugin.mailbox.post(Mail::Stdin { run, bytes }))
    }

    /// The serving plugin's side.
    pub fn answer_run(&mut self, plugin: &Caller, run: u64, output: RunOutput) -> Result<(), Refusal> {
        let actor = Actor::from(plugin);
        let admitted = self.admit(&actor, Need::Any(Capability::Commands));
        // A plugin that cannot answer, as when the audit log's disk is full, cannot say so either.
        if let (Err(Refusal::Error(error)), Ok(running)) = (&admitted, self.served_by(&actor, run)) {
            self.plugins.get(&running.plugin).map(|plugin| plugin.mailbox.post(Mail::Cancel { run }));
            self.end_run(run, RunOutput::Abandoned(error.clone()));
        }
        admitted?;
        let running = self.served_by(&actor, run)?;
        match output {
            RunOutput::Exit(_) | RunOutput::Abandoned(_) => self.end_run(run, output),
            _ if running.output.capacity() <= 1 => {
                return Err(Error::limit("the caller is not keeping up; write again later").into());
            }
            _ => drop(running.output.try_send(output)),
        }
        Ok(())
    }

    /// Succeeds at once if the person started the run. Anyone else waits for the person's yes to `what`.
    pub fn require_person(&mut self, plugin: &Actor, run: u64, what: &str) -> Result<Ticket, Error> {
        let need = Need::Any(Capability::Commands);
        if let Access::Denied(why) | Access::Ask(why) = self.access(plugin, &need) {
            return Err(self.refuse(plugin, need.action(), &need.resource(), why));
        }
        let running = self.served_by(plugin, run)?;
        let (caller, subcommand) = (running.handle.clone(), running.subcommand.clone());
        self.submit(&Actor::from(&caller), Draft::new(subcommand, what, vec![Need::Person]), move |_| {
            caller.note_persons_agreement();
            Ok(().into())
        })
    }

    /// Whether the plugin is running a subcommand for anyone but the person.
    pub fn is_serving_others(&self, plugin: &str) -> bool {
        self.runs.0.values().any(|running| running.plugin == plugin && *running.caller.subject() != Subject::Person)
    }

    fn served_by(&self, plugin: &Actor, run: u64) -> Result<&Running, Error> {
        let running = self.runs.0.get(&run).filter(|running| Some(running.plugin.as_str()) == plugin.plugin());
        running.ok_or_else(|| Error::not_found(format!("run {run} has ended, or is not this plugin's")))
    }

    pub(super) fn cancel_runs_of(&mut self, caller: &Caller) {
        for (run, running) in self.runs.0.extract_if(|_, running| running.caller == *caller) {
            running.handle.leave();
            self.plugins.get(&running.plugin).map(|plugin| plugin.mailbox.post(Mail::Cancel { run }));
        }
    }

    pub(super) fn abandon_runs_by(&mut self, plugin: &str, trouble: &str) {
        let error = Error::failed(format!("{plugin} {trouble}; see `lockpane plugin logs {plugin}`"));
        let runs: Vec<u64> =
            self.runs.0.iter().filter(|(_, running)| running.plugin == plugin).map(|(&run, _)| run).collect();
        runs.into_iter().for_each(|run| self.end_run(run, RunOutput::Abandoned(error.clone())));
    }

    fn end_run(&mut self, run: u64, ending: RunOutput) {
        if let Some(running) = self.runs.0.remove(&run) {
            let _ = running.output.try_send(ending);
            running.handle.leave();
            self.requests.stirred = true;
        }
    }
}
