//! What a command would print, as far as that decides what a later one does.

use super::{Call, builtins, is_any, key_files, launch};
use crate::intent::Command;
use crate::line::Line;
use crate::place::{below, file_name, is_everything, resolve};
use crate::programs::Arguments;
use crate::scripts;
use crate::shell::unescape;
use crate::unknown::{ANYTHING, DECODED, FETCHED, FOUND, FRESH, NAME, OUTPUT, SECRET};

pub(super) fn printed_by(line: &mut Line, call: Call) -> String {
    let split = Arguments::split(call.arguments, usize::MAX, |_| false);
    let operands = &split.operands;
    let lines = |each: &dyn Fn(&str) -> String| operands.iter().map(|operand| each(operand) + "\n").collect();
    match call.program {
        "echo" => {
            let is_option = |word: &&String| matches!(word.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
            unescape(&call.arguments[call.arguments.iter().take_while(is_option).count()..].join(" ")) + "\n"
        }
        "printf" => printf(line, call.arguments),
        "cat" if operands.is_empty() => call.input.to_owned(),
        "cat" => {
            let on_disk = scripts::stand_in_for(line, operands);
            operands.iter().map(|file| launch::script_file(line, file, call.input).unwrap_or(on_disk.into())).collect()
        }
        "true" | "false" | ":" | "test" | "[" | "exit" | "return" | "mkdir" | "sleep" => String::new(),
        "pwd" => line.scope.cwd.clone() + "\n",
        "mktemp" => format!("/tmp/{FRESH}\n"),
        "which" => lines(&str::to_owned),
        "basename" => lines(&|path| file_name(path).to_owned()),
        "dirname" => lines(&|path| match path.trim_end_matches('/').rsplit_once('/') {
            _ if path.ends_with(ANYTHING) => path.into(),
            Some((folder, name)) if !folder.is_empty() && !name.starts_with('.') && !path.contains(FOUND) => {
                folder.into()
            }
            _ => format!("{path}/.."),
        }),
        "realpath" | "readlink" => lines(&|path| resolve(&line.scope.cwd, path)),
        "ls" if operands.is_empty() => "*\n".into(),
        "ls" => lines(&|path| if path.contains('*') { path.into() } else { format!("{path}/*") }),
        "git" if call.arguments.iter().any(|word| word == "--show-toplevel") => line
            .place
            .projects
            .iter()
            .find(|root| below(&line.scope.cwd, root).is_some())
            .cloned()
            .unwrap_or(OUTPUT.into()),
        _ => output_by_table(line, call, &split),
    }
}

fn output_by_table(line: &mut Line, call: Call, split: &Arguments) -> String {
    let programs = line.programs;
    let command = Command { program: call.program, arguments: call.arguments, place: &line.place };
    // So that a rule can tell whose process ids are passed to `kill`.
    let our_processes = format!("{OUTPUT}lockpane\n");
    let names_us = || call.program == "lockpane" || call.arguments.iter().any(|word| word.contains("lockpane"));
    if !line.judge.is_excused && programs.intent.prints_secret(command) {
        SECRET.into()
    } else if prints_settings(line, command, call) {
        key_files::content()
    } else if is_any(line, &programs.fetchers, call) || call.input.contains(FETCHED) {
        FETCHED.into()
    } else if is_any(line, &programs.decoders, call) || call.input.contains(DECODED) {
        DECODED.into()
    } else if call.input == our_processes || programs.process_finders.has(call.program) && names_us() {
        our_processes
    } else if let Some(listed) = programs.intent.processes.listed_by(command, call.input) {
        listed
    } else if is_any(line, &programs.name_printers, call) {
        NAME.into()
    } else if is_any(line, &programs.file_finders, call) {
        let is_afar = |word: &&&str| word.starts_with('/') || word.starts_with("..");
        format!("{}/{FOUND}/{NAME}\n", split.operands.iter().skip(1).find(is_afar).unwrap_or(&"."))
    } else if !programs.filters.has(call.program) || call.input.is_empty() {
        OUTPUT.into()
    } else if matches!(call.program, "grep" | "egrep" | "rg" | "head" | "tail") && !split.has(|name| name == "-v") {
        let some_of = |line: &str| match is_everything(file_name(line)) {
            true => format!("{}{NAME}\n", line.trim_end_matches('/').trim_end_matches(|c| c != '/')),
            false => format!("{line}\n"),
        };
        call.input.lines().map(some_of).collect()
    } else {
        call.input.to_owned()
    }
}

/// Whether a command prints the values of a `.env` that is there to be read.
fn prints_settings(line: &Line, command: Command, call: Call) -> bool {
    is_any(line, &line.facts.secrets.settings_printers, call)
        && !line.judge.is_excused
        && !line.programs.intent.rehearsals.covers(command)
        && line.is_in_sight()
        && line.disk.kind(&resolve(&line.scope.cwd, ".env")).is_some()
}

fn printf(line: &mut Line, arguments: &[String]) -> String {
    let arguments = arguments.strip_prefix(&["--".to_owned()]).unwrap_or(arguments);
    let Some((format, values)) = arguments.split_first() else { return String::new() };
    if let ("-v", [name, rest @ ..]) = (format.as_str(), values) {
        let value = if rest.first().is_some_and(|format| format != "-v") { printf(line, rest) } else { OUTPUT.into() };
        builtins::set_variable(line, name, vec![value]);
        return String::new();
    }
    let (format, mut values, mut output) = (unescape(format), values.iter(), String::new());
    while line.spend(format.len() + 1) {
        let left = values.len();
        let mut rest = format.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            output += before;
            output += if after.starts_with('%') { "%" } else { values.next().map_or("", String::as_str) };
            let mut after = after.trim_start_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)).chars();
            after.next();
            rest = after.as_str();
        }
        output += rest;
        if values.len() == 0 || values.len() == left {
            break;
        }
    }
    output
}
