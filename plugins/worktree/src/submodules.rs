//! A worktree's submodules: finding them, filling them in, and keeping their commits.
//!
//! Git clones each submodule afresh for each worktree, into the worktree's own git folder. So a commit made in one
//! exists nowhere else until it is copied to the clone that the main checkout uses.

use std::collections::{BTreeMap, BTreeSet};

use lockpane_sdk::Result;

use crate::git::{self, Git};
use crate::index::Entry;
use crate::lock_files;
use crate::review::plain;
use crate::tree::Tree;

/// Under this a repository keeps commits that would otherwise have gone with a worktree.
const KEPT: &str = "refs/lockpane/kept";

/// The worktree itself, or a submodule of it that is checked out.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// Its path in the worktree, with a closing `/`. Empty for the worktree itself.
    pub prefix: String,
    pub folder: String,
    pub git_folder: String,
}

/// The worktree comes first, and each submodule after the part that holds it.
pub async fn parts(tree: &Tree) -> Result<Vec<Part>> {
    let mut parts =
        vec![Part { prefix: String::new(), folder: tree.path.clone(), git_folder: tree.git_folder.clone() }];
    let mut next = 0;
    while let Some(outer) = parts.get(next).cloned() {
        next += 1;
        for path in declared(&outer.folder).await?.into_keys() {
            let folder = format!("{}/{path}", outer.folder);
            if let Some(git_folder) = git_folder_of(&folder).await? {
                parts.push(Part { prefix: format!("{}{path}/", outer.prefix), folder, git_folder });
            }
        }
    }
    Ok(parts)
}

/// `None` unless the folder is the top of a checkout.
async fn git_folder_of(folder: &str) -> Result<Option<String>> {
    if !git::is_folder(folder).await? {
        return Ok(None);
    }
    let found = Git::looking(folder).ask(&["rev-parse", "--show-toplevel", "--absolute-git-dir"]).await?;
    Ok(found.and_then(|found| Some(found.strip_prefix(folder)?.strip_prefix('\n')?.to_owned())))
}

/// The name of each submodule of one checkout, by path. An agent can write `.gitmodules`, so the index must agree.
async fn declared(folder: &str) -> Result<BTreeMap<String, String>> {
    let git = Git::looking(folder);
    let listed = git.ask(&["config", "-z", "--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$"]).await?;
    let named = |record: &str| {
        let (key, path) = record.split_once('\n')?;
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        name.split('/').all(|part| part != "..").then(|| (path.to_owned(), name.to_owned()))
    };
    let mut named: BTreeMap<String, String> = listed.unwrap_or_default().split('\0').filter_map(named).collect();
    let mut found = BTreeMap::new();
    if !named.is_empty() {
        let confirm = |record: &[u8]| {
            let entry = Entry::parse(record).filter(Entry::is_submodule);
            found.extend(entry.and_then(|entry| named.remove_entry(&*String::from_utf8_lossy(entry.path))));
        };
        git.each(&["ls-files", "-z", "--stage"], confirm).await?;
    }
    Ok(found)
}

/// Checks out every submodule, and returns a warning for each that it could not.
pub async fn fill(tree: &Tree) -> Result<Vec<String>> {
    let main = Git::looking(&tree.repository).checkouts().await?.into_iter().next();
    let main = main.map(|main| main.path).unwrap_or_default();
    // Each checkout, with the main checkout's counterparts of its folder and its git folder.
    let (mut waiting, mut warnings) = (vec![(tree.path.clone(), main, tree.repository.clone())], Vec::new());
    while let Some((outer, main, store)) = waiting.pop() {
        for (path, name) in declared(&outer).await? {
            let (folder, main) = (format!("{outer}/{path}"), format!("{main}/{path}"));
            let store = git_folder_of(&main).await?.unwrap_or_else(|| format!("{store}/modules/{name}"));
            if let Err(error) = fill_one(&outer, &path, &name, &store).await {
                let advice = "`git submodule update --init` tries again";
                warnings.push(format!("the submodule {} was not filled in; {advice}. {error}", plain(&folder)));
            } else if git_folder_of(&folder).await?.is_some() {
                waiting.push((folder, main, store));
            }
        }
    }
    Ok(warnings)
}

/// The main checkout's clone, in `store`, comes first: it needs no network, and may hold commits that were never pushed.
async fn fill_one(outer: &str, path: &str, name: &str, store: &str) -> Result {
    let (git, folder) = (Git::changing(outer, None), format!("{outer}/{path}"));
    let (pathspec, url_key) = (format!(":(literal){path}"), format!("submodule.{name}.url"));
    let update = ["submodule", "--quiet", "update", "--", &pathspec];
    git.ok(&["submodule", "--quiet", "init", "--", &pathspec]).await?;
    if let Some(url) = git.setting(&url_key).await?
        && git::is_folder(store).await?
    {
        let local = git.clone().config("protocol.file.allow", "always").config(&url_key, store);
        local.config("clone.defaultRemoteName", "origin").run(&update).await?;
        if git_folder_of(&folder).await?.is_some() {
            let inner = Git::changing(&folder, None);
            inner.ok(&["config", "--", "remote.origin.url", &url]).await?;
            fetch(&inner, store, &["--prune"], &["+refs/remotes/origin/*:refs/remotes/origin/*"]).await?;
        }
    }
    git.ok(&update).await.map(drop)
}

/// Copies each commit that only a submodule of this worktree has to the main checkout's clone of that submodule.
/// Returns what to tell the person.
pub async fn keep_commits(tree: &Tree) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for clone in clones(tree).await? {
        let (source, store) = (format!("{}/{clone}", tree.git_folder), format!("{}/{clone}", tree.repository));
        let tips = unpushed_tips(&bare(Git::looking(&source))).await?;
        if tips.is_empty() {
            continue;
        }
        let is_new = make_store(&tree.repository, &store, &source).await?;
        let git = bare(Git::changing(&store, None));
        for tip in tips {
            if git.ask(&["for-each-ref", "--count=1", "--contains", &tip]).await?.is_none_or(|refs| refs.is_empty()) {
                let name = ref_to_keep(&store, &tip).await?;
                fetch(&git, &source, &[], &[&format!("{tip}:{name}")]).await?;
                notes.push(format!("A submodule's commit is kept in {} as {name}", plain(&store)));
            }
            if is_new {
                git.ok(&["update-ref", "--no-deref", "HEAD", &tip]).await?;
            }
        }
    }
    Ok(notes)
}

/// The name under which a repository is to keep a commit, free to be written.
pub async fn ref_to_keep(git_folder: &str, commit: &str) -> Result<String> {
    let name = format!("{KEPT}/{commit}");
    // A lock on it is from a try that was killed, and whoever writes this ref writes the same.
    lock_files::delete(&format!("{git_folder}/{name}.lock")).await.map(|()| name)
}

/// Where in the worktree's git folder there are clones, whether or not they are still checked out.
async fn clones(tree: &Tree) -> Result<Vec<String>> {
    let mut clones = Vec::new();
    if git::is_folder(&format!("{}/modules", tree.git_folder)).await? {
        // With no index, this lists the folder's files.
        let git = bare(Git::looking(&tree.git_folder)).env("GIT_INDEX_FILE", "lockpane-none");
        let mut files = BTreeSet::new();
        let note = |path: &[u8]| {
            if path.ends_with(b"/HEAD") || path.ends_with(b"/config") {
                files.insert(String::from_utf8_lossy(path).into_owned());
            }
        };
        git.each(&["ls-files", "-z", "--others", "--", "modules"], note).await?;
        let folders = files.iter().filter_map(|file| file.strip_suffix("/HEAD"));
        clones.extend(folders.filter(|folder| files.contains(&format!("{folder}/config"))).map(String::from));
    }
    Ok(clones)
}

/// The newest of the commits that no remote has, be they on a branch, in a stash or only in a reflog.
async fn unpushed_tips(git: &Git<'_>) -> Result<Vec<String>> {
    let (mut tips, mut parents) = (Vec::new(), BTreeSet::new());
    let note = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let mut commits = line.split(' ').map(String::from);
        tips.extend(commits.next().filter(|commit| !parents.remove(commit)));
        parents.extend(commits);
    };
    let args = ["rev-list", "--topo-order", "--parents", "--all", "--reflog", "--not", "--remotes"];
    git.each_ended_by(b'\n', &args, note).await?;
    Ok(tips)
}

/// If the main checkout has no clone yet, makes the one that `git submodule update` will find. Returns whether it did.
async fn make_store(repository: &str, store: &str, source: &str) -> Result<bool> {
    let git = bare(Git::changing(store, None));
    if git::is_folder(store).await? && git.resolve("HEAD").await?.is_some() {
        return Ok(false);
    }
    Git::changing(repository, None).ok(&["init", "--quiet", "--bare", "--", store]).await?;
    git.ok(&["config", "core.bare", "false"]).await?;
    if let Some(url) = bare(Git::looking(source)).setting("remote.origin.url").await? {
        git.run(&["remote", "add", "--", "origin", &url]).await?;
    }
    Ok(true)
}

/// For running in a git folder whose working files may have gone.
fn bare(git: Git<'_>) -> Git<'_> {
    git.env("GIT_DIR", ".").env("GIT_WORK_TREE", ".")
}

async fn fetch(git: &Git<'_>, source: &str, options: &[&str], refspecs: &[&str]) -> Result {
    // Only the second version of the protocol gives out a commit that no ref names.
    let git = git.clone().config("protocol.file.allow", "always").config("protocol.version", "2");
    let quietly = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
    // The source's settings may name a folder of working files that has gone.
    let serve = "--upload-pack=git --work-tree=. upload-pack";
    git.ok(&[&["fetch", "--update-shallow", serve], &quietly[..], options, &["--", source], refspecs].concat())
        .await
        .map(drop)
}
