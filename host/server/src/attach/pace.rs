//! Decides when to paint and when to resize.

use std::time::{Duration, Instant};

use lockpane_term::Size;

const FRAME_TIME: Duration = Duration::from_millis(16);

/// After a pause or a key, this many frames go out at once: an echo often comes in several writes.
const BURST: u32 = 4;

/// A resize waits this long for another, since each one rewraps every pane's history.
const RESIZE_SETTLES: Duration = Duration::from_millis(30);
const LONGEST_RESIZE_WAIT: Duration = Duration::from_millis(200);

/// Lets a burst of frames through, then one every [`FRAME_TIME`].
pub struct Pacer {
    /// When the frames so far would have ended, had they been evenly spaced.
    booked_until: Instant,
}

impl Pacer {
    pub fn new() -> Self {
        Self { booked_until: Instant::now() }
    }

    pub fn expect_echo(&mut self) {
        *self = Self::new();
    }

    /// Returns `None` if a frame may be painted now.
    pub fn next_turn(&self, now: Instant) -> Option<Instant> {
        self.booked_until.checked_sub(FRAME_TIME * (BURST - 1)).filter(|&turn| turn > now)
    }

    pub fn take_turn(&mut self, now: Instant) -> bool {
        let is_free = self.next_turn(now).is_none();
        if is_free {
            self.booked_until = self.booked_until.max(now) + FRAME_TIME;
        }
        is_free
    }
}

/// Merges a burst of resizes into its last.
pub struct Resizes {
    latest: Size,
    /// The times of the first and the last resize that have not been taken yet.
    waiting: Option<(Instant, Instant)>,
}

impl Resizes {
    pub fn new(size: Size) -> Self {
        Self { latest: size, waiting: None }
    }

    /// Even an unchanged size counts, because the terminal may have had other sizes in between and lost cells.
    pub fn add(&mut self, size: Size) {
        let now = Instant::now();
        (self.latest, self.waiting) = (size, Some((self.waiting.map_or(now, |(first, _)| first), now)));
    }

    /// Takes a size that was read from the terminal itself, which can be newer than what the client has reported.
    pub fn notice(&mut self, size: Size) {
        if size != self.latest {
            self.add(size);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.map(|(first, last)| (last + RESIZE_SETTLES).min(first + LONGEST_RESIZE_WAIT))
    }

    pub fn take(&mut self, now: Instant, at_once: bool) -> Option<Size> {
        self.deadline().filter(|&deadline| at_once || deadline <= now)?;
        self.waiting = None;
        Some(self.latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_sixty_frames_a_second_and_an_echo_never_waits() {
        let (mut pacer, start) = (Pacer::new(), Instant::now());
        let frames = (0..10_000).filter(|&tick| pacer.take_turn(start + Duration::from_micros(100) * tick)).count();
        assert!((60..=70).contains(&frames), "{frames}");
        pacer.expect_echo();
        assert!(pacer.take_turn(Instant::now()));
    }

    #[test]
    fn a_burst_of_resizes_is_taken_once_at_its_last_size() {
        let mut resizes = Resizes::new(Size { cols: 80, rows: 24 });
        let start = Instant::now();
        (81..=90).for_each(|cols| resizes.add(Size { cols, rows: 24 }));
        assert_eq!(resizes.take(start, false), None);
        let due = resizes.deadline().unwrap();
        assert_eq!([resizes.take(due, false), resizes.take(due, false)], [Some(Size { cols: 90, rows: 24 }), None]);
    }
}
