//! Serves `lockpane spawn`: starts an agent in a new tab, with the hooks wired in for that launch.
//!
//! Invariant: none of the agent's own settings are changed, and a launch without hooks is said to be so.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use lexopt::prelude::*;
use lockpane_catalog::Mode;
use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::pane_control::{Allowances, Launch, Placement};
use lockpane_sdk::status::State;
use lockpane_sdk::{Caller, Capability, Error, PaneId, Result, is_granted, task, workspace};
use serde_json::{Value, json};

use crate::wiring::Hooked;
use crate::{finish, misused, remark};

const HELP: &str = "\
Start a coding agent in a new tab, with its tool calls put before the gate, and print the pane's id

Usage: lockpane spawn AGENT [OPTIONS] [PROMPT] [-- AGENT_ARGS...]

Arguments:
  AGENT       One that `lockpane integrate` lists, found on your PATH. Any other program starts ungated
  PROMPT      The agent's first prompt, as one argument
  AGENT_ARGS  Passed to the agent as they are

Options:
  -c, --cwd DIR    The folder to start in [default: the current one]
  -n, --name NAME  A name for the pane
  -d, --no-focus   Leave the focus where it is
      --confine    Let it write only to its project and its own state, hide your secrets, and ask before it reaches a host
      --unattended Confine it, and answer its own prompts, so that you are asked only about what cannot be undone
      --allow HOST[:PORT], --readable PATH, --publish PORT
                   Let a confined agent reach this host or read this path, or let this machine reach its server
      --worktree BRANCH
                   Start it on this branch, in a worktree and workspace of its own; see `lockpane worktree`
      --json       Print {\"id\", \"agent\", \"hooks\"}
  -h, --help       Print help

An agent that takes no hooks for one launch starts with a warning, and you are offered `lockpane integrate`.

Example: lockpane spawn claude --name tests 'Make the tests pass' -- --model opus";

/// The slowest agent takes 25 s to start on a busy machine.
const TIME_TO_START: Duration = Duration::from_secs(60);
const START_POLL_SPACING: Duration = Duration::from_millis(100);

/// Kimi Code draws its input box before it can start a turn, and gives no sign of when it can.
const TIME_TO_SETTLE: Duration = Duration::from_secs(3);

#[derive(Debug, Default, PartialEq)]
struct Options {
    program: String,
    prompt: Option<String>,
    agent_args: Vec<String>,
    cwd: Option<String>,
    name: Option<String>,
    no_focus: bool,
    mode: Mode,
    allowances: Allowances,
    /// It is to speak the Agent Client Protocol.
    is_acp: bool,
}

impl Options {
    /// `None` asks for help.
    fn parse(mut args: Vec<String>, mode: Mode) -> Result<Option<Self>, lexopt::Error> {
        let mut options = Self { mode, ..Self::default() };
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
                Some(Long("confine")) => options.mode = options.mode.max(Mode::Confined),
                Some(Long("unattended")) => options.mode = Mode::Unattended,
                Some(Long("allow")) => options.allowances.allow.push(parser.value()?.string()?),
                Some(Long("readable")) => options.allowances.readable.push(parser.value()?.string()?),
                Some(Long("publish")) => options.allowances.publish.push(parser.value()?.parse()?),
                Some(Value(word)) => words.push(word.string()?),
                Some(other) => return Err(format!("{} (the agent's own options go after `--`)", other.unexpected()))?,
                None => break,
            }
        }
        if options.mode == Mode::Plain && options.allowances != Allowances::default() {
            return Err("--allow, --readable and --publish are for a confined agent; add --confine".into());
        }
        let mut words = words.into_iter();
        let missing = || format!("name the agent to start: {}", Hooked::names());
        options.program = words.next().filter(|word| !word.is_empty()).ok_or_else(missing)?;
        options.prompt = words.next().filter(|prompt| !prompt.trim().is_empty());
        match words.next() {
            Some(extra) => Err(format!("unexpected argument {extra:?} (put the prompt in quotes)"))?,
            None => Ok(Some(options)),
        }
    }
}

pub async fn serve(Invocation { run, args, cwd, json, .. }: Invocation, caller: &Caller, least: Mode) -> Result {
    let options = match Options::parse(args, least) {
        Ok(Some(options)) => options,
        Ok(None) => return finish(run, HELP),
        Err(mistake) => return misused(run, &mistake.to_string(), "spawn"),
    };
    let Plan { launch, allowances, agent, caveat, unsent } = match plan(options, cwd).await {
        Err(Error::Invalid(mistake)) => return misused(run, &mistake, "spawn"),
        planned => planned?,
    };
    let pane = match &allowances {
        Some(allowances) => caller.open_confined_pane(&Placement::NewTab, &launch, allowances).await?,
        None => caller.open_pane(&Placement::NewTab, &launch).await?,
    };
    if let Some(caveat) = &caveat {
        remark(run, &format!("warning: {caveat}"))?;
    }
    if let Some(prompt) = unsent {
        let context = format!("{agent} has started in pane {pane}, but was not given the prompt");
        prompt_once_ready(pane, &prompt, caller).await.map_err(|error| error.context(&context))?;
    }
    finish(run, if json { json!({ "id": pane, "agent": agent, "hooks": caveat.is_none() }) } else { json!(pane) })
}

async fn prompt_once_ready(pane: PaneId, prompt: &str, caller: &Caller) -> Result {
    let ready = async {
        while workspace::get_pane(pane)?.state != Some(State::Idle) {
            task::sleep(START_POLL_SPACING).await?;
        }
        Result::<()>::Ok(())
    };
    task::within(TIME_TO_START, ready)
        .await?
        .ok_or_else(|| Error::Failed("it never showed its input box".into()))??;
    task::sleep(TIME_TO_SETTLE).await?;
    caller.prompt(pane, prompt).await
}

/// Answers `agents.plan` with what `spawn` would run, for another plugin to open with its own rights.
pub async fn answer_plan(mut request: Value, least: Mode) -> Result<Value> {
    let args = serde_json::from_value(request.get_mut("args").map(Value::take).unwrap_or_default())?;
    let (is_acp, cwd) = (request["acp"] == true, request["cwd"].as_str().unwrap_or_default().to_owned());
    if is_acp && least != Mode::Plain {
        let why =
            "`confine` under `[plugins.agents]` is on, and an agent cannot be confined here; use `lockpane spawn`";
        return Err(Error::Failed(why.into()));
    }
    let options =
        Options::parse(args, least).and_then(|options| options.ok_or_else(|| "name the agent to start".into()));
    let options = options.map_err(|mistake| Error::Invalid(mistake.to_string()))?;
    let Plan { launch, allowances, agent, caveat, unsent } = plan(Options { is_acp, ..options }, cwd).await?;
    if unsent.is_some() {
        let advice = "start it with none, and then use `lockpane prompt`";
        return Err(Error::Invalid(format!("{agent} takes no prompt on its command line; {advice}")));
    }
    let Launch { command, env, writable, .. } = launch;
    Ok(
        json!({ "agent": agent, "command": command, "env": env, "writable": writable, "allowances": allowances, "caveat": caveat }),
    )
}

struct Plan {
    launch: Launch,
    /// Only a confined launch has these.
    allowances: Option<Allowances>,
    agent: String,
    /// Why it may run without hooks.
    caveat: Option<String>,
    /// The agent takes no prompt on its command line, so this must be typed.
    unsent: Option<String>,
}

async fn plan(options: Options, cwd: String) -> Result<Plan> {
    if options.mode == Mode::Unattended {
        crate::sandbox::require_undo().await?;
    }
    let name = options.program.rsplit('/').next().unwrap_or_default().to_owned();
    let hooked = Hooked::find(&name);
    let agent = hooked.map(|it| it.agent).or_else(|| lockpane_catalog::shared::current().named(&name));
    let by_name = agent.filter(|agent| agent.name.eq_ignore_ascii_case(&options.program));
    let mut launch = Launch {
        cwd: Some(options.cwd.map_or(cwd.clone(), |dir| Path::new(&cwd).join(dir).to_string_lossy().into_owned())),
        name: options.name,
        focus: !options.no_focus,
        confine: options.mode != Mode::Plain,
        ..Launch::command([by_name.map_or(options.program.as_str(), |agent| agent.program())])
    };
    let caveat = match hooked {
        Some(hooked) => {
            let mut wired = crate::launch::Launch::new(hooked, &options.agent_args, None)?;
            let acp = hooked.agent.acp.as_ref().filter(|_| options.is_acp);
            match acp.and_then(|acp| acp.asks_always.as_ref()) {
                Some(step) => wired.apply(step, Value::Null)?,
                None => wired.wire()?,
            }
            // Otherwise its wrapper asks.
            if acp.is_none() && (options.program.contains('/') || !is_granted(Capability::Launchers)) {
                wired.doubt_version();
            }
            acp.iter().flat_map(|acp| &acp.asks_with).try_for_each(|settings| wired.add_settings(settings))?;
            wired.suit(options.mode, &plainly(launch.cwd.as_deref().unwrap_or_default()))?;
            launch.command.extend(wired.added.args);
            launch.env.extend(wired.added.env);
            wired.caveat
        }
        None => {
            let also = if options.mode == Mode::Unattended { ", and its own prompts stay on" } else { "" };
            Some(format!("{name} is not gated{also}: lockpane has hooks only for {}", Hooked::names()))
        }
    };
    launch.command.extend(options.agent_args);
    let words = agent.map(|agent| &agent.command.prompt[..]).unwrap_or_default();
    let unsent = match options.prompt {
        Some(prompt) if !words.is_empty() => {
            launch.command.extend(words.iter().map(|word| word.replace("{prompt}", &prompt)));
            None
        }
        Some(_) if hooked.is_none() => {
            let mistake = format!("lockpane does not know how {name} takes a prompt (give its arguments after `--`)");
            return Err(Error::Invalid(mistake));
        }
        prompt => prompt,
    };
    let mut allowances =
        launch.confine.then_some(Allowances { is_unattended: options.mode == Mode::Unattended, ..options.allowances });
    for path in allowances.iter_mut().flat_map(|it| &mut it.readable).filter(|path| !path.starts_with('~')) {
        *path = Path::new(&cwd).join(&*path).to_string_lossy().into_owned();
    }
    if let Some((agent, allowances)) = agent.zip(allowances.as_mut()) {
        launch.writable.extend(agent.writes.clone());
        crate::sandbox::add_needs(agent, allowances, None);
    }
    Ok(Plan { launch, allowances, agent: agent.map_or(name, |agent| agent.name.clone()), caveat, unsent })
}

/// Spells a folder as a program that runs there would, with no `.` or `..`.
fn plainly(folder: &str) -> String {
    let mut path = PathBuf::new();
    for part in Path::new(folder).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    path.to_string_lossy().into_owned()
}
