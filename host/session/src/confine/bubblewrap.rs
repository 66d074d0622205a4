//! Confines a program with bubblewrap.
//!
//! Invariant: bubblewrap is given none of the launch's variables or arguments. Those are stored in the kit, where
//! `inside` reads them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{getegid, geteuid, getgroups};

use super::home::Furnishings;
use super::kit::FIXED_PLACE;
use super::links::real;
use super::mounts::{Mount, Mounts, as_seen_inside, held_for};
use super::orders::{RelaySpec, SandboxSpec, identity};
use super::{Bounds, INSIDE_COMMAND, Kit, RELAY_COMMAND, Role, Setting, find_tool, refuse, shown, text};
use crate::keeper::Spawn;
use lockpane_base::error::Result;
use lockpane_base::text::label;

const ISOLATION: &str = "--unshare-user-try --unshare-pid --as-pid-1 --unshare-ipc --unshare-net --unshare-cgroup-try \
                         --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";

/// Root can write to some of these, and to `sys`, by owning them, with no capability.
const KERNEL_SETTINGS: [&str; 7] = ["acpi", "asound", "driver", "dynamic_debug", "fs", "latency_stats", "scsi"];

/// These variables name sockets that a confined pane cannot reach. With the variables unset, programs say so plainly or
/// do without.
const SOCKET_VARIABLES: [&str; 7] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GPG_AGENT_INFO",
    "SSH_AGENT_PID",
    "SSH_AUTH_SOCK",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
];

/// Ubuntu sets this from 24.04. bubblewrap then works only if root has loaded a profile for it.
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// Each of these settings forbids user namespaces while it is 0. The second value allows them.
const NAMESPACE_SWITCHES: [(&str, u32); 2] =
    [("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15000)];

const OTHER_WAY: &str = "or set `confine-command` under `[gate]` in config.toml";

pub fn wrap(mut spawn: Spawn, bounds: &Bounds, kit: &Kit, setting: &Setting) -> Result<Spawn> {
    let mut mounts = Mounts::plan(bounds, kit, setting)?;
    let missing =
        || refuse(format!("`bwrap` is not in the session's PATH; install the package `bubblewrap`, {OTHER_WAY}"));
    let tool = find_tool("bwrap", bounds, setting).ok_or_else(missing)?;
    check_works(&tool)?;
    let mut argv = vec![text(&tool)?];
    argv.extend(ISOLATION.split(' ').map(String::from));
    let shares_terminal = setting.role != Role::Pane;
    // Otherwise the program could go on reading the terminal after its shell had taken that back.
    argv.extend(shares_terminal.then(|| "--die-with-parent".into()));
    if geteuid().is_root() {
        argv.extend(["--ro-bind", "/proc/sys", "/proc/sys"].map(String::from));
        for path in KERNEL_SETTINGS.map(|name| format!("/proc/{name}")).into_iter().filter(|it| Path::new(it).exists())
        {
            // An empty folder is quicker to mount than a read-only one.
            let is_folder = Path::new(&path).is_dir();
            argv.extend(if is_folder {
                vec!["--tmpfs".into(), path]
            } else {
                vec!["--ro-bind".into(), path.clone(), path]
            });
        }
    }

    // Some systems reach every program through a link in /run.
    for link in fs::read_dir("/run").into_iter().flatten().flatten().map(|entry| entry.path()) {
        link.read_link().into_iter().for_each(|target| mounts.keep_link(link.clone(), target));
    }
    mounts.keep_link(FIXED_PLACE.into(), real(kit.folder()));
    mounts.layer_caches(bounds, kit, setting, |mount| can_layer(&tool, mount));
    argv.extend(mount_options(&mounts)?);

    spawn.env.retain(|name, _| !SOCKET_VARIABLES.contains(&name.as_str()));
    let commands = text(&kit.folder().join("bin"))?;
    spawn.env.entry("PATH".into()).and_modify(|path| *path = format!("{path}:{commands}"));
    let held: Vec<_> = held_for(bounds).cloned().collect();
    let can_be_swapped = |path: &Path| bounds.holds(path) || bounds.state.kept.iter().any(|it| path.starts_with(it));
    let mounted = mounts.iter().filter(|(path, _)| can_be_swapped(path)).filter_map(|(path, mount)| {
        let source = match mount {
            Mount::ReadOnly | Mount::Writable => path,
            Mount::From(source) | Mount::ReadFrom(source) => source,
            Mount::Empty | Mount::Private => return Some(Ok((path.clone(), None))),
            Mount::Hidden | Mount::Layered { .. } | Mount::Link(_) => return None,
        };
        Some(match identity(&real(source)) {
            // Another pane's relay may remove it, and this one's then makes it again.
            _ if held.iter().any(|entry| entry.path.starts_with(path)) && *path != bounds.project => {
                Ok((path.clone(), None))
            }
            Ok((identity, _)) => Ok((path.clone(), Some(identity))),
            Err(error) => Err(refuse(format!("cannot open {}: {error}", shown(source)))),
        })
    });
    let is_writable =
        |mount: &Mount| matches!(mount, Mount::Writable | Mount::Private | Mount::From(_) | Mount::Layered { .. });
    let home = std::env::home_dir().map(|home| Furnishings::plan(&real(&home), &mounts, bounds, setting));
    let (borrowed, hands_over_commits) = (bounds.repository.borrowed.as_ref(), !setting.role.is_git_hook());
    let spec = SandboxSpec {
        argv: spawn.argv,
        cwd: spawn.cwd,
        env: spawn.env,
        writable: mounts.iter().filter(|(_, mount)| is_writable(mount)).map(|(path, _)| path.clone()).collect(),
        mounted: mounted.collect::<Result<_>>()?,
        home: home.transpose()?.unwrap_or_default(),
        forwarded: bounds.network.local_ports(),
        repository: borrowed.map(|git| (as_seen_inside(git), git.own.clone())),
        hands_over_commits,
        has_guards: mounts.guards_in(&bounds.project).next().is_some(),
        shares_terminal,
    };
    let spec = kit.write("orders.json", &serde_json::to_vec(&spec).map_err(refuse)?)?;
    argv.extend(["--".into(), text(kit.binary())?, INSIDE_COMMAND.into(), text(&spec)?]);
    let relay = RelaySpec {
        command: argv,
        socket: kit.socket_path(),
        network: bounds.network.clone(),
        limits: setting.policy.host_lists(),
        repository: borrowed.filter(|_| hands_over_commits).cloned(),
        project: bounds.project.clone(),
        guarded: mounts.guards_in(&bounds.project).collect(),
        held,
        sign_ins: bounds.sign_ins(),
        shares_terminal,
    };
    let relay = serde_json::to_vec(&relay).map_err(refuse)?;
    let argv = vec![text(kit.binary())?, RELAY_COMMAND.into(), text(&kit.write("relay.json", &relay)?)?];
    // The address of a company's proxy may hold a password, so it goes to the relay in no file that the pane can read.
    let mut env = setting.environment.clone();
    env.retain(|name, _| name.to_ascii_lowercase().ends_with("_proxy"));
    Ok(Spawn { argv, cwd: "/".into(), env, size: spawn.size, leaves_terminal_unclaimed: true })
}

fn mount_options(mounts: &Mounts) -> Result<Vec<String>> {
    let (mut options, mut last) = (Vec::<String>::new(), Vec::new());
    for (place, mount) in mounts.iter() {
        let path = text(place)?;
        match mount {
            Mount::ReadOnly => options.extend(["--ro-bind".into(), path.clone(), path]),
            Mount::Writable => options.extend(["--bind".into(), path.clone(), path]),
            Mount::From(source) => options.extend(["--bind".into(), text(source)?, path]),
            Mount::ReadFrom(source) => options.extend(["--ro-bind".into(), text(source)?, path]),
            Mount::Layered { lower, upper, work } => options.extend(layer_options(lower, upper, work, place)?),
            Mount::Private => options.extend(["--tmpfs".into(), path]),
            Mount::Link(target) => options.extend(["--symlink".into(), text(target)?, path]),
            Mount::Hidden if !place.is_dir() => options.extend(["--ro-bind".into(), "/dev/null".into(), path]),
            Mount::Hidden | Mount::Empty => {
                options.extend(["--tmpfs".into(), path.clone()]);
                // The path is made read-only last, because the kit may have to be mounted in it first.
                last.extend(["--remount-ro".into(), path]);
            }
        }
    }
    // A read-only mount does not stop a connection to a socket, and only recent kernels can be told to stop one.
    for socket in bound_sockets().iter().filter(|socket| mounts.is_in_sight(socket) && !socket.starts_with("/dev")) {
        let is_own = mounts.iter().any(|(path, mount)| *mount == Mount::Hidden && socket.starts_with(path));
        if let Some(path) = socket.to_str().filter(|_| !is_own) {
            options.extend(["--ro-bind", "/dev/null", path].map(String::from));
        }
    }
    Ok([options, last].concat())
}

fn layer_options(lower: &Path, upper: &Path, work: &Path, place: &Path) -> Result<[String; 6]> {
    Ok(["--overlay-src".into(), text(lower)?, "--overlay".into(), text(upper)?, text(work)?, text(place)?])
}

/// Layers need a recent bubblewrap and kernel, and a file system that can hold them. The first one is tried for all.
fn can_layer(tool: &Path, mount: &Mount) -> bool {
    static WORKS: OnceLock<bool> = OnceLock::new();
    let Mount::Layered { lower, upper, work } = mount else { return false };
    let tried = |options: [String; 6]| trial_with(tool, &options).is_ok();
    *WORKS.get_or_init(|| layer_options(lower, upper, work, lower).is_ok_and(tried))
}

/// The sockets that are open at this moment, by real path.
fn bound_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let named: BTreeSet<&str> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    let real = named.into_iter().filter_map(|path| fs::canonicalize(path).ok());
    let in_reach = real.filter(|path| path.ancestors().skip(1).all(is_open_without_privilege));
    in_reach.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket())).collect()
}

/// Root can see into folders that bubblewrap and the pane cannot, because they have dropped root's privileges.
fn is_open_without_privilege(folder: &Path) -> bool {
    let is_ours =
        |group| getegid().as_raw() == group || getgroups().iter().flatten().any(|ours| ours.as_raw() == group);
    folder.metadata().is_ok_and(|found| {
        let search = match found.uid() == geteuid().as_raw() {
            true => 0o100,
            false if is_ours(found.gid()) => 0o010,
            false => 0o001,
        };
        found.mode() & search != 0
    })
}

/// Tries bubblewrap until it has worked once, so that a machine which forbids it gives an error and not a dead pane.
fn check_works(tool: &Path) -> Result<()> {
    static HAS_WORKED: AtomicBool = AtomicBool::new(false);
    if !HAS_WORKED.load(Ordering::Relaxed) {
        trial(tool).map_err(|why| {
            let advice = cure();
            refuse(format!("{} does not work here ({}); {advice}, {OTHER_WAY}", shown(tool), label(&why, 300)))
        })?;
        HAS_WORKED.store(true, Ordering::Relaxed);
    }
    Ok(())
}

/// Says what would let bubblewrap work on this machine.
pub fn cure() -> String {
    cure_given(|path| fs::read_to_string(path).ok())
}

fn cure_given(read: impl Fn(&str) -> Option<String>) -> String {
    let is = |path: &str, value: &str| read(path).is_some_and(|found| found.trim() == value);
    let is_off = |(name, _): &(&str, u32)| is(&format!("/proc/sys/{}", name.replace('.', "/")), "0");
    match NAMESPACE_SWITCHES.into_iter().find(is_off) {
        Some((name, value)) => format!("allow user namespaces with `sudo sysctl {name}={value}`"),
        None if is(APPARMOR_SWITCH, "1") => "AppArmor restricts user namespaces, so load its profile for bubblewrap: \
            `sudo apt install apparmor-profiles && sudo install -m 644 \
            /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d && \
            sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"
            .into(),
        None => "allow unprivileged user namespaces on this machine, or in the container that this runs in".into(),
    }
}

pub fn trial(tool: &Path) -> Result<(), String> {
    trial_with(tool, &[])
}

fn trial_with(tool: &Path, options: &[String]) -> Result<(), String> {
    let mut command = Command::new(tool);
    command.args(ISOLATION.split(' ')).args(options).args(["--", "/bin/sh", "-c", ":"]).env_clear();
    super::trial::output(&mut command).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cure_fits_what_blocks_user_namespaces() {
        let cases = [
            (APPARMOR_SWITCH, "1\n", "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"),
            ("/proc/sys/kernel/unprivileged_userns_clone", "0\n", "sysctl kernel.unprivileged_userns_clone=1"),
            ("/proc/sys/user/max_user_namespaces", "0\n", "sysctl user.max_user_namespaces=15000"),
            (APPARMOR_SWITCH, "0\n", "in the container"),
        ];
        for (file, value, expected) in cases {
            let cure = cure_given(|path| (path == file).then(|| value.into()));
            assert!(cure.contains(expected), "{cure}");
        }
    }
}
