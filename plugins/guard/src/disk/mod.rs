//! The files and the environment as one request finds them.
//!
//! Invariants: one request causes a bounded number of calls to the host. Past the bound, as after any failure, the
//! answer is `None`, which callers take as not knowing and never as nothing being there.

mod glob;
mod host;
mod inspect;
mod survey;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use lockpane_sdk::inspect::{Entry, EntryKind, GapKind, UnsavedKind};

pub use glob::{expand_glob, is_glob, matches_glob};
pub use host::Host;
pub use inspect::{Blind, Inspect};
use survey::Survey;
pub use survey::touching;

use crate::place::{ancestors, join, resolve};
use crate::unknown::is_stand_in;

/// At about 20 µs each, these take a twentieth of a second.
const MAX_LOOKS: usize = 2500;

/// Reading a file or a folder can move a quarter of a megabyte, so it counts as this many looks.
const READ_COST: usize = 20;

/// Going through a long answer takes time too, even when it has been kept.
const ENTRIES_PER_LOOK: usize = 25;

pub struct Disk<'a> {
    inspect: &'a dyn Inspect,
    looks: Cell<usize>,
    entries: RefCell<BTreeMap<String, Option<Option<Entry>>>>,
    resolved: RefCell<BTreeMap<String, Option<String>>>,
    variables: OnceCell<BTreeMap<String, String>>,
    unsaved: RefCell<Survey<UnsavedKind>>,
    gaps: RefCell<Survey<GapKind>>,
}

impl<'a> Disk<'a> {
    pub fn new(inspect: &'a dyn Inspect) -> Self {
        Self {
            inspect,
            looks: Cell::new(0),
            entries: RefCell::default(),
            resolved: RefCell::default(),
            variables: OnceCell::new(),
            unsaved: RefCell::default(),
            gaps: RefCell::default(),
        }
    }

    /// The inner `None` says that nothing is there. A link in the last place is not followed.
    pub fn stat(&self, path: &str) -> Option<Option<Entry>> {
        self.cached(&self.entries, path, || self.inspect.stat(path))
    }

    /// The kind of what is known to be there.
    pub fn kind(&self, path: &str) -> Option<EntryKind> {
        Some(self.stat(path)??.kind)
    }

    pub fn is_missing(&self, path: &str) -> bool {
        matches!(self.stat(path), Some(None))
    }

    /// Whether it is a folder, or a link to one.
    pub fn is_folder(&self, path: &str) -> bool {
        self.resolve(path).is_some_and(|real| self.kind(&real) == Some(EntryKind::Folder))
    }

    pub fn resolve(&self, path: &str) -> Option<String> {
        self.cached(&self.resolved, path, || self.inspect.resolve(path))
    }

    /// The start of a file, unless it is not text.
    pub fn text(&self, path: &str) -> Option<String> {
        let real = self.resolve(path).filter(|real| self.kind(real) == Some(EntryKind::File))?;
        let bytes = self.may_look(&real, READ_COST).then(|| self.inspect.read(&real))??;
        (!bytes.contains(&0)).then(|| crate::unknown::clean(&String::from_utf8_lossy(&bytes)))
    }

    pub fn list(&self, path: &str) -> Option<Vec<String>> {
        let real = self.resolve(path)?;
        self.may_look(&real, READ_COST / 4).then(|| self.inspect.list(&real))?
    }

    /// The nearest folder, from this one up, that holds something of this name.
    pub fn nearest_with<'p>(&self, folder: &'p str, name: &str) -> Option<&'p str> {
        let is_not_lacking = |folder: &&str| !self.is_missing(&join(folder, name));
        ancestors(folder).find(is_not_lacking).filter(|folder| self.kind(&join(folder, name)).is_some())
    }

    /// It is empty if the environment cannot be seen.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        self.variables.get_or_init(|| self.inspect.variables().unwrap_or_default().into_iter().collect())
    }

    /// What git could not give back at, under or around a path in the checkout `root`.
    pub fn unsaved(&self, path: &str, root: &str) -> Option<Vec<(String, UnsavedKind)>> {
        let ask = |path: &str| {
            Some(self.inspect.unsaved(path)?.into_iter().map(|it| (resolve("/", &it.path), it.kind)).collect())
        };
        self.surveyed(&self.unsaved, path, root, ask)
    }

    /// What a snapshot would lack at, under or around a path in the checkout `root`.
    pub fn gaps(&self, path: &str, root: &str) -> Option<Vec<(String, GapKind)>> {
        let ask = |path: &str| {
            Some(self.inspect.gaps(path)?.into_iter().map(|it| (resolve("/", &it.path), it.kind)).collect())
        };
        self.surveyed(&self.gaps, path, root, ask)
    }

    pub fn secrets_in<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let ranges = if self.may_look("", READ_COST) { self.inspect.find_secrets(text) } else { Vec::new() };
        ranges.into_iter().filter_map(|(start, end)| text.get(start as usize..end as usize)).collect()
    }

    pub fn now(&self) -> u64 {
        self.inspect.now()
    }

    fn surveyed<K: Copy>(
        &self,
        survey: &RefCell<Survey<K>>,
        path: &str,
        root: &str,
        ask: impl Fn(&str) -> Option<BTreeMap<String, K>>,
    ) -> Option<Vec<(String, K)>> {
        let found = self.may_look(path, 0).then(|| survey.borrow_mut().about(path, root, ask))??;
        self.looks.set(self.looks.get() + found.len() / ENTRIES_PER_LOOK);
        Some(found)
    }

    fn cached<T: Clone>(
        &self,
        cache: &RefCell<BTreeMap<String, Option<T>>>,
        path: &str,
        ask: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        if let Some(known) = cache.borrow().get(path) {
            return known.clone();
        }
        let answer = self.may_look(path, 1).then(ask)?;
        cache.borrow_mut().insert(path.to_owned(), answer.clone());
        answer
    }

    fn may_look(&self, path: &str, cost: usize) -> bool {
        if path.contains(is_stand_in) {
            return false;
        }
        self.looks.set(self.looks.get() + cost);
        self.looks.get() <= MAX_LOOKS
    }
}
