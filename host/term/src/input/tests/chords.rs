use super::*;

#[test]
fn every_spelling_of_a_key_gives_the_chord_of_its_name() {
    let cases: &[(&str, &[&str])] = &[
        ("C-b", &["\x02", "\x1b[27;5;98~", "\x1b[98;5u", "\x1b[98;197u", "\x1b[27;5;66~", "\x1b[1080::98;5u"]),
        ("%", &["%", "\x1b[53:37;2u", "\x1b[53;2u", "\x1b[27;2;37~", "\x1b[53;2;37u"]),
        ("/", &["/", "\x1b[55:47;2u", "\x1b[27;2;47~"]),
        ("A", &["A", "\x1b[97;2u", "\x1b[97:65;2u", "\x1b[27;2;65~", "\x1b[97;65u", "\x1b[65;2u"]),
        ("M-A", &["\x1bA", "\x1b[97;4u", "\x1b[27;4;65~"]),
        ("M-x", &["\x1bx", "\x1b[120;3u", "\x1b[120;33u", "\x1b[27;3;120~"]),
        ("M-ö", &["\x1bö", "\x1b[246::59;3u"]),
        ("C-M-x", &["\x1b\x18", "\x1b[120;7u"]),
        ("C-S-a", &["\x1b[97;6u", "\x1b[27;6;65~", "\x1b[27;6;97~", "\x1b[1092:1060:97;6u"]),
        ("C-Space", &["\0", "\x1b[32;5u", "\x1b[50:64;6u", "\x1b[27;6;64~"]),
        ("C-_", &["\x1f", "\x1b[47;5u", "\x1b[45:95;6u"]),
        ("Enter", &["\r", "\x1b[13u", "\x1b[57414u", "\x1bOM", "\x1b[109;5u"]),
        ("S-Enter", &["\x1b[13;2u", "\x1b[27;2;13~"]),
        ("Escape", &["\x1b", "\x1b[27u", "\x1b[27;129u", "\x1b[91;5u"]),
        ("BTab", &["\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"]),
        ("BSpace", &["\x7f", "\x1b[127u"]),
        ("Home", &["\x1b[H", "\x1bOH", "\x1b[1~", "\x1b[7~", "\x1b[57423u"]),
        ("C-Up", &["\x1b[1;5A", "\x1bOa", "\x1bO5A", "\x1b[1;133A"]),
        ("M-Up", &["\x1b[1;3A", "\x1b\x1b[A", "\x1b\x1bOA"]),
        ("S-Delete", &["\x1b[3;2~", "\x1b[3$"]),
        ("C-S-PageUp", &["\x1b[5;6~", "\x1b[5@"]),
        ("F1", &["\x1bOP", "\x1b[P", "\x1b[11~", "\x1b[[A"]),
        ("C-F3", &["\x1b[1;5R", "\x1b[13;5~", "\x1b[13^", "\x1bO1;5R"]),
        ("1", &["1", "\x1bOq", "\x1b[57400;129u"]),
    ];
    for (name, spellings) in cases {
        let chord: Chord = name.parse().unwrap();
        assert_eq!(chord.to_string(), *name);
        for spelling in *spellings {
            assert_eq!(key(spelling).chord(), chord, "{spelling:?}");
        }
    }
}

#[test]
fn tmux_names_are_read_in_any_case() {
    let cases = [
        ("enter", "Enter"),
        ("c-C", "C-c"),
        ("^c", "C-c"),
        ("^", "^"),
        ("m-c-LEFT", "C-M-Left"),
        ("NPage", "PageDown"),
        ("ppage", "PageUp"),
        ("DC", "Delete"),
        ("IC", "Insert"),
        ("S-Tab", "BTab"),
        ("S-a", "A"),
        ("f12", "F12"),
        ("kp1", "KP1"),
        ("KP-", "KP-"),
        ("kpenter", "KPEnter"),
        ("C--", "C--"),
        ("C-m", "Enter"),
        ("C-@", "C-Space"),
        (" ", "Space"),
        ("é", "é"),
    ];
    for (name, shown) in cases {
        assert_eq!(name.parse::<Chord>().map(|chord| chord.to_string()).as_deref(), Ok(shown), "{name}");
    }
}

#[test]
fn config_files_may_spell_keys_in_ways_that_are_text_to_send_keys() {
    let cases = [
        ("ctrl+b", "C-b"),
        ("Ctrl-B", "C-b"),
        (" Ctrl + b ", "C-b"),
        ("ctrl++", "C-+"),
        ("alt+shift+left", "M-S-Left"),
        ("shift+5", "%"),
        ("cmd+k", "Super-k"),
        ("esc", "Escape"),
        ("return", "Enter"),
        ("F13", "F13"),
    ];
    for (name, shown) in cases {
        let chord = Chord::parse_lenient(name).unwrap();
        assert_eq!(chord.to_string(), shown);
        assert_eq!(Chord::parse_lenient(shown), Ok(chord));
        assert!(name.parse::<Chord>().is_err(), "{name}");
    }
    assert_eq!(Chord::parse_lenient("KP1"), Ok(key("\x1bOq").chord()));
}

#[test]
fn a_word_that_is_no_key_is_named_in_the_error() {
    for name in ["", "C-", "ctrl+", "hello", "F0", "F01", "F36", "KPx", "C-foo", "^foo", "éé", "\n"] {
        for result in [name.parse(), Chord::parse_lenient(name)] {
            assert!(result.unwrap_err().to_string().starts_with(&format!("{name:?} is not a key")), "{name}");
        }
    }
}

#[test]
fn only_keys_that_type_have_text() {
    let cases = [
        ("a", Some("a")),
        ("Ж", Some("Ж")),
        ("\x1b[97;2u", Some("A")),
        ("\x1b[97;66u", Some("a")),
        ("\x1b[97;1:2u", Some("a")),
        ("\x1b[97;;229u", Some("å")),
        ("\x1b[0;;20320:22909u", Some("你好")),
        ("\x1b[97;;27:98u", Some("b")),
        ("\x1b[97;1:3u", None),
        ("\x1b[57441;2u", None),
        ("\x1ba", None),
        ("\x01", None),
        ("\r", None),
        ("\u{9b}", None),
    ];
    for (bytes, text) in cases {
        assert_eq!(key(bytes).text().as_deref(), text, "{bytes:?}");
    }
}
