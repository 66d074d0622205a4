//! What is known of each agent under ACP, and which one to use.

use lockpane_sdk::{Error, Result, process};

use crate::settings;
use crate::text::brief;

pub const CUSTOM: &str = "custom";

#[derive(Debug, PartialEq)]
pub struct Known {
    pub name: &'static str,
    pub title: &'static str,
    command: &'static [&'static str],
    /// lockpane never installs or downloads an agent; it names this.
    install: &'static str,
    pub sign_in: &'static str,
    /// Its `agentInfo.name`, by which it is recognised behind a custom command.
    own_name: &'static str,
    /// The mode in which it asks the most and can still act.
    pub strict_mode: Option<&'static str>,
    /// Its tool calls' titles are made from the call itself, never from the model's description.
    pub has_raw_titles: bool,
    /// It calls the pre-tool hook under ACP too. Its other hooks may run even if that one does not.
    pub calls_tool_hook: bool,
}

pub static KNOWN: [Known; 5] = [
    Known {
        name: "claude",
        title: "Claude Code",
        command: &["claude-agent-acp"],
        install: "npm install -g @agentclientprotocol/claude-agent-acp",
        sign_in: "claude auth login",
        own_name: "@agentclientprotocol/claude-agent-acp",
        strict_mode: Some("default"),
        has_raw_titles: false,
        calls_tool_hook: true,
    },
    Known {
        name: "codex",
        title: "Codex",
        command: &["codex-acp"],
        install: "npm install -g @agentclientprotocol/codex-acp",
        sign_in: "codex login",
        own_name: "@agentclientprotocol/codex-acp",
        strict_mode: Some("read-only"),
        has_raw_titles: false,
        calls_tool_hook: true,
    },
    Known {
        name: "gemini",
        title: "Gemini CLI",
        command: &["gemini", "--acp"],
        install: "npm install -g @google/gemini-cli",
        sign_in: "gemini",
        own_name: "gemini-cli",
        strict_mode: Some("default"),
        has_raw_titles: true,
        calls_tool_hook: false,
    },
    Known {
        name: "opencode",
        title: "opencode",
        command: &["opencode", "acp"],
        install: "npm install -g opencode-ai",
        sign_in: "opencode auth login",
        own_name: "OpenCode",
        // It has no such mode, and is started with settings that make it ask.
        strict_mode: None,
        has_raw_titles: false,
        calls_tool_hook: true,
    },
    Known {
        name: "copilot",
        title: "Copilot CLI",
        command: &["copilot", "--acp"],
        install: "npm install -g @github/copilot",
        sign_in: "copilot login",
        own_name: "Copilot",
        strict_mode: Some("https://agentclientprotocol.com/protocol/session-modes#agent"),
        has_raw_titles: false,
        calls_tool_hook: true,
    },
];

/// For any other agent, the first of these that it offers.
pub const STRICT_MODES: [&str; 5] = ["read-only", "ask", "manual", "approve", "default"];

/// An agent that can be started.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub known: Option<&'static Known>,
    pub command: Vec<String>,
}

impl Agent {
    pub fn name(&self) -> &'static str {
        self.known.map_or(CUSTOM, |known| known.name)
    }

    pub fn title(&self) -> String {
        let program = || brief(self.command[0].rsplit('/').next().unwrap_or_default(), 30);
        self.known.map_or_else(program, |known| known.title.into())
    }

    /// Why it cannot be started, if it cannot.
    pub fn check(&self) -> Result {
        process::check(&self.command, Some(self.name())).map_err(|error| match (error, self.known) {
            (error @ Error::Denied(_), _) => error,
            (_, Some(known)) if self.command == known.command => Error::NotFound(format!(
                "{} needs `{}`, which is not on the session's PATH; install it with `{}`",
                known.title, known.command[0], known.install
            )),
            (error, _) => {
                Error::NotFound(format!("the agent cannot be started: {error}; check `command` under [plugins.acp]"))
            }
        })
    }
}

pub fn calling_itself(own_name: &str) -> Option<&'static Known> {
    KNOWN.iter().find(|known| known.own_name == own_name)
}

fn names() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().map(|known| known.name).chain([CUSTOM])
}

/// An agent's name as lockpane writes it.
pub fn spelling(name: &str) -> Result<String, String> {
    names().find(|known| known.eq_ignore_ascii_case(name.trim())).map(String::from).ok_or_else(|| {
        format!("`{}` is not a known agent; choose from {}", brief(name, 60), names().collect::<Vec<_>>().join(", "))
    })
}

/// Each known agent, and the custom one if there is one.
pub fn all() -> Result<Vec<Agent>> {
    let settings = settings::current()?;
    let each = names().map(|name| {
        let known = KNOWN.iter().find(|known| known.name == name);
        let usual = known.iter().flat_map(|known| known.command).map(|word| word.to_string()).collect();
        let is_overridden = settings.agent.as_deref() == Some(name) && !settings.command.0.is_empty();
        Agent { known, command: if is_overridden { settings.command.0.clone() } else { usual } }
    });
    Ok(each.filter(|agent| !agent.command.is_empty()).collect())
}

/// The one named, else the one in the config, else the first that is installed.
pub fn choose(name: Option<&str>) -> Result<Agent> {
    let (all, settings) = (all()?, settings::current()?);
    if let Some(name) = name.or(settings.agent.as_deref()) {
        let agent = all.into_iter().find(|agent| agent.name() == name);
        let agent =
            agent.ok_or_else(|| Error::Failed("no custom agent is set; see `command` under [plugins.acp]".into()))?;
        return agent.check().map(|()| agent);
    }
    let mut refusals = Vec::new();
    for agent in all {
        match agent.check() {
            Ok(()) => return Ok(agent),
            Err(error @ Error::Denied(_)) => refusals.push(error),
            Err(_) => {}
        }
    }
    if refusals.len() == KNOWN.len() {
        return Err(refusals.remove(0));
    }
    let ways: String = KNOWN.iter().map(|known| format!("\n  {:<12} {}", known.title, known.install)).collect();
    Err(Error::NotFound(format!(
        "no ACP agent was found on the session's PATH. Set `command` under [plugins.acp], or install one:{ways}"
    )))
}
