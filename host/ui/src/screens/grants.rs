//! The grants screen: what each plugin may do, and the answers that are remembered.

use std::sync::Arc;

use parking_lot::Mutex;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::modes::{self, Modes};
use crate::actions::handler;
use crate::chrome::{Canvas, ListView, Scene, below, centered, ellipsize, row, wrap};
use crate::display::Theme;
use crate::overlay::{Outcome, Overlay, is_cancel};
use crate::tasks::Tasks;
use lockpane_base::error::Result;
use lockpane_base::text::{label, printable};
use lockpane_gate::{Capability, Mode};
use lockpane_marketplace::plugins::{CapabilityState, Change, GrantSpec, Listed, Listing, scope};
use lockpane_runtime::Plugins;
use lockpane_services::Remembered;
use lockpane_system::config::MachinePolicy;
use lockpane_term::input::{Button, Key, MouseKind};

const WIDTH: usize = 96;

/// The chosen row's details get this many rows, unless they need more.
const DETAIL_ROWS: usize = 4;

/// Text is cut at this length, which is more than any row is wide.
const MAX_CHARS: usize = 200;

const MODES: Modes = [(Mode::Never, "Never"), (Mode::Ask, "Ask"), (Mode::Always, "Always")];

enum Row {
    Heading(String, String),
    /// `limit` is the reason that the machine's policy fixes this grant, if it does.
    Grant {
        plugin: String,
        wanted: CapabilityState,
        limit: Option<String>,
    },
    Answer(Remembered),
}

#[derive(Clone, Default)]
struct Model {
    rows: Arc<Mutex<Vec<Row>>>,
    /// Each change holds this lock, so that changes take effect in the order in which they were made.
    turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub struct GrantsScreen {
    model: Model,
    chosen: usize,
    first_shown: usize,
    list: Rect,
    buttons: Vec<(Rect, usize, Mode)>,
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

fn rows(listing: Listing, answers: Vec<Remembered>, policy: &MachinePolicy) -> Vec<Row> {
    let mut rows = Vec::new();
    for Listed { name, version, origin, health, wanted, .. } in listing.plugins {
        let forbidden = policy.why_not_plugin(&name, &origin);
        let status = if forbidden.is_some() { "forbidden here".to_owned() } else { health.status.to_string() };
        rows.push(Row::Heading(name.clone(), format!("{version} · {status}")));
        rows.extend(wanted.into_iter().map(|wanted| {
            let required = policy.why_required(&name).filter(|_| wanted.capability == Capability::Policy);
            let limit =
                forbidden.clone().or_else(|| policy.why_not_holder(wanted.capability, &name, &origin)).or(required);
            Row::Grant { plugin: name.clone(), wanted, limit }
        }));
    }
    rows.push(Row::Heading("Remembered answers".into(), if answers.is_empty() { "none" } else { "" }.into()));
    rows.extend(answers.into_iter().map(Row::Answer));
    rows
}

impl Row {
    /// The row's name and note, which leave room for a grant's buttons.
    fn line(&self, theme: &Theme, mut width: u16) -> Line<'static> {
        let (name, note) = match self {
            Self::Heading(name, note) => (Span::styled(name.clone(), Style::new().bold()), note.clone()),
            Self::Answer(answer) => {
                let who = answer.subject.split('@').next().unwrap_or_default();
                let name = label(&format!("{who} {}", answer.action), MAX_CHARS);
                (format!(" {name}").into(), label(answer.resource.as_deref().unwrap_or("anything"), MAX_CHARS))
            }
            Self::Grant { wanted, limit, .. } => {
                width = width.saturating_sub(modes::width(MODES) + 1);
                let note = if limit.is_some() { "set by this machine's policy" } else { &wanted.reason };
                (format!(" {:<12}", wanted.capability.to_string()).into(), label(note, MAX_CHARS))
            }
        };
        let mut line = ellipsize(name, width);
        let rest = width.saturating_sub(line.width() as u16);
        if rest > 8 {
            line.extend(ellipsize(Span::styled(format!(" {note}"), theme.muted), rest));
        }
        line
    }

    fn details(&self) -> Vec<String> {
        match self {
            Self::Heading(..) => Vec::new(),
            Self::Grant { plugin, wanted, limit } => {
                let reach = scope::in_plain_words(wanted.capability, &wanted.scope);
                let reach = if reach.is_empty() { reach } else { format!(" ({reach})") };
                let can = format!("Lets {plugin} {}{reach}.", scope::what_it_can(wanted.capability, &wanted.scope));
                let fixed = limit.as_ref().map(|why| format!("Fixed: {why}."));
                fixed.into_iter().chain([can, format!("Its author's reason: {}", wanted.reason)]).collect()
            }
            Self::Answer(answer) => {
                let folder = answer.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
                let what = label(answer.resource.as_deref().unwrap_or("anything"), 10 * MAX_CHARS);
                vec![
                    format!("Yes to {}, {}:", answer.subject, answer.lasts),
                    format!("{} {what}{folder}", answer.action),
                ]
            }
        }
    }
}

impl GrantsScreen {
    pub fn open(tasks: &Tasks, plugins: &Plugins) -> Self {
        let screen = Self::default();
        screen.model.refresh(tasks, plugins, async { Ok(()) });
        screen
    }

    /// Moves the choice by some rows, passing over headings.
    fn step(&mut self, by: isize) {
        let rows = self.model.rows.lock();
        let choosable: Vec<usize> = (0..rows.len()).filter(|&index| !matches!(rows[index], Row::Heading(..))).collect();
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
        let rows = model.rows.lock();
        let inside = canvas.panel(centered(scene.body, WIDTH, rows.len().max(1) + DETAIL_ROWS + 8), "Grants", theme);
        let details = rows.get(self.chosen).map(Row::details).unwrap_or_default();
        let details: Vec<String> = details.iter().flat_map(|text| wrap(&printable(text), inside.width)).collect();
        let foot = details.len().max(DETAIL_ROWS).min(usize::from(inside.height) / 2) + 2;
        let height = usize::from(inside.height).saturating_sub(foot).max(1);
        self.list = Rect { height: height as u16, ..inside }.intersection(inside);
        // The row above stays in view too, since it may be the plugin's name.
        let mut first_shown = self.first_shown.min(self.chosen.saturating_sub(1));
        // A heading with nothing under it cannot be chosen, so the row before it brings it into view.
        if matches!(rows.get(self.chosen + 1..), Some([Row::Heading(..)])) {
            first_shown = first_shown.max(rows.len().saturating_sub(height));
        }
        let chosen = Some(self.chosen).filter(|&index| !matches!(rows.get(index), Some(Row::Heading(..))));
        let view = ListView { count: rows.len(), first_shown, chosen, chosen_style: theme.chosen.not_bold() };
        self.first_shown = canvas.list(self.list, theme, view, |index| rows[index].line(theme, inside.width));
        self.buttons.clear();
        for ((index, item), area) in rows.iter().enumerate().skip(self.first_shown).zip(self.list.rows()) {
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
        let keys = if matches!(rows.get(self.chosen), Some(Row::Answer(_))) { "x forget" } else { "←→ change" };
        let hints = Span::styled(format!("↑↓ choose · {keys} · Esc close"), theme.muted);
        canvas.text(row(inside, height + foot - 1), hints);
    }

    fn key(&mut self, key: &Key) -> Outcome {
        let mode_at = |place: usize| MODES.get(place).map(|&(mode, _)| mode);
        match key.chord().to_string().as_str() {
            name if is_cancel(key) || name == "q" => return Outcome::Close,
            "Left" | "h" => return self.set(move |place| mode_at(place.checked_sub(1)?)),
            "Right" | "l" => return self.set(move |place| mode_at(place + 1)),
            "x" | "Delete" => return self.forget(),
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

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        match kind {
            MouseKind::WheelDown => self.step(1),
            MouseKind::WheelUp => self.step(-1),
            MouseKind::Press(Button::Left) if self.list.contains(at) => {
                self.chosen = self.first_shown + usize::from(at.y - self.list.y);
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
