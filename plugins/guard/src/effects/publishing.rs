//! Finds keys and files of secrets among what git is told to add or commit.

use lockpane_sdk::inspect::{EntryKind, UnsavedKind};

use super::git::{Git, reach_of};
use crate::disk::{is_glob, matches_glob};
use crate::judge::Detail;
use crate::line::Line;
use crate::place::{below, file_name, join, resolve};
use crate::rules::{Access, Act, Reach};
use crate::unknown::SECRET;

const RULE: &str = "publish-secret";

/// Of the files that one command adds, this many are looked at, and fewer are searched for keys.
const MAX_FILES: usize = 300;
const MAX_SEARCHED: usize = 40;

/// A shorter secret is more likely a password for development than a key that a service has issued.
const MIN_KEY_BYTES: usize = 20;

pub(super) fn check_git(line: &mut Line, git: &Git) {
    let is_adding = matches!(git.subcommand, "add" | "stage");
    if !is_adding && git.subcommand != "commit" || git.has(&["-n", "--dry-run"]) && is_adding {
        return;
    }
    // A plugin chooses its files on the command's input or in an index of its own, which cannot be seen from here.
    if line.place.is_plugins {
        return;
    }
    let named = git.split.operands.iter().map(|word| resolve(&git.folder, word));
    let by_name = named.filter(|path| !is_glob(path)).take(MAX_FILES).find(|path| has_secret_name(line, path));
    if let Some(path) = by_name.or_else(|| secret_among(line, git, is_adding)) {
        line.judge.raise(RULE, Detail::Path(&path));
    }
}

/// Judges a copy to a name such as `config.example.yml`.
pub(super) fn check_copy(line: &mut Line, from: &str, to: &str) {
    let is_shared = |path: &str| line.facts.secrets.shared_names.has(file_name(path));
    if is_shared(to) && !is_shared(from) && line.place.is_in_project(to) && file_holds_key(line, from) {
        line.judge.raise(RULE, Detail::Path(to));
    }
}

fn secret_among(line: &Line, git: &Git, is_adding: bool) -> Option<String> {
    let (root, folder) = git.checkout(line)?;
    let takes_new = is_adding && !git.has(&["-u", "--update"]);
    let takes_all = git.has(&["-A", "--all", "-u", "--update", "-a"]) && git.split.operands.is_empty();
    let pathspecs = if takes_all { &[":/"] } else { &git.split.operands[..] };
    let reaches: Vec<_> =
        pathspecs.iter().take(MAX_FILES).map(|it| (reach_of(it, &folder, &root), file_name(it))).collect();
    let is_named = |path: &str| {
        let fits = |name: &str| !name.starts_with("*.") || matches_glob(name, file_name(path));
        reaches.iter().any(|(reach, name)| below(path, reach).is_some() && fits(name))
    };
    let unsaved = line.disk.unsaved(&root, &root)?;
    let mut files = Vec::new();
    for (path, kind) in &unsaved {
        match kind {
            UnsavedKind::Staged | UnsavedKind::StagedAndModified if !is_adding => files.push((path.clone(), *kind)),
            UnsavedKind::Modified | UnsavedKind::StagedAndModified if is_named(path) => {
                files.push((path.clone(), *kind))
            }
            UnsavedKind::Ignored if !git.has(&["-f", "--force"]) => {}
            UnsavedKind::Untracked | UnsavedKind::Ignored if takes_new => {
                let inside = reaches.iter().map(|(reach, _)| reach).filter(|reach| below(reach, path).is_some());
                let is_reached = reaches.iter().any(|(reach, _)| below(path, reach).is_some());
                let starts = if is_reached { vec![path.clone()] } else { inside.cloned().collect() };
                let found = files_under(line, starts, MAX_FILES.saturating_sub(files.len()));
                files.extend(found.into_iter().filter(|file| is_named(file)).map(|file| (file, *kind)));
            }
            _ => {}
        }
    }
    files.truncate(MAX_FILES);
    // A tracked file of such a name is there on purpose, so only its content counts.
    let by_name = files.iter().find(|(path, kind)| *kind != UnsavedKind::Modified && has_secret_name(line, path));
    let by_content = || files.iter().take(MAX_SEARCHED).find(|(path, _)| file_holds_key(line, path));
    let is_ignored = |path: &str| {
        unsaved.iter().any(|(ignored, kind)| *kind == UnsavedKind::Ignored && below(path, ignored).is_some())
    };
    let made_by_line = || {
        let mut made = line.written.under(&root).filter(|(path, _)| takes_new && is_named(path)).take(MAX_SEARCHED);
        // Whether git will ignore a file that is not there yet is not known, and one named as a secret usually is.
        let found = made.find(|(path, content)| {
            let is_copy_of_key = || line.written.copied.get(*path).is_some_and(|from| file_holds_key(line, from));
            !is_ignored(path) && !has_secret_name(line, path) && (holds_key(line, path, content) || is_copy_of_key())
        });
        found.map(|(path, _)| path.clone())
    };
    by_name.or_else(by_content).map(|(path, _)| path.clone()).or_else(made_by_line)
}

/// The files at or under these paths, after looking at no more than `most` names.
fn files_under(line: &Line, mut pending: Vec<String>, most: usize) -> Vec<String> {
    let mut files = Vec::new();
    for _ in 0..most {
        let Some(path) = pending.pop() else { break };
        match line.disk.kind(&path) {
            Some(EntryKind::File) => files.push(path),
            Some(EntryKind::Folder) if !line.facts.files.disposable_folders.has(file_name(&path)) => {
                let names = line.disk.list(&path).unwrap_or_default();
                pending.extend(names.iter().filter(|name| *name != ".git").map(|name| join(&path, name)));
            }
            _ => {}
        }
    }
    files
}

fn has_secret_name(line: &Line, path: &str) -> bool {
    let act = Act::File(Access::Read, path);
    ["read-key-file", "read-secrets"].iter().any(|id| line.judge.built_in(id).covers(act, &line.place))
}

fn file_holds_key(line: &Line, path: &str) -> bool {
    line.is_in_sight() && line.disk.text(path).is_some_and(|text| holds_key(line, path, &text))
}

/// The host finds whatever may be a secret, which in source code includes names and examples.
fn holds_key(line: &Line, path: &str, text: &str) -> bool {
    let secrets = &line.facts.secrets;
    let is_key = |secret: &&str| {
        let lower = secret.to_ascii_lowercase();
        let is_made_up = secrets.placeholders.iter().any(|word| lower.contains(word));
        // A private key is long enough to hold any short word by chance.
        secret.len() >= MIN_KEY_BYTES
            && secret.contains(|c: char| c.is_ascii_digit())
            && secret.contains(|c: char| c.is_ascii_alphabetic())
            && !secret.contains(['(', '{', '$', '<'])
            && (!is_made_up || secret.contains('\n'))
    };
    !secrets.exempt.iter().any(|pattern| pattern.matches(path, &line.place, Reach::Surely))
        && (text.contains(SECRET) || line.disk.secrets_in(text).iter().any(is_key))
}
