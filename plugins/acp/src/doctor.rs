//! This plugin's lines in `lockpane doctor`. Nothing is started.

use lockpane_sdk::commands::{self, RunId};
use lockpane_sdk::{Error, Result};
use serde_json::json;

use crate::agent::catalog;
use crate::settings;

pub fn report(run: RunId) -> Result {
    let is_wanted = settings::current().is_ok_and(|settings| settings.agent.is_some());
    let (status, detail) = match catalog::choose(None) {
        Ok(agent) => ("ok", format!("asks {} through `{}`", agent.title(), agent.command[0])),
        Err(Error::NotFound(_)) if !is_wanted => {
            ("ok", "no ACP agent is installed; `lockpane ask` says how to get one".into())
        }
        Err(error @ Error::Denied(_)) => ("warning", error.to_string()),
        Err(error) => ("problem", error.to_string()),
    };
    commands::println(run, json!([{ "area": "agents", "name": "acp", "status": status, "detail": detail }]))
}
