//! Submodules are filled in, counted, committed and kept.

use super::*;

const LIB: &str = "home/project.fix/lib";

fn with_submodule() -> TestServer {
    let server = with_repository();
    add_submodule(&server);
    server.started()
}

#[test]
fn a_submodules_edits_are_shown_committed_and_merged() {
    let server = with_submodule();
    // Only the main checkout has these commits, and the nested submodule's origin has gone.
    server.git(&["clone", "../lib", "../inner"]);
    server.git_in("home/project/lib", &["-c", "protocol.file.allow=always", "submodule", "add", "../inner", "a b"]);
    commit_all(&server, "home/project/lib");
    commit_all(&server, "home/project");
    fs::remove_dir_all(server.path("home/inner")).unwrap();
    let made = server.run(&["worktree", "new", "fix"]);
    assert_eq!((made.status, &made.stderr[..]), (0, ""));
    assert_eq!(read(&server, &format!("{LIB}/a b/code")), "one\n");
    assert_eq!(server.git_in(LIB, &["remote", "get-url", "origin"]), server.path("home/lib").to_str().unwrap());
    assert_eq!(server.git_in(FIX, &["status", "--porcelain"]), "");

    server.write(&format!("{LIB}/code"), "two\nthree\n");
    server.write(&format!("{LIB}/a b/new"), "four\n");
    let row = &server.json(&["worktree", "list"])[0];
    assert_eq!(json!([row["added"], row["removed"], row["uncommitted"]]), json!([3, 1, 2]));
    let diff = server.ok(&["worktree", "diff", "fix"]);
    ["+++ b/lib/code\n", "+three\n", "+four\n"].into_iter().for_each(|part| assert_has(&diff, part));
    let before = traces(&server);
    assert_has(server.fails(1, &["worktree", "remove", "fix"]), "lib/code");
    assert_eq!(traces(&server), before);

    server.ok(&["worktree", "commit", "fix", "-m", "Count on"]);
    assert_has(server.ok(&["worktree", "diff", "fix"]), "+four\n");
    server.ok(&["worktree", "merge", "fix"]);
    server.ok(&["worktree", "remove", "fix"]);
    server.git(&["submodule", "update", "--recursive", "--no-fetch"]);
    assert_eq!(
        read(&server, "home/project/lib/code") + &read(&server, "home/project/lib/a b/new"),
        "two\nthree\nfour\n"
    );
}

#[test]
fn a_submodules_only_commits_outlast_a_forced_removal() {
    let server = with_submodule();
    for is_deleted_by_hand in [false, true] {
        server.ok(&["worktree", "new", "fix"]);
        let mut commits = Vec::new();
        for (command, name) in [(["commit", "-am", "Mine"], "HEAD"), (["stash", "-m", "Mine"], "stash")] {
            server.write(&format!("{LIB}/code"), format!("{name} {is_deleted_by_hand}"));
            server.git_in(LIB, &command);
            commits.push(server.git_in(LIB, &["rev-parse", name]));
        }
        // An earlier try was killed while it wrote the ref.
        server.write(&format!("home/project/.git/modules/lib/refs/lockpane/kept/{}.lock", commits[1]), "");
        if is_deleted_by_hand {
            fs::remove_dir_all(server.path(FIX)).unwrap();
        }
        assert_has(server.ok(&["worktree", "remove", "fix", "--force"]), "A submodule's commit is kept");
        let kept = server.git_in("home/project/lib", &["rev-list", "--all"]);
        commits.iter().for_each(|commit| assert_has(&kept, commit));
    }
}

#[test]
fn a_submodule_that_the_branch_adds_can_be_checked_out_after_the_merge() {
    let server = with_submodule();
    server.ok(&["worktree", "new", "fix"]);
    server.git_in(FIX, &["-c", "protocol.file.allow=always", "submodule", "add", "../lib", "deps/added"]);
    commit_in_fix(&server, "deps/added/code", "mine\n");
    server.ok(&["worktree", "merge", "fix"]);
    server.ok(&["worktree", "remove", "fix"]);
    server.git(&["submodule", "update", "--init", "--no-fetch"]);
    assert_eq!(read(&server, "home/project/deps/added/code"), "mine\n");
}

#[test]
fn a_submodule_that_cannot_be_had_is_named_and_files_in_its_place_are_kept() {
    let server = with_submodule();
    server.git(&["submodule", "deinit", "lib"]);
    for folder in ["home/lib", "home/project/.git/modules"] {
        fs::remove_dir_all(server.path(folder)).unwrap();
    }
    let made = server.run(&["worktree", "new", "fix"]);
    assert!(made.status == 0 && made.stderr.contains("lib was not filled in"), "{made:?}");
    server.write(&format!("{LIB}/mine"), "only here");
    assert_has(server.fails(1, &["worktree", "remove", "fix"]), "lib/mine");
}
