//! What the plugin's `async` tasks can wait for: the SDK's tickets and timers, and also programs and each other.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lockpane_sdk::process::{self, Channel, ProcessId, Program};
pub use lockpane_sdk::task::{drive, outcome, ring, settle, sleep, spawn, until, until_or};
use lockpane_sdk::{Caller, Error, Result};

/// From one program. It is held whole, and a few times over while it is parsed.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// The end of a program's complaints is what says why it failed.
const KEPT_COMPLAINT_BYTES: usize = 8 << 10;

/// Well under the host's limit, which is an error where this is a wait.
const MAX_RUNNING: usize = 16;

thread_local! {
    static RUNNING: RefCell<BTreeMap<ProcessId, Output>> = RefCell::default();
    static LOCKS: RefCell<BTreeSet<String>> = RefCell::default();
}

/// Held by one task at a time, until it is dropped.
pub struct Lock(String);

pub async fn lock(name: &str) -> Lock {
    until(|| LOCKS.with_borrow_mut(|held| held.insert(name.into())).then(|| Lock(name.into()))).await
}

impl Drop for Lock {
    fn drop(&mut self) {
        LOCKS.with_borrow_mut(|held| held.remove(&self.0));
    }
}

#[derive(Default)]
pub struct Output {
    pub status: i32,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
    has_ended: bool,
    has_overflowed: bool,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches('\n').to_owned()
    }

    /// What it said about failing.
    pub fn complaint(&self) -> String {
        let said = [&self.stderr, &self.stdout].map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
        said.into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or_else(|| format!("it ended with status {}", self.status))
    }
}

/// Runs a program to its end. `patience` counts from when the gate lets it start.
pub async fn run(program: &Program, input: &[u8], caller: Option<&Caller>, patience: Duration) -> Result<Output> {
    until(|| (RUNNING.with_borrow(BTreeMap::len) < MAX_RUNNING).then_some(())).await;
    let id = caller.map_or_else(|| process::start(program), |caller| caller.start_process(program))?;
    RUNNING.with_borrow_mut(|running| running.insert(id, Output::default()));
    // These fail only if it will not start, which the outcome says better.
    process::write(id, input).and_then(|()| process::close_stdin(id)).ok();
    let has_ended = || RUNNING.with_borrow(|running| running[&id].has_ended.then_some(()));
    let ended = async { outcome(id).await.and(Ok(until_or(patience, has_ended)))?.await }.await;
    let output = RUNNING.with_borrow_mut(|running| running.remove(&id)).unwrap_or_default();
    let name = &program.command[0];
    match ended? {
        Some(()) if output.has_overflowed => {
            Err(Error::Limit(format!("{name} printed more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)))
        }
        Some(()) => Ok(output),
        None => {
            process::kill(id).ok();
            Err(Error::Failed(format!("{name} did not finish in {} s, and was stopped", patience.as_secs())))
        }
    }
}

pub fn collect(id: ProcessId, channel: Channel, bytes: &[u8]) {
    RUNNING.with_borrow_mut(|running| match (running.get_mut(&id), channel) {
        (None, _) => {}
        (Some(output), Channel::Stderr) => {
            output.stderr.extend(bytes);
            output.stderr.drain(..output.stderr.len().saturating_sub(KEPT_COMPLAINT_BYTES));
        }
        (Some(output), Channel::Stdout) if output.stdout.len() + bytes.len() > MAX_OUTPUT_BYTES => {
            output.has_overflowed = true;
            process::kill(id).ok();
        }
        (Some(output), Channel::Stdout) => output.stdout.extend(bytes),
    });
}

pub fn note_exit(id: ProcessId, status: i32) {
    RUNNING.with_borrow_mut(|running| {
        running.entry(id).and_modify(|output| (output.status, output.has_ended) = (status, true));
    });
}
