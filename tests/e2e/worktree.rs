//! The worktree plugin's commands, on real repositories.

mod branches;
mod commits;
mod crashes;
mod removal;
mod submodules;
mod unasked;

use std::fs;

use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

/// Stands in for an agent: records its arguments, declares itself idle, and records what it is sent.
const STAND_IN: &str = r#"printf '%s\0' "$@" > ~/arguments; stty raw -echo
printf '\033[?2004h\033]7501;state=idle:app=claude-code\a'; cat > ~/received; exit"#;

/// The worktree for the branch `fix`.
const FIX: &str = "home/project.fix";

fn with_fix() -> TestServer {
    let server = with_repository().started();
    assert_eq!(server.open(&["worktree", "new", "fix"]), 2);
    server
}

fn commit_in_fix(server: &TestServer, file: &str, text: &str) {
    server.write(&format!("{FIX}/{file}"), text);
    server.ok(&["worktree", "commit", "fix", "-m", "Change it"]);
}

fn commit_all(server: &TestServer, folder: &str) {
    server.git_in(folder, &["add", "--all"]);
    server.git_in(folder, &["commit", "-m", "Add it all"]);
}

/// Gives `main` the submodule `lib`, whose one file is `code`.
fn add_submodule(server: &TestServer) {
    server.write("home/lib/code", "one\n");
    server.git_in("home/lib", &["init", "--initial-branch=main"]);
    commit_all(server, "home/lib");
    server.git(&["-c", "protocol.file.allow=always", "submodule", "add", "../lib"]);
    commit_all(server, "home/project");
}

fn read(server: &TestServer, file: &str) -> String {
    fs::read_to_string(server.path(file)).unwrap()
}

/// All that a launch can leave behind.
fn traces(server: &TestServer) -> (String, String, usize, usize, Value) {
    let folders = fs::read_dir(server.path("home")).unwrap().flatten();
    let folders = folders.filter(|entry| entry.file_name().to_string_lossy().starts_with("project")).count();
    let (branches, checkouts) = (server.git(&["branch", "--list"]), server.git(&["worktree", "list"]));
    let panes = server.json(&["list-panes"]).as_array().unwrap().len();
    (branches, checkouts, folders, panes, server.json(&["worktree", "list"]))
}

fn set_up_with(server: &TestServer, command: &str) {
    server.write("home/project/.lockpane/worktree.toml", format!("\u{feff}setup = {}\r\n", json!(command)));
    server.git(&["add", "--all"]);
    server.git(&["commit", "-m", "Set up"]);
}

#[test]
fn one_step_starts_a_hooked_agent_on_its_prompt_in_a_workspace_of_its_own() {
    let server = with_repository();
    server.script("claude", STAND_IN);
    let server = server.started();
    let prompt = format!("- fix $(touch ~/ran) 'it'\n{}", "long ".repeat(8000));
    let launches: [(&[&str], &str, &str); 2] = [
        (&["worktree", "new", "a/b", "--agent", "claude"], "a/b", "home/project.a-b"),
        (&["spawn", "claude", "--worktree=$(c);'é'"], "$(c);'é'", "home/project.--c---é-"),
    ];
    for (launch, branch, folder) in launches {
        fs::remove_file(server.path("home/arguments")).ok();
        let made = server.json(&[launch, &[&prompt, "--", "--model", "m"]].concat());
        let pane = made["id"].as_u64().unwrap() as u32;
        assert_eq!(
            (&made["hooks"], &made["base"], &made["path"]),
            (&json!(true), &json!("main"), &json!(server.path(folder)))
        );
        server.wait(pane, &["--until", "idle"]);
        let arguments = fs::read_to_string(server.path("home/arguments")).unwrap();
        assert!(arguments.contains("PreToolUse") && arguments.ends_with(&format!("--model\0m\0--\0{prompt}\0")));
        assert_eq!(server.pane(pane)["cwd"], made["path"]);
        assert_eq!(server.git_in(folder, &["branch", "--show-current"]), branch);
        assert_has(server.ok(&["list-workspaces"]), branch);
    }
    assert!(!server.path("home/ran").exists());
}

#[test]
fn a_launch_that_fails_leaves_things_as_they_were() {
    let server = with_repository().started();
    server.git(&["branch", "old"]);
    server.write("home/project.taken/mine", "kept");
    let before = traces(&server);
    let cases: [(&[&str], i32, &str); 10] = [
        (&["fix", "--agent", "no-such-agent"], 1, "no such program"),
        (&["old", "--agent", "no-such-agent"], 1, "nothing was left behind"),
        (&["fix", "--agent", "cat", "a prompt"], 1, "how cat takes a prompt"),
        (&["fix", "a prompt"], 2, "--agent"),
        (&["taken"], 1, "already exists"),
        (&["main"], 1, "is checked out at"),
        (&["a..b"], 2, "cannot be a branch's name"),
        (&["-D old"], 2, "cannot be a branch's name"),
        (&["fix", "--base=--all"], 1, "no branch `--all`"),
        (&["fix", "--cwd", ".."], 1, "not in a git repository"),
    ];
    for (arguments, status, expected) in cases {
        assert_has(server.fails(status, &[&["worktree", "new"], arguments].concat()), expected);
        assert_eq!(traces(&server), before, "{arguments:?}");
    }
    assert!(server.path("home/project.taken/mine").exists());
}

#[test]
fn a_set_up_command_runs_only_while_it_is_exactly_the_one_trusted() {
    let server = with_repository().started();
    set_up_with(&server, "touch ready");
    let is_set_up = |branch: &str| {
        let ran = server.run(&["worktree", "new", branch]);
        let is_set_up = server.path(&format!("home/project.{branch}/ready")).exists();
        assert!(ran.status == 0 && ran.stderr.contains("lockpane worktree trust 'touch ready") != is_set_up, "{ran:?}");
        is_set_up
    };
    server.type_line(1, "lockpane worktree trust 'touch ready'; echo status-$?");
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    server.wait_for(1, "status-3");
    assert!(!is_set_up("a"));
    server.ok(&["worktree", "trust", "touch ready"]);
    assert!(is_set_up("b"));
    set_up_with(&server, "touch ready other");
    assert!(!is_set_up("c"));

    set_up_with(&server, "echo no-$((6 * 7)); exit 5");
    server.ok(&["worktree", "trust", "echo no-$((6 * 7)); exit 5"]);
    let before = traces(&server);
    assert_has(server.fails(1, &["worktree", "new", "d"]), "ended with status 5\n  no-42");
    assert_eq!(traces(&server), before);
}

#[test]
fn work_is_shown_committed_merged_and_removed() {
    let server = with_repository().started();
    let before = traces(&server);
    server.ok(&["worktree", "new", "fix"]);
    commit_in_fix(&server, "committed", "one\n");
    server.write(&format!("{FIX}/notes"), "first\nchanged\n");
    server.write(&format!("{FIX}/--new *\tfile"), "a\nb\n");
    server.write("home/project/elsewhere", "on main\n");
    server.git(&["add", "--all"]);
    server.git(&["commit", "-m", "Move on"]);

    let row = &server.json(&["worktree", "list"])[0];
    assert_eq!(json!([row["added"], row["removed"], row["uncommitted"], row["panes"]]), json!([4, 1, 2, [2]]));
    let diff = server.json(&["worktree", "diff", "fix"]);
    let paths: Vec<&Value> = diff["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(paths, ["--new *\tfile", "committed", "notes"]);
    for part in ["+one\n", "-second\n+changed\n", "+a\n+b\n"] {
        assert_has(diff["patch"].as_str().unwrap(), part);
    }
    assert_eq!(server.git_in(FIX, &["diff", "--cached", "--name-only"]), "");
    assert_has(server.fails(1, &["worktree", "merge", "fix"]), "2 uncommitted files");

    server.ok(&["worktree", "commit", "fix", "-m", "--amend $(x)"]);
    assert_eq!(server.git(&["log", "--format=%s", "main..fix"]), "--amend $(x)\nChange it");
    server.ok(&["worktree", "merge", "fix"]);
    assert_eq!(fs::read_to_string(server.path("home/project/notes")).unwrap(), "first\nchanged\n");
    server.git(&["switch", "--detach", "HEAD~1"]);
    server.ok(&["worktree", "remove", "fix"]);
    server.git(&["switch", "main"]);
    let after = traces(&server);
    assert_eq!((after.0, after.2, after.3, after.4), (before.0, before.2, before.3, before.4));
}

#[test]
fn a_merge_that_conflicts_is_undone() {
    let server = with_fix();
    commit_in_fix(&server, "notes", "theirs\n");
    server.write("home/project/notes", "ours\n");
    server.git(&["commit", "-am", "Ours"]);
    assert_has(server.fails(1, &["worktree", "merge", "fix"]), "Merge conflict in notes");
    assert_eq!(server.git(&["status", "--porcelain"]), "");
}

#[test]
fn removal_refuses_to_lose_work() {
    let server = with_fix();
    server.git(&["config", "status.showUntrackedFiles", "no"]);
    let refuses = |options: &[&str], loss: &str| {
        assert_has(server.fails(1, &[&["worktree", "remove", "fix"], options].concat()), loss);
        assert!(server.path(FIX).exists() && server.pane(2)["alive"] == true);
    };
    server.write(&format!("{FIX}/new"), "untracked");
    refuses(&["--keep-branch"], "1 uncommitted file");
    commit_in_fix(&server, "new", "committed");
    refuses(&[], "1 commit that main lacks");
    server.write(&format!("{FIX}/notes"), "edited");
    refuses(&[], "1 uncommitted file and 1 commit");
    server.git_in(FIX, &["switch", "--detach"]);
    server.git_in(FIX, &["commit", "-am", "On no branch"]);
    refuses(&["--keep-branch"], "1 commit that main lacks");

    server.git_in(FIX, &["switch", "fix"]);
    server.ok(&["worktree", "remove", "fix", "--keep-branch"]);
    assert_eq!(server.git(&["show", "fix:new"]), "committed");

    server.ok(&["worktree", "new", "fix"]);
    fs::remove_dir_all(server.path(FIX)).unwrap();
    assert!(server.json(&["worktree", "list"])[0]["error"].is_string());
    assert_has(server.fails(1, &["worktree", "remove", "fix"]), "1 commit that main lacks");
    server.ok(&["worktree", "remove", "fix", "--force"]);
    assert_eq!((server.git(&["branch", "--list"]), server.json(&["worktree", "list"])), ("* main".into(), json!([])));
}

#[test]
fn a_pane_cannot_merge_push_or_discard_without_the_person() {
    let server = with_fix();
    server.git(&["init", "--bare", "../remote"]);
    server.git(&["remote", "add", "origin", "../remote"]);
    commit_in_fix(&server, "new", "wanted");
    let ask = |command: &str, question: &str| {
        server.type_line(2, &format!("clear; lockpane worktree {command}; echo {}-$?", &command[..2]));
        let approval = server.next_approval();
        assert_has(&approval["resource"], question);
        approval["id"].to_string()
    };
    for (command, question) in
        [("merge", "merge fix (1 commit"), ("pr", "push fix"), ("remove -f", "discarding 1 commit")]
    {
        server.ok(&["deny", &ask(command, question)]);
        server.wait_for(2, &format!("{}-3", &command[..2]));
    }
    assert!(server.path(FIX).exists() && !server.path("home/project/new").exists());
    assert_eq!(server.git(&["ls-remote", "origin"]), "");

    // A yes is to the commit that was shown.
    commit_in_fix(&server, "new", "wanted too");
    let approval = ask("merge", "2 commits");
    commit_in_fix(&server, "smuggled", "later");
    server.ok(&["approve", &approval]);
    server.wait_for(2, "me-0");
    assert!(server.path("home/project/new").exists() && !server.path("home/project/smuggled").exists());
}

#[test]
fn looking_runs_nothing_that_the_repository_names() {
    let server = with_fix();
    let trap = server.script("trap", "touch ~/ran; cat");
    let trap = trap.to_str().unwrap();
    server.write("home/project/.git/info/attributes", "* filter=a=b diff=d\nother filter=p\n");
    fs::create_dir_all(server.path("home/hooks")).unwrap();
    std::os::unix::fs::symlink(trap, server.path("home/hooks/post-index-change")).unwrap();
    server.git(&["config", "core.hooksPath", server.path("home/hooks").to_str().unwrap()]);
    server.git(&["config", "filter.a=b.required", "true"]);
    for key in
        ["core.fsmonitor", "diff.external", "diff.d.textconv", "diff.d.command", "filter.a=b.clean", "filter.p.process"]
    {
        server.git(&["config", key, trap]);
    }
    server.write(&format!("{FIX}/notes"), "first\nSECOND\n");
    server.write(&format!("{FIX}/other"), "new\n");

    assert_eq!(server.json(&["worktree", "list"])[0]["added"], 2);
    assert_has(server.ok(&["worktree", "diff", "fix"]), "+SECOND");
    assert_has(server.fails(1, &["worktree", "remove", "fix"]), "2 uncommitted files");
    assert!(!server.path("home/ran").exists());
}

#[test]
fn a_row_follows_the_work_and_without_worktrees_nothing_runs() {
    let server = with_repository();
    server.script("claude", STAND_IN);
    let server = server.started();
    let client = server.attach(130, 30);
    server.wait(server.open(&["spawn", "claude"]), &["--until", "idle"]);
    assert_eq!(server.json(&["worktree", "list"]), json!([]));
    assert_eq!(server.ok(&["audit", "--json", "--action", "process"]), "");

    server.ok(&["spawn", "claude", "--worktree", "fix"]);
    client.wait_for_text("+0 -0 · fix");
    server.write(&format!("{FIX}/notes"), "first\nx\ny\n");
    server.ok(&["focus-pane", "-t", "1"]);
    server.ok(&["focus-pane", "-t", "3"]);
    client.wait_for_text("+2 -1 · fix");
}

#[test]
fn the_review_pane_shows_text_as_text_and_comments_commits_and_merges() {
    let server = with_repository();
    server.script("claude", STAND_IN);
    let server = server.started();
    let client = server.attach(140, 30);
    client.wait_for_text("test$");
    client.prefix("g");
    client.wait_for_text("this pane is in no worktree");

    server.wait(server.open(&["spawn", "claude", "--worktree", "fix"]), &["--until", "idle"]);
    server.write(&format!("{FIX}/notes"), "first\nthird\n");
    server.write(&format!("{FIX}/odd\x1b[2J"), "\x1b]2;title\x07\u{202e}\n");
    client.prefix("g");
    assert_has(client.wait_for_text("+third"), "fix → main · 2 files +2 -1 · 2 uncommitted");
    client.send("n");
    assert_has(client.wait_for_text(r"+\e]2;title\u{7}\u{202e}"), r"odd\e[2J (2 of 2)");

    client.send("pGcwhy nott\x7f?\r");
    let expected = "\x1b[200~Review comment on notes:2: why not?\x1b[201~\r";
    eventually("the comment", || (fs::read_to_string(server.path("home/received")).unwrap() == expected).then_some(()));
    client.wait_for_text("Sent to claude");

    client.send("m");
    client.wait_for_text("commit first");
    client.send("CCount on\r");
    client.wait_for_text("Committed");
    client.send("m");
    client.wait_for_text("into main?");
    assert_eq!(server.git(&["log", "-1", "--format=%s"]), "Begin");
    client.send("y");
    client.wait_for_text("Merged fix into main");
    assert_eq!(server.git(&["log", "-1", "--format=%s"]), "Count on");
    client.send("q");
    eventually("the pane to close", || server.pane(3).is_null().then_some(()));
}

#[test]
fn every_command_has_help() {
    let server = TestServer::start();
    let overview = server.ok(&["worktree", "--help"]);
    for command in ["new", "list", "diff", "commit", "merge", "pr", "remove", "trust"] {
        assert_has(&overview, &format!("\n  {command} "));
        assert_has(server.ok(&["worktree", command, "--help"]), &format!("Example: lockpane worktree {command} "));
    }
    assert_has(server.fails(2, &["worktree", "nope"]), "see `lockpane worktree --help`");
}
