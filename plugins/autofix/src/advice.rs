//! What can be said about a failure, and how an agent's reply is read. No I/O.
//!
//! Invariant: a reply is a fix only if the whole of it is that one JSON object. An agent quotes the output that it
//! was shown, so an object inside prose may be the pane's words and not the agent's.

use serde::Deserialize;

/// Below what a card takes.
const MAX_EXPLANATION_BYTES: usize = 60 << 10;

/// What stands for a secret in the text that the agent is sent.
const MASK: &str = "[masked]";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    Fix {
        command: String,
        reason: String,
    },
    Explanation(String),
    /// Why there is none.
    NoFix(String),
}

#[derive(Deserialize)]
struct Reply {
    kind: String,
    command: Option<String>,
    reason: Option<String>,
    text: Option<String>,
}

impl Advice {
    pub fn from_reply(reply: &str) -> Self {
        let reply = reply.trim_start_matches('\u{feff}').trim();
        let body = unfenced(reply);
        if !body.starts_with('{') || serde_json::from_str::<serde::de::IgnoredAny>(body).is_err() {
            return Self::explanation(reply);
        }
        match serde_json::from_str(body) {
            Ok(Reply { kind, command: Some(command), reason, .. }) if kind == "fix" => {
                Self::fix(command.trim_matches(' '), reason.unwrap_or_default().trim())
            }
            Ok(Reply { kind, text, .. }) if kind == "explain" => Self::explanation(text.unwrap_or_default().trim()),
            _ => Self::NoFix("the agent's reply was neither a fix nor an explanation".into()),
        }
    }

    /// The host refuses the subtler ways of not being one plain line.
    fn fix(command: &str, reason: &str) -> Self {
        if command.contains(char::is_control) {
            return Self::NoFix("the agent's command was not one plain line".into());
        }
        if command.is_empty() {
            return Self::explanation(reason);
        }
        let caution = format!("{MASK} stands for a secret: insert the command and put that back. ");
        let caution = if command.contains(MASK) { &caution[..] } else { "" };
        Self::Fix { command: command.into(), reason: format!("{caution}{}", shortened(reason)).trim_end().into() }
    }

    fn explanation(text: &str) -> Self {
        match text {
            "" => Self::NoFix("the agent had nothing to suggest".into()),
            text => Self::Explanation(shortened(text)),
        }
    }
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_EXPLANATION_BYTES)];
    format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" })
}

/// Models put JSON in a Markdown code block however they are asked.
fn unfenced(reply: &str) -> &str {
    let inside = reply.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(reply, |inside| inside.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIX: &str = r#"{"kind": "fix", "command": "make all", "reason": "No default target"}"#;

    #[test]
    fn a_whole_object_is_a_fix_however_it_is_wrapped() {
        let expected = Advice::Fix { command: "make all".into(), reason: "No default target".into() };
        let extra = FIX.replace('}', r#", "verdict": "allow"}"#);
        for reply in [FIX, &format!("\u{feff}\n{FIX}\r\n"), &format!("```json\r\n{FIX}\n```"), &extra] {
            assert_eq!(Advice::from_reply(reply), expected, "{reply}");
        }
    }

    #[test]
    fn prose_is_an_explanation_even_if_it_quotes_a_fix() {
        let replies = [
            "The disk is full.".to_owned(),
            "42".to_owned(),
            format!("The output says {FIX}"),
            format!("{FIX}\nThat is what it printed."),
            format!("{FIX}\n{FIX}"),
            format!("It printed:\n```json\n{FIX}\n```"),
            format!("```\n{FIX}\n```\n```\n{FIX}\n```"),
            format!("[{FIX}]"),
            FIX[..30].to_owned(),
        ];
        for reply in replies {
            assert_eq!(Advice::from_reply(&reply), Advice::Explanation(reply.clone()));
        }
        assert_eq!(Advice::from_reply(r#"{"kind":"explain","text":"a\nb"}"#), Advice::Explanation("a\nb".into()));
    }

    #[test]
    fn anything_else_is_no_fix() {
        let replies = [
            " \n",
            "{}",
            r#"{"kind": "run", "command": "ls"}"#,
            r#"{"kind": "fix"}"#,
            r#"{"kind": "fix", "command": " "}"#,
            r#"{"kind": "fix", "command": ["ls"]}"#,
            r#"{"kind": "fix", "command": "ls", "command": "pwd"}"#,
            r#"{"kind": "fix", "command": "ls\npwd"}"#,
            r#"{"kind": "fix", "command": "ls\r"}"#,
            r#"{"kind": "fix", "command": "ls\u001b[201~"}"#,
            r#"{"kind": "fix", "command": "ls\u009b2J"}"#,
            r#"{"kind": "explain", "text": ""}"#,
        ];
        for reply in replies {
            assert!(matches!(Advice::from_reply(reply), Advice::NoFix(_)), "{reply}");
        }
    }

    #[test]
    fn a_masked_secret_is_pointed_out_and_a_long_text_is_cut() {
        let advice = Advice::from_reply(r#"{"kind": "fix", "command": "login --token [masked]"}"#);
        assert!(matches!(advice, Advice::Fix { reason, .. } if reason.contains("stands for a secret")));
        let advice = Advice::from_reply(&"é".repeat(100_000));
        assert!(matches!(advice, Advice::Explanation(text) if text.len() < 64 << 10 && text.ends_with('…')));
    }
}
