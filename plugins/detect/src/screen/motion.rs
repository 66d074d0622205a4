//! Tells what is animated from what was drawn once. A spinner that has stopped proves nothing.

use crate::report::Millis;

/// The slowest spinners and timers step once a second, and a busy machine delays them.
const LONGEST_STEP: Millis = 2_000;

/// Follows the text that one rule matches.
#[derive(Debug, Default)]
pub struct Animation {
    text: Option<String>,
    stepped_at: Option<Millis>,
}

impl Animation {
    /// Until when the text counts as moving, if it does now.
    pub fn see(&mut self, text: Option<&str>, now: Millis) -> Option<Millis> {
        if self.text.as_deref() != text {
            self.stepped_at = (self.text.is_some() && text.is_some()).then_some(now);
            self.text = text.map(str::to_owned);
        }
        self.stepped_at.map(|at| at + LONGEST_STEP).filter(|&until| now < until)
    }
}

/// Finds a spinner or timer in any wording: a row that is redrawn in place and stays much the same.
#[derive(Debug, Default)]
pub struct Spinner {
    rows: Vec<String>,
    /// The row that last stepped, and when.
    last: Option<(String, Millis)>,
    confirmed: bool,
}

pub enum Spin<'a> {
    Still,
    /// One step can be anything, such as a counter that went up.
    Suspected {
        row: &'a str,
    },
    Confirmed {
        row: &'a str,
        until: Millis,
    },
}

impl Spinner {
    /// How many rows of text above the input box can hold it. Tips and queued prompts come between the two.
    pub const ROWS: usize = 5;

    /// Scrolling changes most rows at once; a spinner and a timer change two.
    const MOST_ROWS_CHANGED: usize = 2;

    /// How long a first frame or a single step keeps the agent from being called idle. Most spinners step sooner.
    pub const DOUBT: Millis = 250;

    pub fn see(&mut self, rows: &[&str], now: Millis) -> Spin<'_> {
        self.last.take_if(|(row, at)| now >= *at + LONGEST_STEP || !rows.iter().any(|new| is_step(row, new)));
        if self.rows != rows {
            let changed: Vec<_> =
                self.rows.iter().rev().zip(rows.iter().rev()).filter(|(old, new)| old != new).collect();
            let step = changed.iter().find(|(old, new)| is_step(old, new));
            if let Some((_, row)) = step.filter(|_| changed.len() <= Self::MOST_ROWS_CHANGED) {
                self.confirmed = self.last.is_some();
                self.last = Some((row.to_string(), now));
            }
            self.rows = rows.iter().map(|row| row.to_string()).collect();
        }
        match &self.last {
            Some((row, at)) if self.confirmed => Spin::Confirmed { row, until: at + LONGEST_STEP },
            Some((row, at)) if now < at + Self::DOUBT => Spin::Suspected { row },
            _ => Spin::Still,
        }
    }
}

/// Whether two rows differ at most in digits, symbols and a leading glyph.
fn is_step(old: &str, new: &str) -> bool {
    fn letters(row: &str) -> impl Iterator<Item = char> {
        let row = row.trim_start();
        let glyph = row.split(' ').next().filter(|word| word.chars().count() == 1).unwrap_or("");
        row[glyph.len()..].chars().filter(|c| c.is_alphabetic())
    }
    letters(old).eq(letters(new)) && !is_picture(old) && !is_picture(new)
}

/// Agents animate their logos and mascots while they wait.
fn is_picture(row: &str) -> bool {
    /// A spinner with no words is a few glyphs near the left edge.
    const LONGEST_BARE_SPINNER: usize = 12;

    let quadrants = row.chars().filter(|c| matches!(c, '▌' | '▐' | '▖'..='▟')).count();
    quadrants > 1 || (!row.contains(char::is_alphabetic) && row.chars().count() > LONGEST_BARE_SPINNER)
}
