//! The checks that `lockpane doctor` shows for agents and their hooks. The host looks for each `program`.

use lockpane_sdk::commands::RunId;
use lockpane_sdk::{Capability, Result, is_granted};
use serde_json::{Value, json};

use crate::finish;
use crate::integrate::{self, Places};
use crate::wiring::Hooked;

pub fn report(run: RunId) -> Result {
    let installed = Hooked::all().map(|it| Ok(check("agents", it, "ok", &format!("{}, at {{path}}", it.title), None)));
    let checks = installed.chain(Hooked::all().map(|agent| Places::of(agent, Some(run)).map(hooks)));
    finish(run, json!(checks.collect::<Result<Vec<_>>>()?))
}

fn hooks(places: Places) -> Value {
    let (agent, integrate) = (places.agent, format!("run `lockpane integrate {}`", places.agent.name));
    let (status, detail, advice) = match integrate::status(&places) {
        ("installed", detail) => ("ok", detail, None),
        ("outdated", _) => ("warning", "they are another version's, or incomplete".into(), Some(integrate)),
        ("not-installed", _) if !integrate::takes_launch_hooks(agent) => {
            ("warning", "not installed, so it is never gated".into(), Some(integrate))
        }
        ("not-installed", detail) if is_granted(Capability::Launchers) => ("ok", detail, None),
        ("not-installed", detail) => {
            ("warning", detail, Some(format!("to gate it when you start it by hand, {integrate}")))
        }
        ("silenced", detail) => {
            ("problem", format!("{detail}, so it is not gated"), Some("take that out of the file".into()))
        }
        (_, detail) => ("problem", detail, Some(format!("mend the file, and {integrate}"))),
    };
    check("hooks", agent, status, &detail, advice)
}

fn check(area: &str, Hooked { name, agent, .. }: Hooked, status: &str, detail: &str, advice: Option<String>) -> Value {
    json!({ "area": area, "name": name, "status": status, "detail": detail, "advice": advice, "program": agent.program() })
}
