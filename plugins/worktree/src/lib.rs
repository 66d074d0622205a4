//! Gives each agent a git worktree, and takes its work to a merge or a pull request. See `docs/worktrees.md`.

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
mod program;
mod recover;
mod remotes;
mod remove;
mod review;
mod rows;
mod secrets;
mod status;
mod submodules;
mod tree;
mod turns;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use lockpane_sdk::commands::Invocation;
use lockpane_sdk::status::State;
use lockpane_sdk::tui::{Inboxes, Input};
use lockpane_sdk::{AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncUiHandler, Caller, PaneId, Result, task};

#[derive(Default)]
struct Worktrees {
    /// The name of the session that the plugin runs in.
    session: OnceCell<String>,
    /// The names at which a task is having its turn.
    turns: RefCell<BTreeSet<String>>,
    /// The keys of the journal's records that a running command holds.
    held_records: RefCell<BTreeSet<String>>,
    programs: program::Counts,
    pulls: forge::Cache,
    set_ups: launch::SetUps,
    watches: rows::Watches,
    inboxes: Inboxes,
}

impl AsyncPlugin for Worktrees {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&'static self) -> Result {
        task::spawn(recover::at_start());
        self.on_grants_changed().await
    }

    async fn on_grants_changed(&self) -> Result {
        review::offer();
        rows::refresh_all()
    }
}

impl AsyncCommandHandler for Worktrees {
    async fn on_run(&self, invocation: Invocation, from: Caller) -> Result {
        // If the caller goes, a command must still finish or undo what it has begun.
        task::uncancelled(cli::serve(invocation, from)).await
    }
}

impl AsyncEventHandler for Worktrees {
    async fn on_agent_changed(&self, pane: PaneId, _: Option<&str>, _: Option<State>) -> Result {
        rows::refresh_around(pane)
    }

    async fn on_command_finished(&self, pane: PaneId, _: Option<i32>) -> Result {
        rows::refresh_around(pane)
    }

    async fn on_pane_focused(&self, pane: PaneId) -> Result {
        rows::refresh_around(pane)
    }

    async fn on_pane_exited(&self, pane: PaneId, exit_code: i32) -> Result {
        self.set_ups.note_ending(pane, Some(exit_code));
        Ok(())
    }

    async fn on_pane_closed(&self, pane: PaneId) -> Result {
        self.set_ups.note_ending(pane, None);
        rows::note_closed(pane);
        Ok(())
    }

    async fn on_lagged(&self, _: u64) -> Result {
        rows::refresh_all()
    }
}

impl AsyncUiHandler for Worktrees {
    async fn on_action(&'static self, _: &str, person: Caller) -> Result {
        review::open(person, &self.inboxes).await
    }

    async fn on_key(&self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        self.inboxes.deliver(pane, Input::Key { name: key.into(), text: text.map(String::from) });
        Ok(())
    }

    async fn on_paste(&self, pane: PaneId, text: &str) -> Result {
        self.inboxes.deliver(pane, Input::Paste(text.into()));
        Ok(())
    }

    async fn on_resize(&self, pane: PaneId, _: u16, _: u16) -> Result {
        self.inboxes.deliver(pane, Input::Resized);
        Ok(())
    }

    async fn on_close(&self, pane: PaneId) -> Result {
        self.inboxes.close(pane);
        Ok(())
    }
}

lockpane_sdk::export!(async Worktrees: AsyncCommandHandler, AsyncEventHandler, AsyncUiHandler);
