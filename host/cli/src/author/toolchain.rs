//! Finds each language's tools, and names the command that installs one which is missing.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail};

pub const RUST_TARGET: &str = "wasm32-wasip2";

/// The versions that the templates are tested with.
const JCO: &str = "@bytecodealliance/jco@1.42.0";
const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";

pub fn cargo(project: &Path) -> anyhow::Result<Command> {
    let install = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";
    let add_target = format!("rustup target add {RUST_TARGET}");
    let cargo = find("cargo", &[])
        .with_context(|| format!("cargo is not on PATH; install Rust with `{install}`, then run `{add_target}`"))?;
    // rustc runs in the project's folder, which can choose the toolchain. If it fails, cargo will report why.
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    let asked = rustc.args(["--print", "target-libdir", "--target", RUST_TARGET]).current_dir(project).output();
    if asked
        .is_ok_and(|said| said.status.success() && !Path::new(String::from_utf8_lossy(&said.stdout).trim()).is_dir())
    {
        bail!("Rust's {RUST_TARGET} target is not installed; run `{add_target}`");
    }
    Ok(command(cargo, project))
}

pub fn jco(project: &Path) -> anyhow::Result<Command> {
    let has_node = find("node", &[]).is_some();
    let first = if has_node { "" } else { "install Node.js (`brew install node`, `apt install nodejs npm`), then " };
    match find("jco", &[project.join("node_modules/.bin")]) {
        Some(jco) if has_node => Ok(command(jco, project)),
        Some(_) => bail!("node is not on PATH; {first}build again"),
        None => {
            bail!("jco is not installed; {first}run `npm install` in the plugin's folder, or `npm install -g {JCO}`")
        }
    }
}

/// Only the project's own is used, because one on `PATH` may be too old for the SDK's types.
pub fn tsc(project: &Path) -> Option<Command> {
    let own = project.join("node_modules/.bin/tsc");
    own.is_file().then(|| command(own, project))
}

pub fn componentize_py(project: &Path) -> anyhow::Result<Command> {
    let own = project.join(".venv");
    let tool = find("componentize-py", &[own.join("bin")]).with_context(|| {
        format!(
            "componentize-py is not installed; in the plugin's folder, run \
             `python3 -m venv .venv && .venv/bin/pip install {COMPONENTIZE_PY}`"
        )
    })?;
    let mut command = command(tool, project);
    if own.is_dir() {
        // The tool looks for the plugin's libraries in the virtual environment.
        command.env("VIRTUAL_ENV", own);
    }
    // The tool's own backtrace would bury the plugin's traceback.
    command.env("RUST_BACKTRACE", "0");
    Ok(command)
}

fn command(program: PathBuf, project: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(project).stdin(Stdio::null());
    command
}

/// Looks for a program in the folders of `first`, and then on `PATH`.
fn find(program: &str, first: &[PathBuf]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut files = first.iter().cloned().chain(env::split_paths(&path)).map(|folder| folder.join(program));
    files.find(|file| file.is_file()).and_then(|file| std::path::absolute(file).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_versions_that_are_advised_are_those_that_are_tested() {
        let (tools, package) =
            (include_str!("../../../../.ci/tools"), include_str!("../../../../sdk/templates/package.json.in"));
        assert!(tools.contains(JCO) && tools.contains(COMPONENTIZE_PY));
        let package: serde_json::Value = serde_json::from_str(package).unwrap();
        let pinned = package["devDependencies"].as_object().unwrap().iter();
        let pinned: Vec<_> = pinned.map(|(name, version)| format!("{name}@{}", version.as_str().unwrap())).collect();
        assert!(pinned.iter().any(|it| it == JCO) && pinned.iter().all(|it| tools.contains(it)), "{pinned:?}");
    }
}
