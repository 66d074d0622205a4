//! A machine in memory, which answers as the host's `inspect` interface does.

use std::cell::Cell;
use std::collections::BTreeMap;

use lockpane_guard::Inspect;
use lockpane_sdk::inspect::{Entry, EntryKind, Gap, GapKind, UnsavedKind, UnsavedPath};

const MAX_LINKS: usize = 40;

#[derive(Clone)]
enum Content {
    Folder,
    File(String),
    Link(String),
}

#[derive(Clone)]
struct Node {
    content: Content,
    made: u64,
}

#[derive(Clone, Default)]
pub struct Machine {
    home: String,
    project: String,
    nodes: BTreeMap<String, Node>,
    unsaved: BTreeMap<String, UnsavedKind>,
    gaps: BTreeMap<String, GapKind>,
    pub variables: Vec<(String, String)>,
    pub is_undo_off: bool,
    /// The names of the functions that fail.
    pub failing: Vec<&'static str>,
    pub now: u64,
    pub quick_calls: Cell<usize>,
    pub slow_calls: Cell<usize>,
}

impl Machine {
    /// It has a repository with nothing in it.
    pub fn new(home: &str, project: &str) -> Self {
        let mut machine = Self { home: home.into(), project: project.into(), ..Self::default() };
        machine.folder("/tmp").folder("/var/tmp").folder(".git").gap(".git", GapKind::Repository);
        machine
    }

    /// Here and below, a path is absolute, starts with `~`, or is in the project.
    pub fn folder(&mut self, path: &str) -> &mut Self {
        self.put(path, Content::Folder)
    }

    /// A file that is committed, if it is in a repository.
    pub fn file(&mut self, path: &str, text: &str) -> &mut Self {
        self.put(path, Content::File(text.into()))
    }

    pub fn unsaved_file(&mut self, path: &str, kind: UnsavedKind, text: &str) -> &mut Self {
        self.file(path, text).mark(path, kind)
    }

    pub fn link(&mut self, path: &str, target: &str) -> &mut Self {
        self.put(path, Content::Link(self.absolute(target))).mark(path, UnsavedKind::Untracked)
    }

    pub fn mark(&mut self, path: &str, kind: UnsavedKind) -> &mut Self {
        self.unsaved.insert(self.absolute(path), kind);
        self
    }

    pub fn gap(&mut self, path: &str, kind: GapKind) -> &mut Self {
        self.gaps.insert(self.absolute(path), kind);
        self
    }

    pub fn variable(&mut self, name: &str, value: &str) -> &mut Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    fn absolute(&self, path: &str) -> String {
        match path.strip_prefix('~') {
            Some(rest) => format!("{}{rest}", self.home),
            None if path.starts_with('/') => path.into(),
            None => format!("{}/{path}", self.project),
        }
    }

    fn put(&mut self, path: &str, content: Content) -> &mut Self {
        let path = self.absolute(path);
        for (slash, _) in path.match_indices('/') {
            self.nodes.entry(path[..slash.max(1)].into()).or_insert(Node { content: Content::Folder, made: self.now });
        }
        self.nodes.insert(path, Node { content, made: self.now });
        self
    }

    fn real(&self, path: &str, follows_last: bool) -> Option<String> {
        let mut pending: Vec<_> = path.rsplit('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let (mut real, mut links) = (String::new(), 0);
        while let Some(part) = pending.pop() {
            let next = format!("{real}/{part}");
            match self.nodes.get(&next).map(|node| &node.content) {
                _ if part == ".." => real.truncate(real.rfind('/').unwrap_or(0)),
                Some(Content::Link(_)) if links == MAX_LINKS => return None,
                Some(Content::Link(target)) if follows_last || !pending.is_empty() => {
                    (real, links) = (String::new(), links + 1);
                    pending.extend(target.rsplit('/').filter(|part| !part.is_empty()));
                }
                _ => real = next,
            }
        }
        Some(if real.is_empty() { "/".into() } else { real })
    }

    fn call(&self, function: &str) -> Option<()> {
        let count = if matches!(function, "unsaved" | "gaps") { &self.slow_calls } else { &self.quick_calls };
        count.set(count.get() + 1);
        (!self.failing.contains(&function)).then_some(())
    }
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Inspect for Machine {
    fn stat(&self, path: &str) -> Option<Option<Entry>> {
        self.call("stat")?;
        Some(self.nodes.get(&self.real(path, false)?).map(|node| {
            let (kind, size) = match &node.content {
                Content::Folder => (EntryKind::Folder, 4096),
                Content::File(text) => (EntryKind::File, text.len()),
                Content::Link(target) => (EntryKind::Link, target.len()),
            };
            Entry { kind, size: size as u64, made_milliseconds: Some(node.made) }
        }))
    }

    fn resolve(&self, path: &str) -> Option<String> {
        self.call("resolve")?;
        self.real(path, true)
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.call("read")?;
        let Content::File(text) = &self.nodes.get(path)?.content else { return None };
        Some(text.bytes().take(256 << 10).collect())
    }

    fn list(&self, path: &str) -> Option<Vec<String>> {
        self.call("list")?;
        let start = format!("{}/", path.trim_end_matches('/'));
        let names = self.nodes.keys().filter_map(|path| path.strip_prefix(&start));
        Some(names.filter(|name| !name.is_empty() && !name.contains('/')).map(str::to_owned).collect())
    }

    fn variables(&self) -> Option<Vec<(String, String)>> {
        self.call("variables").map(|()| self.variables.clone())
    }

    fn unsaved(&self, path: &str) -> Option<Vec<UnsavedPath>> {
        self.call("unsaved")?;
        let mut roots = self.nodes.keys().filter_map(|path| path.strip_suffix("/.git"));
        if !roots.any(|root| is_within(path, root)) {
            return Some(vec![UnsavedPath { path: path.into(), kind: UnsavedKind::Untracked }]);
        }
        let found = self.unsaved.iter().filter_map(|(unsaved, kind)| {
            let path = if is_within(path, unsaved) { path } else { is_within(unsaved, path).then_some(unsaved)? };
            Some(UnsavedPath { path: path.into(), kind: *kind })
        });
        Some(found.collect())
    }

    fn gaps(&self, path: &str) -> Option<Vec<Gap>> {
        self.call("gaps")?;
        if self.is_undo_off || !is_within(path, &self.project) {
            return Some(vec![Gap { path: path.into(), kind: GapKind::NotTaken }]);
        }
        let found = self.gaps.iter().filter(|(gap, _)| is_within(gap, path) || is_within(path, gap));
        Some(found.map(|(path, kind)| Gap { path: path.clone(), kind: *kind }).collect())
    }

    /// Here a secret is whatever is in double quotes after `key = `.
    fn find_secrets(&self, text: &str) -> Vec<(u32, u32)> {
        let starts = text.match_indices("key = \"").map(|(at, before)| at + before.len());
        starts.filter_map(|start| Some((start as u32, (start + text[start..].find('"')?) as u32))).collect()
    }

    fn now(&self) -> u64 {
        self.now
    }
}
