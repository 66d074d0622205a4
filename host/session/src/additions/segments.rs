//! The words that plugins put on the status line.

use lockpane_base::error::{Error, Result};

use crate::Badge;
use crate::status::fit_badge;

/// Few status lines have room for more.
const MAX_SEGMENTS_PER_PLUGIN: usize = 16;
const MAX_SEGMENT_CHARS: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub side: Side,
    pub order: i32,
    /// A click runs the plugin's action with this id.
    pub action: Option<String>,
    parts: Badge,
}

impl Segment {
    /// Makes the text safe to draw and cuts it to length. Do this outside the session's lock.
    pub fn new(parts: Badge, side: Side, order: i32, action: Option<String>) -> Result<Self> {
        action.as_deref().map(|id| super::check_id("an action", id)).transpose()?;
        Ok(Self { parts: fit_badge(parts, MAX_SEGMENT_CHARS), side, order, action })
    }

    pub fn parts(&self) -> &Badge {
        &self.parts
    }

    pub fn text(&self) -> String {
        self.parts.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PluginSegment {
    pub plugin: String,
    pub id: String,
    pub segment: Segment,
}

/// They are kept in the order in which they are drawn, which does not depend on which plugin started first.
#[derive(Default)]
pub(crate) struct Segments(pub Vec<PluginSegment>);

impl Segments {
    /// Returns whether anything has changed.
    pub fn set(&mut self, plugin: String, id: String, segment: Option<Segment>) -> Result<bool> {
        super::check_id("a segment", &id)?;
        let segment = segment.filter(|segment| !segment.parts.is_empty());
        let old = self.0.iter().find(|old| (&old.plugin, &old.id) == (&plugin, &id));
        if old.map(|old| &old.segment) == segment.as_ref() {
            return Ok(false);
        }
        if old.is_none() && self.0.iter().filter(|other| other.plugin == plugin).count() >= MAX_SEGMENTS_PER_PLUGIN {
            return Err(Error::limit(format!("a plugin may have at most {MAX_SEGMENTS_PER_PLUGIN} segments")));
        }
        self.remove(&plugin, Some(&id));
        self.0.extend(segment.map(|segment| PluginSegment { plugin, id, segment }));
        self.0.sort_by(|a, b| (a.segment.order, &a.plugin, &a.id).cmp(&(b.segment.order, &b.plugin, &b.id)));
        Ok(true)
    }

    /// Removes one of a plugin's segments, or all.
    pub fn remove(&mut self, plugin: &str, id: Option<&str>) {
        self.0.retain(|shown| shown.plugin != plugin || id.is_some_and(|id| id != shown.id));
    }
}
