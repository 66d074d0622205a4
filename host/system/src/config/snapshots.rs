//! The `[snapshots]` table: what is saved of a project, and for how long.

use serde::Deserialize;

use super::between;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SnapshotsConfig {
    /// The size of the whole store. One project may take half of it.
    #[serde(deserialize_with = "between::<_, 1, 1_048_576>")]
    pub max_mib: u64,
    #[serde(deserialize_with = "between::<_, 1, 3650>")]
    pub max_days: u64,
    /// A file is held in memory while it is saved, and SQLite takes no value over 1 GB.
    #[serde(deserialize_with = "between::<_, 1, 512>")]
    pub max_file_mib: u64,
    /// The same for a file that git ignores.
    #[serde(deserialize_with = "between::<_, 0, 512>")]
    pub max_ignored_file_mib: u64,
    /// Patterns, as in `.gitignore`, for what is never saved.
    pub skip: Vec<String>,
}

impl Default for SnapshotsConfig {
    fn default() -> Self {
        Self { max_mib: 4096, max_days: 14, max_file_mib: 64, max_ignored_file_mib: 8, skip: Vec::new() }
    }
}
