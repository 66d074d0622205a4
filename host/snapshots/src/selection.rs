//! Decides what a snapshot leaves out.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use lockpane_base::error::Error;
use lockpane_system::config::{SnapshotsConfig, project_of};

use crate::error::Result;
use crate::files::range_under;
use crate::{Gap, git, tree};

const REPOSITORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// A package manager fills these, whether or not git ignores them.
const PACKAGES: [&str; 4] = ["node_modules", "bower_components", ".pnpm-store", "site-packages"];

/// A tool marks a folder of its own with this.
const CACHE_MARK: &str = "CACHEDIR.TAG";

/// A virtual environment can be made in a folder of source code, so its mark counts only beside a name that says so.
const ENVIRONMENT_MARK: &str = "pyvenv.cfg";

/// Source code has folders of these names too, so one is a build's only if git ignores it.
const OUTPUTS: &str = "__pycache__ _build _site .angular .astro .build .dart_tool .docusaurus .eggs .gradle .next .nox \
    .nuxt .output .parcel-cache .stack-work .svelte-kit .terraform .tox .turbo .venv .vite .zig-cache build \
    cmake-build-debug cmake-build-release coverage DerivedData dist dist-newstyle elm-stuff htmlcov obj Pods \
    storybook-static target zig-out";

/// Any other folder that git ignores is left out whole if it holds more than this.
const MAX_IGNORED_ENTRIES: usize = 5000;
const MAX_IGNORED_BYTES: u64 = 256 << 20;

const MAX_PATTERN_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub limits: SnapshotsConfig,
    /// lockpane's own folders, which are never saved.
    pub hidden: Vec<PathBuf>,
}

/// It remembers what it has read, so it serves one walk.
pub(crate) struct Selection<'a> {
    root: &'a Path,
    settings: &'a Settings,
    skipped: Gitignore,
    patterns: HashMap<PathBuf, Gitignore>,
    ignored_folders: HashMap<PathBuf, bool>,
    /// By repository. It is `None` where git could not say.
    tracked: HashMap<PathBuf, Option<BTreeSet<Vec<u8>>>>,
}

pub(crate) fn is_repository_name(name: &[u8]) -> bool {
    REPOSITORIES.iter().any(|own| name.eq_ignore_ascii_case(own.as_bytes()))
}

impl<'a> Selection<'a> {
    pub fn new(root: &'a Path, settings: &'a Settings) -> Result<Self> {
        let mistake = |error| Error::invalid(format!("snapshots.skip in config.toml has a mistake: {error}"));
        let mut skipped = GitignoreBuilder::new(root);
        for pattern in &settings.limits.skip {
            skipped.add_line(None, pattern).map_err(mistake)?;
        }
        let (skipped, (patterns, ignored_folders, tracked)) = (skipped.build().map_err(mistake)?, Default::default());
        Ok(Self { root, settings, skipped, patterns, ignored_folders, tracked })
    }

    /// What is left out for its name alone, whatever it was before.
    pub fn by_name(&self, path: &[u8], is_folder: bool) -> Option<Gap> {
        if is_repository_name(tree::split(path).1) {
            return Some(Gap::Repository);
        }
        let path = (is_folder || !self.skipped.is_empty()).then(|| tree::full_path(self.root, path))?;
        (self.settings.hidden.contains(&path) || self.skipped.matched(&path, is_folder).is_ignore())
            .then_some(Gap::Other)
    }

    /// With `was_too_large`, git is not asked again about a file that keeps growing.
    pub fn file(&mut self, path: &[u8], size: u64, was_too_large: bool) -> Option<Gap> {
        let SnapshotsConfig { max_file_mib, max_ignored_file_mib, .. } = self.settings.limits;
        let is_large_and_ignored = size > max_ignored_file_mib << 20 && {
            let path = tree::full_path(self.root, path);
            self.is_ignored(&path, false) && (was_too_large || self.is_tracked(&path) == Some(false))
        };
        (size > max_file_mib << 20 || is_large_and_ignored).then_some(Gap::TooLarge)
    }

    pub fn folder(&mut self, path: &[u8]) -> Option<Gap> {
        let path = tree::full_path(self.root, path);
        let (name, is_ignored) = (path.file_name()?.to_str().unwrap_or_default(), self.is_ignored(&path, true));
        if git::is_linked_worktree(&path) {
            return Some(Gap::Repository);
        }
        let is_output = is_ignored && OUTPUTS.split_whitespace().any(|output| output == name);
        let (is_packages, is_environment) = (PACKAGES.contains(&name), name.contains("env"));
        let is_marked =
            if path.join(ENVIRONMENT_MARK).exists() { is_environment } else { path.join(CACHE_MARK).exists() };
        let is_remade = is_output || is_packages || is_marked;
        let gap = match is_remade {
            true => Gap::Remade,
            false if is_ignored && self.is_too_full(&path) => Gap::TooLarge,
            false => return None,
        };
        // If git cannot say, only what is almost never tracked is left out.
        (!self.is_tracked(&path).unwrap_or(!is_packages && !is_marked)).then_some(gap)
    }

    fn is_too_full(&self, folder: &Path) -> bool {
        let (mut left, mut entries, mut bytes) = (vec![folder.to_owned()], 0, 0);
        while let Some(folder) = left.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (name, Ok(found)) = (entry.file_name(), entry.metadata()) else { continue };
                if found.is_dir() && !PACKAGES.iter().chain(&REPOSITORIES).any(|own| name == *own) {
                    left.push(entry.path());
                } else if found.len() <= self.settings.limits.max_ignored_file_mib << 20 {
                    bytes += found.len();
                }
                entries += 1;
                if entries > MAX_IGNORED_ENTRIES || bytes > MAX_IGNORED_BYTES {
                    return true;
                }
            }
        }
        false
    }

    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> bool {
        let Some(parent) = path.parent().filter(|_| path != self.root) else { return false };
        if let Some(&known) = self.ignored_folders.get(path) {
            return known;
        }
        let root = self.root;
        let is_ignored = self.is_ignored(parent, true) || {
            let mut nearest_first = parent.ancestors().take_while(|folder| folder.starts_with(root));
            let verdict = nearest_first.find_map(|folder| {
                let patterns = self.patterns.entry(folder.to_owned()).or_insert_with(|| patterns_in(folder, root));
                Some(patterns.matched(path, is_folder)).filter(|it| !it.is_none()).map(|it| it.is_ignore())
            });
            verdict.unwrap_or(false)
        };
        self.ignored_folders.extend(is_folder.then(|| (path.to_owned(), is_ignored)));
        is_ignored
    }

    /// Whether git tracks the path, or anything beneath it.
    fn is_tracked(&mut self, path: &Path) -> Option<bool> {
        let repository = path.parent().and_then(project_of).filter(|root| git::index_bytes(root).is_some());
        let Some(repository) = repository else { return Some(false) };
        let inside = path.strip_prefix(&repository).unwrap_or(path).as_os_str().as_encoded_bytes();
        let tracked = self.tracked.entry(repository).or_insert_with_key(|repository| git::tracked(repository).ok());
        let (from, to) = range_under(inside);
        tracked.as_ref().map(|tracked| tracked.contains(inside) || tracked.range(from..to).next().is_some())
    }
}

fn patterns_in(folder: &Path, root: &Path) -> Gitignore {
    let own = (folder == root).then(|| git::common_folder(root)).flatten().map(|git| git.join("info/exclude"));
    let mut patterns = GitignoreBuilder::new(folder);
    let files = own.into_iter().chain([folder.join(".gitignore")]);
    for bytes in files.filter_map(|file| tree::read_start(&file, MAX_PATTERN_FILE_BYTES)) {
        // Git passes over a pattern that makes no sense, too.
        let text = String::from_utf8_lossy(&bytes);
        text.trim_start_matches('\u{feff}').lines().for_each(|line| _ = patterns.add_line(None, line));
    }
    patterns.build().unwrap_or_else(|_| Gitignore::empty())
}
