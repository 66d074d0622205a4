//! One file's patch, as lines that are safe to draw.

pub use lockpane_sdk::text::{MAX_LINE_CHARS, plain};

/// Nobody reads further in a pane, and each line costs memory.
const MAX_LINES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// About the file or a hunk.
    Note,
    Context,
    Added,
    Removed,
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub kind: Kind,
    /// In the new file or, for a removed line, the old one.
    pub number: Option<u32>,
    pub text: String,
}

impl Line {
    pub fn note(text: &str) -> Self {
        Self { kind: Kind::Note, number: None, text: plain(text) }
    }
}

pub fn parse(patch: &[u8]) -> Vec<Line> {
    let (mut lines, mut numbers) = (Vec::new(), None);
    for text in String::from_utf8_lossy(patch).lines() {
        if lines.len() == MAX_LINES {
            lines.push(Line::note(&format!("Only the first {MAX_LINES} lines are shown; see `git diff`")));
            break;
        }
        if text.starts_with("@@") || text.starts_with("diff ") {
            let start =
                |sign| text.split(' ').find_map(|word| word.strip_prefix(sign)?.split(',').next()?.parse::<u32>().ok());
            numbers = start('-').zip(start('+')).filter(|_| text.starts_with("@@"));
        }
        let (kind, number) = match (&mut numbers, text.chars().next()) {
            (None, _) if ["diff ", "index ", "--- ", "+++ "].iter().any(|header| text.starts_with(header)) => continue,
            (Some((_, new)), Some('+')) => (Kind::Added, Some(std::mem::replace(new, *new + 1))),
            (Some((old, _)), Some('-')) => (Kind::Removed, Some(std::mem::replace(old, *old + 1))),
            (Some((old, new)), Some(' ') | None) => {
                *old += 1;
                (Kind::Context, Some(std::mem::replace(new, *new + 1)))
            }
            _ => (Kind::Note, None),
        };
        lines.push(Line { kind, number, text: plain(text) });
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_and_text_that_looks_like_a_header_is_kept() {
        let patch = "diff --git a/f b/f\nindex 1..2\n--- a/f\n+++ b/f\n@@ -7,2 +9,2 @@ -1 +1\n same\n--- old\n+++ new\x1b[2J\u{202e}\n\\ No newline";
        let lines = parse(patch.as_bytes());
        let found: Vec<_> = lines.iter().map(|line| (line.kind, line.number, &line.text[..])).collect();
        let expected = [
            (Kind::Note, None, "@@ -7,2 +9,2 @@ -1 +1"),
            (Kind::Context, Some(9), " same"),
            (Kind::Removed, Some(8), "--- old"),
            (Kind::Added, Some(10), "+++ new\\e[2J\\u{202e}"),
            (Kind::Note, None, "\\ No newline"),
        ];
        assert_eq!(found, expected);
    }
}
