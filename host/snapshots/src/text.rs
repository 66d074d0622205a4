//! Diffs and merges of text, line by line. Any encoding that keeps its line feeds will do.

use std::ops::Range;
use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices_deadline};

pub(crate) const MAX_BYTES: usize = 4 << 20;

/// Past this, what is left counts as one changed block, which is coarse but right.
const PATIENCE: Duration = Duration::from_secs(2);

/// A NUL is the sign of a binary file, as it is to git.
fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0)
}

pub(crate) fn diff(before: &[u8], after: &[u8]) -> Result<String> {
    if !is_text(before) || !is_text(after) {
        return Err(Error::invalid("it is not text"));
    } else if before.len().max(after.len()) > MAX_BYTES {
        return Err(Error::limit(format!("it is over {} MiB", MAX_BYTES >> 20)));
    }
    Ok(TextDiff::configure().timeout(PATIENCE).diff_lines(before, after).unified_diff().to_string())
}

/// Lines of the base, and what one side has in their place.
#[derive(PartialEq)]
struct Edit<'a> {
    old: Range<usize>,
    new: &'a [&'a [u8]],
}

fn edits<'a>(base: &[&[u8]], side: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    let operations = capture_diff_slices_deadline(Algorithm::Myers, base, side, Some(Instant::now() + PATIENCE));
    let changed = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changed.map(|operation| Edit { old: operation.old_range(), new: &side[operation.new_range()] }).collect()
}

/// It is `None` if both sides have changed the same lines, or have added at the same place. Unlike git, this merges
/// changes to lines that are next to each other, since appending to what an agent has appended is so common.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let [base, ours, theirs] = [base, ours, theirs]
        .map(|text| is_text(text).then(|| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>()));
    let (base, ours, theirs) = (base?, ours?, theirs?);
    let mut all: Vec<Edit> = edits(&base, &ours).into_iter().chain(edits(&base, &theirs)).collect();
    all.sort_by_key(|edit| (edit.old.start, edit.old.end));
    all.dedup();
    let conflicts = |pair: &[Edit]| pair[1].old.start < pair[0].old.end || pair[0].old == pair[1].old;
    if all.windows(2).any(conflicts) {
        return None;
    }
    let (mut merged, mut kept_from) = (Vec::new(), 0);
    for Edit { old, new } in all {
        merged.extend(base[kept_from..old.start].iter().chain(new).copied());
        kept_from = old.end;
    }
    merged.extend(&base[kept_from..]);
    // A last line that has no ending must not run into one that the other side has put after it.
    merged.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then(|| merged.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_merge_unless_they_are_to_the_same_lines() {
        let cases = [
            ("far apart", "a\nb\nc\nd\n", "A\nb\nc\nd\n", "a\nb\nc\nD\n", Some("A\nb\nc\nD\n")),
            ("next to each other", "a\nb\n", "A\nb\n", "a\nB\n", Some("A\nB\n")),
            ("an addition after a removal", "a\nb\n", "a\nb\nc\n", "a\n", Some("a\nc\n")),
            ("the same change", "a\nb\nc\n", "A\nb\nC\n", "A\nb\nc\n", Some("A\nb\nC\n")),
            ("line endings are kept", "a\r\nb\r\n", "A\r\nb\r\n", "a\r\nB\r\n", Some("A\r\nB\r\n")),
            ("one line", "a\n", "b\n", "c\n", None),
            ("additions at one place", "a\n", "a\nb\n", "a\nc\n", None),
            ("an addition inside a removal", "a\nb\nc\nd\n", "a\nb\nx\nc\nd\n", "a\nd\n", None),
            ("lines that would be joined", "a\nb\n", "a\nb\nc\n", "a\nB", None),
            ("binary", "a\n\0\nb\n", "A\n\0\nb\n", "a\n\0\nB\n", None),
        ];
        for (case, base, ours, theirs, expected) in cases {
            for (ours, theirs) in [(ours, theirs), (theirs, ours)] {
                let merged = merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
                assert_eq!(merged.as_deref(), expected.map(str::as_bytes), "{case}");
            }
        }
    }
}
