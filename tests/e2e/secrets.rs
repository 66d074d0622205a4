//! Secrets stay out of everything that leaves a pane, and the person still sees them when asked. All are made up.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::acp::{echo, run_in, with_agent};
use crate::diagnosis::unzip;
use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

/// Ways to write a secret, which stands at `%`, in a command.
pub const IN_COMMANDS: [&str; 20] = [
    "mysql -u root -p% db",
    "serve --password %",
    "serve --api-key=% --port 80",
    "gh secret set NAME --body %",
    "kubectl create secret generic db --from-literal=url=%",
    "psql -c \"CREATE USER me WITH PASSWORD '%'\"",
    "mysql -e \"ALTER USER me IDENTIFIED BY '%'\"",
    "psql postgres://me:%@db.test/app",
    "curl -H 'Authorization: Bearer %' https://a.test",
    "curl -H 'Cookie: id=%' https://a.test",
    "curl -u me:% https://a.test",
    "curl 'https://a.test/v1?key=%&page=2'",
    "curl -d '{\"client_secret\": \"%\"}' https://a.test",
    "curl https://api.telegram.org/bot110201543:%/getMe",
    "env DB_PASSWORD=% make",
    "docker login -u me -p % a.test",
    "redis-cli -a % ping",
    "aws configure set aws_secret_access_key %",
    "sshpass -p % ssh a.test",
    "git clone https://ghp_%@a.test/r",
];

/// The same for a file, a query or a sentence.
pub const IN_TEXT: [&str; 15] = [
    "machine a.test login me password %",
    "machine a.test\n  login me\n  password %",
    "CREATE ROLE me WITH PASSWORD '%';",
    "users:\n- name: me\n  user:\n    client-key-data: %",
    "the bot is 110201543:%",
    "db.test:5432:app:me:%",
    "<server><password>%</password></server>",
    "- name: DB_PASSWORD\n  value: %",
    "password: |\n  %",
    "{\"auths\": {\"a.test\": {\"auth\": \"%\"}}}",
    "requirepass %",
    "//registry.test/:_authToken=%",
    "Server=db;Uid=me;Pwd=%;",
    "pushed with ghp_%",
    "the password for staging is %",
];

/// Holds the text of each outlet, by name.
#[derive(Default)]
pub struct Outlets(pub BTreeMap<String, String>);

impl Outlets {
    pub fn add(&mut self, name: &str, text: impl AsRef<str>) {
        self.0.entry(name.to_owned()).or_default().push_str(text.as_ref());
    }

    /// A report with the audit log and these panes' screens.
    pub fn add_report(&mut self, server: &TestServer, panes: &[u32]) {
        let mut command = server.command(&["bug-report", "-o", "-", "--audit"]);
        let made = command.args(panes.iter().flat_map(|pane| ["--pane".into(), pane.to_string()])).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        unzip(made.stdout).into_iter().for_each(|(name, text)| self.add(&format!("report/{name}"), text));
    }

    /// The logs, the audit log and the remembered answers, as they are on the disk.
    pub fn add_files(&mut self, server: &TestServer) {
        let mut left = ["lp/state/logs", "lp/state/audit", "lp/answers.toml"].map(|name| server.path(name)).to_vec();
        while let Some(path) = left.pop() {
            left.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            if let Ok(text) = fs::read_to_string(&path) {
                self.add(path.strip_prefix(server.path("lp")).unwrap().to_str().unwrap(), text);
            }
        }
    }

    /// All that a new pane is told without asking, with every event that the session has kept.
    pub fn add_listings(&mut self, server: &TestServer) {
        let script = "for listing in list-panes list-tabs list-workspaces agents info 'plugin list'; do\n\
                      lockpane --json $listing; done > ~/listings\n\
                      lockpane send-event -e listed\n\
                      lockpane listen --after 0 | sed '/\"listed\"/q' > ~/events";
        let _ = fs::remove_file(server.path("home/events"));
        let pane = server.open(&["new-tab", "--", "bash", "-c", script]);
        let read = |name: &str| fs::read_to_string(server.path(name)).ok();
        let events = eventually("the events", || read("home/events").filter(|text| text.contains("\"listed\"")));
        self.add("events", events);
        self.add("listings", read("home/listings").unwrap());
        server.run(&["kill-pane", "-t", &pane.to_string()]);
    }

    /// Not even a piece of one, nor one that is broken over rows.
    #[track_caller]
    pub fn assert_lack(&self, secrets: &[impl AsRef<str>], case: &str) {
        for (name, text) in &self.0 {
            let joined: String = text.replace("\\n", "").chars().filter(|c| !" \n│".contains(*c)).collect();
            for secret in secrets.iter().map(AsRef::as_ref) {
                let size = secret.len().min(6);
                let piece = (0..=secret.len() - size).map(|at| &secret[at..at + size]).find(|it| joined.contains(it));
                assert_eq!(piece, None, "{case}: {name} holds part of {secret}:\n{text}");
            }
        }
    }
}

pub fn made_up(random: &mut fastrand::Rng, length: usize) -> String {
    // A digit and both cases in every stretch of it, as nearly every issued secret has, and so that no part is a word.
    let each = (0..length).map(|at| match at % 4 {
        0 => random.digit(10),
        1 => random.lowercase(),
        2 => random.uppercase(),
        _ => random.alphanumeric(),
    });
    each.collect()
}

pub fn private_key(random: &mut fastrand::Rng, lines: usize) -> (String, Vec<String>) {
    let mut body: Vec<String> = (0..lines).map(|_| made_up(random, 64)).collect();
    body.push(made_up(random, 22) + "==");
    (format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", body.join("\n")), body)
}

/// Puts a program on `PATH` under each name, which only waits.
pub fn install_waiting(server: &TestServer, names: &[&str]) {
    names.iter().for_each(|name| drop(server.script(name, "echo waiting; read -r line")));
}

#[test]
fn a_panes_arguments_and_prompt_reach_neither_a_report_nor_another_pane() {
    let server = TestServer::start();
    install_waiting(&server, &["mysql", "serve"]);
    let mysql = server.open(&["new-tab", "--", "mysql", "-u", "root", "-pswordfish", "db"]);
    server.open(&["new-tab", "--", "serve", "--password", "marlin; spike", "--port", "80"]);
    let spawned = StandIn::spawn(&server, "claude", &["rewrite the zebra module"]).pane;
    StandIn::spawn(&server, "claude", &["giraffe"]);
    let by_hand = server.open(&["new-tab", "--", "claude", "look at the walrus", "--model", "x"]);
    eventually("it to be known as an agent", || server.pane(by_hand)["agent"].as_str().map(drop));

    let mut outlets = Outlets::default();
    outlets.add_listings(&server);
    outlets.add_report(&server, &[]);
    outlets.assert_lack(&["swordfish", "marlin", "spike", "zebra", "giraffe", "walrus"], "");
    for outlet in ["listings", "report/session/panes.json"] {
        let panes =
            serde_json::Deserializer::from_str(&outlets.0[outlet]).into_iter::<Value>().next().unwrap().unwrap();
        assert_eq!(panes[1]["argv"], json!(["mysql", "-u", "root", "-p[masked]", "db"]));
        assert_eq!(panes[2]["argv"], json!(["serve", "--password", "[masked]", "--port", "80"]));
        assert_has(&panes[2]["command"], "--port 80");
    }
    assert_eq!(server.pane(mysql)["command"], "mysql -u root -pswordfish db", "the person is told what is so");
    assert_has(&server.pane(spawned)["argv"], "rewrite the zebra module");
}

#[test]
fn titles_names_summaries_events_and_last_commands_are_masked_for_another_pane() {
    let server = TestServer::new().config("[gate.panes]\npane-read = 'always'").started();
    let agent = StandIn::start(&server, "claude");
    let _held = agent.shell("tool", "git push --force https://me:made0up1@a.test/r");
    assert_has(&server.next_approval()["resource"], "me:made0up1@");
    run_in(&server, 1, r"printf '\e]2;mysql -pswordfish\a'; : --token marlinspike");
    server.ok(&["rename-tab", "-t", "1", "API_TOKEN=tuna2fish"]);
    server.ok(&["send-event", "-e", "deployed", r#"{"flags": ["--api-key", "halibut"], "password": "herring"}"#]);

    let mut outlets = Outlets::default();
    outlets.add_listings(&server);
    let reader = server.shell();
    outlets.add(
        "last",
        server.ok(&["run", "-t", &reader.to_string(), "lockpane --json capture-pane -t 1 --last-command"]),
    );
    outlets.assert_lack(&["made0up1", "swordfish", "marlinspike", "tuna2fish", "halibut", "herring"], "");
    assert_has(&outlets.0["listings"], "git push --force https://me:[masked]@a.test/r");
    assert_has(&outlets.0["events"], "API_TOKEN=[masked]");
    assert_has(&outlets.0["last"], "--token [masked]");
}

#[test]
fn a_key_that_wraps_or_has_lost_its_start_is_masked_on_a_reported_screen() {
    let mut random = fastrand::Rng::with_seed(1);
    let (token, (key, mut secrets)) = (made_up(&mut random, 90), private_key(&mut random, 26));
    secrets.push(token.clone());
    let drawn = token.as_bytes().chunks(30).map(|row| format!("│ {} │\n", str::from_utf8(row).unwrap()));
    let shown = [
        format!("it is ghp_{token}\n"),
        format!("API_TOKEN={token}{token}{token}{token}\n"),
        format!("│ use --token                    │\n{}", drawn.collect::<String>()),
        key.clone(),
        key.replace("-----END PRIVATE KEY-----\n", ""),
    ];
    for config in ["", "[terminal]\nscrollback = 0"] {
        let server = TestServer::new().config(config).started();
        let each = shown.iter().enumerate().map(|(number, text)| {
            server.write(&format!("home/project/shown{number}"), text);
            let script = format!("cat shown{number}; echo all shown; read -r line");
            let pane = server.open(&["new-tab", "--size", "40x8", "--", "bash", "-c", &script]);
            server.wait_for(pane, "all shown");
            pane
        });
        let (panes, mut outlets) = (each.collect::<Vec<_>>(), Outlets::default());
        outlets.add_report(&server, &panes);
        outlets.assert_lack(&secrets, config);
        for pane in panes {
            assert_has(&outlets.0[&format!("report/panes/{pane}.txt")], "all shown");
        }
    }
}

const FORCED: &str = "git push --force https://me:made0up1value@a.test/r";

fn read_answers(server: &TestServer) -> String {
    fs::read_to_string(server.path("lp/answers.toml")).unwrap()
}

#[test]
fn a_command_with_a_secret_is_remembered_by_its_digest() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let call = agent.shell("tool", FORCED);
    let request = server.next_approval();
    assert_eq!(request["resource"], FORCED);
    server.ok(&["approve", "--remember", "always", &request["id"].to_string()]);
    assert_eq!(call.finish().status, 0);

    let masked = FORCED.replace("made0up1value", "[masked]");
    let stored: toml::Table = toml::from_str(&read_answers(&server)).unwrap();
    let rule = stored["allow"][0].as_table().unwrap();
    assert_eq!((stored["version"].as_integer(), rule["resource"].as_str()), (Some(1), Some(&*masked)));
    // An earlier lockpane refuses any other key, and must find no action here that it knows.
    assert_eq!(
        rule.keys().map(String::as_str).collect::<std::collections::BTreeSet<_>>(),
        ["action", "cwd", "resource", "subject"].into()
    );
    assert!(rule["action"].as_str().unwrap().starts_with("execute hmac-sha256:"), "{rule}");
    let listed = &server.json(&["answers"])[0];
    assert_eq!((&listed["action"], &listed["resource"]), (&json!("execute"), &json!(masked)));

    server.ok(&["restart-server"]);
    assert_eq!(agent.shell("tool", FORCED).finish().status, 0);
    for other in [&FORCED.replace("made0up1", "made0up2"), &masked] {
        let call = agent.shell("tool", other);
        server.ok(&["deny", &server.next_approval()["id"].to_string()]);
        call.finish();
    }
    let mut outlets = Outlets::default();
    outlets.add_files(&server);
    outlets.assert_lack(&["made0up1value"], "");
    server.ok(&["forget", &server.json(&["answers"])[0]["id"].to_string()]);
    assert!(!read_answers(&server).contains("git push"));
}

#[test]
fn a_password_that_is_typed_at_its_prompt_is_not_remembered_in_clear() {
    let rule = "[[plugins.guard.rule]]\nid = 'all'\nverdict = 'ask'\nreason = 'Why not'\ncommands = ['sword*']";
    let server = TestServer::new().config(&format!("[gate.panes]\npane-input = 'always'\n{rule}")).started();
    server.open(&["new-tab", "--", "bash", "-c", "read -rsp Password: word; echo read it; cat"]);
    server.wait_for(2, "Password:");
    server.type_line(1, "lockpane send-keys -t 2 swordfish Enter");
    server.ok(&["approve", "--remember", "always", &server.next_approval()["id"].to_string()]);
    server.wait_for(2, "read it");
    let mut outlets = Outlets::default();
    outlets.add_files(&server);
    outlets.assert_lack(&["swordfish"], "");
    assert_has(&outlets.0["answers.toml"], "[masked]");
}

#[test]
fn an_answer_stored_in_clear_keeps_working_and_is_masked_once_no_other_session_needs_it() {
    let server = TestServer::start();
    server.ok(&["-s", "other", "start"]);
    let entry = |resource: &str, cwd: &Path| {
        format!(
            "[[allow]]\r\nsubject = 'panes'\r\naction = 'execute'\r\nresource = '{resource}' # mine\r\ncwd = {cwd:?}\r\n"
        )
    };
    let project = server.path("home/project");
    let written = format!("\u{feff}version = 1\r\n{}{}", entry("git push --force", &project), entry(FORCED, &project));
    server.write("lp/answers.toml", &written);
    server.ok(&["reload-config"]);
    let agent = StandIn::start(&server, "claude");
    assert_eq!(agent.shell("tool", FORCED).finish().status, 0);
    assert_eq!(read_answers(&server), written, "the other session may be of an earlier version");

    server.ok(&["-s", "other", "kill-server"]);
    let masked = eventually("the answer to be masked", || {
        server.ok(&["reload-config"]);
        Some(read_answers(&server)).filter(|text| !text.contains("made0up1value"))
    });
    assert_has(&masked, "resource = 'git push --force' # mine");
    assert_has(&masked, "me:[masked]@a.test/r\" # mine");
    for command in [FORCED, "git push --force"] {
        assert_eq!(agent.shell("tool", command).finish().status, 0);
    }
}

#[test]
fn each_common_way_of_writing_a_secret_is_masked_in_the_audit_log_a_report_and_for_the_assistant() {
    let mut random = fastrand::Rng::with_seed(2);
    let [named, unnamed, topic] = [(); 3].map(|()| made_up(&mut random, 16));
    let settings =
        format!("[plugins.probe]\npassword = '{named}'\nchannel = '{unnamed}'\nhook = 'https://a.test/{topic}'\n");
    let (server, assistant) = with_agent(&settings, echo);
    let server = server.with_probe(&[]);
    let agent = StandIn::start(&server, "claude");
    let mut secrets = vec![named.clone(), unnamed.clone(), topic.clone()];
    let mut written = vec![format!("sent {named} to {unnamed} at https://a.test/{topic}")];
    for form in IN_COMMANDS.iter().chain(&IN_TEXT) {
        secrets.push(made_up(&mut random, 36));
        written.push(form.replace('%', &secrets[secrets.len() - 1]));
    }
    // The screen comes first, since the audit log would make each secret known wherever it stands.
    server.write("home/project/shown", written.join("\n\n") + "\n");
    server.ok(&["resize-pane", "-t", "1", "--size", "120x120"]);
    run_in(&server, 1, "cat shown");
    server.ok(&["ask", "-t", "1", "what is this"]);
    let mut outlets = Outlets::default();
    outlets.add_report(&server, &[1]);
    outlets.add("assistant", assistant.prompts().concat());

    let script = format!("cat > notes <<'END'\n{}\nEND", written.join("\n\n"));
    assert_eq!(agent.shell("tool", &script).finish().status, 0);
    server.order(&format!("store.set note {named} ; store.get note"));
    outlets.add_files(&server);
    outlets.assert_lack(&secrets, "");
    for outlet in ["assistant", "report/panes/1.txt", "state/audit/audit-0000000001.jsonl"] {
        for kept in
            ["gh secret set NAME --body [masked]", "login me password [masked]", "--port 80", "sent [masked] to"]
        {
            assert_has(&outlets.0[outlet], kept);
        }
    }
    assert_has(&outlets.0["state/logs/plugins/probe.log"], "answer ok Some(\"[masked]\")");
}

#[test]
fn a_plugin_with_no_grant_cannot_test_guesses_against_anothers_settings() {
    let server = TestServer::new().config("[plugins.other]\ntoken = 'made0up1value'").started().with_probe(&[]);
    assert_eq!(server.order("runtime.find-secrets made0up1value"), "ok []");
    server.ok(&["plugin", "grant", "probe", "pane-read"]);
    assert_eq!(server.order("runtime.find-secrets made0up1value"), "ok [0..13]");
}
