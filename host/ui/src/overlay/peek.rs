//! The foot of one agent's screen, shown over the panes, with the keys going to that agent.
//!
//! Invariant: keys go only to the agent that is on the screen. The peek never turns to another by itself.

use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Outcome, Overlay};
use crate::Context;
use crate::actions::handler;
use crate::alerts::attention::{self, Waiter};
use crate::chrome::{Canvas, Scene, age, agents_by_urgency, glyph, place_of, row};
use crate::paint::chrome_style;
use lockpane_base::error::{Error, Result};
use lockpane_session::{Input, PaneId};
use lockpane_term::input::Key;
use lockpane_term::{Attributes, Line, Terminal};

/// This many rows hold any agent's dialog, and leave some of the person's own pane in view.
const MAX_ROWS: u16 = 20;

/// One row holds the heading, and one lists the keys.
const FRAME_ROWS: u16 = 2;

pub struct Peek {
    /// Each agent's pane and occupant number, in order of urgency at the time when the peek opened.
    agents: Vec<(PaneId, u64)>,
    chosen: usize,
}

impl Peek {
    /// Starts at the head of the attention queue. The focused pane is in view already, so it comes last.
    pub fn open(cx: &mut Context, focus: PaneId) -> Result<Self> {
        let requests = cx.waiting_requests();
        let queue = attention::queue(cx.session(), &requests);
        let by_urgency = agents_by_urgency(cx.session()).into_iter();
        let mut agents: Vec<_> = by_urgency.map(|(pane, _)| (pane.id, pane.job().occupant)).collect();
        let place = |pane| queue.iter().position(|&waiter| waiter == Waiter::Pane(pane)).unwrap_or(queue.len());
        agents.sort_by_key(|&(pane, _)| (pane == focus, place(pane)));
        if agents.is_empty() {
            return Err(Error::not_found("there is no agent to peek at; start one in any pane"));
        }
        Ok(Self { agents, chosen: 0 })
    }

    fn send(&self, input: Input) -> Outcome {
        let (pane, occupant) = self.agents[self.chosen];
        Outcome::StayAnd(handler(move |ui, cx| {
            if cx.begin_edit()?.view(ui.view).is_none_or(|view| view.peeked != Some(pane)) {
                return Err(Error::failed("that came before the agent was on the screen, and was not sent"));
            }
            if !cx.is_held_by(pane, occupant) {
                return Err(Error::failed("that agent has ended; Tab turns to the next, and Esc closes"));
            }
            cx.type_in_pane(pane, std::slice::from_ref(&input))
        }))
    }
}

impl Overlay for Peek {
    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas) {
        let (theme, body, (id, occupant)) = (scene.theme, scene.body, self.agents[self.chosen]);
        // A request stands on the status line, and can take the lower half.
        let room = if scene.ui.requests.is_showing() { body.height / 2 } else { body.height };
        let area = Rect { height: room.min(MAX_ROWS + FRAME_ROWS), ..body };
        let (heading, keys) = (row(area, 0), row(area, usize::from(area.height.saturating_sub(1))));
        canvas.fill(area, Style::new());
        canvas.fill(heading, theme.surface);
        canvas.fill(keys, theme.surface);

        let pane = scene.session.pane(id).ok().filter(|pane| pane.job().occupant == occupant);
        let agent = pane.and_then(|pane| pane.status.agent());
        let mut line = heading.inner(Margin::new(1, 0));
        canvas
            .take_right(&mut line, Span::styled(format!(" {} of {}", self.chosen + 1, self.agents.len()), theme.muted));
        canvas.take_left(&mut line, Span::styled("Peek  ", theme.accent.bold()));
        let about = pane.zip(agent).map(|(pane, agent)| {
            let state = format!("{} {} {}", glyph(agent.state), agent.state, age(agent.since, scene.clock).0);
            vec![
                Span::styled(pane.label(), Style::new().bold()),
                Span::styled(format!("  {}  ", place_of(scene.session, pane)), theme.muted),
                Span::styled(state, theme.of_state(agent.state)),
            ]
        });
        canvas.text(line, about.unwrap_or_else(|| vec![Span::styled("This agent has ended", theme.muted)]));
        if let Some(pane) = pane {
            draw_foot(canvas, &pane.terminal, area.inner(Margin::new(0, 1)));
        }

        let doing = agent.map(|agent| if agent.state.is_blocked() { "Your keys answer it" } else { "Type to reply" });
        let mut line = keys.inner(Margin::new(1, 0));
        for (key, what) in [("Esc", "close"), ("C-o", "go there"), ("Tab", "next")] {
            canvas.take_right(&mut line, vec![Span::styled(format!("  {key} "), theme.accent), what.into()]);
        }
        canvas.text(line, doing.filter(|_| !scene.ui.read_only).unwrap_or_default());
    }

    fn key(&mut self, key: &Key) -> Outcome {
        let (pane, count) = (self.agents[self.chosen].0, self.agents.len());
        match key.chord().to_string().as_str() {
            "Escape" | "C-c" | "C-g" => return Outcome::Close,
            "C-o" => return Outcome::Do(handler(move |ui, cx| ui.attend_to(cx, Waiter::Pane(pane)))),
            "Tab" => self.chosen = (self.chosen + 1) % count,
            "BTab" => self.chosen = (self.chosen + count - 1) % count,
            _ => return self.send(Input::Key(key.clone())),
        }
        Outcome::Stay
    }

    fn paste(&mut self, text: &str) -> Outcome {
        self.send(Input::Paste(text.into()))
    }

    fn peeked(&self) -> Option<PaneId> {
        Some(self.agents[self.chosen].0)
    }
}

/// The screen's last rows. Runs of blank rows are closed up, since agents leave a gap above their input box.
fn draw_foot(canvas: &mut Canvas, terminal: &Terminal, area: Rect) {
    let (top, cursor, texts) = (terminal.screen_top().0, terminal.cursor(), terminal.screen_text());
    let has_cursor = |index: usize| cursor.visible && index == usize::from(cursor.row);
    let counts = |index: usize| !texts[index].is_empty() || has_cursor(index);
    let shown: Vec<usize> = (0..texts.len()).filter(|&index| counts(index) || index > 0 && counts(index - 1)).collect();
    let shown = &shown[..shown.iter().rposition(|&index| counts(index)).map_or(0, |last| last + 1)];
    for (place, &index) in shown.iter().skip(shown.len().saturating_sub(area.height.into())).enumerate() {
        let mut spans = Vec::new();
        terminal.visit_line(Line(top + index as u64), |cell| {
            let is_hidden = cell.style.attributes.contains(Attributes::HIDDEN);
            let text = if is_hidden { " ".repeat(cell.width.into()) } else { cell.text.to_owned() };
            spans.push(Span::styled(text, chrome_style(cell.style)));
        });
        canvas.text(row(area, place), spans);
        if has_cursor(index) {
            canvas.put_cursor(Position::new(area.x + cursor.col, area.y + place as u16));
        }
    }
}
