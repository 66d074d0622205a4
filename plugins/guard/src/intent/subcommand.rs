//! Judges a program that no rule names by its subcommand, as in `acme queues purge jobs`.
//!
//! There are too many vendors' tools to list, but they share a few verbs. What can be listed is the programs whose
//! verbs are harmless, or whose operands are not verbs at all.

use serde::Deserialize;

use super::{Command, words_of};
use crate::programs::{Programs, Words};
use crate::rules::CommandPattern;

/// Of the operands that can make up a subcommand. Later ones name what it acts on.
const MAX_DEPTH: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Subcommands {
    local_programs: Words,
    exceptions: Vec<CommandPattern>,
    harmless_verbs: Words,
    local_nouns: Words,
    switches: Words,
    verb_options: Words,
    harm: Vec<Harm>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Harm {
    rule: String,
    verbs: Option<Words>,
    nouns: Option<Words>,
    options: Option<Words>,
}

impl Subcommands {
    pub(super) fn rule_for(&self, command: Command, programs: &Programs) -> Option<&str> {
        let words = self.words_in(command)?;
        let harm = self.harm.iter().find(|harm| harm.is_done_by(&words, command))?;
        (!self.is_exempt(command, programs)).then_some(&harm.rule)
    }

    /// The words of the subcommand, up to its first harmless verb. `None` if it acts on the tool's own settings.
    fn words_in(&self, command: Command) -> Option<Vec<String>> {
        let is_value = |before: &str| {
            before.starts_with('-')
                && !before.contains('=')
                && !self.switches.has(before)
                && !self.verb_options.has(before)
        };
        let is_name = |word: &&str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte));
        let operands = command.pairs().filter_map(|(before, word)| match word.split_once('=') {
            Some((option, verb)) if self.verb_options.has(option) => Some(verb),
            _ => (!word.starts_with('-') && !is_value(before)).then_some(word),
        });
        let mut words = Vec::new();
        for operand in operands.take(MAX_DEPTH).take_while(is_name) {
            let own = words_of(operand);
            if words.is_empty() && self.local_nouns.has(&own[0]) {
                return None;
            }
            if self.harmless_verbs.has(&own[0]) {
                // The rest of `list-delete-markers` is no verb, but that of `create-db` says what is created.
                words.extend(own.into_iter().enumerate().filter(|(n, it)| *n == 0 || !self.is_verb(it)).map(|it| it.1));
                break;
            }
            words.extend(own);
        }
        Some(words)
    }

    fn is_verb(&self, word: &str) -> bool {
        self.harm.iter().any(|harm| harm.verbs.as_ref().is_some_and(|verbs| verbs.has(word)))
    }

    /// What a launcher runs and what a file tool touches are judged apart, and their operands are not subcommands.
    fn is_exempt(&self, command: Command, programs: &Programs) -> bool {
        let names = [
            &self.local_programs,
            // `yarn add del` is also followed as the command `add del`.
            &self.harmless_verbs,
            &programs.shells,
            &programs.agents,
            &programs.builtins,
            &programs.folder_changers,
            &programs.screen_programs,
            &programs.filters,
            &programs.process_finders,
        ];
        names.iter().any(|names| names.has(command.program))
            || command.is_any(&self.exceptions)
            || command.is_any(&programs.fetchers)
            || programs.interpreter.iter().any(|each| each.names.has(command.program))
            || programs.launcher.iter().any(|each| command.is_any(&each.commands))
            || programs.file_tool.iter().any(|each| command.is_any(&each.commands))
    }
}

impl Harm {
    fn is_done_by(&self, words: &[String], command: Command) -> bool {
        let says = |list: &Option<Words>| list.as_ref().is_none_or(|list| words.iter().any(|word| list.has(word)));
        let has_option = |options: &Words| command.pairs().any(|(_, word)| word.starts_with('-') && options.has(word));
        says(&self.nouns) && says(&self.verbs) && self.options.as_ref().is_none_or(has_option)
    }
}
