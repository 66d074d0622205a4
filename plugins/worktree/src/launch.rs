//! What runs in a new worktree's panes: the repository's set-up command, and the agent.
//!
//! Invariant: only words pass between plugins. The `agents` plugin says how an agent is started, and this one opens
//! the pane for its own caller, so the gate sees who is really asking. Only a set-up command that the person has
//! trusted is opened in the plugin's own name.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use lockpane_sdk::pane_control::{self, Launch, Placement};
use lockpane_sdk::workspace::{self, PaneInfo};
use lockpane_sdk::{Caller, Error, PaneId, Result, config, events, pane_read, store};
use serde::Deserialize;
use serde_json::json;

use crate::git::Git;
use crate::task;

pub const SETTINGS_FILE: &str = ".lockpane/worktree.toml";

/// Any pane can listen to events, so the prompt itself is not sent in one.
const PROMPT_MARK: &str = "<the prompt>";

const SET_UP_PANE: &str = "set-up";

const TIME_TO_PLAN: Duration = Duration::from_secs(15);

/// Of a failed set-up's output.
const ROWS_SHOWN: usize = 15;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    id: u64,
    error: Option<String>,
    pub agent: Option<String>,
    /// Why it will run without hooks.
    pub caveat: Option<String>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub writable: Vec<String>,
}

thread_local! {
    static LAST_QUESTION: Cell<u64> = const { Cell::new(0) };
    static PLANS: RefCell<BTreeMap<u64, Option<Plan>>> = RefCell::default();
    /// How panes have ended since the oldest set-up that is still awaited began.
    static ENDINGS: RefCell<BTreeMap<PaneId, Option<i32>>> = RefCell::default();
    static SETTING_UP: Cell<usize> = const { Cell::new(0) };
}

/// Asks what `lockpane spawn` would run.
pub async fn plan(agent: &str, prompt: Option<&str>, agent_args: &[String], confine: bool) -> Result<Plan> {
    let id = LAST_QUESTION.get() + 1;
    LAST_QUESTION.set(id);
    let args = [Some(agent), confine.then_some("--confine"), prompt.and(Some(PROMPT_MARK)), Some("--")];
    let args: Vec<&str> = args.into_iter().flatten().chain(agent_args.iter().map(String::as_str)).collect();
    events::emit("agents.plan", &json!({ "id": id, "args": args }), None)?;
    PLANS.with_borrow_mut(|plans| plans.insert(id, None));
    let plan = task::until_or(TIME_TO_PLAN, || PLANS.with_borrow_mut(|plans| plans.get_mut(&id)?.take())).await;
    PLANS.with_borrow_mut(|plans| plans.remove(&id));
    let silence = "the agents plugin, which knows how to start an agent, did not answer; see `lockpane plugin list`";
    let mut plan = plan?.ok_or_else(|| Error::Failed(silence.into()))?;
    if let Some(error) = plan.error.take() {
        return Err(Error::Failed(error));
    }
    if let Some((word, prompt)) = plan.command.iter_mut().rfind(|word| word.contains(PROMPT_MARK)).zip(prompt) {
        *word = word.replacen(PROMPT_MARK, prompt, 1);
    }
    Ok(plan)
}

pub fn hear(name: &str, data: &str, sender: &Caller) -> Result {
    // Anyone can send an event, and this one says what to run.
    if name == "agents.planned" && sender.name() == "plugin agents" {
        let plan: Plan = serde_json::from_str(data)?;
        PLANS.with_borrow_mut(|plans| plans.get_mut(&plan.id).map(|awaited| *awaited = Some(plan)));
    }
    Ok(())
}

pub async fn open(workspace: &str, launch: &Launch, caller: &Caller) -> Result<PaneId> {
    let ticket = caller.open_pane(&Placement::NewWorkspace(workspace.into()), launch)?;
    Ok(serde_json::from_str(&task::outcome(ticket).await?)?)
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

/// Runs a trusted command in a pane, where it can be watched and answered. The pane is gone when this returns.
pub async fn set_up(workspace: &str, command: String, there: Launch, caller: &Caller) -> Result {
    let launch = Launch {
        command: vec!["sh".into(), "-c".into(), command],
        env: Vec::new(),
        name: Some(SET_UP_PANE.into()),
        ..there
    };
    // Whoever is confined, or may open no pane, must not get round that through the plugin.
    let is_free = |pane| workspace::is_confined(pane) == Ok(false) && caller.may_use("pane-control");
    let is_own = caller.is_person() || caller.pane().is_some_and(is_free);
    SETTING_UP.set(SETTING_UP.get() + 1);
    let ending = async {
        let placement = Placement::NewWorkspace(workspace.into());
        let ticket =
            if is_own { pane_control::open(&placement, &launch) } else { caller.open_pane(&placement, &launch) };
        let pane: PaneId = serde_json::from_str(&task::outcome(ticket?).await?)?;
        Ok::<_, Error>((pane, task::until(|| ENDINGS.with_borrow(|endings| endings.get(&pane).copied())).await))
    };
    let ending = ending.await;
    if SETTING_UP.replace(SETTING_UP.get() - 1) == 1 {
        ENDINGS.take();
    }
    match ending? {
        (_, Some(0)) => Ok(()),
        (_, None) => Err(Error::Failed("the set-up command's pane was closed".into())),
        (pane, Some(status)) => {
            let rows = pane_read::read_screen(pane).map(|screen| screen.rows).unwrap_or_default();
            let rows: Vec<String> = rows.into_iter().filter(|row| !row.is_empty()).collect();
            let tail: String =
                rows[rows.len().saturating_sub(ROWS_SHOWN)..].iter().map(|row| format!("\n  {row}")).collect();
            if let Ok(ticket) = pane_control::close(pane) {
                task::outcome(ticket).await.ok();
            }
            Err(Error::Failed(format!("the set-up command ended with status {status}{tail}")))
        }
    }
}

/// `None` if the pane was closed.
pub fn note_ending(pane: PaneId, status: Option<i32>) {
    if SETTING_UP.get() > 0 {
        ENDINGS.with_borrow_mut(|endings| *endings.entry(pane).or_insert(status));
    }
}
