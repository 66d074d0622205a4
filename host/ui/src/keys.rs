//! Decides who gets a key or a paste: a dialog, a binding, copy mode or the focused pane.

use std::time::{Duration, Instant};

use super::overlay::Outcome;
use super::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_session::{Input, PaneId};
use lockpane_system::config::{Action, Command};
use lockpane_term::input::{Chord, Key, KeyCode, KeyKind};

/// How long after a focus or resize key another of its kind needs no prefix, as in tmux.
const REPEAT_TIME: Duration = Duration::from_millis(500);

/// More than there are fingers. Most terminals never report a release, so the oldest must be forgotten.
const MAX_KEYS_DOWN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Normal,
    Prefix { since: Instant },
    Repeat { kind: Repeatable, until: Instant },
    Locked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeatable {
    Focus,
    Resize,
}

fn repeatable(action: &Action) -> Option<Repeatable> {
    use Command::*;
    match action {
        Action::Command(FocusLeft | FocusRight | FocusUp | FocusDown) => Some(Repeatable::Focus),
        Action::Command(NudgeLeft | NudgeRight | NudgeUp | NudgeDown) => Some(Repeatable::Resize),
        Action::Command(ResizeLeft | ResizeRight | ResizeUp | ResizeDown) => Some(Repeatable::Resize),
        _ => Option::None,
    }
}

impl Ui {
    pub(super) fn on_key(&mut self, cx: &mut Context, key: Key) -> Result<()> {
        let was_swallowed = self.swallowed.extract_if(.., |code| *code == key.code).count() > 0;
        if key.kind == KeyKind::Release || key.is_modifier() {
            if !was_swallowed && self.overlay.is_none() {
                // Nobody needs telling that a dead pane, or a read-only client, ignored a release.
                let _ = cx.edit().and_then(|session| session.type_in_view(self.view, &Input::Key(key)));
            }
            return Ok(());
        }
        let taken = self.take_key(cx, &key);
        if taken == Ok(false) {
            return self.type_in(cx, Input::Key(key));
        }
        self.swallowed.truncate(MAX_KEYS_DOWN - 1);
        self.swallowed.insert(0, key.code);
        self.redraw();
        taken.map(drop)
    }

    pub(super) fn on_paste(&mut self, cx: &mut Context, bytes: Vec<u8>) -> Result<()> {
        let focus = cx.focus()?;
        if matches!(self.mode, Mode::Prefix { .. }) {
            self.mode = Mode::Normal;
        }
        self.redraw();
        if let Some(overlay) = &mut self.overlay {
            let outcome = overlay.paste(&String::from_utf8_lossy(&bytes));
            self.conclude(cx, outcome)?;
        } else if let Some(viewport) = self.viewports.get_mut(&focus).filter(|it| it.search_field().is_some()) {
            viewport.edit_search(|field| field.insert(&String::from_utf8_lossy(&bytes)));
        } else {
            self.type_in(cx, Input::Paste(bytes))?;
        }
        Ok(())
    }

    /// Typing brings a pane back from wherever it was scrolled to.
    pub(super) fn type_in(&mut self, cx: &mut Context, input: Input) -> Result<()> {
        if self.viewports.remove(&cx.focus()?).is_some() {
            self.redraw();
        }
        self.type_past_card(cx, &input)?;
        cx.edit()?.type_in_view(self.view, &input)
    }

    pub(super) fn conclude(&mut self, cx: &mut Context, outcome: Outcome) -> Result<()> {
        self.redraw();
        if !matches!(outcome, Outcome::Stay | Outcome::StayAnd(_)) {
            self.overlay = None;
        }
        if let Outcome::Do(deed) | Outcome::StayAnd(deed) = outcome { deed(self, cx) } else { Ok(()) }
    }

    /// Returns whether the key was the interface's own.
    fn take_key(&mut self, cx: &mut Context, key: &Key) -> Result<bool> {
        let chord = key.chord();
        if self.mode == Mode::Locked {
            let unlocks = chord == self.keymap.unlock;
            self.mode = if unlocks { Mode::Normal } else { Mode::Locked };
            return Ok(unlocks);
        }
        let bound = self.keymap.prefixed.get(chord);
        let action = match std::mem::replace(&mut self.mode, Mode::Normal) {
            // A prefix that is held down is still one prefix.
            held @ Mode::Prefix { .. } if key.kind == KeyKind::Repeat && chord == self.keymap.prefix => {
                self.mode = held;
                return Ok(true);
            }
            Mode::Prefix { .. } if bound.is_none() && chord.code == KeyCode::Escape => return Ok(true),
            Mode::Prefix { .. } => Some(bound.ok_or_else(|| self.unbound(chord))?),
            Mode::Repeat { kind, until } => bound.filter(|bound| cx.now < until && repeatable(bound) == Some(kind)),
            _ => None,
        };
        if let Some(action) = action.cloned() {
            if let Some(kind) = repeatable(&action) {
                self.mode = Mode::Repeat { kind, until: cx.now + REPEAT_TIME };
            }
            self.overlay = None;
            return self.perform(cx, &action).map(|()| true);
        }
        if chord == self.keymap.prefix {
            self.mode = Mode::Prefix { since: cx.now };
            return Ok(true);
        }
        if let Some(overlay) = &mut self.overlay {
            let outcome = overlay.key(key);
            return self.conclude(cx, outcome).map(|()| true);
        }
        if let Some(action) = self.keymap.direct.get(chord).filter(|&it| *it != Action::Command(Command::None)) {
            return self.perform(cx, &action.clone()).map(|()| true);
        }
        let focus = cx.focus()?;
        Ok(self.card_key(cx, key)? || self.viewport_key(cx, focus, key)? || self.ended_pane_key(cx, focus, key)?)
    }

    fn ended_pane_key(&mut self, cx: &mut Context, pane: PaneId, key: &Key) -> Result<bool> {
        if cx.session().pane(pane)?.is_alive() {
            return Ok(false);
        }
        self.viewports.remove(&pane);
        match key.chord().to_string().as_str() {
            "Enter" => cx.edit()?.respawn(pane)?,
            "q" => cx.edit()?.close_pane(pane)?,
            _ => self.say(cx.now, "This pane's program has ended: Enter reruns it, q closes it"),
        }
        Ok(true)
    }

    fn unbound(&self, key: Chord) -> Error {
        let advice = self.keymap.way_to(Command::Help).map(|help| format!("; {help} lists the keys"));
        Error::invalid(format!("{} {key} is not bound{}", self.keymap.prefix, advice.unwrap_or_default()))
    }
}
