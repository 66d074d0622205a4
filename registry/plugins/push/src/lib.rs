//! Sends one message when an agent has been left waiting, so that you can walk away from it.
//!
//! Invariant: a message holds the agent's name, its state and its folder's name, and nothing from its screen.

use std::collections::HashMap;
use std::time::Duration;

use lockpane_sdk::http::{self, Request, Response};
use lockpane_sdk::status::State;
use lockpane_sdk::timer::{self, Timer};
use lockpane_sdk::{EventHandler, PaneId, Plugin, Result, Ticket, config, set_problem, workspace};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    url: String,
    format: Format,
    token: Option<String>,
    /// If you answer within this time, you were there and need no message.
    after_seconds: u32,
    states: Vec<State>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Ntfy,
    #[serde(alias = "webhook")]
    Json,
}

impl Default for Settings {
    fn default() -> Self {
        let states = vec![State::NeedsApproval, State::NeedsInput];
        Self { url: String::new(), format: Format::Ntfy, token: None, after_seconds: 20, states }
    }
}

#[derive(Default)]
struct Push {
    settings: Settings,
    waiting: HashMap<PaneId, Timer>,
}

impl Push {
    fn configure(&mut self) {
        let Some(settings) = config::load() else { return };
        self.settings = settings;
        if self.settings.url.is_empty() {
            set_problem(Some("set `url` under [plugins.push] in config.toml to an ntfy topic or a webhook"));
        }
    }

    fn send(&self, pane: PaneId) -> Result {
        // The pane may have closed, or lost its agent.
        let Ok(info) = workspace::get_pane(pane) else { return Ok(()) };
        let Some((agent, state)) = info.agent.zip(info.state) else { return Ok(()) };
        let folder = info.cwd.rsplit('/').next().unwrap_or_default();
        let text = format!("{agent} in {folder} (pane {pane}): {}", state.replace('-', " "));
        let mut request = Request::new("POST", &self.settings.url);
        if let Some(token) = &self.settings.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = match self.settings.format {
            Format::Ntfy => request.header("title", "lockpane").body(text),
            // Slack and its kin show `text`, and Discord `content`.
            Format::Json => request.json(
                &json!({ "text": text, "content": text, "agent": agent, "state": state, "pane": pane, "folder": folder }),
            )?,
        };
        http::send(&request).map(drop).inspect_err(|error| set_problem(Some(&format!("cannot send: {error}"))))
    }
}

impl Plugin for Push {
    fn start() -> Self {
        let mut push = Self::default();
        push.configure();
        push
    }

    fn on_config_changed(&mut self) -> Result {
        self.configure();
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer) -> Result {
        let due = self.waiting.extract_if(|_, its| *its == timer).next();
        due.map_or(Ok(()), |(pane, _)| self.send(pane))
    }

    fn on_outcome(&mut self, _: Ticket, outcome: Result<String>) -> Result {
        let problem = match outcome.and_then(|text| Response::parse(&text)) {
            Ok(Response { status: 200..300, .. }) => None,
            Ok(Response { status, .. }) => Some(format!("the server answered {status}; check `url` and `token`")),
            Err(error) => Some(format!("cannot send: {error}")),
        };
        set_problem(problem.as_deref());
        Ok(())
    }
}

impl EventHandler for Push {
    fn on_agent_changed(&mut self, pane: PaneId, _: Option<&str>, state: Option<&str>) -> Result {
        self.waiting.remove(&pane).into_iter().for_each(timer::cancel);
        let Settings { url, states, after_seconds, .. } = &self.settings;
        if !url.is_empty() && states.iter().any(|wanted| json!(wanted).as_str() == state) {
            self.waiting.insert(pane, timer::after(Duration::from_secs((*after_seconds).into()))?);
        }
        Ok(())
    }
}

lockpane_sdk::export!(Push: EventHandler);
