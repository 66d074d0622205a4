//! The `files` and `http` capabilities: which paths and hosts the names in a grant stand for.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use lockpane_base::error::{Cause, Error};
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Capability, Need, Use};
use lockpane_session::{Folder, Launcher};
use lockpane_system::config::{Paths, project_of};
use wildmatch::WildMatch;

use super::moved_folders::{joined, variable_in};
use super::roaming_grants::{hides_from_pane_folder, hides_from_project};
use crate::{Refusal, Shared};

/// A path that a grant covers, in three parts.
#[derive(Debug)]
pub struct GrantedPath {
    /// This is the path that the person named, or a repository. Links in it are followed.
    pub root: PathBuf,
    /// This part is granted within a repository. No link in it is followed, because whoever wrote the repository could
    /// point one anywhere.
    pub granted: PathBuf,
    /// Links here are followed while they stay inside what is granted.
    pub rest: PathBuf,
}

impl GrantedPath {
    pub fn whole(&self) -> PathBuf {
        [&self.root, &self.granted, &self.rest].iter().flat_map(|part| part.components()).collect()
    }
}

/// These methods use the disk, and may wait for the audit log.
impl Shared {
    /// Also returns what was allowed, for checking again later.
    pub fn admit_path(&self, plugin: &Caller, path: &str, writes: bool) -> Result<(GrantedPath, Use), Refusal> {
        let (path, action) = self.find_path(plugin, path, writes)?;
        self.admit_use(plugin, &action).map(|()| (path, action))
    }

    /// Admits writing to both paths. A yes from the person is good for one call, so one name is admitted only once.
    pub fn admit_rename(&self, plugin: &Caller, from: &str, to: &str) -> Result<[(GrantedPath, Use); 2], Refusal> {
        let (from, to) = (self.find_path(plugin, from, true)?, self.find_path(plugin, to, true)?);
        self.admit_use(plugin, &from.1)?;
        if to.1 != from.1 {
            self.admit_use(plugin, &to.1)?;
        }
        Ok([from, to])
    }

    fn admit_use(&self, plugin: &Caller, action: &Use) -> Result<(), Refusal> {
        self.recorded(|core| core.broker.admit(&plugin.into(), action.clone())).map(drop)
    }

    fn find_path(&self, plugin: &Caller, path: &str, writes: bool) -> Result<(GrantedPath, Use), Refusal> {
        let Some(wanted) = absolute(path) else {
            return Err(
                Error::invalid(format!("`{}` must start with `/` or `~/` and hold no `..`", label(path, 300))).into()
            );
        };
        let what = format!("{} {}", if writes { "writing" } else { "reading" }, label(path, 300));
        self.find_by_name(plugin, (Capability::Files, Use::Path), &what, |launcher, name| {
            let place = name.strip_prefix("write:").or((!writes).then_some(name))?;
            if let Some(granted) = place.strip_prefix("project/") {
                let found = self.within_project(plugin, Path::new(granted), &wanted);
                return found.filter(|path| !hides_from_project(path, &launcher.paths));
            }
            if let Some(granted) = place.strip_prefix("pane-folder/") {
                return self.within_pane_folder(Path::new(granted), &wanted, &launcher.paths);
            }
            let roots = match variable_in(place) {
                Some((variable, rest)) => self.expansions(plugin, variable).map(|value| joined(&value, rest)).collect(),
                None => values_of(launcher, plugin, place),
            };
            roots.iter().filter_map(|root| absolute(root)).find_map(|root| {
                let rest = wanted.strip_prefix(&root).ok()?.to_owned();
                Some(GrantedPath { root, granted: PathBuf::new(), rest })
            })
        })
    }

    /// `port` is `None` for the scheme's own. A name with no port covers only that.
    pub fn admit_host(&self, plugin: &Caller, host: &str, port: Option<u16>) -> Result<Use, Refusal> {
        let wanted = port.map_or(host.to_owned(), |port| format!("{host}:{port}"));
        let ((), action) =
            self.find_by_name(plugin, (Capability::Http, Use::Host), &label(&wanted, 300), |launcher, name| {
                values_of(launcher, plugin, name).iter().any(|value| host_pattern(value).matches(&wanted)).then_some(())
            })?;
        self.admit_use(plugin, &action).map(|()| action)
    }

    /// Returns the use of the first name in the grant that `covers` a call. That use has yet to be admitted.
    fn find_by_name<T>(
        &self,
        plugin: &Caller,
        (capability, action): (Capability, fn(String) -> Use),
        what: &str,
        covers: impl Fn(&Launcher, &str) -> Option<T>,
    ) -> Result<(T, Use), Refusal> {
        let actor = Actor::from(plugin);
        let (names, launcher) = self.with(|core| {
            let names = core.broker.gate.rights.granted_scope(plugin, capability).map(|scope| scope.names.clone());
            (names.unwrap_or_default(), core.session().launcher().clone())
        });
        if let Some((name, found)) = names.iter().find_map(|name| Some((name, covers(&launcher, name)?))) {
            return Ok((found, action(name.clone())));
        }
        self.with(|core| {
            if names.is_empty() {
                core.broker.refuse_if_denied(&actor, &Need::Any(capability))?;
            }
            let (name, names) = (plugin.subject().id(), names.join(", "));
            let why = format!("{what} is outside {name}'s {capability} grant, which covers {names}");
            Err(core.broker.refuse(&actor, capability.into(), what, why).because(Cause::NotGranted).into())
        })
    }

    fn within_pane_folder(&self, granted: &Path, wanted: &Path, paths: &Paths) -> Option<GrantedPath> {
        let within = self.pane_folders().filter_map(|root| {
            let rest = wanted.strip_prefix(root.join(granted)).ok()?.to_owned();
            Some(GrantedPath { root, granted: granted.into(), rest })
        });
        within.filter(|path| !hides_from_pane_folder(path, paths)).max_by_key(|path| path.root.as_os_str().len())
    }

    /// A project is the repository of a pane, or of something that the plugin is being asked to judge.
    fn within_project(&self, plugin: &Caller, granted: &Path, wanted: &Path) -> Option<GrantedPath> {
        wanted.ancestors().find_map(|root| {
            let rest = wanted.strip_prefix(root.join(granted)).ok()?;
            let is_around = |folder: PathBuf| folder.starts_with(root) && project_of(&folder).as_deref() == Some(root);
            let is_project = self.is_judging_in(plugin, root) || self.pane_folders().any(is_around);
            is_project.then(|| GrantedPath { root: root.into(), granted: granted.into(), rest: rest.into() })
        })
    }

    fn is_judging_in(&self, plugin: &Caller, repository: &Path) -> bool {
        self.with(|core| {
            let Some(enrolled) = core.broker.gate.rights.plugins().get(&plugin.subject().id()) else { return false };
            let cases = core.broker.gate.requests().flat_map(|(_, open)| &open.cases);
            cases
                .filter(|case| enrolled.judges(&case.action))
                .any(|case| case.repositories().any(|it| it == repository))
        })
    }

    fn pane_folders(&self) -> impl Iterator<Item = PathBuf> {
        let folders: BTreeSet<Folder> =
            self.with(|core| core.session().panes().map(|pane| pane.folders().trusted()).collect());
        folders.into_iter().map(Folder::resolve)
    }
}

/// Whether a path was allowed by a name that stands for wherever panes work, and not for a place that the person chose.
pub fn follows_panes(allowed: &Use) -> bool {
    let Use::Path(name) = allowed else { return false };
    let place = name.strip_prefix("write:").unwrap_or(name);
    place.starts_with("project/") || place.starts_with("pane-folder/")
}

/// `config:KEY` stands for the string, or strings, that the person has set. Any other name stands for itself.
fn values_of(launcher: &Launcher, plugin: &Caller, name: &str) -> Vec<String> {
    let Some(key) = name.strip_prefix("config:") else { return vec![name.to_owned()] };
    let value = launcher.config.plugins.get(&plugin.subject().id()).and_then(|table| table.get(key));
    let values = value.map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.unwrap_or_default().iter().filter_map(|value| value.as_str().map(String::from)).collect()
}

fn absolute(path: &str) -> Option<PathBuf> {
    let path = match path.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest.trim_start_matches('/')),
        None => PathBuf::from(path),
    };
    (path.is_absolute() && !path.components().any(|part| part == Component::ParentDir))
        .then(|| path.components().collect())
}

/// Takes a host or a URL, since a person is likely to have put a URL in a plugin's config.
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
