//! Tells a command that only prints its help, or shows what it would do, from one that acts.

use serde::Deserialize;

use super::Command;
use crate::programs::Words;
use crate::rules::CommandPattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rehearsals {
    help: Words,
    flags: Words,
    on: Words,
    off: Words,
    cancelling: Words,
    valued: Words,
    commands: Vec<CommandPattern>,
    ignoring_flags: Vec<CommandPattern>,
    without_short_help: Words,
    without_help_subcommand: Words,
    program: Vec<OwnOptions>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OwnOptions {
    commands: Vec<CommandPattern>,
    flags: Words,
    switches: Words,
    valued: Words,
}

impl OwnOptions {
    /// A flag counts among other letters, as in `-nv`, only if they are known to take no value.
    fn has_flag(&self, option: &str) -> bool {
        let letters = || option.chars().skip(1).map(|letter| format!("-{letter}"));
        self.flags.has(option)
            || letters().any(|it| self.flags.has(&it))
                && letters().all(|it| self.flags.has(&it) || self.switches.has(&it))
    }
}

impl Rehearsals {
    pub fn covers(&self, command: Command) -> bool {
        command.is_any(&self.commands) || self.ends_or_starts_with_help(command) || self.has_flag(command)
    }

    fn ends_or_starts_with_help(&self, command: Command) -> bool {
        let starts = matches!(command.arguments, [first, _, ..] if first == "help");
        // Anywhere else, `-h` is as likely to name a host.
        let ends = command.arguments.last().is_some_and(|last| last == "-h")
            && self.options(command).any(|(index, _)| index + 1 == command.arguments.len());
        starts && !self.without_help_subcommand.has(command.program)
            || ends && !self.without_short_help.has(command.program)
    }

    fn has_flag(&self, command: Command) -> bool {
        let mut rehearses = false;
        for (index, option) in self.options(command) {
            let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            let is_on = match value {
                Some(value) => self.on.has(&value.to_ascii_lowercase()),
                None => !command.arguments.get(index + 1).is_some_and(|next| self.off.has(next)),
            };
            if self.help.has(name) && is_on {
                return true;
            } else if self.flags.has(name) || self.own(command).any(|own| own.has_flag(name)) {
                // Programs let the last one win.
                rehearses = is_on;
            } else if self.cancelling.has(name) {
                rehearses = false;
            }
        }
        rehearses && !command.is_any(&self.ignoring_flags)
    }

    /// The arguments that are options, and not the value of one, each with its index.
    fn options<'a>(&self, command: Command<'a>) -> impl Iterator<Item = (usize, &'a str)> {
        let is_option = move |(before, word): (&str, &str)| word.starts_with('-') && !self.takes_value(command, before);
        command.pairs().enumerate().filter(move |(_, pair)| is_option(*pair)).map(|(index, (_, word))| (index, word))
    }

    fn takes_value(&self, command: Command, option: &str) -> bool {
        let name = match option.as_bytes() {
            // Of letters that run together, as in `-fde`, only the last can take the next word.
            [b'-', letters @ .., last] if letters.iter().all(u8::is_ascii_alphabetic) => format!("-{}", *last as char),
            [b'-', ..] if !option.contains('=') => option.to_owned(),
            _ => return false,
        };
        self.valued.has(&name) || self.own(command).any(|own| own.valued.has(&name))
    }

    fn own(&self, command: Command) -> impl Iterator<Item = &OwnOptions> {
        self.program.iter().filter(move |own| command.is_any(&own.commands))
    }
}
