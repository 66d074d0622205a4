//! The commands that change the shell itself: its folder, variables and parameters.

use std::rc::Rc;

use super::Call;
use crate::line::Line;
use crate::place::resolve;
use crate::programs::Arguments;
use crate::rules::Act;
use crate::unknown::{OUTPUT, VARIABLE};

impl Line<'_> {
    /// `None` if it is no such command.
    pub(super) fn builtin(&mut self, call: Call) -> Option<String> {
        let operands = || Arguments::split(call.arguments, usize::MAX, |_| false).operands;
        match call.program {
            "cd" | "chdir" | "pushd" | "popd" => self.change_folder(call.program, operands().first().copied()),
            "export" | "local" | "declare" | "typeset" | "readonly" => {
                let exports = call.program == "export" || call.arguments.iter().any(|word| word == "-x");
                for operand in operands() {
                    let name = self.assign_word(operand).unwrap_or(operand);
                    if exports {
                        self.scope.export(name);
                    }
                }
            }
            "unset" => operands().into_iter().for_each(|name| self.scope.set(name, vec![String::new()])),
            "read" | "mapfile" | "readarray" => self.read(call),
            "set" => self.set(call.arguments),
            "shift" => {
                let count = operands().first().map_or(Some(1), |count| count.parse().ok());
                let parameters = self.scope.parameters.take().zip(count);
                self.scope.parameters = parameters.and_then(|(all, count)| Some(all.get(count..)?.into()));
            }
            "trap" => self.traps.extend(operands().first().map(|&script| script.to_owned())),
            "alias" => self.traps.extend(operands().iter().filter_map(|word| Some(word.split_once('=')?.1.to_owned()))),
            "eval" => return Some(self.evaluate(&call.arguments.join(" "), call.input)),
            "source" | "." => {
                let script = self.script_file(call.arguments.first()?, call.input)?;
                return Some(self.evaluate(&script, ""));
            }
            "command" if call.arguments.first().is_some_and(|word| word.eq_ignore_ascii_case("-v")) => {
                return Some(operands().join("\n"));
            }
            _ => return None,
        }
        Some(String::new())
    }

    /// Rules see every assignment as `export NAME=VALUE`.
    pub fn set_variable(&mut self, name: &str, values: Vec<String>) {
        let arguments = [format!("{name}={}", values.join(" "))];
        if !self.consider(Act::Command { program: "export", arguments: &arguments }, &arguments[0]) {
            self.check_helper_variable(name, &values.join(" "));
        }
        self.scope.set(name, values);
    }

    /// If the word is `NAME=VALUE`, sets the variable and returns its name.
    pub(super) fn assign_word<'w>(&mut self, word: &'w str) -> Option<&'w str> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (name, value) = word.split_once('=').filter(|(name, _)| is_name(name))?;
        self.set_variable(name, vec![value.to_owned()]);
        Some(name)
    }

    fn evaluate(&mut self, script: &str, input: &str) -> String {
        if self.is_unseen_code(script) { OUTPUT.into() } else { self.script(script, input) }
    }

    fn change_folder(&mut self, program: &str, operand: Option<&str>) {
        let scope = &mut self.scope;
        let target = match (program, operand) {
            ("popd", _) | ("pushd", None) => Rc::make_mut(&mut scope.pushed_folders).pop(),
            (_, Some("-")) => scope.previous_cwd.clone(),
            (_, Some(folder)) => Some(folder.to_owned()),
            (_, None) => scope.get("HOME", &self.place).map(|values| values.concat()),
        };
        if program == "pushd" {
            Rc::make_mut(&mut scope.pushed_folders).push(scope.cwd.clone());
        }
        let cwd = resolve(&scope.cwd, &target.unwrap_or_else(|| VARIABLE.into()));
        scope.previous_cwd = Some(std::mem::replace(&mut scope.cwd, cwd));
        scope.cwd_if_cd_failed = None;
        self.spend(self.scope.cwd.len() * Self::WORD_COST);
    }

    /// A loop is followed once, so its variable holds every line at once.
    fn read(&mut self, call: Call) {
        let valued: &[&str] =
            if call.program == "read" { &["-d", "-n", "-N", "-p", "-t", "-u"] } else { &["-d", "-n"] };
        let names = Arguments::split(call.arguments, usize::MAX, |name| valued.contains(&name)).operands;
        let lines: Vec<_> = call.input.lines().map(str::to_owned).collect();
        for name in if names.is_empty() { &["REPLY"] } else { &names[..] } {
            let is_known = names.len() <= 1 && !lines.is_empty();
            self.scope.set(name, if is_known { lines.clone() } else { vec![VARIABLE.into()] });
        }
    }

    fn set(&mut self, arguments: &[String]) {
        let split = Arguments::split(arguments, 0, |name| name == "-o");
        if split.has(|name| name == "-e") || split.values(|_| true).contains(&"errexit") {
            self.scope.exits_on_error = true;
        }
        match split.rest.first() {
            Some(first) if first.starts_with('+') => self.scope.exits_on_error &= !first.contains('e'),
            Some(_) => self.scope.parameters = Some(split.rest.into()),
            None => {}
        }
    }
}
