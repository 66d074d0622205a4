//! The keys that plugins hear with no prefix. A grant names each one, which bounds their number.

use lockpane_system::config::KeysConfig;
use lockpane_term::input::Chord;

use super::Binding;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirectKey {
    pub plugin: String,
    pub key: Chord,
    /// The plugin is told of the key in its own spelling.
    pub spelling: String,
    /// The name in the plugin's grant that covers the key.
    pub granted_as: String,
}

/// Of two plugins that ask for one key, the earlier has it.
#[derive(Default)]
pub(crate) struct DirectKeys(pub Vec<DirectKey>);

impl DirectKeys {
    pub fn bind(&mut self, wanted: DirectKey, keys: &KeysConfig) -> Binding {
        let (key, plugin) = (wanted.key, wanted.plugin.clone());
        match self.0.iter_mut().find(|old| old.key == key && old.plugin == plugin) {
            Some(old) => *old = wanted,
            None => self.0.push(wanted),
        }
        let persons = keys.direct.0.iter().find(|(bound, _)| *bound == key).map(|(_, action)| action.to_string());
        let first = self.0.iter().find(|bound| bound.key == key).filter(|first| first.plugin != plugin);
        let holder = (key == keys.prefix).then(|| "prefix".to_owned()).or(persons);
        holder.or(first.map(|first| format!("plugin:{}", first.plugin))).map_or(Binding::Bound, Binding::Taken)
    }

    /// Removes those of one plugin's keys that `keep` rejects.
    pub fn retain(&mut self, plugin: &str, keep: impl Fn(&DirectKey) -> bool) {
        self.0.retain(|bound| bound.plugin != plugin || keep(bound));
    }
}
