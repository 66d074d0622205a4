//! Reads a stretch of a pane's text a slice at a time, so that a long history holds up nobody's typing.
//!
//! It reads from the end towards the start. The screen, which can still change, is therefore read at once, and output
//! that arrives meanwhile can only cost the oldest lines, never leave a gap.

use super::selection::Extent;
use super::text::last_line;
use lockpane_base::error::{Error, Result};
use lockpane_term::{Line, Point, Terminal};

/// Reading this many cells of history takes about a millisecond.
const CELLS_PER_STEP: u64 = 160_000;

pub struct Reader {
    /// The part that has not been read yet.
    rest: Extent,
    /// The pane's width and whether it showed its alternate screen. If either changes, lines are numbered anew.
    basis: (u16, bool),
    slices: Slices,
}

/// Pieces of a text, last first. Joining them takes time that follows their size, so it is left to another thread.
#[derive(Default)]
pub struct Slices(Vec<String>);

impl Reader {
    pub fn new(terminal: &Terminal, extent: Extent) -> Self {
        Self { rest: extent, basis: basis(terminal), slices: Slices::default() }
    }

    /// Reads one more slice, and returns them all once that was the last.
    pub fn step(&mut self, terminal: &Terminal) -> Result<Option<Slices>> {
        if self.basis != basis(terminal) {
            return Err(Error::failed("the pane changed its width or its screen while it was being read; try again"));
        }
        let Extent { start, end, is_rectangle } = self.rest;
        let (first, last) = (start.line.max(terminal.first_line()), end.line.min(last_line(terminal)));
        let lines = CELLS_PER_STEP / u64::from(terminal.size().cols);
        let from = Line(last.min(terminal.screen_top()).0.saturating_sub(lines)).max(first);
        if is_rectangle {
            let row = |line| terminal.text_between(Point { line, ..start }, Point { line, ..end });
            self.slices.0.push((from.0..=last.0).map(|line| row(Line(line)).trim_end().to_owned() + "\n").collect());
            self.rest.end.line = Line(from.0.saturating_sub(1));
        } else {
            self.slices.0.push(terminal.text_between(start.max(from.start()), end));
            self.rest.end = from.start();
        }
        Ok((from == first).then(|| std::mem::take(&mut self.slices)))
    }
}

impl Slices {
    /// The text never ends in a line break, so pasting it into a shell does not run its last line.
    pub fn join(self) -> String {
        let mut text = String::with_capacity(self.0.iter().map(String::len).sum());
        for slice in self.0.into_iter().rev() {
            // The spaces at the end of a wrapped line may lie in the slice before its line break.
            if slice.starts_with('\n') {
                text.truncate(text.trim_end_matches(' ').len());
            }
            text += &slice;
        }
        text.truncate(text.trim_end_matches([' ', '\n']).len());
        text
    }
}

impl From<String> for Slices {
    fn from(text: String) -> Self {
        Self(vec![text])
    }
}

fn basis(terminal: &Terminal) -> (u16, bool) {
    (terminal.size().cols, terminal.alternate_screen())
}

#[cfg(test)]
mod tests {
    use lockpane_term::{Options, Size};

    use super::*;

    const ALL: Extent = Extent {
        start: Point { line: Line(0), col: 0 },
        end: Point { line: Line(u64::MAX), col: 0 },
        is_rectangle: false,
    };

    /// Its history takes several steps to read, and has blank lines, wrapped lines and wrapped runs of spaces.
    fn filled() -> Terminal {
        let mut terminal = Terminal::new(Size { cols: 400, rows: 5 }, Options::default());
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..1500 {
            let tail = ["x", " ", "漢"][random.usize(..3)].repeat([0, 3, 900][random.usize(..3)]);
            terminal.feed(format!("{number}{tail}\r\n{}", "\r\n".repeat(random.usize(..2))).as_bytes());
        }
        terminal
    }

    fn read(terminal: &Terminal, extent: Extent) -> String {
        let mut reader = Reader::new(terminal, extent);
        assert!(reader.step(terminal).unwrap().is_none(), "one step read it all");
        std::iter::repeat_with(|| reader.step(terminal).unwrap()).flatten().next().unwrap().join()
    }

    #[test]
    fn slices_join_to_what_one_reading_gives() {
        let terminal = filled();
        let ends = (2000..2020).map(|line| Point { line: Line(line), col: 7 });
        let extents = ends.map(|end| Extent { start: Point { line: Line(3), col: 1 }, end, ..ALL });
        for extent in extents.chain([ALL]) {
            let whole = terminal.text_between(extent.start, extent.end);
            assert!(read(&terminal, extent) == whole.trim_end_matches([' ', '\n']), "{extent:?}");
        }
    }

    #[test]
    fn a_rectangle_has_each_of_its_rows_once() {
        let (terminal, at) = (filled(), |line, col| Point { line: Line(line), col });
        let rows = (3..=2000).map(|line| terminal.text_between(at(line, 1), at(line, 6)).trim_end().to_owned());
        let extent = Extent { start: at(3, 1), end: at(2000, 6), is_rectangle: true };
        assert_eq!(read(&terminal, extent), rows.collect::<Vec<_>>().join("\n").trim_end());
    }

    #[test]
    fn later_output_is_left_out_and_a_change_of_screen_is_an_error() {
        let mut terminal = filled();
        let (before, mut reader) = (read(&terminal, ALL), Reader::new(&terminal, ALL));
        let slices = loop {
            match reader.step(&terminal).unwrap() {
                Some(slices) => break slices,
                None => terminal.feed(b"\x1b[Hlater\x1b[5;1H\r\n"),
            }
        };
        assert!(slices.join() == before);

        let mut reader = Reader::new(&terminal, ALL);
        terminal.feed(b"\x1b[?1049h");
        assert!(reader.step(&terminal).is_err());
    }
}
