//! A command of several steps is finished or undone, wherever it is cut short.
//!
//! Git, its hooks and a filter all pass through one script, which counts the points that a command comes to and
//! stops at a chosen one. That is where the test takes the server away.

use std::path::Path;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};

use super::*;
use crate::support::Background;
use crate::support::outage::{Outage, is_running, wait_until_gone};

const POINT: &str = r#"[[ -e ~/stop-at ]] || exit 0
echo "$*" >> ~/points; mapfile -t points < ~/points; read -r wanted < ~/stop-at
[[ ${#points[@]} == "$wanted" || $* == "$wanted" ]] || exit 0
rm ~/stop-at; echo $$ > ~/stopping; mv ~/stopping ~/stopped; exec sleep 600"#;

/// A command that only looks has no points.
const GIT: &str = r#"git=$(PATH=${PATH#*"${0%/*}":}; type -P git)
[[ ! -e ~/stop-at || $1 == --no-optional-locks && $* != *" update-"* && $* != *-tree* ]] && exec "$git" "$@"
point before "$@"; "$git" "$@"; status=$?; point after "$@"; exit $status"#;

const HOOKS: [&str; 7] = [
    "post-checkout",
    "pre-commit",
    "commit-msg",
    "post-commit",
    "pre-merge-commit",
    "post-merge",
    "reference-transaction",
];

const NEW: &[&str] = &["worktree", "new", "fix"];
const COMMIT: &[&str] = &["worktree", "commit", "fix", "-m", "Work"];
const MERGE: &[&str] = &["worktree", "merge", "fix"];
const REMOVE: &[&str] = &["worktree", "remove", "fix"];
const FORCE: &[&str] = &["worktree", "remove", "fix", "--force"];

#[derive(Clone, Copy, Debug)]
enum Cut {
    Server(Outage),
    /// Git is killed too, and leaves its lock files.
    ServerAndGit,
    Power,
}

const CUTS: [Cut; 4] = [Cut::Server(Outage::Kill), Cut::Server(Outage::Restart), Cut::ServerAndGit, Cut::Power];

/// A session in which `command` is the next thing to do. Its commits are the same each time.
fn ready_for(command: &[&str]) -> TestServer {
    let mut server = with_repository();
    server.env.extend(["AUTHOR", "COMMITTER"].map(|who| (format!("GIT_{who}_DATE"), "2020-01-01T00:00:00Z".into())));
    server.git(&["commit", "--amend", "--reset-author", "--no-edit"]);
    for file in ["a.slow", "b.slow", "deleted", "file-then-folder", "folder-then-file/inner", "unrelated"] {
        server.write(&format!("home/project/{file}"), "old\n");
    }
    server.write("home/project/.gitattributes", "*.slow filter=slow\n");
    server.write("home/project/.lockpane/worktree.toml", "setup = 'point set-up'");
    add_submodule(&server);
    server.script("point", POINT);
    server.script("git", GIT);
    HOOKS.iter().for_each(|hook| drop(server.script(hook, &format!("point {hook}"))));
    server.git(&["config", "--global", "core.hooksPath", server.path("bin").to_str().unwrap()]);
    server.git(&["config", "--global", "filter.slow.smudge", "point writing %f < /dev/null; cat"]);
    let server = server.started();
    server.ok(&["worktree", "trust", "point set-up"]);
    if command == NEW {
        return server;
    }
    server.ok(NEW);
    server.git_in(FIX, &["rm", "-r", "deleted", "file-then-folder", "folder-then-file"]);
    for file in ["a.slow", "b.slow", "added", "file-then-folder/inner", "folder-then-file", "lib/code"] {
        server.write(&format!("{FIX}/{file}"), "new and longer\n");
    }
    if command == COMMIT || command == FORCE {
        return server;
    }
    server.ok(COMMIT);
    server.git(&["commit", "--allow-empty", "-m", "Move on"]);
    server.write("home/project/unrelated", "the person's own edit\n");
    if command == REMOVE {
        server.ok(MERGE);
    }
    server
}

/// All that git and lockpane hold, once the plugin has dealt with whatever was cut short.
fn state(server: &TestServer) -> String {
    let listed = server.json(&["worktree", "list"]);
    let mut parts: Vec<String> = listed.as_array().unwrap().iter().map(|row| row["branch"].to_string()).collect();
    parts.extend([server.git(&["for-each-ref"]), server.git(&["worktree", "list", "--porcelain"])]);
    for folder in ["home/project", FIX, "home/project.fix/lib"].into_iter().filter(|it| server.path(it).exists()) {
        parts.push(server.git_in(folder, &["status", "-vv", "--untracked-files=all"]));
    }
    parts.extend(lock_files(&server.path("home/project/.git")));
    parts.join("\n").replace(server.path("home").to_str().unwrap(), "~")
}

fn lock_files(folder: &Path) -> Vec<String> {
    let found = |entry: fs::DirEntry| match entry.path() {
        path if path.is_dir() => lock_files(&path),
        path => path.to_str().filter(|path| path.ends_with(".lock")).map(String::from).into_iter().collect(),
    };
    fs::read_dir(folder).unwrap().flatten().flat_map(found).collect()
}

/// Starts the command, and returns it with the process that waits at `point`, which is a number or a name.
fn run_until(server: &TestServer, command: &[&str], point: &str) -> (Background, Value) {
    server.write("home/stop-at", point);
    let running = server.spawn(command);
    let pid = eventually(point, || fs::read_to_string(server.path("home/stopped")).ok());
    (running, serde_json::from_str(&pid).unwrap())
}

fn kill_group_of(pid: &Value) {
    kill_process_group(getpgid(Pid::from_raw(pid.as_i64().unwrap() as i32)).unwrap(), Signal::KILL).unwrap();
    wait_until_gone(pid);
}

fn cut_short(server: &TestServer, command: &[&str], point: &str, cut: Cut, meanwhile: impl FnOnce()) {
    let (_running, waiting) = run_until(server, command, point);
    match cut {
        Cut::Server(outage) => {
            meanwhile();
            server.suffer(outage);
        }
        Cut::ServerAndGit => server.with_no_server(|| {
            kill_group_of(&waiting);
            meanwhile();
        }),
        Cut::Power => {
            server.cut_power();
            if is_running(&waiting) {
                kill_group_of(&waiting);
            }
            meanwhile();
            server.ok(&["start"]);
        }
    }
}

/// With `LOCKPANE_TEST_EVERY_POINT` set, it tries every point in place of a few.
fn check_random_points(command: &[&str], seed: u64) {
    let server = ready_for(command);
    let before = state(&server);
    server.write("home/stop-at", "nowhere");
    server.ok(command);
    fs::remove_file(server.path("home/stop-at")).unwrap();
    let (after, points) = (state(&server), read(&server, "home/points"));
    assert_ne!(before, after);

    let (mut random, mut points) = (fastrand::Rng::with_seed(seed), Vec::from_iter(points.lines().enumerate()));
    random.shuffle(&mut points);
    points.truncate(if std::env::var_os("LOCKPANE_TEST_EVERY_POINT").is_some() { usize::MAX } else { CUTS.len() });
    for ((place, name), &cut) in points.into_iter().zip(CUTS.iter().cycle()) {
        let (server, case) = (ready_for(command), format!("{cut:?} at point {}, {name}", place + 1));
        cut_short(&server, command, &(place + 1).to_string(), cut, || {});
        let found = state(&server);
        assert!(found == before || found == after, "{case}:\n{found}\n\nbefore:\n{before}\n\n{}", server.log());
        // If there is nothing left to do, it says so and changes nothing.
        let again = server.run(command);
        assert_eq!(again.status == 0, found == before, "{case}: {again:?}");
        assert_eq!(state(&server), after, "{case}");
    }
}

#[test]
fn new_is_finished_or_undone_wherever_it_is_cut_short() {
    check_random_points(NEW, 1);
}

#[test]
fn commit_is_finished_or_undone_wherever_it_is_cut_short() {
    check_random_points(COMMIT, 2);
}

#[test]
fn merge_is_finished_or_undone_wherever_it_is_cut_short() {
    check_random_points(MERGE, 3);
}

#[test]
fn remove_is_finished_or_undone_wherever_it_is_cut_short() {
    check_random_points(REMOVE, 4);
}

#[test]
fn a_forced_remove_is_finished_or_undone_wherever_it_is_cut_short() {
    check_random_points(FORCE, 5);
}

#[test]
fn a_merge_that_dies_in_its_hook_is_undone_with_no_command_to_prompt_it() {
    let server = ready_for(MERGE);
    let before = state(&server);
    cut_short(&server, MERGE, "pre-merge-commit", Cut::Server(Outage::Kill), || {});
    let is_clean = || server.git(&["--no-optional-locks", "status", "--porcelain"]) == "M unrelated";
    eventually("the merge to be undone", || is_clean().then_some(()));
    assert_eq!(state(&server), before);
}

#[test]
fn undoing_a_merge_mends_a_half_written_file_and_keeps_one_edited_since() {
    let server = ready_for(MERGE);
    cut_short(&server, MERGE, "writing b.slow", Cut::ServerAndGit, || {
        server.write("home/project/b.slow", "new an");
        server.write("home/project/a.slow", "edited since\n");
        assert!(server.path("home/project/.git/index.lock").exists());
    });
    server.ok(&["worktree", "list"]);
    assert_eq!(server.git(&["status", "--porcelain"]), "M a.slow\n M unrelated");
    assert_eq!(read(&server, "home/project/a.slow"), "edited since\n");
}

#[test]
fn a_git_that_is_killed_alone_is_tidied_after_but_anothers_lock_is_left() {
    let server = ready_for(MERGE);
    let before = state(&server);
    let (running, waiting) = run_until(&server, MERGE, "writing b.slow");
    kill_group_of(&waiting);
    assert_has(running.finish().stderr, "main is as it was");
    assert_eq!(state(&server), before);

    let lock = server.write("home/project/.git/index.lock", "");
    assert_has(server.fails(1, MERGE), "main is as it was");
    fs::remove_file(lock).unwrap();
    server.ok(MERGE);
}

#[test]
fn a_half_deleted_worktree_goes_unless_somebody_has_worked_in_it_since() {
    for has_new_work in [false, true] {
        let server = ready_for(REMOVE);
        let point = format!("before worktree remove --force -- {}", server.path(FIX).display());
        cut_short(&server, REMOVE, &point, Cut::ServerAndGit, || {
            [".git", "notes", "lib/.git"].iter().for_each(|it| fs::remove_file(server.path(FIX).join(it)).unwrap());
            has_new_work.then(|| server.write(&format!("{FIX}/mine"), "only here"));
        });
        assert_eq!(server.json(&["worktree", "list"]).as_array().unwrap().len(), usize::from(has_new_work));
        assert_eq!(server.git(&["branch", "--list", "fix"]).is_empty(), !has_new_work);
        assert_eq!(["mine", "notes"].map(|file| server.path(FIX).join(file).exists()), [has_new_work; 2]);
    }
}

#[test]
fn a_new_worktree_that_already_holds_files_is_kept_and_taken_up_again() {
    let server = ready_for(NEW);
    let write = || drop(server.write(&format!("{FIX}/mine"), "only here"));
    cut_short(&server, NEW, "set-up", Cut::Server(Outage::Kill), write);
    let pane = server.open(NEW);
    assert_eq!(server.json(&["worktree", "list"])[0]["panes"], json!([pane]));
    assert_eq!(read(&server, &format!("{FIX}/mine")), "only here");
}

#[test]
fn another_session_leaves_a_running_command_alone() {
    let server = ready_for(MERGE);
    let (_running, _) = run_until(&server, MERGE, "pre-merge-commit");
    server.ok(&["-s", "other", "start"]);
    server.ok(&["-s", "other", "worktree", "list"]);
    assert_eq!(read(&server, "home/project/added"), "new and longer\n");
}
