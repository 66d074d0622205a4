//! Reads what a command means to do from its words, where one pattern for each program could not keep up.
//!
//! The floor's patterns are tried first, since they know a program better. The vocabulary is in `rules/intent.toml`.

mod http;
mod processes;
mod rehearsal;
mod subcommand;

use heck::ToSnakeCase;
use serde::Deserialize;

use crate::place::Place;
use crate::programs::Programs;
use crate::rules::CommandPattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Intent {
    secret_printers: Vec<CommandPattern>,
    pub rehearsals: rehearsal::Rehearsals,
    pub processes: processes::Processes,
    http: http::Http,
    subcommands: subcommand::Subcommands,
}

/// One command, after its words are expanded.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub program: &'a str,
    pub arguments: &'a [String],
    pub place: &'a Place,
}

impl Intent {
    pub fn built_in() -> Self {
        let text = include_str!("../../rules/intent.toml");
        lockpane_sdk::config::parse_toml("intent.toml", text).expect("the built-in table is tested")
    }

    pub fn prints_secret(&self, command: Command) -> bool {
        command.is_any(&self.secret_printers) && !self.rehearsals.covers(command)
    }

    /// The id of the floor's rule that a command falls under.
    ///
    /// A sentence such as "please delete it" reads as a program and its subcommand, so where the text `may_be_prose`
    /// only known programs are judged.
    pub fn rule_for(&self, command: Command, programs: &Programs, may_be_prose: bool) -> Option<&str> {
        if self.http.deletes(command) {
            Some("http-delete")
        } else if self.processes.kills_broadly(command) {
            Some("kill-by-name")
        } else if may_be_prose {
            None
        } else {
            self.subcommands.rule_for(command, programs)
        }
    }
}

impl<'a> Command<'a> {
    fn is_any(self, patterns: &[CommandPattern]) -> bool {
        patterns.iter().any(|pattern| pattern.matches(self.program, self.arguments, self.place))
    }

    /// Each argument up to `--`, with the one before it, which is empty for the first.
    fn pairs(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let words = self.arguments.iter().map(String::as_str);
        std::iter::once("").chain(words.clone()).zip(words).take_while(|(_, word)| *word != "--")
    }
}

/// The words of a name such as `apps:destroy`, `delete-job` or `doDelete`, in lower case.
fn words_of(name: &str) -> Vec<String> {
    name.to_snake_case().split('_').map(str::to_owned).collect()
}
