//! The first process inside bubblewrap: checks the mounts, opens the proxy's port, and starts the program.
//!
//! The program leads the terminal's session, as it would unconfined, so job control and signals work alike.
//! When this process ends, the kernel ends everything else inside.

use std::net::SocketAddr;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, ensure};
use rustix::process::{WaitOptions, wait};

use crate::git::PrivateFolder;
use crate::restrictions::{forbid_typing_into_terminal, restrict_pane};
use lockpane_base::text::label;
use lockpane_session::confine::orders::{SandboxSpec, identity};
use lockpane_session::confine::ports::{Inside, Purpose};
use lockpane_session::confine::{Env, TUNNEL_COMMAND};

/// Processes that the program left running get this long to tidy up. The keeper's own grace period is longer.
const GRACE: Duration = Duration::from_secs(1);

/// A shell's status for a command that could not be started.
const CANNOT_RUN: u8 = 127;

/// `link` is the descriptor that leads to the relay.
pub fn run(spec_file: &Path, link: RawFd) -> anyhow::Result<ExitCode> {
    ensure!(std::process::id() == 1, "only a session can start a confined program; use `lockpane new-tab --confine`");
    let spec: SandboxSpec = serde_json::from_slice(&fs::read(spec_file)?)?;
    let shown = |path: &Path| label(&path.to_string_lossy(), 300);
    for (path, expected) in &spec.mounted {
        let is_as_planned =
            identity(path).is_ok_and(|(found, is_mounted)| is_mounted && expected.is_none_or(|it| it == found));
        ensure!(
            is_as_planned,
            "{} changed while the pane was being confined, so nothing was run; try again",
            shown(path)
        );
    }
    restrict_pane(&spec.writable, spec_file.parent().context("the orders are in no folder")?)
        .and_then(|()| if spec.shares_terminal { forbid_typing_into_terminal() } else { Ok(()) })
        .context("the kernel would not restrict the pane, so nothing was run")?;
    spec.home.make();
    // SAFETY: the relay left this descriptor open for this process alone.
    let link = Inside(unsafe { UnixStream::from_raw_fd(link) });
    rustix::io::fcntl_setfd(&link.0, rustix::io::FdFlags::CLOEXEC)?;
    if spec.has_guards {
        link.hand_out(&Purpose::Namespace, fs::File::open("/proc/self/ns/mnt")?)?;
        link.hand_out(&Purpose::MountTable, fs::File::open("/proc/self/mountinfo")?)?;
    }
    // The relay takes everything before it serves any of it, so the link for commits is used only afterwards.
    let commits =
        spec.repository.iter().find(|_| spec.hands_over_commits).map(|_| link.open_link_for_commits()).transpose()?;
    let proxy =
        link.hand_out_listeners(&spec.forwarded).context("the pane's relay did not start, so nothing was run")?;
    std::thread::spawn(move || link.serve_published_ports());
    let repository = spec.repository.map(|(real, own)| PrivateFolder::make(real, own, commits.as_ref())).transpose();
    let repository = repository.context("cannot read the repository, so nothing was run")?;
    let following = repository.zip(commits).map(|(folder, relay)| folder.follow(relay)).transpose()?;
    std::env::set_current_dir(&spec.cwd)
        .with_context(|| format!("this confined pane cannot start in {}", shown(&spec.cwd)))?;

    let (program, arguments) = spec.argv.split_first().context("there is no command")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(&spec.env).envs(proxy_variables(proxy, &spec.env)?);
    // SAFETY: these are bare system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            if spec.shares_terminal {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::signal(libc::SIGQUIT, libc::SIG_DFL);
                return Ok(());
            }
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        })
    };
    let child = match command.spawn() {
        Ok(child) => child.id(),
        Err(error) => {
            eprintln!("cannot run `{}` in this confined pane: {error}", label(program, 200));
            return Ok(ExitCode::from(CANNOT_RUN));
        }
    };
    let status = wait_for(child);
    following.into_iter().for_each(|following| following.finish());
    hang_up_on_the_rest(status);
    Ok(ExitCode::from(status))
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

/// Returns the next process to end, apart from those that another thread has started and waits for itself.
fn reap() -> Option<(u32, u8)> {
    let options = WaitOptions::from_bits_retain(libc::__WNOTHREAD as u32);
    let (pid, status) = rustix::io::retry_on_intr(|| wait(options)).ok()??;
    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
    Some((pid.as_raw_pid() as u32, code.unwrap_or(1) as u8))
}

fn wait_for(program: u32) -> u8 {
    std::iter::from_fn(reap).find(|(pid, _)| *pid == program).map_or(1, |(_, status)| status)
}

fn hang_up_on_the_rest(status: u8) {
    // SAFETY: `kill` touches no memory. This is process 1 of its namespace, so "everyone" is the pane's own processes.
    unsafe { libc::kill(-1, libc::SIGHUP) };
    std::thread::spawn(move || {
        std::thread::sleep(GRACE);
        std::process::exit(status.into())
    });
    while reap().is_some() {}
}
