//! What the plugin's `async` tasks can wait for: the SDK's tickets and timers, and also programs and each other.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use lockpane_sdk::process::{self, Channel, ProcessId, Program};
pub use lockpane_sdk::task::{drive, outcome, ring, settle, sleep, spawn, until, until_or, within};
use lockpane_sdk::{Caller, Error, Result};

/// From one program. It is held whole, and a few times over while it is parsed.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// A longer record is handed over in pieces. Only a line of a minified file is this long.
const MAX_RECORD_BYTES: usize = 64 << 10;

/// Under the host's limit on one message.
const WRITE_BYTES: usize = 512 << 10;

/// The status of a program that SIGKILL ended.
const KILLED: i32 = 128 + 9;

/// The end of a program's complaints is what says why it failed.
const KEPT_COMPLAINT_BYTES: usize = 8 << 10;

/// Well under the host's limit, which is an error where this is a wait.
const MAX_RUNNING: usize = 16;

thread_local! {
    static RUNNING: RefCell<BTreeMap<ProcessId, Output>> = RefCell::default();
    static LOCKS: RefCell<BTreeSet<String>> = RefCell::default();
    static KILLS: Cell<u64> = const { Cell::new(0) };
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
    let mut stdout = Vec::new();
    let keep = |piece: &[u8]| {
        if stdout.len() + piece.len() > MAX_OUTPUT_BYTES {
            let name = &program.command[0];
            return Err(Error::Limit(format!("{name} printed more than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)));
        }
        stdout.extend(piece);
        Ok(())
    };
    let output = stream(program, input, caller, patience, keep).await?;
    Ok(Output { stdout, ..output })
}

/// The same, but each record of its output goes to `take` as it comes, so there may be any number of them.
pub async fn run_by_record(
    program: &Program,
    caller: Option<&Caller>,
    patience: Duration,
    separator: u8,
    mut take: impl FnMut(&[u8]),
) -> Result<Output> {
    let mut record = Vec::new();
    let split = |piece: &[u8]| {
        for part in piece.split_inclusive(|&byte| byte == separator) {
            record.extend(part);
            if record.pop_if(|last| *last == separator).is_some() || record.len() > MAX_RECORD_BYTES {
                take(&record);
                record.clear();
            }
        }
        Ok(())
    };
    stream(program, b"", caller, patience, split).await
}

/// The same, with the output in pieces that are cut anywhere.
pub async fn stream(
    program: &Program,
    input: &[u8],
    caller: Option<&Caller>,
    patience: Duration,
    mut take: impl FnMut(&[u8]) -> Result,
) -> Result<Output> {
    until(|| (RUNNING.with_borrow(BTreeMap::len) < MAX_RUNNING).then_some(())).await;
    let id = caller.map_or_else(|| process::start(program), |caller| caller.start_process(program))?;
    RUNNING.with_borrow_mut(|running| running.insert(id, Output::default()));
    let news = || {
        RUNNING.with_borrow_mut(|running| {
            let output = running.get_mut(&id).filter(|output| output.has_ended || !output.stdout.is_empty())?;
            Some((std::mem::take(&mut output.stdout), output.has_ended))
        })
    };
    let read = async {
        loop {
            let (piece, has_ended) = until(news).await;
            take(&piece)?;
            if has_ended {
                return Ok(());
            }
        }
    };
    let ended = async {
        // Any other failure means that it will not start or has stopped reading, which its ending says better.
        if let Err(limit @ Error::Limit(_)) = input.chunks(WRITE_BYTES).try_for_each(|bytes| process::write(id, bytes))
        {
            return Err(limit);
        }
        process::close_stdin(id).ok();
        outcome(id).await?;
        within(patience, read).await?.unwrap_or_else(|| {
            KILLS.set(KILLS.get() + 1);
            let name = &program.command[0];
            Err(Error::Failed(format!("{name} did not finish in {} s, and was stopped", patience.as_secs())))
        })
    };
    let ended = ended.await;
    let output = RUNNING.with_borrow_mut(|running| running.remove(&id)).unwrap_or_default();
    if ended.is_err() {
        process::kill(id).ok();
    }
    KILLS.set(KILLS.get() + u64::from(output.status == KILLED));
    ended.map(|()| output)
}

/// How many programs have been ended with no chance to tidy up.
pub fn kills() -> u64 {
    KILLS.get()
}

/// Seconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub fn collect(id: ProcessId, channel: Channel, bytes: &[u8]) {
    RUNNING.with_borrow_mut(|running| match (running.get_mut(&id), channel) {
        (None, _) => {}
        (Some(output), Channel::Stderr) => {
            output.stderr.extend(bytes);
            output.stderr.drain(..output.stderr.len().saturating_sub(KEPT_COMPLAINT_BYTES));
        }
        (Some(output), Channel::Stdout) => output.stdout.extend(bytes),
    });
}

pub fn note_exit(id: ProcessId, status: i32) {
    RUNNING.with_borrow_mut(|running| {
        running.entry(id).and_modify(|output| (output.status, output.has_ended) = (status, true));
    });
}
