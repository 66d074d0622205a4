//! `types`: errors, the caller handle, and the tickets and enums that other interfaces share.

use wasmtime::component::Resource;

use super::Host;
use super::handles::{Handle, handle};
use super::wit::types as wit;
use crate::DENIED_NOTE;
use lockpane_base::error::{Cause, Code, Error};
use lockpane_gate::Capability;
use lockpane_services::{Caller, Refusal, Subject};
use lockpane_session::{Badge, Direction, State, Tone};

pub type DoneTicket = Handle<()>;
pub type PaneTicket = Handle<u32>;
pub type TextTicket = Handle<String>;
pub type ByteStream = Handle<Vec<u8>>;

handle!(ticket wit::HostDoneTicket, ());
handle!(ticket wit::HostPaneTicket, u32);
handle!(ticket wit::HostTextTicket, String);
handle!(stream wit::HostByteStream, Vec<u8>);

/// Converts between two enums whose variants have the same names.
macro_rules! same_names {
    ($from:ty => $to:ty: $($variant:ident),+) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value {
                    $(<$from>::$variant => Self::$variant),+
                }
            }
        }
    };
}

pub(super) use same_names;

same_names!(wit::State => State: Working, NeedsApproval, NeedsInput, Done, Idle, Error, Unknown);
same_names!(State => wit::State: Working, NeedsApproval, NeedsInput, Done, Idle, Error, Unknown);
same_names!(wit::Tone => Tone: Plain, Good, Busy, Warning, Bad);
same_names!(wit::Direction => Direction: Left, Right, Up, Down);
same_names!(wit::Capability => Capability: Workspace, PaneRead, Events, PaneInput, PaneControl, Status, Ui, Commands,
    Policy, Process, Files, Http, PaneSuggest, Assistant, Market, Services, Clipboard, Secrets, Launchers);

impl From<&Subject> for wit::Identity {
    fn from(subject: &Subject) -> Self {
        match subject {
            Subject::Person => Self::Person,
            Subject::Pane(pane) => Self::Pane(pane.0),
            Subject::Plugin(name) => Self::Plugin(name.to_string()),
            Subject::Program(it) => Self::Program(wit::Delegate { plugin: it.plugin.clone(), label: it.label.clone() }),
            Subject::Stranger => Self::Stranger,
        }
    }
}

pub(super) fn badge(parts: Vec<wit::Part>) -> Badge {
    parts.into_iter().map(|wit::Part { text, tone }| (text, tone.into())).collect()
}

const CAUSES: [(Cause, wit::Cause); 5] = [
    (Cause::NotGranted, wit::Cause::NotGranted),
    (Cause::Policy, wit::Cause::Policy),
    (Cause::Person, wit::Cause::Person),
    (Cause::Unanswered, wit::Cause::Unanswered),
    (Cause::Withdrawn, wit::Cause::Withdrawn),
];

impl From<Error> for wit::Error {
    fn from(Error { code, message, cause }: Error) -> Self {
        match code {
            Code::Denied => {
                let known = CAUSES.iter().find(|(ours, _)| Some(*ours) == cause);
                Self::Denied(wit::Denial { cause: known.map_or(wit::Cause::Other, |(_, theirs)| *theirs), message })
            }
            Code::NotFound if cause == Some(Cause::NotInstalled) => Self::NotInstalled(message),
            Code::NotFound => Self::NotFound(message),
            Code::Invalid => Self::Invalid(message),
            Code::Limit => Self::Limit(message),
            Code::TimedOut => Self::TimedOut(message),
            Code::Failed => Self::Failed(message),
        }
    }
}

/// This is for an error with which one plugin answers another.
impl From<wit::Error> for Error {
    fn from(error: wit::Error) -> Self {
        match error {
            wit::Error::Denied(wit::Denial { cause, message }) => {
                let cause = CAUSES.iter().find(|(_, theirs)| *theirs == cause).map(|(ours, _)| *ours);
                Self { cause, ..Self::denied(message) }
            }
            wit::Error::Pending(_) => Self::denied("answering needs your yes to a request; give it, and ask again"),
            wit::Error::NotFound(why) => Self::not_found(why),
            wit::Error::NotInstalled(why) => Self::not_found(why).because(Cause::NotInstalled),
            wit::Error::Invalid(why) => Self::invalid(why),
            wit::Error::Limit(why) => Self::limit(why),
            wit::Error::TimedOut(why) => Self::timed_out(why),
            wit::Error::Failed(why) => Self::failed(why),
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
            Refusal::Pending(ticket) => wit::Error::Pending(self.hold_consent(ticket)),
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

    fn runs_in(&mut self, caller: Resource<Caller>) -> wasmtime::Result<Option<u32>> {
        Ok(self.table.get(&caller)?.runs_in().map(|pane| pane.0))
    }

    fn identity(&mut self, caller: Resource<Caller>) -> wasmtime::Result<wit::Identity> {
        Ok(self.table.get(&caller)?.subject().into())
    }

    fn may_use(&mut self, caller: Resource<Caller>, capability: wit::Capability) -> wasmtime::Result<bool> {
        let caller = self.table.get(&caller)?;
        Ok(self.core(|core, _| core.checks().may_use(caller, capability.into())))
    }

    fn drop(&mut self, caller: Resource<Caller>) -> wasmtime::Result<()> {
        self.table.delete(caller)?;
        Ok(())
    }
}
