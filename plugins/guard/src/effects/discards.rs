//! Asks git what a command such as `git reset --hard` or `git clean` would throw away.

use lockpane_sdk::inspect::UnsavedKind;

use super::git::{Git, reach_of};
use crate::disk::{is_glob, matches_glob};
use crate::line::Line;
use crate::loss::{self, Change, Loss};
use crate::place::{below, file_name, resolve};
use crate::scratch::is_scratch;
use crate::unknown::is_stand_in;

/// More than this are taken to name the whole checkout.
const MAX_PATHSPECS: usize = 100;

/// A command that changes files or the index, and no commit, branch or stash.
pub(super) struct Discard<'a> {
    /// The floor's rule that would ask about it unseen.
    pub rule: &'static str,
    /// With none, it takes the whole checkout.
    pathspecs: Vec<&'a str>,
    takes: Takes,
    /// None of the floor's patterns may match it, since only its words read as git reads them show what it is.
    pub has_no_pattern: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// What differs from the index.
    Edits,
    /// What differs from the last commit, in the index too.
    EditsAndIndex,
    Untracked,
    Ignored,
    UntrackedAndIgnored,
}

impl<'a> Discard<'a> {
    pub fn of(line: &Line, git: &Git<'a>) -> Option<Self> {
        let operands = &git.split.operands[..];
        let is_forced = git.has(&["-f", "--force", "--discard-changes"]);
        let is_head = |word: &str| word == "HEAD" || word == "@";
        let discard = |pathspecs: &[&'a str], takes| Self {
            rule: "git-discard",
            pathspecs: pathspecs.to_vec(),
            takes,
            has_no_pattern: git.subcommand == "checkout",
        };
        let leaves_choice =
            ["-p", "--patch", "-i", "--interactive", "-n", "--dry-run", "-h", "--help", "--ours", "--theirs"];
        if git.has(&leaves_choice) {
            return None;
        }
        let operands = if git.has(&["--pathspec-from-file"]) { &["HEAD", ":/"] } else { operands };
        Some(match git.subcommand {
            // A reset to any other commit can leave commits behind.
            "reset" if git.has(&["--hard", "--merge"]) && operands.iter().all(|word| is_head(word)) => {
                discard(&[], Takes::EditsAndIndex)
            }
            "switch" if is_forced => discard(&[], Takes::EditsAndIndex),
            "checkout" => {
                let dashes = git.words.iter().position(|word| word == "--");
                let is_path = |word: &str| looks_like_path(line, git, word);
                let first_path = match (dashes, operands) {
                    (Some(at), _) => operands.len().saturating_sub(git.words.len() - at - 1),
                    _ if git.has(&["-b", "-B", "--orphan"]) => operands.len(),
                    (None, [first, ..]) => usize::from(!is_path(first)),
                    (None, []) => 0,
                };
                match &operands[first_path..] {
                    [] if is_forced => discard(&[], Takes::EditsAndIndex),
                    [] => return None,
                    // What looks like a path may be a branch, and `--force` then takes everything.
                    _ if is_forced && dashes.is_none() => discard(&[], Takes::EditsAndIndex),
                    paths if first_path > 0 => discard(paths, Takes::EditsAndIndex),
                    paths => discard(paths, Takes::Edits),
                }
            }
            "restore" if operands.is_empty() => return None,
            "restore" if git.has(&["-S", "--staged"]) && !git.has(&["-W", "--worktree"]) => return None,
            "restore" if git.has(&["-S", "--staged", "-s", "--source"]) => discard(operands, Takes::EditsAndIndex),
            "restore" => discard(operands, Takes::Edits),
            "rm" if !git.has(&["--cached"]) && !operands.is_empty() => discard(operands, Takes::EditsAndIndex),
            "apply" if git.has(&["-R", "--reverse"]) => {
                let only_reports = git.has(&["--check", "--stat", "--numstat", "--summary"]) && !git.has(&["--apply"]);
                if only_reports || git.has(&["--cached"]) {
                    return None;
                }
                discard(&[], Takes::Edits)
            }
            "checkout-index" if is_forced => discard(operands, Takes::Edits),
            "clean" => {
                let (pathspecs, takes) = match () {
                    // With `-X`, git takes the whole of an ignored folder in which a path is named.
                    () if git.has(&["-X"]) => (&["."][..], Takes::Ignored),
                    () if git.has(&["-x"]) => (operands, Takes::UntrackedAndIgnored),
                    () => (operands, Takes::Untracked),
                };
                Self { rule: "git-clean", ..discard(if pathspecs.is_empty() { &["."] } else { pathspecs }, takes) }
            }
            _ => return None,
        })
    }

    pub fn loss(&self, line: &Line, git: &Git) -> Loss {
        // These also move a branch, or reach into other repositories.
        let reaches_further = git.has(&["-B", "-C", "--force-create", "--recurse-submodules"]);
        if !reaches_further && git.is_in_scratch(line) {
            return Loss::Minor;
        }
        let checkout = git.checkout(line).filter(|_| !reaches_further && !line.written.has_uncommitted);
        let Some((root, folder)) = checkout else { return Loss::Unknown };
        let Some(unsaved) = line.disk.unsaved(&root, &root) else { return Loss::Unknown };
        // Git has not taken the folder for a repository.
        if unsaved.iter().any(|(path, _)| path.len() <= root.len()) {
            return Loss::Unknown;
        }
        if is_scratch(line, &root) {
            return Loss::Minor;
        }
        let pathspecs =
            if !(1..=MAX_PATHSPECS).contains(&self.pathspecs.len()) { &[":/"] } else { &self.pathspecs[..] };
        let of_one = |pathspec: &&str| {
            let reach = reach_of(pathspec, &folder, &root);
            let work = self.work_at(&unsaved, pathspec, &reach);
            let only_in_index = work.iter().find(|(_, kind)| *kind == UnsavedKind::StagedAndModified);
            match only_in_index.filter(|_| self.takes == Takes::EditsAndIndex) {
                Some((path, _)) => Loss::Lost { path: path.clone(), why: "the version in the index is in no snapshot" },
                None => loss::weigh(line, Change::Discard, &work, &reach, &root),
            }
        };
        let loss = pathspecs.iter().map(of_one).max().unwrap_or(Loss::Nothing);
        // A patch that is kept in a file can be applied again, so reversing it is no cause to ask.
        let has_patch = git.subcommand == "apply" && git.split.operands.iter().any(|word| *word != "-");
        let loss = if has_patch { loss.min(Loss::Unknown) } else { loss };
        // Git matches a pathspec in more ways than the guard follows, so any unsaved work may be what goes.
        let has_work = unsaved.iter().any(|(_, kind)| *kind != UnsavedKind::Ignored);
        if loss == Loss::Nothing && has_work && loss::is_snapshot_taken(line, &root) { Loss::Saved } else { loss }
    }

    fn work_at(&self, unsaved: &[(String, UnsavedKind)], pathspec: &str, reach: &str) -> Vec<(String, UnsavedKind)> {
        let is_cleaning = !matches!(self.takes, Takes::Edits | Takes::EditsAndIndex);
        let glob = Some(file_name(pathspec)).filter(|name| {
            name.starts_with("*.") && !is_cleaning && !pathspec.starts_with(':') && !name.contains(is_stand_in)
        });
        let is_taken = |path: &str, kind| match (self.takes, kind) {
            (Takes::Untracked | Takes::UntrackedAndIgnored, UnsavedKind::Untracked) => true,
            (Takes::Ignored | Takes::UntrackedAndIgnored, UnsavedKind::Ignored) => true,
            _ if is_cleaning => false,
            (_, UnsavedKind::Modified | UnsavedKind::StagedAndModified) => true,
            (takes, UnsavedKind::Staged) => takes == Takes::EditsAndIndex,
            // A file from another commit is put in the place of one that is not tracked.
            (takes, _) => takes == Takes::EditsAndIndex && below(reach, path).is_some() && !is_glob(pathspec),
        };
        let within = |(path, kind): &(String, UnsavedKind)| {
            let within = if below(path, reach).is_some() { path } else { below(reach, path).map(|_| reach)? };
            let is_named = glob.is_none_or(|glob| matches_glob(glob, file_name(path)));
            (is_named && is_taken(path, *kind)).then(|| (within.to_owned(), *kind))
        };
        unsaved.iter().filter_map(within).collect()
    }
}

/// Whether the command makes uncommitted changes out of a commit or a stash, which a later one could then throw away.
pub(super) fn uncommits(git: &Git) -> bool {
    match (git.subcommand, git.split.operands.first()) {
        ("stash", Some(&"pop")) => true,
        ("reset", Some(&first)) => first != "HEAD",
        _ => false,
    }
}

/// Whether a word after `git checkout` is a path, and not a branch.
fn looks_like_path(line: &Line, git: &Git, word: &str) -> bool {
    let extension = file_name(word).rsplit_once('.').map_or("", |(_, extension)| extension);
    // `v1.x` and `release/2.0` are branches.
    let has_extension = extension != "x" && !extension.is_empty() && extension.chars().all(|c| c.is_ascii_lowercase());
    word.starts_with(['.', ':'])
        || word.ends_with('/')
        || word.contains('*')
        || has_extension
        || line.is_in_sight() && line.disk.kind(&resolve(&git.folder, word)).is_some()
}
