//! Puts versions back in a project.
//!
//! The plan is on the disk before the first file is touched, and each step looks at what is there. So after a crash the
//! whole plan is simply carried out again.
//!
//! Invariant: only content that is in the store is ever replaced or removed. Anything else is at most moved aside.

mod writer;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use lockpane_base::error::Error;
use lockpane_system::config::create_private_folder;
use rusqlite::{Connection, OptionalExtension};

use self::writer::Writer;
use crate::database::write;
use crate::error::Result;
use crate::files::{Files, Seen, Stamp};
use crate::history::{Entry, project_id};
use crate::selection::is_repository_name;
use crate::tree::{TOP, Tree};
use crate::{Change, Checkpoint, Kind, Label, Store, Version, git};

pub(crate) fn plan(store: &Store, db: &Connection, root: &Path, changes: Vec<Change>, label: &Label) -> Result {
    let is_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..") && !name.contains(&0) && !is_repository_name(name);
    if let Some(change) =
        changes.iter().find(|change| change.path != TOP && !change.path.split(|&byte| byte == b'/').all(is_name))
    {
        let path = lockpane_base::text::label(&String::from_utf8_lossy(&change.path), 200);
        return Err(Error::invalid(format!("`{path}` is not a path among the project's own files")).into());
    }
    // What was left out can be moved aside to make way, but cannot be brought back, nor removed.
    let is_saved =
        |it: &Change| it.after.map_or(it.before.is_none_or(|old| old.gap().is_none()), |new| new.gap().is_none());
    let by_path: BTreeMap<_, _> = changes.into_iter().filter(is_saved).map(|it| (it.path.clone(), it)).collect();
    let changes: Vec<Change> = by_path.into_values().collect();
    let project =
        project_id(db, root)?.ok_or_else(|| Error::not_found(format!("{} has no checkpoint", root.display())))?;

    let mark = store.restoring_mark(root);
    mark.parent().map(create_private_folder).transpose()?;
    fs::OpenOptions::new().append(true).create(true).mode(0o600).open(mark)?;
    // This also makes the checkpoints before it last through a crash of the machine.
    db.execute_batch("PRAGMA synchronous = FULL")?;
    write(db, |db| {
        let Label { session, pane, owner, note } = label;
        db.execute("INSERT INTO plans VALUES (?, ?, ?, ?, ?)", (project, session, pane, owner, note))?;
        Ok(Change::insert(db, "planned", project, &changes)?)
    })?;
    Ok(db.execute_batch("PRAGMA synchronous = NORMAL")?)
}

/// Carries out the project's plan, if it has one.
pub(crate) fn finish(store: &Store, db: &Connection, root: &Path, was_interrupted: bool) -> Result<Option<Checkpoint>> {
    let sql = "SELECT project, session, pane, owner, note FROM plans JOIN projects ON id = project WHERE root = ?";
    let plan = db.prepare_cached(sql)?.query_row([root.to_str()], |row| Ok((row.get(0)?, Label::read(row, 1)?)));
    let Some((project, label)): Option<(i64, _)> = plan.optional()? else { return Ok(None) };
    let mut select = db.prepare(&format!("SELECT {} FROM planned WHERE project = ? ORDER BY path", Change::COLUMNS))?;
    let planned = select.query_map([project], Change::read)?.collect::<Result<Vec<_>, _>>()?;

    if root.symlink_metadata().is_err()
        && root.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it))
    {
        // If this fails, nothing is restored, and the caller sees that.
        fs::create_dir(root).ok();
    }
    let made = Tree::open(root)?.map(|tree| Writer::new(db, tree).carry_out(&planned)).unwrap_or_default();
    let checkpoint = write(db, |db| {
        for Change { path, after, .. } in &made {
            let stamp = |version: Version| if version.kind == Kind::Folder { Stamp::FOLDER } else { Stamp::UNKNOWN };
            Files { db, project }.set(path, after.map(|version| Seen { version, stamp: stamp(version) }))?;
        }
        db.execute("DELETE FROM plans WHERE project = ?", [project])?;
        db.execute("DELETE FROM planned WHERE project = ?", [project])?;
        Entry { project, label: &label, head: git::head(root), was_interrupted }.write(db, &made)
    })?;
    fs::remove_file(store.restoring_mark(root)).ok();
    Ok(Some(checkpoint))
}
