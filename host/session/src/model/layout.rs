//! How a tab's panes divide its area: a binary tree of splits.
//!
//! Splits hold shares, not cells, so one tree serves every client's size. Side-by-side panes have a one-column
//! divider between them. Stacked panes need none, because each pane's first row is its header.

use ratatui::layout::Rect;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, VariantNames};

use crate::PaneId;
use lockpane_base::deserialize_by_name;

/// A pane is never made smaller than this on purpose. The size includes its header.
pub const MIN_COLS: u16 = 4;
pub const MIN_ROWS: u16 = 2;

/// The main pane's share in the `main-` presets.
const MAIN_SHARE: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Direction {
    Left,
    Right,
    Up,
    Down,
}

impl Direction {
    pub fn axis(self) -> Axis {
        match self {
            Self::Left | Self::Right => Axis::Columns,
            Self::Up | Self::Down => Axis::Rows,
        }
    }

    fn is_backward(self) -> bool {
        matches!(self, Self::Left | Self::Up)
    }
}

/// What a split makes of its area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Axis {
    Columns,
    Rows,
}

impl Axis {
    /// Where `area` starts along this axis, and how many cells the two sides of a split have between them.
    fn span(self, area: Rect) -> (u16, u16) {
        match self {
            Self::Columns => (area.x, area.width.saturating_sub(1)),
            Self::Rows => (area.y, area.height),
        }
    }
}

/// tmux's five layouts, under its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(Serialize, Display, EnumIter, EnumString, VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Preset {
    EvenHorizontal,
    EvenVertical,
    MainHorizontal,
    MainVertical,
    Tiled,
}

deserialize_by_name!(Direction, Axis, Preset);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Vec<Node>", try_from = "Vec<Node>")]
pub enum Layout {
    Pane(PaneId),
    Split(Box<Split>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    axis: Axis,
    /// The first side's share of the room, from 0 to 1.
    share: f64,
    sides: [Layout; 2],
}

/// A layout is stored as a list, with each split before its two sides, because a tree can nest deeper than a
/// deserialiser allows.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Node {
    Pane(PaneId),
    Split { axis: Axis, share: f64 },
}

impl From<Layout> for Vec<Node> {
    fn from(layout: Layout) -> Self {
        let (mut nodes, mut left) = (Vec::new(), vec![layout]);
        while let Some(layout) = left.pop() {
            nodes.push(match layout {
                Layout::Pane(pane) => Node::Pane(pane),
                Layout::Split(split) => {
                    left.extend(split.sides.into_iter().rev());
                    Node::Split { axis: split.axis, share: split.share }
                }
            });
        }
        nodes
    }
}

impl TryFrom<Vec<Node>> for Layout {
    type Error = &'static str;

    fn try_from(nodes: Vec<Node>) -> Result<Self, Self::Error> {
        const FAULT: &str = "a tab's splits and panes do not add up";
        let mut built = Vec::new();
        if nodes.len() >= 2 * crate::pane::MAX_PANES {
            return Err(FAULT);
        }
        for node in nodes.into_iter().rev() {
            let layout = match node {
                Node::Pane(pane) => Self::Pane(pane),
                Node::Split { axis, share } => {
                    let sides = [built.pop().ok_or(FAULT)?, built.pop().ok_or(FAULT)?];
                    Self::Split(Box::new(Split { axis, share: share.clamp(0.0, 1.0), sides }))
                }
            };
            built.push(layout);
        }
        built.pop().filter(|_| built.is_empty()).ok_or(FAULT)
    }
}

/// The line between the two sides of a split, which can be dragged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Divider {
    pub axis: Axis,
    /// For [`Axis::Rows`], this is the header row of the lower side.
    pub line: Rect,
}

impl Layout {
    /// Returns `None` if there are no panes.
    pub fn preset(preset: Preset, panes: &[PaneId]) -> Option<Self> {
        let even =
            |axis, panes: &[PaneId]| Self::weighted(axis, panes.iter().map(|&id| (Self::Pane(id), 1.0)).collect());
        let with_main = |axis, across| {
            let sides =
                [(Some(Self::Pane(*panes.first()?)), MAIN_SHARE), (even(across, &panes[1..]), 1.0 - MAIN_SHARE)];
            Self::weighted(axis, sides.into_iter().filter_map(|(side, weight)| Some((side?, weight))).collect())
        };
        match preset {
            Preset::EvenHorizontal => even(Axis::Columns, panes),
            Preset::EvenVertical => even(Axis::Rows, panes),
            Preset::MainHorizontal => with_main(Axis::Rows, Axis::Columns),
            Preset::MainVertical => with_main(Axis::Columns, Axis::Rows),
            Preset::Tiled => {
                let rows = panes.chunks((panes.len() as f64).sqrt().ceil().max(1.0) as usize);
                Self::weighted(Axis::Rows, rows.filter_map(|row| Some((even(Axis::Columns, row)?, 1.0))).collect())
            }
        }
    }

    /// Lines `parts` up along an axis, each with room in proportion to its weight.
    pub fn weighted(axis: Axis, parts: Vec<(Self, f64)>) -> Option<Self> {
        let join = |(rest, rest_weight): (Self, f64), (part, weight): (Self, f64)| {
            let total = weight + rest_weight;
            (Self::Split(Box::new(Split { axis, share: weight / total, sides: [part, rest] })), total)
        };
        parts.into_iter().rev().reduce(join).map(|(layout, _)| layout)
    }

    /// Lists the panes, starting from the top left.
    pub fn panes(&self) -> Vec<PaneId> {
        self.arrange(Rect::ZERO).0.into_iter().map(|(pane, _)| pane).collect()
    }

    /// Each pane's frame, header included, and the dividers, outermost first.
    pub fn arrange(&self, area: Rect) -> (Vec<(PaneId, Rect)>, Vec<Divider>) {
        let (mut frames, mut dividers) = (Vec::new(), Vec::new());
        let mut pending = vec![(self, area)];
        while let Some((layout, area)) = pending.pop() {
            match layout {
                Self::Pane(pane) => frames.push((*pane, area)),
                Self::Split(split) => {
                    let ([first, second], line) = split.divide(area);
                    dividers.push(Divider { axis: split.axis, line });
                    pending.extend([(&split.sides[1], second), (&split.sides[0], first)]);
                }
            }
        }
        (frames, dividers)
    }

    /// Gives `new` a share of `target`'s room, on that side of it.
    pub fn split(&mut self, target: PaneId, side: Direction, new: PaneId, share: f64) {
        let (sides, share) = if side.is_backward() { ([new, target], share) } else { ([target, new], 1.0 - share) };
        if let Some(leaf) = self.leaf(target) {
            *leaf = Self::Split(Box::new(Split { axis: side.axis(), share, sides: sides.map(Self::Pane) }));
        }
    }

    /// Removes a pane and gives its room to its neighbour. Returns `None` if it was the only pane.
    pub fn without(self, pane: PaneId) -> Option<Self> {
        match self {
            Self::Pane(id) => (id != pane).then_some(self),
            Self::Split(split) => match split.sides.map(|side| side.without(pane)) {
                [Some(first), Some(second)] => Some(Self::Split(Box::new(Split { sides: [first, second], ..*split }))),
                [first, second] => first.or(second),
            },
        }
    }

    pub fn relabel(&mut self, relabel: &impl Fn(PaneId) -> PaneId) {
        match self {
            Self::Pane(id) => *id = relabel(*id),
            Self::Split(split) => split.sides.iter_mut().for_each(|side| side.relabel(relabel)),
        }
    }

    /// Moves a divider, counted as [`Self::arrange`] lists them, to a column or row of `area`.
    pub fn move_divider(&mut self, area: Rect, mut index: usize, position: u16) {
        let mut pending = vec![(self, area)];
        while let Some((layout, area)) = pending.pop() {
            let Self::Split(split) = layout else { continue };
            if index == 0 {
                let (start, room) = split.axis.span(area);
                split.share = f64::from(position.saturating_sub(start).min(room)) / f64::from(room.max(1));
                split.share = f64::from(split.first_length(room)) / f64::from(room.max(1));
                return;
            }
            index -= 1;
            let ([first_area, second_area], _) = split.divide(area);
            let [first, second] = &mut split.sides;
            pending.extend([(second, second_area), (first, first_area)]);
        }
    }

    /// Moves the pane's right or bottom edge as tmux does, or the opposite one if that is the edge of the tab.
    /// With `grow`, a positive distance always makes the pane larger.
    pub fn move_edge(&mut self, area: Rect, pane: PaneId, axis: Axis, distance: i32, grow: bool) {
        let (frames, dividers) = self.arrange(area);
        let Some(&(_, frame)) = frames.iter().find(|(id, _)| *id == pane) else { return };
        let (far, near) = match axis {
            Axis::Columns => (frame.right(), frame.x.wrapping_sub(1)),
            Axis::Rows => (frame.bottom(), frame.y),
        };
        let divider_at = |edge: u16| {
            dividers.iter().position(|&Divider { axis: along, line }| match axis {
                _ if along != axis => false,
                Axis::Columns => line.x == edge && (line.y..line.bottom()).contains(&frame.y),
                Axis::Rows => line.y == edge && (line.x..line.right()).contains(&frame.x),
            })
        };
        let choices = [(far, distance), (near, if grow { -distance } else { distance })];
        if let Some((index, to)) =
            choices.into_iter().find_map(|(edge, by)| Some((divider_at(edge)?, i32::from(edge) + by)))
        {
            self.move_divider(area, index, to.clamp(0, u16::MAX.into()) as u16);
        }
    }

    /// The least room along an axis in which every pane is still usable.
    pub fn least(&self, axis: Axis) -> u16 {
        match self {
            Self::Pane(_) if axis == Axis::Columns => MIN_COLS,
            Self::Pane(_) => MIN_ROWS,
            Self::Split(split) => {
                let [first, second] = split.sides.each_ref().map(|side| side.least(axis));
                if split.axis == axis { first + second + u16::from(axis == Axis::Columns) } else { first.max(second) }
            }
        }
    }

    fn leaf(&mut self, pane: PaneId) -> Option<&mut Self> {
        match self {
            Self::Pane(id) => (*id == pane).then_some(self),
            Self::Split(split) => split.sides.iter_mut().find_map(|side| side.leaf(pane)),
        }
    }
}

impl Split {
    fn first_length(&self, room: u16) -> u16 {
        let [first, second] = self.sides.each_ref().map(|side| side.least(self.axis));
        let wanted = (f64::from(room) * self.share).round() as u16;
        wanted.min(room.saturating_sub(second)).max(first).min(room)
    }

    /// The two sides' areas, and the divider's line.
    fn divide(&self, area: Rect) -> ([Rect; 2], Rect) {
        let (start, room) = self.axis.span(area);
        let first = if room == 0 { 0 } else { self.first_length(room) };
        let (edge, rest) = (start + first, room - first);
        match self.axis {
            Axis::Columns => (
                [Rect { width: first, ..area }, Rect { x: (edge + 1).min(area.right()), width: rest, ..area }],
                Rect { x: edge, width: area.width.min(1), ..area },
            ),
            Axis::Rows => (
                [Rect { height: first, ..area }, Rect { y: edge, height: rest, ..area }],
                Rect { y: edge, height: rest.min(1), ..area },
            ),
        }
    }
}

/// The frames that touch `from` on one side, or those at the far end of the tab if none does.
pub fn neighbours(frames: &[(PaneId, Rect)], from: Rect, side: Direction) -> Vec<PaneId> {
    let gap = |other: Rect| {
        let (facing, gap) = match side {
            Direction::Left => (overlap_rows(from, other), from.x.wrapping_sub(other.right())),
            Direction::Right => (overlap_rows(from, other), other.x.wrapping_sub(from.right())),
            Direction::Up => (overlap_columns(from, other), from.y.wrapping_sub(other.bottom())),
            Direction::Down => (overlap_columns(from, other), other.y.wrapping_sub(from.bottom())),
        };
        // The gap to a frame behind `from` wraps round to a large number, and is smallest for the frame that is
        // farthest behind.
        (facing && other != from).then_some(gap)
    };
    let nearest = frames.iter().filter_map(|&(_, frame)| gap(frame)).min();
    frames.iter().filter(|&&(_, frame)| nearest.is_some() && gap(frame) == nearest).map(|&(pane, _)| pane).collect()
}

fn overlap_rows(a: Rect, b: Rect) -> bool {
    a.y < b.bottom() && b.y < a.bottom()
}

fn overlap_columns(a: Rect, b: Rect) -> bool {
    a.x < b.right() && b.x < a.right()
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    const AREA: Rect = Rect::new(0, 0, 121, 40);

    fn ids(count: u32) -> Vec<PaneId> {
        (1..=count).map(PaneId).collect()
    }

    fn frame(layout: &Layout, pane: u32) -> Rect {
        layout.arrange(AREA).0.into_iter().find(|(id, _)| id.0 == pane).unwrap().1
    }

    #[test]
    fn frames_and_dividers_cover_any_area_exactly_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut layout = Layout::Pane(PaneId(0));
            for new in 1..random.u32(1..12) {
                let side = [Direction::Left, Direction::Right, Direction::Up, Direction::Down][random.usize(..4)];
                layout.split(PaneId(random.u32(..new)), side, PaneId(new), random.f64());
                layout.move_divider(AREA, random.usize(..4), random.u16(..130));
            }
            let area = Rect::new(3, 1, random.u16(0..60), random.u16(0..20));
            let (frames, dividers) = layout.arrange(area);
            let columns = dividers.iter().filter(|divider| divider.axis == Axis::Columns).map(|divider| divider.line);
            let pieces: Vec<Rect> = frames.iter().map(|&(_, frame)| frame).chain(columns).collect();
            assert_eq!(pieces.iter().map(|piece| piece.area()).sum::<u32>(), area.area(), "{layout:?} in {area}");
            assert!(area.positions().all(|cell| pieces.iter().any(|piece| piece.contains(cell))), "{layout:?}");
        }
    }

    #[test]
    fn presets_keep_the_order_of_panes_and_share_evenly() {
        for preset in Preset::iter() {
            for count in 1..8 {
                assert_eq!(Layout::preset(preset, &ids(count)).unwrap().panes(), ids(count), "{preset}");
            }
        }
        let even = Layout::preset(Preset::EvenVertical, &ids(4)).unwrap();
        assert_eq!([1, 2, 3, 4].map(|pane| frame(&even, pane).height), [10; 4]);
    }

    #[test]
    fn resizing_moves_the_far_edge_or_else_the_near_one_and_leaves_every_pane_usable() {
        let mut layout = Layout::preset(Preset::EvenHorizontal, &ids(2)).unwrap();
        layout.move_edge(AREA, PaneId(1), Axis::Columns, 5, false);
        assert_eq!(frame(&layout, 1).width, 65);
        layout.move_edge(AREA, PaneId(2), Axis::Columns, 10, true);
        assert_eq!(frame(&layout, 2).width, 65);
        layout.move_edge(AREA, PaneId(1), Axis::Columns, 500, false);
        assert_eq!(frame(&layout, 2).width, MIN_COLS);
    }

    #[test]
    fn a_closed_panes_room_goes_to_its_neighbour() {
        let layout = Layout::preset(Preset::MainVertical, &ids(3)).unwrap().without(PaneId(2)).unwrap();
        assert_eq!((frame(&layout, 1).width, frame(&layout, 3).height), (72, 40));
        assert_eq!(Layout::Pane(PaneId(1)).without(PaneId(1)), None);
    }

    #[test]
    fn neighbours_touch_or_wrap_round() {
        let layout = Layout::preset(Preset::MainVertical, &ids(3)).unwrap();
        let beside = |pane, side| neighbours(&layout.arrange(AREA).0, frame(&layout, pane), side);
        assert_eq!(beside(1, Direction::Right), [PaneId(2), PaneId(3)]);
        assert_eq!(beside(3, Direction::Up), [PaneId(2)]);
        assert_eq!(beside(3, Direction::Right), [PaneId(1)]);
        assert_eq!(beside(1, Direction::Up), []);
    }
}
