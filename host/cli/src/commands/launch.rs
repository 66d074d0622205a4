//! What a wrapper runs: asks the session what to add to a program's start, and then becomes the real program.
//!
//! Invariant: inside a session, a program that a plugin wraps starts with that plugin's additions or not at all.

use std::env;
use std::ffi::OsString;
use std::io::{self, Cursor, IsTerminal, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::bail;
use rustix::fs::Access;
use sha2::{Digest, Sha256};

use super::Target;
use super::calls::full_path;
use super::invoke::{Ended, MAX_HOOK_TRIES, follow};
use lockpane_base::error::{Code, Error};
use lockpane_base::text::printable;
use lockpane_protocol::Invoke;
use lockpane_system::shell::{LAUNCH_COMMAND, is_wrapper_folder};

/// A version manager's shim may look its program up on `PATH`, and so come back to the wrapper. This variable holds a
/// digest of the command that was last started, and how many of the programs of that name it has been through.
const TRIED: &str = "LOCKPANE_LAUNCHED";

/// How deep a program may start itself with the very arguments that it was given.
const MAX_NESTED: usize = 8;

const VERSION_PATIENCE: Duration = Duration::from_secs(5);
const MAX_VERSION_BYTES: u64 = 4 << 10;

/// These are a shell's statuses for a command that could not be run, and for one that was not found.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// The arguments are the program's, so they are not parsed as lockpane's own.
pub fn run_if_wrapper() -> Option<ExitCode> {
    let mut words = env::args_os().skip(1);
    let program = words.next().filter(|word| word == LAUNCH_COMMAND).and(words.next())?.into_string().ok()?;
    let (status, why) = become_program(&program, words.collect());
    eprintln!("{}", printable(&why));
    Some(ExitCode::from(status))
}

/// Returns only if the program was not started.
fn become_program(program: &str, args: Vec<OsString>) -> (u8, String) {
    let came_back = env::var(TRIED).ok().and_then(|it| it.strip_prefix(&digest(program, &args))?.parse().ok());
    let files = real_files(program);
    let place = came_back.unwrap_or(0);
    // An agent may start itself with its own arguments, which looks like a shim that has come back. The count goes on
    // past the last program, so that a loop still ends.
    let Some(file) = files.get(place).or(files.last().filter(|_| place < files.len() + MAX_NESTED)) else {
        return (NOT_FOUND, format!("{program}: command not found"));
    };
    let added = match came_back.map_or_else(|| ask(program, file, &args), |_| Ok(Ended::default())) {
        Ok(added) => added,
        Err(error) => {
            let way = format!("To run it without lockpane's part, give its full path: {}", file.display());
            return (CANNOT_RUN, format!("lockpane did not start {program}: {error:#}. {way}"));
        }
    };
    let args: Vec<OsString> = added.args.into_iter().map(Into::into).chain(args).collect();
    let error = command(program, file, place, &args).envs(added.env).exec();
    (CANNOT_RUN, format!("cannot run {}: {error}", file.display()))
}

fn command(program: &str, file: &Path, place: usize, args: &[OsString]) -> Command {
    let mut command = Command::new(file);
    command.arg0(program).args(args).env(TRIED, format!("{}{}", digest(program, args), place + 1));
    command
}

fn real_files(program: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| !is_wrapper_folder(folder));
    // An empty entry is the working folder, and a bare name would be looked up on `PATH` again.
    let files = folders.map(|folder| Path::new(".").join(folder).join(program));
    files.filter(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok()).collect()
}

fn digest(program: &str, args: &[OsString]) -> String {
    let words = args.iter().flat_map(|arg| [b"\0", arg.as_encoded_bytes()]);
    format!("{:.16x}:", words.fold(Sha256::new_with_prefix(program), Digest::chain_update).finalize())
}

fn ask(program: &str, file: &Path, args: &[OsString]) -> anyhow::Result<Ended> {
    // A process that has left the session, such as an editor's server, can still have a pane's `PATH`.
    let Some(socket) = lockpane_session::confine::own_socket().or_else(lockpane_services::enclosing_socket) else {
        return Ok(Ended::default());
    };
    let target = Target { socket, ..Target::find(None)? };
    for _ in 0..MAX_HOOK_TRIES {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let invoke = Invoke {
            name: program.into(),
            args: args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect(),
            cwd: full_path(None).unwrap_or_default(),
            interactive: io::stdin().is_terminal() && io::stdout().is_terminal(),
            launch: Some(variables.collect()),
            ..Invoke::default()
        };
        let asking = command(program, file, 0, &["--version".into()]);
        let version = move || Cursor::new(printed_by(asking).unwrap_or_default());
        match follow(&mut target.connect()?, invoke, version, &mut io::stderr()) {
            Ok(Some(ended @ Ended { status: 0, .. })) => return Ok(ended),
            Ok(Some(Ended { status, .. })) => bail!("the plugin that wraps it ended with status {status}"),
            Ok(None) => {}
            // The pane is older than the grant's end, and no plugin wraps the program now.
            Err(error) if error.downcast_ref::<Error>().is_some_and(|error| error.code == Code::Invalid) => {
                return Ok(Ended::default());
            }
            Err(error) => return Err(error),
        }
    }
    bail!("its server was replaced {MAX_HOOK_TRIES} times before there was an answer")
}

fn printed_by(mut command: Command) -> Option<Vec<u8>> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (stdout, (sender, printed)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.take(MAX_VERSION_BYTES).read_to_end(&mut bytes).map(|_| bytes))
    });
    let printed = printed.recv_timeout(VERSION_PATIENCE);
    child.kill().and_then(|()| child.wait()).ok();
    printed.ok()?.ok()
}
