//! A pattern for paths, such as `~/.ssh/**` or `**/*.pem`. Letter case is ignored, as some file systems ignore it.

use super::wildcard::matches_any_case;
use crate::place::{Place, below};

/// Each `**` multiplies the work of a match by the depth of the path.
const MAX_GAPS: usize = 2;

#[derive(Clone, Debug)]
pub struct PathPattern {
    root: Root,
    parts: Box<str>,
}

#[derive(Clone, Copy, Debug)]
enum Root {
    Top,
    Home,
    Project,
    Lockpane,
}

/// How much benefit of the doubt a path gets.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// It is surely one that the pattern names. For exceptions, and rules that allow.
    Surely,
    /// It may be: it is a glob, or is in someone else's home.
    Possibly,
    /// It may be, or may be a folder that holds one.
    OrAbove,
}

impl std::str::FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let (root, parts) = match first {
            "" if !text.is_empty() => (Root::Top, rest),
            "**" => (Root::Top, text),
            "~" => (Root::Home, rest),
            "project" => (Root::Project, rest),
            "lockpane" => (Root::Lockpane, rest),
            _ => return Err("a path pattern starts with `/`, `~/`, `project/`, `lockpane/` or `**/`".into()),
        };
        let parts: Vec<_> = parts.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if parts.contains(&"..") || parts.iter().filter(|part| **part == "**").count() > MAX_GAPS {
            return Err(format!("a path pattern holds no `..`, and at most {MAX_GAPS} of `**`"));
        }
        Ok(Self { root, parts: parts.join("/").into() })
    }
}

impl PathPattern {
    /// `path` is resolved.
    pub fn matches(&self, path: &str, place: &Place, reach: Reach) -> bool {
        let under = |root: &str| match below(path, root) {
            Some(rest) => fits(&self.parts, rest, reach, Anchor::Root),
            None => reach == Reach::OrAbove && below(root, path).is_some(),
        };
        match self.root {
            Root::Top => under("/"),
            Root::Project => place.projects.iter().any(|root| under(root)),
            Root::Home => under(&place.home) || reach != Reach::Surely && home_around(path).is_some_and(under),
            // A repository that is kept in one of lockpane's folders, as a worktree can be, is not lockpane's own.
            Root::Lockpane => place.lockpane.iter().any(|ours| {
                let is_kept_there = |project: &&String| below(project, ours).is_some_and(|rest| !rest.is_empty());
                under(ours) && !place.projects.iter().filter(is_kept_there).any(|root| below(path, root).is_some())
            }),
        }
    }
}

/// Anyone's home folder, in the usual places.
fn home_around(path: &str) -> Option<&str> {
    let rest = below(path, "/home").or_else(|| below(path, "/Users")).filter(|rest| !rest.is_empty());
    match rest {
        Some(rest) => Some(&path[..path.len() - rest.len() + first_part(rest).0.len()]),
        None => below(path, "/root").map(|_| "/root"),
    }
}

/// What holds the match in place so far.
#[derive(Clone, Copy, PartialEq)]
enum Anchor {
    Root,
    /// Nothing, after `**`.
    Adrift,
    /// A name that followed `**`.
    Name,
}

fn first_part(path: &str) -> (&str, &str) {
    path.bytes().position(|byte| byte == b'/').map_or((path, ""), |slash| (&path[..slash], &path[slash + 1..]))
}

fn fits(pattern: &str, path: &str, reach: Reach, anchor: Anchor) -> bool {
    let ((wanted, more), (name, deeper)) = (first_part(pattern), first_part(path));
    match (wanted, name) {
        ("", _) => path.is_empty(),
        ("**", _) if more.is_empty() => true,
        (_, "") => reach == Reach::OrAbove && anchor != Anchor::Adrift && wanted != "**",
        ("**", _) => fits(more, path, reach, Anchor::Adrift) || fits(pattern, deeper, reach, Anchor::Adrift),
        _ => {
            // A glob leaves out hidden files unless it starts with a dot. Adrift, `*` would match every pattern.
            let globs = || match name.starts_with('.') {
                true => matches_any_case(name, wanted),
                false => anchor != Anchor::Adrift && !wanted.starts_with('.') && matches_any_case(name, wanted),
            };
            let anchor = if anchor == Anchor::Root { Anchor::Root } else { Anchor::Name };
            (matches_any_case(wanted, name) || reach != Reach::Surely && globs()) && fits(more, deeper, reach, anchor)
        }
    }
}
