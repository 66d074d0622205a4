//! Text on its way out of a pane: to the clipboard, a paste buffer, an editor or the browser.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::editor::Editor;
use super::reader::{Reader, Slices};
use super::selection::{Extent, Selection};
use crate::display::OuterTerminal;
use crate::tasks::{Tasks, off_thread};
use lockpane_base::error::{Error, Result};
use lockpane_protocol::stream::{Down, is_openable};
use lockpane_session::{Notice, PaneId, Session};
use lockpane_term::input::PASTE_LIMIT;
use lockpane_term::{Line, Point};

#[derive(Default)]
pub struct Clipboard {
    /// There is at most one, because the client's input waits while text is being read.
    reading: Option<Reading>,
    /// The latest copy, as text and in Base64, until [`Self::flush`] sends it.
    unsent: Option<(String, String)>,
    /// These messages ask the client's own machine to copy text or open a link.
    outbox: Vec<Down>,
}

struct Reading {
    pane: PaneId,
    reader: Reader,
    purpose: Purpose,
}

enum Purpose {
    Copy,
    /// The pane leaves copy mode once the copy has succeeded.
    CopyAndLeave,
    Edit(Editor),
}

/// One copy in each of the forms that it is needed in.
struct Copied {
    text: String,
    buffer: Arc<str>,
    base64: String,
    report: String,
}

impl Clipboard {
    pub fn copy_text(tasks: &mut Tasks, text: String) {
        copy(tasks, text.into(), None);
    }

    pub fn copy_selection(&mut self, session: &Session, tasks: &mut Tasks, pane: PaneId, it: Selection) -> Result<()> {
        self.read(session, tasks, pane, it.extent(&session.pane(pane)?.terminal), Purpose::Copy)
    }

    pub fn copy_and_leave(&mut self, session: &Session, tasks: &mut Tasks, pane: PaneId, it: Selection) -> Result<()> {
        self.read(session, tasks, pane, it.extent(&session.pane(pane)?.terminal), Purpose::CopyAndLeave)
    }

    pub fn copy_last_output(&mut self, session: &Session, tasks: &mut Tasks, pane: PaneId) -> Result<()> {
        let terminal = &session.pane(pane)?.terminal;
        let block = terminal.last_command();
        let block = block.ok_or_else(|| Error::not_found("no shell has marked a finished command in this pane"))?;
        if terminal.alternate_screen() {
            // The output lies on the hidden main screen, which a terminal gives out only in one piece.
            Self::copy_text(tasks, terminal.command_output(&block));
            return Ok(());
        }
        let extent = Extent { start: block.output.start, end: block.output.end, is_rectangle: false };
        self.read(session, tasks, pane, extent, Purpose::Copy)
    }

    pub fn edit_history(
        &mut self,
        session: &Session,
        tasks: &mut Tasks,
        outer: &OuterTerminal,
        pane: PaneId,
    ) -> Result<()> {
        let all = Extent { start: Line(0).start(), end: Point { line: Line(u64::MAX), col: 0 }, is_rectangle: false };
        self.read(session, tasks, pane, all, Purpose::Edit(Editor::choose(outer, session.paths())?))
    }

    pub fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// Reads one more slice of the text that is being copied or edited, and sends the text on if that was the last.
    pub fn continue_reading(&mut self, session: &Session, tasks: &mut Tasks) -> Result<()> {
        let Some(mut reading) = self.reading.take() else { return Ok(()) };
        let Some(slices) = reading.reader.step(&session.pane(reading.pane)?.terminal)? else {
            self.reading = Some(reading);
            return Ok(());
        };
        match reading.purpose {
            Purpose::Copy => copy(tasks, slices, None),
            Purpose::CopyAndLeave => copy(tasks, slices, Some(reading.pane)),
            Purpose::Edit(editor) => editor.open(tasks, slices),
        }
        Ok(())
    }

    /// Sends the latest copy to the terminal and the client.
    pub fn flush(&mut self, outer: &mut OuterTerminal) {
        if let Some((text, base64)) = self.unsent.take() {
            outer.clipboard = Some(("c".into(), base64));
            self.send_to_client(text);
        }
    }

    /// Passes on a pane's OSC 52. Returns what to tell the person, if it sets the clipboard.
    pub fn copy_for_pane(&mut self, outer: &mut OuterTerminal, selection: String, base64: String) -> Option<String> {
        let is_for_clipboard = selection.is_empty() || selection.contains(['c', 's']);
        let bytes = BASE64_STANDARD.decode(&base64).ok().filter(|_| is_for_clipboard);
        outer.clipboard = Some((selection, base64));
        let text = String::from_utf8_lossy(&bytes?).into_owned();
        let report = report(&text);
        self.send_to_client(text);
        Some(report)
    }

    /// Returns a notice that names the plugin. A word on the status line would give way to the client's own report.
    pub fn copy_for_plugin(&mut self, outer: &mut OuterTerminal, plugin: &str, text: &str) -> Notice {
        self.unsent = Some((text.into(), BASE64_STANDARD.encode(text)));
        self.flush(outer);
        Notice::new(&format!("{plugin} copied {}", characters(text)))
    }

    pub fn open_link(&mut self, link: String) -> Result<()> {
        if !is_openable(&link) {
            return Err(Error::denied(format!("only http, https, file and mailto links are opened, not {link}")));
        }
        self.outbox.push(Down::Open(link));
        Ok(())
    }

    pub fn take_outbox(&mut self) -> Vec<Down> {
        std::mem::take(&mut self.outbox)
    }

    fn read(
        &mut self,
        session: &Session,
        tasks: &mut Tasks,
        pane: PaneId,
        extent: Extent,
        purpose: Purpose,
    ) -> Result<()> {
        self.reading = Some(Reading { pane, reader: Reader::new(&session.pane(pane)?.terminal, extent), purpose });
        self.continue_reading(session, tasks)
    }

    fn send_to_client(&mut self, text: String) {
        self.outbox.retain(|waiting| !matches!(waiting, Down::Copy(_)));
        self.outbox.push(Down::Copy(text));
    }
}

/// Joins and encodes the text in the background, and then keeps it as a paste buffer and as the latest copy.
fn copy(tasks: &mut Tasks, slices: Slices, leaving_copy_mode: Option<PaneId>) {
    tasks.spawn_before_input(off_thread(|| encode(slices.join())), move |ui, cx, copied| {
        let Copied { text, buffer, base64, report } = copied?;
        if let Some(pane) = leaving_copy_mode {
            ui.viewports.close(pane);
        }
        if !text.is_empty() {
            // A read-only client can copy too, though not into the session's buffers.
            let _ = cx.add_paste_buffer(buffer);
            ui.clipboard.unsent = Some((text, base64));
            ui.say(cx.now, &report);
        }
        Ok(())
    });
}

fn encode(text: String) -> Result<Copied> {
    if text.len() > PASTE_LIMIT {
        let limit = PASTE_LIMIT >> 20;
        return Err(Error::limit(format!("a copy holds at most {limit} MiB; use `capture-pane --scrollback`")));
    }
    Ok(Copied { buffer: text.as_str().into(), base64: BASE64_STANDARD.encode(&text), report: report(&text), text })
}

/// A terminal never says whether it honoured an OSC 52, so this does not say "copied". The client does, if it can.
fn report(text: &str) -> String {
    format!("Asked your terminal to copy {}", characters(text))
}

fn characters(text: &str) -> String {
    let count = text.chars().count();
    format!("{count} character{}", if count == 1 { "" } else { "s" })
}
