//! The audit viewer: the newest records that match a filter, searched for in the whole log.

use std::sync::Arc;

use parking_lot::Mutex;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::actions::handler;
use crate::chrome::{Canvas, ListView, Scene, below, centered, row, wrap};
use crate::display::Theme;
use crate::overlay::{Field, Outcome, Overlay, is_cancel};
use crate::tasks::{Tasks, off_thread};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::{label, printable};
use lockpane_services::{self as gate, AuditLog, Entry, Query};
use lockpane_system::config::Paths;
use lockpane_term::input::{Key, MouseKind};

const WIDTH: usize = 140;

/// Older records are reached by narrowing the filter, or with `lockpane audit`.
const MAX_RECORDS: u64 = 500;

/// Below this a row leaves out the time and the subject, which the details still give.
const ROOMY_COLS: u16 = 68;

#[derive(Default)]
struct Found {
    /// The newest record comes first.
    entries: Vec<Entry>,
    /// Damage, or why the log could not be read.
    trouble: Option<String>,
}

#[derive(Default)]
struct Search {
    /// The filter as it is now, and as it was when the search in progress began. Only one runs at a time.
    wanted: String,
    running: Option<String>,
    found: Found,
}

#[derive(Default)]
pub struct AuditViewer {
    search: Arc<Mutex<Search>>,
    filter: Field,
    chosen: usize,
    first_shown: usize,
    page: usize,
}

/// Searches in the background, unless a search is running already. That one starts another if the filter has changed.
fn start_search(tasks: &Tasks, paths: &Paths, shared: Arc<Mutex<Search>>) {
    let mut search = shared.lock();
    if search.running.is_some() {
        return;
    }
    search.running = Some(search.wanted.clone());
    let (paths, query) = (paths.clone(), Query::containing(&search.wanted));
    drop(search);
    tasks.spawn(off_thread(move || read(&paths, &query)), move |ui, cx, found| {
        let mut search = shared.lock();
        search.found = found.unwrap_or_else(|error| Found { trouble: Some(error.message), ..Found::default() });
        let is_stale = search.running.take().as_ref() != Some(&search.wanted);
        drop(search);
        if is_stale {
            start_search(&ui.tasks, cx.session().paths(), shared);
        }
        Ok(())
    });
}

fn read(paths: &Paths, query: &Query) -> Result<Found> {
    let mut entries = Vec::new();
    let survey = AuditLog::open(paths)?.select(query, Some(MAX_RECORDS), |entry, _| {
        entries.push(entry);
        Ok::<_, Error>(())
    })?;
    entries.reverse();
    Ok(Found { entries, trouble: survey.damage.map(|damage| damage.to_string()) })
}

impl AuditViewer {
    pub fn open(tasks: &Tasks, paths: &Paths) -> Self {
        let viewer = Self::default();
        start_search(tasks, paths, viewer.search.clone());
        viewer
    }

    fn step(&mut self, rows: isize) {
        let last = self.search.lock().found.entries.len().saturating_sub(1);
        self.chosen = self.chosen.saturating_add_signed(rows).min(last);
    }

    fn search_again(&mut self) -> Outcome {
        let search = self.search.clone();
        (search.lock().wanted, self.chosen) = (self.filter.text().to_owned(), 0);
        Outcome::StayAnd(handler(move |ui, cx| {
            start_search(&ui.tasks, cx.session().paths(), search.clone());
            Ok(())
        }))
    }

    fn edit(&mut self, change: impl FnOnce(&mut Field)) -> Outcome {
        change(&mut self.filter);
        if self.search.lock().wanted == self.filter.text() { Outcome::Stay } else { self.search_again() }
    }
}

fn summary(entry: &Entry, theme: &Theme, is_roomy: bool) -> Vec<Span<'static>> {
    let record = &entry.record;
    let style = match record.outcome {
        gate::Outcome::Denied | gate::Outcome::TimedOut => theme.error,
        gate::Outcome::Asked | gate::Outcome::Noted => theme.attention,
        gate::Outcome::Approved => theme.success,
        gate::Outcome::Allowed | gate::Outcome::Withdrawn => theme.muted,
    };
    let time = label(entry.time.get(11..19).unwrap_or_default(), 8);
    let lead = if is_roomy { format!("{time} {:<15} ", label(&record.subject, 14)) } else { String::new() };
    vec![
        Span::styled(lead, theme.muted),
        Span::styled(format!("{:<9} ", record.outcome.to_string()), style),
        Span::styled(format!("{} ", label(&record.action, 24)), Style::new().bold()),
        label(&record.resource, WIDTH).into(),
    ]
}

impl Overlay for AuditViewer {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        self.step(0);
        let (theme, search) = (scene.theme, self.search.lock());
        let Found { entries, trouble } = &search.found;
        let inside = canvas.panel(centered(scene.body, WIDTH, usize::MAX), "Audit log", theme);
        let mut line = row(inside, 0);
        canvas.take_left(&mut line, Span::styled("› ", theme.accent));
        let count = match entries.len() as u64 {
            _ if search.running.is_some() => " searching…".to_owned(),
            MAX_RECORDS => format!(" newest {MAX_RECORDS}"),
            count => format!(" {count} found"),
        };
        canvas.take_right(&mut line, Span::styled(count, theme.muted));
        if self.filter.text().is_empty() {
            canvas.text(line, Span::styled("type to filter · Enter reloads · Esc closes", theme.muted));
        }
        self.filter.draw(canvas, line);

        let mut foot = Vec::from_iter(trouble.as_ref().map(|trouble| (format!("! {trouble}"), theme.error)));
        if let Some(entry @ Entry { seq, session, record, .. }) = entries.get(self.chosen) {
            let when = entry.date_and_time();
            foot.push((format!("{seq} · {when} UTC · {} · session {session}", record.subject), theme.muted));
            foot.push((entry.details(), Style::new()));
        }
        let wrapped = |(text, style): (String, Style)| {
            wrap(&printable(&text), inside.width).into_iter().map(move |line| Span::styled(line, style))
        };
        let mut foot: Vec<Span> = foot.into_iter().flat_map(wrapped).collect();
        let foot_rows = foot.len().max(3).min(usize::from(inside.height) / 2).max(1);
        if foot.len() > foot_rows {
            foot[foot_rows - 1] = Span::styled("… the rest is in `lockpane audit`", theme.muted);
        }
        self.page = usize::from(inside.height).saturating_sub(3 + foot_rows).max(1);
        let list = Rect { height: self.page as u16, ..below(inside, 2) }.intersection(inside);
        let view = ListView {
            count: entries.len(),
            first_shown: self.first_shown,
            chosen: Some(self.chosen),
            chosen_style: theme.chosen.not_bold(),
        };
        let is_roomy = inside.width >= ROOMY_COLS;
        self.first_shown = canvas.list(list, theme, view, |index| summary(&entries[index], theme, is_roomy).into());
        if entries.is_empty() && search.running.is_none() {
            let words = if search.wanted.is_empty() { "Nothing has been recorded yet." } else { "Nothing matches." };
            canvas.text(row(inside, 2), Span::styled(words, theme.muted));
        }
        for index in [1, 2 + self.page] {
            canvas.rule(row(inside, index), theme);
        }
        canvas.paragraph(below(inside, 3 + self.page), foot.into_iter().take(foot_rows));
    }

    fn key(&mut self, key: &Key) -> Outcome {
        match key.chord().to_string().as_str() {
            _ if is_cancel(key) => return Outcome::Close,
            "Enter" => return self.search_again(),
            "Down" | "Tab" | "C-n" => self.step(1),
            "Up" | "BTab" | "C-p" => self.step(-1),
            "PageDown" => self.step(self.page as isize),
            "PageUp" => self.step(-(self.page as isize)),
            _ => return self.edit(|filter| filter.key(key)),
        }
        Outcome::Stay
    }

    fn paste(&mut self, text: &str) -> Outcome {
        self.edit(|filter| filter.insert(text))
    }

    fn mouse(&mut self, kind: MouseKind, _: Position) -> Outcome {
        match kind {
            MouseKind::WheelDown => self.step(1),
            MouseKind::WheelUp => self.step(-1),
            _ => {}
        }
        Outcome::Stay
    }
}
