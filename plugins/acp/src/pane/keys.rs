//! What each key does in the agent pane.

use std::rc::Rc;

use super::{Face, editor, slash};
use crate::chat::Chat;
use crate::memory;
use crate::transcript::Voice;

pub fn press(chat: &Rc<Chat>, key: &str, text: Option<&str>) {
    let text = text.filter(|text| !text.contains(char::is_control));
    if let Some(dialog) = chat.edit().face.dialogs.front_mut() {
        return dialog.press(key, text);
    }
    let (typed, completions) = (chat.read().face.editor.text().to_owned(), slash::completions(&chat.read()));
    let (count, selected) = (completions.len(), std::mem::take(&mut chat.edit().face.completion));
    match (key, completions.get(selected)) {
        ("Up" | "C-p", Some(_)) if chat.read().face.recalled.is_none() => {
            chat.edit().face.completion = (selected + count - 1) % count
        }
        ("Down" | "C-n", Some(_)) if chat.read().face.recalled.is_none() => {
            chat.edit().face.completion = (selected + 1) % count
        }
        ("Tab", Some(command)) => chat.edit().face.editor.set(&format!("/{} ", command.name)),
        ("Enter" | "KPEnter", Some(command)) => submit(chat, format!("/{}", command.name)),
        ("Enter" | "KPEnter", _) if typed.ends_with('\\') => {
            chat.edit().face.editor.set(&format!("{}\n", &typed[..typed.len() - 1]))
        }
        ("Enter" | "KPEnter", _) => submit(chat, typed),
        ("S-Enter" | "M-Enter" | "C-Enter" | "C-j", _) => insert(chat, "\n"),
        ("Escape", Some(_)) => chat.edit().face.editor.discard(),
        ("Escape" | "C-c", _) if chat.turn().is_some() => chat.stop_turns(),
        ("Escape" | "C-c", _) if chat.read().face.is_signing_in => chat.edit().face.is_signing_in = false,
        ("C-c", _) => chat.edit().face.editor.discard(),
        ("C-d", _) if typed.is_empty() => super::hide(chat),
        ("C-l", _) => super::clear(chat),
        _ if chat.edit().face.editor.press(key) => {}
        ("Up" | "C-p", _) => recall(&mut chat.edit().face, true),
        ("Down" | "C-n", _) => recall(&mut chat.edit().face, false),
        _ => text.into_iter().for_each(|text| insert(chat, text)),
    }
}

pub fn paste(chat: &Chat, text: &str) {
    if let Some(dialog) = chat.edit().face.dialogs.front_mut() {
        return dialog.paste(text);
    }
    insert(chat, text);
}

fn insert(chat: &Chat, text: &str) {
    let state = &mut *chat.edit();
    (state.face.completion, state.face.recalled) = (0, None);
    if !state.face.editor.insert(text) {
        let why = format!("That was not inserted: a message is limited to {} KiB.", editor::MAX_BYTES >> 10);
        state.transcript.say(Voice::Warning, &why);
    }
}

fn submit(chat: &Rc<Chat>, text: String) {
    if !text.trim().is_empty() {
        chat.edit().face.editor.take();
        chat.edit().face.recalled = None;
        memory::note_prompt(&text);
        slash::obey(chat, text);
    }
}

/// Steps through earlier prompts, and back to what was being typed.
fn recall(face: &mut Face, is_older: bool) {
    let (prompts, at) = face
        .recalled
        .get_or_insert_with(|| ([face.editor.text().to_owned()].into_iter().chain(memory::prompts()).collect(), 0));
    prompts[*at] = face.editor.text().into();
    *at = if is_older { (*at + 1).min(prompts.len() - 1) } else { at.saturating_sub(1) };
    face.editor.set(&prompts[*at]);
}
