//! A confined worktree, under the real bubblewrap.
#![cfg(target_os = "linux")]

use crate::support::repository::with_repository;

#[test]
fn a_confined_worktree_and_its_set_up_write_only_there() {
    let server = with_repository();
    let set_up = "touch ready; touch ../project/by-set-up; true";
    server.write("home/project/.lockpane/worktree.toml", format!("setup = '{set_up}'"));
    server.git(&["add", "--all"]);
    server.git(&["commit", "-m", "Set up"]);
    let server = server.started();
    server.ok(&["worktree", "trust", set_up]);

    let pane = server.open(&["worktree", "new", "fix", "--confine"]);
    server.wait_for(pane, r"test\$$");
    server.type_line(pane, "touch ../project/by-pane; git add ready && git commit -m Ready; echo status-$?");
    server.wait_for(pane, "status-0");
    assert_eq!(server.git(&["status", "--porcelain"]), "");
    assert_eq!(server.json(&["worktree", "diff", "fix"])["files"][0]["path"], "ready");
}
