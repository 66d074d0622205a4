//! Secrets that only SQL's own grammar points to.

use std::ops::Range;

use super::names::{self, Hint, is_in_name};
use super::value::{Syntax, Value, value, value_if};
use super::{Found, is_among, looks, run_end, within};

/// This fits the few words of a clause.
const MAX_CLAUSE_BYTES: usize = 160;

/// This fits the list of a table's columns.
const MAX_COLUMNS_BYTES: usize = 512;

/// `keyword` is the word that ends at `end`.
pub fn find(bytes: &[u8], keyword: &[u8], end: usize, found: &mut Found) {
    match keyword.len() {
        10 if keyword.eq_ignore_ascii_case(b"identified") => found.extend(identified_by(bytes, end)),
        6 if keyword.eq_ignore_ascii_case(b"insert") => inserted(bytes, end, found),
        _ => {}
    }
}

/// `IDENTIFIED BY '...'` and `IDENTIFIED WITH plugin BY '...'`.
fn identified_by(bytes: &[u8], mut end: usize) -> Option<Range<usize>> {
    let (is_upper_case, clause) = (bytes[end - 1].is_ascii_uppercase(), within(bytes, end, MAX_CLAUSE_BYTES));
    for _ in 0..3 {
        let start = past_space(clause, end);
        end = run_end(clause, start, is_in_name);
        if is_among(&bytes[start..end], &["by", "as"]) {
            let is_wanted = |text: &[u8], value: &Value| {
                (value.is_quoted || is_upper_case || looks::is_mixed(text)) && !is_among(text, &["password", "random"])
            };
            return value_if(bytes, past_space(clause, end), Syntax::Shell, is_wanted);
        }
    }
    None
}

/// In `INSERT INTO users (name, password) VALUES (...), (...)`, the values of each column that has a secret's name.
fn inserted(bytes: &[u8], end: usize, found: &mut Found) {
    let head = within(bytes, end, MAX_COLUMNS_BYTES);
    let open = run_end(head, end, |byte| byte != b'(');
    let close = run_end(head, open, |byte| byte != b')');
    let keyword = past_space(bytes, (close + 1).min(bytes.len()));
    if close == head.len() || !bytes[keyword..].get(..6).is_some_and(|word| word.eq_ignore_ascii_case(b"values")) {
        return;
    }
    let is_secret = |column: &[u8]| column.split(|&it| !is_in_name(it)).any(|it| names::hint(it) >= Some(Hint::Secret));
    let columns: Vec<bool> = bytes[open + 1..close].split(|&byte| byte == b',').map(is_secret).collect();
    let mut at = past_space(bytes, keyword + 6);
    while columns.contains(&true) && bytes.get(at) == Some(&b'(') {
        for &is_secret in &columns {
            let start = past_space(bytes, at + 1);
            let is_string = bytes.get(start).is_some_and(|byte| b"'\"\\".contains(byte));
            let string = is_string.then(|| value(bytes, start, Syntax::Data)).flatten().map(|value| value.at);
            let after = string.as_ref().map_or(start, |string| string.end);
            found.extend(string.filter(|_| is_secret));
            at = run_end(within(bytes, after, MAX_CLAUSE_BYTES), after, |byte| byte != b',' && byte != b';');
            if bytes.get(at) != Some(&b',') {
                return;
            }
        }
        at = past_space(bytes, at + 1);
    }
}

fn past_space(bytes: &[u8], at: usize) -> usize {
    run_end(bytes, at, |byte| byte.is_ascii_whitespace())
}
