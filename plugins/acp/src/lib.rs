//! A client of the Agent Client Protocol: puts any pane before the person's own agent. See `docs/assistant.md`.
//!
//! All work runs as `async` tasks, which each handler drives on before it returns.

mod agent;
mod ask;
mod callbacks;
mod chat;
mod context;
mod controls;
mod delegate;
mod doctor;
mod incoming;
mod mcp;
mod memory;
mod pane;
mod questions;
mod session;
mod settings;
mod text;
mod transcript;
mod turn;

use lockpane_sdk::assistant::{AssistantHandler, Question, QuestionId};
use lockpane_sdk::commands::{Invocation, RunId};
use lockpane_sdk::process::{Channel, ProcessId};
use lockpane_sdk::timer::Timer;
use lockpane_sdk::{
    Caller, CommandHandler, EventHandler, PaneId, Plugin, ProcessHandler, Result, Ticket, UiHandler, task,
};

use agent::{hooks, pool};

struct Acp;

fn driven(handle: impl FnOnce() -> Result) -> Result {
    let outcome = handle();
    task::drive();
    outcome
}

fn drive_after(handle: impl FnOnce()) -> Result {
    handle();
    task::drive();
    Ok(())
}

impl Plugin for Acp {
    fn start() -> Self {
        settings::reload();
        pane::add_actions().ok();
        if memory::last_agent().is_some() {
            turn::provide_templates();
        }
        pool::warm();
        task::drive();
        Self
    }

    fn on_config_changed(&mut self) -> Result {
        settings::reload();
        let picked: Vec<String> = chat::all().iter().filter_map(|chat| chat.read().agent.clone()).collect();
        drive_after(|| pool::drop_outdated(&picked))
    }

    fn on_grants_changed(&mut self) -> Result {
        mcp::note_grants();
        driven(pane::follow_grants)
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        drive_after(|| task::ring(timer))
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        drive_after(|| task::settle(ticket, outcome))
    }
}

impl ProcessHandler for Acp {
    fn on_output(&mut self, process: ProcessId, channel: Channel, bytes: &[u8]) -> Result {
        let Some(link) = pool::by_process(process) else { return Ok(()) };
        drive_after(|| match channel {
            Channel::Stderr => link.complain(bytes),
            Channel::Stdout => link.decode(bytes).into_iter().for_each(|message| incoming::receive(&link, message)),
        })
    }

    fn on_exit(&mut self, process: ProcessId, status: i32) -> Result {
        drive_after(|| pool::note_exit(process, status))
    }
}

impl AssistantHandler for Acp {
    fn on_ask(&mut self, id: QuestionId, question: Question, asker: Caller) -> Result {
        drive_after(|| questions::begin(id, question, asker))
    }

    fn on_ask_cancelled(&mut self, id: QuestionId) -> Result {
        drive_after(|| questions::cancel(id))
    }
}

impl CommandHandler for Acp {
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
        driven(|| match invocation.name.as_str() {
            "doctor" => doctor::report(invocation.run),
            "mcp" => mcp::start(invocation, from),
            _ => ask::begin(invocation, from),
        })
    }

    fn on_stdin(&mut self, run: RunId, bytes: Option<&[u8]>) -> Result {
        driven(|| mcp::hear(run, bytes))
    }

    fn on_cancel(&mut self, run: RunId) -> Result {
        mcp::forget(run);
        drive_after(|| ask::cancel(run))
    }
}

impl UiHandler for Acp {
    fn on_action(&mut self, id: &str, person: Caller) -> Result {
        driven(|| pane::on_action(id, person))
    }

    fn on_key(&mut self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        drive_after(|| pane::keys::press(pane, key, text))
    }

    fn on_paste(&mut self, pane: PaneId, text: &str) -> Result {
        drive_after(|| pane::keys::paste(pane, text))
    }

    fn on_resize(&mut self, pane: PaneId, _: u16, _: u16) -> Result {
        drive_after(|| chat::shown_in(pane).iter().for_each(|chat| pane::redraw(chat)))
    }

    fn on_close(&mut self, pane: PaneId) -> Result {
        drive_after(|| chat::shown_in(pane).iter().for_each(|chat| pane::forget_view(chat)))
    }
}

impl EventHandler for Acp {
    fn on_pane_focused(&mut self, pane: PaneId) -> Result {
        drive_after(|| pane::follow_focus(pane))
    }

    fn on_pane_exited(&mut self, _: PaneId, _: i32) -> Result {
        drive_after(|| ())
    }

    fn on_pane_closed(&mut self, _: PaneId) -> Result {
        drive_after(chat::close_orphans)
    }

    fn on_lagged(&mut self, _: u64) -> Result {
        drive_after(chat::close_orphans)
    }

    fn on_custom(&mut self, name: &str, data: &str, _: Option<PaneId>, sender: Caller) -> Result {
        // Anyone can send an event, and these say what to run and what is gated.
        driven(|| match name {
            _ if sender.name() != "plugin agents" => Ok(()),
            "agents.planned" => hooks::hear_plan(data),
            "agents.hooked" => {
                let hooked: serde_json::Value = serde_json::from_str(data)?;
                let is_it = |title| hooked["caller"] == format!("{title} (run by acp)");
                for link in pool::running().iter().filter(|link| is_it(link.title())) {
                    link.is_gated.set(link.known().is_none_or(|known| known.calls_tool_hook));
                }
                chat::all().iter().for_each(|chat| chat.has_changed.set(true));
                Ok(())
            }
            _ => Ok(()),
        })
    }
}

lockpane_sdk::export!(Acp: ProcessHandler, AssistantHandler, CommandHandler, UiHandler, EventHandler);
