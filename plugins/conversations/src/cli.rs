//! Serves `lockpane conversations`, and the same under the name `sessions`.

use std::collections::BTreeSet;
use std::rc::Rc;

use lexopt::prelude::*;
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::{Caller, Error, PaneId, Result, Ticket};
use serde_json::json;

use crate::listing::{Row, words_for_none};
use crate::opening::{Asker, Openings};
use crate::printing::Printing;

const HELP: &str = "\
List live and past conversations across agents, or go to one

Usage: lockpane NAME [--open] [WORD...]

Arguments:
  WORD...     Keep those that have every word in their first prompt, folder, agent, state or id

Options:
  -o, --open  Focus the one that matches, or resume it in its folder with its flags. Prints the pane's id
      --json  Print [{\"agent\", \"id\", \"title\", \"cwd\", \"updated\", \"pane\", \"state\", \"flags\", \"confined\"}]
  -h, --help  Print help

For lockpane's own sessions, see `lockpane list-sessions`.";

const WRONG_USAGE: u8 = 2;

pub struct Run {
    id: RunId,
    json: bool,
    caller: Rc<Caller>,
    query: String,
    opens: bool,
    /// Until the person has said yes.
    pub consent: Option<Ticket>,
}

impl Run {
    /// `None` if it has ended already.
    pub fn begin(Invocation { run: id, name, args, json, .. }: Invocation, caller: Caller) -> Result<Option<Self>> {
        let (opens, query) = match parse(args) {
            Ok(Some(options)) => options,
            Ok(None) => {
                return commands::println(id, HELP.replace("NAME", &name)).and(commands::exit(id, 0)).map(|()| None);
            }
            Err(mistake) => {
                commands::write_stderr(id, format!("error: {mistake}; see `lockpane {name} --help`\n").as_bytes())?;
                return commands::exit(id, WRONG_USAGE).map(|()| None);
            }
        };
        // The list holds what the person has said to every agent in every project.
        let what = if opens {
            format!("open the conversation that matches `{query}`")
        } else {
            "list your conversations".into()
        };
        let consent = Some(commands::require_person(id, &what)?);
        Ok(Some(Self { id, json, caller: Rc::new(caller), query, opens, consent }))
    }

    /// Returns what is left to print.
    pub fn answer(
        self,
        rows: &[Rc<Row>],
        troubles: &BTreeSet<String>,
        openings: &mut Openings,
    ) -> Result<Option<Printing>> {
        for trouble in troubles {
            commands::write_stderr(self.id, format!("warning: {trouble}\n").as_bytes())?;
        }
        let mut matching: Vec<Rc<Row>> = rows.iter().filter(|row| row.matches(&self.query)).cloned().collect();
        if !self.opens {
            let none = if rows.is_empty() { words_for_none(!troubles.is_empty()) } else { "No conversation matches." };
            return Ok(Some(match (self.json, matching.is_empty()) {
                (true, _) => Printing::json(self.id, matching),
                (false, true) => Printing::of(self.id, [format!("{none}\n")].into_iter()),
                (false, false) => Printing::table(self.id, matching),
            }));
        }
        if let Some(exact) = rows.iter().find(|row| row.id.as_ref() == Some(&self.query)) {
            matching = vec![exact.clone()];
        }
        let mistake = match &matching[..] {
            [row] => {
                openings.begin(Row::clone(row), self.caller.clone(), Asker::Command(self));
                return Ok(None);
            }
            [] => format!("no conversation matches `{}`; `lockpane conversations` lists them", self.query),
            _ => format!("{} conversations match `{}`; add a word, or give an id", matching.len(), self.query),
        };
        self.finish(Err(Error::NotFound(mistake))).map(|()| None)
    }

    pub fn finish(self, outcome: Result<PaneId>) -> Result {
        match outcome {
            Ok(pane) => commands::println(self.id, if self.json { json!({ "id": pane }) } else { json!(pane) })?,
            Err(error) => return commands::fail(self.id, &error),
        }
        commands::exit(self.id, 0)
    }
}

/// Whether to open, and the words. `None` asks for help.
fn parse(args: Vec<String>) -> Result<Option<(bool, String)>, lexopt::Error> {
    let (mut parser, mut opens, mut words) = (lexopt::Parser::from_args(args), false, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(None),
            Short('o') | Long("open") => opens = true,
            Value(word) => words.push(word.string()?),
            other => return Err(other.unexpected()),
        }
    }
    Ok(Some((opens, words.join(" "))))
}
