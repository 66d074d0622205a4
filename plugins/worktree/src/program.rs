//! Runs programs: a few at a time, each with a deadline and a bound on what is kept of its output.

use std::cell::Cell;
use std::time::Duration;

use lockpane_sdk::process::{self, News, Program};
use lockpane_sdk::{AsyncPlugin, Caller, Error, Result, task};

use crate::Worktrees;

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

#[derive(Default)]
pub struct Counts {
    running: Cell<usize>,
    kills: Cell<u64>,
}

#[derive(Default)]
pub struct Output {
    pub status: i32,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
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
    let Counts { running, kills } = &Worktrees::get().programs;
    task::until(|| (running.get() < MAX_RUNNING).then(|| running.update(|count| count + 1))).await;
    let _undo = task::on_drop(|| running.update(|count| count - 1));
    let child = caller.map_or_else(|| process::start(program), |caller| caller.start_process(program))?;
    // Any other failure means that it will not start or has stopped reading, which its news says better.
    if let Err(limit @ Error::Limit(_)) = input.chunks(WRITE_BYTES).try_for_each(|bytes| child.write(bytes)) {
        return Err(limit);
    }
    child.close_stdin().ok();
    // The first news is that it has started.
    child.next().await?;
    let read = async {
        let mut stderr = Vec::new();
        loop {
            match child.next().await? {
                Some(News::Stdout(piece)) => take(&piece)?,
                Some(News::Stderr(piece)) => {
                    stderr.extend(piece);
                    stderr.drain(..stderr.len().saturating_sub(KEPT_COMPLAINT_BYTES));
                }
                Some(News::Exited(status)) => return Ok(Output { status, stdout: Vec::new(), stderr }),
                Some(News::Started) | None => return Err(Error::failed("the host lost track of a program")),
            }
        }
    };
    let ended = task::within(patience, read).await?.transpose()?;
    kills.update(|count| count + u64::from(ended.as_ref().is_none_or(|output| output.status == KILLED)));
    let (name, seconds) = (&program.command[0], patience.as_secs());
    ended.ok_or_else(|| Error::Failed(format!("{name} did not finish in {seconds} s, and was stopped")))
}

/// How many programs have been ended with no chance to tidy up.
pub fn kills() -> u64 {
    Worktrees::get().programs.kills.get()
}
