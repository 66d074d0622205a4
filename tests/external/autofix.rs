//! Autofix in a real `ssh` session, and with each shell's own way of saying that there is no such command.

use serde_json::json;

use crate::sshd::{HOST, Sshd};
use crate::support::{StandIn, TestServer};

/// Returns the question that the agent was asked.
fn fix_over_ssh(has_marks: bool) -> String {
    let far = TestServer::new();
    let script = far.write("home/marks.bash", far.ok(&["shell-integration", "bash"]));
    let marks = if has_marks { format!("source {}", script.display()) } else { String::new() };
    far.write("home/.bashrc", format!("PS1='far$ '\n{marks}\n"));
    far.script("deploy", "echo \"no-target-$((6 * 7))\"; exit 3");
    let sshd = Sshd::start(&far);

    let near = TestServer::new().config(StandIn::CONFIG);
    sshd.introduce_to(&near);
    let fix = json!({ "kind": "fix", "command": "touch ~/made", "reason": "It is missing" }).to_string();
    let agent = StandIn::install(&near, move |turn| turn.say(&fix));
    let near = near.started();
    let client = near.attach_to_prompt(100, 30);
    client.type_line("(exit 7)");
    client.wait_for_text("exit 7: fix it?");
    client.type_line(&format!("ssh {HOST}"));
    client.wait_for("the remote prompt alone", |screen| screen.contains("far$") && !screen.contains("fix it?"));
    assert_eq!(near.json(&["capture-pane", "--last-command"])["command"], "");

    client.type_line("deploy");
    near.wait_for(1, r"no-target-42\s+far\$$");
    if has_marks {
        client.wait_for_text("exit 3: fix it?");
    }
    client.prefix("E");
    client.wait_for_text("Enter run");
    client.send("\r");
    near.wait_for(1, r"far\$ touch ~/made\s+far\$$");
    assert!(far.path("home/made").exists() && !near.path("home/made").exists());

    client.type_line("deploy; deploy");
    near.wait_for(1, r"(no-target-42\s+){2}far\$$");
    client.send("half");
    near.wait_for(1, "half$");
    client.prefix("E");
    client.wait_for_text("Enter run");
    client.send("\r");
    client.wait_for_text("not run: the prompt line is not empty");
    agent.prompts().remove(0)
}

#[test]
fn a_fix_runs_on_a_remote_shell_that_sends_marks() {
    let prompt = fix_over_ssh(true);
    assert!(prompt.contains("deploy") && prompt.contains("no-target-42") && !prompt.contains("far$"), "{prompt}");
}

#[test]
fn a_fix_runs_on_a_remote_shell_that_sends_none() {
    let prompt = fix_over_ssh(false);
    assert!(prompt.contains("far$ deploy\nno-target-42"), "{prompt}");
}

#[test]
fn a_mistyped_name_is_mended_in_each_shell() {
    for shell in [&["zsh", "-f"][..], &["fish", "-N"], &["pwsh", "-NoProfile", "-NoLogo"]] {
        let server = TestServer::new();
        server.script("frobnicate", "echo \"frobbed-$1\"");
        server.ok(&[&["start", "--"], shell].concat());
        let client = server.attach(120, 30);
        server.wait_for(1, r"[$#%>]$");
        client.type_line("frobincate a");
        client.wait_for_text("did you mean frobnicate?");
        client.prefix("E");
        client.wait_for_text("Enter run");
        client.send("\r");
        server.wait_for(1, "frobbed-a");
    }
}
