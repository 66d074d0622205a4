//! Puts the real agents on a test session's `PATH`, each offline against the scripted model in `tests/agents`.
//!
//! Invariant: an agent gets an empty environment, a home of its own and a network that holds only loopback.

use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};

use crate::support::TestServer;

const INSTALL: &str = "npm install --prefix \"$LOCKPANE_TEST_AGENTS\" @anthropic-ai/claude-code@2.1.358 \
    @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @github/copilot@1.0.102";

/// Hold it through any test that runs real agents. Each takes a core and hundreds of megabytes to start.
pub fn one_at_a_time() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock()
}

pub struct RealAgent<'a> {
    server: &'a TestServer,
    name: &'a str,
}

impl<'a> RealAgent<'a> {
    /// From now on, running `name` in the session starts the real agent. It passes its arguments on.
    pub fn install(server: &'a TestServer, name: &'a str) -> Self {
        Self::install_with(server, name, &[])
    }

    /// `arguments` go before those that it is run with.
    pub fn install_with(server: &'a TestServer, name: &'a str, arguments: &[&str]) -> Self {
        let prefix = std::env::var("LOCKPANE_TEST_AGENTS").unwrap_or_default();
        assert!(
            !prefix.is_empty() && Path::new(&prefix).join("node_modules/.bin").join(name).exists(),
            "{name} is not installed. Set LOCKPANE_TEST_AGENTS to a folder, and with Node 22 or newer run:\n{INSTALL}"
        );
        let agent = Self { server, name };
        std::fs::create_dir_all(agent.project()).unwrap();
        let (prefix, root) = (Path::new(&prefix).canonicalize().unwrap(), agent.path(""));
        let offline = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/offline");
        let command = [&[offline, name, prefix.to_str().unwrap(), root.to_str().unwrap()], arguments].concat();
        server.script(name, &format!("exec {} \"$@\"", shell_words::join(command)));
        agent
    }

    /// Writes a file under the agent's home. One that is there before it starts replaces the launcher's own.
    pub fn write_home(&self, file: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        self.server.write(&format!("agents/{}/home/{file}", self.name), contents)
    }

    /// The folder that it works in.
    pub fn project(&self) -> PathBuf {
        self.path("home/project")
    }

    /// Every request that the model has had, bodies included, as lines of JSON.
    pub fn model_log(&self) -> String {
        std::fs::read_to_string(self.path("mock.jsonl")).unwrap_or_default()
    }

    fn path(&self, inside: &str) -> PathBuf {
        self.server.path(&format!("agents/{}/{inside}", self.name))
    }
}
