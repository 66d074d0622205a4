use super::*;

fn load(bytes: &[u8]) -> Result<Config, FileError> {
    parse_toml(&decode_text(bytes, "config.toml")?, "config.toml")
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "[terminal]\nscrollback = 500\nshell = \"zsh -l\"\n";
    let expected = load(clean.as_bytes()).unwrap();
    assert_eq!((expected.terminal.scrollback, &expected.terminal.shell[..]), (500, &["zsh".into(), "-l".into()][..]));
    let cases = [
        ("CRLF", clean.replace('\n', "\r\n").into_bytes()),
        ("byte-order mark", format!("\u{feff}{clean}").into_bytes()),
        ("blank lines", clean.replace('\n', "\n\n  \n").into_bytes()),
        ("UTF-16", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (case, bytes) in cases {
        assert_eq!(load(&bytes).as_ref(), Ok(&expected), "{case}");
    }
}

#[test]
fn a_mistake_is_named_by_file_line_and_key() {
    let cases: [(&[u8], &str); 12] = [
        (
            "[terminal]\nshell = 'zsh\u{a0}-l'".as_bytes(),
            "key `terminal.shell`: a no-break or other special space joins",
        ),
        (b"version = '1'", "expected a whole number, with no quotes"),
        ("[terminal]\nscrollback\u{a0}= 1".as_bytes(), "the line holds a no-break"),
        ("[terminal]\nterm = “vt100”".as_bytes(), "the line holds curly quotes"),
        (b"[terminal]\n\nscrollback = \"many\"", "config.toml, line 3, key `terminal.scrollback`: invalid type"),
        (b"[terminal]\nscrolback = 1", "config.toml, line 2, key `terminal.scrolback`: unknown field"),
        (b"[Terminal]\nscrollback = 1", "config.toml, line 1, key `Terminal`: unknown field"),
        (b"[terminal]\nscrollback = -1", "line 2, key `terminal.scrollback`: -1 is out of range"),
        (b"[terminal]\nscrollback = 10 000", "config.toml, line 2, key `scrollback`: "),
        (b"[terminal]\nshell = 3", "line 2, key `terminal.shell`: expected a command"),
        (b"version = 2", "line 1, key `version`: this lockpane reads format 1, not 2"),
        (b"\n# caf\xe9\n", "config.toml, line 2: this is not UTF-8 text"),
    ];
    for (bytes, expected) in cases {
        let error = load(bytes).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_deep_home_still_gets_a_socket_path_that_fits() {
    let deep = Paths::under(&Path::new("/").join("folder/".repeat(30)));
    assert!(deep.socket(&"s".repeat(32)).as_os_str().len() < 104);
    assert_ne!(deep.runtime, Paths::under(&Path::new("/").join("other/".repeat(30))).runtime);
    assert_eq!(Paths::under(Path::new("/h")).socket("a"), Path::new("/h/run/a.sock"));
}
