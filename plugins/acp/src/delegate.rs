//! Hands a task, with a pane's context, to an agent's own CLI in a background tab.

use lockpane_sdk::pane_control::{self, Launch, Placement};
use lockpane_sdk::{Caller, Error, PaneId, Result, secrets, workspace};

use crate::agent::{catalog, hooks};
use crate::text::brief;
use crate::{context, settings};

/// The prompt is one argument, which Linux limits to 128 KiB.
const MAX_TASK_BYTES: usize = 64 << 10;

/// The new pane, and why the agent in it has no hooks. `picked` is the agent that the tab uses.
pub async fn start(
    job: &str,
    about: Option<PaneId>,
    picked: Option<String>,
    caller: Option<&Caller>,
) -> Result<(PaneId, Option<String>)> {
    if job.len() > MAX_TASK_BYTES {
        return Err(Error::Limit(format!("a delegated task is limited to {} KiB", MAX_TASK_BYTES >> 10)));
    }
    let prompt = match about.filter(|_| !job.trim().is_empty()) {
        Some(pane) => {
            let context = context::snapshot(pane, caller, false).await?;
            Some(format!("{}\n\n{job}", context::escape_mentions(&context, true)))
        }
        None => Some(job.to_owned()).filter(|job| !job.trim().is_empty()),
    };
    let settings = settings::current()?;
    let (command, env, caveat) = if settings.delegate_command.0.is_empty() {
        let named = settings.delegate.clone().or(picked).or(settings.agent.clone());
        let name = named.map_or_else(|| catalog::choose(None).map(|agent| agent.name().into()), Ok)?;
        if name == catalog::CUSTOM {
            let advice = "set `delegate` to a known agent, or `delegate-command`, under [plugins.acp]";
            return Err(Error::Failed(format!("lockpane does not know the custom agent's own CLI; {advice}")));
        }
        let plan = hooks::plan(&name, prompt.as_deref()).await?;
        (plan.command, plan.env, plan.caveat)
    } else {
        (settings.delegate_command.0.iter().cloned().chain(prompt).collect(), Vec::new(), None)
    };
    let launch = Launch {
        name: Some(brief(&secrets::mask(job), 24)).filter(|name| !name.is_empty()),
        cwd: about.and_then(|pane| workspace::working_folder(pane).ok()),
        env,
        ..Launch::command(command)
    };
    let place = &Placement::NewTab;
    let opening = caller.map_or_else(|| pane_control::open(place, &launch), |caller| caller.open_pane(place, &launch));
    Ok((opening.await?, caveat))
}
