//! Tells, among the files that git does not keep, those that can be had again from those that exist only here.

use std::collections::BTreeSet;

use lockpane_sdk::Result;

use crate::git::Git;
use crate::index::{self, Entry, Found};
use crate::names::{Names, joined};
use crate::secrets;
use crate::submodules::Part;

/// Folders that a tool owns. Packages bring test keys and databases with them, so nothing in one is looked at.
const CACHES: &str = "node_modules bower_components .pnpm-store __pycache__ site-packages .venv venv .tox .nox .eggs \
    .mypy_cache .pytest_cache .ruff_cache .hypothesis .gradle .next .nuxt .svelte-kit .angular .astro .turbo .vite \
    .parcel-cache .docusaurus .dart_tool .stack-work .zig-cache .nyc_output .sass-cache .ccls-cache CMakeFiles \
    DerivedData Pods elm-stuff";

/// Folders that a build writes to, and in which people also leave things. Source code and data can have folders of
/// these names too, so one counts only if it is itself what git ignores.
const OUTPUTS: &str = "target build _build .build dist dist-newstyle obj zig-out coverage htmlcov _site .output \
    storybook-static cmake-build-debug cmake-build-release";

const BUILT_FILES: &str = "o a so dylib dll exe class pyc pyo rlib beam gcda gcno tsbuildinfo DS_Store \
    eslintcache coverage";

/// No build makes these.
const DATA_FILES: &str = "sqlite sqlite3 db duckdb dump bak patch";

/// Files that are compared with the main checkout's. Any more count as existing only here.
const MAX_COMPARED: usize = 1000;

const INDEX: &str = "losses";

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Paths are from the top of a checkout, and each of `outputs` ends in `/`. So does a nested repository.
fn is_build_output(path: &str, outputs: &BTreeSet<String>) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_in_output = || path.match_indices('/').any(|(end, _)| outputs.contains(&path[..=end]));
    let is_precious = || has(DATA_FILES, extension) || secrets::is_named_for_secrets(name);
    !name.is_empty()
        && (folders.split('/').any(|folder| has(CACHES, folder) || folder.ends_with(".egg-info"))
            || is_in_output() && !is_precious()
            || has(BUILT_FILES, extension))
}

/// Adds to `names` those of one checkout's ignored files, or of all its untracked ones, that exist only there.
/// `main` is the main checkout, from which a set-up command may have copied some.
pub async fn add_unique(names: &mut Names, git: &Git<'_>, part: &Part, main: &str, only_ignored: bool) -> Result {
    let options: &[&str] = if only_ignored { &["--ignored", "--exclude-standard"] } else { &[] };
    let list = [&["ls-files", "-z", "--others"], options].concat();
    let (mut outputs, mut files) = (BTreeSet::new(), Vec::new());
    let note = |path: &[u8]| {
        let path = joined("", path);
        if path.strip_suffix('/').and_then(|folder| folder.rsplit('/').next()).is_some_and(|name| has(OUTPUTS, name)) {
            outputs.insert(path);
        }
    };
    git.each(&[&list[..], &["--directory"]].concat(), note).await?;
    let sort = |path: &[u8]| match String::from_utf8_lossy(path) {
        name if is_build_output(&name, &outputs) => {}
        name if name.ends_with('/') || files.len() == MAX_COMPARED => names.add(&joined(&part.prefix, path)),
        _ => files.push(path.to_vec()),
    };
    git.each(&list, sort).await?;
    // Whatever cannot be compared counts as existing only here.
    let copies = if files.is_empty() { Vec::new() } else { copies(git, part, main, &files).await.unwrap_or_default() };
    files.iter().filter(|path| !copies.contains(path)).for_each(|path| names.add(&joined(&part.prefix, path)));
    Ok(())
}

/// Those of the files that are links, or that the main checkout has too.
async fn copies(git: &Git<'_>, part: &Part, main: &str, files: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
    let spare = index::empty_spare(git, &part.git_folder, INDEX).await?;
    spare.ok_on(&["update-index", "--add", "--info-only", "-z", "--stdin"], &files.join(&0)).await?;
    let listed = spare.ok_on(&["ls-files", "-z", "--stage"], b"").await?.stdout;
    let entries: Vec<Entry> = listed.split(|&byte| byte == 0).filter_map(Entry::parse).collect();
    let there = git.clone().env("GIT_WORK_TREE", &format!("{main}/{}", part.prefix)).config("core.fileMode", "false");
    let found = index::compare(&there, &part.git_folder, INDEX, &entries).await?;
    let copies = entries.iter().zip(found).filter(|(entry, found)| entry.is_link() || *found == Found::Same);
    Ok(copies.map(|(entry, _)| entry.path.to_vec()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_tool_can_make_again_is_build_output() {
        let built = "node_modules/a/test.key web/dist/app.js target/debug/app a/b.o .DS_Store a.egg-info/PKG-INFO";
        let kept = ".env dev.sqlite3 notes.txt data/target/a.csv web/dist/.env target/dev.db build node_modules/a/";
        let outputs = ["web/dist/", "target/"].map(String::from).into();
        for (paths, expected) in [(built, true), (kept, false)] {
            paths.split_whitespace().for_each(|path| assert_eq!(is_build_output(path, &outputs), expected, "{path}"));
        }
    }
}
