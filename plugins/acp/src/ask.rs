//! Serves `lockpane ask`.
//!
//! Invariant: a question goes through the host's `assistant` like any plugin's, so the gate and the log see its caller.

use std::rc::Rc;

use agent_client_protocol_schema::v1::StopReason;
use lexopt::prelude::*;
use lockpane_sdk::assistant::Question;
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::{AsyncPlugin, Caller, Error, PaneId, Result, task, workspace};
use serde_json::json;

use crate::chat::{self, Chat, Owner};
use crate::text::{brief, parts};
use crate::turn::{self, Heard, Prompt, Purpose, Turn};
use crate::{Acp, context, delegate, memory, session};

const HELP: &str = "\
Ask your agent about a pane, and stream the answer

Usage: lockpane ask [OPTIONS] TEXT...

Options:
  -t, --target ID   The pane to ask about [default: this one, else the focused one]
      --new         Start a new conversation first
      --resume ID   Take up an earlier conversation first, by the `session` that --json printed
      --delegate    Start the agent's own CLI on it in a background tab, and print the pane's id
      --dry-run     Print what would be sent, and send nothing
      --sent        Print the last ten prompts that went to the agent, whoever asked
      --json        Print {\"answer\", \"agent\", \"session\", \"stop_reason\"} at the end instead
  -h, --help        Print help

The agent is told the pane's title, folder, shell and last command with its output, with secrets masked.

Example: lockpane ask why did that fail";

const WRONG_USAGE: u8 = 2;
const WRITE_BYTES: usize = 64 << 10;

/// With `--json` the answer is held until it is whole.
const MAX_HELD_BYTES: usize = 4 << 20;

#[derive(Debug, Default, PartialEq)]
struct Options {
    text: String,
    pane: Option<PaneId>,
    new: bool,
    resume: Option<String>,
    delegate: bool,
    dry_run: bool,
    sent: bool,
}

impl Options {
    /// `None` asks for help.
    fn parse(args: Vec<String>) -> Result<Option<Self>, lexopt::Error> {
        let (mut parser, mut options, mut words) = (lexopt::Parser::from_args(args), Self::default(), Vec::new());
        loop {
            if let Some(prose) = parser.try_raw_args().and_then(|mut rest| rest.next_if(commands::is_prose)) {
                words.push(prose.string()?);
                continue;
            }
            match parser.next()? {
                Some(Short('h') | Long("help")) => return Ok(None),
                Some(Short('t') | Long("target")) => {
                    let id = parser.value()?.string()?;
                    let not_an_id = |_| format!("`{}` is not a pane's id", brief(&id, 40));
                    options.pane = Some(id.trim_start_matches('%').parse().map_err(not_an_id)?);
                }
                Some(Long("new")) => options.new = true,
                Some(Long("resume")) => options.resume = Some(parser.value()?.string()?),
                Some(Long("delegate")) => options.delegate = true,
                Some(Long("dry-run")) => options.dry_run = true,
                Some(Long("sent")) => options.sent = true,
                Some(Value(word)) => words.push(word.string()?),
                Some(other) => return Err(format!("{} (put the question in quotes)", other.unexpected()))?,
                None => break,
            }
        }
        options.text = words.join(" ");
        match (options.text.trim().is_empty() && !options.sent, options.new && options.resume.is_some()) {
            (true, _) => Err("give a question")?,
            (_, true) => Err("give --new or --resume, not both")?,
            _ => Ok(Some(options)),
        }
    }
}

pub struct Run {
    id: RunId,
    pub is_persons: bool,
    json: bool,
    options: Options,
}

pub async fn serve(Invocation { run: id, args, json, .. }: Invocation, caller: Caller) -> Result {
    let options = match Options::parse(args) {
        Ok(Some(options)) => options,
        Ok(None) => return commands::println(id, HELP),
        Err(mistake) => {
            let mistake = brief(&mistake.to_string(), 300);
            commands::write_stderr(id, format!("error: {mistake}; see `lockpane ask --help`\n").as_bytes())?;
            return commands::exit(id, WRONG_USAGE);
        }
    };
    Rc::new(Run { id, is_persons: caller.is_person(), json, options }).perform(&caller).await
}

impl Run {
    async fn perform(self: Rc<Self>, caller: &Caller) -> Result {
        let Options { text, .. } = &self.options;
        if self.options.sent {
            commands::require_person(self.id, "print what was sent to your agent").await?;
            let sent = Vec::from_iter(Acp::get().sent.borrow().iter().rev().cloned());
            return self.print_line(&if self.json {
                json!(sent).to_string()
            } else {
                sent.join("\n\n────────\n\n")
            });
        }
        if text.len() > turn::MAX_ANSWER_BYTES {
            return Err(Error::Limit(format!("a question is limited to {} KiB", turn::MAX_ANSWER_BYTES >> 10)));
        }
        let pane = self.target(caller)?;
        if self.options.dry_run {
            let context = Some(context::snapshot(pane, Some(caller), false).await?);
            let sent = Prompt { purpose: Purpose::Chat, text: text.clone(), context, asked_in: None }.compose(None)?;
            return self.print_line(&if self.json { json!({ "prompt": sent }).to_string() } else { sent });
        }
        if self.options.delegate {
            let (opened, caveat) = delegate::start(text, Some(pane), None, Some(caller)).await?;
            caveat.map(|caveat| self.remark(&format!("warning: {caveat}"))).transpose()?;
            return self.print_line(&if self.json { json!({ "id": opened }) } else { json!(opened) }.to_string());
        }
        if self.options.resume.is_some() {
            commands::require_person(self.id, "take up an earlier conversation with your agent").await?;
        }
        let (answer, runs) = (caller.ask(&Question::new("chat", text).about(pane)), &Acp::get().runs);
        runs.borrow_mut().extend(answer.id().map(|question| (question, self.clone())));
        let _undo = task::on_drop(|| runs.borrow_mut().retain(|_, run| run.id != self.id));
        answer.await.map(drop)
    }

    fn target(&self, caller: &Caller) -> Result<PaneId> {
        let panes = workspace::list_panes()?;
        let focused = panes.iter().min_by_key(|pane| !pane.focused).map(|pane| pane.id);
        let pane = self.options.pane.or(caller.pane()).or(focused).unwrap_or_default();
        if caller.list_panes().is_ok() && panes.iter().all(|other| other.id != pane) {
            return Err(Error::NotFound(format!("there is no pane {pane}; see `lockpane list-panes`")));
        }
        Ok(chat::shown_in(pane).and_then(|chat| chat.subject()).unwrap_or(pane))
    }

    /// Runs the turn, once the gate has let the question through.
    pub async fn converse(&self, chat: &Rc<Chat>, prompt: Prompt) -> Result {
        if let Some(id) = &self.options.resume {
            let unknown = || {
                Error::NotFound(format!(
                    "no conversation `{}` was begun here lately; /sessions in the agent pane lists others",
                    brief(id, 100)
                ))
            };
            session::resume(chat, memory::conversations().into_iter().find(|it| it.id == *id).ok_or_else(unknown)?)
                .await?;
        } else if self.options.new {
            session::leave(chat, None).await;
            crate::pane::clear(chat);
        }
        if chat.turn().is_some_and(|turn| !turn.is_stopped()) && matches!(chat.owner, Owner::Tab(_)) {
            self.remark("Waiting for the agent to finish this tab's earlier question.")?;
        }
        let (turn, mut held, mut is_mid_line) = (Turn::start(chat, prompt), String::new(), false);
        let ending = turn.follow(|heard| match heard {
            Heard::Answer(_) if held.len() > MAX_HELD_BYTES => {
                Err(Error::Limit(format!("the answer is over {} MiB; ask without --json", MAX_HELD_BYTES >> 20)))
            }
            Heard::Answer(piece) if self.json => {
                held += &piece;
                Ok(())
            }
            Heard::Answer(piece) => {
                is_mid_line = piece.chars().last().map_or(is_mid_line, |last| last != '\n');
                self.print(&piece)
            }
            Heard::Remark(text) => {
                self.print(if std::mem::take(&mut is_mid_line) { "\n" } else { "" }).and_then(|()| self.remark(&text))
            }
        });
        let ending = ending.await;
        self.print(if is_mid_line { "\n" } else { "" })?;
        let ending = ending?;
        if ending.reason == StopReason::Cancelled {
            return Err(Error::Failed("the agent stopped before it had answered".into()));
        }
        turn::cut_short(ending.reason).map(|why| self.remark(why)).transpose()?;
        if self.json {
            let whole = json!({ "answer": held, "agent": ending.agent, "session": ending.session, "stop_reason": ending.reason });
            self.print_line(&whole.to_string())?;
        }
        Ok(())
    }

    fn print(&self, text: &str) -> Result {
        parts(text, WRITE_BYTES).try_for_each(|part| commands::write_stdout(self.id, part.as_bytes()))
    }

    fn print_line(&self, text: &str) -> Result {
        self.print(text).and_then(|()| self.print("\n"))
    }

    fn remark(&self, text: &str) -> Result {
        commands::write_stderr(self.id, format!("{}\n", brief(text, WRITE_BYTES)).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_all_the_words_that_are_not_options() {
        let parse =
            |args: &[&str]| Options::parse(args.iter().map(|arg| arg.to_string()).collect()).map(Option::unwrap);
        let asked = |text: &str, pane| Options { text: text.into(), pane, ..Options::default() };
        assert_eq!(parse(&["why", "-t", "%3", "not"]).unwrap(), asked("why not", Some(3)));
        assert_eq!(parse(&["-rf does what?"]).unwrap(), asked("-rf does what?", None));
        assert_eq!(parse(&["--", "--new"]).unwrap(), asked("--new", None));
        for wrong in [&[][..], &[" "], &["-t", "x", "why"], &["--nwe", "why"], &["--new", "--resume", "1", "why"]] {
            assert!(parse(wrong).is_err(), "{wrong:?}");
        }
    }
}
