//! The grants screen: what each plugin may do, and the answers that are remembered.

mod rows;

use std::sync::Arc;

use parking_lot::Mutex;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use self::rows::{Row, matching, rows};
use super::modes::{self, Modes};
use crate::actions::handler;
use crate::chrome::{Canvas, ListView, Scene, below, centered, row, wrap};
use crate::display::Theme;
use crate::overlay::{Field, Outcome, Overlay, is_cancel};
use crate::tasks::Tasks;
use lockpane_base::error::Result;
use lockpane_base::text::printable;
use lockpane_gate::{Capability, Mode, Scope};
use lockpane_marketplace::plugins::{Change, GrantSpec, scope};
use lockpane_runtime::Plugins;
use lockpane_services::Remembered;
use lockpane_term::input::{Button, Key, KeyCode, MouseKind};

const WIDTH: usize = 96;

/// The chosen row's details get this many rows, unless they need more.
const DETAIL_ROWS: usize = 4;

const MODES: Modes = [(Mode::Never, "Never"), (Mode::Ask, "Ask"), (Mode::Always, "Always")];

#[derive(Clone, Default)]
struct Model {
    rows: Arc<Mutex<Vec<Row>>>,
    /// Each change holds this lock, so that changes take effect in the order in which they were made.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub struct GrantsScreen {
    model: Model,
    /// This is a place among all the rows, whether or not a search hides some.
    chosen: usize,
    /// The places of the rows that the search leaves.
    visible: Vec<usize>,
    query: Field,
    typing: Option<Typing>,
    first_shown: usize,
    list: Rect,
    buttons: Vec<(Rect, usize, Mode)>,
}

enum Typing {
    Query,
    Scope(ScopeEdit),
}

/// It names its grant, since the rows may be read again while the person types.
struct ScopeEdit {
    plugin: String,
    capability: Capability,
    mode: Mode,
    held: Scope,
    field: Field,
}

impl ScopeEdit {
    fn parsed(&self) -> Result<Scope, String> {
        match self.field.text().trim() {
            "" => Err("type a scope; to take the whole grant away, set it to Never".into()),
            words => scope::parse(self.capability, words, &self.held),
        }
    }

    /// Says what Enter would give, or why it would not.
    fn preview(&self) -> String {
        let Self { plugin, capability, .. } = self;
        let in_words = |new: Scope| {
            let (can, reach) = (scope::what_it_can(*capability, &new), scope::in_plain_words(*capability, &new));
            format!("Enter lets {plugin} {can} ({reach}). Esc leaves it as it was.")
        };
        self.parsed().map_or_else(|why| format!("Not a scope: {why}."), in_words)
    }
}

impl Model {
    /// Does `work` in the background, and then reads the grants again, so that the rows show what is really so.
    fn refresh(&self, tasks: &Tasks, plugins: &Plugins, work: impl Future<Output = Result<()>> + Send + 'static) {
        let (plugins, turn, shown) = (plugins.clone(), self.turn.clone(), self.rows.clone());
        let task = async move {
            let _turn = turn.lock().await;
            (work.await, plugins.list().await)
        };
        tasks.spawn(task, move |_, cx, (result, listing)| {
            *shown.lock() = rows(listing, cx.remembered_answers(), cx.machine_policy());
            result
        });
    }
}

impl GrantsScreen {
    pub fn open(tasks: &Tasks, plugins: &Plugins) -> Self {
        let screen = Self::default();
        screen.model.refresh(tasks, plugins, async { Ok(()) });
        screen
    }

    /// Moves the choice by some rows, passing over headings and whatever the search hides.
    fn step(&mut self, by: isize) {
        let rows = self.model.rows.lock();
        self.visible = matching(&rows, self.query.text());
        let is_choosable = |index: &usize| !matches!(rows[*index], Row::Heading(..));
        let choosable: Vec<usize> = self.visible.iter().copied().filter(is_choosable).collect();
        let place = choosable.partition_point(|&index| index < self.chosen).saturating_add_signed(by);
        self.chosen = choosable.get(place).or(choosable.last()).copied().unwrap_or(0);
    }

    /// `pick` is given the place in [`MODES`] of the present mode.
    fn set(&self, pick: impl Fn(usize) -> Option<Mode> + Send + Sync + 'static) -> Outcome {
        let (model, chosen) = (self.model.clone(), self.chosen);
        Outcome::StayAnd(handler(move |ui, cx| {
            let person = cx.person()?;
            let mut rows = model.rows.lock();
            let Some(Row::Grant { plugin, wanted, limit }) = rows.get_mut(chosen) else { return Ok(()) };
            let Some(mode) = MODES.iter().position(|&(mode, _)| mode == wanted.mode).and_then(&pick) else {
                return Ok(());
            };
            let spec = GrantSpec { capability: wanted.capability, scope: None, mode };
            let (plugins, change) = (ui.plugins.clone(), Change::Grant { name: plugin.clone(), grant: spec });
            if limit.is_none() {
                wanted.mode = mode;
            }
            model.refresh(&ui.tasks, &ui.plugins, async move { plugins.change_as(&person, change).await });
            Ok(())
        }))
    }

    fn edit_scope(&mut self) {
        let rows = self.model.rows.lock();
        let Some(Row::Grant { plugin, wanted, limit: None }) = rows.get(self.chosen) else { return };
        let (capability, held) = (wanted.capability, wanted.scope.clone());
        let field = Field::holding(&scope::spelled(capability, &held));
        let edit = ScopeEdit { plugin: plugin.clone(), capability, mode: wanted.mode, held, field };
        self.typing = (!edit.field.text().is_empty()).then_some(Typing::Scope(edit));
    }

    fn save_scope(&self, edit: &ScopeEdit) -> Outcome {
        let (model, plugin) = (self.model.clone(), edit.plugin.clone());
        let grant = GrantSpec { capability: edit.capability, scope: Some(edit.field.text().into()), mode: edit.mode };
        Outcome::StayAnd(handler(move |ui, cx| {
            let (person, plugins) = (cx.person()?, ui.plugins.clone());
            let change = Change::Grant { name: plugin.clone(), grant: grant.clone() };
            model.refresh(&ui.tasks, &ui.plugins, async move { plugins.change_as(&person, change).await });
            Ok(())
        }))
    }

    fn type_key(&mut self, mut typing: Typing, key: &Key) -> Outcome {
        match (&mut typing, key.code) {
            (Typing::Query, _) if is_cancel(key) => self.query = Field::default(),
            (Typing::Scope(_), _) if is_cancel(key) => {}
            (Typing::Query, KeyCode::Enter) => {}
            (Typing::Query, KeyCode::Down | KeyCode::Up) => self.step(if key.code == KeyCode::Up { -1 } else { 1 }),
            (Typing::Query, _) => {
                self.query.key(key);
                (self.chosen, self.typing) = (0, Some(typing));
            }
            (Typing::Scope(edit), KeyCode::Enter) if edit.parsed().is_ok() => return self.save_scope(edit),
            (Typing::Scope(_), KeyCode::Enter) => self.typing = Some(typing),
            (Typing::Scope(edit), _) => {
                edit.field.key(key);
                self.typing = Some(typing);
            }
        }
        self.step(0);
        Outcome::Stay
    }

    fn draw_foot(&self, theme: &Theme, canvas: &mut Canvas, mut area: Rect, chosen: Option<&Row>) {
        let (prompt, field) = match &self.typing {
            Some(Typing::Query) => ("Search › ", &self.query),
            Some(Typing::Scope(edit)) => ("Scope › ", &edit.field),
            None => {
                let keys = match chosen {
                    Some(Row::Answer(_)) => "x forget",
                    Some(Row::Grant { wanted, limit: None, .. }) if wanted.scope != Scope::default() => {
                        "←→ change · s scope"
                    }
                    _ => "←→ change",
                };
                let escape = if self.query.text().is_empty() { "close" } else { "show all" };
                canvas.text(area, Span::styled(format!("↑↓ choose · {keys} · / search · Esc {escape}"), theme.muted));
                return;
            }
        };
        canvas.take_left(&mut area, Span::styled(prompt, theme.accent));
        field.draw(canvas, area);
    }

    fn forget(&self) -> Outcome {
        let (model, chosen) = (self.model.clone(), self.chosen);
        Outcome::StayAnd(handler(move |ui, cx| {
            let Some(&Row::Answer(Remembered { id, .. })) = model.rows.lock().get(chosen) else { return Ok(()) };
            let ticket = cx.forget_answer(id)?;
            model.refresh(&ui.tasks, &ui.plugins, async { ticket.await.map(drop) });
            Ok(())
        }))
    }
}

impl Overlay for GrantsScreen {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        self.step(0);
        let (theme, model) = (scene.theme, self.model.clone());
        let all = model.rows.lock();
        let rows: Vec<&Row> = self.visible.iter().filter_map(|&index| all.get(index)).collect();
        let place = self.visible.partition_point(|&index| index < self.chosen);
        let query = self.query.text().trim();
        let title = if query.is_empty() { "Grants".into() } else { format!("Grants that match “{query}”") };
        let inside = canvas.panel(centered(scene.body, WIDTH, all.len().max(1) + DETAIL_ROWS + 8), &title, theme);
        let details = match (&self.typing, rows.get(place)) {
            (Some(Typing::Scope(edit)), _) => vec![edit.preview()],
            (_, Some(row)) => row.details(),
            _ if all.is_empty() => Vec::new(),
            _ => vec!["Nothing matches. Search by plugin, capability, mode or scope.".into()],
        };
        let details: Vec<String> = details.iter().flat_map(|text| wrap(&printable(text), inside.width)).collect();
        let foot = details.len().max(DETAIL_ROWS).min(usize::from(inside.height) / 2) + 2;
        let height = usize::from(inside.height).saturating_sub(foot).max(1);
        self.list = Rect { height: height as u16, ..inside }.intersection(inside);
        // The row above stays in view too, since it may be the plugin's name.
        let mut first_shown = self.first_shown.min(place.saturating_sub(1));
        // A heading with nothing under it cannot be chosen, so the row before it brings it into view.
        if matches!(rows.get(place + 1..), Some([Row::Heading(..)])) {
            first_shown = first_shown.max(rows.len().saturating_sub(height));
        }
        let chosen = Some(place).filter(|&index| !matches!(rows.get(index), None | Some(Row::Heading(..))));
        let view = ListView { count: rows.len(), first_shown, chosen, chosen_style: theme.chosen.not_bold() };
        self.first_shown = canvas.list(self.list, theme, view, |index| rows[index].line(theme, inside.width));
        self.buttons.clear();
        for ((&index, item), area) in self.visible.iter().zip(&rows).skip(self.first_shown).zip(self.list.rows()) {
            if let Row::Grant { wanted, .. } = item {
                let buttons = modes::draw(canvas, theme, area, MODES, wanted.mode);
                self.buttons.extend(buttons.into_iter().map(|(area, mode)| (area, index, mode)));
            }
        }
        let mut rule = row(inside, height);
        canvas.rule(rule, theme);
        if let Some(hidden @ 1..) = rows.len().checked_sub(self.first_shown + height) {
            canvas.take_right(&mut rule, Span::styled(format!(" ↓ {hidden} more"), theme.muted));
        }
        canvas.paragraph(below(inside, height + 1), details.into_iter().take(foot - 2));
        self.draw_foot(theme, canvas, row(inside, height + foot - 1), rows.get(place).copied());
    }

    fn key(&mut self, key: &Key) -> Outcome {
        if let Some(typing) = self.typing.take() {
            return self.type_key(typing, key);
        }
        let mode_at = |place: usize| MODES.get(place).map(|&(mode, _)| mode);
        match key.chord().to_string().as_str() {
            _ if is_cancel(key) && !self.query.text().is_empty() => self.query = Field::default(),
            name if is_cancel(key) || name == "q" => return Outcome::Close,
            "Left" | "h" => return self.set(move |place| mode_at(place.checked_sub(1)?)),
            "Right" | "l" => return self.set(move |place| mode_at(place + 1)),
            "x" | "Delete" => return self.forget(),
            "/" => self.typing = Some(Typing::Query),
            "s" | "Enter" => self.edit_scope(),
            "Down" | "j" | "Tab" => self.step(1),
            "Up" | "k" | "BTab" => self.step(-1),
            "PageDown" => self.step(self.list.height as isize),
            "PageUp" => self.step(-(self.list.height as isize)),
            "End" | "G" => self.step(isize::MAX),
            "Home" | "g" => self.step(isize::MIN),
            _ => {}
        }
        Outcome::Stay
    }

    fn paste(&mut self, text: &str) -> Outcome {
        match &mut self.typing {
            Some(Typing::Query) => self.query.insert(text),
            Some(Typing::Scope(edit)) => edit.field.insert(text),
            None => {}
        }
        Outcome::Stay
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        match kind {
            _ if matches!(self.typing, Some(Typing::Scope(_))) => {}
            MouseKind::WheelDown => self.step(1),
            MouseKind::WheelUp => self.step(-1),
            MouseKind::Press(Button::Left) if self.list.contains(at) => {
                let clicked = self.visible.get(self.first_shown + usize::from(at.y - self.list.y));
                self.chosen = clicked.copied().unwrap_or(self.chosen);
                if let Some(&(_, index, mode)) = self.buttons.iter().find(|(area, ..)| area.contains(at)) {
                    self.chosen = index;
                    return self.set(move |_| Some(mode));
                }
            }
            _ => {}
        }
        Outcome::Stay
    }
}
