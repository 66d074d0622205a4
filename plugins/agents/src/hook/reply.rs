//! Ends a hook's run in the way that its agent understands.

use lockpane_catalog::Dialect;
use lockpane_sdk::Result;
use lockpane_sdk::commands::{self, RunId};
use serde_json::json;

use crate::wiring::Hooked;

/// The status on which an agent blocks the call and gives standard error to its model.
const BLOCK: u8 = 2;

/// No objection and no answer: the agent carries on as if there were no hook.
pub fn nothing(run: RunId) -> Result {
    commands::exit(run, 0)
}

pub fn block(run: RunId, agent: Hooked, why: &str) -> Result {
    if agent.hooks.dialect == Dialect::Copilot {
        // It blocks on a status too, but drops the reason.
        commands::println(run, json!({ "permissionDecision": "deny", "permissionDecisionReason": why }))?;
        return commands::exit(run, 0);
    }
    commands::write_stderr(run, format!("{why}\n").as_bytes())?;
    commands::exit(run, BLOCK)
}

/// The command of a prompt's hook hides its status, so that a prompt still goes through when the server is away.
pub fn block_prompt(run: RunId, why: &str) -> Result {
    commands::println(run, json!({ "decision": "deny", "reason": why }))?;
    commands::exit(run, 0)
}

/// Answers the agent's own permission prompt: yes, or no with a reason.
pub fn answer(run: RunId, agent: Hooked, answer: Result<(), &str>) -> Result {
    let decision = match answer {
        Ok(()) => json!({ "behavior": "allow" }),
        Err(why) => json!({ "behavior": "deny", "message": why }),
    };
    let reply = match agent.hooks.dialect {
        Dialect::Claude => {
            json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } })
        }
        _ => decision,
    };
    commands::println(run, reply)?;
    commands::exit(run, 0)
}
