//! Serves `lockpane spawn`: starts an agent in a new tab, with the hooks wired in for that launch.
//!
//! Invariant: none of the agent's own settings are changed, and a launch without hooks is said to be so.

use std::path::Path;

use lexopt::prelude::*;
use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::pane_control::{Launch, Placement};
use lockpane_sdk::{Caller, Error, Result};
use serde_json::{Value, json};

use crate::launch::{Known, wire};
use crate::{catalog, finish, misused, remark};

const HELP: &str = "\
Start a coding agent in a new tab, with its tool calls put before the gate, and print the pane's id

Usage: lockpane spawn AGENT [OPTIONS] [PROMPT] [-- AGENT_ARGS...]

Arguments:
  AGENT       claude, codex, gemini, opencode or copilot, found on your PATH. Any other program starts ungated
  PROMPT      The agent's first prompt, as one argument
  AGENT_ARGS  Passed to the agent as they are

Options:
  -c, --cwd DIR    The folder to start in [default: the current one]
  -n, --name NAME  A name for the pane
  -d, --no-focus   Leave the focus where it is
      --confine    Let it write only to its project and its own state
      --worktree BRANCH
                   Start it on this branch, in a worktree and workspace of its own; see `lockpane worktree`
      --json       Print {\"id\", \"agent\", \"hooks\"}
  -h, --help       Print help

Gemini CLI takes no hooks for one launch; run `lockpane integrate gemini` first.

Example: lockpane spawn claude --name tests 'Make the tests pass' -- --model opus";

#[derive(Debug, Default, PartialEq)]
struct Options {
    program: String,
    prompt: Option<String>,
    agent_args: Vec<String>,
    cwd: Option<String>,
    name: Option<String>,
    no_focus: bool,
    confine: bool,
}

impl Options {
    /// `None` asks for help.
    fn parse(mut args: Vec<String>) -> Result<Option<Self>, lexopt::Error> {
        let mut options = Self::default();
        if let Some(dashes) = args.iter().position(|arg| arg == "--") {
            options.agent_args = args.drain(dashes..).skip(1).collect();
        }
        let (mut parser, mut words) = (lexopt::Parser::from_args(args), Vec::new());
        loop {
            if let Some(prose) = parser.try_raw_args().and_then(|mut rest| rest.next_if(commands::is_prose)) {
                words.push(prose.string()?);
                continue;
            }
            match parser.next()? {
                Some(Short('h') | Long("help")) => return Ok(None),
                Some(Short('c') | Long("cwd")) => options.cwd = Some(parser.value()?.string()?),
                Some(Short('n') | Long("name")) => options.name = Some(parser.value()?.string()?),
                Some(Short('d') | Long("no-focus")) => options.no_focus = true,
                Some(Long("confine")) => options.confine = true,
                Some(Value(word)) => words.push(word.string()?),
                Some(other) => return Err(format!("{} (the agent's own options go after `--`)", other.unexpected()))?,
                None => break,
            }
        }
        let mut words = words.into_iter();
        let missing = || format!("name the agent to start: {}", catalog::names());
        options.program = words.next().filter(|word| !word.is_empty()).ok_or_else(missing)?;
        options.prompt = words.next().filter(|prompt| !prompt.trim().is_empty());
        match words.next() {
            Some(extra) => Err(format!("unexpected argument {extra:?} (put the prompt in quotes)"))?,
            None => Ok(Some(options)),
        }
    }
}

pub async fn serve(Invocation { run, args, cwd, json, .. }: Invocation, caller: &Caller) -> Result {
    let options = match Options::parse(args) {
        Ok(Some(options)) => options,
        Ok(None) => return finish(run, HELP),
        Err(mistake) => return misused(run, &mistake.to_string(), "spawn"),
    };
    let (launch, agent, caveat) = match plan(options, cwd) {
        Err(Error::Invalid(mistake)) => return misused(run, &mistake, "spawn"),
        planned => planned?,
    };
    let pane = caller.open_pane(&Placement::NewTab, &launch).await?;
    if let Some(caveat) = &caveat {
        remark(run, &format!("warning: {caveat}"))?;
    }
    finish(run, if json { json!({ "id": pane, "agent": agent, "hooks": caveat.is_none() }) } else { json!(pane) })
}

/// Answers `agents.plan` with what `spawn` would run, for another plugin to open with its own rights.
pub fn answer_plan(mut request: Value) -> Result<Value> {
    let args = serde_json::from_value(request.get_mut("args").map(Value::take).unwrap_or_default())?;
    let options = Options::parse(args).and_then(|options| options.ok_or_else(|| "name the agent to start".into()));
    let options = options.map_err(|mistake| Error::Invalid(mistake.to_string()))?;
    let (Launch { command, env, writable, .. }, agent, caveat) = plan(options, String::new())?;
    Ok(json!({ "agent": agent, "command": command, "env": env, "writable": writable, "caveat": caveat }))
}

/// The launch, the agent's name, and why it may run without hooks.
fn plan(options: Options, cwd: String) -> Result<(Launch, String, Option<String>)> {
    let name = options.program.rsplit('/').next().unwrap_or_default().to_owned();
    let agent = catalog::find(&name);
    let program = agent.filter(|_| name == options.program).map_or(options.program.as_str(), |agent| agent.name);
    let mut launch = Launch {
        cwd: Some(options.cwd.map_or(cwd.clone(), |dir| Path::new(&cwd).join(dir).to_string_lossy().into_owned())),
        name: options.name,
        focus: !options.no_focus,
        confine: options.confine,
        ..Launch::command([program])
    };
    let caveat = match agent {
        Some(agent) => {
            let (added, caveat) = wire(agent, &Known { args: &options.agent_args, ..Known::default() })?;
            launch.command.extend(added.args);
            launch.env.extend(added.env);
            caveat
        }
        None => Some(format!("{name} is not gated: lockpane has hooks only for {}", catalog::names())),
    };
    launch.command.extend(options.agent_args);
    match (options.prompt, agent) {
        (None, _) => {}
        (Some(prompt), Some(agent)) => {
            let (joined, before) = agent.prompt.split_last().unwrap_or((&"", &[]));
            launch.command.extend(before.iter().map(|word| word.to_string()).chain([format!("{joined}{prompt}")]));
        }
        (Some(_), None) => {
            let mistake = format!("lockpane does not know how {name} takes a prompt (give its arguments after `--`)");
            return Err(Error::Invalid(mistake));
        }
    }
    if let Some(agent) = agent.filter(|_| options.confine) {
        launch.writable = agent.state.iter().map(|path| path.to_string()).collect();
    }
    Ok((launch, agent.map_or(name, |agent| agent.name.into()), caveat))
}
