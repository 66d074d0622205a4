//! Lets a git command run outside for a worktree that a confined pane has written to, while the programs that it would
//! start there run inside.
//!
//! Invariant: hooks, filters and merge drivers are the repository's own, but they can run any file of the worktree. So
//! each is wrapped, and a repository whose config the pane could have written is refused.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::UNIX_EPOCH;
use std::{env, fs, io};

use anyhow::{Context, bail, ensure};
use sha2::{Digest, Sha256};
use shell_words::quote;

use super::git::Repository;
use super::links::{is_direct, real};
use super::{Bounds, Env, Kit, Role, Setting, Wishes, own_socket, remove_kits, shown, text, wrap};
use crate::keeper::Spawn;
use lockpane_system::config::{Config, Paths, create_private_folder, machine_policy, project_of, write_atomically};

/// The hidden subcommand that does all of this.
pub const COMMAND: &str = "__git-hooks";

/// git can run these while it adds, commits, merges, checks out or pushes.
const HOOKS: [&str; 12] = [
    "commit-msg",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "prepare-commit-msg",
    "reference-transaction",
];

/// Git LFS must reach the real store and the network, and runs nothing that a checkout names.
const LARGE_FILE_FILTERS: [&str; 3] = ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

/// This file exists once a confined pane has run in the checkout. One that is made again at the same path starts afresh.
fn mark_of(checkout: &Path, paths: &Paths) -> Option<PathBuf> {
    let own = Repository::of(checkout).own.unwrap_or_else(|| checkout.join(".git"));
    let made = own.symlink_metadata().ok()?.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let name = Sha256::new().chain_update(checkout.as_os_str().as_encoded_bytes()).chain_update(format!("{made:?}"));
    Some(paths.state.join("confined").join(format!("{:.32x}", name.finalize())))
}

/// Has a new worktree count as one in which a confined pane has run, if `like` does. With none, it does so in any case.
pub fn mark(worktree: &Path, like: Option<&Path>) -> anyhow::Result<()> {
    let paths = Paths::from_env()?;
    if like.is_none_or(|like| was_confined(&real(like), &paths)) {
        note_confined(&real(worktree), &paths)?;
    }
    Ok(())
}

fn was_confined(checkout: &Path, paths: &Paths) -> bool {
    mark_of(checkout, paths).is_some_and(|mark| mark.exists())
}

/// git runs itself in each nested repository that the index names, and obeys its config. So in a checkout where a
/// confined pane has run, this refuses any whose git folder is not among the checkout's own.
pub fn check_nested(checkout: &Path) -> anyhow::Result<()> {
    let checkout = real(checkout);
    let own = Repository::of(&checkout).own.unwrap_or_else(|| checkout.join(".git"));
    let mut unread = Vec::from_iter(was_confined(&checkout, &Paths::from_env()?).then_some(checkout));
    while let Some(folder) = unread.pop() {
        let listed = git(&["-C", &text(&folder)?, "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z"])?;
        let links = listed
            .split(|&byte| byte == 0)
            .filter_map(|entry| entry.strip_prefix(b"160000 ")?.splitn(2, |&it| it == b'\t').nth(1));
        for nested in links.map(|path| folder.join(OsStr::from_bytes(path))) {
            if nested.join(".git").symlink_metadata().is_ok() {
                let is_own = is_direct(&nested)
                    && Repository::of(&nested).shared.is_some_and(|it| it.starts_with(own.join("modules")));
                ensure!(
                    is_own,
                    "{} is a repository that a confined pane could have written, and git would obey it; remove its `.git` or, \
                     if it is yours, run `git submodule absorbgitdirs`",
                    shown(&nested)
                );
                unread.push(nested);
            }
        }
    }
    Ok(())
}

pub(super) fn note_confined(checkout: &Path, paths: &Paths) -> io::Result<()> {
    let Some(mark) = mark_of(checkout, paths).filter(|mark| !mark.exists()) else { return Ok(()) };
    create_private_folder(&mark.with_file_name("")).and_then(|()| fs::write(mark, ""))
}

/// Returns the settings to give git, which is about to run in the current folder for the work in `worktree`. There are
/// none unless a confined pane has run in either checkout, or in the one that holds the hooks.
pub fn settings_for(worktree: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let paths = Paths::from_env()?;
    if !paths.state.join("confined").exists() {
        return Ok(BTreeMap::new());
    }
    let hooks = git_path("hooks").ok().map(|folder| real(&folder)).filter(|it| it.iter().all(|part| part != ".git"));
    let places = [Some(real(worktree)), Some(env::current_dir()?), hooks].into_iter().flatten();
    let confined: Vec<PathBuf> =
        places.filter_map(|place| project_of(&place)).filter(|it| was_confined(it, &paths)).collect();
    if confined.is_empty() {
        return Ok(BTreeMap::new());
    }
    let wrapper = format!("{} {COMMAND}", quote(&text(&lockpane_system::os::installed_binary()?)?));
    let folder = paths.cache.join("confined/hooks");
    for name in HOOKS {
        let (file, script) = (folder.join(name), format!("#!/bin/sh\nexec {wrapper} hook {name} -- \"$@\"\n"));
        if fs::read_to_string(&file).ok().as_ref() != Some(&script) {
            write_atomically(&file, script.as_bytes())?;
        }
        // git would pass over one that could not be run.
        fs::set_permissions(&file, fs::Permissions::from_mode(0o700))?;
    }
    let fixed = [("core.hooksPath", text(&folder)?), ("core.fsmonitor", "false".into())];
    let mut settings = BTreeMap::from(fixed.map(|(key, value)| (key.to_owned(), value)));
    let listed = String::from_utf8(git(&["config", "--list", "--null", "--show-origin"])?)
        .context("git's settings are not UTF-8")?;
    let fields: Vec<&str> = listed.split('\0').collect();
    for pair in fields.chunks_exact(2) {
        let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], ""));
        let file = pair[0].strip_prefix("file:").and_then(|file| fs::canonicalize(file).ok());
        let could_write =
            |file: &Path, checkout: &PathBuf| file.starts_with(checkout) && !file.starts_with(checkout.join(".git"));
        if let Some(file) = file.filter(|file| confined.iter().any(|checkout| could_write(file, checkout))) {
            bail!(
                "git would obey {}, which a confined pane could have written; read it, and run git yourself",
                shown(&file)
            );
        }
        let names_program = match (key.split_once('.').unzip().0, key.rsplit_once('.').unzip().1) {
            (Some("filter"), Some("clean" | "smudge" | "process")) => !LARGE_FILE_FILTERS.contains(&value),
            (Some("merge"), Some("driver")) | (Some("diff"), Some("textconv")) | (Some("hook"), Some("command")) => {
                true
            }
            _ => false,
        };
        if names_program && !value.is_empty() {
            settings.insert(key.into(), wrapped(&wrapper, value));
        }
    }
    Ok(settings)
}

/// git quotes what it puts for `%f` and the like, so those are passed as arguments and not within the script.
fn wrapped(wrapper: &str, command: &str) -> String {
    let (mut script, mut arguments, mut rest) = (String::new(), String::new(), command.chars());
    while let Some(next) = rest.next() {
        match (next, rest.clone().next()) {
            ('%', Some('%')) => script.extend([next].into_iter().chain(rest.next())),
            ('%', Some(letter)) if letter.is_ascii_alphabetic() => {
                rest.next();
                arguments += &format!(" %{letter}");
                script += &format!("\"${{{}}}\"", arguments.len() / 3);
            }
            _ => script.push(next),
        }
    }
    format!("{wrapper} run -- /bin/sh -c {} sh{arguments}", quote(&script))
}

/// Runs the repository's own hook of that name, if it has one.
pub fn run_hook(name: &str, mut arguments: Vec<String>) -> anyhow::Result<ExitCode> {
    let hook = git_path(&format!("hooks/{name}"))?;
    if rustix::fs::access(&hook, rustix::fs::Access::EXEC_OK).is_err() {
        return Ok(ExitCode::SUCCESS);
    }
    if name == "pre-push" && only_pushes_large_files(&hook) {
        return Ok(status_of(Command::new("git").args(["lfs", "pre-push"]).args(arguments).status()?));
    }
    // These hooks edit the message, which is in a git folder that they will not see.
    let room = tempfile::tempdir()?;
    let copy = room.path().join("message");
    let message = arguments.first_mut().filter(|_| name.ends_with("commit-msg"));
    let original = message.map(|path| Ok::<_, anyhow::Error>(std::mem::replace(path, text(&copy)?))).transpose()?;
    original.iter().try_for_each(|original| fs::copy(original, &copy).map(drop))?;
    let wishes = Wishes {
        writable: vec![room.path().into()],
        readable: hook.parent().map(real).into_iter().collect(),
        ..Wishes::default()
    };
    let status = run([vec![text(&hook)?], arguments].concat(), wishes)?;
    if let Some(original) = original {
        ensure!(copy.symlink_metadata()?.is_file(), "the hook {name} has replaced the message with something else");
        fs::write(original, fs::read(&copy)?)?;
    }
    Ok(status)
}

/// The hook that Git LFS installs needs the network. A checkout's `.lfsconfig` could send the files anywhere.
fn only_pushes_large_files(hook: &Path) -> bool {
    let text = fs::read_to_string(hook).unwrap_or_default();
    let lines: Vec<&str> = text.lines().collect();
    matches!(lines[..], ["#!/bin/sh", check, r#"git lfs pre-push "$@""#] if check.starts_with("command -v git-lfs"))
        && Path::new(".lfsconfig").symlink_metadata().is_err()
        && ["HEAD:.lfsconfig", ":.lfsconfig"].iter().all(|name| git(&["cat-file", "-e", name]).is_err())
}

fn status_of(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().map_or(1, |code| code as u8))
}

/// Runs a command confined to the project around the current folder. It can reach neither lockpane nor any host.
pub fn run(argv: Vec<String>, mut wishes: Wishes) -> anyhow::Result<ExitCode> {
    ensure!(own_socket().is_none(), "this is confined already");
    let (paths, policy, cwd) = (Paths::from_env()?, machine_policy::load(), env::current_dir()?);
    let gate = Config::load(&paths.config_file())?.gate;
    let environment = variables();
    let (command, readable) = (&gate.confine_command[..], &gate.confine_readable[..]);
    // A merge runs a worktree's files in another checkout, which no confined pane may have been given.
    let checkout = project_of(&cwd).unwrap_or_else(|| cwd.clone());
    let writes_project = checkout.ancestors().any(|folder| was_confined(folder, &paths));
    let results = argv.iter().filter(|word| word.starts_with(".merge_file_") && !word.contains('/'));
    wishes.writable.extend(results.map(|name| cwd.join(name)));
    let role = Role::GitHook { writes_project };
    let setting = Setting {
        paths: &paths,
        environment: &environment,
        command,
        readable,
        policy: &policy,
        role,
        scripts: Vec::new(),
    };
    let programs = environment.get("PATH").into_iter().flat_map(|path| path.split(':')).map(PathBuf::from);
    let bounds =
        Bounds::around(&cwd, &wishes, programs.filter(|it| it.is_absolute()).collect(), &Env::new(), &setting)?;
    let mut env = environment.clone();
    env.retain(|name, value| bounds.passes_on(name, value) || gate.confine_variables.contains(name));
    let spawn = Spawn { argv, cwd, env, size: crate::DETACHED_SIZE, leaves_terminal_unclaimed: false };
    let mut kit = Kit::new(&paths, std::process::id())?;
    drop(kit.take_socket());
    let status = wrap(spawn, &bounds, &kit, &setting).map_err(anyhow::Error::from).and_then(
        |Spawn { argv, cwd, env, .. }| {
            Ok(Command::new(&argv[0]).args(&argv[1..]).current_dir(cwd).env_clear().envs(env).status()?)
        },
    );
    remove_kits(&paths, std::process::id());
    status.map(status_of)
}

/// This leaves out the settings that were given to the git command above, which lead back here.
fn variables() -> Env {
    let all = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let is_given =
        |name: &str| ["COUNT", "KEY_", "VALUE_"].iter().any(|it| name.starts_with(&format!("GIT_CONFIG_{it}")));
    all.filter(|(name, _)| !is_given(name)).collect()
}

fn git_path(name: &str) -> anyhow::Result<PathBuf> {
    Ok(std::path::absolute(OsStr::from_bytes(git(&["rev-parse", "--git-path", name])?.trim_ascii_end()))?)
}

fn git(arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
    let output =
        Command::new("git").args(arguments).env_clear().envs(variables()).output().context("cannot run git")?;
    ensure!(output.status.success(), "git failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_git_fills_in_stays_out_of_the_script() {
        let wrapped = wrapped("lp", "./tool 100%% %O %f");
        assert_eq!(wrapped, r#"lp run -- /bin/sh -c './tool 100%% "${1}" "${2}"' sh %O %f"#);
    }
}
