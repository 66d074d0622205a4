//! A policy that puts each command to a model. Policies only tighten, so the guard's rules stay as the floor.
//!
//! Invariant: only an answer that is wholly the agreed object, with this question's key, allows. All else is `ask`.

mod question;

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use lockpane_sdk::policy::{self, CaseId, Judgement, Request};
use lockpane_sdk::{AsyncPlugin, AsyncPolicyHandler, Result, assistant, secrets, task};

use question::{Command, Key};

/// Covers starting the agent as well as the model's answer.
const PATIENCE: Duration = Duration::from_secs(45);

/// The gate waits this much longer, so that the person is told why there was no answer.
const MARGIN: Duration = Duration::from_secs(5);

/// A model reads a longer line with less care, and the person should see one anyway.
const MAX_COMMAND_BYTES: usize = 8 << 10;

/// Past this the allowed commands are forgotten, and put to the model again.
const MAX_REMEMBERED: usize = 1024;

#[derive(Default)]
struct Classifier {
    allowed: RefCell<HashSet<Command>>,
}

impl AsyncPlugin for Classifier {
    fn start() -> Self {
        Self::default()
    }
}

impl AsyncPolicyHandler for Classifier {
    async fn judge(&self, case: CaseId, request: Request) -> Result<Judgement> {
        let command = Command { line: request.resource.id, folder: request.context.place().cwd };
        // The person has granted a plugin's programs by name, and the agent that would answer is one of them.
        if request.context.starter().is_some() || self.allowed.borrow().contains(&command) {
            return Ok(Judgement::allow());
        }
        if command.line.len() > MAX_COMMAND_BYTES {
            return Ok(ask(format!("It is over {} KiB, so the model was not asked", MAX_COMMAND_BYTES >> 10)));
        }
        // Masking could hide the very part that does harm.
        if secrets::mask(&command.line) != command.line {
            return Ok(ask("It seems to hold a secret, so the model was not asked"));
        }
        policy::extend(case, PATIENCE + MARGIN)?;
        let key = Key::random();
        Ok(match task::within(PATIENCE, assistant::ask(&key.question(&command))).await? {
            Some(Ok(answer)) => key.read(&answer).map_or_else(ask, |()| self.remember(command)),
            Some(Err(error)) => ask(format!("The model gave no verdict: {error}")),
            None => ask(format!("The model gave no verdict in {} s", PATIENCE.as_secs())),
        })
    }
}

lockpane_sdk::export!(async Classifier: AsyncPolicyHandler);

impl Classifier {
    fn remember(&self, command: Command) -> Judgement {
        let mut allowed = self.allowed.borrow_mut();
        if allowed.len() >= MAX_REMEMBERED {
            allowed.clear();
        }
        allowed.insert(command);
        Judgement::allow()
    }
}

fn ask(reason: impl Into<String>) -> Judgement {
    Judgement::ask(reason).with_rule("classifier")
}
