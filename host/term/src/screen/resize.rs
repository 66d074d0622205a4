//! Changing size. The main screen and its history are rewrapped; the alternate screen is cropped, as its program
//! redraws it.
//!
//! Invariant: the main screen loses no text, and the cursor and every mark stay at the character they were at.

use super::{Position, Screen, default_tab_stops};
use crate::grid::Grid;
use crate::history::History;
use crate::reflow::Reflow;
use crate::row::Row;
use crate::{Line, Size};

impl Screen {
    pub fn resize(&mut self, size: Size) {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        if let Some(parked) = self.parked {
            let dropped = (self.cursor.row + 1).saturating_sub(rows);
            self.grid = cropped(&self.grid, dropped, cols, rows);
            self.cursor.row -= dropped;
            self.cursor = held_within(self.cursor, cols, rows);
            let main = std::mem::take(&mut self.hidden);
            let (main, parked) = self.rewrap_main(&main, parked, cols, rows);
            (self.hidden, self.parked) = (main, Some(parked));
        } else {
            let main = std::mem::take(&mut self.grid);
            (self.grid, self.cursor) = self.rewrap_main(&main, self.cursor, cols, rows);
            self.discard_alternate();
        }
        self.saved[1].position = held_within(self.saved[1].position, cols, rows);
        self.tab_stops.truncate(cols);
        self.tab_stops.extend(default_tab_stops(self.cols..cols));
        (self.cols, self.rows) = (cols, rows);
        self.region = self.whole();
        self.history_epoch += 1;
        self.restamp();
    }

    fn rewrap_main(&mut self, grid: &Grid, old_cursor: Position, cols: usize, rows: usize) -> (Grid, Position) {
        let mut top = self.history.end().start();
        let mut cursor = self.stranded.take().unwrap_or(self.main_point());
        let used = grid.used_height().max(old_cursor.row + 1);
        let end = top.line.below(used);

        let (old, same_width) = (std::mem::take(&mut self.history), cols == self.cols);
        self.history = self.commands.move_points(|marks| {
            let mut points: Vec<_> = marks.into_iter().chain([&mut top, &mut cursor]).collect();
            points.iter_mut().for_each(|point| **point = end.start().min(**point));
            let mut reflow;
            if same_width {
                reflow = Reflow::new(old, cols, points);
                grid.rows().take(used).for_each(|row| reflow.keep(row));
            } else {
                reflow = Reflow::new(History::starting_at(old.first()), cols, points);
                old.rows().for_each(|row| reflow.take_packed(row));
                grid.rows().take(used).for_each(|row| reflow.take(row));
            }
            reflow.finish()
        });

        // A full screen stays full by drawing on history. One with room below, as after `clear`, keeps its top line.
        let highest = if used == self.rows { self.history.first() } else { top.line };
        let top = highest.max(Line(self.history.end().0.saturating_sub(rows as u64)));
        let mut visible: Vec<Row> = (top.0..self.history.end().0).filter_map(|_| self.history.pop()).collect();
        visible.reverse();
        if self.scrollback == 0 {
            self.history.trim(0);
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
