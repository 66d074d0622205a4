//! The commands that change the shell itself: its folder, variables and parameters.

use std::rc::Rc;

use super::{Call, helpers, is_unseen_code, launch, on_disk};
use crate::budget::WORD_COST;
use crate::line::Line;
use crate::place::resolve;
use crate::programs::Arguments;
use crate::rules::Act;
use crate::shell;
use crate::unknown::{ANYTHING, OUTPUT, VARIABLE};

/// `None` if it is no such command.
pub(super) fn builtin(line: &mut Line, call: Call) -> Option<String> {
    let operands = || Arguments::split(call.arguments, usize::MAX, |_| false).operands;
    match call.program {
        "cd" | "chdir" | "pushd" | "popd" => change_folder(line, call.program, operands().first().copied()),
        "export" | "local" | "declare" | "typeset" | "readonly" => {
            let exports = call.program == "export" || call.arguments.iter().any(|word| word == "-x");
            for operand in operands() {
                let name = assign_word(line, operand).unwrap_or(operand);
                if exports {
                    line.scope.export(name);
                }
            }
        }
        "unset" => operands().into_iter().for_each(|name| line.scope.set(name, vec![String::new()])),
        "read" | "mapfile" | "readarray" => read(line, call),
        "set" => set(line, call.arguments),
        "shift" => {
            let count = operands().first().map_or(Some(1), |count| count.parse().ok());
            let parameters = line.scope.parameters.take().zip(count);
            line.scope.parameters = parameters.and_then(|(all, count)| Some(all.get(count..)?.into()));
        }
        "trap" => line.frames.traps.extend(operands().first().map(|&script| script.to_owned())),
        "alias" => {
            line.frames.traps.extend(operands().iter().filter_map(|word| Some(word.split_once('=')?.1.to_owned())))
        }
        "eval" => return Some(evaluate(line, &call.arguments.join(" "), call.input)),
        "source" | "." => {
            let (file, parameters) = call.arguments.split_first()?;
            return Some(match launch::script_file(line, file, call.input) {
                Some(script) => evaluate(line, &script, ""),
                None => {
                    let output = on_disk::source(line, file, parameters);
                    line.scope.has_askers_environment = false;
                    output
                }
            });
        }
        "shopt" | "setopt" => {
            line.scope.globs_hidden |= call.arguments.iter().any(|word| word.contains("dot"));
        }
        "command" if call.arguments.first().is_some_and(|word| word.eq_ignore_ascii_case("-v")) => {
            return Some(operands().join("\n"));
        }
        _ => return None,
    }
    Some(String::new())
}

/// Rules see every assignment as `export NAME=VALUE`.
pub fn set_variable(line: &mut Line, name: &str, values: Vec<String>) {
    let arguments = [format!("{name}={}", values.join(" "))];
    if !line.consider(Act::Command { program: "export", arguments: &arguments }, &arguments[0]) {
        helpers::check_helper_variable(line, name, &values.join(" "));
    }
    line.scope.globs_hidden |= name == "GLOBIGNORE";
    line.scope.set(name, values);
}

/// If the word is `NAME=VALUE`, sets the variable and returns its name.
pub(super) fn assign_word<'w>(line: &mut Line, word: &'w str) -> Option<&'w str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (name, value) = word.split_once('=').filter(|(name, _)| is_name(name))?;
    set_variable(line, name, vec![value.to_owned()]);
    Some(name)
}

fn evaluate(line: &mut Line, script: &str, input: &str) -> String {
    line.scope.has_askers_environment &= !script.contains(ANYTHING);
    if is_unseen_code(line, script) { OUTPUT.into() } else { shell::walk_script(line, script, input) }
}

fn change_folder(line: &mut Line, program: &str, operand: Option<&str>) {
    let scope = &mut line.scope;
    let target = match (program, operand) {
        ("popd", _) | ("pushd", None) => Rc::make_mut(&mut scope.pushed_folders).pop(),
        (_, Some("-")) => scope.previous_cwd.clone(),
        (_, Some(folder)) => Some(folder.to_owned()),
        (_, None) => scope.get("HOME", &line.place).map(|values| values.concat()),
    };
    if program == "pushd" {
        Rc::make_mut(&mut scope.pushed_folders).push(scope.cwd.clone());
    }
    let cwd = resolve(&scope.cwd, &target.unwrap_or_else(|| VARIABLE.into()));
    scope.previous_cwd = Some(std::mem::replace(&mut scope.cwd, cwd));
    scope.cwd_if_cd_failed = None;
    line.spend(line.scope.cwd.len() * WORD_COST);
}

/// A loop is followed once, so its variable holds every line at once.
fn read(line: &mut Line, call: Call) {
    let valued: &[&str] = if call.program == "read" { &["-d", "-n", "-N", "-p", "-t", "-u"] } else { &["-d", "-n"] };
    let names = Arguments::split(call.arguments, usize::MAX, |name| valued.contains(&name)).operands;
    let lines: Vec<_> = call.input.lines().map(str::to_owned).collect();
    for name in if names.is_empty() { &["REPLY"] } else { &names[..] } {
        let is_known = names.len() <= 1 && !lines.is_empty();
        line.scope.set(name, if is_known { lines.clone() } else { vec![VARIABLE.into()] });
    }
}

fn set(line: &mut Line, arguments: &[String]) {
    let split = Arguments::split(arguments, 0, |name| name == "-o");
    if split.has(|name| name == "-e") || split.values(|_| true).contains(&"errexit") {
        line.scope.exits_on_error = true;
    }
    line.scope.checks_variables |= split.has(|name| name == "-u") || split.values(|_| true).contains(&"nounset");
    match split.rest.first() {
        Some(first) if first.starts_with('+') => line.scope.exits_on_error &= !first.contains('e'),
        Some(_) => line.scope.parameters = Some(split.rest.into()),
        None => {}
    }
}
