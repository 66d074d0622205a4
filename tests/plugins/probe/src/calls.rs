//! One step of an order: a function of the contract, by its name in `wit/`.

use std::fmt::Debug;
use std::time::Duration;

use lockpane_sdk::pane_control::{Launch, Placement};
use lockpane_sdk::pane_input::Input;
use lockpane_sdk::policy::{Entity, Intent, Judgement};
use lockpane_sdk::status::{AgentReport, Source, State};
use lockpane_sdk::*;

pub enum Answer {
    Now(String),
    Later(Ticket),
    /// Its outcome goes to the log, so that the run need not wait for it.
    Unawaited(Ticket),
    Starting(process::ProcessId),
}

pub struct Context<'a> {
    /// Who gave the order.
    pub caller: &'a Caller,
    pub for_caller: Option<&'a Caller>,
    pub run: commands::RunId,
    pub case: policy::CaseId,
    pub process: process::ProcessId,
    pub ticket: Ticket,
    pub question: assistant::QuestionId,
}

fn now(result: Result<impl Debug>) -> Result<Answer> {
    result.map(|value| Answer::Now(format!("{value:?}")))
}

fn later(result: Result<Ticket>) -> Result<Answer> {
    result.map(Answer::Later)
}

pub fn make(step: &[&str], context: &Context) -> Result<Answer> {
    let [function, arguments @ ..] = step else { return Err(Error::Invalid("an empty step".into())) };
    let text = |index: usize| arguments.get(index).copied().unwrap_or_default();
    let number = |index| text(index).parse::<u32>().unwrap_or_default();
    let (pane, caller, run) = (number(0), context.for_caller, context.run);

    let intent = || Intent {
        agent: "stand-in".into(),
        action: text(0).into(),
        resource: Entity::new("text", text(1)),
        cwd: None,
        ask_because: None,
        on_screen: false,
    };

    /// Calls the method of the caller that the step is for, or else the plain function.
    macro_rules! either {
        ($method:ident, $function:path $(, $argument:expr)*) => {
            caller.map_or_else(|| $function($($argument),*), |caller| caller.$method($($argument),*))
        };
    }

    match *function {
        "workspace.list-panes" => now(either!(list_panes, workspace::list_panes)),
        "workspace.get-pane" => now(either!(get_pane, workspace::get_pane, pane)),
        "workspace.list-tabs" => now(either!(list_tabs, workspace::list_tabs)),
        "workspace.working-folder" => now(either!(working_folder, workspace::working_folder, pane)),
        "workspace.is-confined" => now(either!(is_confined, workspace::is_confined, pane)),
        "workspace.foreground" => now(either!(foreground, workspace::foreground, pane)),

        "pane-read.read-screen" => now(either!(read_screen, pane_read::read_screen, pane)),
        "pane-read.read-history" => now(either!(read_history, pane_read::read_history, pane, None, 100)),
        "pane-read.read-text" => now(either!(read_text, pane_read::read_text, pane, 100)),
        "pane-read.last-command" => now(either!(last_command, pane_read::last_command, pane)),
        "pane-read.recent-osc" => now(either!(recent_osc, pane_read::recent_osc, pane)),

        "pane-input.prompt" => later(either!(prompt, pane_input::prompt, pane, text(1))),
        "pane-input.send" => {
            later(either!(send_input, pane_input::send, pane, &[Input::text(text(1)), Input::key("Enter")]))
        }

        "pane-control.open" => {
            let placement = if pane == 0 { Placement::NewTab } else { Placement::Below(pane) };
            later(either!(open_pane, pane_control::open, &placement, &Launch::command(arguments[1..].iter().copied())))
        }
        "pane-control.open-kept" => {
            let launch = Launch::command(arguments[1..].iter().copied());
            later(either!(open_kept_pane, pane_control::open_kept, &Placement::Below(pane), &launch))
        }
        "pane-control.open-confined" => {
            let launch = Launch { confine: true, writable: vec![text(0).to_string()], ..Launch::default() };
            later(either!(open_pane, pane_control::open, &Placement::NewTab, &launch))
        }
        "pane-control.focus" => later(either!(focus_pane, pane_control::focus, pane)),
        "pane-control.rename" => later(either!(rename_pane, pane_control::rename, pane, text(1))),
        "pane-control.close" => later(either!(close_pane, pane_control::close, pane)),

        "events.subscribe" => now(events::subscribe(text(1), Some(pane).filter(|&pane| pane != 0))),
        "events.unsubscribe" => now(events::unsubscribe(text(1), Some(pane).filter(|&pane| pane != 0))),
        "events.emit" => now(events::emit(text(1), &text(2), Some(pane).filter(|&pane| pane != 0))),

        "status.report" => {
            let occupant = workspace::get_pane(pane).map_or(0, |info| info.occupant);
            let report = AgentReport {
                agent: "stand-in".into(),
                state: State::NeedsInput,
                source: Source::Screen,
                summary: None,
                evidence: "an order".into(),
                fresh_for_milliseconds: None,
            };
            now(status::report(pane, occupant, &report))
        }
        "status.withdraw" => now(status::withdraw(pane, None)),
        "status.set-summary" => {
            now(status::set_summary(pane, workspace::get_pane(pane).map_or(0, |info| info.occupant), Some(text(1))))
        }
        "status.set-draft" => {
            now(status::set_draft(pane, workspace::get_pane(pane).map_or(0, |info| info.occupant), Some(false)))
        }
        "status.set-resume" => {
            let occupant = workspace::get_pane(pane).map_or(0, |info| info.occupant);
            let command: Vec<String> = arguments.iter().skip(1).map(|word| word.to_string()).collect();
            now(status::set_resume(pane, occupant, &command, None))
        }
        "status.set-badge" => now(status::set_badge(pane, Some(text(1)))),
        "status.set-badge-parts" => now(status::set_badge_parts(pane, &[(text(1).into(), status::Tone::Good)])),
        "status.notify" => now(status::notify(Some(pane), text(1))),

        "ui.add-action" => {
            let key = arguments.get(1).map(|key| key.to_string());
            now(ui::add_action(&ui::Action { id: text(0).into(), title: text(0).into(), key }))
        }
        "ui.add-text-action" => {
            let action = ui::Action { id: text(0).into(), title: text(0).into(), key: None };
            now(ui::add_text_action(&action, text(1).chars().next()))
        }
        "ui.action-text" => now(ui::action_text()),
        "ui.dock" => now(ui::dock(pane, ui::Edge::Bottom, 40)),
        "ui.remove-action" => now(ui::remove_action(text(0))),
        "ui.open-pane" => now(ui::open_pane("Probe", ui::Position::NewTab)),
        "ui.write" => now(ui::write(pane, text(1).as_bytes())),
        "ui.size" => now(ui::size(pane)),
        "ui.close-pane" => now(ui::close_pane(pane)),

        // An argument is added to the run or case, to name one that is not the probe's.
        "commands.read-stdin" => now(commands::read_stdin(run + u64::from(number(0)))),
        "commands.write-stdout" => now(commands::write_stdout(run + u64::from(number(0)), text(1).as_bytes())),
        "commands.write-stderr" => now(commands::write_stderr(run + u64::from(number(0)), text(1).as_bytes())),
        "commands.require-person" => later(commands::require_person(run + u64::from(number(0)), text(1))),
        "commands.exit" => now(commands::exit(run + u64::from(number(0)), number(1) as u8)),

        "policy.extend" => now(policy::extend(context.case + u64::from(number(0)), std::time::Duration::from_secs(60))),
        "policy.decide" => now(policy::decide(context.case + u64::from(number(0)), &Judgement::allow())),
        "policy.submit" => later(caller.unwrap_or(context.caller).submit(&intent())),
        "policy.submit-hosted" => later(policy::submit_hosted(&intent(), None)),
        // With no pane, one that it opens.
        "policy.mark-hosted-gated" => {
            let pane = if pane == 0 { ui::open_pane("Probe", ui::Position::NewTab)? } else { pane };
            now(policy::mark_hosted_gated(pane, true))
        }
        "policy.mark-gated" => now(caller.unwrap_or(context.caller).mark_gated()),

        // Leading `NAME=VALUE` words are its environment. The others add an argument to the last process's id.
        "process.start" => {
            let env: Vec<_> = arguments.iter().map_while(|word| word.split_once('=')).collect();
            let program = process::Program::new(arguments[env.len()..].iter().copied());
            let program = env.into_iter().fold(program, |program, (name, value)| program.env(name, value));
            either!(start_process, process::start, &program).map(Answer::Starting)
        }
        "process.check" => {
            now(process::check(&arguments.iter().map(|word| word.to_string()).collect::<Vec<_>>(), None))
        }
        "process.empty-folder" => now(process::empty_folder()),
        "process.write" => {
            let bytes = text(1).repeat(number(2).max(1) as usize);
            now(process::write(context.process + u64::from(number(0)), bytes.as_bytes()))
        }
        "process.close-stdin" => now(process::close_stdin(context.process + u64::from(number(0)))),
        "process.kill" => now(process::kill(context.process + u64::from(number(0)))),
        // Then commands and capabilities, each joined by commas, and a pane.
        "process.issue-token" | "process.set-rights" => {
            let list = |index| text(index).split(',').filter(|word| !word.is_empty()).map(String::from).collect();
            let (process, pane) = (context.process + u64::from(number(0)), Some(number(3)).filter(|&pane| pane != 0));
            let rights = process::Rights { label: "helper".into(), commands: list(1), capabilities: list(2), pane };
            if *function == "process.set-rights" {
                return now(process::set_rights(process, Some(&rights).filter(|_| arguments.len() > 1)));
            }
            now(process::issue_token(process, &rights).map(|token| (token.id, token.env[0].1.clone())))
        }
        "process.revoke-token" => now(process::revoke_token(context.process + u64::from(number(0)), number(1).into())),

        // The text is repeated as often as the third argument says.
        "assistant.ask" => {
            let question = assistant::Question::new("chat", text(1).repeat(number(2).max(1) as usize));
            let asked = either!(
                ask,
                assistant::ask,
                &assistant::Question { pane: Some(pane).filter(|&pane| pane != 0), ..question.clone() }
            );
            if text(1) == "later" { asked.map(Answer::Unawaited) } else { later(asked) }
        }
        "assistant.cancel" => now(assistant::cancel(context.ticket + u64::from(number(0)))),
        "assistant.reply" => {
            now(assistant::reply(context.question + u64::from(number(0)), &text(1).repeat(number(2).max(1) as usize)))
        }
        "assistant.finish" => {
            let answer = text(1).repeat(number(2).max(1) as usize);
            now(assistant::finish(context.question + u64::from(number(0)), Ok(&answer)))
        }

        // `+` stands for a space.
        "pane-suggest.offer" => {
            let occupant = workspace::get_pane(pane).map_or(0, |info| info.occupant);
            let words = text(2).replace('+', " ");
            let card = match text(1) {
                "command" => pane_suggest::Card::command("order", words, "It was ordered"),
                "waiting" => pane_suggest::Card::new("order", pane_suggest::Content::Waiting(words)),
                _ => pane_suggest::Card::new("order", pane_suggest::Content::Explanation(words)),
            };
            either!(offer, pane_suggest::offer, pane, occupant, &card).map(Answer::Unawaited)
        }
        "pane-suggest.judge" => later(either!(judge_suggestion, pane_suggest::judge, pane, text(1))),
        "pane-suggest.list-programs" => now(pane_suggest::list_programs(pane).map(|all| all.contains(&text(1).into()))),
        "pane-suggest.withdraw" => now(pane_suggest::withdraw(context.ticket + u64::from(number(0)))),
        "pane-suggest.indicate" => {
            let indicator =
                pane_suggest::Indicator { text: text(1).into(), action: arguments.get(2).map(|id| id.to_string()) };
            now(pane_suggest::indicate(pane, Some(&indicator).filter(|_| arguments.len() > 1)))
        }

        "files.read" => now(files::read(text(0), number(1).into(), u32::MAX).map(String::from_utf8)),
        "files.stat" => now(files::stat(text(0))),
        "files.full-path" => now(files::full_path(text(0))),
        "files.list" => now(files::list(text(0))),
        "files.write" => now(files::write(text(0), text(1).as_bytes())),
        "files.remove" => now(files::remove(text(0))),

        "http.send" => {
            let mut request = http::Request::new("POST", text(0)).header("x-probe", "yes").json(&text(1))?;
            request.timeout_milliseconds = text(2).parse().unwrap_or(60_000);
            later(http::send(&request))
        }

        "market.search" => later(market::search(text(0))),
        "market.describe" => later(market::describe(text(0), text(1))),
        "market.refresh" => later(market::refresh()),
        "market.offer" => later(market::offer(pane, text(1), text(2))),

        "store.get" => now(store::get::<String>(text(0))),
        "store.set" => now(store::set(text(0), &text(1))),
        "store.delete" => now(store::delete(text(0))),
        "store.keys" => now(store::keys()),
        "runtime.set-timer" => now(timer::after(Duration::from_millis(number(0).into()))),
        "runtime.cancel-timer" => {
            timer::cancel(number(0).into());
            now(Ok(()))
        }
        "runtime.mask-secrets" => now(Ok(secrets::mask(text(0)))),
        "runtime.find-secrets" => now(Ok(secrets::find(text(0)))),
        "types.may-use" => now(Ok(caller.unwrap_or(context.caller).may_use(text(0)))),
        "types.caller" => now(Ok((context.caller.name(), context.caller.pane(), context.caller.is_person()))),

        fault => crate::faults::commit(fault, text(0)).map(Answer::Now),
    }
}
