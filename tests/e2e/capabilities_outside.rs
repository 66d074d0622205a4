//! `files` and `http`, against folders and loopback servers that each test sets up.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::sync::{Arc, Mutex};

use crate::plugins_probe::assert_has;
use crate::support::TestServer;

/// Answers `/hang` never, `/huge` with 9 MiB, `/binary` with bytes that are no text, `/endless` with the start of a
/// body, `/go/URL` with a redirect, and anything else with `hello`.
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
                    "/endless" => {
                        stream.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n").ok();
                        unanswered.push(stream);
                        continue;
                    }
                    "/binary" => {
                        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\n\xff\x00\xc3\x28").ok();
                        continue;
                    }
                    "/huge" => ("200 OK".into(), "x".repeat(9 << 20)),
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
    assert_has(send("/huge"), "limit: there is more to read than the limit of 8192 KiB");
    assert_has(send("/hang news 50"), "timed-out: 127.0.0.1 did not answer within 50ms");

    // Requests that hang hold up nothing, and only so many may.
    server.post(&vec![format!("http.send {}/hang", granted.url); 9].join(" ; "));
    server.wait_for_log("answer limit: a plugin may have at most 8 requests under way");
    assert_eq!(server.order("store.keys"), "ok []");
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn a_body_arrives_as_its_bytes_and_as_it_is_sent_until_the_grant_goes() {
    let web = WebServer::start();
    let server = TestServer::new().config(&format!("[plugins.probe]\nserver = '{}'", web.url));
    let server = server.started().with_probe(&["http"]);

    server.order(&format!("http.stream {}/binary", web.url));
    assert_has(server.wait_for_log("body None"), "body Some([255, 0, 195, 40])");
    assert_has(server.order(&format!("http.send {}/binary", web.url)), "invalid: the body is not UTF-8 text");

    server.order(&format!("http.stream {}/endless", web.url));
    server.wait_for_log("body Some([104, 105])");
    server.ok(&["plugin", "revoke", "probe", "http"]);
    server.wait_for_log("body denied: probe has no http grant");
}

#[test]
fn an_exchange_with_a_silent_server_is_closed_when_its_stream_or_its_grant_goes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server =
        TestServer::new().config(&format!("[plugins.probe]\nserver = '{url}'")).started().with_probe(&["http"]);
    let cases: [(&str, &[&str]); 3] = [
        ("HTTP/1.1 200 OK\r\n\r\n", &["probe", "drop-streams"]),
        ("HTTP/1.1 200 OK\r\n\r\n", &["plugin", "revoke", "probe", "http"]),
        ("", &["plugin", "revoke", "probe", "http"]),
    ];
    for (head, ending) in cases {
        server.ok(&["plugin", "grant", "probe", "http"]);
        let order = server.spawn(&["probe", "http.stream", &url]);
        let (mut connection, _) = listener.accept().unwrap();
        read_request(&connection);
        connection.write_all(head.as_bytes()).unwrap();
        if !head.is_empty() {
            assert_eq!(order.next_line(), "ok ()");
        }
        server.ok(ending);
        connection.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
        assert_eq!(std::io::Read::read(&mut connection, &mut [0]).unwrap(), 0, "{ending:?}");
    }
}

#[test]
fn appending_makes_a_private_file_and_renaming_and_resolving_stay_inside_the_grant() {
    let server = TestServer::start().with_probe(&["files:write:~/notes,~/shelf,write:project/docs"]);
    for file in ["shelf/book", "private/key", "project/.git/HEAD", "project/docs/a/page"] {
        server.write(&format!("home/{file}"), "text");
    }
    assert_eq!(server.order("files.append ~/notes/a/log one ; files.append ~/notes/a/log two"), "ok ()\nok ()");
    let mode = |path| server.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("home/notes/a"), mode("home/notes/a/log")), (0o700, 0o600));
    symlink("../shelf/book", server.path("home/notes/granted")).unwrap();
    symlink("../private/key", server.path("home/notes/outside")).unwrap();
    symlink("../private/none", server.path("home/notes/dangling")).unwrap();
    let cases = [
        ("files.rename ~/notes/a ~/notes/b/c", "ok "),
        ("files.read ~/notes/b/c/log", "ok Ok(\"onetwo\")"),
        ("files.rename ~/shelf/book ~/notes/book", "denied: "),
        ("files.rename ~/notes/b/c/log ~/shelf/log", "denied: "),
        ("files.rename ~/project/docs/a ~/project/docs/b", "invalid: "),
        ("files.rename ~/project/docs/a/page ~/notes/page", "ok "),
        ("files.append ~/notes/outside more", "denied: "),
        ("files.resolve ~/notes/outside", "denied: "),
        ("files.resolve ~/notes/dangling", "denied: "),
        ("files.watch ~/notes/outside", "denied: "),
    ];
    for (order, expected) in cases {
        let answer = server.order(order);
        assert!(answer.starts_with(expected) && !answer.contains("private"), "{order}: {answer}");
    }
    assert_has(server.order("files.resolve ~/notes/granted"), "/home/shelf/book");
    assert_eq!(fs::read_to_string(server.path("home/private/key")).unwrap(), "text");
}

#[test]
fn a_watch_follows_a_folder_or_one_file_until_it_is_dropped_or_its_grant_goes() {
    let server = TestServer::start().with_probe(&["files:~/notes,~/shelf/HEAD"]);
    for file in ["notes/old", "shelf/other"] {
        server.write(&format!("home/{file}"), "text");
    }
    assert_eq!(server.order("files.watch ~/notes ; files.watch ~/shelf/HEAD"), "ok ()\nok ()");
    server.write("home/notes/new", "text");
    server.wait_for_log("/home/notes/new");
    server.write("home/shelf/HEAD.lock", "text");
    fs::rename(server.path("home/shelf/HEAD.lock"), server.path("home/shelf/HEAD")).unwrap();
    assert!(!server.wait_for_log("/home/shelf/HEAD").contains("HEAD.lock"));

    let many = vec!["files.watch ~/notes"; 63].join(" ; ");
    assert_has(server.order(&many), "limit: a plugin may watch at most 64 paths");
    assert_eq!(server.order("drop-streams ; files.watch ~/notes"), "ok ()\nok ()");
    server.ok(&["plugin", "revoke", "probe", "files"]);
    server.wait_for_log("changed denied: probe has no files grant");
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
