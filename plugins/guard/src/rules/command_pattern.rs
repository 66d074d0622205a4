//! A pattern for one command, such as `git push -f|--force !--dry-run`. `docs/guard.md` gives the syntax.
//!
//! Invariant: a rule that stops a command matches loosely, and one that allows a command matches word for word.

use super::wildcard;
use crate::place::{Place, file_name, is_everything};
use crate::unknown::ANYTHING;

/// Each has a bit in the matcher's state, with one more for the end.
const MAX_WORDS: usize = 31;

#[derive(Clone, Debug)]
pub struct CommandPattern {
    program: Box<str>,
    /// The [`name_bit`] of every name that `program` can match. Each command is put to hundreds of patterns, and
    /// this turns nearly all of them away at once.
    name_bits: u128,
    rest: Box<str>,
}

/// A program's name as patterns know it: no folder, no `@version` and no `.exe`.
pub fn program_name(word: &str) -> &str {
    let name = file_name(word);
    let name = name.split_once('@').map_or(name, |(name, _)| name);
    name.strip_suffix(".exe").unwrap_or(name)
}

impl std::str::FromStr for CommandPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let is_shell_syntax = |word: &&str| matches!(*word, "|" | "||" | "&&" | ";" | ">" | ">>" | "<");
        match words.split_first() {
            None => Err("a command pattern cannot be empty".into()),
            Some(_) if words.len() > MAX_WORDS => Err(format!("a command pattern has at most {MAX_WORDS} words")),
            Some(_) if words.iter().any(is_shell_syntax) => {
                Err("a pattern matches one command, with no pipe or redirection; write a pattern for each".into())
            }
            Some(_) if text.contains(['\'', '"']) => {
                Err("a pattern is matched after quotes are removed; leave them out, and write `?` for a space".into())
            }
            Some((program, _)) if program.starts_with(['-', '!']) || *program == "..." => {
                Err("a command pattern starts with the program's name, or `*` for any".into())
            }
            Some((program, rest)) => {
                let bits = |name| if str::contains(name, ['*', '?']) { u128::MAX } else { name_bit(name) };
                let name_bits = program.split('|').map(without_folder).map(bits).fold(0, |all, bits| all | bits);
                Ok(Self { program: (*program).into(), name_bits, rest: rest.join(" ").into() })
            }
        }
    }
}

impl CommandPattern {
    pub fn matches(&self, program: &str, arguments: &[String], place: &Place) -> bool {
        self.end_in(program, arguments, place).is_some()
    }

    /// If it matches, how many arguments it took to match the pattern's operands.
    pub fn end_in(&self, program: &str, arguments: &[String], place: &Place) -> Option<usize> {
        if self.name_bits & name_bit(program) == 0
            || !self.program.split('|').any(|name| wildcard::matches_any_case(without_folder(name), program))
        {
            return None;
        }
        let (mut operands, mut must_end) = (Vec::new(), false);
        for word in self.rest.split_ascii_whitespace() {
            let holds = match word.strip_prefix('!') {
                Some(option) if option.starts_with('-') => !has_option(option, arguments),
                Some(operand) => !arguments.iter().any(|argument| is_operand(operand, argument, place)),
                None if word.starts_with('-') => has_option(word, arguments),
                None if word == "$" => {
                    must_end = true;
                    true
                }
                None => {
                    operands.push(word);
                    true
                }
            };
            if !holds {
                return None;
            }
        }
        end_of_operands(&operands, must_end, arguments, place)
    }

    /// No wildcard stands for text that is unknown or that climbs out of a folder.
    pub fn matches_exactly(&self, program: &str, arguments: &[String], place: &Place) -> bool {
        let is_plain = |word: &str| !word.contains(ANYTHING) && !word.split('/').any(|part| part == "..");
        let is_word = |pattern: &str, word: &str| {
            let mut choices = pattern.split('|').map(|choice| place.with_home(choice));
            choices.any(|choice| choice == word || is_plain(word) && wildcard::matches(&choice, word))
        };
        let mut arguments = arguments.iter();
        let mut words = self.rest.split_ascii_whitespace().filter(|word| *word != "$");
        self.program.split('|').any(|name| wildcard::matches(without_folder(name), program))
            && words.all(|word| match word {
                "..." => arguments.by_ref().all(|_| true),
                _ => arguments.next().is_some_and(|argument| is_word(word, argument)),
            })
            && arguments.next().is_none()
    }

    /// Whether it uses only what [`Self::matches_exactly`] understands.
    pub fn is_exact(&self) -> bool {
        !self.rest.contains("... ") && !self.rest.split(' ').any(|word| word.starts_with('!'))
    }
}

/// One bit, which is the same for names that differ only in letter case.
fn name_bit(name: &str) -> u128 {
    let letter = |byte: Option<&u8>| usize::from(byte.map_or(0, u8::to_ascii_lowercase));
    1 << ((letter(name.as_bytes().first()) * 31 + letter(name.as_bytes().last()) * 7 + name.len()) % 128)
}

fn without_folder(name: &str) -> &str {
    if name.starts_with(['/', '.', '~']) { file_name(name) } else { name }
}

/// Bit `n` of the state says that `n` of the pattern's operands can have been matched.
fn end_of_operands(operands: &[&str], must_end: bool, arguments: &[String], place: &Place) -> Option<usize> {
    let past_gaps = |state: u32| {
        (0..operands.len())
            .fold(state, |state, n| state | u32::from(operands[n] == "..." && state >> n & 1 == 1) << (n + 1))
    };
    let is_done = |state: u32| state >> operands.len() & 1 == 1;
    let (mut state, mut after_option, mut options_ended) = (past_gaps(1), false, false);
    for (index, argument) in arguments.iter().enumerate() {
        if state == 0 || is_done(state) && !must_end {
            return is_done(state).then_some(index);
        }
        if !options_ended && argument.len() > 1 && argument.starts_with('-') {
            options_ended = argument == "--";
            after_option = !options_ended && !argument.contains('=');
            continue;
        }
        // Which options take a value is not known, so a word after one is tried both ways.
        let mut next = if after_option { state } else { 0 };
        for (n, operand) in operands.iter().enumerate().filter(|(n, _)| state >> n & 1 == 1) {
            next |= match *operand {
                "..." => 1 << n,
                _ => u32::from(is_operand(operand, argument, place)) << (n + 1),
            };
        }
        (state, after_option) = (past_gaps(next), false);
    }
    is_done(state).then_some(arguments.len())
}

fn is_operand(pattern: &str, argument: &str, place: &Place) -> bool {
    pattern.split('|').any(|choice| match choice {
        "$ALL" => is_everything(argument),
        _ if let Some(start) = choice.strip_suffix("$UNKNOWN") => {
            argument.strip_prefix(start).is_some_and(|rest| rest.starts_with(ANYTHING))
        }
        _ if choice.starts_with('~') => wildcard::matches_any_case(&place.with_home(choice), argument),
        _ => wildcard::matches_any_case(choice, argument),
    })
}

fn has_option(pattern: &str, arguments: &[String]) -> bool {
    let end = arguments.iter().position(|argument| argument == "--").map_or(arguments.len(), |index| index + 1);
    let mut options = arguments[..end].iter().enumerate().filter(|(_, argument)| argument.starts_with('-'));
    options.any(|(index, option)| {
        let (name, value) = match option.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (option.as_str(), arguments.get(index + 1).map(String::as_str)),
        };
        pattern.split('|').any(|choice| match (choice.split_once('='), choice.as_bytes()) {
            (Some((wanted, its_value)), _) => {
                wanted == name && value.is_some_and(|value| wildcard::matches_any_case(its_value, value))
            }
            (None, [b'-', letter]) if letter.is_ascii_alphabetic() => {
                // Letters run together, as in `-rf` or `-pi.bak`, but not `-chdir=x` or `-enode_modules`.
                let letters = option[1..].split('.').next().unwrap_or_default().as_bytes();
                letters.first() == Some(letter)
                    || letters.contains(letter) && letters.iter().all(u8::is_ascii_alphanumeric)
            }
            (None, _) => wildcard::matches(choice, name),
        })
    })
}
