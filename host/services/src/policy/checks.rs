//! The gate's checks, for the calls whose work is done outside this crate.

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Action, Actor, Caller, Capability, Kind, Permit, Request, Scope, Use};

use crate::broker::{Broker, Job, Payload};
use crate::{Receipt, Refusal, Ticket};

pub struct Checks<'a>(pub(crate) &'a mut Broker);

impl Checks<'_> {
    pub fn admit(&mut self, actor: &Actor, action: Use) -> Result<Permit<Use>, Refusal> {
        self.0.admit(actor, action)
    }

    /// Refuses at once what no answer could allow, before any work is done for it. `name` is for the audit log.
    pub fn refuse_if_barred(&mut self, caller: &Caller, name: &str, action: &impl Action) -> Result<()> {
        let Some(why) = self.0.decide(&caller.into(), action).denial() else { return Ok(()) };
        let resource = action.needs().first().map(|need| need.resource()).unwrap_or_default();
        let refused = self.0.refuse(&caller.into(), name, &resource, why);
        Err(self.0.gate.rights.refusal(&caller.into(), &action.needs(), refused.message))
    }

    /// This is for something that has been allowed already, so that `ask` need not ask again.
    pub fn refuse_if_denied(&mut self, actor: &Actor, action: &Use) -> Result<()> {
        self.0.refuse_if_denied(actor, action)
    }

    /// Records a refusal that was decided elsewhere, and returns it.
    pub fn record_refusal(&mut self, caller: &Caller, action: &str, error: Error) -> Error {
        self.0.refuse_past_limit(&caller.into(), action, error)
    }

    /// This is for what only the person may do. Anyone else waits for the person's yes, which is the outcome.
    pub fn ask_person(&mut self, caller: &Caller, right: Use, action: &str, resource: &str) -> Result<Ticket> {
        let request = Request::new(Kind::Plain, action, resource);
        self.0.submit(&caller.into(), right, request, Payload::Nothing, |_| Job::Nothing)
    }

    /// This is for a request that would have the server read a file of the caller's choosing.
    pub fn may_name_file(&mut self, caller: &Caller, action: &str, file: &str, advice: &str) -> Result<()> {
        if self.0.bounds_of(&caller.into()).is_none() {
            return Ok(());
        }
        Err(self.0.refuse(
            &caller.into(),
            action,
            file,
            format!("the server reads no file for a confined pane; {advice}"),
        ))
    }

    /// This is false if any party that `caller` stands for is refused the capability, whatever it is aimed at.
    pub fn may_use(&self, caller: &Caller, capability: Capability) -> bool {
        self.0.gate.rights.may_use(caller, capability, &*self.0.session)
    }

    /// The scope of a plugin's grant, if that is set to `always` or `ask`.
    pub fn granted_scope(&self, plugin: &Caller, capability: Capability) -> Option<&Scope> {
        self.0.gate.rights.granted_scope(plugin, capability)
    }

    /// Withdraws one of a plugin's own requests. Another caller's is left alone.
    pub(crate) fn withdraw(&mut self, plugin: &Caller, id: u64) {
        if self.0.gate.request(id).is_some_and(|open| open.actor.caller == *plugin) {
            self.0.queue().withdraw(id, Error::withdrawn("it was no longer wanted"));
        }
    }

    /// Returns a number from the same series as the gate's tickets, for one that is settled elsewhere.
    pub fn next_ticket_id(&mut self) -> u64 {
        self.0.gate.next_id()
    }

    /// A socket caller's passes last for one of its requests, however many calls that takes.
    pub fn end_request(&mut self, caller: &Caller) {
        self.0.gate.end_passes(caller);
    }

    /// Returns the latest record's receipt. Once that has been settled, so has every record that was on its way to the
    /// audit log.
    pub fn latest_record(&self) -> Option<Receipt> {
        self.0.audit.latest_receipt()
    }
}
