//! Stands in for the programs and web servers that a plugin under test uses, and keeps what it was asked.
//!
//! Invariant: nothing arrives here before the gate has allowed it. A program's stand-in is a real program on the
//! session's `PATH`, and the host hands over a request only where it would otherwise send it.

use std::fs::{self, Permissions};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, thread};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::answers::{HttpAnswer, ProgramAnswer};
use lockpane_runtime::under_test::{HttpReply, HttpRequest, exchange};

/// Holds the socket's path, for this binary when it is run as a program's stand-in.
const SOCKET_VARIABLE: &str = "LOCKPANE_PROGRAM_STAND_IN";

/// As from a shell that finds no such command.
const NO_ANSWER_STATUS: u8 = 127;

#[derive(Default)]
pub struct Outside {
    programs: Vec<ProgramAnswer>,
    servers: Vec<HttpAnswer>,
    /// Each command line.
    pub ran: Vec<String>,
    /// Each with its headers and its body.
    pub requests: Vec<String>,
    /// The first thing for which the script has no answer.
    pub unanswered: Option<String>,
}

impl Outside {
    /// Of the answers that fit, the one that was added last is given.
    pub fn add(&mut self, programs: &[ProgramAnswer], servers: &[HttpAnswer]) {
        self.programs.extend_from_slice(programs);
        self.servers.extend_from_slice(servers);
    }

    /// Puts a stand-in for each name in `folder`, which must be on the session's `PATH`.
    pub fn serve_programs(this: &Arc<Mutex<Self>>, names: &[&str], folder: &Path, socket: &Path) -> io::Result<()> {
        let (binary, variable) = (env::current_exe()?, format!("{SOCKET_VARIABLE}={}", socket.display()));
        for name in names {
            let words = shell_words::join(["/usr/bin/env", &variable, &binary.to_string_lossy(), name]);
            fs::write(folder.join(name), format!("#!/bin/sh\nexec {words} \"$@\"\n"))?;
            fs::set_permissions(folder.join(name), Permissions::from_mode(0o700))?;
        }
        serve(this, socket, Self::run)
    }

    pub fn serve_http(this: &Arc<Mutex<Self>>, socket: &Path) -> io::Result<()> {
        serve(this, socket, Self::respond)
    }

    fn run(&mut self, command: Vec<String>) -> ProgramAnswer {
        let line = shell_words::join(&command);
        self.ran.push(line.clone());
        self.programs.iter().rfind(|answer| answer.is_for(&command)).cloned().unwrap_or_else(|| {
            self.unanswered.get_or_insert(format!("it ran `{line}`, and no `programs` entry answers that"));
            ProgramAnswer { command, status: NO_ANSWER_STATUS, ..ProgramAnswer::default() }
        })
    }

    fn respond(&mut self, request: HttpRequest) -> Result<HttpReply, String> {
        let line = format!("{} {}", request.method, request.url);
        let headers: String = request.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        self.requests.push(format!("{line}\n{headers}\n{}", String::from_utf8_lossy(&request.body)));
        let answer = self.servers.iter().rfind(|answer| answer.is_for(&request));
        answer.map(HttpAnswer::reply).unwrap_or_else(|| {
            self.unanswered.get_or_insert(format!("it sent `{line}`, and no `http` entry answers that"));
            Err("the test has no answer for it".into())
        })
    }
}

/// Each connection brings one question as JSON, and takes its answer.
fn serve<Q: DeserializeOwned + 'static, A: Serialize + 'static>(
    outside: &Arc<Mutex<Outside>>,
    socket: &Path,
    answer: fn(&mut Outside, Q) -> A,
) -> io::Result<()> {
    let (listener, outside) = (UnixListener::bind(socket)?, outside.clone());
    thread::spawn(move || {
        for mut asker in listener.incoming().map_while(Result::ok) {
            // An asker that has been killed is no fault of the test's.
            let Ok(question) = serde_json::from_reader(BufReader::new(&asker)) else { continue };
            let answered = answer(&mut outside.lock(), question);
            asker.write_all(&serde_json::to_vec(&answered).unwrap_or_default()).ok();
        }
    });
    Ok(())
}

/// Runs as a program's stand-in and returns its exit status, or returns `None` if this process was not started as one.
pub fn run_if_program() -> Option<ExitCode> {
    let socket = env::var_os(SOCKET_VARIABLE)?;
    let act = || -> io::Result<u8> {
        let command: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        let answer: ProgramAnswer = exchange(socket.as_ref(), &command)?;
        io::stdout().write_all(answer.stdout.bytes())?;
        io::stdout().flush()?;
        io::stderr().write_all(answer.stderr.bytes())?;
        Ok(answer.status)
    };
    Some(act().unwrap_or(NO_ANSWER_STATUS).into())
}
