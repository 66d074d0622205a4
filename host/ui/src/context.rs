//! The interface's only way to the session and the gate.
//!
//! Invariant: no other file gets a `&mut Session` or the `Core` once the client has attached. Whatever changes the
//! session for everybody goes through [`Context::writable`], which fails for a read-only client.

use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_services::{Answer, Approval, Card, CardChoice, Core, Indicator, Permit, Person, Receipt};
use lockpane_services::{Remembered, SecretQuestion, Suggestion, Ticket, Waiting};
use lockpane_session::{Change, Clients, Input, Launch, Message, PaneId, Placement, Restart, Session, Tab, TabId};
use lockpane_session::{ViewId, WorkspaceId};
use lockpane_system::config::MachinePolicy;
use lockpane_term::input::{Chord, Mouse};
use lockpane_term::{Appearance, Size};
use tokio::sync::{mpsc, oneshot};

pub struct Context<'a> {
    core: &'a mut Core,
    person: &'a Person,
    view: ViewId,
    pub now: Instant,
    /// Work that has been started off the lock, which the person's next keys must wait for.
    started: Vec<Receipt>,
}

/// These methods only read.
impl<'a> Context<'a> {
    pub fn new(core: &'a mut Core, person: &'a Person, view: ViewId) -> Self {
        Self { core, person, view, now: Instant::now(), started: Vec::new() }
    }

    pub fn session(&mut self) -> &Session {
        self.session_mut()
    }

    pub fn has_no_panes(&self) -> bool {
        self.core.has_no_panes()
    }

    pub(crate) fn view(&self) -> ViewId {
        self.view
    }

    pub(crate) fn check_writable(&mut self) -> Result<()> {
        let view = self.view;
        match self.session().view(view) {
            Some(view) if !view.read_only => Ok(()),
            _ => Err(Error::denied("this client is read-only")),
        }
    }

    pub(crate) fn focus(&mut self) -> Result<PaneId> {
        let view = self.view;
        self.session().focus(view).ok_or_else(|| Error::not_found("there are no panes"))
    }

    /// The tab that is showing.
    pub(crate) fn tab(&mut self) -> Result<Tab> {
        let focus = self.focus()?;
        let session = self.session();
        session.tab(session.pane(focus)?.tab).cloned()
    }

    pub(crate) fn take_started(&mut self) -> Vec<Receipt> {
        std::mem::take(&mut self.started)
    }

    fn session_mut(&mut self) -> &mut Session {
        self.core.lend(self.person)
    }

    fn clients(&mut self) -> Clients<'_> {
        self.core.lend(self.person).clients(self.person)
    }

    fn change(&mut self, change: Change) -> Result<()> {
        let session = self.core.lend(self.person);
        session.change(self.view, self.person.permit(change.aimed_at(session)?))
    }
}

/// These methods change the session, which every client sees.
impl Context<'_> {
    /// Whoever changes a tab has it sized for them. Looking and moving about resize nothing that others are using.
    fn writable(&mut self) -> Result<&mut Session> {
        self.check_writable()?;
        let view = self.view;
        self.clients().touch_view(view);
        Ok(self.session_mut())
    }

    /// Call this before opening a dialog that leads to a change, so that a read-only client is refused at once.
    pub(crate) fn begin_edit(&mut self) -> Result<&Session> {
        self.writable().map(|session| &*session)
    }

    pub(crate) fn apply(&mut self, change: Change) -> Result<()> {
        self.writable()?;
        self.change(change)
    }

    pub(crate) fn add_paste_buffer(&mut self, text: Arc<str>) -> Result<()> {
        self.writable().map(|session| session.paste_buffers.add(text))
    }

    /// Starts to open a pane, which will take the focus.
    pub(crate) fn open(&mut self, placement: Placement, launch: Launch) -> Result<Receipt> {
        self.writable()?;
        let receipt = self.core.control().open_in_view(self.person, self.view, placement, launch);
        self.started.push(receipt.clone());
        Ok(receipt)
    }

    /// Starts to open the panes of a layout file, the first of which will take the focus.
    pub(crate) fn open_layout(&mut self, name: &str) -> Result<()> {
        self.writable()?;
        self.started.push(self.core.control().open_layout_in_view(self.person, self.view, name.to_owned()));
        Ok(())
    }

    pub(crate) fn respawn(&mut self, pane: PaneId) -> Result<()> {
        self.writable()?;
        self.restart([self.person.permit(Restart::Command(pane))]);
        Ok(())
    }

    /// Types into the focused pane, and into the rest of its tab if that is synchronized.
    pub(crate) fn type_in_view(&mut self, input: &Input) -> Result<()> {
        let (person, view) = (self.person, self.view);
        let restarts = self.writable()?.keyboard().type_in_view(person, view, input)?;
        self.restart(restarts);
        Ok(())
    }

    pub(crate) fn type_in_pane(&mut self, pane: PaneId, inputs: &[Input]) -> Result<()> {
        let person = self.person;
        let restart = self.writable()?.keyboard().type_as_person(person, pane, inputs)?;
        self.restart(restart);
        Ok(())
    }

    /// Whether the program that was `occupant` still holds the pane. This asks the system, since the record may lag.
    pub(crate) fn is_held_by(&mut self, pane: PaneId, occupant: u64) -> bool {
        self.session_mut().panes_mut().refresh_occupant(pane) == Some(occupant)
    }

    /// Returns whether the program wanted the event.
    pub(crate) fn send_mouse(&mut self, pane: PaneId, mouse: &Mouse) -> bool {
        // This avoids `writable`, because a pointer that only passes over a pane must not resize it.
        self.check_writable().is_ok() && self.clients().send_mouse(pane, mouse)
    }

    fn restart(&mut self, permits: impl IntoIterator<Item = Permit<Restart>>) {
        self.started.extend(permits.into_iter().map(|permit| self.core.control().restart_for_client(permit)));
    }
}

/// These methods change this client's own view, which a read-only client may do too.
impl Context<'_> {
    pub(crate) fn go_to(&mut self, pane: PaneId) -> Result<()> {
        self.change(Change::Focus(pane))
    }

    pub(crate) fn go_to_tab(&mut self, tab: TabId) -> Result<()> {
        self.change(Change::FocusTab(tab))
    }

    pub(crate) fn go_to_workspace(&mut self, workspace: WorkspaceId) -> Result<()> {
        self.change(Change::FocusWorkspace(workspace))
    }

    pub(crate) fn resize_view(&mut self, room: Size, is_narrow: bool) {
        let view = self.view;
        self.clients().resize_view(view, room, is_narrow);
    }

    pub(crate) fn set_outer_focus(&mut self, has_focus: bool) {
        let view = self.view;
        self.clients().set_outer_focus(view, has_focus);
    }

    pub(crate) fn set_peeked(&mut self, pane: Option<PaneId>) {
        let view = self.view;
        self.clients().set_peeked(view, pane);
    }

    /// Panes are told the colours of the client that was last used, so this does nothing for any other.
    pub(crate) fn offer_appearance(&mut self, appearance: Appearance) {
        let (view, session) = (self.view, self.session_mut());
        if session.current_view() == view && *session.appearance() != appearance {
            self.clients().set_appearance(appearance);
        }
    }

    /// Asks to be woken when the pane ends its synchronized update.
    pub(crate) fn want_frame(&mut self, pane: PaneId) {
        self.session_mut().panes_mut().want_frame(pane);
    }

    pub(crate) fn take_messages(&mut self) -> Vec<Message> {
        let view = self.view;
        self.clients().take_messages(view)
    }
}

/// These methods deal with requests, cards and plugins.
impl Context<'_> {
    /// Proof that the person is acting, for calls that are made later. A read-only client gets none.
    pub(crate) fn person(&mut self) -> Result<Person> {
        self.check_writable()?;
        Ok(self.person.clone())
    }

    pub(crate) fn waiting_requests(&mut self) -> Vec<Waiting> {
        self.core.approvals().waiting(self.person)
    }

    pub(crate) fn approval(&mut self, id: u64) -> Result<Approval> {
        self.core.approvals().get(self.person, id)
    }

    pub(crate) fn answer(&mut self, id: u64, answer: Answer) -> Result<()> {
        self.check_writable()?;
        self.core.approvals().answer(self.person, id, answer)
    }

    pub(crate) fn remembered_answers(&mut self) -> Vec<Remembered> {
        self.core.approvals().remembered(self.person)
    }

    pub(crate) fn forget_answer(&mut self, id: u64) -> Result<Ticket> {
        self.check_writable()?;
        self.core.approvals().forget(self.person.caller(), id)
    }

    pub(crate) fn cards(&mut self) -> impl DoubleEndedIterator<Item = &Arc<Card>> {
        self.core.cards().shown(self.person)
    }

    pub(crate) fn indicators(&mut self) -> Vec<(PaneId, String, Indicator)> {
        self.core.cards().indicators(self.person)
    }

    pub(crate) fn choose_on_card(&mut self, id: u64, choice: CardChoice) -> Result<()> {
        self.check_writable()?;
        self.started.extend(self.core.cards().choose(self.person, id, choice)?);
        Ok(())
    }

    /// Withdraws a pane's cards, which are out of date once the person has entered another line there.
    pub(crate) fn lapse_cards(&mut self, pane: PaneId) -> Result<()> {
        self.check_writable()?;
        self.core.cards().lapse(pane);
        Ok(())
    }

    /// The channel closes once the plugin's handler has returned, or has begun to wait.
    pub(crate) fn run_action(&mut self, plugin: &str, id: &str, text: Option<String>) -> Result<mpsc::Receiver<()>> {
        self.check_writable()?;
        self.core.panels().run_action(self.person, self.view, plugin, id, text)?;
        Ok(self.core.plugins().post_marker(self.person, plugin))
    }

    /// Returns the answer of the plugin that has bound the key, if one has: whether to pass the key on.
    pub(crate) fn press_direct_key(&mut self, key: Chord) -> Option<oneshot::Receiver<bool>> {
        self.check_writable().ok()?;
        self.core.direct_keys().press(self.person, self.view, key)
    }

    /// The person has done something more, so no plugin's pane may take the focus because of what they did before.
    pub(crate) fn end_invitation(&mut self) {
        if self.check_writable().is_ok() {
            self.session_mut().end_invitation();
        }
    }

    pub(crate) fn take_suggestion(&mut self) -> Option<Suggestion> {
        self.core.suggestions().take(self.person, self.view)
    }

    pub(crate) fn secret_question(&mut self) -> Option<SecretQuestion> {
        self.core.secrets().next(self.person, self.view)
    }

    pub(crate) fn decline_secret(&mut self, question: &SecretQuestion) -> Result<()> {
        self.check_writable().map(|()| self.core.secrets().decline(self.person, question))
    }

    pub(crate) fn machine_policy(&mut self) -> &MachinePolicy {
        self.core.settings().machine_policy()
    }

    pub(crate) fn why_agents_go_unseen(&mut self) -> Option<String> {
        self.core.status().why_agents_go_unseen()
    }
}
