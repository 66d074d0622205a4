//! Finds what a word names on the disk, with its globs expanded and its links followed as the system would.

use crate::disk::expand_glob;
use crate::line::Line;
use crate::place::{below, file_name, is_everything, join, parent, resolve};
use crate::unknown::{ANYTHING, FOUND, FRESH, NAME, is_stand_in};

pub struct Target {
    pub path: String,
    /// A link has led here from the path as it was spelled.
    pub is_linked: bool,
    pub extent: Extent,
}

/// How much of what is at a target's path is meant.
#[derive(Clone, PartialEq)]
pub enum Extent {
    Whole,
    /// Whatever is under it, at any depth, with a name that matches this glob.
    Named(String),
    /// Some of what is under it, and it is not known what.
    Some,
}

/// It is `None` if that cannot be told. `follows_last` is for a command that opens the path, and does not remove it.
pub fn find(line: &Line, word: &str, follows_last: bool) -> Option<Vec<Target>> {
    // `${DIR:?}` is known not to be empty, and could still be anywhere.
    let starts_unknown = word.starts_with(ANYTHING) || word.split('/').next() == Some(&NAME.to_string());
    if !line.is_in_sight() || starts_unknown {
        return None;
    }
    let full = if word.starts_with('/') { word.to_owned() } else { join(&line.scope.cwd, word) };
    // These lead somewhere else in each process.
    if full.contains(FRESH) || ["/dev", "/proc"].iter().any(|folder| below(&full, folder).is_some()) {
        return None;
    }
    let (known, extent) = known_part(line, &full)?;
    let follows_last = follows_last || known != full || full.ends_with('/') || matches!(file_name(known), "." | "..");
    let target = |path: String| {
        let spelled = resolve("/", &path);
        let path = line.written.through_links(&spelled, follows_last).unwrap_or(path);
        let real = match follows_last {
            true => line.disk.resolve(&path)?,
            false => join(&line.disk.resolve(parent(&path))?, file_name(&path)),
        };
        let path = if real == spelled { real } else { as_the_rules_know_it(line, real) };
        Some(Target { is_linked: path != spelled, path, extent: extent.clone() })
    };
    expand_glob(line.disk, known, line.scope.globs_hidden)?.into_iter().map(target).collect()
}

/// Cuts a path where a search, unknown text, or a glob for all of a folder begins.
fn known_part<'p>(line: &Line, full: &'p str) -> Option<(&'p str, Extent)> {
    let is_open =
        |part: &str| part.contains(FOUND) || part.contains(ANYTHING) || part == "**" || part == NAME.to_string();
    let Some(first_open) = full.split('/').position(is_open) else {
        let folder = parent(full);
        // The project's root is gone through name by name, to tell whether `.git` is among them.
        let is_root = || line.place.projects.contains(&resolve("/", folder));
        let is_all = is_everything(file_name(full)) && !full.ends_with('/') && !is_root();
        return Some((if is_all { folder } else { full }, Extent::Whole));
    };
    let (known, rest) = full.split_at(full.split('/').take(first_open).map(|part| part.len() + 1).sum());
    let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
    let is_search = parts[0] == "**" || parts[0].contains(FOUND);
    let extent = match parts[1..] {
        _ if parts.contains(&"..") => return None,
        [] if is_search => Extent::Whole,
        [name] if is_search && is_everything(name) => Extent::Whole,
        [name] if is_search && !name.contains(is_stand_in) => Extent::Named(name.to_owned()),
        _ => Extent::Some,
    };
    // Unknown text at the root could be anywhere.
    (known != "/" || is_search).then_some((known, extent))
}

/// The project and the home folder may be reached through links. The rules know them as the host spells them.
fn as_the_rules_know_it(line: &Line, real: String) -> String {
    let mut roots = line.place.projects.iter().chain([&line.place.home]);
    roots.find_map(|root| Some(join(root, below(&real, &line.disk.resolve(root)?)?))).unwrap_or(real)
}
