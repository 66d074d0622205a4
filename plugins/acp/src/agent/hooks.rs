//! Carries the `agents` plugin's pre-tool hooks over to an agent that runs under ACP.
//!
//! Invariant: none of the agent's own files is changed unless the person says so.

use std::time::Duration;

use lockpane_catalog::{Route, shared};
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
    let mut plan = ask(json!({ "args": args })).await?;
    if let Some((word, prompt)) = plan.command.iter_mut().rfind(|word| word.contains(PROMPT_MARK)).zip(prompt) {
        let acp = shared::current().named(agent).and_then(|agent| agent.acp.as_ref());
        *word = word.replacen(PROMPT_MARK, &crate::context::for_agent(prompt, acp), 1);
    }
    Ok(plan)
}

async fn ask(request: Value) -> Result<Plan> {
    match task::within(TIME_TO_PLAN, services::call("agents.plan", &request)).await? {
        Some(Ok(plan)) => Ok(plan),
        Some(Err(Error::NotFound(_))) | None => {
            let who = "the agents plugin, which knows each agent's hooks,";
            Err(Error::Failed(format!("{who} did not answer; see `lockpane plugin list`")))
        }
        Some(Err(error)) if error.cause() == Some(Cause::NotGranted) => Err(error),
        Some(Err(error)) => Err(Error::failed(error)),
    }
}

impl Wiring {
    pub async fn of(agent: &Agent) -> Result<Self> {
        let Some(known) = agent.known else {
            return Ok(Self { caveat: Some("lockpane has no hooks for a custom agent".into()), ..Self::default() });
        };
        let plan = ask(json!({ "args": [known.name], "acp": true })).await.or_else(|why| {
            // Without its hooks, it must at least ask.
            if known.acp.asks_always.is_some() {
                return Err(why);
            }
            let variable = shared::current()
                .named(known.name)
                .and_then(|it| it.launch.iter().find_map(|step| step.variable.clone()));
            let env = variable.zip(known.acp.asks_with.clone()).into_iter().collect();
            Ok(Plan { caveat: Some(why.to_string()), env, command: Vec::new() })
        })?;
        Ok(Self::from_plan(known.acp.hooks, plan))
    }

    fn from_plan(route: Route, Plan { command, env, caveat }: Plan) -> Self {
        let values_of =
            |flag: &'static str| command.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &pair[1]);
        let mut wiring = Self { caveat, ..Self::default() };
        match route {
            Route::ClaudeAdapter => {
                wiring.claude_settings = values_of("--settings").find_map(|it| serde_json::from_str(it).ok())
            }
            Route::CodexAdapter => {
                let overrides = values_of("-c").cloned().collect::<Vec<_>>().join("\n");
                let config = config::parse_toml::<Value>("", &overrides).ok().filter(|_| !overrides.is_empty());
                wiring.env.extend(config.map(|config| ("CODEX_CONFIG".into(), config.to_string())));
            }
            Route::Variables => wiring.env = env,
            Route::Launch => (wiring.args, wiring.env) = (command.iter().skip(1).cloned().collect(), env),
        }
        wiring
    }
}

/// The `_meta` of a request that opens a session.
pub fn session_meta(link: &Link, is_isolated: bool) -> Option<Map<String, Value>> {
    let options = match (link.known().map(|known| known.acp.hooks), &link.wiring.claude_settings) {
        (Some(Route::ClaudeAdapter), _) if is_isolated => {
            json!({ "tools": [], "strictMcpConfig": true, "persistSession": false })
        }
        (_, Some(settings)) => json!({ "settings": settings }),
        _ => return None,
    };
    Some(Map::from_iter([("claudeCode".to_owned(), json!({ "options": options }))]))
}

/// Those of our hooks that Codex will not run until the person trusts them.
pub async fn untrusted(link: &Link, cwd: &str) -> Result<Vec<Value>> {
    if link.agent.known.is_none_or(|known| known.acp.hooks != Route::CodexAdapter) {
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

    fn wiring(route: Route, command: &[&str]) -> Wiring {
        Wiring::from_plan(route, Plan { command: command.iter().map(|it| it.to_string()).collect(), ..Plan::default() })
    }

    #[test]
    fn each_adapter_gets_the_hooks_in_the_way_that_it_takes_them() {
        let claude = wiring(Route::ClaudeAdapter, &["claude", "--settings", r#"{"hooks":{}}"#]);
        assert_eq!((claude.claude_settings, claude.args.len()), (Some(json!({ "hooks": {} })), 0));
        let codex = wiring(Route::CodexAdapter, &["codex", "--no-daemon", "-c", "hooks.A=[{x=1}]", "-c", "hooks.B=[]"]);
        assert_eq!(codex.env, [("CODEX_CONFIG".to_owned(), r#"{"hooks":{"A":[{"x":1}],"B":[]}}"#.to_owned())]);
        assert_eq!(wiring(Route::Launch, &["copilot", "--plugin-dir", "/d"]).args, ["--plugin-dir", "/d"]);
    }
}
