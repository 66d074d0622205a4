//! opencode keeps its conversations in one SQLite database. Only the list of them is read.

use std::cmp::Reverse;

use lockpane_catalog::{Agent, Format, is_id};
use lockpane_sdk::{Error, Result, files};

use crate::search::folders_of;
use crate::sqlite::{self, Database, Part};
use crate::{Conversation, one_line};

/// Versions 1 and 2 share the file, and each has a table of its own.
const TABLES: [&str; 2] = ["session_v2", "session"];

/// Whether the agent's conversations are in such a database, and not in transcripts.
pub fn is_used_by(agent: &Agent) -> bool {
    agent.records.as_ref().is_some_and(|records| records.format == Format::Opencode)
}

/// Latest first, and whether there were too many to read.
pub fn conversations(agent: &'static Agent) -> Result<(Vec<Conversation>, bool)> {
    let Some(records) = agent.records.as_ref().filter(|_| is_used_by(agent)) else { return Ok(Default::default()) };
    let (mut found, mut is_partial) = (Vec::new(), false);
    for folder in folders_of(records)? {
        let (conversations, is_cut) = conversations_in(agent, &format!("{folder}/{}", records.file))?;
        found.extend(conversations);
        is_partial |= is_cut;
    }
    found.sort_by_key(|it| Reverse(it.updated_milliseconds));
    Ok((found, is_partial))
}

fn conversations_in(agent: &'static Agent, database: &str) -> Result<(Vec<Conversation>, bool)> {
    match files::stat(database) {
        Err(Error::NotFound(_)) => return Ok(Default::default()),
        found => found?,
    };
    let read = |part, offset, length| {
        let path = format!("{database}{}", if part == Part::Log { "-wal" } else { "" });
        files::read(&path, offset, length).unwrap_or_default()
    };
    let columns = ["id", "parent_id", "directory", "title", "time_updated"];
    let rows = Database::open(&read).and_then(|it| {
        let tables = TABLES.iter().filter_map(|table| it.select(table, columns));
        Some((
            tables.reduce(|mut rows, more| {
                rows.extend(more);
                rows
            })?,
            it.is_partial.get(),
        ))
    });
    let (rows, is_partial) =
        rows.ok_or_else(|| Error::Failed(format!("{database} is damaged, or in a format that is not known")))?;
    Ok((rows.iter().filter_map(|row| conversation(agent, row)).collect(), is_partial))
}

fn conversation(
    agent: &'static Agent,
    [id, parent, directory, title, updated]: &[sqlite::Value; 5],
) -> Option<Conversation> {
    Some(Conversation {
        agent,
        id: id.text().filter(|id| is_id(id) && parent.text().is_none())?.into(),
        cwd: directory.text().filter(|cwd| cwd.starts_with('/')).map(String::from),
        title: title.text().and_then(one_line),
        updated_milliseconds: updated.number()?,
    })
}
