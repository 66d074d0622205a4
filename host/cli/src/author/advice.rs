//! Turns a refusal into the lines of `plugin.toml` that would lift it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use lockpane_gate::{Capability, PaneScope};
use lockpane_marketplace::plugins::Manifest;

/// How the gate words a call that a grant does not reach.
static OUTSIDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"denied: (.+) is outside \S+'s ([a-z-]+) grant").expect("it is valid"));

/// How the gate, the sandbox, the package check and each SDK name a capability that is lacking.
static LACKING: LazyLock<Regex> = LazyLock::new(|| {
    let wordings = [r"has no ([a-z-]+) grant", r"takes the `([a-z-]+)` capability", r"\[capabilities\.([a-z-]+)\]"];
    Regex::new(&wordings.join("|")).expect("it is valid")
});

/// Returns what to add to the manifest, or `None` if `message` is not a refusal that the manifest caused.
pub fn for_refusal(manifest: &Manifest, message: &str) -> Option<String> {
    if let Some(found) = OUTSIDE.captures(message) {
        let capability = found[2].parse().ok()?;
        let line = wider_line(manifest, capability, &found[1])?;
        return Some(format!("To allow it, put this under [capabilities.{capability}] in plugin.toml:\n    {line}"));
    }
    let named = LACKING.captures_iter(message).filter_map(|found| found.iter().skip(1).flatten().next());
    let mut capabilities = named.filter_map(|name| name.as_str().parse().ok());
    capabilities.find(|capability| !manifest.requests.contains_key(capability)).map(section)
}

fn wider_line(manifest: &Manifest, capability: Capability, what: &str) -> Option<String> {
    let asked = &manifest.requests.get(&capability)?.scope;
    if what.starts_with("pane ") {
        return (asked.panes != Some(PaneScope::All)).then(scope_line);
    }
    let what = what.trim_matches('`');
    let name = match capability {
        Capability::Files => what.replacen("writing ", "write:", 1).trim_start_matches("reading ").to_owned(),
        Capability::Process => {
            let words = shell_words::split(what).ok()?;
            let is_subcommand = |word: &&String| word.chars().all(|c| c.is_ascii_lowercase());
            shell_words::join(words.first().into_iter().chain(words.get(1).filter(is_subcommand)))
        }
        _ => what.to_owned(),
    };
    let names: Vec<String> = asked.names.iter().chain([&name]).map(|name| json!(name).to_string()).collect();
    (!asked.covers(capability, &name)).then(|| format!("names = [{}]", names.join(", ")))
}

fn scope_line() -> String {
    r#"scope = "all" # or the narrowest that serves: own, invoked, agents, tab, workspace"#.into()
}

fn section(capability: Capability) -> String {
    let lines = [
        Some(format!("[capabilities.{capability}]")),
        capability.is_scoped_by_pane().then(scope_line),
        capability.names_are().map(|what| format!("names = [] # the {what} that it needs")),
        Some(r#"reason = "To ..." # shown to whoever installs it"#.into()),
    ];
    lines
        .into_iter()
        .flatten()
        .fold("To allow it, add this to plugin.toml:".into(), |text, line| text + "\n    " + &line)
}
