//! Encodes input as the pane has asked, and then writes it to the pane's program or hands it to its plugin.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::empty_box::EmptyBox;
use crate::pane::Body;
use crate::pane::input_box::KeyContext;
use crate::{InputBox, Pane, PaneId, PanelInput, Panes, Reports, SHELL_ESCAPE, State};
use lockpane_base::error::{Error, Result};
use lockpane_term::InputModes;
use lockpane_term::input::{
    Key, KeyCode, KeyKind, Modifiers, Mouse, encode_focus, encode_key, encode_mouse, encode_paste,
};

/// By this time after a key, a program has drawn it and the screen has been read.
const REDRAW: Duration = Duration::from_secs(1);

/// On a busy machine, an agent can take this long to empty its box after Enter.
const STALE_DRAFT: Duration = Duration::from_secs(5);

/// The columns that a box may spend on its borders and its prompt.
const BOX_MARGINS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// This text is written as it is.
    Text(String),
    Paste(Vec<u8>),
    Key(Key),
}

impl Input {
    pub fn enter() -> Self {
        Self::Key(Key::new(KeyCode::Enter, Modifiers::empty()))
    }

    pub fn encode(&self, modes: &InputModes, out: &mut Vec<u8>) {
        match self {
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Paste(bytes) => encode_paste(bytes, modes, out),
            Self::Key(key) => encode_key(key, modes, out),
        }
    }
}

/// What is known of the line that has been typed into a pane and not yet entered, so that the gate can judge a
/// line that arrives in pieces. The person's own keys are never recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypedLine {
    pub text: String,
    /// The line holds more than `text`, or has been edited in a way that only the program can follow.
    pub uncertain: bool,
}

impl Pane {
    /// An agent that is blocked only because the gate holds its call shows no dialog of its own.
    pub fn takes_keys_in_dialog(&self) -> bool {
        self.status.agent().is_some_and(|agent| agent.state.is_blocked()) && self.status.held_for.is_none()
    }

    /// Whether text is waiting in its program's input box.
    pub fn has_draft(&self) -> bool {
        // A shell escape by itself only switches the box's mode, and the gate has judged what follows it.
        let is_bare_escape = !self.line.uncertain && self.line.text.chars().eq([SHELL_ESCAPE]);
        let has_been_drawn = |typed_at: Instant| typed_at.elapsed() > REDRAW && self.status.drew_at > Some(typed_at);
        let may_be_stale =
            self.job.input_box.was_just_emptied && self.typed_at().is_some_and(|at| at.elapsed() < STALE_DRAFT);
        let looks_as_before = || self.job.empty_box.as_ref().is_some_and(|empty| empty.is_back_on(&self.terminal));
        let shown = self.job.draft_on_screen.as_ref().map(|(_, shown)| *shown);
        match shown.or_else(|| looks_as_before().then_some(false)) {
            Some(true) if !may_be_stale => true,
            // Some keys only open a menu or switch a mode.
            Some(false) if self.typed_at().is_none_or(has_been_drawn) => false,
            _ => self.job.input_box.has_draft() && !is_bare_escape,
        }
    }

    /// Whether the last key left the draft unsent, going by a plugin's report since that key. A plugin says so by
    /// reporting the draft a second time, since its first report may be of an earlier screen. Returns `None` if it has
    /// yet to say.
    pub fn is_draft_unsent(&self) -> Option<bool> {
        let (_, is_repeat) = self.job.draft_reported.filter(|(at, _)| Some(*at) > self.typed_at())?;
        let is_shown = matches!(self.job.draft_on_screen, Some((_, true)));
        (is_repeat || !is_shown).then_some(is_shown)
    }

    /// When a key was last sent to it, by anyone.
    pub fn typed_at(&self) -> Option<Instant> {
        self.program()?.typed_at
    }

    /// Returns whether what is saved of an agent's input box has changed.
    fn follow_keys(&mut self, inputs: &[Input]) -> bool {
        let summary = |input: &InputBox| (input.has_draft(), input.may_run_commands);
        let before = summary(&self.job.input_box);
        if !self.takes_keys_in_dialog() {
            let state = self.status.agent().map(|agent| agent.state);
            match &mut self.job.empty_box {
                Some(empty) if self.job.input_box.has_draft() => empty.watch(&self.terminal),
                empty if self.job.input_box.has_draft() || state.is_none() => *empty = None,
                empty => *empty = Some(EmptyBox::as_on(&self.terminal)),
            }
            self.job.input_box.key_context = KeyContext {
                row_length: Some(usize::from(self.terminal.size().cols).saturating_sub(BOX_MARGINS)),
                is_working: state == Some(State::Working),
            };
            self.job.input_box.follow(inputs);
        }
        self.status.agent().is_some() && summary(&self.job.input_box) != before
    }
}

/// The lines that some input forms in a pane.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lines {
    /// The lines that it enters, as one script.
    pub entered: Option<TypedLine>,
    /// What it leaves on the line.
    pub left: TypedLine,
}

/// A prompt that the gate has allowed, and that is waiting in an agent's input box for its Enter.
#[derive(Debug)]
pub struct PastedPrompt {
    pub(crate) pane: PaneId,
    pub(crate) occupant: u64,
    /// The pane's line as this prompt last left it.
    pub(crate) line: TypedLine,
}

/// Writes to the panes' programs. Whoever holds one has been let through already, or only sends what was waiting.
pub struct InputWriter<'a>(pub(super) &'a mut Panes);

impl Panes {
    pub fn input(&mut self) -> InputWriter<'_> {
        InputWriter(self)
    }
}

impl InputWriter<'_> {
    /// The person's keys are never judged, so all that the gate is told is that the line holds something.
    pub(crate) fn type_as_person(&mut self, id: PaneId, inputs: &[Input], is_at_client: bool) -> Result<()> {
        let (mut line, mut enters) = (self.0.get(id)?.line.clone(), false);
        for input in inputs {
            let mut key = Vec::new();
            let (typed, pasted): (&[u8], &[u8]) = match input {
                Input::Text(text) => (text.as_bytes(), &[]),
                Input::Paste(pasted) => (&[], pasted),
                Input::Key(_) => {
                    input.encode(&InputModes::default(), &mut key);
                    (&key, &[])
                }
            };
            line.uncertain |= matches!(input, Input::Paste(_));
            enters |= [typed, pasted].iter().any(|bytes| bytes.contains(&b'\r') || bytes.contains(&b'\n'));
            match typed.last() {
                Some(b'\r' | b'\n' | b'\x03') => line = TypedLine::default(),
                Some(_) => line.uncertain = true,
                None => {}
            }
        }
        match self.0.open.untracked().get_mut(&id) {
            Some(pane) if is_at_client => super::own_lines::follow_keys(pane, inputs),
            pane => pane.and_then(Pane::program_mut).into_iter().for_each(|it| it.own_lines.share(line.uncertain)),
        }
        self.type_leaving(id, inputs, line)?;
        self.0
            .live(id)
            .and_then(Pane::program_mut)
            .into_iter()
            .for_each(|program| program.entered.has_unseen |= enters);
        if inputs.iter().any(|input| !matches!(input, Input::Key(key) if key.kind == KeyKind::Release)) {
            if is_at_client { Reports(self.0).mark_seen(id) } else { Reports(self.0).mark_answered(id) }
        }
        Ok(())
    }

    /// Call this before sending what a pane or a plugin has typed.
    pub(crate) fn note_others(&mut self, id: PaneId, is_left_open: bool) {
        let Some(program) = self.0.open.untracked().get_mut(&id).and_then(Pane::program_mut) else { return };
        program.own_lines.share(is_left_open);
        if !std::mem::replace(&mut program.own_lines.has_had_others, true) {
            self.0.open.mark(id);
        }
    }

    /// Sends all of `inputs` or none, and records the `line` that they leave.
    pub(crate) fn type_leaving(&mut self, id: PaneId, inputs: &[Input], line: TypedLine) -> Result<()> {
        let pane = self.0.open.untracked().get_mut(&id).ok_or_else(|| id.not_found())?;
        let modes = pane.terminal.input_modes();
        match &mut pane.body {
            Body::Running(program) => {
                let mut bytes = Vec::new();
                inputs.iter().for_each(|input| input.encode(&modes, &mut bytes));
                program.write(&bytes)?;
                program.typed_at = Some(Instant::now());
                pane.set_line(line);
                pane.output.awaits_echo |= !bytes.is_empty();
                let has_news = pane.follow_keys(inputs);
                if !std::mem::replace(&mut pane.job.has_activity, true) {
                    self.0.schedule(id);
                }
                if has_news {
                    self.0.open.mark(id);
                }
            }
            Body::Panel => inputs.iter().for_each(|input| self.0.send_to_panel(id, PanelInput::Typed(input.clone()))),
            Body::Waiting => {
                let advice = format!("press Enter in it, or run `lockpane respawn-pane -t {id}`");
                return Err(Error::failed(format!("pane {id} has not run since the session came back; {advice}")));
            }
            Body::Exited(code) => {
                let advice = format!("rerun it with `lockpane respawn-pane -t {id}`");
                return Err(Error::failed(format!("the program in pane {id} has ended with status {code}; {advice}")));
            }
        }
        Ok(())
    }

    /// Some programs ignore input while they believe that nobody is looking, so the pane is lent the focus
    /// until its line has been entered.
    pub(crate) fn type_with_focus(&mut self, id: PaneId, inputs: &[Input], line: TypedLine) -> Result<()> {
        let is_lent = !self.0.get(id)?.has_focus;
        if is_lent {
            self.send_focus(id, true);
        }
        let is_last = line == TypedLine::default();
        let typed = self.type_leaving(id, inputs, line);
        if is_lent && is_last {
            self.send_focus(id, false);
        }
        typed
    }

    /// `mouse` counts from the pane's top left. Returns whether the pane wanted it.
    pub(crate) fn send_mouse(&mut self, id: PaneId, mouse: &Mouse) -> bool {
        let Some(pane) = self.0.open.untracked().get_mut(&id).filter(|pane| pane.is_alive()) else { return false };
        let mut bytes = Vec::new();
        let wanted = encode_mouse(mouse, &pane.terminal.input_modes(), self.0.appearance.cell_pixels, &mut bytes);
        match pane.program_mut() {
            _ if !wanted => {}
            Some(program) => program.reply(&bytes),
            None => self.0.send_to_panel(id, PanelInput::Mouse(*mouse)),
        }
        wanted
    }

    /// Writes the input that was waiting. Returns whether some still is.
    pub fn flush_input(&mut self, id: PaneId) -> bool {
        self.0.open.untracked().get_mut(&id).and_then(|pane| pane.program_mut()).is_some_and(|program| program.flush())
    }

    pub(crate) fn set_focus(&mut self, id: PaneId, focused: bool) {
        self.0.live(id).into_iter().for_each(|pane| pane.has_focus = focused);
        self.send_focus(id, focused);
    }

    fn send_focus(&mut self, id: PaneId, focused: bool) {
        let Some(pane) = self.0.open.untracked().get_mut(&id) else { return };
        let mut bytes = Vec::new();
        encode_focus(focused, &pane.terminal.input_modes(), &mut bytes);
        if let Some(program) = pane.program_mut().filter(|_| !bytes.is_empty()) {
            program.reply(&bytes);
        }
    }
}
