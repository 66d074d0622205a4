//! Runs a pane's program where it can write only to its project, and reach lockpane and the network only as that pane.
//!
//! Invariant: a launch that asks for confinement runs confined or not at all. Nothing that a launch brings with it
//! (command, folder, environment) takes effect until the program is inside.

mod bounds;
#[cfg(target_os = "linux")]
mod bubblewrap;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod caches;
mod container;
mod git;
pub mod git_hooks;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod home;
mod kit;
mod links;
mod mounts;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod network;
#[cfg(target_os = "linux")]
pub mod orders;
mod own_files;
pub mod ports;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod state;
mod trial;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use serde::{Deserialize, Serialize};

pub use bounds::{Bounds, is_missing_file};
#[cfg(target_os = "linux")]
pub use bubblewrap::{cure as bubblewrap_cure, trial as try_bubblewrap};
pub use git::{GitFolders, checkouts_of};
pub use kit::{Kit, PaneSocket, kit_folders, own_socket, remove_kits};
pub use network::{Listed, Network};
pub use state::{Entry, SignIn, StateFolder};

use crate::keeper::Spawn;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::MachinePolicy;
use lockpane_system::config::Paths;

/// The hidden subcommand that is the first process inside bubblewrap.
pub const INSIDE_COMMAND: &str = "__confined";

/// The hidden subcommand that starts the relay, and then becomes bubblewrap.
pub const RELAY_COMMAND: &str = "__relay";

/// The hidden subcommand by which ssh goes through the proxy.
pub const TUNNEL_COMMAND: &str = "__tunnel";

/// The hidden subcommand by which a git hook waits for a commit to be handed over.
pub const HAND_OVER_COMMAND: &str = "__hand-over";

/// The hidden subcommand by which the relay puts back a mount that has been lost.
pub const GUARD_COMMAND: &str = "__guard";

pub type Env = BTreeMap<String, String>;

/// Whether a launch is confined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confine {
    #[default]
    No,
    /// The launch is confined to the project around its folder, and to what is wished for.
    Asked(Box<Wishes>),
    /// The bounds have been worked out. A pane keeps them when it runs again, and hands them to the panes that it
    /// opens.
    Within(Box<Bounds>),
}

/// What a launch asks for beyond its project. None of it has been checked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wishes {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub allow: Vec<String>,
    pub usual_hosts: Vec<String>,
    pub publish: Vec<u16>,
    pub variables: Vec<String>,
    pub state: Vec<StateFolder>,
    /// These paths in the project can be neither changed nor made.
    pub settings: Vec<String>,
    /// These paths in the project cannot be changed, if they exist.
    pub other_settings: Vec<String>,
    pub is_unattended: bool,
}

impl Confine {
    /// Adds a request's `confine` and its wishes to what has been asked for so far.
    pub fn ask(&mut self, confine: bool, wishes: Wishes) -> Result<()> {
        match self {
            Self::Asked(so_far) => {
                so_far.writable.extend(wishes.writable);
                so_far.readable.extend(wishes.readable);
                so_far.allow.extend(wishes.allow);
                so_far.usual_hosts.extend(wishes.usual_hosts);
                so_far.publish.extend(wishes.publish);
                so_far.variables.extend(wishes.variables);
            }
            Self::No if confine => *self = Self::Asked(wishes.into()),
            _ if wishes == Wishes::default() => {}
            _ => {
                let options = "`writable`, `readable`, `allow` and `publish`";
                return Err(Error::invalid(format!("{options} are for a confined pane; ask for `confine` too")));
            }
        }
        Ok(())
    }

    pub fn bounds(&self) -> Option<&Bounds> {
        if let Self::Within(bounds) = self { Some(bounds) } else { None }
    }
}

/// What confining a program needs from its session. All of it comes from the person, and none from the launch.
pub struct Setting<'a> {
    pub paths: &'a Paths,
    pub environment: &'a Env,
    /// This is `[gate] confine-command`. If it is empty, bubblewrap is used.
    pub command: &'a [String],
    /// This is `[gate] confine-readable`.
    pub readable: &'a [PathBuf],
    pub policy: &'a MachinePolicy,
    pub role: Role,
    /// These folders of lockpane's hold the wrappers and the shell integration that the program has been told of.
    pub scripts: Vec<PathBuf>,
}

/// What a confined program is to the one who starts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is a pane's own program, and takes over the terminal.
    Pane,
    /// It runs in the place of a program that is not confined, and shares that one's terminal.
    Job,
    /// It is a hook or a filter of a git command outside, so its commits stay inside.
    GitHook { writes_project: bool },
}

impl Role {
    fn is_git_hook(self) -> bool {
        matches!(self, Self::GitHook { .. })
    }
}

/// Turns what would run unconfined into what runs it confined.
pub fn wrap(mut spawn: Spawn, bounds: &Bounds, kit: &Kit, setting: &Setting) -> Result<Spawn> {
    if spawn.argv.iter().chain(spawn.env.keys()).chain(spawn.env.values()).any(|text| text.contains('\0')) {
        return Err(Error::invalid("an argument or a variable holds a NUL character"));
    }
    spawn.env.insert("LOCKPANE_SOCKET".into(), text(&kit.socket_path())?);
    spawn.env.insert(kit::MARK.into(), "1".into());
    // The repository may have changed since the bounds were saved, and so may the way of confining.
    let bounds = &bounds.with_current_repository(setting);
    if !setting.role.is_git_hook() {
        git_hooks::note_confined(&bounds.project, setting.paths)
            .map_err(|why| refuse(format!("cannot note that it ran: {why}")))?;
    }
    match setting.command {
        #[cfg(target_os = "linux")]
        [] => bubblewrap::wrap(spawn, bounds, kit, setting),
        #[cfg(not(target_os = "linux"))]
        [] => Err(refuse("bubblewrap runs only on Linux; set `confine-command` under `[gate]` in config.toml")),
        _ => container::wrap(spawn, bounds, &mounts::Mounts::plan(bounds, kit, setting)?, kit, setting),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn try_bubblewrap(_: &Path) -> Result<(), String> {
    Err("bubblewrap runs only on Linux".into())
}

#[cfg(not(target_os = "linux"))]
pub fn bubblewrap_cure() -> String {
    "use Linux".into()
}

/// The folders of the session's `PATH` in which the pane could not have put anything.
fn trusted_folders<'a>(bounds: &Bounds, setting: &Setting<'a>) -> Vec<&'a str> {
    let path = setting.environment.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
    path.split(':').filter(|folder| folder.starts_with('/') && !bounds.can_change(Path::new(folder))).collect()
}

/// Finds a program that will run unconfined, and so never picks one that the pane could have written.
fn find_tool(name: &str, bounds: &Bounds, setting: &Setting) -> Option<PathBuf> {
    let folders = if name.starts_with('/') { vec!["/"] } else { trusted_folders(bounds, setting) };
    let mut files = folders.into_iter().map(|folder| Path::new(folder).join(name));
    files.find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok() && !bounds.can_change(file))
}

fn refuse(why: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot confine the pane, so it was not started: {why}"))
}

fn shown(path: &Path) -> String {
    label(&path.to_string_lossy(), 300)
}

fn text(path: &Path) -> Result<String> {
    path.to_str().map(String::from).ok_or_else(|| refuse(format!("{} is not UTF-8; rename it", shown(path))))
}
