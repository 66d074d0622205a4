//! What a commit leaves out, and worktrees with very many files.

use super::*;

/// Made up, and in halves so that no scanner takes this file for a leak.
fn token() -> String {
    ["ghp", "_R4nd0mMadeUpT0ken9xQ7vB2mK8sL1pZ6wYc"].concat()
}

fn files_in_last_commit(server: &TestServer) -> String {
    server.git_in(FIX, &["show", "--format=", "--name-only", "--no-renames"]).replace('\n', " ")
}

#[test]
fn secrets_are_left_out_of_a_commit_and_named_unless_asked_for() {
    let server = with_fix();
    let key = ["-----BEGIN OPENSSH PRIV", "ATE KEY-----\n", &"b3BlbnNzaC1rZXktdjEAAAAABG5vbmU4\n".repeat(3)].concat();
    let secret = [
        (".env.local", "A=1\n".into()),
        ("a/[x]*.key", "x".into()),
        ("client.py", format!("session = login(\"{}\")\n", token())),
        ("config/database.yml", "password: s3cr3t-Pa55\n".into()),
        ("deploy", key),
        ("notes", format!("first\n{}\n", token())),
        ("server.key", "x".into()),
        ("staged/.env", "A=1\n".into()),
    ];
    let plain = [
        (".env.example", "API_TOKEN=abc123xyz\n"),
        ("a/x.key.rs", "let token = read_token(file2);\nlet url = \"postgres://me:pass@localhost/db\";\n"),
        ("package.json", "{\"cookie\": \"^0.5.0\", \"password\": \"Password\"}\n"),
    ];
    for (file, text) in secret.iter().map(|(file, text)| (*file, &text[..])).chain(plain) {
        server.write(&format!("{FIX}/{file}"), text);
    }
    server.git_in(FIX, &["add", "staged"]);
    server.git_in(FIX, &["init", "vendored"]);

    let ran = server.run(&["--json", "worktree", "commit", "fix", "-m", "Work"]);
    let left_out: Vec<&str> = secret.iter().map(|(file, _)| *file).chain(["vendored/"]).collect();
    left_out.iter().for_each(|file| assert_has(&ran.stderr, file));
    assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["left_out"], json!(left_out));
    assert_eq!(files_in_last_commit(&server), ".env.example a/x.key.rs package.json");
    assert_has(server.fails(1, &["worktree", "commit", "fix", "-m", "More"]), "nothing to commit\nleft out");

    server.ok(&["worktree", "commit", "fix", "-m", "Asked for", "--include", "server.key", "--include=config/"]);
    assert_eq!(files_in_last_commit(&server), "config/database.yml server.key");
    let merged = server.run(&["worktree", "merge", "fix"]);
    assert!(merged.status == 0 && merged.stderr.contains("client.py"), "{merged:?}");
    assert_has(server.fails(1, &["worktree", "remove", "fix", "--force"]), ".env.local");
}

#[test]
fn a_key_that_the_repository_has_already_can_be_moved_and_merged_in() {
    let server = with_fix();
    server.write("home/project/test.key", "x");
    commit_all(&server, "home/project");
    server.git_in(FIX, &["merge", "--no-ff", "--no-commit", "main"]);
    commit_in_fix(&server, ".env", "A=1\n");
    assert_eq!(server.git_in(FIX, &["ls-files"]), "notes\ntest.key");
    server.git_in(FIX, &["mv", "test.key", "moved.key"]);
    server.ok(&["worktree", "commit", "fix", "-m", "Move it"]);
    assert_eq!(server.git_in(FIX, &["ls-files"]), "moved.key\nnotes");
}

#[test]
fn the_review_pane_leaves_secrets_out_and_never_takes_an_error_for_nothing() {
    let server = with_fix();
    server.write(&format!("{FIX}/notes"), "changed\n");
    server.write(&format!("{FIX}/.env.local"), "A=1\n");
    let client = server.attach(140, 30);
    client.wait_for_text("test$");
    client.prefix("g");
    client.wait_for_text("2 uncommitted");
    client.send("CWork\r");
    client.wait_for_text("left out what looks secret: .env.local");
    assert_eq!(files_in_last_commit(&server), "notes");
    client.send("m");
    client.wait_for_text("without .env.local) into main?");

    server.write("home/project/.git/worktrees/project.fix/index", "broken");
    client.send("nr");
    let screen = client.wait_for_text("The changes cannot be read");
    assert!(screen.contains("git status failed") && !screen.contains("Nothing has changed"), "{screen}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_whose_name_is_not_utf8_is_shown_committed_and_merged() {
    use std::os::unix::ffi::OsStrExt;

    let (server, name) = (with_fix(), std::ffi::OsStr::from_bytes(b"caf\xe9 [1]"));
    fs::write(server.path(FIX).join(name), "latin\n").unwrap();
    let client = server.attach(140, 30);
    client.wait_for_text("test$");
    client.prefix("g");
    client.wait_for_text("+latin");
    server.ok(&["worktree", "commit", "fix", "-m", "Add it"]);
    server.ok(&["worktree", "merge", "fix"]);
    assert!(server.path("home/project").join(name).exists());
}

#[test]
fn every_command_works_with_fifty_thousand_untracked_files() {
    let server = with_fix();
    // Git would otherwise go on packing them after the test has ended.
    server.git(&["config", "gc.auto", "0"]);
    for folder in 0..50 {
        let first = server.write(&format!("{FIX}/generated/{folder}-{}/0", "long".repeat(25)), "line\n");
        (1..1000).for_each(|file| fs::hard_link(&first, first.with_file_name(file.to_string())).unwrap());
    }
    let row = &server.json(&["worktree", "list"])[0];
    assert_eq!(json!([row["added"], row["uncounted"], row["uncommitted"]]), json!([1000, 49_000, 50_000]));
    assert_has(server.ok(&["worktree", "list"]), "+1000 -0 (partial)");
    let diff = server.run(&["worktree", "diff", "fix"]);
    assert!(diff.stdout.contains("+line") && diff.stderr.contains("49000 more paths left out"), "{}", diff.stderr);
    let client = server.attach(160, 30);
    client.wait_for_text("test$");
    client.prefix("g");
    client.wait_for_text("(partial) · 49000 more not shown");
    assert_has(server.fails(1, &["worktree", "remove", "fix"]), "generated/ (50000 files)");

    server.ok(&["worktree", "commit", "fix", "-m", "All of them"]);
    assert_has(server.ok(&["worktree", "list"]), "+20000 -0 (partial)");
    server.ok(&["worktree", "merge", "fix"]);
    server.ok(&["worktree", "remove", "fix"]);
    assert_eq!(server.git(&["ls-files"]).lines().count(), 50_001);
}
