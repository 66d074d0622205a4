//! A bounded queue from the gate to one plugin or listener. Posting never waits, and an overflow is reported.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Caller, Case, Invocation, Published, Question, ToolCall};
use lockpane_session::{EventKind, PaneId, PanelInput};
use lockpane_system::log::Trace;

/// This many events are held for a reader that has fallen behind. Past this they are counted and dropped.
const EVENT_BACKLOG: usize = 4096;

/// This many other items are held. Past this they are refused instead of dropped.
const CALL_BACKLOG: usize = 1024;

#[derive(Clone, Debug)]
pub enum Mail {
    Event(Arc<Published>),
    /// This many events were dropped here.
    Lagged(u64),
    /// A marker is queued behind the events. Dropping it tells its sender that everything before it has been handled.
    Marker(tokio::sync::mpsc::Sender<()>),
    GrantsChanged,
    /// The person ran a palette action.
    Action {
        id: String,
        person: Caller,
        text: Option<String>,
    },
    /// Answer with `DirectKeys::settle`.
    DirectKey {
        press: u64,
        key: String,
        person: Caller,
    },
    Panel(PaneId, PanelInput),
    /// Answer with `Policy::decide`.
    Judge {
        case: u64,
        request: Arc<Case>,
    },
    /// Answer with `Policy::release`.
    Save {
        case: u64,
        call: ToolCall,
    },
    Run {
        invocation: Invocation,
        from: Caller,
    },
    Cancel {
        run: u64,
    },
    /// Answer with `Questions::finish`.
    Ask {
        id: u64,
        question: Question,
        asker: Caller,
    },
    CancelAsk {
        id: u64,
    },
    /// Answer with `Calls::reply`.
    Call {
        id: u64,
        service: String,
        request: String,
        from: Caller,
    },
    CancelCall {
        id: u64,
    },
}

#[derive(Debug, Default)]
pub struct Mailbox {
    queues: Mutex<Queues>,
    arrived: Notify,
}

#[derive(Debug, Default)]
struct Queues {
    /// Somebody is waiting on these, so they go first.
    calls: VecDeque<(Trace, Mail)>,
    events: VecDeque<Mail>,
    /// These panes have a screen event in the queue, so a second one would add nothing.
    changed_screens: HashSet<PaneId>,
}

impl Mailbox {
    /// This is safe to cancel. There must be only one reader.
    pub async fn next(&self) -> Mail {
        self.next_traced().await.1
    }

    /// Also returns the trace in which the mail was posted. An event belongs to no trace.
    pub async fn next_traced(&self) -> (Trace, Mail) {
        loop {
            if let Some(mail) = self.take() {
                return mail;
            }
            self.arrived.notified().await;
        }
    }

    pub fn try_next(&self) -> Option<Mail> {
        self.take().map(|(_, mail)| mail)
    }

    fn take(&self) -> Option<(Trace, Mail)> {
        let mut queues = self.queues.lock();
        let (trace, mail) = queues.calls.pop_front().or_else(|| Some((Trace::NONE, queues.events.pop_front()?)))?;
        if let Some(pane) = changed_screen(&mail) {
            queues.changed_screens.remove(&pane);
        }
        Some((trace, mail))
    }

    /// Returns false if there was no room.
    pub(crate) fn post(&self, mail: Mail) -> bool {
        let queues = &mut *self.queues.lock();
        let is_event = matches!(mail, Mail::Event(_) | Mail::Lagged(_) | Mail::Marker(_));
        let screen = changed_screen(&mail);
        let has_room = if is_event { queues.events.len() < EVENT_BACKLOG } else { queues.calls.len() < CALL_BACKLOG };
        match (is_event, has_room) {
            _ if screen.is_some_and(|pane| queues.changed_screens.contains(&pane)) => return true,
            (false, false) => return false,
            (false, true) => queues.calls.push_back((Trace::current(), mail)),
            (true, true) => {
                queues.changed_screens.extend(screen);
                queues.events.push_back(mail);
            }
            (true, false) if matches!(mail, Mail::Marker(_)) => return false,
            (true, false) => match queues.events.back_mut() {
                Some(Mail::Lagged(missed)) => *missed += 1,
                _ => queues.events.push_back(Mail::Lagged(1)),
            },
        }
        self.arrived.notify_one();
        has_room
    }

    /// Drops everything that `keep` rejects.
    pub(crate) fn retain(&self, keep: impl Fn(&Mail) -> bool) {
        let queues = &mut *self.queues.lock();
        queues.calls.retain(|(_, mail)| keep(mail));
        queues.events.retain(&keep);
        queues.changed_screens = queues.events.iter().filter_map(changed_screen).collect();
    }
}

fn changed_screen(mail: &Mail) -> Option<PaneId> {
    match mail {
        Mail::Event(event) if event.kind == EventKind::ScreenChanged => event.pane_id(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lockpane_session::{Opener, PaneFacts, TabId};

    fn event(seq: u64, kind: EventKind) -> Mail {
        let pane = PaneFacts { id: PaneId(1), tab: TabId(1), opener: Opener::Person, occupant: 1, holds_agent: false };
        Mail::Event(Arc::new(Published { seq, pane: Some(pane), kind, sender: None }))
    }

    #[test]
    fn an_overflow_is_reported_in_its_place_with_its_count() {
        let mailbox = Mailbox::default();
        for seq in 0..EVENT_BACKLOG as u64 + 7 {
            mailbox.post(event(seq, EventKind::PaneFocused));
        }
        let mail: Vec<Mail> = std::iter::from_fn(|| mailbox.try_next()).collect();
        assert_eq!(mail.len(), EVENT_BACKLOG + 1);
        assert!(matches!(mail.last(), Some(Mail::Lagged(7))));
    }

    #[test]
    fn screen_changes_merge_until_one_is_read() {
        let mailbox = Mailbox::default();
        for _ in 0..2 {
            (0..3).for_each(|seq| assert!(mailbox.post(event(seq, EventKind::ScreenChanged))));
            assert_eq!(std::iter::from_fn(|| mailbox.try_next()).count(), 1);
        }
    }
}
