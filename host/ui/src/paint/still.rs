//! A pane's screen as the output that would draw it, for the start of a recording.

use std::io::Write;

use ratatui::layout::Position;

use super::cell::Cell;
use super::pen::Pen;
use lockpane_system::config::Depth;
use lockpane_term::{Line, Terminal};

/// The output covers text, styles, title and cursor. Margins and other modes that the program has set are not carried
/// over.
pub fn still(terminal: &Terminal) -> Vec<u8> {
    let (size, cursor, mut pen, mut out) = (terminal.size(), terminal.cursor(), Pen::new(Depth::Truecolor), Vec::new());
    let mode = |is_set| if is_set { 'h' } else { 'l' };
    let _ = write!(out, "\x1b[?1049{}\x1b[r\x1b[m\x1b[H\x1b[2J", mode(terminal.alternate_screen()));
    if !terminal.title().is_empty() {
        let _ = write!(out, "\x1b]2;{}\x07", terminal.title());
    }
    for row in 0..size.rows {
        terminal.visit_line(Line(terminal.screen_top().0 + u64::from(row)), |cell| {
            pen.move_to(Position::new(cell.col, row), &mut out);
            pen.write(&Cell::new(cell.text, cell.width, cell.style, None), size.cols, &mut out);
        });
    }
    pen.take_up(&Cell::BLANK, &mut out);
    pen.move_to(Position::new(cursor.col, cursor.row), &mut out);
    let _ = write!(out, "\x1b[?25{}", mode(cursor.visible));
    out
}
