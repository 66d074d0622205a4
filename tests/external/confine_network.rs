//! A confined pane's way out, under the real bubblewrap. Needs `curl`, `git`, `python3` and `ssh`.
//!
//! Every connection ends at a server that the test has started on loopback, or is refused before it is dialled.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::confine::Shell;
use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{Proxy, TestServer, eventually};

/// A pane's own `localhost` is otherwise meant.
const CURL: &str = "curl -sS --noproxy ''";

/// A server that answers each request with its first line and body, in two halves.
struct Site {
    port: u16,
    heard: Arc<Mutex<Vec<String>>>,
    /// The second half waits for this.
    hold: Arc<Mutex<()>>,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), heard: Arc::default(), hold: Arc::default() };
        let (heard, hold) = (site.heard.clone(), site.hold.clone());
        let serve = move |mut stream: TcpStream| {
            let (mut reader, mut first) = (BufReader::new(stream.try_clone()?), String::new());
            reader.read_line(&mut first)?;
            heard.lock().push(first.trim().to_owned());
            if first.starts_with("SSH") {
                return Ok(());
            }
            let head: Vec<_> =
                (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
            let body = std::io::read_to_string(reader.take(length.unwrap_or(0)))?;
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", first.replace("HTTP/1.1\r\n", ""))?;
            drop(hold.lock());
            writeln!(stream, "{body}.")
        };
        std::thread::spawn(move || listener.incoming().flatten().map(serve).for_each(drop));
        site
    }

    fn at(&self) -> String {
        format!("localhost:{}", self.port)
    }
}

/// Types the line, and returns the one request that it makes.
#[track_caller]
fn asked(server: &TestServer, shell: &Shell, line: &str) -> Value {
    server.type_line(shell.pane, &format!("clear; {line}; echo status-$?"));
    server.next_approval()
}

#[track_caller]
fn answer(server: &TestServer, shell: &Shell, request: &Value, words: &[&str]) -> String {
    server.ok(&[&[words[0], &request["id"].to_string()], &words[1..]].concat());
    server.wait_for(shell.pane, r"status-\d+\s+test\$$");
    server.screen(shell.pane).replace('\n', "")
}

#[test]
fn nothing_is_reached_unasked_and_a_refusal_says_why() {
    let (server, site) = (TestServer::start(), Site::start());
    let (shell, at) = (Shell::confined(&server, &[]), site.at());
    shell.cannot(&format!("curl -s {at}"));
    let ways = [("", "may not reach"), ("-p", "403"), ("--socks5-hostname ${ALL_PROXY#*//}", "SOCKS5")];
    for (way, expected) in ways {
        server.script("fetch", &format!("{CURL} {way} {at}; {CURL} {at}"));
        let request = asked(&server, &shell, "fetch");
        assert_eq!((&request["action"], &request["resource"]), (&json!("connect"), &json!(at)));
        // The second try is refused with no second question.
        let screen = answer(&server, &shell, &request, &["deny", "--reason", "not-today"]);
        assert!(screen.contains(expected) && screen.contains("not-today"), "{way}: {screen}");
    }
    assert_eq!(*site.heard.lock(), [""; 0]);
    assert_has(server.ok(&["audit", "--outcome", "denied"]), &at);
}

#[test]
fn one_yes_serves_all_of_a_programs_connections_and_reaches_as_far_as_it_says() {
    let (server, site) = (TestServer::start(), Site::start());
    server.write("home/other/file", "");
    let (shell, at) = (Shell::confined(&server, &[]), site.at());
    server.script("fetch", &format!("for n in 1 2 3 4 5; do {CURL} {at} & done; wait; {CURL} -d posted {at}/last"));
    let request = asked(&server, &shell, "fetch");
    assert_has(answer(&server, &shell, &request, &["approve"]), "POST /last posted.");
    assert_eq!(site.heard.lock().len(), 6);

    let request = asked(&server, &shell, "fetch");
    answer(&server, &shell, &request, &["approve", "--remember", "project"]);
    Shell::confined(&server, &[]).can("fetch");

    let elsewhere = Shell::confined(&server, &["--cwd", "../other"]);
    let request = asked(&server, &elsewhere, "fetch");
    answer(&server, &elsewhere, &request, &["approve", "--remember", "always"]);
    server.write("home/third/file", "");
    Shell::confined(&server, &["--cwd", "../third"]).can("fetch");

    for remembered in server.json(&["answers"]).as_array().unwrap() {
        server.ok(&["forget", &remembered["id"].to_string()]);
    }
    assert_eq!(asked(&server, &shell, "fetch")["resource"], at);
}

#[test]
fn a_request_outlasts_a_connection_that_gives_up_and_that_one_is_never_sent() {
    let (server, site) = (TestServer::start(), Site::start());
    let (shell, at) = (Shell::confined(&server, &[]), site.at());
    // It closes its side, and so hears when the relay has let go of it.
    let leaves = format!(
        "import os, socket; s = socket.create_connection(os.environ['HTTP_PROXY'][7:].split(':')); \
         s.send(b'POST http://{at}/stale HTTP/1.1\\r\\n\\r\\n'); s.shutdown(1); print(s.recv(99))"
    );
    server.script("fetch", &format!("python3 -c \"{leaves}\"; {CURL} {at}/fresh"));
    let request = asked(&server, &shell, "fetch");
    server.wait_for(shell.pane, "yet to answer");
    answer(&server, &shell, &request, &["approve"]);
    assert_eq!(*site.heard.lock(), ["GET /fresh HTTP/1.1"]);
}

#[test]
fn the_prompt_has_a_key_for_the_project() {
    let (server, site) = (TestServer::start(), Site::start());
    let (shell, client) = (Shell::confined(&server, &[]), server.attach(100, 30));
    asked(&server, &shell, &format!("{CURL} {}", site.at()));
    client.wait_for_text("connect to a host");
    client.prefix("Q");
    client.wait_for_text("always, in this project");
    client.wait_for_text("Esc later");
    client.send("p");
    server.wait_for(shell.pane, "status-0");
    assert_eq!(server.json(&["answers"])[0]["cwd"], json!(server.path("home/project")));
}

#[test]
fn an_allowed_port_is_reached_in_every_way_and_by_the_panes_that_it_opens() {
    let (server, site) = (TestServer::start(), Site::start());
    let (shell, at) = (Shell::confined(&server, &["--allow", &site.at()]), site.at());
    let proxied = ["", "-p", "--socks5-hostname ${ALL_PROXY#*//}"].map(|way| format!("{CURL} {way}"));
    for curl in proxied.iter().map(String::as_str).chain(["curl -sS"]) {
        assert_eq!(shell.can(&format!("{curl} -d sent {at}/path")), "POST /path sent.");
    }
    shell.cannot(&format!("git ls-remote ssh://{at}/shop"));
    assert_has(site.heard.lock().last().unwrap(), "SSH-2.0");

    Shell::at_prompt(&server, shell.can("lockpane new-tab").parse().unwrap()).can(&format!("curl -sS {at}"));
    for wider in ["--allow localhost", "--publish 8080"] {
        assert_has(shell.can(&format!("lockpane new-tab --confine {wider} || true")), "a confined pane cannot");
    }
    assert_has(server.fails(2, &["new-tab", "--confine", "--allow", "*"]), "is no host");
}

#[test]
fn a_download_outlasts_the_server_and_no_new_host_is_reached_without_it() {
    let (server, [site, listed, new]) = (TestServer::start(), [(); 3].map(|()| Site::start()));
    let (shell, held) = (Shell::confined(&server, &["--allow", &listed.at()]), site.hold.lock());
    let fetches = [&site, &site, &listed, &new].map(|site| format!("{CURL} -N {}", site.at()));
    server.script("fetch", &format!("exec > got; {}; touch ended", fetches.join("; ")));
    server.ok(&["approve", &asked(&server, &shell, "fetch")["id"].to_string()]);
    let got = || std::fs::read_to_string(server.path("home/project/got")).unwrap_or_default();
    eventually("the first half", || got().contains("GET").then_some(()));
    server.with_no_server(|| {
        drop(held);
        eventually("the rest", || server.path("home/project/ended").exists().then_some(()));
    });
    assert!(got().starts_with(&"GET / .\n".repeat(3)) && got().contains("server is not running"), "{}", got());
    assert_eq!(*new.heard.lock(), [""; 0]);
}

#[test]
fn a_published_port_leads_inside_until_the_pane_closes() {
    let server = TestServer::start();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    server.write("home/project/index.html", "from inside");
    let serve =
        ["new-tab", "--confine", "--publish", &port, "--", "python3", "-m", "http.server", "-b", "127.0.0.1", &port];
    let pane = server.open(&serve).to_string();
    let fetch = || {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).ok()?;
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").ok()?;
        std::io::read_to_string(stream).ok().filter(|page| page.ends_with("from inside"))
    };
    eventually("the page", fetch);
    assert_has(server.fails(1, &serve), "cannot be published");
    server.ok(&["respawn-pane", "-t", &pane]);
    server.wait_for(pane.parse().unwrap(), "Serving HTTP");
    eventually("the page again", fetch);
    server.ok(&["kill-pane", "-t", &pane]);
    eventually("the port to be free", || TcpListener::bind(format!("127.0.0.1:{port}")).ok());
}

#[test]
fn a_companys_proxy_is_used_and_its_password_is_not_shown() {
    let (mut server, site) = (TestServer::new(), Site::start());
    let proxy = Proxy::to(site.port);
    for name in ["http_proxy", "https_proxy"] {
        server.env.insert(name.into(), format!("http://me:made%40up@{}", proxy.address));
    }
    let server = server.started();
    let shell = Shell::confined(&server, &["--allow", "shop.test"]);
    for (way, line) in [("", "GET http://shop.test:80/a HTTP/1.1"), ("-p", "CONNECT shop.test:80 HTTP/1.1")] {
        assert_eq!(shell.can(&format!("curl -sS {way} shop.test/a")), "GET /a .");
        let head = proxy.take_asked().concat();
        assert!(head.starts_with(line) && head.contains("Proxy-Authorization: Basic bWU6bWFkZUB1cA=="), "{head}");
    }
    shell.cannot("grep -qs made%40up /proc/*/environ /run/lockpane-pane/*.json");
}

#[test]
fn policy_plugins_judge_a_host_and_the_machines_policy_fixes_the_list() {
    let (mut server, site) = (TestServer::new(), Site::start());
    let policy = server.write("policy.toml", "[allow]\nhosts = ['localhost:1']\n");
    server.env.insert("LOCKPANE_POLICY".into(), policy.to_str().unwrap().into());
    let server = server.started();
    server.install(&with_manifest(probe(), &MANIFEST.replace("probe-action", "connect")), &["policy"]);
    let shell = Shell::confined(&server, &["--allow", &site.at()]);
    assert_has(shell.can(&format!("{CURL} {}", site.at())), "policy.toml");
    shell.cannot(&format!("curl -s {}", site.at()));
    assert_eq!(*site.heard.lock(), [""; 0]);
    assert_has(shell.can(&format!("{CURL} localhost:1")), "the probe forbids it");
}
