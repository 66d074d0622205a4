//! The list in its overlay.

use lockpane_sdk::tui::ratatui::layout::{Constraint, Layout};
use lockpane_sdk::tui::ratatui::style::{Style, Stylize};
use lockpane_sdk::tui::ratatui::text::Line;
use lockpane_sdk::tui::ratatui::widgets::{Paragraph, Row, Table, TableState, Wrap};
use lockpane_sdk::ui::{self, Length, Overlay, Position};
use lockpane_sdk::{PaneId, Result, tui};

use crate::choice::{self, Choice, Source};

const SIZE: Overlay = Overlay { width: Length::Cells(64), height: Length::Cells(14) };

/// No folder has a longer name, and a paste could otherwise make matching slow.
const MAX_FILTER_CHARS: usize = 200;

pub struct Picker {
    terminal: tui::Terminal,
    choices: Vec<Choice>,
    layouts: Vec<String>,
    /// The layout that a folder opens with. Without one it gets a shell.
    pub layout: Option<String>,
    /// This is shown in place of the keys, until the next one.
    pub trouble: Option<String>,
    filter: String,
    matching: Vec<usize>,
    selected: usize,
}

pub enum Verdict {
    Stay,
    Close,
    Chosen(Choice),
}

impl Picker {
    pub fn open() -> Result<Self> {
        let terminal = tui::terminal(ui::open_pane("", Position::Overlay(SIZE))?)?;
        let (choices, layouts, layout, trouble, filter, matching, selected) = Default::default();
        Ok(Self { terminal, choices, layouts, layout, trouble, filter, matching, selected })
    }

    pub fn fill(&mut self, choices: Vec<Choice>, layouts: Vec<String>) {
        (self.choices, self.layouts) = (choices, layouts);
        self.set_filter(String::new());
    }

    pub fn pane(&self) -> PaneId {
        self.terminal.backend().pane()
    }

    pub fn press(&mut self, key: &str, text: Option<&str>) -> Verdict {
        let (count, mut filter) = (self.matching.len().max(1), self.filter.clone());
        self.trouble = None;
        match (key, self.matching.get(self.selected)) {
            ("Escape" | "C-c" | "C-g", _) => return Verdict::Close,
            ("Enter", Some(&place)) => return Verdict::Chosen(self.choices[place].clone()),
            ("Down" | "C-n" | "C-j", _) => self.selected = (self.selected + 1) % count,
            ("Up" | "C-p" | "C-k", _) => self.selected = (self.selected + count - 1) % count,
            ("Tab", _) => {
                let place = self.layouts.iter().position(|name| Some(name) == self.layout.as_ref());
                self.layout = self.layouts.get(place.map_or(0, |place| place + 1)).cloned();
            }
            ("BSpace" | "C-h", _) => drop(filter.pop()),
            ("C-u", _) => filter.clear(),
            _ => filter.extend(text.unwrap_or_default().chars().filter(|c| !c.is_control())),
        }
        if filter != self.filter {
            self.set_filter(filter.chars().take(MAX_FILTER_CHARS).collect());
        }
        Verdict::Stay
    }

    fn set_filter(&mut self, filter: String) {
        (self.matching, self.selected) = (choice::matching(&self.choices, &filter), 0);
        self.filter = filter;
    }

    pub fn draw(&mut self) -> Result {
        let keys = match self.layout.as_deref().or((!self.layouts.is_empty()).then_some("none")) {
            Some(layout) => format!("Enter opens · Tab layout: {layout} · Esc closes"),
            None => "Enter opens · Esc closes".into(),
        };
        let footer = self.trouble.clone().map_or(keys.dim(), Stylize::yellow);
        let drawn = self.terminal.draw(|frame| {
            let footer_rows = footer.width().div_ceil(frame.area().width.saturating_sub(8).max(1).into()).min(5) as u16;
            let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(footer_rows)];
            let [top, middle, bottom] = Layout::vertical(rows).areas(frame.area());
            let prompt = Line::from(format!("> {}", self.filter));
            frame.set_cursor_position(((prompt.width() as u16).min(top.width.saturating_sub(1)), 0));
            frame.render_widget(prompt, top);
            if self.matching.is_empty() {
                frame.render_widget("  Nothing matches".dim(), middle);
            }
            // Only the rows in view are made, since there may be thousands.
            let first = (self.selected + 1).saturating_sub(middle.height.into());
            let rows = self.matching.iter().skip(first).take(middle.height.into()).map(|&it| row(&self.choices[it]));
            let table = Table::new(rows, [Constraint::Fill(1), Constraint::Fill(1), Constraint::Length(4)]);
            let table = table.highlight_symbol("▸ ").row_highlight_style(Style::new().bold());
            let mut state = TableState::new().with_selected(self.selected.checked_sub(first));
            frame.render_stateful_widget(table, middle, &mut state);
            frame.render_widget(Paragraph::new(footer).wrap(Wrap { trim: true }), bottom);
        });
        drawn.map(drop)
    }
}

fn row(choice: &Choice) -> Row<'_> {
    let detail = match &choice.source {
        Some(Source::Folder(path)) => path.rsplit_once('/').map_or("", |(root, _)| root),
        Some(Source::Layout(_)) => "layout",
        None => "workspace",
    };
    Row::new([choice.name.as_str().into(), detail.dim(), if choice.open_as.is_some() { "open" } else { "" }.green()])
}
