//! Serves `lockpane integrate`: installs the hooks in an agent's own settings, for launches typed by hand.
//!
//! Invariant: a change is shown first, and is made only when the gate has the person's word for it. `--yes` from
//! inside a pane is not that, or an agent could unhook itself.

mod edit_json;
mod edit_toml;
mod plan;

use lexopt::prelude::*;
use lockpane_catalog::shared::Files;
use lockpane_sdk::commands::{self, Invocation, RunId};
use lockpane_sdk::{Caller, Capability, Error, Result, is_granted};
use serde_json::json;

use crate::offer::Offers;
use crate::wiring::Hooked;
use crate::{finish, misused, remark};
use plan::Change;
pub use plan::{Places, Standing};

const HELP: &str = "\
Install the hooks in an agent's own settings, so that it is gated when you start it by hand

Usage: lockpane integrate [AGENT] [--undo] [--yes]

Arguments:
  AGENT  Without one, list each agent and its status

Options:
      --undo  Take the hooks out again
  -y, --yes   Do not ask. From a script in a pane, the change still waits for your approval
      --json  Print JSON
  -h, --help  Print help

The change is shown before it is made. Outside lockpane the hooks do nothing.";

#[derive(Default)]
struct Options {
    agent: Option<Hooked>,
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
                    let unknown = || {
                        let mistakes: String = Files::here(None).adopt().iter().map(|it| format!("; {it}")).collect();
                        format!("there are no hooks for {name:?}, only for {}{mistakes}", Hooked::names())
                    };
                    options.agent = Some(Hooked::find(&name.to_string_lossy()).ok_or_else(unknown)?);
                }
                other => return Err(other.unexpected()),
            }
        }
        if options.agent.is_none() && (options.undo || options.yes) {
            Err(format!("name the agent: {}", Hooked::names()))?;
        }
        Ok(Some(options))
    }
}

struct Proposal {
    run: RunId,
    json: bool,
    places: Places,
    undo: bool,
    changes: Vec<Change>,
}

pub async fn serve(
    Invocation { run, args, json, interactive, .. }: Invocation,
    caller: &Caller,
    offers: &Offers,
) -> Result {
    let (agent, undo, yes) = match Options::parse(args) {
        Ok(Some(Options { agent: Some(agent), undo, yes })) => (agent, undo, yes),
        Ok(Some(_)) => return list(run, json),
        Ok(None) => return finish(run, HELP),
        Err(mistake) => return misused(run, &mistake.to_string(), "integrate"),
    };
    let places = Places::of(agent, Some(run))?;
    if places.paths().is_empty() {
        return Err(Error::Failed(format!("the file of {} names nowhere to install its hooks", agent.title)));
    }
    let changes = places.plan(undo).map_err(|error| match error {
        Error::Failed(why) => Error::Failed(format!("{why}. Nothing was changed; mend the file and run this again")),
        other => other,
    })?;
    let proposal = Proposal { run, json, places, undo, changes };
    if proposal.changes.is_empty() {
        return proposal.report();
    }
    if !json {
        commands::println(run, proposal.diff())?;
    }
    if !yes && !interactive {
        return misused(run, "nothing was changed, since there is no terminal to ask at; add --yes", "integrate");
    }
    // In a pane, taking the hooks out waits for a key in the host's prompt, and one question is enough.
    let takes_key = undo && caller.runs_in().is_some();
    if !caller.is_person() {
        remark(run, "This came from inside a pane, so it waits for your approval in lockpane's queue.")?;
    } else if !yes && !takes_key && !commands::confirm(run, "Make this change?").await? {
        return remark(run, "Nothing was changed.").and_then(|()| commands::exit(run, 1));
    }
    let (title, paths) = (agent.title, proposal.paths().join(" and "));
    let what = match undo {
        true => format!("remove lockpane's hooks from {paths}, so that {title} is no longer gated"),
        false => format!("install lockpane's hooks for {title} in {paths}"),
    };
    if undo { commands::require_key(run, &what) } else { commands::require_person(run, &what) }.await?;
    proposal.places.apply(&proposal.changes, undo)?;
    offers.withdraw(agent.name);
    proposal.report()
}

impl Proposal {
    fn paths(&self) -> Vec<&str> {
        self.changes.iter().map(Change::path).collect()
    }

    fn diff(&self) -> String {
        self.changes.iter().map(Change::diff).collect()
    }

    fn report(&self) -> Result {
        let (Hooked { name, title, hooks, .. }, (status, detail)) = (self.places.agent, status(&self.places));
        if status == "silenced" {
            remark(self.run, &format!("warning: {title} does not run these hooks: {detail}"))?;
        }
        if self.json {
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
                hooks.next_step.as_ref().map(|step| format!("\n{step}")).unwrap_or_default()
            ),
        };
        finish(self.run, news)
    }
}

/// Returns a word, and what it means for this agent.
pub fn status(places: &Places) -> (&'static str, String) {
    let Hooked { name, agent, .. } = places.agent;
    let (run_it, standing) = (format!("run `lockpane integrate {name}`"), places.standing());
    let is_overridden = !standing.runs() && agent.launch.iter().any(|step| step.always);
    match (standing, places.silenced(is_overridden)) {
        (Standing::Unreadable(why), _) => ("unreadable", why),
        (_, Some(why)) | (Standing::Ignored(why), _) => ("silenced", why),
        (Standing::Installed, _) => {
            ("installed", format!("in {}; `lockpane agents` shows whether it is gated", places.paths()[0]))
        }
        (Standing::Outdated, _) => ("outdated", run_it),
        _ if !takes_launch_hooks(places.agent) => ("not-installed", format!("never gated; {run_it}")),
        _ if is_granted(Capability::Launchers) => {
            ("not-installed", "added when it is started by name in a pane".into())
        }
        _ => ("not-installed", "gated only when started by `lockpane spawn`".into()),
    }
}

pub fn takes_launch_hooks(agent: Hooked) -> bool {
    agent.agent.launch.iter().any(|step| step.gives_hooks())
}

fn list(run: RunId, json: bool) -> Result {
    let all = Hooked::all().map(|agent| Places::of(agent, Some(run))).collect::<Result<Vec<_>>>()?;
    let rows = all.iter().map(|places| (places, status(places)));
    if json {
        let row = |(places, (status, detail)): (&Places, _)| json!({ "agent": places.agent.name, "status": status, "detail": detail, "files": places.paths() });
        return finish(run, json!(rows.map(row).collect::<Vec<_>>()));
    }
    let lines = rows.map(|(places, (status, detail))| format!("\n{:9} {status:15}{detail}", places.agent.name));
    finish(run, format!("{:10}{:15}DETAIL{}", "AGENT", "HOOKS", lines.collect::<String>()))
}
