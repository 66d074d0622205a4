//! Reads a git command's words, and finds the repository and the paths that it works on.

use super::Call;
use crate::disk::is_glob;
use crate::line::Line;
use crate::place::{below, resolve};
use crate::programs::Arguments;
use crate::scratch::is_scratch;
use crate::targets;
use crate::unknown::{FRESH, is_stand_in};

/// The options of the subcommands that the guard follows which take a value.
const VALUED: [&str; 6] = ["-b", "-B", "-e", "--exclude", "-s", "--source"];

/// The same for `commit`, in which `-e` and `-s` take none.
const VALUED_IN_COMMIT: [&str; 6] = ["-m", "--message", "-F", "--file", "--author", "--date"];

pub(super) struct Git<'a> {
    pub subcommand: &'a str,
    /// The words after the subcommand.
    pub words: &'a [String],
    pub split: Arguments<'a>,
    /// Where it runs, after `-C`.
    pub folder: String,
    /// An option or a variable names another repository or work tree.
    is_redirected: bool,
}

impl<'a> Git<'a> {
    pub fn read(line: &Line, call: Call<'a>) -> Option<Self> {
        if call.program != "git" {
            return None;
        }
        let own = Arguments::split(call.arguments, 0, |name| line.programs.helpers.valued_git_options.has(name));
        let (subcommand, words) = own.rest.split_first()?;
        let folders = own.values(|name| name == "-C");
        let is_set = |name: &&str| line.scope.has(name) || line.disk.variables().contains_key(*name);
        let valued = if subcommand == "commit" { VALUED_IN_COMMIT } else { VALUED };
        Some(Self {
            subcommand,
            words,
            split: Arguments::split(words, usize::MAX, |name| valued.contains(&name)),
            folder: folders.into_iter().fold(line.scope.cwd.clone(), |cwd, folder| resolve(&cwd, folder)),
            is_redirected: own.has(|name| name == "--git-dir" || name == "--work-tree")
                || ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().any(is_set),
        })
    }

    pub fn has(&self, options: &[&str]) -> bool {
        self.split.has(|name| options.contains(&name))
    }

    /// Whether it runs in a temporary folder of the pane's own, which the line may have yet to make.
    pub fn is_in_scratch(&self, line: &Line) -> bool {
        if self.is_redirected || !line.is_in_sight() {
            return false;
        }
        if self.folder.contains(FRESH) {
            return line.written.links.is_empty() && line.written.moved.is_empty();
        }
        // A folder that nothing makes is not enough, since `cd` would fail and leave git in the project.
        let is_own = |path: &str| is_scratch(line, path) && line.scratch.owns(line.disk, path);
        let is_own_checkout = |path: &str| is_own(path) && line.disk.nearest_with(path, ".git").is_none_or(is_own);
        !self.folder.contains(is_stand_in)
            && matches!(targets::find(line, &self.folder, true).as_deref(), Some([one]) if is_own_checkout(&one.path))
    }

    /// The root of the checkout, and the folder that it runs in with its links followed.
    pub fn checkout(&self, line: &Line) -> Option<(String, String)> {
        let folder = targets::find(line, &self.folder, true).filter(|found| found.len() == 1)?.pop()?.path;
        let is_known = !self.is_redirected && !self.folder.contains(is_stand_in) && line.disk.is_folder(&folder);
        let root = line.disk.nearest_with(&folder, ".git").filter(|_| is_known)?;
        Some((root.to_owned(), folder))
    }
}

/// The file or folder that holds all that a pathspec can name.
pub(super) fn reach_of(pathspec: &str, folder: &str, root: &str) -> String {
    let path = resolve(folder, pathspec);
    if pathspec.starts_with(':') || pathspec.contains(is_stand_in) || below(&path, root).is_none() {
        return root.to_owned();
    }
    let plain: Vec<_> = pathspec.split('/').take_while(|part| !is_glob(part)).collect();
    resolve(folder, &plain.join("/"))
}
