use super::*;
use crate::Rgb;

#[test]
fn bytes_decode_to_the_events_they_stand_for() {
    let cases = [
        ("\x1b[", "M-["),
        ("\x1b]", "M-]"),
        ("\x1bP", "M-P"),
        ("\x1bO", "M-O"),
        ("\x1b_", "M-_"),
        ("\x1b\r", "M-Enter"),
        ("\x1b\x1b", "M-Escape"),
        ("\x1b[\r", "M-[ Enter"),
        ("\x1b]\x07", "M-] C-g"),
        ("\x1bOhi", "M-O h i"),
        ("\x1bPab\r", "M-P a b Enter"),
        ("\x1b[\x1b[A", "M-[ Up"),
        ("\x1b\x1b[<35;10;20M", "Escape Move@9,19"),
        ("\x1b\x1b[I", "Escape Focus(true)"),
        ("\x1b\x1b[13;2u", "Escape S-Enter"),
        ("\x1b\x1b[200~a\x1b[201~", "Escape paste(a)"),
        ("\x1b[1;1:3A\x1b[97;5:2u", "Up:Release C-a:Repeat"),
        ("\x1b[57376u\x1b[25~\x1b[[E\x1b[G\x1b[c", "F13 F13 F5 Begin S-Right"),
        ("\x1b[<2;1;1M\x1b[<34;2;1M\x1b[<2;2;1m", "Press(Right)@0,0 Drag(Right)@1,0 Release(Right)@1,0"),
        ("\x1b[M!!\"\x1b[M#!\"", "Press(Middle)@0,1 Release(Middle)@0,1"),
        ("\x1b[96;300;2M\x1b[<67;1;1M", "WheelUp@299,1 WheelRight@0,0"),
        ("\x1b[<32;-3;5M\x1b[<128;1;1M", "Drag(Left)@0,4 Press(Back)@0,0"),
        ("\x1b[200~\x1b[201~", "paste()"),
        ("\x1b[200~\x02d\x1b[A\x1b[201~x", "paste(\\x02d\\x1b[A) x"),
    ];
    for (bytes, expected) in cases {
        assert_eq!(Line::new(false).send(bytes).wait(1000).summary(), expected, "{bytes:?}");
    }
}

#[test]
fn replies_are_told_from_keys() {
    let color = Rgb { r: 0xff, g: 0x80, b: 0 };
    let cases = [
        ("\x1b[?5u", Reply::KittyFlags(5)),
        ("\x1b]10;rgb:ffff/8080/0000\x07", Reply::Foreground(color)),
        ("\x1b]11;rgb:ff/80/00\x1b\\", Reply::Background(color)),
        ("\x1b]12;rgba:ff00/8000/0000/ffff\x1b\\", Reply::CursorColor(color)),
        ("\x1b]4;12;rgb:f/800/0\x07", Reply::Palette { index: 12, color }),
        ("\x1b[?997;1n", Reply::Theme { dark: true }),
        ("\x1b[?997;2n", Reply::Theme { dark: false }),
        ("\x1b[6;20;9t", Reply::CellPixels { width: 9, height: 20 }),
        ("\x1b[?2026;2$y", Reply::Mode { mode: 2026, state: 2 }),
        ("\x1b[?62;22;c", Reply::DeviceAttributes(vec![62, 22])),
        ("\x1bP>|XTerm(390)\x1b\\", Reply::Version("XTerm(390)".into())),
    ];
    for (bytes, reply) in cases {
        assert_eq!(decode(bytes), [Event::Reply(reply)], "{bytes:?}");
    }
}

#[test]
fn an_unknown_sequence_is_dropped_and_the_next_key_is_kept() {
    let long = "1".repeat(100_000);
    let cases = [
        "\x1b[12;40R",
        "\x1b[1;1R",
        "\x1b[>41;390;0c",
        "\x1b[4;2$y",
        "\x1b[>4;2m",
        "\x1b[201~",
        "\x1b[99999999999999999999u",
        "\x1b[55296u",
        "\x1b[<0;99999;1M",
        "\x1b]52;c;aGk=\x07",
        "\x1b]11;rgb:zz/0/0\x07",
        "\x1b]ltitle\x1b\\",
        "\x1bP1$r0m\x1b\\",
        "\x1b_Gi=1;OK\x1b\\",
        "\x1b^note\x1b\\",
        &format!("\x1b]52;c;{long}\x1b\\"),
        &format!("\x1b[{long}m"),
    ];
    for bytes in cases {
        assert_eq!(Line::new(false).send(bytes).send("x").summary(), "x", "{:.40?}", bytes);
    }
    for unfinished in ["\x1b[<0;4", "\x1b]11;rgb:", "\x1b[M ", &format!("\x1b]52;{long}")] {
        assert_eq!(Line::new(false).send(unfinished).wait(1000).send("x").summary(), "x");
    }
    assert_eq!(Line::new(false).send("\x1b[1;\x03\x1b]11;r\x1b[A").summary(), "C-c Up");
}

#[test]
fn a_mouse_report_split_after_esc_is_one_click() {
    assert_eq!(Line::new(true).send("\x1b").wait(30).send("[<0;40;10M").wait(1000).summary(), "Press(Left)@39,9");
}

#[test]
fn a_report_or_character_split_later_outlasts_a_slow_link() {
    for kitty in [false, true] {
        assert_eq!(Line::new(kitty).send("\x1b[<0;4").wait(300).send("0;10M").summary(), "Press(Left)@39,9");
        assert_eq!(Line::new(kitty).send("\x1b[").wait(30).send("A").summary(), "Up");
        assert_eq!(Line::new(kitty).send(b"\xe4\xbd").wait(300).send(b"\xa0").summary(), "你");
    }
}

#[test]
fn the_tail_of_a_mouse_report_is_never_typed_even_after_its_esc_was_given_up_on() {
    for kitty in [false, true] {
        assert_eq!(Line::new(kitty).send("\x1b").wait(200).send("[<0;4;1M").summary(), "Escape Press(Left)@3,0");
        assert_eq!(Line::new(kitty).send("\x1b").wait(200).send("[").send("<").summary(), "Escape [ <");
    }
}

#[test]
fn escape_arrives_once_and_promptly_whatever_follows() {
    for kitty in [false, true] {
        assert_eq!(Line::new(kitty).send("\x1b").wait(50).summary(), "Escape");
        for (next, expected) in [("\x1b[<35;10;20M", "Move@9,19"), ("\x1b[A", "Up"), ("j", "j"), ("\x1b", "Escape")] {
            let summary = Line::new(kitty).send("\x1b").wait(30).send(next).wait(50).summary();
            assert_eq!(summary, format!("Escape {expected}"));
        }
    }
    assert_eq!(Line::new(true).send("\x1b[27u").summary(), "Escape");
    assert_eq!(Line::new(true).send("\x1b\r\x1b\x1b").wait(50).summary(), "M-Enter Escape Escape");
}

#[test]
fn a_paste_in_several_writes_is_one_block() {
    let summary = Line::new(false).send("\x1b[200~a").wait(50).send("\rb\x1b[2").wait(50).send("01~").summary();
    assert_eq!(summary, "paste(a\\rb)");
}

#[test]
fn a_paste_with_no_end_marker_ends_when_input_goes_quiet() {
    assert_eq!(Line::new(false).send("\x1b[200~abc").wait(3000).send("\x02d").summary(), "paste(abc) C-b d");
}

#[test]
fn pressing_keys_does_not_keep_a_stuck_paste_open_but_a_slow_paste_stays_whole() {
    let (mut stuck, mut slow) = (Line::new(false), Line::new(false));
    stuck.send("\x1b[200~");
    slow.send("\x1b[200~");
    for _ in 0..30 {
        stuck.wait(500).send("x");
        slow.wait(500).send([b'x'; 200]);
    }
    assert!(stuck.summary().ends_with("x) x x x x x x x x x x x"), "{}", stuck.summary());
    assert_eq!(slow.send("\x1b[201~").events, [Event::Paste(vec![b'x'; 6000])]);
}

#[test]
fn a_paste_is_whole_up_to_the_limit_and_refused_once_past_it() {
    let block = [b'x'; 4096];
    for extra in ["", "y"] {
        let mut line = Line::new(false);
        line.send("\x1b[200~");
        for _ in 0..PASTE_LIMIT / block.len() {
            line.send(block);
        }
        line.send(extra).send(extra).send("\x1b[201~z");
        match &line.events[..] {
            [Event::Paste(content), Event::Key(_)] => assert_eq!((content.len(), extra), (PASTE_LIMIT, "")),
            [Event::PasteRefused { limit }, Event::Key(_)] => assert_eq!((*limit, extra), (PASTE_LIMIT, "y")),
            other => panic!("{} events", other.len()),
        }
    }
}
