//! Notes the folders that a command would make, so that a later one may delete them as the pane's own.

use super::Call;
use crate::line::Line;
use crate::place::file_name;
use crate::programs::Arguments;
use crate::scratch::temporary_top;
use crate::targets;

pub(super) fn note_made(line: &mut Line, call: Call) {
    if !line.is_in_sight() || line.facts.files.lookers.has(call.program) {
        return;
    }
    let split = Arguments::split(call.arguments, usize::MAX, |name| {
        ["-m", "--mode", "-p"].contains(&name) && (name != "-p" || call.program == "mktemp")
    });
    if call.program == "mktemp" {
        let template = split.operands.first().map_or("tmp.XXXXXXXXXX", |template| file_name(template));
        let stem = template.trim_end_matches('X');
        // BSD's `mktemp -t` takes a prefix, and adds a dot and letters of its own.
        let pattern =
            if stem == template { format!("{}*", stem.replace('X', "?")) } else { template.replace('X', "?") };
        return line.scratch.note_mktemp(line.disk, &pattern);
    }
    let values = call.arguments.iter().filter_map(|word| Some(word.split_once('=')?.1));
    for word in split.operands.iter().copied().chain(values) {
        // Any program may make a new name that it is given in a temporary folder, as `python -m venv` does.
        let is_new_name =
            || word.starts_with('/') && temporary_top(line, word).is_some_and(|top| line.disk.is_missing(top));
        if call.program == "mkdir" || is_new_name() {
            for target in targets::find(line, word, false).unwrap_or_default() {
                line.scratch.note_made(line.disk, &target.path);
            }
        }
    }
}
