//! Tells the person things: a word in the status line, or a notice about a pane that is out of sight.

pub mod attention;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use crate::Context;
use crate::display::Display;
use lockpane_session::{Notice, PaneId, Session, State};
use lockpane_system::config::{Channel, Config};

const FLASH_TIME: Duration = Duration::from_secs(4);
const TOAST_TIME: Duration = Duration::from_secs(6);

/// More toasts than this would bury the pane under them.
const MAX_TOASTS: usize = 3;
const MAX_REMEMBERED: usize = 100;

/// A state must last this long before it is announced.
const SETTLING: Duration = Duration::from_millis(700);

/// The same news about the same pane waits this long, unless the person has been there since.
const QUIET_TIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Alerts {
    flash: Option<Flash>,
    /// The toasts, oldest first, each with the time at which it goes.
    toasts: VecDeque<(Notice, Instant)>,
    /// Past notices, latest first.
    remembered: VecDeque<(Notice, SystemTime)>,
    agents: BTreeMap<PaneId, Watch>,
    watched_revision: u64,
    /// The pane that the attention key last went to, for as long as the person stays there.
    attended: Option<PaneId>,
}

pub struct Flash {
    pub text: String,
    pub is_error: bool,
    until: Instant,
}

struct Watch {
    state: State,
    /// When to tell of `state`.
    due: Option<Instant>,
    told: Option<(State, Instant)>,
}

pub fn wants_attention(state: State) -> bool {
    state <= State::Done
}

impl Alerts {
    /// The states that agents are already in at the attach are not announced.
    pub fn new(session: &Session) -> Self {
        let agents = states(session).map(|(pane, state)| (pane, Watch { state, due: None, told: None })).collect();
        Self { agents, ..Self::default() }
    }

    pub fn flash(&mut self, now: Instant, text: &str, is_error: bool) {
        let text = Notice::new(text).text;
        if is_error {
            // The status line may have had no room for all of it.
            self.remember(Notice::new(&text));
        }
        self.flash = Some(Flash { text, is_error, until: now + FLASH_TIME });
    }

    pub fn deadline(&self) -> Option<Instant> {
        let shown = [self.flash.as_ref().map(|flash| flash.until), self.toasts.front().map(|&(_, until)| until)];
        self.agents.values().map(|watch| watch.due).chain(shown).flatten().min()
    }

    fn remember(&mut self, notice: Notice) {
        self.remembered.retain(|(old, _)| *old != notice);
        self.remembered.truncate(MAX_REMEMBERED - 1);
        self.remembered.push_front((notice, SystemTime::now()));
    }

    fn watch(&mut self, session: &Session, focus: Option<PaneId>, now: Instant) {
        self.agents.retain(|&pane, _| session.pane(pane).is_ok_and(|pane| pane.status.agent().is_some()));
        for (pane, state) in states(session) {
            let watch = self.agents.entry(pane).or_insert(Watch { state: State::Unknown, due: None, told: None });
            watch.told.take_if(|_| focus == Some(pane));
            if std::mem::replace(&mut watch.state, state) != state {
                let quiet_until = watch.told.filter(|&(told, _)| told == state).map(|(_, at)| at + QUIET_TIME);
                watch.due = wants_attention(state).then(|| (now + SETTLING).max(quiet_until.unwrap_or(now)));
            }
        }
    }

    pub fn current_flash(&self) -> Option<&Flash> {
        self.flash.as_ref()
    }

    /// The toasts to show, latest first.
    pub fn toasts(&self) -> impl Iterator<Item = &Notice> {
        self.toasts.iter().rev().map(|(notice, _)| notice)
    }

    /// Past notices, latest first, each with the time at which it came.
    pub fn history(&self) -> impl Iterator<Item = &(Notice, SystemTime)> {
        self.remembered.iter()
    }

    pub fn dismiss_toasts_about(&mut self, pane: PaneId) {
        self.toasts.retain(|(notice, _)| notice.pane != Some(pane));
    }

    /// Tells the person, through each channel that the configuration asks for.
    pub fn announce(&mut self, cx: &mut Context, config: &Config, display: &mut Display, notice: Notice) {
        let view = cx.view();
        let wants = |channel| config.ui.notify.contains(&channel);
        let is_about_pane = notice.pane.is_some();
        display.outer_mut().bell |= is_about_pane && wants(Channel::Bell);
        if wants(Channel::Desktop) && cx.session().view(view).is_some_and(|view| !view.has_outer_focus) {
            display.outer_mut().notification = Some(notice.text.clone());
        }
        if wants(Channel::Toast) || !is_about_pane {
            let toasts = &mut self.toasts;
            toasts.retain(|(old, _)| if is_about_pane { old.pane != notice.pane } else { *old != notice });
            toasts.drain(..toasts.len().saturating_sub(MAX_TOASTS - 1));
            toasts.push_back((notice.clone(), cx.now + TOAST_TIME));
        }
        self.remember(notice);
        display.redraw();
    }

    pub fn tick(&mut self, cx: &mut Context, config: &Config, display: &mut Display) {
        let (now, view, session) = (cx.now, cx.view(), cx.session());
        let peeked = session.view(view).and_then(|view| view.peeked);
        let focus = peeked.or(session.focus(view));
        if std::mem::replace(&mut self.watched_revision, session.chrome_revision()) != session.chrome_revision() {
            self.watch(session, focus, now);
        }
        let is_attentive = session.view(view).is_some_and(|view| view.has_outer_focus);
        let mut news = Vec::new();
        for (&pane, watch) in &mut self.agents {
            let is_shown = || peeked == Some(pane) || display.window_of(pane).is_some();
            let is_seen = || is_attentive && is_shown();
            if watch.due.take_if(|due| *due <= now).is_some() && !is_seen() {
                watch.told = Some((watch.state, now));
                news.extend(agent_news(session, pane));
            }
        }
        self.attended.take_if(|pane| Some(*pane) != focus);
        let toasts = self.toasts.len();
        self.toasts.retain(|(notice, until)| now < *until && notice.pane.is_none_or(|pane| Some(pane) != focus));
        if self.flash.take_if(|flash| flash.until <= now).is_some() || self.toasts.len() != toasts {
            display.redraw();
        }
        news.into_iter().for_each(|notice| self.announce(cx, config, display, notice));
    }
}

fn states(session: &Session) -> impl Iterator<Item = (PaneId, State)> {
    session.panes().filter_map(|pane| Some((pane.id, pane.status.agent()?.state)))
}

fn agent_news(session: &Session, pane: PaneId) -> Option<Notice> {
    let pane = session.pane(pane).ok()?;
    let agent = pane.status.agent()?;
    let what = match agent.state {
        State::NeedsApproval => "needs approval",
        State::NeedsInput => "needs input",
        State::Error => "has failed",
        _ => "has finished",
    };
    let summary = agent.summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
    Some(Notice::about(pane.id, &format!("{} {what}{summary}", pane.label())))
}
