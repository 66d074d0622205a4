//! `--remote` through real OpenSSH, on loopback.

use serde_json::json;

use crate::plugins_probe::assert_has;
use crate::sshd::{HOST, Sshd};
use crate::support::{TestClient, TestServer, eventually};

fn machines() -> (TestServer, TestServer, Sshd) {
    let (near, far) = (TestServer::new(), TestServer::new());
    far.write("home/.bashrc", "PS1='test$ '; echo Welcome to the box; echo stty: not a terminal >&2\n");
    let sshd = Sshd::start(&far);
    sshd.introduce_to(&near);
    (near, far, sshd)
}

fn attach(near: &TestServer) -> TestClient {
    let client = near.in_terminal(100, 30, &["--remote", HOST]);
    client.wait_for_text("test$");
    client
}

#[test]
fn a_request_waits_through_a_cut_connection_and_is_then_approved() {
    let (near, far, sshd) = machines();
    let mut client = attach(&near);
    let other = far.open(&["new-tab", "-d"]);
    client.type_line(&format!("sh -c 'lockpane kill-pane -t {other}'; echo status $?"));
    client.wait_for_text("C-b y");

    sshd.cut();
    client.wait_for_text("lost the connection to box");
    client.wait_for_text("still trying");
    client.type_line("\x02y");
    assert_eq!(far.next_approval()["subject"], "pane:1");
    sshd.mend();

    client.wait_for_text("C-b y");
    assert_eq!(far.pane(other)["id"], other);
    eventually("the yes to count", || {
        client.prefix("y");
        std::thread::sleep(std::time::Duration::from_millis(700));
        (far.json(&["approvals"]) == json!([])).then_some(())
    });
    client.wait_for_text("status 0");
    assert!(far.pane(other).is_null());
    client.prefix("d");
    assert_eq!(client.wait_for_exit(), 0);
}

#[test]
fn a_silent_stall_is_noticed_at_both_ends_and_nothing_is_started_twice() {
    let (near, far, sshd) = machines();
    let near = near.config("remote.patience-seconds = 3");
    let client = near.in_terminal(100, 30, &["--remote", HOST, "--", "cat"]);
    client.wait_for_text("1 cat");
    sshd.stall();
    client.wait_for_text("nothing came for 3 s");
    far.type_line(1, "meanwhile");
    eventually("the old client to be let go", || (far.json(&["info"])["clients"] == 0).then_some(()));
    client.resize(90, 20);
    sshd.mend();
    client.wait_for_text("meanwhile");
    assert_eq!(far.json(&["info"])["panes"], 1);
    assert!(far.pane(1)["rows"].as_u64().unwrap() < 20);
}

#[test]
fn reconnecting_stops_on_ctrl_c_a_refused_key_or_an_ended_session() {
    let (near, far, sshd) = machines();
    let lose = |meanwhile: &dyn Fn(&TestClient)| {
        let mut client = attach(&near);
        sshd.cut();
        client.wait_for_text("reconnecting; Ctrl-C stops");
        meanwhile(&client);
        let status = client.wait_for_exit();
        sshd.mend();
        (status, client.text())
    };
    assert_eq!(lose(&|client| client.send("\x03")).0, 130);
    let (_, said) = lose(&|_| {
        far.ok(&["kill-server"]);
        sshd.mend();
    });
    assert_has(said, "on box: session `default` is not running");
    let (_, said) = lose(&|_| {
        sshd.refuse_key();
        sshd.mend();
    });
    assert_has(said, "cannot log in to box");
}

#[test]
fn a_passphrase_is_asked_for_at_the_terminal_and_never_under_json() {
    let (near, _far, sshd) = machines();
    sshd.lock_key_with("open sesame");
    let mut silent = near.in_terminal(300, 30, &["--remote", HOST, "--json", "ls"]);
    assert_eq!(silent.wait_for_exit(), 1);
    assert_has(silent.text().replace('\n', ""), "ssh-agent");

    let client = near.in_terminal(100, 30, &["--remote", HOST]);
    for times in 1..=2 {
        client.wait_for("the question", |screen| screen.matches("Enter passphrase").count() == times);
        client.type_line("open sesame");
        assert!(!client.wait_for_text("test$").contains("sesame"));
        sshd.cut();
        client.wait_for_text("reconnecting");
        sshd.mend();
    }
}

#[test]
fn commands_and_an_approval_cross_a_real_connection() {
    let (near, far, _sshd) = machines();
    assert_eq!(near.ok(&["--remote", HOST, "start"]), "1\n");
    far.wait_for(1, r"test\$$");
    let ran = near.run(&["run", "--remote", HOST, "echo \"a  'b' $((6 * 7))\"; (exit 3)"]);
    assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (3, "a  'b' 42\n", ""));

    far.type_line(1, &format!("lockpane kill-pane -t {}; echo status $?", far.shell()));
    let id = far.next_approval()["id"].to_string();
    assert_eq!(near.json(&["--remote", HOST, "approvals"])[0]["id"].to_string(), id);
    near.ok(&["--remote", HOST, "approve", &id]);
    far.wait_for(1, "status 0");
}

#[test]
fn a_pane_that_names_its_own_machine_has_to_ask() {
    let (_, far, sshd) = machines();
    sshd.introduce_to(&far);
    let far = far.started();
    far.type_line(1, &format!("lockpane --remote {HOST} kill-server; echo status $?"));
    let request = far.next_approval();
    assert_eq!(request["resource"], "ssh -T box lockpane kill-server");
    far.ok(&["deny", &request["id"].to_string()]);
    far.wait_for(1, "status 3");
}
