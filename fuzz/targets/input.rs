//! Whatever a terminal sends, with whatever pauses, decodes to events that can be encoded for any pane, and nothing is
//! held for ever.
//!
//! The input is cut at each 0xff. A piece is a byte for the pause and the pane's modes, then what the terminal sends.

#![no_main]

use std::time::{Duration, Instant};

use lockpane_term::input::{Decoder, Event, encode_key, encode_mouse, encode_paste};
use lockpane_term::{InputModes, Options, Size, Terminal};

const PASTE_END: &[u8] = b"\x1b[201~";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut decoder, mut now) = (Decoder::new(), Instant::now());
    for (&choice, sent) in data.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first) {
        now += Duration::from_millis([0, 10, 100, 5000][usize::from(choice >> 6)]);
        let mut events = decoder.expire(now);
        events.extend(decoder.feed(sent, now));
        let modes = modes(choice);
        events.iter().for_each(|event| encode(event, &modes));
    }
    decoder.expire(now + Duration::from_secs(60)).iter().for_each(|event| encode(event, &modes(0)));
    assert_eq!(decoder.deadline(), None);
});

fn modes(choice: u8) -> InputModes {
    let mut pane = Terminal::new(Size { cols: 1, rows: 1 }, Options::default());
    let mouse = [1000, 1005, 1006, 1015, 1016][usize::from(choice % 5)];
    pane.feed(format!("\x1b[?2004;1003;{mouse}h\x1b[>{}u\x1b[>4;{}m", choice & 0x1f, choice % 3).as_bytes());
    pane.input_modes()
}

fn encode(event: &Event, modes: &InputModes) {
    let mut out = Vec::new();
    match event {
        Event::Key(key) => {
            encode_key(key, modes, &mut out);
            assert!(!key.chord().to_string().contains(char::is_control), "{key:?}");
        }
        Event::Mouse(mouse) => drop(encode_mouse(mouse, modes, (10, 20), &mut out)),
        Event::Paste(content) => {
            encode_paste(content, modes, &mut out);
            assert!(out.windows(PASTE_END.len()).filter(|&window| window == PASTE_END).count() <= 1);
        }
        _ => {}
    }
}
