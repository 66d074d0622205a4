//! Works out what one command does, once its words are expanded, and puts each effect to the rules.

mod builtins;
mod code;
mod copies;
mod discards;
mod files;
mod find;
mod git;
mod helpers;
mod key_files;
mod launch;
mod making;
mod on_disk;
mod output;
mod patches;
mod printing;
mod publishing;
mod schemas;
mod statements;
mod tasks;

pub use builtins::set_variable;
pub use code::read_code;
use discards::Discard;
use git::Git;
pub use statements::read_statements;

use crate::line::Line;
use crate::loss::{self, Loss};
use crate::rules::{Act, CommandPattern, program_name};
use crate::unknown::{ANYTHING, DECODED, FETCHED, OUTPUT, SECRET, VARIABLE};
use crate::{shell, written};

#[derive(Clone, Copy)]
struct Call<'a> {
    program: &'a str,
    arguments: &'a [String],
    input: &'a str,
}

/// Judges a command, and returns what it would print.
pub fn run(line: &mut Line, words: &[String], input: &str) -> String {
    let Some((first, arguments)) = words.split_first() else { return String::new() };
    if first.ends_with(ANYTHING) {
        return run_unknown(line, first, arguments, input);
    }
    let call = Call { program: program_name(first), arguments, input };
    let was_excused = line.judge.is_excused;
    consider_command(line, call, &words.join(" "));
    let written = first.contains('/').then(|| written::content_of(line, first)).flatten();
    let output = match written {
        Some(script) => launch::run_written(line, &script, call),
        None => {
            // `uv run` takes a Python file in the place of a program.
            let is_file = first.contains('/') || first.ends_with(".py");
            let printed = is_file.then(|| on_disk::run_program(line, first, call)).flatten();
            let output = follow_effects(line, call);
            printed.unwrap_or(output)
        }
    };
    helpers::check_git_settings(line, call);
    line.judge.is_excused = was_excused;
    output
}

/// Puts the command to the rules, and excuses what it goes on to do if one allows it.
fn consider_command(line: &mut Line, call: Call, text: &str) {
    let git = Git::read(line, call);
    let discard = git.as_ref().and_then(|git| Discard::of(line, git).map(|discard| (discard.loss(line, git), discard)));
    let seen = discard.as_ref().filter(|(loss, _)| *loss != Loss::Unknown).map(|(_, discard)| discard.rule);
    let act = Act::Command { program: call.program, arguments: call.arguments };
    line.judge.is_excused = line.consider_as(act, text, None, seen.as_slice());
    if let Some((loss, discard)) = discard {
        if loss == Loss::Unknown && discard.has_no_pattern {
            line.raise(discard.rule, text);
        }
        loss::report(line, loss, Some(discard.rule));
    }
    if let Some(git) = git {
        line.written.has_uncommitted |= discards::uncommits(&git);
        publishing::check_git(line, &git);
    }
}

/// A command that another one runs.
fn run_inner(line: &mut Line, words: &[String], input: &str) -> String {
    line.nested(0, |line| run(line, words, input))
}

fn follow_effects(line: &mut Line, call: Call) -> String {
    line.may_have_moved |= line.programs.folder_changers.has(call.program);
    let of_key_file = key_files::piped(line, call);
    if let Some(output) = printing::listing(line, call).or_else(|| builtins::builtin(line, call)) {
        return output;
    }
    let filtered = call.input.contains(SECRET).then(|| printing::filtered(line, call)).flatten();
    let printed = tasks::run_task(line, call).or(of_key_file).or(filtered);
    let output = match call.program {
        "find" | "gfind" => find::find(line, call),
        "fd" | "fdfind" => find::fd(line, call),
        "xargs" | "gxargs" | "parallel" => find::xargs(line, call),
        _ if line.programs.shells.has(call.program) => launch::run_shell(line, call),
        _ => launch::launch(line, call).unwrap_or_else(|| output::printed_by(line, call)),
    };
    let output = printed.unwrap_or(output);
    making::note_made(line, call);
    schemas::check_migration(line, call);
    let output = if files::touch_files(line, call, &output) { key_files::content() } else { output };
    patches::apply_patches(line, call);
    follow_first_prompt(line, call);
    code::interpret(line, call);
    statements::query(line, call);
    output
}

/// An agent may run its first prompt in a shell, with no hook, if that starts with `!`.
fn follow_first_prompt(line: &mut Line, call: Call) {
    let values = call.arguments.iter().map(|word| match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => value,
        _ => word,
    });
    let prompts = values.filter(|_| line.programs.agents.has(call.program));
    for script in prompts.filter_map(|prompt| prompt.trim_start().strip_prefix('!')).collect::<Vec<_>>() {
        shell::whole_script(line, script.trim_start_matches('!'), "");
    }
}

/// The program's name comes from a variable or a substitution.
fn run_unknown(line: &mut Line, first: &str, arguments: &[String], input: &str) -> String {
    line.may_have_moved = true;
    if is_unseen_code(line, first) {
        return OUTPUT.into();
    }
    if arguments.is_empty() && first.ends_with([VARIABLE, SECRET]) {
        line.raise("unknown-command", "");
    }
    if arguments.iter().any(|argument| matches!(argument.as_str(), "-rf" | "-fr" | "-Rf")) {
        return run_inner(line, &[&["rm".to_owned()], arguments].concat(), input);
    }
    // It may be empty, or a launcher, as `$SUDO` is.
    run_inner(line, arguments, input);
    OUTPUT.into()
}

/// Raises a finding if code that is about to run cannot be read.
fn is_unseen_code(line: &mut Line, code: &str) -> bool {
    let rules = [(FETCHED, "run-download"), (DECODED, "run-decoded")];
    rules.into_iter().find(|(mark, _)| code.contains(*mark)).inspect(|(_, id)| line.raise(id, "")).is_some()
}

fn is_any(line: &Line, patterns: &[CommandPattern], call: Call) -> bool {
    end_of_any(line, patterns, call).is_some()
}

fn end_of_any(line: &Line, patterns: &[CommandPattern], call: Call) -> Option<usize> {
    patterns.iter().find_map(|pattern| pattern.end_in(call.program, call.arguments, &line.place))
}
