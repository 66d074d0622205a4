//! What the sandbox of an unattended agent contains, so that the floor need not ask about it.

use crate::place::{Place, below};
use crate::rules::Access;
use crate::unknown::is_stand_in;

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    pub writable: Vec<String>,
    /// These are among the writable places, but cannot be changed or made.
    pub read_only: Vec<String>,
    /// Of the home folder, only these and the writable places are in sight.
    pub readable: Vec<String>,
    pub has_own_git_folder: bool,
}

impl Place {
    /// Whether doing this to a resolved path is sure to touch nothing of the person's.
    pub fn is_out_of_reach(&self, access: Access, path: &str) -> bool {
        let Some(sandbox) = &self.sandbox else { return false };
        let is_unsure = |c: char| is_stand_in(c) || "*?[{".contains(c);
        let known = path.find(is_unsure).map_or(path, |at| &path[..path[..at].rfind('/').unwrap_or_default()]);
        // What a variable holds could climb back out.
        let may_climb = path.contains(crate::unknown::ANYTHING);
        let overlaps = |root: &String| below(known, root).is_some() || below(root, known).is_some();
        let is_in_git_folder = || {
            let project = sandbox.writable.first().filter(|_| sandbox.has_own_git_folder);
            project.is_some_and(|project| below(known, &format!("{project}/.git")).is_some())
        };
        !may_climb
            && match access {
                Access::Read => {
                    below(known, &self.home).is_some()
                        && !sandbox.writable.iter().chain(&sandbox.readable).any(overlaps)
                }
                _ => {
                    !sandbox.writable.iter().any(overlaps)
                        || is_in_git_folder()
                        || sandbox.read_only.iter().any(|it| below(known, it).is_some())
                }
            }
    }
}
