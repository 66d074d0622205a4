//! Runs a short program that the opening of a pane waits for.

use std::io::Read;
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Such a program takes a few milliseconds, unless it has been made to read a pipe.
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it ends the program.
pub(super) struct Running(Child);

impl Running {
    pub fn start(command: &mut Command) -> Result<Self, String> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map(Self).map_err(|error| error.to_string())
    }

    /// Returns what it printed or, if it failed, its complaint.
    pub fn output(mut self) -> Result<String, String> {
        let began = Instant::now();
        let status = loop {
            match self.0.try_wait() {
                Ok(Some(status)) => break status,
                Ok(None) if began.elapsed() < PATIENCE => std::thread::sleep(Duration::from_micros(100)),
                _ => return Err("it did not end".into()),
            }
        };
        match (status.success(), drain(self.0.stderr.take()).trim()) {
            (true, _) => Ok(drain(self.0.stdout.take())),
            (false, "") => Err(status.to_string()),
            (false, said) => Err(said.to_owned()),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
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
