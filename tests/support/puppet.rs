//! A pane whose output a test writes, and whose input it reads, byte for byte.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::{TestClient, TestServer, eventually};

const SCRIPT: &str = r#"stty raw -echo; mkfifo "$0.out"; exec 3<>"$0.out"; : >"$0.in"
cat <&0 >>"$0.in" &
printf ready; exec cat <&3"#;

/// Typed after whatever is being tested, to show that nothing more is on its way.
const END: &str = "§";

pub struct Puppet {
    pub pane: u32,
    output: File,
    input: PathBuf,
    taken: usize,
}

impl Puppet {
    /// `opening` is a command that takes a program and prints a pane's id, such as `["start"]`.
    pub fn open(server: &TestServer, opening: &[&str]) -> Self {
        let stem = server.path(&format!("puppet{}", fastrand::u32(..)));
        let pane = server.open(&[opening, &["--", "bash", "-c", SCRIPT, stem.to_str().unwrap()]].concat());
        server.wait_for(pane, "ready");
        let output = File::options().write(true).open(stem.with_extension("out")).unwrap();
        Self { pane, output, input: stem.with_extension("in"), taken: 0 }
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) {
        (&self.output).write_all(bytes.as_ref()).unwrap();
    }

    /// Returns once the client has drawn it. The pane must have the focus.
    #[track_caller]
    pub fn show(&self, client: &TestClient, bytes: impl AsRef<[u8]>) {
        let title = fastrand::u64(..).to_string();
        self.write([bytes.as_ref(), b"\x1b]2;", title.as_bytes(), b"\x07"].concat());
        client.wait_until("the pane's output", |outer| (outer.terminal.title() == title).then_some(()));
    }

    /// What it has read since it was last asked, up to and including `end`.
    #[track_caller]
    pub fn read_through(&mut self, end: &str) -> String {
        let read = eventually(&format!("the pane to read {end:?}"), || {
            let all = fs::read(&self.input).unwrap();
            let text = String::from_utf8_lossy(&all[self.taken..]);
            text.find(end).map(|at| text[..at + end.len()].to_owned())
        });
        self.taken += read.len();
        read
    }

    /// All that it has been sent since it was last asked. Keys at the client must be going to it.
    #[track_caller]
    pub fn read_all(&mut self, client: &TestClient) -> String {
        client.send(END);
        self.read_through(END).strip_suffix(END).unwrap().to_owned()
    }
}

/// A session whose only pane is a puppet, and a client that has drawn it.
pub fn puppet_show(server: &TestServer, cols: u16, rows: u16) -> (Puppet, TestClient) {
    let puppet = Puppet::open(server, &["start"]);
    let client = server.attach(cols, rows);
    puppet.show(&client, "\x1b[H\x1b[2J\x1b[3J");
    (puppet, client)
}

impl TestClient {
    /// The column and row, from 0, at which some text first shows. What is left of it must be one column a character.
    #[track_caller]
    pub fn find(&self, text: &str) -> (u16, u16) {
        let screen = self.wait_for_text(text);
        let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
        (line[..line.find(text).unwrap()].chars().count() as u16, row as u16)
    }

    /// `button` is as in an SGR report: 0 left, 1 middle, 2 right, plus 8 for Alt and 16 for Ctrl.
    pub fn click(&self, button: u8, at: (u16, u16)) {
        self.send(report(button, at, 'M') + &report(button, at, 'm'));
    }

    pub fn drag(&self, button: u8, from: (u16, u16), to: (u16, u16)) {
        self.send(report(button, from, 'M') + &report(button + 32, to, 'M') + &report(button, to, 'm'));
    }

    #[track_caller]
    pub fn wait_for_absence(&self, text: &str) -> String {
        self.wait_for(&format!("`{text}` to go"), |screen| !screen.contains(text))
    }

    /// The text of the next OSC 52 that the client sends.
    #[track_caller]
    pub fn next_copy(&self) -> String {
        use base64::prelude::*;
        let base64 = self.wait_until("a copy", |outer| {
            outer.terminal.take_events().into_iter().find_map(|event| match event {
                lockpane_term::Event::Clipboard { base64, .. } => Some(base64),
                _ => None,
            })
        });
        String::from_utf8(BASE64_STANDARD.decode(base64).unwrap()).unwrap()
    }
}

pub fn report(button: u8, (col, row): (u16, u16), last: char) -> String {
    format!("\x1b[<{button};{};{}{last}", col + 1, row + 1)
}
