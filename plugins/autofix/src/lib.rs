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

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use lockpane_sdk::commands::Invocation;
use lockpane_sdk::status::State;
use lockpane_sdk::task::Task;
use lockpane_sdk::ui::Action;
use lockpane_sdk::{
    AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncUiHandler, Caller, Capability, PaneId, Result,
};

use search::Search;
use settings::Settings;

const ACTION: &str = "fix";

#[derive(Default)]
struct Autofix {
    settings: Cell<Settings>,
    /// The words for each pane whose last command failed, whether or not they are shown.
    failed: RefCell<BTreeMap<PaneId, String>>,
    searches: RefCell<BTreeMap<PaneId, (Rc<Search>, Task)>>,
}

impl AsyncPlugin for Autofix {
    fn start() -> Self {
        Self { settings: Settings::default().reloaded().into(), ..Self::default() }
    }

    async fn run(&'static self) -> Result {
        self.on_grants_changed().await
    }

    async fn on_config_changed(&self) -> Result {
        self.settings.update(Settings::reloaded);
        self.follow_settings();
        Ok(())
    }

    async fn on_grants_changed(&self) -> Result {
        if lockpane_sdk::is_granted(Capability::Ui) {
            Action::new(ACTION, "Suggest a fix for the command that failed").with_key("E").offer();
        }
        Ok(())
    }
}

impl AsyncEventHandler for Autofix {
    async fn on_command_finished(&'static self, pane: PaneId, exit_code: Option<i32>) -> Result {
        self.note_finish(pane, exit_code)
    }

    async fn on_command_started(&'static self, pane: PaneId) -> Result {
        self.on_pane_closed(pane).await
    }

    async fn on_agent_changed(&self, pane: PaneId, agent: Option<&str>, _: Option<State>) -> Result {
        agent.inspect(|_| self.forget(pane));
        Ok(())
    }

    async fn on_pane_exited(&'static self, pane: PaneId, _: i32) -> Result {
        self.on_pane_closed(pane).await
    }

    async fn on_pane_closed(&self, pane: PaneId) -> Result {
        self.forget(pane);
        Ok(())
    }

    async fn on_lagged(&self, _: u64) -> Result {
        self.forget_all();
        Ok(())
    }
}

impl AsyncUiHandler for Autofix {
    async fn on_action(&'static self, _: &str, person: Caller) -> Result {
        if let Some(pane) = person.pane() {
            self.search(pane, Some(person));
        }
        Ok(())
    }
}

impl AsyncCommandHandler for Autofix {
    async fn on_run(&self, invocation: Invocation, from: Caller) -> Result {
        cli::serve(invocation, from).await
    }
}

lockpane_sdk::export!(async Autofix: AsyncEventHandler, AsyncUiHandler, AsyncCommandHandler);
