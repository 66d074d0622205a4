//! A map that remembers which entries have changed, so that only those are journaled.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;

pub(crate) struct Tracked<K, V> {
    entries: BTreeMap<K, V>,
    changed: BTreeSet<K>,
}

impl<K, V> Default for Tracked<K, V> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<K, V> Deref for Tracked<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<K: Copy + Ord, V> Tracked<K, V> {
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        self.entries.get_mut(&key).inspect(|_| _ = self.changed.insert(key))
    }

    /// A change made through this is not journaled, unless [`Self::mark`] follows.
    pub fn untracked(&mut self) -> &mut BTreeMap<K, V> {
        &mut self.entries
    }

    pub fn mark(&mut self, key: K) {
        self.changed.insert(key);
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.mark(key);
        self.entries.insert(key, value)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        self.mark(key);
        self.entries.remove(&key)
    }

    /// Returns each entry that has changed since the last call, with `None` for one that has been removed.
    pub fn take_changes<T>(&mut self, save: impl Fn(&V) -> T) -> Vec<(K, Option<T>)> {
        std::mem::take(&mut self.changed).into_iter().map(|key| (key, self.entries.get(&key).map(&save))).collect()
    }
}
