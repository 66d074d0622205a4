use super::{fed, terminal};
use crate::{Attributes, Color, Line, Link, Rgb, Style, Underline, text_width};

#[test]
fn a_grapheme_takes_one_cell_of_the_width_that_text_width_gives() {
    let cases = [
        ("é", 1),
        ("e\u{301}\u{323}", 1),
        ("编", 2),
        ("𠮷", 2),
        ("\u{1112}\u{1161}\u{11ab}", 2),
        ("🚀", 2),
        ("👍🏽", 2),
        ("👨‍👩‍👧‍👦", 2),
        ("🇯🇵", 2),
        ("❤", 1),
        ("❤\u{fe0f}", 2),
        ("1\u{fe0f}\u{20e3}", 2),
        ("a\u{200b}", 1),
        ("\u{ad}", 1),
    ];
    for (grapheme, width) in cases {
        let text = format!("{grapheme}{grapheme}|");
        let terminal = fed(10, 1, &text);
        let cells: Vec<_> =
            terminal.cells(Line(0)).into_iter().map(|(col, text, width, ..)| (col, text, width)).collect();
        let expected = [(0, grapheme, width), (width.into(), grapheme, width), (2 * u16::from(width), "|", 1)];
        assert_eq!(cells, expected.map(|(col, text, width)| (col, text.to_owned(), width)));
        assert_eq!(text_width(&text), usize::from(terminal.cursor().col), "{grapheme}");
    }
}

#[test]
fn wide_cells_are_never_left_in_halves() {
    let cases = [
        ("wraps early", "abc编", "abc|编"),
        ("widens at the edge", "abc❤\u{fe0f}", "abc|❤\u{fe0f}"),
        ("a mark joins the last column", "abcd\u{301}", "abcd\u{301}|"),
        ("a mark with no base is dropped", "\u{301}a", "a|"),
        ("left half overwritten", "编译\rx", "x 译|"),
        ("right half overwritten", "编译^[2Gx", " x译|"),
        ("both overwritten", "编译^[2G完", " 完|"),
        ("half erased", "编译^[2G^[X", "  译|"),
        ("half deleted", "编译\r^[P", " 译|"),
        ("half pushed off", "编译\r^[@", " 编|"),
        ("no room and no autowrap", "^[?7labc编", "abc|"),
    ];
    for (case, input, expected) in cases {
        assert_eq!(fed(4, 2, input).shown(), expected, "{case}");
    }
    assert_eq!(fed(4, 2, "abc编").all_text(), "abc编");
}

#[test]
fn bad_utf8_is_replaced_as_the_standard_library_does() {
    let cases: [&[u8]; 6] = [b"a\xffb", b"a\xe2\x82b", b"\xc0\xafx", b"\xed\xa0\x80x", b"\xf4\x90\x80\x80x", b"\x9bx"];
    for bytes in cases {
        let mut terminal = terminal(10, 1);
        terminal.feed(bytes);
        assert_eq!(terminal.shown(), String::from_utf8_lossy(bytes));
    }
    assert_eq!(fed(10, 1, "a\u{9b}2Jb").shown(), "a2Jb");
}

#[test]
fn sgr_styles_a_cell_on_screen_and_in_history() {
    let plain = Style::default();
    let rgb = Color::Rgb(Rgb { r: 1, g: 2, b: 3 });
    let cases = [
        ("1;2;3;5;7;8;9;53", Style { attributes: Attributes::all(), ..plain }),
        ("1;2;3;4;5;7;8;9;53;22;23;24;25;27;28;29;55", plain),
        ("31;104", Style { foreground: Color::Indexed(1), background: Color::Indexed(12), ..plain }),
        ("38;5;200;48;2;1;2;3", Style { foreground: Color::Indexed(200), background: rgb, ..plain }),
        ("38:2::1:2:3;48:2:1:2:3", Style { foreground: rgb, background: rgb, ..plain }),
        ("4:3;58:5:9", Style { underline: Underline::Curly, underline_color: Color::Indexed(9), ..plain }),
        ("4;4:0;31;39;41;49;58;5;1;59", plain),
        ("21", Style { underline: Underline::Double, ..plain }),
        ("38;5;999;1", Style { attributes: Attributes::BOLD, ..plain }),
        ("1;;3", Style { attributes: Attributes::ITALIC, ..plain }),
        (">4;2", plain),
    ];
    for (parameters, expected) in cases {
        let mut terminal = fed(4, 1, &format!("^[{parameters}mx^[m"));
        assert_eq!(terminal.cells(Line(0))[0].3, expected, "{parameters}");
        terminal.write("\n");
        assert_eq!(terminal.cells(Line(0))[0].3, expected, "{parameters} in history");
    }
}

#[test]
fn erased_cells_take_the_background_alone() {
    let blue = Style { background: Color::Indexed(4), ..Style::default() };
    for input in ["^[K", "^[2J", "^[9X", "^[9@", "^[9P", "^[L", "^[M", "^[T"] {
        let styles: Vec<_> = fed(3, 1, &format!("^[4;31;44m{input}")).cells(Line(0)).iter().map(|it| it.3).collect();
        assert_eq!(styles, [blue; 3], "{input}");
    }
}

#[test]
fn attributes_change_over_a_stream_or_a_rectangle() {
    let cases = [
        ("^[1;2;2;2;1$r", ".BB|BB."),
        ("^[2*x^[1;2;2;2;1$r", ".B.|.B."),
        ("^[2*x^[1;1;1;2;1$r^[1;2;2;3;1$t", "B.B|.BB"),
    ];
    for (input, expected) in cases {
        let terminal = fed(3, 2, &format!("abcdef{input}"));
        let mark = |style: Style| if style.attributes.contains(Attributes::BOLD) { 'B' } else { '.' };
        let rows = [0, 1].map(|line| terminal.cells(Line(line)).iter().map(|it| mark(it.3)).collect::<String>());
        assert_eq!(rows.join("|"), expected, "{input}");
    }
}

#[test]
fn a_link_outlasts_sgr_0_and_scrolling() {
    let terminal = fed(4, 1, "^]8;x=y:id=7;https://example.com/a;b^\\a^[mb^]8;;^\\c\n");
    let link = Some(Link { id: "7".into(), uri: "https://example.com/a;b".into() });
    assert_eq!(terminal.cells(Line(0)).into_iter().map(|it| it.4).collect::<Vec<_>>(), [link.clone(), link, None]);
}

#[test]
fn redefined_colours_show_in_the_pane_until_they_are_reset() {
    let mut terminal = fed(2, 1, "^[31mx");
    let (stamp, before) = (terminal.line_stamp(Line(0)), terminal.cells(Line(0)));
    terminal.write("^]4;1;#010203\x07^]11;rgb:ff/ff/ff\x07");
    let cells = terminal.cells(Line(0));
    assert_eq!(cells[0].3.foreground, Color::Rgb(Rgb { r: 1, g: 2, b: 3 }));
    assert_eq!(cells[1].3.background, Color::Rgb(Rgb { r: 255, g: 255, b: 255 }));
    assert_ne!(terminal.line_stamp(Line(0)), stamp);
    terminal.write("^]104\x07^]111\x07");
    assert_eq!(terminal.cells(Line(0)), before);
}
