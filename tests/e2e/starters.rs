//! The optional plugins in `registry/plugins`: their own test scripts, and what a script cannot show.

use std::io::Write;
use std::net::TcpListener;

use serde_json::Value;

use crate::plugins_probe::assert_has;
use crate::support::{Puppet, TestServer, eventually, puppet_show, read_request};

fn install(server: &TestServer, name: &str, grants: &[&str]) {
    let grants = grants.iter().flat_map(|grant| ["--grant", grant]);
    server.ok(&["plugin", "install", name].into_iter().chain(grants).collect::<Vec<_>>());
}

#[test]
fn each_passes_its_own_tests() {
    let (server, mut tested) = (TestServer::new(), 0);
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/registry/plugins")).unwrap();
    for folder in folders.flatten().filter(|folder| folder.path().join("tests").is_dir()) {
        // The component that is in the binary.
        let package = format!("{}/{}.wasm", env!("OUT_DIR"), folder.file_name().display());
        let ran = server.run(&["plugin", "test", folder.path().to_str().unwrap(), "--package", &package]);
        assert_eq!(ran.status, 0, "{package}: {}{}", ran.stdout, ran.stderr);
        tested += 1;
    }
    assert!(tested >= 4);
}

#[test]
fn push_tells_only_of_an_agent_that_is_left_waiting_and_shows_a_refusal() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config =
        |more: &str| format!("[plugins.push]\nurl = 'http://{}/topic'\n{more}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let receive = |status: u16| {
        let (mut stream, _) = eventually("a request", || listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        let request = read_request(&stream);
        write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        request
    };
    let server = TestServer::new().config(&config("after_seconds = 0\ntoken = 'made-up'")).started();
    install(&server, "push", &["events", "workspace", "http"]);
    let report =
        |state| server.ok(&["report", "-t", "1", "--agent", "helper", "--state", state, "--summary", "private"]);
    report("working");
    report("needs-approval");
    let (head, body) = receive(200);
    assert!(head.starts_with("POST /topic ") && head.contains("authorization: Bearer made-up"), "{head}");
    assert_eq!(body, "helper in project (pane 1): needs approval");

    server.write("lp/config.toml", config("after_seconds = 0\nformat = 'json'\nstates = ['error']"));
    server.ok(&["reload-config"]);
    report("working");
    report("error");
    let sent: Value = serde_json::from_str(&receive(403).1).unwrap();
    assert_eq!((&sent["agent"], &sent["state"]), (&"helper".into(), &"error".into()));
    server.wait_for_plugin("push", "the problem", |push| push["problem"].as_str().is_some_and(|it| it.contains("403")));
}

#[test]
fn ports_shows_on_the_tab_what_the_foreground_job_listens_on_until_it_ends() {
    let server = TestServer::new();
    let listing = server.write("listing", "");
    server.script("ss", &format!("cat {}", listing.display()));
    let line = r#"LISTEN 0 5 [::]:$1 *:* users:((\"serve\",pid=$2,fd=3))"#;
    let listen = format!("listen() {{ echo \"{line}\" >>{}; }}", listing.display());
    server.script("serve", &format!("{listen}\nlisten 8123 $$; listen 9 1; exec cat"));
    let server = server.started();
    install(&server, "ports", &["events", "workspace", "process", "status"]);
    let client = server.attach(120, 24);
    client.type_line("serve");
    client.wait_for_text("[:8123]");
    server.ok(&["split-pane", "-d"]);
    client.wait_for("the badge in the header", |screen| screen.lines().next().unwrap().contains(" :8123 "));
    client.send("\x03");
    client.wait_for("the badge to go", |screen| !screen.contains(":8123"));
}

#[test]
fn links_opens_on_its_key_and_hands_the_browser_a_link_that_the_terminal_wrapped() {
    let server = TestServer::new();
    let opened = server.path("opened");
    server.script("setsid", &format!("echo \"$@\" >{}", opened.display()));
    let (puppet, client): (Puppet, _) = puppet_show(&server, 80, 24);
    install(&server, "links", &["ui", "pane-read", "pane-input", "process"]);
    let link = format!("https://docs.test/{}?a=1&b=2", "long/".repeat(20));
    puppet.show(&client, format!("see <{link}>\r\n"));
    client.prefix("u");
    client.wait_for_text("Enter pastes");
    client.send("\x0f");
    let given = eventually("the browser", || std::fs::read_to_string(&opened).ok().filter(|text| text.ends_with('\n')));
    assert_has(given, &format!("xdg-open {link}\n"));
    client.wait_for("the list to close", |screen| !screen.contains("Enter pastes"));
}
