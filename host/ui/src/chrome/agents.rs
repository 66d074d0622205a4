//! How agents are ordered and worded, wherever they are shown.

use std::time::{Duration, SystemTime};

use ratatui::text::Span;

use crate::display::Theme;
use lockpane_session::{Agent, Pane, PaneId, Session, State};

/// All blocked agents rank equally, so the longest wait is first. The rest are ordered by state, and then by wait.
pub fn agents_by_urgency(session: &Session) -> Vec<(&Pane, &Agent)> {
    let mut agents: Vec<_> = session.panes().filter_map(|pane| Some((pane, pane.status.agent()?))).collect();
    agents.sort_by_key(|(_, agent)| (Some(agent.state).filter(|state| !state.is_blocked()), agent.since));
    agents
}

pub fn glyph(state: State) -> &'static str {
    match state {
        State::NeedsApproval => "▲",
        State::NeedsInput => "◆",
        State::Error => "✗",
        State::Done => "✓",
        State::Working => "●",
        State::Idle => "○",
        State::Unknown => "?",
    }
}

/// The glyph of the most urgent agent in some panes, with a space after it; or else a mark if one rang its bell.
pub fn roll_up(session: &Session, theme: &Theme, panes: &[PaneId]) -> Option<Span<'static>> {
    let panes = || panes.iter().filter_map(|&pane| session.pane(pane).ok());
    let urgent = panes().filter_map(|pane| pane.status.agent()).map(|agent| agent.state).min();
    let state = urgent.map(|state| Span::styled(format!("{} ", glyph(state)), theme.of_state(state)));
    state.or_else(|| panes().any(|pane| pane.rang).then(|| Span::styled("! ", theme.attention)))
}

/// Returns how long ago `since` was in words, and how soon those words change. There are no seconds, because showing
/// them would never let the server sleep.
pub fn age(since: SystemTime, now: SystemTime) -> (String, Duration) {
    let seconds = now.duration_since(since).unwrap_or_default().as_secs();
    let (unit, letter) =
        [(86_400, "d"), (3600, "h")].into_iter().find(|&(unit, _)| seconds >= unit).unwrap_or((60, "m"));
    let words = if seconds < unit { "<1m".into() } else { format!("{}{letter}", seconds / unit) };
    (words, Duration::from_secs(unit - seconds % unit))
}

/// Names a pane's workspace and its tab's number, as in `project:2`.
pub fn place_of(session: &Session, pane: &Pane) -> String {
    let found = session.workspaces().iter().find_map(|workspace| {
        let index = workspace.tabs.iter().position(|&tab| tab == pane.tab)?;
        Some(format!("{}:{}", workspace.name, index + 1))
    });
    found.unwrap_or_default()
}
