//! Subcommands that plugins serve.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use base64::prelude::*;
use clap::{Args, CommandFactory, FromArgMatches};

use super::calls::full_path;
use super::{Cli, Link, Target};
use crate::link::write_line;
use lockpane_base::error::{Code, Error};
use lockpane_base::text::printable;
use lockpane_protocol::{Invoke, Request, RunInput, RunItem};

/// The status on which an agent blocks the action that its hook was asked about. On any other failure it goes ahead.
const BLOCK: u8 = 2;

/// A hook tries this many servers in turn. That is fewer than count as a crash loop, in case its call is what crashes
/// them.
pub(super) const MAX_HOOK_TRIES: usize = 4;

const MAX_TIME_TO_REPLY: Duration = Duration::from_secs(30);

/// A hook keeps its input, to send it again.
const MAX_HOOK_INPUT_BYTES: usize = 64 << 20;

#[derive(Debug, Args)]
pub struct Hook {
    /// Block the action after this long; keep it below the agent's own limit for the hook
    #[arg(long, value_name = "SECONDS", default_value_t = 330)]
    timeout: u64,
    /// Passed to the plugin that serves `hook`
    #[arg(value_name = "ARG", allow_hyphen_values = true)]
    args: Vec<String>,
}

impl Hook {
    /// `lockpane hook` runs whichever plugin serves a subcommand of its own name, and blocks if that fails.
    const NAME: &str = "hook";

    /// Every tool call waits for a hook, so its usual command line is parsed without describing the other commands.
    pub fn parse_alone() -> Option<Self> {
        let words: Vec<OsString> = std::env::args_os().skip(1).collect();
        let is_usual = |word: &OsString| word == "--timeout" || !word.as_encoded_bytes().starts_with(b"-");
        (words.first()? == Self::NAME && words.iter().all(is_usual)).then_some(())?;
        let matches = Self::augment_args(clap::Command::new(Self::NAME)).try_get_matches_from(words).ok()?;
        Self::from_arg_matches(&matches).ok()
    }
}

pub fn subcommand(target: &Target, words: Vec<OsString>, mut json: bool) -> anyhow::Result<ExitCode> {
    let words: Result<Vec<String>, _> = words.into_iter().map(OsString::into_string).collect();
    let mut args = words.map_err(|word| Error::invalid(format!("{} is not UTF-8", word.display())))?;
    let name = args.remove(0);
    let options_end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    json |= args.extract_if(..options_end, |arg| arg == "--json").count() > 0;
    let mut link = target.connect_or_borrow()?;
    let ran = run(&mut link, name.clone(), args, json, io::stdin, &mut io::stdout());
    ran.and_then(|status| status.ok_or_else(|| link.ended_early())).map(ExitCode::from).map_err(|error| {
        let is_unknown = error.downcast_ref::<Error>().is_some_and(|error| error.code == Code::Invalid);
        match similar_commands(&name).filter(|_| is_unknown) {
            Some(similar) => Error::invalid(format!("{error}\nsimilar commands: {similar}")).into(),
            None => error,
        }
    })
}

/// Runs a plugin's subcommand on input that this process has prepared.
pub fn with_input(
    target: &Target,
    name: &str,
    json: bool,
    input: impl Read + Send + 'static,
) -> anyhow::Result<ExitCode> {
    let mut link = target.connect_or_borrow()?;
    let status = run(&mut link, name.into(), Vec::new(), json, || input, &mut io::stdout())?;
    status.map(ExitCode::from).ok_or_else(|| link.ended_early())
}

/// The parser knows which of its own commands a word is nearest to.
fn similar_commands(word: &str) -> Option<String> {
    let own = clap::Command::new("lockpane").subcommands(Cli::command().get_subcommands().cloned());
    let refusal = own.try_get_matches_from(["lockpane", word]).err()?;
    Some(refusal.get(clap::error::ContextKind::SuggestedSubcommand)?.to_string())
}

/// Outside a lockpane session it does nothing, so that an agent in another terminal works as before.
pub fn hook(Hook { timeout, args }: Hook) -> ExitCode {
    // The environment can be emptied, and ancestry cannot.
    let enclosing = lockpane_session::confine::own_socket().or_else(lockpane_services::enclosing_socket);
    if enclosing.is_none() && std::env::var_os("LOCKPANE_PANE").is_none() {
        return ExitCode::SUCCESS;
    }
    std::panic::set_hook(Box::new(|panic| block(panic.to_string())));
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(timeout));
        block(format!("there was no answer in {timeout} s"))
    });
    // The question must end first, so that the agent is given the reason and the person sees that it timed out.
    let lifetime = Duration::from_secs(timeout);
    let answer_by = Instant::now().checked_add(lifetime - (lifetime / 11).min(MAX_TIME_TO_REPLY));
    let serve = || {
        let mut target = Target::find(None)?;
        target.socket = enclosing.unwrap_or(target.socket);
        // Judging has no side effect, so a call that was waiting when its server ended can be repeated on the next.
        for _ in 0..MAX_HOOK_TRIES {
            // Half an answer must never reach the agent.
            let mut answer = Vec::new();
            let mut link = target.connect()?;
            link.answer_by = answer_by;
            let ran = run(&mut link, Hook::NAME.into(), args.clone(), false, hook_input, &mut answer)?;
            if let Some(status) = ran {
                io::stdout().write_all(&answer).and_then(|()| io::stdout().flush())?;
                return Ok(status);
            }
        }
        anyhow::bail!("its server was replaced {MAX_HOOK_TRIES} times before there was an answer; try again")
    };
    match serve() {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(BLOCK),
        Err(error) => block(format!("{error:#}")),
    }
}

fn hook_input() -> &'static [u8] {
    static INPUT: OnceLock<Vec<u8>> = OnceLock::new();
    INPUT.get_or_init(|| {
        let mut input = Vec::new();
        match io::stdin().take(MAX_HOOK_INPUT_BYTES as u64 + 1).read_to_end(&mut input) {
            Ok(..=MAX_HOOK_INPUT_BYTES) => input,
            Ok(_) => block(format!("its input is over the limit of {} MiB", MAX_HOOK_INPUT_BYTES >> 20)),
            Err(error) => block(format!("its input cannot be read: {error}")),
        }
    })
}

fn block(why: String) -> ! {
    let _ = writeln!(io::stderr(), "lockpane could not judge this, so it was not run: {}", printable(&why));
    std::process::exit(BLOCK.into())
}

/// Returns the exit status, or `None` if the server went first. `stdin` is opened only if the plugin wants it.
fn run<R: Read + 'static>(
    link: &mut Link,
    name: String,
    args: Vec<String>,
    json: bool,
    stdin: impl FnOnce() -> R + Send + 'static,
    stdout: &mut impl Write,
) -> anyhow::Result<Option<u8>> {
    let interactive = !json && io::stdin().is_terminal() && io::stdout().is_terminal();
    let token = std::env::var(lockpane_services::TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
    let cwd = full_path(None).unwrap_or_default();
    let invoke = Invoke { name, args, cwd, json, interactive, token, launch: None };
    Ok(follow(link, invoke, stdin, stdout)?.map(|ended| ended.status))
}

#[derive(Default)]
pub(super) struct Ended {
    pub status: u8,
    /// Only a launch has these: the arguments to put first, and the variables to set.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The launch is to be confined: this is the script that runs inside, and the command that confines it.
    pub sandbox: Option<(PathBuf, Command)>,
}

pub(super) fn follow<R: Read + 'static>(
    link: &mut Link,
    invoke: Invoke,
    stdin: impl FnOnce() -> R + Send + 'static,
    stdout: &mut impl Write,
) -> anyhow::Result<Option<Ended>> {
    let (mut stdin, mut ended) = (Some(stdin), Ended::default());
    let result = link.stream(&Request::Invoke(invoke), |socket, item| {
        match serde_json::from_value(item)? {
            RunItem::Stdout(bytes) => relay(&bytes, stdout, io::stdout().is_terminal())?,
            RunItem::Stderr(bytes) => relay(&bytes, &mut io::stderr(), io::stderr().is_terminal())?,
            RunItem::Additions { args, env } => (ended.args, ended.env) = (args, env),
            RunItem::Confined { script, command: words, env } => {
                let mut command = Command::new(words.first().map_or("", String::as_str));
                command.args(words.iter().skip(1)).env_clear().envs(env);
                ended.sandbox = Some((script, command));
            }
            RunItem::WantsStdin => {
                if let Some(stdin) = stdin.take() {
                    let socket = socket.try_clone()?;
                    std::thread::spawn(move || send_stdin(stdin(), &socket));
                }
            }
        }
        Ok(())
    })?;
    let status = result.map(|result| result["status"].as_u64().and_then(|status| status.try_into().ok()).unwrap_or(1));
    Ok(status.map(|status| Ended { status, ..ended }))
}

/// A plugin's output stays text on a terminal: an escape sequence could type into it or set the clipboard.
fn relay(encoded: &str, out: &mut impl Write, is_terminal: bool) -> anyhow::Result<()> {
    let mut bytes = BASE64_STANDARD.decode(encoded)?;
    if is_terminal {
        let text = String::from_utf8_lossy(&bytes).replace('\t', "    ");
        bytes = text.split('\n').map(printable).collect::<Vec<_>>().join("\n").into_bytes();
    }
    out.write_all(&bytes)?;
    Ok(out.flush()?)
}

fn send_stdin(mut stdin: impl Read, socket: &UnixStream) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = stdin.read(&mut buffer).unwrap_or(0);
        write_line(socket, &RunInput { stdin: (length > 0).then(|| BASE64_STANDARD.encode(&buffer[..length])) })?;
        if length == 0 {
            return Ok(());
        }
    }
}
