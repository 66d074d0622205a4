//! What each action does, whether it came from a key, the palette or a menu.

use strum::IntoEnumIterator;

use super::context::deed;
use super::keys::Mode;
use super::overlay::{Confirm, PaneNumbers, Prompt};
use super::{Context, Ui, lists};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::stream::Ending;
use lockpane_session::{Destination, Direction, Input, Launch, LayoutFile, Opener, Pane, PaneId, Placement, Preset};
use lockpane_session::{Resize, Session, Tab};
use lockpane_system::config::{Action, Command, CopyCommand, Place, Run};

/// Cells for one `resize-` key, as in tmux.
const RESIZE_STEP: u16 = 5;

impl Ui {
    pub(super) fn perform(&mut self, cx: &mut Context, action: &Action) -> Result<()> {
        self.redraw();
        // On a phone the welcome is in the tabs' place, so it goes once the keys have been found.
        self.welcome &= !self.is_narrow();
        self.cards.take_keys_back();
        match action {
            Action::Command(command) => self.command(cx, *command),
            Action::Tab(number) => {
                let workspace = cx.tab()?.workspace;
                let tab = cx.session().workspace(workspace)?.tabs.get(number - 1).copied();
                let tab = tab.ok_or_else(|| Error::not_found(format!("there is no tab {number} here")))?;
                cx.own_view().focus_tab(self.view, tab)
            }
            Action::Layout(name) => {
                let (focus, session) = (cx.focus()?, cx.edit()?);
                let file = LayoutFile::load(name, &session.pane(focus)?.inherited_folder(), session.paths())?;
                let opened = session.open_layout(self.view, &file, &Opener::Person)?;
                opened.first().map_or(Ok(()), |&pane| cx.go_to(pane))
            }
            Action::Plugin { plugin, id } => {
                let found = cx.session().actions().iter().find(|it| (&it.plugin, &it.id) == (plugin, id)).cloned();
                if let Some(action) = found.filter(|action| action.text.is_some()) {
                    cx.check_writable()?;
                    self.show(Prompt::new(action.title.clone(), "", lists::with_text(action)));
                    return Ok(());
                }
                self.cards.invite(cx.focus()?, plugin);
                let (gate, person) = cx.authority()?;
                gate.run_action(person, self.view, plugin, id, None)
            }
            Action::Run(Run { command, place, keep }) => {
                let launch = Launch { command: command.clone(), keep: *keep, ..Launch::default() };
                self.open(cx, *place, Launch { falls_back_on_shell: true, ..launch })
            }
        }
    }

    pub(super) fn command(&mut self, cx: &mut Context, command: Command) -> Result<()> {
        use Direction::{Down, Left, Right, Up};
        let (view, focus, tab) = (self.view, cx.focus()?, cx.tab()?);
        let resize = |cx: &mut Context, side, cells| cx.edit()?.resize_pane(focus, Resize::Toward(side, cells));
        let arrange = |cx: &mut Context, preset| cx.edit()?.apply_preset(tab.id, preset);
        let step = |cx: &mut Context, side| cx.session().neighbour(view, focus, side).map_or(Ok(()), |to| cx.go_to(to));
        match command {
            Command::SplitRight => self.open(cx, Place::Right, Launch::default())?,
            Command::SplitDown => self.open(cx, Place::Down, Launch::default())?,
            Command::NewTab => self.open(cx, Place::Tab, Launch::default())?,
            Command::NewWorkspace => {
                let pane = cx.edit()?.open(view, &Placement::NewWorkspace(None), Launch::default())?;
                cx.go_to(pane)?;
            }
            Command::Floating => self.toggle_floating(cx, focus, &tab)?,
            Command::ClosePane | Command::CloseTab | Command::CloseWorkspace => self.close(cx, command, focus, &tab)?,
            Command::Rerun => {
                let rerun = deed(move |_, cx| cx.edit()?.respawn(focus));
                match cx.edit()?.pane(focus)? {
                    pane if pane.is_alive() => self.show(Confirm::new("Restart this pane?", &[pane.label()], rerun)),
                    _ => rerun(self, cx)?,
                }
            }
            Command::RenamePane | Command::RenameTab | Command::RenameWorkspace => {
                self.show(rename(cx.edit()?, command, focus, &tab)?);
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
                cx.own_view().focus_tab(view, to)?;
            }
            Command::NextWorkspace | Command::PreviousWorkspace => {
                let all: Vec<_> = cx.session().workspaces().iter().map(|workspace| workspace.id).collect();
                cx.own_view().focus_workspace(view, next(&all, tab.workspace, command == Command::NextWorkspace))?;
            }
            Command::LastPane | Command::LastTab => {
                let (here, within) = (tab.panes(), command == Command::LastPane);
                let mut earlier = cx.session().recent_panes(view).iter().skip(1).copied();
                earlier.find(|pane| here.contains(pane) == within).map_or(Ok(()), |pane| cx.go_to(pane))?;
            }
            Command::NextAgent => self.attend_to_next(cx, focus)?,
            Command::Peek => self.open_peek(cx, focus)?,
            Command::PaneNumbers => self.show(PaneNumbers::new(tab.tiled())),

            Command::NudgeLeft => resize(cx, Left, 1)?,
            Command::NudgeRight => resize(cx, Right, 1)?,
            Command::NudgeUp => resize(cx, Up, 1)?,
            Command::NudgeDown => resize(cx, Down, 1)?,
            Command::ResizeLeft => resize(cx, Left, RESIZE_STEP)?,
            Command::ResizeRight => resize(cx, Right, RESIZE_STEP)?,
            Command::ResizeUp => resize(cx, Up, RESIZE_STEP)?,
            Command::ResizeDown => resize(cx, Down, RESIZE_STEP)?,
            Command::Zoom => cx.edit()?.toggle_zoom(view, focus)?,
            Command::SwapNext | Command::SwapPrevious => {
                cx.edit()?.swap_panes(focus, next(&tab.tiled(), focus, command == Command::SwapNext))?;
            }
            Command::BreakPane => cx.edit()?.move_pane(view, focus, Destination::NewTab)?,
            Command::MovePane => self.show(lists::pane_destinations(cx.edit()?, view, focus, &tab)),
            Command::MoveTab => self.show(lists::tab_destinations(cx.edit()?, view, &tab)?),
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
            Command::Synchronize => cx.edit()?.set_synchronized(tab.id, !tab.synchronized)?,

            Command::CopyMode => self.enter_copy_mode(cx, focus, CopyCommand::None)?,
            Command::ScrollUp => self.enter_copy_mode(cx, focus, CopyCommand::PageUp)?,
            Command::Search => self.enter_copy_mode(cx, focus, CopyCommand::SearchBackward)?,
            Command::EditHistory => self.edit_history(cx, focus)?,
            Command::CopyOutput => self.copy_last_output(cx, focus)?,
            Command::Paste => self.paste_latest(cx)?,
            Command::Buffers => self.show(lists::buffers(cx.edit()?)),
            Command::ClearHistory => cx.edit()?.clear_history(focus)?,

            Command::Approve | Command::Deny => self.answer_by_key(cx, command)?,
            Command::Approvals => self.open_queue(),
            Command::Card => self.turn_to_card(cx)?,
            Command::Grants => self.open_grants(cx),
            Command::Audit => self.open_audit(cx),
            Command::Agents => self.show(lists::agents(self, cx.session())),
            Command::Find => self.show(lists::panes(self, cx.session())),
            Command::Tree => self.show(lists::tree(self, cx.session())),
            Command::Palette => self.show(lists::palette(self, cx.session())),
            Command::Sessions => self.show(lists::sessions(cx.session())),
            Command::Messages => self.show(lists::messages(self, cx.session())),
            Command::Help => {
                self.welcome = false;
                self.show(lists::help(self, cx.session()));
            }
            Command::Sidebar if self.is_narrow() => self.show(lists::tree(self, cx.session())),
            Command::Sidebar => {
                self.sidebar.shown = Some(!self.shows_sidebar());
                self.fit(cx);
            }
            Command::Lock => self.mode = if self.mode == Mode::Locked { Mode::Normal } else { Mode::Locked },
            Command::Redraw => self.repaint_everything(),
            // With the default prefix, this is the only way for C-b to reach copy mode.
            Command::SendPrefix if self.viewport_key(cx, focus, &self.keymap.prefix.into())? => {}
            Command::SendPrefix => self.type_in(cx, Input::Key(self.keymap.prefix.into()))?,
            Command::Detach => self.end(Ending::Detached),
            Command::None => {}
        }
        Ok(())
    }

    pub(super) fn open(&mut self, cx: &mut Context, place: Place, launch: Launch) -> Result<()> {
        let focus = cx.focus()?;
        let placement = match place {
            Place::Floating => Placement::Floating { over: focus },
            Place::Right => Placement::split(focus, Direction::Right),
            Place::Down => Placement::split(focus, Direction::Down),
            Place::Tab => Placement::NewTab,
        };
        let pane = cx.edit()?.open(self.view, &placement, launch)?;
        cx.go_to(pane)
    }

    /// Hiding a floating pane leaves its program running.
    fn toggle_floating(&mut self, cx: &mut Context, focus: PaneId, tab: &Tab) -> Result<()> {
        let wanted = if tab.floating.contains(&focus) { tab.tiled() } else { tab.floating.clone() };
        let latest = cx.session().recent_panes(self.view).iter().find(|pane| wanted.contains(pane));
        match latest.or(wanted.first()).copied() {
            Some(pane) => cx.go_to(pane),
            None => self.open(cx, Place::Floating, Launch::default()),
        }
    }

    /// Asks first if that would interrupt anything, or close more than one pane.
    fn close(&mut self, cx: &mut Context, command: Command, focus: PaneId, tab: &Tab) -> Result<()> {
        let session = cx.edit()?;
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
        // Only the panes that were named, even if others open before the answer.
        let close = deed(move |_, cx| {
            let session = cx.edit()?;
            panes.iter().for_each(|&pane| drop(session.close_pane(pane)));
            Ok(())
        });
        if is_harmless {
            return close(self, cx);
        }
        self.show(Confirm::new(question, &names, close));
        Ok(())
    }
}

fn rename(session: &Session, command: Command, pane: PaneId, tab: &Tab) -> Result<Prompt> {
    let (tab_id, workspace) = (tab.id, tab.workspace);
    Ok(match command {
        Command::RenameWorkspace => Prompt::new(command.title(), &session.workspace(workspace)?.name, move |name| {
            deed(move |_, cx| cx.edit()?.rename_workspace(workspace, &name))
        }),
        Command::RenameTab => Prompt::new(command.title(), tab.name.as_deref().unwrap_or_default(), move |name| {
            deed(move |_, cx| cx.edit()?.rename_tab(tab_id, &name))
        }),
        _ => Prompt::new(command.title(), session.pane(pane)?.name.as_deref().unwrap_or_default(), move |name| {
            deed(move |_, cx| cx.edit()?.rename_pane(pane, &name))
        }),
    })
}

/// The one after or before `from`, wrapping round, or the first if `from` is not among them. `all` is not empty.
fn next<T: Copy + PartialEq>(all: &[T], from: T, forward: bool) -> T {
    let step = if forward { 1 } else { all.len() - 1 };
    all[all.iter().position(|&other| other == from).map_or(0, |index| (index + step) % all.len())]
}
