//! A policy that puts each command to a model. Policies only tighten, so the guard's rules stay as the floor.
//!
//! Invariant: only an answer that is wholly the agreed object, with this question's key, allows. All else is `ask`.

mod question;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use lockpane_sdk::assistant;
use lockpane_sdk::policy::{self, CaseId, Judgement, Request};
use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::{Plugin, PolicyHandler, Result, Ticket, secrets};
use serde::Deserialize;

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
    open: HashMap<Ticket, Open>,
    allowed: HashSet<Command>,
}

struct Open {
    case: CaseId,
    command: Command,
    key: Key,
    timer: Timer,
}

#[derive(Deserialize)]
struct Context {
    cwd: String,
    /// The one that starts this program.
    plugin: Option<String>,
}

impl Plugin for Classifier {
    fn start() -> Self {
        Self::default()
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        let Some(Open { case, command, key, timer }) = self.open.remove(&ticket) else { return Ok(()) };
        timer::cancel(timer);
        let judgement = match assistant::answer(outcome).map(|answer| key.read(&answer)) {
            Ok(Ok(())) => self.remember(command),
            Ok(Err(doubt)) => ask(doubt),
            Err(error) => ask(format!("The model gave no verdict: {error}")),
        };
        conclude(case, &judgement)
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        let Some((ticket, open)) = self.open.extract_if(|_, open| open.timer == timer).next() else { return Ok(()) };
        conclude(open.case, &ask(format!("The model gave no verdict in {} s", PATIENCE.as_secs())))?;
        assistant::cancel(ticket)
    }
}

impl PolicyHandler for Classifier {
    fn judge(&mut self, case: CaseId, request: Request) -> Option<Judgement> {
        self.put(case, request).unwrap_or_else(|error| Some(ask(format!("The model could not be asked: {error}"))))
    }
}

lockpane_sdk::export!(Classifier: PolicyHandler);

impl Classifier {
    /// `None` once the question is on its way.
    fn put(&mut self, case: CaseId, request: Request) -> Result<Option<Judgement>> {
        let Context { cwd, plugin } = serde_json::from_str(&request.context)?;
        let command = Command { line: request.resource.id, folder: cwd };
        // The person has granted a plugin's programs by name, and the agent that would answer is one of them.
        if plugin.is_some() || self.allowed.contains(&command) {
            return Ok(Some(Judgement::allow()));
        }
        if command.line.len() > MAX_COMMAND_BYTES {
            return Ok(Some(ask(format!("It is over {} KiB, so the model was not asked", MAX_COMMAND_BYTES >> 10))));
        }
        // Masking could hide the very part that does harm.
        if secrets::mask(&command.line) != command.line {
            return Ok(Some(ask("It seems to hold a secret, so the model was not asked")));
        }
        policy::extend(case, PATIENCE + MARGIN)?;
        let (key, timer) = (Key::random(), timer::after(PATIENCE)?);
        let ticket = assistant::ask(&key.question(&command)).inspect_err(|_| timer::cancel(timer))?;
        self.open.insert(ticket, Open { case, command, key, timer });
        Ok(None)
    }

    fn remember(&mut self, command: Command) -> Judgement {
        if self.allowed.len() >= MAX_REMEMBERED {
            self.allowed.clear();
        }
        self.allowed.insert(command);
        Judgement::allow()
    }
}

fn ask(reason: impl Into<String>) -> Judgement {
    Judgement::ask(reason).with_rule("classifier")
}

/// Another policy may have denied it meanwhile.
fn conclude(case: CaseId, judgement: &Judgement) -> Result {
    match policy::decide(case, judgement) {
        Err(lockpane_sdk::Error::NotFound(_)) => Ok(()),
        decided => decided,
    }
}
