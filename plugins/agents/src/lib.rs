//! Starts coding agents, and puts their own tool calls before the gate. See `docs/hooks.md`.

mod catalog;
mod doctor;
mod hook;
mod integrate;
mod launch;
mod spawn;
mod wiring;

use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::status::State;
use lockpane_sdk::{
    AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncServiceHandler, Caller, PaneId, Result, config, launchers,
};
use serde::Deserialize;
use serde_json::Value;

const WRONG_USAGE: u8 = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    queue_prompts: Option<bool>,
}

struct Agents(hook::Hooks);

impl Agents {
    fn configure(&self) {
        if let Some(Settings { queue_prompts }) = config::load() {
            self.0.leaves_prompts.set(queue_prompts == Some(false));
        }
    }
}

impl AsyncPlugin for Agents {
    fn start() -> Self {
        let agents = Self(hook::Hooks::default());
        agents.configure();
        agents
    }

    async fn on_config_changed(&self) -> Result {
        self.configure();
        Ok(())
    }
}

impl AsyncCommandHandler for Agents {
    async fn on_run(&self, invocation: Invocation, from: Caller) -> Result {
        if let Some(program) = launchers::program(&invocation) {
            return launch::serve(program, &invocation).await;
        }
        match invocation.name.as_str() {
            "doctor" => doctor::report(invocation.run),
            "spawn" => spawn::serve(invocation, &from).await,
            "integrate" => integrate::serve(invocation, &from).await,
            _ => self.0.serve(invocation, from).await,
        }
    }
}

impl AsyncServiceHandler for Agents {
    async fn on_call(&self, _: &str, request: Value, _: Caller) -> Result<Value> {
        spawn::answer_plan(request)
    }
}

impl AsyncEventHandler for Agents {
    async fn on_pane_focused(&self, pane: PaneId) -> Result {
        self.0.on_focused(pane);
        Ok(())
    }

    async fn on_agent_changed(&self, pane: PaneId, _: Option<&str>, state: Option<State>) -> Result {
        self.0.on_state(pane, state);
        Ok(())
    }
}

lockpane_sdk::export!(async Agents: AsyncCommandHandler, AsyncEventHandler, AsyncServiceHandler);

/// Ends a run with its last words.
fn finish(run: RunId, output: impl std::fmt::Display) -> Result {
    commands::println(run, output)?;
    commands::exit(run, 0)
}

/// Tells the caller something apart from the command's output.
fn remark(run: RunId, text: &str) -> Result {
    commands::write_stderr(run, format!("{text}\n").as_bytes())
}

fn misused(run: RunId, mistake: &str, subcommand: &str) -> Result {
    remark(run, &format!("error: {mistake}; see `lockpane {subcommand} --help`"))?;
    commands::exit(run, WRONG_USAGE)
}
