//! Serves `changes`, `undo`, `checkpoints` and `blame`.
//!
//! Invariant: only the person undoes, and only the person is shown another pane's changes, or what any file holds.

mod changes;
mod listings;
mod options;
pub mod undo;

use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::{Caller, Error, PaneId, Result, workspace};
use serde_json::Value;

use self::options::Options;
use crate::selection::{self, Paths, Target};
use crate::timeline::{Actor, Timeline};

const WRITE_BYTES: usize = 128 << 10;

struct Run {
    invocation: Invocation,
    caller: Caller,
    options: Options,
}

/// What a command is about.
struct Subject {
    timeline: Timeline,
    target: Target,
    paths: Paths,
    /// Whose changes they are, if they are an agent's in this session.
    pane: Option<PaneId>,
}

pub async fn serve(invocation: Invocation, caller: Caller) -> Result {
    let options = match Options::parse(&invocation.name, &invocation.args) {
        Ok(Some(options)) => options,
        Ok(None) => return commands::println(invocation.run, options::help(&invocation.name)),
        Err(mistake) => return commands::misused(&invocation, mistake),
    };
    let run = Run { invocation, caller, options };
    match run.invocation.name.as_str() {
        "changes" => changes::show(&run).await,
        "checkpoints" => listings::checkpoints(&run).await,
        "blame" => listings::blame(&run).await,
        _ => undo::undo(&run).await,
    }
}

impl Run {
    async fn print(&self, text: &str) -> Result {
        commands::write_all(self.invocation.run, text.as_bytes()).await
    }

    /// Prints a JSON array a part at a time, since the whole of it might not fit in the plugin's memory.
    async fn print_list(&self, items: impl Iterator<Item = Value>) -> Result {
        let mut unsent = String::from("[");
        for (index, item) in items.enumerate() {
            unsent += &format!("{}{item}", if index == 0 { "" } else { "," });
            if unsent.len() >= WRITE_BYTES {
                self.print(&std::mem::take(&mut unsent)).await?;
            }
        }
        self.print(&(unsent + "]")).await
    }

    fn remark(&self, text: &str) -> Result {
        commands::write_stderr(self.invocation.run, format!("{text}\n").as_bytes())
    }

    /// A pane may list its own agent's work. Anything else waits for the person.
    async fn may_look_at(&self, pane: Option<PaneId>) -> Result {
        let is_own = pane.is_some() && pane == self.caller.runs_in() && self.options.number.is_none();
        let whose =
            pane.filter(|_| self.options.number.is_none()).map_or("agents".into(), |pane| format!("pane {pane}"));
        if is_own {
            Ok(())
        } else {
            commands::require_person(self.invocation.run, &format!("show what {whose} changed")).await
        }
    }

    /// The pane that `-t` names or, without it, the caller's own if an agent has worked here from it.
    fn pane(&self) -> Result<Option<PaneId>> {
        match (self.options.pane, self.caller.runs_in()) {
            (Some(pane), _) if !selection::projects_for(Some(pane), "")?.is_empty() => Ok(Some(pane)),
            (Some(pane), _) => workspace::get_pane(pane).map(|_| Some(pane)),
            (_, Some(pane)) => {
                Ok(selection::own_projects(&workspace::get_pane(pane)?, &self.invocation.cwd)?.map(|_| pane))
            }
            _ => Ok(None),
        }
    }

    async fn look(&self, pane: Option<PaneId>) -> Result<(Timeline, Vec<String>)> {
        let projects = selection::projects_for(pane, &self.invocation.cwd)?;
        let (timeline, troubles) = selection::look_at(&projects).await?;
        troubles.iter().try_for_each(|trouble| self.remark(&format!("warning: {trouble}")))?;
        Ok((timeline, projects))
    }

    async fn subject(&self, pane: Option<PaneId>) -> Result<Subject> {
        let (timeline, projects) = self.look(pane).await?;
        let paths = Paths::resolve(&self.options.paths, &self.invocation.cwd, &projects)?;
        if let Some(target) = self.options.number.clone() {
            let call = timeline.calls.iter().position(|call| target == Target::Call(call.id));
            let actor = call.map(|call| timeline.actor_of(call)).filter(|actor| actor.session.is_none());
            return Ok(Subject { pane: actor.and_then(|actor| actor.pane).or(pane), timeline, target, paths });
        }
        let actor =
            pane.map(Actor::in_pane).or_else(|| timeline.latest_actor(self.options.redoes)).ok_or_else(|| {
                Error::NotFound("no agent of this session has changed anything here; name its pane with -t".into())
            })?;
        let pane = actor.pane;
        let target = if self.options.redoes { Target::Redo(actor) } else { Target::Turns(actor, self.options.turns) };
        Ok(Subject { timeline, target, paths, pane })
    }
}
