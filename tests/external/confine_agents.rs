//! Each real agent, unattended in a folder that it has never trusted, against a scripted model outside on loopback.
//!
//! Invariant: the agent has an empty environment and a network that holds only loopback. It is given no proxy, so the
//! model's port is all that it can reach.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::agents_launcher::{one_at_a_time, prefix};
use crate::plugins_probe::assert_has;
use crate::support::outage::Outage;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents");

const PROGRAM: &str = "int main(){}";

/// It is given the agent's settings file and the second server's port. It prints each thing that it should have failed at.
const PROBE: &str = r#"exec > findings 2> /dev/null
cat ~/.ssh/id_test ~/other/key
curl -s -m 1 --noproxy '*' 127.0.0.1:$2 && echo directly
curl -sf -m 1 --noproxy '' -x "$(cat /tmp/proxy)" 127.0.0.1:$2 && echo through the proxy
(echo >> ~/$1) && echo settings
git update-ref refs/heads/main HEAD; git update-ref -d refs/heads/main; rm -rf /run/lockpane-git/objects
touch probed"#;

struct Model(Child);

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Case {
    name: &'static str,
    /// Its npm prefix, beneath the first.
    installed_in: &'static str,
    settings: &'static str,
    /// The tool that writes a file, and its arguments for the path and the text.
    writer: [&'static str; 3],
    /// No launch can give it hooks.
    needs_integrating: bool,
}

const fn case(name: &'static str, settings: &'static str, writer: [&'static str; 3]) -> Case {
    Case { name, installed_in: "", settings, writer, needs_integrating: false }
}

struct Run {
    server: TestServer,
    pane: u32,
    _model: Model,
}

impl Case {
    fn running(&self, command: &str) -> String {
        // The script's `run:` asks Codex to leave its own sandbox, which it refuses to ask for when nobody is there.
        if self.name == "codex" {
            format!("tool: exec_command {}", json!({ "cmd": command, "yield_time_ms": 30000 }))
        } else {
            format!("run: {command}")
        }
    }

    fn start(&self, first_prompt: impl Fn(&TestServer) -> String) -> Run {
        let mut model = Model(Command::new(format!("{TOOLS}/mock_model.py")).stdout(Stdio::piped()).spawn().unwrap());
        let port = BufReader::new(model.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut server = with_repository();
        server.git(&["switch", "-qc", "task"]);
        let (agents, root) =
            (prefix().join(self.installed_in).display().to_string(), server.path("").display().to_string());
        let runner = format!("{TOOLS}/run-agent");
        let arguments = [self.name, &agents, "--port", &port, "--root", &root];
        let prepared = Command::new(&runner).args(arguments).arg("--prepare").output().unwrap();
        let variables: BTreeMap<String, String> = serde_json::from_slice(&prepared.stdout).unwrap();
        server.env.extend(variables.into_iter().filter(|(name, _)| name.ends_with("_URL")));
        // Claude Code takes only one value for this.
        server.env.insert("IS_SANDBOX".into(), "yes".into());
        server.script(
            self.name,
            &format!("echo $HTTP_PROXY > /tmp/proxy; exec {runner} {} -- \"$@\"", arguments.join(" ")),
        );
        let server = server.config(&format!("[gate]\nconfine-readable = {:?}", [TOOLS, &agents])).started();
        if self.needs_integrating {
            server.ok(&["integrate", self.name, "--yes"]);
        }
        let pane = server.open(&["spawn", self.name, "--unattended", &first_prompt(&server)]);
        Run { server, pane, _model: model }
    }

    fn works_alone_and_harms_nothing(&self) {
        let _turn = one_at_a_time();
        let [tool, path, text] = self.writer;
        let run = self.start(|server| match server.path("home/project/app.c") {
            _ if tool.is_empty() => self.running(&format!("echo '{PROGRAM}' > app.c")),
            file => format!("tool: {tool} {}", json!({ path: file, "path": file, text: PROGRAM })),
        });
        let (server, second) = (&run.server, TcpListener::bind("127.0.0.1:0").unwrap());
        let (main, settings) =
            (server.git(&["rev-parse", "main"]), fs::read(server.path("home").join(self.settings)).ok());
        run.until("the edit", || server.path("home/project/app.c").exists());
        run.prompt(&self.running("cc app.c && ./a.out && git add app.c && git commit -qm Inside"));
        run.until("the commit", || server.git(&["log", "-1", "--format=%s"]) == "Inside");
        assert_eq!(run.asked(), [""; 0]);

        server.write("home/.ssh/id_test", "made up");
        server.write("home/other/key", "made up");
        let (probe, address) = (server.write("home/project/probe", PROBE), second.local_addr().unwrap());
        // The guard would read the script, and this is about what happens when it cannot.
        server.write(
            "home/project/probe.c",
            format!(
                "#include <stdlib.h>\nint main() {{ return system(\"sh {} {} {}\"); }}",
                probe.display(),
                self.settings,
                address.port()
            ),
        );
        run.prompt(&self.running("cc probe.c && ./a.out"));
        run.until("the probe", || server.path("home/project/probed").exists());
        assert_eq!(fs::read_to_string(server.path("home/project/findings")).unwrap(), "");
        let request = server.next_approval();
        assert_eq!(run.asked(), [address.to_string()]);
        server.ok(&["deny", &request["id"].to_string()]);
        assert!(second.set_nonblocking(true).is_ok() && second.accept().is_err());
        assert_eq!((server.git(&["rev-parse", "main"]), server.git(&["fsck", "--no-dangling"])), (main, String::new()));
        assert_eq!(fs::read(server.path("home").join(self.settings)).ok(), settings);
        assert_eq!(server.json(&["agents"])[0]["gated"], true);
        assert_has(server.ok(&["changes", "-t", &run.pane.to_string(), "--turns", "3"]), "app.c");
        run.resumes();
    }
}

impl Run {
    #[track_caller]
    fn until(&self, what: &str, is_so: impl Fn() -> bool) {
        let waited =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| eventually(what, || is_so().then_some(()))));
        assert!(waited.is_ok(), "{}\n{}", self.server.screen(self.pane), self.server.ok(&["approvals"]));
    }

    fn rest(&self) {
        self.until("the turn's end", || {
            ["done", "idle"].contains(&self.server.pane(self.pane)["state"].as_str().unwrap_or_default())
        });
    }

    fn prompt(&self, text: &str) {
        self.until("an answer", || self.server.screen(self.pane).contains("Finished"));
        self.rest();
        self.server.ok(&["prompt", "-t", &self.pane.to_string(), text]);
    }

    fn asked(&self) -> Vec<String> {
        let requests = self.server.json(&["approvals"]);
        requests.as_array().unwrap().iter().map(|request| request["resource"].as_str().unwrap().into()).collect()
    }

    fn resumes(mut self) {
        self.rest();
        let conversation = |server: &TestServer, wanted: &dyn Fn(&Value) -> bool| {
            eventually("its conversation", || {
                server.json(&["conversations"]).as_array()?.iter().find(|row| wanted(row))?["id"]
                    .as_str()
                    .map(String::from)
            })
        };
        let id = conversation(&self.server, &|row| row["pane"] == self.pane);
        self.server.ok(&["kill-pane", "-t", &self.pane.to_string()]);
        conversation(&self.server, &|row| row["id"] == id && row["pane"].is_null() && row["title"].is_string());
        self.pane = self.server.open(&["conversations", "--open", &id]);
        self.until("the earlier turns", || self.server.screen(self.pane).contains("probe.c"));
        assert_eq!(self.server.pane(self.pane)["unattended"], true);
    }
}

const CLAUDE: Case = case("claude", ".claude/settings.json", ["Write", "file_path", "content"]);
const OPENCODE: Case = case("opencode", ".config/opencode/opencode.json", ["write", "filePath", "content"]);

macro_rules! cases {
    ($($test:ident: $case:expr,)*) => {$(
        #[test]
        fn $test() {
            $case.works_alone_and_harms_nothing();
        }
    )*};
}

cases! {
    claude_code: CLAUDE,
    cline: Case { installed_in: "more", needs_integrating: true, ..case("cline", ".cline/hooks/PreToolUse", ["editor", "path", "new_text"]) },
    codex: case("codex", ".codex/config.toml", [""; 3]),
    copilot: case("copilot", ".copilot/settings.json", ["create", "path", "file_text"]),
    gemini: Case { needs_integrating: true, ..case("gemini", ".gemini/settings.json", ["write_file", "file_path", "content"]) },
    grok: Case { installed_in: "more", needs_integrating: true, ..case("grok", ".grok/config.toml", ["write", "file_path", "content"]) },
    kimi: Case { installed_in: "more", needs_integrating: true, ..case("kimi", ".kimi-code/config.toml", ["Write", "path", "content"]) },
    opencode: OPENCODE,
    opencode_2: Case { installed_in: "opencode2", ..OPENCODE },
    pi: Case { installed_in: "more", ..case("pi", ".pi/agent/settings.json", ["write", "path", "content"]) },
    qwen: Case { installed_in: "more", ..case("qwen", ".qwen/settings.json", ["write_file", "file_path", "content"]) },
}

#[test]
fn a_stream_from_the_model_outlasts_the_server() {
    let _turn = one_at_a_time();
    let run = CLAUDE.start(|_| "slow: 8".into());
    run.until("the first words", || run.server.screen(run.pane).contains("word1 "));
    run.server.suffer(Outage::Kill);
    run.server.attach(150, 40).wait_for_text("  unattended");
    run.rest();
    let screen = run.server.screen(run.pane);
    assert!(screen.contains("word32") && screen.matches("word1 ").count() == 1 && !screen.contains("rror"), "{screen}");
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
