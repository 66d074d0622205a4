//! Text on its way out of a pane: to the clipboard, a paste buffer, an editor or the browser.

use std::io::Write;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Context, Ui};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::stream::{Down, is_openable};
use lockpane_session::{Input, Launch, PaneId};
use lockpane_system::config::{Place, create_private_folder};
use lockpane_term::input::PASTE_LIMIT;
use lockpane_term::{Line, Point};

/// Runs the editor with the words of `$EDITOR`, and removes the file however the editor ends.
const EDIT_AND_REMOVE: &str = r#"trap 'rm -f -- "$0"' EXIT; trap exit HUP TERM; "$@" "$0""#;

/// These start at a given line with `+N`.
const TAKE_A_LINE: [&str; 7] = ["vi", "vim", "nvim", "nano", "emacs", "micro", "kak"];

impl Ui {
    pub(super) fn copy(&mut self, cx: &mut Context, text: String) -> Result<()> {
        if text.len() > PASTE_LIMIT {
            let limit = PASTE_LIMIT >> 20;
            return Err(Error::limit(format!("a copy holds at most {limit} MiB; use `capture-pane --scrollback`")));
        }
        if text.is_empty() {
            return Ok(());
        }
        if let Ok(session) = cx.edit() {
            session.add_paste_buffer(text.as_str().into());
        }
        self.outer.clipboard = Some(("c".into(), BASE64_STANDARD.encode(&text)));
        self.offer(cx.now, text);
        Ok(())
    }

    pub(super) fn copy_for_pane(&mut self, now: Instant, selection: String, base64: String) {
        if !self.config.ui.pane_clipboard {
            return self.say(now, "A pane tried to set the clipboard, which ui.pane-clipboard forbids");
        }
        let is_for_clipboard = selection.is_empty() || selection.contains(['c', 's']);
        if let Some(bytes) = BASE64_STANDARD.decode(&base64).ok().filter(|_| is_for_clipboard) {
            self.offer(now, String::from_utf8_lossy(&bytes).into_owned());
        }
        self.outer.clipboard = Some((selection, base64));
    }

    /// A terminal never says whether it honoured an OSC 52, so this does not say "copied". The client does, if it can.
    fn offer(&mut self, now: Instant, text: String) {
        let count = text.chars().count();
        self.say(now, &format!("Asked your terminal to copy {count} character{}", if count == 1 { "" } else { "s" }));
        self.outbox.retain(|waiting| !matches!(waiting, Down::Copy(_)));
        self.outbox.push(Down::Copy(text));
    }

    pub(super) fn copy_last_output(&mut self, cx: &mut Context, pane: PaneId) -> Result<()> {
        let terminal = &cx.session().pane(pane)?.terminal;
        let output = terminal.last_command().map(|block| terminal.command_output(&block));
        let output = output.ok_or_else(|| Error::not_found("no shell has marked a finished command in this pane"))?;
        self.copy(cx, output)
    }

    pub(super) fn paste_latest(&mut self, cx: &mut Context) -> Result<()> {
        let text = cx.edit()?.paste_buffers().next().cloned();
        self.paste(cx, &text.ok_or_else(|| Error::not_found("nothing has been copied yet"))?)
    }

    /// Line breaks are sent as Enter sends them, which is what a terminal does with a paste.
    pub(super) fn paste(&mut self, cx: &mut Context, text: &str) -> Result<()> {
        self.type_in(cx, Input::Paste(text.replace('\n', "\r").into_bytes()))
    }

    pub(super) fn open_link(&mut self, link: String) -> Result<()> {
        if !is_openable(&link) {
            return Err(Error::denied(format!("only http, https, file and mailto links are opened, not {link}")));
        }
        self.outbox.push(Down::Open(link));
        Ok(())
    }

    pub(super) fn edit_history(&mut self, cx: &mut Context, pane: PaneId) -> Result<()> {
        let session = cx.edit()?;
        let terminal = &session.pane(pane)?.terminal;
        let text = terminal.text_between(terminal.first_line().start(), Point { line: Line(u64::MAX), col: 0 });
        let text = text.trim_end();

        let chosen = ["VISUAL", "EDITOR"].map(|name| self.outer.variable(name).trim());
        let editor = shell_words::split(chosen.into_iter().find(|editor| !editor.is_empty()).unwrap_or("vi"));
        let mut editor = editor.map_err(|error| Error::invalid(format!("cannot read $EDITOR: {error}")))?;
        if editor.first().and_then(|path| path.rsplit('/').next()).is_some_and(|name| TAKE_A_LINE.contains(&name)) {
            editor.push(format!("+{}", text.lines().count().max(1)));
        }

        let folder = &session.paths().runtime;
        let save = || {
            create_private_folder(folder)?;
            let mut file = tempfile::Builder::new().prefix("history-").suffix(".txt").tempfile_in(folder)?;
            writeln!(file, "{text}").map(|()| file.into_temp_path())
        };
        let mut path = save().map_err(|error| Error::failed(format!("cannot save the history: {error}")))?;
        let wrapper = ["/bin/sh", "-c", EDIT_AND_REMOVE, &path.to_string_lossy()].map(String::from);
        let command = wrapper.into_iter().chain(editor).collect();
        self.open(cx, Place::Floating, Launch { command, name: Some("history".into()), ..Launch::default() })?;
        path.disable_cleanup(true);
        Ok(())
    }
}

pub(super) fn paste_too_large(limit: usize) -> Error {
    Error::limit(format!("the paste was over {} MiB, so none of it was sent; use a file", limit >> 20))
}
