//! Moves bytes between one pane and its program's terminal.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;
use tokio::io::unix::AsyncFd;

use lockpane_services::{Receipt, Shared, TerminalState};
use lockpane_session::{PaneId, Pty};

/// The kernel hands a terminal's output over in pieces of about 4 KiB.
const READ_BYTES: usize = 8 << 10;

/// A flooding pane lets keys and other panes in after this much.
const TURN_BYTES: usize = 16 << 10;

/// After a program ends, whatever it left running could write for ever. The program's own last output takes far fewer
/// turns than this.
const MAX_LAST_TURNS: usize = 64;

/// A program that reads its own pane waits no longer than this for that to be recorded, and is then refused.
const RECORD_PATIENCE: Duration = Duration::from_millis(500);

enum ReadOutcome {
    All,
    /// There may be more to read. This holds what was read but not yet fed.
    Some(Vec<u8>),
    /// Holds what was read, which should be fed once this record has been written.
    AwaitsRecord(Vec<u8>, Receipt),
    /// Nobody has the terminal open any more.
    Closed,
}

pub async fn run(shared: Shared, pane: PaneId, pty: Arc<Pty>) {
    let pump = Pump { shared, pane, pty };
    if let Err(error) = pump.run().await {
        tracing::error!("cannot read pane {pane}: {error}");
    }
}

struct Pump {
    shared: Shared,
    pane: PaneId,
    pty: Arc<Pty>,
}

impl Drop for Pump {
    /// After a panic nobody would read the pane again, so the process aborts and a new server takes over.
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

impl Pump {
    async fn run(&self) -> std::io::Result<()> {
        // SAFETY: a `Pty` keeps one descriptor open for as long as it lives.
        let terminal = unsafe { AsyncFd::register(self.pty.clone()) }?;
        let (mut is_open, mut has_backlog) = (true, false);
        loop {
            tokio::select! {
                biased;
                () = self.pty.attention.notified() => {}
                ready = terminal.writable(), if is_open && has_backlog => ready?.clear_ready(),
                ready = terminal.readable(), if is_open => {
                    match self.read_and_feed() {
                        ReadOutcome::All => ready?.clear_ready(),
                        ReadOutcome::Some(rest) => self.yield_and_feed(rest, None).await,
                        ReadOutcome::AwaitsRecord(rest, record) => self.yield_and_feed(rest, Some(record)).await,
                        ReadOutcome::Closed => is_open = false,
                    }
                    continue;
                }
            }
            match self.shared.with(|core| core.terminals().flush_and_check(self.pane, &self.pty)) {
                TerminalState::Released => return Ok(()),
                TerminalState::Running { has_backlog: waiting } => has_backlog = waiting,
                TerminalState::Ending => break,
            }
        }
        for _ in 0..MAX_LAST_TURNS {
            let (ReadOutcome::Some(rest) | ReadOutcome::AwaitsRecord(rest, _)) = self.read_and_feed() else { break };
            self.yield_and_feed(rest, None).await;
        }
        self.shared.with(|core| core.terminals().finish_exit(self.pane));
        Ok(())
    }

    fn read_and_feed(&self) -> ReadOutcome {
        let mut buffer = [std::mem::MaybeUninit::uninit(); READ_BYTES];
        let mut fed_bytes = 0;
        while fed_bytes < TURN_BYTES {
            let bytes = match rustix::io::read(&*self.pty, &mut buffer) {
                Ok((bytes, _)) if !bytes.is_empty() => bytes,
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) => return ReadOutcome::All,
                Ok(_) | Err(_) => return ReadOutcome::Closed,
            };
            let taken = match self.feed(bytes, true) {
                Ok(taken) => taken,
                Err(record) => return ReadOutcome::AwaitsRecord(bytes.to_vec(), record),
            };
            if taken < bytes.len() {
                return ReadOutcome::Some(bytes[taken..].to_vec());
            }
            fed_bytes += taken;
        }
        ReadOutcome::Some(Vec::new())
    }

    async fn yield_and_feed(&self, rest: Vec<u8>, record: Option<Receipt>) {
        // The bytes are kept here so that they are found if the server hands over in the meantime.
        *self.pty.unfed.lock() = rest;
        match record {
            Some(record) => _ = tokio::time::timeout(RECORD_PATIENCE, record.settled()).await,
            None => tokio::task::yield_now().await,
        }
        let rest = std::mem::take(&mut *self.pty.unfed.lock());
        let mut rest = &rest[..];
        while !rest.is_empty() {
            rest = &rest[self.feed(rest, false).unwrap_or_default()..];
        }
    }

    fn feed(&self, bytes: &[u8], may_wait: bool) -> Result<usize, Receipt> {
        self.shared.with(|core| core.terminals().feed(self.pane, &self.pty, bytes, may_wait))
    }
}
