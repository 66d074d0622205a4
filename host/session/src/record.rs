//! Each pane's journal: a checkpoint of its emulator, and everything that has been done to it since.
//!
//! Invariant: a change is in the journal before it is made, so replaying gives the same pane. A change on which the
//! emulator panics is left out, and the pane carries on from before it.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::{Deserialize, Serialize};

use super::{Pane, PaneId, RecentOsc, Session, TypedLine};
use crate::keeper::Journal;
use lockpane_term::{Options, Size, Terminal};

/// Holds the last good text of each config file. The slots before it are the gate's.
pub const LAST_GOOD_SLOT: u32 = 7;
pub const FIRST_PANE_SLOT: u32 = 8;

/// The formats of a checkpoint. The second is the first in an LZ4 frame.
const PLAIN: u8 = 1;
const COMPRESSED: u8 = 2;

/// The lines of history for which a checkpoint at rest is compressed. Fewer save little; more would hold up typing.
const WORTH_COMPRESSING: Range<u64> = 100..32_000;

const OUTPUT: u8 = 0;
const STEP: u8 = 1;

/// How soon after a log has grown it is folded into a checkpoint, and its pages given back.
const TIDY_DELAY: Duration = Duration::from_secs(1);

/// Each record that panics costs a replay. Past this many, the rest of the log is given up.
const MAX_SKIPPED: usize = 3;

/// Enough for a plugin that starts late to rebuild what a program has declared.
const MAX_RECENT_OSC: usize = 32;

/// A change other than output. Later versions must read these, so add cases and rename none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Step {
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

#[derive(Default)]
pub(super) struct Recorder {
    /// A plugin's pane has none, since it ends with the plugin's instance.
    pub journal: Option<Journal>,
    pub tidy_at: Option<Instant>,
}

/// What a journal gives back.
pub(super) struct Replayed {
    pub terminal: Terminal,
    pub recent_osc: VecDeque<RecentOsc>,
    pub line: TypedLine,
}

impl Replayed {
    /// Replies and events are dropped: the program and the listeners have had them.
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
        drop((self.terminal.take_replies(), self.terminal.take_events()));
    }
}

impl Pane {
    pub(super) fn take_output(&mut self, bytes: &[u8]) {
        self.record(OUTPUT, bytes, |pane| pane.terminal.feed(bytes));
    }

    pub(super) fn take_step(&mut self, step: Step) {
        // A rewrap is slow to replay, and cleared history should not linger.
        if matches!(step, Step::Resize(_) | Step::ClearHistory) {
            self.recorder.tidy_at.get_or_insert_with(|| Instant::now() + TIDY_DELAY);
        }
        let bytes = rmp_serde::to_vec_named(&step).expect("a step is plain data");
        self.record(STEP, &bytes, |pane| step.apply(&mut pane.terminal, &mut pane.recent_osc, &mut pane.line));
    }

    pub(super) fn set_line(&mut self, line: TypedLine) {
        if line != self.line {
            self.take_step(Step::Line(line));
        }
    }

    pub(super) fn forget_osc(&mut self) {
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
        let Some(journal) = &self.recorder.journal else { return };
        if journal.is_untidy() {
            self.recorder.tidy_at.get_or_insert_with(|| Instant::now() + TIDY_DELAY);
        }
        if panicked || journal.is_overgrown() {
            // Tidying waits for the flood to end, since that will use the pages again. It also reports a failure.
            self.recorder.tidy_at = Some(Instant::now() + TIDY_DELAY);
            let _ = self.checkpoint(PLAIN);
        }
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

    fn checkpoint(&mut self, format: u8) -> io::Result<()> {
        let Some(journal) = &mut self.recorder.journal else { return Ok(()) };
        let write = |mut out: &mut dyn Write| {
            rmp_serde::encode::write_named(&mut out, &(&self.recent_osc, &self.line))
                .and_then(|()| self.terminal.write_checkpoint(&mut out))
                .map_err(io::Error::other)
        };
        journal.checkpoint(format, |out| match format {
            COMPRESSED => {
                let mut frame = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), out);
                write(&mut frame).and_then(|()| Ok(frame.try_finish()?))
            }
            _ => write(out),
        })
    }
}

impl Session {
    /// Gives a pane a journal, in the first slot that is free.
    pub(super) fn begin_journal(&mut self, id: PaneId) {
        let journals = self.panes.values().filter_map(|pane| pane.recorder.journal.as_ref());
        let taken: BTreeSet<u32> = journals.map(Journal::slot).collect();
        let slot = (FIRST_PANE_SLOT..).find(|slot| !taken.contains(slot)).unwrap_or(FIRST_PANE_SLOT);
        if let Some(pane) = self.panes.get_mut(&id).filter(|pane| !pane.launch.panel) {
            pane.recorder.journal.insert(self.keeper.memory.journal(slot)).wipe();
            self.tidy_journal(id);
        }
    }

    pub(super) fn tidy_journal(&mut self, id: PaneId) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        pane.recorder.tidy_at = None;
        let history = pane.terminal.screen_top().0 - pane.terminal.first_line().0;
        let failure = pane.checkpoint(if WORTH_COMPRESSING.contains(&history) { COMPRESSED } else { PLAIN }).err();
        pane.recorder.journal.iter().for_each(Journal::trim);
        let problem = failure.map(|error| format!("screens would not survive a crash: cannot copy them ({error})"));
        self.set_problem("journal", problem.as_deref());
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
