//! A question at the foot of the agent pane: pick one, pick several, or type a line.
//!
//! Invariant: it has a field of its own, so what the person was typing is still there afterwards.

use lockpane_sdk::task;

use super::editor::Editor;
use super::rows::{self, Row, Style};
use crate::chat::Chat;
use crate::text::{brief, random};

const MAX_SHOWN: usize = 8;
const MAX_TITLE_ROWS: usize = 3;

pub struct Item {
    label: String,
    detail: String,
    is_ticked: bool,
}

impl Item {
    pub fn new(label: &str, detail: &str) -> Self {
        Self { label: brief(label, 200), detail: brief(detail, 200), is_ticked: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    One,
    Many,
    Line,
}

pub struct Dialog {
    id: u64,
    kind: Kind,
    title: String,
    items: Vec<Item>,
    /// Among the items that match the field.
    selected: usize,
    field: Editor,
    /// Whether it was answered or left, once it is either.
    is_answered: Option<bool>,
    /// The agent waits for it.
    pub is_from_agent: bool,
}

pub async fn choose(chat: &Chat, title: &str, items: Vec<Item>, selected: usize) -> Option<usize> {
    let dialog = put(chat, Kind::One, title, items, selected, "").await?;
    dialog.matching().get(dialog.selected).copied()
}

pub async fn choose_many(chat: &Chat, title: &str, items: Vec<Item>) -> Option<Vec<usize>> {
    let items = put(chat, Kind::Many, title, items, 0, "").await?.items;
    Some((0..items.len()).filter(|&at| items[at].is_ticked).collect())
}

pub async fn enter(chat: &Chat, title: &str, text: &str) -> Option<String> {
    Some(put(chat, Kind::Line, title, Vec::new(), 0, text).await?.field.take())
}

async fn put(chat: &Chat, kind: Kind, title: &str, items: Vec<Item>, selected: usize, text: &str) -> Option<Dialog> {
    let (id, mut field) = (random(), Editor::default());
    field.insert(text);
    let is_from_agent = chat.turn().is_some_and(|turn| turn.held.get() > 0);
    let dialog =
        Dialog { id, kind, title: brief(title, 500), items, selected, field, is_answered: None, is_from_agent };
    chat.edit().face.dialogs.push_back(dialog);
    if chat.read().face.pane().is_none() {
        super::notify("The agent has a question; open the agent pane to answer it");
    }
    let _undo = task::on_drop(|| chat.edit().face.dialogs.retain(|dialog| dialog.id != id));
    let place =
        || chat.read().face.dialogs.iter().position(|it| it.id == id && (it.is_answered.is_some() || chat.is_gone()));
    let place = task::until(place).await;
    let dialog = chat.edit().face.dialogs.remove(place);
    dialog.filter(|dialog| dialog.is_answered == Some(true))
}

impl Dialog {
    fn matching(&self) -> Vec<usize> {
        let wanted = self.field.text().to_lowercase();
        let matches = |item: &Item| format!("{} {}", item.label, item.detail).to_lowercase().contains(&wanted);
        (0..self.items.len()).filter(|&at| matches(&self.items[at])).collect()
    }

    pub fn press(&mut self, key: &str, text: Option<&str>) {
        let matching = self.matching();
        let count = matching.len().max(1);
        match key {
            "Escape" | "C-c" => self.is_answered = Some(false),
            "Enter" | "KPEnter" if self.kind == Kind::One && matching.is_empty() => {}
            "Enter" | "KPEnter" => self.is_answered = Some(true),
            "Up" | "C-p" | "BTab" => self.selected = (self.selected + count - 1) % count,
            "Down" | "C-n" | "Tab" => self.selected = (self.selected + 1) % count,
            "Space" if self.kind == Kind::Many => {
                matching.get(self.selected).into_iter().for_each(|&at| self.items[at].is_ticked ^= true);
            }
            _ if self.field.press(key) => self.selected = 0,
            _ => text.into_iter().for_each(|text| self.paste(text)),
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.field.insert(text);
        self.selected = 0;
    }

    /// Its rows, and the cursor among them.
    pub fn draw(&self, width: usize, height: usize) -> (Vec<Row>, (usize, usize)) {
        let mut rows = rows::wrap(&[], &[], &[(Style::BOLD, &self.title)], width);
        rows.truncate(MAX_TITLE_ROWS.min(height / 3).max(1));
        rows.iter_mut().for_each(|row| row.continues = false);
        let (matching, room) = (self.matching(), height.saturating_sub(rows.len() + 1).clamp(1, MAX_SHOWN));
        for (place, &at) in matching.iter().enumerate().skip((self.selected + 1).saturating_sub(room)).take(room) {
            let Item { label, detail, is_ticked } = &self.items[at];
            let tick = if self.kind != Kind::Many {
                ""
            } else if *is_ticked {
                "[x] "
            } else {
                "[ ] "
            };
            rows.push(item_row(place == self.selected, &format!("{tick}{label}"), detail, width));
        }
        let more = if matching.len() > room { format!(" · {} in all", matching.len()) } else { String::new() };
        let hint = match self.kind {
            Kind::One => format!("type to filter · ↑↓ · Enter picks · Esc leaves{more}"),
            Kind::Many => format!("Space ticks · Enter is done · Esc leaves{more}"),
            Kind::Line => "Enter is done · Esc leaves".into(),
        };
        let (field, (_, column)) = self.field.draw(&hint, width, 1);
        let cursor = (rows.len(), column);
        rows.extend(field);
        (rows, cursor)
    }
}

pub fn item_row(is_selected: bool, label: &str, detail: &str, width: usize) -> Row {
    let (style, mark) = if is_selected { (Style::BOLD.and(Style::CYAN), "▸ ") } else { (Style::PLAIN, "  ") };
    Row::of(&[(style, mark), (style, &format!("{label:<14}  ")), (Style::DIM, detail)], width)
}
