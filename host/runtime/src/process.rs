//! Supervises a program that an instance has been allowed to run: starts it, writes its input and reads its output.
//!
//! Invariant: the news of one program comes in order: whether it started, then its output, then its exit.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use futures_util::stream::{self, Stream};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::interfaces::wit::process::News;
use lockpane_base::error::{Error, Result};
use lockpane_services::ProcessStart;
use lockpane_session::Group;
use lockpane_system::log::AGENT;

/// The limit is for one instance. Each program takes four of the server's descriptors.
pub const MAX_PROCESSES: usize = 32;

/// Input that one program has not read yet: a few of the largest messages that a plugin can send.
const MAX_UNREAD_BYTES: usize = 4 << 20;

/// This is as much as a pipe holds.
const PIECE_BYTES: usize = 64 << 10;

/// Pieces held for a plugin that is behind. Past this the program waits, as it would for any slow reader.
const BACKLOG: usize = 2;

/// The plugin's end of a program.
pub struct Running {
    pub id: u64,
    /// This is `None` once it has been closed.
    input: Option<mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>>,
    room: Arc<Semaphore>,
    /// It has yet to answer its last input.
    owes_answer: bool,
}

impl Running {
    /// `slot` is held until the program has ended.
    pub fn start(
        ProcessStart { ticket, command, group }: ProcessStart,
        slot: OwnedSemaphorePermit,
    ) -> (Self, impl Stream<Item = Result<News>>) {
        let (id, (queue, queued), (sender, mut news)) = (ticket.id, mpsc::unbounded_channel(), mpsc::channel(BACKLOG));
        tracing::debug!("process {id} is to run {}", command.get_program().display());
        let reporter = Reporter(sender);
        tokio::spawn(async move {
            let ending = match ticket.await.and_then(|_| group.spawn(command)) {
                Ok(child) => Ok(News::Exited(reporter.supervise(child, queued, &group).await)),
                Err(error) => Err(error).inspect_err(|_| group.kill()),
            };
            drop(slot);
            reporter.tell(ending).await;
        });
        let running =
            Self { id, input: Some(queue), room: Arc::new(Semaphore::new(MAX_UNREAD_BYTES)), owes_answer: false };
        (running, stream::poll_fn(move |context| news.poll_recv(context)))
    }

    pub fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        let (id, input) = (self.id, self.input.as_ref().filter(|input| !input.is_closed()));
        let input = input.ok_or_else(|| Error::invalid(format!("the input of process {id} is closed")))?;
        if bytes.is_empty() {
            return Ok(());
        }
        let room = self.room.clone().try_acquire_many_owned(bytes.len() as u32).map_err(|_| {
            Error::limit(format!("a program may have at most {} MiB of input unread", MAX_UNREAD_BYTES >> 20))
        })?;
        self.owes_answer = true;
        tracing::debug!(target: AGENT, "process {id} is sent {} bytes", bytes.len());
        input.send((bytes, room)).ok();
        Ok(())
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Logs what the plugin has just taken.
    pub fn log(&mut self, news: &Result<Option<News>>) {
        let id = self.id;
        match news {
            Ok(Some(News::Stdout(bytes))) if std::mem::take(&mut self.owes_answer) => {
                tracing::debug!(target: AGENT, "process {id} begins to answer, with {} bytes", bytes.len());
            }
            Ok(Some(News::Exited(status))) => tracing::debug!("process {id} exits with status {status}"),
            Err(error) => tracing::debug!("process {id} does not start: {error}"),
            Ok(_) => {}
        }
    }
}

struct Reporter(mpsc::Sender<Result<News>>);

impl Reporter {
    async fn tell(&self, news: Result<News>) {
        // If nobody listens, the gate is ending the program.
        self.0.send(news).await.ok();
    }

    /// Returns its exit status, once all of its output has been told.
    async fn supervise(&self, mut child: Child, queued: Queued, group: &Group) -> i32 {
        self.tell(Ok(News::Started)).await;
        let feeding = tokio::spawn(feed(child.stdin.take(), queued));
        let (stdout, stderr, ended) = (child.stdout.take(), child.stderr.take(), watch::Sender::new(false));
        let waiting = async {
            let status = child.wait().await.ok();
            group.kill();
            ended.send_replace(true);
            status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))).unwrap_or(1)
        };
        let (status, ..) = tokio::join!(
            waiting,
            self.relay(News::Stdout, stdout, ended.subscribe()),
            self.relay(News::Stderr, stderr, ended.subscribe())
        );
        feeding.abort();
        status
    }

    async fn relay(
        &self,
        news: fn(Vec<u8>) -> News,
        pipe: Option<impl AsyncRead + AsFd + Unpin>,
        mut ended: watch::Receiver<bool>,
    ) {
        let Some(pipe) = pipe else { return };
        let (mut pipe, mut buffer, mut is_last) = (pipe.take(u64::MAX), vec![0; PIECE_BYTES], false);
        loop {
            let read = tokio::select! {
                biased;
                _ = ended.changed(), if !is_last => None,
                read = pipe.read(&mut buffer) => Some(read),
            };
            match read {
                // A daemon that left the group may keep the pipe open, so only what is in it now is read.
                None => {
                    is_last = true;
                    pipe.set_limit(rustix::io::ioctl_fionread(pipe.get_ref()).unwrap_or(0));
                }
                Some(Ok(length @ 1..)) => self.tell(Ok(news(buffer[..length].to_vec()))).await,
                Some(_) => return,
            }
        }
    }
}

type Queued = mpsc::UnboundedReceiver<(Vec<u8>, OwnedSemaphorePermit)>;

async fn feed(stdin: Option<ChildStdin>, mut queued: Queued) {
    let Some(mut stdin) = stdin else { return };
    while let Some((bytes, _room)) = queued.recv().await {
        if stdin.write_all(&bytes).await.is_err() {
            return;
        }
    }
}
