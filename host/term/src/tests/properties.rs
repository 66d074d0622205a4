use std::collections::HashMap;

use fastrand::Rng;

use super::{OwnedCell, terminal};
use crate::parser::Parser;
use crate::{Options, Point, Size, Style, Terminal, text_width};

const SEEDS: u64 = 200;

const TEXT: &[&str] = &[
    "a",
    "word ",
    "a rather longer run of text",
    "  ",
    "é",
    "e\u{301}",
    "编译",
    "𠮷",
    "한",
    "\u{1112}\u{1161}",
    "🚀",
    "👍🏽",
    "👩‍💻",
    "🇯🇵",
    "❤\u{fe0f}",
    "─",
    "क्षि",
    "\x1b[31m",
    "\x1b[1;48;2;1;2;3m",
    "\x1b[4:3m",
    "\x1b[m",
    "\r\n",
    "\x1b]8;;x:y\x07",
    "\x1b]8;;\x07",
];
const FRAGMENTS: &[&str] = &[
    "\u{301}",
    "\u{200d}",
    "\u{fe0f}",
    "🇯",
    "🏽",
    "\u{600}",
    "\u{9b}",
    "\r",
    "\n",
    "\t",
    "\x08",
    "\x0e",
    "\x0f",
    "\x18",
    "\x7f",
    "\x1b",
    "\x1b[",
    "\x1b]2;t",
    "\x07",
    "\x1b\\",
    "\x1bP$qm",
    "\x1b_",
    "\x1b(0",
    "\x1b(B",
    "\x1b)0",
    "\x1bN",
    "\x1b6",
    "\x1b7",
    "\x1b8",
    "\x1b9",
    "\x1bM",
    "\x1bH",
    "\x1bV",
    "\x1bW",
    "\x1b#8",
    "\x1bc",
    "\x1b[4h",
    "\x1b[4l",
    "\x1b[?69h",
    "\x1b]133;A\x07",
    "\x1b]133;A;aid=1\x07",
    "\x1b]133;A;k=s\x07",
    "\x1b]133;P;k=r\x07",
    "\x1b]133;B\x07",
    "\x1b]133;C\x07",
    "\x1b]133;D;1\x07",
    "\x1b]133;D;0;aid=1\x07",
    "\x1b]11;#123\x07",
    "\x1b]111\x07",
];
const ACTIONS: &[&str] = &[
    "@", "A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K", "L", "M", "P", "S", "T", "X", "Z", "a", "b", "d", "e",
    "g", "m", "n", "r", "s", "t", "u", " @", " A", "!p", "\"q", "$r", "$t", "$v", "$x", "$z", "${", "'}", "'~", "*x",
    "*y",
];
const MODES: &[u16] = &[3, 6, 7, 41, 45, 47, 69, 1045, 1047, 1048, 1049, 2026];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn any_size(rng: &mut Rng) -> Size {
    let widest = pick(rng, &[3, 12, 12, 200]);
    Size { cols: rng.u16(1..=widest), rows: rng.u16(1..8) }
}

fn any_terminal(rng: &mut Rng) -> Terminal {
    Terminal::new(any_size(rng), Options { scrollback: pick(rng, &[0, 5, 1000]), checksum_reports: true })
}

fn any_output(rng: &mut Rng, pieces: usize) -> Vec<u8> {
    let piece = |_| match rng.u8(..20) {
        ..10 => pick(rng, TEXT).into(),
        10..14 => pick(rng, FRAGMENTS).into(),
        14 => format!("\x1b[?{}{}", pick(rng, MODES), pick(rng, &['h', 'l', 's', 'r'])).into(),
        15 => (0..rng.usize(..4)).map(|_| rng.u8(..)).collect(),
        _ => {
            let numbers = ["", "0", "1", "2", "3", "4", "5", "6", "9", "38", "42", "2:1", "300", "70000"];
            let count = pick(rng, &[0, 1, 1, 2, 2, 5, 8, 32]);
            let numbers: Vec<_> = (0..count).map(|_| pick(rng, &numbers)).collect();
            format!("\x1b[{}{}{}", pick(rng, &["", "", "", "?"]), numbers.join(";"), pick(rng, ACTIONS)).into()
        }
    };
    (0..pieces).flat_map::<Vec<u8>, _>(piece).collect()
}

/// The cells of a line, without its blank tail.
fn look(terminal: &Terminal, line: crate::Line) -> Vec<OwnedCell> {
    let mut cells = terminal.cells(line);
    while cells
        .pop_if(|(_, text, _, style, link)| text == " " && *style == Style::default() && link.is_none())
        .is_some()
    {}
    cells
}

fn everything(mut terminal: Terminal) -> impl PartialEq + std::fmt::Debug {
    let lines: Vec<_> =
        terminal.kept_lines().map(|line| (line, look(&terminal, line), terminal.wrapped(line))).collect();
    let state = (terminal.cursor(), terminal.input_modes(), terminal.title().to_owned());
    (lines, state, terminal.commands().collect::<Vec<_>>(), terminal.take_replies(), terminal.take_events())
}

#[test]
fn any_split_of_the_bytes_gives_the_same_result() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (mut whole, bytes) = (any_terminal(rng), any_output(rng, 150));
        let mut split = whole.clone();
        whole.feed(&bytes);
        let mut rest = &bytes[..];
        while let Some(piece) = rest.split_off(..rng.usize(1..9).min(rest.len())).filter(|piece| !piece.is_empty()) {
            split.feed(piece);
        }
        assert_eq!(everything(split), everything(whole), "seed {seed}");
    }
}

#[test]
fn a_terminal_read_from_a_checkpoint_carries_on_as_the_original_does() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (mut original, bytes) = (any_terminal(rng), any_output(rng, 200));
        let (before, after) = bytes.split_at(rng.usize(..bytes.len()));
        original.feed(before);
        if rng.bool() {
            original.resize(any_size(rng));
        }
        drop((original.take_replies(), original.take_events()));
        let mut checkpoint = Vec::new();
        original.write_checkpoint(&mut checkpoint).unwrap();
        let mut copy = Terminal::read_checkpoint(&checkpoint[..]).unwrap();
        let size = any_size(rng);
        for terminal in [&mut original, &mut copy] {
            terminal.feed(after);
            terminal.resize(size);
        }
        assert_eq!(everything(copy), everything(original), "seed {seed}");
    }
}

/// Commands whose output is far longer than a resize rewraps at once.
fn long_output(rng: &mut Rng) -> String {
    let piece = |_| match rng.u16(..400) {
        0 => "^]133;D;0\x07\r\n^]133;A\x07$ ^]133;B\x07run\r\n^]133;C\x07",
        1 => "^[44m^[K^[m\r\n",
        _ => pick(rng, TEXT),
    };
    (0..12_000).map(piece).collect()
}

/// Describes every line and mark, with lines counted from the first that is kept.
fn rewrapped(terminal: &Terminal) -> impl PartialEq + use<> {
    let first = terminal.first_line();
    let place = |point: Point| point.line.0.checked_sub(first.0).map(|line| (line, point.col));
    let rows: Vec<_> = terminal.screen.history.rows(first..terminal.screen_top()).map(|row| row.0.to_vec()).collect();
    let screen = terminal.kept_lines().skip(rows.len()).map(|line| (look(terminal, line), terminal.wrapped(line)));
    let commands = terminal.commands().map(|it| [it.prompt.start(), it.output.start, it.output.end].map(place));
    let prompts = terminal.prompt_lines().map(|line| place(line.start()));
    let marks = (commands.collect::<Vec<_>>(), prompts.collect::<Vec<_>>());
    (screen.collect::<Vec<_>>(), rows, marks, terminal.cursor())
}

fn through_a_snapshot(terminal: &mut Terminal) -> Terminal {
    let (mut snapshot, mut checkpoint) = (terminal.snapshot(), Vec::new());
    while !snapshot.write_part(&mut checkpoint, 1).unwrap() {
        terminal.write("This is no part of the snapshot.\r\n");
        terminal.clear_history();
    }
    Terminal::read_checkpoint(&checkpoint[..]).unwrap()
}

#[test]
fn rewrapping_in_steps_ends_as_rewrapping_at_once_does() {
    let mut deferred = 0;
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let size = Size { cols: rng.u16(8..60), rows: rng.u16(1..30) };
        let mut stepped = Terminal::new(size, Options { scrollback: pick(rng, &[900, 100_000]), ..Options::default() });
        stepped.write(&long_output(rng));
        let mut eager = stepped.clone();
        for _ in 0..3 {
            let size = any_size(rng);
            stepped.resize(size);
            eager.screen.resize_at_once(size);
            deferred += usize::from(stepped.is_rewrapping());
            assert!(stepped.all_text() == eager.all_text(), "seed {seed}");
            while stepped.is_rewrapping() {
                match rng.u8(..8) {
                    0 => stepped = through_a_snapshot(&mut stepped),
                    1 | 2 => {
                        let pieces = (0..40).map(|_| pick(rng, TEXT));
                        let output: String = pieces.chain(["\r\n^]133;D;0\x07^]133;A\x07"]).collect();
                        [&mut stepped, &mut eager].into_iter().for_each(|terminal| terminal.write(&output));
                    }
                    _ => {}
                }
                let top = stepped.screen_top();
                (0..rng.usize(1..4)).for_each(|_| stepped.continue_rewrap());
                assert_eq!(stepped.screen_top(), top, "seed {seed}");
            }
            assert!(rewrapped(&stepped) == rewrapped(&eager), "seed {seed} at {size:?}");
        }
    }
    assert!(deferred > 40, "only {deferred} resizes left any work");
}

#[test]
fn resizing_again_in_the_middle_of_a_rewrap_loses_no_text_or_mark() {
    let content = |terminal: &Terminal| {
        let outputs: Vec<_> = terminal.commands().map(|block| terminal.command_output(&block)).collect();
        (terminal.all_text(), outputs, terminal.prompt_lines().count())
    };
    for seed in 0..10 {
        let rng = &mut Rng::with_seed(seed);
        let mut terminal = terminal(40, 10);
        terminal.write(&long_output(rng));
        let before = content(&terminal);
        for _ in 0..6 {
            let taller = Size { rows: rng.u16(1..900), ..terminal.size() };
            terminal.resize(if rng.u8(..3) == 0 { taller } else { any_size(rng) });
            (0..rng.usize(..5)).for_each(|_| terminal.continue_rewrap());
            assert!(content(&terminal) == before, "seed {seed} at {:?}", terminal.size());
        }
        terminal.finish_rewrap();
        assert!(content(&terminal) == before, "seed {seed}");
    }
}

#[test]
fn the_fast_paths_give_what_one_byte_at_a_time_does() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (mut fast, bytes) = (any_terminal(rng), any_output(rng, 150));
        let (mut plain, mut parser) = (fast.clone(), Parser::default());
        fast.feed(&bytes);
        bytes.iter().for_each(|&byte| parser.step(&mut plain, byte));
        assert_eq!(everything(fast), everything(plain), "seed {seed}");
    }
}

#[test]
fn text_width_is_how_far_the_cursor_moves() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let pieces = (0..30).map(|_| if rng.bool() { pick(rng, TEXT) } else { pick(rng, &FRAGMENTS[..6]) });
        let text: String = pieces.filter(|piece| !piece.contains(char::is_control)).collect();
        let mut terminal = terminal(1000, 1);
        terminal.feed(text.as_bytes());
        assert_eq!(text_width(&text), usize::from(terminal.cursor().col), "seed {seed}: {text:?}");
    }
}

#[test]
fn resizing_and_resizing_back_loses_no_text_style_or_mark() {
    let content = |terminal: &Terminal| {
        let blocks: Vec<_> =
            terminal.commands().map(|block| (terminal.command_output(&block), block.command)).collect();
        (terminal.all_text(), blocks, terminal.prompt_lines().count())
    };
    let layout = |terminal: &Terminal| {
        let cells =
            terminal.kept_lines().flat_map(|line| terminal.cells(line).into_iter().map(move |cell| (line, cell)));
        let cursor = (terminal.screen_top().0 + u64::from(terminal.cursor().row), terminal.cursor().col);
        let prompts: Vec<_> = terminal.prompt_lines().collect();
        (cells.filter(|(_, cell)| cell.1 != " ").collect::<Vec<_>>(), cursor, prompts, terminal.prompt_input())
    };
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let size = Size { cols: rng.u16(8..40), rows: rng.u16(1..12) };
        let mut terminal = Terminal::new(size, Options::default());
        for _ in 0..rng.usize(1..6) {
            let output: String = (0..rng.usize(..30)).map(|_| pick(rng, TEXT)).collect();
            // Lines end in a visible character, because a row of nothing but trailing blanks is rightly dropped.
            let output = output.replace('\r', ".\r");
            terminal.write(&format!("^]133;A\x07$ ^]133;B\x07run\r\n^]133;C\x07{output}^]133;D;0\x07\r\n"));
        }
        terminal.write(&format!("^]133;A\x07$ ^]133;B\x07{}", pick(rng, &["", "typed", "typed\x08\x08"])));
        let before = (content(&terminal), layout(&terminal));
        for _ in 0..3 {
            terminal.resize(any_size(rng));
            assert_eq!(content(&terminal), before.0, "seed {seed} at {:?}", terminal.size());
        }
        terminal.resize(size);
        assert_eq!((content(&terminal), layout(&terminal)), before, "seed {seed}");
    }
}

#[test]
fn any_output_at_any_size_leaves_well_formed_lines_with_honest_stamps() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (mut terminal, mut seen) = (any_terminal(rng), HashMap::new());
        for _ in 0..20 {
            match rng.u8(..8) {
                0 | 1 => {
                    terminal.resize(any_size(rng));
                    seen.clear();
                }
                2 => terminal.feed(&(0..200).map(|_| rng.u8(..)).collect::<Vec<_>>()),
                _ => terminal.feed(&any_output(rng, 20)),
            }
            let (size, cursor) = (terminal.size(), terminal.cursor());
            assert!(cursor.col < size.cols && cursor.row < size.rows, "seed {seed}");
            for line in terminal.kept_lines().skip_while(|line| line.0 + 10 < terminal.screen_top().0) {
                let (cells, mut next) = (look(&terminal, line), 0);
                for (col, text, width, ..) in &cells {
                    assert!(
                        *col == next && !text.is_empty() && !text.contains(char::is_control),
                        "seed {seed}: {cells:?}"
                    );
                    next += u16::from(*width);
                }
                assert!(next <= size.cols, "seed {seed}");
                assert_eq!(*seen.entry(terminal.line_stamp(line)).or_insert(cells.clone()), cells, "seed {seed}");
            }
            for block in terminal.commands() {
                assert!(block.output.start <= block.output.end, "seed {seed}: {block:?}");
                assert!(!terminal.command_output(&block).contains('\x1b'), "seed {seed}");
            }
        }
    }
}
