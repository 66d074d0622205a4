//! The file system as a confined pane is to see it.
//!
//! Invariant: whatever is read-only or hidden inside a writable place has every folder above it mounted too. A mount
//! point cannot be renamed, so the pane cannot move the thing aside and put its own in its place.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::bounds::{is_missing_file, shared_folders};
use super::caches::{self, CACHES_PLACE, Store};
use super::git::{GitFolders, MADE_IF_MISSING};
use super::links::{Trail, is_direct, real};
use super::state::Entry;
use super::{Bounds, Kit, Role, Setting, home, own_files, refuse, shown};
use lockpane_base::error::Result;
use lockpane_system::config::create_private_folder;

/// These are often links into `/run`.
const NAME_SERVICE_FILES: [&str; 2] = ["/etc/resolv.conf", "/etc/hosts"];

/// The checkout's git folder is covered by the pane's own, so the real one is shown here.
const REAL_GIT_FOLDER: &str = "/run/lockpane-git";

/// Cargo keeps these beside its caches, which need not be in the home folder.
const LOGINS: [&str; 2] = [".cargo/credentials", ".cargo/credentials.toml"];

/// Of the links in one folder of settings, so many are followed.
const MAX_LINKED_SETTINGS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    ReadOnly,
    Writable,
    /// A writable folder that is somewhere else outside.
    From(PathBuf),
    /// The same, read-only. It may be a file.
    ReadFrom(PathBuf),
    /// The folder `lower`, with whatever is written going to `upper`.
    Layered {
        lower: PathBuf,
        upper: PathBuf,
        work: PathBuf,
    },
    /// An empty folder of the pane's own.
    Private,
    /// An empty folder or an unreadable file, neither of which can be written.
    Hidden,
    /// An empty folder that cannot be written, where there is nothing outside.
    Empty,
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
        if setting.command.is_empty() {
            mounts.add_caches(bounds, setting);
        }
        for root in bounds.roots().filter(|root| !bounds.roots().any(|other| other != *root && root.starts_with(other)))
        {
            prepare(root)?;
            mounts.0.insert(root.clone(), Mount::Writable);
        }
        if setting.role == (Role::GitHook { writes_project: false }) {
            mounts.0.insert(bounds.project.clone(), Mount::ReadOnly);
            mounts.0.extend(bounds.writable.iter().map(|path| (path.clone(), Mount::Writable)));
        }
        mounts.add_repository(bounds);
        if setting.command.is_empty() {
            mounts.add_state(bounds, kit)?;
        }
        mounts.guard_settings(bounds, setting)?;
        for path in own_files {
            mounts.hide(&path);
        }
        let scripts = setting.scripts.iter().map(|folder| &**folder).filter(|folder| folder.is_dir());
        for path in [kit.folder(), kit.binary()].into_iter().chain(scripts).map(&mut follow).collect::<Vec<_>>() {
            if *mounts.at(&path) != Mount::ReadOnly {
                mounts.restrict(&path, Mount::ReadOnly);
            }
        }
        for (link, target) in links {
            mounts.keep_link(link, target);
        }
        Ok(mounts)
    }

    /// Gives each cache that is in sight, and so would be read-only, a folder of the project's.
    fn add_caches(&mut self, bounds: &Bounds, setting: &Setting) {
        let (store, Some(home)) = (Store::of(bounds, setting), std::env::home_dir()) else { return };
        let is_private = *self.at(Path::new(CACHES_PLACE)) == Mount::Private;
        self.0.extend(store.shared("shared").filter(|_| is_private).map(|it| (CACHES_PLACE.into(), Mount::From(it))));
        let home = real(&home);
        for cache in caches::all(&home, setting.environment) {
            if *self.at(&cache.path) == Mount::ReadOnly && !bounds.holds(&cache.path) && is_direct(&cache.path) {
                let folder = cache.is_folder.then(|| store.shared(&format!("moved/{}", cache.name))).flatten();
                self.0.extend(folder.map(|folder| (cache.path, Mount::From(folder))));
            }
        }
        for login in LOGINS.map(|name| caches::place_of(name, &home, setting.environment)) {
            if !login.starts_with(&home) && is_direct(&login) && !bounds.readable.contains(&login) {
                self.0.insert(login, Mount::Hidden);
            }
        }
    }

    /// Shows the person's own caches beneath the pane's, where `works` says that this machine can.
    #[cfg(target_os = "linux")]
    pub fn layer_caches(&mut self, bounds: &Bounds, kit: &Kit, setting: &Setting, works: impl Fn(&Mount) -> bool) {
        let Some(home) = std::env::home_dir() else { return };
        let mut caches = caches::all(&real(&home), setting.environment);
        let is_free = |path: &Path| !self.0.keys().any(|other| other != path && other.starts_with(path));
        caches.retain(|cache| !bounds.can_change(&cache.path) && is_free(&cache.path));
        caches.retain(|cache| *self.at(&cache.path) == Mount::Private || is_direct(&cache.path));
        self.0.extend(Store::of(bounds, setting).layers(&caches, kit, works));
    }

    fn add_repository(&mut self, bounds: &Bounds) {
        let repository = &bounds.repository;
        let is_covered = |path: &Path| repository.borrowed.as_ref().is_some_and(|git| path.starts_with(&git.common));
        for path in repository.guarded.iter().filter(|it| bounds.holds(it) && !bounds.writable.contains(it)) {
            if is_covered(path) {
                continue;
            }
            if MADE_IF_MISSING.iter().any(|name| path.ends_with(name)) && path.parent().is_some_and(is_direct) {
                let _ = fs::create_dir(path);
            }
            if is_direct(path) {
                self.restrict(path, Mount::ReadOnly);
            }
        }
        let Some(git) = &repository.borrowed else {
            let own = repository.own.iter().filter(|own| bounds.holds(own) && is_direct(own));
            return self.0.extend(own.map(|own| (own.clone(), Mount::Writable)));
        };
        self.0.insert(REAL_GIT_FOLDER.into(), Mount::ReadFrom(git.common.clone()));
        self.restrict(&git.common, Mount::ReadOnly);
        self.restrict(&git.own, Mount::Private);
        // A submodule finds its checkout by a path from its git folder, so a link would not do.
        self.0.extend(Some(git.own.join("modules")).filter(|it| is_direct(it)).map(|it| (it, Mount::ReadOnly)));
    }

    fn add_state(&mut self, bounds: &Bounds, kit: &Kit) -> Result<()> {
        let state = &bounds.state;
        // Whoever makes a state folder writable means the real one.
        for kept in state.kept.iter().filter(|kept| !bounds.writable.iter().any(|given| kept.starts_with(given))) {
            self.restrict(kept, Mount::From(bounds.make_store(kept)?));
        }
        for folder in &state.passing {
            let is_covered = match self.at(folder) {
                Mount::Private => true,
                Mount::From(_) => false,
                _ => !folder.is_dir(),
            };
            if !is_covered && !self.0.contains_key(folder) {
                self.restrict(folder, Mount::Private);
            }
        }
        for entry in state.settings.iter().filter(|entry| !bounds.writable.contains(&entry.path)) {
            let mount = match real(&entry.path) {
                source if source.exists() => {
                    self.show_targets_of_links_in(&source, bounds);
                    Mount::ReadFrom(source)
                }
                _ if *self.at(&entry.path) == Mount::Writable => continue,
                _ if entry.is_folder => Mount::Empty,
                _ => Mount::ReadFrom(
                    kit.write(&format!("blank-{}", entry.blank_text().len()), entry.blank_text().as_bytes())?,
                ),
            };
            self.restrict(&entry.path, mount);
        }
        for (path, mount) in &self.0 {
            match mount {
                Mount::Link(_) => {}
                Mount::ReadFrom(source) => bounds.clear_way_to(path, source.is_dir())?,
                Mount::ReadOnly | Mount::Writable => bounds.clear_way_to(path, path.is_dir())?,
                _ => bounds.clear_way_to(path, true)?,
            }
        }
        Ok(())
    }

    /// People keep each skill or hook in a repository, and link it into place.
    fn show_targets_of_links_in(&mut self, folder: &Path, bounds: &Bounds) {
        // A confined pane could have made a link to anything in a folder that it can write to.
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|_| !bounds.holds(folder));
        let targets = entries.map(|it| it.path()).filter(|it| it.is_symlink()).take(MAX_LINKED_SETTINGS);
        for target in targets.filter(|link| !bounds.can_change(link)).map(|link| real(&link)) {
            if target.exists() && *self.at(&target) == Mount::Private {
                self.0.entry(target).or_insert(Mount::ReadOnly);
            }
        }
    }

    /// Makes each setting that the pane could write to read-only, along with what it leads to if it is a link.
    fn guard_settings(&mut self, bounds: &Bounds, setting: &Setting) -> Result<()> {
        let state = &bounds.state;
        for path in held_for(bounds).map(|entry| &entry.path) {
            if let Some((link, _)) = Trail::of(path).links.first() {
                let advice = "put the file itself there, or accept that with `--writable`";
                return Err(refuse(format!("{} is a link, which the pane could replace; {advice}", shown(link))));
            } else if setting.command.is_empty() && *self.at(path) == Mount::Writable {
                // The relay makes it if it is missing.
                self.restrict(path, Mount::ReadOnly);
            }
        }
        let entries = state.settings.iter().chain(&state.project_settings).map(|entry| &entry.path);
        for path in entries.chain(&state.other_settings).map(|path| real(path)) {
            if path.exists() && *self.at(&path) == Mount::Writable && !bounds.roots().any(|root| *root == path) {
                self.restrict(&path, Mount::ReadOnly);
            }
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &Mount)> {
        self.0.iter()
    }

    /// The mounts that would be lost if their places in the project were replaced, and whether each is read-only.
    #[cfg(target_os = "linux")]
    pub fn guards_in(&self, project: &Path) -> impl Iterator<Item = (PathBuf, bool)> {
        let is_exposed = move |path: &Path| {
            path.parent().is_some_and(|it| it.starts_with(project) && *self.at(it) == Mount::Writable)
        };
        let guards = self
            .0
            .iter()
            .filter(move |(path, mount)| matches!(mount, Mount::ReadOnly | Mount::Writable) && is_exposed(path));
        guards.map(|(path, mount)| (path.clone(), *mount == Mount::ReadOnly))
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

/// The project's settings that must be there, and read-only, for as long as the pane runs.
pub(super) fn held_for(bounds: &Bounds) -> impl Iterator<Item = &Entry> {
    // Nothing can be added to another user's folder, or on a disk that is read-only.
    let is_open = |entry: &&Entry| {
        let Some(folder) = entry.path.ancestors().skip(1).find(|folder| folder.exists()) else { return false };
        let is_ours = folder.metadata().is_ok_and(|found| found.uid() == rustix::process::geteuid().as_raw());
        access(folder, Access::WRITE_OK).map_or_else(|why| is_ours && why != Errno::ROFS, |()| true)
    };
    bounds.state.project_settings.iter().filter(|entry| !bounds.writable.contains(&real(&entry.path))).filter(is_open)
}

#[cfg(target_os = "linux")]
pub(super) fn as_seen_inside(git: &GitFolders) -> GitFolders {
    let common = PathBuf::from(REAL_GIT_FOLDER);
    GitFolders { own: common.join(git.own.strip_prefix(&git.common).unwrap_or(&git.own)), common, ..git.clone() }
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
