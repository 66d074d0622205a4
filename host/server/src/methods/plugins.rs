//! The methods that list and change plugins, and where they come from.

use serde_json::{Value, json};

use crate::socket::connection::Connection;
use lockpane_base::error::{Code, Error, Result};
use lockpane_marketplace::plugins::Change;
use lockpane_marketplace::registry::RegistryChange;
use lockpane_services::Use;

pub async fn list_plugins(conn: &mut Connection) -> Result<Value> {
    conn.admit(Use::Session).await?;
    Ok(json!(conn.server.plugins.list().await))
}

/// Only the person may change plugins. If the request came from a pane, they are shown exactly what would change.
pub async fn change_plugin(conn: &mut Connection, change: Change) -> Result<Value> {
    if change.file().is_some_and(|file| file.is_relative()) {
        return Err(Error::invalid("`file` must be a full path"));
    }
    // Describing a change reads files, which a caller that may do nothing must not set off.
    conn.admit(Use::Session).await?;
    if let Some(file) = change.file() {
        let (file, advice) = (file.to_string_lossy(), "install it from another pane");
        conn.with(|core| core.checks().may_name_file(&conn.caller, change.action(), &file, advice))?;
    }
    let plugins = conn.server.plugins.clone();
    let widens = plugins.may_widen_trust(change.clone()).await;
    let description = as_person_to(conn, widens, change.action(), plugins.describe(change.clone()).await).await?;
    plugins.apply(change, description.clone()).await?;
    Ok(json!({ "done": description }))
}

/// Only the person may change registries. This writes the list, and fetches nothing.
pub async fn change_registry(conn: &mut Connection, change: RegistryChange) -> Result<Value> {
    conn.admit(Use::Session).await?;
    let (plugins, asked) = (conn.server.plugins.clone(), change.clone());
    let described = plugins.with_files(move |paths, policy| asked.describe(paths, policy)).await;
    let description =
        as_person_to(conn, matches!(change, RegistryChange::Add { .. }), change.action(), described).await?;
    let done = json!({ "done": description });
    plugins.with_files(move |paths, policy| change.apply(paths, policy, &description)).await.map(|()| done)
}

/// Returns the description once it is allowed. A refusal by the machine's policy goes in the audit log.
async fn as_person_to(conn: &mut Connection, widens: bool, action: &str, described: Result<String>) -> Result<String> {
    let description = described.map_err(|error| match error.code {
        Code::Denied => conn.with(|core| core.checks().record_refusal(&conn.caller, action, error)),
        _ => error,
    })?;
    conn.as_person(if widens { Use::Administer } else { Use::Oversee }, action, &description)
        .await
        .map(|()| description)
}
