//! One look at one pane's failure: reading it, and getting advice on it, for the key and the command line alike.

use std::cell::Cell;
use std::time::Duration;

use lockpane_sdk::assistant::{self, Question};
use lockpane_sdk::pane_read::{self, CommandBlock};
use lockpane_sdk::{Caller, Error, PaneId, Result, pane_suggest, task, workspace};

use crate::advice::Advice;
use crate::typo::{self, Typo};
use crate::{failure, settings};

/// Without marks, this many lines above the prompt stand for the command.
const TELLING_LINES: usize = 5;

pub struct Inquiry<'a> {
    pane: PaneId,
    from: Option<&'a Caller>,
    block: CommandBlock,
}

impl<'a> Inquiry<'a> {
    pub async fn open(pane: PaneId, from: Option<&'a Caller>) -> Result<Self> {
        Ok(Self { pane, from, block: last_command(pane, from).await? })
    }

    pub async fn why_nothing_failed(&self) -> Result<Option<&'static str>> {
        Ok(match task::once_allowed(|| workspace::get_pane(self.pane)).await?.agent {
            Some(_) => Some("this pane holds an agent, not a shell"),
            None => failure::why_none(&self.block),
        })
    }

    pub fn typo(&self) -> Option<Typo> {
        typo::find(&self.block, || pane_suggest::list_programs(self.pane).unwrap_or_default())
    }

    /// `None` if the time runs out. Giving up the wait cancels the question.
    pub async fn ask_agent(&self, hint: &str) -> Result<Option<Advice>> {
        let question = Question::new("fix", hint).about(self.pane);
        let ticket = self.from.map_or_else(|| assistant::ask(&question), |from| from.ask(&question))?;
        let is_open = Cell::new(true);
        let _cancel = task::on_drop(|| drop(is_open.get().then(|| assistant::cancel(ticket))));
        let patience = Duration::from_secs(settings::get().timeout_seconds.get().into());
        let Some(outcome) = task::within(patience, task::outcome(ticket)).await? else { return Ok(None) };
        is_open.set(false);
        Ok(Some(Advice::from_reply(&assistant::answer(outcome)?)))
    }

    /// Whether another command has ended since the inquiry was opened.
    pub async fn is_stale(&self) -> Result<bool> {
        let (then, now) = (&self.block, last_command(self.pane, self.from).await?);
        Ok(match then.has_marks {
            true => (&then.command, then.exit_code, true) != (&now.command, now.exit_code, now.has_marks),
            false => !above_prompt(&then.output).eq(above_prompt(&now.output)),
        })
    }
}

fn above_prompt(tail: &str) -> impl Iterator<Item = &str> {
    tail.lines().rev().skip(1).take(TELLING_LINES)
}

async fn last_command(pane: PaneId, from: Option<&Caller>) -> Result<CommandBlock> {
    task::once_allowed(|| from.map_or_else(|| pane_read::last_command(pane), |from| from.last_command(pane))).await
}

impl From<Typo> for Advice {
    fn from(Typo { typed, meant, command }: Typo) -> Self {
        Self::Fix { command, reason: format!("There is no command `{typed}`; `{meant}` is the nearest.") }
    }
}

pub fn too_slow() -> String {
    format!("the agent did not answer in {} s; try again", settings::get().timeout_seconds)
}

/// What is left to say when the host will not have a command on a card.
pub fn refused(error: Error) -> Result<Advice> {
    match error {
        Error::Denied(why) | Error::Invalid(why) | Error::Limit(why) => {
            Ok(Advice::NoFix(format!("the suggested command was refused: {why}")))
        }
        other => Err(other),
    }
}
