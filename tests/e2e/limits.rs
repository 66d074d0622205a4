//! Input past a limit is refused while the rest carries on, and `docs/limits.md` says what the code does.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::{Puppet, TestServer, eventually};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each row's limit as it is written, with the files and constants that its comment names.
fn documented() -> Vec<(String, Vec<(PathBuf, String)>)> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/limits.md")).unwrap();
    let rows = page.lines().filter(|row| row.starts_with("| ") && !row.starts_with("| What |"));
    let each = rows.map(|row| {
        let comment = row.split_once("<!--").and_then(|(_, rest)| rest.split_once("-->"));
        let (mut file, mut constants) = (PathBuf::new(), Vec::new());
        for word in comment.unwrap_or_else(|| panic!("no constant is named in: {row}")).0.split_whitespace() {
            match word.ends_with(".rs") {
                true if word.starts_with("plugins/") => file = Path::new(ROOT).join(word),
                true => file = Path::new(ROOT).join("host").join(word.replacen('/', "/src/", 1)),
                false => constants.push((file.clone(), word.to_owned())),
            }
        }
        (row.split(" | ").nth(1).unwrap().to_owned(), constants)
    });
    each.collect()
}

/// Understands `N`, `N << BITS`, `Duration::from_secs(N)` and a struct of numbers.
fn numbers_in_code(file: &Path, constant: &str) -> Vec<u64> {
    let code = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let definition = Regex::new(&format!("const {constant}: [^=]+= ([^;]+);")).unwrap().captures(&code);
    let value = &definition.unwrap_or_else(|| panic!("{} has no {constant}", file.display()))[1];
    let each = Regex::new(r"\b([\d_]+)(?: << (\d+))?").unwrap();
    let number = |text: &str| text.replace('_', "").parse::<u64>().unwrap();
    each.captures_iter(value)
        .map(|found| number(&found[1]) << found.get(2).map_or(0, |bits| number(bits.as_str())))
        .collect()
}

fn numbers_in_words(text: &str) -> Vec<u64> {
    let each = Regex::new(r"(\d+(?:,\d{3})*)( KiB| MiB| minutes)?").unwrap();
    let scale = |unit| match unit {
        Some(" KiB") => 1 << 10,
        Some(" MiB") => 1 << 20,
        Some(" minutes") => 60,
        _ => 1,
    };
    let number = |text: &str| text.replace(',', "").parse::<u64>().unwrap();
    each.captures_iter(text).map(|found| number(&found[1]) * scale(found.get(2).map(|unit| unit.as_str()))).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let each = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    each.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn denials(server: &TestServer, reason: &str) -> Vec<Value> {
    let records = server.ok(&["audit", "--json", "--outcome", "denied"]);
    records.lines().filter(|line| line.contains(reason)).map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_documented_limit_is_the_one_in_the_code() {
    for (words, constants) in documented() {
        let in_code: Vec<u64> = constants.iter().flat_map(|(file, constant)| numbers_in_code(file, constant)).collect();
        assert_eq!(numbers_in_words(&words), in_code, "docs/limits.md says `{words}` for {constants:?}");
    }
}

#[test]
fn each_limit_that_a_refusal_names_is_documented() {
    let named: Vec<String> =
        documented().into_iter().flat_map(|(_, constants)| constants).map(|(_, name)| name).collect();
    let files: Vec<PathBuf> =
        documented().into_iter().flat_map(|(_, constants)| constants).map(|(file, _)| file).collect();
    let (refusal, constant) = (Regex::new(r"Error::limit\([^;]*").unwrap(), Regex::new(r"\bMAX_[A-Z_]+").unwrap());
    let mut missing = Vec::new();
    for file in sources(&Path::new(ROOT).join("host")) {
        let code = fs::read_to_string(&file).unwrap_or_default();
        for name in
            refusal.find_iter(&code).flat_map(|call| constant.find_iter(call.as_str())).map(|name| name.as_str())
        {
            let is_defined_here = code.contains(&format!("const {name}:"));
            if !named.iter().zip(&files).any(|(known, its)| known == name && (*its == file || !is_defined_here)) {
                missing.push(format!("{name} in {}", file.display()));
            }
        }
    }
    assert_eq!(missing, [""; 0], "docs/limits.md needs a row for each");
}

#[test]
fn a_flood_of_requests_is_refused_and_recorded_and_others_are_still_heard() {
    let server = TestServer::start().with_probe(&["pane-input"]);
    server.ok(&["plugin", "grant", "probe", "pane-input", "--mode", "ask"]);
    server.post(&vec!["pane-input.send 1 true"; 300].join(" ; "));
    let answers = server.answers(300 - 256);
    assert_eq!(answers, vec!["limit: plugin probe has 256 requests undecided; wait for some to end"; 44]);
    let recorded = denials(&server, "256 requests undecided");
    assert_eq!(
        (recorded.len(), &recorded[16]["times"], &recorded[0]["subject"]),
        (17, &json!(32), &json!("plugin:probe"))
    );

    server.type_line(1, "for n in {1..33}; do lockpane kill-server & done 2>~/refusals");
    eventually("the refusal", || denials(&server, "32 of its requests are already waiting").pop());
    let waiting = server.json(&["approvals"]);
    assert_eq!(waiting.as_array().unwrap().iter().filter(|request| request["subject"] == "pane:1").count(), 32);
    server.shell();
}

#[test]
fn waits_past_the_limit_are_refused_until_one_ends() {
    let server = TestServer::start();
    let listen = || {
        let mut socket = server.socket();
        socket.send(json!({ "method": "listen", "params": { "after": 0 } }));
        (socket.next(), socket)
    };
    let mut open: Vec<_> = (0..256).map(|_| listen()).collect();
    assert!(open.iter().all(|(first, _)| first["error"].is_null()));
    assert_has(&listen().0["error"]["message"], "already has 256 waits open");
    assert_eq!(denials(&server, "256 waits open").len(), 1);
    open.pop();
    eventually("room for another", || listen().0["error"].is_null().then_some(()));
}

#[test]
fn a_pane_that_hoards_connections_shuts_out_only_itself() {
    let server = TestServer::start();
    let test = std::env::current_exe().unwrap();
    let hoard = format!("{} --exact limits::hoarder --ignored --nocapture & wait", test.display());
    let script = format!("trap 'lockpane info; echo status $?; exec cat' USR1; {hoard}");
    let pane = server.open(&["new-tab", "--", "bash", "-c", &script]);
    assert_has(server.wait_for(pane, "status 1").replace('\n', ""), "pane 2 has 512 connections open");
    assert_eq!(denials(&server, "512 connections")[0]["subject"], "pane:2");
    server.type_line(1, "lockpane list-tabs; echo status $?");
    server.wait_for(1, "status 0");
}

/// Not a test: the program in that pane.
#[test]
#[ignore = "another test runs it in a pane"]
fn hoarder() {
    let Some(socket) = std::env::var_os("LOCKPANE_SOCKET") else { return };
    let connect = |_| {
        let mut stream = UnixStream::connect(&socket).unwrap();
        stream.write_all(b"{\"method\":\"info\"}\n").unwrap();
        std::io::Read::read_exact(&mut stream, &mut [0]).unwrap();
        stream
    };
    let _held: Vec<UnixStream> = (0..512).map(connect).collect();
    rustix::process::kill_process(rustix::process::getppid().unwrap(), rustix::process::Signal::USR1).unwrap();
    std::thread::sleep(crate::support::PATIENCE);
}

#[test]
fn long_lines_take_turns_and_short_ones_never_wait() {
    let server = TestServer::start();
    let start = format!("{}{{\"method\":", " ".repeat(1 << 20));
    let begin = || {
        let mut stream = UnixStream::connect(server.paths().socket("default")).unwrap();
        stream.write_all(start.as_bytes()).map(|()| stream).unwrap()
    };
    let mut unfinished: Vec<UnixStream> = (0..8).map(|_| begin()).collect();
    std::thread::scope(|scope| {
        let ninth = scope.spawn(begin);
        server.shell();
        assert!(!ninth.is_finished());
        unfinished[0].write_all(b"\"info\"}\n").unwrap();
        let mut ninth = ninth.join().unwrap();
        ninth.write_all(b"\"info\"}\n").unwrap();
        let answer: Value = serde_json::Deserializer::from_reader(ninth).into_iter().next().unwrap().unwrap();
        assert_eq!(answer["result"]["panes"], 2);
    });
}

#[test]
fn what_is_too_large_is_refused_by_name_and_changes_nothing() {
    let server = TestServer::start();
    let (data, pattern) = (json!("x".repeat(17 << 10)).to_string(), "*".repeat(257));
    let cases: [(&[&str], &str); 5] = [
        (&["new-tab", "--size", "2001x10"], "from 1x1 to 2000x1000"),
        (&["resize-pane", "-t", "1", "-y", "1001"], "from 1x1 to 2000x1000"),
        (&["send-event", "-e", "big", &data], "limited to 16 KiB"),
        (&["listen", "--event", &pattern], "limited to 256 bytes"),
        (&["wait", "-t", "1", "--match", r"(\w{999}){999}"], "size limit"),
    ];
    for (command, expected) in cases {
        let ran = server.run(command);
        assert!(ran.status != 0 && ran.stderr.contains(expected), "{:?}: {}", command[0], ran.stderr);
    }
    assert_eq!((server.json(&["info"])["panes"].clone(), server.pane(1)["rows"].clone()), (json!(1), json!(40)));
}

#[test]
fn repaints_with_ever_new_titles_links_and_colours_leave_the_servers_memory_flat() {
    let server = TestServer::new();
    let puppet = Puppet::open(&server, &["start"]);
    let client = server.attach(80, 24);
    puppet.show(&client, "\x1b[?1049h");
    let [first, last] = [0..100_000, 100_000..200_000].map(|frames| {
        let repaint = |frame: u32| {
            let [_, r, g, b] = frame.to_be_bytes();
            format!(
                "\x1b[H\x1b]2;{frame}\x07\x1b]8;;https://a.test/{frame}\x07\x1b[38;2;{r};{g};{b}m{frame}\x1b]8;;\x07"
            )
        };
        puppet.show(&client, frames.map(repaint).collect::<String>());
        server.memory_kib()
    });
    assert!(last < first + first / 10, "{first} KiB, then {last}");
    client.wait_for_text("199999");
}

/// How soon is for `tests/bench/crowd.py` to say.
#[test]
fn two_hundred_panes_and_ten_clients_all_answer() {
    let server = TestServer::start();
    let mut socket = server.socket();
    for pane in 2..=200 {
        let script = if pane % 20 == 0 { "while echo busy $((n += 1)); do sleep 0.05; done" } else { "exec cat" };
        socket.send(json!({ "method": "new-tab", "params": { "command": ["sh", "-c", script], "no_focus": true } }));
        assert_eq!(socket.next()["error"], Value::Null);
    }
    let clients: Vec<_> = (0..10).map(|index| server.attach_to_prompt(100 + index, 30)).collect();
    for (index, client) in clients.iter().enumerate() {
        client.type_line(&format!("echo heard-$(({index} + 100))"));
        clients.iter().for_each(|each| drop(each.wait_for_text(&format!("heard-{}", index + 100))));
    }
    server.type_line(199, "far away");
    server.wait_for(199, "far away\nfar away");
    let info = server.json(&["info"]);
    assert_eq!((&info["panes"], &info["clients"]), (&json!(200), &json!(10)));
}

#[test]
fn a_subcommands_name_counts_toward_the_limit_on_its_arguments() {
    let server = TestServer::start();
    let mut socket = server.socket();
    let params = json!({ "name": "a".repeat(4 << 20), "args": vec!["--a"; 8192], "cwd": "/" });
    socket.send(json!({ "method": "invoke", "params": params }));
    assert_has(&socket.next()["error"]["message"], "136 KiB in all");
}
