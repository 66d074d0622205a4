//! Brace expansion. A range becomes one stand-in, since no harm depends on which number or letter it is.

use std::ops::Range;

use super::scan;
use crate::budget::WORD_COST;
use crate::line::Line;
use crate::unknown::NAME;

pub fn expand_braces(line: &mut Line, word: &str) -> Vec<String> {
    let (mut pending, mut expanded) = (vec![word.to_owned()], Vec::new());
    while let Some(word) = pending.pop() {
        let Some((whole, choices)) = first_to_close(&word) else {
            expanded.push(word);
            continue;
        };
        for choice in choices.iter().rev() {
            if !line.spend(word.len() + WORD_COST) {
                return expanded;
            }
            pending.push([&word[..whole.start], choice, &word[whole.end..]].concat());
        }
    }
    // Inner braces go first, which repeats their neighbours.
    expanded.dedup();
    expanded
}

fn first_to_close(word: &str) -> Option<(Range<usize>, Vec<String>)> {
    // For each open brace, its index and those of its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut at = 0;
    while let Some(byte) = word.as_bytes().get(at) {
        match (byte, open.last_mut()) {
            (b'{', _) => open.push(vec![at]),
            (b',', Some(marks)) => marks.push(at),
            (b'}', Some(marks)) => {
                marks.push(at);
                let whole = marks[0]..at + 1;
                if marks.len() > 2 {
                    return Some((whole, marks.windows(2).map(|pair| word[pair[0] + 1..pair[1]].into()).collect()));
                }
                if is_range(&word[marks[0] + 1..at]) {
                    return Some((whole, vec![NAME.into()]));
                }
                open.pop();
            }
            _ => {}
        }
        at = scan::end_of(word, at).ok()?;
    }
    None
}

fn is_range(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        && text.split_once("..").is_some_and(|(from, to)| !from.is_empty() && !to.is_empty())
}
