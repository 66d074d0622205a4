//! The checks that `lockpane doctor` shows for agents and their hooks. The host looks for each `program`.

use lockpane_sdk::commands::RunId;
use lockpane_sdk::{Capability, Result, is_granted};
use serde_json::{Value, json};

use crate::catalog::{AGENTS, Agent, Wiring};
use crate::{finish, integrate};

pub fn report(run: RunId) -> Result {
    let installed =
        AGENTS.iter().map(|agent| check("agents", agent, "ok", &format!("{}, at {{path}}", agent.title), None));
    finish(run, json!(installed.chain(AGENTS.iter().map(hooks)).collect::<Vec<_>>()))
}

fn hooks(agent: &Agent) -> Value {
    let integrate = format!("run `lockpane integrate {}`", agent.name);
    let (status, detail, advice) = match integrate::status(agent) {
        ("installed", detail) => ("ok", detail, None),
        ("outdated", _) => ("warning", "they are another version's, or incomplete".into(), Some(integrate)),
        ("not-installed", _) if matches!(agent.wiring, Wiring::Impossible) => {
            ("warning", "not installed, so it is never gated".into(), Some(integrate))
        }
        ("not-installed", detail) if is_granted(Capability::Launchers) => ("ok", detail, None),
        ("not-installed", detail) => {
            ("warning", detail, Some(format!("to gate it when you start it by hand, {integrate}")))
        }
        ("silenced", detail) => {
            ("problem", format!("{detail}, so it is not gated"), Some("remove that setting".into()))
        }
        (_, detail) => ("problem", detail, Some(format!("mend the file, and {integrate}"))),
    };
    check("hooks", agent, status, &detail, advice)
}

fn check(area: &str, Agent { name, .. }: &Agent, status: &str, detail: &str, advice: Option<String>) -> Value {
    json!({ "area": area, "name": name, "status": status, "detail": detail, "advice": advice, "program": name })
}
