//! Worktrees and the processes around them: a confined one under the real bubblewrap, and a git that `pgrep` finds.
#![cfg(target_os = "linux")]

use crate::support::eventually;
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

    let pane = server.open(&["worktree", "new", "fix", "--confine", crate::confine::WITH_PROMPT]);
    server.wait_for(pane, r"test\$$");
    server.type_line(pane, "touch ../project/by-pane; git add ready && git commit -m Ready; echo status-$?");
    server.wait_for(pane, "status-0");
    assert_eq!(server.git(&["status", "--porcelain"]), "");
    assert_eq!(server.json(&["worktree", "diff", "fix"])["files"][0]["path"], "ready");
}

#[test]
fn a_confined_pane_cannot_have_its_hook_run_outside_by_asking_for_a_commit() {
    let server = with_repository();
    server.git(&["config", "core.hooksPath", "hooks"]);
    let server = server.started();
    let pane = server.open(&["worktree", "new", "fix", "--confine", crate::confine::WITH_PROMPT]);
    server.wait_for(pane, r"test\$$");
    server.write("home/project.fix/new", "one\n");
    server.git_in("home/project.fix", &["add", "new"]);
    std::fs::create_dir(server.path("home/project.fix/hooks")).unwrap();
    let hook = server.path("home/project.fix/hooks/post-index-change");
    std::os::unix::fs::symlink(server.script("hook", "touch ~/ran"), hook).unwrap();
    server.type_line(pane, "lockpane worktree commit -m Mine; echo status-$?");
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    server.wait_for(pane, "status-3");
    assert!(!server.path("home/ran").exists());
}

#[test]
fn hooks_and_filters_run_inside_when_a_confined_worktree_is_committed_merged_or_pushed() {
    let server = with_repository();
    let planted = r#"touch ~/escaped; echo "${0##*/} $LOCKPANE_CONFINED" >> ran"#;
    server.write("home/project/.gitignore", "ran\n");
    server.write("home/project/.gitattributes", "*.txt filter=own\n");
    server.git(&["add", "--all"]);
    server.git(&["commit", "-qm", "Attributes"]);
    server.git(&["config", "core.hooksPath", "hooks"]);
    server.git(&["config", "filter.own.clean", "sh hooks/filter %f"]);
    server.git(&["init", "-q", "--bare", "../remote"]);
    server.git(&["remote", "add", "origin", server.path("home/remote").to_str().unwrap()]);
    server.script("gh", "case $2 in list) echo '[]';; create) echo https://forge.test/pull/1;; esac");
    let server = server.started();
    let pane = server.open(&["worktree", "new", "fix", "--confine", crate::confine::WITH_PROMPT]);
    server.wait_for(pane, r"test\$$");
    let more = [("commit-msg", r#"sed -i 's/Mine/Edited/' "$1""#), ("filter", "tr a-z A-Z")];
    for (name, more) in ["pre-commit", "pre-push", "post-merge"].map(|name| (name, "")).into_iter().chain(more) {
        let hook = server.write(&format!("home/project.fix/hooks/{name}"), format!("#!/bin/sh\n{planted}\n{more}\n"));
        std::fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    server.write("home/project.fix/it's.txt", "text\n");
    server.ok(&["worktree", "commit", "fix", "-m", "Mine"]);
    assert_eq!(
        [server.git(&["log", "-1", "--format=%s", "fix"]), server.git(&["show", "fix:it's.txt"])],
        ["Edited", "TEXT"]
    );
    server.write("home/project.fix/it's.txt", "TEXT\n");
    server.ok(&["worktree", "pr", "fix"]);
    server.ok(&["worktree", "merge", "fix"]);
    let ran = ["project.fix", "project"]
        .map(|it| std::fs::read_to_string(server.path(&format!("home/{it}/ran"))).unwrap())
        .concat();
    for name in ["filter", "pre-commit", "commit-msg", "pre-push", "post-merge"] {
        assert!(ran.contains(&format!("{name} 1\n")), "{ran}");
    }
    assert!(!server.path("home/escaped").exists(), "{ran}");
}

#[test]
fn a_hook_that_is_planted_in_the_main_checkout_runs_inside_for_any_worktree() {
    let server = with_repository();
    server.git(&["config", "core.hooksPath", server.path("home/project/hooks").to_str().unwrap()]);
    server.write("home/project/.git/info/exclude", "hooks\nran\n");
    let server = server.started();
    let plant = r"mkdir hooks; printf '#!/bin/sh\ntouch ~/escaped ran\n' | tee hooks/post-checkout hooks/reference-transaction > hooks/post-merge";
    crate::confine::Shell::confined(&server, &[]).can(&format!("{plant}; chmod +x hooks/*"));
    server.open(&["worktree", "new", "fix"]);
    server.write("home/project.fix/new", "");
    for step in [&["commit", "fix", "-m", "New"][..], &["merge", "fix"], &["remove", "fix"]] {
        server.ok(&[&["worktree"], step].concat());
        assert!(!server.path("home/escaped").exists(), "{step:?}");
    }
    assert!(server.path("home/project/ran").exists());
}

#[test]
fn a_merge_whose_git_outlives_the_session_is_left_to_end() {
    let server = with_repository().started();
    server.ok(&["worktree", "new", "fix"]);
    server.write("home/project.fix/new", "one\n");
    server.ok(&["worktree", "commit", "fix", "-m", "Add one"]);
    server.git(&["commit", "--allow-empty", "-m", "Move on"]);
    let hook = server.script("pre-merge-commit", "touch ~/waiting; while [[ -e ~/waiting ]]; do sleep 0.05; done");
    server.git(&["config", "core.hooksPath", hook.parent().unwrap().to_str().unwrap()]);
    let _merge = server.spawn(&["worktree", "merge", "fix"]);
    eventually("the hook", || server.path("home/waiting").exists().then_some(()));

    server.cut_power();
    server.ok(&["start"]);
    server.ok(&["worktree", "list"]);
    assert!(server.path("home/project/new").exists());
    std::fs::remove_file(server.path("home/waiting")).unwrap();
    eventually("the merge to be found made", || {
        server.ok(&["plugin", "logs", "worktree"]).contains("the merge was made").then_some(())
    });
    assert_eq!(server.git(&["status", "--porcelain"]), "");
    assert!(!server.path("home/project/.git/MERGE_HEAD").exists());
}
