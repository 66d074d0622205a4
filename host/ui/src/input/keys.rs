//! Decides who gets a key or a paste: a dialog, a binding, a plugin, copy mode or the focused pane.

use std::time::{Duration, Instant};

use super::Keymap;
use crate::copy::Effect;
use crate::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_session::Change;
use lockpane_session::{Input, PaneId};
use lockpane_system::config::{Action, Command};
use lockpane_term::input::{Chord, Key, KeyCode, KeyKind};

/// How long after a focus or resize key another of its kind needs no prefix, as in tmux.
const REPEAT_TIME: Duration = Duration::from_millis(500);

/// Most terminals never report a release, so only this many keys are remembered as being down.
const MAX_KEYS_DOWN: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Normal,
    Prefix {
        since: Instant,
    },
    Repeat {
        kind: Repeatable,
        until: Instant,
    },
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

/// Follows the prefix, the lock, and which keys are down.
#[derive(Default)]
pub struct Keyboard {
    mode: Mode,
    /// No pane was told that these keys went down, so none is told of their release.
    swallowed: Vec<KeyCode>,
}

/// What a key means in the present [`Mode`].
enum Meaning {
    /// The key only changed the mode.
    Consumed,
    Action(Action),
    /// The keys are locked, so this one goes straight to the pane.
    ForPane,
    /// The key is for whatever has the focus.
    Ordinary,
}

impl Keyboard {
    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn toggle_lock(&mut self) {
        self.mode = if self.mode == Mode::Locked { Mode::Normal } else { Mode::Locked };
    }

    fn cancel_prefix(&mut self) {
        if matches!(self.mode, Mode::Prefix { .. }) {
            self.mode = Mode::Normal;
        }
    }

    fn swallow(&mut self, code: KeyCode) {
        self.swallowed.truncate(MAX_KEYS_DOWN - 1);
        self.swallowed.insert(0, code);
    }

    /// Returns whether the key had been swallowed.
    fn forget(&mut self, code: KeyCode) -> bool {
        self.swallowed.extract_if(.., |swallowed| *swallowed == code).count() > 0
    }

    fn press(&mut self, keymap: &Keymap, key: &Key, now: Instant) -> Result<Meaning> {
        let chord = key.chord();
        if self.mode == Mode::Locked {
            if chord != keymap.unlock {
                return Ok(Meaning::ForPane);
            }
            self.mode = Mode::Normal;
            return Ok(Meaning::Consumed);
        }
        let bound = keymap.prefixed.get(chord);
        let action = match std::mem::replace(&mut self.mode, Mode::Normal) {
            // A prefix that is held down is still one prefix.
            held @ Mode::Prefix { .. } if key.kind == KeyKind::Repeat && chord == keymap.prefix => {
                self.mode = held;
                return Ok(Meaning::Consumed);
            }
            Mode::Prefix { .. } if bound.is_none() && chord.code == KeyCode::Escape => return Ok(Meaning::Consumed),
            Mode::Prefix { .. } => Some(bound.ok_or_else(|| unbound(keymap, chord))?),
            Mode::Repeat { kind, until } => bound.filter(|bound| now < until && repeatable(bound) == Some(kind)),
            _ => None,
        };
        if let Some(action) = action {
            if let Some(kind) = repeatable(action) {
                self.mode = Mode::Repeat { kind, until: now + REPEAT_TIME };
            }
            return Ok(Meaning::Action(action.clone()));
        }
        if chord == keymap.prefix {
            self.mode = Mode::Prefix { since: now };
            return Ok(Meaning::Consumed);
        }
        Ok(Meaning::Ordinary)
    }
}

fn unbound(keymap: &Keymap, key: Chord) -> Error {
    let advice = keymap.way_to(Command::Help).map(|help| format!("; {help} lists the keys"));
    Error::invalid(format!("{} {key} is not bound{}", keymap.prefix, advice.unwrap_or_default()))
}

impl Ui {
    pub(super) fn on_key(&mut self, cx: &mut Context, key: Key) -> Result<()> {
        let was_swallowed = self.keyboard.forget(key.code);
        if key.kind == KeyKind::Release || key.is_modifier() {
            if !was_swallowed && !self.overlay.is_open() {
                // It is not worth reporting that an ended pane, or a read-only client, ignored a key's release.
                let _ = cx.type_in_view(&Input::Key(key));
            }
            return Ok(());
        }
        let taken = self.take_key(cx, &key);
        if taken == Ok(false) {
            return self.type_in(cx, Input::Key(key));
        }
        self.keyboard.swallow(key.code);
        self.display.redraw();
        taken.map(drop)
    }

    pub(super) fn on_paste(&mut self, cx: &mut Context, bytes: Vec<u8>) -> Result<()> {
        let focus = cx.focus()?;
        self.keyboard.cancel_prefix();
        self.display.redraw();
        if let Some(overlay) = self.overlay.get_mut() {
            let outcome = overlay.paste(&String::from_utf8_lossy(&bytes));
            self.apply_outcome(cx, outcome)?;
        } else if !self.viewports.paste_in_search(focus, &bytes) {
            self.type_in(cx, Input::Paste(bytes))?;
        }
        Ok(())
    }

    /// Types into the focused pane, which also brings it back from wherever it was scrolled to.
    pub(crate) fn type_in(&mut self, cx: &mut Context, input: Input) -> Result<()> {
        if self.viewports.close(cx.focus()?) {
            self.display.redraw();
        }
        self.cards.note_typing(cx, &mut self.display, &input)?;
        cx.type_in_view(&input)
    }

    /// Returns whether the key was the interface's own.
    fn take_key(&mut self, cx: &mut Context, key: &Key) -> Result<bool> {
        match self.keyboard.press(self.settings.keymap(), key, cx.now)? {
            Meaning::Consumed => return Ok(true),
            Meaning::ForPane => return Ok(false),
            Meaning::Action(action) => {
                self.overlay.close();
                return self.perform(cx, &action).map(|()| true);
            }
            Meaning::Ordinary => {}
        }
        if let Some(overlay) = self.overlay.get_mut() {
            let outcome = overlay.key(key);
            return self.apply_outcome(cx, outcome).map(|()| true);
        }
        let direct = self.settings.keymap().direct.get(key.chord());
        if let Some(action) = direct.filter(|&it| *it != Action::Command(Command::None)).cloned() {
            return self.perform(cx, &action).map(|()| true);
        }
        Ok(self.offer_to_plugin(cx, key)? || self.take_unbound_key(cx, key)?)
    }

    /// Treats a key that a plugin did not want as if it had never been bound.
    pub(super) fn pass_on(&mut self, cx: &mut Context, key: Key) -> Result<()> {
        if self.take_unbound_key(cx, &key)? {
            return Ok(());
        }
        self.keyboard.forget(key.code);
        self.type_in(cx, Input::Key(key))
    }

    /// Returns whether something that stands between the person and the pane's program took the key.
    fn take_unbound_key(&mut self, cx: &mut Context, key: &Key) -> Result<bool> {
        let focus = cx.focus()?;
        Ok(self.cards.key(cx, &mut self.viewports, key)?
            || self.viewport_key(cx, focus, key)?
            || self.ended_pane_key(cx, focus, key)?)
    }

    /// Returns whether a pane that is scrolled back, or in copy mode, took the key.
    pub(crate) fn viewport_key(&mut self, cx: &mut Context, pane: PaneId, key: &Key) -> Result<bool> {
        match self.viewports.key(cx, &mut self.display, self.settings.keymap(), pane, key)? {
            None => return Ok(false),
            Some(Effect::None | Effect::Leave) => {}
            Some(Effect::Open(link)) => self.clipboard.open_link(link)?,
            Some(Effect::Copy(selection)) => {
                self.clipboard.copy_and_leave(cx.session(), &mut self.tasks, pane, selection)?;
            }
        }
        Ok(true)
    }

    fn ended_pane_key(&mut self, cx: &mut Context, pane: PaneId, key: &Key) -> Result<bool> {
        if cx.session().pane(pane)?.is_alive() {
            return Ok(false);
        }
        self.viewports.close(pane);
        match key.chord().to_string().as_str() {
            "Enter" => cx.respawn(pane)?,
            "q" => cx.apply(Change::Close(pane))?,
            _ => self.say(cx.now, "This pane's program has ended: Enter reruns it, q closes it"),
        }
        Ok(true)
    }
}
