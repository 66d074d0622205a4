//! Lays the agent pane out: the conversation, a line of status, and what is being typed.

use std::rc::Rc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{PlanEntryStatus, ToolCallStatus};
use lockpane_sdk::status::{self, AgentReport, Source, State as AgentState};
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::{Capability, PaneId, Result, policy, ui, workspace};

use super::rows::{self, Row, Style};
use super::screen::Screen;
use super::{dialog, markdown, slash};
use crate::chat::{Chat, State};
use crate::controls::Role;
use crate::text::{brief, parts};
use crate::transcript::{Detail, Entry, Voice};

/// A fast answer is drawn no more often than a display shows it.
const FRAME: Duration = Duration::from_millis(16);

/// The status and one line of input. Anything taller covers the conversation instead of scrolling it away.
const FOOT_ROWS: usize = 2;
const MAX_INPUT_ROWS: usize = 8;
const MAX_COMPLETIONS: usize = 8;

/// Bounds the work of one frame, as when a long conversation is shown again.
const MAX_DEPARTING_ROWS: usize = 3000;
const WRITE_BYTES: usize = 256 << 10;

/// The pane that shows a chat.
pub struct View {
    pub pane: PaneId,
    size: (usize, usize),
    screen: Screen,
    /// The entry, and the row of it, that is at the top. All before is in the pane's history.
    top: (usize, usize),
    reported: Option<Report>,
    badged: Option<PaneId>,
    _painter: Task,
}

#[derive(Clone, PartialEq)]
struct Report {
    agent: &'static str,
    state: AgentState,
    summary: Option<String>,
    is_gated: bool,
}

impl View {
    /// The chat is drawn whenever it changes, until this is dropped.
    pub fn new(pane: PaneId, chat: Rc<Chat>) -> Self {
        let painter = Task::spawn(async move {
            loop {
                task::until(|| chat.has_changed.take().then_some(())).await;
                frame(&chat)?;
                task::sleep(FRAME).await?;
            }
        });
        Self {
            pane,
            size: (0, 0),
            screen: Screen::default(),
            top: (0, 0),
            reported: None,
            badged: None,
            _painter: painter,
        }
    }

    /// Has the next frame draw everything again.
    pub fn invalidate(&mut self) {
        self.size = (0, 0);
    }

    /// Marks the pane that the agent is looking at.
    pub fn move_badge(&mut self, to: Option<PaneId>) {
        if self.badged != to && lockpane_sdk::is_granted(Capability::Status) {
            std::mem::replace(&mut self.badged, to).map(|pane| status::set_badge(pane, None));
            to.map(|pane| status::set_badge(pane, Some("agent sees this")));
        }
    }
}

fn frame(chat: &Chat) -> Result {
    let mut state = chat.edit_unseen();
    let Some(mut view) = state.face.view.take() else { return Ok(()) };
    let drawn = paint(&mut view, &state).map(|()| report(&mut view, &state));
    state.face.view = Some(view);
    drawn
}

fn paint(view: &mut View, state: &State) -> Result {
    let (cols, lines) = ui::size(view.pane)?;
    let (width, height) = (usize::from(cols).max(2), usize::from(lines).max(1));
    let mut out = String::new();
    if std::mem::replace(&mut view.size, (width, height)) != (width, height) {
        (view.screen, view.top) = Default::default();
        out += Screen::RESET;
    }
    let room = height.saturating_sub(FOOT_ROWS);
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    // From the end, so that what would not be kept is not laid out.
    for (number, entry) in state.transcript.since(view.top.0).rev() {
        let skipped = if number == view.top.0 { view.top.1 } else { 0 };
        for (at, row) in entry_rows(entry, width).into_iter().enumerate().skip(skipped).rev() {
            rows.push(row);
            places.push((number, at));
        }
        if rows.len() > MAX_DEPARTING_ROWS + room {
            break;
        }
    }
    if rows.len() > room {
        view.top = (places[room].0, places[room].1 + 1);
    }
    rows.reverse();
    let mut shown = rows.split_off(rows.len().saturating_sub(room));

    let (mut foot, cursor) = foot(state, width, height);
    let hidden = foot.len().saturating_sub(height);
    foot.drain(..hidden);
    shown.drain(..shown.len().saturating_sub(height - foot.len()));
    shown.resize(height - foot.len(), Row::default());
    let cursor = (shown.len() + cursor.0.saturating_sub(hidden), cursor.1);
    shown.extend(foot);
    out += &view.screen.update(&rows, shown, cursor);
    parts(&out, WRITE_BYTES).try_for_each(|part| ui::write(view.pane, part.as_bytes()))
}

fn entry_rows(entry: &Entry, width: usize) -> Vec<Row> {
    let marked = |mark: (Style, &str), style, text: &str| {
        rows::wrap(&[mark], &[(Style::PLAIN, "  ")], &[(style, text.trim())], width)
    };
    match entry {
        Entry::Text(Voice::Person, text) => {
            [vec![Row::default()], marked((Style::BOLD.and(Style::BLUE), "❯ "), Style::BOLD, text)].concat()
        }
        Entry::Text(Voice::Agent, text) => markdown::render(text, width),
        Entry::Text(Voice::Thought, text) => marked((Style::DIM, "~ "), Style::DIM.and(Style::ITALIC), text),
        Entry::Text(Voice::Info, text) => marked((Style::DIM, "· "), Style::DIM, text),
        Entry::Text(Voice::Warning, text) => marked((Style::YELLOW, "! "), Style::YELLOW, text),
        Entry::Text(Voice::Error, text) => marked((Style::RED, "✗ "), Style::RED, text),
        Entry::Text(Voice::Verbatim, text) => rows::verbatim(Style::PLAIN, text, width),
        Entry::Tool { title, status, details, .. } => {
            let mark = match status {
                ToolCallStatus::Completed => (Style::GREEN, "✓ "),
                ToolCallStatus::Failed => (Style::RED, "✗ "),
                ToolCallStatus::InProgress => (Style::YELLOW, "● "),
                _ => (Style::YELLOW, "○ "),
            };
            let details = details.iter().map(|(kind, line)| {
                let style = match kind {
                    Detail::Output => Style::DIM,
                    Detail::Heading => Style::CYAN,
                    Detail::Added => Style::GREEN,
                    Detail::Removed => Style::RED,
                };
                rows::verbatim(style, &format!("  {line}"), width)
            });
            marked(mark, Style::PLAIN, title).into_iter().chain(details.flatten()).collect()
        }
        Entry::Plan(steps) => {
            let steps = steps.iter().flat_map(|(status, step)| match status {
                PlanEntryStatus::Completed => marked((Style::GREEN, "☑ "), Style::DIM, step),
                PlanEntryStatus::InProgress => marked((Style::YELLOW, "▶ "), Style::BOLD, step),
                _ => marked((Style::DIM, "☐ "), Style::PLAIN, step),
            });
            [Row::of(&[(Style::BOLD, "Plan")], width)].into_iter().chain(steps).collect()
        }
    }
}

fn foot(state: &State, width: usize, height: usize) -> (Vec<Row>, (usize, usize)) {
    let mut rows = vec![status_row(state, width)];
    let (input, cursor) = match state.face.dialogs.front() {
        Some(dialog) => dialog.draw(width, height.saturating_sub(1)),
        None => {
            let (all, selected) = (slash::completions(state), state.face.completion);
            let room = height.saturating_sub(FOOT_ROWS).clamp(1, MAX_COMPLETIONS);
            let shown = all.iter().enumerate().skip((selected + 1).saturating_sub(room)).take(room);
            rows.extend(
                shown.map(|(at, it)| dialog::item_row(at == selected, &format!("/{}", it.name), &it.help, width)),
            );
            let about = state.subject.map(|pane| format!(" about pane {pane}")).unwrap_or_default();
            state.face.editor.draw(&format!("Ask{about} · / for commands"), width, MAX_INPUT_ROWS.min(height / 2))
        }
    };
    let cursor = (rows.len() + cursor.0, cursor.1);
    rows.extend(input);
    (rows, cursor)
}

fn activity(state: &State) -> (AgentState, &'static str) {
    match state.turns.front() {
        _ if state.face.dialogs.iter().any(|dialog| dialog.is_from_agent) => (AgentState::NeedsInput, "asks you"),
        _ if state.face.approvals > 0 => (AgentState::NeedsApproval, "waiting for approval"),
        Some(turn) if turn.is_stopped() => (AgentState::Working, "stopping"),
        Some(turn) if turn.is_sent() => (AgentState::Working, "working, Esc stops"),
        Some(_) => (AgentState::Working, "starting, Esc stops"),
        None if state.face.is_signing_in => (AgentState::NeedsInput, "signing in"),
        None if state.opening.is_some() => (AgentState::Unknown, "starting"),
        None if state.has_failed => (AgentState::Error, ""),
        None if state.turns_ended > 0 => (AgentState::Done, ""),
        None => (AgentState::Idle, ""),
    }
}

fn status_row(state: &State, width: usize) -> Row {
    let link = state.session.as_ref().map(|session| &session.link);
    let control = |role| state.controls.get(role).filter(|_| link.is_some()).map(|it| brief(it.current_name(), 30));
    let gate = link.map(|link| if link.is_gated.get() { (Style::GREEN, "gated") } else { (Style::YELLOW, "ungated") });
    let usage = state.usage.as_ref().map(|usage| {
        let cost = usage.cost.as_ref().map(|cost| format!(", {:.2} {}", cost.amount, brief(&cost.currency, 8)));
        format!("{}/{} tokens{}", short_count(usage.used), short_count(usage.size), cost.unwrap_or_default())
    });
    // In the order in which they matter, since a narrow pane loses the last.
    let parts = [
        Some((Style::BOLD, link.map_or("agent".into(), |link| link.title()))),
        Some((Style::YELLOW, activity(state).1.into())),
        gate.map(|(style, word)| (style, word.into())),
        (state.turns.len() > 1).then(|| (Style::YELLOW, format!("{} queued", state.turns.len() - 1))),
        control(Role::Model).map(|model| (Style::DIM, model)),
        control(Role::Mode).map(|mode| (Style::DIM, mode)),
        usage.map(|usage| (Style::DIM, usage)),
    ];
    let parts = parts.iter().flatten().filter(|(_, text)| !text.is_empty()).enumerate();
    let mut spans: Vec<_> = parts
        .flat_map(|(at, (style, text))| [(Style::DIM, if at == 0 { "── " } else { " · " }), (*style, text.as_str())])
        .collect();
    let rule = format!(" {}", "─".repeat(width));
    spans.push((Style::DIM, &rule));
    Row::of(&spans, width)
}

fn short_count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// Puts the pane among the agents in the sidebar. Without the grants for that, it still works.
fn report(view: &mut View, state: &State) {
    view.move_badge(state.subject);
    let Some(link) = state.session.as_ref().map(|session| &session.link) else {
        view.reported.take().map(|_| status::withdraw(view.pane, None));
        return;
    };
    let now = Report {
        agent: link.name(),
        state: activity(state).0,
        summary: state.face.title.clone(),
        is_gated: link.is_gated.get(),
    };
    if view.reported.replace(now.clone()).as_ref() != Some(&now) {
        let report = AgentReport::new(now.agent, now.state, Source::Declared, "the state of its ACP session");
        let report = AgentReport { summary: now.summary, ..report };
        workspace::get_pane(view.pane).and_then(|pane| status::report(pane.id, pane.occupant, &report)).ok();
        policy::mark_hosted_gated(view.pane, now.is_gated).ok();
    }
}
