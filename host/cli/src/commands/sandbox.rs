//! The hidden subcommands that make up a confined pane's sandbox.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;

use super::output;
use lockpane_session::confine::{
    GUARD_COMMAND, HAND_OVER_COMMAND, INSIDE_COMMAND, RELAY_COMMAND, TUNNEL_COMMAND, Wishes, git_hooks,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(name = INSIDE_COMMAND, hide = true)]
    Confined { orders: PathBuf, link: Option<i32> },
    #[command(name = RELAY_COMMAND, hide = true)]
    Relay { orders: PathBuf },
    #[command(name = TUNNEL_COMMAND, hide = true)]
    Tunnel { proxy: SocketAddr, host: String, port: u16 },
    #[command(name = GUARD_COMMAND, hide = true)]
    Guard { places: String },
    #[command(name = HAND_OVER_COMMAND, hide = true)]
    HandOver,
    #[command(name = git_hooks::COMMAND, hide = true, subcommand)]
    GitHooks(GitHooks),
}

#[derive(Debug, Subcommand)]
pub enum GitHooks {
    /// Print, as a JSON object, the settings that make git run its hooks and filters confined
    Settings { worktree: PathBuf },
    /// Fail if a confined pane could have written a repository that is nested in the worktree
    Check { worktree: PathBuf },
    /// Treat a new worktree as one in which a confined pane has run, or do so only if the other is one
    Mark { worktree: PathBuf, like: Option<PathBuf> },
    /// Run the repository's hook of that name, confined
    Hook { name: String, arguments: Vec<String> },
    /// Run a filter or a driver, confined
    Run { command: Vec<String> },
}

/// Every confined pane waits for these two, so they are told apart before the whole command line has been built.
pub fn run_if_starting_a_pane() -> Option<anyhow::Result<ExitCode>> {
    let words: Vec<OsString> = std::env::args_os().skip(1).take(4).collect();
    let command = match &words[..] {
        [name, orders] if name == RELAY_COMMAND => Command::Relay { orders: orders.into() },
        [name, orders, link] if name == INSIDE_COMMAND => {
            Command::Confined { orders: orders.into(), link: link.to_str()?.parse().ok() }
        }
        _ => return None,
    };
    Some(run(command))
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::GitHooks(GitHooks::Settings { worktree }) => {
            output::print(&format!("{}\n", serde_json::json!(git_hooks::settings_for(&worktree)?)))
        }
        Command::GitHooks(GitHooks::Check { worktree }) => {
            git_hooks::check_nested(&worktree).map(|()| ExitCode::SUCCESS)
        }
        Command::GitHooks(GitHooks::Mark { worktree, like }) => {
            git_hooks::mark(&worktree, like.as_deref()).map(|()| ExitCode::SUCCESS)
        }
        Command::GitHooks(GitHooks::Hook { name, arguments }) => git_hooks::run_hook(&name, arguments),
        Command::GitHooks(GitHooks::Run { command }) => git_hooks::run(command, Wishes::default()),
        under_bubblewrap => run_under_bubblewrap(under_bubblewrap),
    }
}

#[cfg(target_os = "linux")]
fn run_under_bubblewrap(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Confined { orders, link: Some(link) } => lockpane_sandbox::run_inside(&orders, link),
        // SAFETY: no thread has been started.
        Command::Relay { orders } => Err(unsafe { lockpane_sandbox::start_relay(&orders) }),
        Command::Tunnel { proxy, host, port } => {
            lockpane_sandbox::tunnel(proxy, &host, port).map(|()| ExitCode::SUCCESS)
        }
        Command::Guard { places } => lockpane_sandbox::put_back_guards(&places),
        Command::HandOver => Ok(lockpane_sandbox::hand_over()),
        _ => anyhow::bail!(
            "lockpane has been upgraded, so nothing was run; run `lockpane restart-server`, and try again"
        ),
    }
}

#[cfg(not(target_os = "linux"))]
fn run_under_bubblewrap(_: Command) -> anyhow::Result<ExitCode> {
    anyhow::bail!("bubblewrap runs only on Linux")
}
