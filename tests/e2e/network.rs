//! Proxies, logins and redirects. Every server is on loopback, and only a proxy is ever given another host's name.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::capabilities_outside::WebServer;
use crate::plugins_probe::assert_has;
use crate::support::{Proxy, TestServer};

/// `me:secret`.
const LOGIN: &str = "bWU6c2VjcmV0";

/// Serves a registry under `/team`, with the help of `answer`, which may give a status and a body in place of a file.
fn host(server: &TestServer, answer: impl Fn(&str, u16) -> Option<(String, &'static str)> + Send + 'static) -> u16 {
    server.ok(&["registry", "init", &server.folder("team")]);
    let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.path(""));
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut reader, mut request) = (BufReader::new(&stream), String::new());
            // A client that wants TLS is hung up on.
            if !reader.fill_buf().is_ok_and(|bytes| bytes.first().is_some_and(u8::is_ascii_uppercase)) {
                continue;
            }
            while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request).is_ok_and(|length| length > 0) {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut request).ok();
            let file = fs::read_to_string(root.join(&request.split(' ').nth(1).unwrap()[1..]));
            let (status, body) = match (answer(&request, port), file) {
                (Some((status, body)), _) => (status, body.to_owned()),
                (None, Ok(body)) => ("200 OK".into(), body),
                (None, Err(_)) => ("404 Not Found".into(), String::new()),
            };
            write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .ok();
        }
    });
    port
}

fn set(server: &mut TestServer, variables: &[(&str, &str)]) {
    server.env.extend(variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
}

#[test]
fn each_scheme_takes_its_own_proxy_before_the_general_one() {
    let mut server = TestServer::new();
    let port = host(&server, |_, _| None);
    let (socks, http) = (Proxy::to(port), Proxy::to(port));
    let (for_all, with_login) = (format!("socks5h://{}", socks.address), format!("http://me:secret@{}", http.address));
    set(&mut server, &[("ALL_PROXY", &for_all), ("HTTPS_PROXY", &with_login), ("NO_PROXY", "corp.test")]);

    let refusal = server.fails(1, &["registry", "add", "team", "https://notcorp.test/team"]);
    assert!(refusal.contains("that HTTPS_PROXY names") && !refusal.contains("secret"), "{refusal}");
    assert_has(&http.take_asked()[0], "CONNECT notcorp.test:443 ");
    assert!(socks.take_asked().is_empty());

    server.ok(&["registry", "add", "team", "http://notcorp.test/team"]);
    assert_eq!((socks.take_asked()[0].as_str(), http.take_asked().len()), ("SOCKS5 notcorp.test:80", 0));

    set(&mut server, &[("http_proxy", &with_login)]);
    server.ok(&["registry", "refresh"]);
    let asked = &http.take_asked()[0];
    assert!(asked.starts_with("GET http://notcorp.test/team/metadata/") && asked.contains(LOGIN), "{asked}");
    assert_has(asked, "host: notcorp.test\r\n");

    server.ok(&["registry", "add", "team", &format!("http://127.0.0.1:{port}/team")]);
    assert!(http.take_asked().is_empty() && socks.take_asked().is_empty());
}

#[test]
fn a_redirect_takes_the_proxy_of_its_own_host() {
    let mut server = TestServer::new();
    let port = host(&server, |request, _| {
        let file = request.strip_prefix("GET /moved")?.split(' ').next()?;
        Some((format!("307 Moved\r\nlocation: http://store.test/team{file}"), ""))
    });
    let proxy = Proxy::to(port);
    set(&mut server, &[("http_proxy", &proxy.address)]);
    server.ok(&["registry", "add", "team", &format!("http://127.0.0.1:{port}/moved")]);
    let asked = proxy.take_asked();
    assert!(!asked.is_empty() && asked.iter().all(|head| head.starts_with("GET http://store.test/team/")), "{asked:?}");
}

#[test]
fn a_plugins_request_follows_the_same_rules() {
    let web = WebServer::start();
    let proxy = Proxy::to(web.url.rsplit(':').next().unwrap().parse().unwrap());
    let mut server = TestServer::new().config(&format!("[plugins.probe]\nserver = ['{}', 'hook.test']", web.url));
    set(&mut server, &[("all_proxy", &proxy.address)]);
    let server = server.started().with_probe(&["http"]);
    assert_has(server.order("http.send http://hook.test/hook?a=b news"), r#""body":"hello""#);
    assert!(proxy.take_asked()[0].starts_with("POST http://hook.test/hook?a=b HTTP/1.1\r\n"));
    assert!(web.requests()[0].ends_with("\"news\""));
    assert_has(server.order(&format!("http.send {}/hook", web.url)), r#""body":"hello""#);
    assert!(proxy.take_asked().is_empty());
}

#[test]
fn a_login_is_found_wherever_docker_would_find_it() {
    let mut server = TestServer::new();
    let port = host(&server, |request, port| {
        let form = "grant_type=refresh_token&refresh_token=again&client_id=lockpane&scope=pull&service=team";
        let is_known = request.starts_with("GET") && request.contains(LOGIN) || request.ends_with(form);
        match request.contains(" /token") {
            true if is_known => Some(("200 OK".into(), r#"{"access_token":"pass"}"#)),
            _ if request.contains("Bearer pass") => None,
            _ => {
                let realm = format!(r#"realm="http://127.0.0.1:{port}/token",service="team",scope="pull""#);
                Some((format!("401 No\r\nwww-authenticate: Bearer {realm}"), ""))
            }
        }
    });
    let (name, address) = (format!("127.0.0.1:{port}"), format!("http://127.0.0.1:{port}/team"));
    let helper = |helper: &str, answer: &str| {
        let none = "echo credentials not found in native keychain; exit 1";
        let script = format!("[[ $1 == get && $(cat) == {name} ]] || {{ {none}; }}; echo '{answer}'");
        server.script(&format!("docker-credential-{helper}"), &script);
    };
    helper("ring", r#"{"Username":"me","Secret":"secret"}"#);
    helper("cloud", r#"{"Username":"<token>","Secret":"again"}"#);
    helper("odd", "hunter2");
    let found = [
        json!({ "auths": { format!("https://{name}/v2/"): { "auth": LOGIN } } }),
        json!({ "auths": { &name: { "username": "me", "password": "secret" } } }),
        json!({ "auths": { &name: { "auth": "bm9ib2R5Og==", "identitytoken": "again" } } }),
        json!({ "auths": { &name: { "registrytoken": "pass" } } }),
        json!({ "auths": { &name: {} }, "credsStore": "ring" }),
        json!({ "credsStore": "odd", "credHelpers": { &name: "cloud" } }),
        json!({ "auths": { &name: { "auth": LOGIN } }, "credsStore": "absent" }),
    ];
    let add = ["registry", "add", "team", &address];
    for config in found {
        server.write("home/.docker/config.json", config.to_string());
        assert_eq!(server.run(&add).status, 0, "{config}");
    }
    let missed = [
        (json!({ "credHelpers": { "other.test": "ring" } }), format!("run `docker login {name}`")),
        (json!({ "auths": { "127.0.0.1": { "auth": LOGIN } } }), "if it needs a login".into()),
        (json!({ "credsStore": "absent" }), "`docker-credential-absent` cannot be run".into()),
        (json!({ "credsStore": "odd" }), "`docker-credential-odd` gave no login".into()),
    ];
    for (config, expected) in missed {
        server.write("home/.docker/config.json", config.to_string());
        let refusal = server.fails(1, &add);
        assert!(refusal.contains(&expected) && !refusal.contains("hunter2"), "{config}: {refusal}");
    }
    set(&mut server, &[("DOCKER_AUTH_CONFIG", &json!({ "auths": { &name: { "auth": LOGIN } } }).to_string())]);
    server.ok(&add);
}
