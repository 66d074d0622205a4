//! Follows a path as the kernel would, noting each link on the way: whoever can replace one decides where it leads.

use std::path::{Component, Path, PathBuf};

/// The kernel gives up after following this many links.
const MAX_LINKS: usize = 40;

#[derive(Debug, Default)]
pub struct Trail {
    /// Where the path ends. It need not exist.
    pub real: PathBuf,
    /// Each link on the way is listed with its real location and its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Trail {
    /// `path` must be absolute.
    pub fn of(path: &Path) -> Self {
        let mut trail = Self::default();
        trail.follow(path);
        trail
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components() {
            match part {
                Component::ParentDir => drop(self.real.pop()),
                Component::CurDir => {}
                _ => self.real.push(part),
            }
            if let Some(target) = self.real.read_link().ok().filter(|_| self.links.len() < MAX_LINKS) {
                self.links.push((self.real.clone(), target.clone()));
                self.real.pop();
                self.follow(&target);
            }
        }
    }
}

pub fn real(path: &Path) -> PathBuf {
    Trail::of(path).real
}

/// Whether the path exists, and is reached through no link.
pub fn is_direct(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_trail_ends_where_the_kernel_would_and_lists_its_links() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |path: &str| scratch.path().canonicalize().unwrap().join(path);
        std::fs::create_dir_all(at("a/b")).unwrap();
        symlink("a/b", at("relative")).unwrap();
        symlink(at("relative"), at("chained")).unwrap();
        symlink("loop", at("loop")).unwrap();
        let cases = [
            ("a/./b", "a/b", 0),
            ("relative/missing/file", "a/b/missing/file", 1),
            ("chained/..", "a", 2),
            ("loop", "loop", MAX_LINKS),
        ];
        for (path, real, links) in cases {
            let trail = Trail::of(&at(path));
            assert_eq!((trail.real, trail.links.len()), (at(real), links), "{path}");
        }
    }
}
