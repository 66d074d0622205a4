//! Masks typed input in the light of what the same subject typed before it, since a secret can come in pieces.

use std::collections::HashMap;
use std::ops::Range;

use lockpane_base::mask::{Kind, MASK, cover, find_secrets, mentions_secret};
use lockpane_gate::{Logged, Subject};
use lockpane_session::PaneId;

/// This fits the largest private key in common use.
const MAX_TRAIL_BYTES: usize = 8 << 10;

/// The first string is how Enter is spelled in a request. It is replaced by the second, of the same length, before
/// secrets are searched for.
const ENTER: (&str, &str) = ("<Enter>", "\n\n\n\n\n\n\n");

/// How the keys that move within a line, or delete from it, start when they are spelled.
const EDITING_KEYS: [&str; 10] =
    ["<BSpace", "<Left", "<Right", "<Home", "<End>", "<Up", "<Down", "<Delete", "<C-", "<M-"];

/// This is longer than the name of any key.
const MAX_KEY_BYTES: usize = 16;

/// The unfinished line, or private key, that each subject has sent to each pane. It is never stored.
pub(super) type Trails = HashMap<(Subject, PaneId), String>;

/// Returns what the audit log is to hold of `piece`, and adds that to the trail.
pub(super) fn for_log(trail: &mut String, piece: &str, is_reading_password: bool) -> Logged {
    if is_reading_password && !trail.contains("-----BEGIN ") {
        trail.clear();
        return Logged { resource: at_password_prompt(piece).into(), line: None };
    }
    follow(trail, piece)
}

/// Only the first line answers the prompt. An Enter by itself may end a password that earlier pieces began.
fn at_password_prompt(piece: &str) -> String {
    let end = piece.replace(ENTER.0, ENTER.1).find(['\r', '\n']).unwrap_or(piece.len());
    format!("{MASK}{}", follow(&mut String::new(), &piece[end..]).resource)
}

fn follow(trail: &mut String, piece: &str) -> Logged {
    let (before, whole) = (trail.len(), format!("{trail}{piece}"));
    let searched = whole.replace(ENTER.0, ENTER.1).replace('\r', "\n");
    let mut secrets = find_secrets(&searched, Kind::Unfinished);
    let mut start = 0;
    // Ctrl-C begins a new line too.
    for line in searched.replace("<C-c>", "\n\n\n\n\n").split(['\n', '\x03']) {
        secrets.extend(out_of_order(line).into_iter().map(|text| start + text.start..start + text.end));
        start += line.len() + 1;
    }
    secrets.sort_by_key(|secret| secret.start);
    let line_start = |end: usize| searched[..end].rfind('\n').map_or(0, |at| at + 1);
    let ends_begun_line = line_start(before) < before && searched[before..].contains('\n');
    let line = ends_begun_line.then(|| cover(&whole, &secrets, line_start(before)));

    let open_key = searched.rfind("-----BEGIN ").filter(|&key| !searched[key..].contains("-----END "));
    let keep_from = open_key.map_or(line_start(searched.len()), line_start);
    *trail = whole[whole.ceil_char_boundary(keep_from.max(whole.len().saturating_sub(MAX_TRAIL_BYTES)))..].to_owned();
    Logged { resource: cover(&whole, &secrets, before).into(), line }
}

/// After an editing key, text may land anywhere in the line. If the line has a place for a secret, all of it is hidden.
fn out_of_order(line: &str) -> Vec<Range<usize>> {
    if !line.contains(|c: char| c == '<' || c.is_control()) {
        return Vec::new();
    }
    let (mut typed, mut later, mut is_edited) = (String::new(), Vec::<Range<usize>>::new(), false);
    let mut at = 0;
    while let Some(c) = line[at..].chars().next() {
        let rest = &line[at..];
        let is_named = c == '<' && EDITING_KEYS.iter().any(|key| rest.starts_with(key));
        let name_end = || rest.bytes().take(MAX_KEY_BYTES).position(|byte| byte == b'>');
        let key = is_named.then(name_end).flatten().map(|end| &rest[..=end]);
        let key = key.or((c.is_control() && c != '\t').then(|| &rest[..c.len_utf8()]));
        match key {
            Some(key) => {
                is_edited = true;
                if matches!(key, "<BSpace>" | "\x7f" | "\x08") {
                    typed.pop();
                }
            }
            None => {
                typed.push(c);
                match later.last_mut().filter(|last| last.end == at) {
                    Some(last) => last.end += c.len_utf8(),
                    None => later.extend(is_edited.then_some(at..at + c.len_utf8())),
                }
            }
        }
        at += key.map_or(c.len_utf8(), str::len);
    }
    let has_place = is_edited && (mentions_secret(&typed) || !find_secrets(&typed, Kind::Unfinished).is_empty());
    if has_place { later } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_input_is_split() {
        let cases = [
            "export API_TOKEN=%<Enter>",
            "login --password '%'\r",
            "echo ghp_%0123456789<Enter>",
            "curl https://me:%@a.test/<Enter>",
            "curl -H 'Authorization: Bearer %' a.test\n",
            "-----BEGIN PRIVATE KEY-----<Enter>%0123456789<Enter>%0123456789\r%\r-----END PRIVATE KEY-----\r",
        ];
        for case in cases {
            let text = case.replace('%', "ZQZQZQZQ").replace(ENTER.0, "\0");
            for size in 1..text.len() {
                let mut trail = String::new();
                for piece in text.as_bytes().chunks(size) {
                    let logged = follow(&mut trail, &str::from_utf8(piece).unwrap().replace('\0', ENTER.0));
                    assert!(!format!("{logged:?}").contains(['Z', 'Q']), "{case} in pieces of {size}: {logged:?}");
                }
                assert_eq!(&*follow(&mut trail, "ls").resource, "ls", "{case}");
            }
        }
    }

    #[test]
    fn a_secret_that_is_put_in_with_editing_keys_is_masked() {
        let logged = |pieces: &[&str]| {
            let mut trail = String::new();
            pieces.iter().map(|piece| follow(&mut trail, piece).resource.to_string()).collect::<String>()
        };
        assert_eq!(
            logged(&["TOKEN= make", "<Home>", "<M-f><Right>", "ZQ", "<Enter>", "ls"]),
            "TOKEN= make<Home><M-f><Right>[masked]<Enter>ls"
        );
        assert_eq!(logged(&["TOKEM", "<BSpace>", "N=ZQ"]), "TOKEM<BSpace>[masked]");
        assert_eq!(logged(&["make", "<Home>", "time ", "<C-c>", "ls"]), "make<Home>time <C-c>ls");
    }

    #[test]
    fn the_piece_that_ends_a_line_shows_all_of_it() {
        let mut trail = String::new();
        let lines = ["ls\r", "TOKEN=a", "b make", "<Enter>"].map(|piece| follow(&mut trail, piece).line);
        assert_eq!(lines, [None, None, None, Some("TOKEN=[masked] make<Enter>".to_owned())]);
    }
}
