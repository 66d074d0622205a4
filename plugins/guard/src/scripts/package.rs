//! Finds what a script in `package.json` runs.

use serde_json::Value;

/// The commands of these scripts, each between its `pre` and `post` scripts. `arguments` go after the script's own.
pub fn package_commands(manifest: &str, names: &[&str], arguments: &str) -> Vec<String> {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let script = |name: String| manifest["scripts"][name].as_str().map(str::to_owned);
    let with_hooks = |name: &&str| {
        let own = script(name.to_string())?;
        Some([script(format!("pre{name}")), Some(format!("{own} {arguments}")), script(format!("post{name}"))])
    };
    names.iter().filter_map(with_hooks).flatten().flatten().collect()
}
