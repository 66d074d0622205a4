//! Starts coding agents, and puts their own tool calls before the gate. See `docs/hooks.md`.

mod doctor;
mod hook;
mod integrate;
mod launch;
mod offer;
mod sandbox;
mod settings;
mod spawn;
mod wiring;

use std::cell::Cell;

use lockpane_catalog::Mode;
use lockpane_catalog::shared::{self, Files};
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::status::State;
use lockpane_sdk::{
    AsyncCommandHandler, AsyncEventHandler, AsyncPlugin, AsyncServiceHandler, Caller, PaneId, Result, config, events,
    launchers, workspace,
};
use serde::Deserialize;
use serde_json::Value;

use wiring::Hooked;

const WRONG_USAGE: u8 = 2;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    queue_prompts: Option<bool>,
    #[serde(default)]
    confine: bool,
}

#[derive(Default)]
struct Agents {
    hooks: hook::Hooks,
    offers: offer::Offers,
    /// Every agent is confined, however it is started.
    confines_all: Cell<bool>,
}

impl Agents {
    fn configure(&self) {
        let mut problems = Files::here(None).adopt();
        problems.iter_mut().for_each(|problem| problem.push_str(". Ignored until it is mended."));
        match config::get() {
            Ok(Settings { queue_prompts, confine }) => {
                self.hooks.leaves_prompts.set(queue_prompts == Some(false));
                self.confines_all.set(confine);
            }
            Err(mistake) => {
                // A slip elsewhere in the table must not let agents out.
                let asked = config::get::<Value>().ok().and_then(|table| table.get("confine").cloned());
                self.confines_all.update(|was| was || asked.is_some_and(|asked| asked != false));
                problems.push(mistake.to_string());
            }
        }
        lockpane_sdk::set_problem(Some(problems.join(" ")).filter(|it| !it.is_empty()).as_deref());
    }

    fn least_mode(&self) -> Mode {
        if self.confines_all.get() { Mode::Confined } else { Mode::Plain }
    }

    async fn launch(&'static self, program: &str, invocation: &Invocation, pane: Option<PaneId>) -> Result {
        let mode = match pane.and_then(|pane| workspace::get_pane(pane).ok()).filter(|pane| pane.confined) {
            Some(pane) if workspace::is_unattended(pane.id) == Ok(true) => Mode::Unattended,
            Some(_) => Mode::Confined,
            None if matches!(launchers::variable(invocation.run, "LOCKPANE_MUST_CONFINE"), Ok(Some(_))) => {
                Mode::Confined
            }
            None => self.least_mode(),
        };
        if let Some((launch, pane)) = launch::serve(program, invocation, mode).await?.zip(pane) {
            self.offers.note_launch(pane, launch.needs_install.then_some(launch.places));
        }
        commands::exit(invocation.run, 0)
    }
}

impl AsyncPlugin for Agents {
    fn start() -> Self {
        let agents = Self::default();
        agents.configure();
        agents
    }

    /// The others may have asked while there was nobody to answer.
    async fn run(&self) -> Result {
        if Files::here(None) == Files::default() { Ok(()) } else { events::emit(shared::SERVICE, &(), None) }
    }

    async fn on_config_changed(&self) -> Result {
        let before: Vec<_> = shared::current().agents().collect();
        self.configure();
        if shared::current().agents().eq(before) { Ok(()) } else { events::emit(shared::SERVICE, &(), None) }
    }
}

impl AsyncCommandHandler for Agents {
    async fn on_run(&'static self, invocation: Invocation, from: Caller) -> Result {
        if let Some(program) = launchers::program(&invocation) {
            return self.launch(program, &invocation, from.runs_in()).await;
        }
        match invocation.name.as_str() {
            "doctor" => doctor::report(invocation.run),
            "spawn" => spawn::serve(invocation, &from, self.least_mode()).await,
            "integrate" => integrate::serve(invocation, &from, &self.offers).await,
            _ => self.hooks.serve(invocation, from, &self.offers).await,
        }
    }
}

impl AsyncServiceHandler for Agents {
    async fn on_call(&self, service: &str, request: Value, _: Caller) -> Result<Value> {
        match service {
            shared::SERVICE => Ok(serde_json::to_value(Files::here(Some(serde_json::from_value(request)?)))?),
            _ => spawn::answer_plan(request, self.least_mode()).await,
        }
    }
}

impl AsyncEventHandler for Agents {
    async fn on_pane_focused(&self, pane: PaneId) -> Result {
        self.hooks.on_focused(pane);
        Ok(())
    }

    async fn on_agent_changed(&'static self, pane: PaneId, agent: Option<&str>, state: Option<State>) -> Result {
        self.hooks.on_state(pane, state);
        match agent.map(Hooked::find) {
            Some(Some(agent)) => self.offers.note_agent(pane, agent),
            _ => self.offers.forget(pane),
        }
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
