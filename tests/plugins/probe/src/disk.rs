//! The steps of the `inspect` and `snapshots` interfaces.

use lockpane_sdk::snapshots::{self, Change, Version, VersionKind};
use lockpane_sdk::{Error, Result, inspect, raw, workspace};

use crate::calls::{Answer, later_debug, now};

/// A path is taken from the folder of pane 1, which is also the project.
pub fn make(function: &str, case: u64, word: &str) -> Result<Answer> {
    let path =
        std::path::Path::new(&workspace::working_folder(1)?).join(word).components().collect::<std::path::PathBuf>();
    let (path, name) = (path.to_string_lossy().into_owned(), b"file".to_vec());
    let file = Version { kind: VersionKind::File, mode: 0o644, size: 6, content: 1 };
    match function {
        "inspect.stat" => now(inspect::stat(case, &path)),
        "inspect.resolve" => now(inspect::resolve(case, &path)),
        "inspect.read" => now(inspect::read(case, &path).map(String::from_utf8)),
        "inspect.list" => now(inspect::list(case, &path)),
        "inspect.variables" => now(inspect::variables(case)),
        "inspect.unsaved" => now(inspect::unsaved(case, &path)),
        "inspect.gaps" => now(inspect::gaps(case, &path)),
        "snapshots.project-of" => now(snapshots::project_of(1)),
        "snapshots.projects" => now(snapshots::projects(None)),
        "snapshots.capture" => later_debug(snapshots::capture(&path, None, "probed")),
        "snapshots.checkpoints" => now(snapshots::checkpoints(&path, None)),
        "snapshots.changes" => now(snapshots::changes(2, &[])),
        "snapshots.history" => now(snapshots::history(&path, b"copy")),
        "snapshots.latest" => now(snapshots::latest(&path, &[name])),
        "snapshots.read" => now(snapshots::read(file.content, 0).map(String::from_utf8)),
        "snapshots.diff" => later_debug(snapshots::diff(0, file.content)),
        "snapshots.merge" => later_debug(snapshots::merge(file, file, Version { mode: 0o700, ..file })),
        "snapshots.committed" => later_debug(snapshots::committed(&path, &[file.content])),
        "snapshots.new-plan" => now(raw::snapshots::new_plan().map(drop)),
        "snapshots.restore" => {
            let copy = Change { path: b"copy".to_vec(), before: None, after: Some(file) };
            later_debug(async move { snapshots::restore(&path, [copy], None, "").await })
        }
        _ => Err(Error::Invalid(format!("no step is called {function}"))),
    }
}
