//! Expands a glob against the disk. Where it is not exact it takes more than the shell would, never less.

use super::Disk;
use crate::place::join;
use crate::rules::wildcard;
use crate::unknown::NAME;

/// A glob that matches more counts as unknown.
const MAX_MATCHES: usize = 1000;

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '(', NAME])
}

/// The paths that an absolute pattern names. As in a shell, one that matches nothing stands for itself.
pub fn expand_glob(disk: &Disk, pattern: &str, takes_hidden: bool) -> Option<Vec<String>> {
    // Quotes are gone by now, so `app/[id]` may be either a name or a glob.
    let is_name = |path: &str| !path.contains(['*', NAME]) && disk.kind(path).is_some();
    if !is_glob(pattern) || is_name(pattern) {
        return Some(vec![pattern.to_owned()]);
    }
    let mut paths = vec!["/".to_owned()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let mut deeper = Vec::new();
        for folder in &paths {
            if !is_glob(part) || is_name(&join(folder, part)) {
                deeper.push(join(folder, part));
            } else if disk.stat(folder)?.is_some() && disk.is_folder(folder) {
                let is_shown = |name: &&String| takes_hidden || part.starts_with('.') || !name.starts_with('.');
                let names = disk.list(folder)?;
                let matching = names.iter().filter(is_shown).filter(|name| matches_glob(part, name));
                deeper.extend(matching.map(|name| join(folder, name)));
            }
            if deeper.len() > MAX_MATCHES {
                return None;
            }
        }
        paths = deeper;
    }
    Some(if paths.is_empty() { vec![pattern.replace(NAME, "*")] } else { paths })
}

/// A range such as `[a-c]` is taken as any character, and a choice such as `!(a|b)` as any text.
pub fn matches_glob(pattern: &str, name: &str) -> bool {
    let (mut simple, mut rest) = (String::new(), pattern);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let (stand_in, after) = match c {
            '[' if let Some((_, after)) = rest.split_once(']') => ('?', after),
            '!' | '@' | '+' | '?' | '*'
                if rest.starts_with('(')
                    && let Some((_, after)) = rest.rsplit_once(')') =>
            {
                ('*', after)
            }
            NAME => ('*', rest),
            _ => (c, rest),
        };
        simple.push(stand_in);
        rest = after;
    }
    wildcard::matches(&simple, name)
}
