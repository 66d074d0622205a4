//! Branches that only a remote has, and merges that would overwrite something.

use super::*;

/// The remote gets `branch`, with one commit of the file `name`.
fn push_branch(server: &TestServer, name: &str, branch: &str) {
    server.git(&["init", "--bare", &format!("../{name}")]);
    server.git(&["remote", "add", name, &format!("../{name}")]);
    server.git(&["switch", "--detach"]);
    server.write(&format!("home/project/{name}"), "theirs\n");
    commit_all(server, "home/project");
    server.git(&["push", name, &format!("HEAD:refs/heads/{branch}")]);
    server.git(&["switch", "main"]);
}

#[test]
fn a_branch_that_only_a_remote_has_is_tracked() {
    let server = with_repository().started();
    let upstream = |folder| server.git_in(folder, &["rev-parse", "--abbrev-ref", "HEAD", "@{upstream}"]);
    push_branch(&server, "origin", "review");
    push_branch(&server, "colleague", "team/idea");
    let before = traces(&server);
    assert_has(server.fails(1, &["worktree", "new", "review", "--agent", "no-such-agent"]), "nothing was left behind");
    assert_eq!(traces(&server), before);

    server.ok(&["worktree", "new", "team/idea"]);
    assert_eq!(upstream("home/project.team-idea"), "team/idea\ncolleague/team/idea");
    assert_eq!(read(&server, "home/project.team-idea/colleague"), "theirs\n");

    push_branch(&server, "fork", "review");
    assert_has(server.fails(1, &["worktree", "new", "review"]), "name one of origin/review, fork/review");
    server.ok(&["worktree", "new", "fork/review"]);
    assert_eq!(upstream("home/project.review"), "review\nfork/review");
    server.ok(&["worktree", "remove", "review", "--force"]);

    server.git(&["remote", "remove", "fork"]);
    server.ok(&["worktree", "new", "review"]);
    assert_eq!(upstream("home/project.review"), "review\norigin/review");
    assert_eq!(read(&server, "home/project.review/origin"), "theirs\n");
}

#[test]
fn a_merge_overwrites_nothing_that_is_not_committed_even_if_it_is_ignored() {
    let server = with_fix();
    server.write(&format!("{FIX}/local/settings"), "theirs\n");
    server.write(&format!("{FIX}/cache"), "theirs\n");
    commit_in_fix(&server, "notes", "theirs\n");
    server.write("home/project/.gitignore", "local\ncache\n");
    commit_all(&server, "home/project");
    server.write("home/project/local/other", "mine\n");
    for (file, named) in [("local/settings", "local/settings"), ("cache/a", "cache/, cache/a"), ("notes", "notes")] {
        let path = server.write(&format!("home/project/{file}"), "mine\n");
        assert_has(server.fails(1, &["worktree", "merge", "fix"]), &format!(": {named};"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine\n");
        fs::remove_file(path).unwrap();
    }
    server.git(&["restore", "notes"]);
    server.ok(&["worktree", "merge", "fix"]);
    assert_eq!(read(&server, "home/project/local/other"), "mine\n");
}

#[test]
fn a_hook_that_says_no_leaves_everything_as_it_was() {
    let server = with_fix();
    commit_in_fix(&server, "notes", "theirs\n");
    server.git(&["commit", "--allow-empty", "-m", "Move on"]);
    let hook = server.script("refuse", "echo not-today >&2; exit 1");
    server.git(&["config", "core.hooksPath", hook.parent().unwrap().to_str().unwrap()]);
    for name in ["pre-commit", "pre-merge-commit"] {
        std::os::unix::fs::symlink(&hook, hook.with_file_name(name)).unwrap();
    }
    assert_has(server.fails(1, &["worktree", "merge", "fix"]), "not-today");
    assert_eq!(server.git(&["status", "--porcelain"]), "");
    assert!(!server.path("home/project/.git/MERGE_HEAD").exists());

    server.write(&format!("{FIX}/staged"), "one\n");
    server.git_in(FIX, &["add", "staged"]);
    server.write(&format!("{FIX}/staged"), "two\n");
    server.write(&format!("{FIX}/new"), "three\n");
    assert_has(server.fails(1, &["worktree", "commit", "fix", "-m", "No"]), "not-today");
    assert_eq!(server.git_in(FIX, &["status", "--porcelain"]), "AM staged\n?? new");
}
