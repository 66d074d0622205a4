//! Pull requests, with the real `gh` and a mock of GitHub's API, in a network namespace that holds only loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::repository::with_repository;
use crate::support::{Ran, TestServer};

/// The one name that `gh` speaks plain HTTP to.
const HOST: &str = "github.localhost";
const PULL_URL: &str = "http://github.localhost/owner/project/pull/7";

#[derive(Default)]
struct Forge {
    /// The pull request's state and checks, once it has been opened.
    pull: Option<(&'static str, Value)>,
    /// Whose fork the pull request comes from, if from one.
    fork: Option<String>,
    /// A status and a body to give in place of any answer.
    refusal: Option<(u16, Value)>,
    requests: Vec<Value>,
}

impl Forge {
    /// Serves as `gh`'s proxy, and returns its address.
    fn serve(forge: Arc<Mutex<Self>>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (mut reader, mut head, mut body) = (BufReader::new(&stream), String::new(), Vec::new());
                while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).is_ok_and(|length| length > 0) {}
                let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
                reader.take(length.unwrap_or(0)).read_to_end(&mut body).unwrap();
                let (status, body) = forge.lock().answer(serde_json::from_slice(&body).unwrap_or_default());
                write!(
                    stream,
                    "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{body}"
                )
                .ok();
            }
        });
        address
    }

    fn answer(&mut self, request: Value) -> (u16, Value) {
        let query = request["query"].as_str().unwrap_or_default().to_owned();
        let variables = request["variables"].clone();
        self.requests.push(request);
        if let Some(refusal) = &self.refusal {
            return refusal.clone();
        }
        if query.contains("createPullRequest") {
            self.pull = Some(("OPEN", json!([{ "__typename": "CheckRun", "status": "IN_PROGRESS" }])));
            self.fork = variables["input"]["headRefName"].as_str().unwrap().split_once(':').map(|it| it.0.into());
            return (
                200,
                json!({ "data": { "createPullRequest": { "pullRequest": { "id": "P", "url": PULL_URL } } } }),
            );
        }
        if query.contains("__type(") {
            return (200, json!({ "data": {} }));
        }
        // Checks come a hundred to a page.
        let first: usize = variables["endCursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let pull = self.pull.as_ref().map(|(state, checks)| {
            let (checks, end) = (checks.as_array().unwrap(), first + 100);
            let page = json!({ "hasNextPage": end < checks.len(), "endCursor": end.to_string() });
            let contexts = json!({ "nodes": checks[first..end.min(checks.len())], "pageInfo": page });
            json!({
                "id": "P", "number": 7, "url": PULL_URL, "state": state, "isCrossRepository": self.fork.is_some(),
                "headRepositoryOwner": { "login": self.fork.as_deref().unwrap_or("owner") },
                "statusCheckRollup": { "nodes": [{ "commit": { "statusCheckRollup": { "contexts": contexts } } }] },
            })
        });
        let repository = json!({
            "id": "R", "name": "project", "owner": { "login": "owner" }, "viewerPermission": "WRITE",
            "defaultBranchRef": { "name": "main" }, "pullRequests": { "nodes": Vec::from_iter(&pull) },
            "pullRequest": pull,
        });
        (200, json!({ "data": { "repository": repository, "node": pull } }))
    }

    /// What `gh` sent to open the pull request.
    fn opened(&self) -> Value {
        self.requests.iter().rev().find_map(|request| request["variables"].get("input").cloned()).unwrap()
    }
}

fn sign_in(server: &TestServer) {
    server.write("home/.config/gh/config.yml", "version: \"1\"\n");
    server.write("home/.config/gh/hosts.yml", format!("{HOST}:\n  oauth_token: mock\n  user: owner\n"));
}

/// A remote that `gh` takes for the owner's repository, and whose pushes go to a folder of the owner's name.
fn add_remote(server: &TestServer, name: &str, owner: &str) {
    server.git(&["init", "--bare", &format!("../{owner}")]);
    server.git(&["remote", "add", name, &format!("http://{HOST}/{owner}/project.git")]);
    server.git(&["remote", "set-url", "--push", name, &format!("../{owner}")]);
}

/// Starts the session, signed in to a new mock, with one commit in the worktree `fix`.
fn with_work(mut server: TestServer) -> (TestServer, Arc<Mutex<Forge>>) {
    let forge = Arc::new(Mutex::new(Forge::default()));
    server.env.insert("HTTP_PROXY".into(), Forge::serve(forge.clone()));
    sign_in(&server);
    let server = server.started();
    server.ok(&["worktree", "new", "fix"]);
    server.write("home/project.fix/new", "one\n");
    server.ok(&["worktree", "commit", "fix", "-m", "Add one"]);
    (server, forge)
}

fn pull_request(server: &TestServer) -> Value {
    server.json(&["worktree", "list", "--refresh"])[0]["pull_request"].clone()
}

/// `minute` is when it started.
fn run(name: impl ToString, conclusion: &str, minute: u32) -> Value {
    json!({
        "__typename": "CheckRun", "name": name.to_string(), "status": "COMPLETED", "conclusion": conclusion,
        "startedAt": format!("2020-01-01T00:{minute:02}:00Z"),
    })
}

/// Runs the calling test again in the namespace. True for that second run, which is the one to go on.
fn is_offline() -> bool {
    const MARK: &str = "LOCKPANE_TEST_OFFLINE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    again.args([
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        "PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec \"$@\"",
        "sh",
    ]);
    again.arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    let ran = Ran::from(again.env(MARK, "1").output().unwrap());
    assert!(ran.status == 0 && ran.stdout.contains("1 passed"), "{}{}", ran.stdout, ran.stderr);
    false
}

/// Leaves only these programs on the session's `PATH`, so that the test decides whether `gh` is there.
fn provide(server: &TestServer, programs: &[&str]) {
    for program in programs {
        let path = std::env::var_os("PATH").unwrap();
        let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
        let found = found.unwrap_or_else(|| panic!("{program} is not on PATH; see .ci/tools"));
        std::os::unix::fs::symlink(found, server.path("bin").join(program)).unwrap();
    }
}

#[test]
fn a_row_shows_its_pull_request_or_says_why_it_cannot() {
    if !is_offline() {
        return;
    }
    let (mut server, forge) = (with_repository(), Arc::new(Mutex::new(Forge::default())));
    add_remote(&server, "origin", "owner");
    server.git(&["push", "origin", "main"]);
    server.script("claude", r"printf '\033]7501;state=idle:app=claude-code\a'; read -r");
    provide(&server, &["git"]);
    let path = server.path("bin").to_str().unwrap().to_owned();
    server.env.extend([("PATH".into(), path), ("HTTP_PROXY".into(), Forge::serve(forge.clone()))]);
    let server = server.started();
    let client = server.attach(130, 30);
    server.ok(&["spawn", "claude", "--worktree", "fix"]);
    server.write("home/project.fix/new", "one\n");
    server.ok(&["worktree", "commit", "fix", "-m", "Add one"]);
    let pull = || pull_request(&server);
    let shows = |state: &str, brief: &str| {
        assert_eq!(pull()["state"], state, "{}", pull());
        client.wait_for_text(&format!("+1 -0 {brief}"));
    };
    shows("not-pushed", "· fix");

    let error = server.fails(1, &["worktree", "pr", "fix"]);
    assert!(error.contains("was pushed, but no pull request was opened: gh is not installed"), "{error}");
    shows("gh-absent", "! gh not installed");
    provide(&server, &["gh"]);
    shows("signed-out", "! gh signed out");
    sign_in(&server);
    shows("none", "· fix");

    // From the review pane.
    client.prefix("g");
    client.wait_for_text("+one");
    client.send("P");
    client.wait_for_text("to origin and open its pull request?");
    client.send("y");
    client.wait_for_text(PULL_URL);
    client.wait_for_text("+1 -0 #7 ◌ running");
    let opened = forge.lock().opened();
    assert_eq!([&opened["headRefName"], &opened["baseRefName"], &opened["title"]], ["fix", "main", "Add one"]);

    // Neither a listing nor the refresh that it causes asks again before that is due.
    let asked = forge.lock().requests.len();
    (0..3).for_each(|_| assert_eq!(server.json(&["worktree", "list"])[0]["pull_request"]["checks"], "running"));
    assert_eq!(forge.lock().requests.len(), asked);
    assert_eq!(server.json(&["worktree", "pr", "fix"])["url"], PULL_URL);

    let run = |conclusion| run(conclusion, conclusion, 0);
    let status = |state| json!({ "__typename": "StatusContext", "context": "status", "state": state });
    let pulls = [
        ("OPEN", json!([run("SUCCESS"), run("SKIPPED"), status("SUCCESS")]), "#7 ✓ passed"),
        ("OPEN", json!([run("SUCCESS"), status("PENDING")]), "#7 ◌ running"),
        ("OPEN", json!([run("TIMED_OUT"), status("PENDING")]), "#7 ✗ failed"),
        ("MERGED", json!([]), "#7 ◆ merged"),
    ];
    let mut colours = Vec::new();
    for (state, checks, brief) in pulls {
        forge.lock().pull = Some((state, checks));
        shows(&state.to_lowercase(), brief);
        let (row, mut cells) = (client.find(brief).1, Vec::new());
        client.with(|outer| {
            let line = lockpane_term::Line(outer.terminal.screen_top().0 + u64::from(row));
            outer.terminal.visit_line(line, |cell| cells.push((cell.text.to_owned(), cell.style.foreground)));
        });
        colours.extend(cells.into_iter().find(|(text, _)| text == "#").map(|(_, colour)| colour));
    }
    let [passed, running, failed, merged] = colours[..] else { panic!("{colours:?}") };
    assert!(passed == merged && passed != running && running != failed && failed != passed, "{colours:?}");
    let limited = json!({ "errors": [{ "type": "RATE_LIMITED", "message": "API rate limit exceeded" }] });
    let refusals = [
        (200, limited, "rate-limited", "! gh rate-limited"),
        (401, json!({ "message": "Bad credentials" }), "signed-out", "! gh signed out"),
        (403, json!({ "message": "You have exceeded a secondary rate limit" }), "rate-limited", "! gh rate-limited"),
        (502, json!({}), "unavailable", "! gh failed"),
    ];
    for (status, body, state, brief) in refusals {
        forge.lock().refusal = Some((status, body));
        shows(state, brief);
    }
}

#[test]
fn checks_come_to_what_gh_makes_of_them() {
    if !is_offline() {
        return;
    }
    let server = with_repository();
    add_remote(&server, "origin", "owner");
    let (server, forge) = with_work(server);
    server.ok(&["worktree", "pr", "fix"]);
    let many = |last| Value::from_iter((0..250).map(|name| run(name, "SUCCESS", 0)).chain([run("last", last, 0)]));
    let cases = [
        (json!([run("test", "CANCELLED", 1), run("test", "SUCCESS", 2)]), "passed"),
        (json!([run("test", "SUCCESS", 2), run("test", "FAILURE", 1)]), "passed"),
        (json!([run("test", "SUCCESS", 1), run("test", "FAILURE", 2)]), "failed"),
        (json!([run("lint", "SUCCESS", 1), run("test", "CANCELLED", 1)]), "cancelled"),
        (json!([run("test", "STALE", 1)]), "running"),
        (many("FAILURE"), "failed"),
        (many("SUCCESS"), "passed"),
        (json!([]), "none"),
    ];
    for (place, (checks, expected)) in cases.into_iter().enumerate() {
        forge.lock().pull = Some(("OPEN", checks));
        let pull = pull_request(&server);
        assert_eq!(pull["checks"], expected, "case {place}: {pull}");
    }
}

#[test]
fn a_pull_request_from_a_fork_names_its_owner() {
    if !is_offline() {
        return;
    }
    // (the project's remote, the fork's, settings, the head)
    let cases: [(&str, &str, &[[&str; 2]], &str); 4] = [
        ("upstream", "origin", &[["branch.main.remote", "upstream"]], "me:fix"),
        ("origin", "mine", &[["remote.pushDefault", "mine"]], "me:fix"),
        ("theirs", "origin", &[["remote.theirs.gh-resolved", "base"]], "me:fix"),
        ("upstream", "origin", &[["remote.origin.gh-resolved", "base"]], "fix"),
    ];
    for (project, fork, settings, head) in cases {
        let server = with_repository();
        add_remote(&server, project, "owner");
        add_remote(&server, fork, "me");
        settings.iter().for_each(|[key, value]| drop(server.git(&["config", key, value])));
        let (server, forge) = with_work(server);
        assert_eq!(server.json(&["worktree", "pr", "fix"])["url"], PULL_URL);
        let opened = forge.lock().opened();
        assert_eq!([&opened["headRefName"], &opened["title"]], [head, "Add one"], "{settings:?}");
        assert_eq!(server.git_in("home/me", &["branch", "--list"]), "fix");
        assert_eq!(pull_request(&server)["state"], "open");
        forge.lock().fork = Some("stranger".into());
        assert_eq!(pull_request(&server)["state"], "none");
    }
}

#[test]
fn a_shallow_clones_branch_is_known_to_be_pushed_whoever_pushed_it() {
    if !is_offline() {
        return;
    }
    let server = with_repository();
    server.git(&["commit", "--allow-empty", "-m", "Second"]);
    server.git(&["clone", "--bare", ".", "../owner"]);
    std::fs::remove_dir_all(server.path("home/project")).unwrap();
    server
        .git_in("home", &["clone", "--depth=1", &format!("file://{}", server.path("home/owner").display()), "project"]);
    server.git(&["remote", "set-url", "origin", &format!("http://{HOST}/owner/project.git")]);
    server.git(&["remote", "set-url", "--push", "origin", "../owner"]);
    let (server, forge) = with_work(server);
    assert_eq!(pull_request(&server)["state"], "not-pushed");

    server.git(&["push", "origin", "fix"]);
    forge.lock().pull = Some(("OPEN", json!([])));
    assert_eq!(pull_request(&server)["state"], "open");

    forge.lock().pull = None;
    for _ in 0..2 {
        assert_eq!(server.json(&["worktree", "pr", "fix"])["url"], PULL_URL);
        assert_eq!(pull_request(&server)["checks"], "running");
    }
    assert_eq!(forge.lock().requests.iter().filter(|request| request["variables"]["input"].is_object()).count(), 1);
}
