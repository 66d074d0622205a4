//! `inspect`: the files and variables around a case that is being judged.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::wit::inspect as wit;
use super::{Host, Result};
use crate::deadline::cpu_time_of_this_thread;
use lockpane_services::Inspection;
use lockpane_snapshots::Gap;
use lockpane_snapshots::git::Unsaved;

super::types::same_names!(Unsaved => wit::UnsavedKind: Modified, Staged, StagedAndModified, Untracked, Ignored);
super::types::same_names!(Gap => wit::GapKind: Remade, TooLarge, Repository, Other);

impl Host {
    fn inspection(&self, case: u64) -> Result<Inspection<'_>> {
        Inspection::admit(self.shared(), &self.caller, case)
    }
}

impl wit::Host for Host {
    fn stat(&mut self, case: u64, path: String) -> Result<Option<wit::Entry>> {
        Ok(self.inspection(case)?.stat(&path)?.map(entry))
    }

    fn resolve(&mut self, case: u64, path: String) -> Result<String> {
        Ok(text(self.inspection(case)?.resolve(&path)?))
    }

    fn read(&mut self, case: u64, path: String) -> Result<Vec<u8>> {
        Ok(self.inspection(case)?.read(&path)?)
    }

    fn list(&mut self, case: u64, path: String) -> Result<Vec<String>> {
        Ok(self.inspection(case)?.list(&path)?)
    }

    fn variables(&mut self, case: u64) -> Result<Vec<(String, String)>> {
        Ok(self.inspection(case)?.variables())
    }

    fn unsaved(&mut self, case: u64, path: String) -> Result<Vec<wit::UnsavedPath>> {
        let unsaved = self.inspection(case)?.unsaved(&path)?.into_iter();
        Ok(unsaved.map(|(path, kind)| wit::UnsavedPath { path: text(path), kind: kind.into() }).collect())
    }

    fn gaps(&mut self, case: u64, path: String) -> Result<Vec<wit::Gap>> {
        let (began, gaps) = (cpu_time_of_this_thread(), self.inspection(case)?.gaps(&path));
        // The walk is the host's work, and a large folder must not make the plugin seem to be spinning.
        self.cpu_deadline += cpu_time_of_this_thread() - began;
        let kind = |gap: Option<Gap>| gap.map_or(wit::GapKind::NotTaken, Into::into);
        Ok(gaps?.into_iter().map(|(path, gap)| wit::Gap { path: text(path), kind: kind(gap) }).collect())
    }
}

fn text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}

fn entry(found: Metadata) -> wit::Entry {
    let kinds = [
        (found.is_file(), wit::EntryKind::File),
        (found.is_dir(), wit::EntryKind::Folder),
        (found.is_symlink(), wit::EntryKind::Link),
    ];
    let made = found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    wit::Entry {
        kind: kinds.into_iter().find(|(is_it, _)| *is_it).map_or(wit::EntryKind::Other, |(_, kind)| kind),
        size: found.len(),
        made_milliseconds: made.map(|since| since.as_millis() as u64),
    }
}
