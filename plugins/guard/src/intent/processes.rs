//! Tells a signal for one program from a signal for every process that shares a common name, such as `node`.

use serde::Deserialize;

use super::Command;
use crate::programs::{Arguments, Words};
use crate::rules::CommandPattern;
use crate::unknown::OUTPUT;

/// Follows the stand-in in what `ps` prints, so that a `grep` after it is known to pick processes.
const EVERY_PROCESS: &str = "processes";

/// Follows the stand-in in a list of all containers. The rule `kill-everything` looks for it.
const EVERY_CONTAINER: &str = "every-container";

/// `pkill` looks for its pattern anywhere in a name, so one that is this short matches by chance.
const MAX_CHANCE_LENGTH: usize = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Processes {
    killers: Vec<CommandPattern>,
    finders: Vec<CommandPattern>,
    container_listers: Vec<CommandPattern>,
    valued: Words,
    common_names: Words,
}

impl Processes {
    pub(super) fn kills_broadly(&self, command: Command) -> bool {
        command.is_any(&self.killers) && self.common_name_in(command).is_some()
    }

    /// What a command prints, if that is a list of processes. It carries their name on to a later `kill`.
    pub fn listed_by(&self, command: Command, input: &str) -> Option<String> {
        let listed = input.strip_prefix(OUTPUT).map(str::trim_end);
        if listed == Some(EVERY_CONTAINER)
            && matches!(command.program, "grep" | "egrep" | "rg" | "head" | "tail" | "sed")
        {
            return Some(OUTPUT.into());
        }
        let listed = listed.filter(|name| *name == EVERY_PROCESS || self.common_names.has(name));
        let picks = matches!(command.program, "grep" | "egrep" | "rg") && !command.pairs().any(|(_, it)| it == "-v");
        let name = match listed {
            _ if command.program == "ps" => EVERY_PROCESS.to_owned(),
            _ if command.is_any(&self.container_listers) => EVERY_CONTAINER.to_owned(),
            _ if command.is_any(&self.finders) => self.common_name_in(command)?,
            Some(_) if picks => match self.common_name_in(command) {
                Some(name) => name,
                None => return Some(OUTPUT.into()),
            },
            Some(name) if !matches!(command.program, "head" | "tail") => name.to_owned(),
            _ => return None,
        };
        Some(format!("{OUTPUT}{name}\n"))
    }

    fn common_name_in(&self, command: Command) -> Option<String> {
        // A signal such as `-TERM` is no run of letters, and its last one takes no value.
        let is_signal = |word: &&String| word.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_uppercase));
        let words: Vec<_> =
            command.arguments.iter().filter(|word| word.len() < 3 || !is_signal(word)).cloned().collect();
        let operands = Arguments::split(&words, usize::MAX, |name| self.valued.has(name)).operands;
        let matches_part = matches!(command.program, "pkill" | "pgrep") && !command.pairs().any(|(_, it)| it == "-x");
        let mut choices = operands.iter().flat_map(|pattern| pattern.split('|'));
        choices.find_map(|choice| {
            let is_sign = |c: char| "^$()[]*\\".contains(c) || c == OUTPUT;
            let name = choice.replace(".*", "").replace(is_sign, "").to_ascii_lowercase();
            let name = name.rsplit_once("bin/").map_or(&*name, |(_, name)| name).trim();
            let is_chance = matches_part && choice.is_ascii() && name.len() <= MAX_CHANCE_LENGTH;
            (is_chance || self.common_names.has(name)).then(|| name.to_owned())
        })
    }
}
