//! Real agents that wait: for the person, for quota, for a helper, or for their first prompt.

use serde_json::json;

use crate::agents_drive::{Drive, session};
use crate::agents_launcher::one_at_a_time;
use crate::plugins_probe::assert_has;
use crate::support::eventually;

#[test]
fn qwen_is_refused_before_it_would_stop_waiting_and_a_later_yes_lets_the_call_through_once() {
    let _turn = one_at_a_time();
    let server = session("qwen");
    let mut drive = Drive::new(&server, "qwen");
    drive.spawn(&["--yolo"]);
    let (before, id) = drive.delete_scratch();
    assert_has(drive.result_after(before), "The request stays open");
    assert_eq!(drive.queued(&format!("rm -r {}", drive.scratch.display())), id);

    server.ok(&["approve", &id]);
    drive.until("the agent to be told", || drive.agent.model_log().contains("has now approved").then_some(()));
    drive.client.wait_for_text("has now approved");
    assert!(drive.scratch.exists());
    drive.result_after(drive.run(&format!("rm -r {}", drive.scratch.display())));
    drive.until("the folder to go", || (!drive.scratch.exists()).then_some(()));
    drive.delete_scratch();
}

#[test]
fn the_settings_of_the_machine_stay_in_force_for_qwen() {
    let _turn = one_at_a_time();
    let server = session("qwen");
    let drive = Drive::new(&server, "qwen");
    let settings = server.write("machine/settings.json", "{}");
    server.write("machine/system-defaults.json", r#"{"context": {"fileName": "HOUSE.md"}} // The house rules."#);
    drive.agent.write_home("project/HOUSE.md", "a-rule-of-the-house");
    server.ok(&["run", "-t", "1", &format!("cd {}", drive.agent.project().display())]);
    server.type_line(1, &format!("QWEN_CODE_SYSTEM_SETTINGS_PATH={} qwen --yolo", settings.display()));
    drive.client.wait_for_text("Type your message");
    drive.a_delete_waits_for_the_person();
    assert_has(drive.agent.model_log(), "a-rule-of-the-house");
}

#[test]
fn a_lockpane_command_from_an_agents_shell_tool_is_not_the_persons() {
    let _turn = one_at_a_time();
    let server = session("claude");
    let mut drive = Drive::new(&server, "claude");
    drive.pane = server.open(&["new-tab", "--cwd", drive.agent.project().to_str().unwrap()]);
    server.wait_for(drive.pane, r"test\$$");
    drive.client.type_line("claude --allowedTools=Bash");
    drive.client.wait_for_text("manual mode");
    drive.run(&format!("{} capture-pane -t 1", server.folder("bin/lockpane")));
    let request = server.next_approval();
    assert_eq!((&request["subject"], &request["action"]), (&json!("pane:2"), &json!("pane-read")));
}

#[test]
fn kimi_is_given_its_first_prompt_once_it_has_started() {
    let _turn = one_at_a_time();
    let server = session("kimi");
    let drive = Drive::new(&server, "kimi");
    let pane = server.open(&["spawn", "kimi", "--cwd", drive.agent.project().to_str().unwrap(), "slow: 1"]);
    server.wait_for(pane, "word4");
}

#[test]
fn the_prompts_of_opencode_2_are_answered_from_the_queue() {
    let _turn = one_at_a_time();
    let server = session("opencode");
    let mut drive = Drive::new(&server, "opencode");
    drive.agent.upgrade_opencode();
    drive.pane = server.open(&["spawn", "opencode", "--cwd", drive.agent.project().to_str().unwrap()]);
    drive.client.wait_for_text("Ask anything");
    let before = drive.run("touch made");
    server.ok(&["approve", &drive.queued("touch made")]);
    drive.result_after(before);
    assert!(drive.agent.project().join("made").exists());
    drive.a_delete_waits_for_the_person();
}

#[test]
fn opencode_says_that_it_waits_for_quota() {
    for is_second_version in [false, true] {
        let _turn = one_at_a_time();
        let server = session("opencode");
        let mut drive = Drive::new(&server, "opencode");
        if is_second_version {
            drive.agent.upgrade_opencode();
        }
        drive.pane = server.open(&["spawn", "opencode", "--cwd", drive.agent.project().to_str().unwrap()]);
        drive.client.wait_for_text("Ask anything");
        drive.rest();
        drive.enter_script("quota: 7200");
        server.wait(drive.pane, &["--until", "error"]);
        assert_has(&server.json(&["agents"])[0]["summary"], "Usage limit reached");
    }
}

#[test]
fn claude_code_works_while_its_background_agent_does_and_is_done_beside_a_background_shell() {
    let _turn = one_at_a_time();
    let server = session("claude");
    let mut drive = Drive::new(&server, "claude");
    drive.spawn(&["--allowedTools=Bash,Agent"]);
    let pane = drive.pane.to_string();
    drive.rest();
    let helper = json!({ "description": "help", "prompt": "slow: 12", "run_in_background": true });
    drive.result_after(drive.enter_script(&format!("tool: Agent {helper}")));
    server.wait(drive.pane, &["--until", "done"]);
    assert_has(drive.agent.model_log(), r#""event": "end", "script": "slow""#);

    let shell = json!({ "command": "sleep 600", "run_in_background": true });
    assert_eq!(server.ok(&["prompt", "-t", &pane, "--wait", &format!("tool: Bash {shell}")]).trim(), "done");
}

#[test]
fn claude_code_comes_back_with_no_conversation_and_then_with_its_own_and_not_a_helpers() {
    let _turn = one_at_a_time();
    let server = session("claude");
    let mut drive = Drive::new(&server, "claude");
    let reboot = |pane: u32| {
        server.shut_down();
        server.ok(&["start"]);
        server.wait(pane, &["--until", "idle"]);
    };
    let project = drive.agent.project();
    drive.pane = server.open(&["spawn", "claude", "--cwd", project.to_str().unwrap(), "--", "--allowedTools=Bash"]);
    drive.rest();
    server.wait_until_saved("is_plain");
    reboot(drive.pane);

    // The helper has the hooks from the settings. It is in the agent's own namespace, and so offline too.
    server.ok(&["integrate", "claude", "--yes"]);
    drive.client = server.attach(150, 40);
    let real = crate::agents_launcher::prefix().join("node_modules/.bin/claude");
    drive.enter_script("say: the-own-conversation");
    drive.result_after(drive.run(&format!("{} -p 'say: a-helper' > helped </dev/null", real.display())));
    eventually("the helper's answer", || {
        std::fs::read_to_string(project.join("helped")).ok().filter(|it| !it.is_empty())
    });
    drive.rest();
    reboot(drive.pane);
    server.wait_for(drive.pane, "the-own-conversation");
}
