//! What each control character and sequence means. Anything not named here is ignored.

mod block_query;
mod colors;
mod dcs;
mod keyboard;
mod modes;
mod notice;
mod osc;
mod reports;
mod sgr;
mod titles;

use std::collections::BTreeMap;

pub(super) use block_query::BlockQuery;
pub(super) use colors::Colors;
pub(super) use notice::Notice;
pub(super) use titles::Titles;

use serde::{Deserialize, Serialize};

use crate::grid::style::Pen;
use crate::parser::csi::Csi;
use crate::screen::{Erase, Modes};
use crate::{CursorShape, Event, MouseEncoding, MouseTracking, Terminal};

/// What a program has negotiated, beyond the modes that are simply on or off.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Protocols {
    pub cursor_shape: CursorShape,
    pub mouse_tracking: MouseTracking,
    pub mouse_encoding: MouseEncoding,
    pub modify_other_keys: u8,
    /// The kitty keyboard stacks of the main screen and the alternate.
    kitty_stacks: [Vec<u8>; 2],
    /// XTSAVE's. Only known modes are saved, which bounds it.
    saved_modes: BTreeMap<u16, bool>,
    /// DECSCL's: 1 for a VT100, up to 5 for a VT520.
    level: u16,
    /// XTCHECKSUM asked for sums that are not negated.
    positive_checksums: bool,
}

impl Default for Protocols {
    fn default() -> Self {
        Self {
            cursor_shape: CursorShape::Default,
            mouse_tracking: MouseTracking::Off,
            mouse_encoding: MouseEncoding::Legacy,
            modify_other_keys: 0,
            kitty_stacks: Default::default(),
            saved_modes: BTreeMap::new(),
            level: 5,
            positive_checksums: false,
        }
    }
}

impl Terminal {
    pub(super) fn execute(&mut self, byte: u8) {
        match byte {
            0x07 => self.outbox.announce(Event::Bell),
            0x08 => self.screen.back(1),
            b'\t' => self.screen.tab(1),
            b'\n' | 0x0b | 0x0c => self.screen.line_feed(),
            b'\r' => self.screen.carriage_return(),
            0x0e => self.screen.charsets.lock(1),
            0x0f => self.screen.charsets.lock(0),
            _ => {}
        }
    }

    pub(super) fn escape(&mut self, intermediates: &[u8], action: u8) {
        let screen = &mut self.screen;
        match (intermediates, action) {
            ([], b'6') => screen.back_index(),
            ([], b'7') => screen.save_cursor(),
            ([], b'8') => screen.restore_cursor(),
            ([], b'9') => screen.forward_index(),
            ([], b'=' | b'>') => screen.modes.set(Modes::APPLICATION_KEYPAD, action == b'='),
            ([], b'D') => screen.index(),
            ([], b'E') => {
                screen.index();
                screen.carriage_return();
            }
            ([], b'H') => screen.tab_stops[screen.cursor.col] = true,
            ([], b'M') => screen.reverse_index(),
            ([], b'N' | b'O') => screen.charsets.shift_once(action - b'N' + 2),
            ([], b'V' | b'W') => {
                screen.pen.set_flags(Pen::ISO_PROTECTED, action == b'V');
                screen.iso_protection = true;
            }
            ([], b'Z') => self.report_attributes(0),
            ([], b'c') => self.reset(),
            ([], b'n' | b'o') => screen.charsets.lock(action - b'n' + 2),
            ([b'#'], b'8') => screen.fill_with_test_pattern(),
            ([slot @ b'('..=b'+'], _) => screen.charsets.designate(slot - b'(', action),
            ([slot @ b'('..=b'+', _], _) => screen.charsets.designate(slot - b'(', b'B'),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn csi(&mut self, csi: &Csi) {
        match (csi.marker, csi.intermediate, csi.action) {
            (0, 0, b'm') => sgr::apply(&mut self.screen.pen, csi, 0),
            (0, 0, _) => self.standard_csi(csi),
            (0, _, _) => self.intermediate_csi(csi),
            _ => self.private_csi(csi),
        }
    }

    fn standard_csi(&mut self, csi: &Csi) {
        let (screen, count) = (&mut self.screen, csi.count(0));
        let end = |index| if csi.get(index) == 0 { usize::MAX } else { csi.count(index) };
        match csi.action {
            b'@' => screen.insert_characters(count),
            b'A' => screen.up(count),
            b'B' => screen.down(count),
            b'C' => screen.forward(count),
            b'D' => screen.back(count),
            b'E' => {
                screen.down(count);
                screen.carriage_return();
            }
            b'F' => {
                screen.up(count);
                screen.carriage_return();
            }
            b'G' | b'`' => screen.go_to(screen.address().0, csi.position(0)),
            b'H' | b'f' => screen.go_to(csi.position(0), csi.position(1)),
            b'I' => screen.tab(count),
            b'J' => screen.erase_display(csi.get(0), Erase::Ordinary),
            b'K' => screen.erase_line(csi.get(0), Erase::Ordinary),
            b'L' => screen.insert_lines(count),
            b'M' => screen.delete_lines(count),
            b'P' => screen.delete_characters(count),
            b'S' => screen.scroll_up(count),
            // With more parameters this is xterm's highlight tracking.
            b'T' | b'^' if csi.values().len() == 1 => screen.scroll_down(count),
            b'X' => screen.erase_characters(count),
            b'Z' => screen.back_tab(count),
            b'a' => screen.go_to(screen.address().0, screen.address().1 + count),
            b'b' => screen.repeat(count),
            b'c' if csi.get(0) == 0 => self.report_attributes(0),
            b'd' => screen.go_to(csi.position(0), screen.address().1),
            b'e' => screen.go_to(screen.address().0 + count, screen.address().1),
            b'g' if csi.get(0) == 0 => screen.tab_stops[screen.cursor.col] = false,
            b'g' if csi.get(0) == 3 => screen.tab_stops.fill(false),
            b'h' | b'l' => {
                let modes = csi.values().iter().filter_map(|&number| Modes::ansi(number));
                modes.for_each(|mode| screen.modes.set(mode, csi.action == b'h'));
            }
            b'n' => self.report_status(csi.get(0)),
            b'r' => screen.set_row_margins(csi.position(0), end(1)),
            b's' if screen.modes.contains(Modes::SIDE_MARGINS) => screen.set_side_margins(csi.position(0), end(1)),
            b's' => screen.save_cursor(),
            b't' => self.window_operation(csi),
            b'u' => screen.restore_cursor(),
            _ => {}
        }
    }

    fn intermediate_csi(&mut self, csi: &Csi) {
        let screen = &mut self.screen;
        match (csi.intermediate, csi.action) {
            (b' ', b'@') => screen.shift_left(screen.region.clone(), csi.count(0)),
            (b' ', b'A') => screen.shift_right(screen.region.clone(), csi.count(0)),
            (b' ', b'q') => {
                self.protocols.cursor_shape =
                    CursorShape::from_number(csi.get(0)).unwrap_or(self.protocols.cursor_shape);
            }
            (b'!', b'p') => self.soft_reset(),
            (b'"', b'p') if (61..=65).contains(&csi.get(0)) => {
                self.soft_reset();
                self.protocols.level = csi.get(0) - 60;
            }
            (b'"', b'q') => screen.pen.set_flags(Pen::DEC_PROTECTED, csi.get(0) == 1),
            (b'#', b'y') => self.protocols.positive_checksums = csi.get(0) & 1 != 0,
            (b'$', b'p') => self.report_ansi_mode(csi.get(0)),
            (b'$', b'r') => screen.restyle_rectangle(screen.rectangle(csi.four(0)), |pen| sgr::apply(pen, csi, 4)),
            (b'$', b't') => screen.restyle_rectangle(screen.rectangle(csi.four(0)), |pen| sgr::toggle(pen, csi, 4)),
            (b'$', b'v') => {
                screen.copy_rectangle(screen.rectangle(csi.four(0)), screen.rectangle([csi.get(5), csi.get(6), 0, 0]));
            }
            (b'$', b'x') => {
                if let Some(c) = char::from_u32(csi.get(0).into()).filter(|c| !c.is_control()) {
                    screen.fill_rectangle(screen.rectangle(csi.four(1)), c);
                }
            }
            (b'$', b'z') => screen.erase_rectangle(screen.rectangle(csi.four(0)), 0),
            (b'$', b'{') => screen.erase_rectangle(screen.rectangle(csi.four(0)), Pen::DEC_PROTECTED),
            (b'\'', b'}') => screen.insert_columns(csi.count(0)),
            (b'\'', b'~') => screen.delete_columns(csi.count(0)),
            (b'*', b'x') => screen.modes.set(Modes::RECTANGULAR_EXTENT, csi.get(0) == 2),
            (b'*', b'y') => self.report_checksum(csi),
            _ => {}
        }
    }

    fn private_csi(&mut self, csi: &Csi) {
        let numbers = csi.values().iter().copied();
        match (csi.marker, csi.intermediate, csi.action) {
            (b'?', 0, b'h' | b'l') => numbers.for_each(|number| self.set_private_mode(number, csi.action == b'h')),
            (b'?', 0, b's') => numbers.for_each(|number| self.save_private_mode(number)),
            (b'?', 0, b'r') => numbers.for_each(|number| self.restore_private_mode(number)),
            (b'?', b'$', b'p') => self.report_private_mode(csi.get(0)),
            (b'?', 0, b'J') => self.screen.erase_display(csi.get(0), Erase::Selective),
            (b'?', 0, b'K') => self.screen.erase_line(csi.get(0), Erase::Selective),
            (b'?', 0, b'W') if csi.get(0) == 5 => self.screen.reset_tab_stops(),
            (b'?', 0, b'n') => self.report_private_status(csi),
            (b'>' | b'=', 0, b'c') if csi.get(0) == 0 => self.report_attributes(csi.marker),
            (b'>', 0, b'q') if csi.get(0) == 0 => self.report_version(),
            (b'>', 0, b't' | b'T') => self.titles.set_modes(csi.values(), csi.action == b't'),
            (b'>', 0, b'b') => self.answer_block_query(csi),
            (_, 0, b'm' | b'n') => self.modify_keys(csi),
            (_, 0, b'u') => self.kitty_keyboard(csi),
            _ => {}
        }
    }

    fn soft_reset(&mut self) {
        self.screen.soft_reset();
        self.protocols.cursor_shape = CursorShape::Default;
        self.protocols.modify_other_keys = 0;
    }

    fn reset(&mut self) {
        self.end_synchronized();
        self.screen.reset();
        self.protocols = Protocols::default();
        self.colors.reset(|_| true);
        self.notice = Notice::default();
        self.titles.reset();
        self.block_query.disable();
        self.outbox.announce(Event::Reset);
    }
}
