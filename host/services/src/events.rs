//! The event stream: numbered, kept for a while, and delivered to each subscriber as far as its grants allow.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::access::Access;
use super::{Actor, Caller, Capability, Gate, Mail, Mailbox, Need, Refusal, Subject};
use lockpane_base::error::Error;
use lockpane_session::keeper::Journal;
use lockpane_session::{Event, EventKind, PaneFacts, PaneId};

/// How far back a listener can resume.
const KEPT_EVENTS: usize = 2048;

const MAX_CUSTOM_NAME_BYTES: usize = 128;
const MAX_CUSTOM_DATA_BYTES: usize = 16 << 10;
const MAX_LISTENERS_PER_SUBJECT: usize = 256;

/// Room for a rule about each of the most panes that a session can hold.
const MAX_FILTER_RULES: usize = 2048;
const MAX_PATTERN_BYTES: usize = 256;

#[derive(Clone, Debug)]
pub struct Published {
    /// Counts from 1. Screen changes are merged and not kept, so each carries the number of the event before it.
    pub seq: u64,
    pub pane: Option<PaneFacts>,
    pub kind: EventKind,
    /// For a custom event.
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
pub(super) struct Stream {
    pub last_seq: u64,
    pub kept: VecDeque<Arc<Published>>,
    pub journal: Option<Journal>,
    listeners: Vec<Listener>,
}

impl Stream {
    pub fn keep(&mut self, event: Arc<Published>) {
        if self.kept.len() == KEPT_EVENTS {
            self.kept.pop_front();
        }
        self.kept.push_back(event);
    }
}

impl Gate {
    /// The number of the latest event.
    pub fn last_seq(&self) -> u64 {
        self.events.last_seq
    }

    /// Follows events from now, or from after event `after`, until the mailbox is dropped or the caller hangs up.
    pub fn listen(&mut self, caller: &Caller, filter: Filter, after: Option<u64>) -> Result<Arc<Mailbox>, Refusal> {
        self.admit(&caller.into(), Need::Any(Capability::Events))?;
        // Whatever has already happened must not reach a listener that was not there.
        self.settle();
        self.events.listeners.retain(|listener| Arc::strong_count(&listener.mailbox) > 1);
        let theirs = self.events.listeners.iter().filter(|listener| listener.caller.subject() == caller.subject());
        if theirs.count() >= MAX_LISTENERS_PER_SUBJECT {
            let why = format!("{} already has {MAX_LISTENERS_PER_SUBJECT} waits open; let some end", caller.name());
            return Err(self.refuse_past_limit(&caller.into(), "events", Error::limit(why)).into());
        }
        let after = after.unwrap_or(self.events.last_seq);
        if after > self.events.last_seq {
            let last = self.events.last_seq;
            return Err(
                Error::invalid(format!("there has been no event {after}; this session's last is {last}")).into()
            );
        }
        let mailbox = Arc::new(Mailbox::default());
        let missed = (self.events.last_seq - self.events.kept.len() as u64).saturating_sub(after);
        if missed > 0 {
            mailbox.post(Mail::Lagged(missed));
        }
        for event in self.events.kept.iter().filter(|event| event.seq > after) {
            self.offer(event, caller, &filter, &mailbox);
        }
        self.events.listeners.push(Listener { caller: caller.clone(), filter, mailbox: mailbox.clone() });
        Ok(mailbox)
    }

    /// Changes what a plugin hears. Its grant still decides what it may.
    pub fn subscribe(
        &mut self,
        plugin: &Caller,
        pattern: &str,
        pane: Option<PaneId>,
        wanted: bool,
    ) -> Result<(), Refusal> {
        let actor = Actor::from(plugin);
        let need = if pattern.contains('*') {
            Need::Any(Capability::Events)
        } else {
            Need::Named(Capability::Events, pattern.into())
        };
        self.admit(&actor, need)?;
        if let Some(pane) = pane {
            self.admit(&actor, Need::Pane(Capability::Events, pane))?;
            self.session.pane(pane)?;
        }
        let enrolled = actor.plugin().and_then(|name| self.plugins.get_mut(name));
        Ok(enrolled
            .ok_or_else(|| Error::invalid("only a plugin has subscriptions"))?
            .filter
            .set(pattern, pane, wanted)?)
    }

    pub fn emit(&mut self, caller: &Caller, name: &str, data: Value, pane: Option<PaneId>) -> Result<(), Refusal> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:/".contains(&byte);
        if name.is_empty() || name.len() > MAX_CUSTOM_NAME_BYTES || !name.bytes().all(is_plain) {
            let why = format!("an event's name is 1 to {MAX_CUSTOM_NAME_BYTES} letters, digits and any of `._-:/`");
            return Err(Error::invalid(why).into());
        }
        let actor = Actor::from(caller);
        self.admit(&actor, Need::Named(Capability::Events, name.into()))?;
        if EventKind::is_reserved(name) {
            return Err(Error::invalid(format!("only lockpane sends `{name}`; choose a name of your own")).into());
        }
        if data.to_string().len() > MAX_CUSTOM_DATA_BYTES {
            return Err(
                Error::limit(format!("an event's data is limited to {} KiB", MAX_CUSTOM_DATA_BYTES >> 10)).into()
            );
        }
        if let Some(pane) = pane {
            self.admit(&actor, Need::Pane(Capability::Events, pane))?;
        }
        let pane = pane.or(caller.pane()).map(|pane| self.session.pane(pane).map(|pane| pane.facts())).transpose()?;
        self.settle();
        let sender = self.handle_to(caller);
        self.publish(Event { pane, kind: EventKind::Custom { name: name.to_owned(), data } }, Some(sender));
        Ok(())
    }

    /// A handle to give a plugin. It outlives a socket caller's connection, since a sender need not wait around.
    pub(super) fn handle_to(&self, caller: &Caller) -> Caller {
        match caller.subject() {
            Subject::Plugin(_) => caller.clone(),
            Subject::Program(_) => Caller::new(caller.subject().clone(), caller.pane()),
            subject => Caller::new(subject.clone(), caller.pane().or(self.session.focus(self.session.current_view()))),
        }
    }

    pub(super) fn stop_listening(&mut self, caller: &Caller) {
        self.events.listeners.retain(|listener| listener.caller != *caller);
    }

    pub(super) fn publish(&mut self, Event { pane, kind }: Event, sender: Option<Caller>) {
        self.log_event(pane.as_ref().map(|pane| pane.id), &kind);
        let is_kept = kind != EventKind::ScreenChanged;
        self.events.last_seq += u64::from(is_kept);
        let event = Arc::new(Published { seq: self.events.last_seq, pane, kind, sender });
        if is_kept {
            self.events.keep(event.clone());
            self.events.record_latest();
        }
        for listener in &self.events.listeners {
            self.offer(&event, &listener.caller, &listener.filter, &listener.mailbox);
        }
        for plugin in self.plugins.values().filter(|plugin| event.sender.as_ref() != Some(&plugin.caller)) {
            if plugin.is_reachable() {
                self.offer(&event, &plugin.caller, &plugin.filter, &plugin.mailbox);
            }
        }
        if let Some(closed) = event.pane_id().filter(|_| event.kind == EventKind::PaneClosed) {
            for plugin in self.plugins.values_mut() {
                plugin.filter.rules.retain(|(_, pane, _)| *pane != Some(closed));
                plugin.invoked.remove(&closed);
            }
        }
    }

    pub(super) fn may_hear(&self, caller: &Caller, event: &Published) -> bool {
        let allows = |need| self.access_of(caller, &need, event.pane.as_ref()) == Access::Allowed;
        allows(Need::Named(Capability::Events, event.kind.name().into_owned()))
            && event.pane_id().is_none_or(|pane| {
                allows(Need::Pane(Capability::Events, pane))
                    && (!event.kind.holds_pane_text() || allows(Need::Pane(Capability::PaneRead, pane)))
            })
    }

    fn offer(&self, event: &Arc<Published>, caller: &Caller, filter: &Filter, mailbox: &Mailbox) {
        if filter.wants(&event.kind.name(), event.pane_id()) && self.may_hear(caller, event) {
            mailbox.post(Mail::Event(event.clone()));
        }
    }
}
