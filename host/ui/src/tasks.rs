//! Runs slow work away from the session's lock, and brings each result back to the interface at its next tick.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};

use crate::{Context, Ui};
use lockpane_base::error::{Error, Result};

/// The longest that one client's keys wait for the disk. After that, the action that needs the disk fails.
const DISK_PATIENCE: Duration = Duration::from_secs(3);

/// What the interface does with a task's result.
type Finish = Box<dyn FnOnce(&mut Ui, &mut Context) -> Result<()> + Send>;

pub struct Tasks {
    sender: mpsc::UnboundedSender<Finish>,
    finished: mpsc::UnboundedReceiver<Finish>,
    /// Wakes the loop that serves this client.
    wake: Arc<Notify>,
    /// How many unfinished tasks the client's input is waiting for.
    delaying_input: usize,
}

impl Tasks {
    pub fn new(wake: Arc<Notify>) -> Self {
        let (sender, finished) = mpsc::unbounded_channel();
        Self { sender, finished, wake, delaying_input: 0 }
    }

    /// `work` is polled on the main thread, so it must put whatever blocks in [`off_thread`] or [`on_disk`].
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        finish: impl FnOnce(&mut Ui, &mut Context, T) -> Result<()> + Send + 'static,
    ) {
        let (sender, wake) = (self.sender.clone(), self.wake.clone());
        tokio::spawn(async move {
            let result = work.await;
            // The send fails only if the client has gone.
            let _ = sender.send(Box::new(move |ui, cx| finish(ui, cx, result)));
            wake.notify_one();
        });
    }

    /// Does the same as [`Self::spawn`], but this client's later input waits until `finish` has run. Keys that were
    /// typed ahead then reach the dialog or pane that `finish` opens, and never the pane that had the focus before.
    pub fn spawn_before_input<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
        finish: impl FnOnce(&mut Ui, &mut Context, T) -> Result<()> + Send + 'static,
    ) {
        self.delaying_input += 1;
        self.spawn(work, |ui, cx, result| {
            ui.tasks.delaying_input -= 1;
            finish(ui, cx, result)
        });
    }

    pub fn delays_input(&self) -> bool {
        self.delaying_input > 0
    }

    pub fn take_finished(&mut self) -> Option<Finish> {
        self.finished.try_recv().ok()
    }
}

pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::failed(error.to_string()))?
}

/// Does the same as [`off_thread`], but stops waiting if the disk does not answer.
pub async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let too_slow = |_| Error::failed(format!("the disk did not answer within {} seconds", DISK_PATIENCE.as_secs()));
    tokio::time::timeout(DISK_PATIENCE, off_thread(work)).await.map_err(too_slow)?
}
