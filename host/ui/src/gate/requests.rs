//! Which waiting request this client shows, and when a key may answer it.
//!
//! Invariant: an answer goes only to the request that is on this client's screen. A key counts only after the frame
//! that shows it has reached the terminal and input has then paused, and a yes only after every line has been sent.

use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};

use super::prompt;
use super::sheet::Sheet;
use crate::chrome::{Canvas, Scene, Target};
use crate::context::deed;
use crate::keys::Mode;
use crate::overlay::{Outcome, Overlay, Prompt, is_cancel};
use crate::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_services::{Answer, Choice, Waiting};
use lockpane_session::{Notice, PaneId};
use lockpane_system::config::Command;
use lockpane_term::input::{Button, Event, Key, KeyKind, MouseKind, Reply};

/// Longer than the gap between two keys of someone who is typing without looking.
const PAUSE: Duration = Duration::from_millis(400);

/// For a request that follows another. Longer than the delay before a held key repeats.
const PAUSE_AFTER_ANOTHER: Duration = Duration::from_millis(800);

#[derive(Default)]
pub struct Requests {
    /// Oldest first.
    pub(super) waiting: Vec<Waiting>,
    pub(super) shown: Option<Shown>,
    /// The queue has the keys. Otherwise what is shown is from the focused pane, which keeps them.
    pub(super) is_open: bool,
    /// The one that the person has turned to in the queue.
    chosen: Option<u64>,
    /// Those that the person has seen in the queue and left for later.
    put_off: Vec<u64>,
    last_input: Option<Instant>,
    /// When a request last left the screen.
    last_left: Option<Instant>,
}

pub(super) struct Shown {
    pub request: Waiting,
    pub choices: Vec<(Choice, String)>,
    pub sheet: Sheet,
    pub is_armed: bool,
    /// The lines of the sheet that are in view.
    pub first: usize,
    pub rows: usize,
    /// How many lines, from the top, have been sent to the terminal.
    seen: usize,
    sent: Option<Instant>,
    cols: u16,
}

impl Shown {
    /// Once this frame has been sent.
    pub fn is_read(&self) -> bool {
        self.seen.max(self.first + self.rows) >= self.sheet.lines.len()
    }

    /// Never past a line that has not been sent, however many keys arrive between two frames.
    fn scroll(&mut self, lines: isize) {
        self.first = self.first.saturating_add_signed(lines).min(self.seen);
    }
}

impl Requests {
    pub fn is_showing(&self) -> bool {
        self.shown.is_some()
    }

    /// Oldest first.
    pub fn waiting(&self) -> &[Waiting] {
        &self.waiting
    }

    /// The one that the open queue shows.
    pub fn opened(&self) -> Option<&Waiting> {
        self.shown.as_ref().filter(|_| self.is_open).map(|shown| &shown.request)
    }

    /// The pane's requests show again, though they were left for later.
    pub fn take_up(&mut self, pane: PaneId) {
        self.put_off.retain(|&id| !self.waiting.iter().any(|it| it.id == id && it.from_pane == Some(pane)));
    }

    pub fn hear(&mut self, event: &Event, now: Instant) {
        let counts = match event {
            Event::Key(key) => key.kind != KeyKind::Release && !key.is_modifier(),
            Event::Mouse(mouse) => matches!(mouse.kind, MouseKind::Press(_)),
            // The terminal's receipt: only now is the request known to be on its screen.
            Event::Reply(reply) => matches!(reply, Reply::DeviceAttributes(_)),
            Event::Paste(_) | Event::PasteRefused { .. } => true,
            Event::Focus(_) => false,
        };
        self.last_input = counts.then_some(now).or(self.last_input);
    }

    /// A frame has been made. Returns whether it is the first with this request.
    pub fn note_frame(&mut self, now: Instant) -> bool {
        let Some(shown) = &mut self.shown else { return false };
        shown.seen = shown.seen.max(shown.first + shown.rows);
        let is_first = shown.sent.is_none();
        shown.sent.get_or_insert(now);
        is_first
    }
}

impl Ui {
    /// Catches up with the gate's queue, before the chrome is drawn around `panes`.
    pub(crate) fn follow_requests(&mut self, cx: &mut Context, panes: Rect) {
        let peeked = self.overlay.as_ref().and_then(|overlay| overlay.peeked());
        let (waiting, focus) = (cx.look().0.waiting_requests(cx.look().1), peeked.or(cx.focus().ok()));
        let is_open = self.overlay.as_ref().is_some_and(|overlay| overlay.is_queue());
        let is_searching = focus.and_then(|pane| self.viewports.get(&pane)?.search_field()).is_some();
        let is_free = (self.overlay.is_none() || peeked.is_some()) && self.mode != Mode::Locked && !is_searching;
        let requests = &mut self.requests;
        requests.put_off.retain(|id| waiting.iter().any(|request| request.id == *id));
        let wanted = if is_open {
            waiting.iter().find(|request| Some(request.id) == requests.chosen).or(waiting.first())
        } else {
            let mut local = waiting.iter().filter(|it| is_free && it.from_pane.is_some() && it.from_pane == focus);
            local.find(|request| !requests.put_off.contains(&request.id))
        };
        if requests.shown.take_if(|shown| wanted.is_none_or(|wanted| !wanted.is_same(&shown.request))).is_some() {
            requests.last_left = Some(cx.now);
        }
        let (cols, wanted) = (self.size.cols, wanted.cloned());
        if let Some(request) = wanted.filter(|_| requests.shown.as_ref().is_none_or(|shown| shown.cols != cols)) {
            let before = requests.shown.take();
            requests.shown = cx.look().0.approval(cx.look().1, request.id).ok().map(|approval| Shown {
                sheet: Sheet::new(&approval, cx.session(), &self.theme, prompt::text_cols(cols)),
                choices: approval.choices,
                is_armed: before.as_ref().is_some_and(|before| before.is_armed),
                sent: before.and_then(|before| before.sent),
                request,
                first: 0,
                rows: 0,
                seen: 0,
                cols,
            });
        }
        if let Some(shown) = &mut requests.shown {
            if is_open && !requests.is_open {
                // The choices are new on the screen, and one may be under the second half of a double click.
                (shown.is_armed, shown.sent) = (false, None);
            }
            let room = prompt::room(shown, is_open, Rect { width: cols, ..panes });
            shown.rows = room.min(shown.sheet.lines.len());
            shown.first = shown.first.min(shown.sheet.lines.len() - shown.rows);
        }
        (requests.is_open, requests.chosen) = (is_open, requests.shown.as_ref().map(|shown| shown.request.id));

        let known = std::mem::replace(&mut requests.waiting, waiting);
        let is_news = |new: &&Waiting| Some(new.id) != requests.chosen && known.iter().all(|old| old.id != new.id);
        if let Some(Waiting { who, action, from_pane, .. }) =
            requests.waiting.iter().rfind(is_news).filter(|_| !is_open)
        {
            let notice =
                Notice { pane: *from_pane, ..Notice::new(&format!("{who} {}", lockpane_services::asks_for(action))) };
            self.announce(cx, notice);
        }
    }

    /// When the request on the screen will take an answer, if nothing is typed before then.
    pub(crate) fn arming_time(&self) -> Option<Instant> {
        let Requests { shown, last_input, last_left, .. } = &self.requests;
        let sent = shown.as_ref().filter(|shown| !shown.is_armed)?.sent?;
        // A prefix that is already down was pressed for something else.
        if matches!(self.mode, Mode::Prefix { .. }) || self.outer.is_behind() {
            return None;
        }
        let follows_another = last_left.is_some_and(|left| sent < left + PAUSE_AFTER_ANOTHER);
        Some(last_input.unwrap_or(sent).max(sent) + if follows_another { PAUSE_AFTER_ANOTHER } else { PAUSE })
    }

    pub(crate) fn tick_requests(&mut self, now: Instant) {
        if self.arming_time().is_some_and(|time| time <= now) {
            self.requests.shown.iter_mut().for_each(|shown| shown.is_armed = true);
            self.redraw();
        }
    }

    pub(crate) fn open_queue(&mut self) {
        self.show(Queue);
    }

    pub(crate) fn open_queue_at(&mut self, id: u64) {
        self.requests.chosen = Some(id);
        self.open_queue();
    }

    /// The `approve` and `deny` keys. With no request on the screen they only open the queue.
    pub(crate) fn answer_by_key(&mut self, cx: &mut Context, command: Command) -> Result<()> {
        if self.requests.is_open {
            self.open_queue();
        }
        match &self.requests.shown {
            Some(_) if command == Command::Deny => self.say_no(cx),
            Some(shown) if shown.is_read() || self.requests.is_open => self.say_yes(cx, Choice::Once),
            _ => {
                self.open_queue();
                Ok(())
            }
        }
    }

    pub(super) fn say_yes(&mut self, cx: &mut Context, choice: Choice) -> Result<()> {
        let Some(shown) = self.answerable(cx)? else { return Ok(()) };
        if let Some(why) = shown.sheet.shortfall {
            return Err(Error::limit(format!("{why}; see `lockpane approvals`")));
        }
        if shown.seen < shown.sheet.lines.len() {
            return Err(Error::invalid("scroll to the end first"));
        }
        let (request, was_open) = (shown.request.clone(), self.requests.is_open);
        self.answer(cx, &request, Answer::Yes(choice), was_open)
    }

    pub(super) fn say_no(&mut self, cx: &mut Context) -> Result<()> {
        let Some(shown) = self.answerable(cx)? else { return Ok(()) };
        let (request, was_open) = (shown.request.clone(), self.requests.is_open);
        self.show(Prompt::new("Say no, with a reason if you like", "", move |reason| {
            let request = request.clone();
            deed(move |ui, cx| ui.answer(cx, &request, Answer::No(Some(reason.clone())), was_open))
        }));
        Ok(())
    }

    /// `None` if it is too soon, which the status line is already saying.
    fn answerable(&self, cx: &mut Context) -> Result<Option<&Shown>> {
        cx.check_writable()?;
        Ok(self.requests.shown.as_ref().filter(|shown| shown.is_armed))
    }

    fn answer(&mut self, cx: &mut Context, request: &Waiting, answer: Answer, was_open: bool) -> Result<()> {
        let (gate, person) = cx.authority()?;
        let waiting = gate.waiting_requests(person);
        if !waiting.iter().any(|other| other.is_same(request)) {
            return Err(Error::not_found(format!("request {} has ended or changed", request.id)));
        }
        let word = if matches!(answer, Answer::Yes(_)) { "Approved" } else { "Denied" };
        gate.answer(person, request.id, answer)?;
        (self.requests.shown, self.requests.last_left, self.overlay) = (None, Some(cx.now), None);
        self.requests.is_open = was_open && waiting.len() > 1;
        self.alerts.toasts.retain(|(notice, _)| notice.pane.is_none() || notice.pane != request.from_pane);
        if self.requests.is_open {
            self.open_queue();
        }
        self.say(cx.now, &format!("{word} request {}", request.id));
        Ok(())
    }

    fn queue_key(&mut self, cx: &mut Context, key: &Key) -> Result<()> {
        let Some(shown) = &mut self.requests.shown else {
            if is_cancel(key) || self.requests.is_open && self.requests.waiting.is_empty() {
                self.overlay = None;
            }
            return Ok(());
        };
        let page = shown.rows as isize;
        match key.chord().to_string().as_str() {
            name if is_cancel(key) || name == "q" => self.close_queue(),
            "Down" | "j" => shown.scroll(1),
            "Up" | "k" => shown.scroll(-1),
            "Space" | "PageDown" => shown.scroll(page),
            "b" | "PageUp" => shown.scroll(-page),
            "Tab" | "Right" => self.turn_queue(true),
            "BTab" | "Left" => self.turn_queue(false),
            _ if key.kind == KeyKind::Repeat => {}
            "y" => self.say_yes(cx, Choice::Once)?,
            "p" => self.say_yes(cx, Choice::Pane)?,
            "a" => self.say_yes(cx, Choice::Always)?,
            "n" => self.say_no(cx)?,
            _ => {}
        }
        Ok(())
    }

    fn turn_queue(&mut self, forward: bool) {
        let Requests { waiting, chosen, shown, .. } = &mut self.requests;
        if let Some(index) = waiting.iter().position(|it| Some(it.id) == *chosen).filter(|_| waiting.len() > 1) {
            let step = if forward { 1 } else { waiting.len() - 1 };
            (*chosen, *shown) = (Some(waiting[(index + step) % waiting.len()].id), None);
        }
    }

    fn close_queue(&mut self) {
        let requests = &mut self.requests;
        requests.put_off = requests.waiting.iter().map(|request| request.id).collect();
        (requests.shown, requests.is_open, self.overlay) = (None, false, None);
    }

    fn queue_mouse(&mut self, cx: &mut Context, kind: MouseKind, at: Position) -> Result<()> {
        match (kind, self.drawn.target_at(at).cloned(), &mut self.requests.shown) {
            (MouseKind::WheelDown, _, Some(shown)) => shown.scroll(3),
            (MouseKind::WheelUp, _, Some(shown)) => shown.scroll(-3),
            (MouseKind::Press(Button::Left), Some(Target::Button(deed)), _) => deed(self, cx)?,
            (MouseKind::Press(_), Some(Target::Pane(_)), _) => self.close_queue(),
            _ => {}
        }
        Ok(())
    }
}

/// Takes the keys and the mouse for the queue. The prompt itself is drawn with the status line, over everything.
struct Queue;

impl Overlay for Queue {
    fn draw(&mut self, _: &Scene, _: &mut Canvas) {}

    fn key(&mut self, key: &Key) -> Outcome {
        let key = key.clone();
        Outcome::StayAnd(deed(move |ui, cx| ui.queue_key(cx, &key)))
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        Outcome::StayAnd(deed(move |ui, cx| ui.queue_mouse(cx, kind, at)))
    }

    fn is_queue(&self) -> bool {
        true
    }
}
