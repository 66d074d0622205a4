//! Which binary the next server runs, and what it is told of those before it.
//!
//! Invariant: a new binary replaces the old one only once a server of it has said that it is ready. After a crash
//! the very same build runs again, whatever has happened to its file.

use std::collections::VecDeque;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::REPLACE_ME;
use super::link::{Handshake, RecoveryMode};
use lockpane_system::os;

/// This many crashes within the window are a loop.
const LOOP_CRASHES: usize = 5;
const LOOP_WINDOW: Duration = Duration::from_secs(60);

/// In a crash loop, the keeper waits this long before each new server.
const LOOP_DELAY: Duration = Duration::from_millis(200);

/// A new binary that is not ready by then is given up on. Taking over 200 full panes needs about a second.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(20);

/// Each death before a server is ready adds to a score. A kill may be no fault of the server's, so it counts less.
const KILL_SCORE: u32 = 1;
const FAULT_SCORE: u32 = 4;
const SKIP_OUTPUT_SCORE: u32 = 8;
const SKIP_SCREENS_SCORE: u32 = 16;
const GIVE_UP_SCORE: u32 = 24;

const KILLED: i32 = 128 + libc::SIGKILL;

struct Binary {
    path: PathBuf,
    /// This is `None` if the binary may be run but not read.
    file: Option<File>,
}

impl Binary {
    /// Runs the binary by its path unless the file there has been replaced, so that process listings show its name.
    fn command(&self) -> Command {
        let identity = |found: io::Result<Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
        let replaced =
            self.file.as_ref().filter(|file| identity(file.metadata()) != identity(fs::metadata(&self.path)));
        Command::new(replaced.map_or_else(|| self.path.clone(), |file| os::path_to_run(file, &self.path)))
    }
}

pub(super) struct Restarts {
    proven: Binary,
    /// A server has asked that the next one run this binary.
    named: Option<Binary>,
    /// This binary is running, but is not yet ready. It comes with its deadline, which is cleared once it has passed.
    on_trial: Option<(Binary, Option<Instant>)>,
    is_ready: bool,
    score: u32,
    recent_crashes: VecDeque<Instant>,
    handshake: Handshake,
}

impl Restarts {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            proven: Binary { path: os::installed_binary()?, file: File::open(os::own_binary()?).ok() },
            named: None,
            on_trial: None,
            is_ready: false,
            score: 0,
            recent_crashes: VecDeque::new(),
            handshake: Handshake {
                pid: std::process::id(),
                version: env!("CARGO_PKG_VERSION").into(),
                ..Handshake::default()
            },
        })
    }

    pub fn next_command(&mut self) -> Command {
        self.is_ready = false;
        self.on_trial = self.named.take().map(|binary| (binary, Some(Instant::now() + TRIAL_TIMEOUT)));
        self.on_trial.as_ref().map_or(&self.proven, |(binary, _)| binary).command()
    }

    pub fn handshake(&self) -> Handshake {
        let caution = match self.score {
            ..SKIP_OUTPUT_SCORE => RecoveryMode::None,
            SKIP_OUTPUT_SCORE..SKIP_SCREENS_SCORE => RecoveryMode::SkipRecentOutput,
            _ => RecoveryMode::SkipScreens,
        };
        Handshake { caution, ..self.handshake.clone() }
    }

    pub fn name_next(&mut self, path: PathBuf) -> Result<(), String> {
        rustix::fs::access(&path, rustix::fs::Access::EXEC_OK)
            .map_err(|error| format!("cannot run {}: {error}; the server was left as it is", path.display()))?;
        self.named = Some(Binary { file: File::open(&path).ok(), path });
        Ok(())
    }

    pub fn note_ready(&mut self) {
        (self.is_ready, self.handshake.has_served, self.score) = (true, true, 0);
        if let Some((binary, _)) = self.on_trial.take() {
            self.proven = binary;
        }
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    pub fn should_give_up(&self) -> bool {
        self.score >= GIVE_UP_SCORE
    }

    /// Kills a server whose trial has run out, and says how long it has left if not.
    pub fn enforce(&mut self, server: u32) -> Option<Duration> {
        let ((_, deadline), now) = (self.on_trial.as_mut()?, Instant::now());
        if deadline.take_if(|deadline| *deadline <= now).is_some() {
            let _ = kill_process(Pid::from_raw(server as i32)?, Signal::KILL);
        }
        deadline.map(|deadline| deadline - now)
    }

    /// Takes a server's exit status, or the reason that it never ran. Returns a message for the log, and how long to
    /// wait before starting the next server.
    pub fn note_ending(&mut self, ending: io::Result<i32>) -> (String, Duration) {
        let how = describe(&ending);
        if let Some((binary, deadline)) = self.on_trial.take() {
            let how = if deadline.is_some() { how } else { format!("was not ready in {TRIAL_TIMEOUT:?}") };
            let words = format!("the server from {} {how}", binary.path.display());
            self.handshake.fallback = Some(words.clone());
            return (words, Duration::ZERO);
        }
        if self.is_ready && ending.as_ref().is_ok_and(|&code| code == i32::from(REPLACE_ME)) {
            (self.handshake.crash_loop, self.handshake.fallback) = (None, None);
            self.recent_crashes.clear();
            return ("restarting the server".into(), Duration::ZERO);
        }
        let (now, was_killed) = (Instant::now(), ending.is_ok_and(|code| code == KILLED));
        self.named = None;
        self.handshake.crashes += 1;
        if !self.is_ready {
            self.score += if was_killed { KILL_SCORE } else { FAULT_SCORE };
        }
        self.recent_crashes.retain(|&at| now < at + LOOP_WINDOW);
        self.recent_crashes.push_back(now);
        let is_loop = self.recent_crashes.len() >= LOOP_CRASHES;
        if is_loop {
            self.handshake.crash_loop = Some(format!("the server crashed {LOOP_CRASHES} times in a minute (it {how})"));
        }
        (format!("the server {how}"), if is_loop && !was_killed { LOOP_DELAY } else { Duration::ZERO })
    }
}

/// Completes "the server ...".
fn describe(ending: &io::Result<i32>) -> String {
    match ending {
        Err(error) => format!("could not be run: {error}"),
        Ok(code) => match signal_hook::low_level::signal_name(code - 128) {
            Some(signal) => format!("was killed by {signal}"),
            None => format!("ended with status {code}"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_that_die_while_starting_are_given_less_and_less_to_read() {
        let mut restarts = Restarts::new().unwrap();
        let mut modes = Vec::new();
        while !restarts.should_give_up() {
            modes.push(restarts.handshake().caution);
            restarts.note_ending(Ok(128 + libc::SIGABRT));
        }
        modes.dedup();
        assert_eq!(modes, [RecoveryMode::None, RecoveryMode::SkipRecentOutput, RecoveryMode::SkipScreens]);
        restarts.note_ready();
        assert_eq!(restarts.handshake().caution, RecoveryMode::None);
    }
}
