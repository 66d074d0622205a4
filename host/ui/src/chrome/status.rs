//! The status line: the session or mode, the tabs, and whatever most needs saying. Also a narrow client's header.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::agents::{agents_by_urgency, glyph, roll_up};
use super::segments::Segments;
use super::{Canvas, Scene, Target};
use crate::copy::Viewport;
use crate::display::Theme;
use crate::input::Mode;
use lockpane_base::text::label;
use lockpane_session::{State, Tab};
use lockpane_system::config::{Action, Command, CopyCommand};

const MAX_TAB_CHARS: usize = 20;
const MAX_SESSION_CHARS: usize = 16;

/// Something to say, in several wordings, longest first.
struct StatusMessage {
    wordings: Vec<Line<'static>>,
    /// An urgent message takes room from the tabs.
    is_urgent: bool,
    target: Target,
}

pub fn draw(scene: &Scene, canvas: &mut Canvas, area: Rect) {
    let Some(mut area) = crate::approvals::draw_over_status(scene, canvas, area) else { return };
    let (ui, session, theme) = (scene.ui, scene.session, scene.theme);
    let Some(tab) = scene.arrangement.as_ref().and_then(|shown| session.tab(shown.tab).ok()) else { return };
    let viewport = session.focus(ui.view).and_then(|pane| ui.viewports.get(pane)).filter(|it| !it.is_live());
    let is_quiet = ui.keyboard.mode() == Mode::Normal && viewport.is_none() && ui.alerts.current_flash().is_none();
    let is_quiet = is_quiet && scene.covered().is_none();
    if ui.welcome.is_shown() && ui.display.is_narrow() && is_quiet && session.problems().all().next().is_none() {
        // There is no room for the tabs as well, and the header offers a way to reach them.
        canvas.on_click(area, Target::command(Command::Help));
        let wording = welcome(scene).into_iter().find(|wording| wording.width() <= area.width.into());
        canvas.text(area, wording.unwrap_or_default());
        return;
    }
    draw_modes(scene, canvas, &mut area, tab, viewport);

    if let Some((viewport, (field, forward))) = viewport.and_then(|it| Some((it, it.search_field()?))) {
        canvas.take_left(&mut area, Span::styled(if forward { " search down /" } else { " search up ?" }, theme.muted));
        canvas.take_right(&mut area, Span::styled(format!(" {} ", viewport.search_note()), theme.attention));
        return field.draw(canvas, area);
    }
    let tabs = tab_labels(scene, tab);
    let current = tabs.iter().find(|(other, _)| other.id == tab.id).map_or(0, |(_, label)| label.width());
    let all: usize = tabs.iter().map(|(_, label)| label.width()).sum();
    let counts = if scene.has_sidebar || ui.display.is_narrow() { Vec::new() } else { counts(scene) };

    let message = message(scene, viewport, canvas.drawn.has_welcomed);
    let longest = |wordings: &[Line]| wordings.first().map_or(0, Line::width);
    let for_host = all + longest(&counts) + longest(&message.wordings);
    let segments = Segments::fit(scene, usize::from(area.width).saturating_sub(for_host));
    segments.draw_right(canvas, &mut area);
    let for_counts = if message.is_urgent { counts.last() } else { counts.first() }.map_or(0, Line::width);
    let for_tabs = if message.is_urgent { current.min(usize::from(area.width) / 4) } else { all };
    let room = usize::from(area.width).saturating_sub(for_tabs + for_counts);
    let shortest = message.wordings.last().filter(|_| message.is_urgent).cloned();
    if let Some(wording) = message.wordings.into_iter().find(|wording| wording.width() <= room).or(shortest) {
        let mut part = Rect { x: area.right() - room as u16, width: room as u16, ..area };
        let taken = canvas.take_right(&mut part, wording);
        canvas.on_click(taken, message.target);
        area.width -= room as u16 - part.width;
    }
    let room = usize::from(area.width).saturating_sub(all.min(usize::from(area.width) / 2).max(current));
    if let Some(counts) = counts.into_iter().find(|counts| counts.width() <= room) {
        let taken = canvas.take_right(&mut area, counts);
        canvas.on_click(taken, Target::command(Command::Agents));
    }
    draw_tabs(scene, canvas, &mut area, tab, tabs);
    segments.draw_left(canvas, &mut area);
}

/// On a narrow client this replaces the sidebar and the panes' headers. It names the pane and counts the agents.
pub fn draw_header(scene: &Scene, canvas: &mut Canvas, mut area: Rect) {
    let (session, theme) = (scene.session, scene.theme);
    let Some(pane) = session.focus(scene.ui.view).and_then(|pane| session.pane(pane).ok()) else { return };
    let Ok(tab) = session.tab(pane.tab) else { return };
    canvas.on_click(area, Target::command(Command::Tree));
    if let Some(counts) = counts(scene).into_iter().find(|counts| counts.width() + 16 <= area.width.into()) {
        let taken = canvas.take_right(&mut area, counts);
        canvas.on_click(taken, Target::command(Command::Agents));
    }
    canvas.take_left(&mut area, Span::styled(" ≡ ", Theme::chip(theme.accent)));
    let panes = tab.tiled();
    if let Some(index) = panes.iter().position(|&other| other == pane.id).filter(|_| panes.len() > 1) {
        let taken =
            canvas.take_left(&mut area, Span::styled(format!(" {}/{} ›", index + 1, panes.len()), theme.accent));
        canvas.on_click(taken, Target::command(Command::NextPane));
    }
    let workspace = session.workspace(tab.workspace).map_or("", |workspace| &workspace.name);
    let name = Span::styled(format!(" {}", pane.label()), Style::new().bold());
    canvas.text(area, vec![name, Span::styled(format!(" · {workspace}"), theme.muted)]);
}

fn draw_modes(scene: &Scene, canvas: &mut Canvas, area: &mut Rect, tab: &Tab, viewport: Option<&Viewport>) {
    let (ui, theme) = (scene.ui, scene.theme);
    let name = label(scene.session.name(), MAX_SESSION_CHARS);
    let (mode, style, command) = match (ui.keyboard.mode(), viewport) {
        (Mode::Prefix { .. }, _) => ("PREFIX", theme.attention, Command::Help),
        (Mode::Locked, _) => ("LOCKED", theme.attention, Command::Lock),
        (_, Some(viewport)) if viewport.cursor().is_none() => ("SCROLL", theme.success, Command::CopyMode),
        (_, Some(viewport)) if viewport.selection().is_some() => ("SELECT", theme.success, Command::Help),
        (_, Some(_)) => ("COPY", theme.success, Command::Help),
        _ => (name.as_str(), theme.accent, Command::Sessions),
    };
    let chips = [
        // The mode is as wide as the session's name, so that the tabs do not jump at every prefix.
        (true, format!("{mode:^width$}", width = name.chars().count().max("PREFIX".len())), style, command),
        (ui.read_only, "READ-ONLY".into(), theme.muted, Command::Help),
        (tab.synchronized, "SYNC".into(), theme.error, Command::Synchronize),
        (tab.zoomed.is_some(), "ZOOM".into(), theme.muted, Command::Zoom),
    ];
    for (_, word, style, command) in chips.into_iter().filter(|&(shows, ..)| shows) {
        let taken = canvas.take_left(area, Span::styled(format!(" {word} "), Theme::chip(style)));
        canvas.on_click(taken, Target::command(command));
    }
    // A cover has no border to say whose it is, and could otherwise pass for the pane under it.
    let cover = scene.covered().and_then(|_| scene.session.pane(scene.session.focus(ui.view)?).ok()?.panel_of());
    if let Some(plugin) = cover {
        let taken = canvas.take_left(area, Span::styled(format!(" plugin {plugin} "), Theme::chip(theme.attention)));
        canvas.on_click(taken, Target::command(Command::ClosePane));
    }
    let workspace = scene.session.workspace(tab.workspace).ok().filter(|_| scene.session.workspaces().len() > 1);
    if let Some(workspace) = workspace.filter(|_| !scene.has_sidebar && !ui.display.is_narrow()) {
        let name = format!(" {} ›", label(&workspace.name, MAX_SESSION_CHARS));
        let taken = canvas.take_left(area, Span::styled(name, theme.muted));
        canvas.on_click(taken, Target::command(Command::Tree));
    }
}

fn tab_labels<'a>(scene: &Scene<'a>, current: &Tab) -> Vec<(&'a Tab, Line<'static>)> {
    let (session, theme) = (scene.session, scene.theme);
    let tabs = session.tabs().filter(|tab| tab.workspace == current.workspace).zip(1..);
    let labels = tabs.map(|(tab, number)| {
        let name = label(&session.tab_label(scene.ui.view, tab), MAX_TAB_CHARS);
        let (marker, style) = if tab.id == current.id { ("▸", Style::new().bold()) } else { (" ", theme.muted) };
        let words =
            [Span::styled(format!(" {marker}"), theme.accent), Span::styled(format!("{number} {name} "), style)];
        // A pane that is alone in its tab has no header to show these.
        let alone = if let [pane] = tab.tiled()[..] { session.pane(pane).ok() } else { None };
        let badges = alone.and_then(|pane| super::panes::badges_of(pane, MAX_TAB_CHARS));
        let badges = badges.map(|badges| Span::styled(format!("[{badges}] "), theme.muted));
        (tab, words.into_iter().chain(badges).chain(roll_up(session, theme, &tab.panes())).collect())
    });
    labels.collect()
}

/// Draws as many tabs as fit around the current one.
fn draw_tabs(scene: &Scene, canvas: &mut Canvas, area: &mut Rect, current: &Tab, tabs: Vec<(&Tab, Line)>) {
    const FOR_ARROWS: usize = 8;
    let width = |tabs: &[(&Tab, Line)]| tabs.iter().map(|(_, label)| label.width()).sum::<usize>();
    let index = tabs.iter().position(|(tab, _)| tab.id == current.id).unwrap_or(0);
    let room = usize::from(area.width).saturating_sub(if width(&tabs) > area.width.into() { FOR_ARROWS } else { 0 });
    let first = (0..index).rev().take_while(|&first| width(&tabs[first..=index]) <= room).last().unwrap_or(index);
    let last = (index..tabs.len()).take_while(|&last| width(&tabs[first..=last]) <= room).last().unwrap_or(index);
    let arrow = |canvas: &mut Canvas, area: &mut Rect, text: String| {
        let taken = canvas.take_left(area, Span::styled(text, scene.theme.muted));
        canvas.on_click(taken, Target::command(Command::Tree));
    };
    if first > 0 && width(&tabs[index..=index]) <= room {
        arrow(canvas, area, format!(" ‹{first}"));
    }
    for (tab, label) in &tabs[first..=last] {
        let taken = canvas.take_left(area, label.clone());
        canvas.on_click(taken, Target::Tab(tab.id));
    }
    if last + 1 < tabs.len() {
        arrow(canvas, area, format!(" {}›", tabs.len() - last - 1));
    }
}

/// Counts the agents in each state. The first wording spells everything out, and each later one says less about all but
/// the most urgent.
fn counts(scene: &Scene) -> Vec<Line<'static>> {
    let mut states: Vec<State> = agents_by_urgency(scene.session).iter().map(|(_, agent)| agent.state).collect();
    states.sort();
    let groups: Vec<&[State]> = states.chunk_by(|a, b| a == b).collect();
    let wording = |(worded, listed): (usize, usize)| {
        let spans = groups.iter().take(listed).enumerate().map(|(index, group)| {
            let word = if index < worded { format!(" {}", group[0]) } else { String::new() };
            Span::styled(format!(" {} {}{word} ", glyph(group[0]), group.len()), scene.theme.of_state(group[0]))
        });
        spans.collect()
    };
    if groups.is_empty() {
        Vec::new()
    } else {
        [(usize::MAX, usize::MAX), (1, usize::MAX), (1, 1), (0, 1)].map(wording).into()
    }
}

fn message(scene: &Scene, viewport: Option<&Viewport>, has_welcomed: bool) -> StatusMessage {
    let (ui, theme, keymap) = (scene.ui, scene.theme, scene.ui.settings.keymap());
    let urgent = |wordings, command| StatusMessage { wordings, is_urgent: true, target: Target::command(command) };
    let calm = |wordings| StatusMessage { wordings, is_urgent: false, target: Target::command(Command::Help) };
    let plain = |text: String, style| vec![Line::from(Span::styled(format!(" {text} "), style))];
    let after_prefix = |command| keymap.prefixed.keys_for(&Action::Command(command)).next().map(|key| key.to_string());

    if let Some(flash) = ui.alerts.current_flash().filter(|_| !matches!(ui.keyboard.mode(), Mode::Prefix { .. })) {
        let (mark, style) = if flash.is_error { ("✗ ", theme.error) } else { ("", Style::new()) };
        return urgent(plain(format!("{mark}{}", scene.shorten(&flash.text)), style), Command::Messages);
    }
    if ui.keyboard.mode() == Mode::Locked {
        return urgent(hints(theme, "", [(Some(keymap.unlock.to_string()), "unlock")]), Command::Lock);
    }
    if matches!(ui.keyboard.mode(), Mode::Prefix { .. }) && ui.settings.config().ui.hints {
        use Command::*;
        let listed = [(Help, "help"), (NewTab, "tab"), (SplitRight, "split"), (Zoom, "zoom"), (Find, "find")];
        let listed = listed.into_iter().chain([(NextAgent, "agent"), (CopyMode, "copy"), (Detach, "detach")]);
        return calm(hints(theme, "", listed.map(|(command, what)| (after_prefix(command), what))));
    }
    if let Some(viewport) = viewport {
        use CopyCommand::*;
        let ((back, all), key) =
            (viewport.position(), |it| keymap.copy.keys_for(&it).next().map(|key| key.to_string()));
        let listed = match viewport.cursor() {
            Some(_) => [(Leave, "leave"), (Select, "select"), (Copy, "copy"), (SearchBackward, "search")]
                .map(|(command, what)| (key(command), what))
                .to_vec(),
            _ => vec![(Some("Esc".into()), "back"), (keymap.way_to(Command::CopyMode), "copy mode")],
        };
        return urgent(hints(theme, format!("{} ↑{back}/{all}", viewport.search_note()).trim(), listed), Command::Help);
    }
    let indicator = scene.session.focus(ui.view).and_then(|pane| crate::card::indicator(scene, pane));
    let problems: Vec<&str> = scene.session.problems().all().collect();
    if let Some(first) = problems.first() {
        let more = if problems.len() > 1 { format!("1 of {}: ", problems.len()) } else { String::new() };
        // A plugin must not be able to hide a problem, so its indicator gets only its fewest words.
        let mut line = indicator.and_then(|(mut wordings, _)| wordings.pop()).unwrap_or_default();
        line.push_span(Span::styled(format!(" ! {more}{} ", scene.shorten(first)), theme.attention));
        return urgent(vec![line], Command::Messages);
    }
    if let Some((wordings, target)) = indicator {
        return StatusMessage { wordings, is_urgent: true, target };
    }
    if ui.welcome.is_shown() && !has_welcomed {
        return calm(welcome(scene));
    }
    let listed = [(keymap.way_to(Command::Help), "help"), (keymap.way_to(Command::Palette), "commands")];
    calm(if ui.settings.config().ui.hints { hints(theme, "", listed) } else { Vec::new() })
}

fn welcome(scene: &Scene) -> Vec<Line<'static>> {
    let help = || (scene.ui.settings.keymap().way_to(Command::Help), "help");
    let whole = |lead, what| hints(scene.theme, lead, [help(), (Some("lockpane plugin list".into()), what)]).remove(0);
    let wordings = [whole("Welcome!", "what plugins may do"), whole("Welcome!", ""), whole("", "")];
    wordings.into_iter().chain(hints(scene.theme, "", [help()])).collect()
}

/// Keys and what they do, after a few words. Each wording leaves off one more from the end.
fn hints(
    theme: &Theme,
    lead: &str,
    listed: impl IntoIterator<Item = (Option<String>, &'static str)>,
) -> Vec<Line<'static>> {
    let mut line = Line::from(if lead.is_empty() { String::new() } else { format!(" {lead} ") });
    let mut wordings: Vec<Line> = (!lead.is_empty()).then(|| line.clone()).into_iter().collect();
    for (keys, what) in listed.into_iter().filter_map(|(keys, what)| Some((keys?, what))) {
        line.push_span(Span::styled(format!(" {keys} "), theme.accent));
        line.push_span(Span::styled(if what.is_empty() { String::new() } else { format!("{what} ") }, theme.muted));
        wordings.insert(0, line.clone());
    }
    wordings
}

impl Scene<'_> {
    /// Leaves the config folder out of a message, so that the line and the cause fit.
    fn shorten(&self, message: &str) -> String {
        message.replace(&format!("{}/", self.session.paths().config.display()), "")
    }
}
