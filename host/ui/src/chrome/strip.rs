//! One row of the chrome. Most of a screen is panes, or one character over and over, so a row holds only the
//! stretches that have been drawn on, and cells only where they differ.

use std::ops::Range;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;

use crate::paint::Screen;

/// Its stretches are in order, and do not overlap. Every area that it is given must be one row high, and not empty.
#[derive(Clone, Default)]
pub struct Strip(Vec<Stretch>);

#[derive(Clone)]
enum Stretch {
    Even(Rect, Cell),
    Varied(Buffer),
}

impl Strip {
    pub fn fill(&mut self, area: Rect, cell: &Cell) {
        match self.under(area) {
            nothing if nothing.is_empty() => self.0.insert(nothing.start, Stretch::Even(area, cell.clone())),
            _ => self.cells(area).fill(cell.clone()),
        }
    }

    pub fn cells(&mut self, area: Rect) -> &mut [Cell] {
        part_of(self.buffer(area), area)
    }

    /// Returns a buffer that holds `area`, joined from the stretches that lie under it.
    pub fn buffer(&mut self, area: Rect) -> &mut Buffer {
        let under = self.under(area);
        let whole = self.0[under.clone()].iter().fold(area, |whole, stretch| whole.union(stretch.area()));
        if !matches!(&self.0[under.clone()], [Stretch::Varied(buffer)] if buffer.area == whole) {
            let mut joined = Buffer::filled(whole, Cell::new(Screen::SEE_THROUGH));
            for stretch in self.0.drain(under.clone()) {
                match stretch {
                    Stretch::Even(area, cell) => part_of(&mut joined, area).fill(cell),
                    Stretch::Varied(mut old) => part_of(&mut joined, old.area).swap_with_slice(&mut old.content),
                }
            }
            self.0.insert(under.start, Stretch::Varied(joined));
        }
        match &mut self.0[under.start] {
            Stretch::Varied(buffer) => buffer,
            Stretch::Even(..) => unreachable!("it has just been replaced"),
        }
    }

    /// Each run of columns that have the same cell, left to right.
    pub fn runs(&self) -> impl Iterator<Item = (Range<u16>, &Cell)> {
        self.0.iter().flat_map(|stretch| {
            let (cells, repeats) = match stretch {
                Stretch::Even(area, cell) => (std::slice::from_ref(cell), area.width),
                Stretch::Varied(buffer) => (&buffer.content[..], 1),
            };
            cells.chunk_by(|left, right| left == right).scan(stretch.area().x, move |x, run| {
                let start = std::mem::replace(x, *x + run.len() as u16 * repeats);
                Some((start..*x, &run[0]))
            })
        })
    }

    fn under(&self, area: Rect) -> Range<usize> {
        let first = self.0.partition_point(|stretch| stretch.area().right() <= area.x);
        first..self.0.partition_point(|stretch| stretch.area().x < area.right())
    }
}

impl Stretch {
    fn area(&self) -> Rect {
        match self {
            Self::Even(area, _) | Self::Varied(Buffer { area, .. }) => *area,
        }
    }
}

fn part_of(buffer: &mut Buffer, area: Rect) -> &mut [Cell] {
    &mut buffer.content[usize::from(area.x - buffer.area.x)..][..area.width.into()]
}

#[cfg(test)]
mod tests {
    use ratatui::style::{Color, Style};

    use super::*;

    #[test]
    fn a_strip_holds_what_one_whole_buffer_would() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let mut whole = Buffer::filled(Rect::new(0, 3, 40, 1), Cell::new(Screen::SEE_THROUGH));
            let (mut strip, mut read) = (Strip::default(), whole.clone());
            for _ in 0..random.u8(1..9) {
                let area = Rect::new(random.u16(..28), 3, random.u16(1..12), 1);
                let (cell, style) = (Cell::new(["x", " "][random.usize(..2)]), Style::new().fg(Color::Red));
                if random.bool() {
                    strip.fill(area, &cell);
                    part_of(&mut whole, area).fill(cell);
                } else {
                    for buffer in [strip.buffer(area), &mut whole] {
                        buffer.set_stringn(area.x, area.y, "aa 漢字 b", area.width.into(), style);
                    }
                }
            }
            strip.runs().for_each(|(columns, cell)| columns.for_each(|x| read[(x, 3)] = cell.clone()));
            assert_eq!(read, whole, "round {round}");
        }
    }
}
