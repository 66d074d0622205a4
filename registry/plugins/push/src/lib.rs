//! Sends one message when an agent has been left waiting, so that you can walk away from it.
//!
//! Invariant: a message holds the agent's name, its state and its folder's name, and nothing from its screen.

use std::collections::HashMap;
use std::time::Duration;

use lockpane_sdk::http::{self, Request};
use lockpane_sdk::status::State;
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::{EventHandler, PaneId, Plugin, Result, config, set_problem, workspace};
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
    waiting: HashMap<PaneId, Task>,
}

impl Push {
    fn configure(&mut self) {
        let Some(settings) = config::load() else { return };
        self.settings = settings;
        if self.settings.url.is_empty() {
            set_problem(Some("set `url` under [plugins.push] in config.toml to an ntfy topic or a webhook"));
        }
    }

    fn message(&self, pane: PaneId) -> Result<Option<Request>> {
        // The pane may have closed, or lost its agent.
        let Ok(info) = workspace::get_pane(pane) else { return Ok(None) };
        let Some((agent, state)) = info.agent.zip(info.state) else { return Ok(None) };
        let folder = info.cwd.rsplit('/').next().unwrap_or_default();
        let text = format!("{agent} in {folder} (pane {pane}): {}", state.name().replace('-', " "));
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
        Ok(Some(request))
    }
}

async fn send(request: Request) -> Result {
    let problem = match http::send(&request).await.map(|response| response.status) {
        Ok(200..300) => None,
        Ok(status) => Some(format!("the server answered {status}; check `url` and `token`")),
        Err(error) => Some(format!("cannot send: {error}")),
    };
    set_problem(problem.as_deref());
    Ok(())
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
}

impl EventHandler for Push {
    fn on_agent_changed(&mut self, pane: PaneId, _: Option<&str>, state: Option<State>) -> Result {
        self.waiting.remove(&pane);
        let Settings { url, states, after_seconds, .. } = &self.settings;
        if !url.is_empty() && state.is_some_and(|state| states.contains(&state)) {
            let delay = Duration::from_secs((*after_seconds).into());
            let waiting = Task::spawn(async move {
                task::sleep(delay).await?;
                Self::with(|push| push.message(pane))?.into_iter().for_each(|request| task::spawn(send(request)));
                Ok(())
            });
            self.waiting.insert(pane, waiting);
        }
        Ok(())
    }
}

lockpane_sdk::export!(Push: EventHandler);
