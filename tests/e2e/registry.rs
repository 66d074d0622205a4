//! Running a registry: its keys, who may publish to it, and serving it over HTTP.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::market::{assert_running, with_notes};
use crate::plugins_probe::assert_has;
use crate::support::TestServer;
use crate::support::registry::{READS_OWN, bare_component, manifest};

/// How a web host treats requests.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Plain,
    /// Wants the token that `/token` gives for the login `me:secret`.
    Guarded,
    /// For a component: half of it, and then nothing more.
    Stalls,
    /// For a component: half of it, and then a closed connection.
    HangsUp,
    /// For a component: bytes without end.
    Floods,
}

/// Serves a folder, and returns its URL.
fn serve(folder: PathBuf, manner: &Arc<Mutex<Manner>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, manner) = (format!("http://{}", listener.local_addr().unwrap()), manner.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (folder, manner) = (folder.clone(), *manner.lock());
            std::thread::spawn(move || answer(stream, &folder, manner));
        }
    });
    url
}

fn answer(mut stream: TcpStream, folder: &Path, manner: Manner) -> std::io::Result<()> {
    let mut lines = BufReader::new(stream.try_clone()?).lines();
    let head: Vec<String> = lines.by_ref().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (path, has) = (head[0].split(' ').nth(1).unwrap(), |value| head.iter().any(|line| line.ends_with(value)));
    let challenge =
        format!("401 No\r\nwww-authenticate: Bearer realm=\"http://{}/token\",scope=\"a,b\"", stream.local_addr()?);
    let (status, body) = match fs::read(folder.join(&path[1..])) {
        _ if path == "/token?scope=a%2Cb" && has("Basic bWU6c2VjcmV0") => ("200 OK", br#"{"token":"pass"}"#.to_vec()),
        _ if manner == Manner::Guarded && !has("Bearer pass") => (&*challenge, Vec::new()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let manner = if path.ends_with(".wasm") { manner } else { Manner::Plain };
    let length = if manner == Manner::Floods { 1 << 40 } else { body.len() };
    write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n")?;
    match manner {
        Manner::Plain | Manner::Guarded => stream.write_all(&body),
        Manner::HangsUp => stream.write_all(&body[..body.len() / 2]),
        Manner::Stalls => stream.write_all(&body[..body.len() / 2]).map(|()| drop(lines.next())),
        Manner::Floods => loop {
            stream.write_all(&[0; 4096])?;
        },
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn keys_are_private_and_outside_what_is_served() {
    let server = with_notes();
    let keys = files_under(&server.path("lp/data/keys"));
    assert_eq!(keys.len(), 4);
    assert!(keys.iter().all(|key| key.metadata().unwrap().permissions().mode() & 0o077 == 0));
    let ours = server.write("ours", "").metadata().unwrap().permissions();
    for served in files_under(&server.path("team")) {
        assert!(served.extension().is_some_and(|ending| ending == "json" || ending == "wasm"), "{served:?}");
        assert_eq!(served.metadata().unwrap().permissions(), ours);
    }
    assert_has(server.fails(1, &["registry", "init", &server.folder("")]), "would be served");
    assert_has(server.fails(1, &["registry", "init", "new", "--keys", "new/keys"]), "would be served");
    assert_has(server.fails(1, &["registry", "init", &server.folder("team")]), "is already a registry");
    keys.iter().for_each(|key| fs::set_permissions(key, fs::Permissions::from_mode(0o644)).unwrap());
    assert_has(server.fails(1, &["registry", "resign", "team"]), "others can read the private key");
}

#[test]
fn a_version_is_never_replaced_and_publishers_at_once_lose_nothing() {
    let server = with_notes();
    for version in ["1.0.0", "1.0.0+again"] {
        let publish = ["plugin", "publish", &server.notes(version, ""), "--registry", "team"];
        assert_has(server.fails(1, &[&publish[..], &["--skip-existing"]].concat()), "a version is never replaced");
    }
    server.ok(&["plugin", "publish", &server.notes("1.0.0", READS_OWN), "--registry", "team", "--skip-existing"]);
    let publishers = ["a", "b", "c", "d", "e", "f"].map(|name| {
        let file = server.write(&format!("{name}.wasm"), bare_component(&manifest(name, "1.0.0", "")));
        server.spawn(&["plugin", "publish", file.to_str().unwrap(), "--registry", "team"])
    });
    assert!(publishers.map(|publisher| publisher.finish().status) == [0; 6]);
    assert_eq!(server.found("keeps notes").len(), 7);
}

#[test]
fn another_machine_publishes_with_the_keys_or_sends_a_signature() {
    let (owner, other) = (with_notes(), TestServer::new());
    let (team, keys) = (owner.folder("team"), owner.folder("lp/data/keys"));
    let publish = ["plugin", "publish", &other.notes("1.1.0", READS_OWN), "--registry", &team];
    assert_has(other.fails(1, &publish), "Name that folder with --keys DIR");
    other.ok(&[&publish[..], &["--keys", &keys]].concat());
    owner.ok(&["plugin", "update"]);
    assert_running(&owner, "1.1.0", &["pane-read:own"]);

    other.write("theirs.wasm", bare_component(&manifest("theirs", "1.0.0", "")));
    let accept = ["plugin", "publish", &other.folder("theirs.wasm"), "--registry", &team, "--signed"];
    assert_has(owner.fails(1, &accept), "theirs.wasm.sig");
    other.ok(&["plugin", "sign", accept[2]]);
    owner.ok(&accept);
    assert_eq!(owner.json(&["plugin", "info", "theirs"])["publisher"], other.ok(&["plugin", "key"]).trim());
    other.write("theirs.wasm", bare_component(&manifest("theirs", "1.0.1", "")));
    assert_has(owner.fails(1, &accept), "the publisher's signature");
}

#[test]
fn those_who_have_a_registry_follow_its_keys_and_refuse_the_old_ones() {
    let server = with_notes();
    let first = server.json(&["registry", "list"])[0]["fingerprint"].clone();
    let earlier = fs::read(server.path("team/metadata/timestamp.json")).unwrap();
    server.ok(&["registry", "rotate", "team", "--role", "online"]);
    let rotated = server.json(&["registry", "rotate", "team"]);
    server.publish_notes("team", "1.1.0", READS_OWN);
    server.ok(&["plugin", "update"]);
    assert_running(&server, "1.1.0", &["pane-read:own"]);

    let (newcomer, team) = (TestServer::new(), server.folder("team"));
    assert_has(newcomer.fails(1, &["registry", "add", "team", &team, "--root", &"0".repeat(64)]), "does not match");
    assert!(newcomer.json(&["registry", "list"])[0].is_null());
    for root in [&first, &rotated["root"]] {
        assert_eq!(
            newcomer.json(&["registry", "add", "team", &team, "--root", root.as_str().unwrap()])["fingerprint"],
            first
        );
    }
    (2..=3).for_each(|version| fs::remove_file(server.path(&format!("team/metadata/{version}.root.json"))).unwrap());
    server.write("team/metadata/timestamp.json", earlier);
    assert_has(server.fails(1, &["registry", "refresh"]), "a retired key");
}

#[test]
fn each_job_needs_only_its_own_keys() {
    let server = TestServer::new();
    let made = server.json(&["registry", "init", "team", "--root-keys", "3", "--threshold", "2"]);
    let lose = |role: &str, which: usize| fs::remove_file(made["keys"][role][which].as_str().unwrap()).unwrap();
    lose("targets", 0);
    lose("root", 0);
    (0..6).for_each(|_| drop(server.ok(&["registry", "resign", "team"])));
    let publish = ["plugin", "publish", &server.notes("1.0.0", ""), "--registry", "team"];
    assert_has(server.fails(1, &publish), "the registry's targets key");
    server.ok(&["registry", "rotate", "team", "--role", "targets"]);
    server.ok(&publish);
    lose("root", 1);
    assert_has(server.fails(1, &["registry", "rotate", "team"]), "the registry's root key");
    server.ok(&["registry", "add", "team", "team"]);
    assert_eq!(server.found("notes"), ["team/notes"]);

    let index = server.registry_file("home/project/team/metadata", ".targets.json");
    fs::write(&index, fs::read_to_string(&index).unwrap().replace("Keeps", "Sells")).unwrap();
    assert_has(server.fails(1, &["registry", "resign", "team"]), "does not hold");
}

#[test]
fn a_download_shows_progress_and_one_that_is_interrupted_changes_nothing() {
    let (server, manner) = (with_notes(), Arc::new(Mutex::new(Manner::Plain)));
    server.ok(&["registry", "add", "team", &serve(server.path("team"), &manner)]);
    let mut large = bare_component(&manifest("notes", "1.1.0", READS_OWN));
    let padding = wasm_encoder::CustomSection { name: "padding".into(), data: vec![0; 1 << 20].into() };
    wasm_encoder::Section::append_to(&padding, &mut large);
    server.publish("team", &large);

    *manner.lock() = Manner::Stalls;
    let mut terminal = server.in_terminal(80, 24, &["plugin", "update"]);
    assert_has(terminal.wait_for_text("of 1.00 MiB"), "Downloading notes 1.1.0");
    terminal.send("\x03");
    assert_ne!(terminal.wait_for_exit(), 0);
    for (fault, cause) in [(Manner::HangsUp, "was interrupted"), (Manner::Floods, "is too large")] {
        *manner.lock() = fault;
        assert_has(server.fails(1, &["plugin", "update"]), cause);
    }
    assert_running(&server, "1.0.0", &["pane-read:own"]);
    assert_eq!(files_under(&server.path("lp/data/plugins/notes")).len(), 1);

    *manner.lock() = Manner::Guarded;
    let host = server.json(&["registry", "list"])[0]["address"].as_str().unwrap().replace("http://", "");
    let log_in = |host: &str| {
        server.write("home/.docker/config.json", format!(r#"{{"auths": {{"{host}": {{"auth": "bWU6c2VjcmV0"}}}}}}"#))
    };
    log_in("another.test");
    assert_has(server.fails(1, &["plugin", "update"]), "if it needs a login");
    log_in(&host);
    server.ok(&["plugin", "update"]);
    assert_running(&server, "1.1.0", &["pane-read:own"]);
}
