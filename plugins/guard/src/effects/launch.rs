//! Follows a command into the one that it runs: through shells, and launchers such as `sudo` and `ssh`.

use std::mem;

use super::{Call, builtins, code, end_of_any, is_unseen_code, on_disk, run_inner, schemas};
use crate::container::{Host, Mounts};
use crate::line::Line;
use crate::place::{Place, resolve};
use crate::programs::{Arguments, Elsewhere, Launcher, Takes};
use crate::rules::{Act, program_name};
use crate::scripts::Script;
use crate::shell::Scope;
use crate::unknown::{CONTENT, OUTPUT};
use crate::{shell, written};

pub(super) fn run_shell(line: &mut Line, call: Call) -> String {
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
            consider_script(line, split.rest);
            let supplied = script_file(line, file, call.input);
            if let Some(script) = supplied.is_none().then(|| on_disk::first_level(line, file)).flatten() {
                return on_disk::run_shell(line, &script, rest, call.input);
            }
            (supplied, rest, "")
        }
        rest if call.input.contains(CONTENT) && !line.reading.is_in_file => {
            for script in Script::piped_into(line, call.input) {
                on_disk::run_shell(line, &script, rest, "");
            }
            (Some(call.input.to_owned()), rest, "")
        }
        rest => (Some(call.input.to_owned()), rest, ""),
    };
    script.map_or(OUTPUT.into(), |script| in_child_shell(line, &script, parameters, input))
}

/// Rules know a script by its own name, as in `python manage.py flush`.
pub(super) fn consider_script(line: &mut Line, words: &[String]) {
    let call = Call { program: program_name(&words[0]), arguments: &words[1..], input: "" };
    if !line.consider(Act::Command { program: call.program, arguments: call.arguments }, &words.join(" ")) {
        schemas::check_migration(line, call);
    }
}

/// The text of a script, if the line itself supplies it.
pub(super) fn script_file(line: &mut Line, file: &str, input: &str) -> Option<String> {
    if matches!(file, "-" | "/dev/stdin") { Some(input.to_owned()) } else { written::content_of(line, file) }
}

/// Runs a file that the line has just written.
pub(super) fn run_written(line: &mut Line, text: &str, call: Call) -> String {
    let shebang = text.lines().next().and_then(|first| first.strip_prefix("#!")).unwrap_or("sh");
    if shebang.split_whitespace().any(|word| line.programs.shells.has(program_name(word))) {
        return in_child_shell(line, text, call.arguments, call.input);
    }
    code::read_code(line, text);
    OUTPUT.into()
}

pub(super) fn in_child_shell(line: &mut Line, script: &str, parameters: &[String], input: &str) -> String {
    if is_unseen_code(line, script) {
        return OUTPUT.into();
    }
    shell::in_subshell(line, |line| {
        line.scope = line.scope.for_child();
        line.scope.parameters = Some(parameters.into());
        shell::whole_script(line, script, input)
    })
}

/// `None` if it is no launcher.
pub(super) fn launch(line: &mut Line, call: Call) -> Option<String> {
    let mut launchers = line.programs.launcher.iter();
    let (launcher, end) = launchers.find_map(|each| Some((each, end_of_any(line, &each.commands, call)?)))?;
    let arguments = &call.arguments[end..];
    if matches!(call.program, "command" | "builtin") {
        return Some(follow(line, launcher, arguments, call.input));
    }
    Some(shell::in_subshell(line, |line| {
        // These give the command an environment of their own.
        let clears = call.program == "env" && arguments.iter().any(|word| matches!(word.as_str(), "-" | "-i" | "-u"));
        line.scope.has_askers_environment &= !clears && !launcher.starts_shell;
        let place = match launcher.runs {
            // `git submodule foreach` runs it in folders that the line does not name.
            None if call.program == "git" && call.arguments[..end].iter().any(|word| word == "foreach") => {
                let was_here = mem::take(&mut line.place.is_here);
                let output = follow(line, launcher, arguments, call.input);
                line.place.is_here = was_here;
                return output;
            }
            None => return follow(line, launcher, arguments, call.input),
            Some(Elsewhere::OnAnotherHost) => Place::on_another_host(),
            Some(Elsewhere::InAContainer) => Place::in_a_container(),
        };
        let mounts = match starts_container(call, end) {
            true => Mounts::of(line, &options_of(launcher, arguments)),
            false => Mounts::default(),
        };
        let scope = Scope::new(place.projects.first().cloned().unwrap_or_else(|| place.home.clone()));
        let (place, scope) = (mem::replace(&mut line.place, place), mem::replace(&mut line.scope, scope));
        let outer = line.host.replace(Host { place, scope, mounts });
        let in_sandbox = line.judge.in_sandbox.take();
        let output = follow(line, launcher, arguments, call.input);
        line.judge.in_sandbox = in_sandbox;
        if let Some(host) = mem::replace(&mut line.host, outer) {
            line.place = host.place;
        }
        output
    }))
}

/// Only a plain `run` shows all of its mounts on the line. Those of `exec` and of Compose are set elsewhere.
fn starts_container(call: Call, end: usize) -> bool {
    let words = &call.arguments[..end];
    matches!(call.program, "docker" | "podman" | "nerdctl") && (words == ["run"] || words == ["container", "run"])
}

fn options_of<'a>(launcher: &Launcher, arguments: &'a [String]) -> Arguments<'a> {
    let takes_value = |name: &str| {
        [&launcher.valued, &launcher.script, &launcher.chdir].iter().any(|names| names.has(name))
            && !launcher.switches.iter().any(|switch| switch == name)
    };
    let limit = if launcher.takes == Takes::Nothing { usize::MAX } else { launcher.skip };
    Arguments::split(arguments, limit, takes_value)
}

fn follow(line: &mut Line, launcher: &Launcher, arguments: &[String], input: &str) -> String {
    let split = options_of(launcher, arguments);
    if split.has(|name| launcher.inert.has(name)) {
        return OUTPUT.into();
    }
    for folder in split.values(|name| launcher.chdir.has(name)) {
        line.scope.cwd = resolve(&line.scope.cwd, folder);
    }
    let scripts = split.values(|name| launcher.script.has(name));
    let mut output: String = scripts.iter().map(|script| in_child_shell(line, script, &[], input)).collect();
    let dashes = arguments.iter().position(|word| word == "--").filter(|_| launcher.takes == Takes::WordsAfterDashes);
    let mut words = dashes.map_or(split.rest, |dashes| &arguments[dashes + 1..]);
    let is_script = launcher.takes == Takes::Script
        || launcher.takes == Takes::WordsOrScript && words.first().is_some_and(|first| first.contains(' '));
    while let Some(name) = words.first().filter(|_| !is_script).and_then(|word| builtins::assign_word(line, word)) {
        line.scope.export(name);
        words = &words[1..];
    }
    output += &match words {
        [] if launcher.starts_shell && scripts.is_empty() => in_child_shell(line, input, &[], ""),
        _ if is_script => in_child_shell(line, &words.join(" "), &[], input),
        [dash, words @ ..] if dash == "-" => run_inner(line, words, input),
        _ => run_inner(line, words, input),
    };
    output
}
