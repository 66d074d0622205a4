//! The whole job, with three different real agents in three worktrees.

use std::fs;

use serde_json::json;

use crate::agents_launcher::{RealAgent, one_at_a_time};
use crate::support::eventually;
use crate::support::repository::with_repository;

#[test]
fn three_agents_take_their_work_from_three_worktrees_to_main() {
    let _turn = one_at_a_time();
    let server = with_repository();
    // Only Claude is left to ask before it runs a command.
    let agents: [(&str, &[&str]); 3] = [("claude", &[]), ("gemini", &["--yolo"]), ("copilot", &["--allow-all-tools"])];
    for (name, arguments) in agents {
        // The launcher starts each in its own project folder, and trusts that.
        let project = RealAgent::install_with(&server, name, arguments).project();
        fs::remove_dir(&project).unwrap();
        std::os::unix::fs::symlink(server.path(&format!("home/project.{name}-work")), project).unwrap();
    }
    let server = server.started();
    let client = server.attach(150, 40);
    let [claude, gemini, copilot] = agents.map(|(name, _)| {
        let pane =
            server.open(&["spawn", name, "--worktree", &format!("{name}-work"), "--no-focus", r"say: first\nturn"]);
        (name, pane)
    });

    for (name, pane) in [claude, gemini, copilot] {
        server.wait_for(pane, r"first\s.*\s*turn");
        eventually("the first turn's end", || {
            ["done", "idle"].contains(&server.pane(pane)["state"].as_str()?).then_some(())
        });
        server.ok(&["prompt", "-t", &pane.to_string(), "--wait", &format!("run: echo by-{name} > {name}.txt")]);
    }
    let first = &server.json(&["agents"])[0];
    assert_eq!((&first["pane"], &first["state"]), (&json!(claude.1), &json!("needs-approval")));
    assert!(!server.path("home/project.claude-work/claude.txt").exists());

    client.prefix("a");
    client.wait_for_text("Do you want to proceed?");
    client.send("\r");
    client.wait_for_text("Finished.");

    for (name, pane) in [claude, gemini, copilot] {
        client.wait_for_text(&format!("+1 -0 · {name}-work"));
        server.ok(&["focus-pane", "-t", &pane.to_string()]);
        client.prefix("g");
        client.wait_for_text(&format!("+by-{name}"));
        client.send(format!("CTake {name}'s work\r"));
        client.wait_for_text("Committed");
        client.send("m");
        client.wait_for_text("into main?");
        client.send("y");
        client.wait_for_text(&format!("Merged {name}-work into main"));
        server.ok(&["worktree", "remove", &format!("{name}-work")]);
        assert_eq!(server.git(&["show", &format!("main:{name}.txt")]), format!("by-{name}"));
        assert!(server.pane(pane).is_null() && !server.path(&format!("home/project.{name}-work")).exists());
    }
    assert_eq!(server.git(&["branch", "--list"]), "* main");
    assert_eq!(server.json(&["list-workspaces"]).as_array().unwrap().len(), 1);
}
