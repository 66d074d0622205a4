//! `files` and `http`, against folders and loopback servers that each test sets up.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};

use crate::plugins_probe::assert_has;
use crate::support::TestServer;

/// Answers `/hang` never, `/huge` with 5 MiB, `/go/URL` with a redirect, and anything else with `hello`.
pub struct WebServer {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let request = read_request(&stream);
                requests.lock().unwrap().push(request.clone());
                let (head, body) = match request.split(' ').nth(1).unwrap_or_default() {
                    "/hang" => {
                        unanswered.push(stream);
                        continue;
                    }
                    "/huge" => ("200 OK".into(), "x".repeat(5 << 20)),
                    path if path.starts_with("/go/") => (format!("302 Found\r\nlocation: {}", &path[4..]), "".into()),
                    _ => ("200 OK".to_owned(), "hello".into()),
                };
                write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                    .ok();
            }
        });
        server
    }

    /// One for each connection.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> String {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).is_ok_and(|length| length > 0) {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).ok();
    request
}

#[test]
fn a_request_reaches_only_the_granted_host_within_its_limits() {
    let (granted, other) = (WebServer::start(), WebServer::start());
    let server = TestServer::new().config(&format!("[plugins.probe]\nserver = '{}/hook'", granted.url));
    let server = server.started().with_probe(&["http"]);
    let send = |rest: &str| server.order(&format!("http.send {}{rest}", granted.url));

    assert_has(send("/hook news"), r#""body":"hello""#);
    let request = &granted.requests()[0];
    assert!(request.starts_with("POST /hook ") && request.contains("x-probe: yes") && request.ends_with("\"news\""));
    assert_has(send(&format!("/go/{}", other.url)), r#""status":302"#);
    assert_has(send("/huge"), "limit: the answer from 127.0.0.1 is over the limit of 4 MiB");
    assert_has(send("/hang news 50"), "failed: 127.0.0.1 did not answer within 50ms");

    // Requests that hang hold up nothing, and only so many may.
    server.post(&vec![format!("http.send {}/hang", granted.url); 9].join(" ; "));
    server.wait_for_log("answer limit: a plugin may have at most 8 requests under way");
    assert_eq!(server.order("store.keys"), "ok []");
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn a_path_is_read_only_unless_granted_for_writing_and_cannot_be_left() {
    let server = TestServer::start().with_probe(&["files:~/notes"]);
    server.write("home/notes/file", "mine");
    server.write("home/notes-private/file", "not mine");
    symlink("../notes-private/file", server.path("home/notes/link")).unwrap();
    let cases = [
        ("files.read ~/notes/file 2", "ok Ok(\"ne\")"),
        ("files.read ~/notes/missing", "not-found: "),
        ("files.read ~/notes", "invalid: "),
        ("files.write ~/notes/file changed", "denied: writing ~/notes/file is outside probe's files grant"),
        ("files.remove ~/notes/file", "denied: "),
        ("files.read ~/notes-private/file", "denied: "),
        ("files.read ~/notes/../notes-private/file", "invalid: "),
        ("files.read notes/file", "invalid: "),
        ("files.read ~/notes/link", "denied: "),
    ];
    for (order, expected) in cases {
        let answer = server.order(order);
        assert!(answer.starts_with(expected), "{order}: {answer}");
    }
    assert_eq!(fs::read_to_string(server.path("home/notes/file")).unwrap(), "mine");
}

#[test]
fn project_means_a_panes_repository_and_a_config_key_whatever_is_set_now() {
    let server = TestServer::start().with_probe(&["files:project/.rules,config:folder"]);
    for file in ["project/.git/HEAD", "project/.rules/a", "project/secret", "other/.git/HEAD", "other/.rules/a"] {
        server.write(&format!("home/{file}"), "text");
    }
    let is_readable = |path: &str| server.order(&format!("files.read ~/{path}")).starts_with("ok ");
    assert!(is_readable("project/.rules/a") && !is_readable("project/secret") && !is_readable("other/.rules/a"));

    server.open(&["new-tab", "--cwd", server.path("home/other").to_str().unwrap()]);
    assert!(is_readable("other/.rules/a"));

    server.write("lp/config.toml", "[plugins.probe]\nfolder = ['~/elsewhere', '~/project/secret']");
    server.ok(&["reload-config"]);
    assert!(is_readable("project/secret") && !is_readable("project/.git/HEAD"));
}
