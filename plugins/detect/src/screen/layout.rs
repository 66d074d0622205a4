//! Divides a screen into the regions that rules read, by finding the box that the person types in.
//!
//! Invariant: the text in the box is in no region, and there is a dialog region only while no box is in view. That
//! is what keeps a draft, or prose above the box, from being taken for a dialog.

use std::cell::OnceCell;

use super::Screen;
use crate::profile::RuleSet;
use crate::profile::format::{Cursor, InputShape, Region};

const SIDE_BORDERS: [char; 4] = [' ', '│', '┃', '║'];

/// In a box with side borders, one of these follows the border.
const PROMPT_MARKS: [char; 4] = ['❯', '›', '>', '→'];

pub struct Layout<'a> {
    title: &'a str,
    rows: Vec<&'a str>,
    input: Option<InputBox>,
    dialog: OnceCell<Vec<&'a str>>,
}

/// Its rows, borders included.
#[derive(Clone, Copy)]
struct InputBox {
    top: usize,
    end: usize,
    /// Its first row of text, and the row after its last.
    text: (usize, usize),
    is_bare: bool,
}

impl<'a> Layout<'a> {
    pub fn of(screen: &'a Screen, rules: &RuleSet) -> Self {
        let sidebar = rules.sidebar.filter(|sidebar| screen.cols >= sidebar.min_cols);
        let crop = |row: &'a String| {
            let cut =
                sidebar.and_then(|sidebar| row.char_indices().nth(screen.cols.saturating_sub(sidebar.width).into()));
            row[..cut.map_or(row.len(), |(at, _)| at)].trim_end()
        };
        let mut rows: Vec<_> = screen.rows.iter().map(crop).collect();
        rows.truncate(rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1));
        let input = rules.inputs.iter().find_map(|shape| find_input(shape, &rows, screen));
        Self { title: screen.title.trim(), rows, input, dialog: OnceCell::new() }
    }

    /// Text before the cursor is a draft. Text after it may be the agent's own hint, so then it cannot be told.
    pub fn has_draft(&self, screen: &Screen) -> Option<bool> {
        let ((first, end), cursor_row) = (self.input?.text, usize::from(screen.cursor_row));
        let has_mark = !self.input?.is_bare;
        let written = |row: usize, columns: usize| {
            let shown: String = self.rows[row].chars().take(columns).collect();
            // The first row starts with the prompt, which can be a word.
            let text = if row == first && has_mark {
                shown.trim_start().split_once(' ').unwrap_or_default().1
            } else {
                &shown
            };
            text.trim_matches(|c| SIDE_BORDERS.contains(&c) || PROMPT_MARKS.contains(&c)).to_owned()
        };
        let before_cursor = |row| written(row, if row == cursor_row { screen.cursor_col.into() } else { usize::MAX });
        if cursor_row < end && (first..=cursor_row).any(|row| !before_cursor(row).is_empty()) {
            return Some(true);
        }
        (first..end).all(|row| written(row, usize::MAX).is_empty()).then_some(false)
    }

    /// Returns the draft's length in rows, if the cursor is indented on an empty row below its text. That is how the
    /// box looks when the agent has taken Enter as a line break.
    pub fn line_break(&self, screen: &Screen, rules: &RuleSet) -> Option<usize> {
        let is_empty = |row: usize| self.rows.get(row).is_some_and(|row| row.trim_matches(SIDE_BORDERS).is_empty());
        let cursor_row = usize::from(screen.cursor_row);
        if screen.cursor_col == 0 || !is_empty(cursor_row) {
            return None;
        }
        let rows_to_cursor = |layout: &Layout, screen: &Screen| {
            let first = layout.input?.text.0;
            (cursor_row > first && layout.has_draft(screen)?).then(|| cursor_row - first + 1)
        };
        if self.has_draft(screen).is_some() {
            return rows_to_cursor(self, screen);
        }
        // Some boxes are taken to end at an empty row, so look again as if the cursor were still on the text.
        let last_written = (0..cursor_row).rfind(|&row| !is_empty(row))?;
        let earlier = Screen { cursor_row: last_written.try_into().ok()?, cursor_col: screen.cols, ..screen.clone() };
        rows_to_cursor(&Layout::of(&earlier, rules), &earlier)
    }

    pub fn is_blank(&self) -> bool {
        self.rows.is_empty()
    }

    /// The region's last `count` rows of text, or `None` if this screen has no such region.
    pub fn rows(&self, region: Region, count: usize) -> Option<Vec<&'a str>> {
        let rows = match (region, self.input) {
            (Region::Title, _) => &[self.title][..],
            (Region::Input, Some(_)) => &[],
            (Region::AboveInput, Some(input)) => &self.rows[..input.top],
            (Region::BelowInput, Some(input)) => &self.rows[input.end..],
            (Region::Dialog, None) => {
                self.dialog.get_or_init(|| self.rows.iter().map(|row| row.trim_matches(SIDE_BORDERS)).collect())
            }
            _ => return None,
        };
        let mut last: Vec<_> = rows.iter().copied().rev().filter(|row| !row.is_empty()).take(count).collect();
        last.reverse();
        Some(last)
    }
}

fn find_input(shape: &InputShape, rows: &[&str], screen: &Screen) -> Option<InputBox> {
    let cursor_row = usize::from(screen.cursor_row);
    if shape.cursor == Some(Cursor::Shown) && !screen.cursor_visible {
        return None;
    }
    (0..rows.len()).rev().filter(|&prompt| shape.prompt.matches(rows[prompt])).find_map(|prompt| {
        let top = match &shape.opens {
            Some(opens) => {
                (prompt.saturating_sub(shape.opens_within)..prompt).rfind(|&row| opens.matches(rows[row]))?
            }
            None => prompt,
        };
        let is_body = |row: usize| shape.body.as_ref().is_some_and(|body| body.matches(rows[row]));
        let mut below = prompt + 1..rows.len();
        let (text_end, end) = match &shape.closes {
            Some(closes) => {
                let border = below.find(|&row| closes.matches(rows[row]) || !is_body(row))?;
                closes.matches(rows[border]).then_some((border, border + 1))?
            }
            None => {
                let ends = |&row: &usize| !is_body(row) || (rows[row].is_empty() && row > cursor_row);
                let end = below.find(ends).unwrap_or(rows.len());
                (end, end)
            }
        };
        let holds_cursor = (prompt..text_end).contains(&cursor_row);
        let footer_rows = rows[end..].iter().filter(|row| !row.is_empty()).count();
        // A menu's marker looks like a prompt. Only a draft has the cursor in its text and a footer below that.
        let is_option = |row: &&str| option_column(row).is_some();
        let is_menu = option_column(rows[prompt]).is_some_and(|column| {
            let typing = holds_cursor && (cursor_row > prompt || usize::from(screen.cursor_col) > column);
            rows[..prompt].last().is_some_and(is_option)
                || (rows[prompt + 1..text_end].iter().any(is_option) && !(typing && footer_rows > 0))
        });
        (footer_rows <= shape.footer_rows && (holds_cursor || shape.cursor.is_none()) && !is_menu).then_some(InputBox {
            top,
            end,
            text: (prompt, text_end),
            is_bare: shape.bare,
        })
    })
}

/// Where the number stands in a row such as `❯ 1. Yes` or `  2) No`.
fn option_column(row: &str) -> Option<usize> {
    let text = row.trim_start_matches(|c: char| !c.is_alphanumeric());
    let after = text.strip_prefix(|c: char| c.is_ascii_digit())?.strip_prefix(['.', ')', ']'])?;
    after.starts_with(' ').then(|| row[..row.len() - text.len()].chars().count())
}
