//! The handles through which a plugin holds its tickets and streams.

use std::marker::PhantomData;

use futures_util::Stream;
use serde_json::Value;
use wasmtime::component::Resource;

use super::wit::types;
use super::{Host, Result};
use crate::tickets::Slot;
use lockpane_base::error::{self, Cause, Error};
use lockpane_services::{Actor, Caller, Shared, Ticket, Use};
use lockpane_system::log::Trace;

/// `T` is the type of its outcome, or of each of its items.
pub struct Handle<T> {
    pub id: u64,
    item: PhantomData<fn() -> T>,
}

/// Implements the host's side of a ticket or a stream. `then` runs with its number when the plugin drops it.
macro_rules! handle {
    (ticket $resource:path, $outcome:ty) => {
        handle!($resource, $outcome, $outcome, |outcome: Option<$outcome>| outcome, |_, _| {});
    };
    (stream $resource:path, $item:ty $(, then $dropped:expr)?) => {
        handle!($resource, $item, Option<$item>, Some, handle!(@or $($dropped,)? |_, _| {}));
    };
    (@or $first:expr $(, $rest:expr)?) => { $first };
    ($resource:path, $item:ty, $taken:ty, $convert:expr, $dropped:expr) => {
        impl $resource for Host {
            fn id(&mut self, handle: Resource<Handle<$item>>) -> wasmtime::Result<u64> {
                Ok(self.table.get(&handle)?.id)
            }

            fn take(&mut self, handle: Resource<Handle<$item>>) -> super::handles::Taken<$taken> {
                Ok(self.take_item(self.table.get(&handle)?.id).and_then(|item| item.map($convert).transpose()))
            }

            fn drop(&mut self, handle: Resource<Handle<$item>>) -> wasmtime::Result<()> {
                let (id, dropped): (_, fn(&mut Host, u64)) = (self.table.delete(handle)?.id, $dropped);
                self.tickets.release(id);
                dropped(self, id);
                Ok(())
            }
        }
    };
}

pub(super) use handle;

pub type Taken<T> = wasmtime::Result<Option<std::result::Result<T, types::Error>>>;

impl Host {
    /// Call before asking for what a ticket or a stream will stand for.
    pub(super) fn check_room(&mut self) -> Result {
        self.limited(self.tickets.check_room())
    }

    /// A number for a ticket or a stream that is not one of the gate's requests.
    pub(super) fn next_ticket_id(&self) -> u64 {
        self.core(|core, _| core.checks().next_ticket_id())
    }

    /// With `needs`, it fails once the plugin may no longer do that.
    pub(super) fn hold_ticket<T: Send + 'static>(
        &mut self,
        id: u64,
        needs: Option<Use>,
        outcome: impl Future<Output = error::Result<T>> + Send + 'static,
    ) -> Result<Resource<Handle<T>>> {
        self.hold(id, Slot::ticket(outcome).needing(needs))
    }

    pub(super) fn hold_stream<T: Send + 'static>(
        &mut self,
        id: u64,
        needs: Option<Use>,
        items: impl Stream<Item = error::Result<T>> + Send + 'static,
    ) -> Result<Resource<Handle<T>>> {
        self.hold(id, Slot::stream(items).needing(needs))
    }

    /// Makes a request of the gate. `outcome` reads the value with which it is settled.
    pub(super) fn request<T: Send + 'static>(
        &mut self,
        for_caller: Option<Resource<Caller>>,
        outcome: fn(Value) -> error::Result<T>,
        call: impl FnOnce(&Shared, &Actor) -> Result<Ticket>,
    ) -> Result<Resource<Handle<T>>> {
        self.check_room()?;
        let ticket = call(self.shared(), &self.actor(for_caller)?)?;
        self.hold_ticket(ticket.id, None, async move { outcome(ticket.await?) })
    }

    pub(super) fn hold_consent(&mut self, ticket: Ticket) -> u64 {
        let (id, mut slot) = (ticket.id, Slot::ticket(async { done(ticket.await?) }));
        (slot.is_held, slot.is_consent) = (false, true);
        self.tickets.hold(id, slot);
        id
    }

    pub(super) fn claim_consent(&mut self, id: u64) -> Result<Resource<Handle<()>>> {
        let slot = self.tickets.get(id).filter(|slot| slot.is_consent);
        let slot = slot.ok_or_else(|| Error::not_found(format!("request {id} is not pending; make the call again")))?;
        (slot.is_held, slot.is_consent) = (true, false);
        self.push(Handle { id, item: PhantomData })
    }

    pub(super) fn take_item<T: 'static>(&mut self, id: u64) -> Option<std::result::Result<Option<T>, types::Error>> {
        Some(self.tickets.take(id)?.map_err(Into::into))
    }

    /// Call when a ticket has an item. Returns its trace if the plugin is to be told.
    pub fn check_ready(&mut self, id: u64) -> Option<Trace> {
        self.fail_if_ungranted(id);
        let slot = self.tickets.get(id)?;
        let (error, is_held, trace) = (slot.error().cloned(), slot.is_held, slot.trace);
        match error {
            Some(error) if !is_held && error.cause == Some(Cause::Withdrawn) => {}
            Some(error) if error.code == error::Code::Denied => _ = self.note_if_denied(&error),
            Some(error) if !is_held => self.worker.log.write("warn", &error.message),
            _ => {}
        }
        if !is_held {
            self.tickets.remove(id);
        }
        is_held.then_some(trace)
    }

    pub fn fail_ungranted_tickets(&mut self) {
        self.tickets.dependent_on_grants().into_iter().for_each(|id| self.fail_if_ungranted(id));
    }

    fn fail_if_ungranted(&mut self, id: u64) {
        let Some(needs) = self.tickets.get(id).and_then(|slot| slot.needs.clone()) else { return };
        if let Err(error) = self.core(|core, plugin| core.checks().refuse_if_denied(&plugin.into(), &needs)) {
            self.tickets.fail(id, error.because(Cause::Withdrawn));
        }
    }

    fn hold<T: 'static>(&mut self, id: u64, slot: Slot) -> Result<Resource<Handle<T>>> {
        let handle = self.push(Handle { id, item: PhantomData })?;
        self.tickets.hold(id, slot);
        Ok(handle)
    }

    pub(super) fn push<T: Send + 'static>(&mut self, value: T) -> Result<Resource<T>> {
        let pushed = self.table.push(value).map_err(|_| Error::limit(crate::fault::Fault::Handles.to_string()));
        self.limited(pushed)
    }
}

/// Reads an outcome that says only that the thing was done.
pub fn done(_: Value) -> error::Result<()> {
    Ok(())
}

/// Reads an outcome that the host has written itself.
pub fn parsed<T: serde::de::DeserializeOwned>(outcome: Value) -> error::Result<T> {
    serde_json::from_value(outcome).map_err(|error| Error::failed(format!("the outcome is not as expected: {error}")))
}
