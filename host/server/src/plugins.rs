//! The methods that list and change plugins, and where they come from.

use serde_json::{Value, json};

use super::connection::Connection;
use lockpane_base::error::{Code, Error, Result};
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::Change;
use lockpane_marketplace::registry::RegistryChange;
use lockpane_services::Need;

impl Connection {
    pub async fn list_plugins(&mut self) -> Result<Value> {
        self.admitted(|gate, actor| gate.admit(actor, Need::Any(Capability::Workspace))).await?;
        Ok(json!(self.server.plugins.list().await))
    }

    /// Only for the person, who is shown exactly what would change if the request came from a pane.
    pub async fn change_plugin(&mut self, change: Change) -> Result<Value> {
        if change.file().is_some_and(|file| file.is_relative()) {
            return Err(Error::invalid("`file` must be a full path"));
        }
        // Describing a change reads files, which a caller that may do nothing must not set off.
        self.admitted(|gate, actor| gate.admit(actor, Need::Any(Capability::Workspace))).await?;
        if let Some(file) = change.file() {
            let (file, advice) = (file.to_string_lossy(), "install it from another pane");
            self.with(|gate| gate.check_may_name_file(&(&self.caller).into(), change.action(), &file, advice))?;
        }
        let plugins = self.server.plugins.clone();
        let description = self.as_person_to(change.action(), plugins.describe(change.clone()).await).await?;
        plugins.apply(change, description.clone()).await?;
        Ok(json!({ "done": description }))
    }

    /// Likewise. It only writes the list: nothing is fetched.
    pub async fn change_registry(&mut self, change: RegistryChange) -> Result<Value> {
        self.admitted(|gate, actor| gate.admit(actor, Need::Any(Capability::Workspace))).await?;
        let (plugins, asked) = (self.server.plugins.clone(), change.clone());
        let described = plugins.with_files(move |paths, policy| asked.describe(paths, policy)).await;
        let description = self.as_person_to(change.action(), described).await?;
        let done = json!({ "done": description });
        plugins.with_files(move |paths, policy| change.apply(paths, policy, &description)).await.map(|()| done)
    }

    /// Returns the description once it is allowed. A refusal by the machine's policy goes in the audit log.
    async fn as_person_to(&mut self, action: &str, described: Result<String>) -> Result<String> {
        let description = described.map_err(|error| match error.code {
            Code::Denied => self.with(|gate| gate.refuse(&(&self.caller).into(), action, "", error.message)),
            _ => error,
        })?;
        self.as_person(action, &description).await.map(|()| description)
    }
}
