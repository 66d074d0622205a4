//! Desktop notifications, in rxvt's form and in kitty's, which may come in pieces.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::parser::utf8::sanitized;
use crate::{Event, Terminal};

/// A title or a body is cut off at this length, which is more than a notification shows.
const MAX_NOTICE_BYTES: usize = 4096;
const MAX_ID_BYTES: usize = 128;

/// An OSC 99 notification whose last piece has not come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notice {
    id: String,
    title: Vec<u8>,
    body: Vec<u8>,
}

impl Terminal {
    pub(super) fn notify(&mut self, title: &str, body: &str) {
        let [title, body] = [title, body].map(|text| sanitized(&text.replace(['\n', '\t'], " "), MAX_NOTICE_BYTES));
        if !title.is_empty() || !body.is_empty() {
            self.outbox.announce(Event::Notification { title, body });
        }
    }

    pub(super) fn rxvt_notice(&mut self, payload: &str) {
        let Some(text) = payload.strip_prefix("notify;") else { return };
        let (title, body) = text.split_once(';').unwrap_or((text, ""));
        // A title of this form addresses JSON to a program, and is not for a person to read.
        if !title.starts_with("warp://") {
            self.notify(title, body);
        }
    }

    pub(super) fn kitty_notice(&mut self, payload: &str, terminator: &str) {
        let Some((options, text)) = payload.split_once(';') else { return };
        let option = |key: &str| options.split(':').find_map(|option| option.strip_prefix(key));
        // The id is sent back, so it is held to characters that cannot type a command.
        let id = option("i=").unwrap_or("0").chars().filter(|&c| c.is_ascii_alphanumeric() || "_-+.".contains(c));
        let id: String = id.take(MAX_ID_BYTES).collect();
        let kind = option("p=").unwrap_or("title");
        match kind {
            "?" => return self.outbox.reply(format_args!("\x1b]99;i={id}:p=?;p=title,body:o=always{terminator}")),
            "close" | "alive" => return,
            _ if id != self.notice.id => self.notice = Notice { id, ..Notice::default() },
            _ => {}
        }
        if kind == "title" || kind == "body" {
            let part = if kind == "title" { &mut self.notice.title } else { &mut self.notice.body };
            let piece = match option("e=") {
                Some("1") => STANDARD_NO_PAD.decode(text.trim_end_matches('=')).unwrap_or_default(),
                _ => text.into(),
            };
            part.extend(piece.iter().take(MAX_NOTICE_BYTES - part.len()));
        }
        if option("d=") != Some("0") {
            let Notice { title, body, .. } = std::mem::take(&mut self.notice);
            self.notify(&String::from_utf8_lossy(&title), &String::from_utf8_lossy(&body));
        }
    }
}
