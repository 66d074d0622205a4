//! What the client draws, replayed in an emulator, equals the pane.

use fastrand::Rng;
use lockpane_term::{Attributes, Color, Line, Options, Size, Style, Terminal};

use crate::support::{Puppet, TestClient, TestServer, eventually, puppet_show};

const TEXTS: [&str; 14] = [
    "plain",
    " ",
    "   ",
    "x",
    "é",
    "e\u{301}",
    "日本語",
    "한",
    "😀",
    "👩‍💻",
    "❤️",
    "🇳🇴",
    "─┼─",
    "a long run of ordinary text",
];

const CONTROLS: [&str; 26] = [
    "\r\n",
    "\r\n",
    "\n",
    "\r",
    "\t",
    "\x08",
    "\x1bM",
    "\x1b[K",
    "\x1b[1K",
    "\x1b[J",
    "\x1b[2L",
    "\x1b[M",
    "\x1b[3@",
    "\x1b[2P",
    "\x1b[5X",
    "\x1b[S",
    "\x1b[2T",
    "\x1b[3;9r",
    "\x1b[r",
    "\x1b[?25l",
    "\x1b[?25h",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[4 q",
    "\x1b]8;;\x1b\\",
    "\x1b[m",
];

const RARE: [&str; 5] = ["\x1b[2J", "\x1bc", "\x1b[?5h", "\x1b[?5l", "\x1b#8"];

fn output(random: &mut Rng) -> String {
    let piece = |random: &mut Rng| match random.u8(..100) {
        ..45 => random.choice(TEXTS).unwrap().repeat(random.usize(1..4)),
        45..68 => random.choice(CONTROLS).unwrap().into(),
        68..78 => format!("\x1b[{};{}H", random.u8(..30), random.u8(..90)),
        78..86 => format!(
            "\x1b[{}m",
            random.choice([1, 2, 3, 4, 5, 7, 8, 9, 22, 24, 27, 31, 39, 44, 49, 53, 92, 105]).unwrap()
        ),
        86..89 => format!("\x1b[{};5;{}m", random.choice([38, 48, 58]).unwrap(), random.u8(..)),
        89..92 => format!("\x1b[{};2;{};7;{}m", random.choice([38, 48, 58]).unwrap(), random.u8(..), random.u8(..)),
        92..95 => format!("\x1b[4:{}m", random.u8(..6)),
        95..99 => format!("\x1b]8;id={};https://a.test/{}\x1b\\", random.u8(..2), random.u8(..3)),
        _ => random.choice(RARE).unwrap().into(),
    };
    (0..random.usize(1..40)).map(|_| piece(random)).collect()
}

type Look = (String, Style, Option<String>);

/// One entry a column. The right half of a wide cell has no text.
fn row(terminal: &Terminal, index: u16) -> Vec<Look> {
    let mut cells: Vec<Look> = Vec::new();
    terminal.visit_line(Line(terminal.screen_top().0 + u64::from(index)), |cell| {
        cells.push((cell.text.into(), cell.style, cell.link.map(|link| link.uri.clone())));
        cells.extend((cell.width == 2).then(Look::default));
    });
    cells.resize(terminal.size().cols.into(), (" ".into(), Style::default(), None));
    let drawn = cells.iter_mut().filter(|(text, ..)| terminal.reverse_video() && !text.is_empty());
    drawn.for_each(|(_, style, _)| style.attributes.toggle(Attributes::REVERSE));
    cells
}

fn difference(pane: &Terminal, outer: &Terminal, (left, top): (u16, u16)) -> Option<String> {
    for index in 0..pane.size().rows {
        let pairs = row(pane, index).into_iter().zip(row(outer, top + index).into_iter().skip(left.into()));
        if let Some((col, (own, drawn))) = pairs.enumerate().find(|(_, (own, drawn))| own != drawn) {
            return Some(format!("row {index}, column {col}: {own:?} is drawn as {drawn:?}"));
        }
    }
    let (own, drawn) = (pane.cursor(), outer.cursor());
    let is_in_place = (own.col + left, own.row + top, own.shape) == (drawn.col, drawn.row, drawn.shape);
    (own.visible != drawn.visible || own.visible && !is_in_place).then(|| format!("{own:?} is drawn as {drawn:?}"))
}

/// `origin` is where the puppet's pane is on the client's screen.
fn check_random_output(server: &TestServer, puppet: &Puppet, client: &TestClient, origin: (u16, u16), seed: u64) {
    let size = || serde_json::from_value::<Size>(server.pane(puppet.pane)).unwrap();
    puppet.show(client, "\x1bc");
    let (mut random, mut pane) = (Rng::with_seed(seed), Terminal::new(size(), Options::default()));
    for round in 0..120 {
        if round % 40 == 20 {
            client.prefix("?");
            client.wait_for_text("Help");
        } else if round % 40 == 39 {
            let outer = client.with(|outer| outer.terminal.size());
            client.resize(outer.cols - 3, outer.rows + 1);
            pane.resize(eventually("the new size", || Some(size()).filter(|&new| new != pane.size())));
        }
        let bytes = output(&mut random);
        pane.feed(bytes.as_bytes());
        puppet.show(client, &bytes);
        if round % 40 == 20 {
            client.send("\x03");
        }
        let mut last = None;
        client.wait_until(&format!("round {round} of seed {seed}, {bytes:?}"), |outer| {
            let found = difference(&pane, &outer.terminal, origin);
            found.iter().filter(|_| found != last).for_each(|found| println!("round {round}: {found}"));
            last = found;
            last.is_none().then_some(())
        });
    }
}

#[test]
fn a_pane_that_fills_the_terminal_is_drawn_as_it_is() {
    let server = TestServer::new();
    let (puppet, client) = puppet_show(&server, 80, 16);
    check_random_output(&server, &puppet, &client, (0, 0), 1);
}

#[test]
fn a_pane_between_the_sidebar_and_another_is_drawn_as_it_is() {
    let server = TestServer::new();
    let puppet = Puppet::open(&server, &["start"]);
    let client = server.in_terminal(131, 16, &["attach", "--relay"]);
    client.wait_for_text("ready");
    server.open(&["split-pane", "-h", "--no-focus", "--", "sh", "-c", "echo neighbour; cat"]);
    client.wait_for_text("neighbour");
    check_random_output(&server, &puppet, &client, (30, 1), 2);
    client.wait_for_text("│neighbour");
}

#[test]
fn no_frame_shows_a_pane_in_the_middle_of_a_synchronized_update() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    puppet.write("\x1b[?2026$p");
    assert_eq!(puppet.read_through("y"), "\x1b[?2026;2$y");
    puppet.show(&client, "frame 0");
    let (start, mut replay) = client.with(|outer| (outer.bytes.len(), outer.terminal.clone()));
    for frame in 1..=20 {
        // Each write ends one update and begins the next, and the answer shows that the server has read it.
        puppet.write(format!("\x1b[?2026h\x1b[H\x1b[2Jframe {frame}\x1b[?2026l\x1b[?2026h\x1b[H\x1b[2Jhalf\x1b[5n"));
        puppet.read_through("n");
        client.prefix("\x1b[27u");
    }
    puppet.write("\x1b[H\x1b[2Jframe last\x1b[?2026l");
    client.wait_for_text("frame last");
    for byte in client.with(|outer| outer.bytes[start..].to_vec()) {
        replay.feed(&[byte]);
        let line = replay.line_text(replay.screen_top());
        assert!(line.starts_with("frame"), "{line:?}");
    }
    puppet.write("\x1b[?2026h\x1b[Hnever ended");
    client.wait_for_text("never ended");
}

#[test]
fn a_pane_that_never_leaves_its_updates_does_not_hold_up_the_chrome() {
    let server = TestServer::start();
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    let endless = r"printf '\033[?2026h'; while sleep 0.05; do printf '\033[?02026l\033[?2026h'; done";
    server.open(&["new-tab", "--no-focus", "--", "sh", "-c", endless]);
    client.wait_for_text(" 2 ");
    client.prefix("2");
    client.prefix("?");
    client.wait_for_text("Help");
}

#[test]
fn lines_that_leave_a_region_at_the_top_can_be_scrolled_back_to() {
    let server = TestServer::new();
    let (puppet, client) = puppet_show(&server, 80, 25);
    let lines: String = (1..=300).map(|number| format!("line {number}\r\n")).collect();
    puppet.show(&client, format!("\x1b[21;1Hfooter\x1b[1;20r\x1b[20;1H{lines}"));
    assert_eq!(client.find("footer"), (0, 20));
    puppet.show(&client, format!("\x1b[2;20r\x1b[20;1H{}", "lost\r\n".repeat(50)));
    client.prefix("[g/line\rVGy");
    let copied = client.next_copy();
    let kept: Vec<&str> = copied.lines().filter(|line| line.starts_with("line")).collect();
    assert_eq!(kept, lines.lines().take(282).collect::<Vec<_>>());
    assert_eq!(copied.matches("lost").count(), 18);
}

#[test]
fn colours_are_reduced_for_a_terminal_that_lacks_them() {
    for (name, value, expected) in [("TERM_PROGRAM", "Apple_Terminal", 208), ("TERM", "linux", 3)] {
        let mut server = TestServer::new();
        server.env.insert(name.into(), value.into());
        let (puppet, client) = puppet_show(&server, 80, 24);
        puppet.write("\x1b[38;2;255;135;0morange");
        client.wait_for_text("orange");
        assert_eq!(client.with(|outer| row(&outer.terminal, 0)[0].1.foreground), Color::Indexed(expected), "{value}");
    }
}
