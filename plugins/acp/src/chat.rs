//! A conversation, whose it is, and all that is kept about it.
//!
//! Invariant: a pane or a plugin that asks in its own name never gets the person's conversation, which may hold what
//! it is not allowed to read.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use agent_client_protocol_schema::v1::{AvailableCommand, UsageUpdate};
use lockpane_sdk::{AsyncPlugin, Identity, PaneId, TabId, workspace};

use crate::Acp;
use crate::agent::link::Link;
use crate::controls::Controls;
use crate::pane::Face;
use crate::session::{Earlier, Opening, Session};
use crate::transcript::{Transcript, Voice};
use crate::turn::Turn;

#[derive(Clone, PartialEq)]
pub enum Owner {
    /// The person, in this tab.
    Tab(TabId),
    /// Another asker, and the tab that it asks about.
    Guest(Identity, Option<TabId>),
    /// One question, with no tools.
    Isolated,
}

pub struct Chat {
    pub owner: Owner,
    state: RefCell<State>,
    /// Since it was last drawn.
    pub has_changed: Cell<bool>,
}

#[derive(Default)]
pub struct State {
    /// Picked for this tab, in place of the config's.
    pub agent: Option<String>,
    /// The pane that it is looking at.
    pub subject: Option<PaneId>,
    pub session: Option<Rc<Session>>,
    pub opening: Option<Opening>,
    /// What the next session carries on from.
    pub earlier: Option<Earlier>,
    /// The first is under way, and the rest wait.
    pub turns: VecDeque<Rc<Turn>>,
    pub turns_ended: u64,
    pub has_failed: bool,
    pub transcript: Transcript,
    pub controls: Controls,
    pub commands: Vec<AvailableCommand>,
    pub usage: Option<UsageUpdate>,
    pub last_sent: Option<String>,
    pub face: Face,
}

impl Chat {
    /// Made if there is none. An isolated one is always new.
    pub fn of(owner: Owner) -> Rc<Self> {
        all().into_iter().find(|chat| chat.owner == owner && owner != Owner::Isolated).unwrap_or_else(|| {
            let chat = Rc::new(Self { owner, state: RefCell::default(), has_changed: Cell::new(true) });
            Acp::get().chats.borrow_mut().push(chat.clone());
            chat
        })
    }

    pub fn read(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    pub fn edit(&self) -> RefMut<'_, State> {
        self.has_changed.set(true);
        self.state.borrow_mut()
    }

    /// For the painter, whose own notes are no change.
    pub fn edit_unseen(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub fn turn(&self) -> Option<Rc<Turn>> {
        self.read().turns.front().cloned()
    }

    /// Only while its agent is running.
    pub fn session(&self) -> Option<Rc<Session>> {
        self.read().session.clone().filter(|session| session.link.ending().is_none())
    }

    /// Tells whoever is following the conversation, in the pane or at `lockpane ask`.
    pub fn tell(&self, voice: Voice, text: &str) {
        self.edit().transcript.say(voice, text);
        self.turn().inspect(|turn| turn.remark(text));
    }

    pub fn stop_turns(&self) {
        self.edit().turns.iter().for_each(|turn| turn.stop());
    }

    /// The pane that the agent is looking at or, if that has gone, another of the tab's.
    pub fn subject(&self) -> Option<PaneId> {
        let (subject, panel) = (self.read().subject, self.read().face.pane());
        let Owner::Tab(tab) = self.owner else { return subject };
        let Ok(panes) = workspace::list_panes() else { return subject };
        let others = panes.into_iter().filter(|pane| pane.tab == tab && Some(pane.id) != panel);
        others.map(|pane| pane.id).min_by_key(|&pane| Some(pane) != subject)
    }

    /// Where a question from the gate should show at once.
    pub fn beside(&self) -> Option<PaneId> {
        let panes = workspace::list_panes().unwrap_or_default();
        let near = [self.turn().and_then(|turn| turn.prompt.asked_in), self.read().face.pane(), self.read().subject];
        let near = near.into_iter().flatten().filter_map(|id| panes.iter().find(|pane| pane.id == id));
        near.min_by_key(|pane| !pane.focused).map(|pane| pane.id)
    }

    pub fn is_gone(&self) -> bool {
        !all().iter().any(|chat| std::ptr::eq(&**chat, self))
    }

    pub fn close(&self) {
        Acp::get().chats.borrow_mut().retain(|chat| !std::ptr::eq(&**chat, self));
        self.stop_turns();
        crate::pane::hide(self);
        let session = self.edit().session.take();
        session.inspect(|session| session.close(self.owner == Owner::Isolated));
    }
}

pub fn all() -> Vec<Rc<Chat>> {
    Acp::get().chats.borrow().clone()
}

/// The chats that have a session with this process.
pub fn served_by(link: &Link) -> impl Iterator<Item = (Rc<Chat>, Rc<Session>)> {
    all().into_iter().filter_map(move |chat| {
        let session = chat.read().session.clone().filter(|session| session.is_with(link))?;
        Some((chat, session))
    })
}

pub fn with_session(link: &Link, id: &str) -> Option<(Rc<Chat>, Rc<Session>)> {
    served_by(link).find(|(_, session)| *session.id.0 == *id)
}

pub fn shown_in(pane: PaneId) -> Option<Rc<Chat>> {
    all().into_iter().find(|chat| chat.read().face.pane() == Some(pane))
}

/// A conversation ends with the last pane that it could be about.
pub fn close_orphans() {
    let Ok(panes) = workspace::list_panes() else { return };
    for chat in all() {
        let (Owner::Tab(tab) | Owner::Guest(_, Some(tab))) = chat.owner else { continue };
        if panes.iter().any(|pane| pane.tab == tab && shown_in(pane.id).is_none()) {
            let subject = chat.subject();
            chat.edit().subject = subject;
        } else {
            chat.close();
        }
    }
}
