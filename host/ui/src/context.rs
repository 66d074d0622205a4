//! The interface's only way to the session and the gate.
//!
//! Invariant: no other file gets a `&mut Session` or a `Gate` once the client has attached. Whatever changes the
//! session for everybody goes through [`Context::writable`], which fails for a read-only client.

use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_services::{Answer, Approval, Card, CardChoice, Gate, Indicator, Person};
use lockpane_services::{Remembered, Suggestion, Ticket, Waiting};
use lockpane_session::{Destination, Input, Launch, LayoutFile, Message, Opener, PaneId, Placement, Preset, Resize};
use lockpane_session::{Session, Tab, TabId, ViewId, WorkspaceId};
use lockpane_system::config::MachinePolicy;
use lockpane_term::input::Mouse;
use lockpane_term::{Appearance, Size};

pub struct Context<'a> {
    gate: &'a mut Gate,
    person: &'a Person,
    view: ViewId,
    pub now: Instant,
}

/// A change to the session that starts no program and types nothing.
pub(crate) enum Edit {
    ClosePane(PaneId),
    RenamePane(PaneId, String),
    RenameTab(TabId, String),
    RenameWorkspace(WorkspaceId, String),
    Resize(PaneId, Resize),
    MoveDivider { divider: usize, to: u16 },
    ToggleZoom(PaneId),
    Swap(PaneId, PaneId),
    MovePane(PaneId, Destination),
    MoveTab { tab: TabId, workspace: WorkspaceId, position: usize },
    ApplyPreset(TabId, Preset),
    Synchronize(TabId, bool),
    ClearHistory(PaneId),
    AddPasteBuffer(Arc<str>),
}

/// Reading.
impl<'a> Context<'a> {
    pub fn new(gate: &'a mut Gate, person: &'a Person, view: ViewId) -> Self {
        Self { gate, person, view, now: Instant::now() }
    }

    pub fn session(&mut self) -> &Session {
        self.session_mut()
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

    fn session_mut(&mut self) -> &mut Session {
        self.gate.lend(self.person)
    }
}

/// Changes to the session, which every client sees.
impl Context<'_> {
    /// Whoever changes a tab has it sized for them. Looking and moving about resize nothing that others are using.
    fn writable(&mut self) -> Result<&mut Session> {
        self.check_writable()?;
        let session = self.gate.lend(self.person);
        session.touch_view(self.view);
        Ok(session)
    }

    /// Call this before opening a dialog that leads to a change, so that a read-only client is refused at once.
    pub(crate) fn begin_edit(&mut self) -> Result<&Session> {
        self.writable().map(|session| &*session)
    }

    pub(crate) fn apply(&mut self, edit: Edit) -> Result<()> {
        let (view, session) = (self.view, self.writable()?);
        match edit {
            Edit::ClosePane(pane) => session.close_pane(pane),
            Edit::RenamePane(pane, name) => session.rename_pane(pane, &name),
            Edit::RenameTab(tab, name) => session.rename_tab(tab, &name),
            Edit::RenameWorkspace(workspace, name) => session.rename_workspace(workspace, &name),
            Edit::Resize(pane, resize) => session.resize_pane(pane, resize),
            Edit::MoveDivider { divider, to } => session.move_divider(view, divider, to),
            Edit::ToggleZoom(pane) => session.toggle_zoom(view, pane),
            Edit::Swap(first, second) => session.swap_panes(first, second),
            Edit::MovePane(pane, to) => session.move_pane(view, pane, to),
            Edit::MoveTab { tab, workspace, position } => session.move_tab(tab, workspace, position),
            Edit::ApplyPreset(tab, preset) => session.apply_preset(tab, preset),
            Edit::Synchronize(tab, is_on) => session.set_synchronized(tab, is_on),
            Edit::ClearHistory(pane) => session.clear_history(pane),
            Edit::AddPasteBuffer(text) => {
                session.add_paste_buffer(text);
                Ok(())
            }
        }
    }

    /// Opens a pane and gives it the focus.
    pub(crate) fn open(&mut self, placement: Placement, launch: Launch) -> Result<()> {
        let view = self.view;
        let pane = self.writable()?.open(view, &placement, launch)?;
        self.go_to(pane)
    }

    /// Opens the panes of a layout file and gives the first of them the focus.
    pub(crate) fn open_layout(&mut self, name: &str) -> Result<()> {
        let (view, focus, session) = (self.view, self.focus()?, self.writable()?);
        let file = LayoutFile::load(name, &session.pane(focus)?.inherited_folder(), session.paths())?;
        let opened = session.open_layout(view, &file, &Opener::Person)?;
        opened.first().map_or(Ok(()), |&pane| self.go_to(pane))
    }

    pub(crate) fn respawn(&mut self, pane: PaneId) -> Result<()> {
        self.writable()?.respawn(pane)
    }

    /// Types into the focused pane, and into the rest of its tab if that is synchronized.
    pub(crate) fn type_in_view(&mut self, input: &Input) -> Result<()> {
        let view = self.view;
        self.writable()?.type_in_view(view, input)
    }

    pub(crate) fn type_in_pane(&mut self, pane: PaneId, inputs: &[Input]) -> Result<()> {
        self.writable()?.type_as_person(pane, inputs)
    }

    /// Whether the program that was `occupant` still holds the pane. This asks the system, since the record may lag.
    pub(crate) fn is_held_by(&mut self, pane: PaneId, occupant: u64) -> bool {
        self.session_mut().refresh_occupant(pane) == Some(occupant)
    }

    /// Returns whether the program wanted the event.
    pub(crate) fn send_mouse(&mut self, pane: PaneId, mouse: &Mouse) -> bool {
        // This avoids `writable`, because a pointer that only passes over a pane must not resize it.
        self.check_writable().is_ok() && self.session_mut().send_mouse(pane, mouse)
    }
}

/// Changes to this client's own view, which a read-only client may make too.
impl Context<'_> {
    pub(crate) fn go_to(&mut self, pane: PaneId) -> Result<()> {
        self.gate.lend(self.person).focus_pane(self.view, pane)
    }

    pub(crate) fn go_to_tab(&mut self, tab: TabId) -> Result<()> {
        self.gate.lend(self.person).focus_tab(self.view, tab)
    }

    pub(crate) fn go_to_workspace(&mut self, workspace: WorkspaceId) -> Result<()> {
        self.gate.lend(self.person).focus_workspace(self.view, workspace)
    }

    pub(crate) fn resize_view(&mut self, room: Size, is_narrow: bool) {
        self.gate.lend(self.person).resize_view(self.view, room, is_narrow);
    }

    pub(crate) fn set_outer_focus(&mut self, has_focus: bool) {
        self.gate.lend(self.person).set_outer_focus(self.view, has_focus);
    }

    pub(crate) fn set_peeked(&mut self, pane: Option<PaneId>) {
        self.gate.lend(self.person).set_peeked(self.view, pane);
    }

    /// Panes are told the colours of the client that was last used, so this does nothing for any other.
    pub(crate) fn offer_appearance(&mut self, appearance: Appearance) {
        let (view, session) = (self.view, self.session_mut());
        if session.current_view() == view && *session.appearance() != appearance {
            session.set_appearance(appearance);
        }
    }

    /// Asks to be woken when the pane ends its synchronized update.
    pub(crate) fn want_frame(&mut self, pane: PaneId) {
        self.session_mut().want_frame(pane);
    }

    pub(crate) fn take_messages(&mut self) -> Vec<Message> {
        self.gate.lend(self.person).take_messages(self.view).into_iter().collect()
    }
}

/// Requests, cards and plugins.
impl Context<'_> {
    /// Proof that the person is acting, for calls that are made later. A read-only client gets none.
    pub(crate) fn person(&mut self) -> Result<Person> {
        self.check_writable()?;
        Ok(self.person.clone())
    }

    pub(crate) fn waiting_requests(&self) -> Vec<Waiting> {
        self.gate.waiting_requests(self.person)
    }

    pub(crate) fn approval(&self, id: u64) -> Result<Approval> {
        self.gate.approval(self.person, id)
    }

    pub(crate) fn answer(&mut self, id: u64, answer: Answer) -> Result<()> {
        self.check_writable()?;
        self.gate.answer(self.person, id, answer)
    }

    pub(crate) fn remembered_answers(&self) -> Vec<Remembered> {
        self.gate.remembered(self.person)
    }

    pub(crate) fn forget_answer(&mut self, id: u64) -> Result<Ticket> {
        self.check_writable()?;
        self.gate.forget_answer(self.person.caller(), id)
    }

    pub(crate) fn cards(&self) -> impl Iterator<Item = &Arc<Card>> {
        self.gate.cards(self.person)
    }

    pub(crate) fn indicators(&self) -> Vec<(PaneId, String, Indicator)> {
        self.gate.indicators(self.person)
    }

    pub(crate) fn choose_on_card(&mut self, id: u64, choice: CardChoice) -> Result<()> {
        self.check_writable()?;
        self.gate.choose(self.person, id, choice)
    }

    /// Withdraws a pane's cards, which are out of date once the person has entered another line there.
    pub(crate) fn lapse_cards(&mut self, pane: PaneId) -> Result<()> {
        self.check_writable()?;
        self.gate.lapse_cards(pane);
        Ok(())
    }

    pub(crate) fn run_action(&mut self, plugin: &str, id: &str, text: Option<String>) -> Result<()> {
        self.check_writable()?;
        self.gate.run_action(self.person, self.view, plugin, id, text)
    }

    pub(crate) fn take_suggestion(&mut self) -> Option<Suggestion> {
        self.gate.take_suggestion(self.person, self.view)
    }

    pub(crate) fn machine_policy(&self) -> &MachinePolicy {
        self.gate.machine_policy()
    }

    pub(crate) fn why_agents_go_unseen(&self) -> Option<String> {
        self.gate.why_agents_go_unseen()
    }
}
