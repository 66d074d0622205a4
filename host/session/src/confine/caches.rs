//! The package caches of a confined pane. It reads the person's own, and what it adds stays with the project's panes.
//!
//! Invariant: nothing that a confined pane writes to a cache is read by a program outside.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::links::real;
use super::mounts::Mount;
use super::{Bounds, Env, Kit, Setting};
use lockpane_system::config::create_private_folder;

const DOWNLOADS: [&str; 11] = [
    ".bun/install/cache",
    ".cache/pip",
    ".cache/pnpm",
    ".cache/uv",
    ".cache/yarn",
    ".cargo/git",
    ".cargo/registry",
    ".gradle/caches",
    ".m2/repository",
    ".npm",
    "go/pkg",
];

/// This holds what was compiled from other projects, so it starts empty.
const BUILDS: &str = ".cache/go-build";

/// Panes that share Cargo's caches must share these files too, or they would unpack over each other.
const LOCKS: [&str; 2] = [".cargo/.package-cache", ".cargo/.package-cache-mutate"];

/// Each variable moves a folder out of its usual place in the home folder. The first that is set counts.
const MOVED_BY: [(&str, &str); 8] = [
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("npm_config_cache", ".npm"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("XDG_CACHE_HOME", ".cache"),
];

/// The caches that the project's panes share are mounted here and reached by links, which cost less than mounts.
pub(super) const CACHES_PLACE: &str = "/run/lockpane-caches";

pub(super) struct Cache {
    pub path: PathBuf,
    /// It has this name in the project's store.
    pub name: String,
    pub is_folder: bool,
    is_downloads: bool,
}

pub(super) fn all(home: &Path, environment: &Env) -> Vec<Cache> {
    let cache = |usual: &str| Cache {
        path: place_of(usual, home, environment),
        name: usual.replace('/', "-"),
        is_folder: !LOCKS.contains(&usual),
        is_downloads: DOWNLOADS.contains(&usual),
    };
    DOWNLOADS.into_iter().chain([BUILDS]).chain(LOCKS).map(cache).collect()
}

pub(super) fn place_of(usual: &str, home: &Path, environment: &Env) -> PathBuf {
    let moved = MOVED_BY.iter().find_map(|(variable, folder)| {
        let to = environment.get(*variable).filter(|to| to.starts_with('/') && !to.contains(':'))?;
        Some(real(Path::new(to)).join(Path::new(usual).strip_prefix(folder).ok()?).components().collect())
    });
    moved.unwrap_or_else(|| home.join(usual))
}

/// The folder outside that holds the caches of one project's confined panes.
pub(super) struct Store(PathBuf);

impl Store {
    pub fn of(bounds: &Bounds, setting: &Setting) -> Self {
        Self(setting.paths.cache.join("confined").join(bounds.project_digest()))
    }

    /// Returns the folder for what has nothing beneath it, or nothing if it cannot be made.
    pub fn shared(&self, name: &str) -> Option<PathBuf> {
        let folder = self.0.join(name);
        create_private_folder(&folder).ok().map(|()| folder)
    }

    /// Returns the mounts that lay a writable layer over each of these caches that the person has.
    pub fn layers(&self, caches: &[Cache], kit: &Kit, works: impl Fn(&Mount) -> bool) -> Vec<(PathBuf, Mount)> {
        let mut present = caches.iter().filter(|cache| cache.is_downloads && cache.path.is_dir()).peekable();
        let Some(slot) = present.peek().and_then(|_| self.claim_slot(kit)) else { return Vec::new() };
        let layers = present.filter_map(|cache| {
            let [upper, work] = ["upper", "work"].map(|part| slot.join(part).join(&cache.name));
            create_private_folder(&upper).and(create_private_folder(&work)).ok()?;
            Some((cache.path.clone(), Mount::Layered { lower: real(&cache.path), upper, work }))
        });
        layers.filter(|(_, mount)| works(mount)).collect()
    }

    /// The kernel lets only one mount at a time write to a layer. So each pane takes the first set of layers whose
    /// owner, a link to a kit, has gone.
    fn claim_slot(&self, kit: &Kit) -> Option<PathBuf> {
        let layers = self.shared("layers")?;
        let turn = fs::File::open(&layers).ok().filter(|folder| folder.lock().is_ok())?;
        let slot =
            (0..).map(|number: u32| layers.join(number.to_string())).find(|slot| !slot.join("owner").exists())?;
        let _ = fs::remove_file(slot.join("owner"));
        create_private_folder(&slot).and_then(|()| symlink(kit.folder(), slot.join("owner"))).ok()?;
        drop(turn);
        Some(slot)
    }
}
