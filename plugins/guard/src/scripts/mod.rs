//! Reads the files that a command runs: scripts, package scripts, Makefiles, justfiles and SQL.
//!
//! Invariants: such files share a budget of their own, and one that cannot be read or parsed raises no question.
//! Nothing that one holds reaches the line that runs it, so no reason can quote it.

mod justfile;
mod makefile;
mod package;
mod python;

use std::mem;

pub use justfile::just_commands;
pub use makefile::make_commands;
pub use package::package_commands;
pub use python::reachable_python;

use crate::budget::Budget;
use crate::line::Line;
use crate::place::resolve;
use crate::shell;
use crate::unknown::{CONTENT, OUTPUT, SECRET};

/// What is being read for one line.
#[derive(Default)]
pub struct Reading {
    budget: Budget,
    /// A script file is being followed, so the scripts that it runs are a level too deep.
    pub is_in_file: bool,
    /// The package scripts and targets that are being followed, which may name each other in a circle.
    pub tasks: Vec<String>,
    /// The files that [`CONTENT`] stands for.
    pub piped: Vec<String>,
}

/// A file on disk.
pub struct Script {
    pub path: String,
    pub text: String,
}

impl Script {
    /// The file that `word` names from the shell's folder.
    pub fn named(line: &Line, word: &str) -> Option<Self> {
        line.is_in_sight().then(|| Self::at(line, resolve(&line.scope.cwd, word)))?
    }

    pub fn at(line: &Line, path: String) -> Option<Self> {
        Some(Self { text: line.disk.text(&path)?, path })
    }

    /// The files whose content is in `text`, having come through `cat` or `<`.
    pub fn piped_into(line: &Line, text: &str) -> Vec<Self> {
        let paths = line.reading.piped.iter().filter(|_| text.contains(CONTENT));
        paths.filter_map(|path| Self::at(line, path.clone())).collect()
    }

    /// Judges what `inside` does as the work of this file, and returns what it prints as far as that matters.
    pub fn follow(&self, line: &mut Line, inside: impl FnOnce(&mut Line) -> String) -> String {
        let outer = line.judge.script.replace(self.path.clone());
        let swap_budgets = |line: &mut Line| {
            if outer.is_none() {
                mem::swap(&mut line.budget, &mut line.reading.budget);
            }
        };
        swap_budgets(line);
        let output = if line.spend(self.text.len() / 4) { shell::in_subshell(line, inside) } else { String::new() };
        swap_budgets(line);
        line.judge.script = outer;
        if output.contains(SECRET) { SECRET.into() } else { OUTPUT.into() }
    }
}

/// What stands for the content of these files. It is read only if something goes on to run it.
pub fn stand_in_for(line: &mut Line, words: &[&str]) -> char {
    if !line.is_in_sight() {
        return OUTPUT;
    }
    line.reading.piped = words.iter().map(|word| resolve(&line.scope.cwd, word)).collect();
    CONTENT
}
