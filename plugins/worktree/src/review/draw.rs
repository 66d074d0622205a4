//! Draws the review pane. Everything from the repository passes through `plain` on its way here.

use lockpane_sdk::tui::ratatui::prelude::*;
use lockpane_sdk::tui::ratatui::widgets::{Block, Borders, Paragraph, Wrap};

use super::patch::{Kind, plain};
use super::{Mode, Purpose, View};
use crate::changes::Changes;
use crate::names::counted;

const KEYS: &str = "j/k line  n/p file  c comment  C commit  m merge  P pull request  r reload  q close";

/// Narrower than this, the list of files would leave no room for the diff.
const WIDTH_FOR_LIST: u16 = 70;

/// A failed hook can say a great deal.
const MAX_MESSAGE_ROWS: usize = 8;

pub(super) fn draw(frame: &mut Frame, view: &mut View) {
    let width = usize::from(frame.area().width.max(1));
    let message: Vec<Line> = view.message.lines().map(|line| plain(line).into()).collect();
    let rows = message.iter().map(|line| line.width().div_ceil(width).max(1)).sum::<usize>().min(MAX_MESSAGE_ROWS);
    let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(rows as u16), Constraint::Length(1)];
    let [top, body, said, bottom] = Layout::vertical(heights).areas(frame.area());
    let list_width = if body.width < WIDTH_FOR_LIST { 0 } else { (body.width / 4).min(44) };
    let [list, diff] = Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)]).areas(body);

    frame.render_widget(Paragraph::new(heading(view)).reversed(), top);
    draw_files(frame, list, view);
    draw_patch(frame, diff, view);
    frame.render_widget(Paragraph::new(message).wrap(Wrap { trim: false }).bold(), said);
    match &view.mode {
        Mode::Reading => frame.render_widget(KEYS.dim(), bottom),
        Mode::Confirming(..) => frame.render_widget("y yes  any other key no".dim(), bottom),
        Mode::Writing(purpose) => {
            let label = if *purpose == Purpose::Comment { "Comment: " } else { "Commit message: " };
            let line = Line::from_iter([label.bold(), plain(view.draft(*purpose)).into()]);
            let (end, last) = (line.width() as u16, bottom.width.saturating_sub(1));
            frame.render_widget(Paragraph::new(line).scroll((0, end.saturating_sub(last))), bottom);
            frame.set_cursor_position((end.min(last), bottom.y));
        }
    }
}

fn heading(view: &View) -> String {
    let (changes, tree) = (&view.changes, &view.tree);
    let parts = [
        format!(" {} → {}", tree.branch, tree.base),
        match view.trouble {
            Some(_) => "! git failed".into(),
            None => format!("{} {}", counted(changes.files.len(), "file"), changes.lines()),
        },
        if changes.uncounted > 0 { format!("{} more not shown", changes.uncounted) } else { String::new() },
        Some(changes.uncommitted)
            .filter(|&count| count > 0)
            .map_or(String::new(), |count| format!("{count} uncommitted")),
        crate::forge::last_known(tree).in_brief(),
    ];
    plain(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · "))
}

fn draw_files(frame: &mut Frame, area: Rect, view: &View) {
    let block = Block::new().borders(Borders::RIGHT).border_style(Style::new().dim());
    let inner = block.inner(area);
    frame.render_widget(block, area);
    let first = (view.file + 1).saturating_sub(inner.height.into());
    for ((index, file), row) in view.changes.files.iter().enumerate().skip(first).zip(inner.rows()) {
        let lines = file.lines();
        let [name, counts] =
            Layout::horizontal([Constraint::Fill(1), Constraint::Length(lines.len() as u16)]).spacing(1).areas(row);
        let mark = if index == view.file { "▌" } else { " " };
        let path = Line::from(format!("{mark}{}", plain(&file.path)));
        // The end of a path says more than its start.
        let path = if path.width() > name.width.into() { path.right_aligned() } else { path };
        frame.render_widget(if index == view.file { path.bold() } else { path }, name);
        frame.render_widget(lines.dim(), counts);
    }
}

fn draw_patch(frame: &mut Frame, area: Rect, view: &mut View) {
    let [title, area] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
    let Changes { files, uncounted, uncommitted, .. } = &view.changes;
    let place = match files.get(view.file) {
        Some(file) => format!(" {} ({} of {})", file.path, view.file + 1, files.len()),
        None if view.trouble.is_some() => " The changes cannot be read; `r` tries again".into(),
        None if uncounted + uncommitted > 0 => " What has changed cannot be shown here; see `git status`".into(),
        None => format!(" Nothing has changed since {}", view.tree.base),
    };
    frame.render_widget(plain(&place).bold(), title);
    view.page = usize::from(area.height.max(1));
    view.top = view.top.clamp((view.line + 1).saturating_sub(view.page), view.line);
    for ((index, line), row) in view.lines.iter().enumerate().skip(view.top).zip(area.rows()) {
        let [gutter, text] = Layout::horizontal([Constraint::Length(7), Constraint::Fill(1)]).areas(row);
        let number = line.number.map(|number| number.to_string()).unwrap_or_default();
        let number = if index == view.line { format!("▶{number:>5} ").bold() } else { format!("{number:>6} ").dim() };
        let style = match line.kind {
            Kind::Note => Style::new().cyan(),
            Kind::Context => Style::new(),
            Kind::Added => Style::new().green(),
            Kind::Removed => Style::new().red(),
        };
        frame.render_widget(number, gutter);
        frame.render_widget(Paragraph::new(line.text.as_str()).style(style).scroll((0, view.left)), text);
        if Span::raw(&line.text).width() > usize::from(view.left + text.width) {
            frame.render_widget(Line::from("›".reversed()).right_aligned(), text);
        }
    }
}
