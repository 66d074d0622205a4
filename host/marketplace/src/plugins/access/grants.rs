//! `grants.toml`: what the person has granted to each plugin.
//!
//! Invariants: a grant applies only to the name and origin that it was given to, and only to a capability that the
//! plugin declares. An edit changes its own lines and no others, and a file that does not parse is never written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::{implied, scope};
use crate::plugins::installed::library::Entry;
use crate::plugins::manifest::{Manifest, Name};
use crate::registry::STARTER;
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Grant, Mode, PaneScope, Scope};
use lockpane_system::config::{FileError, FormatVersion, Paths, parse_toml, read_text, write_atomically};

const GRANTS_FORMAT: u32 = 1;

const NEW_FILE: &str = "\
# What each plugin may do. Edits take effect at once; `lockpane plugin grant` and `revoke` write here too.
# A mode is \"always\", \"ask\" or \"never\". A scope or names left out are those that the plugin asks for.
";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grants {
    plugins: BTreeMap<String, Granted>,
}

#[derive(Clone, Debug, PartialEq)]
struct Granted {
    origin: String,
    capabilities: BTreeMap<Capability, Line>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    mode: Option<Mode>,
    scope: Option<PaneScope>,
    names: Option<Vec<String>>,
    /// The names imply no others; see [`implied::for_bundled`].
    #[serde(default)]
    exact: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    #[serde(default, rename = "version")]
    _version: FormatVersion<GRANTS_FORMAT>,
    #[serde(default)]
    plugins: BTreeMap<Name, WrittenPlugin>,
}

/// An origin whose form has been checked. A mistyped origin would match no plugin, and a bundled one would regain what
/// was revoked.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Origin(String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let origin = written.trim().to_ascii_lowercase();
        let is_digest = |digest: &str| !digest.is_empty() && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let signers = origin.strip_prefix("registry:").and_then(|signers| signers.split_once('/'));
        match matches!(&*origin, "bundled" | STARTER)
            || origin.strip_prefix("sha256:").is_some_and(is_digest)
            || signers.is_some_and(|(registry, publisher)| is_digest(registry) && is_digest(publisher))
        {
            true => Ok(Self(origin)),
            false => Err(format!("`{written}` is no origin; copy the one that `lockpane plugin inspect` shows")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPlugin {
    origin: Option<Origin>,
    #[serde(default)]
    capabilities: BTreeMap<String, Spanned<Line>>,
}

impl Granted {
    /// Whether these grants apply to the plugin. A bundled plugin that comes back takes its replacement's, or it would
    /// regain what was revoked.
    fn is_for(&self, entry: &Entry) -> bool {
        self.origin == entry.origin() || entry.file.is_none() && self.origin.starts_with("registry:")
    }
}

impl Line {
    fn over(&self, asked: &Scope) -> Scope {
        Scope { panes: self.scope.or(asked.panes), names: self.names.clone().unwrap_or_else(|| asked.names.clone()) }
    }

    /// Checks the parts that are given. The manifest, which has been checked, supplies the rest.
    fn checked(self, capability: Capability) -> Result<Self, String> {
        let placeholder = Scope {
            panes: capability.is_scoped_by_pane().then_some(PaneScope::Own),
            names: match capability {
                Capability::Files => vec!["/".into()],
                Capability::Assistant => vec![lockpane_gate::ASK.into()],
                Capability::Services => vec!["plugin.service".into()],
                _ => capability.names_are().map(String::from).into_iter().collect(),
            },
        };
        scope::check(capability, &self.over(&placeholder)).map(|()| self)
    }
}

impl Grants {
    pub fn path(paths: &Paths) -> PathBuf {
        paths.config.join("grants.toml")
    }

    pub fn load(paths: &Paths) -> Result<Self, FileError> {
        let path = Self::path(paths);
        Self::parse(&read_text(&path)?.unwrap_or_default(), &path.display().to_string())
    }

    pub fn parse(text: &str, file: &str) -> Result<Self, FileError> {
        let mut plugins = BTreeMap::new();
        for (Name(name), written) in parse_toml::<WrittenFile>(text, file)?.plugins {
            let place = (file, text, &*format!("plugins.{name}.capabilities"));
            let capabilities = scope::by_capability(written.capabilities, place, |found, line| line.checked(found))?;
            let origin = written.origin.map_or("bundled".into(), |Origin(origin)| origin);
            plugins.insert(name, Granted { origin, capabilities });
        }
        Ok(Self { plugins })
    }

    /// Returns a grant for each capability that the plugin declares. Its mode is `never` if it has not been granted.
    pub fn of(&self, entry: &Entry) -> Vec<Grant> {
        let granted = self.plugins.get(entry.name()).filter(|granted| granted.is_for(entry));
        let by_default = if entry.file.is_none() { Mode::Always } else { Mode::Never };
        let line = |capability| granted.and_then(|granted| granted.capabilities.get(&capability));
        let requests = entry.manifest.requests.iter();
        requests
            .map(|(&capability, request)| match line(capability) {
                Some(line) => {
                    let mut scope = line.over(&request.scope);
                    if entry.file.is_none() && !line.exact {
                        scope.names = implied::for_bundled(capability, &scope.names, &request.scope);
                    }
                    Grant { capability, scope, mode: line.mode.unwrap_or(Mode::Always) }
                }
                None => match line(Capability::Events) {
                    Some(events) if capability == Capability::Services && entry.file.is_none() => {
                        implied::services(events.mode.unwrap_or(Mode::Always), events.names.as_deref(), &request.scope)
                    }
                    _ => Grant { capability, scope: request.scope.clone(), mode: by_default },
                },
            })
            .collect()
    }

    /// Returns what `old` asks for and what it holds, in the terms of its successor `new`.
    pub(crate) fn before(&self, old: &Entry, new: &Manifest) -> (Manifest, Vec<Grant>) {
        let (mut manifest, mut held) = (old.manifest.clone(), self.of(old));
        let asked = manifest.requests.iter_mut().map(|(&capability, request)| (capability, &mut request.scope));
        let scopes = asked.chain(held.iter_mut().map(|grant| (grant.capability, &mut grant.scope)));
        for (capability, scope) in scopes.filter(|_| old.is_outdated()) {
            if let Some(request) = new.requests.get(&capability) {
                scope.names = implied::with_split_rights(capability, &scope.names, &request.scope);
            }
        }
        (manifest, held)
    }

    /// Describes each entry that has no effect. That is not an error, since one file may serve several machines.
    pub fn unused(&self, entries: &[Entry]) -> Vec<String> {
        let mut notes = Vec::new();
        for (name, granted) in &self.plugins {
            match entries.iter().find(|entry| entry.name() == name) {
                None => notes.push(format!("grants.toml names {name}, which is not installed")),
                Some(entry) if !granted.is_for(entry) => notes.push(format!(
                    "grants.toml has grants for another {name}; this one's origin is \"{}\"",
                    entry.origin()
                )),
                Some(entry) => notes.extend(
                    (granted.capabilities.keys().filter(|found| !entry.manifest.requests.contains_key(found)))
                        .map(|found| format!("grants.toml gives {name} `{found}`, which it does not ask for")),
                ),
            }
        }
        notes
    }
}

/// The file, open for changes that keep its comments and order.
pub struct GrantsEditor {
    document: DocumentMut,
    pub current: Grants,
}

impl GrantsEditor {
    pub fn open(paths: &Paths) -> Result<Self> {
        let path = Grants::path(paths);
        let text = read_text(&path)?.unwrap_or_else(|| format!("{NEW_FILE}version = {GRANTS_FORMAT}\n"));
        Self::from_text(&text, &path.display().to_string())
            .map_err(|error| Error::failed(format!("{error}; nothing was changed, mend the file first")))
    }

    fn from_text(text: &str, file: &str) -> Result<Self, FileError> {
        let current = Grants::parse(text, file)?;
        Ok(Self { current, document: text.parse().map_err(|error| FileError::new(file, error))? })
    }

    /// Sets one grant. Whatever another origin held under the same name is dropped.
    pub fn set(&mut self, entry: &Entry, grant: &Grant) {
        if self.current.plugins.get(entry.name()).is_some_and(|granted| !granted.is_for(entry)) {
            self.forget(entry.name());
        }
        // The `services` grant is written out first, or it would follow this change; see `implied::services`.
        if grant.capability == Capability::Events && entry.file.is_none() {
            let services = self.current.of(entry).into_iter().find(|held| held.capability == Capability::Services);
            services.inspect(|services| self.write(entry, services));
        }
        self.write(entry, grant);
    }

    fn write(&mut self, entry: &Entry, grant: &Grant) {
        let plugin = child(child(self.document.as_item_mut(), "plugins"), entry.name());
        if plugin.get("origin").is_none() {
            plugin["origin"] = value(entry.origin());
        }
        let capabilities = table(child(plugin, "capabilities"));
        let name = grant.capability.to_string();
        let key = capabilities.iter().map(|(key, _)| key).find(|key| key.trim().eq_ignore_ascii_case(&name));
        let key = key.map_or(name, String::from);
        let line = table(capabilities.entry(&key).or_insert(value(InlineTable::new())));

        let asked = entry.manifest.requests.get(&grant.capability).map(|request| &request.scope);
        // A narrowed scope is kept while the grant is revoked, so that granting it again does not widen it.
        let is_spelled = grant.mode != Mode::Never || asked != Some(&grant.scope);
        let names =
            Some(&grant.scope.names).filter(|names| is_spelled && asked.is_none_or(|asked| asked.names != **names));
        let would_gain =
            |(names, asked): (&Vec<String>, _)| implied::for_bundled(grant.capability, names, asked) != *names;
        let is_exact = names.zip(asked).is_some_and(would_gain);
        put(line, "mode", Some(grant.mode.to_string().into()));
        put(line, "scope", grant.scope.panes.filter(|_| is_spelled).map(|panes| panes.to_string().into()));
        put(line, "names", names.map(|names| Array::from_iter(names).into()));
        put(line, "exact", is_exact.then(|| true.into()));
        if let Some(inline) = capabilities.get_mut(&key).and_then(Item::as_inline_table_mut) {
            inline.fmt();
        }
    }

    /// Transfers a plugin's grants to another version of it, and drops those that the version does not ask for. Under a
    /// bundled plugin's name they all stay, since that plugin may come back, and gets whatever is not listed.
    pub fn hand_over(&mut self, entry: &Entry) {
        let Some(granted) = self.current.plugins.get_mut(entry.name()) else { return };
        granted.origin = entry.origin();
        let plugin = child(child(self.document.as_item_mut(), "plugins"), entry.name());
        put(table(plugin), "origin", Some(entry.origin().into()));
        if crate::plugins::is_bundled(entry.name()) {
            return;
        }
        let capabilities = table(child(plugin, "capabilities"));
        let is_asked = |key: &str| key.trim().parse().is_ok_and(|it| entry.manifest.requests.contains_key(&it));
        let stale: Vec<String> =
            capabilities.iter().map(|(key, _)| key.into()).filter(|key: &String| !is_asked(key)).collect();
        stale.iter().for_each(|key| drop(capabilities.remove(key)));
    }

    pub fn forget(&mut self, name: &str) {
        self.current.plugins.remove(name);
        if let Some(plugins) = self.document.get_mut("plugins") {
            table(plugins).remove(name);
        }
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        let path = Grants::path(paths);
        write_atomically(&path, self.document.to_string().as_bytes())
            .map_err(|error| crate::plugins::cannot("write", &path, error))
    }
}

fn table(item: &mut Item) -> &mut dyn TableLike {
    item.as_table_like_mut().expect("the file was parsed as `Grants`, in which this is a table")
}

/// The table under `key`, made in its parent's style if it is missing.
fn child<'a>(parent: &'a mut Item, key: &str) -> &'a mut Item {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let empty = if parent.is_table() { Item::Table(implicit) } else { value(InlineTable::new()) };
    table(parent).entry(key).or_insert(empty)
}

/// Sets or removes a value, keeping the comments around one that was there.
fn put(line: &mut dyn TableLike, key: &str, new: Option<toml_edit::Value>) {
    match (line.get_mut(key).and_then(Item::as_value_mut), new) {
        (Some(old), Some(mut new)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (None, Some(new)) => drop(line.insert(key, value(new))),
        (_, None) => drop(line.remove(key)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(digest: Option<&str>) -> Entry {
        let text = "name = 'notes'\nversion = '1.0.0'\ndescription = 'd'\n[capabilities]\n\
                    pane-read = { scope = 'all', reason = 'r' }\nhttp = { names = ['a.example'], reason = 'r' }";
        let manifest = Manifest::parse(text, "plugin.toml").unwrap();
        let file = digest.map(PathBuf::from);
        let digest = digest.unwrap_or_default().into();
        Entry {
            manifest,
            digest,
            contract: crate::plugins::CONTRACT_VERSION.into(),
            file,
            enabled: true,
            judges: false,
            saves: false,
            source: None,
            revoked: None,
        }
    }

    fn summary(text: &str, entry: &Entry) -> String {
        let grants = Grants::parse(text, "grants.toml").unwrap().of(entry);
        grants.iter().map(|grant| format!("{}:{}", grant.mode, grant.scope)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_mistyped_origin_is_a_mistake_and_not_another_plugin() {
        for origin in ["bundled.", "", "sha256:", "aa"] {
            let error = Grants::parse(&format!("[plugins.notes]\norigin = '{origin}'"), "grants.toml").unwrap_err();
            assert!(error.to_string().contains("line 2, key `plugins.notes.origin`"), "{error}");
        }
    }

    #[test]
    fn a_grant_belongs_to_one_name_and_origin() {
        let line = "capabilities.pane-read = { scope = 'own', mode = 'Ask' }";
        let for_file = format!("[plugins.notes]\norigin = 'sha256:aa'\n{line}");
        let for_bundled = format!("[plugins.notes]\n{line}");
        let cases = [
            ("bundled, no entry", "", None, "always:all always:a.example"),
            ("installed, no entry", "", Some("aa"), "never:all never:a.example"),
            ("bundled, narrowed", &for_bundled, None, "ask:own always:a.example"),
            ("the same file", &for_file, Some("aa"), "ask:own never:a.example"),
            ("another file", &for_file, Some("bb"), "never:all never:a.example"),
            ("a file with a bundled plugin's name", &for_bundled, Some("aa"), "never:all never:a.example"),
        ];
        for (case, text, digest, expected) in cases {
            assert_eq!(summary(text, &entry(digest)), expected, "{case}");
        }
        assert!(Grants::parse(&for_file, "f").unwrap().unused(&[entry(Some("bb"))])[0].contains("sha256:bb"));
    }

    #[test]
    fn a_narrowed_bundled_plugin_keeps_its_privileges_until_they_are_withdrawn() {
        let text = "name = 'notes'\nversion = '1.0.0'\ndescription = 'd'\n[capabilities]\n\
                    commands = { names = ['unasked:relay', 'list'], reason = 'r' }\n\
                    process = { names = ['git', 'rm', 'vouched:git gc', 'vouched:rm -r'], reason = 'r' }";
        let [bundled, installed] =
            [None, Some("aa")].map(|digest| Entry { manifest: Manifest::parse(text, "").unwrap(), ..entry(digest) });
        let lines = "capabilities = { commands = { names = ['relay'] }, process = { names = ['git'] } }";
        let for_bundled = format!("[plugins.notes]\n{lines}");
        assert_eq!(summary(&for_bundled, &bundled), "always:unasked:relay always:git,vouched:git gc");
        let for_file = format!("[plugins.notes]\norigin = 'sha256:aa'\n{lines}");
        assert_eq!(summary(&for_file, &installed), "always:relay always:git");

        let mut editor = GrantsEditor::from_text(&for_bundled, "grants.toml").unwrap();
        let scope = Scope { panes: None, names: vec!["git".into()] };
        editor.set(&bundled, &Grant { capability: Capability::Process, scope, mode: Mode::Always });
        assert_eq!(summary(&editor.document.to_string(), &bundled), "always:unasked:relay always:git");
    }

    #[test]
    fn a_line_from_before_rights_were_split_allows_a_bundled_plugin_what_it_did_then() {
        let text = "name = 'notes'\nversion = '1.0.0'\ndescription = 'd'\n[capabilities]\n\
                    events = { scope = 'all', names = ['a.in', 'send:a.out'], reason = 'r' }\n\
                    process = { names = ['git', 'gh', 'env:GIT_DIR'], reason = 'r' }\n\
                    services = { names = ['a.plan', 'serve:notes.list'], reason = 'r' }";
        let bundled = Entry { manifest: Manifest::parse(text, "").unwrap(), ..entry(None) };
        let held = |text: &str, capability| {
            let grants = Grants::parse(text, "grants.toml").unwrap().of(&bundled);
            let grant = grants.into_iter().find(|grant| grant.capability == capability).unwrap();
            format!("{} {}", grant.mode, grant.scope.names.join(" "))
        };
        let cases = [
            ("events = { scope = 'tab' }", Capability::Events, "always a.in send:a.out"),
            ("events = { names = ['a.out'] }", Capability::Events, "always a.out send:a.out"),
            ("events = { names = ['a.in'] }", Capability::Events, "always a.in"),
            ("events = { names = ['a.*'], exact = true }", Capability::Events, "always a.*"),
            ("process = { names = ['git'] }", Capability::Process, "always git env:GIT_DIR"),
            ("events = { scope = 'tab' }", Capability::Services, "always a.plan serve:notes.list"),
            ("events = { mode = 'ask' }", Capability::Services, "ask a.plan serve:notes.list"),
            ("events = { mode = 'never' }", Capability::Services, "never a.plan serve:notes.list"),
            ("events = { names = ['a.in', 'notes.list'] }", Capability::Services, "always serve:notes.list"),
            ("events = { names = ['a.in'] }", Capability::Services, "never a.plan serve:notes.list"),
        ];
        for (line, capability, expected) in cases {
            let text = format!("[plugins.notes.capabilities]\n{line}");
            assert_eq!(held(&text, capability), expected, "{line}");

            let mut editor = GrantsEditor::from_text(&text, "").unwrap();
            let scope = Scope { panes: Some(PaneScope::Own), names: vec!["b.c".into()] };
            editor.set(&bundled, &Grant { capability: Capability::Events, scope, mode: Mode::Never });
            let services = |text: &str| held(text, Capability::Services);
            assert_eq!(services(&editor.document.to_string()), services(&text), "{line}");
        }
    }

    #[test]
    fn an_edit_keeps_comments_in_every_style_of_table() {
        let styles = [
            "# one\n[plugins.notes.capabilities]\n# two\npane-read = { scope = \"all\" } # three\n",
            "# one\n[plugins.notes.capabilities.Pane-Read]\n# two\nscope = \"all\" # three\n",
            "# one\r\n[plugins]\r\n# two\r\nnotes.capabilities.pane-read.scope = \"all\" # three\r\n",
            "# one\n# two\nplugins = { notes = {} } # three\n",
            "# one\n# two\n# three\n",
        ];
        let scope = Scope { panes: Some(PaneScope::Own), names: Vec::new() };
        for text in styles {
            let mut editor = GrantsEditor::from_text(text, "grants.toml").unwrap();
            editor
                .set(&entry(None), &Grant { capability: Capability::PaneRead, scope: scope.clone(), mode: Mode::Ask });
            let edited = editor.document.to_string();
            assert_eq!(summary(&edited, &entry(None)), "ask:own always:a.example", "{edited}");
            assert!(["# one", "# two", "# three"].iter().all(|comment| edited.contains(comment)), "{edited}");
        }
    }

    #[test]
    fn a_mistake_is_named_by_line_and_key() {
        let cases = [
            ("pane-read = { mode = 'yes' }", "line 2, key `plugins.a.capabilities.pane-read.mode`: `yes` is not"),
            ("pane-read = { mod = 'never' }", "line 2, key `plugins.a.capabilities.pane-read.mod`: unknown field"),
            ("\npane-raed = {}", "line 3, key `plugins.a.capabilities.pane-raed`: `pane-raed` is not one of"),
            ("ui = { scope = 'all' }", "line 2, key `plugins.a.capabilities.ui`: `ui` is not scoped by pane"),
            ("files = { names = ['x'] }", "line 2, key `plugins.a.capabilities.files`: `x` must be a path"),
        ];
        for (line, expected) in cases {
            let error = Grants::parse(&format!("[plugins.a.capabilities]\n{line}"), "grants.toml").unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
