//! The list in a floating pane: type to search, and Enter to go there.

use std::collections::BTreeSet;
use std::rc::Rc;

use lockpane_sdk::tui::ratatui::prelude::*;
use lockpane_sdk::tui::ratatui::widgets::{Paragraph, Wrap};
use lockpane_sdk::{Caller, Error, PaneId, Result, tui, ui};
use lockpane_transcripts::one_line;

use crate::listing::{Row, words_for_none};

const MAX_QUERY_CHARS: usize = 200;

/// A shorter list takes no time to make.
const ALWAYS_REFILLED_ROWS: usize = 1000;

/// The query, a gap, and two rows about the chosen one above the keys.
const FRAME_ROWS: u16 = 5;

pub enum Choice {
    Close,
    Take(Box<Row>, Rc<Caller>),
}

pub struct Picker {
    pub pane: PaneId,
    terminal: tui::Terminal,
    person: Rc<Caller>,
    view: View,
}

#[derive(Default)]
struct View {
    rows: Vec<Rc<Row>>,
    /// Those that match the query.
    matching: Vec<Rc<Row>>,
    is_complete: bool,
    query: String,
    /// Among those that match.
    chosen: usize,
    top: usize,
    page: usize,
    /// A second Enter would resume it twice.
    is_opening: bool,
    trouble: Option<String>,
}

impl Picker {
    pub fn open(person: Caller) -> Result<Self> {
        let pane = ui::open_pane("", ui::Position::Floating)?;
        Ok(Self { pane, terminal: tui::terminal(pane)?, person: Rc::new(person), view: View::default() })
    }

    /// Whether a scan that has found this many has enough that is new to be worth making the list again.
    pub fn lags(&self, found: usize) -> bool {
        found >= self.view.rows.len() + self.view.rows.len() / 2 || found < ALWAYS_REFILLED_ROWS
    }

    pub fn fill(&mut self, rows: &[Rc<Row>], troubles: &BTreeSet<String>, is_complete: bool) -> Result {
        let view = &mut self.view;
        let chosen = view.matching.get(view.chosen).filter(|_| view.chosen > 0).cloned();
        (view.rows, view.is_complete, view.trouble) = (rows.into(), is_complete, troubles.first().cloned());
        view.search();
        view.chosen = chosen.and_then(|old| view.matching.iter().position(|row| row.is_same(&old))).unwrap_or(0);
        self.draw()
    }

    pub fn refuse(&mut self, error: &Error) -> Result {
        (self.view.is_opening, self.view.trouble) = (false, Some(error.to_string()));
        self.draw()
    }

    pub fn press(&mut self, key: &str, text: Option<&str>) -> Result<Option<Choice>> {
        let (view, mut choice) = (&mut self.view, None);
        let query = view.query.clone();
        view.trouble = None;
        match key {
            "Escape" | "C-c" | "C-g" => return Ok(Some(Choice::Close)),
            _ if view.is_opening => {}
            "Enter" => {
                choice =
                    view.matching.get(view.chosen).map(|row| Choice::Take(Row::clone(row).into(), self.person.clone()));
                view.is_opening = choice.is_some();
            }
            "Down" | "C-n" | "Tab" => view.chosen += 1,
            "Up" | "C-p" | "BTab" => view.chosen = view.chosen.saturating_sub(1),
            "PageDown" => view.chosen += view.page,
            "PageUp" => view.chosen = view.chosen.saturating_sub(view.page),
            "BSpace" => drop(view.query.pop()),
            "C-u" => view.query.clear(),
            "C-w" => view.query.truncate(query.trim_end().rfind(' ').map_or(0, |space| space + 1)),
            _ => {
                let typed = text.unwrap_or_default().chars().map(|c| if c.is_control() { ' ' } else { c });
                view.query = query.chars().chain(typed).take(MAX_QUERY_CHARS).collect();
            }
        }
        if view.query != query {
            view.search();
        }
        view.chosen = view.chosen.min(view.matching.len().saturating_sub(1));
        self.draw().map(|()| choice)
    }

    pub fn draw(&mut self) -> Result {
        self.terminal.draw(|frame| self.view.draw(frame)).map(drop)
    }
}

impl View {
    fn search(&mut self) {
        self.matching = self.rows.iter().filter(|row| row.matches(&self.query)).cloned().collect();
        self.chosen = 0;
    }

    fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area().inner(Margin::new(1, 0));
        self.page = area.height.saturating_sub(FRAME_ROWS).max(1).into();
        self.top = self.top.clamp((self.chosen + 1).saturating_sub(self.page), self.chosen);
        let [search, _, list, about, keys] =
            Layout::vertical([1, 1, self.page as u16, 2, 1].map(Constraint::Length)).areas(area);
        let matching = &self.matching;

        let count = format!("{} of {}{}", matching.len(), self.rows.len(), if self.is_complete { "" } else { "…" });
        let typed = Line::from_iter(["Search: ".bold(), self.query.as_str().into()]);
        frame.set_cursor_position(((search.x + typed.width() as u16).min(search.right()), search.y));
        frame.render_widget(Line::from(count.dim()).right_aligned(), search);
        frame.render_widget(typed, search);

        for ((index, row), area) in matching.iter().enumerate().skip(self.top).zip(list.rows()) {
            draw_row(frame, area, row, index == self.chosen);
        }
        if matching.is_empty() && self.is_complete {
            let none = words_for_none(self.trouble.is_some());
            frame.render_widget(if self.rows.is_empty() { none } else { "Nothing matches." }.dim(), list);
        }

        let chosen = matching.get(self.chosen);
        let words = match (&self.trouble, chosen) {
            (Some(trouble), _) => format!("✗ {}", one_line(trouble).unwrap_or_default()).bold(),
            (None, Some(row)) => {
                let confined = if row.confined { " (confined)" } else { "" };
                format!("{}{confined}  {}", row.folder(), one_line(&row.flags.join(" ")).unwrap_or_default()).dim()
            }
            (None, None) => "".into(),
        };
        frame.render_widget(Paragraph::new(words).wrap(Wrap { trim: true }), about);
        let enter = match chosen.map(|row| row.pane) {
            _ if self.is_opening => "Opening…  ",
            Some(Some(_)) => "Enter go there  ↑↓ choose  ",
            Some(None) => "Enter resume  ↑↓ choose  ",
            None => "",
        };
        frame.render_widget(format!("{enter}Esc close").dim(), keys);
    }
}

fn draw_row(frame: &mut Frame, area: Rect, row: &Row, is_chosen: bool) {
    let widths =
        [Constraint::Length(10), Constraint::Fill(1), Constraint::Length(area.width / 5), Constraint::Length(14)];
    let [agent, title, folder, when] = Layout::horizontal(widths).spacing(1).areas(area);
    let name = format!("{} {}", if is_chosen { "▌" } else { " " }, row.agent);
    let (path, age) = (row.folder(), Span::from(row.when()));
    frame.render_widget(name, agent);
    frame.render_widget(row.label(), title);
    frame.render_widget(path.rsplit('/').next().unwrap_or_default().dim(), folder);
    frame.render_widget(Line::from(if row.pane.is_some() { age.green() } else { age.dim() }).right_aligned(), when);
    if is_chosen {
        frame.buffer_mut().set_style(area, Style::new().bold().reversed());
    }
}
