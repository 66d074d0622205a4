//! What the keys sent to a program say about its input box. It holds counts and flags, and never the text.

use serde::{Deserialize, Serialize};

use crate::Input;
use lockpane_term::InputModes;
use lockpane_term::input::{KeyCode, KeyKind};

/// At the start of the input, this character makes an interactive program run the rest in a shell.
pub const SHELL_ESCAPE: char = '!';

/// This length is so large that no run of Backspace is taken to have erased it all.
const UNCOUNTED: usize = usize::MAX / 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InputBox {
    /// How many characters have been typed and neither sent nor erased.
    length: usize,
    /// A shell escape has been typed. Some programs stay in that mode, so this lasts as long as the program.
    pub may_run_commands: bool,
    /// The last key sent or erased its text, which the screen may still show.
    #[serde(skip)]
    pub(crate) was_just_emptied: bool,
    #[serde(skip)]
    pub(crate) key_context: KeyContext,
    /// The text may take several rows, of which Ctrl-U erases only one.
    #[serde(skip)]
    has_lines: bool,
    #[serde(skip)]
    is_cursor_inside: bool,
    #[serde(skip)]
    ends_in_backslash: bool,
    #[serde(skip)]
    editing: Editing,
}

/// What the meaning of a key depends on, apart from the keys before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyContext {
    /// How many characters surely fit on a row of the box.
    pub row_length: Option<usize>,
    /// While the agent is working, Ctrl-C may stop the turn and leave the text in the box.
    pub is_working: bool,
}

/// How the text has been edited, beyond typing and erasing at its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Editing {
    #[default]
    None,
    /// The cursor has moved, so any character could be the first.
    Moved,
    /// The text may have been recalled from the program's history.
    Recalled,
}

impl InputBox {
    pub fn has_draft(&self) -> bool {
        self.length > 0
    }

    /// Returns a copy for the next server, which will have missed any keys typed in between.
    pub(crate) fn saved(&self) -> Self {
        Self { length: if self.has_draft() { UNCOUNTED } else { 0 }, ..self.clone() }
    }

    /// Follows `inputs`, and returns the heaviest editing that any text which they submit had been through.
    pub fn follow(&mut self, inputs: &[Input]) -> Editing {
        let mut sent = Editing::None;
        for input in inputs {
            let mut bytes = Vec::new();
            match input {
                Input::Text(_) => {}
                Input::Paste(bytes) => self.insert_all(&String::from_utf8_lossy(bytes)),
                Input::Key(key) if key.chord().code == KeyCode::Enter && !key.chord().modifiers.is_empty() => {
                    if key.kind != KeyKind::Release {
                        self.insert('\n');
                    }
                }
                _ => input.encode(&InputModes::default(), &mut bytes),
            }
            let text = if let Input::Text(text) = input { text.into() } else { String::from_utf8_lossy(&bytes) };
            let mut keys = text.chars();
            loop {
                // Every control character starts with one of these bytes.
                let plain = keys.as_str().bytes().take_while(|byte| !matches!(byte, ..0x20 | 0x7f | 0xc2)).count();
                let (plain, rest) = keys.as_str().split_at(plain);
                self.insert_all(plain);
                self.was_just_emptied &= plain.is_empty();
                keys = rest.chars();
                let Some(key) = keys.next() else { break };
                if matches!(key, '\r' | '\n') {
                    sent = sent.max(self.editing);
                }
                self.press(key, &mut keys);
                self.was_just_emptied = !self.has_draft() && matches!(key, '\r' | '\x03' | '\x15' | '\x7f');
            }
        }
        sent.max(self.editing)
    }

    fn press(&mut self, key: char, rest: &mut std::str::Chars) {
        match key {
            '\r' if self.ends_in_backslash => self.insert('\n'),
            '\n' if self.has_draft() => self.insert('\n'),
            '\x03' if self.key_context.is_working => self.edit(),
            '\r' | '\x03' => self.clear(),
            '\x15' if !self.has_lines && !self.is_cursor_inside => self.clear(),
            '\x15' | '\x17' => self.edit(),
            '\x05' => self.move_to_end(),
            '\x7f' | '\x08' => (self.length, self.ends_in_backslash) = (self.length.saturating_sub(1), false),
            '\x10' | '\x0e' | '\x12' => self.editing = Editing::Recalled,
            '\x1b' => {
                let last = match rest.next() {
                    Some('[' | 'O') => rest.find(|c| ('@'..='~').contains(c)),
                    other => other,
                };
                match last {
                    Some('A' | 'B') => self.editing = Editing::Recalled,
                    Some('F') => self.move_to_end(),
                    Some('\x7f') => self.edit(),
                    Some(_) => self.move_cursor(),
                    None => {}
                }
            }
            key if key.is_control() => self.move_cursor(),
            key => self.insert(key),
        }
    }

    fn insert(&mut self, character: char) {
        if character.is_whitespace() && !self.has_draft() {
            return;
        }
        self.may_run_commands |= character == SHELL_ESCAPE && (!self.has_draft() || self.editing != Editing::None);
        self.has_lines |= character == '\n' || Some(self.length) == self.key_context.row_length;
        (self.length, self.ends_in_backslash) = (self.length + 1, character == '\\');
    }

    /// Does what [`Self::insert`] would for each character, but quickly enough for megabytes.
    fn insert_all(&mut self, text: &str) {
        let mut characters = if self.has_draft() { text } else { text.trim_start() }.chars();
        let Some(first) = characters.next() else { return };
        self.insert(first);
        let (rest, length) = (characters.as_str(), self.length + characters.count());
        self.may_run_commands |= self.editing != Editing::None && rest.contains(SHELL_ESCAPE);
        self.has_lines |=
            self.key_context.row_length.is_some_and(|row| (self.length..length).contains(&row)) || rest.contains('\n');
        (self.length, self.ends_in_backslash) = (length, text.ends_with('\\'));
    }

    fn move_cursor(&mut self) {
        self.edit();
        self.is_cursor_inside = self.has_draft();
    }

    fn move_to_end(&mut self) {
        self.edit();
        self.is_cursor_inside = false;
    }

    /// Handles a key that leaves an unknown part of the text in the box.
    fn edit(&mut self) {
        if self.has_draft() {
            self.editing = self.editing.max(Editing::Moved);
        }
    }

    fn clear(&mut self) {
        *self = Self { may_run_commands: self.may_run_commands, key_context: self.key_context, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paste_counts_as_its_characters_would_one_by_one() {
        for (before, row_length) in [("", None), ("ab", Some(4)), ("ab\x1b[D", Some(80))] {
            for text in ["", "  ", " !ls", "a!b", "é\nb", "abc", "long enough\\", "\\x", "\\"] {
                let mut slow = InputBox::default();
                slow.key_context.row_length = row_length;
                slow.follow(&[Input::Text(before.into())]);
                let mut quick = slow.clone();
                text.chars().for_each(|character| slow.insert(character));
                quick.insert_all(text);
                assert_eq!(quick, slow, "{before:?} then {text:?}");
            }
        }
    }

    #[test]
    fn keys_show_whether_there_is_a_draft_and_whether_it_may_be_a_command() {
        let cases = [
            // (keys, has a draft, may run commands)
            ("hello", true, false),
            ("hello\r", false, false),
            ("hi\x7f\x7f", false, false),
            ("hi\x15", false, false),
            ("hi\x03", false, false),
            ("hi\x01\x15", true, false),
            ("hi\x01\x05\x15", false, false),
            ("hi there\x17\x15", false, false),
            ("hi\x17!", true, true),
            ("one\ntwo\x15", true, false),
            ("one\\\r", true, false),
            ("\x1b", false, false),
            ("\x1b[D\x1b[1;5C\t", false, false),
            ("well!\r", false, false),
            (" !ls\r", false, true),
            ("ls\x1b[H!", true, true),
        ];
        for (keys, has_draft, may_run_commands) in cases {
            let mut input = InputBox::default();
            input.follow(&[Input::Text(keys.into())]);
            assert_eq!((input.has_draft(), input.may_run_commands), (has_draft, may_run_commands), "{keys:?}");
        }
    }
}
