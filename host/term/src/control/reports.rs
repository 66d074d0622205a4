//! Answers about the terminal's identity, status and size. None of them depends on a client being attached.

use crate::Terminal;
use crate::parser::csi::Csi;
use crate::screen::Modes;

impl Terminal {
    /// DA1, or DA2 or DA3 by `marker`.
    pub(super) fn report_attributes(&mut self, marker: u8) {
        let reply = match marker {
            // Editors read the second number as an xterm patch level, and use SGR mouse reports only above 276.
            b'>' => "\x1b[>64;383;0c",
            b'=' => "\x1bP!|00000000\x1b\\",
            // A VT520 with selective erase, sideways scrolling, colour, rectangles and the clipboard.
            _ => "\x1b[?65;6;21;22;28;52c",
        };
        self.outbox.reply(format_args!("{reply}"));
    }

    pub(super) fn report_version(&mut self) {
        self.outbox.reply(format_args!("\x1bP>|lockpane {}\x1b\\", env!("CARGO_PKG_VERSION")));
    }

    pub(super) fn report_status(&mut self, request: u16) {
        let (row, col) = self.screen.address();
        match request {
            5 => self.outbox.reply(format_args!("\x1b[0n")),
            6 => self.outbox.reply(format_args!("\x1b[{};{}R", row + 1, col + 1)),
            _ => {}
        }
    }

    pub(super) fn report_private_status(&mut self, csi: &Csi) {
        let (row, col) = self.screen.address();
        let status = match csi.get(0) {
            6 => return self.outbox.reply(format_args!("\x1b[?{};{};1R", row + 1, col + 1)),
            // There is no printer, and user-defined keys are locked.
            15 => "?13n",
            25 => "?21n",
            // A North American keyboard, ready; and no locator.
            26 => "?27;1;0;0n",
            53 | 55 => "?50n",
            56 => "?57;0n",
            // No room for macros, whose checksum is therefore zero.
            62 => "0*{",
            63 => return self.outbox.reply(format_args!("\x1bP{}!~0000\x1b\\", csi.get(1))),
            // No transmission errors, and one session only.
            75 => "?70n",
            85 => "?83n",
            996 => return self.report_theme(),
            _ => return,
        };
        self.outbox.reply(format_args!("\x1b[{status}"));
    }

    pub(crate) fn report_theme(&mut self) {
        self.outbox.reply(format_args!("\x1b[?997;{}n", if self.appearance.is_dark() { 1 } else { 2 }));
    }

    /// Mode 2048.
    pub(crate) fn report_size_if_wanted(&mut self) {
        if self.screen.modes.contains(Modes::SIZE_REPORTS) {
            let (height, width) = self.pixels();
            self.outbox.reply(format_args!("\x1b[48;{};{};{height};{width}t", self.screen.rows, self.screen.cols));
        }
    }

    pub(super) fn report_checksum(&mut self, csi: &Csi) {
        if self.checksum_reports {
            let sum = self.screen.checksum(self.screen.rectangle(csi.four(2)));
            let sum = if self.protocols.positive_checksums { sum } else { sum.wrapping_neg() };
            self.outbox.reply(format_args!("\x1bP{}!~{sum:04X}\x1b\\", csi.get(0)));
        }
    }

    /// XTWINOPS. A program cannot move or resize its pane, and the pane is all the screen that it has.
    pub(super) fn window_operation(&mut self, csi: &Csi) {
        let (cell_width, cell_height) = self.appearance.cell_pixels;
        let (height, width) = match csi.get(0) {
            11 => return self.outbox.reply(format_args!("\x1b[1t")),
            13 => (0, 0),
            14 | 15 => self.pixels(),
            16 => (cell_height.into(), cell_width.into()),
            18 | 19 => (self.screen.rows, self.screen.cols),
            _ => return self.title_operation(csi),
        };
        self.outbox.reply(format_args!("\x1b[{};{height};{width}t", csi.get(0) - 10));
    }

    /// Height, then width.
    fn pixels(&self) -> (usize, usize) {
        let (width, height) = self.appearance.cell_pixels;
        (self.screen.rows * usize::from(height), self.screen.cols * usize::from(width))
    }
}
