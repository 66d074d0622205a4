//! Finds the agent among the processes of a foreground job.
//!
//! Invariant: a word names an agent only where it stands as the thing being run, never as an argument of a program
//! that is not known to run its argument.

mod launcher;

use crate::{Agent, Catalog};
use launcher::{Launch, launch};

/// Real chains, such as `env bwrap npx agent`, are shorter; the bound keeps an absurd command line cheap.
const MAX_LAUNCHERS: usize = 8;

/// Words that a release adds to an executable's name, as in `agent-x86_64-unknown-linux-musl`. Nix adds `wrapped`.
const BUILD_WORDS: [&str; 8] = ["aarch64", "darwin", "linux", "linuxmusl", "macos", "unwrapped", "wrapped", "x86"];

#[derive(Clone, Copy, Debug)]
pub struct Process<'a> {
    pub argv: &'a [String],
    pub executable: &'a str,
}

impl<'a> From<&'a lockpane_sdk::workspace::Process> for Process<'a> {
    fn from(process: &'a lockpane_sdk::workspace::Process) -> Self {
        Self { argv: &process.argv, executable: &process.executable }
    }
}

impl Catalog {
    /// Takes parents before children, so an agent that runs another keeps the pane.
    pub fn identify<'a>(&self, job: impl IntoIterator<Item = Process<'a>>) -> Option<&'static Agent> {
        job.into_iter().find_map(|process| {
            self.by_command(&words(process.argv), MAX_LAUNCHERS).or_else(|| self.by_file(process.executable))
        })
    }

    /// The word that runs this agent, and the arguments after it. A shell's line is left to the process that it starts.
    pub fn launch_of<'a>(&self, agent: &str, process: Process<'a>) -> Option<(&'a str, &'a [String])> {
        let is_agent = |found: Option<&'static Agent>| found.is_some_and(|found| found.name == agent);
        let words: Vec<&str> = process.argv.iter().map(String::as_str).collect();
        let by_word = is_agent(self.by_command(&words, MAX_LAUNCHERS))
            .then(|| (1..=words.len()).find(|&count| is_agent(self.by_command(&words[..count], MAX_LAUNCHERS))));
        let count = by_word.flatten().or(is_agent(self.by_file(process.executable)).then_some(1))?;
        let program = *words.get(count - 1)?;
        (!file_name(program).contains(' ')).then(|| (program, &process.argv[count..]))
    }

    fn by_command(&self, words: &[&str], launchers_left: usize) -> Option<&'static Agent> {
        let (program, arguments) = words.split_first()?;
        if let Some(found) = self.by_file(program) {
            return Some(found);
        }
        let launchers_left = launchers_left.checked_sub(1)?;
        match launch(file_name(program), arguments)? {
            Launch::Command(words) => self.by_command(words, launchers_left),
            Launch::ShellLine(words) => {
                self.by_command(&words.iter().map(String::as_str).collect::<Vec<_>>(), launchers_left)
            }
            Launch::Script(path) => self.by_file(path).or_else(|| self.by_package(package_holding(path)?)),
            Launch::Package(spec) => {
                let name = without_version(spec);
                self.by_package(name).or_else(|| self.by_program(name))
            }
        }
    }

    fn by_file(&self, path: &str) -> Option<&'static Agent> {
        let path = path.strip_suffix(" (deleted)").unwrap_or(path).to_ascii_lowercase();
        let mut upwards = path.rsplit('/');
        let file = upwards.next()?;
        let name = match (upwards.next(), upwards.next()) {
            (Some("versions"), Some(folder)) if is_version(file) => folder,
            _ => file,
        };
        let name = name.trim_start_matches('.');
        let name = name.strip_suffix(".exe").unwrap_or(name);
        self.by_program(name).or_else(|| self.by_program(without_build(name)?))
    }

    fn by_program(&self, name: &str) -> Option<&'static Agent> {
        self.find(|found| found.programs.iter().any(|program| program == name))
    }

    fn by_package(&self, name: &str) -> Option<&'static Agent> {
        self.find(|found| found.packages.iter().any(|package| package == name))
    }
}

/// A process that rewrites its title leaves one argument holding all its words, and blanks the others.
fn words(argv: &[String]) -> Vec<&str> {
    match argv {
        [title, rest @ ..] if rest.iter().all(String::is_empty) => {
            let mut words: Vec<_> = title.split_whitespace().collect();
            match words.first_mut() {
                Some(first) if !first.contains('/') => *first = first.trim_end_matches(':'),
                _ => return vec![title],
            }
            words
        }
        _ => argv.iter().map(String::as_str).collect(),
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_version(word: &str) -> bool {
    let word = word.strip_prefix('v').unwrap_or(word);
    word.split_once('.')
        .is_some_and(|(major, rest)| major.parse::<u32>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// `agent` from `agent-1.2.3` or `agent-linux-x64`, but nothing from `agent-monitor`.
fn without_build(name: &str) -> Option<&str> {
    name.match_indices(['-', '_', '@']).find_map(|(at, _)| {
        let word = name[at + 1..].split(['-', '_']).next()?;
        (is_version(word) || BUILD_WORDS.contains(&word)).then(|| &name[..at])
    })
}

/// `@scope/name` from `npm:@scope/name@latest` or `name` from `name[extra]==1.0`.
fn without_version(spec: &str) -> &str {
    let spec = spec.strip_prefix("npm:").unwrap_or(spec);
    let end = spec.match_indices(['@', '=', '[', '>', '<', '~']).find(|&(at, _)| at > 0);
    end.map_or(spec, |(at, _)| &spec[..at])
}

fn package_holding(script: &str) -> Option<&str> {
    let (_, inside) = script.rsplit_once("node_modules/")?;
    let (end, _) = inside.match_indices('/').nth(usize::from(inside.starts_with('@')))?;
    Some(&inside[..end])
}

#[cfg(test)]
mod tests;
