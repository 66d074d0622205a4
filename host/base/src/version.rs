//! The version that every stored format carries.

use serde::{Deserialize, Deserializer, de};

/// The `version` key of a file whose newest format is `CURRENT`. Left out, it means the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FormatVersion<const CURRENT: u32>;

impl<'de, const CURRENT: u32> Deserialize<'de> for FormatVersion<CURRENT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if (1..=CURRENT).contains(&found) => Ok(Self),
            found => Err(de::Error::custom(format!(
                "this lockpane reads format {CURRENT}, not {found}; upgrade lockpane, or correct the number"
            ))),
        }
    }
}
