//! Saves the project before each agent acts, and takes its changes back. See `docs/undo.md`.
//!
//! The host's checkpoints are the only state. Each carries a [`note::Note`] of what was happening, from which
//! [`timeline`] works out whose each change was. So nothing is lost with a restart, and sessions see each other's work.

mod cli;
mod diff;
mod lasting;
mod losses;
mod note;
mod pane;
mod plan;
mod recorder;
mod selection;
mod timeline;
mod words;

use lockpane_sdk::commands::Invocation;
use lockpane_sdk::snapshots::ToolCall;
use lockpane_sdk::status::State;
use lockpane_sdk::tui::{Inboxes, Input};
use lockpane_sdk::{AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncServiceHandler, AsyncSnapshotHandler};
use lockpane_sdk::{AsyncUiHandler, Caller, PaneId, Result};
use serde_json::Value;

use recorder::Recorder;

#[derive(Default)]
struct Undo {
    recorder: Recorder,
    inboxes: Inboxes,
}

impl AsyncPlugin for Undo {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&'static self) -> Result {
        self.on_grants_changed().await
    }

    async fn on_grants_changed(&self) -> Result {
        pane::offer();
        Ok(())
    }
}

impl AsyncSnapshotHandler for Undo {
    async fn on_before_call(&'static self, call: ToolCall) -> Result {
        self.recorder.before_call(call).await
    }
}

impl AsyncServiceHandler for Undo {
    async fn on_call(&'static self, _: &str, request: Value, _: Caller) -> Result<Value> {
        self.recorder.follow(serde_json::from_value(request)?).await.map(|()| Value::Null)
    }
}

impl AsyncEventHandler for Undo {
    async fn on_agent_changed(&'static self, pane: PaneId, agent: Option<&str>, state: Option<State>) -> Result {
        self.recorder.follow_state(pane, agent.zip(state)).await
    }

    async fn on_pane_closed(&'static self, pane: PaneId) -> Result {
        self.recorder.forget_pane(pane).await
    }
}

impl AsyncCommandHandler for Undo {
    async fn on_run(&'static self, invocation: Invocation, from: Caller) -> Result {
        cli::serve(invocation, from).await
    }
}

impl AsyncUiHandler for Undo {
    async fn on_action(&'static self, _: &str, person: Caller) -> Result {
        pane::open(person, &self.inboxes).await
    }

    async fn on_key(&self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        self.inboxes.deliver(pane, Input::Key { name: key.into(), text: text.map(String::from) });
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

lockpane_sdk::export!(
    async Undo: AsyncSnapshotHandler, AsyncServiceHandler, AsyncEventHandler, AsyncCommandHandler, AsyncUiHandler
);
