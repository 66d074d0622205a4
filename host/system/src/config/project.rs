//! What `project` means in a scope, a rule or a sandbox.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The mode bit of a folder in which every user keeps files.
const STICKY: u32 = 0o1000;

/// The repository around a folder.
pub fn project_of(folder: &Path) -> Option<PathBuf> {
    crate::background::may_block();
    let is_marked = |folder: &&Path| [".git", ".jj", ".hg"].iter().any(|mark| folder.join(mark).exists());
    // Sandboxes leave an empty `.git` in /tmp, and that does not make it the project of everything below.
    let is_shared = |folder: &Path| folder.metadata().is_ok_and(|found| found.mode() & STICKY != 0);
    folder.ancestors().filter(is_marked).find(|folder| !is_shared(folder)).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_folder_that_everyone_shares_is_no_project() {
        let shared = tempfile::tempdir().unwrap();
        for folder in [".git", "loose", "app/.git", "app/src"] {
            fs::create_dir_all(shared.path().join(folder)).unwrap();
        }
        fs::set_permissions(shared.path(), fs::Permissions::from_mode(0o1777)).unwrap();
        assert_eq!(project_of(&shared.path().join("app/src")), Some(shared.path().join("app")));
        assert_ne!(project_of(&shared.path().join("loose")).as_deref(), Some(shared.path()));
    }
}
