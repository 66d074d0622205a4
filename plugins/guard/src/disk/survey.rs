//! Keeps the answers to a question that is slow to ask, since it runs git or walks a folder.
//!
//! An answer for a folder serves for all that is in it. A line that names many paths is therefore answered by asking
//! about their folder, and then about the whole checkout.

use std::collections::BTreeMap;

use crate::place::{ancestors, below, parent};

const QUESTIONS_ABOUT_PATHS: usize = 2;
const QUESTIONS_ABOUT_FOLDERS: usize = 5;
const MAX_QUESTIONS: usize = 8;

type Answer<K> = BTreeMap<String, K>;

/// The answers, by the path that was asked about. A failure is kept too, so that it is not repeated.
pub struct Survey<K>(BTreeMap<String, Option<Answer<K>>>);

impl<K> Default for Survey<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Copy> Survey<K> {
    /// The entries at, under or around `path`. Nothing above `root` is asked about.
    pub fn about(
        &mut self,
        path: &str,
        root: &str,
        ask: impl Fn(&str) -> Option<Answer<K>>,
    ) -> Option<Vec<(String, K)>> {
        let wider = match self.0.len() {
            ..QUESTIONS_ABOUT_PATHS => path,
            QUESTIONS_ABOUT_PATHS..QUESTIONS_ABOUT_FOLDERS if below(parent(path), root).is_some() => parent(path),
            _ => root,
        };
        // The wider question can fail for its size where the narrow one would not.
        for asked in [wider, path] {
            if self.answer(path).is_none() && !self.0.contains_key(asked) && self.0.len() < MAX_QUESTIONS {
                self.0.insert(asked.to_owned(), ask(asked));
            }
        }
        Some(touching(self.answer(path)?, path).map(|(path, kind)| (path.to_owned(), kind)).collect())
    }

    fn answer(&self, path: &str) -> Option<&Answer<K>> {
        ancestors(path).find_map(|folder| self.0.get(folder)?.as_ref())
    }
}

/// The entries at, under or around a path.
pub fn touching<'a, K: Copy>(entries: &'a Answer<K>, path: &'a str) -> impl Iterator<Item = (&'a str, K)> {
    let around = ancestors(path).filter_map(|folder| entries.get_key_value(folder));
    // `0` is the character after `/`.
    let under = entries.range(format!("{path}/")..format!("{path}0"));
    around.chain(under).map(|(path, kind)| (path.as_str(), *kind))
}
