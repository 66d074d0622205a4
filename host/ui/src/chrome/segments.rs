//! Plugins' segments of the status line, in the room that the host's own words leave.

use lockpane_session::{PluginSegment, Side};
use lockpane_system::config::Action;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Canvas, Scene, Target};
use crate::actions::handler;

/// A segment that would be cut to less than this says nothing, so one is left out instead.
const LEAST_WIDTH: usize = 10;

/// A segment has a blank on each side.
const PADDING: usize = 2;

pub struct Segments<'a>(Vec<Fitted<'a>>);

struct Fitted<'a> {
    shown: &'a PluginSegment,
    words: Line<'a>,
    /// This includes the padding.
    width: u16,
}

impl<'a> Segments<'a> {
    pub fn fit(scene: &Scene<'a>, room: usize) -> Self {
        let words = |shown: &'a PluginSegment| -> Line<'a> {
            let parts = shown.segment.parts().iter().map(|(text, tone)| Span::styled(text, scene.theme.of_tone(*tone)));
            parts.flat_map(|part| [Span::raw(" "), part]).skip(1).collect()
        };
        let all: Vec<_> = scene.session.segments().iter().map(|shown| (shown, words(shown))).collect();
        let widths = share(all.iter().map(|(_, words)| words.width() + PADDING).collect(), room);
        Self(
            all.into_iter()
                .zip(widths)
                .map(|((shown, words), width)| Fitted { shown, words, width: width as u16 })
                .collect(),
        )
    }

    pub fn draw_left(&self, canvas: &mut Canvas, area: &mut Rect) {
        for segment in self.on(Side::Left) {
            let width = segment.width.min(area.width);
            segment.draw(canvas, Rect { width, ..*area });
            (area.x, area.width) = (area.x + width, area.width - width);
        }
    }

    pub fn draw_right(&self, canvas: &mut Canvas, area: &mut Rect) {
        for segment in self.on(Side::Right).rev() {
            let width = segment.width.min(area.width);
            area.width -= width;
            segment.draw(canvas, Rect { x: area.right(), width, ..*area });
        }
    }

    fn on(&self, side: Side) -> impl DoubleEndedIterator<Item = &Fitted<'a>> {
        self.0.iter().filter(move |fitted| fitted.shown.segment.side == side)
    }
}

impl Fitted<'_> {
    fn draw(&self, canvas: &mut Canvas, area: Rect) {
        canvas
            .text(Rect { x: area.x + 1, width: area.width.saturating_sub(PADDING as u16), ..area }, self.words.clone());
        if let Some(id) = &self.shown.segment.action {
            let action = Action::Plugin { plugin: self.shown.plugin.clone(), id: id.clone() };
            canvas.on_click(area, Target::Button(handler(move |ui, cx| ui.perform(cx, &action))));
        }
    }
}

/// Gives each segment its width. The longest are cut first, and if that is not enough the last are left out.
fn share(mut widths: Vec<usize>, room: usize) -> Vec<usize> {
    let total = |widths: &[usize], cap: usize| widths.iter().map(|&width| width.min(cap)).sum::<usize>();
    while total(&widths, LEAST_WIDTH) > room {
        widths.pop();
    }
    let longest = widths.iter().copied().max().unwrap_or_default();
    let cap = (LEAST_WIDTH..=longest).rev().find(|&cap| total(&widths, cap) <= room).unwrap_or(LEAST_WIDTH);
    widths.into_iter().map(|width| width.min(cap)).collect()
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn the_longest_segment_is_cut_first_and_the_last_is_left_out_first() {
        let cases: [(usize, &[usize]); 5] =
            [(80, &[40, 7, 14]), (41, &[20, 7, 14]), (27, &[10, 7, 10]), (26, &[19, 7]), (9, &[])];
        for (room, expected) in cases {
            assert_eq!(share(vec![40, 7, 14], room), expected, "in {room} columns");
        }
    }
}
