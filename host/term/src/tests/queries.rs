use super::{fed, terminal};
use crate::{Appearance, CursorShape, InputModes, MouseEncoding, MouseTracking, Options, Rgb, Size};

#[test]
fn queries_are_answered_with_no_client() {
    let cases = [
        ("^[c", "^[?65;6;21;22;28;52c"),
        ("^[>c", "^[>64;383;0c"),
        ("^[>0q", concat!("^P>|lockpane ", env!("CARGO_PKG_VERSION"), "^\\")),
        ("^[5n^[3;7H^[6n^[?6n", "^[0n^[3;7R^[?3;7;1R"),
        ("^[5;9r^[?6h^[2;2H^[6n", "^[2;2R"),
        ("^[?15n^[?62n^[?63;4n", "^[?13n^[0*{^P4!~0000^\\"),
        ("^[14t^[16t^[18t", "^[4;384;640t^[6;16;8t^[8;24;80t"),
        ("^[4$p^[4h^[4$p^[1$p^[99$p", "^[4;2$y^[4;1$y^[1;4$y^[99;0$y"),
        ("^[?1007$p^[?2027l^[?2027$p^[?2031$p^[?9999$p", "^[?1007;1$y^[?2027;3$y^[?2031;2$y^[?9999;0$y"),
        ("^[?1006h^[?1016$p^[?1006$p", "^[?1016;2$y^[?1006;1$y"),
        ("^[1;4:3;91;48;5;99;58;2;1;2;3m^P$qm^\\", "^P1$r0;1;4:3;91;48:5:99;58:2::1:2:3m^\\"),
        ("^[5;9r^P$qr^\\^[4 q^P$q q^\\", "^P1$r5;9r^\\^P1$r4 q^\\"),
        ("^P$qtouch x^\\", "^P0$r^\\"),
        ("^P+q436f;5463;7878^\\", "^P1+r436f=323536^\\^P1+r5463^\\^P0+r7878^\\"),
        ("^P+qtouch x^\\", "^P0+r^\\"),
        ("^[?u^[>5u^[?u^[=2;2u^[?u^[=1;3u^[?u^[<u^[?u", "^[?0u^[?5u^[?7u^[?6u^[?0u"),
        ("^[>4;2m^[?4m^[>4m^[?4m", "^[>4;2m^[>4;0m"),
        ("^]10;?\x07^]11;?^\\", "^]10;rgb:e5e5/e5e5/e5e5\x07^]11;rgb:0000/0000/0000^\\"),
        (
            "^]4;1;?;110;?;255;?\x07",
            "^]4;1;rgb:cdcd/0000/0000\x07^]4;110;rgb:8787/afaf/d7d7\x07^]4;255;rgb:eeee/eeee/eeee\x07",
        ),
        ("^]4;1;rgb:f/80/123\x07^]4;1;?\x07", "^]4;1;rgb:ffff/8080/1212\x07"),
        ("^]10;#123;#456\x07^]110\x07^]10;?;?\x07", "^]10;rgb:e5e5/e5e5/e5e5\x07^]11;rgb:4040/5050/6060\x07"),
        ("^]5;0;#aabbcc\x07^]4;256;?\x07", "^]4;256;rgb:aaaa/bbbb/cccc\x07"),
        ("^]12;#ééé\x07^]12;rgb:/1/2\x07^]12;?\x07", "^]12;rgb:e5e5/e5e5/e5e5\x07"),
        ("^]99;i=a b:p=?;^\\", "^]99;i=ab:p=?;p=title,body:o=always^\\"),
        ("^_Gi=1,a=q;AAAA^\\^[?996n", "^[?997;1n"),
    ];
    for (query, expected) in cases {
        let mut terminal = terminal(80, 24);
        assert_eq!(terminal.ask(query), expected, "{query}");
        assert_eq!(terminal.all_text(), "", "{query}");
    }
}

#[test]
fn the_screen_and_title_are_reported_only_when_that_is_turned_on() {
    let mut terminal = fed(80, 24, "a^[1mb^]0;hi\x07");
    let queries = "^[7;0;1;1;1;1*y^[1#y^[8;0;1;2;1;3*y^[0#y^[21t";
    assert_eq!(terminal.ask(queries), "");
    terminal.set_options(Options { checksum_reports: true, ..Options::default() });
    assert_eq!(terminal.ask(queries), "^P7!~FF9F^\\^P8!~0102^\\^]lhi^\\");
}

#[test]
fn colour_queries_follow_the_attached_terminal_and_a_theme_change_is_reported() {
    let mut terminal = terminal(80, 24);
    let white = Appearance { background: Rgb { r: 255, g: 255, b: 255 }, ..Appearance::default() };
    terminal.set_appearance(white);
    assert_eq!(terminal.ask("^]11;?\x07^[?996n^[?2031h"), "^]11;rgb:ffff/ffff/ffff\x07^[?997;2n");
    terminal.set_appearance(Appearance { cell_pixels: (9, 20), ..white });
    assert_eq!(terminal.ask(""), "");
    terminal.set_appearance(Appearance::default());
    assert_eq!(terminal.ask("^]11;?\x07"), "^[?997;1n^]11;rgb:0000/0000/0000\x07");
}

#[test]
fn a_program_that_asks_is_told_of_each_new_size() {
    let mut terminal = terminal(80, 24);
    assert_eq!(terminal.ask("^[?2048h"), "^[48;24;80;384;640t");
    terminal.resize(Size { cols: 10, rows: 5 });
    assert_eq!(terminal.ask(""), "^[48;5;10;80;80t");
}

#[test]
fn the_status_query_is_answered_in_order_and_only_for_a_listener() {
    let mut terminal = terminal(80, 24);
    assert_eq!(terminal.ask("^]7501;?\x07^[5n"), "^[0n");
    terminal.listen_osc(&[7501]);
    let support = "^]7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth\x07";
    assert_eq!(terminal.ask("^[5n^]7501;?\x07^[5n"), format!("^[0n{support}^[0n"));
}

#[test]
fn a_synchronized_update_applies_at_once_and_ends_by_request_timeout_or_reset() {
    let mut terminal = terminal(10, 1);
    assert_eq!(terminal.ask("old^[?2026$p^[?2026h^[2J^[?2026$p"), "^[?2026;2$y^[?2026;1$y");
    assert_eq!((terminal.synchronized(), terminal.completed_updates(), terminal.shown()), (true, 0, String::new()));
    terminal.write("^[?2026l^[?2026l^[?2026h");
    assert_eq!((terminal.synchronized(), terminal.completed_updates()), (true, 1));
    let revision = terminal.revision();
    terminal.end_synchronized();
    assert_eq!((terminal.synchronized(), terminal.completed_updates()), (false, 2));
    assert!(terminal.revision() > revision);
    terminal.write("^[?2026h^c");
    assert_eq!((terminal.synchronized(), terminal.completed_updates()), (false, 3));
}

#[test]
fn input_modes_follow_what_the_program_asked_for() {
    let none = InputModes::default();
    let cases = [
        ("^[?1h^=", InputModes { application_cursor: true, application_keypad: true, ..none }),
        ("^[?1h^=^[>4;2m^[!p", none),
        ("^[?2004;1004h", InputModes { bracketed_paste: true, focus_events: true, ..none }),
        ("^[?67h^[20h", InputModes { backarrow_sends_bs: true, newline: true, ..none }),
        (
            "^[?1000;1003;1006h^[?1015l",
            InputModes { mouse_tracking: MouseTracking::Motion, mouse_encoding: MouseEncoding::Sgr, ..none },
        ),
        ("^[?1002;1016h^[?1000;1016l", none),
        ("^[>1u^[?1049h", InputModes { alternate_scroll: true, ..none }),
        ("^[>1u^[?1049h^[>7u^[?1049l", InputModes { kitty_flags: 1, ..none }),
        ("^[?1007l^[?1049h^[>7u^[?1049l^[?1049h", none),
        ("^[>4;2m", InputModes { modify_other_keys: 2, ..none }),
        ("^[>1u^[>4;2m^[?2004;1003h^c", none),
    ];
    for (input, expected) in cases {
        assert_eq!(fed(80, 24, input).input_modes(), expected, "{input}");
    }
}

#[test]
fn the_cursor_and_video_modes_are_shown_without_changing_the_text_revision() {
    let mut terminal = fed(80, 24, "x");
    let text_revision = terminal.text_revision();
    terminal.write("^[5 q^[9 q^[?25l^[?5h^[9;9H");
    assert_eq!((terminal.cursor().shape, terminal.cursor().visible), (CursorShape::BlinkingBar, false));
    assert!(terminal.reverse_video());
    assert_eq!(terminal.text_revision(), text_revision);
}
