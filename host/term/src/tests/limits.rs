use super::{fed, terminal};
use crate::geometry::MAX_SIDE;
use crate::{Event, Line, Options, Size, Terminal};

/// The state is plain data, so the length of its debug form grows with everything that it holds.
fn state_size(terminal: &Terminal) -> usize {
    format!("{terminal:?}").len()
}

#[test]
fn repainting_with_ever_new_titles_links_and_colours_stops_growing() {
    let mut terminal = fed(20, 2, "^[?1049h");
    let sizes = [0..100_000, 100_000..200_000].map(|frames| {
        for frame in frames {
            let [_, r, g, b] = u32::to_be_bytes(frame);
            let repaint = format!("\x1b[H\x1b]2;{frame}\x07\x1b]8;;x:{frame:06}\x07\x1b[38;2;{r};{g};{b}me\u{301}");
            terminal.feed(repaint.as_bytes());
        }
        state_size(&terminal)
    });
    assert!(sizes[1] < sizes[0] + sizes[0] / 10, "{sizes:?}");
    assert_eq!(terminal.cells(Line(0))[0].4.as_ref().unwrap().uri, "x:199999");
}

#[test]
fn repeating_a_sequence_stops_growing() {
    let cases = [
        ("", "^[>1u"),
        ("", "^]2;a\x07^[22t"),
        ("a", "\u{301}"),
        ("^[", "1;"),
        ("^P", "xx"),
        ("^_", "xx"),
        ("", "^]99;d=0;xx\x07"),
        ("", "^]133;A;aid=N\x07^]133;C;cmdline=x\x07\n"),
        ("^]133;A\x07", "^]133;B\x07xxxx\r\n^]133;A;k=s\x07"),
    ];
    for (start, unit) in cases {
        let mut terminal = Terminal::new(Size { cols: 10, rows: 2 }, Options { scrollback: 0, ..Options::default() });
        terminal.write(start);
        let sizes = [10_000..15_000, 15_000..20_000].map(|round| {
            terminal.write(&round.map(|count| unit.replace('N', &count.to_string())).collect::<String>());
            terminal.take_events();
            state_size(&terminal)
        });
        assert!(sizes[1] < sizes[0] + sizes[0] / 10, "{unit}: {sizes:?}");
    }
}

#[test]
fn an_overlong_string_is_ignored_whole_and_what_follows_is_not() {
    let mut terminal = fed(10, 2, &format!("^]52;c;{}", "A".repeat(3 << 20)));
    assert!(state_size(&terminal) < 10_000);
    terminal.write(&format!("\x07ok^]2;{}\x07", "é".repeat(5000)));
    assert_eq!((terminal.all_text().as_str(), terminal.title().len()), ("ok", 1024));
    assert_eq!(terminal.take_events(), [Event::TitleChanged]);
}

#[test]
fn replies_and_events_that_nobody_takes_are_bounded_and_counted() {
    let mut terminal = terminal(10, 2);
    terminal.listen_osc(&[1000]);
    terminal.write(&format!("{}^]1000;last\x07", "^]1000;\x07".repeat(20_000)));
    let events = terminal.take_events();
    assert_eq!(events.last(), Some(&Event::Osc { code: 1000, payload: "last".into() }));
    assert_eq!((events.len(), terminal.overflows()), (16_384, 20_001 - 16_384));
    let replies = terminal.ask(&"^[c".repeat(60_000));
    assert!(replies.len() < (1 << 20) + 100 && replies.ends_with('c'));
}

#[test]
fn a_size_is_held_within_the_limits() {
    let mut terminal = terminal(0, 0);
    assert_eq!(terminal.size(), Size { cols: 1, rows: 1 });
    terminal.resize(Size { cols: u16::MAX, rows: u16::MAX });
    assert_eq!(terminal.size(), Size { cols: MAX_SIDE, rows: MAX_SIDE });
}
