//! `lockpane demo`: a session in a scratch folder, in which the scripts in `demo/` stand in for agents.
//!
//! Invariant: of the person's own folders only the cache is used, and neither the session nor its folder outlasts this.

use std::fs::{self, Permissions};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use include_dir::{Dir, include_dir};

use super::attach;
use crate::commands::{Target, calls};
use lockpane_base::error::Error;
use lockpane_protocol::{Nothing, Open, Request, Start};
use lockpane_system::config::{Paths, create_private_folder};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/demo");

const SESSION: &str = "demo";

pub fn run() -> anyhow::Result<ExitCode> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::invalid("the demo needs a terminal; run `lockpane demo` in one, with no redirection").into());
    }
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [libc::SIGINT, libc::SIGHUP, libc::SIGTERM] {
        signal_hook::flag::register(signal, is_stopped.clone())?;
    }
    let scratch =
        tempfile::Builder::new().prefix("lockpane-demo-").tempdir().context("cannot make a scratch folder")?;
    let root = scratch.path().canonicalize()?;
    unpack(&root).with_context(|| format!("cannot prepare the demo in {}", root.display()))?;
    move_into(&root)?;

    eprintln!("Starting the demo. The first time, compiling the plugins takes a few seconds.");
    let target = Target::find(Some(SESSION.into()))?;
    let shown = begin(&target, &root).and_then(|()| match is_stopped.load(Ordering::Relaxed) {
        true => Ok(ExitCode::FAILURE),
        false => attach::run(target.clone(), Default::default(), None),
    });
    // The person may have started others with the switcher, or closed every pane.
    for session in lockpane_session::keeper::session_names(&target.paths) {
        calls::call(&Target::find(Some(session))?, Request::KillServer(Nothing {}), false).ok();
    }
    scratch.close().with_context(|| format!("cannot remove {}", root.display()))?;
    let status = shown?;
    crate::commands::output::print(
        "The demo and its folder are gone. Run `lockpane`, and start your own agents in its panes.\n",
    )?;
    Ok(status)
}

fn unpack(root: &Path) -> anyhow::Result<()> {
    FILES.extract(root)?;
    for script in fs::read_dir(root.join("bin"))? {
        fs::set_permissions(script?.path(), Permissions::from_mode(0o700))?;
    }
    // The person's cache is shared, so that the plugins are compiled once for the demo and for later sessions.
    let cache = Paths::from_env()?.cache;
    create_private_folder(&cache)?;
    Ok(symlink(cache, Paths::under(&root.join("lockpane")).cache)?)
}

/// The session takes its environment from this process.
fn move_into(root: &Path) -> anyhow::Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([root.join("bin")].into_iter().chain(std::env::split_paths(&path)))?;
    for (name, value) in [("HOME", root.join("home")), ("LOCKPANE_HOME", root.join("lockpane")), ("PATH", path.into())]
    {
        // SAFETY: this process has started no thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(())
}

fn begin(target: &Target, root: &Path) -> anyhow::Result<()> {
    // The server would otherwise take the `PATH` that this process started with, which lacks the stand-ins.
    let env = vec![("PATH".into(), std::env::var("PATH").unwrap_or_default())];
    let open = Open { cwd: Some(root.join("home/shop")), env, ..Open::default() };
    let start = Start { layout: Some(SESSION.into()), open, wait_for_plugins: true };
    target.connect_or_start()?.call(&Request::Start(start))?;
    // The stand-ins wait for this, so that the person misses nothing.
    Ok(fs::write(root.join("home/.begun"), "")?)
}
