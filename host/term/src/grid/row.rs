//! One editable row: cells, and runs of pens over them.
//!
//! Invariants: only the used part is stored, and the runs cover exactly that. A wide cell is always followed by its
//! spacer, so an edit that cuts one in half blanks the other half.

use std::ops::Range;

use crate::grid::cell::Cell;
use crate::grid::style::Pen;

/// A pen, from the end of the run before up to `end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub end: u16,
    pub pen: Pen,
}

/// Overwritten clusters are left in place until there are this many bytes more than twice what is in use.
const CLUSTER_SLACK: usize = 512;

#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    cells: Vec<Cell>,
    runs: Vec<Run>,
    /// The text of cells that is too long to be in them.
    clusters: String,
    /// The size of `clusters` when it was last swept.
    swept: u32,
    /// The text goes on in the next row.
    pub wrapped: bool,
    pub stamp: u64,
}

impl Row {
    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    #[inline]
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    #[inline]
    pub fn cell(&self, col: usize) -> Cell {
        self.cells.get(col).copied().unwrap_or(Cell::BLANK)
    }

    pub fn pen(&self, col: usize) -> Pen {
        self.runs.get(self.run_at(col)).map(|run| run.pen).unwrap_or_default()
    }

    #[inline]
    pub fn clusters(&self) -> &str {
        &self.clusters
    }

    /// The length without trailing blanks, whatever their colour.
    pub fn text_len(&self) -> usize {
        self.cells.iter().rposition(|&cell| cell != Cell::BLANK).map_or(0, |last| last + 1)
    }

    #[inline]
    pub fn text<'a>(&'a self, cell: Cell, buffer: &'a mut [u8; 4]) -> &'a str {
        cell.text(&self.clusters, buffer)
    }

    /// Appends the text of each cell that starts within `cols`.
    pub fn push_text(&self, cols: Range<usize>, out: &mut String) {
        let cells = self.cells.get(cols.start..cols.end.min(self.len())).unwrap_or_default();
        out.reserve(cells.len());
        // Most cells are ASCII, and most of the rest repeat, as in a border.
        let (mut buffer, mut last) = ([0; 4], (Cell::SPACER, ""));
        for &cell in cells {
            if let Some(c) = cell.as_ascii() {
                out.push(c);
                continue;
            }
            if cell != last.0 {
                last = (cell, self.text(cell, &mut buffer));
            }
            out.push_str(last.1);
        }
    }

    /// The stored runs, cut to `cols`.
    pub fn spans(&self, cols: Range<usize>) -> impl Iterator<Item = (Range<usize>, Pen)> {
        let mut start = cols.start;
        self.runs[self.run_at(start)..].iter().map_while(move |run| {
            let span = start..usize::from(run.end).min(cols.end);
            start = span.end;
            (!span.is_empty()).then_some((span, run.pen))
        })
    }

    #[inline]
    pub fn clear(&mut self) {
        self.cells.clear();
        self.runs.clear();
        self.clusters.clear();
        self.swept = 0;
        self.wrapped = false;
    }

    /// Writes `cells` from `col` on. They must hold no half of a wide cell.
    #[inline]
    pub fn write(&mut self, col: usize, cells: impl ExactSizeIterator<Item = Cell>, pen: &Pen) {
        let end = col + cells.len();
        if end == col {
            return;
        }
        if col == self.len() {
            self.cells.extend(cells);
            self.extend_runs(pen);
        } else {
            self.make_room(col..end, pen);
            self.cells[col..end].iter_mut().zip(cells).for_each(|(slot, cell)| *slot = cell);
        }
    }

    /// Writes one cell, and its spacer if it is wide.
    pub fn put(&mut self, col: usize, text: &str, wide: bool, pen: &Pen) {
        let cell = self.intern(text, wide);
        self.write(col, [cell, Cell::SPACER][..cell.width()].iter().copied(), pen);
    }

    /// Changes the text of the cell at `col`, keeping its width and pen.
    pub fn retext(&mut self, col: usize, text: &str) {
        self.pad_to(col + 1);
        self.cells[col] = self.intern(text, self.cells[col].is_wide());
    }

    #[inline]
    pub fn erase(&mut self, cols: Range<usize>, pen: &Pen) {
        if cols.end >= self.len() && *pen == Pen::default() {
            self.truncate(cols.start);
        } else {
            self.write(cols.start, std::iter::repeat_n(Cell::BLANK, cols.len()), pen);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        if len >= self.len() {
            return;
        }
        self.split_wide(len);
        self.cells.truncate(len);
        self.runs.truncate(if len == 0 { 0 } else { self.run_at(len - 1) + 1 });
        if let Some(last) = self.runs.last_mut() {
            last.end = len as u16;
        }
    }

    pub fn pad_to(&mut self, len: usize) {
        if len > self.len() {
            self.cells.resize(len, Cell::BLANK);
            self.extend_runs(&Pen::default());
        }
    }

    /// Copies `cols` of `source` to `to`. Halves of wide cells at either edge arrive blank.
    pub fn copy_from(&mut self, source: &Row, cols: Range<usize>, to: usize) {
        let shifted = |col: usize| col - cols.start + to;
        let stored = cols.start..cols.end.min(source.len()).max(cols.start);
        self.erase(to..shifted(cols.end), &Pen::default());
        if stored.is_empty() {
            return;
        }
        self.pad_to(to);
        for (span, pen) in source.spans(stored.clone()) {
            self.write(shifted(span.start), std::iter::repeat_n(Cell::BLANK, span.len()), &pen);
        }
        let first = stored.start + usize::from(source.cell(stored.start) == Cell::SPACER);
        let end = stored.end - usize::from(source.cell(stored.end - 1).is_wide());
        for col in first..end {
            let cell = source.cells[col];
            self.cells[shifted(col)] =
                if cell.is_stored() { self.intern(source.text(cell, &mut [0; 4]), cell.is_wide()) } else { cell };
        }
    }

    /// Gives `cols`, which must be stored, a new pen.
    pub fn paint(&mut self, cols: Range<usize>, pen: &Pen) {
        let (mut first, mut last) = (self.run_at(cols.start), self.run_at(cols.end - 1));
        let (head, tail) = (self.runs[first], self.runs[last]);
        if first == last && head.pen == *pen {
            return;
        }
        let head_start = first.checked_sub(1).map_or(0, |before| self.runs[before].end);
        let mut pieces = [Run { end: cols.start as u16, pen: head.pen }, Run { end: cols.end as u16, pen: *pen }, tail];
        let keep_head = usize::from(head_start) < cols.start && head.pen != *pen;
        let keep_tail = usize::from(tail.end) > cols.end && tail.pen != *pen;
        if !keep_head && first > 0 && self.runs[first - 1].pen == *pen {
            first -= 1;
        }
        if !keep_tail {
            last += usize::from(self.runs.get(last + 1).is_some_and(|next| next.pen == *pen));
            pieces[1].end = self.runs[last].end;
        }
        let pieces = &pieces[usize::from(!keep_head)..2 + usize::from(keep_tail)];
        if pieces.len() == last + 1 - first {
            self.runs[first..=last].copy_from_slice(pieces);
        } else {
            self.runs.splice(first..=last, pieces.iter().copied());
        }
    }

    /// Replaces every run. They must cover the cells exactly.
    pub fn set_runs(&mut self, runs: impl Iterator<Item = Run>) {
        self.runs.clear();
        self.runs.extend(runs);
    }

    fn run_at(&self, col: usize) -> usize {
        self.runs.partition_point(|run| usize::from(run.end) <= col)
    }

    /// Covers the cells that were just appended.
    #[inline]
    fn extend_runs(&mut self, pen: &Pen) {
        let end = self.len() as u16;
        match self.runs.last_mut() {
            Some(last) if last.pen == *pen => last.end = end,
            _ => self.runs.push(Run { end, pen: *pen }),
        }
    }

    fn make_room(&mut self, cols: Range<usize>, pen: &Pen) {
        if cols.end >= self.len() {
            self.truncate(cols.start);
            self.pad_to(cols.start);
            self.cells.resize(cols.end, Cell::BLANK);
            self.extend_runs(pen);
        } else {
            self.split_wide(cols.start);
            self.split_wide(cols.end);
            self.paint(cols, pen);
        }
    }

    /// Blanks a wide cell that straddles the left edge of `col`.
    #[inline]
    fn split_wide(&mut self, col: usize) {
        if self.cell(col) == Cell::SPACER {
            self.cells[col - 1..=col].fill(Cell::BLANK);
        }
    }

    fn intern(&mut self, text: &str, wide: bool) -> Cell {
        let only = text.chars().next().filter(|first| first.len_utf8() == text.len());
        if let Some(cell) = only.and_then(|c| Cell::from_char(c, wide)) {
            return cell;
        }
        self.sweep_clusters();
        self.cluster(text, wide)
    }

    /// A cell for this row, which has to be written before the next sweep.
    #[inline]
    pub fn cluster(&mut self, text: &str, wide: bool) -> Cell {
        Cell::stored(text, wide, &mut self.clusters)
    }

    /// Drops the text of overwritten clusters, once there is enough of it.
    #[inline]
    pub fn sweep_clusters(&mut self) {
        if self.clusters.len() > 2 * self.swept as usize + CLUSTER_SLACK {
            let old = std::mem::take(&mut self.clusters);
            for cell in self.cells.iter_mut().filter(|cell| cell.is_stored()) {
                *cell = Cell::stored(cell.text(&old, &mut [0; 4]), cell.is_wide(), &mut self.clusters);
            }
            self.swept = self.clusters.len() as u32;
        }
    }
}
