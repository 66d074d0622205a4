//! The `secrets` capability's questions: which plugins wait for the person to give them a secret.
//!
//! Invariant: no value passes through here. A waiter is told only that there now is one, and reads it itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lockpane_base::error::{Cause, Error, Result};
use lockpane_gate::{Caller, Person, Use};
use lockpane_session::ViewId;
use tokio::sync::watch;

use crate::Refusal;
use crate::broker::Broker;

/// After a no, the same question gets a no for this long, so that a plugin cannot keep the dialog open.
const REST_AFTER_NO: Duration = Duration::from_secs(60);

/// A question for the person. The interface and the waiting plugin each hold a copy.
#[derive(Clone)]
pub struct SecretQuestion {
    pub plugin: String,
    pub origin: String,
    pub name: String,
    /// The plugin's author wrote this.
    pub reason: String,
    outcome: watch::Receiver<Option<Result<()>>>,
}

impl SecretQuestion {
    /// Resolves once the secret has been given, or will not be.
    pub async fn settled(mut self) -> Result<()> {
        let outcome = self.outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        let lapsed = "the plugin has stopped, or its grant no longer covers that secret";
        outcome.unwrap_or_else(|| Err(Error::denied(lapsed).because(Cause::Withdrawn)))
    }
}

struct Open {
    asker: Caller,
    question: SecretQuestion,
    settle: watch::Sender<Option<Result<()>>>,
}

#[derive(Default)]
pub(crate) struct State {
    /// There is one for each plugin and name, oldest first.
    open: Vec<Open>,
    declined: HashMap<(String, String), Instant>,
}

pub struct Secrets<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Secrets<'_> {
    pub fn admit(&mut self, plugin: &Caller, name: &str) -> Result<(), Refusal> {
        self.broker.admit(&plugin.into(), Use::Secret(name.into())).map(drop)
    }

    /// Puts the question to the person, unless it is open already.
    pub fn ask(&mut self, asker: &Caller, name: &str, reason: &str) -> Result<SecretQuestion> {
        self.broker.refuse_if_denied(&asker.into(), &Use::Secret(name.into()))?;
        let plugin = asker.subject().id();
        self.state.declined.retain(|_, at| at.elapsed() < REST_AFTER_NO);
        if self.state.declined.contains_key(&(plugin.clone(), name.into())) {
            return Err(declined(&plugin, name));
        }
        if let Some(open) = self.state.open.iter().find(|open| open.asker == *asker && open.question.name == name) {
            return Ok(open.question.clone());
        }
        let origin = self.broker.gate.rights.plugins().get(&plugin).map(|it| it.origin.clone()).unwrap_or_default();
        let (settle, outcome) = watch::channel(None);
        let question = SecretQuestion { plugin, origin, name: name.into(), reason: reason.into(), outcome };
        self.state.open.push(Open { asker: asker.clone(), question: question.clone(), settle });
        self.broker.session.redraw_chrome();
        Ok(question)
    }

    /// Returns the question to show in this view. Only the one that the person used last shows any.
    pub fn next(&self, _: &Person, view: ViewId) -> Option<SecretQuestion> {
        let (open, session) = (self.state.open.first()?, &self.broker.session);
        let is_there = session.current_view() == view && session.view(view).is_some_and(|view| !view.read_only);
        is_there.then(|| open.question.clone())
    }

    /// Returns the name of a secret that the plugin waits for.
    pub fn awaited_by(&self, plugin: &str) -> Option<String> {
        self.state.open.iter().find(|open| open.question.plugin == plugin).map(|open| open.question.name.clone())
    }

    /// Call this when the secret has been stored.
    pub fn given(&mut self, plugin: &str, name: &str) {
        self.state.declined.remove(&(plugin.into(), name.into()));
        self.settle(plugin, name, Ok(()));
    }

    pub fn decline(&mut self, _: &Person, SecretQuestion { plugin, name, .. }: &SecretQuestion) {
        self.state.declined.insert((plugin.clone(), name.clone()), Instant::now());
        self.settle(plugin, name, Err(declined(plugin, name)));
    }

    pub(crate) fn end_lapsed(&mut self) {
        let is_denied = |open: &Open| {
            let decision = self.broker.decide(&(&open.asker).into(), &Use::Secret(open.question.name.clone()));
            decision.denial().is_some()
        };
        self.state.open.retain(|open| !is_denied(open));
    }

    fn settle(&mut self, plugin: &str, name: &str, outcome: Result<()>) {
        let is_it = |open: &mut Open| open.question.plugin == plugin && open.question.name == name;
        self.state.open.extract_if(.., is_it).for_each(|open| drop(open.settle.send(Some(outcome.clone()))));
    }
}

fn declined(plugin: &str, name: &str) -> Error {
    Error::denied(format!(
        "the person did not give `{name}`; they can with `lockpane plugin secret set {plugin} {name}`"
    ))
    .because(Cause::Person)
}
