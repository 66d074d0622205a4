//! Asks git about a repository, without changing it and without running anything that the repository names.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use lockpane_base::error::{Error, Result};
use lockpane_system::config::project_of;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use crate::tree;

/// A policy has five seconds in all.
const PATIENCE: Duration = Duration::from_secs(4);

const MAX_OUTPUT_BYTES: u64 = 128 << 20;

const MAX_REFS_BYTES: u64 = 1 << 20;

const INERT: [&str; 6] =
    ["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];

/// Why git could not give a path back as it is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsaved {
    Modified,
    Staged,
    StagedAndModified,
    Untracked,
    Ignored,
}

/// What exists at or under `path`, whose links have been resolved, and is not in the last commit.
pub fn unsaved(path: &Path) -> Result<Vec<(PathBuf, Unsaved)>> {
    let found = path.symlink_metadata().ok();
    let folder = if found.as_ref().is_some_and(|it| it.is_dir()) { path } else { path.parent().unwrap_or(path) };
    let Some(repository) = project_of(folder).filter(|root| root.join(".git").exists()) else {
        return Ok(found.map(|_| (path.to_owned(), Unsaved::Untracked)).into_iter().collect());
    };
    let status =
        ["status", "--porcelain", "-z", "--no-renames", "--ignored", "-unormal", "--ignore-submodules=dirty", "--"];
    let mut git = without_filters(&repository)?;
    let listed = output(git.args(status).arg(path), Vec::new())?;
    let mut unsaved = Vec::new();
    for entry in listed.split(|&byte| byte == 0) {
        let (kind, name) = match entry {
            [b'?', _, _, name @ ..] => (Unsaved::Untracked, name),
            [b'!', _, _, name @ ..] => (Unsaved::Ignored, name),
            [b' ', b'D', ..] | [b'D', b' ', ..] => continue,
            [b' ', _, _, name @ ..] => (Unsaved::Modified, name),
            [_, b' ', _, name @ ..] => (Unsaved::Staged, name),
            [_, _, _, name @ ..] => (Unsaved::StagedAndModified, name),
            _ => continue,
        };
        // Git names the whole of a folder that it ignores, though it was asked about a part.
        let listed: PathBuf = tree::full_path(&repository, name).components().collect();
        match path.starts_with(&listed) && path != listed {
            true => unsaved.extend(found.as_ref().map(|_| (path.to_owned(), kind))),
            false => unsaved.push((listed, kind)),
        }
    }
    // A submodule has filters of its own, so each is asked by itself.
    if repository.join(".gitmodules").exists() {
        let entries = output(command(&repository).args(["ls-files", "--stage", "-z", "--"]).arg(path), Vec::new())?;
        let submodules = entries.split(|&byte| byte == 0).filter(|entry| entry.starts_with(b"160000"));
        for name in submodules.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1)) {
            let submodule = tree::full_path(&repository, name);
            let is_own = project_of(&submodule).as_ref() == Some(&submodule) && submodule != repository;
            if is_own && submodule.canonicalize().is_ok_and(|real| real == submodule) {
                unsaved.extend(self::unsaved(&submodule)?);
            }
        }
    }
    Ok(unsaved)
}

pub(crate) fn tracked(repository: &Path) -> Result<BTreeSet<Vec<u8>>> {
    let listed = output(command(repository).args(["ls-files", "-z"]), Vec::new())?;
    Ok(listed.split(|&byte| byte == 0).map(<[u8]>::to_vec).collect())
}

/// Whether the repository around `root` has each of these contents among its objects.
pub(crate) fn holds(root: &Path, contents: impl Iterator<Item = Result<Vec<u8>>>) -> Result<Vec<bool>> {
    let Some(commit) = head(root) else { return Ok(contents.map(|_| false).collect()) };
    let mut names = String::new();
    for bytes in contents {
        let bytes = bytes?;
        let object = [format!("blob {}\0", bytes.len()).as_bytes(), &bytes].concat();
        names += &match commit.len() == 2 * Sha1::output_size() {
            true => format!("{:x}\n", Sha1::digest(object)),
            false => format!("{:x}\n", Sha256::digest(object)),
        };
    }
    let answers = output(command(root).args(["cat-file", "--batch-check=%(objecttype)"]), names.into())?;
    Ok(String::from_utf8_lossy(&answers).lines().map(|answer| answer == "blob").collect())
}

/// Reads the commit that a checkout is at from its files, since this is wanted at every checkpoint.
pub(crate) fn head(root: &Path) -> Option<String> {
    let head = text_of(&own_folder(root)?.join("HEAD"))?;
    let commit = match head.strip_prefix("ref: ") {
        None => head,
        Some(branch) => {
            let common = common_folder(root)?;
            text_of(&common.join(branch)).or_else(|| {
                let packed = text_of(&common.join("packed-refs"))?;
                packed.lines().find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix(' ')?.to_owned()))
            })?
        }
    };
    (matches!(commit.len(), 40 | 64) && commit.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(commit)
}

/// It is `None` where there is no repository, or nothing has been added to it.
pub(crate) fn index_bytes(root: &Path) -> Option<u64> {
    own_folder(root)?.join("index").metadata().ok().map(|index| index.len())
}

pub(crate) fn is_linked_worktree(folder: &Path) -> bool {
    own_folder(folder).is_some_and(|git| git.join("commondir").exists())
}

pub(crate) fn common_folder(root: &Path) -> Option<PathBuf> {
    own_folder(root).map(|own| text_of(&own.join("commondir")).map_or(own.clone(), |common| own.join(common)))
}

fn own_folder(root: &Path) -> Option<PathBuf> {
    let git = root.join(".git");
    if git.metadata().ok()?.is_dir() { Some(git) } else { Some(root.join(text_of(&git)?.strip_prefix("gitdir: ")?)) }
}

fn text_of(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&tree::read_start(file, MAX_REFS_BYTES)?).trim().to_owned())
}

fn command(repository: &Path) -> Command {
    let mut git = Command::new("git");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    git.current_dir(repository).env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "").args(INERT);
    git
}

/// Git passes a file through its filter to see whether it has changed.
fn without_filters(repository: &Path) -> Result<Command> {
    let keys = output(command(repository).args(["config", "-z", "--list", "--name-only"]), Vec::new())?;
    let filters = keys.split(|&byte| byte == 0).filter(|key| key.starts_with(b"filter."));
    let mut git = command(repository);
    for key in filters {
        if key.contains(&b'=') {
            return Err(Error::failed("the repository has a filter that cannot be turned off, so git was not asked"));
        }
        git.arg("-c").arg(OsStr::from_bytes(&[key, b"="].concat()));
    }
    Ok(git)
}

fn output(git: &mut Command, input: Vec<u8>) -> Result<Vec<u8>> {
    lockpane_system::background::may_block();
    let failed = |why: &dyn std::fmt::Display| Error::failed(format!("git could not be asked: {why}"));
    let git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = git.spawn().map_err(|error| failed(&error))?;
    let ((stdin, stdout), (done, printed)) = ((child.stdin.take(), child.stdout.take()), mpsc::channel());
    if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
        std::thread::spawn(move || stdin.write_all(&input));
    }
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        stdout.map(|stdout| done.send(stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).map(|_| bytes)));
    });
    let printed = printed.recv_timeout(PATIENCE).inspect_err(|_| _ = child.kill());
    match (printed, child.wait().map_err(|error| failed(&error))?) {
        (Ok(Ok(bytes)), status) if status.success() => Ok(bytes),
        (Err(_), _) => Err(Error::timed_out("git did not answer in time")),
        (_, status) => Err(failed(&status)),
    }
}
