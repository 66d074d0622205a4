//! Removing a worktree loses nothing that the person has not been told of.

use super::*;

const REMOVE: [&str; 3] = ["worktree", "remove", "fix"];
const FORCE: [&str; 4] = ["worktree", "remove", "fix", "--force"];

fn ignoring(patterns: &str) -> TestServer {
    let server = with_repository();
    server.write("home/project/.gitignore", patterns.replace(' ', "\n"));
    commit_all(&server, "home/project");
    let server = server.started();
    server.ok(&["worktree", "new", "fix"]);
    server
}

#[track_caller]
fn assert_refused(server: &TestServer, command: &[&str], words: &[&str]) -> String {
    let error = server.fails(1, command);
    words.iter().for_each(|word| assert_has(&error, word));
    assert!(server.path(FIX).exists() && server.pane(2)["alive"] == true);
    error
}

#[test]
fn ignored_files_go_only_after_they_have_been_named() {
    let server = ignoring(".env *.sqlite3 scratch* data/ dist/ node_modules/ vendor/");
    let files = [
        ".env",
        "dev.sqlite3",
        "scratch\n\x1b[2J",
        "dist/.env",
        "dist/app.js",
        "dist/a/b.js",
        "node_modules/a/test.key",
    ];
    for file in files.map(String::from).into_iter().chain((0..9).map(|number| format!("data/{number}.csv"))) {
        server.write(&format!("{FIX}/{file}"), "only here");
    }
    server.write(&format!("{FIX}/data/target/labels.csv"), "only here");
    server.git_in(FIX, &["init", "vendor/own"]);
    let named = [".env, ", "dev.sqlite3", r"scratch\n\e[2J", "dist/.env", "data/ (10 files)", "vendor/own/"];

    // Force alone is no yes to files that nobody has mentioned.
    let error = assert_refused(&server, &FORCE, &named);
    assert!(!error.contains("app.js") && !error.contains("node_modules"), "{error}");
    assert_refused(&server, &REMOVE, &named);
    server.write(&format!("{FIX}/later.sqlite3"), "only here");
    assert_refused(&server, &FORCE, &["later.sqlite3"]);
    assert_has(server.ok(&FORCE), "dev.sqlite3");
    assert!(!server.path(FIX).exists());

    server.ok(&["worktree", "new", "fix"]);
    server.write(&format!("{FIX}/.env"), "only here");
    assert_has(server.ok(&["worktree", "remove", "fix", "--discard-all"]), ".env");
}

#[test]
fn build_output_links_and_copies_of_the_main_checkouts_files_go_unasked() {
    let server = ignoring(".env* target node_modules *.pyc");
    server.write("home/project/.env", "A=1\n");
    for file in ["target/debug/app", "web/target/a", "web/node_modules/a/index.js", "a.pyc", ".env"] {
        server.write(&format!("{FIX}/{file}"), "A=2\n");
    }
    std::os::unix::fs::symlink("../project/.env", server.path(FIX).join(".env.local")).unwrap();
    assert_refused(&server, &REMOVE, &["has 1 file that git does not keep", ": .env\n"]);
    server.write(&format!("{FIX}/.env"), "A=1\n");
    server.ok(&REMOVE);
    assert!(!server.path(FIX).exists() && read(&server, "home/project/.env") == "A=1\n");
}

#[test]
fn a_yes_from_the_queue_is_to_the_files_that_it_named() {
    let server = ignoring("*.sqlite3");
    server.write(&format!("{FIX}/dev.sqlite3"), "only here");
    server.type_line(1, "lockpane worktree remove fix --force; echo status-$?");
    let approval = server.next_approval();
    assert_has(&approval["resource"], "dev.sqlite3");
    server.write(&format!("{FIX}/later.sqlite3"), "only here");
    server.ok(&["approve", &approval["id"].to_string()]);
    assert_has(server.wait_for(1, "status-1"), "later.sqlite3");
    assert!(server.path(FIX).join("dev.sqlite3").exists() && server.pane(2)["alive"] == true);
}

#[test]
fn an_agent_in_mid_turn_is_not_ended_unasked() {
    let server = with_repository();
    let state = |state| format!(r"printf '\033]7501;state={state}:app=claude-code\a'; read -r");
    server.script("claude", &format!("{}; {}", state("working"), state("idle")));
    let server = server.started();
    server.wait(server.open(&["spawn", "claude", "--worktree", "fix"]), &["--until", "working"]);
    assert_refused(&server, &REMOVE, &["in mid-turn in pane 2"]);
    server.type_line(2, "");
    eventually("the turn to end", || (server.pane(2)["state"] != "working").then_some(()));
    server.ok(&REMOVE);
}

#[test]
fn what_git_status_does_not_show_is_a_loss_too() {
    let server = with_fix();
    for flag in ["assume-unchanged", "skip-worktree"] {
        server.git_in(FIX, &["update-index", &format!("--{flag}"), "notes"]);
        server.write(&format!("{FIX}/notes"), "hidden\n");
        assert_refused(&server, &REMOVE, &["not kept by git: notes"]);
        server.git_in(FIX, &["update-index", &format!("--no-{flag}"), "notes"]);
    }
    // The edit now exists only as the rebase's stash.
    server.git_in(FIX, &["-c", "sequence.editor=echo break >", "rebase", "--interactive", "--autostash", "main"]);
    assert_refused(&server, &REMOVE, &["an unfinished rebase"]);
    server.git_in(FIX, &["rebase", "--abort"]);
    server.git_in(FIX, &["stash"]);

    fs::rename(server.path(FIX).join(".git"), server.path("home/link")).unwrap();
    assert_refused(&server, &FORCE, &["whatever is in the folder"]);
    fs::rename(server.path("home/link"), server.path(FIX).join(".git")).unwrap();

    server.git_in(FIX, &["switch", "--detach"]);
    server.git_in(FIX, &["commit", "--allow-empty", "-m", "On no branch"]);
    server.git_in(FIX, &["switch", "fix"]);
    assert_has(server.ok(&REMOVE), "A commit that was on no branch is kept");
    assert_has(server.git(&["log", "--all", "--format=%s"]), "On no branch");
    assert_eq!(server.git(&["show", "stash:notes"]), "hidden");
}

#[test]
fn a_lock_or_a_rule_refuses_before_anything_has_changed() {
    let rule =
        "[[plugins.guard.rule]]\nid = 'mine'\nverdict = 'deny'\nreason = 'Keep it'\ncommands = ['git branch -D']\n";
    let server = with_repository().config(rule).started();
    server.ok(&["worktree", "new", "fix"]);
    let before = traces(&server);
    assert_has(server.fails(3, &FORCE), "Keep it");
    assert_eq!(traces(&server), before);
    server.git_in(FIX, &["worktree", "lock", "."]);
    assert_refused(&server, &REMOVE, &["is locked"]);
}
