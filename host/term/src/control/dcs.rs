//! The two queries that come as DCS strings: DECRQSS for settings and XTGETTCAP for terminfo capabilities.
//!
//! Invariant: a reply repeats nothing from the query but hexadecimal digits, so output cannot use one to type.

use super::sgr;
use crate::Terminal;
use crate::grid::style::Pen;
use crate::screen::Modes;

/// What programs ask about because the terminfo entry that `TERM` names may lack it. Flags have no value.
const CAPABILITIES: [(&str, &str); 19] = [
    ("TN", "xterm-256color"),
    ("name", "xterm-256color"),
    ("Co", "256"),
    ("colors", "256"),
    ("RGB", "8"),
    ("Tc", ""),
    ("Su", ""),
    ("bce", ""),
    ("indn", "\x1b[%p1%dS"),
    ("Ms", "\x1b]52;%p1%s;%p2%s\x07"),
    ("Se", "\x1b[0 q"),
    ("Ss", "\x1b[%p1%d q"),
    ("Smulx", "\x1b[4:%p1%dm"),
    ("Setulc", "\x1b[58:2::%p1%{65536}%/%d:%p1%{256}%/%{255}%&%d:%p1%{255}%&%dm"),
    ("setrgbf", "\x1b[38:2::%p1%d:%p2%d:%p3%dm"),
    ("setrgbb", "\x1b[48:2::%p1%d:%p2%d:%p3%dm"),
    ("Sync", "\x1b[?2026%?%p1%{1}%-%tl%eh%;"),
    ("BE", "\x1b[?2004h"),
    ("BD", "\x1b[?2004l"),
];

impl Terminal {
    pub(crate) fn dcs(&mut self, text: &str) {
        if let Some(name) = text.strip_prefix("$q") {
            match self.setting(name) {
                Some(value) => self.outbox.reply(format_args!("\x1bP1$r{value}{name}\x1b\\")),
                None => self.outbox.reply(format_args!("\x1bP0$r\x1b\\")),
            }
        } else if let Some(names) = text.strip_prefix("+q") {
            names.split(';').for_each(|name| self.report_capability(name));
        }
    }

    fn setting(&self, name: &str) -> Option<String> {
        let screen = &self.screen;
        Some(match name {
            "m" => sgr::describe(screen.pen.style()),
            "r" => format!("{};{}", screen.region.rows.start + 1, screen.region.rows.end),
            "s" => format!("{};{}", screen.region.cols.start + 1, screen.region.cols.end),
            "t" | "*|" => screen.rows.to_string(),
            "$|" => screen.cols.to_string(),
            " q" => (self.protocols.cursor_shape as u8).to_string(),
            "\"p" => format!("{};1", 60 + self.protocols.level),
            "\"q" => u8::from(screen.pen.flags & Pen::DEC_PROTECTED != 0).to_string(),
            "*x" => if screen.modes.contains(Modes::RECTANGULAR_EXTENT) { "2" } else { "0" }.into(),
            // There is no status line.
            "$}" | "$~" => "0".into(),
            _ => return None,
        })
    }

    fn report_capability(&mut self, hex: &str) {
        let Some(name) = from_hex(hex) else { return self.outbox.reply(format_args!("\x1bP0+r\x1b\\")) };
        match CAPABILITIES.iter().find(|(known, _)| *known == name) {
            Some((_, "")) => self.outbox.reply(format_args!("\x1bP1+r{hex}\x1b\\")),
            Some((_, value)) => self.outbox.reply(format_args!("\x1bP1+r{hex}={}\x1b\\", to_hex(value))),
            None => self.outbox.reply(format_args!("\x1bP0+r{hex}\x1b\\")),
        }
    }
}

pub(super) fn to_hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}

pub(super) fn from_hex(hex: &str) -> Option<String> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let bytes = hex.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8));
    String::from_utf8(bytes.collect::<Option<_>>()?).ok()
}
