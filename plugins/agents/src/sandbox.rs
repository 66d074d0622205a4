//! Works out what a confined agent is given: its own secrets, and the way to its model.
//!
//! Invariant: an address comes from the person's own settings, and never from a project's.

use lockpane_catalog::{AddressSetting, Sandbox};
use lockpane_sdk::launchers;
use lockpane_sdk::pane_control::Allowances;
use serde_json::Value;

use crate::settings;

pub fn add_needs(sandbox: &Sandbox, allowances: &mut Allowances) {
    // Whatever cannot be read here costs the person one question, when the agent first uses that address.
    let in_variables = sandbox.address_variables.iter().filter_map(|name| launchers::session_variable(name).ok()?);
    let addresses = in_variables.chain(sandbox.address.iter().filter_map(in_settings).flatten());
    allowances.allow.extend(addresses.filter_map(|address| origin(&address)));
    allowances.usual_hosts.extend(sandbox.hosts.clone());
    allowances.variables.extend(sandbox.secrets.clone());
}

fn in_settings(AddressSetting { path, keys }: &AddressSetting) -> Option<Vec<String>> {
    let path = path.choose(None).ok()?;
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
