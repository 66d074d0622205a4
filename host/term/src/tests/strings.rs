use super::{fed, terminal};
use crate::Event;

#[test]
fn strings_raise_events_and_print_nothing() {
    let copied = |selection: &str| vec![Event::Clipboard { selection: selection.into(), base64: "aGk=".into() }];
    let notice = |title: &str, body: &str| vec![Event::Notification { title: title.into(), body: body.into() }];
    let cases = [
        ("^]52;c;aGk=\x07", copied("c")),
        ("^]52;pc;aG\nk=^\\", copied("pc")),
        ("^]52;;aGk=\x07", copied("c")),
        ("^]52;c;not base64!\x07", vec![]),
        ("^]9;Done; really\x07", notice("", "Done; really")),
        ("^]9;404 errors\x07", notice("", "404 errors")),
        ("^]9;4;1;40\x07", vec![]),
        ("^]777;notify;Build;a;b\u{9b}\x07", notice("Build", "a;b")),
        ("^]777;notify;warp://cli-agent;{}\x07", vec![]),
        ("^]99;i=7:d=0;Build^\\^]99;i=7:p=body:e=1;b2sKG29r^\\", notice("Build", "ok ok")),
        ("^]2;a\x07^]2;a\x07\x07\x07", vec![Event::TitleChanged, Event::Bell]),
        ("^]2;cancelled\x18^]2;interrupted^[m", vec![]),
        ("^_bell\x07inside^\\^Xsos^\\^Pqsixel^\\", vec![]),
        ("^c", vec![Event::Reset]),
    ];
    for (input, expected) in cases {
        let mut terminal = fed(80, 2, input);
        assert_eq!(terminal.take_events(), expected, "{input}");
        assert_eq!(terminal.all_text(), "", "{input}");
    }
}

#[test]
fn reading_the_clipboard_gets_nothing() {
    assert_eq!(terminal(80, 2).ask("^]52;c;aGk=\x07^]52;c;?\x07"), "^]52;c;\x07");
}

#[test]
fn a_listener_gets_the_whole_payload_however_many_semicolons_it_has() {
    let (mut terminal, payload) = (terminal(80, 2), "é;".repeat(5000));
    terminal.listen_osc(&[26]);
    terminal.write(&format!("^]26;{payload}^\\^]27;x\x07"));
    assert_eq!(terminal.take_events(), [Event::Osc { code: 26, payload }]);
}

#[test]
fn titles_are_set_stacked_and_kept_free_of_controls() {
    let cases = [
        ("^]0;a;b\x07", "a;b"),
        ("^]2;a\x07^]1;icon\x07", "a"),
        ("^]2;a\r\n\u{9b}\x7fb\x07", "ab"),
        ("^]2;a\x07^[22;0t^]2;b\x07^[23;0t", "a"),
        ("^]2;a\x07^[22;0t^]2;b\x07^[23;1t^[23;2t", "b"),
        ("^[>0t^]2;611b62\x07", "ab"),
    ];
    for (input, expected) in cases {
        assert_eq!(fed(80, 2, input).title(), expected, "{input}");
    }
}

#[test]
fn the_folder_is_read_in_every_dialect() {
    let cases = [
        ("^]7;file://box/srv/my%20app\x07", Some((Some("box"), "/srv/my app"))),
        ("^]7;file://localhost/a;b\x07", Some((None, "/a;b"))),
        ("^]7;kitty-shell-cwd://box/50%20\x07", Some((Some("box"), "/50%20"))),
        ("^]9;9;\"C:\\a b\"\x07", Some((None, "C:\\a b"))),
        ("^]7;file://box/a\x07^]9;9;/a\x07", Some((Some("box"), "/a"))),
        ("^]1337;RemoteHost=me@box\x07^]1337;CurrentDir=/a=b\x07", Some((Some("box"), "/a=b"))),
        ("^]633;P;Cwd=/a\\x3bb\x07", Some((None, "/a;b"))),
        ("^]7;file:///a%1B%5B2J\x07", None),
        ("^]7;https://box/a\x07", None),
    ];
    for (input, expected) in cases {
        let mut terminal = fed(80, 2, input);
        assert_eq!(terminal.cwd().map(|cwd| (cwd.host.as_deref(), cwd.path.as_str())), expected, "{input}");
        assert_eq!(terminal.take_events().contains(&Event::CwdChanged), expected.is_some(), "{input}");
    }
}
