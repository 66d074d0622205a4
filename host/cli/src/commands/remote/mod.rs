//! `--remote HOST`: any command, or an attached client, on another machine.
//!
//! `dial` reaches the `bridge` there, `wire` is what they say, and `command` and `attach` are the two things to ask.
//! Invariant: nothing that comes back is run, opened or written to a file because the other machine says so.

mod attach;
mod bridge;
mod command;
mod dial;
mod wire;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args, FromArgMatches, Parser};

pub use bridge::serve as serve_bridge;

use self::attach::AttachOptions;
use self::dial::Route;
use super::{Cli, Command, Target};
use lockpane_base::error::Error;
use lockpane_protocol::{Request, UseRemote};
use lockpane_services::{enclosing_session, enclosing_socket};
use lockpane_system::config::{Config, Paths, parse_toml, read_text};

/// The hidden subcommand at the far end.
pub const BRIDGE_COMMAND: &str = "__bridge";

const FLAGS: [&str; 3] = ["--remote", "--remote-command", "--remote-program"];

/// An alias, since clap takes a `Vec` for a flag that is given many times.
type Words = Vec<String>;

#[derive(Debug, Args)]
pub struct Flags {
    /// Do it on another machine, over SSH. Any command takes this
    #[arg(long, value_name = "HOST", value_parser = parse_host)]
    remote: Option<String>,
    /// What to use in place of ssh, such as 'docker exec -i {host}'
    #[arg(long, value_name = "COMMAND", requires = "remote", value_parser = shell_words::split)]
    remote_command: Option<Words>,
    /// Where lockpane is on the other machine
    #[arg(long, value_name = "PATH", requires = "remote")]
    remote_program: Option<String>,
}

/// `None` if the command is for this machine. The other words are not read here: only the other machine knows all of
/// its commands.
pub fn take_flags(words: impl Iterator<Item = OsString>) -> Option<(Result<Flags, clap::Error>, Vec<OsString>)> {
    let (mut words, mut ours, mut theirs) = (words, Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let name = word.as_encoded_bytes().split(|&byte| byte == b'=').next().unwrap_or_default();
        if FLAGS.iter().any(|flag| flag.as_bytes() == name) {
            let value = if name.len() == word.len() { words.next() } else { None };
            // The flag and its value are joined, so that a value which starts with `-` is checked the same way in both
            // spellings.
            ours.push(value.map_or(word.clone(), |value| [word, value].join("=".as_ref())));
        } else if word == "--" {
            theirs.extend(std::iter::once(word).chain(words.by_ref()));
        } else {
            theirs.push(word);
        }
    }
    let parser = || Flags::augment_args(clap::Command::new("lockpane").no_binary_name(true));
    let parse = || parser().try_get_matches_from(&ours).and_then(|matches| Flags::from_arg_matches(&matches));
    (!ours.is_empty()).then(|| (parse(), theirs))
}

pub fn run(flags: Flags, words: Vec<OsString>, json: bool) -> anyhow::Result<ExitCode> {
    let paths = Paths::from_env()?;
    let (file, text) = (paths.config_file(), read_text(&paths.config_file())?.unwrap_or_default());
    let config: Config = parse_toml(&text, file.display())?;
    let route = Route::new(flags, &config.remote, !json);
    ask_if_in_a_pane(&paths, &route, &words)?;

    let known = Cli::try_parse_from(std::iter::once("lockpane".into()).chain(words.clone())).ok();
    let (session, read_only, command) = match known {
        Some(Cli { command: None, session, program, .. })
        | Some(Cli { command: Some(Command::NewSession { program }), session, .. }) => (session, false, Some(program)),
        Some(Cli { command: Some(Command::Attach(options)), session, .. }) => {
            (options.name.or(session), options.read_only, None)
        }
        // Input that these would not have read is left for whatever comes next in a script.
        Some(Cli { command: Some(Command::Call(_) | Command::ListSessions | Command::Audit(_)), .. })
        | Some(Cli { command: Some(Command::Doctor | Command::Logs(_) | Command::BugReport(_)), .. }) => {
            return command::run(&route, words, false);
        }
        _ => return command::run(&route, words, true),
    };
    let keys = parse_toml::<toml::Table>(&text, file.display())?.remove("keys");
    let keys = keys.as_ref().map(toml::to_string).transpose()?.unwrap_or_default();
    attach::run(
        &route,
        AttachOptions { session, read_only, command, keys, pane_clipboard: config.ui.pane_clipboard, view: None },
    )
}

/// At the other end of ssh the caller is the person, and the other end may be this very machine.
fn ask_if_in_a_pane(paths: &Paths, route: &Route, words: &[OsString]) -> anyhow::Result<()> {
    let enclosing = || enclosing_socket().filter(|_| enclosing_session(paths));
    let Some(socket) = lockpane_session::confine::own_socket().or_else(enclosing) else { return Ok(()) };
    let words = shell_words::join(words.iter().map(|word| word.to_string_lossy()));
    let command = format!("{} lockpane {words}", route.carrier_line()).trim_end().to_owned();
    Target { socket, ..Target::find(None)? }.connect()?.call(&Request::UseRemote(UseRemote { command })).map(drop)
}

/// ssh may put it into a shell command of its own, as for `ProxyCommand`.
fn parse_host(host: &str) -> Result<String, Error> {
    let is_plain = host.chars().all(|c| c.is_alphanumeric() || "._-@:/[]%+=,".contains(c));
    match is_plain && !host.is_empty() && !host.split('@').any(|part| part.starts_with('-')) {
        true => Ok(host.to_owned()),
        false => Err(Error::invalid("give a host such as `me@box`; options for ssh go in --remote-command")),
    }
}
