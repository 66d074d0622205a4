//! The `[plugins.statusbar]` table.

use lockpane_sdk::ui::{self, Segment};
use lockpane_sdk::{Part, Tone};
use serde::Deserialize;

use crate::clock::Format;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub branch: bool,
    pub clock: Format,
    /// A click on the clock shows this in its place.
    pub date: Format,
    pub segments: Vec<Words>,
}

impl Default for Settings {
    fn default() -> Self {
        let format = |text: &str| Format::try_from(text.to_owned()).expect("the default formats are valid");
        Self { branch: true, clock: format("%H:%M"), date: format("%a %-d %b %H:%M"), segments: Vec::new() }
    }
}

/// A segment of the person's own, from the config file or the command line.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub text: String,
    #[serde(default)]
    pub tone: ToneName,
    #[serde(default)]
    pub left: bool,
}

impl Words {
    pub fn to_segment(&self, order: i32) -> Segment {
        let side = if self.left { ui::Side::Left } else { ui::Side::Right };
        Segment { side, order, ..Segment::new([Part::new(&self.text, self.tone.0)]) }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct ToneName(Tone);

impl Default for ToneName {
    fn default() -> Self {
        Self(Tone::Plain)
    }
}

impl TryFrom<String> for ToneName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Ok(Self(match name.to_lowercase().as_str() {
            "plain" => Tone::Plain,
            "good" => Tone::Good,
            "busy" => Tone::Busy,
            "warning" => Tone::Warning,
            "bad" => Tone::Bad,
            _ => return Err(format!("`{name}` is not one of: plain, good, busy, warning, bad")),
        }))
    }
}
