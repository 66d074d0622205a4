//! The `launchers` capability: which plugin hears that a program is about to start, and what it may read and add.
//!
//! Invariant: a plugin sees and sets only the variables that its grant names, and only for a start of its own programs.

use std::collections::BTreeSet;

use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Capability, Decision, ENV_PREFIX, Need, Use};

use crate::broker::Broker;
use crate::commands::Start;
use crate::{Core, Refusal, RunOutput, Shared};

/// Each is checked against the grant under the session's lock.
const MAX_VARIABLES: usize = 64;

/// Gives each plugin that could serve a start, with each program that its grant names.
fn wrapped(broker: &Broker) -> impl Iterator<Item = (&String, &Caller, &String)> {
    let able = broker.gate.rights.plugins().iter().filter(|(_, plugin)| plugin.grant(Capability::Commands).is_some());
    able.flat_map(|(name, plugin)| {
        let names = plugin.grant(Capability::Launchers).into_iter().flat_map(|grant| &grant.scope.names);
        names.filter(|it| !it.starts_with(ENV_PREFIX)).map(move |program| (name, &plugin.caller, program))
    })
}

pub(crate) fn update_wrappers(broker: &mut Broker) {
    let programs: BTreeSet<String> = wrapped(broker).map(|(.., program)| program.clone()).collect();
    broker.session.set_wrapped(programs.into_iter().collect());
}

/// Returns the plugins that wrap a program. One that waits for the person's yes is an error, so the program waits too.
pub(crate) fn wrappers_of(broker: &Broker, program: &str) -> Result<Vec<String>, Error> {
    let each = wrapped(broker).filter(|(.., its)| *its == program).filter_map(|(name, caller, _)| {
        match broker.decide(&caller.into(), &Use::Wrap(program.into())) {
            Decision::Allowed => Some(Ok(name.clone())),
            Decision::Ask(_) => {
                Some(Err(Error::denied(format!("{name} waits for your yes; see `lockpane approvals`"))))
            }
            Decision::Denied(_) => None,
        }
    });
    each.collect()
}

impl Shared {
    pub fn launch_variable(&self, plugin: &Caller, run: u64, name: &str) -> Result<Option<String>, Refusal> {
        Ok(self.with(|core| admit(core, plugin, run, [name], |start| start.env.get(name).cloned()))?)
    }

    /// Returns a variable that a new pane would start with.
    pub fn session_variable(&self, plugin: &Caller, name: &str) -> Result<Option<String>, Refusal> {
        self.with(|core| {
            core.broker.require_standing(&plugin.into(), &Use::Wrap(format!("{ENV_PREFIX}{}", label(name, 200))))?;
            Ok(core.session().launcher().environment.get(name).cloned())
        })
    }

    /// Succeeds if the run is the start of a program that the plugin wraps.
    pub fn admit_launch(&self, plugin: &Caller, run: u64) -> Result<(), Refusal> {
        Ok(self.with(|core| admit(core, plugin, run, [], |_| ()))?)
    }

    pub fn add_to_launch(
        &self,
        plugin: &Caller,
        run: u64,
        args: Vec<String>,
        env: Vec<(String, String)>,
    ) -> Result<(), Refusal> {
        let has_nul = args.iter().chain(env.iter().flat_map(|(name, value)| [name, value])).any(|it| it.contains('\0'));
        if has_nul || env.iter().any(|(name, _)| name.is_empty() || name.contains('=')) {
            return Err(Error::invalid("an addition holds no NUL, and a variable's name no `=`").into());
        }
        if env.len() > MAX_VARIABLES {
            return Err(Error::limit(format!("a plugin may set at most {MAX_VARIABLES} variables of a start")).into());
        }
        self.recorded(|core| {
            let program = admit(core, plugin, run, env.iter().map(|(name, _)| &**name), |start| start.program.clone())?;
            core.broker.admit(&plugin.into(), Use::Wrap(program)).map(drop)
        })?;
        self.answer_run(plugin, run, RunOutput::Additions(args, env))
    }
}

fn admit<'a, T>(
    core: &mut Core,
    plugin: &Caller,
    run: u64,
    variables: impl IntoIterator<Item = &'a str>,
    read: impl FnOnce(&Start) -> T,
) -> Result<T, Error> {
    let actor = Actor::from(plugin);
    core.broker.refuse_if_denied(&actor, &Need::Any(Capability::Launchers))?;
    for name in variables {
        core.broker.require_standing(&actor, &Use::Wrap(format!("{ENV_PREFIX}{}", label(name, 200))))?;
    }
    let commands = core.commands();
    let start = commands.served_by(&actor, run)?.start.as_ref();
    let start = start.ok_or_else(|| Error::not_found(format!("run {run} is not the start of a program")))?;
    let (program, found) = (start.program.clone(), read(start));
    core.broker.require_standing(&actor, &Use::Wrap(program)).map(|()| found)
}
