//! A plugin that makes whatever calls it is told to, and says what came of them.
//!
//! An order is a list of words: steps with `;` between them, each `[for-caller] FUNCTION ARGUMENT...`. It arrives as
//! `lockpane probe ORDER`, answered on standard output, or as the event `probe.order`, answered in the log. Each step
//! gives one line, `ok VALUE` or `KIND: MESSAGE`; a ticket's line comes when it is settled.

mod calls;
mod faults;

use std::collections::BTreeMap;

use lockpane_sdk::assistant::{self, AssistantHandler, Question, QuestionId};
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::policy::{CaseId, Judgement, Request};
use lockpane_sdk::process::{Channel, ProcessHandler, ProcessId};
use lockpane_sdk::timer::Timer;
use lockpane_sdk::{Caller, CommandHandler, Error, EventHandler, PaneId, Plugin, PolicyHandler, Result, Ticket};
use lockpane_sdk::{UiHandler, info};

use calls::Answer;

#[derive(Default)]
struct Probe {
    /// Who waits for each ticket: a run, or else the log.
    waiting: BTreeMap<Ticket, Option<RunId>>,
    /// The last run that was told to `hold`, with its caller.
    held: Option<(RunId, Caller)>,
    /// The last case that was put off.
    case: CaseId,
    /// The last program that was asked for.
    process: ProcessId,
    /// The last ticket that was issued.
    ticket: Ticket,
    /// The last question that was put off, with its asker.
    question: Option<(QuestionId, Caller)>,
    /// How many bytes each program has written.
    written: BTreeMap<ProcessId, usize>,
}

impl Probe {
    fn obey(&mut self, order: &[String], caller: &Caller, run: Option<RunId>) -> Result {
        let words: Vec<&str> = order.iter().map(String::as_str).collect();
        for step in words.split(|&word| word == ";") {
            let held = self.held.as_ref();
            let (step, for_caller) = match step {
                ["for-caller", rest @ ..] => (rest, Some(caller)),
                ["for-held", rest @ ..] => (rest, held.map(|(_, caller)| caller)),
                ["for-asker", rest @ ..] => (rest, self.question.as_ref().map(|(_, asker)| asker)),
                _ => (step, None),
            };
            let context = calls::Context {
                caller,
                for_caller,
                run: held.map_or(0, |(run, _)| *run),
                case: self.case,
                process: self.process,
                ticket: self.ticket,
                question: self.question.as_ref().map_or(0, |(id, _)| *id),
            };
            match calls::make(step, &context) {
                Ok(Answer::Later(ticket)) => {
                    info!("issued {}", step.join(" "));
                    self.ticket = ticket;
                    self.waiting.insert(ticket, run);
                }
                Ok(Answer::Unawaited(ticket)) => {
                    self.ticket = ticket;
                    say(run, Ok("issued".into()))?;
                }
                Ok(Answer::Starting(process)) => {
                    self.process = process;
                    self.waiting.insert(process, run);
                }
                Err(Error::Pending(ticket)) => {
                    say(run, Err(Error::Pending(ticket)))?;
                    self.waiting.insert(ticket, run);
                }
                Ok(Answer::Now(value)) => say(run, Ok(value))?,
                Err(error) => say(run, Err(error))?,
            }
        }
        self.finish(run)
    }

    fn finish(&self, run: Option<RunId>) -> Result {
        match run {
            Some(id) if !self.waiting.values().any(|waiter| *waiter == run) => commands::exit(id, 0),
            _ => Ok(()),
        }
    }
}

fn say(run: Option<RunId>, result: Result<String>) -> Result {
    let line = match result {
        Ok(value) => format!("ok {value}"),
        Err(Error::Denied(why)) => format!("denied: {why}"),
        Err(Error::Pending(_)) => "pending".into(),
        Err(Error::NotFound(why)) => format!("not-found: {why}"),
        Err(Error::Invalid(why)) => format!("invalid: {why}"),
        Err(Error::Limit(why)) => format!("limit: {why}"),
        Err(Error::Failed(why)) => format!("failed: {why}"),
    };
    info!("answer {line}");
    run.map_or(Ok(()), |run| commands::println(run, line))
}

impl Plugin for Probe {
    fn start() -> Self {
        info!("starting");
        Self::default()
    }

    fn on_config_changed(&mut self) -> Result {
        let settings: Option<BTreeMap<String, String>> = lockpane_sdk::config::load();
        let files: Vec<String> = lockpane_sdk::config::files().into_iter().map(|file| file.text).collect();
        info!("config {settings:?} {files:?}");
        Ok(())
    }

    fn on_grants_changed(&mut self) -> Result {
        info!("grants changed, pane-read {}", lockpane_sdk::is_granted("pane-read"));
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        info!("timer {timer}");
        Ok(())
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        let run = self.waiting.remove(&ticket).flatten();
        say(run, outcome)?;
        self.finish(run)
    }
}

impl CommandHandler for Probe {
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
        if invocation.args == ["hold"] {
            info!("holding");
            self.held = Some((invocation.run, from));
            return Ok(());
        }
        self.obey(&invocation.args, &from, Some(invocation.run))
    }

    fn on_stdin(&mut self, _: RunId, bytes: Option<&[u8]>) -> Result {
        info!("stdin {:?}", bytes.map(String::from_utf8_lossy));
        Ok(())
    }

    fn on_cancel(&mut self, _: RunId) -> Result {
        info!("cancelled");
        Ok(())
    }
}

impl EventHandler for Probe {
    fn on_custom(&mut self, name: &str, data: &str, _: Option<PaneId>, sender: Caller) -> Result {
        if name == "probe.order" {
            return self.obey(&serde_json::from_str::<Vec<String>>(data)?, &sender, None);
        }
        info!("heard {name} {data} from {}", sender.name());
        Ok(())
    }

    fn on_pane_opened(&mut self, pane: PaneId) -> Result {
        info!("heard pane.opened {pane}");
        Ok(())
    }

    fn on_osc(&mut self, pane: PaneId, code: u32, payload: &str) -> Result {
        info!("heard osc.{code} {pane} {payload}");
        Ok(())
    }
}

impl UiHandler for Probe {
    /// An action's id is an order, with commas for spaces.
    fn on_action(&mut self, id: &str, person: Caller) -> Result {
        self.obey(&id.split(',').map(String::from).collect::<Vec<_>>(), &person, None)
    }
}

impl ProcessHandler for Probe {
    fn on_output(&mut self, process: ProcessId, channel: Channel, bytes: &[u8]) -> Result {
        let written = self.written.entry(process).or_default();
        // A flood is only counted.
        if *written + bytes.len() < 1000 {
            info!("{channel:?} {}", String::from_utf8_lossy(bytes).trim_end());
        }
        *written += bytes.len();
        Ok(())
    }

    fn on_exit(&mut self, process: ProcessId, status: i32) -> Result {
        info!("exit {status} after {} bytes", self.written.remove(&process).unwrap_or_default());
        Ok(())
    }
}

impl PolicyHandler for Probe {
    fn judge(&mut self, case: CaseId, request: Request) -> Option<Judgement> {
        info!("judging {}", request.resource.id);
        self.case = case;
        match request.resource.id.as_str() {
            "later" => None,
            "forbidden" => Some(Judgement::deny("the probe forbids it")),
            "fatal" => panic!("while judging"),
            _ => Some(Judgement::allow()),
        }
    }
}

impl AssistantHandler for Probe {
    fn on_ask(&mut self, id: QuestionId, question: Question, asker: Caller) -> Result {
        info!("asked {question:?} by {}", asker.name());
        match question.text.as_str() {
            "later" => self.question = Some((id, asker)),
            "fatal" => panic!("while answering"),
            text => {
                let seen = question.pane.map(|pane| asker.last_command(pane)).transpose()?;
                text.split_inclusive(',').try_for_each(|piece| assistant::reply(id, piece))?;
                assistant::finish(id, Ok(&seen.map_or(text.into(), |block| block.output)))?;
            }
        }
        Ok(())
    }

    fn on_ask_cancelled(&mut self, _: QuestionId) -> Result {
        info!("question cancelled");
        Ok(())
    }

    fn on_reply(&mut self, _: Ticket, piece: &str) -> Result {
        info!("piece {piece:.100}");
        Ok(())
    }
}

lockpane_sdk::export!(Probe: CommandHandler, EventHandler, UiHandler, PolicyHandler, ProcessHandler, AssistantHandler);
