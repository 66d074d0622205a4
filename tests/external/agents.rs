//! The five real agents, driven through the real client against the scripted model.

use std::time::{Duration, Instant};

use crate::agents_launcher::{RealAgent, one_at_a_time};
use crate::support::{TestClient, TestServer, eventually};

/// As a terminal with the kitty keyboard protocol sends it.
const SHIFT_ENTER: &str = "\x1b[13;2u";

/// Long enough that a second Enter cannot be on its way when the first brings up a dialog.
const PRESS_AGAIN_AFTER: Duration = Duration::from_secs(3);

struct Drive<'a> {
    name: &'a str,
    server: &'a TestServer,
    client: TestClient,
    agent: RealAgent<'a>,
}

impl<'a> Drive<'a> {
    /// Types the agent's name at the shell in pane 1, and waits until it is ready.
    fn start(server: &'a TestServer, name: &'a str, welcome: &str) -> Self {
        // With no hooks, all that is known of its state comes from what it draws and declares.
        server.ok(&["plugin", "revoke", "agents", "launchers"]);
        let drive = Self { name, server, agent: RealAgent::install(server, name), client: server.attach(130, 36) };
        drive.client.wait_for_text("test$");
        drive.client.type_line(name);
        drive.client.wait_for_text(welcome);
        drive.sidebar_shows("idle");
        drive
    }

    #[track_caller]
    fn sidebar_shows(&self, state: &str) {
        let is_entry = |row: &str| {
            let sidebar = row.split('│').next().unwrap_or("");
            sidebar.split_whitespace().collect::<Vec<_>>().ends_with(&[self.name, state])
        };
        self.client.wait_for(&format!("{} {state} in the sidebar", self.name), |screen| screen.lines().any(is_entry));
    }

    #[track_caller]
    fn submit(&self, script: &str) {
        let requests = || self.agent.model_log().matches("\"event\": \"request\"").count();
        let before = requests();
        self.paste(script);
        self.press_enter_until("the model to be asked", || requests() > before);
    }

    /// Pasted, because most agents take an Enter straight after fast typing as a new line.
    #[track_caller]
    fn paste(&self, text: &str) {
        self.client.send(format!("\x1b[200~{text}\x1b[201~"));
        self.client.wait_for_text(text);
    }

    /// Gemini does the same for a moment after a paste, and draws nothing when that moment ends.
    #[track_caller]
    fn press_enter_until(&self, what: &str, is_done: impl Fn() -> bool) {
        self.client.send("\r");
        let mut pressed = Instant::now();
        eventually(what, || {
            let is_done = is_done();
            if !is_done && self.name == "gemini" && pressed.elapsed() > PRESS_AGAIN_AFTER {
                self.client.send("\r");
                pressed = Instant::now();
            }
            is_done.then_some(())
        });
    }

    /// Idle, working, needs-approval and done, with the sidebar and `wait` following.
    fn goes_through_a_turn(&self, source: &str) {
        let Self { server, client, .. } = self;
        let blocked = server.spawn(&["wait", "-t", "1", "--until", "blocked", "--timeout", "120"]);
        self.submit("slow: 3");
        self.sidebar_shows("working");
        client.wait_for_text("word12");
        self.sidebar_shows("done");

        // The command runs until the test lets it end, so that the turn finishes out of sight.
        self.submit("run: touch ran; until rm go; do sleep 1; done");
        let blocked = blocked.finish();
        assert_eq!(blocked.status, 0, "{blocked:?}\n{}", client.text());
        self.sidebar_shows("needs-approval");
        let listed = eventually("a summary", || {
            Some(server.json(&["agents"])[0].clone()).filter(|row| row["summary"].is_string())
        });
        assert_eq!([&listed["agent"], &listed["state"], &listed["source"]], [self.name, "needs-approval", source]);
        assert!(listed["summary"].as_str().unwrap().contains("touch ran"), "{listed}");
        eventually("the screen's own report", || {
            server.ok(&["explain", "-t", "1"]).contains("rule `permission`").then_some(())
        });
        self.client_draws_the_pane();
        self.follows_the_grants_of_detect();
        assert!(!self.agent.project().join("ran").exists());

        client.send("\r");
        self.sidebar_shows("working");
        eventually("the approved command to run", || self.agent.project().join("ran").exists().then_some(()));
        client.prefix("c");
        client.wait_for_text("test$");
        self.agent.write_home("project/go", "");
        server.wait(1, &["--until", "done"]);
        self.sidebar_shows("done");
        client.prefix("p");
        client.wait_for_text("Finished.");
        self.sidebar_shows("idle");
        self.client_draws_the_pane();
    }

    #[track_caller]
    fn client_draws_the_pane(&self) {
        eventually("every row of the pane on the client's screen", || {
            let (pane, screen) = (self.server.screen(1), self.client.text());
            let mut drawn = screen.lines();
            pane.lines().all(|row| drawn.any(|line| line.contains(row))).then_some(())
        });
    }

    fn takes_shift_enter_as_a_new_line(&self) {
        self.paste("first-line");
        self.client.send(SHIFT_ENTER);
        self.paste("say: second-line");
        let both = r"first-line\nsay: second-line";
        self.press_enter_until("both lines in one prompt", || self.agent.model_log().contains(both));
    }

    fn follows_the_grants_of_detect(&self) {
        let capabilities = ["status", "events", "pane-read", "workspace"];
        for capability in capabilities {
            self.server.ok(&["plugin", "revoke", "detect", capability]);
            assert!(self.server.pane(1)["state"].is_null(), "a state outlived the `{capability}` grant");
        }
        self.client.wait_for_text("None running");
        for capability in capabilities {
            self.server.ok(&["plugin", "grant", "detect", capability]);
        }
        self.sidebar_shows("needs-approval");
    }
}

fn drive(name: &str, welcome: &str, source: &str) {
    let _turn = one_at_a_time();
    let server = TestServer::start();
    let drive = Drive::start(&server, name, welcome);
    drive.goes_through_a_turn(source);
    drive.takes_shift_enter_as_a_new_line();
}

#[test]
fn claude_code_is_followed_through_a_turn() {
    drive("claude", "manual mode", "declared");
}

#[test]
fn codex_is_followed_through_a_turn() {
    drive("codex", "mock default", "declared");
}

#[test]
fn gemini_is_followed_through_a_turn() {
    drive("gemini", "Type your message", "screen");
}

#[test]
fn opencode_is_followed_through_a_turn() {
    drive("opencode", "Ask anything", "screen");
}

#[test]
fn copilot_is_followed_through_a_turn() {
    drive("copilot", "Interactive", "screen");
}
