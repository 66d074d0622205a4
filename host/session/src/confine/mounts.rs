//! The file system as a confined pane is to see it.
//!
//! Invariant: whatever is read-only or hidden inside a writable place has every folder above it mounted too. A mount
//! point cannot be renamed, so the pane cannot move the thing aside and put its own in its place.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::bounds::{is_missing_file, shared_folders};
use super::git::MADE_IF_MISSING;
use super::links::{Trail, is_direct};
use super::{Bounds, Kit, Setting, home, own_files, refuse, shown};
use lockpane_base::error::Result;
use lockpane_system::config::create_private_folder;

/// These are often links into `/run`.
const NAME_SERVICE_FILES: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// A writable folder that is somewhere else outside.
    From(PathBuf),
    /// An empty folder of the pane's own.
    Private,
    /// An empty folder or an unreadable file, neither of which can be written.
    Hidden,
    /// A link that was in a folder which is now empty.
    Link(PathBuf),
}

/// The mounts are keyed by real path, so parents come first. Anything that is not listed is read-only.
#[derive(Debug, Default)]
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    pub fn plan(bounds: &Bounds, kit: &Kit, setting: &Setting) -> Result<Self> {
        let own_files = own_files::find(setting.paths, bounds)?;
        let mut mounts = Self::default();
        let mut links = bounds.links.clone();
        let mut follow = |path: &Path| {
            let trail = Trail::of(path);
            links.extend(trail.links);
            trail.real
        };
        for folder in shared_folders(setting).iter().filter(|folder| !bounds.can_change(folder)) {
            mounts.0.insert(follow(folder), Mount::Private);
        }
        let mut needed = [NAME_SERVICE_FILES.map(PathBuf::from).into(), bounds.programs.clone()].concat();
        if let Some(home) = std::env::home_dir().filter(|home| home.is_dir() && home.parent().is_some()) {
            let home = follow(&home);
            needed.extend(home::needed_from(&home, bounds, setting));
            mounts.0.insert(home, Mount::Private);
        }
        // A link that has appeared since the person named a path is not followed.
        for path in bounds.readable.iter().filter(|path| is_direct(path) && !bounds.holds(path)) {
            mounts.0.insert(path.clone(), Mount::ReadOnly);
        }
        for path in needed.iter().filter(|path| path.exists() && !bounds.can_change(path)) {
            let path = follow(path);
            if *mounts.at(&path) == Mount::Private {
                mounts.0.entry(path).or_insert(Mount::ReadOnly);
            }
        }
        let caches = home::caches_of(bounds, setting);
        if *mounts.at(Path::new(home::CACHES_PLACE)) == Mount::Private && create_private_folder(&caches).is_ok() {
            mounts.0.insert(home::CACHES_PLACE.into(), Mount::From(caches));
        }
        for root in bounds.roots().filter(|root| !bounds.roots().any(|other| other != *root && root.starts_with(other)))
        {
            prepare(root)?;
            mounts.0.insert(root.clone(), Mount::Writable);
        }
        for path in
            bounds.repository.guarded.iter().filter(|path| bounds.holds(path) && !bounds.writable.contains(path))
        {
            if MADE_IF_MISSING.iter().any(|name| path.ends_with(name)) && path.parent().is_some_and(is_direct) {
                let _ = fs::create_dir(path);
            }
            if is_direct(path) {
                mounts.restrict(path, Mount::ReadOnly);
            }
        }
        if let Some(own) = bounds.repository.own.as_ref().filter(|own| bounds.holds(own) && is_direct(own)) {
            mounts.0.insert(own.clone(), Mount::Writable);
        }
        for path in own_files {
            mounts.hide(&path);
        }
        for path in [kit.folder(), kit.binary()] {
            mounts.restrict(&follow(path), Mount::ReadOnly);
        }
        for (link, target) in links {
            mounts.keep_link(link, target);
        }
        Ok(mounts)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &Mount)> {
        self.0.iter()
    }

    /// Returns the mount that covers a real path.
    pub fn at(&self, path: &Path) -> &Mount {
        path.ancestors().find_map(|above| self.0.get(above)).unwrap_or(&Mount::ReadOnly)
    }

    #[cfg(target_os = "linux")]
    pub fn is_in_sight(&self, path: &Path) -> bool {
        matches!(self.at(path), Mount::ReadOnly | Mount::Writable)
    }

    pub fn keep_link(&mut self, link: PathBuf, target: PathBuf) {
        if matches!(self.at(&link), Mount::Private | Mount::Hidden)
            && !self.0.keys().any(|path| path.starts_with(&link))
        {
            self.0.insert(link, Mount::Link(target));
        }
    }

    fn hide(&mut self, path: &Path) {
        if *self.at(path) != Mount::Hidden {
            self.0.retain(|other, _| !other.starts_with(path));
            self.restrict(path, Mount::Hidden);
        }
    }

    fn restrict(&mut self, path: &Path, mount: Mount) {
        for above in path.ancestors().skip(1) {
            if *self.at(above) == Mount::Writable {
                self.0.insert(above.to_owned(), Mount::Writable);
            }
        }
        self.0.insert(path.to_owned(), mount);
    }
}

/// Makes a writable folder that is missing, as an agent's is before its first run.
fn prepare(root: &Path) -> Result<()> {
    if is_missing_file(root) {
        return Err(refuse(format!("there is no {}; make it first, so that it can be writable", shown(root))));
    }
    if !Trail::of(root).links.is_empty() {
        return Err(refuse(format!(
            "{} has become a link since the pane was first confined; open a new pane",
            shown(root)
        )));
    }
    match root.exists() {
        true => Ok(()),
        false => create_private_folder(root).map_err(|error| refuse(format!("cannot make {}: {error}", shown(root)))),
    }
}
