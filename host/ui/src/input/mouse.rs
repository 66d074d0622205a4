//! What the mouse does: it works the chrome, selects text, or goes to a program that asked for it.
//!
//! Invariant: whatever a press went to also gets the drag and the release, wherever the pointer goes.

use std::time::{Duration, Instant};

use ratatui::layout::Position;
use unicode_segmentation::UnicodeSegmentation;

use crate::actions::lists;
use crate::chrome::Target;
use crate::copy::{Selection, Shape, Viewports, link_at, logical_line};
use crate::display::Display;
use crate::{Context, Ui};
use lockpane_base::error::Result;
use lockpane_session::Change;
use lockpane_session::{Axis, Input, PaneId, TabId};
use lockpane_system::config::Command;
use lockpane_term::input::{Button, Key, KeyCode, Modifiers, Mouse, MouseKind};
use lockpane_term::{Line, Point, Terminal};

const DOUBLE_CLICK: Duration = Duration::from_millis(400);
const LINES_PER_WHEEL_STEP: i64 = 3;

/// The time for each line that a selection scrolls while it is held at a pane's edge.
const EDGE_SCROLL: Duration = Duration::from_millis(60);

#[derive(Default)]
pub struct Pointer {
    grab: Option<Grab>,
    /// When and where the left button was last pressed, and how many times in a row.
    last_press: Option<(Instant, Position, u8)>,
}

#[derive(Clone, Copy)]
enum Grab {
    Program(PaneId),
    Text(Drag),
    Divider(usize, Axis),
    SidebarEdge,
    Tab(TabId),
}

#[derive(Clone, Copy)]
struct Drag {
    pane: PaneId,
    selection: Selection,
    pressed_at: Position,
    at: Position,
    /// Whether the press has become a selection, by moving or by being repeated.
    selects: bool,
    had_focus: bool,
    next_scroll: Option<Instant>,
}

impl Pointer {
    pub fn deadline(&self) -> Option<Instant> {
        if let Some(Grab::Text(drag)) = self.grab { drag.next_scroll } else { None }
    }

    /// Scrolls a selection that is being held at a pane's edge.
    pub fn tick(&mut self, cx: &mut Context, viewports: &mut Viewports, display: &mut Display) {
        if let Some(Grab::Text(drag)) = self.grab
            && drag.next_scroll.is_some_and(|due| due <= cx.now)
            && self.extend_selection(cx, viewports, display, drag).is_err()
        {
            self.grab = None;
        }
    }

    fn extend_selection(
        &mut self,
        cx: &mut Context,
        viewports: &mut Viewports,
        display: &mut Display,
        mut drag: Drag,
    ) -> Result<()> {
        let (now, area) = (cx.now, display.window_of(drag.pane).unwrap_or_default().area);
        self.grab = None;
        let (viewport, terminal) = viewports.open(cx, display, drag.pane)?;
        // The pointer cannot go above the terminal's first row, so that row counts as beyond the edge.
        let is_above = drag.at.y < area.y || drag.at.y == 0 && drag.pressed_at.y > 0;
        if !is_above && drag.at.y < area.bottom() {
            drag.next_scroll = None;
        } else if drag.next_scroll.is_none_or(|due| due <= now) {
            if drag.next_scroll.is_some() {
                viewport.scroll(terminal, if is_above { -1 } else { 1 });
            }
            drag.next_scroll = Some(now + EDGE_SCROLL);
        }
        drag.selection.head = viewport.window(terminal, area).point_at(drag.at);
        viewport.point_to(terminal, drag.selection.head, drag.selects.then_some(drag.selection));
        self.grab = Some(Grab::Text(drag));
        viewports.close_idle();
        Ok(())
    }

    fn count_press(&mut self, now: Instant, at: Position) -> u8 {
        let repeated = self.last_press.filter(|&(then, place, _)| place == at && now < then + DOUBLE_CLICK);
        let count = repeated.map_or(1, |(_, _, count)| count % 3 + 1);
        self.last_press = Some((now, at, count));
        count
    }
}

impl Ui {
    pub(super) fn on_mouse(&mut self, cx: &mut Context, mouse: Mouse) -> Result<()> {
        let at = Position::new(mouse.col, mouse.row);
        if let Some(overlay) = self.overlay.get_mut() {
            self.pointer.grab = None;
            let outcome = overlay.mouse(mouse.kind, at);
            return self.apply_outcome(cx, outcome);
        }
        match (mouse.kind, self.pointer.grab, self.display.drawn().target_at(at).cloned()) {
            (MouseKind::Drag(_), Some(grab), _) => self.drag(cx, grab, mouse, at),
            (MouseKind::Release(_), Some(grab), target) => self.release(cx, grab, mouse, target),
            (MouseKind::Drag(_) | MouseKind::Release(_), None, _) => Ok(()),
            (_, _, Some(Target::Pane(pane))) => self.mouse_in_pane(cx, pane, mouse, at),
            (_, _, Some(target)) if self.settings.config().ui.mouse => self.mouse_on_chrome(cx, target, mouse.kind, at),
            _ => Ok(()),
        }
    }

    fn mouse_on_chrome(&mut self, cx: &mut Context, target: Target, kind: MouseKind, at: Position) -> Result<()> {
        let button = match kind {
            MouseKind::Press(button @ (Button::Left | Button::Right)) => button,
            MouseKind::WheelUp | MouseKind::WheelDown => {
                let down = kind == MouseKind::WheelDown;
                if self.display.drawn().sidebar.contains(at) {
                    self.sidebar.scroll(self.display.drawn(), if down { 1 } else { -1 });
                    self.display.redraw();
                } else if matches!(target, Target::Tab(_)) {
                    self.command(cx, if down { Command::NextTab } else { Command::PreviousTab })?;
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.display.redraw();
        self.pointer.grab = None;
        let presses = self.pointer.count_press(cx.now, at);
        match target {
            Target::Header { pane, divider } => {
                cx.go_to(pane)?;
                self.pointer.grab = divider.map(|divider| Grab::Divider(divider, Axis::Rows));
            }
            Target::Tab(tab) => {
                cx.go_to_tab(tab)?;
                self.pointer.grab = Some(Grab::Tab(tab));
            }
            Target::Workspace(workspace) => cx.go_to_workspace(workspace)?,
            Target::Divider(divider) => self.pointer.grab = Some(Grab::Divider(divider, Axis::Columns)),
            Target::SidebarEdge => self.pointer.grab = Some(Grab::SidebarEdge),
            Target::Button(ref handler) if button == Button::Left => handler(self, cx)?,
            Target::Button(_) | Target::Pane(_) | Target::Inert => {}
        }
        match (button, presses, &target) {
            (Button::Right, _, Target::Header { .. }) => self.show(lists::pane_menu(self, at, None)),
            (Button::Right, _, Target::Tab(_)) => self.show(lists::tab_menu(self, at)),
            (Button::Right, _, Target::Workspace(_)) => self.show(lists::workspace_menu(self, at)),
            (_, 2, Target::Header { .. }) => self.command(cx, Command::Zoom)?,
            (_, 2, Target::Tab(_)) => self.command(cx, Command::RenameTab)?,
            _ => {}
        }
        Ok(())
    }

    fn mouse_in_pane(&mut self, cx: &mut Context, pane: PaneId, mouse: Mouse, at: Position) -> Result<()> {
        let Some(point) = self.display.window_of(pane).map(|window| window.point_at(at)) else { return Ok(()) };
        let (had_focus, is_press) = (cx.focus()? == pane, matches!(mouse.kind, MouseKind::Press(_)));
        let link = is_press.then(|| link_at(&cx.session().pane(pane).ok()?.terminal, point)).flatten();
        if is_press {
            self.pointer.grab = None;
        }
        if is_press && !had_focus {
            cx.go_to(pane)?;
        }
        let opens = mouse.kind == MouseKind::Press(Button::Left) && mouse.modifiers.contains(Modifiers::CTRL);
        if let Some(link) = link.clone().filter(|_| opens) {
            return self.clipboard.open_link(link);
        }
        let is_ours = self.viewports.get(pane).is_some_and(|viewport| !viewport.is_live());
        if !is_ours && !mouse.modifiers.contains(Modifiers::SHIFT) && forward(cx, &self.display, pane, mouse) {
            self.pointer.grab = is_press.then_some(Grab::Program(pane)).or(self.pointer.grab);
            return Ok(());
        }
        match mouse.kind {
            _ if !self.settings.config().ui.mouse => {}
            MouseKind::WheelUp => self.viewports.scroll(cx, &mut self.display, pane, -LINES_PER_WHEEL_STEP)?,
            MouseKind::WheelDown => self.viewports.scroll(cx, &mut self.display, pane, LINES_PER_WHEEL_STEP)?,
            MouseKind::Press(Button::Middle) => self.command(cx, Command::Paste)?,
            MouseKind::Press(Button::Right) => self.show(lists::pane_menu(self, at, link)),
            MouseKind::Press(Button::Left) => {
                let presses = self.pointer.count_press(cx.now, at);
                let shape = match presses {
                    2 => Shape::Words,
                    3 => Shape::Lines,
                    _ if mouse.modifiers.contains(Modifiers::ALT) => Shape::Rectangle,
                    _ => Shape::Characters,
                };
                let (selection, selects) = (Selection { anchor: point, head: point, shape }, presses > 1);
                let drag = Drag { pane, selection, pressed_at: at, at, selects, had_focus, next_scroll: None };
                self.pointer.extend_selection(cx, &mut self.viewports, &mut self.display, drag)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn drag(&mut self, cx: &mut Context, grab: Grab, mouse: Mouse, at: Position) -> Result<()> {
        match grab {
            Grab::Program(pane) => drop(forward(cx, &self.display, pane, mouse)),
            Grab::Text(drag) => {
                let drag = Drag { at, selects: drag.selects || at != drag.pressed_at, ..drag };
                self.pointer.extend_selection(cx, &mut self.viewports, &mut self.display, drag)?;
            }
            Grab::Divider(divider, axis) => {
                let room = self.display.drawn().panes;
                let to = if axis == Axis::Columns { at.x.saturating_sub(room.x) } else { at.y.saturating_sub(room.y) };
                let tab = cx.tab()?.id;
                cx.apply(Change::MoveDivider(tab, divider, to))?;
            }
            Grab::SidebarEdge => {
                self.sidebar.set_width(at.x.saturating_add(1));
                self.display.redraw();
            }
            Grab::Tab(_) => {}
        }
        Ok(())
    }

    fn release(&mut self, cx: &mut Context, grab: Grab, mouse: Mouse, over: Option<Target>) -> Result<()> {
        self.pointer.grab = None;
        match (grab, over) {
            (Grab::Program(pane), _) => drop(forward(cx, &self.display, pane, mouse)),
            (Grab::Text(drag), _) if drag.selects => {
                self.viewports.open(cx, &mut self.display, drag.pane)?.0.let_go();
                self.clipboard.copy_selection(cx.session(), &mut self.tasks, drag.pane, drag.selection)?;
            }
            (Grab::Text(drag), _) if drag.had_focus && !self.read_only && self.viewports.get(drag.pane).is_none() => {
                let inputs = moves_to(&cx.session().pane(drag.pane)?.terminal, drag.selection.anchor);
                if let Some(inputs) = inputs.filter(|inputs| !inputs.is_empty()) {
                    cx.type_in_pane(drag.pane, &inputs)?;
                }
            }
            (Grab::Tab(tab), Some(Target::Tab(other))) if tab != other => {
                let session = cx.begin_edit()?;
                let workspace = session.workspace(session.tab(other)?.workspace)?;
                let position = workspace.tabs.iter().position(|&id| id == other).unwrap_or_default();
                let workspace = workspace.id;
                cx.apply(Change::MoveTab(tab, workspace, position))?;
            }
            (Grab::Tab(tab), Some(Target::Workspace(workspace))) => {
                cx.apply(Change::MoveTab(tab, workspace, usize::MAX))?
            }
            _ => {}
        }
        Ok(())
    }
}

/// Sends a mouse event to a pane's program, in the pane's own coordinates. Returns whether the program wanted it.
fn forward(cx: &mut Context, display: &Display, pane: PaneId, mouse: Mouse) -> bool {
    let (Some(window), Ok(target)) = (display.window_of(pane), cx.session().pane(pane)) else { return false };
    let (top, size) = (target.terminal.screen_top(), target.terminal.size());
    let point = window.point_at(Position::new(mouse.col, mouse.row));
    let row = point.line.0.saturating_sub(top.0).min(u64::from(size.rows - 1)) as u16;
    cx.send_mouse(pane, &Mouse { col: point.col.min(size.cols - 1), row, ..mouse })
}

/// What to type so that a shell at its prompt puts its cursor on `to`.
fn moves_to(terminal: &Terminal, to: Point) -> Option<Vec<Input>> {
    let prompt = terminal.prompt_input().filter(|prompt| prompt.start.line <= to.line)?;
    let (top, cursor) = (terminal.screen_top(), terminal.cursor());
    if prompt.click_events > 0 {
        let origin = if prompt.click_events == 2 { terminal.prompt_lines().next_back()? } else { top };
        let row = to.line.0.checked_sub(origin.0)?;
        return Some(vec![Input::Text(format!("\x1b[<0;{};{}M", to.col + 1, row + 1))]);
    }
    let from = Point { line: Line(top.0 + u64::from(cursor.row)), col: cursor.col };
    // Between lines, the arrows would pass over continuation prompts that are not part of the input.
    logical_line(terminal, from.line).contains(&to.line).then_some(())?;
    let to = to.max(prompt.start);
    let between = terminal.text_between(from.min(to), from.max(to));
    let arrow = Key::new(if to < from { KeyCode::Left } else { KeyCode::Right }, Modifiers::empty());
    Some(vec![Input::Key(arrow); between.graphemes(true).count()])
}
