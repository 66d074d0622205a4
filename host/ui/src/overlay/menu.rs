//! The menu that a right click opens.

use ratatui::layout::{Position, Rect};

use super::picker::draw_items;
use super::{Item, Outcome, Overlay};
use crate::chrome::{Canvas, Scene};
use lockpane_term::input::{Key, MouseKind};

pub struct Menu {
    /// There is always at least one item.
    items: Vec<Item>,
    at: Position,
    chosen: usize,
    first_shown: usize,
    /// The button that opened it is being dragged, so letting go chooses.
    is_dragged: bool,
    list: Rect,
}

impl Menu {
    pub fn new(at: Position, items: Vec<Item>) -> Self {
        Self { items, at, chosen: 0, first_shown: 0, is_dragged: false, list: Rect::ZERO }
    }
}

impl Overlay for Menu {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let width = self.items.iter().map(Item::width).max().unwrap_or(0) as u16 + 4;
        let area = Rect::new(self.at.x, self.at.y, width, self.items.len() as u16 + 2).clamp(scene.body);
        self.list = canvas.panel(area, "", scene.theme);
        let items: Vec<&Item> = self.items.iter().collect();
        self.first_shown = draw_items(canvas, scene.theme, self.list, &items, self.first_shown, self.chosen);
    }

    fn key(&mut self, key: &Key) -> Outcome {
        let step = match key.chord().to_string().as_str() {
            "Down" | "j" | "Tab" => 1,
            "Up" | "k" | "BTab" => self.items.len() - 1,
            "Enter" => return self.items[self.chosen].choose(),
            _ => return Outcome::Close,
        };
        self.chosen = (self.chosen + step) % self.items.len();
        Outcome::Stay
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        let over = self.list.contains(at).then(|| self.first_shown + usize::from(at.y - self.list.y));
        let over = over.filter(|&index| index < self.items.len());
        self.is_dragged |= matches!(kind, MouseKind::Drag(_));
        match (kind, over) {
            (MouseKind::Press(_), None) => return Outcome::Close,
            (MouseKind::Press(_), Some(index)) => return self.items[index].choose(),
            (MouseKind::Release(_), Some(index)) if self.is_dragged => return self.items[index].choose(),
            (MouseKind::Drag(_) | MouseKind::Move, Some(index)) => self.chosen = index,
            _ => {}
        }
        Outcome::Stay
    }
}
