//! opencode keeps its conversations in one SQLite database. Only the list of them is read.

use std::cmp::Reverse;

use lockpane_sdk::{Error, Result, files};

use crate::sqlite::{self, Database, Part};
use crate::{Agent, Conversation, is_id, one_line};

const DATABASE: &str = "~/.local/share/opencode/opencode.db";

/// Latest first, and whether there were too many to read.
pub fn conversations() -> Result<(Vec<Conversation>, bool)> {
    match files::stat(DATABASE) {
        Err(Error::NotFound(_)) => return Ok(Default::default()),
        found => found?,
    };
    let read = |part, offset, length| {
        let path = format!("{DATABASE}{}", if part == Part::Log { "-wal" } else { "" });
        files::read(&path, offset, length).unwrap_or_default()
    };
    let columns = ["id", "parent_id", "directory", "title", "time_updated"];
    let rows = Database::open(&read).and_then(|it| Some((it.select("session", columns)?, it.is_partial.get())));
    let (rows, is_partial) =
        rows.ok_or_else(|| Error::Failed(format!("{DATABASE} is damaged, or in a format that is not known")))?;
    let mut found: Vec<_> = rows.iter().filter_map(conversation).collect();
    found.sort_by_key(|it| Reverse(it.updated_milliseconds));
    Ok((found, is_partial))
}

fn conversation([id, parent, directory, title, updated]: &[sqlite::Value; 5]) -> Option<Conversation> {
    Some(Conversation {
        agent: Agent::Opencode,
        id: id.text().filter(|id| is_id(id) && parent.text().is_none())?.into(),
        cwd: directory.text().filter(|cwd| cwd.starts_with('/')).map(String::from),
        title: title.text().and_then(one_line),
        updated_milliseconds: updated.number()?,
    })
}
