use super::{fed, terminal};
use crate::{Line, Options, Point, Size, Terminal};

fn numbered(lines: std::ops::Range<usize>) -> String {
    lines.map(|line| format!("line {line}\r\n")).collect()
}

#[test]
fn a_region_feeds_history_only_if_it_starts_at_the_top() {
    let footer = "^[21;1Hw\r\nx\r\ny\r\nz";
    let terminal = fed(80, 24, &format!("{footer}^[1;20r^[20;1H{}", numbered(0..300)));
    assert_eq!(terminal.all_text().trim_start(), numbered(0..300).replace('\r', "") + "\nw\nx\ny\nz");
    assert_eq!(terminal.screen_text()[20..], ["w", "x", "y", "z"]);
    for setup in ["^[2;20r^[20;1H", "^[?1049h", "^[?69h^[1;40s"] {
        let terminal = fed(80, 24, &format!("{setup}{}^[?1049l", numbered(0..300)));
        assert_eq!(terminal.history_text(), [""; 0], "{setup}");
    }
}

#[test]
fn history_keeps_the_latest_lines_under_the_numbers_they_had() {
    let mut terminal = Terminal::new(Size { cols: 20, rows: 3 }, Options { scrollback: 5000, ..Options::default() });
    terminal.write(&numbered(0..12_000));
    assert_eq!((terminal.first_line(), terminal.screen_top()), (Line(6998), Line(11_998)));
    assert!((6998..12_000).all(|line| terminal.line_text(Line(line)) == format!("line {line}")));
    assert_eq!(terminal.line_text(Line(6997)), "");
    terminal.set_options(Options { scrollback: 2, ..Options::default() });
    assert_eq!(terminal.history_text(), ["line 11996", "line 11997"]);
    terminal.write("^[?1049h");
    assert_eq!(terminal.first_line(), terminal.screen_top());
    terminal.write("^[?1049l");
    terminal.clear_history();
    assert_eq!((terminal.first_line(), terminal.all_text().as_str()), (Line(11_998), "line 11998\nline 11999"));
}

#[test]
fn clearing_the_screen_keeps_it_in_history_until_that_is_cleared_too() {
    let mut terminal = fed(10, 4, "a\r\nb^[H^[2J^[2J");
    assert_eq!(terminal.history_text(), ["a", "b"]);
    terminal.write("^[3J");
    assert_eq!(terminal.all_text(), "");
}

#[test]
fn a_stamp_follows_its_row_through_a_scroll_and_changes_with_it() {
    let mut terminal = fed(10, 3, "a\r\nb\r\nc");
    let stamps = [1, 2].map(|line| terminal.line_stamp(Line(line)));
    terminal.write("x\r\n");
    assert_eq!(terminal.line_stamp(Line(1)), stamps[0]);
    assert_ne!(terminal.line_stamp(Line(2)), stamps[1]);
}

#[test]
fn text_between_joins_soft_wraps_and_excludes_its_end() {
    let at = |line, col| Point { line: Line(line), col };
    for rows in [1, 5] {
        let terminal = fed(4, rows, "abc efg  \r\n编译\r\nz");
        assert_eq!(terminal.text_between(at(0, 1), at(1, 2)), "bc ef");
        assert_eq!(terminal.text_between(at(1, 0), at(3, 2)), "efg\n编");
        assert_eq!(terminal.text_between(at(3, 2), at(1, 0)), "");
        assert_eq!([0, 3].map(|line| terminal.wrapped(Line(line))), [true, false]);
    }
}

#[test]
fn resizing_rewraps_text_and_keeps_the_cursor_at_its_character() {
    let cases = [
        // (case, input on a screen of 6 by 3, new size, history, screen, cursor)
        ("wider", "abcdefgh", (9, 3), "", "abcdefgh||", (0, 8)),
        ("narrower", "abcde\r\n$ ", (2, 3), "ab", "cd|e|$", (2, 1)),
        ("the cursor within a line", "abcdefgh^[1;5H", (3, 3), "", "abc|def|gh", (1, 1)),
        ("a wide cell at the edge", "a编译", (4, 3), "", "a编|译|", (1, 2)),
        ("the gap before one is not text", "abcde编", (8, 3), "", "abcde编||", (0, 7)),
        ("shorter, with room below", "a", (6, 1), "", "a", (0, 1)),
        ("shorter and full", "a\r\nb\r\nc", (6, 2), "a", "b|c", (1, 1)),
        ("taller draws on history", "a\r\nb\r\nc\r\nd", (6, 5), "", "a|b|c|d|", (3, 1)),
        ("but not after a clear", "a^[H^[2Jb", (6, 5), "a", "b||||", (0, 1)),
        ("a coloured tail does not wrap", "a^[44m^[K^[m\r\n", (3, 3), "", "a||", (1, 0)),
        ("the alternate screen is cropped", "^[?1049hab编efg", (3, 3), "", "ab|g|", (1, 1)),
    ];
    for (case, input, (cols, rows), history, screen, cursor) in cases {
        let mut terminal = fed(6, 3, input);
        terminal.resize(Size { cols, rows });
        let found = (terminal.history_text().join("|"), terminal.shown(), terminal.position());
        assert_eq!(found, (history.into(), screen.into(), cursor), "{case}");
    }
}

#[test]
fn the_main_screen_is_rewrapped_behind_the_alternate() {
    let mut terminal = fed(6, 3, "abcdefgh^[?1049h^[H");
    terminal.resize(Size { cols: 10, rows: 3 });
    terminal.write("^[?1049lX");
    assert_eq!(terminal.shown(), "abcdefghX||");
}

#[test]
fn narrowing_a_full_history_loses_nothing_and_the_excess_goes_as_output_comes() {
    let mut terminal = terminal(10, 2);
    terminal.set_options(Options { scrollback: 20, ..Options::default() });
    terminal.write(&numbered(0..50));
    let text = terminal.all_text();
    terminal.resize(Size { cols: 2, rows: 2 });
    assert_eq!(terminal.all_text(), text);
    terminal.write(&"\r\n".repeat(100));
    assert_eq!(terminal.history_text().len(), 20);
}

#[test]
fn one_very_long_line_is_rewrapped_in_steps_too() {
    let text: String = (0..30_000).map(|number| format!("{number},")).collect();
    let mut terminal = fed(100, 5, &text);
    terminal.resize(Size { cols: 33, rows: 5 });
    assert!(terminal.is_rewrapping() && terminal.all_text() == text);
    terminal.finish_rewrap();
    assert!(terminal.all_text() == text);
    assert!(terminal.history_text().iter().all(|row| row.len() <= 33));
    assert!(terminal.history_text().iter().filter(|row| row.len() < 33).count() <= 1);
}

#[test]
fn a_rewrap_ends_when_its_lines_are_cleared_or_flooded_out() {
    for (output, kept) in [("^[3J".to_owned(), 0), ("\r\n".repeat(10_000), 10_000)] {
        let mut terminal = fed(20, 3, &numbered(0..9000));
        terminal.resize(Size { cols: 6, rows: 3 });
        terminal.continue_rewrap();
        assert!(terminal.is_rewrapping());
        terminal.write(&output);
        assert_eq!((terminal.is_rewrapping(), terminal.history_text().len()), (false, kept));
    }
}

#[test]
fn lines_that_are_trimmed_in_the_middle_of_a_rewrap_do_not_come_back() {
    let mut terminal = fed(20, 3, &numbered(0..9000));
    terminal.resize(Size { cols: 30, rows: 3 });
    terminal.continue_rewrap();
    terminal.set_options(Options { scrollback: 5000, ..Options::default() });
    terminal.finish_rewrap();
    assert!(terminal.all_text() == numbered(3998..9000).replace('\r', "").trim_end());
}

#[test]
fn only_a_long_history_is_left_for_the_owner_to_free() {
    for (lines, is_left) in [(100, false), (5000, true)] {
        let mut terminal = fed(1000, 3, &"x".repeat(1000 * lines));
        terminal.clear_history();
        assert_eq!((terminal.take_discarded().is_some(), terminal.history_text().len()), (is_left, 0));
    }
}
