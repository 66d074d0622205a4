//! Changes how a shell is started so that it loads its integration as well as the user's own files.
//!
//! Invariant: a command line is changed only if every argument is understood and the shell will be interactive.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Shell;

type Env = BTreeMap<String, String>;

/// Adds the integration to a pane's command, if that is an interactive start of a known shell.
///
/// `env` is the pane's whole environment. The scripts are kept in `script_dir`, which only the user may be able to
/// write. After an error `argv` and `env` are unchanged, and still start the shell.
pub fn inject(argv: &mut Vec<String>, env: &mut Env, script_dir: &Path) -> io::Result<()> {
    match argv.first().and_then(|program| Shell::of_program(program)) {
        Some(Shell::Bash) => bash(argv, env, script_dir),
        Some(Shell::Zsh) => zsh(argv, env, script_dir),
        Some(Shell::Fish) => fish(argv, script_dir),
        Some(Shell::PowerShell) => powershell(argv, script_dir),
        None => Ok(()),
    }
}

#[derive(Default)]
struct BashOptions {
    login: bool,
    no_rc: bool,
    no_profile: bool,
    no_editing: bool,
    rc_file: Option<String>,
}

impl BashOptions {
    fn parse(arguments: &[String]) -> Option<Self> {
        let mut options = Self::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--login" => options.login = true,
                "--norc" => options.no_rc = true,
                "--noprofile" => options.no_profile = true,
                "--noediting" => options.no_editing = true,
                "--rcfile" | "--init-file" => options.rc_file = Some(arguments.next()?.clone()),
                other => options.login |= short_flags(other, "ils")?.contains('l'),
            }
        }
        Some(options)
    }
}

/// bash has no one hook that every kind of start runs, so `start.bash` is reached in one of four ways.
fn bash(argv: &mut Vec<String>, env: &mut Env, script_dir: &Path) -> io::Result<()> {
    let Some(options) = BashOptions::parse(&argv[1..]).filter(|_| !env.contains_key("POSIXLY_CORRECT")) else {
        return Ok(());
    };
    install(script_dir, "integration.bash", Shell::Bash.script())?;
    let start = install(script_dir, "start.bash", include_str!("scripts/start.bash"))?;

    let reads_no_files = if options.login { options.no_profile } else { options.no_rc };
    // Apple's build ignores ENV.
    let may_be_apples = cfg!(target_os = "macos") && matches!(argv[0].as_str(), "bash" | "/bin/bash");
    // Both borrowed variables are expanded by the shell, so the path travels in one of its own.
    let mut borrow = |name: &str, value: &str| {
        env.insert("LOCKPANE_BASH_START".into(), start.clone());
        env.insert(name.into(), value.into())
    };
    let (route, value) = if reads_no_files {
        ("prompt", borrow("PROMPT_COMMAND", r#"builtin source "$LOCKPANE_BASH_START""#))
    } else if options.login && !may_be_apples {
        // In POSIX mode a login shell reads ENV and nothing else.
        argv.insert(1, "--posix".into());
        ("posix", borrow("ENV", "$LOCKPANE_BASH_START"))
    } else {
        argv.truncate(1);
        argv.extend(["--rcfile".into(), start]);
        argv.extend(options.no_editing.then(|| "--noediting".into()));
        match options.rc_file {
            _ if options.login => ("profile", None),
            Some(file) => ("rcfile", Some(file)),
            None => return Ok(()),
        }
    };
    env.insert("LOCKPANE_BASH_ROUTE".into(), route.into());
    env.extend(value.map(|value| ("LOCKPANE_BASH_VALUE".into(), value)));
    Ok(())
}

/// zsh reads `$ZDOTDIR/.zshenv` first. Ours puts ZDOTDIR back, so the other files are found as usual.
fn zsh(argv: &mut Vec<String>, env: &mut Env, script_dir: &Path) -> io::Result<()> {
    let mut no_rcs = false;
    let mut kept = vec![argv[0].clone()];
    for argument in &argv[1..] {
        match (argument.as_str(), short_flags(argument, "dfils")) {
            ("--no-rcs" | "--norcs", _) => no_rcs = true,
            ("--login" | "--interactive" | "--no-globalrcs", _) => kept.push(argument.clone()),
            (_, Some(flags)) => {
                no_rcs |= flags.contains('f');
                kept.extend(Some(argument.replace('f', "")).filter(|rest| rest != "-"));
            }
            _ => return Ok(()),
        }
    }
    let folder = script_dir.join("zsh");
    install(&folder, "integration.zsh", Shell::Zsh.script())?;
    let start = install(&folder, ".zshenv", include_str!("scripts/start.zsh"))?;

    *argv = kept;
    let users_folder = env.insert("ZDOTDIR".into(), start.trim_end_matches("/.zshenv").into());
    env.extend(users_folder.map(|folder| ("LOCKPANE_ZSH_ZDOTDIR".into(), folder)));
    env.extend(no_rcs.then(|| ("LOCKPANE_ZSH_NO_RCS".into(), "1".into())));
    Ok(())
}

fn fish(argv: &mut Vec<String>, script_dir: &Path) -> io::Result<()> {
    let mut arguments = argv[1..].iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--login" | "--interactive" | "--no-config" | "--private" => {}
            "-C" | "--init-command" | "-f" | "--features" if arguments.next().is_some() => {}
            other if other.starts_with("--init-command=") || other.starts_with("--features=") => {}
            other if short_flags(other, "ilNP").is_some() => {}
            _ => return Ok(()),
        }
    }
    let script = install(script_dir, "integration.fish", Shell::Fish.script())?;
    argv.push(format!("--init-command=source '{}'", script.replace('\\', r"\\").replace('\'', r"\'")));
    Ok(())
}

fn powershell(argv: &mut Vec<String>, script_dir: &Path) -> io::Result<()> {
    let mut arguments = argv[1..].iter();
    while let Some(argument) = arguments.next() {
        let name = argument.strip_prefix("--").or_else(|| argument.strip_prefix('-')).unwrap_or_default();
        match name.to_ascii_lowercase().as_str() {
            "l" | "login" | "i" | "interactive" | "nol" | "nologo" | "nop" | "noprofile" | "noe" | "noexit" => {}
            "noprofileloadtime" => {}
            "wd" | "workingdirectory" | "ep" | "executionpolicy" if arguments.next().is_some() => {}
            _ => return Ok(()),
        }
    }
    let script = install(script_dir, "integration.ps1", Shell::PowerShell.script())?;
    // PowerShell takes typographic quotes for quotes, too.
    let quoted = "'‘’‚‛".chars().fold(script, |path, quote| path.replace(quote, &format!("{quote}{quote}")));
    argv.extend(["-NoExit".into(), "-Command".into(), format!(". '{quoted}'")]);
    Ok(())
}

/// The letters of an argument such as `-il`, if all are among `allowed`.
fn short_flags<'a>(argument: &'a str, allowed: &str) -> Option<&'a str> {
    argument.strip_prefix('-').filter(|flags| !flags.is_empty() && flags.chars().all(|flag| allowed.contains(flag)))
}

/// Makes sure that the file holds `content`, and returns its absolute path. A shell that is reading the old file
/// meanwhile sees it whole.
pub(super) fn install(folder: &Path, name: &str, content: &str) -> io::Result<String> {
    let path = std::path::absolute(folder.join(name))?;
    let write = || -> io::Result<String> {
        if !fs::read(&path).is_ok_and(|existing| existing == content.as_bytes()) {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(content.as_bytes())?;
            if content.starts_with("#!") {
                file.as_file().set_permissions(fs::Permissions::from_mode(0o700))?;
            }
            file.persist(&path)?;
        }
        path.to_str().map(String::from).ok_or_else(|| io::Error::other("the path is not UTF-8"))
    };
    write().map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}
