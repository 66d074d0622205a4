//! Routes OSC strings by their code, and handles links and the clipboard.

use crate::{Event, Link, Terminal};

const PROGRAM_STATUS: u32 = 7501;
const PROGRAM_STATUS_SUPPORT: &str = "?:states=idle,working,done,blocked,error:kinds=permission,question,auth";
const SELECTIONS: &str = "cpqs01234567";

impl Terminal {
    /// A reply ends with the `terminator` that its query had.
    pub(crate) fn osc(&mut self, text: &str, terminator: &str) {
        let (code, payload) = text.split_once(';').unwrap_or((text, ""));
        let Ok(code) = code.parse() else { return };
        if self.listened.contains(&code) {
            if code == PROGRAM_STATUS && payload == "?" {
                self.outbox.reply(format_args!("\x1b]{code};{PROGRAM_STATUS_SUPPORT}{terminator}"));
            }
            self.outbox.announce(Event::Osc { code, payload: payload.into() });
        }
        match code {
            0..=2 => self.set_title(code, payload),
            4 | 5 | 10..=19 | 104 | 105 | 110..=119 => self.color_osc(code as u16, payload, terminator),
            7 => self.report_folder_url(payload),
            8 => self.set_link(payload),
            9 => self.osc_9(payload),
            52 => self.clipboard(payload, terminator),
            99 => self.kitty_notice(payload, terminator),
            133 => self.command_mark(payload),
            633 => self.vscode_mark(payload),
            777 => self.rxvt_notice(payload),
            1337 => self.iterm_report(payload),
            9001 => self.shell_type_report(payload),
            _ => {}
        }
    }

    /// A notification, unless it starts with the number of one of ConEmu's commands, such as 4 for progress.
    fn osc_9(&mut self, payload: &str) {
        let (first, rest) = payload.split_once(';').unwrap_or((payload, ""));
        match first.parse() {
            Ok(9u8) => self.report_folder(rest.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(rest)),
            Ok(1..=12) => {}
            _ => self.notify("", payload),
        }
    }

    fn set_link(&mut self, payload: &str) {
        let (options, uri) = payload.split_once(';').unwrap_or_default();
        let id = options.split(':').find_map(|option| option.strip_prefix("id=")).unwrap_or_default();
        let usable = !uri.is_empty() && !payload.contains(char::is_control);
        self.screen.pen.link = if usable { self.links.number(Link { id: id.into(), uri: uri.into() }) } else { 0 };
    }

    fn clipboard(&mut self, payload: &str, terminator: &str) {
        let Some((asked, data)) = payload.split_once(';') else { return };
        let mut selection = String::new();
        for name in asked.chars() {
            if SELECTIONS.contains(name) && !selection.contains(name) {
                selection.push(name);
            }
        }
        if selection.is_empty() {
            selection.push('c');
        }
        if data == "?" {
            // An empty answer, so that the program does not wait for one.
            self.outbox.reply(format_args!("\x1b]52;{selection};{terminator}"));
        } else if data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)) {
            self.outbox.announce(Event::Clipboard { selection, base64: data.into() });
        }
    }
}
