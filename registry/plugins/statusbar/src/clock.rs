//! Words the time, and says when those words will next change.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};
use serde::Deserialize;

/// A format for `strftime` that is known to be valid. An empty one shows no clock.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Format {
    text: String,
    shows_seconds: bool,
}

impl TryFrom<String> for Format {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let format = Self { text, shows_seconds: false };
        let at = |second| format.render(Timestamp::from_second(second).unwrap_or_default(), 0, "UTC");
        Ok(Self { shows_seconds: at(0)? != at(1)?, ..format })
    }
}

impl Format {
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn render(&self, now: Timestamp, offset_seconds: i32, abbreviation: &str) -> Result<String, String> {
        let zone = TimeZone::fixed(Offset::from_seconds(offset_seconds).unwrap_or(Offset::UTC));
        // A fixed offset has no abbreviation of its own.
        let pieces: Vec<String> = self.text.split("%%").map(|piece| piece.replace("%Z", abbreviation)).collect();
        strtime::format(pieces.join("%%"), &now.to_zoned(zone))
            .map_err(|error| format!("`{}` is not a format such as `%H:%M`: {error}", self.text))
    }

    pub fn time_to_change(&self, now: Timestamp) -> Duration {
        let step = if self.shows_seconds { 1000 } else { 60_000 };
        Duration::from_millis((step - now.as_millisecond().rem_euclid(step)) as u64)
    }
}

#[test]
fn the_time_is_local_and_is_drawn_again_only_when_it_changes() {
    let now: Timestamp = "2026-03-01T23:30:45.250Z".parse().unwrap();
    let cases = [
        // (format, shown, milliseconds until it changes)
        ("%H:%M", "05:15", 14_750),
        ("%a %-d %b %Z", "Mon 2 Mar +0545", 14_750),
        ("%T 100%%Z", "05:15:45 100%Z", 750),
    ];
    for (text, shown, wait) in cases {
        let format = Format::try_from(text.to_owned()).unwrap();
        assert_eq!(format.render(now, 20_700, "+0545").unwrap(), shown);
        assert_eq!(format.time_to_change(now).as_millis(), wait, "{text}");
    }
    assert!(Format::try_from("%H:%".to_owned()).unwrap_err().contains("is not a format"));
}
