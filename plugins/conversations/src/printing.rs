//! Prints a list for a command's caller, as fast as the caller reads it.

use std::rc::Rc;

use lockpane_sdk::Result;
use lockpane_sdk::commands::{self, RunId};

use crate::listing::Row;

/// Enough of an id to find it by, where its start is a time.
const SHOWN_ID_CHARS: usize = 13;

const WRITE_BYTES: usize = 128 << 10;

pub async fn json(run: RunId, rows: Vec<Rc<Row>>) -> Result {
    let comma = |index| if index == 0 { "" } else { "," };
    let rows = rows.into_iter().enumerate().map(move |(at, row)| format!("{}{}", comma(at), serde_json::json!(row)));
    print(run, ["[".into()].into_iter().chain(rows).chain(["]\n".into()])).await
}

pub async fn table(run: RunId, rows: Vec<Rc<Row>>) -> Result {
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
    print(run, [spell(heading, "TITLE")].into_iter().chain(lines)).await
}

async fn print(run: RunId, pieces: impl Iterator<Item = String>) -> Result {
    let (mut pieces, mut unsent) = (pieces.peekable(), String::new());
    while let Some(piece) = pieces.next() {
        unsent += &piece;
        if unsent.len() >= WRITE_BYTES || pieces.peek().is_none() {
            commands::write_all(run, std::mem::take(&mut unsent).as_bytes()).await?;
        }
    }
    Ok(())
}
