//! A plugin's manifest: who it is, and what it asks for and why.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Deserializer, Serialize, de};
use toml::Spanned;

use super::access::scope;
use lockpane_base::text::{MAX_NAME_CHARS, is_plain_name, printable};
use lockpane_gate::{Capability, PaneScope, SERVE_PREFIX, Scope};
use lockpane_system::config::{FileError, FormatVersion, parse_toml};

const MANIFEST_FORMAT: u32 = 1;

/// A description or reason is shown whole when the person is asked, so it must not push the rest off the screen.
const MAX_SENTENCE_CHARS: usize = 300;

/// A registry's index repeats the README for each version, and every user downloads the index.
pub const MAX_README_BYTES: usize = 16 << 10;

const MAX_LICENSE_CHARS: usize = 100;
const MAX_SOURCE_CHARS: usize = 300;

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
    pub license: Option<String>,
    pub source: Option<String>,
    pub readme: Option<Readme>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Readme {
    /// The file is beside the manifest, and `lockpane plugin build` puts it in the component.
    File(String),
    Text(String),
}

/// What a plugin's author says about it, besides its description. Nothing checks that it is true.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readme: Option<String>,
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
    #[serde(default, alias = "licence", deserialize_with = "license")]
    license: Option<String>,
    #[serde(default, deserialize_with = "source")]
    source: Option<String>,
    readme: Option<Readme>,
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
        let Written { name: Name(name), version, description, detects_agents, license, source, readme, .. } = written;
        Ok(Self { name, version, description, requests, help, detects_agents, license, source, readme })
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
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

fn license<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(deserializer)?.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || " .+-():/".contains(c));
    match is_plain && (1..=MAX_LICENSE_CHARS).contains(&text.len()) {
        true => Ok(Some(text)),
        false => Err(de::Error::custom("give the licence's short name, such as `MIT` or `MIT OR Apache-2.0`")),
    }
}

fn source<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(deserializer)?.trim().to_owned();
    let is_plain = text.len() <= MAX_SOURCE_CHARS && printable(&text) == text && !text.contains(char::is_whitespace);
    // A user name could make the address seem to be on another host. The parsed form spells look-alike letters out.
    let is_web = |url: &url::Url| {
        ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none()
    };
    match url::Url::parse(&text).ok().filter(|url| is_plain && is_web(url)) {
        Some(url) => Ok(Some(url.into())),
        None => Err(de::Error::custom(format!(
            "give an https:// address of up to {MAX_SOURCE_CHARS} characters, with no user name or password"
        ))),
    }
}

impl TryFrom<String> for Readme {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        match written.trim() {
            "" => Err("name a file, such as \"README.md\", or give the text itself".into()),
            _ if written.contains('\n') => readme_text(&written).map(Self::Text),
            name if name.contains(['/', '\\']) || name.starts_with('.') => {
                Err("name a file beside plugin.toml, such as \"README.md\"".into())
            }
            name if name.contains(' ') => readme_text(name).map(Self::Text),
            name => Ok(Self::File(name.into())),
        }
    }
}

/// Returns a README as it is kept, or why it cannot be.
pub fn readme_text(text: &str) -> Result<String, String> {
    let text = text.replace("\r\n", "\n").trim_matches('\n').trim_end().to_owned();
    match text.len() <= MAX_README_BYTES {
        true => Ok(text),
        false => Err(format!("a README is limited to {} KiB; link to the rest", MAX_README_BYTES >> 10)),
    }
}

impl About {
    /// Returns the README's lines, each safe to draw. A registry's index may hold any text.
    pub fn readme_lines(&self) -> Vec<String> {
        let text = self.readme.as_deref().unwrap_or_default();
        let lines = text[..text.floor_char_boundary(MAX_README_BYTES)].lines();
        lines.map(|line| printable(&line.trim_end().replace('\t', "    ")).into_owned()).collect()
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
    fn a_readme_is_a_file_or_the_text_itself() {
        let parse = |rest: &str| Manifest::parse(&format!("{HEAD}{rest}"), "plugin.toml").unwrap();
        let found =
            parse("licence = ' MIT  OR Apache-2.0'\nsource = 'HTTPS://Example.test/notes'\nreadme = 'README.md'");
        assert_eq!(found.license.as_deref(), Some("MIT OR Apache-2.0"));
        assert_eq!(found.source.as_deref(), Some("https://example.test/notes"));
        assert_eq!(found.readme, Some(Readme::File("README.md".into())));
        let text = Some(Readme::Text("# Notes\n\nPress n.".into()));
        assert_eq!(parse("readme = \'\'\'\r\n# Notes\r\n\r\nPress n.\r\n\'\'\'").readme, text);
    }

    #[test]
    fn a_mistake_is_named_by_file_line_and_key() {
        let with = |rest: &str| format!("{HEAD}{rest}");
        let cases = [
            (HEAD.replace("notes\"", "../notes\""), "line 1, key `name`: a plugin's name is"),
            (HEAD.replace("1.2.3", "one"), "line 2, key `version`: unexpected character"),
            (with("license = ''"), "line 4, key `license`: give the licence's short name"),
            (with("source = 'file:///etc'"), "line 4, key `source`: give an https:// address"),
            (with("source = 'https://a.test@b.test'"), "line 4, key `source`: give an https:// address"),
            (with("readme = '../secret.md'"), "line 4, key `readme`: name a file beside"),
            (with(&format!("readme = '{}'", "a ".repeat(9000))), "line 4, key `readme`: a README is limited"),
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
