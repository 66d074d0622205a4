//! The methods that list and change plugins.

use serde_json::{Value, json};

use super::connection::Connection;
use crate::error::{Code, Error, Result};
use crate::gate::{Capability, Need};
use crate::plugin::Change;

impl Connection {
    pub async fn list_plugins(&mut self) -> Result<Value> {
        self.admitted(|gate, actor| gate.admit(actor, Need::Any(Capability::Workspace))).await?;
        Ok(json!(self.server.plugins.list().await))
    }

    /// Only for the person, who is shown exactly what would change if the request came from a pane.
    pub async fn change_plugin(&mut self, change: Change) -> Result<Value> {
        if matches!(&change, Change::Install { file, .. } if file.is_relative()) {
            return Err(Error::invalid("`file` must be a full path"));
        }
        // Describing a change reads files, which a caller that may do nothing must not set off.
        self.admitted(|gate, actor| gate.admit(actor, Need::Any(Capability::Workspace))).await?;
        if let Change::Install { file, .. } = &change {
            let (file, advice) = (file.to_string_lossy(), "install it from another pane");
            self.with(|gate| gate.check_may_name_file(&(&self.caller).into(), change.action(), &file, advice))?;
        }
        let plugins = self.server.plugins.clone();
        let description = plugins.describe(change.clone()).await.map_err(|error| match error.code {
            Code::Denied => self.with(|gate| gate.refuse(&(&self.caller).into(), change.action(), "", error.message)),
            _ => error,
        })?;
        self.as_person(change.action(), &description).await?;
        plugins.apply(change, description.clone()).await?;
        Ok(json!({ "done": description }))
    }
}
