//! What each key does in copy mode.

use super::motion::{self, Find};
use super::search::{Progress, Search};
use super::selection::{Selection, Shape};
use super::text::{cell_at, last_line, link_at};
use super::viewport::Viewport;
use crate::overlay::{Field, is_cancel};
use lockpane_system::config::CopyCommand;
use lockpane_term::input::{Key, KeyCode};
use lockpane_term::{Line, Point, Terminal};

/// This limit keeps a slip of the finger from running a motion for minutes.
const MAX_COUNT: u32 = 99_999;

#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Leave,
    Copy(Selection),
    Open(String),
}

impl Viewport {
    /// `command` is what the key is bound to.
    pub(super) fn key(&mut self, terminal: &Terminal, key: &Key, command: Option<CopyCommand>) -> Effect {
        let typed = key.text().and_then(|text| text.chars().next());
        let digit = typed.and_then(|typed| typed.to_digit(10)).filter(|&digit| digit > 0 || self.count.is_some());
        if self.search_field().is_some() {
            self.search_key(terminal, key);
        } else if let Some(find) = self.pending_find.take() {
            self.last_find = typed.map(|typed| (find, typed)).or(self.last_find);
            typed.inspect(|_| self.find(terminal, false, false));
            self.count = None;
        } else if let Some(digit) = digit {
            self.count = Some((self.count.unwrap_or(0) * 10 + digit).min(MAX_COUNT));
        } else {
            return self.run(terminal, command.unwrap_or(CopyCommand::None));
        }
        Effect::None
    }

    pub(super) fn run(&mut self, terminal: &Terminal, command: CopyCommand) -> Effect {
        use CopyCommand as C;
        let given = self.count.take();
        let (count, page) = (given.unwrap_or(1), i64::from(self.height));
        let (at, times) = (self.cursor.unwrap_or_default(), i64::from(count));
        if let Some(to) = motion::target(terminal, at, command, count) {
            self.move_to(terminal, to);
            return Effect::None;
        }
        match command {
            C::Up => self.move_down(terminal, -times),
            C::Down => self.move_down(terminal, times),
            C::ScrollUp => self.scroll(terminal, -times),
            C::ScrollDown => self.scroll(terminal, times),
            C::HalfPageUp => self.turn_page(terminal, -times * (page / 2).max(1)),
            C::HalfPageDown => self.turn_page(terminal, times * (page / 2).max(1)),
            C::PageUp => self.turn_page(terminal, -times * (page - 2).max(1)),
            C::PageDown => self.turn_page(terminal, times * (page - 2).max(1)),
            C::Bottom if given.is_none() => self.move_to(terminal, last_line(terminal).start()),
            C::Top | C::Bottom => self.jump_to(terminal, Line(terminal.first_line().0 + u64::from(count) - 1).start()),
            C::ScreenTop => self.move_to(terminal, self.top.start()),
            C::ScreenMiddle => self.move_to(terminal, Line(self.top.0.midpoint(self.bottom().0)).start()),
            C::ScreenBottom => self.move_to(terminal, self.bottom().start()),
            C::PreviousPrompt | C::NextPrompt => {
                let prompt = match command {
                    C::NextPrompt => terminal.prompt_lines().filter(|&line| line > at.line).take(count as _).last(),
                    _ => terminal.prompt_lines().rev().filter(|&line| line < at.line).take(count as _).last(),
                };
                prompt.inspect(|line| self.move_to(terminal, line.start()));
            }
            C::FindForward | C::FindBackward | C::TillForward | C::TillBackward => {
                let forward = matches!(command, C::FindForward | C::TillForward);
                self.pending_find = Some(Find { forward, short: matches!(command, C::TillForward | C::TillBackward) });
                self.count = given;
            }
            C::FindAgain | C::FindReverse => {
                self.count = given;
                self.find(terminal, true, command == C::FindReverse);
            }
            C::SearchForward | C::SearchBackward => {
                self.search = Some(Search::new(command == C::SearchForward, (at, self.top)));
            }
            C::WordForward | C::WordBackward => {
                let word = Selection { anchor: at, head: at, shape: Shape::Words }.extent(terminal);
                let word = terminal.text_between(word.start, word.end);
                let mut search = Search::new(command == C::WordForward, (at, self.top));
                search.edit(|field| field.insert(&regex::escape(&word.trim().to_lowercase())));
                search.is_editing = false;
                self.search = Some(search);
            }
            C::NextMatch | C::PreviousMatch => {
                self.search.iter_mut().for_each(|search| search.again(at, command == C::PreviousMatch, count));
            }
            C::Select => self.select(at, Shape::Characters),
            C::SelectLines => self.select(at, Shape::Lines),
            C::SelectRectangle => self.select(at, Shape::Rectangle),
            C::OtherEnd => {
                if let Some(other) = self.selection.as_mut().map(|it| std::mem::replace(&mut it.anchor, at)) {
                    self.move_to(terminal, other);
                }
            }
            C::Copy => {
                let line = Selection { anchor: at, head: at, shape: Shape::Lines };
                return Effect::Copy(self.selection.unwrap_or(line));
            }
            C::OpenLink => return link_at(terminal, at).map_or(Effect::None, Effect::Open),
            C::Cancel if self.selection.take().is_some() || given.is_some() => {}
            C::Cancel | C::Leave => return Effect::Leave,
            _ => {}
        }
        self.continue_search(terminal);
        Effect::None
    }

    /// The pattern while it is being typed, and whether the search goes down.
    pub fn search_field(&self) -> Option<(&Field, bool)> {
        self.search.as_ref().filter(|search| search.is_editing).map(|search| (&search.field, search.forward))
    }

    /// A few words on how the last search went.
    pub fn search_note(&self) -> &str {
        self.search.as_ref().map_or("", |search| search.note)
    }

    pub fn edit_search(&mut self, change: impl FnOnce(&mut Field)) {
        if let Some(search) = &mut self.search {
            search.edit(change);
        }
    }

    pub fn is_searching(&self) -> bool {
        self.search.as_ref().is_some_and(Search::is_running)
    }

    /// Searches a little further. Returns whether that came to an end.
    pub(super) fn continue_search(&mut self, terminal: &Terminal) -> bool {
        let Some(search) = &mut self.search else { return false };
        match search.step(terminal) {
            Progress::Idle | Progress::Running => return false,
            Progress::Found(point) => self.jump_to(terminal, point),
            Progress::Missing if search.is_editing => self.return_to_origin(terminal),
            Progress::Missing => {}
        }
        true
    }

    fn search_key(&mut self, terminal: &Terminal, key: &Key) {
        let Some(search) = &mut self.search else { return };
        let is_empty = search.field.text().is_empty();
        if is_cancel(key) || is_empty && matches!(key.code, KeyCode::Enter | KeyCode::Backspace) {
            self.return_to_origin(terminal);
            self.search = None;
        } else if key.code == KeyCode::Enter {
            search.is_editing = false;
        } else {
            search.edit(|field| field.key(key));
            self.continue_search(terminal);
        }
    }

    fn return_to_origin(&mut self, terminal: &Terminal) {
        if let Some((cursor, top)) = self.search.as_ref().map(|search| search.origin) {
            self.top = top;
            self.move_to(terminal, cursor);
        }
    }

    fn move_down(&mut self, terminal: &Terminal, lines: i64) {
        if let Some(at) = self.cursor {
            self.move_to(terminal, Point { line: Line(at.line.0.saturating_add_signed(lines)), col: self.column });
        }
    }

    /// The cursor keeps its place on the screen, until the end of the history stops the page.
    fn turn_page(&mut self, terminal: &Terminal, lines: i64) {
        let before = self.cursor;
        self.scroll(terminal, lines);
        self.cursor = before;
        self.move_down(terminal, lines);
    }

    fn find(&mut self, terminal: &Terminal, is_repeat: bool, reverse: bool) {
        let Some((at, (find, wanted))) = self.cursor.zip(self.last_find) else { return };
        let find = Find { forward: find.forward != reverse, ..find };
        if let Some(to) = find.target(terminal, at, wanted, self.count.take().unwrap_or(1), is_repeat) {
            self.move_to(terminal, Point { col: cell_at(terminal, to).start, ..to });
        }
    }

    /// The same key again drops the selection, and another changes its shape.
    fn select(&mut self, at: Point, shape: Shape) {
        let anchor = self.selection.map_or(at, |selection| selection.anchor);
        let is_same = self.selection.is_some_and(|selection| selection.shape == shape);
        self.selection = (!is_same).then_some(Selection { anchor, head: at, shape });
    }
}
