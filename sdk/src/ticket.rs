//! The contract's tickets and streams, as things to `.await`.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::Result;
use crate::bindings::host::runtime;
use crate::executor::{self, Signal};

/// One of the host's handles.
pub(crate) struct Source<T> {
    id: u64,
    take: Box<dyn FnMut() -> Option<Result<T>>>,
}

impl<T> Source<T> {
    pub(crate) fn new(id: u64, take: impl FnMut() -> Option<Result<T>> + 'static) -> Self {
        Self { id, take: Box::new(take) }
    }

    fn poll(&mut self, context: &Context) -> Poll<Result<T>> {
        poll_take(self.id, (self.take)(), context)
    }
}

impl<T> Drop for Source<T> {
    fn drop(&mut self) {
        executor::forget(Signal::Ticket(self.id));
    }
}

pub(crate) fn poll_take<T>(id: u64, taken: Option<T>, context: &Context) -> Poll<T> {
    match taken {
        Some(_) => executor::note_progress(),
        None => executor::wait_for(Signal::Ticket(id), context.waker()),
    }
    taken.map_or(Poll::Pending, Poll::Ready)
}

/// The generated handles have the same methods, but share no trait.
macro_rules! source {
    ($handle:expr) => {{
        let handle = $handle;
        $crate::ticket::Source::new(handle.id(), move || handle.take())
    }};
}

macro_rules! ticket {
    ($call:expr) => {
        $crate::Ticket::new($call.map(|handle| $crate::ticket::source!(handle)))
    };
}

pub(crate) use {source, ticket};

/// A request that has been made. Await it for the outcome, or [`detach`](Self::detach) it.
///
/// Giving up the wait, as a [race](crate::task::race) or a cancelled handler does, takes the request back.
#[must_use = "`.await` it, or call `detach`"]
pub struct Ticket<T = ()> {
    source: Result<Source<T>>,
    is_awaited: bool,
}

impl<T> Ticket<T> {
    pub(crate) fn new(source: Result<Source<T>>) -> Self {
        Self { source, is_awaited: false }
    }

    /// If the request is put to the person, this is its id in `lockpane approvals`. One that failed at once has none.
    pub fn id(&self) -> Option<u64> {
        self.source.as_ref().ok().map(|source| source.id)
    }

    /// Lets the request go on unwatched. This gives an error that was known at once; a later one is logged.
    pub fn detach(mut self) -> Result {
        self.is_awaited = false;
        self.source.as_ref().map(drop).map_err(Clone::clone)
    }
}

impl<T> Future for Ticket<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<T>> {
        let polled = match &mut self.source {
            Ok(source) => source.poll(context),
            Err(error) => Poll::Ready(Err(error.clone())),
        };
        self.is_awaited = polled.is_pending();
        polled
    }
}

impl<T> Drop for Ticket<T> {
    fn drop(&mut self) {
        if let (Ok(source), true) = (&self.source, self.is_awaited) {
            runtime::withdraw(source.id);
        }
    }
}

/// Items that come over time. Their source waits while one is not taken, and stops when this is dropped.
pub struct Stream<T>(Option<Source<Option<T>>>);

impl<T> Stream<T> {
    pub(crate) fn new(source: Source<Option<T>>) -> Self {
        Self(Some(source))
    }

    pub(crate) fn id(&self) -> Option<u64> {
        self.0.as_ref().map(|source| source.id)
    }

    /// `None` at the end, and after an error. Giving up the wait loses nothing.
    pub async fn next(&mut self) -> Result<Option<T>> {
        let Some(source) = &mut self.0 else { return Ok(None) };
        let item = poll_fn(|context| source.poll(context)).await;
        if !matches!(item, Ok(Some(_))) {
            self.0 = None;
        }
        item
    }
}

impl Stream<Vec<u8>> {
    /// All that is left of it. Past `limit` bytes this gives [`Limit`](crate::Error::Limit).
    pub async fn read_to_end(&mut self, limit: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while let Some(piece) = self.next().await? {
            append_within(&mut bytes, &piece, limit)?;
        }
        Ok(bytes)
    }
}

pub(crate) fn append_within(bytes: &mut Vec<u8>, piece: &[u8], limit: usize) -> Result {
    if bytes.len() + piece.len() > limit {
        return Err(crate::Error::Limit(format!("there is more to read than the limit of {} KiB", limit >> 10)));
    }
    // Doubling a large buffer would take much of the plugin's memory.
    if bytes.capacity() - bytes.len() < piece.len() {
        bytes.reserve_exact(piece.len().max(bytes.len() / 4));
    }
    bytes.extend_from_slice(piece);
    Ok(())
}
