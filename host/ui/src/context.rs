//! The interface's way to the session. Every change goes through [`Context::edit`], which a read-only client fails.

use std::sync::Arc;
use std::time::Instant;

use super::Ui;
use lockpane_base::error::{Error, Result};
use lockpane_services::{Gate, Person, Suggestion};
use lockpane_session::{PaneId, Session, Tab, ViewId};

pub struct Context<'a> {
    gate: &'a mut Gate,
    person: &'a Person,
    view: ViewId,
    pub now: Instant,
}

/// What choosing a row, answering a dialog or clicking a word does.
pub(super) type Deed = Arc<dyn Fn(&mut Ui, &mut Context) -> Result<()> + Send + Sync>;

pub(super) fn deed(run: impl Fn(&mut Ui, &mut Context) -> Result<()> + Send + Sync + 'static) -> Deed {
    Arc::new(run)
}

impl<'a> Context<'a> {
    pub fn new(gate: &'a mut Gate, person: &'a Person, view: ViewId) -> Self {
        Self { gate, person, view, now: Instant::now() }
    }

    pub fn session(&mut self) -> &Session {
        self.own_view()
    }

    /// For changes to this client's own view: its focus, its size and its messages.
    pub(super) fn own_view(&mut self) -> &mut Session {
        self.gate.lend(self.person)
    }

    /// Whoever changes a tab has it sized for them. Looking and moving about resize nothing that others are using.
    pub(super) fn edit(&mut self) -> Result<&mut Session> {
        self.check_writable()?;
        let session = self.gate.lend(self.person);
        session.touch_view(self.view);
        Ok(session)
    }

    /// The gate, for whatever the person may do that is not a change to the session.
    pub(super) fn authority(&mut self) -> Result<(&mut Gate, &Person)> {
        self.check_writable()?;
        Ok((self.gate, self.person))
    }

    /// The gate, to read.
    pub(super) fn look(&self) -> (&Gate, &Person) {
        (self.gate, self.person)
    }

    pub(super) fn take_suggestion(&mut self) -> Option<Suggestion> {
        self.gate.take_suggestion(self.person, self.view)
    }

    pub(super) fn check_writable(&mut self) -> Result<()> {
        let view = self.view;
        match self.session().view(view) {
            Some(view) if !view.read_only => Ok(()),
            _ => Err(Error::denied("this client is read-only")),
        }
    }

    pub(super) fn focus(&mut self) -> Result<PaneId> {
        let view = self.view;
        self.session().focus(view).ok_or_else(|| Error::not_found("there are no panes"))
    }

    /// The tab that is showing.
    pub(super) fn tab(&mut self) -> Result<Tab> {
        let focus = self.focus()?;
        let session = self.session();
        session.tab(session.pane(focus)?.tab).cloned()
    }

    pub(super) fn go_to(&mut self, pane: PaneId) -> Result<()> {
        let view = self.view;
        self.own_view().focus_pane(view, pane)
    }
}
