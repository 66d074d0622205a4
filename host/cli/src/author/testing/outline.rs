//! A tab's layout as one line, such as `editor | (tests / 3) + picker`, for a test to compare.

use serde::Deserialize;

/// The part of a tab's JSON form that is drawn.
#[derive(Deserialize)]
pub struct Tab {
    /// Each split comes before its two sides.
    layout: Vec<Node>,
    floating: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Node {
    Pane(u32),
    Split { axis: Axis },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Axis {
    Columns,
    Rows,
}

impl Tab {
    /// `|` is between columns, `/` between rows, and `+` before a floating pane.
    pub fn outline(&self, name: impl Fn(u32) -> String) -> String {
        // Read backwards, the two sides of each split are the last two things that were drawn.
        let mut drawn: Vec<(String, Option<Axis>)> = Vec::new();
        for node in self.layout.iter().rev() {
            let next = match *node {
                Node::Pane(pane) => (name(pane), None),
                Node::Split { axis } => {
                    let sides = [drawn.pop(), drawn.pop()].into_iter().flatten();
                    let sides = sides
                        .map(|(text, own)| if own.is_none_or(|own| own == axis) { text } else { format!("({text})") });
                    (sides.collect::<Vec<_>>().join(if axis == Axis::Columns { " | " } else { " / " }), Some(axis))
                }
            };
            drawn.push(next);
        }
        let tiled = drawn.into_iter().map(|(text, _)| text);
        tiled.chain(self.floating.iter().map(|&pane| name(pane))).collect::<Vec<_>>().join(" + ")
    }
}
