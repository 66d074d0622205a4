//! What the line itself has done to files so far. The disk still shows them as they were before it.

use std::collections::{BTreeMap, BTreeSet};

use crate::line::Line;
use crate::place::{ancestors, below, join, resolve};

#[derive(Default)]
pub struct Written {
    contents: BTreeMap<String, String>,
    /// Where each link that it has made leads.
    pub links: BTreeMap<String, String>,
    /// Where each file or folder that it has moved came from.
    pub moved: BTreeMap<String, String>,
    /// Where each copy came from.
    pub copied: BTreeMap<String, String>,
    /// Replacing a file that it has read is an edit.
    pub read: BTreeSet<String>,
    /// It has turned commits or a stash into changes, which git has not seen yet.
    pub has_uncommitted: bool,
}

impl Written {
    /// The path with a link that the line has made followed. One in the last place only counts if `follows_last`.
    pub fn through_links(&self, path: &str, follows_last: bool) -> Option<String> {
        let mut folders = ancestors(path).skip(usize::from(!follows_last));
        let (link, target) = folders.find_map(|folder| self.links.get_key_value(folder))?;
        Some(join(target, below(path, link)?))
    }

    /// Where the things that are now at or under `path` were before the line moved them.
    pub fn origins(&self, path: &str) -> Vec<String> {
        let origin = |(to, from): (&String, &String)| match below(path, to) {
            Some(rest) => Some(join(from, rest)),
            None => below(to, path).map(|_| from.clone()),
        };
        self.moved.iter().filter_map(origin).collect()
    }

    pub fn has_moved_away(&self, path: &str) -> bool {
        self.moved.values().any(|from| below(path, from).is_some())
    }

    /// The files that it has written at or under a path, with what each holds.
    pub fn under<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.contents.iter().filter(move |(path, _)| below(path, folder).is_some())
    }
}

pub fn remember(line: &mut Line, word: &str, content: String) {
    if line.spend(content.len()) {
        line.written.contents.insert(resolve(&line.scope.cwd, word), content);
    }
}

/// What the line itself has put in a file.
pub fn content_of(line: &mut Line, word: &str) -> Option<String> {
    let content = line.written.contents.get(&resolve(&line.scope.cwd, word)).cloned()?;
    line.spend(content.len()).then_some(content)
}

/// The path that a process substitution stands for.
pub fn pipe_holding(line: &mut Line, content: String) -> String {
    let path = format!("/dev/fd/{}", line.written.contents.len());
    remember(line, &path, content);
    path
}
