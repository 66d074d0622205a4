//! `http`: exchanges, each on a thread of its own.

use std::thread;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use wasmtime::component::Resource;

use super::handles::{Handle, Taken};
use super::wit::http as wit;
use super::{Host, Result};
use crate::http::{Head, MAX_IN_FLIGHT, Prepared};
use lockpane_base::error::{self, Error};
use lockpane_marketplace::net::Cancel;
use lockpane_services::Use;

/// Pieces of a body that are held for a plugin that is behind. Past this the server waits.
const BACKLOG: usize = 4;

pub type ResponseTicket = Handle<Begun>;

/// A response whose body is still to be read.
pub struct Begun {
    head: Head,
    body: Exchange,
    body_id: u64,
    allowed: Use,
}

/// The plugin's end of an exchange. Dropping it closes the connection, which frees the thread and its slot.
struct Exchange {
    pieces: mpsc::Receiver<error::Result<Vec<u8>>>,
    cancel: Cancel,
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Host {
    /// Runs work that blocks on a thread of its own. It holds one of the plugin's slots, and gives an outcome.
    pub(super) fn in_flight<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(OwnedSemaphorePermit, oneshot::Sender<error::Result<T>>) + Send + 'static,
    ) -> Result<BoxFuture<'static, error::Result<T>>> {
        let full = |_| Error::limit(format!("a plugin may have at most {MAX_IN_FLIGHT} requests under way"));
        let slot = self.limited(self.worker.http_slots.clone().try_acquire_owned().map_err(full))?;
        let (sender, outcome) = oneshot::channel();
        let spawned = thread::Builder::new().name("plugin-request".into()).spawn(|| work(slot, sender));
        spawned.map_err(|error| Error::failed(format!("cannot start the request: {error}")))?;
        Ok(async { outcome.await.unwrap_or_else(|_| Err(Error::failed("the request was abandoned"))) }.boxed())
    }
}

impl wit::Host for Host {
    fn send(&mut self, request: wit::Request) -> Result<Resource<ResponseTicket>> {
        let wit::Request { method, url, headers, body, timeout_milliseconds } = request;
        let request = Prepared::new(&method, &url, headers, body)?;
        self.check_room()?;
        let allowed = self.shared().admit_host(&self.caller, &request.host, request.port)?;
        let (id, body_id, (pieces, body)) = (self.next_ticket_id(), self.next_ticket_id(), mpsc::channel(BACKLOG));
        let cancel = Cancel::default();
        let body = Exchange { pieces: body, cancel: cancel.clone() };
        let stand_in = crate::under_test::http_socket(&self.worker.paths, self.worker.entry.name());
        let head = self.in_flight(move |slot, head| {
            let timeout = timeout_milliseconds.map(|milliseconds| Duration::from_millis(milliseconds.into()));
            let sent = match stand_in {
                Some(socket) => request.send_to_test(socket),
                None => request.send(timeout, &cancel),
            };
            // The slot is let go first, so that a plugin that has seen the end can make its next request.
            let failure = match sent {
                Ok((begun, mut body)) => {
                    head.send(Ok(begun)).ok();
                    body.find_map(|piece| match piece {
                        Ok(piece) => pieces.blocking_send(Ok(piece)).err().map(|_| None),
                        Err(error) => Some(Some(error)),
                    })
                }
                Err(error) => {
                    drop(slot);
                    return drop(head.send(Err(error)));
                }
            };
            drop(slot);
            failure.flatten().map(|error| pieces.blocking_send(Err(error)));
        })?;
        let needs = Some(allowed.clone());
        self.hold_ticket(id, needs, async move { Ok(Begun { head: head.await?, body, body_id, allowed }) })
    }
}

impl wit::HostResponseTicket for Host {
    fn id(&mut self, handle: Resource<ResponseTicket>) -> wasmtime::Result<u64> {
        Ok(self.table.get(&handle)?.id)
    }

    fn take(&mut self, handle: Resource<ResponseTicket>) -> Taken<wit::Response> {
        let Begun { head: Head { status, headers }, body, body_id, allowed } =
            match self.take_item(self.table.get(&handle)?.id).and_then(std::result::Result::transpose) {
                Some(Ok(begun)) => begun,
                Some(Err(error)) => return Ok(Some(Err(error))),
                None => return Ok(None),
            };
        let pieces = stream::unfold(body, async |mut body| Some((body.pieces.recv().await?, body)));
        let body = self.hold_stream(body_id, Some(allowed), pieces);
        let body = body.map_err(|_| crate::fault::Fault::Handles)?;
        Ok(Some(Ok(wit::Response { status, headers, body })))
    }

    fn drop(&mut self, handle: Resource<ResponseTicket>) -> wasmtime::Result<()> {
        self.tickets.release(self.table.delete(handle)?.id);
        Ok(())
    }
}
