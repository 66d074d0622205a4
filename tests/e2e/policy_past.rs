//! Rules from the person's own past: `policy replay`, and the rule that is offered after three yeses.
//!
//! The commands here are judged, and never run.

use serde_json::json;

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::TestServer;
use crate::undo::Agent;

const RULES: &str =
    "[[rule]]\nid = 'no-deploys'\nverdict = 'deny'\nreason = 'Deploys go through CI'\ncommands = ['make ship']
[[rule]]\nid = 'mine'\nverdict = 'allow'\nreason = 'It is my branch'\ncommands = ['git push --force origin mine']\n";

#[track_caller]
fn answer(server: &TestServer, agent: &Agent, command: &str, answer: &[&str]) -> serde_json::Value {
    let (call, request) = (agent.call("tool", command), server.next_approval());
    server.ok(&[&[answer[0], &request["id"].to_string()], &answer[1..]].concat());
    call.finish();
    request
}

#[test]
fn replay_says_which_past_calls_a_rule_file_or_a_plugin_would_judge_otherwise_and_installs_nothing() {
    let server = TestServer::start();
    let agent = Agent::spawn(&server, &[]);
    ["ls", "make ship", "make ship", "forbidden"].into_iter().for_each(|it| agent.call("tool", it).says_nothing());
    answer(&server, &agent, "git push --force origin mine", &["approve"]);
    answer(&server, &agent, "git push --force origin main", &["deny"]);
    assert_eq!(server.ok(&["policy", "replay"]), "0 of 6 calls would get another verdict.\n");

    let file = server.write("new.toml", format!("\u{feff}{}", RULES.replace('\n', "\r\n")));
    let replayed = server.json(&["policy", "replay", file.to_str().unwrap()]);
    let each = replayed["changes"].as_array().unwrap().iter();
    let changes: Vec<_> = each.map(|it| json!([it["resource"], it["before"], it["after"], it["times"]])).collect();
    assert_eq!(
        changes,
        [json!(["make ship", "allow", "deny", 2]), json!(["git push --force origin mine", "ask", "allow", 1])]
    );

    let plugin = server.write("new.wasm", with_manifest(probe(), &MANIFEST.replace("probe-action", "execute")));
    let said = server.ok(&["policy", "replay", plugin.to_str().unwrap()]);
    assert_has(said, "allow → deny  execute forbidden\n  the probe forbids it");
    let broken = server.write("broken.toml", "[[rule]]\nid = 'x'\nverdict = 'perhaps'");
    assert_has(server.fails(1, &["policy", "replay", broken.to_str().unwrap()]), &format!("{}", broken.display()));
    assert_eq!(server.json(&["policy", "check", "make ship"])["verdict"], "allow");
    assert!(!server.ok(&["plugin", "list"]).contains("probe"));

    server.write("lp/plugins/guard/new.toml", RULES);
    server.ok(&["kill-server"]);
    assert_has(server.ok(&["policy", "replay"]), "3 of 6 calls would get another verdict.");
}

#[test]
fn after_three_yeses_the_prompt_offers_the_narrowest_rule_even_across_a_restart() {
    let server = TestServer::start();
    let agent = Agent::spawn(&server, &[]);
    let push = |branch: &str| format!("git push --force origin {branch}");
    for branch in ["pr-1", "pr-2", "pr-3"] {
        let request = answer(&server, &agent, &push(branch), &["approve"]);
        assert!(!request["choices"].to_string().contains("rule"), "{request}");
    }
    server.ok(&["restart-server"]);
    // The past is read in the background, from the first call on.
    let is_offered = || answer(&server, &agent, &push("pr-4"), &["approve"])["choices"][3][0] == "rule";
    assert!((0..2).any(|_| is_offered()));

    let (client, call) = (server.attach(110, 30), agent.call("tool", &push("pr-25")));
    client.wait_for_text("The queue offers: git push --force origin pr-<number>");
    assert_has(server.ok(&["approvals"]), "--remember rule");
    client.prefix("Q");
    client.wait_for_text("n no");
    client.send("r");
    call.says_nothing();
    agent.call("tool", &push("pr-300")).says_nothing();
    for other in ["main", "pr-3 main", "pr-3;reboot"] {
        answer(&server, &agent, &push(other), &["deny"]);
    }
    let kept = &server.json(&["answers"])[0];
    assert_eq!(kept["resource"], push("pr-<number>"));
    server.ok(&["forget", &kept["id"].to_string()]);
    answer(&server, &agent, &push("pr-301"), &["deny"]);
}
