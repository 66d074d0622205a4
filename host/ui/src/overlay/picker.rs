//! A list to choose from, narrowed by fuzzy matching: the palette, the help, the finder and the switchers.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::{Line, Span};

use super::{Field, Outcome, Overlay, is_cancel};
use crate::actions::Handler;
use crate::chrome::{Canvas, ListView, Scene, below, centered, ellipsize, row, wrap};
use crate::display::Theme;
use lockpane_term::input::{Key, MouseKind};
use lockpane_term::text_width;

const WIDTH: usize = 84;
const MAX_ROWS: usize = 24;

/// These rows hold the borders, the query and the line under it.
const FRAME_ROWS: usize = 4;

/// One row of a picker or a menu. All of its text must be safe to draw.
#[derive(Default)]
pub struct Item {
    pub label: Line<'static>,
    /// This is drawn after the label, in a muted style.
    pub detail: String,
    /// This is drawn at the right. For an action, it lists the keys.
    pub aside: Line<'static>,
    /// This is `None` for a row that is only there to be read.
    pub handler: Option<Handler>,
    /// Other things to do with the row: a key, a word for it, and what it runs.
    pub keys: Vec<(String, String, Handler)>,
}

impl Item {
    pub fn new(label: impl Into<Line<'static>>, handler: Handler) -> Self {
        Self { label: label.into(), handler: Some(handler), ..Self::default() }
    }

    pub(super) fn width(&self) -> usize {
        self.label.width() + text_width(&self.detail) + self.aside.width() + 3
    }

    pub(super) fn choose(&self) -> Outcome {
        self.handler.clone().map_or(Outcome::Close, Outcome::Do)
    }

    /// Lays the row out in `width` columns. The aside is left out if it would take more than half of them.
    fn line(&self, theme: &Theme, width: u16) -> Line<'static> {
        let aside = Some(&self.aside).filter(|aside| aside.width() <= usize::from(width) / 2);
        let room = aside.map_or(width, |aside| width.saturating_sub(aside.width() as u16 + 1));
        let mut line = ellipsize(self.label.clone(), room);
        let rest = room.saturating_sub(line.width() as u16);
        if !self.detail.is_empty() && rest > 4 {
            line.extend(ellipsize(Span::styled(format!("  {}", self.detail), theme.muted), rest));
        }
        if let Some(aside) = aside {
            line.push_span(" ".repeat(usize::from(width).saturating_sub(line.width() + aside.width())));
            line.extend(ellipsize(aside.clone(), width));
        }
        line
    }
}

/// Draws a list of items, and returns the one that is now at the top.
pub(super) fn draw_items(
    canvas: &mut Canvas,
    theme: &Theme,
    area: Rect,
    items: &[&Item],
    first_shown: usize,
    chosen: usize,
) -> usize {
    if area.is_empty() {
        return first_shown;
    }
    let view = ListView { count: items.len(), first_shown, chosen: Some(chosen), chosen_style: theme.chosen };
    // The chosen row's colour runs on through the blank column at the panel's right.
    canvas.list(Rect { width: area.width + 1, ..area }, theme, view, |index| items[index].line(theme, area.width))
}

/// A query that starts with `prefix` is no search: the rest of it goes to `then`.
pub struct Prefixed {
    pub prefix: char,
    pub title: String,
    pub then: Box<dyn Fn(String) -> Handler + Send>,
}

pub struct Picker {
    title: &'static str,
    items: Vec<Item>,
    prefixes: Vec<Prefixed>,
    query: Field,
    /// These are indices into `items`, with the best match first.
    matching: Vec<usize>,
    /// This and `first_shown` are indices into `matching`.
    chosen: usize,
    first_shown: usize,
    /// The chosen row's label is also shown whole, under the list.
    spells_out: bool,
    list: Rect,
}

impl Picker {
    pub fn new(title: &'static str, items: Vec<Item>) -> Self {
        let (matching, query) = ((0..items.len()).collect(), Field::default());
        Self {
            title,
            items,
            prefixes: Vec::new(),
            query,
            matching,
            chosen: 0,
            first_shown: 0,
            spells_out: false,
            list: Rect::ZERO,
        }
    }

    pub fn starting_at(self, chosen: usize) -> Self {
        Self { chosen, ..self }
    }

    pub fn spelling_out(self) -> Self {
        Self { spells_out: true, ..self }
    }

    pub fn with_prefixes(self, prefixes: Vec<Prefixed>) -> Self {
        Self { prefixes, ..self }
    }

    /// What the query's prefix stands for, and the rest of the query.
    fn prefixed(&self) -> Option<(&Prefixed, &str)> {
        self.prefixes.iter().find_map(|it| Some((it, self.query.text().strip_prefix(it.prefix)?)))
    }

    fn edit(&mut self, change: impl FnOnce(&mut Field)) {
        let before = self.query.text().to_owned();
        change(&mut self.query);
        let query = self.query.text();
        if query == before {
            return;
        }
        if self.prefixed().is_some() {
            return self.matching.clear();
        }
        // The query has no operators, because `!`, `^` and `$` are keys that someone may be looking up.

        let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let scores = self.items.iter().enumerate().filter_map(|(index, item)| {
            let mut score = |text: String| pattern.score(Utf32Str::new(&text, &mut buffer), &mut matcher);
            let whole = score(format!("{} {} {}", item.label, item.detail, item.aside))?;
            Some((Reverse((score(item.label.to_string()), whole)), index))
        });
        let mut scores: Vec<_> = scores.collect();
        scores.sort();
        (self.matching, self.chosen) = (scores.into_iter().map(|(_, index)| index).collect(), 0);
    }

    fn step(&mut self, rows: isize) {
        self.chosen = self.chosen.saturating_add_signed(rows).min(self.matching.len().saturating_sub(1));
    }

    fn chosen(&self) -> Option<&Item> {
        self.matching.get(self.chosen).map(|&index| &self.items[index])
    }
}

impl Overlay for Picker {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let theme = scene.theme;
        let room = if scene.ui.display.is_narrow() { scene.body } else { scene.body.inner(Margin::new(2, 0)) };
        let width = centered(room, WIDTH, 1).width.saturating_sub(4);
        let whole = self.chosen().filter(|_| self.spells_out).map(|item| wrap(&item.label.to_string(), width));
        let foot = whole.as_ref().map_or(0, |lines| lines.len() + 1);
        let area = centered(room, WIDTH, self.items.len().clamp(1, MAX_ROWS) + FRAME_ROWS + foot);
        let inside = canvas.panel(area, self.title, theme);

        let mut line = row(inside, 0);
        canvas.take_left(&mut line, Span::styled("› ", theme.accent));
        if self.prefixed().is_none() {
            let count = format!(" {}/{}", self.matching.len(), self.items.len());
            canvas.take_right(&mut line, Span::styled(count, theme.muted));
        }
        if self.query.text().is_empty() {
            let prefixes: String = self.prefixes.iter().map(|it| format!(" · {} {}", it.prefix, it.title)).collect();
            let keys = self.chosen().into_iter().flat_map(|item| &item.keys);
            let keys: String = keys.map(|(key, word, _)| format!(" · {key} {word}")).collect();
            canvas.text(line, Span::styled(format!("type to search · Esc closes{prefixes}{keys}"), theme.muted));
        }
        self.query.draw(canvas, line);
        canvas.rule(row(inside, 1), theme);

        let rows = usize::from(inside.height).saturating_sub(2 + foot).max(1);
        self.list = Rect { height: rows as u16, ..row(inside, 2) }.intersection(inside);
        let items: Vec<&Item> = self.matching.iter().map(|&index| &self.items[index]).collect();
        self.first_shown = draw_items(canvas, theme, self.list, &items, self.first_shown, self.chosen);
        if let Some((Prefixed { title, .. }, _)) = self.prefixed() {
            canvas.text(self.list, vec![Span::styled("Enter  ", theme.accent), title.clone().into()]);
        } else if self.matching.is_empty() {
            let words = if self.items.is_empty() { "There are none." } else { "Nothing matches." };
            canvas.text(self.list, Span::styled(words, theme.muted));
        }
        if let Some(lines) = whole {
            canvas.rule(row(inside, 2 + rows), theme);
            canvas.paragraph(below(inside, 3 + rows), lines);
        }
    }

    fn key(&mut self, key: &Key) -> Outcome {
        let page = self.list.height as isize;
        let chord = key.chord().to_string();
        if let Some((.., handler)) = self.chosen().and_then(|item| item.keys.iter().find(|(key, ..)| *key == chord)) {
            return Outcome::Do(handler.clone());
        }
        match chord.as_str() {
            _ if is_cancel(key) => return Outcome::Close,
            "Enter" => {
                return match self.prefixed() {
                    Some((prefixed, text)) => Outcome::Do((prefixed.then)(text.to_owned())),
                    None => self.chosen().map_or(Outcome::Stay, Item::choose),
                };
            }
            "Down" | "Tab" | "C-n" | "C-j" => self.step(1),
            "Up" | "BTab" | "C-p" | "C-k" => self.step(-1),
            "PageDown" => self.step(page),
            "PageUp" => self.step(-page),
            _ => self.edit(|query| query.key(key)),
        }
        Outcome::Stay
    }

    fn paste(&mut self, text: &str) -> Outcome {
        self.edit(|query| query.insert(text));
        Outcome::Stay
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        match kind {
            MouseKind::WheelUp => self.step(-1),
            MouseKind::WheelDown => self.step(1),
            MouseKind::Press(_) if self.list.contains(at) => {
                let index = self.matching.get(self.first_shown + usize::from(at.y - self.list.y));
                return index.map_or(Outcome::Stay, |&index| self.items[index].choose());
            }
            MouseKind::Press(_) if !self.list.outer(Margin::new(2, 3)).contains(at) => return Outcome::Close,
            _ => {}
        }
        Outcome::Stay
    }
}
