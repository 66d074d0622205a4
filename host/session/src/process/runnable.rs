//! Finds out whether a command can start. The terminal library cannot report a failure that comes after its fork.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use lockpane_base::error::{Cause, Error, Result};
use lockpane_base::text::label;

/// Linux starts no program that is given a longer argument or variable.
const MAX_WORD_BYTES: usize = 128 << 10;

/// Whether the system can hand these to a program at all.
pub(crate) fn check_passable(argv: &[String], env: &BTreeMap<String, String>) -> Result<()> {
    let program = label(argv.first().map_or("", String::as_str), 200);
    if env.iter().any(|(name, value)| name.contains('\0') || value.contains('\0')) {
        return Err(Error::invalid(format!("cannot run `{program}`: a variable holds a NUL character")));
    }
    let mut lengths = argv.iter().map(String::len).chain(env.iter().map(|(name, value)| name.len() + 1 + value.len()));
    if cfg!(target_os = "linux") && lengths.any(|length| length >= MAX_WORD_BYTES) {
        let limit = MAX_WORD_BYTES >> 10;
        return Err(Error::limit(format!(
            "cannot run `{program}`: an argument or a variable is over the system's limit of {limit} KiB; use a file"
        )));
    }
    Ok(())
}

pub(crate) fn check_runnable(argv: &[String], path: &str, cwd: &Path) -> Result<()> {
    let program = argv.first().map_or("", String::as_str);
    let refuse = |why: &str| format!("cannot run `{}`: {why}", label(program, 200));
    if argv.iter().any(|word| word.contains('\0')) {
        return Err(Error::invalid(refuse("an argument holds a NUL character")));
    }
    let files: Vec<PathBuf> = files_named(program, path, cwd).collect();
    match files.iter().find(|file| is_executable(file)) {
        Some(file) => match missing_interpreter(file, cwd) {
            Some(interpreter) if interpreter.ends_with('\r') => {
                Err(Error::failed(refuse("it has Windows line endings; save it with LF")))
            }
            Some(interpreter) => Err(Error::not_found(refuse(&format!(
                "its first line names {}, which is missing",
                label(&interpreter, 200)
            )))),
            None => Ok(()),
        },
        None if !files.is_empty() => Err(Error::failed(refuse("it is not executable; try `chmod +x`"))),
        None if program.contains('/') => Err(Error::not_found(refuse("no such file; check the path"))),
        None if program.contains(' ') => {
            Err(Error::not_found(refuse("no such program; give each argument as a word of its own, or use `sh -c`")))
        }
        None => {
            let missing = Error::not_found(refuse("no such program in PATH; install it, or give its full path"));
            Err(missing.because(Cause::NotInstalled))
        }
    }
}

/// The file that running `program` would run.
pub(crate) fn locate(program: &str, path: &str, cwd: &Path) -> Option<PathBuf> {
    files_named(program, path, cwd).find(|file| is_executable(file))
}

/// Whether it is the plain name of a program that another `PATH` might have.
pub(crate) fn is_missing(program: &str, path: &str, cwd: &Path) -> bool {
    !program.contains(['/', ' ', '\0']) && !program.starts_with('-') && locate(program, path, cwd).is_none()
}

fn files_named(program: &str, path: &str, cwd: &Path) -> impl Iterator<Item = PathBuf> {
    lockpane_system::background::may_block();
    let folders = if program.contains('/') { "" } else { path };
    folders.split(':').map(move |folder| cwd.join(folder).join(program)).filter(|file| file.is_file())
}

fn is_executable(file: &Path) -> bool {
    rustix::fs::access(file, Access::EXEC_OK).is_ok()
}

fn missing_interpreter(script: &Path, cwd: &Path) -> Option<String> {
    let mut start = [0; 256];
    let length = std::fs::File::open(script).ok()?.read(&mut start).ok()?;
    let line = String::from_utf8_lossy(start[..length].strip_prefix(b"#!")?);
    let interpreter = line.trim_start_matches([' ', '\t']).split([' ', '\t', '\n']).next()?;
    (!cwd.join(interpreter).exists()).then(|| interpreter.to_owned())
}
