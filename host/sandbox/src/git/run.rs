//! Runs git's plumbing on one git folder.
//!
//! Invariant: these commands start no hook, filter or transport, and read no file of the checkout.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lockpane_session::confine::GitFolders;
use lockpane_system::os::memory_file;
use serde::{Deserialize, Serialize};

use super::DETACHED;

const INERT: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];

/// With `/` as the work tree no file matches the index's record of it, so git never passes one through a filter.
const VARIABLES: [(&str, &str); 6] = [
    ("GIT_WORK_TREE", "/"),
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_COMMITTER_NAME", "lockpane"),
    ("GIT_COMMITTER_EMAIL", "lockpane@localhost"),
];

/// A prompt or an editor holds the index for a moment each time that it runs `git status`.
const INDEX_TRIES: usize = 100;
const INDEX_RETRY: Duration = Duration::from_millis(20);

pub struct Git {
    tool: PathBuf,
    checkout: PathBuf,
    pub folder: PathBuf,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Refs {
    /// The branch that is checked out, which may have no commit yet.
    pub head: Option<String>,
    pub tips: BTreeMap<String, String>,
    /// Each symbolic ref, with its target.
    pub aliases: Vec<(String, String)>,
}

impl Refs {
    pub fn checked_out(&self) -> Option<&String> {
        self.tips.get(self.head.as_deref().unwrap_or(DETACHED))
    }
}

impl Git {
    pub fn of(GitFolders { tool, checkout, .. }: &GitFolders, folder: PathBuf) -> Self {
        Self { tool: tool.clone(), checkout: checkout.clone(), folder }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.tool);
        command.args(INERT).args(arguments).env_clear().envs(VARIABLES).env("GIT_DIR", &self.folder).current_dir("/");
        command.stdin(Stdio::null());
        command
    }

    pub fn run_with(&self, arguments: &[&str], input: impl Into<Stdio>, output: impl Into<Stdio>) -> Result<Vec<u8>> {
        let ran = self.command(arguments).stdin(input).stdout(output).output().context("cannot run git")?;
        let said = String::from_utf8_lossy(&ran.stderr);
        let cause = said.lines().find(|line| !line.starts_with("warning"));
        ensure!(ran.status.success(), "git {} failed: {}", arguments[0], cause.unwrap_or_default());
        Ok(ran.stdout)
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        let printed = self.run_with(arguments, Stdio::null(), Stdio::piped())?;
        Ok(String::from_utf8_lossy(&printed).trim_end().to_owned())
    }

    pub fn feed(&self, arguments: &[&str], input: &[u8]) -> Result<()> {
        self.run_with(arguments, holding(input)?, Stdio::null()).map(drop)
    }

    pub fn refs(&self) -> Result<Refs> {
        let listed = self.run(&["for-each-ref", "--format=%(HEAD)%(objectname) %(refname) %(symref)"])?;
        let mut refs = Refs::default();
        for line in listed.lines().filter(|line| !line.contains(char::REPLACEMENT_CHARACTER)) {
            let mut words = line[1..].split(' ').map(String::from);
            let (Some(tip), Some(name)) = (words.next(), words.next()) else { continue };
            refs.head = refs.head.or_else(|| line.starts_with('*').then(|| name.clone()));
            match words.next().filter(|target| !target.is_empty()) {
                Some(target) => refs.aliases.push((name, target)),
                None => drop(refs.tips.insert(name, tip)),
            }
        }
        refs.head = refs.head.or_else(|| self.run(&["symbolic-ref", "HEAD"]).ok());
        if refs.head.is_none() {
            refs.tips.insert(DETACHED.into(), self.run(&["rev-parse", "--verify", "HEAD"])?);
        }
        Ok(refs)
    }

    pub fn contains(&self, commit: &str, ancestor: &str) -> bool {
        commit == ancestor || self.run(&["merge-base", "--is-ancestor", ancestor, commit]).is_ok()
    }

    /// Changes in the index the paths that differ between two commits. Whatever else is staged stays so.
    pub fn move_index(&self, from: Option<&String>, to: Option<&String>) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let tree = |commit: Option<&String>| {
            commit.cloned().map_or_else(|| self.run(&["hash-object", "-t", "tree", "--stdin"]), Ok)
        };
        let arguments = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", &tree(from)?, &tree(to)?];
        let listed = self.run_with(&arguments, Stdio::null(), Stdio::piped())?;
        let (mut entries, mut left_out) = (Vec::new(), Vec::new());
        let is_sparse = self.folder.join("info/sparse-checkout").exists()
            && self.run(&["config", "--bool", "core.sparseCheckout"]).is_ok_and(|it| it == "true");
        for pair in Vec::from_iter(listed.split(|&byte| byte == 0)).chunks_exact(2) {
            if let [_, mode, _, object, ..] = Vec::from_iter(pair[0].split(|&byte| byte == b' '))[..] {
                entries.extend([mode, b" ", object, b"\t", pair[1], b"\0"].concat());
                let is_missing = || self.checkout.join(OsStr::from_bytes(pair[1])).symlink_metadata().is_err();
                if is_sparse && mode != b"000000" && is_missing() {
                    left_out.extend([pair[1], b"\0"].concat());
                }
            }
        }
        self.update_index(&["update-index", "-z", "--index-info"], &entries)?;
        match left_out.is_empty() {
            true => Ok(()),
            false => self.update_index(&["update-index", "--skip-worktree", "-z", "--stdin"], &left_out),
        }
    }

    fn update_index(&self, arguments: &[&str], input: &[u8]) -> Result<()> {
        let enter = || self.feed(arguments, input);
        for _ in 1..INDEX_TRIES {
            match enter() {
                Err(error) if error.to_string().contains("index.lock") => std::thread::sleep(INDEX_RETRY),
                entered => return entered,
            }
        }
        enter()
    }
}

/// Returns a file in memory that is ready to be read.
pub fn holding(bytes: &[u8]) -> Result<File> {
    let mut file = memory_file("/tmp".as_ref())?;
    file.write_all(bytes).and_then(|()| file.rewind())?;
    Ok(file)
}
