//! The first process inside bubblewrap: checks the mounts, opens the proxy's port, and starts the program.
//!
//! The program leads the terminal's session, as it would unconfined, so job control and signals work alike.
//! When this process ends, the kernel ends everything else inside.

use std::net::SocketAddr;
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, ensure};
use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxAttributes, StatxFlags, openat, statx};
use rustix::process::{WaitOptions, wait};
use serde::{Deserialize, Serialize};

use super::home::Furnishings;
use super::ports::Inside;
use super::{Env, TUNNEL_COMMAND, shown};
use lockpane_base::hosts::Destination;
use lockpane_base::text::label;

/// Processes that the program left running get this long to tidy up. The keeper's own grace period is longer.
const GRACE: Duration = Duration::from_secs(1);

/// A shell's status for a command that could not be started.
const CANNOT_RUN: u8 = 127;

/// A file is identified by its device's major and minor numbers, and by its inode number.
type Identity = (u32, u32, u64);

#[derive(Serialize, Deserialize)]
pub(super) struct SandboxSpec {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
    pub writable: Vec<PathBuf>,
    /// Another confined pane could put a link in place of one of these while bubblewrap is mounting it.
    pub mounted: Vec<(PathBuf, Identity)>,
    pub home: Furnishings,
    pub forwarded: Vec<Destination>,
}

/// `link` is the descriptor that leads to the relay.
pub fn run(spec_file: &Path, link: RawFd) -> anyhow::Result<ExitCode> {
    ensure!(std::process::id() == 1, "only a session can start a confined program; use `lockpane new-tab --confine`");
    let spec: SandboxSpec = serde_json::from_slice(&fs::read(spec_file)?)?;
    for (path, expected) in &spec.mounted {
        let is_as_planned = identity(path).is_ok_and(|found| found == (*expected, true));
        ensure!(
            is_as_planned,
            "{} changed while the pane was being confined, so nothing was run; try again",
            shown(path)
        );
    }
    restrict(&spec.writable, spec_file.parent().context("the orders are in no folder")?)
        .context("the kernel would not restrict the pane, so nothing was run")?;
    spec.home.make();
    // SAFETY: the relay left this descriptor open for this process alone.
    let link = Inside(unsafe { UnixStream::from_raw_fd(link) });
    rustix::io::fcntl_setfd(&link.0, rustix::io::FdFlags::CLOEXEC)?;
    let proxy =
        link.hand_out_listeners(&spec.forwarded).context("the pane's relay did not start, so nothing was run")?;
    std::thread::spawn(move || link.serve_published_ports());
    std::env::set_current_dir(&spec.cwd)
        .with_context(|| format!("this confined pane cannot start in {}", shown(&spec.cwd)))?;

    let (program, arguments) = spec.argv.split_first().context("there is no command")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(&spec.env).envs(proxy_variables(proxy, &spec.env)?);
    // SAFETY: both are bare system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        })
    };
    match command.spawn() {
        Ok(child) => Ok(ExitCode::from(wait_and_clean_up(child.id()))),
        Err(error) => {
            eprintln!("cannot run `{}` in this confined pane: {error}", label(program, 200));
            Ok(ExitCode::from(CANNOT_RUN))
        }
    }
}

fn proxy_variables(proxy: SocketAddr, env: &Env) -> io::Result<Env> {
    let (url, local) = (format!("http://{proxy}"), "localhost,127.0.0.1,::1".to_owned());
    // The port speaks SOCKS5 too, but some HTTP libraries will not start if a variable says so.
    let each = [("http_proxy", &url), ("https_proxy", &url), ("all_proxy", &url), ("no_proxy", &local)];
    let both_cases =
        each.into_iter().flat_map(|(name, value)| [name.into(), name.to_uppercase()].map(|it| (it, value.clone())));
    let binary = std::env::current_exe()?.to_string_lossy().into_owned();
    let tunnel =
        format!("ProxyCommand={} {TUNNEL_COMMAND} {proxy} %h %p", shell_words::quote(&binary).replace('%', "%%"));
    let ssh =
        format!("{} -o {}", env.get("GIT_SSH_COMMAND").map_or("ssh", String::as_str), shell_words::quote(&tunnel));
    Ok(both_cases.chain([("NODE_USE_ENV_PROXY".into(), "1".into()), ("GIT_SSH_COMMAND".into(), ssh)]).collect())
}

/// Returns the identity of what is at a path, without following links, and whether something is mounted there.
pub(super) fn identity(path: &Path) -> io::Result<(Identity, bool)> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut file = openat(CWD, "/", flags, Mode::empty())?;
    for name in path.iter().skip(1) {
        file = openat(&file, name, flags, Mode::empty())?;
    }
    let found = statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::INO)?;
    // Before Linux 5.8 the kernel does not report whether a path is a mount point.
    let is_mounted = (found.stx_attributes | !found.stx_attributes_mask).contains(StatxAttributes::MOUNT_ROOT);
    Ok(((found.stx_dev_major, found.stx_dev_minor, found.stx_ino), is_mounted))
}

/// Mounts do not stop abstract sockets, sockets made later, or named pipes. Landlock does, as far as the kernel has it.
fn restrict(writable: &[PathBuf], kit: &Path) -> anyhow::Result<()> {
    let scoped = || Ruleset::default().scope(Scope::AbstractUnixSocket | Scope::Signal);
    let by_path = AccessFs::ResolveUnix | AccessFs::WriteFile | AccessFs::Refer;
    // Any rule about paths also forbids mounting, which is too high a price where it would not cover sockets.
    let Ok(ruleset) = scoped()?.set_compatibility(CompatLevel::HardRequirement).handle_access(by_path) else {
        scoped()?.create()?.restrict_self()?;
        return Ok(());
    };
    let beneath = |paths: &[PathBuf], access| path_beneath_rules(paths.to_vec(), access);
    ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .create()?
        .add_rules(beneath(writable, AccessFs::WriteFile | AccessFs::Refer))?
        .add_rules(beneath(&["/dev".into(), "/proc".into()], AccessFs::WriteFile | AccessFs::Refer))?
        .add_rules(beneath(&[kit.into()], AccessFs::ResolveUnix.into()))?
        // `/dev/stdout` opens the terminal again, by its name outside.
        .add_rule(PathBeneath::new(io::stdin().as_fd(), AccessFs::WriteFile))?
        .restrict_self()?;
    Ok(())
}

/// Reaps until the program has ended, hangs up on whatever is left, and returns the program's status.
fn wait_and_clean_up(program: u32) -> u8 {
    let reap = || rustix::io::retry_on_intr(|| wait(WaitOptions::empty())).ok().flatten();
    let status = std::iter::from_fn(reap).find(|(pid, _)| pid.as_raw_pid() as u32 == program).map(|(_, status)| status);
    let code =
        status.and_then(|status| status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)));
    let code = code.unwrap_or(1);
    // SAFETY: `kill` touches no memory. This is process 1 of its namespace, so "everyone" is the pane's own processes.
    unsafe { libc::kill(-1, libc::SIGHUP) };
    std::thread::spawn(move || {
        std::thread::sleep(GRACE);
        std::process::exit(code)
    });
    while reap().is_some() {}
    code as u8
}
