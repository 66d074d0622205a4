//! The rights that a plugin lends to a program that it started, on the socket.
//!
//! Invariant: they are never more than the plugin's own at that moment, hold only for the program's descendants,
//! and end with the program. A token only tells apart callers that ancestry has already placed.

use std::sync::Arc;

use base64::prelude::*;

use super::access::Access;
use super::{Caller, Capability, Gate, Need, Refusal, Subject};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_session::{PaneFacts, PaneId};

pub const TOKEN_VARIABLE: &str = "LOCKPANE_TOKEN";

/// None of these types into a pane, judges, or reaches outside the session.
const LENDABLE: [Capability; 4] =
    [Capability::Workspace, Capability::PaneRead, Capability::PaneSuggest, Capability::PaneControl];

/// One for each tab of a large session.
const MAX_TOKENS_PER_PROGRAM: usize = 256;
const MAX_COMMANDS: usize = 16;
const MAX_LABEL_CHARS: usize = 40;
const SECRET_BYTES: usize = 24;

#[derive(Clone, Debug)]
pub struct Rights {
    pub label: String,
    pub commands: Vec<String>,
    pub capabilities: Vec<Capability>,
    pub pane: Option<PaneId>,
}

/// Who holds one set of rights.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Delegate {
    pub plugin: String,
    pub label: String,
    process: u64,
    id: u64,
}

pub struct Token {
    pub id: u64,
    pub env: Vec<(String, String)>,
}

pub(super) struct Lent {
    holder: Arc<Delegate>,
    /// `None` for the descendants that show no token.
    secret: Option<String>,
    rights: Rights,
}

impl Lent {
    fn caller(&self) -> Caller {
        Caller::new(Subject::Program(self.holder.clone()), self.rights.pane).descending_from(self.holder.process)
    }
}

impl Gate {
    pub fn issue_token(&mut self, plugin: &Caller, process: u64, rights: Rights) -> Result<Token, Refusal> {
        let mut random = [0; SECRET_BYTES];
        getrandom::fill(&mut random).map_err(|error| Error::failed(format!("cannot make a token: {error}")))?;
        let secret = BASE64_URL_SAFE_NO_PAD.encode(random);
        let id = self.lend_rights(plugin, process, Some(secret.clone()), rights)?;
        let socket = self.paths().socket(self.session_name()).to_string_lossy().into_owned();
        let env =
            [(TOKEN_VARIABLE, secret), ("LOCKPANE_SOCKET", socket), ("LOCKPANE_SESSION", self.session_name().into())];
        Ok(Token { id, env: env.map(|(name, value)| (name.to_owned(), value)).into() })
    }

    pub fn revoke_token(&mut self, plugin: &Caller, process: u64, token: u64) -> Result<(), Refusal> {
        self.take_back_rights(plugin, process, |lent| lent.holder.id == token)
    }

    /// For the descendants that show no token.
    pub fn set_rights(&mut self, plugin: &Caller, process: u64, rights: Option<Rights>) -> Result<(), Refusal> {
        self.take_back_rights(plugin, process, |lent| lent.secret.is_none())?;
        rights.map_or(Ok(()), |rights| self.lend_rights(plugin, process, None, rights).map(drop))
    }

    /// Who a caller is once it has shown a token. To anyone but a program's descendant, a token makes no difference.
    pub fn show_token(&mut self, caller: &Caller, token: &str) -> Result<Caller> {
        let Some(process) = caller.program() else { return Ok(caller.clone()) };
        let is_it = |lent: &&Lent| {
            let is_equal = aws_lc_rs::constant_time::verify_slices_are_equal;
            lent.secret.as_ref().is_some_and(|secret| is_equal(secret.as_bytes(), token.as_bytes()).is_ok())
        };
        let holder = self.lent_to(process).iter().find(is_it).map(Lent::caller);
        let why = format!("{TOKEN_VARIABLE} has been revoked, or was not issued to this program");
        holder.ok_or_else(|| self.refuse(&caller.into(), "show-token", "a token", why))
    }

    /// A descendant of one of the plugins' programs, before it has shown any token.
    pub(super) fn descendant_of(&self, process: u64) -> Caller {
        let standing = self.lent_to(process).iter().find(|lent| lent.secret.is_none());
        standing.map_or_else(|| Caller::new(Subject::Stranger, None).descending_from(process), Lent::caller)
    }

    pub(super) fn program_access(&self, holder: &Delegate, need: &Need, facts: Option<&PaneFacts>) -> Access {
        let who = &holder.label;
        let Some((plugin, rights)) = self.rights_of(holder) else {
            return Access::Denied(format!("the rights that {} gave to {who} have ended", holder.plugin));
        };
        let capability = match need {
            // Being somebody at all: it lists nothing that the pane-by-pane check would not.
            Need::Any(Capability::Workspace) => return Access::Allowed,
            _ => need.capability().filter(|capability| rights.capabilities.contains(capability)),
        };
        let own_tab = rights.pane.and_then(|pane| self.session.pane(pane).ok()).map(|pane| pane.tab);
        let own = match (capability, facts) {
            (None, _) => {
                Access::Denied(format!("{} has not given {who} the right to {}", holder.plugin, need.action()))
            }
            (Some(Capability::PaneControl), _) => Access::Ask(format!("{who} needs your yes to open or change a pane")),
            (Some(Capability::Workspace), _) | (_, None) => Access::Allowed,
            (_, Some(facts)) if Some(facts.tab) == own_tab => Access::Allowed,
            (Some(capability), _) => {
                Access::Ask(format!("{who} needs your yes to use {capability} outside its own tab"))
            }
        };
        own.max(self.access_of(plugin, need, facts))
    }

    /// False if a party that `caller` stands for is refused the capability, whatever it is aimed at.
    pub fn may_use(&self, caller: &Caller, capability: Capability) -> bool {
        let may = |party: &Caller| !matches!(self.access_of(party, &Need::Any(capability), None), Access::Denied(_));
        caller.with_those_behind().all(|party| match party.subject() {
            Subject::Program(holder) => self
                .rights_of(holder)
                .is_some_and(|(plugin, rights)| rights.capabilities.contains(&capability) && may(plugin) && may(party)),
            _ => may(party),
        })
    }

    pub(super) fn check_lent_command(&mut self, caller: &Caller, command: &str) -> Result<()> {
        let Subject::Program(holder) = caller.subject() else { return Ok(()) };
        if self.rights_of(holder).is_some_and(|(_, rights)| rights.commands.iter().any(|name| name == command)) {
            return Ok(());
        }
        let command = label(command, 60);
        let why = format!("{} has not given {} the right to run `lockpane {command}`", holder.plugin, holder.label);
        Err(self.refuse(&caller.into(), "run-subcommand", &command, why))
    }

    fn lend_rights(
        &mut self,
        plugin: &Caller,
        process: u64,
        secret: Option<String>,
        rights: Rights,
    ) -> Result<u64, Refusal> {
        self.admit_process(plugin, process)?;
        if let Some(capability) = rights.capabilities.iter().find(|capability| !LENDABLE.contains(capability)) {
            let lendable = LENDABLE.map(<&str>::from).join(", ");
            return Err(Error::invalid(format!("a program cannot be given `{capability}`, only {lendable}")).into());
        }
        if rights.commands.len() > MAX_COMMANDS || self.lent_to(process).len() >= MAX_TOKENS_PER_PROGRAM {
            let limits =
                format!("a program may have {MAX_TOKENS_PER_PROGRAM} tokens, each for {MAX_COMMANDS} commands");
            return Err(Error::limit(limits).into());
        }
        let (id, label) = (self.next_ticket_id(), label(&rights.label, MAX_LABEL_CHARS));
        let holder = Arc::new(Delegate { plugin: plugin.subject().id(), label, process, id });
        if let Some(started) = self.processes.0.get_mut(&process) {
            started.lent.push(Lent { holder, secret, rights });
        }
        Ok(id)
    }

    fn take_back_rights(
        &mut self,
        plugin: &Caller,
        process: u64,
        which: impl Fn(&Lent) -> bool,
    ) -> Result<(), Refusal> {
        self.admit_process(plugin, process)?;
        if let Some(started) = self.processes.0.get_mut(&process) {
            started.lent.retain(|lent| !which(lent));
        }
        self.requests.stirred = true;
        Ok(())
    }

    fn lent_to(&self, process: u64) -> &[Lent] {
        let wanted = self.processes.0.get(&process).filter(|started| started.group.is_wanted());
        wanted.map_or(&[], |started| &started.lent)
    }

    /// With the instance that lent them.
    fn rights_of(&self, holder: &Delegate) -> Option<(&Caller, &Rights)> {
        let lent = self.lent_to(holder.process).iter().find(|lent| lent.holder.id == holder.id)?;
        let plugin = &self.processes.0.get(&holder.process)?.plugin;
        (!plugin.is_gone()).then_some((plugin, &lent.rights))
    }
}
