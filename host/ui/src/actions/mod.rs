//! What each action does, whether it came from a key, the palette or a menu.

pub mod lists;

use std::sync::Arc;

use strum::IntoEnumIterator;

use crate::approvals::Requests;
use crate::overlay::{Confirm, PaneNumbers, Peek, Prompt};
use crate::screens::{AuditViewer, GrantsScreen};
use crate::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::stream::Ending;
use lockpane_session::Change;
use lockpane_session::{Destination, Direction, Input, Launch, Pane, PaneId, Placement, Preset};
use lockpane_session::{Resize, Session, Tab};
use lockpane_system::config::{Action, Command, CopyCommand, Place, Run};

/// One `resize-` key moves a border by this many cells, as in tmux.
const RESIZE_STEP: u16 = 5;

/// What choosing a row, answering a dialog or clicking a word does.
pub type Handler = Arc<dyn Fn(&mut Ui, &mut Context) -> Result<()> + Send + Sync>;

pub fn handler(run: impl Fn(&mut Ui, &mut Context) -> Result<()> + Send + Sync + 'static) -> Handler {
    Arc::new(run)
}

impl Ui {
    pub(crate) fn perform(&mut self, cx: &mut Context, action: &Action) -> Result<()> {
        self.display.redraw();
        // On a phone the welcome is in the tabs' place, so it goes once the keys have been found.
        if self.display.is_narrow() {
            self.welcome.dismiss();
        }
        self.cards.take_keys_back();
        match action {
            Action::Command(command) => self.command(cx, *command),
            Action::Tab(number) => {
                let workspace = cx.tab()?.workspace;
                let tab = cx.session().workspace(workspace)?.tabs.get(number - 1).copied();
                let tab = tab.ok_or_else(|| Error::not_found(format!("there is no tab {number} here")))?;
                cx.go_to_tab(tab)
            }
            Action::Layout(name) => cx.open_layout(name),
            Action::Plugin { plugin, id } => {
                let found = cx.session().actions().iter().find(|it| (&it.plugin, &it.id) == (plugin, id)).cloned();
                if let Some(action) = found.filter(|action| action.text.is_some()) {
                    cx.check_writable()?;
                    self.show(Prompt::new(action.title.clone(), "", lists::with_text(action)));
                    return Ok(());
                }
                self.cards.invite(cx.focus()?, plugin);
                self.run_plugin_action(cx, plugin, id, None)
            }
            Action::Run(Run { command, place, keep }) => {
                let launch = Launch { command: command.clone(), keep: *keep, ..Launch::default() };
                open(cx, *place, Launch { falls_back_on_shell: true, ..launch })
            }
        }
    }

    pub(crate) fn command(&mut self, cx: &mut Context, command: Command) -> Result<()> {
        use Direction::{Down, Left, Right, Up};
        let (view, focus, tab) = (self.view, cx.focus()?, cx.tab()?);
        let resize = |cx: &mut Context, side, cells| cx.apply(Change::Resize(focus, Resize::Toward(side, cells)));
        let arrange = |cx: &mut Context, preset| cx.apply(Change::ApplyPreset(tab.id, preset));
        let step = |cx: &mut Context, side| cx.session().neighbour(view, focus, side).map_or(Ok(()), |to| cx.go_to(to));
        match command {
            Command::SplitRight => open(cx, Place::Right, Launch::default())?,
            Command::SplitDown => open(cx, Place::Down, Launch::default())?,
            Command::NewTab => open(cx, Place::Tab, Launch::default())?,
            Command::NewWorkspace => _ = cx.open(Placement::NewWorkspace(None), Launch::default())?,
            Command::Floating => toggle_floating(cx, focus, &tab)?,
            Command::ClosePane | Command::CloseTab | Command::CloseWorkspace => self.close(cx, command, focus, &tab)?,
            Command::Rerun => {
                let rerun = handler(move |_, cx| cx.respawn(focus));
                match cx.begin_edit()?.pane(focus)? {
                    pane if pane.is_alive() => self.show(Confirm::new("Restart this pane?", &[pane.label()], rerun)),
                    _ => rerun(self, cx)?,
                }
            }
            Command::RenamePane | Command::RenameTab | Command::RenameWorkspace => {
                self.show(rename(cx.begin_edit()?, command, focus, &tab)?);
            }

            Command::FocusLeft => step(cx, Left)?,
            Command::FocusRight => step(cx, Right)?,
            Command::FocusUp => step(cx, Up)?,
            Command::FocusDown => step(cx, Down)?,
            Command::NextPane | Command::PreviousPane => {
                cx.go_to(next(&tab.tiled(), focus, command == Command::NextPane))?;
            }
            Command::NextTab | Command::PreviousTab => {
                let to = next(&cx.session().workspace(tab.workspace)?.tabs, tab.id, command == Command::NextTab);
                cx.go_to_tab(to)?;
            }
            Command::NextWorkspace | Command::PreviousWorkspace => {
                let all: Vec<_> = cx.session().workspaces().iter().map(|workspace| workspace.id).collect();
                cx.go_to_workspace(next(&all, tab.workspace, command == Command::NextWorkspace))?;
            }
            Command::LastPane | Command::LastTab => {
                let (here, within) = (tab.panes(), command == Command::LastPane);
                let mut earlier = cx.session().recent_panes(view).iter().skip(1).copied();
                earlier.find(|pane| here.contains(pane) == within).map_or(Ok(()), |pane| cx.go_to(pane))?;
            }
            Command::NextAgent => self.attend_to_next(cx, focus)?,
            Command::Peek => self.show(Peek::open(cx, focus)?),
            Command::PaneNumbers => self.show(PaneNumbers::new(tab.tiled())),

            Command::NudgeLeft => resize(cx, Left, 1)?,
            Command::NudgeRight => resize(cx, Right, 1)?,
            Command::NudgeUp => resize(cx, Up, 1)?,
            Command::NudgeDown => resize(cx, Down, 1)?,
            Command::ResizeLeft => resize(cx, Left, RESIZE_STEP)?,
            Command::ResizeRight => resize(cx, Right, RESIZE_STEP)?,
            Command::ResizeUp => resize(cx, Up, RESIZE_STEP)?,
            Command::ResizeDown => resize(cx, Down, RESIZE_STEP)?,
            Command::Zoom => cx.apply(Change::ToggleZoom(focus))?,
            Command::SwapNext | Command::SwapPrevious => {
                cx.apply(Change::Swap(focus, next(&tab.tiled(), focus, command == Command::SwapNext)))?;
            }
            Command::BreakPane => cx.apply(Change::Move(focus, Destination::NewTab))?,
            Command::MovePane => self.show(lists::pane_destinations(cx.begin_edit()?, view, focus, &tab)),
            Command::MoveTab => self.show(lists::tab_destinations(cx.begin_edit()?, view, &tab)?),
            Command::EvenHorizontal => arrange(cx, Preset::EvenHorizontal)?,
            Command::EvenVertical => arrange(cx, Preset::EvenVertical)?,
            Command::MainHorizontal => arrange(cx, Preset::MainHorizontal)?,
            Command::MainVertical => arrange(cx, Preset::MainVertical)?,
            Command::Tiled => arrange(cx, Preset::Tiled)?,
            Command::NextLayout => {
                let preset = Preset::iter().cycle().nth(self.layouts_tried).unwrap_or(Preset::Tiled);
                arrange(cx, preset)?;
                self.layouts_tried += 1;
                self.say(cx.now, &format!("Layout: {preset}"));
            }
            Command::Synchronize => cx.apply(Change::Synchronize(tab.id, !tab.synchronized))?,

            Command::CopyMode => self.viewports.enter_copy_mode(cx, &mut self.display, CopyCommand::None)?,
            Command::ScrollUp => self.viewports.enter_copy_mode(cx, &mut self.display, CopyCommand::PageUp)?,
            Command::Search => self.viewports.enter_copy_mode(cx, &mut self.display, CopyCommand::SearchBackward)?,
            Command::EditHistory => {
                self.clipboard.edit_history(cx.begin_edit()?, &mut self.tasks, self.display.outer(), focus)?
            }
            Command::CopyOutput => self.clipboard.copy_last_output(cx.session(), &mut self.tasks, focus)?,
            Command::Paste => {
                let text = cx.begin_edit()?.paste_buffers.iter().next().cloned();
                self.paste(cx, &text.ok_or_else(|| Error::not_found("nothing has been copied yet"))?)?;
            }
            Command::Buffers => self.show(lists::buffers(cx.begin_edit()?)),
            Command::ClearHistory => cx.apply(Change::ClearHistory(focus))?,

            Command::Approve | Command::Deny => {
                self.requests.answer_by_key(cx, &mut self.overlay, &mut self.alerts, command)?
            }
            Command::Approvals => Requests::open_queue(&mut self.overlay),
            Command::Card => self.cards.turn_to_card(cx)?,
            Command::Grants => self.show(GrantsScreen::open(&self.tasks, &self.plugins)),
            Command::Audit => self.show(AuditViewer::open(&self.tasks, cx.session().paths())),
            Command::Agents => self.show(lists::agents(self, cx.session())),
            Command::Find => self.show(lists::panes(self, cx.session())),
            Command::Tree => self.show(lists::tree(self, cx.session())),
            Command::Palette => lists::open_palette(&mut self.tasks, cx.session().paths()),
            Command::Sessions => lists::open_sessions(&mut self.tasks, cx.session().paths()),
            Command::Messages => self.show(lists::messages(self, cx.session())),
            Command::Help => {
                self.welcome.dismiss();
                lists::open_help(&mut self.tasks, cx.session().paths());
            }
            Command::Sidebar if self.display.is_narrow() => self.show(lists::tree(self, cx.session())),
            Command::Sidebar => {
                self.sidebar.toggle(&self.display, self.settings.config());
                self.fit(cx);
            }
            Command::Lock => self.keyboard.toggle_lock(),
            Command::Redraw => self.display.repaint_everything(),
            // With the default prefix, this is the only way for C-b to reach copy mode.
            Command::SendPrefix if self.viewport_key(cx, focus, &self.settings.keymap().prefix.into())? => {}
            Command::SendPrefix => self.type_in(cx, Input::Key(self.settings.keymap().prefix.into()))?,
            Command::Detach => self.ending = Some(Ending::Detached),
            Command::None => {}
        }
        Ok(())
    }

    /// Line breaks are sent as Enter sends them, which is what a terminal does with a paste.
    fn paste(&mut self, cx: &mut Context, text: &str) -> Result<()> {
        self.type_in(cx, Input::Paste(text.replace('\n', "\r").into_bytes()))
    }

    /// Closes a pane, tab or workspace. It asks first if that would interrupt anything, or close more than one pane.
    fn close(&mut self, cx: &mut Context, command: Command, focus: PaneId, tab: &Tab) -> Result<()> {
        let session = cx.begin_edit()?;
        let (question, panes) = match command {
            Command::CloseWorkspace => {
                let tabs = session.tabs().filter(|other| other.workspace == tab.workspace);
                ("Close this workspace?", tabs.flat_map(Tab::panes).collect())
            }
            Command::CloseTab => ("Close this tab?", tab.panes()),
            _ => ("Close this pane?", vec![focus]),
        };
        let doomed: Vec<&Pane> = panes.iter().filter_map(|&pane| session.pane(pane).ok()).collect();
        let is_harmless = matches!(doomed[..], [only] if !only.is_busy());
        let names: Vec<String> = doomed.into_iter().map(Pane::label).collect();
        // Only the panes that the question named are closed, even if others open before the answer.
        let close = handler(move |_, cx| {
            panes.iter().for_each(|&pane| drop(cx.apply(Change::Close(pane))));
            Ok(())
        });
        if is_harmless {
            return close(self, cx);
        }
        self.show(Confirm::new(question, &names, close));
        Ok(())
    }
}

fn open(cx: &mut Context, place: Place, launch: Launch) -> Result<()> {
    let focus = cx.focus()?;
    let placement = match place {
        Place::Floating => Placement::Floating { over: focus },
        Place::Right => Placement::split(focus, Direction::Right),
        Place::Down => Placement::split(focus, Direction::Down),
        Place::Tab => Placement::NewTab,
    };
    cx.open(placement, launch).map(drop)
}

/// Hiding a floating pane leaves its program running.
fn toggle_floating(cx: &mut Context, focus: PaneId, tab: &Tab) -> Result<()> {
    let wanted = if tab.floating.contains(&focus) { tab.tiled() } else { tab.floating.clone() };
    let view = cx.view();
    let latest = cx.session().recent_panes(view).iter().find(|pane| wanted.contains(pane));
    match latest.or(wanted.first()).copied() {
        Some(pane) => cx.go_to(pane),
        None => open(cx, Place::Floating, Launch::default()),
    }
}

fn rename(session: &Session, command: Command, pane: PaneId, tab: &Tab) -> Result<Prompt> {
    let (tab_id, workspace) = (tab.id, tab.workspace);
    Ok(match command {
        Command::RenameWorkspace => Prompt::new(command.title(), &session.workspace(workspace)?.name, move |name| {
            handler(move |_, cx| cx.apply(Change::RenameWorkspace(workspace, name.clone())))
        }),
        Command::RenameTab => Prompt::new(command.title(), tab.name.as_deref().unwrap_or_default(), move |name| {
            handler(move |_, cx| cx.apply(Change::RenameTab(tab_id, name.clone())))
        }),
        _ => Prompt::new(command.title(), session.pane(pane)?.name.as_deref().unwrap_or_default(), move |name| {
            handler(move |_, cx| cx.apply(Change::Rename(pane, name.clone())))
        }),
    })
}

/// The one after or before `from`, wrapping round, or the first if `from` is not among them. `all` is not empty.
fn next<T: Copy + PartialEq>(all: &[T], from: T, forward: bool) -> T {
    let step = if forward { 1 } else { all.len() - 1 };
    all[all.iter().position(|&other| other == from).map_or(0, |index| (index + step) % all.len())]
}
