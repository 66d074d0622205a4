//! The grant check. It runs on every call, so a revoked grant stops working at once.

use std::time::{Duration, Instant};

use super::requests::Draft;
use super::{Actor, Caller, Capability, Gate, Mode, Outcome, PaneScope, Record, Subject, Ticket};
use lockpane_base::error::Error;
use lockpane_session::{Opener, PaneFacts, PaneId};

/// A plugin that is told yes has this long to make its call again.
const PASS_LIFE: Duration = Duration::from_secs(30);

/// What a call requires of each party to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// The capability, at any scope.
    Any(Capability),
    Pane(Capability, PaneId),
    /// The capability, with this among the names in its scope.
    Named(Capability, String),
    /// To be the person, or to have their yes this once.
    Person,
}

impl Need {
    pub(super) fn capability(&self) -> Option<Capability> {
        match self {
            Self::Any(capability) | Self::Pane(capability, _) | Self::Named(capability, _) => Some(*capability),
            Self::Person => None,
        }
    }

    pub(super) fn pane(&self) -> Option<PaneId> {
        if let Self::Pane(_, pane) = self { Some(*pane) } else { None }
    }

    pub(super) fn action(&self) -> &'static str {
        self.capability().map_or("administer", Into::into)
    }

    pub(super) fn resource(&self) -> String {
        match self {
            Self::Pane(_, pane) => format!("pane {pane}"),
            Self::Named(_, name) => name.clone(),
            Self::Any(_) | Self::Person => "the session".into(),
        }
    }
}

/// Why a call that answers at once did not.
#[derive(Debug)]
pub enum Refusal {
    Error(Error),
    /// The person is being asked. If the ticket succeeds, make the call again.
    Pending(Ticket),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// From most to least permissive, each with its reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Allowed,
    Ask(String),
    Denied(String),
}

/// The person's yes to a call that is about to be made again.
pub(super) struct Pass {
    actor: Actor,
    need: Need,
    expires: Instant,
}

impl Gate {
    /// Lets a call that answers at once go ahead, refuses it, or asks the person.
    pub fn admit(&mut self, actor: &Actor, need: Need) -> Result<(), Refusal> {
        self.admit_asking(actor, need, |need| Draft::new(need.action(), need.resource(), vec![need]))
    }

    /// The same, with `question` saying what the person would be asked.
    pub(super) fn admit_asking(
        &mut self,
        actor: &Actor,
        need: Need,
        question: impl FnOnce(Need) -> Draft,
    ) -> Result<(), Refusal> {
        match self.access(actor, &need) {
            Access::Allowed if actor.is_person() => Ok(()),
            Access::Allowed => Ok(self.audit_once(Record::of(actor, &need, Outcome::Allowed))?),
            Access::Ask(_) if self.use_pass(actor, &need) => Ok(()),
            Access::Ask(_) => {
                let (holder, passed) = (actor.clone(), need.clone());
                let draft = question(need).shared();
                Err(Refusal::Pending(self.submit(actor, draft, move |gate| {
                    gate.passes.push(Pass { actor: holder, need: passed, expires: Instant::now() + PASS_LIFE });
                    Ok(().into())
                })?))
            }
            Access::Denied(why) => Err(self.refuse(actor, need.action(), &need.resource(), why).into()),
        }
    }

    /// For a call about something that the plugin has already been allowed, so that `ask` need not ask again.
    pub(super) fn admit_holder(&mut self, plugin: &Caller, need: Need) -> Result<(), Error> {
        match self.access(&plugin.into(), &need) {
            Access::Denied(why) => Err(self.refuse(&plugin.into(), need.action(), &need.resource(), why)),
            Access::Allowed | Access::Ask(_) => Ok(()),
        }
    }

    /// Refuses at once what no answer could allow, before any work is done for it.
    pub fn refuse_if_barred(&mut self, caller: &Caller, action: &str, need: Need) -> Result<(), Error> {
        match self.access(&caller.into(), &need) {
            Access::Denied(why) => Err(self.refuse(&caller.into(), action, &need.resource(), why)),
            Access::Allowed | Access::Ask(_) => Ok(()),
        }
    }

    /// Records a refusal, and returns the error to give for it.
    pub fn refuse(&mut self, actor: &Actor, action: &str, resource: &str, why: String) -> Error {
        let _ = self.audit_once(Record::new(actor, action, resource, Outcome::Denied).because(&why));
        Error::denied(why)
    }

    /// The resource is left out, so that a flood of different requests is counted as one refusal, and not listed.
    pub fn refuse_past_limit(&mut self, actor: &Actor, action: &str, error: Error) -> Error {
        self.refuse(actor, action, "", error.message.clone());
        error
    }

    /// A socket caller's passes last for one request, however many calls that takes.
    pub fn end_request(&mut self, caller: &Caller) {
        self.passes.retain(|pass| pass.actor.caller != *caller);
    }

    pub(super) fn access(&self, actor: &Actor, need: &Need) -> Access {
        let facts = need.pane().and_then(|pane| Some(self.session.pane_or_remains(pane).ok()?.facts()));
        // What lies outside the session is the plugin's own business, whoever it works for.
        let counts = |party: &&Caller| {
            need.capability().is_none_or(Capability::is_scoped_by_pane) || **party == actor.caller || party.is_gone()
        };
        let is_cleared = actor.for_caller.as_ref().is_some_and(|handle| handle.is_cleared_for(need));
        let each = actor.parties().filter(counts).map(|party| match self.access_of(party, need, facts.as_ref()) {
            Access::Ask(_) if is_cleared && *party != actor.caller => Access::Allowed,
            access => access,
        });
        each.max().unwrap_or(Access::Denied("nobody is asking".into()))
    }

    /// `facts` describes the pane in `need`, if it exists.
    pub(super) fn access_of(&self, party: &Caller, need: &Need, facts: Option<&PaneFacts>) -> Access {
        if let Some(why) = self.machine_denies(party.subject(), need) {
            return Access::Denied(why);
        }
        let access = match party.subject() {
            _ if party.is_gone() => Access::Denied(format!("{} has gone", party.name())),
            Subject::Person => Access::Allowed,
            Subject::Pane(pane) => self.pane_access(*pane, need, facts),
            Subject::Plugin(name) => self.plugin_access(name, need, facts),
            Subject::Program(holder) => self.program_access(holder, need, facts),
            Subject::Stranger => Access::Denied(
                "this process was started inside a lockpane session but is in none of this session's panes; \
                 run the command from one of them, or from a terminal outside lockpane"
                    .into(),
            ),
        };
        match access {
            Access::Ask(_) if self.remembers_grant(party.subject(), need) => Access::Allowed,
            access => access,
        }
    }

    fn pane_access(&self, caller: PaneId, need: &Need, facts: Option<&PaneFacts>) -> Access {
        use Capability::*;
        if self.session.pane(caller).is_err() {
            return Access::Denied(format!("pane {caller} has closed"));
        }
        let Some(capability) = need.capability() else {
            return Access::Ask("only you can do this, and the request came from inside a pane".into());
        };
        let is_own = facts.is_some_and(|facts| facts.opener == Opener::Pane(caller));
        let is_itself = need.pane() == Some(caller);
        let by_default = match (capability, need) {
            (Workspace | Events, _) | (PaneControl, Need::Any(_)) => true,
            // A card is itself a question to the person, and what an agent is told of a pane takes `pane-read`.
            (PaneSuggest | Assistant, _) => true,
            // A pane that does not exist is better reported than asked about.
            (_, Need::Pane(..)) if facts.is_none() => true,
            (PaneRead | Status, Need::Pane(..)) => is_itself || is_own,
            // Typing into itself would let an agent answer its own dialog.
            (PaneInput | PaneControl, Need::Pane(..)) => is_own,
            _ => false,
        };
        match self.session.config().gate.panes.get(&capability) {
            Some(Mode::Never) => Access::Denied(format!("config.toml sets `{capability}` to `never` for panes")),
            // Another pane's shell is a way out of confinement, so no blanket yes covers it.
            Some(Mode::Always) if self.session.pane(caller).is_ok_and(|pane| pane.bounds().is_none()) => {
                Access::Allowed
            }
            _ if by_default => Access::Allowed,
            _ if is_itself => Access::Ask(format!("a pane needs your yes to use {capability} on itself")),
            _ => Access::Ask(format!("a pane needs your yes to use {capability} on a pane that it did not open")),
        }
    }

    fn plugin_access(&self, name: &str, need: &Need, facts: Option<&PaneFacts>) -> Access {
        let Some(capability) = need.capability() else {
            return Access::Denied("only the person can do this".into());
        };
        let Some((plugin, grant)) = self.plugins.get(name).and_then(|plugin| Some((plugin, plugin.grant(capability)?)))
        else {
            return Access::Denied(format!(
                "{name} has no {capability} grant; give it with `lockpane plugin grant {name} {capability}`"
            ));
        };
        let outside = |what: &dyn std::fmt::Display, covered: &str| {
            Access::Denied(format!("{what} is outside {name}'s {capability} grant, which covers {covered}"))
        };
        match (need, grant.scope.panes) {
            (Need::Pane(_, pane), scope) if !scope.is_some_and(|scope| self.covers(name, scope, facts)) => {
                outside(&format_args!("pane {pane}"), scope.map_or("no panes", PaneScope::in_plain_words))
            }
            (Need::Named(_, wanted), _) if !grant.scope.covers_name(wanted) => {
                outside(&format_args!("`{wanted}`"), &grant.scope.names.join(", "))
            }
            _ if grant.mode == Mode::Always || plugin.approved.contains(&capability) => Access::Allowed,
            _ => Access::Ask(format!("its {capability} grant is set to ask: it can {}", capability.in_plain_words())),
        }
    }

    fn covers(&self, plugin: &str, scope: PaneScope, facts: Option<&PaneFacts>) -> bool {
        let Some(pane) = facts else { return scope == PaneScope::All };
        let working_tab = || self.session.shown_tab(self.session.current_view());
        let workspace_of = |tab| self.session.tab(tab).ok().map(|tab| tab.workspace);
        matches!(&pane.opener, Opener::Plugin(opener) if **opener == *plugin)
            || match scope {
                PaneScope::Own => false,
                PaneScope::Invoked => self.plugins[plugin].invoked.get(&pane.id) == Some(&pane.occupant),
                PaneScope::Agents => pane.holds_agent,
                PaneScope::Tab => working_tab() == Some(pane.tab),
                PaneScope::Workspace => {
                    workspace_of(pane.tab).is_some_and(|its| working_tab().and_then(workspace_of) == Some(its))
                }
                PaneScope::All => true,
            }
    }

    fn use_pass(&mut self, actor: &Actor, need: &Need) -> bool {
        let now = Instant::now();
        self.passes.retain(|pass| pass.actor.plugin().is_none() || pass.expires > now);
        let found = self.passes.iter().position(|pass| pass.actor == *actor && pass.need == *need);
        if let Some(index) = found.filter(|_| actor.plugin().is_some()) {
            self.passes.swap_remove(index);
        }
        found.is_some()
    }
}
