//! The small dialogs: a question, a line to type, and numbers over the panes.

use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::{Field, Outcome, Overlay, is_cancel};
use crate::actions::{Handler, handler};
use crate::chrome::{Canvas, Scene, centered, row, wrap};
use crate::display::Theme;
use lockpane_base::text::label;
use lockpane_session::PaneId;
use lockpane_term::input::{Button, Key, KeyCode, MouseKind};

const DIALOG_WIDTH: usize = 52;

/// What each pane is called in [`PaneNumbers`].
const NUMERALS: &str = "1234567890abcdefghijklmnoprstuvwxyz";

/// Only `y` says yes: Enter may have been meant for the pane.
pub struct Confirm {
    question: &'static str,
    detail: String,
    handler: Handler,
    yes: Rect,
}

impl Confirm {
    pub fn new(question: &'static str, programs: &[String], handler: Handler) -> Self {
        Self { question, detail: format!("This ends {}.", label(&programs.join(", "), 150)), handler, yes: Rect::ZERO }
    }
}

impl Overlay for Confirm {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let theme = scene.theme;
        let lines = wrap(&self.detail, centered(scene.body, DIALOG_WIDTH, 1).width.saturating_sub(4));
        let inside = canvas.panel(centered(scene.body, DIALOG_WIDTH, lines.len() + 4), self.question, theme);
        let mut buttons = row(inside, lines.len() + 1);
        canvas.paragraph(inside, lines);
        self.yes = canvas.take_left(&mut buttons, vec![Span::styled(" y ", Theme::chip(theme.error)), " yes".into()]);
        canvas.text(buttons, vec!["    ".into(), Span::styled(" n ", Theme::chip(theme.muted)), " no".into()]);
    }

    fn key(&mut self, key: &Key) -> Outcome {
        if matches!(key.text().as_deref(), Some("y" | "Y")) {
            Outcome::Do(self.handler.clone())
        } else {
            Outcome::Close
        }
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        match kind {
            MouseKind::Press(Button::Left) if self.yes.contains(at) => Outcome::Do(self.handler.clone()),
            MouseKind::Press(_) => Outcome::Close,
            _ => Outcome::Stay,
        }
    }
}

pub struct Prompt {
    title: String,
    field: Field,
    then: Box<dyn Fn(String) -> Handler + Send>,
}

impl Prompt {
    pub fn new(title: impl Into<String>, text: &str, then: impl Fn(String) -> Handler + Send + 'static) -> Self {
        let mut field = Field::default();
        field.insert(text);
        Self { title: title.into(), field, then: Box::new(then) }
    }
}

impl Overlay for Prompt {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let inside = canvas.panel(centered(scene.body, DIALOG_WIDTH, 5), &self.title, scene.theme);
        let mut line = row(inside, 0);
        canvas.take_left(&mut line, Span::styled("› ", scene.theme.accent));
        self.field.draw(canvas, line);
        canvas.text(row(inside, 2), Span::styled("Enter accepts · Esc cancels · C-u clears", scene.theme.muted));
    }

    fn key(&mut self, key: &Key) -> Outcome {
        match key.code {
            _ if is_cancel(key) => return Outcome::Close,
            KeyCode::Enter => return Outcome::Do((self.then)(self.field.text().to_owned())),
            _ => self.field.key(key),
        }
        Outcome::Stay
    }

    fn paste(&mut self, text: &str) -> Outcome {
        self.field.insert(text);
        Outcome::Stay
    }
}

pub struct PaneNumbers(Vec<(char, PaneId)>);

impl PaneNumbers {
    pub fn new(panes: Vec<PaneId>) -> Self {
        Self(NUMERALS.chars().zip(panes).collect())
    }
}

impl Overlay for PaneNumbers {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        for placed in scene.arrangement.iter().flat_map(|arrangement| &arrangement.panes) {
            let Some((numeral, _)) = self.0.iter().find(|(_, pane)| *pane == placed.pane) else { continue };
            let size = format!("{}x{}", placed.content.width, placed.content.height);
            let mut line = canvas.panel(centered(placed.frame, size.len() + 8, 3), "", scene.theme);
            canvas.take_left(&mut line, Span::styled(format!(" {numeral} "), Theme::chip(scene.theme.accent)));
            canvas.take_right(&mut line, Span::styled(size, scene.theme.muted));
        }
    }

    fn key(&mut self, key: &Key) -> Outcome {
        let chosen = self.0.iter().find(|(numeral, _)| key.text() == Some(numeral.to_string()));
        chosen.map_or(Outcome::Close, |&(_, pane)| Outcome::Do(handler(move |_, cx| cx.go_to(pane))))
    }
}
