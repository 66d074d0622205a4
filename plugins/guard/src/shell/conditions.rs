//! Decides a test whose words are known, so that a script's branch for an argument that was not given is passed over.

use crate::line::Line;
use crate::rules::wildcard;
use crate::unknown::{UNSET, is_stand_in};

/// Notes how the test of these words comes out, as in `[ "$1" = reset ]`.
pub fn test(line: &mut Line, words: &[&str]) {
    // A script that looks at a variable before it uses it has thought of its being empty.
    line.scope.checks_variables |= words.iter().any(|word| word.contains(UNSET));
    line.frames.outcome = match *words {
        _ if !line.is_in_script() || words.iter().any(|word| !is_plain(word)) => None,
        ["-z", word] => Some(word.is_empty()),
        ["-n", word] => Some(!word.is_empty()),
        [left, "=" | "==", right] => Some(left == right),
        [left, "!=", right] => Some(left != right),
        _ => None,
    };
}

/// Whether a pattern of `case` matches. It is `None` if that is not known.
pub fn is_case(line: &Line, pattern: &str, value: &str) -> Option<bool> {
    let is_known = line.is_in_script() && is_plain(value) && is_plain(&pattern.replace(['*', '?'], ""));
    is_known.then(|| wildcard::matches(pattern, value))
}

fn is_plain(word: &str) -> bool {
    !word.contains(is_stand_in) && !word.contains(['*', '?', '[', '('])
}
