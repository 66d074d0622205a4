//! Changing size. The main screen and its history are rewrapped; the alternate screen is cropped, as its program
//! redraws it. Only the latest part of a long history is rewrapped here, and `rewrap` does the rest.
//!
//! Invariant: the main screen loses no text, and the cursor and every mark stay at the character they were at.

use super::{Position, Screen, default_tab_stops};
use crate::grid::Grid;
use crate::grid::row::Row;
use crate::history::reflow::Reflow;
use crate::{Line, Point, Size};

impl Screen {
    pub fn resize(&mut self, size: Size) {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        // A taller screen draws on history, and must not reach rows that still have another width.
        let reaches_seam = self.is_rewrapping() && self.seam().below(rows) > self.history.end();
        let is_rewrapped = cols != self.cols || reaches_seam;
        if is_rewrapped {
            self.defer_rewrap(self.choose_seam(size));
        }
        self.resize_from_seam(size, is_rewrapped);
    }

    /// Resizes with no deferred work, as the outcome that the deferred work must match.
    #[cfg(test)]
    pub fn resize_at_once(&mut self, size: Size) {
        self.resize_from_seam(size, usize::from(size.cols) != self.cols);
    }

    fn resize_from_seam(&mut self, size: Size, is_rewrapped: bool) {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        if let Some(parked) = self.parked {
            let dropped = (self.cursor.row + 1).saturating_sub(rows);
            self.grid = cropped(&self.grid, dropped, cols, rows);
            self.cursor.row -= dropped;
            self.cursor = held_within(self.cursor, cols, rows);
            let main = std::mem::take(&mut self.hidden);
            let (main, parked) = self.resize_main(&main, parked, size, is_rewrapped);
            (self.hidden, self.parked) = (main, Some(parked));
        } else {
            let main = std::mem::take(&mut self.grid);
            (self.grid, self.cursor) = self.resize_main(&main, self.cursor, size, is_rewrapped);
            self.discard_alternate();
        }
        if is_rewrapped && self.is_rewrapping() {
            self.make_room_above();
        }
        self.saved[1].position = held_within(self.saved[1].position, cols, rows);
        self.tab_stops.truncate(cols);
        self.tab_stops.extend(default_tab_stops(self.cols..cols));
        (self.cols, self.rows) = (cols, rows);
        self.region = self.whole();
        self.history_epoch += 1;
        self.restamp();
    }

    fn resize_main(&mut self, grid: &Grid, old_cursor: Position, size: Size, is_rewrapped: bool) -> (Grid, Position) {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        let used = grid.used_height().max(old_cursor.row + 1);
        let mut top = self.history.end().start();
        let end = top.line.below(used).start();
        let mut cursor = self.stranded.take().unwrap_or(self.main_point()).min(end);
        self.move_points(|point| point.min(end));

        if is_rewrapped {
            let points = [self.points(), vec![top, cursor]].concat();
            let recent = self.history.split_off(self.seam());
            let mut reflow = Reflow::new(std::mem::take(&mut self.history), cols, points);
            recent.rows(recent.first()..recent.end()).for_each(|row| reflow.take_packed(row));
            grid.rows().take(used).for_each(|row| reflow.take(row));
            let (history, moves) = reflow.finish(false);
            let moved = |point: Point| moves.get(point).unwrap_or(point);
            (self.history, top, cursor) = (history, moved(top), moved(cursor));
            self.move_points(moved);
        } else {
            grid.rows().take(used).for_each(|row| self.history.push(row));
        }

        // A full screen stays full by drawing on history. One with room below, as after `clear`, keeps its top line.
        let highest = if used == self.rows { self.seam() } else { top.line };
        let top = highest.max(Line(self.history.end().0.saturating_sub(rows as u64)));
        let mut visible: Vec<Row> = (top.0..self.history.end().0).filter_map(|_| self.history.pop()).collect();
        visible.reverse();
        if self.scrollback == 0 {
            self.trim_history(0);
        }

        self.stranded = (cursor.line < top).then_some(cursor);
        let col = usize::from(cursor.col);
        let row = cursor.line.0.saturating_sub(top.0) as usize;
        let new_cursor = Position { row: row.min(rows - 1), col: col.min(cols - 1), pending_wrap: col >= cols };
        let saved = &mut self.saved[0].position;
        if *saved == old_cursor {
            *saved = new_cursor;
        } else {
            saved.row = (saved.row + new_cursor.row).saturating_sub(old_cursor.row);
            *saved = held_within(*saved, cols, rows);
        }
        (Grid::new(visible, rows), new_cursor)
    }
}

fn held_within(position: Position, cols: usize, rows: usize) -> Position {
    let pending_wrap = position.pending_wrap && position.col + 1 == cols;
    Position { row: position.row.min(rows - 1), col: position.col.min(cols - 1), pending_wrap }
}

fn cropped(grid: &Grid, dropped: usize, cols: usize, rows: usize) -> Grid {
    let crop = |row: &Row| {
        let mut row = row.clone();
        row.truncate(cols);
        row.wrapped = false;
        row
    };
    Grid::new(grid.rows().skip(dropped).take(rows).map(crop).collect(), rows)
}
