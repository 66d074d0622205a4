//! The values of variables: those that the line sets, and those that it inherits from the process that asks.

use crate::line::Line;
use crate::unknown::{self, SECRET, UNSET, VARIABLE};

/// What the host puts in the place of a secret.
const MASK: &str = "[masked]";

/// Each shell sets these for itself, so the asking process's say nothing of the line's.
const OWN_TO_A_SHELL: [&str; 6] = ["HOME", "PWD", "OLDPWD", "SHELL", "_", "IFS"];

/// It is `None` if only the real shell knows.
pub fn known(line: &Line, name: &str) -> Option<Vec<String>> {
    if line.scope.has(name) || OWN_TO_A_SHELL.contains(&name) || name.starts_with(|c: char| !c.is_ascii_alphabetic()) {
        return line.scope.get(name, &line.place);
    }
    let value = inherited(line, name);
    if value.is_some() && line.facts.secrets.is_secret_name(name) {
        return Some(vec![SECRET.into()]);
    }
    // Where the shell may have other values, one that is a secret is likely to be one still.
    let value = value.filter(|value| line.scope.has_askers_environment || value.contains(SECRET));
    value.map(|value| vec![value]).or_else(|| line.scope.get(name, &line.place))
}

/// What stands for a variable that is not known.
pub fn stand_in(line: &Line, name: &str) -> String {
    match line.is_in_script() {
        true if line.scope.has_askers_environment && !line.scope.checks_variables => UNSET.into(),
        // The agent's shell may have been given it since the agent started.
        false if line.facts.secrets.is_secret_name(name) => SECRET.into(),
        _ => VARIABLE.into(),
    }
}

pub fn values(line: &Line, name: &str) -> Vec<String> {
    known(line, name).unwrap_or_else(|| vec![stand_in(line, name)])
}

/// The value that a program would most likely be given.
pub fn exported(line: &Line, name: &str) -> Option<String> {
    if line.scope.has(name) {
        line.scope.get(name, &line.place).map(|values| values.concat())
    } else {
        inherited(line, name)
    }
}

pub fn is_secret(line: &Line, name: &str) -> bool {
    values(line, name).iter().any(|value| value.contains(SECRET))
}

/// The variables that are known to be set, and to hold a secret.
pub fn secret_names(line: &Line) -> Vec<String> {
    let names = line.disk.variables().keys().filter(|name| inherited(line, name).is_some() && is_secret(line, name));
    names.cloned().collect()
}

/// An empty value counts as none, so that it stays as dangerous as one that is not set.
fn inherited(line: &Line, name: &str) -> Option<String> {
    let value = line.disk.variables().get(name).filter(|value| line.place.is_here && !value.is_empty())?;
    Some(unknown::clean(value).replace(MASK, &SECRET.to_string()))
}
