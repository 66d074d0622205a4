//! Follows a command into the one that it runs: through shells, and launchers such as `sudo` and `ssh`.

use std::mem;

use super::Call;
use crate::line::Line;
use crate::place::{Place, resolve};
use crate::programs::{Arguments, Elsewhere, Launcher, Takes};
use crate::rules::{Act, program_name};
use crate::shell::Scope;
use crate::unknown::OUTPUT;

impl Line<'_> {
    pub(super) fn shell(&mut self, call: Call) -> String {
        let valued = ["-o", "-O", "--rcfile", "--init-file"];
        // `+x` and `+o name` turn a setting off, and take the same place as `-x` and `-o name`.
        let as_option = |word: &String| {
            if matches!(word.as_bytes(), [b'+', b'e' | b'h' | b'o' | b'u' | b'v' | b'x']) {
                word.replace('+', "-")
            } else {
                word.clone()
            }
        };
        let arguments: Vec<_> = call.arguments.iter().map(as_option).collect();
        let split = Arguments::split(&arguments, 0, |name| valued.contains(&name));
        let has = |names: &[&str]| split.has(|name| names.contains(&name));
        let (script, parameters, input) = match split.rest {
            _ if has(&["-n", "--version", "--help"]) => return OUTPUT.into(),
            [script, rest @ ..] if has(&["-c", "--command"]) => {
                (Some(script.clone()), rest.get(1..).unwrap_or_default(), call.input)
            }
            [file, rest @ ..] if !has(&["-s"]) => {
                self.consider_script(split.rest);
                (self.script_file(file, call.input), rest, "")
            }
            rest => (Some(call.input.to_owned()), rest, ""),
        };
        script.map_or(OUTPUT.into(), |script| self.in_child_shell(&script, parameters, input))
    }

    /// Rules know a script by its own name, as in `python manage.py flush`.
    pub(super) fn consider_script(&mut self, words: &[String]) {
        self.consider(Act::Command { program: program_name(&words[0]), arguments: &words[1..] }, &words.join(" "));
    }

    /// The text of a script, if the line itself supplies it.
    pub(super) fn script_file(&mut self, file: &str, input: &str) -> Option<String> {
        if matches!(file, "-" | "/dev/stdin") { Some(input.to_owned()) } else { self.content_of(file) }
    }

    /// Runs a file that the line has just written.
    pub(super) fn run_written(&mut self, text: &str, call: Call) -> String {
        let shebang = text.lines().next().and_then(|first| first.strip_prefix("#!")).unwrap_or("sh");
        if shebang.split_whitespace().any(|word| self.programs.shells.has(program_name(word))) {
            return self.in_child_shell(text, call.arguments, call.input);
        }
        self.read_code(text);
        OUTPUT.into()
    }

    pub(super) fn in_child_shell(&mut self, script: &str, parameters: &[String], input: &str) -> String {
        if self.is_unseen_code(script) {
            return OUTPUT.into();
        }
        self.in_subshell(|line| {
            line.scope = line.scope.for_child();
            line.scope.parameters = Some(parameters.into());
            line.whole_script(script, input)
        })
    }

    /// `None` if it is no launcher.
    pub(super) fn launch(&mut self, call: Call) -> Option<String> {
        let mut launchers = self.programs.launcher.iter();
        let (launcher, end) = launchers.find_map(|each| Some((each, self.end_of_any(&each.commands, call)?)))?;
        let arguments = &call.arguments[end..];
        if matches!(call.program, "command" | "builtin") {
            return Some(self.follow(launcher, arguments, call.input));
        }
        Some(self.in_subshell(|line| {
            let place = match launcher.runs {
                None => return line.follow(launcher, arguments, call.input),
                Some(Elsewhere::OnAnotherHost) => Place::on_another_host(),
                Some(Elsewhere::InAContainer) => Place::in_a_container(),
            };
            line.scope = Scope::new(place.projects.first().cloned().unwrap_or_else(|| place.home.clone()));
            let here = mem::replace(&mut line.place, place);
            let output = line.follow(launcher, arguments, call.input);
            line.place = here;
            output
        }))
    }

    fn follow(&mut self, launcher: &Launcher, arguments: &[String], input: &str) -> String {
        let takes_value = |name: &str| {
            [&launcher.valued, &launcher.script, &launcher.chdir].iter().any(|names| names.has(name))
                && !launcher.switches.iter().any(|switch| switch == name)
        };
        let limit = if launcher.takes == Takes::Nothing { usize::MAX } else { launcher.skip };
        let split = Arguments::split(arguments, limit, takes_value);
        if split.has(|name| launcher.inert.has(name)) {
            return OUTPUT.into();
        }
        for folder in split.values(|name| launcher.chdir.has(name)) {
            self.scope.cwd = resolve(&self.scope.cwd, folder);
        }
        let scripts = split.values(|name| launcher.script.has(name));
        let mut output: String = scripts.iter().map(|script| self.in_child_shell(script, &[], input)).collect();
        let dashes =
            arguments.iter().position(|word| word == "--").filter(|_| launcher.takes == Takes::WordsAfterDashes);
        let mut words = dashes.map_or(split.rest, |dashes| &arguments[dashes + 1..]);
        let is_script = launcher.takes == Takes::Script
            || launcher.takes == Takes::WordsOrScript && words.first().is_some_and(|first| first.contains(' '));
        while let Some(name) = words.first().filter(|_| !is_script).and_then(|word| self.assign_word(word)) {
            self.scope.export(name);
            words = &words[1..];
        }
        output += &match words {
            [] if launcher.starts_shell && scripts.is_empty() => self.in_child_shell(input, &[], ""),
            _ if is_script => self.in_child_shell(&words.join(" "), &[], input),
            [dash, words @ ..] if dash == "-" => self.run_inner(words, input),
            _ => self.run_inner(words, input),
        };
        output
    }
}
