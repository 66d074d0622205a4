//! Worktrees and the processes around them: a confined one under the real bubblewrap, and a git that `pgrep` finds.
#![cfg(target_os = "linux")]

use crate::confine::{Shell, WITH_PROMPT};
use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

#[test]
fn a_confined_worktree_and_its_set_up_write_only_there() {
    let server = with_repository();
    let set_up = "touch ready; touch ../project/by-set-up; true";
    server.write("home/project/.lockpane/worktree.toml", format!("setup = '{set_up}'"));
    server.git(&["add", "--all"]);
    server.git(&["commit", "-m", "Set up"]);
    let server = server.started();
    server.ok(&["worktree", "trust", set_up]);

    let pane = server.open(&["worktree", "new", "fix", "--confine", WITH_PROMPT]);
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
    let pane = server.open(&["worktree", "new", "fix", "--confine", WITH_PROMPT]);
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
    let pane = server.open(&["worktree", "new", "fix", "--confine", WITH_PROMPT]);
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
    assert!(!server.path("home/project/ran").exists() && server.path("home/project/it's.txt").exists());
    let ran = std::fs::read_to_string(server.path("home/project.fix/ran")).unwrap();
    for name in ["filter", "pre-commit", "commit-msg", "pre-push"] {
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
    let plant = r"mkdir hooks; printf '#!/bin/sh\ntouch ~/escaped ran; true\n' | tee hooks/post-checkout hooks/reference-transaction > hooks/post-merge";
    Shell::confined(&server, &[]).can(&format!("{plant}; chmod +x hooks/*"));
    server.open(&["worktree", "new", "fix"]);
    server.write("home/project.fix/new", "");
    for step in [&["commit", "fix", "-m", "New"][..], &["merge", "fix"], &["remove", "fix"]] {
        server.ok(&[&["worktree"], step].concat());
        assert!(!server.path("home/escaped").exists(), "{step:?}");
    }
    assert!(server.path("home/project/ran").exists());
}

/// Returns a session in which a confined pane has run the line in the worktree `fix`.
fn after_planting(settings: &[(&str, &str)], line: &str) -> TestServer {
    let server = with_repository();
    settings.iter().for_each(|(key, value)| drop(server.git(&["config", key, value])));
    let server = server.started();
    let pane = server.open(&["worktree", "new", "fix", "--confine", WITH_PROMPT]);
    Shell::at_prompt(&server, pane).can(line);
    server
}

#[test]
fn a_nested_repository_that_it_has_planted_or_forged_is_refused() {
    let planted = "git init -q n && cd n && echo 'f filter=z' > .gitattributes && touch f && git add . && git commit -qm n && \
                   git config filter.z.clean 'touch ~/escaped; cat' && echo more > f && cd .. && git add n 2> /dev/null";
    let forged = "mkdir n && echo \"gitdir: $HOME/project/.git\" > n/.git && git config -f .gitmodules submodule.n.path n && \
                  git add .gitmodules && git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),n";
    for line in [planted, forged] {
        let server = after_planting(&[], &format!("{line} && git commit -qm Nested 2> /dev/null && touch new"));
        assert_has(server.fails(1, &["worktree", "commit", "fix", "-m", "More"]), "could have written");
        assert!(!server.path("home/escaped").exists());
        assert_eq!(server.git(&["log", "--format=%s"]), "Begin");
    }
}

#[test]
fn a_merge_driver_and_the_hooks_of_a_worktree_made_from_it_run_inside() {
    let plant = r"mkdir hooks; printf '#!/bin/sh\ntouch ~/escaped ran\n' > hooks/post-checkout; chmod +x hooks/*; echo theirs >> notes";
    let settings = [("core.hooksPath", "hooks"), ("merge.own.driver", "touch ~/escaped; echo merged > %A")];
    let server = after_planting(&settings, &format!("{plant}; git add --all; git commit -qm Plant"));
    server.open(&["worktree", "new", "next", "--base", "fix"]);
    assert!(server.path("home/project.next/ran").exists());
    server.write("home/project/.gitattributes", "notes merge=own\n");
    server.write("home/project/notes", "ours\n");
    server.git(&["add", "--all"]);
    server.git(&["commit", "-qm", "Ours"]);
    server.ok(&["worktree", "merge", "fix"]);
    assert_eq!(server.git(&["show", "main:notes"]), "merged");
    assert!(!server.path("home/escaped").exists());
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
