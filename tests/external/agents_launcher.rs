//! Puts the real agents on a test session's `PATH`, each offline against the scripted model in `tests/agents`.
//!
//! Invariant: an agent gets an empty environment, a home of its own and a network that holds only loopback.

use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};

use crate::support::TestServer;

/// The folder in which npm installed the agents.
pub fn prefix() -> PathBuf {
    let prefix = std::env::var("LOCKPANE_TEST_AGENTS").ok().and_then(|prefix| Path::new(&prefix).canonicalize().ok());
    let installed = prefix.filter(|prefix| prefix.join("node_modules/.bin").exists());
    installed.expect("the agents are not installed; run `eval \"$(.ci/tools)\"`")
}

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
        let (agent, launcher) = Self::launcher(server, name);
        server.script(name, &format!("exec {launcher} {} \"$@\"", shell_words::join(arguments)));
        agent
    }

    /// From now on, the script that starts it stays above it, so that what is typed again after a reboot is offline too.
    pub fn stay_offline_through_reboots(&self) {
        let script = std::fs::read_to_string(self.server.path("bin").join(self.name)).unwrap();
        self.server.script(self.name, script.lines().last().unwrap().trim_start_matches("exec "));
    }

    /// From now on, `opencode` is version 2, which has a folder of its own because its program has the same name.
    pub fn upgrade_opencode(&self) {
        let launcher = Self::command(self.name, &prefix().join("opencode2"), &self.path(""));
        self.server.script(self.name, &format!("exec {launcher} \"$@\""));
    }

    /// From now on, the command by which lockpane starts `name` over ACP starts the real one.
    pub fn install_for_acp(server: &'a TestServer, name: &'a str) -> Self {
        let (agent, launcher) = Self::launcher(server, name);
        // The launcher gives the flag that selects ACP itself.
        let (program, skip) = match name {
            "claude" => ("claude-agent-acp", ""),
            "codex" => ("codex-acp", ""),
            "grok" => (name, "shift 2; "),
            _ => (name, "shift; "),
        };
        // The launcher's PID namespace hides the ancestry by which a hook knows that it is in a session.
        server.script(program, &format!("{skip}OFFLINE_ACP=1 LOCKPANE_PANE=0 exec {launcher} \"$@\""));
        agent
    }

    fn launcher(server: &'a TestServer, name: &'a str) -> (Self, String) {
        let agent = Self { server, name };
        std::fs::create_dir_all(agent.project()).unwrap();
        let folder =
            [prefix(), prefix().join("more")].into_iter().find(|it| it.join("node_modules/.bin").join(name).exists());
        let command = Self::command(name, &folder.expect("it is installed"), &agent.path(""));
        (agent, command)
    }

    fn command(name: &str, prefix: &Path, root: &Path) -> String {
        let offline = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/offline");
        shell_words::join([offline, name, prefix.to_str().unwrap(), root.to_str().unwrap()])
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
