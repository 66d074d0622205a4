//! Picks out the paths that a command reads, writes or deletes, by the table of file tools.

use super::{Call, copies, end_of_any, is_any, key_files};
use crate::line::Line;
use crate::loss::Change;
use crate::place::{file_name, resolve};
use crate::programs::{Arguments, FileTool, Words};
use crate::rules::Access;
use crate::unknown::FETCHED;
use crate::{paths, written};

const TARGET_OPTIONS: [&str; 2] = ["-t", "--target-directory"];

/// `output` is what the command prints, and so the best guess at what it writes. Returns whether the command
/// prints a key file.
pub(super) fn touch_files(line: &mut Line, call: Call, output: &str) -> bool {
    let mut prints_key = false;
    for tool in &line.programs.file_tool {
        let Some(end) = end_of_any(line, &tool.commands, call) else { continue };
        let lists = [&tool.valued, &tool.instead_of_first, &tool.chdir, &tool.reads, &tool.writes];
        let takes_value = |name: &str| lists.iter().any(|list| list.has(name));
        let split = Arguments::split(&call.arguments[end..], usize::MAX, takes_value);
        let folder = split.values(|name| tool.chdir.has(name)).pop().map(|folder| resolve(&line.scope.cwd, folder));
        let paths = |selectors: &Words| -> Vec<String> {
            let paths = selectors.iter().flat_map(|selector| select(selector, tool, &split, call.arguments));
            paths.map(|path| folder.as_ref().map_or_else(|| path.clone(), |folder| resolve(folder, &path))).collect()
        };
        let accesses = [
            (Access::Delete, &tool.deletes),
            (Access::Move, &tool.moves),
            (Access::RecursiveChmod, &tool.recursive_chmods),
            (Access::Chmod, &tool.chmods),
        ];
        for (access, selectors) in accesses {
            paths(selectors).iter().for_each(|path| paths::access(line, access, path));
        }
        prints_key |= key_files::read(line, call, &paths(&tool.reads));
        let overwrites = is_any(line, &line.facts.files.overwriters, call);
        let removal = if overwrites { Change::Overwrite } else { Change::Remove };
        paths(&tool.removes).iter().for_each(|path| paths::remove(line, removal, path));
        let copied = split.operands.first().and_then(|source| written::content_of(line, source));
        for path in paths(&tool.writes) {
            match overwrites {
                true => paths::destroy(line, Change::Overwrite, &path),
                false if rewrites_outside(line, call, &path) => paths::destroy(line, Change::Rewrite, &path),
                false => paths::access(line, Access::Write, &path),
            }
            written::remember(line, &path, copied.clone().unwrap_or_else(|| output.to_owned()));
        }
        if tool.writes.has("destination") {
            let [sources, last] = ["sources", "last"].map(|selector| select(selector, tool, &split, call.arguments));
            last.iter().for_each(|destination| copies::copy(line, call, &sources, destination));
        }
    }
    if is_any(line, &line.programs.fetchers, call) {
        for address in call.arguments.iter().filter(|word| !word.starts_with('-') && word.contains('/')) {
            written::remember(line, file_name(address.split(['?', '#']).next().unwrap_or_default()), FETCHED.into());
        }
    }
    prints_key
}

/// Whether an editor changes a file that no snapshot holds, and keeps no copy of it.
fn rewrites_outside(line: &Line, call: Call, word: &str) -> bool {
    let names_backup = |word: &String| {
        let letters = word.strip_prefix('-').and_then(|rest| rest.split_once("i.")).map(|(letters, _)| letters);
        letters.is_some_and(|letters| letters.chars().all(char::is_alphanumeric)) || word.starts_with("--in-place=")
    };
    is_any(line, &line.facts.files.editors, call)
        && !call.arguments.iter().any(names_backup)
        && !line.place.is_in_project(&resolve(&line.scope.cwd, word))
}

fn select(selector: &str, tool: &FileTool, split: &Arguments, arguments: &[String]) -> Vec<String> {
    let operands = &split.operands[..];
    let target = split.values(|name| TARGET_OPTIONS.contains(&name)).pop();
    let (sources, destination) = match (target, operands) {
        (Some(_), _) => (operands, target),
        (None, [sources @ .., last]) if !sources.is_empty() => (sources, Some(*last)),
        _ => (operands, None),
    };
    let chosen = match selector {
        "all" => operands.to_vec(),
        "first" => operands.iter().take(1).copied().collect(),
        "rest" => {
            operands.iter().skip(usize::from(!split.has(|name| tool.instead_of_first.has(name)))).copied().collect()
        }
        "sources" => sources.to_vec(),
        "last" => Vec::from_iter(destination),
        "destination" => {
            let Some(destination) = destination else { return Vec::new() };
            let inside = sources.iter().map(|source| format!("{destination}/{}", file_name(source)));
            return inside.chain([destination.to_owned()]).collect();
        }
        "@" => arguments.iter().filter_map(|word| word.split_once('@')?.1.split(';').next()).collect(),
        _ if selector.ends_with('=') => operands.iter().filter_map(|word| word.strip_prefix(selector)).collect(),
        _ => split.values(|name| name == selector),
    };
    chosen.into_iter().map(str::to_owned).collect()
}
