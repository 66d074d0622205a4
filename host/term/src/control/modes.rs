//! Setting, saving and reporting modes, with their side effects.

use crate::screen::{Erase, Modes};
use crate::{MouseEncoding, MouseTracking, Terminal};

const GRAPHEME_CLUSTERS: u16 = 2027;
const BLOCK_QUERIES: u16 = 2034;

/// DECRPM's answers.
#[derive(Clone, Copy)]
enum Setting {
    Unknown,
    Set,
    Reset,
    AlwaysSet,
    AlwaysReset,
}

impl From<bool> for Setting {
    fn from(on: bool) -> Self {
        if on { Self::Set } else { Self::Reset }
    }
}

fn mouse_tracking(number: u16) -> Option<MouseTracking> {
    match number {
        9 => Some(MouseTracking::Presses),
        1000 => Some(MouseTracking::Clicks),
        1002 => Some(MouseTracking::Drags),
        1003 => Some(MouseTracking::Motion),
        _ => None,
    }
}

fn mouse_encoding(number: u16) -> Option<MouseEncoding> {
    match number {
        1005 => Some(MouseEncoding::Utf8),
        1006 => Some(MouseEncoding::Sgr),
        1015 => Some(MouseEncoding::Urxvt),
        1016 => Some(MouseEncoding::SgrPixels),
        _ => None,
    }
}

impl Terminal {
    pub(super) fn set_private_mode(&mut self, number: u16, on: bool) {
        let (screen, protocols) = (&mut self.screen, &mut self.protocols);
        match number {
            3 if !screen.modes.contains(Modes::ALLOW_COLUMN_SWITCH) => return,
            // A pane cannot change its own width, but programs rely on the rest of DECCOLM.
            3 => {
                if !screen.modes.contains(Modes::COLUMN_SWITCH_KEEPS_TEXT) {
                    screen.erase_display(2, Erase::Ordinary);
                }
                screen.region = screen.whole();
                screen.go_to(0, 0);
            }
            69 if protocols.level < 4 => return,
            69 if !on => screen.region.cols = 0..screen.cols,
            95 if protocols.level < 5 => return,
            47 | 1047 | 1049 => self.switch_screen(number, on),
            1048 if on => screen.save_cursor(),
            1048 => screen.restore_cursor(),
            2026 if !on => self.end_synchronized(),
            BLOCK_QUERIES if on => self.enable_block_queries(),
            BLOCK_QUERIES => self.block_query.disable(),
            _ => {
                if let Some(tracking) = mouse_tracking(number) {
                    protocols.mouse_tracking = if on { tracking } else { MouseTracking::Off };
                } else if let Some(encoding) = mouse_encoding(number).filter(|&it| on || it == protocols.mouse_encoding)
                {
                    protocols.mouse_encoding = if on { encoding } else { MouseEncoding::Legacy };
                }
            }
        }
        let Some(mode) = Modes::private(number) else { return };
        self.screen.modes.set(mode, on);
        match mode {
            Modes::ORIGIN => self.screen.go_to(0, 0),
            Modes::SIZE_REPORTS => self.report_size_if_wanted(),
            _ => {}
        }
    }

    fn switch_screen(&mut self, number: u16, alternate: bool) {
        let screen = &mut self.screen;
        if number == 1049 && alternate {
            screen.save_cursor();
        }
        screen.show_alternate(alternate);
        if number == 1049 && alternate {
            screen.erase_display(2, Erase::Ordinary);
        } else if number != 47 && !alternate {
            screen.discard_alternate();
            // So that flags left by one full-screen program do not greet the next.
            self.protocols.kitty_stacks[1].clear();
            if number == 1049 {
                screen.restore_cursor();
            }
        }
    }

    pub(super) fn save_private_mode(&mut self, number: u16) {
        match self.private_mode(number) {
            _ if number == 1048 => self.screen.save_cursor(),
            setting @ (Setting::Set | Setting::Reset) => {
                self.protocols.saved_modes.insert(number, matches!(setting, Setting::Set));
            }
            _ => {}
        }
    }

    pub(super) fn restore_private_mode(&mut self, number: u16) {
        if number == 1048 {
            self.screen.restore_cursor();
        } else if let Some(&on) = self.protocols.saved_modes.get(&number)
            && on != matches!(self.private_mode(number), Setting::Set)
        {
            self.set_private_mode(number, on);
        }
    }

    pub(super) fn report_ansi_mode(&mut self, number: u16) {
        let setting = match (Modes::ansi(number), number) {
            (Some(mode), _) => self.screen.modes.contains(mode).into(),
            (_, 1 | 3 | 5 | 7 | 10 | 11 | 13..=19) => Setting::AlwaysReset,
            _ => Setting::Unknown,
        };
        self.report_mode("", number, setting);
    }

    pub(super) fn report_private_mode(&mut self, number: u16) {
        self.report_mode("?", number, self.private_mode(number));
    }

    fn report_mode(&mut self, marker: &str, number: u16, setting: Setting) {
        if self.protocols.level >= 3 {
            self.outbox.reply(format_args!("\x1b[{marker}{number};{}$y", setting as u8));
        }
    }

    fn private_mode(&self, number: u16) -> Setting {
        let on = match number {
            // ANSI rather than VT52, and key repeat.
            2 | 8 | GRAPHEME_CLUSTERS => return Setting::AlwaysSet,
            // The VT520's modes for its keyboard, modem and tube.
            34 | 36 | 57 | 60 | 61 | 64 | 68 | 73 | 81 | 96..=104 | 106 => return Setting::AlwaysReset,
            47 | 1047 | 1049 => Some(self.alternate_screen()),
            1048 => Some(false),
            BLOCK_QUERIES => Some(self.block_query.is_enabled()),
            _ => Modes::private(number)
                .map(|mode| self.screen.modes.contains(mode))
                .or(mouse_tracking(number).map(|it| it == self.protocols.mouse_tracking))
                .or(mouse_encoding(number).map(|it| it == self.protocols.mouse_encoding)),
        };
        on.map_or(Setting::Unknown, Setting::from)
    }
}
