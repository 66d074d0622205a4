//! `lockpane changes`.

use lockpane_sdk::Result;
use lockpane_sdk::text::plain_lines;
use serde_json::{Value, json};

use super::undo::lasting_json;
use super::{Run, Subject};
use crate::diff::{FileChange, Patch, file_changes};
use crate::selection::{Purpose, Selection};
use crate::words::{counted, json_path};

/// Names are lined up as far as this.
const MAX_NAME_COLUMNS: usize = 60;

pub(super) async fn show(run: &Run) -> Result {
    let pane = run.pane()?;
    // A diff could show an agent a secret that the guard would not have let it read.
    run.may_look_at(pane.filter(|_| run.options.counts_lines)).await?;
    let Subject { timeline, target, paths, pane } = run.subject(pane).await?;
    let selection = Selection::of(
        &timeline,
        &target,
        &paths,
        if run.options.number.is_some() { Purpose::Show } else { Purpose::Undo },
    )
    .await?;
    let (files, json) = (file_changes(&selection), run.invocation.json);
    if json {
        let turns: Vec<usize> = selection.turns.iter().rev().map(|&turn| timeline.turns[turn].number).collect();
        let lasting = lasting_json(&selection.lasting);
        run.print(&format!(r#"{{"pane":{},"turns":{},"cannot_undo":{lasting},"files":["#, json!(pane), json!(turns)))
            .await?;
    } else if files.is_empty() {
        return run.remark("No changes are left to show.");
    }
    let width = files.iter().map(|file| file.name().chars().count()).max().unwrap_or(0).min(MAX_NAME_COLUMNS);
    let (mut all_added, mut all_removed) = (0, 0);
    for (index, file) in files.iter().enumerate() {
        let patch = file.patch().await?;
        let (added, removed) = patch.counts();
        (all_added, all_removed) = (all_added + added, all_removed + removed);
        let text = if json {
            format!("{}{}", if index == 0 { "" } else { "," }, file_json(file, &patch, !run.options.counts_lines))
        } else if run.options.counts_lines {
            let marks = [(file.is_shared, "  shared"), (!file.is_saved(), "  not saved")];
            let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
            format!("{:width$}  {:8}  +{added} -{removed}{marks}\n", file.name(), file.status())
        } else {
            // In a pipe, line endings are kept, so that the diff can be applied.
            patch.header + &plain_lines(&patch.hunks, !run.invocation.interactive)
        };
        run.print(&text).await?;
    }
    match (json, run.options.counts_lines) {
        (true, _) => run.print("]}\n").await,
        (_, true) => run.print(&format!("{}, +{all_added} -{all_removed}\n", counted(files.len(), "file"))).await,
        _ => Ok(()),
    }
}

fn file_json(file: &FileChange, patch: &Patch, has_text: bool) -> Value {
    let (added, removed) = patch.counts();
    json!({
        "project": file.project, "path": json_path(file.path), "status": file.status(), "added": added, "removed": removed,
        "shared": file.is_shared, "saved": file.is_saved(), "diff": has_text.then(|| format!("{}{}", patch.header, patch.hunks)),
    })
}
