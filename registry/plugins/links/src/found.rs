//! Finds the web links and file paths in a pane's text.

use linkify::{LinkFinder, LinkKind};

/// More than anyone scrolls through.
const MAX_FOUND: usize = 500;

/// Each once, the latest first.
pub fn in_text(text: &str) -> Vec<String> {
    let mut finder = LinkFinder::new();
    let pieces = finder.kinds(&[LinkKind::Url]).spans(text).flat_map(|span| match span.kind() {
        Some(_) => vec![span.as_str()],
        None => span.as_str().split(|c: char| !is_in_path(c)).filter_map(path_in).collect(),
    });
    let mut found: Vec<String> = Vec::new();
    for piece in pieces.collect::<Vec<_>>().into_iter().rev() {
        if found.len() < MAX_FOUND && !found.iter().any(|other| other == piece) {
            found.push(piece.into());
        }
    }
    found
}

pub fn is_web_link(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// As a shell must be given it.
pub fn quoted(text: &str) -> String {
    match text.strip_prefix("~/") {
        Some(rest) => format!("~/{}", shell_words::quote(rest)),
        None => shell_words::quote(text).into(),
    }
}

fn is_in_path(c: char) -> bool {
    c.is_alphanumeric() || "/._-~+@".contains(c)
}

/// A word with a slash or a file's ending, but not `and/or`, `3/4` or `e.g.`.
fn path_in(word: &str) -> Option<&str> {
    let word = word.trim_end_matches('.');
    let is_ending = |end: &str| (2..=5).contains(&end.len()) && end.starts_with(|c: char| c.is_ascii_lowercase());
    let has_ending =
        word.rsplit_once('.').is_some_and(|(_, end)| is_ending(end) || word.contains('/') && end.len() == 1);
    let is_rooted = ["/", "./", "../", "~/"].iter().any(|root| word.starts_with(root));
    let is_path = is_rooted || has_ending || word.matches('/').count() > 1 || word.ends_with('/');
    (is_path && word.contains(char::is_alphabetic) && !word.starts_with('-')).then_some(word)
}

#[test]
fn links_and_paths_are_found_without_what_surrounds_them() {
    let cases: [(&str, &[&str]); 6] = [
        ("see (https://a.test/x_(y)?q=1).", &["https://a.test/x_(y)?q=1"]),
        ("  --> src/main.rs:12:5", &["src/main.rs"]),
        ("File \"/srv/é.py\", in `~/notes`", &["~/notes", "/srv/é.py"]),
        ("a.txt lib/b.c a.txt.", &["a.txt", "lib/b.c"]),
        ("and/or 3/4 e.g. 1.25 12/25/2026 / --out=1", &[]),
        ("", &[]),
    ];
    for (text, expected) in cases {
        assert_eq!(in_text(text), expected, "{text}");
    }
}
