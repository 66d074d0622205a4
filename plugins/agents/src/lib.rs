//! Starts coding agents, and puts their own tool calls before the gate. See `docs/hooks.md`.

mod catalog;
mod doctor;
mod hook;
mod integrate;
mod spawn;
mod wiring;

use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::{Caller, CommandHandler, EventHandler, PaneId, Plugin, Result, Ticket, config};
use serde::Deserialize;

const WRONG_USAGE: u8 = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    queue_prompts: Option<bool>,
}

/// Each part ignores the runs and tickets that are not its own.
#[derive(Default)]
struct Agents {
    hooks: hook::Hooks,
    spawns: spawn::Spawns,
    integrations: integrate::Integrations,
}

impl Plugin for Agents {
    fn start() -> Self {
        let mut agents = Self::default();
        agents.hooks.queues_prompts = config::load().and_then(|it: Settings| it.queue_prompts).unwrap_or(true);
        agents
    }

    fn on_config_changed(&mut self) -> Result {
        if let Some(Settings { queue_prompts }) = config::load() {
            self.hooks.queues_prompts = queue_prompts.unwrap_or(true);
        }
        Ok(())
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        self.hooks.on_outcome(ticket, &outcome)?;
        self.spawns.on_outcome(ticket, &outcome)?;
        self.integrations.on_outcome(ticket, &outcome)
    }
}

impl CommandHandler for Agents {
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
        match invocation.name.as_str() {
            "doctor" => doctor::report(invocation.run),
            "spawn" => self.spawns.begin(invocation, &from),
            "integrate" => self.integrations.begin(invocation, &from),
            _ => self.hooks.begin(invocation, from),
        }
    }

    fn on_stdin(&mut self, run: RunId, bytes: Option<&[u8]>) -> Result {
        self.hooks.on_stdin(run, bytes)?;
        self.integrations.on_stdin(run, bytes)
    }

    fn on_cancel(&mut self, run: RunId) -> Result {
        self.hooks.on_cancel(run);
        self.spawns.on_cancel(run);
        self.integrations.on_cancel(run);
        Ok(())
    }
}

impl EventHandler for Agents {
    fn on_custom(&mut self, name: &str, data: &str, _: Option<PaneId>, _: Caller) -> Result {
        if name == "agents.plan" { spawn::answer_plan(data) } else { Ok(()) }
    }

    fn on_pane_focused(&mut self, pane: PaneId) -> Result {
        self.hooks.on_focused(pane);
        Ok(())
    }

    fn on_agent_changed(&mut self, pane: PaneId, _: Option<&str>, state: Option<&str>) -> Result {
        self.hooks.on_state(pane, state);
        Ok(())
    }
}

lockpane_sdk::export!(Agents: CommandHandler, EventHandler);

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
