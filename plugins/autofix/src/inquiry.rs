//! One look at one pane's failure: reading it, and getting advice on it, for the key and the command line alike.

use std::time::Duration;

use lockpane_sdk::assistant::{self, Question};
use lockpane_sdk::pane_read::{self, CommandBlock};
use lockpane_sdk::{AsyncPlugin, Caller, Error, PaneId, Result, pane_suggest, task, workspace};

use crate::advice::Advice;
use crate::typo::{self, Typo};
use crate::{Autofix, failure};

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

    /// Giving up the wait cancels the question.
    pub async fn ask_agent(&self, hint: &str) -> Result<Advice> {
        let question = Question::new("fix", hint).about(self.pane);
        let answer = self.from.map_or_else(|| assistant::ask(&question), |from| from.ask(&question));
        let seconds = Autofix::get().settings.get().timeout_seconds.get();
        match task::within(Duration::from_secs(seconds.into()), answer).await? {
            Some(answer) => Ok(Advice::from_reply(&answer?)),
            None => Err(Error::TimedOut(format!("the agent did not answer in {seconds} s; try again"))),
        }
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

/// What is left to say when the host will not have a command on a card.
pub fn refused(error: Error) -> Result<Advice> {
    match error {
        Error::Denied(_) | Error::Invalid(_) | Error::Limit(_) => {
            Ok(Advice::NoFix(format!("the suggested command was refused: {error}")))
        }
        other => Err(other),
    }
}
