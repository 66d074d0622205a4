//! The real Cargo, npm and pip in a confined pane, against a registry that the test serves on loopback.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::confine::Shell;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

/// Makes a package called `dep` for each tool.
const PUBLISH: &str = r#"set -e; mkdir -p ~/site && cd ~/site && mkdir -p 3/d dep-1.0.0/src package dep-1.0.dist-info
printf '[package]\nname = "dep"\nversion = "1.0.0"\n' > dep-1.0.0/Cargo.toml && touch dep-1.0.0/src/lib.rs
tar czf dep dep-1.0.0 && echo "{\"dl\":\"http://$1/{crate}\"}" > config.json
echo "{\"name\":\"dep\",\"vers\":\"1.0.0\",\"deps\":[],\"features\":{},\"cksum\":\"$(sha256sum dep | cut -c1-64)\"}" > 3/d/dep
echo '{"name":"dep","version":"1.0.0"}' > package/package.json && tar czf dep.tgz package
printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n' > dep-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > dep-1.0.dist-info/WHEEL
touch dep.py dep-1.0.dist-info/RECORD && python3 -m zipfile -c dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info"#;

/// Returns the registry's address, which is not among those that a pane takes for its own.
fn with_registry() -> (TestServer, String) {
    let (mut server, listener) = (with_repository(), TcpListener::bind("127.0.0.2:0").unwrap());
    let (address, site) = (listener.local_addr().unwrap().to_string(), server.path("home/site"));
    let serve = move |mut stream: std::net::TcpStream| {
        let head =
            Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
        let file = fs::read(site.join(&head.first()?.split(' ').nth(1)?[1..]));
        let (status, body) = file.map_or(("404 Missing", Vec::new()), |body| ("200 OK", body));
        write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len())
            .and_then(|()| stream.write_all(&body))
            .ok()
    };
    std::thread::spawn(move || listener.incoming().flatten().map(serve).for_each(drop));
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display().to_string();
    server.env.entry("PATH".into()).and_modify(|path| *path = format!("{toolchain}:{path}"));
    server.script("publish", PUBLISH);
    server.write("home/project/.cargo/config.toml", format!("registries.ours.index = 'sparse+http://{address}/'"));
    let manifest =
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ndep = { version = '1', registry = 'ours' }";
    server.write("home/project/Cargo.toml", manifest);
    server.write("home/project/src/main.rs", "use dep as _;\nfn main() {}");
    (server, address)
}

#[test]
fn each_tool_installs_after_one_question_and_nothing_reaches_the_persons_caches() {
    let (server, address) = with_registry();
    server.write("home/project/package.json", "{}");
    let server = server.started();
    Shell::at_prompt(&server, 1).can(&format!("publish {address}"));
    let shell = Shell::confined(&server, &[]);
    server.type_line(shell.pane, "cargo build -q; echo status-$?");
    let request = server.next_approval();
    assert_eq!(request["resource"], address);
    server.ok(&["approve", &request["id"].to_string(), "--remember", "project"]);
    server.wait_for(shell.pane, "status-0");
    shell.can(&format!(
        "npm install --no-audit --no-update-notifier http://{address}/dep.tgz && test -e node_modules/dep"
    ));
    let pip = format!(".venv/bin/pip install --disable-pip-version-check http://{address}/dep-1.0-py3-none-any.whl");
    shell.can(&format!("python3 -m venv .venv && {pip} && .venv/bin/python -c 'import dep'"));
    Shell::confined(&server, &[]).can("cargo clean -q && cargo build -q --offline");
    assert_eq!([".cargo", ".npm", ".cache/pip"].map(|name| server.path("home").join(name).exists()), [false; 3]);
}

#[test]
fn the_persons_caches_are_read_wherever_they_are_and_never_changed() {
    for cargo_home in [None, Some("cargo")] {
        let (mut server, address) = with_registry();
        server.env.extend(cargo_home.map(|name| ("CARGO_HOME".into(), server.path(name).display().to_string())));
        let cache = server.path(cargo_home.unwrap_or("home/.cargo")).join("registry");
        server.write("home/other/file", "");
        let server = server.started();
        Shell::at_prompt(&server, 1).can(&format!("publish {address} && cargo fetch -q"));
        let (shell, source) =
            (Shell::confined(&server, &[]), format!("{}/src/*/dep-1.0.0/src/lib.rs", cache.display()));
        shell.can(&format!("cargo build -q --offline && echo planted > {source}"));
        assert_eq!(Shell::at_prompt(&server, 1).can(&format!("cat {source}")), "");
        assert_eq!(Shell::confined(&server, &["--cwd", "../other"]).can(&format!("cat {source}")), "");
        server.ok(&["kill-pane", "-t", &shell.pane.to_string()]);
        eventually("the project's own layer", || {
            let later = Shell::confined(&server, &[]);
            let found = later.can(&format!("cat {source}"));
            server.ok(&["kill-pane", "-t", &later.pane.to_string()]);
            (found == "planted").then_some(())
        });
    }
}
