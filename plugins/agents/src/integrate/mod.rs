//! Serves `lockpane integrate`: installs the hooks in an agent's own settings, for launches typed by hand.
//!
//! Invariant: a change is shown first, and is made only when the gate has the person's word for it. `--yes` from
//! inside a pane is not that, or an agent could unhook itself.

mod edit;
mod plan;

use lexopt::prelude::*;
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::{Caller, Capability, Error, Result, is_granted};
use serde_json::json;

use crate::catalog::{self, AGENTS, Agent};
use crate::{finish, misused, remark};
pub use plan::has_hooks;
use plan::{Change, plan};

const HELP: &str = "\
Install the hooks in an agent's own settings, so that it is gated when you start it by hand

Usage: lockpane integrate [AGENT] [--undo] [--yes]

Arguments:
  AGENT  claude, codex, gemini, opencode or copilot. Without one, list each one's status

Options:
      --undo  Take the hooks out again
  -y, --yes   Do not ask. Inside a pane the change still waits for your approval
      --json  Print JSON
  -h, --help  Print help

The change is shown before it is made. Outside lockpane the hooks do nothing.";

#[derive(Default)]
struct Options {
    agent: Option<&'static Agent>,
    undo: bool,
    yes: bool,
}

impl Options {
    /// `None` asks for help.
    fn parse(args: Vec<String>) -> Result<Option<Self>, lexopt::Error> {
        let (mut parser, mut options) = (lexopt::Parser::from_args(args), Self::default());
        while let Some(arg) = parser.next()? {
            match arg {
                Short('h') | Long("help") => return Ok(None),
                Short('y') | Long("yes") => options.yes = true,
                Long("undo") => options.undo = true,
                Value(name) if options.agent.is_none() => {
                    let unknown = || format!("there are no hooks for {name:?}, only for {}", catalog::names());
                    options.agent = Some(catalog::find(&name.to_string_lossy()).ok_or_else(unknown)?);
                }
                other => return Err(other.unexpected()),
            }
        }
        if options.agent.is_none() && (options.undo || options.yes) {
            Err(format!("name the agent: {}", catalog::names()))?;
        }
        Ok(Some(options))
    }
}

struct Proposal {
    run: RunId,
    json: bool,
    agent: &'static Agent,
    undo: bool,
    changes: Vec<Change>,
}

pub async fn serve(Invocation { run, args, json, interactive, .. }: Invocation, caller: &Caller) -> Result {
    let (agent, undo, yes) = match Options::parse(args) {
        Ok(Some(Options { agent: Some(agent), undo, yes })) => (agent, undo, yes),
        Ok(Some(_)) => return list(run, json),
        Ok(None) => return finish(run, HELP),
        Err(mistake) => return misused(run, &mistake.to_string(), "integrate"),
    };
    let changes = plan(agent, undo).map_err(|error| match error {
        Error::Failed(why) => Error::Failed(format!("{why}. Nothing was changed; mend the file and run this again")),
        other => other,
    })?;
    let proposal = Proposal { run, json, agent, undo, changes };
    if proposal.changes.is_empty() {
        return proposal.report();
    }
    if !json {
        commands::println(run, proposal.diff())?;
    }
    if !yes && !interactive {
        return misused(run, "nothing was changed, since there is no terminal to ask at; add --yes", "integrate");
    }
    if !caller.is_person() {
        remark(run, "This came from inside a pane, so it waits for your approval in lockpane's queue.")?;
    } else if !yes && !is_confirmed(run).await? {
        return remark(run, "Nothing was changed.").and_then(|()| commands::exit(run, 1));
    }
    let (title, paths) = (agent.title, proposal.paths().join(" and "));
    let what = match undo {
        true => format!("remove lockpane's hooks from {paths}, so that {title} is no longer gated"),
        false => format!("install lockpane's hooks for {title} in {paths}"),
    };
    commands::require_person(run, &what).await?;
    plan::apply(&proposal.changes, undo)?;
    proposal.report()
}

async fn is_confirmed(run: RunId) -> Result<bool> {
    commands::write_stderr(run, b"Make this change? [y/N] ")?;
    let line = commands::read_stdin(run)?.next().await?.unwrap_or_default();
    Ok(matches!(line.trim_ascii().to_ascii_lowercase().as_slice(), b"y" | b"yes"))
}

impl Proposal {
    fn paths(&self) -> Vec<&str> {
        self.changes.iter().map(|change| change.path).collect()
    }

    fn diff(&self) -> String {
        self.changes.iter().map(Change::diff).collect()
    }

    fn report(&self) -> Result {
        let Agent { name, title, next_step, .. } = self.agent;
        if let Some(path) = plan::silenced_in(self.agent).filter(|_| !self.undo) {
            remark(self.run, &format!("warning: {title} runs no hooks while {path} sets `disableAllHooks`"))?;
        }
        if self.json {
            let status = status(self.agent).0;
            return finish(
                self.run,
                json!({ "agent": name, "status": status, "changed": self.paths(), "diff": self.diff() }),
            );
        }
        let news = match (self.undo, self.changes.is_empty()) {
            (true, true) => format!("The hooks are not installed for {title}; nothing was changed."),
            (true, false) => format!("Removed the hooks from {title}."),
            (false, true) => format!("The hooks are already installed for {title}; nothing was changed."),
            (false, false) => format!(
                "Installed the hooks for {title}, from its next start. To remove them: lockpane integrate {name} --undo{}",
                next_step.map(|step| format!("\n{step}")).unwrap_or_default()
            ),
        };
        finish(self.run, news)
    }
}

/// A word, and what it means for this agent.
pub fn status(agent: &Agent) -> (&'static str, String) {
    let run_it = format!("run `lockpane integrate {}`", agent.name);
    match (plan(agent, false), plan::silenced_in(agent)) {
        (Err(error), _) => ("unreadable", error.to_string()),
        (Ok(changes), None) if changes.is_empty() => {
            ("installed", "in its usual settings; `lockpane agents` shows whether it is gated".into())
        }
        (Ok(changes), Some(path)) if changes.is_empty() => ("silenced", format!("{path} sets `disableAllHooks`")),
        _ if has_hooks(agent) => ("outdated", run_it),
        _ if matches!(agent.wiring, catalog::Wiring::Impossible) => ("not-installed", format!("never gated; {run_it}")),
        _ if is_granted(Capability::Launchers) => {
            ("not-installed", "added when it is started by name in a pane".into())
        }
        _ => ("not-installed", "gated only when started by `lockpane spawn`".into()),
    }
}

fn list(run: RunId, json: bool) -> Result {
    let rows = AGENTS.iter().map(|agent| (agent, status(agent)));
    if json {
        let row = |(agent, (status, detail)): (&Agent, _)| {
            let files: Vec<&str> = agent.files.iter().map(|(path, _)| *path).collect();
            json!({ "agent": agent.name, "status": status, "detail": detail, "files": files })
        };
        return finish(run, json!(rows.map(row).collect::<Vec<_>>()));
    }
    let lines = rows.map(|(agent, (status, detail))| format!("\n{:10}{status:15}{detail}", agent.name));
    finish(run, format!("{:10}{:15}DETAIL{}", "AGENT", "HOOKS", lines.collect::<String>()))
}
