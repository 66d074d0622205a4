//! Which waiting request this client shows, and when a key may answer it.
//!
//! Invariant: an answer goes only to the request that is on this client's screen. A key counts only after the frame
//! that shows it has reached the terminal and input has then paused, and a yes only after every line has been sent.

mod prompt;
mod sheet;

use std::time::{Duration, Instant};

use ratatui::layout::{Position, Rect};

pub use prompt::{draw_in_sidebar, draw_over_status};
pub use sheet::spell_out;

use self::sheet::Sheet;
use crate::Context;
use crate::actions::handler;
use crate::alerts::Alerts;
use crate::chrome::{Canvas, Scene, Target};
use crate::copy::Viewports;
use crate::display::Theme;
use crate::overlay::{Outcome, Overlay, OverlaySlot, Prompt, is_cancel};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::wording;
use lockpane_services::{Answer, Choice, Waiting};
use lockpane_session::{Notice, PaneId};
use lockpane_system::config::Command;
use lockpane_term::input::{Button, Event, Key, KeyKind, MouseKind, Reply};

/// Input must pause this long before an answer counts. Someone who types without looking leaves shorter gaps.
const PAUSE: Duration = Duration::from_millis(400);

/// This is the pause for a request that follows another. It is longer than the delay before a held key repeats.
const PAUSE_AFTER_ANOTHER: Duration = Duration::from_millis(800);

#[derive(Default)]
pub struct Requests {
    /// The oldest request comes first.
    waiting: Vec<Waiting>,
    shown: Option<Shown>,
    /// While the queue is open it gets the keys. Otherwise the request that is shown is from the focused pane, which
    /// keeps them.
    is_open: bool,
    /// The request that the person has turned to in the queue.
    chosen: Option<u64>,
    /// The requests that the person has seen in the queue and left for later.
    put_off: Vec<u64>,
    last_input: Option<Instant>,
    /// When a request last left the screen.
    last_left: Option<Instant>,
}

struct Shown {
    request: Waiting,
    choices: Vec<(Choice, String)>,
    sheet: Sheet,
    is_armed: bool,
    /// The lines of the sheet that are in view.
    first: usize,
    rows: usize,
    /// How many lines, from the top, have been sent to the terminal.
    seen: usize,
    sent: Option<Instant>,
    cols: u16,
}

impl Shown {
    /// Whether every line will have been sent, once the frame that is being drawn has.
    fn is_read(&self) -> bool {
        self.seen.max(self.first + self.rows) >= self.sheet.lines.len()
    }

    /// Scrolling never passes a line that has not been sent, however many keys arrive between two frames.
    fn scroll(&mut self, lines: isize) {
        self.first = self.first.saturating_add_signed(lines).min(self.seen);
    }
}

impl Requests {
    pub fn is_showing(&self) -> bool {
        self.shown.is_some()
    }

    /// The oldest request comes first.
    pub fn waiting(&self) -> &[Waiting] {
        &self.waiting
    }

    /// The request that the queue shows, if it is open.
    pub fn opened(&self) -> Option<&Waiting> {
        self.shown.as_ref().filter(|_| self.is_open).map(|shown| &shown.request)
    }

    /// Shows the pane's requests again, even those that were left for later.
    pub fn take_up(&mut self, pane: PaneId) {
        self.put_off.retain(|&id| !self.waiting.iter().any(|it| it.id == id && it.from_pane == Some(pane)));
    }

    pub fn note_input(&mut self, event: &Event, now: Instant) {
        let counts = match event {
            Event::Key(key) => key.kind != KeyKind::Release && !key.is_modifier(),
            Event::Mouse(mouse) => matches!(mouse.kind, MouseKind::Press(_)),
            // This reply is the terminal's receipt. Only now is the request known to be on its screen.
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

    /// Catches up with the gate's queue before the chrome is drawn. `area` holds the panes and the sidebar.
    /// Returns a notice if a request has arrived that is not being shown.
    pub fn follow(
        &mut self,
        cx: &mut Context,
        overlay: &OverlaySlot,
        viewports: &Viewports,
        is_locked: bool,
        theme: &Theme,
        area: Rect,
    ) -> Option<Notice> {
        let (peeked, is_open) = (overlay.peeked(), overlay.is_queue());
        let (waiting, focus) = (cx.waiting_requests(), peeked.or(cx.focus().ok()));
        let is_searching = focus.and_then(|pane| viewports.get(pane)?.search_field()).is_some();
        let is_free = (!overlay.is_open() || peeked.is_some()) && !is_locked && !is_searching;
        self.put_off.retain(|id| waiting.iter().any(|request| request.id == *id));
        let wanted = if is_open {
            waiting.iter().find(|request| Some(request.id) == self.chosen).or(waiting.first())
        } else {
            let mut local = waiting.iter().filter(|it| is_free && it.from_pane.is_some() && it.from_pane == focus);
            local.find(|request| !self.put_off.contains(&request.id))
        };
        if self.shown.take_if(|shown| wanted.is_none_or(|wanted| !wanted.is_same(&shown.request))).is_some() {
            self.last_left = Some(cx.now);
        }
        let (cols, wanted) = (area.width, wanted.cloned());
        if let Some(request) = wanted.filter(|_| self.shown.as_ref().is_none_or(|shown| shown.cols != cols)) {
            let before = self.shown.take();
            self.shown = cx.approval(request.id).ok().map(|approval| Shown {
                sheet: Sheet::new(&approval, cx.session(), theme, prompt::text_cols(cols)),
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
        if let Some(shown) = &mut self.shown {
            if is_open && !self.is_open {
                // The choices are new on the screen, and one may be under the second half of a double click.
                (shown.is_armed, shown.sent) = (false, None);
            }
            let room = prompt::room(shown, is_open, area);
            shown.rows = room.min(shown.sheet.lines.len());
            shown.first = shown.first.min(shown.sheet.lines.len() - shown.rows);
        }
        (self.is_open, self.chosen) = (is_open, self.shown.as_ref().map(|shown| shown.request.id));

        let known = std::mem::replace(&mut self.waiting, waiting);
        let is_news = |new: &&Waiting| Some(new.id) != self.chosen && known.iter().all(|old| old.id != new.id);
        let Waiting { who, action, from_pane, .. } = self.waiting.iter().rfind(is_news).filter(|_| !is_open)?;
        Some(Notice { pane: *from_pane, ..Notice::new(&wording::request(who, action, None)) })
    }

    /// When the request on the screen will take an answer, if nothing is typed before then.
    pub fn arming_time(&self) -> Option<Instant> {
        let Self { shown, last_input, last_left, .. } = self;
        let sent = shown.as_ref().filter(|shown| !shown.is_armed)?.sent?;
        let follows_another = last_left.is_some_and(|left| sent < left + PAUSE_AFTER_ANOTHER);
        Some(last_input.unwrap_or(sent).max(sent) + if follows_another { PAUSE_AFTER_ANOTHER } else { PAUSE })
    }

    /// Lets the request on the screen take an answer.
    pub fn arm(&mut self) {
        self.shown.iter_mut().for_each(|shown| shown.is_armed = true);
    }

    pub fn open_queue(overlay: &mut OverlaySlot) {
        overlay.show(Queue);
    }

    pub fn open_queue_at(&mut self, overlay: &mut OverlaySlot, id: u64) {
        self.chosen = Some(id);
        overlay.show(Queue);
    }

    /// Handles the `approve` and `deny` keys. With no request on the screen they only open the queue.
    pub fn answer_by_key(
        &mut self,
        cx: &mut Context,
        overlay: &mut OverlaySlot,
        alerts: &mut Alerts,
        command: Command,
    ) -> Result<()> {
        if self.is_open {
            overlay.show(Queue);
        }
        match &self.shown {
            Some(_) if command == Command::Deny => self.say_no(cx, overlay),
            Some(shown) if shown.is_read() || self.is_open => self.say_yes(cx, overlay, alerts, Choice::Once),
            _ => {
                overlay.show(Queue);
                Ok(())
            }
        }
    }

    fn say_yes(
        &mut self,
        cx: &mut Context,
        overlay: &mut OverlaySlot,
        alerts: &mut Alerts,
        choice: Choice,
    ) -> Result<()> {
        let Some(shown) = self.answerable(cx)? else { return Ok(()) };
        if let Some(why) = shown.sheet.shortfall {
            return Err(Error::limit(format!("{why}; see `lockpane approvals`")));
        }
        if shown.seen < shown.sheet.lines.len() {
            return Err(Error::invalid("scroll to the end first"));
        }
        let (request, was_open) = (shown.request.clone(), self.is_open);
        self.answer(cx, overlay, alerts, &request, Answer::Yes(choice), was_open)
    }

    fn say_no(&self, cx: &mut Context, overlay: &mut OverlaySlot) -> Result<()> {
        let Some(shown) = self.answerable(cx)? else { return Ok(()) };
        let (request, was_open) = (shown.request.clone(), self.is_open);
        overlay.show(Prompt::new("Say no, with a reason if you like", "", move |reason| {
            let request = request.clone();
            handler(move |ui, cx| {
                let no = Answer::No(Some(reason.clone()));
                ui.requests.answer(cx, &mut ui.overlay, &mut ui.alerts, &request, no, was_open)
            })
        }));
        Ok(())
    }

    /// Returns `None` if it is too soon to answer, which the status line is already saying.
    fn answerable(&self, cx: &mut Context) -> Result<Option<&Shown>> {
        cx.check_writable()?;
        Ok(self.shown.as_ref().filter(|shown| shown.is_armed))
    }

    fn answer(
        &mut self,
        cx: &mut Context,
        overlay: &mut OverlaySlot,
        alerts: &mut Alerts,
        request: &Waiting,
        answer: Answer,
        was_open: bool,
    ) -> Result<()> {
        let waiting = cx.waiting_requests();
        if !waiting.iter().any(|other| other.is_same(request)) {
            return Err(Error::not_found(format!("request {} has ended or changed", request.id)));
        }
        let word = if matches!(answer, Answer::Yes(_)) { "Approved" } else { "Denied" };
        cx.answer(request.id, answer)?;
        (self.shown, self.last_left, self.is_open) = (None, Some(cx.now), was_open && waiting.len() > 1);
        if self.is_open {
            overlay.show(Queue)
        } else {
            overlay.close()
        }
        if let Some(pane) = request.from_pane {
            alerts.dismiss_toasts_about(pane);
        }
        alerts.flash(cx.now, &format!("{word} request {}", request.id), false);
        Ok(())
    }

    fn queue_key(&mut self, cx: &mut Context, overlay: &mut OverlaySlot, alerts: &mut Alerts, key: &Key) -> Result<()> {
        let Some(shown) = &mut self.shown else {
            if is_cancel(key) || self.is_open && self.waiting.is_empty() {
                overlay.close();
            }
            return Ok(());
        };
        let page = shown.rows as isize;
        match key.chord().to_string().as_str() {
            name if is_cancel(key) || name == "q" => self.close_queue(overlay),
            "Down" | "j" => shown.scroll(1),
            "Up" | "k" => shown.scroll(-1),
            "Space" | "PageDown" => shown.scroll(page),
            "b" | "PageUp" => shown.scroll(-page),
            "Tab" | "Right" => self.turn_queue(true),
            "BTab" | "Left" => self.turn_queue(false),
            _ if key.kind == KeyKind::Repeat => {}
            "y" => self.say_yes(cx, overlay, alerts, Choice::Once)?,
            "p" if shown.choices.iter().any(|(choice, _)| *choice == Choice::Project) => {
                self.say_yes(cx, overlay, alerts, Choice::Project)?;
            }
            "p" => self.say_yes(cx, overlay, alerts, Choice::Pane)?,
            "a" => self.say_yes(cx, overlay, alerts, Choice::Always)?,
            "r" => self.say_yes(cx, overlay, alerts, Choice::Rule)?,
            "n" => self.say_no(cx, overlay)?,
            _ => {}
        }
        Ok(())
    }

    fn turn_queue(&mut self, forward: bool) {
        let Self { waiting, chosen, shown, .. } = self;
        if let Some(index) = waiting.iter().position(|it| Some(it.id) == *chosen).filter(|_| waiting.len() > 1) {
            let step = if forward { 1 } else { waiting.len() - 1 };
            (*chosen, *shown) = (Some(waiting[(index + step) % waiting.len()].id), None);
        }
    }

    fn close_queue(&mut self, overlay: &mut OverlaySlot) {
        self.put_off = self.waiting.iter().map(|request| request.id).collect();
        (self.shown, self.is_open) = (None, false);
        overlay.close();
    }
}

/// Takes the keys and the mouse for the queue. The prompt itself is drawn with the status line, over everything.
struct Queue;

impl Overlay for Queue {
    fn draw(&mut self, _: &Scene, _: &mut Canvas) {}

    fn key(&mut self, key: &Key) -> Outcome {
        let key = key.clone();
        Outcome::StayAnd(handler(move |ui, cx| ui.requests.queue_key(cx, &mut ui.overlay, &mut ui.alerts, &key)))
    }

    fn mouse(&mut self, kind: MouseKind, at: Position) -> Outcome {
        Outcome::StayAnd(handler(move |ui, cx| {
            match (kind, ui.display.drawn().target_at(at).cloned(), &mut ui.requests.shown) {
                (MouseKind::WheelDown, _, Some(shown)) => shown.scroll(3),
                (MouseKind::WheelUp, _, Some(shown)) => shown.scroll(-3),
                (MouseKind::Press(Button::Left), Some(Target::Button(handler)), _) => handler(ui, cx)?,
                (MouseKind::Press(_), Some(Target::Pane(_)), _) => ui.requests.close_queue(&mut ui.overlay),
                _ => {}
            }
            Ok(())
        }))
    }

    fn is_queue(&self) -> bool {
        true
    }
}
