//! Takes the caller to a conversation: focuses its pane, or resumes it in a new tab.
//!
//! Invariant: a conversation that was confined is resumed confined, or not at all.

use lockpane_sdk::pane_control::{Allowances, Launch, Placement};
use lockpane_sdk::{Caller, Error, PaneId, Result, services};
use serde::Deserialize;
use serde_json::json;

use crate::listing::Row;

/// What `spawn` would add to a launch besides flags, which the conversation has already.
#[derive(Default, Deserialize)]
struct Plan {
    env: Vec<(String, String)>,
    writable: Vec<String>,
    allowances: Option<Allowances>,
}

pub async fn open(row: &Row, caller: &Caller) -> Result<PaneId> {
    if let Some(pane) = row.pane {
        return caller.focus_pane(pane).await.map(|()| pane);
    }
    let launch = resuming(row)?;
    let mode = if row.unattended { "--unattended" } else { "--confine" };
    let args: Vec<_> = [row.agent.as_str()].into_iter().chain(row.confined.then_some(mode)).collect();
    let request = json!({ "args": args, "cwd": row.cwd });
    let Plan { env, mut writable, allowances } = match services::call("agents.plan", &request).await {
        // The person has chosen to do without hooks.
        Err(Error::NotFound(_)) => Plan::default(),
        planned => planned?,
    };
    writable.extend(row.record.clone().filter(|_| allowances.is_some()));
    let launch = Launch { env, writable, ..launch };
    match &allowances {
        Some(allowances) => caller.open_confined_pane(&Placement::NewTab, &launch, allowances).await,
        None => caller.open_pane(&Placement::NewTab, &launch).await,
    }
}

fn resuming(row: &Row) -> Result<Launch> {
    let resuming = || {
        let agent = lockpane_catalog::shared::current().named(&row.agent)?;
        Some([vec![agent.program().into()], agent.resuming(row.id.as_ref()?, &row.flags)?].concat())
    };
    let unnamed = || Error::NotFound(format!("that {} has ended, and never named its conversation", row.agent));
    let command = resuming().ok_or_else(unnamed)?;
    let lost = || Error::NotFound(format!("its folder is not on record; go there and run `{}`", command.join(" ")));
    Ok(Launch {
        cwd: Some(row.cwd.clone().ok_or_else(lost)?),
        focus: true,
        confine: row.confined,
        ..Launch::command(command)
    })
}
