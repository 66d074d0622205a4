//! The `files` and `http` capabilities: which paths and hosts the names in a grant stand for.

use std::path::{Component, Path, PathBuf};

use wildmatch::WildMatch;

use super::roaming_grants::{hides_from_pane_folder, hides_from_project};
use super::{Actor, Caller, Capability, Case, Gate, Need, Refusal};
use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_system::config::project_of;

/// A path that a grant covers, in three parts.
#[derive(Debug)]
pub struct GrantedPath {
    /// What the person named, or a repository. Links in it are followed.
    pub root: PathBuf,
    /// What is granted within a repository. Whoever wrote the repository could point a link anywhere, so none is.
    pub granted: PathBuf,
    /// Links here are followed while they stay inside what is granted.
    pub rest: PathBuf,
}

impl GrantedPath {
    pub fn whole(&self) -> PathBuf {
        [&self.root, &self.granted, &self.rest].iter().flat_map(|part| part.components()).collect()
    }
}

impl Gate {
    pub fn admit_path(&mut self, plugin: &Caller, path: &str, writes: bool) -> Result<GrantedPath, Refusal> {
        let Some(wanted) = absolute(path) else {
            return Err(
                Error::invalid(format!("`{}` must start with `/` or `~/` and hold no `..`", label(path, 300))).into()
            );
        };
        let what = format!("{} {}", if writes { "writing" } else { "reading" }, label(path, 300));
        self.admit_by_name(plugin, Capability::Files, &what, |gate, name| {
            let place = name.strip_prefix("write:").or((!writes).then_some(name))?;
            if let Some(granted) = place.strip_prefix("project/") {
                let found = gate.within_project(plugin, Path::new(granted), &wanted);
                return found.filter(|path| !hides_from_project(path, gate.paths()));
            }
            if let Some(granted) = place.strip_prefix("pane-folder/") {
                return gate.within_pane_folder(Path::new(granted), &wanted);
            }
            gate.values_of(plugin, place).iter().filter_map(|root| absolute(root)).find_map(|root| {
                let rest = wanted.strip_prefix(&root).ok()?.to_owned();
                Some(GrantedPath { root, granted: PathBuf::new(), rest })
            })
        })
    }

    /// `port` is `None` for the scheme's own. A name with no port covers only that.
    pub fn admit_host(&mut self, plugin: &Caller, host: &str, port: Option<u16>) -> Result<(), Refusal> {
        let wanted = port.map_or(host.to_owned(), |port| format!("{host}:{port}"));
        self.admit_by_name(plugin, Capability::Http, &label(&wanted, 300), |gate, name| {
            gate.values_of(plugin, name).iter().any(|value| host_pattern(value).matches(&wanted)).then_some(())
        })
    }

    /// Admits a call under the first name in the grant that `covers` it.
    fn admit_by_name<T>(
        &mut self,
        plugin: &Caller,
        capability: Capability,
        what: &str,
        covers: impl Fn(&Self, &str) -> Option<T>,
    ) -> Result<T, Refusal> {
        let actor = Actor::from(plugin);
        let names = self.granted_scope(plugin, capability).map(|scope| scope.names.clone()).unwrap_or_default();
        if let Some((name, found)) = names.iter().find_map(|name| Some((name, covers(self, name)?))) {
            return self.admit(&actor, Need::Named(capability, name.clone())).map(|()| found);
        }
        if names.is_empty() {
            self.admit(&actor, Need::Any(capability))?;
        }
        let (name, names) = (plugin.subject().id(), names.join(", "));
        let why = format!("{what} is outside {name}'s {capability} grant, which covers {names}");
        Err(self.refuse(&actor, capability.into(), what, why).into())
    }

    /// `config:KEY` stands for the string, or strings, that the person has set. Any other name stands for itself.
    fn values_of(&self, plugin: &Caller, name: &str) -> Vec<String> {
        let Some(key) = name.strip_prefix("config:") else { return vec![name.to_owned()] };
        let value = self.session.config().plugins.get(&plugin.subject().id()).and_then(|table| table.get(key));
        let values = value.map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        values.unwrap_or_default().iter().filter_map(|value| value.as_str().map(String::from)).collect()
    }

    fn within_pane_folder(&self, granted: &Path, wanted: &Path) -> Option<GrantedPath> {
        let folders = self.session.panes().map(|pane| pane.trusted_folder());
        let within = folders.filter_map(|root| {
            let rest = wanted.strip_prefix(root.join(granted)).ok()?.to_owned();
            Some(GrantedPath { root, granted: granted.into(), rest })
        });
        within.filter(|path| !hides_from_pane_folder(path, self.paths())).max_by_key(|path| path.root.as_os_str().len())
    }

    /// A project is the repository of a pane, or of something that the plugin is being asked to judge.
    fn within_project(&self, plugin: &Caller, granted: &Path, wanted: &Path) -> Option<GrantedPath> {
        let enrolled = self.plugins.get(&plugin.subject().id())?;
        wanted.ancestors().find_map(|root| {
            let rest = wanted.strip_prefix(root.join(granted)).ok()?;
            let cases = self.requests.open.values().flat_map(|request| &request.draft.cases);
            let mut judged = cases.filter(|case| enrolled.judges(&case.action)).flat_map(Case::repositories);
            let is_around = |folder: PathBuf| folder.starts_with(root) && project_of(&folder).as_deref() == Some(root);
            let is_project = judged.any(|repository| repository == root)
                || self.session.panes().map(|pane| pane.trusted_folder()).any(is_around);
            is_project.then(|| GrantedPath { root: root.into(), granted: granted.into(), rest: rest.into() })
        })
    }
}

fn absolute(path: &str) -> Option<PathBuf> {
    let path = match path.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest.trim_start_matches('/')),
        None => PathBuf::from(path),
    };
    (path.is_absolute() && !path.components().any(|part| part == Component::ParentDir))
        .then(|| path.components().collect())
}

/// From a host, or from a URL, which is what a person is likely to have put in a plugin's config.
fn host_pattern(value: &str) -> WildMatch {
    let value = value.trim().to_ascii_lowercase();
    let (scheme, rest) = value.split_once("://").unwrap_or(("https", &value));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    WildMatch::new(authority.strip_suffix(if scheme == "http" { ":80" } else { ":443" }).unwrap_or(authority))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_covers_only_itself_on_its_own_port() {
        let cases = [
            ("a.test", "a.test", true),
            ("a.test", "a.test:81", false),
            ("a.test", "b.a.test", false),
            ("a.test", "a.test.b.test", false),
            ("*.a.test", "b.a.test", true),
            ("*.a.test", "ba.test", false),
            ("a.test:443", "a.test", true),
            ("a.test:*", "a.test:81", true),
            ("HTTP://A.test:81/hook?x", "a.test:81", true),
            ("", "a.test", false),
        ];
        for (granted, wanted, expected) in cases {
            assert_eq!(host_pattern(granted).matches(wanted), expected, "{granted} for {wanted}");
        }
    }
}
