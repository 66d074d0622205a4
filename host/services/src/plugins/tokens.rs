//! The rights that a plugin lends to a program that it started, on the socket.
//!
//! Invariant: they are never more than the plugin's own at that moment, hold only for the program's descendants,
//! and end with the program. A token only tells apart callers that ancestry has already placed.

use std::sync::Arc;

use base64::prelude::*;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::{Caller, Capability, Delegate, LentRights, Subject};

use subtle::ConstantTimeEq;

use super::processes::{Processes, Started};

pub const TOKEN_VARIABLE: &str = "LOCKPANE_TOKEN";

/// None of these types into a pane, judges, or reaches outside the session.
const LENDABLE: [Capability; 4] =
    [Capability::Workspace, Capability::PaneRead, Capability::PaneSuggest, Capability::PaneControl];

/// This is one for each tab of a large session.
const MAX_TOKENS_PER_PROGRAM: usize = 256;
const MAX_COMMANDS: usize = 16;
const MAX_LABEL_CHARS: usize = 40;
const SECRET_BYTES: usize = 24;

pub struct Token {
    pub id: u64,
    pub env: Vec<(String, String)>,
}

pub(super) struct Lent {
    holder: Arc<Delegate>,
    /// This is `None` for the rights that descendants hold when they show no token.
    secret: Option<String>,
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.holder.revoke();
    }
}

impl Processes<'_> {
    pub fn issue_token(&mut self, plugin: &Caller, process: u64, label: &str, rights: LentRights) -> Result<Token> {
        let mut random = [0; SECRET_BYTES];
        getrandom::fill(&mut random).map_err(|error| Error::failed(format!("cannot make a token: {error}")))?;
        let secret = BASE64_URL_SAFE_NO_PAD.encode(random);
        let (id, session) = (self.lend(plugin, process, Some(secret.clone()), label, rights)?, &self.broker.session);
        let socket = session.paths().socket(session.name()).to_string_lossy().into_owned();
        let env = [(TOKEN_VARIABLE, secret), ("LOCKPANE_SOCKET", socket), ("LOCKPANE_SESSION", session.name().into())];
        Ok(Token { id, env: env.map(|(name, value)| (name.to_owned(), value)).into() })
    }

    pub fn revoke_token(&mut self, plugin: &Caller, process: u64, token: u64) -> Result<()> {
        self.take_back(plugin, process, |lent| lent.holder.id == token)
    }

    /// Sets the rights of the descendants that show no token.
    pub fn set_rights(&mut self, plugin: &Caller, process: u64, rights: Option<(String, LentRights)>) -> Result<()> {
        self.take_back(plugin, process, |lent| lent.secret.is_none())?;
        rights.map_or(Ok(()), |(label, rights)| self.lend(plugin, process, None, &label, rights).map(drop))
    }

    /// Returns who a caller is once it has shown a token. Only for a program's descendant does it make a difference.
    pub fn show_token(&mut self, caller: &Caller, token: &str) -> Result<Caller> {
        let Some(process) = caller.program() else { return Ok(caller.clone()) };
        let holder =
            self.holder(process, |secret| secret.is_some_and(|it| it.as_bytes().ct_eq(token.as_bytes()).into()));
        let why = format!("{TOKEN_VARIABLE} has been revoked, or was not issued to this program");
        holder.ok_or_else(|| self.broker.refuse(&caller.into(), "show-token", "a token", why))
    }

    /// Returns a descendant of one of the plugins' programs, before it has shown any token.
    pub(crate) fn descendant_of(&self, process: u64) -> Caller {
        let stranger = || self.broker.gate.caller(Subject::Stranger, None).descending_from(process);
        self.holder(process, |secret| secret.is_none()).unwrap_or_else(stranger)
    }

    fn holder(&self, process: u64, matches: impl Fn(Option<&str>) -> bool) -> Option<Caller> {
        let holder = &self.state.0.get(&process)?.lent.iter().find(|lent| matches(lent.secret.as_deref()))?.holder;
        Some(self.broker.gate.caller(Subject::Program(holder.clone()), holder.rights()?.pane).descending_from(process))
    }

    fn lend(
        &mut self,
        plugin: &Caller,
        process: u64,
        secret: Option<String>,
        name: &str,
        rights: LentRights,
    ) -> Result<u64> {
        self.admit(plugin, process)?;
        if let Some(capability) = rights.capabilities.iter().find(|capability| !LENDABLE.contains(capability)) {
            let lendable = LENDABLE.map(<&str>::from).join(", ");
            return Err(Error::invalid(format!("a program cannot be given `{capability}`, only {lendable}")));
        }
        let has_room = |started: &&mut Started| {
            rights.commands.len() <= MAX_COMMANDS && started.lent.len() < MAX_TOKENS_PER_PROGRAM
        };
        let started = self.state.0.get_mut(&process).filter(has_room).ok_or_else(|| {
            Error::limit(format!(
                "a program may have {MAX_TOKENS_PER_PROGRAM} tokens, each for {MAX_COMMANDS} commands"
            ))
        })?;
        let id = self.broker.gate.next_id();
        let holder = Delegate::new(id, plugin, label(name, MAX_LABEL_CHARS), rights, started.group.end_flag());
        started.lent.push(Lent { holder: holder.into(), secret });
        Ok(id)
    }

    fn take_back(&mut self, plugin: &Caller, process: u64, which: impl Fn(&Lent) -> bool) -> Result<()> {
        self.admit(plugin, process)?;
        self.state.0.entry(process).and_modify(|started| started.lent.retain(|lent| !which(lent)));
        self.broker.gate.rights_withdrawn();
        Ok(())
    }
}
