//! Secrets that a program has broken over several rows itself, as an agent does to fit its box. The terminal knows of
//! no wrap there, so the rows are joined on trial and searched again.

use std::ops::Range;

use super::{Found, by_rule, issued, known, looks, run_end, shaped};

/// One row's text, without its indentation and borders.
struct Row {
    at: Range<usize>,
    /// The column after its last character.
    width: usize,
    /// Where it starts in the joined text.
    joined_at: usize,
}

/// A break between words takes the place of a space, and one within a word does not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Breaks {
    Anywhere,
    AfterWords,
}

pub fn find(text: &str, with_known: bool) -> Found {
    let trials =
        [Breaks::Anywhere, Breaks::AfterWords].into_iter().flat_map(|breaks| try_joined(text, breaks, with_known));
    trials.chain(cut_at_top(text.as_bytes())).collect()
}

fn try_joined(text: &str, breaks: Breaks, with_known: bool) -> Found {
    let (rows, joined) = join(text, breaks);
    let pieces = |secret: Range<usize>| -> Found {
        let first = rows.partition_point(|row| row.joined_at + row.at.len() <= secret.start);
        let touched = rows[first..].iter().take_while(|row| row.joined_at < secret.end);
        let piece = |row: &Row| {
            let place = |at: usize| row.at.start + at.saturating_sub(row.joined_at).min(row.at.len());
            place(secret.start)..place(secret.end)
        };
        touched.map(piece).collect()
    };
    let mut evident = by_rule(&joined, false);
    issued::find(&joined, &mut evident);
    let mut found = Found::new();
    for mut secret in evident.into_iter().map(pieces) {
        // Joining the rows was wrong if the next row begins with something that cannot continue the secret.
        let fits = |piece: &Range<usize>| could_continue(&text.as_bytes()[piece.clone()]);
        let last = secret.iter().rposition(fits).filter(|&last| last > 0 || secret.len() == 1);
        found.extend(secret.drain(..last.map_or(0, |last| last + 1)));
    }
    if with_known {
        found.extend(known::find(&joined).into_iter().flat_map(pieces));
    }
    found
}

/// A row that was broken reaches the margin, or has no room for the word that follows.
fn join(text: &str, breaks: Breaks) -> (Vec<Row>, String) {
    let is_margin = |c: char| c.is_whitespace() || matches!(c, '─'..='▟' | '⎿');
    let (mut rows, mut joined, mut start) = (Vec::<Row>::new(), String::new(), 0);
    for line in text.split_inclusive('\n') {
        let kept = line.trim_end_matches(is_margin);
        let (content, width) = (kept.trim_start_matches(is_margin), kept.chars().count());
        if let Some(last) = rows.last() {
            let last_word = text[last.at.clone()].rsplit(' ').next().unwrap_or_default();
            let had_room = last.width + content.find(' ').unwrap_or(content.len()) < width;
            match breaks {
                _ if content.is_empty() || had_room => joined.push('\n'),
                Breaks::Anywhere if last.width < width => joined.push('\n'),
                Breaks::AfterWords if last.width < width || looks::is_plain(last_word.as_bytes()) => joined.push(' '),
                _ => {}
            }
        }
        rows.push(Row { at: start + kept.len() - content.len()..start + kept.len(), width, joined_at: joined.len() });
        joined.push_str(content);
        start += line.len();
    }
    (rows, joined)
}

/// A word, a prompt or the start of another setting cannot continue a secret.
fn could_continue(piece: &[u8]) -> bool {
    let unpadded = piece.strip_suffix(b"==").or(piece.strip_suffix(b"=")).unwrap_or(piece);
    let is_word = looks::is_plain(piece) && (piece.len() < 20 || piece.iter().any(|byte| !byte.is_ascii_alphabetic()));
    !is_word && !unpadded.contains(&b'=') && !matches!(piece.last(), Some(b':' | b'$' | b'#' | b'%' | b'>'))
}

/// The first word may be the end of a secret whose start has left the history.
fn cut_at_top(bytes: &[u8]) -> Option<Range<usize>> {
    let end = run_end(bytes, 0, |byte| byte.is_ascii_alphanumeric() || b"_-+/=.".contains(&byte));
    let word = &bytes[..end];
    word.first()?;
    let has = |class: fn(&u8) -> bool| word.iter().any(class);
    let is_random = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && looks::is_mixed(word);
    (is_random
        && looks::is_opaque(word)
        && !looks::is_file(word)
        && shaped::token(word, 0, false).is_none()
        && could_continue(word))
    .then_some(0..end)
}
