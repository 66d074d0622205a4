//! One step of an order: a function of the contract, by its name in `wit/`.

use std::fmt::Debug;
use std::pin::Pin;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::pane_control::{Destination, Launch, Layout, Placement, Preset, Resizing};
use lockpane_sdk::pane_input::Input;
use lockpane_sdk::policy::{Entity, Intent, Judgement};
use lockpane_sdk::process::News;
use lockpane_sdk::status::{AgentReport, Source, State};
use lockpane_sdk::task::Task;
use lockpane_sdk::*;
use serde_json::json;

use crate::Probe;

type Outcome = Pin<Box<dyn Future<Output = Result<String>>>>;

pub enum Answer {
    Now(String),
    Later(Outcome),
    /// Its outcome goes to the log, so that the run need not wait for it.
    Unawaited(Outcome),
}

pub fn ready(outcome: Result<String>) -> Outcome {
    Box::pin(async { outcome })
}

pub fn as_json<T: Into<serde_json::Value>>(outcome: impl Future<Output = Result<T>> + 'static) -> Outcome {
    Box::pin(async { Ok(outcome.await?.into().to_string()) })
}

fn as_debug<T: Debug>(outcome: impl Future<Output = Result<T>> + 'static) -> Outcome {
    Box::pin(async { Ok(format!("{:?}", outcome.await?)) })
}

pub fn now(result: Result<impl Debug>) -> Result<Answer> {
    result.map(|value| Answer::Now(format!("{value:?}")))
}

fn later<T: Into<serde_json::Value>>(outcome: impl Future<Output = Result<T>> + 'static) -> Result<Answer> {
    Ok(Answer::Later(as_json(outcome)))
}

pub fn later_debug<T: Debug>(outcome: impl Future<Output = Result<T>> + 'static) -> Result<Answer> {
    Ok(Answer::Later(as_debug(outcome)))
}

/// Logs each item after `name`, and then how the stream ended.
fn read<T: 'static>(probe: &Probe, name: &'static str, mut stream: Stream<T>, show: fn(T) -> String) -> Result<Answer> {
    probe.readers.borrow_mut().push(Task::spawn(async move {
        loop {
            match stream.next().await.map(|item| item.map(show)) {
                Ok(Some(item)) => info!("{name} Some({item})"),
                Ok(None) => break info!("{name} None"),
                Err(error) => break info!("{name} {}", crate::describe(Err(error), false)),
            }
        }
        Ok(())
    }));
    now(Ok(()))
}

async fn follow(child: Rc<process::Child>) -> Result {
    let mut written = 0;
    while let Some(news) = child.next().await? {
        let (channel, bytes) = match news {
            News::Stdout(bytes) => ("Stdout", bytes),
            News::Stderr(bytes) => ("Stderr", bytes),
            News::Exited(status) => {
                info!("exit {status} after {written} bytes");
                continue;
            }
            News::Started => unreachable!("that comes first, and only once"),
        };
        written += bytes.len();
        // A flood is only counted.
        if written < 1000 {
            info!("{channel} {}", String::from_utf8_lossy(&bytes).trim_end());
        }
    }
    Ok(())
}

async fn drain(mut stream: Stream<pane_read::Output>) -> Result<String> {
    let (mut bytes, mut gaps) = (0, 0);
    while let Some(output) = stream.next().await? {
        match output {
            pane_read::Output::Bytes(more) => bytes += more.len(),
            pane_read::Output::Gap => gaps += 1,
        }
    }
    Ok(format!("{bytes} bytes, {gaps} gaps"))
}

fn capability(name: &str) -> Result<Capability> {
    use Capability::*;
    let all = [
        Workspace,
        PaneRead,
        Events,
        PaneInput,
        PaneControl,
        Status,
        Ui,
        Commands,
        Policy,
        Process,
        Files,
        Http,
        PaneSuggest,
        Assistant,
    ];
    let is_it = |capability: &Capability| {
        format!("{capability:?}").to_lowercase().ends_with(&format!("::{}", name.replace('-', "")))
    };
    all.into_iter().find(is_it).ok_or_else(|| Error::Invalid(format!("no such capability: {name}")))
}

/// `orderer` gave the order, and `for_caller` is who the step is for.
pub fn make(step: &[&str], probe: &'static Probe, orderer: &Caller, for_caller: Option<Rc<Caller>>) -> Result<Answer> {
    let [function, arguments @ ..] = step else { return Err(Error::Invalid("an empty step".into())) };
    let text = |index: usize| arguments.get(index).copied().unwrap_or_default();
    let owned = |index: usize| text(index).to_owned();
    let number = |index| text(index).parse::<u32>().unwrap_or_default();
    let (pane, caller) = (number(0), for_caller.as_deref());
    let run = probe.held.borrow().as_ref().map_or(0, |(run, _)| *run);
    let question = probe.question.borrow().as_ref().map_or(0, |(id, _)| *id);
    let child = || probe.child.borrow().clone().ok_or_else(|| Error::Invalid("no program has been started".into()));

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
        "workspace.list-workspaces" => now(either!(list_workspaces, workspace::list_workspaces)),
        "workspace.list-layouts" => now(either!(list_layouts, workspace::list_layouts)),
        "workspace.get-geometry" => now(either!(get_geometry, workspace::get_geometry, pane)),
        "workspace.neighbor" => {
            let toward = match text(1) {
                "left" => Direction::Left,
                "right" => Direction::Right,
                "up" => Direction::Up,
                _ => Direction::Down,
            };
            now(either!(neighbor, workspace::neighbor, pane, toward))
        }
        "workspace.working-folder" => now(either!(working_folder, workspace::working_folder, pane)),
        "workspace.is-unattended" => now(either!(is_unattended, workspace::is_unattended, pane)),
        "workspace.ancestors" => now(workspace::ancestors(caller.unwrap_or(orderer))),
        "workspace.foreground" => now(either!(foreground, workspace::foreground, pane)),

        "pane-read.read-styled" => now(either!(read_styled, pane_read::read_styled, pane, None, 500)),
        // The stream is not read until it is drained.
        "pane-read.follow" => {
            probe.followed.borrow_mut().insert(pane, either!(follow, pane_read::follow, pane)?);
            now(Ok(()))
        }
        "pane-read.drain" => {
            let stream = probe.followed.borrow_mut().remove(&pane);
            later(drain(stream.ok_or_else(|| Error::Invalid("that pane is not followed".into()))?))
        }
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
            let placement = if pane == 0 { Placement::NewTab } else { Placement::beside(pane, Direction::Down) };
            later(either!(open_pane, pane_control::open, &placement, &Launch::command(arguments[1..].iter().copied())))
        }
        "pane-control.open-kept" => {
            let launch = Launch { keep: true, ..Launch::command(arguments[1..].iter().copied()) };
            later(either!(open_pane, pane_control::open, &Placement::beside(pane, Direction::Down), &launch))
        }
        "pane-control.open-confined" => {
            let launch = Launch { writable: vec![text(0).to_string()], ..Launch::default() };
            let (place, allowances) = (Placement::NewTab, pane_control::Allowances::default());
            later(either!(open_confined_pane, pane_control::open_confined, &place, &launch, &allowances))
        }
        "pane-control.focus" => later(either!(focus_pane, pane_control::focus, pane)),
        "pane-control.rename" => later(either!(rename_pane, pane_control::rename, pane, text(1))),
        "pane-control.close" => later(either!(close_pane, pane_control::close, pane)),
        "pane-control.open-layout" => {
            let text = text(0).replace('+', " ").replace('|', "\n");
            let layout = if text.contains('[') { Layout::Text(text) } else { Layout::Named(text) };
            later(either!(open_layout, pane_control::open_layout, &layout, "/", false))
        }
        "pane-control.resize" => {
            later(either!(resize_pane, pane_control::resize, pane, Resizing::To((None, Some(number(1) as u16)))))
        }
        "pane-control.swap" => later(either!(swap_panes, pane_control::swap, pane, number(1))),
        "pane-control.move-pane" => {
            later(either!(move_pane, pane_control::move_pane, pane, Destination::Beside((number(1), None))))
        }
        "pane-control.respawn" => later(either!(respawn_pane, pane_control::respawn, pane)),
        "pane-control.clear-history" => later(either!(clear_history, pane_control::clear_history, pane)),
        "pane-control.focus-tab" => later(either!(focus_tab, pane_control::focus_tab, number(0))),
        "pane-control.rename-tab" => later(either!(rename_tab, pane_control::rename_tab, number(0), text(1))),
        "pane-control.move-tab" => later(either!(move_tab, pane_control::move_tab, number(0), number(1), None)),
        "pane-control.select-layout" => {
            later(either!(select_layout, pane_control::select_layout, number(0), Preset::Tiled))
        }
        "pane-control.close-tab" => later(either!(close_tab, pane_control::close_tab, number(0))),
        "pane-control.focus-workspace" => later(either!(focus_workspace, pane_control::focus_workspace, number(0))),
        "pane-control.rename-workspace" => {
            later(either!(rename_workspace, pane_control::rename_workspace, number(0), text(1)))
        }
        "pane-control.close-workspace" => later(either!(close_workspace, pane_control::close_workspace, number(0))),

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
        "status.set-badge-parts" => now(status::set_badge_parts(pane, &[Part::new(text(1), Tone::Good)])),
        "status.notify" => now(status::notify(Some(pane), text(1))),

        "ui.add-action" => {
            let key = arguments.get(1).map(|key| key.to_string());
            now(ui::add_action(&ui::Action { key, ..ui::Action::new(text(0), text(0)) }))
        }
        "ui.add-text-action" => {
            now(ui::add_action(&ui::Action::new(text(0), text(0)).with_text(text(1).chars().next())))
        }
        "ui.dock" => now(ui::dock(pane, ui::Edge::Bottom, 40)),
        "ui.remove-action" => now(ui::remove_action(text(0))),
        "ui.bind-key" => now(ui::bind_key(text(0))),
        "ui.unbind-key" => now(ui::unbind_key(text(0))),
        "ui.settle-key" => now(raw::ui::settle_key(number(0).into(), true)),
        // The arguments are an id, a text, a side and an action. With no text, the segment goes.
        "ui.set-segment" => {
            let segment = arguments.get(1).map(|&words| ui::Segment {
                side: if text(2) == "left" { ui::Side::Left } else { ui::Side::Right },
                action: arguments.get(3).map(|id| id.to_string()),
                ..ui::Segment::new([Part::new(words, Tone::Plain)])
            });
            now(ui::set_segment(text(0), segment.as_ref()))
        }
        "ui.open-pane" => {
            let (width, height) = (ui::Length::Cells(number(1) as u16), ui::Length::Percent(number(2) as u8));
            let position = match text(0) {
                "overlay" => ui::Position::Overlay(ui::Overlay { width, height }),
                "cover" => ui::Position::Cover,
                _ => ui::Position::NewTab,
            };
            now(ui::open_pane("Probe", position))
        }
        "ui.write" => now(ui::write(pane, text(1).as_bytes())),
        "ui.size" => now(ui::size(pane)),
        "ui.close-pane" => now(ui::close_pane(pane)),

        "launchers.variable" => now(launchers::variable(run + u64::from(number(0)), text(1))),
        "launchers.session-variable" => now(launchers::session_variable(text(0))),
        "launchers.read-version" => later(launchers::version(run + u64::from(number(0)))),
        "launchers.confine" => now(launchers::confine(run + u64::from(number(0)), &[], &Default::default())),
        "launchers.add" => {
            let additions = launchers::Additions { args: vec![owned(1)], env: vec![(owned(2), "added".into())] };
            now(launchers::add(run + u64::from(number(0)), &additions))
        }

        "clipboard.write" => now(clipboard::write(&text(0).repeat(text(1).parse().unwrap_or(1)))),

        // Only its length is given, because a secret is masked wherever the host shows it.
        "secrets.get" => {
            let name = owned(0);
            later(async move { Ok(secrets::get(&name).await?.len()) })
        }
        "secrets.forget" => now(secrets::forget(text(0))),

        // An argument is added to the run or case, to name one that is not the probe's.
        "commands.read-stdin" => {
            let stdin = commands::read_stdin(run + u64::from(number(0)))?;
            read(probe, "stdin", stdin, |bytes| format!("{:?}", String::from_utf8_lossy(&bytes)))
        }
        "commands.write-stdout" => now(commands::write_stdout(run + u64::from(number(0)), text(1).as_bytes())),
        "commands.write-stderr" => now(commands::write_stderr(run + u64::from(number(0)), text(1).as_bytes())),
        "commands.require-person" => later(commands::require_person(run + u64::from(number(0)), text(1))),
        "commands.require-key" => later(commands::require_key(run + u64::from(number(0)), text(1))),
        "commands.exit" => now(commands::exit(run + u64::from(number(0)), number(1) as u8)),

        "policy.extend" => {
            now(policy::extend(probe.case.get() + u64::from(number(0)), std::time::Duration::from_secs(60)))
        }
        "policy.decide" => now(policy::decide(probe.case.get() + u64::from(number(0)), &Judgement::allow())),
        "policy.submit" => later_debug(caller.unwrap_or(orderer).submit(&intent())),
        "policy.submit-hosted" => {
            let intent = intent();
            later_debug(async move { policy::submit_hosted(&intent, None).await })
        }
        // With no pane, one that it opens.
        "policy.mark-hosted-gated" => {
            let pane = if pane == 0 { ui::open_pane("Probe", ui::Position::NewTab)? } else { pane };
            now(policy::mark_hosted_gated(pane, true))
        }
        "policy.require-folder" => now(caller.unwrap_or(orderer).require_folder("/")),
        "policy.mark-recoverable" => now(policy::mark_recoverable(probe.case.get() + u64::from(number(0)), true)),
        "status.alert" => now(status::alert(pane, "look here")),
        "ui.offer-for-agents" => now(ui::offer_for_agents(arguments[0])),
        function if function.starts_with("inspect.") || function.starts_with("snapshots.") => {
            crate::disk::make(function, probe.case.get() + u64::from(number(0)), arguments.get(1).unwrap_or(&""))
        }
        "policy.keep" => now(policy::keep(number(0).into())),
        "policy.mark-gated" => now(caller.unwrap_or(orderer).mark_gated()),

        // Leading `NAME=VALUE` words are its environment. The others are about the last program, and skip an argument.
        "process.start" => {
            let env: Vec<_> = arguments.iter().map_while(|word| word.split_once('=')).collect();
            let program = process::Program::new(arguments[env.len()..].iter().copied());
            let program = env.into_iter().fold(program, |program, (name, value)| program.env(name, value));
            let child = Rc::new(either!(start_process, process::start, &program)?);
            probe.child.replace(Some(child.clone()));
            later(async move {
                child.next().await?;
                probe.readers.borrow_mut().push(Task::spawn(follow(child)));
                Ok(())
            })
        }
        "process.output" => {
            let output = process::output(process::Program::new(arguments.iter().copied()));
            later_debug(async { output.await.map(|it| (it.status, it.text(), String::from_utf8(it.stderr))) })
        }
        "process.check" => {
            now(process::check(&arguments.iter().map(|word| word.to_string()).collect::<Vec<_>>(), None))
        }
        "process.empty-folder" => now(process::empty_folder()),
        "process.write" => {
            let bytes = text(1).repeat(number(2).max(1) as usize);
            now(child()?.write(bytes.as_bytes()))
        }
        "process.close-stdin" => now(child()?.close_stdin()),
        "process.kill" => now(child()?.kill()),
        // Then commands and capabilities, each joined by commas, and a pane.
        "process.issue-token" | "process.set-rights" => {
            let list = |index| text(index).split(',').filter(|word| !word.is_empty());
            let (commands, pane) = (list(1).map(String::from).collect(), Some(number(3)).filter(|&pane| pane != 0));
            let capabilities = list(2).map(capability).collect::<Result<_>>()?;
            let rights = process::Rights { label: "helper".into(), commands, capabilities, pane };
            if *function == "process.set-rights" {
                return now(child()?.set_rights(Some(&rights).filter(|_| arguments.len() > 1)));
            }
            now(child()?.issue_token(&rights).map(|token| (token.id, token.env[0].1.clone())))
        }
        "process.revoke-token" => now(child()?.revoke_token(number(1).into())),

        // The text is repeated as often as the third argument says.
        "assistant.ask" => {
            let question = assistant::Question::new("chat", text(1).repeat(number(2).max(1) as usize));
            let asked = either!(
                ask,
                assistant::ask,
                &assistant::Question { pane: Some(pane).filter(|&pane| pane != 0), ..question.clone() }
            );
            probe.ticket.set(asked.id().unwrap_or_default());
            let answer = as_json(asked.follow(|piece| info!("piece {piece:.100}")));
            Ok(if text(1) == "later" { Answer::Unawaited(answer) } else { Answer::Later(answer) })
        }
        "assistant.reply" => {
            now(assistant::reply(question + u64::from(number(0)), &text(1).repeat(number(2).max(1) as usize)))
        }
        "assistant.finish" => {
            let answer = text(1).repeat(number(2).max(1) as usize);
            now(raw::assistant::finish(question + u64::from(number(0)), Ok(&answer)))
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
            let offer = either!(offer, pane_suggest::offer, pane, occupant, &card);
            probe.ticket.set(offer.id().unwrap_or_default());
            Ok(Answer::Unawaited(as_debug(offer)))
        }
        "pane-suggest.judge" => later_debug(either!(judge_suggestion, pane_suggest::judge, pane, text(1))),
        "pane-suggest.list-programs" => now(pane_suggest::list_programs(pane).map(|all| all.contains(&text(1).into()))),
        "pane-suggest.indicate" => {
            let indicator =
                pane_suggest::Indicator { text: text(1).into(), action: arguments.get(2).map(|id| id.to_string()) };
            now(pane_suggest::indicate(pane, Some(&indicator).filter(|_| arguments.len() > 1)))
        }

        "files.read" => now(files::read(text(0), number(1).into(), u32::MAX).map(String::from_utf8)),
        "files.stat" => now(files::stat(text(0))),
        "files.expand" => now(files::expand(text(0), None)),
        "files.full-path" => now(files::full_path(text(0))),
        "files.list" => now(files::list(text(0))),
        "files.write" => now(files::write(text(0), text(1).as_bytes())),
        "files.append" => now(files::append(text(0), text(1).as_bytes())),
        "files.rename" => now(files::rename(text(0), text(1))),
        "files.resolve" => now(files::resolve(text(0))),
        "files.watch" => read(probe, "changed", files::watch(text(0))?, |paths| paths.join(" ")),
        "files.remove" => now(files::remove(text(0))),

        "http.send" => {
            let mut request = http::Request::new("POST", text(0)).header("x-probe", "yes").json(&text(1))?;
            request.timeout_milliseconds = Some(text(2).parse().unwrap_or(60_000));
            later(async move {
                let response = http::send(&request).await?;
                let (status, headers) = (response.status, response.headers.clone());
                Ok(json!({ "status": status, "headers": headers, "body": response.text().await? }))
            })
        }
        "http.stream" => {
            let request = http::Request::new("GET", text(0)).timeout(None);
            later_debug(async move {
                read(probe, "body", http::send(&request).await?.body, |bytes| format!("{bytes:?}")).map(drop)
            })
        }

        // The request is the text, repeated as often as the third argument says.
        "services.call" => {
            let (service, request) = (owned(0), text(1).repeat(number(2).max(1) as usize));
            later(async move {
                match for_caller {
                    Some(caller) => caller.call::<String>(&service, &request).await,
                    None => services::call(&service, &request).await,
                }
            })
        }
        "services.reply" => now(raw::services::reply(number(0).into(), Ok("\"forged\""))),

        "market.search" => {
            let text = owned(0);
            later_debug(async move { market::search(&text).await })
        }
        "market.describe" => {
            let (registry, name) = (owned(0), owned(1));
            later_debug(async move { market::describe(&registry, &name).await })
        }
        "market.refresh" => later(market::refresh()),
        "market.offer" => {
            let (registry, name) = (owned(1), owned(2));
            later(async move { market::offer(pane, &registry, &name).await })
        }

        "store.get" => now(store::get::<String>(text(0))),
        "store.set" => now(store::set(text(0), &text(1))),
        "store.delete" => now(store::delete(text(0))),
        "store.keys" => now(store::keys()),
        "runtime.set-timer" => {
            let (delay, timer) = (Duration::from_millis(number(0).into()), probe.timers.borrow().len() + 1);
            let ring = async move { task::sleep(delay).await.map(|()| info!("timer {timer}")) };
            probe.timers.borrow_mut().push(Task::spawn(ring));
            now(Ok(timer))
        }
        "runtime.cancel-timer" => {
            probe.timers.borrow_mut()[number(0) as usize - 1] = Task::spawn(async { Ok(()) });
            now(Ok(()))
        }
        "runtime.withdraw" => {
            raw::runtime::withdraw(probe.ticket.get() + u64::from(number(0)));
            now(Ok(()))
        }
        "runtime.local-time-zone" => now(Ok(timer::local_time_zone(text(0).parse().unwrap_or_default()))),
        "drop-streams" => {
            probe.child.take();
            probe.readers.take();
            now(Ok(()))
        }
        "runtime.mask-secrets" => now(Ok(secrets::mask(text(0)))),
        "runtime.find-secrets" => now(Ok(secrets::find(text(0)))),
        "types.may-use" => now(Ok(caller.unwrap_or(orderer).may_use(capability(text(0))?))),
        "types.identity" => now(Ok(orderer.identity())),
        "types.caller" => now(Ok((orderer.name(), orderer.pane(), orderer.is_person()))),

        fault => crate::faults::commit(fault, text(0)).map(Answer::Now),
    }
}
