//! Supervises the programs that one instance has been allowed to run: it starts them, writes their input and reads
//! their output.
//!
//! Invariant: the news of one program comes in order: whether it started, then its output, then its exit.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::interfaces::wit::process::Channel;
use lockpane_base::error::{Error, Result};
use lockpane_services::ProcessStart;
use lockpane_session::Group;
use lockpane_system::log::{AGENT, Trace};

/// The limit is for one instance. Each program takes four of the server's descriptors.
const MAX_PROCESSES: usize = 32;

/// Input that one program has not read yet: a few of the largest messages that a plugin can send.
const MAX_UNREAD_BYTES: usize = 4 << 20;

/// This is as much as a pipe holds.
const PIECE_BYTES: usize = 64 << 10;

/// Pieces held for a plugin that is behind. Past this its programs wait, as they would for any slow reader.
const BACKLOG: usize = 16;

pub enum News {
    Started(Result<()>),
    Output(Channel, Vec<u8>),
    Exited(i32),
}

struct Input {
    queue: mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

pub struct Processes {
    /// Every program whose end the plugin has not heard of, with its input unless that has been closed.
    inputs: HashMap<u64, Option<Input>>,
    /// A program's output belongs to the trace of its last input. The flag says whether it has yet to answer that
    /// input.
    traces: HashMap<u64, (Trace, bool)>,
    sender: mpsc::Sender<(u64, News)>,
    news: mpsc::Receiver<(u64, News)>,
}

impl Default for Processes {
    fn default() -> Self {
        let (sender, news) = mpsc::channel(BACKLOG);
        Self { inputs: HashMap::new(), traces: HashMap::new(), sender, news }
    }
}

impl Processes {
    pub fn check_room(&self) -> Result<()> {
        match self.inputs.len() < MAX_PROCESSES {
            true => Ok(()),
            false => Err(Error::limit(format!("a plugin may run at most {MAX_PROCESSES} programs at once"))),
        }
    }

    pub fn run(&mut self, ProcessStart { ticket, command, group }: ProcessStart) -> u64 {
        let (id, (queue, queued)) = (ticket.id, mpsc::unbounded_channel());
        self.inputs.insert(id, Some(Input { queue, room: Arc::new(Semaphore::new(MAX_UNREAD_BYTES)) }));
        self.traces.insert(id, (Trace::current(), false));
        tracing::debug!("process {id} is to run {}", command.get_program().display());
        let reporter = Reporter { id, sender: self.sender.clone() };
        tokio::spawn(async move {
            match ticket.await.and_then(|_| group.spawn(command)) {
                Ok(child) => reporter.supervise(child, queued, &group).await,
                Err(error) => {
                    group.kill();
                    reporter.tell(News::Started(Err(error))).await;
                }
            }
        });
        id
    }

    pub fn write(&mut self, id: u64, bytes: Vec<u8>) -> Result<()> {
        let input = self.inputs.get(&id).and_then(Option::as_ref).filter(|input| !input.queue.is_closed());
        let input = input.ok_or_else(|| Error::invalid(format!("the input of process {id} is closed")))?;
        if bytes.is_empty() {
            return Ok(());
        }
        let room = input.room.clone().try_acquire_many_owned(bytes.len() as u32).map_err(|_| {
            Error::limit(format!("a program may have at most {} MiB of input unread", MAX_UNREAD_BYTES >> 20))
        })?;
        self.traces.insert(id, (Trace::current(), true));
        tracing::debug!(target: AGENT, "process {id} is sent {} bytes", bytes.len());
        input.queue.send((bytes, room)).ok();
        Ok(())
    }

    pub fn close_input(&mut self, id: u64) {
        self.inputs.entry(id).and_modify(|input| *input = None);
    }

    /// This is safe to cancel.
    pub async fn next(&mut self) -> (Trace, u64, News) {
        let (id, news) = self.news.recv().await.expect("`self` holds a sender");
        let (trace, owes_answer) = self.traces.entry(id).or_default();
        let (trace, _entered) = (*trace, trace.enter());
        match &news {
            News::Output(Channel::Stdout, bytes) if std::mem::take(owes_answer) => {
                tracing::debug!(target: AGENT, "process {id} begins to answer, with {} bytes", bytes.len());
            }
            News::Started(Err(error)) => tracing::debug!("process {id} does not start: {error}"),
            News::Exited(status) => tracing::debug!("process {id} exits with status {status}"),
            _ => {}
        }
        if matches!(news, News::Started(Err(_)) | News::Exited(_)) {
            self.inputs.remove(&id);
            self.traces.remove(&id);
        }
        (trace, id, news)
    }
}

struct Reporter {
    id: u64,
    sender: mpsc::Sender<(u64, News)>,
}

impl Reporter {
    async fn tell(&self, news: News) {
        // If the instance has gone, the gate is ending the program.
        self.sender.send((self.id, news)).await.ok();
    }

    async fn supervise(&self, mut child: Child, queued: Queued, group: &Group) {
        self.tell(News::Started(Ok(()))).await;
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
            self.relay(Channel::Stdout, stdout, ended.subscribe()),
            self.relay(Channel::Stderr, stderr, ended.subscribe())
        );
        feeding.abort();
        self.tell(News::Exited(status)).await;
    }

    async fn relay(
        &self,
        channel: Channel,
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
                Some(Ok(length @ 1..)) => self.tell(News::Output(channel, buffer[..length].to_vec())).await,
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
