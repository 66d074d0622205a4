//! Negotiating how keys are encoded: the kitty keyboard protocol and xterm's modifyOtherKeys.

use crate::Terminal;
use crate::parser::csi::Csi;

/// Programs nest a few deep. Past this the oldest entry goes, as the protocol asks.
const MAX_KITTY_DEPTH: usize = 64;
const KITTY_FLAGS: u16 = 0b1_1111;
const OTHER_KEYS: u16 = 4;

impl Terminal {
    pub(crate) fn kitty_flags(&self) -> u8 {
        self.protocols.kitty_stacks[usize::from(self.alternate_screen())].last().copied().unwrap_or(0)
    }

    pub(super) fn kitty_keyboard(&mut self, csi: &Csi) {
        let (current, flags) = (self.kitty_flags(), (csi.get(0) & KITTY_FLAGS) as u8);
        let stack = &mut self.protocols.kitty_stacks[usize::from(self.screen.is_alternate())];
        match csi.marker {
            b'?' => self.outbox.reply(format_args!("\x1b[?{current}u")),
            b'<' => stack.truncate(stack.len().saturating_sub(csi.count(0))),
            b'>' => {
                if stack.len() == MAX_KITTY_DEPTH {
                    stack.remove(0);
                }
                stack.push(flags);
            }
            _ => {
                stack.pop();
                stack.push(match csi.count(1) {
                    1 => flags,
                    2 => current | flags,
                    3 => current & !flags,
                    _ => current,
                });
            }
        }
    }

    pub(super) fn modify_keys(&mut self, csi: &Csi) {
        let level = &mut self.protocols.modify_other_keys;
        match (csi.marker, csi.action, csi.values()) {
            (b'>', b'm', [OTHER_KEYS, ..]) => *level = csi.get(1).min(2) as u8,
            (b'>', b'm', [0]) | (b'>', b'n', [OTHER_KEYS]) => *level = 0,
            (b'?', b'm', [OTHER_KEYS, ..]) => self.outbox.reply(format_args!("\x1b[>{OTHER_KEYS};{level}m")),
            _ => {}
        }
    }
}
