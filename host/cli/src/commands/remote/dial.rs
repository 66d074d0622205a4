//! Starts `ssh`, or what stands in for it, and finds the bridge at its other end.
//!
//! Invariant: the only word that the other machine's login shell is given is `sh`. So it makes no difference whether
//! the carrier joins its arguments into a line, as ssh does, or which shell reads them.

use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use super::wire::{GREETING, Order, Receiver, Sender, Up, VERSION};
use super::{BRIDGE_COMMAND, Flags};
use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_system::config::RemoteConfig;

/// This matches how long sshd waits for a password.
pub const LOGIN_PATIENCE: Duration = Duration::from_secs(120);

/// What a login script may print before the bridge's greeting.
const MAX_NOISE_BYTES: usize = 1 << 20;

/// This many of the carrier's last lines of standard error are kept, because they say why it failed.
const KEPT_REMARKS: usize = 4;
const MAX_REMARK_BYTES: u64 = 1024;

/// A login that takes longer may be waiting for the person to act on what it has printed.
const QUIET_LOGIN: Duration = Duration::from_secs(2);

/// How often a wait for the greeting looks for signals and remarks.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How long the carrier gets to end by itself, and then on request.
const GRACE: Duration = Duration::from_millis(300);

/// A login that is not interactive often lacks these on its `PATH`.
const USUAL_PLACES: &str =
    "~/.cargo/bin/lockpane ~/.local/bin/lockpane /usr/local/bin/lockpane /opt/homebrew/bin/lockpane";

/// OpenSSH's words for what trying again would not mend, and might get this machine banned for.
const REFUSALS: [&str; 3] = ["Permission denied", "Host key verification failed", "Too many authentication failures"];

const ELSEWHERE: &str = "or say where it is with --remote-program PATH";

pub enum Failure {
    /// It may work later.
    Unreachable(String),
    Hopeless(String),
    /// The lockpane on the named host refused the request.
    Refused(String, Error),
    Signal(i32),
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unreachable(why) | Failure::Hopeless(why) => Self::msg(why),
            Failure::Refused(host, error) => Self::new(error).context(format!("on {host}")),
            Failure::Signal(signal) => Self::msg(format!("stopped by signal {signal}")),
        }
    }
}

pub struct Route {
    pub host: String,
    pub patience: Duration,
    carrier: Vec<String>,
    program: Option<String>,
}

/// Dropping it ends the carrier, and so all that uses it.
pub struct Carrier {
    child: Child,
    socket: UnixStream,
    heard: mpsc::Receiver<String>,
    remarks: Vec<String>,
}

impl Route {
    pub fn new(flags: Flags, config: &RemoteConfig, may_prompt: bool) -> Self {
        let host = flags.remote.unwrap_or_default();
        let own = config.hosts.get(&host).cloned().unwrap_or_default();
        let ssh = if may_prompt { &["ssh", "-T"][..] } else { &["ssh", "-T", "-o", "BatchMode=yes"] };
        let choices = [flags.remote_command.unwrap_or_default(), own.command, config.command.clone()];
        let chosen = choices.into_iter().find(|words| !words.is_empty());
        let mut carrier = chosen.unwrap_or_else(|| ssh.iter().map(|&word| word.into()).collect());
        if !carrier.iter().any(|word| word.contains("{host}")) {
            carrier.push("{host}".into());
        }
        Self {
            carrier: carrier.iter().map(|word| word.replace("{host}", &host)).collect(),
            program: flags.remote_program.or(own.program).or_else(|| config.program.clone()),
            patience: Duration::from_secs(config.patience_seconds),
            host,
        }
    }

    pub fn carrier_line(&self) -> String {
        shell_words::join(&self.carrier)
    }

    /// Gives up after `limit`, not counting time at a password prompt, or when `signal` gives one.
    pub fn dial(
        &self,
        order: Order,
        limit: Duration,
        signal: impl FnMut() -> Option<i32>,
    ) -> Result<(Carrier, Sender, Receiver), Failure> {
        let mut carrier = self.start().map_err(|error| {
            let advice = "install it, or name another command with --remote-command";
            Failure::Hopeless(format!("cannot run `{}`: {error}; {advice}", self.carrier[0]))
        })?;
        let greeting = self.await_greeting(&mut carrier, limit, signal)?;
        self.check(&greeting).map_err(Failure::Hopeless)?;
        carrier.remarks.clear();
        let open = || -> io::Result<_> {
            let sender = Sender::new(carrier.socket.try_clone()?.into());
            sender.message(&Up::Order { order, patience: self.patience })?;
            Ok((sender, Receiver::new(carrier.socket.try_clone()?.into(), Some(self.patience))))
        };
        let (sender, receiver) = open().map_err(|error| Failure::Unreachable(self.lost(&error)))?;
        Ok((carrier, sender, receiver))
    }

    pub fn lost(&self, why: &io::Error) -> String {
        format!("lost the connection to {}: {why}", self.host)
    }

    fn start(&self) -> io::Result<Carrier> {
        let (mut socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(POLL_INTERVAL))?;
        socket.write_all(self.script().as_bytes())?;
        let mut command = Command::new(&self.carrier[0]);
        command.args(&self.carrier[1..]).arg("sh").stderr(Stdio::piped());
        let mut child = command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        let heard = listen(child.stderr.take().expect("it was piped"));
        Ok(Carrier { child, socket, heard, remarks: Vec::new() })
    }

    fn script(&self) -> String {
        let places = match self.program.as_deref().map(|program| (program, program.strip_prefix("~/"))) {
            None => format!("\"$(command -v lockpane)\" {USUAL_PLACES}"),
            Some((_, Some(below_home))) => format!("~/{}", shell_words::quote(below_home)),
            Some((program, None)) => format!("\"$(command -v {})\"", shell_words::quote(program)),
        };
        format!(
            "for lp in {places}; do [ -x \"$lp\" ] && exec \"$lp\" {BRIDGE_COMMAND}; done; \
             echo; echo {GREETING} missing; exit 127\n"
        )
    }

    /// What follows [`GREETING`] on its line.
    fn await_greeting(
        &self,
        carrier: &mut Carrier,
        limit: Duration,
        mut signal: impl FnMut() -> Option<i32>,
    ) -> Result<String, Failure> {
        let (began, mut line, mut noise) = (Instant::now(), Vec::new(), 0);
        let (mut deadline, mut shown) = (began + limit, 0);
        let socket = carrier.socket.try_clone().map_err(|error| Failure::Hopeless(error.to_string()))?;
        let mut lines = BufReader::new(socket).take(MAX_NOISE_BYTES as u64);
        loop {
            let read = lines.read_until(b'\n', &mut line);
            if let Some(signal) = signal() {
                return Err(Failure::Signal(signal));
            }
            carrier.remarks.extend(carrier.heard.try_iter());
            if began.elapsed() > QUIET_LOGIN && io::stderr().is_terminal() {
                carrier.remarks[shown..].iter().for_each(|remark| drop(writeln!(io::stderr(), "{remark}")));
                carrier.forget_old_remarks();
                shown = carrier.remarks.len();
            } else {
                carrier.forget_old_remarks();
            }
            match read {
                Ok(_) if line.ends_with(b"\n") => {
                    noise += line.len();
                    if let Some(rest) = line.strip_prefix(GREETING.as_bytes()) {
                        return Ok(String::from_utf8_lossy(rest).into_owned());
                    }
                    line.clear();
                }
                _ if noise + line.len() >= MAX_NOISE_BYTES => {
                    let (host, size) = (&self.host, MAX_NOISE_BYTES >> 20);
                    return Err(Failure::Hopeless(format!(
                        "{host} printed over {size} MiB at login; keep its shell's start-up files quiet when there is \
                         no terminal"
                    )));
                }
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {}
                _ => return Err(self.explain_ending(carrier)),
            }
            if tcgetattr(io::stdin()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ECHO)) {
                deadline = (Instant::now() + limit).min(began + LOGIN_PATIENCE);
            }
            if Instant::now() > deadline {
                let seconds = began.elapsed().as_secs();
                return Err(self.unreachable(&format!("there was no answer in {seconds} s")));
            }
        }
    }

    fn check(&self, greeting: &str) -> Result<(), String> {
        let (host, ours) = (&self.host, env!("CARGO_PKG_VERSION"));
        if greeting.ends_with("\r\n") {
            return Err(format!("`{}` gives {host} a terminal, which garbles data; drop its -t", self.carrier_line()));
        }
        match greeting.split_whitespace().collect::<Vec<_>>()[..] {
            ["missing"] => {
                let program = self.program.as_deref().unwrap_or("lockpane");
                Err(format!("cannot find {program} on {host}; install lockpane there, {ELSEWHERE}"))
            }
            [version, ..] if version.parse() == Ok(VERSION) => Ok(()),
            _ => {
                let theirs = label(greeting.split_whitespace().nth(1).unwrap_or("of another version"), 40);
                Err(format!("lockpane {theirs} on {host} cannot talk to this one, {ours}; upgrade the older of them"))
            }
        }
    }

    fn explain_ending(&self, carrier: &mut Carrier) -> Failure {
        let said = carrier.last_words();
        let (host, line) = (&self.host, self.carrier_line());
        if said.contains(BRIDGE_COMMAND) {
            Failure::Hopeless(format!("the lockpane on {host} is too old for --remote; upgrade it, {ELSEWHERE}"))
        } else if REFUSALS.iter().any(|refusal| said.contains(refusal)) {
            Failure::Hopeless(format!(
                "cannot log in to {host}: {said}\ncheck that `{line} true` works. With --json or no terminal nothing can \
                 be asked, so use a key that needs no passphrase, or ssh-agent"
            ))
        } else {
            self.unreachable(&said)
        }
    }

    fn unreachable(&self, why: &str) -> Failure {
        let (host, line) = (&self.host, self.carrier_line());
        Failure::Unreachable(format!("cannot reach {host}: {why}\ncheck that `{line} true` works"))
    }
}

impl Carrier {
    fn last_words(&mut self) -> String {
        let deadline = Instant::now() + GRACE;
        while let Ok(remark) = self.heard.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            self.remarks.push(remark);
            self.forget_old_remarks();
            if Instant::now() > deadline {
                break;
            }
        }
        match (self.remarks.is_empty(), self.has_ended_within(GRACE)) {
            (false, _) => self.remarks.join("; "),
            (true, Some(status)) => format!("the connection ended without a word ({status})"),
            (true, None) => "the connection was closed".into(),
        }
    }

    fn forget_old_remarks(&mut self) {
        self.remarks.drain(..self.remarks.len().saturating_sub(KEPT_REMARKS));
    }

    fn has_ended_within(&mut self, limit: Duration) -> Option<std::process::ExitStatus> {
        let began = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if began.elapsed() < limit => thread::sleep(Duration::from_millis(1)),
                ended => return ended.ok().flatten(),
            }
        }
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        // SIGTERM comes first, so that ssh at a password prompt turns the terminal's echo back on.
        for signal in [Signal::TERM, Signal::KILL] {
            if self.has_ended_within(GRACE).is_none() {
                let _ = kill_process(Pid::from_child(&self.child), signal);
            }
        }
        let _ = self.child.wait();
    }
}

/// The other machine can write here too, so each line is made printable. Those that nobody takes are dropped.
fn listen(stderr: ChildStderr) -> mpsc::Receiver<String> {
    let (sender, heard) = mpsc::sync_channel(256);
    thread::spawn(move || {
        let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
        while (&mut stderr).take(MAX_REMARK_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            if !line.trim_ascii().is_empty() {
                let _ = sender.try_send(label(&String::from_utf8_lossy(&line), MAX_REMARK_BYTES as usize));
            }
            line.clear();
        }
    });
    heard
}
