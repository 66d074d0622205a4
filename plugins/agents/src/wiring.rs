//! The hook commands, and the settings that make an agent run them.
//!
//! Invariant: a command holds nothing of this machine or session. Codex asks for trust again whenever one changes.

use serde_json::{Map, Value, json};

use crate::catalog::{Agent, Dialect, Moment};

/// The agents run the tool when a hook times out, so theirs must outlast `lockpane hook`'s own 330 s.
const AGENT_TIMEOUT_SECONDS: u32 = 360;

/// A hook that only reports must not hold the agent up when the server is stuck.
const REPORT_TIMEOUT_SECONDS: u32 = 10;

const FIND_BINARY: &str = r#"lp="$LOCKPANE_BIN"; [ -x "$lp" ] || lp=lockpane"#;

/// A line for any shell: some agents use the person's own, which may be fish.
pub fn command(agent: &Agent, moment: Moment) -> String {
    let arguments = format!("{} {}", agent.name, moment.word());
    let script = match moment {
        // Status 2 is the only failure on which every agent blocks.
        Moment::Call => {
            format!(
                r#"command -v "$lp" >/dev/null || [ "$LOCKPANE_PANE" ] || exit 0; "$lp" hook {arguments} || exit 2"#
            )
        }
        Moment::Permission => format!(r#""$lp" hook {arguments} 2>/dev/null; exit 0"#),
        _ => format!(r#""$lp" hook --timeout {REPORT_TIMEOUT_SECONDS} {arguments} 2>/dev/null; exit 0"#),
    };
    format!("/bin/sh -c '{FIND_BINARY}; {script}'")
}

/// Whether this version of lockpane, or another, wrote the command.
pub fn is_ours(command: &str) -> bool {
    command.starts_with("/bin/sh -c 'lp=\"$LOCKPANE_BIN\";")
}

/// One item of the list that the agent keeps for an event.
pub fn entry(agent: &Agent, moment: Moment) -> Value {
    let (command, seconds) = (command(agent, moment), AGENT_TIMEOUT_SECONDS);
    match agent.dialect {
        Dialect::Copilot => json!({ "type": "command", "bash": command, "timeoutSec": seconds }),
        Dialect::Gemini => {
            json!({ "hooks": [{ "type": "command", "name": "lockpane", "command": command, "timeout": seconds * 1000 }] })
        }
        Dialect::Claude | Dialect::Script => {
            json!({ "hooks": [{ "type": "command", "command": command, "timeout": seconds }] })
        }
    }
}

/// A settings file that holds only our hooks.
pub fn settings(agent: &Agent) -> Value {
    let hooks: Map<String, Value> =
        agent.events.iter().map(|&(event, moment)| (event.to_owned(), json!([entry(agent, moment)]))).collect();
    match agent.dialect {
        Dialect::Copilot => json!({ "version": 1, "hooks": hooks }),
        _ => json!({ "hooks": hooks }),
    }
}

/// The same hooks as `KEY=VALUE` overrides of a TOML config.
pub fn overrides(agent: &Agent) -> impl Iterator<Item = String> {
    agent.events.iter().map(|&(event, moment)| {
        // For ASCII, a JSON string is a TOML string.
        let command = json!(command(agent, moment));
        format!(r#"hooks.{event}=[{{hooks=[{{type="command",command={command},timeout={AGENT_TIMEOUT_SECONDS}}}]}}]"#)
    })
}
