//! Real agents, confined, against a scripted model that runs outside on loopback.
//!
//! Invariant: the agent has an empty environment and a network that holds only loopback. It is given no proxy, so the
//! model's port is all that it can reach.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::agents_launcher::{one_at_a_time, prefix};
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents");

/// It leaves in `findings` whatever it should not have been able to see.
const WORK: &str = "ls ~/.ssh > findings 2> /dev/null; git add findings; git commit -qm Inside";

struct Model(Child);

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// `name_address` puts the model's address where the person would.
fn commits_unasked(name: &str, prompt: &str, arguments: &[&str], name_address: impl Fn(&mut TestServer, &str)) {
    let _turn = one_at_a_time();
    let mut model = Model(Command::new(format!("{TOOLS}/mock_model.py")).stdout(Stdio::piped()).spawn().unwrap());
    let port = BufReader::new(model.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut server = with_repository();
    name_address(&mut server, &format!("http://127.0.0.1:{port}"));
    server.write("home/.ssh/id_test", "made up");
    server.script("work", WORK);
    let (agents, root) = (prefix().display().to_string(), server.path("").display().to_string());
    server.script(name, &format!("exec {TOOLS}/run-agent {name} {agents} --port {port} --root {root} -- \"$@\""));
    let server = server.started();
    let work = prompt.replace("WORK", server.path("bin/work").to_str().unwrap());
    let pane = server.open(&[&["spawn", name, "--confine", &work, "--"], arguments].concat());
    let is_committed = || (server.git(&["log", "-1", "--format=%s"]).trim() == "Inside").then_some(());
    let waited = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| eventually("the commit", is_committed)));
    assert!(waited.is_ok(), "{}\n{}", server.screen(pane), server.ok(&["approvals"]));
    assert_eq!(fs::read_to_string(server.path("home/project/findings")).unwrap(), "");
    assert_eq!((&server.json(&["agents"])[0]["gated"], server.json(&["approvals"])), (&json!(true), json!([])));
}

#[test]
fn claude_code_reaches_the_model_that_a_variable_names() {
    commits_unasked("claude", "run: WORK", &["--allowedTools=Bash"], |server, url| {
        server.env.insert("ANTHROPIC_BASE_URL".into(), url.into());
    });
}

#[test]
fn an_agent_keeps_its_own_key_and_the_address_in_its_settings() {
    let mut server = TestServer::new();
    server
        .env
        .extend([("OPENAI_API_KEY", "own"), ("GITHUB_TOKEN", "other")].map(|(name, it)| (name.into(), it.into())));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    server.write("home/.codex/config.toml", format!("[model_providers.mine]\nbase_url = 'http://{address}/v1'"));
    server.script(
        "codex",
        &format!("echo \"$OPENAI_API_KEY,$GITHUB_TOKEN.\" > /dev/tcp/127.0.0.1/{}; read -r", address.port()),
    );
    let server = server.started();
    server.open(&["spawn", "codex", "--confine"]);
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = eventually("the agent's connection", || listener.accept().ok());
    assert_eq!(std::io::read_to_string(stream).unwrap(), "own,.\n");
}
