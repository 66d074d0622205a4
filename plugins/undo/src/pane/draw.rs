//! Draws the timeline. The text in a [`View`]'s rows, files and lines is safe to draw already.

use lockpane_sdk::text::plain;
use lockpane_sdk::tui::ratatui::prelude::*;
use lockpane_sdk::tui::ratatui::widgets::{Block, Borders, Paragraph, Wrap};

use super::{Row, View};
use crate::words::ago;

const KEYS: &str = "j/k row  n/p file  Space/b scroll  u undo row  f undo file  U redo  q close";

/// Narrower than this, the diff goes under the list.
const WIDTH_FOR_COLUMNS: u16 = 100;

/// This many of a row's files are listed above the diff.
const MAX_FILE_ROWS: usize = 6;

pub(super) fn draw(frame: &mut Frame, view: &mut View) {
    let message = Line::from(plain(&view.message));
    let said_rows = message.width().div_ceil(frame.area().width.max(1).into()).min(3) as u16;
    let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(said_rows), Constraint::Length(1)];
    let [top, body, said, keys] = Layout::vertical(heights).areas(frame.area());
    frame.render_widget(Paragraph::new(plain(&view.heading)).reversed(), top);
    frame.render_widget(Paragraph::new(message).wrap(Wrap { trim: false }).bold(), said);
    if view.question.is_some() {
        frame.render_widget("Go ahead?  y yes  Space/b scroll  any other key no".bold(), keys);
        return draw_lines(frame, body, view);
    }
    frame.render_widget(KEYS.dim(), keys);
    if view.rows.is_empty() {
        return frame.render_widget(" It has changed nothing yet; `r` looks again.", body);
    }
    let ([list, detail], border) = match body.width < WIDTH_FOR_COLUMNS {
        true => {
            let height = (view.rows.len() as u16).saturating_add(1).min(body.height / 3 + 1);
            (Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(body), Borders::BOTTOM)
        }
        false => (Layout::horizontal([Constraint::Percentage(40), Constraint::Fill(1)]).areas(body), Borders::RIGHT),
    };
    let list = bordered(frame, list, border);
    let first = (view.row + 1).saturating_sub(list.height.into());
    for ((index, row), area) in view.rows.iter().enumerate().skip(first).zip(list.rows()) {
        draw_row(frame, area, row, index == view.row);
    }
    let height = Constraint::Length(view.files.len().min(MAX_FILE_ROWS) as u16 + 1);
    let [files, diff] = Layout::vertical([height, Constraint::Fill(1)]).areas(detail);
    let files = bordered(frame, files, Borders::BOTTOM);
    let first = (view.file + 1).saturating_sub(files.height.into());
    for ((index, name), area) in view.files.iter().enumerate().skip(first).zip(files.rows()) {
        let chosen = || format!("▌{name}  ({} of {})", index + 1, view.files.len()).bold();
        frame.render_widget(if index == view.file { chosen() } else { format!(" {name}").into() }, area);
    }
    draw_lines(frame, diff, view);
}

/// Returns the area inside the border.
fn bordered(frame: &mut Frame, area: Rect, border: Borders) -> Rect {
    let block = Block::new().borders(border).border_style(Style::new().dim());
    frame.render_widget(&block, area);
    block.inner(area)
}

fn draw_row(frame: &mut Frame, area: Rect, row: &Row, is_chosen: bool) {
    let marks = [(row.is_shared, " shared"), (row.is_undone, " undone")];
    let mut aside: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    aside.extend(row.turn.map(|_| format!(" {}", ago(row.at))));
    let [text, right] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(aside.len() as u16)]).areas(area);
    let start = row.turn.map_or("  ".into(), |number| format!("Turn {number}  "));
    let line = Line::from_iter([Span::from(if is_chosen { "▌" } else { " " }), start.bold(), row.text.as_str().into()]);
    frame.render_widget(if is_chosen { line.reversed() } else { line }, text);
    frame.render_widget(aside.dim(), right);
}

fn draw_lines(frame: &mut Frame, area: Rect, view: &mut View) {
    view.page = usize::from(area.height.max(1));
    view.top = view.top.min(view.lines.len().saturating_sub(view.page));
    let styled = view.lines.iter().skip(view.top).take(view.page).map(|line| match line.chars().next() {
        _ if view.question.is_some() => Line::from(line.as_str()),
        Some('+') => line.as_str().green().into(),
        Some('-') => line.as_str().red().into(),
        Some(' ') => line.as_str().into(),
        _ => line.as_str().cyan().into(),
    });
    let text = Paragraph::new(styled.collect::<Vec<_>>());
    // A plan's reasons must be read to their ends, while a diff's lines are better kept one to a row.
    frame.render_widget(if view.question.is_some() { text.wrap(Wrap { trim: false }) } else { text }, area);
}
