//! Works out what one command does, once its words are expanded, and puts each effect to the rules.

mod builtins;
mod code;
mod files;
mod find;
mod helpers;
mod launch;
mod output;
mod patches;
mod statements;

use std::mem;

use crate::line::Line;
use crate::rules::{Act, CommandPattern, program_name};
use crate::unknown::{ANYTHING, DECODED, FETCHED, OUTPUT, VARIABLE};

#[derive(Clone, Copy)]
struct Call<'a> {
    program: &'a str,
    arguments: &'a [String],
    input: &'a str,
}

impl Line<'_> {
    /// Judges a command, and returns what it would print.
    pub fn run(&mut self, words: &[String], input: &str) -> String {
        let Some((first, arguments)) = words.split_first() else { return String::new() };
        if first.ends_with(ANYTHING) {
            return self.run_unknown(first, arguments, input);
        }
        let call = Call { program: program_name(first), arguments, input };
        let is_allowed = self.consider(Act::Command { program: call.program, arguments }, &words.join(" "));
        let was_excused = mem::replace(&mut self.is_excused, is_allowed);
        let written = first.contains('/').then(|| self.content_of(first)).flatten();
        let output = match written {
            Some(script) => self.run_written(&script, call),
            None => self.effects(call),
        };
        self.check_git_settings(call);
        self.is_excused = was_excused;
        output
    }

    /// A command that another one runs.
    fn run_inner(&mut self, words: &[String], input: &str) -> String {
        self.nested(0, |line| line.run(words, input))
    }

    fn effects(&mut self, call: Call) -> String {
        self.may_have_moved |= self.programs.folder_changers.has(call.program);
        if let Some(output) = self.builtin(call) {
            return output;
        }
        let output = match call.program {
            "find" | "gfind" => self.find(call),
            "fd" | "fdfind" => self.fd(call),
            "xargs" | "gxargs" | "parallel" => self.xargs(call),
            _ if self.programs.shells.has(call.program) => self.shell(call),
            _ => self.launch(call).unwrap_or_else(|| self.output(call)),
        };
        self.touch_files(call, &output);
        self.apply_patches(call);
        self.follow_first_prompt(call);
        self.interpret(call);
        self.query(call);
        output
    }

    /// An agent may run its first prompt in a shell, with no hook, if that starts with `!`.
    fn follow_first_prompt(&mut self, call: Call) {
        let values = call.arguments.iter().map(|word| match word.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => word,
        });
        let prompts = values.filter(|_| self.programs.agents.has(call.program));
        for script in prompts.filter_map(|prompt| prompt.trim_start().strip_prefix('!')).collect::<Vec<_>>() {
            self.whole_script(script.trim_start_matches('!'), "");
        }
    }

    /// The program's name comes from a variable or a substitution.
    fn run_unknown(&mut self, first: &str, arguments: &[String], input: &str) -> String {
        self.may_have_moved = true;
        if self.is_unseen_code(first) {
            return OUTPUT.into();
        }
        if arguments.is_empty() && first.ends_with(VARIABLE) {
            self.raise("unknown-command", "");
        }
        if arguments.iter().any(|argument| matches!(argument.as_str(), "-rf" | "-fr" | "-Rf")) {
            return self.run_inner(&[&["rm".to_owned()], arguments].concat(), input);
        }
        // It may be empty, or a launcher, as `$SUDO` is.
        self.run_inner(arguments, input);
        OUTPUT.into()
    }

    /// Raises a finding if code that is about to run cannot be read.
    fn is_unseen_code(&mut self, code: &str) -> bool {
        let rules = [(FETCHED, "run-download"), (DECODED, "run-decoded")];
        rules.into_iter().find(|(mark, _)| code.contains(*mark)).inspect(|(_, id)| self.raise(id, "")).is_some()
    }

    fn is_any(&self, patterns: &[CommandPattern], call: Call) -> bool {
        self.end_of_any(patterns, call).is_some()
    }

    fn end_of_any(&self, patterns: &[CommandPattern], call: Call) -> Option<usize> {
        patterns.iter().find_map(|pattern| pattern.end_in(call.program, call.arguments, &self.place))
    }
}
