//! Nothing that happens to the cache of compiled plugins stops one or crashes the server.

use std::fs;

use serde_json::json;

use crate::support::TestServer;

/// Only one small plugin runs, and its cache is shared with no other test.
fn with_own_cache() -> TestServer {
    let server = TestServer::new();
    let plugins = server.json(&["plugin", "list"]);
    let others = plugins.as_array().unwrap().iter().map(|plugin| &plugin["name"]).filter(|name| *name != "market");
    server.write("lp/data/plugins/index.toml", format!("disabled = {}", json!(others.collect::<Vec<_>>())));
    fs::remove_file(server.path("lp/cache")).unwrap();
    server
}

#[test]
fn a_cache_file_that_is_cut_short_under_a_running_plugin_harms_nothing() {
    let server = TestServer::start();
    // A private copy of what this session has just compiled or used.
    let shared = server.path("lp/cache").canonicalize().unwrap();
    fs::remove_file(server.path("lp/cache")).unwrap();
    fs::create_dir_all(server.path("lp/cache/plugins")).unwrap();
    let guard = server.json(&["plugin", "inspect", "guard"])["digest"].as_str().unwrap().replace("sha256:", "");
    let files = || fs::read_dir(server.path("lp/cache/plugins")).unwrap().flatten();
    for file in fs::read_dir(shared.join("plugins")).unwrap().flatten() {
        if file.file_name().to_string_lossy().starts_with(&guard) {
            fs::copy(file.path(), server.path("lp/cache/plugins").join(file.file_name())).unwrap();
        }
    }
    for plugin in server.json(&["plugin", "list"]).as_array().unwrap().iter().filter(|it| it["name"] != "guard") {
        server.ok(&["plugin", "disable", plugin["name"].as_str().unwrap()]);
    }
    server.ok(&["restart-server"]);
    server.wait_for_plugin("guard", "it to run", |guard| guard["status"] == "running");

    assert!(files().map(|file| fs::write(file.path(), "").unwrap()).count() > 0);
    assert_eq!(server.json(&["policy", "check", "--", "git push --force"])["plugin"], "guard");
    assert_eq!(server.json(&["policy", "check", "--", "ls"])["verdict"], "allow");
    assert_eq!(server.json(&["info"])["crashes"], 0);
}

#[test]
fn plugins_run_with_no_cache_that_can_be_used() {
    let server = with_own_cache();
    server.write("lp/cache", "a file where the folder should be");
    server.ok(&["start"]);
    assert_eq!(server.plugin("market")["status"], "running");
    assert!(server.log().contains("cannot use the cache folder"), "{}", server.log());
}
