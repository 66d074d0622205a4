//! Masks typed input in the light of what the same subject typed before it, since a secret can come in pieces.

use std::collections::HashMap;

use super::Logged;
use crate::gate::{Actor, Gate, Subject};
use crate::mask::{Ending, MASK, cover, find_secrets};
use crate::workspace::PaneId;

/// Holds the largest private key in common use.
const MAX_TRAIL_BYTES: usize = 8 << 10;

/// How the Enter key is spelled in a request, and line breaks of the same length to search in its place.
const ENTER: (&str, &str) = ("<Enter>", "\n\n\n\n\n\n\n");

/// The unfinished line, or private key, that each subject has sent to each pane. It is never stored.
#[derive(Default)]
pub struct Trails(HashMap<(Subject, PaneId), String>);

impl Gate {
    pub(in crate::gate) fn typed_for_log(&mut self, actor: &Actor, pane: PaneId, piece: &str) -> Logged {
        let (session, trails) = (&self.session, &mut self.audit.trails.0);
        trails.retain(|(_, pane), trail| !trail.is_empty() && session.pane(*pane).is_ok());
        let trail = trails.entry((actor.principal().subject().clone(), pane)).or_default();
        if session.pane(pane).is_ok_and(|pane| pane.is_reading_password()) && !trail.contains("-----BEGIN ") {
            trail.clear();
            return Logged { resource: at_password_prompt(piece), line: None };
        }
        follow(trail, piece)
    }
}

/// Only the first line answers the prompt.
fn at_password_prompt(piece: &str) -> String {
    let end = piece.replace(ENTER.0, ENTER.1).find(['\r', '\n']).unwrap_or(piece.len());
    format!("{}{}", if end > 0 { MASK } else { "" }, follow(&mut String::new(), &piece[end..]).resource)
}

fn follow(trail: &mut String, piece: &str) -> Logged {
    let (before, whole) = (trail.len(), format!("{trail}{piece}"));
    let searched = whole.replace(ENTER.0, ENTER.1).replace('\r', "\n");
    let secrets = find_secrets(&searched, Ending::Open);
    let line_start = |end: usize| searched[..end].rfind('\n').map_or(0, |at| at + 1);
    let ends_begun_line = line_start(before) < before && searched[before..].contains('\n');
    let line = ends_begun_line.then(|| cover(&whole, &secrets, line_start(before)));

    let open_key = searched.rfind("-----BEGIN ").filter(|&key| !searched[key..].contains("-----END "));
    let keep_from = open_key.map_or(line_start(searched.len()), line_start);
    *trail = whole[whole.ceil_char_boundary(keep_from.max(whole.len().saturating_sub(MAX_TRAIL_BYTES)))..].to_owned();
    Logged { resource: cover(&whole, &secrets, before), line }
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
                assert_eq!(follow(&mut trail, "ls").resource, "ls", "{case}");
            }
        }
    }

    #[test]
    fn the_piece_that_ends_a_line_shows_all_of_it() {
        let mut trail = String::new();
        let lines = ["ls\r", "TOKEN=a", "b make", "<Enter>"].map(|piece| follow(&mut trail, piece).line);
        assert_eq!(lines, [None, None, None, Some("TOKEN=[masked] make<Enter>".to_owned())]);
    }
}
