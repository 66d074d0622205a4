//! Calls between plugins. The probe serves `probe.echo`, and a copy of it named `asker` calls that.

use crate::plugins_probe::{assert_has, probe_named};
use crate::support::{TestServer, eventually};

fn two_plugins(probe_grants: &[&str]) -> TestServer {
    let server = TestServer::start().with_probe(&[&["services"], probe_grants].concat());
    server.install(&probe_named("asker"), &["commands", "services"]);
    server
}

fn call(server: &TestServer, arguments: &[&str]) -> String {
    server.ok(&[&["asker", "services.call"], arguments].concat()).trim_end().to_owned()
}

#[test]
fn a_call_gets_its_reply_or_the_servers_own_kind_of_error() {
    let server = two_plugins(&[]);
    assert_eq!(call(&server, &["probe.echo", "hello"]), "ok \"hello\"");
    assert_has(server.probe_log(), "called probe.echo by Identity::Plugin(\"asker\")");
    assert_eq!(call(&server, &["probe.echo", "refuse"]), "not-installed: it has no such thing");
    assert_has(call(&server, &["probe.echo", "x", "600000"]), "limit: a service's request is limited to 512 KiB");
    assert_has(
        call(&server, &["other.echo", "hello"]),
        "not-found: other, which would serve `other.echo`, is not enabled",
    );
    assert_has(call(&server, &["probe.echo", "fatal"]), "failed: probe stopped before it replied");
}

#[test]
fn a_caller_cannot_borrow_the_servers_rights() {
    let server = two_plugins(&["pane-read"]);
    assert_has(call(&server, &["probe.echo", "screen"]), "denied: asker has no pane-read grant");
    server.ok(&["plugin", "grant", "asker", "pane-read"]);
    assert_has(call(&server, &["probe.echo", "screen"]), "ok ");
}

#[test]
fn a_server_whose_grant_is_ask_asks_once_and_is_not_taken_for_absent_meanwhile() {
    let server = two_plugins(&[]);
    server.ok(&["plugin", "grant", "probe", "services", "--mode", "ask"]);
    let request = server.next_approval()["id"].to_string();
    assert_has(call(&server, &["probe.echo", "hello"]), "failed: probe waits for your yes");
    server.ok(&["approve", &request]);
    eventually("a reply", || (call(&server, &["probe.echo", "hello"]) == "ok \"hello\"").then_some(()));
}

#[test]
fn an_open_call_is_only_its_servers_to_answer_and_ends_with_either_grant() {
    for (plugin, expected) in
        [("asker", "denied: asker has no services grant"), ("probe", "failed: probe lost its services grant")]
    {
        let server = two_plugins(&[]);
        let waiting = server.spawn(&["asker", "services.call", "probe.echo", "later"]);
        server.wait_for_log("called probe.echo");
        let forgeries = (1..100).map(|id| format!("services.reply {id}")).collect::<Vec<_>>().join(" ; ");
        for order in forgeries.split(" ; ").collect::<Vec<_>>().chunks(33) {
            let order = order.join(" ; ");
            assert!(!server.ok(&["asker"].into_iter().chain(order.split(' ')).collect::<Vec<_>>()).contains("ok"));
        }
        server.ok(&["plugin", "revoke", plugin, "services"]);
        assert_has(waiting.finish().stdout, expected);
        eventually("the handler's end", || server.probe_log().contains("call cancelled").then_some(()));
    }
}
