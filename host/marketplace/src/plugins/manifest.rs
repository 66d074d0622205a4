//! A plugin's manifest: who it is, and what it asks for and why.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

use super::access::scope;
use lockpane_base::text::{MAX_NAME_CHARS, is_plain_name};
use lockpane_gate::{Capability, PaneScope, SERVE_PREFIX, Scope};
use lockpane_system::config::{FileError, FormatVersion, parse_toml};

const MANIFEST_FORMAT: u32 = 1;

/// A description or reason is shown whole when the person is asked, so it must not push the rest off the screen.
const MAX_SENTENCE_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub name: String,
    pub version: Version,
    pub description: String,
    pub requests: BTreeMap<Capability, Request>,
    /// What `lockpane --help` says of each subcommand.
    pub help: BTreeMap<String, String>,
    /// While no plugin that says this is running, the list of agents explains why it is empty.
    pub detects_agents: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub scope: Scope,
    pub reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default, rename = "format")]
    _format: FormatVersion<MANIFEST_FORMAT>,
    name: Name,
    version: Version,
    #[serde(deserialize_with = "sentence")]
    description: String,
    #[serde(default)]
    capabilities: BTreeMap<String, Spanned<WrittenRequest>>,
    #[serde(default)]
    help: BTreeMap<String, Sentence>,
    #[serde(default, rename = "detects-agents")]
    detects_agents: bool,
}

#[derive(Deserialize)]
struct Sentence(#[serde(deserialize_with = "sentence")] String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRequest {
    scope: Option<PaneScope>,
    #[serde(default)]
    names: Vec<String>,
    #[serde(deserialize_with = "sentence")]
    reason: String,
}

impl Manifest {
    /// Parses a manifest. `file` names it in error messages.
    pub fn parse(text: &str, file: &str) -> Result<Self, FileError> {
        // The format is checked first, because a newer one may have keys that this version would call unknown.
        #[derive(Deserialize)]
        struct Header {
            #[serde(default, rename = "format")]
            _format: FormatVersion<MANIFEST_FORMAT>,
        }
        parse_toml::<Header>(text, file)?;

        let written: Written = parse_toml(text, file)?;
        let requests =
            scope::by_capability(written.capabilities, (file, text, "capabilities"), |capability, asked| {
                let scope = Scope { panes: asked.scope, names: asked.names };
                scope::check(capability, &scope)?;
                if capability == Capability::Services {
                    check_served(&written.name, &scope)?;
                }
                Ok(Request { scope, reason: asked.reason })
            })?;
        let help = written.help.into_iter().map(|(command, Sentence(help))| (command, help)).collect();
        let Written { name: Name(name), version, description, detects_agents, .. } = written;
        Ok(Self { name, version, description, requests, help, detects_agents })
    }
}

/// A caller knows who answers a service only because no plugin can serve under another's name.
fn check_served(Name(plugin): &Name, scope: &Scope) -> Result<(), String> {
    let mut served = scope.names.iter().filter_map(|name| name.strip_prefix(SERVE_PREFIX));
    match served.find(|service| service.split('.').next() != Some(plugin)) {
        Some(service) => Err(format!("{plugin} cannot serve `{service}`; its own services are named `{plugin}.WORD`")),
        None => Ok(()),
    }
}

/// A plugin's name, checked to be safe as a file name and a TOML key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, serde::Serialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if is_plain_name(&name) {
            return Ok(Self(name));
        }
        Err(format!("a plugin's name is up to {MAX_NAME_CHARS} lower-case letters, digits and `-`, a letter first"))
    }
}

fn sentence<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?.split_whitespace().collect::<Vec<_>>().join(" ");
    match text.chars().count() {
        1..=MAX_SENTENCE_CHARS => Ok(text),
        _ => Err(de::Error::custom(format!("give a sentence of 1 to {MAX_SENTENCE_CHARS} characters"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "name = \"notes\"\nversion = \"1.2.3\"\ndescription = \"Takes notes\"\n";

    #[test]
    fn a_manifest_gives_a_scope_and_a_reason_for_each_capability() {
        let text = format!("{HEAD}[capabilities.events]\nscope = \"own\"\nnames = [\"pane.*\"]\nreason = \"Why\"\n");
        let manifest = Manifest::parse(&text, "plugin.toml").unwrap();
        let scope = Scope { panes: Some(PaneScope::Own), names: vec!["pane.*".into()] };
        assert_eq!(manifest.requests, BTreeMap::from([(Capability::Events, Request { scope, reason: "Why".into() })]));
        assert_eq!(Manifest::parse(&text.replace('\n', "\r\n\r\n"), "plugin.toml"), Ok(manifest));
    }

    #[test]
    fn a_mistake_is_named_by_file_line_and_key() {
        let with = |rest: &str| format!("{HEAD}{rest}");
        let cases = [
            (HEAD.replace("notes\"", "../notes\""), "line 1, key `name`: a plugin's name is"),
            (HEAD.replace("1.2.3", "one"), "line 2, key `version`: unexpected character"),
            (with("author = \"x\""), "line 4, key `author`: unknown field"),
            (with("author = \"x\"\nformat = 2"), "line 5, key `format`: this lockpane reads format 1, not 2"),
            (with("[capabilities.root]\nreason = \"x\""), "line 4, key `capabilities.root`: `root` is not one of"),
            (with("[capabilities.ui]"), "line 4, key `capabilities.ui`: missing field `reason`"),
            (with("[capabilities.ui]\nreason = \" \""), "line 5, key `capabilities.ui.reason`: give a sentence"),
            (with("[capabilities.status]\nreason = \"x\""), "line 4, key `capabilities.status`: say which panes"),
            (with("[capabilities.status]\nscope = \"any\""), "line 5, key `capabilities.status.scope`: `any` is not"),
            (with("[capabilities.http]\nreason = \"x\""), "line 4, key `capabilities.http`: list its hosts"),
            (with("[capabilities.services]\nnames = ['serve:a.b']\nreason = 'x'"), "notes cannot serve `a.b`"),
            (with("[capabilities]\nui.reason = \"x\"\nUI.reason = \"x\""), "`ui` is listed twice"),
        ];
        for (text, expected) in cases {
            let error = Manifest::parse(&text, "plugin.toml").unwrap_err().to_string();
            assert!(error.starts_with("plugin.toml, line") && error.contains(expected), "{expected}: {error}");
        }
    }
}
