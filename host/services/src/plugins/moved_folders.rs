//! Names in a `files` grant that start with a variable, for the programs whose folders a variable can move.
//!
//! Invariant: such a name covers only values that the session, or a caller that is not confined, really has.

use std::path::Path;

use lockpane_base::error::{Cause, Error};
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Capability, Need};
use lockpane_system::os;

use crate::{Refusal, Shared};

/// A plugin's grant covers this many of the values that it has asked for, the latest first.
const MAX_EXPANSIONS: usize = 64;

/// Splits `$NAME/REST` into `NAME` and `/REST`.
pub(super) fn variable_in(path: &str) -> Option<(&str, &str)> {
    path.strip_prefix('$').map(|path| path.split_at(path.find('/').unwrap_or(path.len())))
}

/// `rest` may start with `/..`, for a file beside the one that the variable names.
pub(super) fn joined(value: &str, rest: &str) -> String {
    match rest.strip_prefix("/../") {
        Some(name) => Path::new(value).with_file_name(name).to_string_lossy().into_owned(),
        None => format!("{value}{rest}"),
    }
}

impl Shared {
    /// Returns what the path stands for in the run's caller, or else in the session, or `None` if its variable is not set.
    pub fn expand_path(&self, plugin: &Caller, run: Option<u64>, path: &str) -> Result<Option<String>, Refusal> {
        let actor = Actor::from(plugin);
        self.with(|core| core.broker.refuse_if_denied(&actor, &Need::Any(Capability::Files)))?;
        let Some((name, rest)) = variable_in(path) else { return Ok(Some(path.to_owned())) };
        let (known, process, is_confined) = self.with(|core| {
            let granted = core.broker.gate.rights.granted_scope(plugin, Capability::Files);
            let mut places = granted.iter().flat_map(|scope| &scope.names).map(|it| it.trim_start_matches("write:"));
            if !places.any(|place| variable_in(place).is_some_and(|(its, _)| its == name)) {
                let why =
                    format!("no path in {}'s files grant starts with ${}", plugin.subject().id(), label(name, 200));
                return Err(Error::denied(why).because(Cause::NotGranted));
            }
            let Some(run) = run else {
                return Ok((core.session().launcher().environment.get(name).cloned(), None, false));
            };
            let commands = core.commands();
            let running = commands.served_by(&actor, run)?;
            let known = running.start.as_ref().and_then(|start| start.env.get(name).cloned());
            let is_confined = commands.broker.bounds_of(&(&running.caller).into()).is_some();
            Ok((known, running.caller.process().filter(|_| running.start.is_none()), is_confined))
        })?;
        let value = known.or_else(|| os::variable(&os::environment(process?), name).map(String::from));
        let Some(value) = value.filter(|value| !value.is_empty()) else { return Ok(None) };
        self.with(|core| {
            if let Some(enrolled) = core.broker.gate.rights.plugin_mut(&plugin.subject().id()).filter(|_| !is_confined)
            {
                enrolled.expanded.retain(|known| (&*known.0, &known.1) != (name, &value));
                enrolled.expanded.truncate(MAX_EXPANSIONS - 1);
                enrolled.expanded.insert(0, (name.to_owned(), value.clone()));
            }
        });
        Ok(Some(joined(&value, rest)))
    }

    pub(super) fn expansions(&self, plugin: &Caller, name: &str) -> impl Iterator<Item = String> {
        let values = self.with(|core| {
            let all = core.broker.gate.rights.plugins().get(&plugin.subject().id()).map(|it| &it.expanded);
            all.into_iter().flatten().filter(|(its, _)| its == name).map(|(_, value)| value.clone()).collect::<Vec<_>>()
        });
        values.into_iter()
    }
}
