//! Picks out the files that a patch names, when its text is part of the line.

use super::{Call, is_any};
use crate::line::Line;
use crate::place::resolve;
use crate::programs::Arguments;
use crate::rules::Access;
use crate::{paths, written};

/// The headers of the format that agents write. Each gives a path as it is.
const ENVELOPE_HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// The headers of a unified, context or git diff. The tool may drop leading folders from the path.
const DIFF_HEADERS: [&str; 6] = ["--- ", "+++ ", "*** ", "rename from ", "rename to ", "copy to "];

const FOLDER_OPTIONS: [&str; 3] = ["-C", "-d", "--directory"];
const STRIP_OPTIONS: [&str; 2] = ["-p", "--strip"];

pub(super) fn apply_patches(line: &mut Line, call: Call) {
    if !is_any(line, &line.programs.patchers, call) {
        return;
    }
    let is_valued = |name: &str| FOLDER_OPTIONS.contains(&name) || STRIP_OPTIONS.contains(&name) || name == "-i";
    let split = Arguments::split(call.arguments, usize::MAX, is_valued);
    let folders = split.values(|name| FOLDER_OPTIONS.contains(&name));
    let folder = folders.into_iter().fold(line.scope.cwd.clone(), |cwd, folder| resolve(&cwd, folder));
    let strip = split.values(|name| STRIP_OPTIONS.contains(&name)).pop().and_then(|count| count.parse().ok());
    let files = split.operands.iter().copied().chain(split.values(|name| name == "-i"));
    let written: Vec<String> = files.filter_map(|file| written::content_of(line, file)).collect();
    let texts = written.iter().chain(call.arguments).map(String::as_str).chain([call.input]);
    for path in texts.flat_map(str::lines).filter_map(|line| path_in(line, strip.unwrap_or(1))) {
        paths::access(line, Access::Write, &resolve(&folder, path));
    }
}

fn path_in(line: &str, strip: usize) -> Option<&str> {
    if let Some(path) = ENVELOPE_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)) {
        return Some(path.trim());
    }
    let (header, rest) = DIFF_HEADERS.iter().find_map(|header| Some((header, line.strip_prefix(header)?)))?;
    let path = rest.split('\t').next()?.trim().trim_matches('"');
    let strip = if header.starts_with(char::is_alphabetic) { 0 } else { strip };
    path.splitn(strip.saturating_add(1), '/').last().filter(|_| path != "/dev/null")
}
