//! The visible rows. Scrolling reorders their indices and moves no cell.

pub(crate) mod cell;
pub(crate) mod links;
pub(crate) mod row;
pub(crate) mod style;
pub(crate) mod unicode;

use std::ops::{Index, IndexMut, Range};

use crate::grid::row::Row;

#[derive(Clone, Debug, Default)]
pub(crate) struct Grid {
    rows: Vec<Row>,
    /// This says which of `rows` is at each position from the top.
    order: Vec<u16>,
}

impl Grid {
    /// `rows` from the top, cut or padded to `height`.
    pub fn new(mut rows: Vec<Row>, height: usize) -> Self {
        rows.resize_with(height, Row::default);
        rows.shrink_to_fit();
        Self { rows, order: (0..height as u16).collect() }
    }

    pub fn height(&self) -> usize {
        self.order.len()
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = &Row> + ExactSizeIterator {
        self.order.iter().map(|&index| &self.rows[usize::from(index)])
    }

    /// How many rows there are down to the last that holds text.
    pub fn used_height(&self) -> usize {
        self.rows().rposition(|row| row.text_len() > 0).map_or(0, |last| last + 1)
    }

    /// Moves the first `count` of `rows` to its end.
    #[inline]
    pub fn rotate_up(&mut self, rows: Range<usize>, count: usize) {
        let order = &mut self.order[rows];
        if count == 1 {
            let first = order[0];
            order.copy_within(1.., 0);
            order[order.len() - 1] = first;
        } else {
            order.rotate_left(count);
        }
    }
}

impl Index<usize> for Grid {
    type Output = Row;

    #[inline]
    fn index(&self, row: usize) -> &Row {
        &self.rows[usize::from(self.order[row])]
    }
}

impl IndexMut<usize> for Grid {
    #[inline]
    fn index_mut(&mut self, row: usize) -> &mut Row {
        &mut self.rows[usize::from(self.order[row])]
    }
}
