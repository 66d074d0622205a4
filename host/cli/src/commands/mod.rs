//! The command line. Most commands are one call on the session's socket.

mod calls;
mod diagnostics;
mod invoke;
mod launch;
mod manual;
mod output;
mod plugin;
mod policy;
mod programs;
mod remote;
mod sandbox;
mod session;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::diagnostics::{audit, bug_report, doctor, logs};
use self::plugin::{registry, try_rules};
use self::session::{attach, demo, enclosing, record};
use crate::link::{Link, Target};
use lockpane_base::error::{Code, Error};
use lockpane_base::text::printable;
use lockpane_protocol::Request;
use lockpane_runtime::{COMPILE_COMMAND, compile_from_stdin};
use lockpane_session::keeper::{KEEPER_COMMAND, SERVER_COMMAND};
use lockpane_system::config::{Paths, parse_session_name};
use lockpane_system::shell::Shell;

const AFTER_HELP: &str = "\
Exit status: 0 done, 1 failed, 2 wrong usage, 3 denied, 124 timed out.
LOCKPANE_HOME=DIR keeps config, state and sockets under DIR instead of the XDG folders.";

/// A terminal workspace for coding agents. With no command, starts the session if need be and attaches to it.
#[derive(Debug, Parser)]
#[command(name = "lockpane", version, after_help = AFTER_HELP)]
struct Cli {
    /// The session to use [default: the one that this pane is in, or else "default"]
    #[arg(short = 's', long, global = true, value_name = "NAME", value_parser = parse_session_name)]
    session: Option<String>,
    /// Print JSON, and never prompt
    #[arg(long, global = true)]
    json: bool,
    // These flags are declared only for the help text. They are removed before the rest is parsed.
    #[command(flatten)]
    _remote: remote::Flags,
    #[command(subcommand)]
    command: Option<Command>,
    /// What to run in place of the shell: in the first pane, or in a new tab if the session is running
    #[arg(last = true, value_name = "CMD")]
    program: Vec<String>,
}

// Describing every command's arguments would take a third of a call's time, so that waits until one is chosen.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
enum Command {
    /// Start the session if need be, and attach to it, as with no command
    #[command(alias = "new")]
    NewSession {
        /// What to run in place of the shell
        #[arg(trailing_var_arg = true, value_name = "CMD")]
        program: Vec<String>,
    },
    /// Attach to a session that is running
    #[command(aliases = ["a", "attach-session"])]
    Attach(attach::Attach),
    /// Try lockpane in a scratch folder, with scripts standing in for agents
    Demo,
    /// List the sessions that are running
    #[command(alias = "ls")]
    ListSessions,
    #[command(flatten)]
    Call(Request),
    /// Record a pane as asciicast, to replay in a plugin's test or to share
    Record(record::Record),
    /// Install plugins, and say what each may do
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Choose where plugins come from, or run a registry of your own
    #[command(subcommand)]
    Registry(registry::Command),
    /// Ask what the policy plugins would say
    #[command(subcommand)]
    Policy(policy::Policy),
    /// List what was allowed and denied, or check that the log is whole
    Audit(audit::Audit),
    /// Check the terminal, shell integration, agents, hooks, plugins and confinement
    Doctor,
    /// Print the session's logs, or follow one prompt through them
    Logs(logs::Filters),
    /// Write a ZIP of logs and settings, with secrets masked, to attach to a bug report
    BugReport(bug_report::BugReport),
    /// Serve an agent's hook through a plugin, failing closed: any error exits with status 2
    Hook(invoke::Hook),
    /// Play a recording against an agent's rules, and show each state with the rule that gave it
    TryRules(try_rules::TryRules),
    /// Print a shell's integration script, to load in a nested shell or on another machine
    ShellIntegration {
        /// bash, zsh, fish or pwsh
        shell: Shell,
    },
    /// Print the script that completes these commands in a shell
    Completions {
        /// bash, zsh, fish or pwsh
        shell: Shell,
    },
    /// Print the man page, or write one for each command in a folder
    Man { folder: Option<PathBuf> },
    /// Print a short guide that teaches an agent this command line
    Skill,
    /// Print the JSON Schema of the socket's methods
    Schema,
    #[command(name = KEEPER_COMMAND, hide = true)]
    Keeper {
        name: String,
        /// Only there to be read from the process table.
        nameplate: Vec<PathBuf>,
    },
    #[command(name = SERVER_COMMAND, hide = true)]
    Server { name: String },
    #[command(name = COMPILE_COMMAND, hide = true)]
    Compile { length: usize },
    #[command(flatten)]
    Sandbox(sandbox::Command),
    #[command(name = remote::BRIDGE_COMMAND, hide = true)]
    Bridge,
    #[command(external_subcommand)]
    FromPlugin(Vec<OsString>),
}

impl Command {
    /// A session's own processes are told where it is, and a hook goes by its ancestry alone.
    fn looks_for_session(&self) -> bool {
        use Command::*;
        !matches!(self, Keeper { .. } | Server { .. } | Compile { .. } | Hook(_) | Sandbox(_))
    }
}

pub fn main() -> ExitCode {
    if let Some(outcome) = sandbox::run_if_starting_a_pane() {
        return outcome.unwrap_or_else(|error| fail(&error, false));
    }
    crate::embedded::register();
    if let Some(status) = crate::author::run_if_stand_in().or_else(launch::run_if_wrapper) {
        return status;
    }
    if let Some(hook) = invoke::Hook::parse_alone() {
        return invoke::hook(hook);
    }
    if let Some((flags, words)) = remote::take_flags(std::env::args_os().skip(1)) {
        // SAFETY: no thread has been started.
        unsafe { enclosing::restore_variables() };
        let (flags, json) = (flags.unwrap_or_else(|error| refuse_usage(&error)), wants_json());
        return remote::run(flags, words, json).unwrap_or_else(|error| fail(&error, json));
    }
    let cli = parse();
    let json = cli.json;
    if cli.command.as_ref().is_none_or(Command::looks_for_session) {
        // SAFETY: no thread has been started.
        unsafe { enclosing::restore_variables() };
    }
    run(cli).unwrap_or_else(|error| fail(&error, json))
}

/// While it has a positional argument to fill, clap takes no unknown word for a plugin's subcommand.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let without_program = Cli::command().mut_arg("program", |program| program.last(false).long("program"));
        let cli = without_program.try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)).ok();
        let is_plugins = |cli: &Cli| cli.program.is_empty() && matches!(cli.command, Some(Command::FromPlugin(_)));
        cli.filter(is_plugins).unwrap_or_else(|| refuse_usage(&error))
    })
}

fn wants_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}

fn refuse_usage(error: &clap::Error) -> ! {
    if error.kind() == clap::error::ErrorKind::DisplayHelp
        && let Err(fuller) = manual::described().try_get_matches()
    {
        fuller.exit();
    }
    if error.use_stderr() && wants_json() {
        fail(&Error::invalid(error.to_string().trim_start_matches("error: ").trim_end()).into(), true);
        std::process::exit(error.exit_code());
    }
    error.exit()
}

fn run(Cli { session, json, command, program, .. }: Cli) -> anyhow::Result<ExitCode> {
    let target = || Target::find(session.clone());
    match command {
        None => attach::run(target()?, Default::default(), Some(program)),
        Some(Command::NewSession { program }) => attach::run(target()?, Default::default(), Some(program)),
        Some(Command::Attach(mut options)) => {
            attach::run(Target::find(options.name.take().or(session))?, options, None)
        }
        Some(Command::Demo) => demo::run(),
        Some(Command::ListSessions) => session::list::run(&Paths::from_env()?, json),
        Some(Command::Call(request)) => calls::call(&target()?, request, json),
        Some(Command::Record(record)) => record::run(&target()?, record, json),
        Some(Command::Plugin(plugin)) => plugin::run(&target()?, plugin, json),
        Some(Command::Registry(registry)) => registry::run(&target()?, registry, json),
        Some(Command::Policy(policy)) => policy::run(&target()?, policy, json),
        Some(Command::Audit(audit)) => audit::run(&target()?, audit, session.clone(), json),
        Some(Command::Doctor) => doctor::run(&target()?, json),
        Some(Command::Logs(filters)) => logs::run(&target()?, filters, json),
        Some(Command::BugReport(options)) => bug_report::run(&target()?, options, json),
        Some(Command::Hook(hook)) => Ok(invoke::hook(hook)),
        Some(Command::TryRules(options)) => try_rules::run(&target()?, options, json),
        Some(Command::ShellIntegration { shell }) => output::print(shell.script()),
        Some(Command::Completions { shell }) => manual::completions(shell),
        Some(Command::Man { folder }) => manual::man(folder.as_deref()),
        Some(Command::Skill) => output::print(include_str!("skill.md")),
        Some(Command::Schema) => output::print(&format!("{:#}\n", lockpane_protocol::schema())),
        Some(Command::Keeper { name, .. }) => {
            let paths = Paths::from_env()?;
            lockpane_session::keeper::run(&paths, &name, || {
                lockpane_session::confine::remove_kits(&paths, std::process::id())
            })
            .map(|()| ExitCode::SUCCESS)
        }
        Some(Command::Server { name }) => lockpane_server::run(Paths::from_env()?, name),
        Some(Command::Compile { length }) => compile_from_stdin(length).map(|()| ExitCode::SUCCESS),
        Some(Command::Sandbox(command)) => sandbox::run(command),
        Some(Command::Bridge) => remote::serve_bridge(),
        Some(Command::FromPlugin(words)) => invoke::subcommand(&target()?, words, json),
    }
}

fn as_error(error: &anyhow::Error) -> Error {
    Error::new(error.downcast_ref::<Error>().map_or(Code::Failed, |error| error.code), format!("{error:#}"))
}

fn fail(error: &anyhow::Error, json: bool) -> ExitCode {
    // A broken pipe is not an error: the reader, such as `head`, has all that it wanted.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let error = as_error(error);
    let text = match json {
        true => serde_json::json!({ "error": error }).to_string(),
        false => format!("error: {}", error.message.lines().map(printable).collect::<Vec<_>>().join("\n")),
    };
    let _ = writeln!(std::io::stderr(), "{text}");
    ExitCode::from(match error.code {
        Code::Invalid => 2,
        Code::Denied => 3,
        Code::TimedOut => 124,
        Code::NotFound | Code::Limit | Code::Failed => 1,
    })
}
