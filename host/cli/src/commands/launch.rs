//! What a wrapper runs: asks the session what to add to a program's start, and then becomes the real program.
//!
//! Invariant: inside a session, a program that a plugin wraps starts with that plugin's additions or not at all.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::bail;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Target;
use super::calls::full_path;
use super::invoke::{Ended, MAX_HOOK_TRIES, follow};
use super::programs::programs_named;
use lockpane_base::error::{Code, Error};
use lockpane_base::text::printable;
use lockpane_protocol::Invoke;
use lockpane_system::shell::{ADDED_VARIABLES, LAUNCH_COMMAND};

/// This variable holds the last [`Attempt`] of a wrapper above this process.
const ATTEMPT_VARIABLE: &str = "LOCKPANE_LAUNCHED";

/// A program that is started through its wrapper this many times, each within the last, is in a loop.
const MAX_DEPTH: usize = 32;

/// The plugin is shown no more than this of one argument, and of all of them. The program gets them whole.
const MAX_SHOWN_ARGUMENT_BYTES: usize = 8 << 10;
const MAX_SHOWN_BYTES: usize = 120 << 10;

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

/// A version manager's shim, or the person's own script, may look its program up on `PATH` and so come back to the
/// wrapper. The next program of that name is then the one that it meant.
#[derive(Default, Serialize, Deserialize)]
struct Attempt {
    program: String,
    /// Among the programs of that name on `PATH`.
    place: usize,
    depth: usize,
    pid: u32,
    args_digest: String,
}

impl Attempt {
    fn next(program: &str, args: &[OsString], files: &[PathBuf]) -> Self {
        let last = env::var(ATTEMPT_VARIABLE).ok().and_then(|text| serde_json::from_str::<Self>(&text).ok());
        let first = Self { program: program.into(), pid: std::process::id(), ..Self::default() };
        let Some(last) = last.filter(|last| last.program == program) else { return first };
        let is_child_of_script = last.pid == parent_id() && files.get(last.place).is_some_and(|file| is_script(file));
        let has_come_back = last.pid == first.pid || is_child_of_script || last.args_digest == digest(args);
        Self { place: if has_come_back { last.place + 1 } else { 0 }, depth: last.depth + 1, ..first }
    }

    fn command(&mut self, file: &Path, args: &[OsString]) -> Command {
        self.args_digest = digest(args);
        let mut command = Command::new(file);
        command.arg0(&self.program).args(args).env(ATTEMPT_VARIABLE, serde_json::json!(self).to_string());
        command
    }
}

/// Returns only if the program was not started.
fn become_program(program: &str, args: Vec<OsString>) -> (u8, String) {
    // An empty entry of `PATH` gives a bare name, which would be looked up again.
    let files: Vec<PathBuf> = programs_named(program).into_iter().map(|file| Path::new(".").join(file)).collect();
    let mut attempt = Attempt::next(program, &args, &files);
    // An agent that starts itself again can look like a shim that has come back.
    let Some(file) = files.get(attempt.place).or(files.last()) else {
        return (NOT_FOUND, format!("{program}: command not found"));
    };
    if attempt.depth >= MAX_DEPTH {
        return (CANNOT_RUN, format!("{} keeps starting {program} again; have it use a full path", file.display()));
    }
    let added = match ask(&mut attempt, file, &args) {
        Ok(added) => added,
        Err(error) => {
            let way = format!("To run it without lockpane's part, give its full path: {}", file.display());
            return (CANNOT_RUN, format!("lockpane did not start {program}: {error:#}. {way}"));
        }
    };
    let is_confined = added.sandbox.is_some() || lockpane_session::confine::own_socket().is_some();
    if !is_confined && env::var_os(lockpane_session::MUST_CONFINE).is_some() {
        return (
            CANNOT_RUN,
            format!("lockpane did not start {program}: it was confined, and no plugin would confine it now"),
        );
    }
    let args: Vec<OsString> = added.args.into_iter().map(Into::into).chain(args).collect();
    let mut command = attempt.command(file, &args);
    if !added.env.is_empty() {
        command.env(ADDED_VARIABLES, added.env.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(" "));
    }
    command.envs(added.env);
    let why = match added.sandbox {
        Some((script, mut sandbox)) => {
            std::fs::write(script, as_script(&command)).err().unwrap_or_else(|| sandbox.exec())
        }
        None => command.exec(),
    };
    (CANNOT_RUN, format!("cannot run {}: {why}", file.display()))
}

/// Spells a command for a shell. An argument need not be UTF-8.
fn as_script(command: &Command) -> Vec<u8> {
    let quoted = |word: &OsStr| {
        let parts: Vec<&[u8]> = word.as_encoded_bytes().split(|&byte| byte == b'\'').collect();
        [b" '", &*parts.join(&br"'\''"[..]), b"'"].concat()
    };
    let variables = command.get_envs().filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
    let exports = variables.flat_map(|variable| [b"export", &*quoted(&variable), b"\n"].concat());
    let words = std::iter::once(command.get_program()).chain(command.get_args()).flat_map(quoted);
    exports.chain(*b"exec").chain(words).collect()
}

fn is_script(file: &Path) -> bool {
    let mut start = [0; 2];
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

fn shown(args: &[OsString]) -> Vec<String> {
    let cut = args.iter().map(|arg| arg.to_string_lossy());
    let cut = cut.map(|arg| arg[..arg.floor_char_boundary(MAX_SHOWN_ARGUMENT_BYTES)].to_owned());
    let mut bytes = 0;
    // Each counts for some bytes more, so that their number has a bound too.
    cut.take_while(|arg| {
        bytes += arg.len() + 16;
        bytes <= MAX_SHOWN_BYTES
    })
    .collect()
}

fn digest(args: &[OsString]) -> String {
    let words = args.iter().flat_map(|arg| [b"\0", arg.as_encoded_bytes()]);
    format!("{:.16x}", words.fold(Sha256::new(), Digest::chain_update).finalize())
}

fn ask(attempt: &mut Attempt, file: &Path, args: &[OsString]) -> anyhow::Result<Ended> {
    // A process that has left the session, such as an editor's server, can still have a pane's `PATH`.
    let Some(socket) = lockpane_session::confine::own_socket().or_else(lockpane_services::enclosing_socket) else {
        return Ok(Ended::default());
    };
    let target = Target { socket, ..Target::find(None)? };
    for _ in 0..MAX_HOOK_TRIES {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let invoke = Invoke {
            name: attempt.program.clone(),
            args: shown(args),
            cwd: full_path(None).unwrap_or_default(),
            interactive: io::stdin().is_terminal() && io::stdout().is_terminal(),
            launch: Some(variables.collect()),
            ..Invoke::default()
        };
        let asking = attempt.command(file, &["--version".into()]);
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
