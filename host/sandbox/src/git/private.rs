//! Fills a confined pane's own git folder, so that git finds there what it would find in the real one.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lockpane_session::confine::ports::receive;
use lockpane_session::confine::{GitFolders, HAND_OVER_COMMAND};
use shell_words::quote;

use super::run::{Git, Refs};
use super::{DETACHED, STASH};

/// These entries of the common folder are copied.
const COMMON_FILES: [&str; 4] = ["info/attributes", "info/exclude", "logs/refs/stash", "shallow"];

/// These entries of the checkout's own folder are copied.
const OWN_FILES: [&str; 6] =
    ["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "config.worktree", "index", "info/sparse-checkout"];

/// git writes in these. Any other folder is some tool's, such as git-crypt's keys, and is linked to.
const WRITTEN_FOLDERS: [&str; 13] = [
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "rr-cache",
    "sequencer",
    "worktrees",
];

const HOOK: &str = "reference-transaction";

pub struct PrivateFolder {
    pub(super) own: Git,
    /// The real repository, which is read-only here.
    pub(super) real: Git,
    pub(super) folders: GitFolders,
    /// The real refs, as far as the pane's have been brought up to them.
    pub(super) seen: Refs,
    /// This names each entry that the stash began with.
    pub(super) persons_stashes: String,
}

impl PrivateFolder {
    /// The relay, if there is one, has read the refs already.
    pub fn make(folders: GitFolders, own: PathBuf, relay: Option<&UnixStream>) -> Result<Self> {
        let [own, real] = [own, folders.own.clone()].map(|folder| Git::of(&folders, folder));
        let seen = match relay {
            Some(relay) => receive::<Result<Refs, String>>(relay)?.0.map_err(anyhow::Error::msg)?,
            None => real.refs()?,
        };
        let mut private = Self { own, real, folders, seen, persons_stashes: String::new() };
        private.fill().map(|()| private)
    }

    /// Starts again from the real repository, if the pane has deleted what git cannot do without.
    pub(super) fn mend(&mut self) -> Result<()> {
        if ["HEAD", "config", "refs", "objects/info/alternates"].iter().all(|name| self.own.folder.join(name).exists())
        {
            return Ok(());
        }
        let _ = fs::set_permissions(self.own.folder.join("hooks"), fs::Permissions::from_mode(0o755));
        for entry in fs::read_dir(&self.own.folder)?.flatten() {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        self.seen = self.real.refs()?;
        self.fill()
    }

    fn fill(&mut self) -> Result<()> {
        let GitFolders { common, own: real_own, .. } = &self.folders;
        self.persons_stashes = fs::read(common.join("logs/refs/stash"))
            .map(|log| String::from_utf8_lossy(&log).into())
            .unwrap_or_default();
        self.persons_stashes.extend(self.seen.tips.get(STASH).map(String::as_str));
        // A submodule that was cloned here would be lost, and leave a pointer to nowhere in the checkout.
        let _ = fs::DirBuilder::new().mode(0o555).create(self.own.folder.join("modules"));
        for folder in ["hooks", "info", "logs/refs", "objects/info", "objects/pack", "refs/heads", "refs/tags"] {
            fs::create_dir_all(self.own.folder.join(folder))?;
        }
        let names_in = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name());
        let shared_indexes =
            names_in(real_own).filter_map(|it| it.into_string().ok()).filter(|it| it.starts_with("sharedindex."));
        let own_files = OWN_FILES.map(String::from).into_iter().chain(shared_indexes).map(|name| (real_own, name));
        for (folder, name) in COMMON_FILES.map(|name| (common, name.to_owned())).into_iter().chain(own_files) {
            self.copy(&folder.join(&name), &name).with_context(|| format!("cannot copy its {name}"))?;
        }
        let tools =
            names_in(common).filter(|name| !WRITTEN_FOLDERS.iter().any(|it| name == it) && common.join(name).is_dir());
        let hooks = names_in(&common.join("hooks"))
            .filter(|name| name != HOOK && !name.as_encoded_bytes().ends_with(b".sample"));
        for name in tools.map(PathBuf::from).chain(hooks.map(|name| Path::new("hooks").join(name))) {
            // A hook that is a relative link leads into the checkout, as it does outside.
            let is_relative =
                |target: &PathBuf| name.starts_with("hooks") && common == real_own && target.starts_with("../..");
            let target = common.join(&name).read_link().ok().filter(is_relative).unwrap_or_else(|| common.join(&name));
            symlink(target, self.own.folder.join(name))?;
        }
        self.write("objects/info/alternates", common.join("objects").as_os_str().as_encoded_bytes())?;
        self.write_config()?;
        self.write_hook()?;
        self.write_refs()
    }

    /// git compares the index's time with those of the files, so the copy keeps it.
    fn copy(&self, original: &Path, name: &str) -> std::io::Result<()> {
        let Ok(mut from) = fs::File::open(original) else { return Ok(()) };
        let mut to = fs::File::create(self.own.folder.join(name))?;
        std::io::copy(&mut from, &mut to)?;
        to.set_modified(from.metadata()?.modified()?)
    }

    fn write_config(&self) -> Result<()> {
        let GitFolders { common, own, checkout, .. } = &self.folders;
        let mut config = fs::read(common.join("config")).unwrap_or_default();
        config.extend(b"\n[maintenance]\n\tauto = false\n");
        if common != own {
            let path = checkout.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            config.extend(format!("[core]\n\tbare = false\n\tworktree = \"{path}\"\n").bytes());
        }
        if common.join("reftable").exists() {
            config.extend(b"[extensions]\n\trefStorage = files\n");
        }
        self.write("config", &config)
    }

    /// With this, a commit is in the real repository by the time that `git commit` ends.
    fn write_hook(&self) -> Result<()> {
        let (theirs, binary) = (self.folders.common.join("hooks").join(HOOK), std::env::current_exe()?);
        let [theirs, binary, rebasing] = [theirs, binary, self.own.folder.join("rebase-merge")]
            .map(|path| quote(&path.to_string_lossy()).into_owned());
        let script = format!(
            "#!/bin/sh\nupdates=$(cat)\n[ ! -x {theirs} ] || printf '%s\\n' \"$updates\" | {theirs} \"$@\" || exit\n\
             case \"$1 $updates\" in committed*refs/heads/* | committed*refs/tags/* | committed*refs/stash*) ;;\n\
             committed*' HEAD'*) [ ! -d {rebasing} ] || exit 0;;\n*) exit 0;; esac\nexec {binary} {HAND_OVER_COMMAND}\n"
        );
        self.write(&format!("hooks/{HOOK}"), script.as_bytes())?;
        // Installing a hook then fails, where it would otherwise seem to work and be lost.
        let hooks = self.own.folder.join("hooks");
        Ok([hooks.join(HOOK), hooks]
            .iter()
            .try_for_each(|it| fs::set_permissions(it, fs::Permissions::from_mode(0o555)))?)
    }

    fn write_refs(&self) -> Result<()> {
        let Refs { head, tips, aliases } = &self.seen;
        let packed = tips.iter().filter(|(name, _)| *name != DETACHED);
        self.write("packed-refs", packed.map(|(name, tip)| format!("{tip} {name}\n")).collect::<String>().as_bytes())?;
        for (name, target) in aliases {
            fs::create_dir_all(self.own.folder.join(name).with_file_name(""))?;
            self.write(name, format!("ref: {target}\n").as_bytes())?;
        }
        let head = head.as_ref().map_or_else(|| tips[DETACHED].clone(), |branch| format!("ref: {branch}"));
        self.write("HEAD", format!("{head}\n").as_bytes())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        fs::write(self.own.folder.join(name), bytes).with_context(|| format!("cannot write its {name}"))
    }
}
