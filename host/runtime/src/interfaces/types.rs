//! `types`: errors and the caller handle.

use wasmtime::component::Resource;

use super::Host;
use super::wit::types as wit;
use crate::DENIED_NOTE;
use lockpane_base::error::{Code, Error};
use lockpane_services::{Caller, Refusal};

impl From<Error> for wit::Error {
    fn from(Error { code, message }: Error) -> Self {
        match code {
            Code::Denied => Self::Denied(message),
            Code::NotFound => Self::NotFound(message),
            Code::Invalid => Self::Invalid(message),
            Code::Limit => Self::Limit(message),
            Code::TimedOut | Code::Failed => Self::Failed(message),
        }
    }
}

impl Host {
    /// Logs each different denial once. Returns whether it did.
    pub fn note_if_denied(&mut self, error: &Error) -> bool {
        let is_news = error.code == Code::Denied && self.is_news(&error.message);
        if is_news {
            self.worker.log.note(&format!("{DENIED_NOTE}{}", error.message));
        }
        is_news
    }
}

impl wit::Host for Host {
    /// Every error that a host function returns passes through here.
    fn convert_error(&mut self, refusal: Refusal) -> wasmtime::Result<wit::Error> {
        Ok(match refusal {
            Refusal::Pending(ticket) => wit::Error::Pending(self.tickets.hold(ticket.id, ticket)),
            Refusal::Recording(_) => wit::Error::Failed("the call has yet to be recorded; make it again".into()),
            Refusal::Error(error) => {
                if self.note_if_denied(&error) {
                    self.worker.set_denial(Some(&error.message));
                }
                error.into()
            }
        })
    }
}

impl wit::HostCaller for Host {
    fn name(&mut self, caller: Resource<Caller>) -> wasmtime::Result<String> {
        Ok(self.table.get(&caller)?.name())
    }

    fn pane(&mut self, caller: Resource<Caller>) -> wasmtime::Result<Option<u32>> {
        Ok(self.table.get(&caller)?.pane().map(|pane| pane.0))
    }

    fn is_person(&mut self, caller: Resource<Caller>) -> wasmtime::Result<bool> {
        Ok(self.table.get(&caller)?.as_person().is_some())
    }

    fn may_use(&mut self, caller: Resource<Caller>, capability: String) -> wasmtime::Result<bool> {
        let caller = self.table.get(&caller)?;
        Ok(capability.parse().is_ok_and(|wanted| self.core(|core, _| core.checks().may_use(caller, wanted))))
    }

    fn drop(&mut self, caller: Resource<Caller>) -> wasmtime::Result<()> {
        self.table.delete(caller)?;
        Ok(())
    }
}
