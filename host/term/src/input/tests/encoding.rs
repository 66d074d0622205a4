use super::*;
use crate::{MouseEncoding, MouseTracking};

/// Writes ESC as `^` and `CSI` as `^[`, to keep the tables narrow.
#[track_caller]
fn check(sent: &str, modes: &InputModes, expected: &str) {
    let read = encoded(&key(sent.replace('^', "\x1b")), modes);
    assert_eq!(String::from_utf8_lossy(&read).replace('\x1b', "^"), expected, "{sent:?} to {modes:?}");
}

#[test]
fn each_pane_reads_a_key_in_the_protocol_it_asked_for() {
    let cases = [
        // (sent, [legacy, modifyOtherKeys 1, modifyOtherKeys 2, kitty 1])
        ("^[13;2u", ["\r", "^[27;2;13~", "^[27;2;13~", "^[13;2u"]),
        ("^[27;2;13~", ["\r", "^[27;2;13~", "^[27;2;13~", "^[13;2u"]),
        ("\r", ["\r"; 4]),
        ("^[13;129u", ["\r"; 4]),
        ("^\r", ["^\r", "^\r", "^[27;3;13~", "^[13;3u"]),
        ("^", ["^", "^", "^", "^[27u"]),
        ("^[27u", ["^", "^", "^", "^[27u"]),
        ("A", ["A"; 4]),
        ("^[53:37;2u", ["%"; 4]),
        ("^[0;;20320:22909u", ["你好"; 4]),
        ("\u{e0b0}", ["\u{e0b0}"; 4]),
        ("^[32;2u", [" ", " ", "^[27;2;32~", " "]),
        ("\x03", ["\x03", "\x03", "^[27;5;99~", "^[99;5u"]),
        ("^[1089::99;5u", ["\x03", "\x03", "^[27;5;99~", "^[1089;5u"]),
        ("^[1089::99;3u", ["^с", "^с", "^[27;3;1089~", "^[1089;3u"]),
        ("^[105;5u", ["\t", "\t", "^[27;5;105~", "^[105;5u"]),
        ("^[97;6u", ["\x01", "\x01", "^[27;6;65~", "^[97;6u"]),
        ("^[59;5u", [";", "^[27;5;59~", "^[27;5;59~", "^[59;5u"]),
        ("^[46:62;4u", ["^>", "^>", "^[27;4;62~", "^[46;4u"]),
        ("^[107;9u", ["", "^[27;9;107~", "^[27;9;107~", "^[107;9u"]),
        ("^[9;2u", ["^[Z", "^[Z", "^[Z", "^[9;2u"]),
        ("^[9;5u", ["\t", "^[27;5;9~", "^[27;5;9~", "^[9;5u"]),
        ("^[127;5u", ["\x08", "\x08", "^[27;5;127~", "^[127;5u"]),
        ("^[1;133D", ["^[1;5D", "^[1;5D", "^[1;5D", "^[1;133D"]),
        ("^OR", ["^OR", "^OR", "^OR", "^[13~"]),
        ("^[[A", ["^OP", "^OP", "^OP", "^[P"]),
        ("^[3$", ["^[3;2~"; 4]),
        ("^[57414u", ["\r", "\r", "\r", "^[57414u"]),
        ("^[57376u", ["^[25~", "^[25~", "^[25~", "^[57376u"]),
        ("^[57428;5u", ["", "", "", "^[57428;5u"]),
        ("^[57441;2u", [""; 4]),
        ("^[97;5:3u", [""; 4]),
        ("^[97;5:2u", ["\x01", "\x01", "^[27;5;97~", "^[97;5u"]),
    ];
    for (sent, expected) in cases {
        for (modes, expected) in [kitty(0), other_keys(1), other_keys(2), kitty(1)].iter().zip(expected) {
            check(sent, modes, expected);
        }
    }
}

#[test]
fn each_kitty_flag_adds_its_own_part() {
    let cases = [
        (2, "^[99;5u", "\x03"),
        (2, "^[99;5:3u", "^[99;5:3u"),
        (3, "^[97;1:2u", "a"),
        (3, "^[97;1:3u", "^[97;1:3u"),
        (3, "^[1;1:2A", "^[1;1:2A"),
        (3, "^[13;1:3u", ""),
        (3, "^[13;1:2u", "\r"),
        (4, "^[97:65;4u", "^A"),
        (5, "^A", "^[97:65;4u"),
        (5, "^[1089::99;5u", "^[1089::99;5u"),
        (5, "^[27;6;37~", "^[37;6u"),
        (8, "a", "^[97u"),
        (8, "\r", "^[13u"),
        (8, "^[57441;2u", "^[57441;2u"),
        (10, "^[13;1:3u", "^[13;1:3u"),
        (16, "a", "a"),
        (24, "a", "^[97;;97u"),
        (24, "\x01", "^[97;5u"),
        (31, "A", "^[97:65;2;65u"),
        (31, "^[57400;129;49u", "^[57400;129;49u"),
    ];
    for (flags, sent, expected) in cases {
        check(sent, &kitty(flags), expected);
    }
    check("^[13;2u", &InputModes { modify_other_keys: 2, ..kitty(1) }, "^[13;2u");
}

#[test]
fn legacy_modes_change_only_their_own_keys() {
    let modes = InputModes {
        application_cursor: true,
        application_keypad: true,
        backarrow_sends_bs: true,
        newline: true,
        ..InputModes::default()
    };
    let cases = [
        ("^[A", "^OA"),
        ("^[1~", "^OH"),
        ("^[1;2A", "^[1;2A"),
        ("^[57400u", "^Oq"),
        ("^[57400;129u", "1"),
        ("1", "1"),
        ("\x7f", "\x08"),
        ("\r", "\r\n"),
    ];
    for (sent, expected) in cases {
        check(sent, &modes, expected);
    }
    check("^OA", &InputModes::default(), "^[A");
    let keypad_one = Key::from("KP1".parse::<Chord>().unwrap());
    assert_eq!((encoded(&keypad_one, &modes), encoded(&keypad_one, &kitty(0))), (b"\x1bOq".into(), b"1".into()));
}

#[test]
fn every_legacy_byte_reaches_a_legacy_pane_unchanged_with_and_without_alt() {
    for byte in 0..=u8::MAX {
        for sent in [vec![byte], vec![0x1b, byte]] {
            assert_eq!(encoded(&key(&sent), &InputModes::default()), sent);
        }
    }
    for text in ["é", "É", "İ", "ẞ", "ǅ", "\u{212a}", "\u{85}", "\u{301}", "😀"] {
        assert_eq!(encoded(&key(text), &InputModes::default()), text.as_bytes());
    }
}

fn report(kind: MouseKind, col: u16, modes: &InputModes) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    let wanted = encode_mouse(&Mouse { kind, col, row: 4, modifiers: Modifiers::CTRL }, modes, (10, 20), &mut out);
    assert_eq!(wanted, !out.is_empty());
    wanted.then_some(out)
}

#[test]
fn a_pane_gets_only_the_mouse_events_it_tracks() {
    use {Button::Left, MouseKind::*, MouseTracking::*};
    let kinds = [Press(Left), Release(Left), WheelUp, Drag(Left), Move];
    for (mouse_tracking, wanted) in [(Off, 0), (Presses, 1), (Clicks, 3), (Drags, 4), (Motion, 5)] {
        let modes = InputModes { mouse_tracking, ..InputModes::default() };
        let reported: Vec<_> = kinds.into_iter().filter(|kind| report(*kind, 0, &modes).is_some()).collect();
        assert_eq!(reported, kinds[..wanted], "{mouse_tracking:?}");
    }
    let x10 = InputModes { mouse_tracking: Presses, ..InputModes::default() };
    assert_eq!(report(Press(Left), 0, &x10).unwrap(), b"\x1b[M !%");
}

#[test]
fn mouse_reports_use_the_encoding_of_the_pane() {
    use {Button::Right, MouseEncoding::*, MouseKind::*};
    let cases: [(_, _, _, &[u8]); 10] = [
        (Sgr, Press(Right), 299, b"\x1b[<18;300;5M"),
        (Sgr, Release(Right), 0, b"\x1b[<18;1;5m"),
        (Sgr, WheelDown, 0, b"\x1b[<81;1;5M"),
        (SgrPixels, Move, 2, b"\x1b[<51;25;90M"),
        (Urxvt, Release(Right), 299, b"\x1b[51;300;5M"),
        (Utf8, Press(Right), 299, "\x1b[M2\u{14c}%".as_bytes()),
        (Utf8, Press(Right), 2015, b""),
        (Legacy, Drag(Right), 222, b"\x1b[MR\xff%"),
        (Legacy, Press(Right), 223, b""),
        (Legacy, Release(Right), 500, b"\x1b[M3\xff%"),
    ];
    for (mouse_encoding, kind, col, expected) in cases {
        let modes = InputModes { mouse_tracking: MouseTracking::Motion, mouse_encoding, ..InputModes::default() };
        assert_eq!(report(kind, col, &modes).unwrap_or_default(), expected, "{mouse_encoding:?} {kind:?}");
    }
}

#[test]
fn alternate_scroll_turns_the_wheel_into_arrows_unless_the_pane_tracks_the_mouse() {
    let modes = InputModes { alternate_scroll: true, application_cursor: true, ..InputModes::default() };
    assert_eq!(report(MouseKind::WheelDown, 0, &modes).unwrap(), b"\x1bOB".repeat(3));
    assert_eq!(report(MouseKind::Press(Button::Left), 0, &modes), None);
    let tracking = InputModes { mouse_tracking: MouseTracking::Clicks, ..modes };
    assert_eq!(report(MouseKind::WheelDown, 0, &tracking).unwrap(), b"\x1b[Mq!%");
}

#[test]
fn a_paste_is_bracketed_only_on_request_and_cannot_end_its_bracket() {
    let cases = [
        ("a\r\n\tb \x1b[31mé", "a\r\n\tb \x1b[31mé"),
        ("a\x1b[201~b", "a␛[201~b"),
        ("\x1b[20\x1b[201~1~", "\x1b[20␛[201~1~"),
        ("\x1b[00201;1~\u{9b}201~", "␛[00201;1~␛[201~"),
        ("\x03\x1a\x1c", "␃␚␜"),
    ];
    for (content, inside) in cases {
        for (bracketed_paste, expected) in [(true, format!("\x1b[200~{inside}\x1b[201~")), (false, content.into())] {
            let mut out = Vec::new();
            encode_paste(content.as_bytes(), &InputModes { bracketed_paste, ..InputModes::default() }, &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}

#[test]
fn focus_is_reported_only_on_request() {
    let mut out = Vec::new();
    for (focused, focus_events) in [(true, false), (false, true), (true, true)] {
        encode_focus(focused, &InputModes { focus_events, ..InputModes::default() }, &mut out);
    }
    assert_eq!(out, b"\x1b[O\x1b[I");
}

#[test]
fn escape_and_a_key_that_arrive_together_reach_a_modify_other_keys_pane_as_they_came() {
    let modes = crate::InputModes { modify_other_keys: 2, ..Default::default() };
    let mut out = Vec::new();
    for event in crate::input::Decoder::new().feed(b"\x1b:w\x1b[27;3;58~", std::time::Instant::now()) {
        let crate::input::Event::Key(key) = event else { panic!("{event:?}") };
        crate::input::encode_key(&key, &modes, &mut out);
    }
    assert_eq!(out, b"\x1b:w\x1b[27;3;58~");
}
