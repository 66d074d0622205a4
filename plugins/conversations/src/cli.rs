//! Serves `lockpane conversations`, and the same under the name `sessions`.

use std::rc::Rc;

use lexopt::prelude::*;
use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::{Caller, Error, Result};
use serde_json::json;

use crate::listing::{Row, words_for_none};
use crate::{Conversations, opening, printing};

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

pub async fn serve(
    plugin: &Conversations,
    Invocation { run, name, args, json, .. }: Invocation,
    caller: &Caller,
) -> Result {
    let (opens, query) = match parse(args) {
        Ok(Some(options)) => options,
        Ok(None) => return commands::println(run, HELP.replace("NAME", &name)),
        Err(mistake) => {
            commands::write_stderr(run, format!("error: {mistake}; see `lockpane {name} --help`\n").as_bytes())?;
            return commands::exit(run, WRONG_USAGE);
        }
    };
    // The list holds what the person has said to every agent in every project.
    let what =
        if opens { format!("open the conversation that matches `{query}`") } else { "list your conversations".into() };
    commands::require_person(run, &what).await?;
    let rows = plugin.scan().await?;
    let troubles = plugin.listing.borrow().scan.troubles.clone();
    for trouble in &troubles {
        commands::write_stderr(run, format!("warning: {trouble}\n").as_bytes())?;
    }
    let mut matching: Vec<Rc<Row>> = rows.iter().filter(|row| row.matches(&query)).cloned().collect();
    if !opens {
        let none = if rows.is_empty() { words_for_none(!troubles.is_empty()) } else { "No conversation matches." };
        return match (json, matching.is_empty()) {
            (true, _) => printing::json(run, matching).await,
            (false, true) => commands::println(run, none),
            (false, false) => printing::table(run, matching).await,
        };
    }
    if let Some(exact) = rows.iter().find(|row| row.id.as_ref() == Some(&query)) {
        matching = vec![exact.clone()];
    }
    let pane = match &matching[..] {
        [row] => opening::open(row, caller).await,
        [] => Err(Error::NotFound(format!("no conversation matches `{query}`; `lockpane conversations` lists them"))),
        _ => {
            Err(Error::NotFound(format!("{} conversations match `{query}`; add a word, or give an id", matching.len())))
        }
    }?;
    commands::println(run, if json { json!({ "id": pane }) } else { json!(pane) })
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
