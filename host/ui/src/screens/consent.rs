//! Asks about each capability of a plugin that has been fetched, and then whether to install it.
//!
//! Invariant: nothing is granted but by a key or click made after input has paused with the form on the screen, and
//! nothing is installed until every line has been drawn. No one key both grants and installs.

use std::ops::Range;
use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::modes::{self, Modes};
use crate::chrome::{Canvas, ListView, Scene, centered, ellipsize, row, wrap};
use crate::display::Theme;
use crate::overlay::{Field, is_cancel};
use lockpane_base::text::printable;
use lockpane_gate::Mode;
use lockpane_marketplace::plugins::{GrantSpec, InstallRequest, Proposal, RequestedCapability};
use lockpane_term::input::{Button, Key, MouseKind};

pub const WIDTH: usize = 84;

/// This is longer than the delay before a held key repeats, since a key is what opens the form.
const PAUSE: Duration = Duration::from_millis(800);

const INSTALL_BUTTON: &str = " Install ";

const MODES: Modes = [(Mode::Never, "No"), (Mode::Ask, "Ask"), (Mode::Always, "Yes")];

/// The foot holds a rule and the hints.
const FOOT_ROWS: usize = 2;
const BORDER_ROWS: usize = 2;

enum Row {
    Text(String, Style),
    /// The name and the buttons of the question at this place.
    Question(usize),
    Install,
}

pub struct Form {
    proposal: Proposal,
    /// The person's answer to each of the proposal's questions.
    specs: Vec<GrantSpec>,
    /// The index of the chosen question. One past the last stands for the button that installs.
    chosen: usize,
    /// A scope that is being typed, and why it was last refused.
    narrowing: Option<(Field, Option<String>)>,
    quiet_since: Option<Instant>,
    is_armed: bool,

    /// Whether the next drawing scrolls to what is chosen.
    follows: bool,
    first_shown: usize,
    rows: usize,
    /// How many lines, from the top, have been drawn.
    seen: usize,
    is_read: bool,
    buttons: Vec<(Rect, usize, Mode)>,
}

impl Form {
    pub fn new(proposal: Proposal) -> Self {
        let refused =
            |asked: &RequestedCapability| GrantSpec { capability: asked.capability, scope: None, mode: Mode::Never };
        Self {
            specs: proposal.questions().map(refused).collect(),
            proposal,
            chosen: 0,
            narrowing: None,
            quiet_since: None,
            is_armed: false,
            follows: true,
            first_shown: 0,
            rows: 0,
            seen: 0,
            is_read: false,
            buttons: Vec::new(),
        }
    }

    /// A no is left out, so that an update keeps what is held already.
    pub fn order(&self) -> InstallRequest {
        self.proposal.order(self.specs.iter().filter(|spec| spec.mode != Mode::Never).cloned().collect(), false)
    }

    pub fn subject(&self) -> String {
        format!("{} {}", self.proposal.inspection.name, self.proposal.inspection.version)
    }

    pub fn is_typing(&self) -> bool {
        self.narrowing.is_some()
    }

    /// Returns whether the person has said to install.
    pub fn key(&mut self, key: &Key) -> bool {
        if self.is_too_soon() {
            return false;
        }
        if self.is_typing() {
            self.narrow(key);
            return false;
        }
        match key.chord().to_string().as_str() {
            "y" => self.answer(Mode::Always),
            "a" => self.answer(Mode::Ask),
            "n" => self.answer(Mode::Never),
            "s" if self.has_scope() => self.narrowing = Some(Default::default()),
            "Enter" if self.chosen == self.specs.len() => return self.agree(),
            "Down" | "j" | "Tab" | "Enter" => self.choose(self.chosen + 1),
            "Up" | "k" | "BTab" => self.choose(self.chosen.saturating_sub(1)),
            "PageDown" | "Space" => self.scroll(self.rows as isize),
            "PageUp" | "b" => self.scroll(-(self.rows as isize)),
            _ => {}
        }
        false
    }

    pub fn paste(&mut self, text: &str) {
        if let Some((field, _)) = &mut self.narrowing {
            field.insert(text);
        }
    }

    /// Returns whether the person has said to install.
    pub fn mouse(&mut self, kind: MouseKind, at: Position) -> bool {
        match kind {
            MouseKind::WheelDown => self.scroll(3),
            MouseKind::WheelUp => self.scroll(-3),
            MouseKind::Press(Button::Left) if !self.is_too_soon() && !self.is_typing() => {
                let Some(&(_, place, mode)) = self.buttons.iter().find(|(area, ..)| area.contains(at)) else {
                    return false;
                };
                self.chosen = place;
                match self.specs.get_mut(place) {
                    Some(spec) => spec.mode = mode,
                    None => return self.agree(),
                }
            }
            _ => {}
        }
        false
    }

    /// Input that is too soon starts the pause again.
    fn is_too_soon(&mut self) -> bool {
        self.quiet_since = self.quiet_since.map(|_| Instant::now());
        !self.is_armed
    }

    fn agree(&mut self) -> bool {
        if !self.is_read {
            (self.first_shown, self.follows) = (self.seen, false);
        }
        self.is_read
    }

    fn asked(&self) -> Option<&RequestedCapability> {
        self.proposal.questions().nth(self.chosen)
    }

    fn has_scope(&self) -> bool {
        self.asked().is_some_and(|asked| !asked.reach.is_empty())
    }

    fn choose(&mut self, place: usize) {
        (self.chosen, self.follows) = (place.min(self.specs.len()), true);
    }

    fn scroll(&mut self, lines: isize) {
        (self.first_shown, self.follows) = (self.first_shown.saturating_add_signed(lines), false);
    }

    fn answer(&mut self, mode: Mode) {
        if let Some(spec) = self.specs.get_mut(self.chosen) {
            spec.mode = mode;
        }
        self.choose(self.chosen + 1);
    }

    fn narrow(&mut self, key: &Key) {
        let Some((mut field, _)) = self.narrowing.take().filter(|_| !is_cancel(key)) else { return };
        if key.chord().to_string() != "Enter" {
            field.key(key);
            self.narrowing = Some((field, None));
            return;
        }
        let typed = Some(field.text().trim().to_owned()).filter(|typed| !typed.is_empty());
        match typed.as_ref().zip(self.asked()).and_then(|(typed, asked)| asked.narrowed_to(typed).err()) {
            Some(why) => self.narrowing = Some((field, Some(why))),
            None if typed.is_none() => self.specs[self.chosen].scope = None,
            None => {
                self.specs[self.chosen].scope = typed;
                self.answer(Mode::Always);
            }
        }
    }

    /// Returns the form's lines, and the range of them that belongs to each question and then to the button.
    fn lay_out(&self, theme: &Theme, cols: u16) -> (Vec<Row>, Vec<Range<usize>>) {
        let prose = |text: &str, indent: usize, style: Style| {
            let lines = wrap(&printable(text), cols.saturating_sub(indent as u16)).into_iter();
            lines.map(move |line| Row::Text(format!("{:indent$}{line}", ""), style))
        };
        let (Proposal { inspection, from, .. }, plain) = (&self.proposal, Style::new());
        let mut lines: Vec<Row> = prose(&inspection.description, 0, plain).collect();
        lines.extend(prose(&format!("From {from}."), 0, theme.muted));
        for (fact, value) in [("Licence", &inspection.about.license), ("Source", &inspection.about.source)] {
            lines.extend(value.iter().flat_map(|value| prose(&format!("{fact}: {value}"), 0, theme.muted)));
        }
        for line in self.proposal.news().lines() {
            lines.extend(prose(line.trim_start(), line.len() - line.trim_start().len(), theme.attention));
        }
        let mut ends = Vec::new();
        for (place, (asked, spec)) in self.proposal.questions().zip(&self.specs).enumerate() {
            lines.extend([Row::Text(String::new(), plain), Row::Question(place)]);
            let narrowed = spec.scope.as_ref().and_then(|typed| asked.narrowed_to(typed).ok());
            let (can, reach) = narrowed.unwrap_or_else(|| (asked.can, asked.reach.clone()));
            let reach = if reach.is_empty() { String::new() } else { format!(" ({reach})") };
            lines.extend(prose(&format!("It can {can}{reach}."), 2, plain));
            lines.extend(prose(&format!("Its reason: {}", asked.reason), 2, theme.muted));
            if asked.granted.is_some() {
                lines.extend(prose("A no leaves it with what it has.", 2, theme.muted));
            }
            if let Some((_, Some(why))) = self.narrowing.as_ref().filter(|_| place == self.chosen) {
                lines.extend(prose(why, 2, theme.error));
            }
            ends.push(lines.len());
        }
        lines.push(Row::Text(String::new(), plain));
        lines.extend(inspection.warnings.iter().flat_map(|it| prose(&format!("Warning: {it}"), 0, theme.attention)));
        lines.push(Row::Install);
        ends.push(lines.len());
        let starts = std::iter::once(0).chain(ends.iter().copied());
        (lines, starts.zip(&ends).map(|(start, &end)| start..end).collect())
    }

    pub fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let (theme, armed_at) = (scene.theme, *self.quiet_since.get_or_insert_with(Instant::now) + PAUSE);
        self.is_armed |= armed_at <= Instant::now();
        if !self.is_armed {
            canvas.expire_at(armed_at);
        }
        let (lines, blocks) = self.lay_out(theme, centered(scene.body, WIDTH, 1).width.saturating_sub(4));
        let area = centered(scene.body, WIDTH, lines.len() + FOOT_ROWS + BORDER_ROWS);
        let inside = canvas.panel(area, &format!("Install {}", self.subject()), theme);
        self.rows = usize::from(inside.height).saturating_sub(FOOT_ROWS);
        if self.follows {
            let block = &blocks[self.chosen];
            self.first_shown = self.first_shown.max(block.end.saturating_sub(self.rows)).min(block.start);
        }
        self.first_shown = self.first_shown.min(lines.len().saturating_sub(self.rows));
        if self.first_shown <= self.seen {
            self.seen = self.seen.max(self.first_shown + self.rows);
        }
        self.is_read = self.seen >= lines.len();

        let below = lines.len().saturating_sub(self.first_shown + self.rows);
        let area = Rect { height: self.rows as u16, ..inside };
        self.draw_rows(theme, canvas, area, &lines[self.first_shown..lines.len() - below]);
        let mut rule = row(inside, self.rows);
        canvas.rule(rule, theme);
        if below > 0 {
            canvas.take_right(&mut rule, Span::styled(format!(" ↓ {below} more"), theme.muted));
        }
        self.draw_foot(theme, canvas, row(inside, self.rows + 1));
    }

    /// Draws the rows that are in view. The form scrolls by itself, since it must know which rows have been seen.
    fn draw_rows(&mut self, theme: &Theme, canvas: &mut Canvas, area: Rect, rows: &[Row]) {
        let chosen = rows.iter().position(|row| match *row {
            Row::Text(..) => false,
            Row::Question(place) => place == self.chosen,
            Row::Install => self.chosen == self.specs.len(),
        });
        let view = ListView { count: rows.len(), first_shown: 0, chosen, chosen_style: theme.chosen.not_bold() };
        canvas.list(area, theme, view, |index| self.line(theme, &rows[index], area.width));
        self.buttons.clear();
        for (row, area) in rows.iter().zip(area.rows()) {
            match *row {
                Row::Text(..) => {}
                Row::Question(place) => {
                    let buttons = modes::draw(canvas, theme, area, MODES, self.specs[place].mode);
                    self.buttons.extend(buttons.into_iter().map(|(area, mode)| (area, place, mode)));
                }
                Row::Install => {
                    let button = Rect { width: area.width.min(INSTALL_BUTTON.len() as u16), ..area };
                    self.buttons.push((button, self.specs.len(), Mode::Never));
                }
            }
        }
    }

    fn line(&self, theme: &Theme, row: &Row, width: u16) -> Line<'static> {
        match row {
            Row::Text(text, style) => Span::styled(text.clone(), *style).into(),
            Row::Question(place) => {
                let name = Span::styled(self.specs[*place].capability.to_string(), Style::new().bold());
                ellipsize(name, width.saturating_sub(modes::width(MODES)))
            }
            Row::Install => {
                let granted = self.specs.iter().filter(|it| it.mode != Mode::Never).count();
                let words = match self.specs.len() {
                    0 => " It asks for nothing new".into(),
                    asked => format!(" granting {granted} of {asked}"),
                };
                vec![Span::styled(INSTALL_BUTTON, Theme::chip(theme.accent)), words.into()].into()
            }
        }
    }

    fn draw_foot(&self, theme: &Theme, canvas: &mut Canvas, mut area: Rect) {
        if let Some((field, _)) = &self.narrowing {
            canvas.take_left(&mut area, Span::styled("Allow only › ", theme.accent));
            return field.draw(canvas, area);
        }
        let hints = match () {
            () if !self.is_armed => "wait a moment…",
            () if self.has_scope() => "y yes · n no · a ask each time · s narrow the scope · Esc cancel",
            () if self.asked().is_some() => "y yes · n no · a ask each time · Esc cancel",
            () if self.is_read => "Enter installs · ↑ back · Esc cancel",
            () => "Enter reads on · ↑ back · Esc cancel",
        };
        canvas.text(area, Span::styled(hints, theme.muted));
    }
}
