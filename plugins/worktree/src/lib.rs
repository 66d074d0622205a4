//! Gives each agent a git worktree, and takes its work to a merge or a pull request. See `docs/worktrees.md`.
//!
//! The handlers here only pass on what the host says; the work is done by the `async` tasks that wait for it.

mod arguments;
mod changes;
mod cli;
mod commit;
mod create;
mod disposable;
mod finish;
mod forge;
mod git;
mod index;
mod journal;
mod launch;
mod lock_files;
mod losses;
mod merge;
mod names;
mod recover;
mod remotes;
mod remove;
mod review;
mod rows;
mod secrets;
mod status;
mod submodules;
mod task;
mod tree;

use lockpane_sdk::commands::Invocation;
use lockpane_sdk::process::{Channel, ProcessId};
use lockpane_sdk::timer::Timer;
use lockpane_sdk::{Caller, CommandHandler, EventHandler, PaneId, Plugin, ProcessHandler, Result, Ticket, UiHandler};

use review::Input;

struct Worktrees;

/// Lets the tasks act on what a handler has just recorded.
fn driven(result: Result) -> Result {
    task::drive();
    result
}

impl Plugin for Worktrees {
    fn start() -> Self {
        task::spawn(recover::at_start());
        if let Err(error) = Self.on_grants_changed() {
            lockpane_sdk::warn!("{error}");
        }
        Self
    }

    fn on_grants_changed(&mut self) -> Result {
        driven(review::offer().and(rows::refresh_all()))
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

impl ProcessHandler for Worktrees {
    fn on_output(&mut self, process: ProcessId, channel: Channel, bytes: &[u8]) -> Result {
        task::collect(process, channel, bytes);
        driven(Ok(()))
    }

    fn on_exit(&mut self, process: ProcessId, status: i32) -> Result {
        task::note_exit(process, status);
        driven(Ok(()))
    }
}

impl CommandHandler for Worktrees {
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
        task::spawn(cli::serve(invocation, from));
        driven(Ok(()))
    }
}

impl EventHandler for Worktrees {
    fn on_agent_changed(&mut self, pane: PaneId, _: Option<&str>, _: Option<&str>) -> Result {
        driven(rows::refresh_around(pane))
    }

    fn on_command_finished(&mut self, pane: PaneId, _: Option<i32>) -> Result {
        driven(rows::refresh_around(pane))
    }

    fn on_pane_focused(&mut self, pane: PaneId) -> Result {
        driven(rows::refresh_around(pane))
    }

    fn on_pane_exited(&mut self, pane: PaneId, exit_code: i32) -> Result {
        launch::note_ending(pane, Some(exit_code));
        driven(Ok(()))
    }

    fn on_pane_closed(&mut self, pane: PaneId) -> Result {
        launch::note_ending(pane, None);
        rows::note_closed(pane);
        driven(Ok(()))
    }

    fn on_custom(&mut self, name: &str, data: &str, _: Option<PaneId>, sender: Caller) -> Result {
        driven(launch::hear(name, data, &sender))
    }

    fn on_lagged(&mut self, _: u64) -> Result {
        driven(rows::refresh_all())
    }
}

impl UiHandler for Worktrees {
    fn on_action(&mut self, _: &str, person: Caller) -> Result {
        driven(review::open(person))
    }

    fn on_key(&mut self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        review::deliver(pane, Input::Key { name: key.into(), text: text.map(String::from) });
        driven(Ok(()))
    }

    fn on_paste(&mut self, pane: PaneId, text: &str) -> Result {
        review::deliver(pane, Input::Paste(text.into()));
        driven(Ok(()))
    }

    fn on_resize(&mut self, pane: PaneId, _: u16, _: u16) -> Result {
        review::deliver(pane, Input::Resized);
        driven(Ok(()))
    }

    fn on_close(&mut self, pane: PaneId) -> Result {
        review::forget(pane);
        driven(Ok(()))
    }
}

lockpane_sdk::export!(Worktrees: CommandHandler, EventHandler, ProcessHandler, UiHandler);
