//! Feeds a program's output to the emulator, and turns the result into replies, events and wake-ups for clients.
//!
//! Invariant: feeding a pane does a bounded amount of work and waits for nobody. Whatever can be merged is put off to
//! the pane's next tick.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::secrets;
use crate::outbox::Signal;
use crate::pane::journal::Step;
use crate::persist::restore::type_resume_if_due;
use crate::{EventKind, Notice, Pane, PaneId, Panes, Reports};
use lockpane_base::text::label;
use lockpane_term::{self as term, Appearance};

/// After a pause, screen changes within this time are one event.
const SCREEN_EVENT_DELAY: Duration = Duration::from_millis(40);

/// While screens keep changing, all their events go out together this often, so that a listener wakes once for all.
pub const SCREEN_EVENT_SPACING: Duration = Duration::from_millis(80);

/// A synchronized update that has not ended by then is shown anyway.
const LONGEST_UPDATE: Duration = Duration::from_millis(500);

/// A tick starts no more steps of upkeep once they have taken this long, however many panes need one.
const UPKEEP_PER_TICK: Duration = Duration::from_millis(1);

const END_OF_UPDATE: &[u8] = b"\x1b[?2026l";

/// Thousands of events are kept and queued, so a longer sequence is not passed on. Status reports are under 4 KiB.
const MAX_OSC_EVENT_BYTES: usize = 16 << 10;

/// A pane rings or notifies at most once in this time.
const ALERT_SPACING: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecentOsc {
    pub code: u32,
    pub payload: String,
    #[serde(with = "crate::persist::wall_clock")]
    pub at: Instant,
}

#[derive(Default)]
pub(crate) struct OutputWatch {
    /// The pane's entry in the session's queue.
    due: Option<Instant>,
    /// When the event for the latest change is due.
    announce_at: Option<Instant>,
    /// That event has been held back since this time, waiting for a frame to end.
    held_since: Option<Instant>,
    announced_revision: u64,
    title_changed: bool,
    /// When the open synchronized update began, and how many had ended before it.
    update: Option<(Instant, u64)>,
    frame_wanted: bool,
    /// Something has been typed since the last output.
    pub awaits_echo: bool,
    command_began: Option<Instant>,
    pub command_finished: Option<Instant>,
    pub taps: crate::pane::tap::Taps,
    last_bell: Option<Instant>,
    last_notification: Option<Instant>,
}

/// The latest time that was set for announcing changed screens.
#[derive(Default)]
pub(crate) struct ScreenEventClock(Option<Instant>);

impl ScreenEventClock {
    fn next(&mut self, now: Instant) -> Instant {
        *self.0.insert(match self.0 {
            Some(set) if now < set => set,
            Some(last) => (last + SCREEN_EVENT_SPACING).max(now + SCREEN_EVENT_DELAY),
            None => now + SCREEN_EVENT_DELAY,
        })
    }
}

impl Pane {
    /// An update that an earlier server saw begin must still time out.
    pub(crate) fn watch_open_update(&mut self) {
        self.output.update = self.terminal.synchronized().then(|| (Instant::now(), self.terminal.completed_updates()));
    }
}

impl Panes {
    /// See [`crate::Session::feed`].
    pub(crate) fn feed(&mut self, id: PaneId, bytes: &[u8]) -> usize {
        let Some(pane) = self.open.untracked().get_mut(&id) else { return bytes.len() };
        let frame_end = pane.output.frame_wanted.then(|| memchr::memmem::rfind(bytes, END_OF_UPDATE)).flatten();
        let taken = frame_end.map_or(bytes.len(), |start| start + END_OF_UPDATE.len());
        pane.output.taps.copy(pane.terminal.size(), &bytes[..taken]);
        pane.take_output(&bytes[..taken]);
        pane.flush_replies();

        let (watch, ended) = (&mut pane.output, pane.terminal.completed_updates());
        watch.awaits_echo = false;
        let needs_tick = watch.announce_at.is_none();
        watch.announce_at.get_or_insert_with(|| self.screen_event_clock.next(Instant::now()));
        if !pane.terminal.synchronized() {
            (watch.update, watch.frame_wanted) = (None, false);
        } else if watch.update.is_none_or(|(_, ended_before)| ended_before != ended) {
            watch.update = Some((Instant::now(), ended));
        }
        pane.job.has_activity = true;

        let events = pane.terminal.take_events();
        if events.iter().any(|event| matches!(event, term::Event::Osc { .. })) {
            // A new job's first output must not be attributed to the job before it.
            self.refresh_occupant(id);
        }
        for event in events {
            self.on_terminal_event(id, event);
        }
        if needs_tick {
            if self.config.recovery.save_history {
                self.unsaved.notify_one();
            }
            self.schedule(id);
        }
        taken
    }

    pub fn allow_block_queries(&mut self, id: PaneId, allowed: bool) {
        if let Some(pane) = self.open.untracked().get_mut(&id) {
            pane.terminal.allow_block_queries(allowed);
        }
    }

    /// A painter calls this when it finds the pane in the middle of a synchronized update; see
    /// [`crate::Session::feed`].
    pub fn want_frame(&mut self, id: PaneId) {
        if let Some(pane) = self.open.untracked().get_mut(&id) {
            pane.output.frame_wanted = true;
        }
    }

    pub(crate) fn clear_history(&mut self, id: PaneId) -> lockpane_base::error::Result<()> {
        self.edit(id)?.take_step(Step::ClearHistory);
        self.schedule(id);
        self.changed(id);
        Ok(())
    }

    /// What panes are told of the outer terminal's colours and cell size.
    pub(crate) fn set_appearance(&mut self, appearance: Appearance) {
        for pane in self.open.untracked().values_mut() {
            pane.terminal.set_appearance(appearance);
            pane.flush_replies();
        }
        self.appearance = appearance;
    }

    pub fn listen_for_osc(&mut self, codes: Vec<u32>) {
        if codes != self.osc_codes {
            self.open.untracked().values_mut().for_each(|pane| pane.terminal.listen_osc(&codes));
            self.osc_codes = codes;
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.due.first().map(|&(at, _)| at)
    }

    pub fn tick(&mut self, now: Instant) {
        let due: Vec<PaneId> = self.due.iter().take_while(|(at, _)| *at <= now).map(|&(_, id)| id).collect();
        let mut upkeep_took = Duration::ZERO;
        for id in due {
            self.refresh_occupant(id);
            if self.open[&id].job.next_scan().is_some_and(|at| at <= now) {
                self.scan_job(id, false);
            }
            self.announce_screen(id, now);
            Reports(self).pick(id);
            type_resume_if_due(self, id, now);
            let pane = &self.open[&id];
            if pane.recorder.upkeep_due(&pane.terminal).is_some_and(|at| at <= now) && upkeep_took < UPKEEP_PER_TICK {
                let began = Instant::now();
                self.run_upkeep(id);
                upkeep_took += began.elapsed();
            }
            self.schedule(id);
        }
    }

    pub(super) fn run_upkeep(&mut self, id: PaneId) {
        let Some(pane) = self.live(id) else { return };
        let (revision, failure) = (pane.terminal.revision(), pane.do_upkeep().err());
        if pane.terminal.revision() != revision {
            self.signals.push(Signal::Rewrapped(id));
        }
        let problem = failure.map(|error| format!("screens would not survive a crash: cannot copy them ({error})"));
        self.signals.push(Signal::JournalProblem(problem));
    }

    /// Files the pane under the next time at which something about it falls due.
    pub(crate) fn schedule(&mut self, id: PaneId) {
        let Some(pane) = self.open.untracked().get_mut(&id) else { return };
        let times = [
            pane.output.announce_at,
            pane.output.update.map(|(began, _)| began + LONGEST_UPDATE),
            pane.job.next_scan(),
            pane.recorder.upkeep_due(&pane.terminal),
            pane.pending_resume.as_ref().and_then(|comeback| comeback.type_by),
            pane.status.next_expiry(Instant::now()),
        ];
        let next = times.into_iter().flatten().min();
        if let Some(old) = std::mem::replace(&mut pane.output.due, next) {
            self.due.remove(&(old, id));
        }
        self.due.extend(next.map(|at| (at, id)));
    }

    fn announce_screen(&mut self, id: PaneId, now: Instant) {
        let Some(pane) = self.open.untracked().get_mut(&id) else { return };
        let overdue = pane.output.update.take_if(|(began, _)| *began + LONGEST_UPDATE <= now).is_some();
        if overdue {
            pane.take_step(Step::EndSynchronized);
        }
        let watch = &mut pane.output;
        if !overdue && watch.announce_at.is_none_or(|at| now < at) {
            return;
        } else if watch.update.is_some() && now < *watch.held_since.get_or_insert(now) + LONGEST_UPDATE {
            // Half a frame would mislead whoever reads it. The rest of the frame, or its timeout, brings another tick.
            watch.announce_at = None;
            return;
        }
        (watch.announce_at, watch.held_since) = (None, None);
        let retitled = std::mem::take(&mut watch.title_changed);
        let revision = pane.terminal.revision();
        if std::mem::replace(&mut watch.announced_revision, revision) != revision || retitled {
            self.emit(id, EventKind::ScreenChanged);
            Reports(self).note_drawing(id, now);
        }
        self.chrome_revision += u64::from(overdue);
        self.signals.extend(retitled.then_some(Signal::Retitled(id)));
    }

    fn on_terminal_event(&mut self, id: PaneId, event: term::Event) {
        let Some(pane) = self.open.untracked().get_mut(&id) else { return };
        let now = Instant::now();
        let is_time_for =
            |last: &mut Option<Instant>| last.is_none_or(|at| now >= at + ALERT_SPACING).then(|| *last = Some(now));
        match event {
            term::Event::TitleChanged => pane.output.title_changed = true,
            // A plugin's pane must not reach the clipboard or the desktop, or raise the events that a program can.
            _ if pane.panel_of().is_some() => {}
            term::Event::Bell => {
                if is_time_for(&mut pane.output.last_bell).is_some() {
                    self.mark_rung(id);
                    self.signals.push(Signal::Bell);
                }
            }
            term::Event::Notification { title, body } => {
                if is_time_for(&mut pane.output.last_notification).is_some() {
                    let parts = [pane.label(), title, body];
                    let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
                    self.mark_rung(id);
                    self.signals.push(Signal::Notice(Notice::about(id, &text)));
                }
            }
            term::Event::Clipboard { selection, base64 } => {
                self.signals.push(Signal::Clipboard { pane: id, selection, base64 })
            }
            term::Event::Osc { payload, .. } if payload.len() > MAX_OSC_EVENT_BYTES => {}
            term::Event::Osc { code, payload } => {
                pane.take_step(Step::Osc(RecentOsc { code, payload: payload.clone(), at: now }));
                self.emit(id, EventKind::Osc { code, payload });
            }
            term::Event::CommandStarted => {
                pane.output.command_began = Some(now);
                secrets::note_latest_commands(pane);
                self.emit(id, EventKind::CommandStarted);
            }
            term::Event::CommandFinished { exit_code } => {
                if pane.forget_typed_resume() {
                    self.open.mark(id);
                }
                let Some(pane) = self.open.untracked().get_mut(&id) else { return };
                pane.output.command_finished = Some(now);
                let took = pane.output.command_began.take().map(|began| (now - began).as_secs());
                let threshold = self.config.terminal.long_command_seconds;
                if let Some(seconds) = took.filter(|&seconds| threshold > 0 && seconds >= threshold) {
                    let command = pane.terminal.last_command().map(|block| block.command).unwrap_or_default();
                    let text = long_command_text(&command, exit_code, seconds);
                    self.signals.push(Signal::Notice(Notice::about(id, &text)));
                }
                self.emit(id, EventKind::CommandFinished { exit_code });
            }
            term::Event::Reset => {
                pane.forget_osc();
                self.emit(id, EventKind::PaneReset);
            }
            term::Event::CwdChanged => {
                self.note_reported_folder(id);
                self.note_folder(id);
            }
            term::Event::PromptStarted => {}
        }
    }

    fn mark_rung(&mut self, id: PaneId) {
        if self
            .open
            .untracked()
            .get_mut(&id)
            .is_some_and(|pane| !pane.has_focus && !std::mem::replace(&mut pane.rang, true))
        {
            self.changed(id);
        }
    }
}

fn long_command_text(command: &str, exit_code: Option<i32>, seconds: u64) -> String {
    let ending = match exit_code {
        Some(0) | None => "finished".to_owned(),
        Some(code) => format!("failed with status {code}"),
    };
    format!("`{}` {ending} after {}", label(command, 40), humantime::format_duration(Duration::from_secs(seconds)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_share_a_beat_and_none_waits_longer_than_the_spacing() {
        let (mut clock, start) = (ScreenEventClock::default(), Instant::now());
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let due = [0, 39, 40, 100, 190, 1000].map(|change| clock.next(at(change)));
        assert_eq!(due, [40, 40, 120, 120, 230, 1040].map(at));
    }
}
