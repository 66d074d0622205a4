//! Works out what a confined agent is given: its own secrets and state, and the way to its model.
//!
//! Invariant: an address comes from the person's own settings, and never from a project's.

use std::collections::BTreeSet;

use lockpane_catalog::{AddressSetting, Agent, Paths, shared};
use lockpane_sdk::pane_control::{Allowances, StateFolder};
use lockpane_sdk::{Error, Result, launchers, services};
use serde_json::{Value, json};

use crate::settings;

/// `run` is the start of a wrapped program, whose variables then count in place of the session's.
pub fn add_needs(agent: &Agent, allowances: &mut Allowances, run: Option<u64>) {
    let sandbox = &agent.sandbox;
    // Whatever cannot be read here costs the person one question, when the agent first uses that address.
    let variable =
        |name: &String| run.map_or_else(|| launchers::session_variable(name), |run| launchers::variable(run, name));
    let in_variables = sandbox.address_variables.iter().filter_map(|name| variable(name).ok()?);
    let addresses = in_variables.chain(sandbox.address.iter().filter_map(|it| in_settings(it, run)).flatten());
    allowances.allow.extend(addresses.filter_map(|address| origin(&address)));
    allowances.usual_hosts.extend(sandbox.hosts.clone());
    allowances.variables.extend(sandbox.secrets.clone());
    allowances.settings.extend(sandbox.settings.clone());
    let others = shared::current().agents().flat_map(|other| &other.sandbox.settings);
    allowances.other_settings.extend(BTreeSet::from_iter(others.filter(|it| !sandbox.settings.contains(it)).cloned()));
    let kept = |paths: &Paths| StateFolder { path: paths.all().into(), is_kept: true, ..StateFolder::default() };
    allowances.state.extend(sandbox.state.iter().cloned().map(|folder| StateFolder {
        path: folder.path.all().into(),
        is_kept: folder.kept,
        settings: folder.settings,
        copied: folder.copied,
        sign_in: folder.sign_in,
        shared: folder.shared,
    }));
    // Its conversations are then kept within the real folder of them, where other plugins may look.
    let records = agent.records.iter().filter(|_| !sandbox.state.is_empty()).map(|records| kept(&records.folder));
    let records: Vec<_> = records.filter(|records| allowances.state.iter().all(|it| it.path != records.path)).collect();
    allowances.state.extend(records);
}

/// The sandbox does not protect the project, so nothing may run unattended unless that can be put back.
pub async fn require_undo() -> Result {
    match services::call::<Value>("undo.follow", &json!({ "moment": "start", "agent": "", "pane": null })).await {
        Err(Error::NotFound(_) | Error::Denied(_)) => {
            Err(Error::Failed("an unattended agent needs undo, which is off; run `lockpane plugin enable undo`".into()))
        }
        answered => answered.map(drop),
    }
}

fn in_settings(AddressSetting { path, keys }: &AddressSetting, run: Option<u64>) -> Option<Vec<String>> {
    let path = path.choose(run).ok()?;
    let settings = settings::parse(&path, &settings::read(&path).ok()??)?;
    Some(keys.iter().flat_map(|key| values_at(&settings, key)).filter_map(Value::as_str).map(String::from).collect())
}

fn values_at<'a>(settings: &'a Value, key: &str) -> Vec<&'a Value> {
    key.split('.').fold(vec![settings], |found, part| {
        let beneath = found.into_iter().flat_map(|value| match (part, value) {
            ("*", Value::Object(table)) => table.values().collect(),
            ("*", Value::Array(items)) => items.iter().collect(),
            _ => Vec::from_iter(value.get(part)),
        });
        beneath.collect()
    })
}

/// Leaves out a login and a path, which may be secret. An address that is a template has no origin.
fn origin(address: &str) -> Option<String> {
    let (scheme, rest) = address.trim().split_once("://")?;
    let place = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let is_plain = !place.is_empty() && place.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
    let port = place.rsplit_once(':').filter(|_| !place.ends_with(']'));
    let is_plain =
        is_plain && port.is_none_or(|(host, port)| !host.is_empty() && matches!(port.parse::<u16>(), Ok(1..)));
    (is_plain && ["http", "https"].contains(&&*scheme.to_lowercase())).then(|| format!("{scheme}://{place}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_origins_of_real_addresses_are_taken() {
        let urls = [
            "https://me:x@a.test:8443/key?b",
            " http://[::1]:9/v1",
            "{env:URL}",
            "https://${HOST}/v1",
            "unix:///s",
            "http://localhost:PORT",
        ];
        let settings = json!({ "providers": { "one": urls.map(|url| json!({ "url": url })), "two": 2 } });
        let found = values_at(&settings, "providers.*.*.url").into_iter().filter_map(|url| origin(url.as_str()?));
        assert_eq!(Vec::from_iter(found), ["https://a.test:8443", "http://[::1]:9"]);
    }
}
