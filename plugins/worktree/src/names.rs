//! Counts and lists of paths, in words short enough to read.

use std::collections::BTreeMap;

use crate::review::plain;

/// A folder with more files than this is named in place of them.
const MAX_NAMED_IN_FOLDER: usize = 5;

/// Files and folders at the top of the worktree. Any more are only counted.
const MAX_GROUPS: usize = 40;

/// Any number of paths, in bounded memory.
#[derive(Debug, Default)]
pub struct Names {
    /// By first component: how many paths there are, and the first few.
    groups: BTreeMap<String, (usize, Vec<String>)>,
    count: usize,
}

impl Names {
    pub fn add(&mut self, path: &str) {
        self.count += 1;
        let top = path.split_inclusive('/').next().unwrap_or_default();
        if self.groups.len() < MAX_GROUPS || self.groups.contains_key(top) {
            let (count, first) = self.groups.entry(top.into()).or_default();
            *count += 1;
            first.extend((*count <= MAX_NAMED_IN_FOLDER).then(|| plain(path)));
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Together they account for every path.
    pub fn labels(&self) -> Vec<String> {
        let label = |(top, (count, first)): (&String, &(usize, Vec<String>))| match *count > first.len() {
            true => vec![format!("{} ({count} files)", plain(top))],
            false => first.clone(),
        };
        let rest = self.count - self.groups.values().map(|(count, _)| count).sum::<usize>();
        self.groups.iter().flat_map(label).chain((rest > 0).then(|| format!("{rest} more"))).collect()
    }
}

impl std::fmt::Display for Names {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.labels().join(", "))
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(paths: I) -> Self {
        let mut names = Self::default();
        paths.into_iter().for_each(|path| names.add(path.as_ref()));
        names
    }
}

/// A path from a checkout whose own path in the worktree is `prefix`.
pub fn joined(prefix: &str, path: &[u8]) -> String {
    format!("{prefix}{}", String::from_utf8_lossy(path))
}

/// `1 file`, `2 files`.
pub fn counted(count: impl TryInto<u64> + Copy + std::fmt::Display, noun: &str) -> String {
    format!("{count} {noun}{}", if matches!(count.try_into(), Ok(1)) { "" } else { "s" })
}
