//! The subcommands that enabled plugins offer, read without a session.

use super::library::Index;
use lockpane_base::error::Result;
use lockpane_gate::{Capability, Privilege};
use lockpane_system::config::Paths;

pub struct PluginSubcommand {
    /// Lower-case letters, digits and `-`.
    pub name: String,
    pub plugin: String,
    pub help: String,
}

pub fn served_commands(paths: &Paths) -> Result<Vec<PluginSubcommand>> {
    let mut all = Vec::new();
    for entry in Index::load(paths)?.entries(paths)?.iter().filter(|entry| entry.enabled) {
        let Some(request) = entry.manifest.requests.get(&Capability::Commands) else { continue };
        // A name with an option, such as `build --remote`, extends another plugin's command.
        let is_word = |name: &&str| !name.contains(' ');
        let names = request.scope.names.iter().map(|name| Privilege::Unasked.strip(name));
        all.extend(names.filter(is_word).map(|name| PluginSubcommand {
            name: name.into(),
            plugin: entry.name().into(),
            help: entry.manifest.help.get(name).unwrap_or(&request.reason).clone(),
        }));
    }
    Ok(all)
}
