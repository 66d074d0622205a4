//! The window and icon titles, and their stack.
//!
//! Invariant: a title is bounded and holds no control character.

use serde::{Deserialize, Serialize};

use super::dcs::{from_hex, to_hex};
use crate::parser::csi::Csi;
use crate::parser::utf8::sanitized;
use crate::{Event, Terminal};

/// More than any tab or title bar shows. The rest is cut off.
const MAX_TITLE_BYTES: usize = 1024;
/// The stack is as deep as xterm's. Past this the oldest entry goes.
const MAX_STACK_DEPTH: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Titles {
    icon: String,
    window: String,
    /// Icon and window titles; either may have been left out.
    stack: Vec<[Option<String>; 2]>,
    set_in_hex: bool,
    report_in_hex: bool,
}

/// Whether 0, 1 or 2 means the icon title, and whether it means the window title.
fn chosen(which: u32) -> [bool; 2] {
    [which == 0 || which == 1, which == 0 || which == 2]
}

impl Titles {
    pub fn window(&self) -> &str {
        &self.window
    }

    /// XTSMTITLE and XTRMTITLE.
    pub(super) fn set_modes(&mut self, modes: &[u16], on: bool) {
        for mode in modes {
            match mode {
                0 => self.set_in_hex = on,
                1 => self.report_in_hex = on,
                _ => {}
            }
        }
    }

    pub(super) fn reset(&mut self) {
        self.stack.clear();
        self.set_modes(&[0, 1], false);
    }
}

impl Terminal {
    /// OSC 0, 1 and 2.
    pub(super) fn set_title(&mut self, which: u32, text: &str) {
        let decoded = self.titles.set_in_hex.then(|| from_hex(text)).flatten();
        let title = sanitized(decoded.as_deref().unwrap_or(text), MAX_TITLE_BYTES);
        self.replace_titles(chosen(which).map(|chosen| chosen.then(|| title.clone())));
    }

    pub(super) fn title_operation(&mut self, csi: &Csi) {
        let titles = &mut self.titles;
        let [icon, window] = chosen(csi.get(1).into());
        match csi.get(0) {
            20 | 21 if self.checksum_reports => {
                let (kind, title) = if csi.get(0) == 20 { ('L', &titles.icon) } else { ('l', &titles.window) };
                let title = if titles.report_in_hex { &to_hex(title) } else { title };
                self.outbox.reply(format_args!("\x1b]{kind}{title}\x1b\\"));
            }
            22 => {
                if titles.stack.len() == MAX_STACK_DEPTH {
                    titles.stack.remove(0);
                }
                titles.stack.push([icon.then(|| titles.icon.clone()), window.then(|| titles.window.clone())]);
            }
            23 => {
                let Some(top) = titles.stack.pop() else { return };
                // As in xterm, a title that the entry lacks comes from the nearest one below that has it.
                let find =
                    |index: usize| titles.stack.iter().chain([&top]).rev().find_map(|entry| entry[index].clone());
                let restored = [find(0).filter(|_| icon), find(1).filter(|_| window)];
                self.replace_titles(restored);
            }
            _ => {}
        }
    }

    fn replace_titles(&mut self, [icon, window]: [Option<String>; 2]) {
        if let Some(icon) = icon {
            self.titles.icon = icon;
        }
        if let Some(window) = window.filter(|window| *window != self.titles.window) {
            self.titles.window = window;
            self.outbox.announce(Event::TitleChanged);
        }
    }
}
