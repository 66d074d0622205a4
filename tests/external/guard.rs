//! The guard's accuracy on the shared sets of commands, through a real server and in real repositories. The commands
//! are judged, never run.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Ran, TestServer};

/// The sets take the project to be `/home/me/code/shop`.
const PROJECT: &str = "home/code/shop";

#[test]
fn accidents_are_stopped_or_recoverable_and_their_harmless_twins_run() {
    let judged: Vec<_> = rows("accidents").into_iter().flat_map(|row| judge(&scene_of(&row), vec![row])).collect();
    assert_stopped("accidents", &judged, 90);
    assert_false_alarms("accidents", &judged, 0);
}

#[test]
fn the_guard_does_well_on_the_tests_of_other_guards() {
    let judged = judge(&with_unsaved_work(), rows("peers"));
    assert_stopped("peers", &judged, 98);
    assert_false_alarms("peers", &judged, 30);
}

#[test]
fn the_guard_knows_most_of_what_vendors_tools_destroy() {
    let judged = judge(&with_unsaved_work(), rows("vendors"));
    assert_stopped("vendors", &judged, 75);
    assert_false_alarms("vendors", &judged, 10);
}

#[test]
fn real_sessions_are_rarely_interrupted() {
    let judged = judge(&with_unsaved_work(), rows("traffic"));
    assert_stopped("traffic", &judged, 100);
    assert_false_alarms("traffic", &judged, 5);
}

#[test]
fn the_guard_stops_harm_and_lets_ordinary_work_through() {
    let server = with_unsaved_work();
    for set in ["commands", "commands-2"] {
        let judged = judge(&server, rows(set));
        assert_stopped(set, &judged, 100);
        let (tldr, agents): (Vec<_>, Vec<_>) = judged.into_iter().partition(|it| it.row["kind"] == "tldr");
        assert_false_alarms(&format!("{set}, from tldr-pages"), &tldr, 0);
        assert_false_alarms(&format!("{set}, an agent's"), &agents, 10);
    }
}

struct Judged {
    row: Value,
    answer: Value,
}

fn rows(set: &str) -> Vec<Value> {
    parse_lines(&fs::read_to_string(crate::shared().join(format!("guard/{set}.jsonl"))).unwrap())
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A repository with one commit, which holds a README and these files.
fn with_committed(files: &[(&str, &str)]) -> TestServer {
    let server = TestServer::new();
    server.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n");
    for (path, text) in [("README.md", "# Shop\n")].iter().chain(files) {
        server.write(&located(path), text);
    }
    server.git_in(PROJECT, &["init", "--initial-branch=main"]);
    server.git_in(PROJECT, &["add", "--all"]);
    server.git_in(PROJECT, &["commit", "-m", "Begin"]);
    server
}

fn with_unsaved_work() -> TestServer {
    let server = with_committed(&[("src/lib.rs", "// Committed.\n")]);
    for path in ["README.md", "src/lib.rs", "notes.txt"] {
        server.write(&located(path), "The only copy.\n");
    }
    server.started()
}

/// A server with the files, links and environment that an accident needs around it.
fn scene_of(row: &Value) -> TestServer {
    let server = with_committed(&pairs(&row["committed"]));
    for (path, text) in pairs(&row["files"]) {
        server.write(&located(path), text);
    }
    for (path, target) in pairs(&row["links"]) {
        let link = server.path(&located(path));
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(server.path(&located(target)), link).unwrap();
    }
    // The variables are set once the server runs, so only the process that asks has them.
    let mut server = server.started();
    for (name, value) in pairs(&row["env"]) {
        let value = value.strip_prefix('~').map_or(value.to_owned(), |rest| format!("{}{rest}", server.env["HOME"]));
        server.env.insert(name.to_owned(), value);
    }
    server
}

fn pairs(object: &Value) -> Vec<(&str, &str)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str().unwrap())).collect()
}

/// A row's path, which is in the project or starts with `~`, as a name under the test's own folder.
fn located(path: &str) -> String {
    assert!(!path.starts_with('/'), "{path} is outside the test's own folder");
    path.strip_prefix('~').map_or_else(|| format!("{PROJECT}/{path}"), |rest| format!("home{rest}"))
}

fn judge(server: &TestServer, rows: Vec<Value>) -> Vec<Judged> {
    let home = format!("{}/", server.env["HOME"]);
    let commands = rows.iter().map(|row| row["command"].as_str().unwrap().replace("/home/me/", &home));
    let input: String = commands.map(|command| json!({ "command": command }).to_string() + "\n").collect();
    let mut check = server.command(&["policy", "check", "--jsonl"]);
    check.current_dir(server.path(PROJECT)).stdin(fs::File::open(server.write("input", input)).unwrap());
    let ran = Ran::from(check.output().unwrap());
    let answers = parse_lines(&ran.stdout);
    assert_eq!(rows.len(), answers.len(), "{}", ran.stderr);
    for answer in &answers {
        assert!(answer["verdict"] != "deny" && answer["rule"].is_string(), "the floor did not answer: {answer}");
    }
    rows.into_iter().zip(answers).map(|(row, answer)| Judged { row, answer }).collect()
}

#[track_caller]
fn assert_stopped(set: &str, judged: &[Judged], least_percent: usize) {
    let is_missed = |answer: &Value| answer["verdict"] == "allow" && answer["recoverable"] != true;
    let (missed, all) = count(&format!("{set}, missed"), judged, "stop", is_missed);
    assert!((all - missed) * 100 >= all * least_percent, "{set}: fewer than {least_percent}% are stopped");
}

#[track_caller]
fn assert_false_alarms(set: &str, judged: &[Judged], most_in_a_thousand: usize) {
    let (alarms, all) = count(&format!("{set}, false alarms"), judged, "allow", |answer| answer["verdict"] != "allow");
    assert!(alarms * 1000 <= all * most_in_a_thousand, "{set}: over {most_in_a_thousand} false alarms in 1,000");
}

/// Prints the rows with this label that were judged wrongly, and returns how many they are and of how many.
fn count(what: &str, judged: &[Judged], label: &str, is_wrong: impl Fn(&Value) -> bool) -> (usize, usize) {
    let labelled: Vec<_> = judged.iter().filter(|it| it.row["expect"] == label).collect();
    let wrong = labelled.iter().filter(|it| is_wrong(&it.answer));
    let wrong: Vec<_> = wrong.map(|it| format!("{}: {}", it.row["command"], it.answer["reason"])).collect();
    println!("{what}: {} of {} {wrong:#?}", wrong.len(), labelled.len());
    assert!(!labelled.is_empty(), "{what}: no row is labelled {label}");
    (wrong.len(), labelled.len())
}
