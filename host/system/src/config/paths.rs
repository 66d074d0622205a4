//! Where lockpane keeps things: under `LOCKPANE_HOME`, or else in the XDG folders.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, bail};
use sha2::{Digest, Sha256};

/// Leaves room for a session's name within the 104 bytes that a socket's path may have.
const MAX_SOCKET_FOLDER_BYTES: usize = 60;

/// Starts the name of a session that one command borrows, to have plugins at hand. The person cannot choose it.
pub const BORROWED: char = '.';

/// A name is part of a socket's path, which has little room.
const MAX_NAME_BYTES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    /// What the person writes: `config.toml`, grants, layouts and plugins' config files.
    pub config: PathBuf,
    /// Installed plugins and their stores.
    pub data: PathBuf,
    /// Logs.
    pub state: PathBuf,
    /// What can be made again, such as compiled plugins.
    pub cache: PathBuf,
    /// Sockets and locks.
    pub runtime: PathBuf,
}

impl Paths {
    pub fn from_env() -> anyhow::Result<Self> {
        if let Some(home) = variable("LOCKPANE_HOME") {
            return Ok(Self::under(&std::path::absolute(home)?));
        }
        let home = env::home_dir().context("cannot find your home folder; set HOME or LOCKPANE_HOME")?;
        let xdg = |name| variable(name).filter(|path| path.is_absolute());
        let folder = |name, default| xdg(name).unwrap_or_else(|| home.join(default)).join("lockpane");
        let state = folder("XDG_STATE_HOME", ".local/state");
        let runtime = xdg("XDG_RUNTIME_DIR").map_or_else(|| state.join("run"), |base| base.join("lockpane"));
        Ok(Self {
            config: folder("XDG_CONFIG_HOME", ".config"),
            data: folder("XDG_DATA_HOME", ".local/share"),
            cache: folder("XDG_CACHE_HOME", ".cache"),
            runtime: short_enough_for_sockets(runtime),
            state,
        })
    }

    pub fn under(home: &Path) -> Self {
        Self {
            config: home.to_owned(),
            data: home.join("data"),
            state: home.join("state"),
            cache: home.join("cache"),
            runtime: short_enough_for_sockets(home.join("run")),
        }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn socket(&self, session: &str) -> PathBuf {
        self.runtime.join(format!("{session}.sock"))
    }

    /// Lists the sessions that have a socket, sorted. A session whose keeper was killed leaves one behind.
    pub fn session_names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.runtime).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".sock")?.to_owned())).collect();
        names.retain(|name| !name.starts_with(BORROWED));
        names.sort();
        names
    }

    pub fn server_log(&self, session: &str) -> PathBuf {
        let name = if session.starts_with(BORROWED) { "commands" } else { session };
        self.state.join("logs").join(format!("{name}.log"))
    }

    pub fn all(&self) -> [&Path; 5] {
        [&self.config, &self.data, &self.state, &self.cache, &self.runtime]
    }

    /// A private folder under `/tmp`, for what must outlast the logout that deletes [`Self::runtime`].
    pub fn spare_runtime(&self) -> PathBuf {
        stand_in_for(&self.runtime)
    }

    pub fn claim_runtime(&self) -> anyhow::Result<()> {
        claim_folder(&self.runtime)
    }
}

/// Makes a folder for sockets, and refuses one that another user could have prepared.
pub fn claim_folder(folder: &Path) -> anyhow::Result<()> {
    let shown = folder.display();
    create_private_folder(folder).with_context(|| format!("cannot make the folder {shown}"))?;
    if !is_private_folder(folder) {
        bail!("{shown} must be a folder that only you can write to; remove it, or set LOCKPANE_HOME");
    }
    Ok(())
}

pub fn is_private_folder(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    fs::symlink_metadata(folder).is_ok_and(|found| found.uid() == user && found.is_dir() && found.mode() & 0o022 == 0)
}

/// Where a session listens while the folder of its usual socket cannot be made.
pub fn spare_socket(usual: &Path) -> PathBuf {
    stand_in_for(usual.parent().unwrap_or(usual)).join(usual.file_name().unwrap_or_default())
}

pub fn parse_session_name(name: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
    match name.chars().all(is_plain)
        && name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.len() <= MAX_NAME_BYTES
    {
        true => Ok(name.to_owned()),
        false => {
            Err(format!("a session's name is up to {MAX_NAME_BYTES} letters, digits and any of `._-`, such as `work`"))
        }
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn short_enough_for_sockets(folder: PathBuf) -> PathBuf {
    if folder.as_os_str().len() <= MAX_SOCKET_FOLDER_BYTES { folder } else { stand_in_for(&folder) }
}

fn stand_in_for(folder: &Path) -> PathBuf {
    let digest = format!("{:x}", Sha256::digest(folder.as_os_str().as_encoded_bytes()));
    // This ignores TMPDIR, because every caller must arrive at the same place whatever its environment.
    PathBuf::from(format!("/tmp/lockpane-{}-{}", rustix::process::geteuid().as_raw(), &digest[..16]))
}
