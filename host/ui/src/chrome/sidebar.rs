//! The sidebar: workspaces with their rolled-up state, then every agent, most urgent first.

use std::time::Duration;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::agents::{age, agents_by_urgency, glyph, place_of, roll_up};
use super::{Canvas, Drawn, Scene, Target, row, wrap};
use crate::Context;
use crate::alerts::attention;
use crate::display::Display;
use lockpane_session::{Agent, Liveness, Pane, SILENCE, State, Tab, bounds_in_front};
use lockpane_system::config::{Command, Config, MAX_SIDEBAR_WIDTH, MIN_SIDEBAR_WIDTH, SidebarMode};

/// From this width the sidebar shows unasked, leaving 70 columns for panes.
const ROOMY_COLS: u16 = 100;

/// Ages are brought up to date together, and no more often than this.
const AGE_SPACING: Duration = Duration::from_secs(20);

/// Listing more ended agents than this would push the live ones out.
const MAX_ENDED: usize = 3;

/// This client's choices, which outrank the config file.
#[derive(Default)]
pub struct Sidebar {
    shown: Option<bool>,
    width: Option<u16>,
    /// How many agents are scrolled off the top.
    scroll: usize,
    /// Why the list may lack agents that are running.
    why_unseen: Option<String>,
}

impl Sidebar {
    pub fn is_shown(&self, display: &Display, config: &Config) -> bool {
        let configured = match config.ui.sidebar {
            SidebarMode::Auto => display.size().cols >= ROOMY_COLS,
            mode => mode == SidebarMode::Shown,
        };
        !display.is_narrow() && self.shown.unwrap_or(configured)
    }

    pub fn width(&self, display: &Display, config: &Config) -> u16 {
        let wanted = self.width.unwrap_or(config.ui.sidebar_width as u16);
        let width = wanted.clamp(MIN_SIDEBAR_WIDTH as u16, MAX_SIDEBAR_WIDTH as u16).min(display.size().cols / 2);
        if self.is_shown(display, config) { width } else { 0 }
    }

    pub fn toggle(&mut self, display: &Display, config: &Config) {
        self.shown = Some(!self.is_shown(display, config));
    }

    pub fn set_width(&mut self, cols: u16) {
        self.width = Some(cols);
    }

    /// Scrolls from where the list was last drawn, since drawing is what stops it at its end.
    pub fn scroll(&mut self, drawn: &Drawn, agents: isize) {
        self.scroll = drawn.sidebar_scroll.saturating_add_signed(agents);
    }

    pub fn why_unseen(&self) -> Option<&str> {
        self.why_unseen.as_deref()
    }

    pub(super) fn follow(&mut self, cx: &mut Context) {
        self.why_unseen = cx.why_agents_go_unseen();
    }
}

/// One row: a marker's column, then text on the left that gives way to text on the right.
#[derive(Default)]
struct Row {
    left: Line<'static>,
    right: Line<'static>,
}

impl Row {
    fn new(left: impl Into<Line<'static>>, right: impl Into<Line<'static>>) -> Self {
        Self { left: left.into(), right: right.into() }
    }
}

pub fn draw(scene: &Scene, canvas: &mut Canvas, area: Rect) {
    if area.is_empty() {
        return;
    }
    let (theme, edge) = (scene.theme, Rect { x: area.right() - 1, width: 1, ..area });
    let mut rest = Rect { width: area.width - 1, ..area };
    canvas.fill(rest, Style::new());
    canvas.tile(edge, "│", theme.border);
    canvas.on_click(edge, Target::SidebarEdge);

    draw_workspaces(scene, canvas, &mut rest);
    crate::approvals::draw_in_sidebar(scene, canvas, &mut rest);
    let agents = agents_by_urgency(scene.session);
    if scene.ui.welcome.is_shown() {
        draw_welcome(scene, canvas, &mut rest, agents.len());
    }
    let is_wanted = !attention::queue(scene.session, scene.ui.requests.waiting()).is_empty();
    let next =
        scene.ui.settings.keymap().way_to(Command::NextAgent).filter(|_| is_wanted).map(|keys| format!("{keys} next"));
    let heading =
        Row::new(Span::styled("AGENTS", theme.muted.bold()), Span::styled(next.unwrap_or_default(), theme.muted));
    put(scene, canvas, &mut rest, vec![Row::default(), heading], false, Target::command(Command::Agents));
    draw_ended(scene, canvas, &mut rest);
    if agents.is_empty() {
        let invitation = "None running. Start one in any pane, and its state shows here.";
        let words = wrap(scene.ui.sidebar.why_unseen().unwrap_or(invitation), rest.width - 2);
        let rows = words.into_iter().map(|line| Row::new(Span::styled(line, theme.muted), "")).collect();
        put(scene, canvas, &mut rest, rows, false, Target::Inert);
    }
    draw_agents(scene, canvas, rest, &agents);
}

fn draw_workspaces(scene: &Scene, canvas: &mut Canvas, rest: &mut Rect) {
    let (session, theme, all) = (scene.session, scene.theme, scene.session.workspaces());
    let shown = scene.arrangement.as_ref().map(|arrangement| arrangement.tab);
    let current = all.iter().position(|it| shown.is_some_and(|tab| it.tabs.contains(&tab))).unwrap_or(0);
    let room = usize::from(rest.height / 3).max(1);
    let first = (current + 1).saturating_sub(room);
    let count = if all.len() > room { format!("{} of {} ", current + 1, all.len()) } else { String::new() };
    let heading = Row::new(Span::styled("WORKSPACES", theme.muted.bold()), Span::styled(count + "«", theme.muted));
    let collapse = Rect { x: rest.right() - 3, width: 3, ..row(*rest, 0) };
    put(scene, canvas, rest, vec![heading], false, Target::command(Command::Tree));
    canvas.on_click(collapse, Target::command(Command::Sidebar));
    for (index, workspace) in all.iter().enumerate().skip(first).take(room) {
        let panes: Vec<_> =
            workspace.tabs.iter().filter_map(|&tab| session.tab(tab).ok()).flat_map(Tab::panes).collect();
        let state = roll_up(session, theme, &panes).unwrap_or_else(|| Span::styled("· ", theme.muted));
        let name =
            Span::styled(workspace.name.clone(), if index == current { Style::new().bold() } else { Style::new() });
        let tabs = if workspace.tabs.len() > 1 { format!("{} tabs", workspace.tabs.len()) } else { String::new() };
        let rows = vec![Row::new(vec![state, name], Span::styled(tabs, theme.muted))];
        put(scene, canvas, rest, rows, index == current, Target::Workspace(workspace.id));
    }
}

/// The welcome goes at the foot, and only if that leaves room for the agents.
fn draw_welcome(scene: &Scene, canvas: &mut Canvas, rest: &mut Rect, agents: usize) {
    let (theme, keymap) = (scene.theme, scene.ui.settings.keymap());
    let mut rows = vec![Row::new(Span::styled("Welcome to lockpane", Style::new().bold()), "")];
    for (command, what) in [(Command::Help, "every key"), (Command::Palette, "commands"), (Command::Detach, "detach")] {
        let line = |keys| vec![Span::styled(format!("{keys}  "), theme.accent), Span::styled(what, theme.muted)];
        rows.extend(keymap.way_to(command).map(|keys| Row::new(line(keys), "")));
    }
    rows.push(Row::default());
    let words = wrap("Plugins are sandboxed. See what the bundled ones may do:", rest.width - 2);
    rows.extend(words.into_iter().map(|line| Row::new(Span::styled(line, theme.muted), "")));
    rows.extend([Row::new(Span::styled("lockpane plugin list", theme.accent), ""), Row::default()]);
    if rows.len() + 2 + 4 * agents.max(1) <= rest.height.into() {
        canvas.drawn.has_welcomed = true;
        rest.height -= rows.len() as u16;
        let mut foot = Rect { y: rest.bottom(), height: rows.len() as u16, ..*rest };
        put(scene, canvas, &mut foot, rows, false, Target::command(Command::Help));
    }
}

/// An agent that crashes out of sight would otherwise just drop off the list.
fn draw_ended(scene: &Scene, canvas: &mut Canvas, rest: &mut Rect) {
    let ended = scene.session.panes().filter_map(|pane| Some((pane, pane.ended_agent()?)));
    for (pane, (name, code)) in ended.take(MAX_ENDED) {
        let style = if code == 0 { scene.theme.muted } else { scene.theme.error };
        let name = vec![Span::styled("■ ", style), pane.name.as_deref().unwrap_or(name).to_owned().into()];
        let rows = vec![Row::new(name, Span::styled(format!("exited {code}"), style))];
        put(scene, canvas, rest, rows, false, Target::go_to(pane.id));
    }
}

/// When the agents do not all fit, those who want nothing lose their details first.
fn draw_agents(scene: &Scene, canvas: &mut Canvas, mut rest: Rect, agents: &[(&Pane, &Agent)]) {
    let mut entries: Vec<Vec<Row>> =
        agents.iter().map(|(pane, agent)| agent_rows(scene, pane, agent, rest.width)).collect();
    let height = |entries: &[Vec<Row>]| entries.iter().map(Vec::len).sum::<usize>();
    let is_spaced = height(&entries) + entries.len() <= usize::from(rest.height) + 1;
    for (for_calm, for_urgent) in [(2, usize::MAX), (1, usize::MAX), (1, 3)] {
        if height(&entries) > rest.height.into() {
            let limits = agents.iter().map(|(_, agent)| if agent.state.is_blocked() { for_urgent } else { for_calm });
            entries.iter_mut().zip(limits).for_each(|(rows, limit)| rows.truncate(limit));
        }
    }
    let last_start = (0..entries.len()).find(|&start| height(&entries[start..]) <= rest.height.into());
    let first = scene.ui.sidebar.scroll.min(last_start.unwrap_or(0));
    canvas.drawn.sidebar_scroll = first;

    let focus = scene.session.focus(scene.ui.view);
    for (index, (rows, (pane, agent))) in entries.into_iter().zip(agents).enumerate().skip(first) {
        let to_come = agents.len() - index;
        if rows.len() + usize::from(to_come > 1) > rest.height.into() {
            let more = Row::new(Span::styled(format!("… {to_come} more"), scene.theme.muted), "");
            return put(scene, canvas, &mut rest, vec![more], false, Target::command(Command::Agents));
        }
        canvas.expire_at(scene.now + age(agent.since, scene.clock).1.max(AGE_SPACING));
        if agent.state == State::Working {
            let silence = pane.silent_for(scene.now);
            canvas.expire_at(scene.now + SILENCE.checked_sub(silence).unwrap_or(AGE_SPACING));
        }
        put(scene, canvas, &mut rest, rows, focus == Some(pane.id), Target::go_to(pane.id));
        if is_spaced {
            put(scene, canvas, &mut rest, vec![Row::default()], false, Target::Inert);
        }
    }
}

fn agent_rows(scene: &Scene, pane: &Pane, agent: &Agent, width: u16) -> Vec<Row> {
    let (theme, alert) = (scene.theme, pane.status.alert());
    // A turn in which something was refused has not simply gone well.
    let state =
        if alert.is_some() && agent.state == State::Done { theme.attention } else { theme.of_state(agent.state) };
    let name =
        vec![Span::styled(format!("{} ", glyph(agent.state)), state), Span::styled(pane.label(), Style::new().bold())];
    let gate = if pane.status.is_gated() { "gated" } else { "ungated" };
    let facts = format!("{gate} · {}", age(agent.since, scene.clock).0);
    let mut rows = vec![
        Row::new(name, Span::styled(agent.state.to_string(), state)),
        Row::new(
            Span::styled(format!("  {}", place_of(scene.session, pane)), theme.muted),
            Span::styled(facts, theme.muted),
        ),
    ];
    // Silence is to be expected of an agent that is not working.
    let warning = match pane.recent_liveness(scene.now) {
        Liveness::Stopped => Some("stopped by a signal".to_owned()),
        Liveness::Silent if agent.state == State::Working => {
            Some(format!("silent for {}", age(scene.clock - pane.silent_for(scene.now), scene.clock).0))
        }
        Liveness::Silent | Liveness::Active => None,
    };
    let unchecked = (!pane.status.is_gated()).then_some("tools not checked");
    let warnings = [unchecked, warning.as_deref(), alert].into_iter().flatten();
    rows.extend(warnings.map(|warning| Row::new(Span::styled(format!("  ! {warning}"), theme.attention), "")));
    if let Some(summary) = agent.summary.as_ref().filter(|summary| Some(summary.as_str()) != alert) {
        // What a blocked agent is asking is worth a second row.
        let mut lines = if agent.state.is_blocked() { wrap(summary, width - 4) } else { vec![summary.clone()] };
        let tail = lines.split_off(1).join(" ");
        lines.extend(Some(tail).filter(|tail| !tail.is_empty()));
        rows.extend(lines.into_iter().map(|line| Row::new(format!("  {line}"), "")));
    }
    let confined = bounds_in_front(pane).map(|it| if it.is_unattended { "  unattended" } else { "  confined" });
    let mut badges = Vec::from_iter(confined.map(|word| Span::styled(word, theme.muted)));
    for badge in pane.status.badges() {
        badges.push(Span::styled(if badges.is_empty() { " " } else { " ·" }, theme.muted));
        badges.extend(badge.iter().map(|(text, tone)| Span::styled(format!(" {text}"), theme.of_tone(*tone))));
    }
    if !badges.is_empty() {
        rows.push(Row::new(badges, ""));
    }
    rows
}

/// Draws rows at the top of `rest`, and takes them off it.
fn put(scene: &Scene, canvas: &mut Canvas, rest: &mut Rect, rows: Vec<Row>, is_current: bool, target: Target) {
    let area = Rect { height: rest.height.min(rows.len() as u16), ..*rest };
    (rest.y, rest.height) = (area.bottom(), rest.height - area.height);
    if is_current {
        canvas.fill(area, scene.theme.chosen.not_bold());
        canvas.tile(Rect { width: 1, ..area }, "▌", scene.theme.chosen.patch(scene.theme.accent));
    }
    canvas.on_click(area, target);
    for (index, Row { left, right }) in rows.into_iter().enumerate() {
        let mut line = Rect { x: area.x + 1, width: area.width - 2, ..row(area, index) };
        let gap = canvas.take_right(&mut line, right).width.min(1);
        canvas.text(Rect { width: line.width.saturating_sub(gap), ..line }, left);
    }
}
