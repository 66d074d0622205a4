//! The event stream: numbered, kept for a while, and delivered to each subscriber as far as its grants allow.

pub mod journal;
pub mod turns;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::broker::Broker;
use crate::{Mail, Mailbox, Refusal};
use lockpane_base::error::Error;
use lockpane_gate::{Action, Actor, Caller, Decision, SEND_PREFIX, Use};
use lockpane_session::keeper::Journal;
use lockpane_session::{Event, EventKind, PaneFacts, PaneId};

/// How far back a listener can resume.
const KEPT_EVENTS: usize = 2048;

const MAX_CUSTOM_NAME_BYTES: usize = 128;
const MAX_CUSTOM_DATA_BYTES: usize = 16 << 10;
const MAX_LISTENERS_PER_SUBJECT: usize = 256;

/// This allows one rule for each pane of the largest session.
const MAX_FILTER_RULES: usize = 2048;
const MAX_PATTERN_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub struct Published {
    /// Events are numbered from 1. Screen changes are merged and not kept, so each carries the number of the event
    /// before it.
    pub seq: u64,
    pub pane: Option<PaneFacts>,
    pub kind: EventKind,
    /// Only a custom event has a sender.
    pub sender: Option<Caller>,
}

impl Published {
    pub fn pane_id(&self) -> Option<PaneId> {
        self.pane.as_ref().map(|pane| pane.id)
    }

    pub fn to_json(&self) -> Value {
        let sender = self.sender.as_ref().map(|sender| sender.subject().to_string());
        json!({ "seq": self.seq, "event": self.kind.name(), "pane": self.pane_id(), "data": self.kind.data(), "sender": sender })
    }
}

/// Which events a subscriber wants. The last rule that covers an event decides.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    rules: Vec<(WildMatch, Option<PaneId>, bool)>,
}

impl Filter {
    pub fn everything() -> Self {
        Self { rules: vec![(WildMatch::new("*"), None, true)] }
    }

    pub fn set(&mut self, pattern: &str, pane: Option<PaneId>, wanted: bool) -> Result<(), Error> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(Error::limit(format!("an event pattern is limited to {MAX_PATTERN_BYTES} bytes")));
        }
        let pattern = WildMatch::new(pattern);
        self.rules.retain(|(other, its_pane, _)| *other != pattern || pane.is_some() && *its_pane != pane);
        if self.rules.len() >= MAX_FILTER_RULES {
            return Err(Error::limit(format!("a subscriber is limited to {MAX_FILTER_RULES} subscriptions")));
        }
        self.rules.push((pattern, pane, wanted));
        Ok(())
    }

    fn wants(&self, name: &str, pane: Option<PaneId>) -> bool {
        let mut covering = self.rules.iter().rev().filter(|(_, its_pane, _)| its_pane.is_none() || *its_pane == pane);
        covering.find(|(pattern, ..)| pattern.matches(name)).is_some_and(|(.., wanted)| *wanted)
    }
}

struct Listener {
    caller: Caller,
    filter: Filter,
    mailbox: Arc<Mailbox>,
}

#[derive(Default)]
pub(crate) struct State {
    pub last_seq: u64,
    kept: VecDeque<Arc<Published>>,
    journal: Option<Journal>,
    listeners: Vec<Listener>,
    /// A plugin that has no filter here wants everything.
    plugin_filters: HashMap<String, Filter>,
}

impl State {
    fn keep(&mut self, event: Arc<Published>) {
        if self.kept.len() == KEPT_EVENTS {
            self.kept.pop_front();
        }
        self.kept.push_back(event);
    }
}

pub struct Events<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Events<'_> {
    /// The number of the latest event.
    pub fn last_seq(&self) -> u64 {
        self.state.last_seq
    }

    /// Follows events from now, or from after event `after`, until the mailbox is dropped or the caller hangs up.
    pub fn listen(&mut self, caller: &Caller, filter: Filter, after: Option<u64>) -> Result<Arc<Mailbox>, Refusal> {
        let _ = self.broker.admit(&caller.into(), Use::Listen)?;
        self.state.listeners.retain(|listener| Arc::strong_count(&listener.mailbox) > 1);
        let theirs = self.state.listeners.iter().filter(|listener| listener.caller.subject() == caller.subject());
        if theirs.count() >= MAX_LISTENERS_PER_SUBJECT {
            let why = format!("{} already has {MAX_LISTENERS_PER_SUBJECT} waits open; let some end", caller.name());
            return Err(self.broker.refuse_past_limit(&caller.into(), "events", Error::limit(why)).into());
        }
        let after = after.unwrap_or(self.state.last_seq);
        if after > self.state.last_seq {
            let last = self.state.last_seq;
            return Err(
                Error::invalid(format!("there has been no event {after}; this session's last is {last}")).into()
            );
        }
        let mailbox = Arc::new(Mailbox::default());
        let missed = (self.state.last_seq - self.state.kept.len() as u64).saturating_sub(after);
        if missed > 0 {
            mailbox.post(Mail::Lagged(missed));
        }
        for event in self.state.kept.iter().filter(|event| event.seq > after) {
            self.offer(event, caller, &filter, &mailbox);
        }
        self.state.listeners.push(Listener { caller: caller.clone(), filter, mailbox: mailbox.clone() });
        Ok(mailbox)
    }

    /// Changes which events a plugin wants. Its grant still decides which it may receive.
    pub fn subscribe(
        &mut self,
        plugin: &Caller,
        pattern: &str,
        pane: Option<PaneId>,
        wanted: bool,
    ) -> Result<(), Refusal> {
        let actor = Actor::from(plugin);
        let _ =
            self.broker.admit(&actor, if pattern.contains('*') { Use::Listen } else { Use::Event(pattern.into()) })?;
        if let Some(pane) = pane {
            let _ = self.broker.admit(&actor, Use::PaneEvents(pane))?;
            self.broker.session.pane(pane)?;
        }
        let filter = self.state.plugin_filters.entry(plugin.subject().id()).or_insert_with(Filter::everything);
        Ok(filter.set(pattern, pane, wanted)?)
    }

    pub fn emit(&mut self, caller: &Caller, event: &CustomEvent, pane: Option<PaneId>) -> Result<(), Refusal> {
        let (actor, CustomEvent { name, data }) = (Actor::from(caller), event);
        let _ = self.broker.admit(&actor, Use::SendEvent(name.clone()))?;
        if EventKind::is_reserved(name) {
            return Err(Error::invalid(format!("only lockpane sends `{name}`; choose a name of your own")).into());
        }
        pane.map(|pane| self.broker.admit(&actor, Use::PaneEvents(pane))).transpose()?;
        let pane =
            pane.or(caller.pane()).map(|pane| self.broker.session.pane(pane).map(|it| it.facts())).transpose()?;
        let (kind, sender) =
            (EventKind::Custom { name: name.clone(), data: data.clone() }, self.broker.handle_to(caller));
        self.publish(Event { pane, kind }, Some(sender));
        Ok(())
    }

    pub(crate) fn stop_listening(&mut self, caller: &Caller) {
        self.state.listeners.retain(|listener| listener.caller != *caller);
        Actor::from(caller).plugin().map(|name| self.state.plugin_filters.remove(name));
    }

    pub(crate) fn publish(&mut self, Event { pane, kind }: Event, sender: Option<Caller>) {
        let is_kept = kind != EventKind::ScreenChanged;
        self.state.last_seq += u64::from(is_kept);
        let event = Arc::new(Published { seq: self.state.last_seq, pane, kind, sender });
        if is_kept {
            self.state.keep(event.clone());
            self.state.record_latest();
        }
        for listener in &self.state.listeners {
            self.offer(&event, &listener.caller, &listener.filter, &listener.mailbox);
        }
        for (name, plugin) in self.broker.gate.rights.plugins() {
            let wants = |filter: &Filter| filter.wants(&event.kind.name(), event.pane_id());
            if plugin.is_reachable()
                && event.sender.as_ref() != Some(&plugin.caller)
                && self.state.plugin_filters.get(name).is_none_or(wants)
                && may_hear(self.broker, &plugin.caller, &event)
            {
                self.broker.post(name, Mail::Event(event.clone()));
            }
        }
        if let Some(closed) = event.pane_id().filter(|_| event.kind == EventKind::PaneClosed) {
            self.state
                .plugin_filters
                .values_mut()
                .for_each(|filter| filter.rules.retain(|(_, pane, _)| *pane != Some(closed)));
            self.broker.gate.rights.forget_pane(closed);
        }
    }

    fn offer(&self, event: &Arc<Published>, caller: &Caller, filter: &Filter, mailbox: &Mailbox) {
        if filter.wants(&event.kind.name(), event.pane_id()) && may_hear(self.broker, caller, event) {
            mailbox.post(Mail::Event(event.clone()));
        }
    }
}

/// An event that a caller sends, checked for size before the lock is taken.
pub struct CustomEvent {
    name: String,
    data: Value,
}

impl CustomEvent {
    pub fn new(name: String, data: Value) -> Result<Self, Error> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:/".contains(&byte);
        if name.is_empty() || name.len() > MAX_CUSTOM_NAME_BYTES || !name.bytes().all(is_plain) {
            return Err(Error::invalid(format!(
                "an event's name is 1 to {MAX_CUSTOM_NAME_BYTES} letters, digits and any of `._-:/`"
            )));
        }
        if name.starts_with(SEND_PREFIX) {
            return Err(Error::invalid(format!(
                "`{SEND_PREFIX}` belongs in a grant; leave it out of the event's name"
            )));
        }
        if serde_json::to_writer(&mut vec![0; MAX_CUSTOM_DATA_BYTES][..], &data).is_err() {
            return Err(Error::limit(format!("an event's data is limited to {} KiB", MAX_CUSTOM_DATA_BYTES >> 10)));
        }
        Ok(Self { name, data })
    }
}

/// The pane may have gone since, so the event's own facts about it are used.
pub(crate) fn may_hear(broker: &Broker, caller: &Caller, event: &Published) -> bool {
    let decide = |need| broker.gate.rights.decide_for(caller, &need, event.pane.as_ref(), &*broker.session);
    let allows = |action: Use| action.needs().into_iter().all(|need| decide(need) == Decision::Allowed);
    // What a plugin says of a pane can hold its command line.
    let is_telling = || matches!(event.kind, EventKind::Custom { .. }) && broker.bounds_of(&caller.into()).is_some();
    allows(Use::Event(event.kind.name().into_owned()))
        && event.pane_id().is_none_or(|pane| {
            allows(Use::PaneEvents(pane)) && (!event.kind.holds_pane_text() && !is_telling() || allows(Use::Read(pane)))
        })
}
