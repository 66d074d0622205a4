//! Copy mode, paste buffers, and the history in an editor.

use std::fs;

use crate::support::{TestServer, eventually, puppet_show};

#[test]
fn vi_motions_counts_and_searches_select_what_they_should() {
    let server = TestServer::new();
    let (puppet, client) = puppet_show(&server, 70, 8);
    let wrapped = format!("{} straddle tail", "-".repeat(65));
    let lines = ["alpha beta.gamma delta", "  f(a, (b)) 日本語 end", "", "Error one", "error two", &wrapped, "ERROR 3"];
    puppet.show(&client, lines.join("\r\n") + &"\r\nfiller".repeat(5000) + "\r\nlast");
    let cases = [
        ("gy", "alpha beta.gamma delta"),
        ("gwvey", "beta"),
        ("gwvEy", "beta.gamma"),
        ("g3wv$y", "gamma delta"),
        ("g$bvy", "d"),
        ("g$2Bvey", "beta"),
        ("gj^v%y", "f(a, (b))"),
        ("gjf日v2ly", "日本語"),
        ("gv2fay", "alpha beta"),
        ("gvta;y", "alpha bet"),
        ("g}jVjy", "Error one\nerror two"),
        ("4Gl\x16j2ly", "rro\nrro"),
        ("gwveo0y", "alpha beta"),
        ("g/error\rv$y", "Error one"),
        ("g/error\r2nv$y", "ERROR 3"),
        ("g/error\rNv$y", "ERROR 3"),
        ("g/ERROR\rv$y", "ERROR 3"),
        ("g/t[a-z]o$\rvey", "two"),
        ("g/f(a\rvey", "f("),
        ("g/straddle\rvey", "straddle"),
        ("6Gy", &wrapped),
        ("4G*v$y", "error two"),
        ("g/delta\x1b[27uvey", "alpha"),
        ("Gy", "last"),
    ];
    for (keys, expected) in cases {
        client.prefix(&format!("[{keys}"));
        assert_eq!(client.next_copy(), expected, "{keys:?}");
    }
    client.prefix("/beta\r");
    client.wait_for_text("alpha beta");
    client.send("/nowhere\r");
    client.wait_for_text("no match");
}

#[test]
fn output_goes_on_while_copy_mode_holds_its_place() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 11);
    puppet.show(&client, "held");
    client.prefix("[");
    client.wait_for_text("COPY");
    puppet.show(&client, "\r\n".repeat(50) + "newest");
    assert!(client.text().starts_with("held") && server.screen(1).contains("newest"));
    client.send("zzq");
    client.wait_for_text("newest");
    assert_eq!(puppet.read_all(&client), "");
}

#[test]
fn prompts_are_jumped_between_and_the_last_output_is_one_key() {
    let server = TestServer::start();
    let client = server.attach(80, 10);
    for (command, last) in [("seq 100 130", "130"), ("seq 200 230", "230"), ("seq 301 303", "303")] {
        client.wait_for("the prompt", |screen| screen.lines().any(|line| line == "test$"));
        client.type_line(command);
        client.wait_for_text(&format!("\n{last}\ntest$"));
    }
    client.prefix("[3[]y");
    assert_eq!(client.next_copy(), "test$ seq 200 230");
    client.prefix("Y");
    assert_eq!(client.next_copy(), "301\n302\n303");
}

#[test]
fn copies_are_kept_for_every_client_to_paste() {
    let server = TestServer::new();
    let (mut puppet, first) = puppet_show(&server, 80, 24);
    puppet.show(&first, "\x1b[?2004hone\r\ntwo\r\nthree");
    for keys in ["[gVjy", "[y"] {
        first.prefix(keys);
        first.next_copy();
    }
    let second = server.attach(80, 24);
    second.wait_for_text("three");
    second.prefix("]");
    second.prefix("=one\r");
    assert_eq!(puppet.read_all(&second), "\x1b[200~three\x1b[201~\x1b[200~one\rtwo\x1b[201~");
}

#[test]
fn the_history_opens_in_the_editor_and_its_file_is_removed() {
    let mut server = TestServer::new();
    server.script("my editor", r#"cp "$2" ~/seen; echo "$2" >~/path; echo "editing with $1"; read -r"#);
    server.env.insert("EDITOR".into(), "'my editor' --flag".into());
    let (puppet, client) = puppet_show(&server, 80, 24);
    let lines: Vec<String> = (1..=100).map(|number| format!("{number} {}", "é".repeat(number))).collect();
    puppet.show(&client, lines.join("\r\n"));
    client.prefix("e");
    client.wait_for_text("editing with --flag");
    assert_eq!(fs::read_to_string(server.path("home/seen")).unwrap(), lines.join("\n") + "\n");
    let path = fs::read_to_string(server.path("home/path")).unwrap();
    client.prefix("xy");
    eventually("the file to go", || (!fs::exists(path.trim()).unwrap()).then_some(()));
}

#[test]
fn keys_typed_while_a_long_history_is_read_wait_for_the_editor() {
    let mut server = TestServer::new();
    server.script("editor", r#"read -r line; echo "$line: $(grep -c filler "$1") lines"; read -r"#);
    server.env.insert("EDITOR".into(), "editor".into());
    let (puppet, client) = puppet_show(&server, 80, 24);
    puppet.show(&client, "filler\r\n".repeat(9000) + "last");
    client.prefix("eahead\r");
    client.wait_for_text("ahead: 9000 lines");
}
