//! The dialog in which the person gives a plugin a secret.
//!
//! Invariants: the value is never drawn. Keys that were meant for a pane, which may be another password, never reach
//! it: the dialog opens only after input has paused, and takes no text until Tab or a click, which no password holds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::actions::handler;
use crate::chrome::{Canvas, Scene, centered, row, wrap};
use crate::overlay::{Outcome, Overlay, is_cancel};
use crate::tasks::Tasks;
use lockpane_base::text::printable;
use lockpane_marketplace::plugins::{Change, MAX_SECRET_BYTES, Secret};
use lockpane_services::SecretQuestion;
use lockpane_term::input::{Key, MouseKind};

const WIDTH: usize = 76;

/// This is longer than the gap between two words that are being typed.
const PAUSE: Duration = Duration::from_millis(800);

/// Decides when a question may take the keys from a pane.
#[derive(Default)]
pub struct SecretTiming {
    last_input: Option<Instant>,
    due: Option<Instant>,
}

impl SecretTiming {
    pub fn note_input(&mut self, now: Instant) {
        self.last_input = Some(now);
    }

    /// Returns the question if it may be shown now, and otherwise notes when it may.
    pub fn let_in(&mut self, question: Option<SecretQuestion>, now: Instant) -> Option<SecretQuestion> {
        self.due = self.last_input.map(|last| last + PAUSE).filter(|due| question.is_some() && *due > now);
        question.filter(|_| self.due.is_none())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.due
    }
}

pub struct SecretDialog {
    /// The dialog alone keeps this alive, so a task can tell whether it is still open.
    question: Arc<SecretQuestion>,
    typed: String,
    refusal: Option<String>,
    /// Where it was last drawn.
    area: Rect,
    is_armed: bool,
}

impl SecretDialog {
    /// It closes when the question is settled, here or anywhere else.
    pub fn open(tasks: &Tasks, question: SecretQuestion) -> Self {
        let (settled, question) = (question.clone().settled(), Arc::new(question));
        let open = Arc::downgrade(&question);
        tasks.spawn(settled, move |ui, _, _| {
            if open.strong_count() > 0 {
                ui.overlay.close();
            }
            Ok(())
        });
        Self { question, typed: String::new(), refusal: None, area: Rect::ZERO, is_armed: false }
    }

    /// A value that is too long is kept too long, so that it is refused and not cut.
    fn insert(&mut self, text: &str) {
        let room = (2 * MAX_SECRET_BYTES).saturating_sub(self.typed.len());
        self.typed += &text[..text.floor_char_boundary(room)].replace("\r\n", "\n").replace('\r', "\n");
    }

    fn save(&mut self) -> Outcome {
        let value = match Secret::try_from(self.typed.clone()) {
            Ok(value) => value,
            Err(why) => {
                self.refusal = Some(format!("Not saved: {why}."));
                return Outcome::Stay;
            }
        };
        let change =
            Change::SetSecret { name: self.question.plugin.clone(), secret: self.question.name.clone(), value };
        Outcome::StayAnd(handler(move |ui, cx| {
            let (person, plugins, change) = (cx.person()?, ui.plugins.clone(), change.clone());
            ui.tasks.spawn_before_input(async move { plugins.change_as(&person, change).await }, |_, _, saved| saved);
            Ok(())
        }))
    }
}

impl Overlay for SecretDialog {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let theme = scene.theme;
        let SecretQuestion { plugin, origin, name, reason, .. } = &*self.question;
        let texts = [
            (
                format!("The plugin {plugin} asks for its secret `{name}`. It can use whatever you give it."),
                Style::new(),
            ),
            (format!("Its reason: {reason}"), theme.muted),
            (format!("Its origin: {origin}"), theme.muted),
            (self.refusal.clone().unwrap_or_default(), theme.error),
        ];
        let cols = centered(scene.body, WIDTH, 1).width.saturating_sub(4);
        let styled = |(text, style): &(String, Style)| {
            wrap(&printable(text), cols).into_iter().map(|line| Span::styled(line, *style)).collect::<Vec<_>>()
        };
        let lines: Vec<Span> = texts.iter().flat_map(styled).collect();
        self.area = centered(scene.body, WIDTH, lines.len() + 5);
        let inside = canvas.panel(self.area, "Give a secret", theme);
        // The field and the hints keep their rows on a screen that is too small for the text.
        let shown = usize::from(inside.height).saturating_sub(3);
        canvas.paragraph(inside, lines.into_iter().take(shown));
        let mut field = row(inside, shown);
        canvas.take_left(&mut field, Span::styled("› ", theme.accent));
        let dots = self.typed.chars().count().min(usize::from(field.width.saturating_sub(1)));
        canvas.take_left(&mut field, "•".repeat(dots));
        canvas.put_cursor(Position::new(field.x, field.y));
        let hints =
            if self.is_armed { "Enter saves · Esc declines · C-u clears" } else { "Tab to type it · Esc declines" };
        canvas.text(row(inside, shown + 2), Span::styled(hints, theme.muted));
    }

    fn key(&mut self, key: &Key) -> Outcome {
        self.refusal = None;
        match key.chord().to_string().as_str() {
            _ if is_cancel(key) => {
                let question = SecretQuestion::clone(&self.question);
                return Outcome::Do(handler(move |_, cx| cx.decline_secret(&question)));
            }
            "Tab" => self.is_armed = true,
            _ if !self.is_armed => {}
            "Enter" => return self.save(),
            "BSpace" | "C-h" => drop(self.typed.pop()),
            "C-u" | "C-w" => self.typed.clear(),
            _ => self.insert(&key.text().unwrap_or_default()),
        }
        Outcome::Stay
    }

    fn paste(&mut self, text: &str) -> Outcome {
        if self.is_armed {
            self.insert(text);
        }
        Outcome::Stay
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        self.is_armed |= matches!(kind, MouseKind::Press(_)) && self.area.contains(at);
        Outcome::Stay
    }
}
