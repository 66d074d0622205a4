//! For `#[serde(with)]`: an `Instant` as milliseconds of Unix time, which another process can make sense of.

use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(at: &Instant, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(unix_time().saturating_sub(at.elapsed()).as_millis() as u64)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Instant, D::Error> {
    let age = unix_time().saturating_sub(Duration::from_millis(u64::deserialize(deserializer)?));
    Ok(Instant::now().checked_sub(age).unwrap_or_else(Instant::now))
}

fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
