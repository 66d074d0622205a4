//! Prints a list for a command's caller, as fast as the caller reads it.

use std::iter::Peekable;
use std::rc::Rc;

use lockpane_sdk::commands::{self, RunId};
use lockpane_sdk::{Error, Result};

use crate::listing::Row;

/// Enough of an id to find it by, where its start is a time.
const SHOWN_ID_CHARS: usize = 13;

const WRITE_BYTES: usize = 128 << 10;

/// So that one call stays short, however fast the caller reads.
const MAX_WRITES_AT_ONCE: usize = 16;

pub struct Printing {
    run: RunId,
    pieces: Peekable<Box<dyn Iterator<Item = String>>>,
    unsent: String,
}

impl Printing {
    pub fn json(run: RunId, rows: Vec<Rc<Row>>) -> Self {
        let comma = |index| if index == 0 { "" } else { "," };
        let rows =
            rows.into_iter().enumerate().map(move |(at, row)| format!("{}{}", comma(at), serde_json::json!(row)));
        Self::of(run, ["[".into()].into_iter().chain(rows).chain(["]\n".into()]))
    }

    pub fn table(run: RunId, rows: Vec<Rc<Row>>) -> Self {
        let cells = |row: &Row| {
            let id = row.id.as_deref().unwrap_or("-").chars().take(SHOWN_ID_CHARS).collect();
            let pane = row.pane.map_or("-".into(), |pane| pane.to_string());
            [id, row.agent.clone(), pane, row.when(), row.folder()]
        };
        let heading = ["ID", "AGENT", "PANE", "STATE", "FOLDER"].map(String::from);
        let mut widths = heading.clone().map(|cell| cell.len());
        for line in rows.iter().map(|row| cells(row)) {
            widths.iter_mut().zip(line).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        let spell = move |line: [String; 5], title: &str| {
            let padded: String = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            format!("{padded}{title}\n")
        };
        let lines = rows.into_iter().map(move |row| spell(cells(&row), row.label()));
        Self::of(run, [spell(heading, "TITLE")].into_iter().chain(lines))
    }

    pub fn of(run: RunId, pieces: impl Iterator<Item = String> + 'static) -> Self {
        let pieces: Box<dyn Iterator<Item = String>> = Box::new(pieces);
        Self { run, pieces: pieces.peekable(), unsent: String::new() }
    }

    /// Writes what the caller has room for, and ends the run after the last of it. Returns whether any is left.
    pub fn advance(&mut self) -> Result<bool> {
        for _ in 0..MAX_WRITES_AT_ONCE {
            while let Some(piece) = self.pieces.next_if(|_| self.unsent.len() < WRITE_BYTES) {
                self.unsent += &piece;
            }
            if self.unsent.is_empty() {
                return commands::exit(self.run, 0).map(|()| false);
            }
            match commands::write_stdout(self.run, self.unsent.as_bytes()) {
                Err(Error::Limit(_)) => break,
                written => written.map(|()| self.unsent.clear())?,
            }
        }
        Ok(true)
    }
}
