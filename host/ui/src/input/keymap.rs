//! The bindings in force: the person's, then the defaults, then the keys that plugins ask for.

use strum::IntoEnumIterator;

use lockpane_session::PluginAction;
use lockpane_system::config::{Action, Command, CopyCommand, KeysConfig};
use lockpane_term::input::Chord;

pub struct Keymap {
    pub prefix: Chord,
    pub unlock: Chord,
    pub prefixed: Table<Action>,
    pub direct: Table<Action>,
    pub copy: Table<CopyCommand>,
}

/// A list of bindings, in which no key appears twice.
pub struct Table<T>(Vec<(Chord, T)>);

impl<T: PartialEq> Table<T> {
    pub fn get(&self, key: Chord) -> Option<&T> {
        self.0.iter().find(|(bound, _)| *bound == key).map(|(_, action)| action)
    }

    /// The person's own keys come first.
    pub fn keys_for(&self, action: &T) -> impl Iterator<Item = Chord> {
        self.0.iter().filter(move |(_, bound)| bound == action).map(|&(key, _)| key)
    }

    pub fn actions(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, action)| action)
    }

    fn offer(&mut self, key: Chord, action: T) {
        if self.get(key).is_none() {
            self.0.push((key, action));
        }
    }
}

impl Keymap {
    pub fn new(config: &KeysConfig, plugins: &[PluginAction]) -> Self {
        let parse = |name: &str| name.parse::<Chord>().expect("default keys are well spelled");
        let (mut prefixed, mut copy) = (Table(Vec::new()), Table(config.copy.0.clone()));
        config.all_prefixed().for_each(|(key, action)| prefixed.offer(key, action));
        for (key, action) in plugins.iter().filter_map(|action| Some((action.key?, action))) {
            prefixed.offer(key, action.to_action());
        }
        for command in CopyCommand::iter() {
            command.default_keys().for_each(|key| copy.offer(parse(key), command));
        }
        Self { prefix: config.prefix, unlock: config.unlock, prefixed, direct: Table(config.direct.0.clone()), copy }
    }

    /// Every way to run an action, as the person would press it.
    pub fn ways_to(&self, action: &Action) -> Vec<String> {
        let prefixed = self.prefixed.keys_for(action).map(|key| format!("{} {key}", self.prefix));
        self.direct.keys_for(action).map(|key| key.to_string()).chain(prefixed).collect()
    }

    pub fn way_to(&self, command: Command) -> Option<String> {
        self.ways_to(&Action::Command(command)).into_iter().next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_default_key_hides_another() {
        let keymap = Keymap::new(&KeysConfig::default(), &[]);
        for command in Command::iter().filter(|&command| command != Command::SendPrefix) {
            let bound = keymap.prefixed.keys_for(&Action::Command(command)).count();
            assert_eq!(bound, command.default_keys().count(), "{command}");
        }
        for command in CopyCommand::iter() {
            assert_eq!(keymap.copy.keys_for(&command).count(), command.default_keys().count(), "{command}");
        }
    }

    #[test]
    fn a_plugin_gets_its_key_only_if_that_is_free() {
        let wanting = |key: &str| PluginAction {
            is_for_agents: false,
            plugin: "p".into(),
            id: key.into(),
            title: key.into(),
            key: key.parse().ok(),
            text: None,
        };
        let keymap = Keymap::new(&KeysConfig::default(), &["d", "C-b", "u"].map(wanting));
        let ways = |id: &str| keymap.ways_to(&Action::Plugin { plugin: "p".into(), id: id.into() });
        assert_eq!([ways("d"), ways("C-b"), ways("u")], [vec![], vec![], vec!["C-b u".to_owned()]]);
    }

    #[test]
    fn the_manual_lists_every_action() {
        let manual = include_str!("../../../../docs/keys.md");
        let names = Command::iter().map(|it| it.to_string()).chain(CopyCommand::iter().map(|it| it.to_string()));
        let missing: Vec<String> = names.filter(|name| !manual.contains(&format!("`{name}`"))).collect();
        assert_eq!(missing, [""; 0]);
    }
}
