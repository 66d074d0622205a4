//! Replays recordings of real programs, and compares the screens that they leave with reference ones.

use std::fs;

use lockpane_term::{Options, Size, Terminal};
use serde::Deserialize;

#[derive(Deserialize)]
struct Reference {
    cols: u16,
    rows: u16,
    screen: Vec<String>,
}

/// The references are Alacritty's screens. These are the rows on which xterm's rules give another.
fn follow_xterm(name: &str, screen: &mut [String]) {
    match name {
        // DECALN moves the cursor home, so the next prompt is on the second row.
        "decaln_reset" => screen.swap(1, 4),
        // DECSED and DECSEL erase all but the protected letter.
        "selective_erasure" => screen[..2].fill(" B".into()),
        _ => {}
    }
}

#[test]
fn recordings_leave_their_reference_screens_however_they_are_read() {
    replay("terminal", 28);
}

#[test]
fn more_recordings_leave_their_reference_screens() {
    replay("terminal-more", 14);
}

fn replay(folder: &str, expected: usize) {
    let mut replayed = 0;
    for entry in fs::read_dir(crate::shared().join(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "recording") {
            continue;
        }
        let name = path.file_stem().unwrap().to_str().unwrap();
        let Reference { cols, rows, mut screen } =
            serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
        follow_xterm(name, &mut screen);
        let bytes = fs::read(&path).unwrap();
        for read_size in [1, 7, 4096] {
            let mut terminal = Terminal::new(Size { cols, rows }, Options::default());
            bytes.chunks(read_size).for_each(|read| terminal.feed(read));
            assert_eq!(terminal.screen_text(), screen, "{name}, in reads of {read_size} bytes");
        }
        replayed += 1;
    }
    assert!(replayed >= expected, "only {replayed} recordings were found");
}
