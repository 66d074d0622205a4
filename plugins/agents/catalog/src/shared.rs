//! The catalog that a plugin works from. The `agents` plugin reads the person's files, and the others ask it for them.
//!
//! Invariant: until that plugin has answered, or if it never does, each has the files that it was built with.

use std::cell::RefCell;

use lockpane_sdk::{Capability, Error, Result, config, is_granted, services};
use serde::{Deserialize, Serialize};

use crate::{BUNDLED, Catalog, EDITION, Origin};

/// The `agents` plugin serves this, and sends an event of this name when its answer has changed.
pub const SERVICE: &str = "agents.catalog";

thread_local!(static CURRENT: RefCell<Option<Catalog>> = RefCell::default());

/// Each file is a path and a text.
#[derive(Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Files {
    /// These are given only to a plugin that was built with an earlier edition.
    bundled: Vec<(String, String)>,
    own: Vec<(String, String)>,
}

impl Files {
    /// Returns the files in this plugin's config folder, for a plugin that has this edition or, with none, for itself.
    pub fn here(edition: Option<u32>) -> Self {
        let bundled = BUNDLED.iter().filter(|_| edition.is_some_and(|edition| edition < EDITION));
        Self {
            bundled: bundled.map(|&(name, text)| (name.into(), text.into())).collect(),
            own: config::files().into_iter().map(|file| (file.path, file.text)).collect(),
        }
    }

    /// Makes them the current catalog, and returns what is wrong with each that was left out.
    pub fn adopt(&self) -> Vec<String> {
        let mut catalog = (*self != Self::default()).then(Catalog::bundled);
        let files = [(Origin::Bundled, &self.bundled), (Origin::Person, &self.own)];
        let files = files.iter().flat_map(|(origin, files)| files.iter().map(move |file| (*origin, file)));
        let problems = files.filter_map(|(origin, (path, text))| catalog.as_mut()?.add(origin, path, text).err());
        let problems = problems.collect();
        CURRENT.set(catalog);
        problems
    }
}

pub fn current() -> Catalog {
    CURRENT.with_borrow(Clone::clone).unwrap_or_else(Catalog::bundled)
}

/// Asks the `agents` plugin for its files, and returns whether the current catalog has changed.
pub async fn refresh() -> Result<bool> {
    let files = match is_granted(Capability::Services) {
        true => services::call(SERVICE, &EDITION).await,
        false => Ok(Files::default()),
    };
    let files = match files {
        Err(Error::NotFound(_) | Error::Denied(_)) => Files::default(),
        files => files?,
    };
    let agents = || CURRENT.with_borrow(|current| current.as_ref().map(|catalog| catalog.agents.clone()));
    let before = agents();
    files.adopt();
    Ok(agents() != before)
}
