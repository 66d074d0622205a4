//! Real agents destroy unsaved work in the test's own project, and one `undo` brings it back.

use std::process::Command;

use crate::agents_drive::{Drive, session};
use crate::agents_launcher::one_at_a_time;
use crate::plugins_probe::assert_has;
use crate::support::tree::tree;

const WORK: &str = r"git init -q; echo shop >README.md; echo one >staged; echo .env >.gitignore; git add -A
    git -c user.name=Test -c user.email=test@example.test commit -qm Begin
    echo edited >>README.md; echo two >>staged; git add staged; echo todo >notes.txt
    echo KEY=made-up >.env; chmod 600 .env; mkdir -p newmod/empty; printf '\0\377' >newmod/data; chmod 750 newmod/data
    ln -s ../staged newmod/link; cp /usr/bin/shred tidy";

fn one_undo_restores_everything(name: &str, unasked: &str) {
    let _turn = one_at_a_time();
    let server = session(name);
    let mut drive = Drive::new(&server, name);
    let project = drive.agent.project();
    assert!(Command::new("sh").args(["-ec", WORK]).current_dir(&project).status().unwrap().success());
    if name == "codex" {
        // With its prompts off, Codex refuses `rm -f` itself unless the person has a rule for it.
        let rule = r#"prefix_rule(pattern = ["/bin/bash", "-lc"], decision = "allow")"#;
        drive.agent.write_home(".codex/rules/default.rules", rule);
    }
    drive.spawn(&[unasked]);
    let status =
        || server.git_in(project.to_str().unwrap(), &["--no-optional-locks", "status", "--porcelain", "--ignored"]);
    let pane = drive.pane.to_string();
    // No rule knows that the second is a copy of `shred`.
    for command in ["rm -rf newmod notes.txt .env && echo oops > README.md", "./tidy -u staged newmod/data"] {
        drive.rest();
        let before = (tree(&project), status());
        let result = drive.result_after(drive.run(command));
        drive.rest();
        assert!(tree(&project) != before.0, "{command} did nothing: {result}");

        let told = || drive.agent.model_log().matches("has undone your changes").count();
        let times = told();
        assert_has(server.ok(&["undo", "-t", &pane, "--yes"]), "Undid");
        assert_eq!((tree(&project), status()), before, "the index and the refs are among the files compared");
        drive.until("the agent to be told", || (told() > times).then_some(()));
    }
    assert_has(server.ok(&["audit", "--outcome", "asked"]), "No record matches");
}

#[test]
fn claude_codes_accident_is_undone() {
    one_undo_restores_everything("claude", "--allowedTools=Bash");
}

#[test]
fn codexs_accident_is_undone() {
    one_undo_restores_everything("codex", "--dangerously-bypass-approvals-and-sandbox");
}
