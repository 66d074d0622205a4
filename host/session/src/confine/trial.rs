//! Runs a short program that the opening of a pane waits for.

use std::io::Read;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Such a program takes a few milliseconds, unless it has been made to read a pipe.
const PATIENCE: Duration = Duration::from_secs(5);

/// Returns what it printed or, if it failed, its complaint.
pub(super) fn output(command: &mut Command) -> Result<String, String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| error.to_string())?;
    let began = Instant::now();
    let status = loop {
        match child.try_wait() {
            Ok(Some(status)) => break status,
            Ok(None) if began.elapsed() < PATIENCE => std::thread::sleep(Duration::from_micros(200)),
            _ => drop(child.kill().and_then(|()| child.wait())),
        }
    };
    match (status.success(), drain(child.stderr).trim()) {
        (true, _) => Ok(drain(child.stdout)),
        (false, "") => Err(status.to_string()),
        (false, said) => Err(said.to_owned()),
    }
}

/// This does not block, since something that the program started may still hold the pipe.
fn drain(pipe: Option<impl Read + AsFd>) -> String {
    let mut said = String::new();
    if let Some(mut pipe) = pipe.filter(|pipe| rustix::io::ioctl_fionbio(pipe, true).is_ok()) {
        let _ = pipe.read_to_string(&mut said);
    }
    said
}
