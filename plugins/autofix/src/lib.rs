//! Offers a fix for a command that has failed. See `docs/autofix.md`.
//!
//! Invariant: nothing is sent to an agent unless the person asks or has set `auto-suggest`, and nothing is ever typed.

mod advice;
mod cli;
mod failure;
mod inquiry;
mod search;
mod settings;
mod typo;
mod watch;

use lockpane_sdk::commands::Invocation;
use lockpane_sdk::timer::Timer;
use lockpane_sdk::{Caller, CommandHandler, EventHandler, PaneId, Plugin, Result, Ticket, UiHandler, task, ui};

const ACTION: &str = "fix";

struct Autofix;

/// Lets the tasks act on what a handler has just recorded.
fn driven(result: Result) -> Result {
    task::drive();
    result
}

impl Plugin for Autofix {
    fn start() -> Self {
        settings::reload();
        if let Err(error) = Self.on_grants_changed() {
            lockpane_sdk::warn!("{error}");
        }
        Self
    }

    fn on_config_changed(&mut self) -> Result {
        settings::reload();
        watch::follow_settings();
        Ok(())
    }

    fn on_grants_changed(&mut self) -> Result {
        if !lockpane_sdk::is_granted("ui") {
            return Ok(());
        }
        let title = "Suggest a fix for the command that failed".into();
        ui::add_action(&ui::Action { id: ACTION.into(), title, key: Some("E".into()) })
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        task::ring(timer);
        driven(Ok(()))
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        task::settle(ticket, outcome);
        driven(Ok(()))
    }
}

impl EventHandler for Autofix {
    fn on_command_finished(&mut self, pane: PaneId, exit_code: Option<i32>) -> Result {
        driven(watch::note_finish(pane, exit_code))
    }

    fn on_other(&mut self, name: &str, _: &str, pane: Option<PaneId>) -> Result {
        pane.filter(|_| name == "command.started").into_iter().for_each(watch::forget);
        driven(Ok(()))
    }

    fn on_agent_changed(&mut self, pane: PaneId, agent: Option<&str>, _: Option<&str>) -> Result {
        agent.inspect(|_| watch::forget(pane));
        driven(Ok(()))
    }

    fn on_pane_exited(&mut self, pane: PaneId, _: i32) -> Result {
        self.on_pane_closed(pane)
    }

    fn on_pane_closed(&mut self, pane: PaneId) -> Result {
        watch::forget(pane);
        driven(Ok(()))
    }

    fn on_lagged(&mut self, _: u64) -> Result {
        watch::forget_all();
        driven(Ok(()))
    }
}

impl UiHandler for Autofix {
    fn on_action(&mut self, _: &str, person: Caller) -> Result {
        if let Some(pane) = person.pane() {
            search::ask_for(pane, person);
        }
        driven(Ok(()))
    }
}

impl CommandHandler for Autofix {
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
        task::spawn(cli::serve(invocation, from));
        driven(Ok(()))
    }
}

lockpane_sdk::export!(Autofix: EventHandler, UiHandler, CommandHandler);
