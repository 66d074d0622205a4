//! The `commands` capability: a subcommand's run, between the caller that started it and the plugin that serves it.

use std::collections::{BTreeMap, HashMap};

use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Capability, Decision, Kind, Privilege, Request, Subject, Use};
use lockpane_session::confine::Wishes;
use strum::IntoEnumIterator;
use tokio::sync::mpsc;

use crate::broker::{Broker, Job, Payload};
use crate::launchers::wrappers_of;
use crate::panes::panels::mark_invoked;
use crate::{Mail, Refusal, Shared, Ticket};

/// This many writes are held for a caller that is slow to read. Past this the plugin is told to wait.
const OUTPUT_BACKLOG: usize = 64;

const MAX_RUNS_PER_SUBJECT: usize = 64;

/// This fits the longest argument that Linux passes. A plugin can quote all of it, escaped, in one message.
const MAX_ARGUMENT_BYTES: usize = 136 << 10;
const MAX_ARGUMENTS: usize = 8192;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// This is filled in when the run starts.
    pub run: u64,
    pub name: String,
    pub args: Vec<String>,
    pub cwd: String,
    pub json: bool,
    pub interactive: bool,
}

#[derive(Debug)]
pub enum RunOutput {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    /// The input goes here, and `None` at its end.
    WantsStdin(mpsc::Sender<Option<Vec<u8>>>),
    /// For a launch: the arguments to put first, and the variables to set.
    Additions(Vec<String>, Vec<(String, String)>),
    /// For a launch: it is to be confined.
    Confine(Box<Wishes>),
    Exit(u8),
    /// The plugin will not finish the run.
    Abandoned(Error),
}

/// The caller's end of a run.
pub struct Run {
    pub id: u64,
    pub output: mpsc::Receiver<RunOutput>,
}

/// The start of a wrapped program.
#[derive(Clone)]
pub struct Start {
    pub program: String,
    pub env: BTreeMap<String, String>,
}

pub(crate) struct Running {
    pub start: Option<Start>,
    plugin: String,
    subcommand: String,
    pub caller: Caller,
    /// The plugin was given this handle, which ends when the run does.
    handle: Caller,
    output: mpsc::Sender<RunOutput>,
    is_reading: bool,
}

#[derive(Default)]
pub(crate) struct State(HashMap<u64, Running>);

pub struct Commands<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Shared {
    /// Takes what the serving plugin has to say. This may wait for the audit log.
    pub fn answer_run(&self, plugin: &Caller, run: u64, output: RunOutput) -> Result<(), Refusal> {
        let (actor, mut output) = (Actor::from(plugin), Some(output));
        let answered = self.recorded(|core| {
            let _ = core.broker.admit(&actor, Use::Commands)?;
            Ok(output.take().map(|output| core.commands().answer(plugin, run, output)).transpose()?)
        });
        // A plugin whose answer is refused, as when the audit log's disk is full, cannot report that failure either.
        if let (Err(Refusal::Error(error)), Some(_)) = (&answered, output) {
            self.with(|core| {
                let mut commands = core.commands();
                if let Ok(running) = commands.served_by(&actor, run) {
                    commands.broker.post(&running.plugin, Mail::Cancel { run });
                    commands.end_run(run, RunOutput::Abandoned(error.clone()));
                }
            });
        }
        answered.map(drop)
    }
}

impl Commands<'_> {
    /// Returns the subcommands that plugins serve, each with its plugin.
    fn subcommands(&self) -> Vec<(String, String)> {
        let granted = self
            .broker
            .gate
            .rights
            .plugins()
            .iter()
            .filter_map(|(name, plugin)| Some((name, plugin.grant(Capability::Commands)?)));
        granted
            .flat_map(|(plugin, grant)| {
                grant.scope.names.iter().map(|name| (Privilege::Unasked.strip(name).into(), plugin.clone()))
            })
            .collect()
    }

    /// With `start`, the run goes to the plugin that wraps that program.
    pub fn start(&mut self, caller: &Caller, invocation: &Invocation, start: Option<&Start>) -> Result<Run, Refusal> {
        let _ = self.broker.admit(&caller.into(), Use::Session)?;
        self.check_lent_command(caller, &invocation.name)?;
        let command = label(&invocation.name, 60);
        let bytes =
            invocation.name.len() + invocation.cwd.len() + invocation.args.iter().map(String::len).sum::<usize>();
        if bytes > MAX_ARGUMENT_BYTES || invocation.args.len() > MAX_ARGUMENTS {
            let why = format!(
                "`{command}` takes at most {MAX_ARGUMENTS} arguments, of {} KiB in all; put long text in a file",
                MAX_ARGUMENT_BYTES >> 10
            );
            return Err(self.broker.refuse_past_limit(&caller.into(), "run-subcommand", Error::limit(why)).into());
        }
        let mut serving = match start {
            Some(start) => wrappers_of(self.broker, &start.program)?,
            None => self.serving(invocation),
        };
        let name = match (serving.pop(), serving.pop()) {
            (Some(only), None) => only,
            (Some(one), Some(other)) => {
                return Err(Error::failed(format!(
                    "{one} and {other} both serve `{command}`; revoke `{}` from one",
                    if start.is_some() { Capability::Launchers } else { Capability::Commands }
                ))
                .into());
            }
            (None, _) => {
                let advice = "see `lockpane --help`, and `lockpane plugin list` for what plugins may add";
                return Err(Error::invalid(format!("there is no command `{command}`; {advice}")).into());
            }
        };
        if self.state.0.values().filter(|running| running.caller.subject() == caller.subject()).count()
            >= MAX_RUNS_PER_SUBJECT
        {
            let why = format!("{} has {MAX_RUNS_PER_SUBJECT} commands running already; let some end", caller.name());
            return Err(self.broker.refuse_past_limit(&caller.into(), "run-subcommand", Error::limit(why)).into());
        }
        // What is added to a start runs inside the pane that it is for, however that is confined.
        if start.is_none() {
            self.admit_subcommand(caller, &name, invocation)?;
        }
        let (id, handle) = (self.broker.gate.next_id(), self.broker.handle_to(caller));
        handle.note_process(caller.process());
        handle.note_deadline(caller.deadline());
        if let (Some(start), Some((pane, pid))) = (start, caller.runs_in().zip(caller.process())) {
            let argv = [&start.program].into_iter().chain(&invocation.args).cloned().collect();
            lockpane_session::note_start(self.broker.session.panes_mut(), pane, pid, argv);
        }
        let invocation = Invocation { run: id, ..invocation.clone() };
        let plugin = &self.broker.gate.rights.plugins()[&name];
        if let Decision::Ask(why) | Decision::Denied(why) = self.broker.decide(&(&plugin.caller).into(), &Use::Commands)
        {
            return Err(Error::denied(format!("{name} cannot serve `{command}`: {why}")).into());
        }
        if !plugin.is_reachable() || !self.broker.post(&name, Mail::Run { invocation, from: handle.clone() }) {
            return Err(Error::failed(format!(
                "{name}, which serves `{command}`, is not running; see `lockpane plugin logs {name}`"
            ))
            .into());
        }
        if *caller.subject() == Subject::Person {
            mark_invoked(self.broker, &name, handle.pane());
        }
        // The channel holds one more than the backlog, so that the run's end always fits.
        let (sender, output) = mpsc::channel(OUTPUT_BACKLOG + 1);
        self.state.0.insert(
            id,
            Running {
                start: start.cloned(),
                plugin: name,
                subcommand: command,
                caller: caller.clone(),
                handle,
                output: sender,
                is_reading: false,
            },
        );
        Ok(Run { id, output })
    }

    /// A plugin that is granted `NAME --OPTION` takes the runs of `NAME` that give that option.
    fn serving(&self, Invocation { name, args, .. }: &Invocation) -> Vec<String> {
        let options = args.iter().take_while(|arg| *arg != "--").filter(|arg| arg.starts_with("--"));
        let with_option = options.map(|arg| arg.split('=').next());
        let served = self.subcommands();
        let serving = |option: Option<&str>| {
            let is_it = |served: &str| match option {
                Some(option) => served.rsplit_once(' ') == Some((name, option)),
                None => served == name,
            };
            served.iter().filter(|(served, _)| is_it(served)).map(|(_, plugin)| plugin.clone()).collect::<Vec<_>>()
        };
        with_option.chain([None]).map(serving).find(|plugins| !plugins.is_empty()).unwrap_or_default()
    }

    /// Takes what the serving plugin has to say.
    fn answer(&mut self, plugin: &Caller, run: u64, output: RunOutput) -> Result<(), Error> {
        let actor = Actor::from(plugin);
        let running = self.served_by(&actor, run)?;
        match output {
            RunOutput::Exit(_) | RunOutput::Abandoned(_) => self.end_run(run, output),
            _ if running.output.capacity() <= 1 => {
                return Err(Error::limit("the caller is not keeping up; write again later"));
            }
            RunOutput::WantsStdin(_) if running.is_reading => {
                return Err(Error::invalid("a run's standard input can be read only once"));
            }
            _ => {
                let wants_stdin = matches!(output, RunOutput::WantsStdin(_));
                drop(running.output.try_send(output));
                self.state.0.entry(run).and_modify(|running| running.is_reading |= wants_stdin);
            }
        }
        Ok(())
    }

    /// Succeeds at once if the run's caller has the `right`. Anyone else waits for the person's yes to `what`.
    pub fn require_person(&mut self, plugin: &Actor, run: u64, right: Use, what: &str) -> Result<Ticket, Error> {
        self.broker.require_standing(plugin, &Use::Commands)?;
        let running = self.served_by(plugin, run)?;
        let (caller, subcommand) = (running.handle.clone(), running.subcommand.clone());
        let request = Request::new(Kind::Plain, subcommand, what);
        self.broker.submit(&Actor::from(&caller), right, request, Payload::Nothing, |_| Job::Agree(caller.clone()))
    }

    /// Whether the plugin is running a subcommand for anyone but the person.
    pub fn is_serving_others(&self, plugin: &str) -> bool {
        self.state.0.values().any(|running| running.plugin == plugin && *running.caller.subject() != Subject::Person)
    }

    pub(crate) fn served_by(&self, plugin: &Actor, run: u64) -> Result<&Running, Error> {
        let running = self.state.0.get(&run).filter(|running| Some(running.plugin.as_str()) == plugin.plugin());
        running.ok_or_else(|| Error::not_found(format!("run {run} has ended, or is not this plugin's")))
    }

    pub(crate) fn cancel_runs_of(&mut self, caller: &Caller) {
        for (run, running) in self.state.0.extract_if(|_, running| running.caller == *caller) {
            self.broker.gate.hang_up(&running.handle);
            self.broker.post(&running.plugin, Mail::Cancel { run });
        }
    }

    pub(crate) fn abandon_runs_by(&mut self, plugin: &str, trouble: &str) {
        let error = Error::failed(format!("{plugin} {trouble}; see `lockpane plugin logs {plugin}`"));
        let runs: Vec<u64> =
            self.state.0.iter().filter(|(_, running)| running.plugin == plugin).map(|(&run, _)| run).collect();
        runs.into_iter().for_each(|run| self.end_run(run, RunOutput::Abandoned(error.clone())));
    }

    fn end_run(&mut self, run: u64, ending: RunOutput) {
        if let Some(running) = self.state.0.remove(&run) {
            let _ = running.output.try_send(ending);
            self.broker.gate.hang_up(&running.handle);
        }
    }

    /// Whether some plugin holds `unasked:` for the subcommand.
    pub fn is_unasked(&self, subcommand: &str) -> bool {
        self.broker.gate.rights.plugins().keys().any(|plugin| self.serves_unasked(plugin, subcommand))
    }

    fn serves_unasked(&self, plugin: &str, subcommand: &str) -> bool {
        self.broker.gate.rights.privileged(plugin, Capability::Commands).any(|name| name == subcommand)
    }

    /// A plugin's program may run only the subcommands that it has been lent.
    fn check_lent_command(&mut self, caller: &Caller, command: &str) -> Result<(), Error> {
        let Subject::Program(holder) = caller.subject() else { return Ok(()) };
        if holder.rights().is_some_and(|rights| rights.commands.iter().any(|name| name == command)) {
            return Ok(());
        }
        let command = label(command, 60);
        let why = format!("{} has not given {} the right to run `lockpane {command}`", holder.plugin, holder.label);
        Err(self.broker.refuse(&caller.into(), "run-subcommand", &command, why))
    }

    /// A confined pane needs the person's yes for a subcommand whose plugin could carry it out outside.
    fn admit_subcommand(&mut self, caller: &Caller, plugin: &str, run: &Invocation) -> Result<(), Refusal> {
        let enrolled = &self.broker.gate.rights.plugins()[plugin];
        let reach = Capability::iter().find(|&it| reaches_outside(it) && enrolled.grant(it).is_some());
        let asks = self.broker.bounds_of(&caller.into()).is_some() && !self.serves_unasked(plugin, &run.name);
        let Some(capability) = reach.filter(|_| asks) else { return Ok(()) };
        let line = shell_words::join(std::iter::once(&run.name).chain(&run.args));
        let mut request = Request::new(Kind::Grant, "run-subcommand", format!("lockpane {line} # in {:?}", run.cwd));
        request.ask_because =
            Some(format!("the pane is confined, and {plugin} can act outside with its {capability} grant"));
        self.broker.admit_asking(&caller.into(), Use::Administer, |_| request).map(drop)
    }
}

/// Whether the capability lets a plugin do what a confined pane cannot, even when the gate is not told for whom it
/// acts.
fn reaches_outside(capability: Capability) -> bool {
    use Capability::*;
    match capability {
        Files | Process | Assistant | Services | Snapshots => true,
        PaneSuggest | Market | Clipboard | Secrets | Launchers | Inspect => false,
        Workspace | PaneRead | Events | PaneInput | PaneControl | Status | Ui | Commands | Policy | Http => false,
    }
}
