//! Carries the `agents` plugin's pre-tool hooks over to an agent that runs under ACP.
//!
//! Invariant: none of the agent's own files is changed unless the person says so.

use std::time::Duration;

use lockpane_sdk::{Cause, Error, Result, config, services, task};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::catalog::Agent;
use super::link::Link;

/// Stands for the prompt among the arguments, where a real one could be taken for an option.
const PROMPT_MARK: &str = "<the prompt>";

/// An agent starts without hooks rather than wait longer than this for them.
const TIME_TO_PLAN: Duration = Duration::from_secs(5);

/// What `lockpane spawn` would run.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// Why it will run without hooks.
    pub caveat: Option<String>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
}

/// What to add to an agent's start, and to each of its sessions.
#[derive(Debug, Default)]
pub struct Wiring {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    claude_settings: Option<Value>,
    /// Why it has no hooks.
    pub caveat: Option<String>,
}

pub async fn plan(agent: &str, prompt: Option<&str>) -> Result<Plan> {
    let args: Vec<&str> = [agent].into_iter().chain(prompt.and(Some(PROMPT_MARK))).collect();
    let request = json!({ "args": args });
    let mut plan: Plan = match task::within(TIME_TO_PLAN, services::call("agents.plan", &request)).await? {
        Some(Ok(plan)) => plan,
        Some(Err(Error::NotFound(_))) | None => {
            let who = "the agents plugin, which knows each agent's hooks,";
            return Err(Error::Failed(format!("{who} did not answer; see `lockpane plugin list`")));
        }
        Some(Err(error)) if error.cause() == Some(Cause::NotGranted) => return Err(error),
        Some(Err(error)) => return Err(Error::failed(error)),
    };
    if let Some((word, prompt)) = plan.command.iter_mut().rfind(|word| word.contains(PROMPT_MARK)).zip(prompt) {
        *word = word.replacen(PROMPT_MARK, prompt, 1);
    }
    Ok(plan)
}

impl Wiring {
    pub async fn of(agent: &Agent) -> Self {
        let plan = match agent.known {
            Some(known) if !known.calls_tool_hook => {
                Err(Error::Failed(format!("Under ACP, {} calls no hook before it runs a tool.", known.title)))
            }
            Some(known) => plan(known.name, None).await,
            None => Err(Error::Failed("lockpane has no hooks for a custom agent".into())),
        };
        Self::from_plan(
            agent.name(),
            plan.unwrap_or_else(|why| Plan { caveat: Some(why.to_string()), ..Plan::default() }),
        )
    }

    fn from_plan(agent: &str, Plan { command, env, caveat }: Plan) -> Self {
        let values_of =
            |flag: &'static str| command.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &pair[1]);
        let mut wiring = Self { caveat, ..Self::default() };
        match agent {
            "claude" => wiring.claude_settings = values_of("--settings").find_map(|it| serde_json::from_str(it).ok()),
            "codex" => {
                let overrides = values_of("-c").cloned().collect::<Vec<_>>().join("\n");
                let config = config::parse_toml::<Value>("", &overrides).ok().filter(|_| !overrides.is_empty());
                wiring.env.extend(config.map(|config| ("CODEX_CONFIG".into(), config.to_string())));
            }
            "opencode" => {
                let name = "OPENCODE_CONFIG_CONTENT";
                let given = env.iter().find(|(key, _)| key == name).and_then(|(_, it)| serde_json::from_str(it).ok());
                let mut config: Map<String, Value> = given.unwrap_or_default();
                config.insert("permission".into(), json!({ "bash": "ask", "edit": "ask", "webfetch": "ask" }));
                wiring.env.push((name.into(), Value::Object(config).to_string()));
            }
            _ => (wiring.args, wiring.env) = (command.iter().skip(1).cloned().collect(), env),
        }
        wiring
    }
}

/// The `_meta` of a request that opens a session.
pub fn session_meta(link: &Link, is_isolated: bool) -> Option<Map<String, Value>> {
    let options = match (link.name(), &link.wiring.claude_settings) {
        ("claude", _) if is_isolated => json!({ "tools": [], "strictMcpConfig": true, "persistSession": false }),
        (_, Some(settings)) => json!({ "settings": settings }),
        _ => return None,
    };
    Some(Map::from_iter([("claudeCode".to_owned(), json!({ "options": options }))]))
}

/// Those of our hooks that Codex will not run until the person trusts them.
pub async fn untrusted(link: &Link, cwd: &str) -> Result<Vec<Value>> {
    if link.agent.name() != "codex" {
        return Ok(Vec::new());
    }
    let listed = link.request("_codex/hooks/list", json!({ "cwd": cwd })).await?;
    let hooks = listed["hooks"].as_array().into_iter().flatten().filter(|hook| hook["trustStatus"] != "trusted");
    Ok(hooks.map(|hook| json!({ "key": hook["key"], "currentHash": hook["currentHash"] })).collect())
}

/// Codex writes their hashes to its `config.toml`.
pub async fn trust(link: &Link, cwd: &str, hooks: Vec<Value>) -> Result {
    link.request("_codex/hooks/trust", json!({ "cwd": cwd, "hooks": hooks })).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wiring(agent: &str, command: &[&str]) -> Wiring {
        Wiring::from_plan(agent, Plan { command: command.iter().map(|it| it.to_string()).collect(), ..Plan::default() })
    }

    #[test]
    fn each_adapter_gets_the_hooks_in_the_way_that_it_takes_them() {
        let claude = wiring("claude", &["claude", "--settings", r#"{"hooks":{}}"#]);
        assert_eq!((claude.claude_settings, claude.args.len()), (Some(json!({ "hooks": {} })), 0));
        let codex = wiring("codex", &["codex", "--no-daemon", "-c", "hooks.A=[{x=1}]", "-c", "hooks.B=[]"]);
        assert_eq!(codex.env, [("CODEX_CONFIG".to_owned(), r#"{"hooks":{"A":[{"x":1}],"B":[]}}"#.to_owned())]);
        assert_eq!(wiring("copilot", &["copilot", "--plugin-dir", "/d"]).args, ["--plugin-dir", "/d"]);
        assert!(wiring("opencode", &[]).env[0].1.contains(r#""bash":"ask""#), "it asks even with no hooks");
    }
}
