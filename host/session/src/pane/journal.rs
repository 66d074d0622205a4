//! Each pane's journal: a checkpoint of its emulator, and everything that has been done to it since.
//!
//! Invariant: a change is in the journal before it is made, so replaying gives the same pane. A change on which the
//! emulator panics is left out, and the pane carries on from before it.
//!
//! Work whose cost follows the length of a pane's history is called upkeep, and is done in short steps so that no key
//! waits for it. It is rewrapping after a resize, writing a checkpoint, and giving back the journal's unused pages.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::{Deserialize, Serialize};

use crate::keeper::Journal;
use crate::{Pane, PaneId, Panes, RecentOsc, TypedLine};
use lockpane_term::{Options, Size, Snapshot, Terminal};

/// This slot holds the last good text of each config file. The slots before it are the gate's.
pub const LAST_GOOD_SLOT: u32 = 7;
pub const FIRST_PANE_SLOT: u32 = 8;

/// The formats of a checkpoint. The second is the first in an LZ4 frame.
const PLAIN: u8 = 1;
const COMPRESSED: u8 = 2;

/// A checkpoint at rest is compressed if it has this many lines of history. Fewer save little, and more would slow
/// the next server's start.
const WORTH_COMPRESSING: Range<u64> = 100..32_000;

/// One step of a checkpoint takes this much history, which needs less than a millisecond in either format.
const PLAIN_STEP_BYTES: usize = 1 << 20;
const COMPRESSED_STEP_BYTES: usize = 128 << 10;

/// The emulator rewraps in steps that are too short to be worth a tick each, so one tick repeats them for this long.
const REWRAP_STEP_TIME: Duration = Duration::from_micros(500);

const OUTPUT: u8 = 0;
const STEP: u8 = 1;

/// How soon after a log has grown it is folded into a checkpoint, and its pages given back.
const TIDY_DELAY: Duration = Duration::from_secs(1);

/// Each record that panics costs a replay. Past this many, the rest of the log is given up.
const MAX_SKIPPED: usize = 3;

/// This is enough for a plugin that starts late to rebuild what a program has declared.
const MAX_RECENT_OSC: usize = 32;

/// A change other than output. Later versions must read these, so add cases and rename none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    Resize(Size),
    SetOptions(Options),
    ClearHistory,
    ForgetShells,
    EndSynchronized,
    Osc(RecentOsc),
    ForgetOsc,
    Line(TypedLine),
}

impl Step {
    fn apply(self, terminal: &mut Terminal, recent_osc: &mut VecDeque<RecentOsc>, line: &mut TypedLine) {
        match self {
            Self::Resize(size) => terminal.resize(size),
            Self::SetOptions(options) => terminal.set_options(options),
            Self::ClearHistory => terminal.clear_history(),
            Self::ForgetShells => terminal.forget_shells(),
            Self::EndSynchronized => terminal.end_synchronized(),
            Self::Osc(osc) => {
                if recent_osc.len() == MAX_RECENT_OSC {
                    recent_osc.pop_front();
                }
                recent_osc.push_back(osc);
            }
            Self::ForgetOsc => recent_osc.clear(),
            Self::Line(typed) => *line = typed,
        }
    }
}

pub(crate) struct Recorder {
    /// A plugin's pane has no journal, since it ends with the plugin's instance.
    pub journal: Option<Journal>,
    /// At this time the log is to be folded into a checkpoint, and its pages given back.
    tidy_at: Option<Instant>,
    writing: Option<CheckpointWriter>,
    /// The unused pages are to be given back, once any checkpoint that is being written is complete.
    is_trimming: bool,
    /// Unfinished upkeep has been due since this time, so that panes take turns.
    last_step: Instant,
    /// This is why the latest checkpoint failed, if it did.
    failure: Option<String>,
}

impl Default for Recorder {
    fn default() -> Self {
        let last_step = Instant::now();
        Self { journal: None, tidy_at: None, writing: None, is_trimming: false, last_step, failure: None }
    }
}

impl Recorder {
    /// Gives the time from which [`Pane::do_upkeep`] has something to do.
    pub fn upkeep_due(&self, terminal: &Terminal) -> Option<Instant> {
        let is_unfinished = terminal.is_rewrapping() || self.writing.is_some() || self.is_trimming;
        if is_unfinished { Some(self.last_step) } else { self.tidy_at }
    }

    /// Makes upkeep write the journal afresh, in this version's form.
    pub fn renew(&mut self) {
        self.tidy_at = Some(Instant::now());
    }

    fn tidy_soon(&mut self) {
        self.tidy_at.get_or_insert_with(|| Instant::now() + TIDY_DELAY);
    }

    /// Does one step of the checkpoint that is being written.
    fn continue_checkpoint(&mut self) {
        let Some((journal, writer)) = self.journal.as_mut().zip(self.writing.as_mut()) else { return };
        let outcome = writer.step(journal);
        if !matches!(outcome, Ok(false)) {
            (self.writing, self.failure) = (None, outcome.err().map(|error| error.to_string()));
        }
    }
}

/// Writes a pane, as it was at one moment, into its journal.
struct CheckpointWriter {
    /// These are the bytes that come before the emulator's, until they have been written.
    head: Vec<u8>,
    /// This is `None` once all of it has been written.
    snapshot: Option<Snapshot>,
    encoder: Option<FrameEncoder<Vec<u8>>>,
}

impl CheckpointWriter {
    /// Returns whether the checkpoint is complete.
    fn step(&mut self, journal: &mut Journal) -> io::Result<bool> {
        if let Some(snapshot) = &mut self.snapshot {
            let head = std::mem::take(&mut self.head);
            let is_written = journal.write_checkpoint_part(|mut out| {
                let Some(encoder) = &mut self.encoder else {
                    out.write_all(&head)?;
                    return snapshot.write_part(&mut out, PLAIN_STEP_BYTES);
                };
                encoder.write_all(&head)?;
                let is_written = snapshot.write_part(encoder, COMPRESSED_STEP_BYTES)?;
                if is_written {
                    encoder.try_finish()?;
                }
                out.write_all(&std::mem::take(encoder.get_mut())).map(|()| is_written)
            })?;
            if !is_written {
                return Ok(false);
            }
            self.snapshot = None;
        }
        journal.finish_checkpoint()
    }
}

fn format_at_rest(terminal: &Terminal) -> u8 {
    let history = terminal.screen_top().0 - terminal.first_line().0;
    if WORTH_COMPRESSING.contains(&history) { COMPRESSED } else { PLAIN }
}

fn free_discarded(terminal: &mut Terminal) {
    terminal.take_discarded().into_iter().for_each(drop_on_another_thread);
}

/// Freeing a long history takes tens of milliseconds. If no thread can be started, it is freed here after all.
fn drop_on_another_thread(unwanted: impl Send + 'static) {
    let _ = std::thread::Builder::new().name("free-history".into()).spawn(move || drop(unwanted));
}

/// The result of replaying a journal.
pub(crate) struct Replayed {
    pub terminal: Terminal,
    pub recent_osc: VecDeque<RecentOsc>,
    pub line: TypedLine,
}

impl Replayed {
    /// Replies and events are dropped, because the program and the listeners have already received them.
    pub fn of(journal: &Journal, records: usize) -> io::Result<Self> {
        Self::skipping_panics(journal, records, Self::apply)
    }

    fn skipping_panics(journal: &Journal, mut records: usize, apply: fn(&mut Self, u8, &[u8])) -> io::Result<Self> {
        let mut skipped = BTreeSet::new();
        loop {
            let mut replayed = Self::at_checkpoint(journal)?;
            let mut log = journal.records().enumerate().take(records).filter(|(index, _)| !skipped.contains(index));
            let panics = |(_, (kind, bytes)): &(usize, (u8, Vec<u8>))| {
                catch_unwind(AssertUnwindSafe(|| apply(&mut replayed, *kind, bytes))).is_err()
            };
            match log.find(panics).map(|(index, _)| index) {
                None => return Ok(replayed),
                Some(index) if skipped.len() == MAX_SKIPPED => records = index,
                Some(index) => drop(skipped.insert(index)),
            }
        }
    }

    fn at_checkpoint(journal: &Journal) -> io::Result<Self> {
        let mut bytes: Box<dyn Read> = match journal.read_checkpoint().ok_or(io::ErrorKind::NotFound)? {
            (PLAIN, bytes) => Box::new(bytes),
            (COMPRESSED, bytes) => Box::new(FrameDecoder::new(bytes)),
            _ => return Err(io::Error::new(io::ErrorKind::Unsupported, "a newer lockpane wrote it")),
        };
        let (recent_osc, line) = rmp_serde::from_read(&mut bytes).map_err(io::Error::other)?;
        Ok(Self { terminal: Terminal::read_checkpoint(bytes).map_err(io::Error::other)?, recent_osc, line })
    }

    fn apply(&mut self, kind: u8, bytes: &[u8]) {
        if kind == OUTPUT {
            self.terminal.feed(bytes);
        } else if let Ok(step) = rmp_serde::from_slice::<Step>(bytes) {
            step.apply(&mut self.terminal, &mut self.recent_osc, &mut self.line);
        }
        drop((self.terminal.take_replies(), self.terminal.take_events(), self.terminal.take_discarded()));
    }
}

impl Pane {
    pub(crate) fn take_output(&mut self, bytes: &[u8]) {
        self.record(OUTPUT, bytes, |pane| pane.terminal.feed(bytes));
    }

    pub(crate) fn take_step(&mut self, step: Step) {
        // A rewrap would have to be done again after a replay, and cleared history should not linger.
        if matches!(step, Step::Resize(_) | Step::ClearHistory) {
            self.recorder.tidy_soon();
        }
        let bytes = rmp_serde::to_vec_named(&step).expect("a step is plain data");
        self.record(STEP, &bytes, |pane| step.apply(&mut pane.terminal, &mut pane.recent_osc, &mut pane.line));
    }

    pub(crate) fn set_line(&mut self, line: TypedLine) {
        if line != self.line {
            self.take_step(Step::Line(line));
        }
    }

    pub(crate) fn forget_osc(&mut self) {
        if !self.recent_osc.is_empty() {
            self.take_step(Step::ForgetOsc);
        }
    }

    fn record(&mut self, kind: u8, bytes: &[u8], change: impl FnOnce(&mut Self)) {
        if let Some(journal) = &mut self.recorder.journal {
            journal.append(kind, bytes);
        }
        let panicked = catch_unwind(AssertUnwindSafe(|| change(self))).is_err();
        if panicked {
            self.rebuild_terminal();
        }
        free_discarded(&mut self.terminal);
        let Some(journal) = &self.recorder.journal else { return };
        if panicked || journal.is_overgrown() {
            // Tidying waits for the flood to end, since that will use the pages again. It also reports a failure.
            (self.recorder.tidy_at, self.recorder.is_trimming) = (Some(Instant::now() + TIDY_DELAY), false);
            if panicked {
                return self.checkpoint_at_once(PLAIN);
            } else if self.recorder.writing.is_none() {
                self.begin_checkpoint(PLAIN);
            }
            // Each record advances the checkpoint by a step, so that a flood of output cannot outrun it.
            self.recorder.continue_checkpoint();
        } else if journal.is_untidy() && self.recorder.writing.is_none() {
            self.recorder.tidy_soon();
        }
    }

    /// Does one short step. It gives an error for as long as the latest checkpoint is one that failed.
    pub(crate) fn do_upkeep(&mut self) -> io::Result<()> {
        if self.recorder.writing.is_some() {
            self.recorder.continue_checkpoint();
        } else if self.terminal.is_rewrapping() {
            let until = Instant::now() + REWRAP_STEP_TIME;
            self.terminal.continue_rewrap();
            while self.terminal.is_rewrapping() && Instant::now() < until {
                self.terminal.continue_rewrap();
            }
        } else if self.recorder.is_trimming {
            self.recorder.is_trimming = self.recorder.journal.as_mut().is_some_and(|journal| !journal.trim_part());
        } else if self.recorder.tidy_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.begin_checkpoint(format_at_rest(&self.terminal));
            self.recorder.continue_checkpoint();
            self.recorder.is_trimming = true;
        }
        free_discarded(&mut self.terminal);
        self.recorder.last_step = Instant::now();
        self.recorder.failure.clone().map_or(Ok(()), |why| Err(io::Error::other(why)))
    }

    /// Gives back the memory of a pane that has closed, and will get no more upkeep.
    pub(crate) fn end_journal(&mut self) {
        let Recorder { journal, writing, .. } = std::mem::take(&mut self.recorder);
        journal.into_iter().for_each(Journal::close);
        writing.into_iter().for_each(drop_on_another_thread);
        free_discarded(&mut self.terminal);
    }

    #[cold]
    fn rebuild_terminal(&mut self) {
        tracing::error!("the emulator of pane {} met a bug, and some output was dropped", self.id);
        let replayed = self.recorder.journal.as_ref().and_then(|journal| Replayed::of(journal, usize::MAX).ok());
        let mut terminal =
            replayed.map_or_else(|| Terminal::new(self.terminal.size(), Options::default()), |it| it.terminal);
        terminal.take_the_place_of(&self.terminal);
        self.terminal = terminal;
    }

    fn begin_checkpoint(&mut self, format: u8) {
        let Some(journal) = &mut self.recorder.journal else { return };
        journal.begin_checkpoint(format);
        let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
        self.recorder.writing = Some(CheckpointWriter {
            head: rmp_serde::to_vec_named(&(&self.recent_osc, &self.line)).expect("these are plain data"),
            snapshot: Some(self.terminal.snapshot()),
            encoder: (format == COMPRESSED).then(|| FrameEncoder::with_frame_info(frame, Vec::new())),
        });
    }

    /// This is for when the journal could not give the pane back without a new checkpoint.
    fn checkpoint_at_once(&mut self, format: u8) {
        self.begin_checkpoint(format);
        while self.recorder.writing.is_some() {
            self.recorder.continue_checkpoint();
        }
    }
}

impl Panes {
    /// Gives a pane a journal, in the first slot that is free. The first checkpoint is written at once, because a pane
    /// starts with history only when a session comes back from a reboot, before it takes any keys.
    pub(crate) fn begin_journal(&mut self, id: PaneId) {
        let journals = self.open.values().filter_map(|pane| pane.recorder.journal.as_ref());
        let (taken, memory) = (journals.map(Journal::slot).collect::<BTreeSet<u32>>(), &self.memory);
        let is_free = |slot: &u32| !taken.contains(slot) && !memory.is_being_freed(*slot);
        let slot = (FIRST_PANE_SLOT..).find(is_free).unwrap_or(FIRST_PANE_SLOT);
        if let Some(pane) = self.open.untracked().get_mut(&id).filter(|pane| !pane.launch.panel) {
            pane.recorder.journal.insert(memory.journal(slot)).wipe();
            pane.checkpoint_at_once(format_at_rest(&pane.terminal));
            self.run_upkeep(id);
            self.schedule(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keeper::Memory;

    #[test]
    fn output_on_which_the_emulator_panics_is_left_out_of_a_replay() {
        let cases = [("a ! b ! c", "abc"), ("a ! b ! c ! d ! e", "abcd")];
        for (records, expected) in cases {
            let mut journal = Memory::new(lockpane_system::os::memory_file(&std::env::temp_dir()).unwrap()).journal(0);
            let written = journal.checkpoint(PLAIN, |mut out| {
                rmp_serde::encode::write_named(&mut out, &([(); 0], TypedLine::default())).unwrap();
                Terminal::new(Size { cols: 9, rows: 1 }, Options::default()).write_checkpoint(&mut out).unwrap();
                Ok(())
            });
            written.unwrap();
            records.split(' ').for_each(|text| journal.append(OUTPUT, text.as_bytes()));
            let replayed = Replayed::skipping_panics(&journal, usize::MAX, |replayed, kind, bytes| {
                replayed.apply(kind, bytes);
                assert_ne!(bytes, b"!");
            });
            assert_eq!(replayed.unwrap().terminal.screen_text(), [expected]);
        }
    }
}
