//! Names of the form `listed:PLUGIN/KEY`, which stand for what the person has written in that plugin's config files.
//!
//! Invariant: each value becomes a plain name that could have been granted by itself, and any other is left out.

use std::path::PathBuf;

use lockpane_base::text::is_plain_name;
use lockpane_gate::{Capability, Grant};

use super::scope::check_name;

const LISTED: &str = "listed:";

/// This keeps each check of a grant quick.
const MAX_EXPANDED_NAMES: usize = 512;

/// The parts of such a name.
pub(crate) struct Listed<'a> {
    /// Such as `write:`. It is put before each value.
    pub prefix: &'a str,
    pub plugin: &'a str,
    pub key: &'a str,
}

pub(crate) fn parse(capability: Capability, name: &str) -> Option<Listed<'_>> {
    let (prefix, rest) = name.split_once(LISTED)?;
    let prefixes: &[&str] = match capability {
        Capability::Files => &["", "write:"],
        Capability::Launchers | Capability::Process => &["", "env:"],
        Capability::Status => &["resume:"],
        _ => &[],
    };
    let (plugin, key) = rest.split_once('/')?;
    let fits = prefixes.contains(&prefix) && is_plain_name(plugin) && key.split('.').all(is_plain_name);
    fits.then_some(Listed { prefix, plugin, key })
}

/// `files_of` gives a plugin's config files.
pub fn expand(mut grants: Vec<Grant>, files_of: impl Fn(&str) -> Vec<(PathBuf, String)>) -> Vec<Grant> {
    for Grant { capability, scope, .. } in &mut grants {
        for name in std::mem::take(&mut scope.names) {
            let Some(Listed { prefix, plugin, key }) = parse(*capability, &name) else {
                scope.names.push(name);
                continue;
            };
            let (key, mut values) = (Vec::from_iter(key.split('.')), Vec::new());
            for table in files_of(plugin).iter().filter_map(|(_, text)| text.parse::<toml::Table>().ok()) {
                gather(&table.into(), &key, &mut values);
            }
            // A colon would let a value choose a prefix of its own.
            let names = values.iter().filter(|value| !value.contains(':')).map(|value| format!("{prefix}{value}"));
            scope.names.extend(names.filter(|name| check_name(*capability, name).is_ok()).take(MAX_EXPANDED_NAMES));
        }
    }
    grants
}

fn gather(value: &toml::Value, key: &[&str], found: &mut Vec<String>) {
    match (value, key) {
        (toml::Value::Array(items), _) => items.iter().for_each(|item| gather(item, key, found)),
        (toml::Value::String(text), []) => found.push(text.clone()),
        (_, [first, rest @ ..]) => value.get(first).into_iter().for_each(|inner| gather(inner, rest, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use lockpane_gate::{Mode, Scope};

    use super::*;

    #[test]
    fn each_value_becomes_a_name_unless_it_could_not_be_granted() {
        let names = ["~/own", "write:listed:p/a.path", "listed:other/a.path"].map(String::from).into();
        let grant = Grant { capability: Capability::Files, scope: Scope { panes: None, names }, mode: Mode::Always };
        let texts = ["[[a]]\npath = ['~/one', '$X/two', '../up', 'config:key', 7]\n[[a]]\npath = '/three'", "not TOML"];
        let files_of =
            |plugin: &str| texts.iter().filter(|_| plugin == "p").map(|&it| ("f".into(), it.into())).collect();
        let expected = ["~/own", "write:~/one", "write:$X/two", "write:/three"];
        assert_eq!(expand(vec![grant], files_of)[0].scope.names, expected);
    }
}
