//! Rewraps the older part of history in steps, after a resize has rewrapped the screen and the rows just above it.
//!
//! Until the last step the older rows read as they were, at their old width. Their replacement is built on the side,
//! and takes their place all at once. It is numbered upwards from the seam, so no line below the seam is renumbered.
//!
//! Invariant: the outcome does not depend on how output falls between the steps. For that reason the rows that scroll
//! in push no old rows out until the end, when it is known how many rows the old text needs.

use serde::{Deserialize, Serialize};

use super::Screen;
use crate::geometry::MAX_SIDE;
use crate::history::History;
use crate::history::reflow::Reflow;
use crate::{Line, Point, Size};

/// A resize rewraps at least this much history at once, and each step this much more. That takes well under 1 ms.
const STEP_BYTES: usize = 16 << 10;

/// A resize looks this much further back for the start of a line. A longer line keeps one short row at the seam.
const LONG_LINE_BYTES: usize = 64 << 10;

/// The part of a rewrap that is still to be done.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rewrap {
    /// The lines from this one on already have the screen's width.
    seam: Line,
    /// This many rows have scrolled in, and have not yet pushed any out.
    scrolled: usize,
    /// A checkpoint leaves this out, so a terminal that is read from one begins again.
    #[serde(skip)]
    progress: Option<Box<Progress>>,
}

#[derive(Clone, Debug)]
struct Progress {
    /// The work is useless if history no longer begins at this line.
    first: Line,
    reflow: Reflow,
}

impl Screen {
    pub fn is_rewrapping(&self) -> bool {
        self.rewrap.is_some()
    }

    /// Gives the first line that has the screen's width.
    pub(super) fn seam(&self) -> Line {
        self.rewrap.as_ref().map_or(self.history.first(), |rewrap| rewrap.seam)
    }

    /// Chooses the line from which a resize rewraps at once. It leaves enough text below it to fill the new screen.
    pub(super) fn choose_seam(&self, size: Size) -> Line {
        let (cols, rows) = (usize::from(size.cols), usize::from(size.rows));
        let (mut bytes, mut line_ends, mut wrapped_cells, mut surplus) = (0, 0, 0, 0);
        let mut seam = self.history.end();
        while let Some(above) = seam.0.checked_sub(1).and_then(|line| self.history.get(Line(line))) {
            if bytes >= STEP_BYTES && line_ends.max(wrapped_cells / cols) > rows {
                if !above.wrapped() || surplus >= LONG_LINE_BYTES {
                    break;
                }
                surplus += above.0.len();
            }
            bytes += above.0.len();
            line_ends += usize::from(!above.wrapped());
            wrapped_cells += if above.wrapped() { above.len().max(1) } else { 0 };
            seam.0 -= 1;
        }
        seam
    }

    /// Leaves the lines above `seam` to `continue_rewrap`, in place of whatever an earlier resize left.
    pub(super) fn defer_rewrap(&mut self, seam: Line) {
        let scrolled = self.cancel_rewrap();
        self.rewrap = (seam > self.history.first()).then_some(Rewrap { seam, scrolled, progress: None });
    }

    /// Renumbers every line, if need be, so that history can grow upwards as far as any rewrap could make it.
    pub(super) fn make_room_above(&mut self) {
        // Each row holds at least one byte of the old text, apart from those that hold the blanks before a mark.
        let room = (self.history.bytes() + self.points().len() * usize::from(MAX_SIDE)) as u64;
        let (first, shift) = (self.history.first(), (room + 1).saturating_sub(self.history.first().0) as usize);
        self.history.renumber(first.below(shift));
        self.line_offset += shift as u64;
        self.move_points(|point| Point { line: point.line.below(shift), ..point });
        self.rewrap.iter_mut().for_each(|rewrap| rewrap.seam = rewrap.seam.below(shift));
    }

    /// Does one step, and returns whether it was the last.
    pub fn continue_rewrap(&mut self) -> bool {
        let Some(mut rewrap) = self.rewrap.take() else { return false };
        let (first, seam) = (self.history.first(), rewrap.seam);
        if let Some(useless) = rewrap.progress.take_if(|progress| progress.first != first) {
            self.discard(*useless);
        }
        let mut progress = rewrap.progress.take().unwrap_or_else(|| {
            let points = self.points().into_iter().filter(|point| point.line < seam).collect();
            Box::new(Progress { first, reflow: Reflow::new(History::starting_at(first), self.cols, points) })
        });
        let mut bytes = 0;
        for row in self.history.rows(progress.reflow.source_line()..seam) {
            progress.reflow.take_packed(row);
            bytes += row.0.len();
            if bytes >= STEP_BYTES {
                break;
            }
        }
        if progress.reflow.source_line() < seam {
            rewrap.progress = Some(progress);
        } else if self.install(progress.reflow, &rewrap) {
            return true;
        }
        self.rewrap = Some(rewrap);
        false
    }

    /// Keeps only the latest `limit` lines of history.
    pub fn trim_history(&mut self, limit: usize) {
        self.history.trim(limit);
        self.cancel_rewrap_if_trimmed();
    }

    /// Moves a row of the screen into history while a rewrap is under way.
    #[cold]
    pub(super) fn scroll_in_while_rewrapping(&mut self, index: usize) {
        let Some(rewrap) = &mut self.rewrap else { return };
        self.history.push(&self.grid[index]);
        self.history.limit_bytes(self.scrollback);
        rewrap.scrolled += 1;
        // A flood has filled the history by itself, so the old text is past the limit at any width.
        if rewrap.scrolled >= self.scrollback {
            self.history.trim(self.scrollback);
        }
        self.cancel_rewrap_if_trimmed();
    }

    /// Puts the rewrapped rows in place. It fails if a mark has been set among the old ones since the work began.
    fn install(&mut self, reflow: Reflow, rewrap: &Rewrap) -> bool {
        let (old_first, seam) = (self.history.first(), rewrap.seam);
        let (mut older, moves) = reflow.finish(true);
        let is_lost = |point: Point| (old_first..seam).contains(&point.line) && moves.get(point).is_none();
        if self.points().into_iter().any(is_lost) {
            self.history.discard(older.take_blocks().into());
            return false;
        }
        let first = Line(seam.0 - older.len() as u64);
        older.renumber(first);
        self.history.replace_older(older);
        self.move_points(|point| {
            if point.line >= seam {
                return point;
            }
            // A mark whose line has left history stays above the first line.
            let Point { line, col } = moves.get(point).unwrap_or(point);
            Point { line: Line((line.0 + first.0).saturating_sub(old_first.0)), col }
        });
        self.history.trim(self.history.len() - self.history.excess(self.scrollback, rewrap.scrolled));
        self.history_epoch += 1;
        true
    }

    fn cancel_rewrap_if_trimmed(&mut self) {
        if self.seam() <= self.history.first() {
            self.cancel_rewrap();
        }
    }

    /// Returns how many rows had scrolled in.
    fn cancel_rewrap(&mut self) -> usize {
        let Some(Rewrap { scrolled, progress, .. }) = self.rewrap.take() else { return 0 };
        progress.into_iter().for_each(|progress| self.discard(*progress));
        scrolled
    }

    fn discard(&mut self, progress: Progress) {
        self.history.discard(progress.reflow.finish(true).0.take_blocks().into());
    }

    /// Lists the places that move with the text: every mark, and the cursor's place if that is in history.
    pub(super) fn points(&mut self) -> Vec<Point> {
        let mut points: Vec<Point> = self.stranded.into_iter().collect();
        self.commands.move_points(|point| points.push(*point));
        points
    }

    pub(super) fn move_points(&mut self, change: impl Fn(Point) -> Point) {
        self.stranded = self.stranded.map(&change);
        self.commands.move_points(|point| *point = change(*point));
    }
}
