//! What runs in a new worktree's panes: the repository's set-up command, and the agent.
//!
//! Invariant: only words pass between plugins. The `agents` plugin says how an agent is started, and this one opens
//! the pane for its own caller, so the gate sees who is really asking. Only a set-up command that the person has
//! trusted is opened in the plugin's own name.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use lockpane_sdk::pane_control::{self, Allowances, Launch, Placement};
use lockpane_sdk::workspace::{self, PaneInfo};
use lockpane_sdk::{
    AsyncPlugin, Caller, Capability, Cause, Error, PaneId, Result, Ticket, config, pane_read, services, store, task,
};
use serde::Deserialize;
use serde_json::json;

use crate::Worktrees;
use crate::create::Wish;
use crate::git::Git;

pub const SETTINGS_FILE: &str = ".lockpane/worktree.toml";

/// Stands for the prompt among the arguments, where a real one could be taken for an option.
const PROMPT_MARK: &str = "<the prompt>";

const SET_UP_PANE: &str = "set-up";

const TIME_TO_PLAN: Duration = Duration::from_secs(15);

/// Of a failed set-up's output.
const ROWS_SHOWN: usize = 15;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub agent: Option<String>,
    /// Why it will run without hooks.
    pub caveat: Option<String>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub writable: Vec<String>,
    pub allowances: Option<Allowances>,
}

#[derive(Default)]
pub struct SetUps {
    awaited: Cell<usize>,
    /// How panes have ended since the oldest set-up that is still awaited began. One can end before its id is known.
    endings: RefCell<BTreeMap<PaneId, Option<i32>>>,
}

impl SetUps {
    /// `None` if the pane was closed.
    pub fn note_ending(&self, pane: PaneId, status: Option<i32>) {
        if self.awaited.get() > 0 {
            self.endings.borrow_mut().entry(pane).or_insert(status);
        }
    }

    async fn follow(&self, opening: Ticket<PaneId>) -> Result<(PaneId, Option<i32>)> {
        self.awaited.update(|count| count + 1);
        let _undo = task::on_drop(|| {
            if self.awaited.replace(self.awaited.get() - 1) == 1 {
                self.endings.take();
            }
        });
        let pane = opening.await?;
        Ok((pane, task::until(|| self.endings.borrow().get(&pane).copied()).await))
    }
}

/// Asks what `lockpane spawn` would run in a folder.
pub async fn plan(Wish { agent, prompt, agent_args, confine, allowances, .. }: &Wish, folder: &str) -> Result<Plan> {
    let Some(agent) = agent.as_deref() else { return Ok(Plan::default()) };
    let (prompt, mode) = (prompt.as_deref(), if allowances.is_unattended { "--unattended" } else { "--confine" });
    let args = [Some(agent), confine.then_some(mode), prompt.and(Some(PROMPT_MARK)), Some("--")];
    let args: Vec<&str> = args.into_iter().flatten().chain(agent_args.iter().map(String::as_str)).collect();
    let request = json!({ "args": args, "cwd": folder });
    let mut plan: Plan = match task::within(TIME_TO_PLAN, services::call("agents.plan", &request)).await? {
        Some(Ok(plan)) => plan,
        Some(Err(Error::NotFound(_))) | None => {
            let who = "the agents plugin, which knows how to start an agent,";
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

/// The set-up command that a commit's settings give.
pub async fn set_up_command(git: &Git<'_>, commit: &str) -> Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        setup: Option<String>,
    }
    let file = git.run(&["cat-file", "blob", &format!("{commit}:{SETTINGS_FILE}")]).await?;
    if file.status != 0 {
        return Ok(None);
    }
    let text = String::from_utf8_lossy(&file.stdout);
    let settings: Settings =
        config::parse_toml(SETTINGS_FILE, &text).map_err(|error| Error::Failed(error.to_string()))?;
    Ok(settings
        .setup
        .map(|command| command.replace("\r\n", "\n").trim().to_owned())
        .filter(|command| !command.is_empty()))
}

/// By repository.
fn trusted() -> Result<BTreeMap<String, String>> {
    Ok(store::get("trusted")?.unwrap_or_default())
}

pub fn is_trusted(repository: &str, command: &str) -> Result<bool> {
    Ok(trusted()?.get(repository).is_some_and(|trusted| trusted == command))
}

/// A repository has at most one trusted command.
pub fn set_trusted(repository: &str, command: Option<&str>) -> Result {
    let mut trusted = trusted()?;
    match command {
        Some(command) => trusted.insert(repository.into(), command.into()),
        None => trusted.remove(repository),
    };
    store::set("trusted", &trusted)
}

pub fn is_set_up(pane: &PaneInfo) -> bool {
    pane.name.as_deref() == Some(SET_UP_PANE) && pane.command.starts_with(&["sh".into(), "-c".into()])
}

/// Opens a new workspace for the caller, or with none in the plugin's own name.
pub fn open(
    caller: Option<&Caller>,
    workspace: &str,
    launch: &Launch,
    allowances: Option<&Allowances>,
) -> Ticket<PaneId> {
    let placement = Placement::NewWorkspace(workspace.into());
    match (caller, allowances) {
        (Some(caller), Some(allowances)) => caller.open_confined_pane(&placement, launch, allowances),
        (Some(caller), None) => caller.open_pane(&placement, launch),
        (None, Some(allowances)) => pane_control::open_confined(&placement, launch, allowances),
        (None, None) => pane_control::open(&placement, launch),
    }
}

/// Runs a trusted command in a pane, where it can be watched and answered. The pane is gone when this returns.
pub async fn set_up(
    workspace: &str,
    command: String,
    there: Launch,
    allowances: Option<Allowances>,
    caller: &Caller,
) -> Result {
    let launch = Launch {
        command: vec!["sh".into(), "-c".into(), command],
        env: Vec::new(),
        name: Some(SET_UP_PANE.into()),
        ..there
    };
    // Whoever is confined, or may open no pane, must not get round that through the plugin.
    let is_free = |pane| workspace::get_pane(pane).is_ok_and(|pane| !pane.confined);
    let is_own = caller.is_person() || caller.may_use(Capability::PaneControl) && caller.pane().is_some_and(is_free);
    let opening = open((!is_own).then_some(caller), workspace, &launch, allowances.as_ref());
    match Worktrees::get().set_ups.follow(opening).await? {
        (_, Some(0)) => Ok(()),
        (_, None) => Err(Error::Failed("the set-up command's pane was closed".into())),
        (pane, Some(status)) => {
            let rows = pane_read::read_screen(pane).map(|screen| screen.rows).unwrap_or_default();
            let rows: Vec<String> = rows.into_iter().filter(|row| !row.is_empty()).collect();
            let tail: String =
                rows[rows.len().saturating_sub(ROWS_SHOWN)..].iter().map(|row| format!("\n  {row}")).collect();
            pane_control::close(pane).await.ok();
            Err(Error::Failed(format!("the set-up command ended with status {status}{tail}")))
        }
    }
}
