//! The methods that answer requests and ask the policies.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::connection::Connection;
use lockpane_base::error::Result;
use lockpane_protocol::Evaluation;
use lockpane_services::{Answer, Case};

impl Connection {
    pub async fn answer(&mut self, id: u64, answer: Answer) -> Result<Value> {
        self.submitted(|gate, actor| gate.relay_answer(&actor.caller, id, answer)).await
    }

    /// AuthZEN has no "ask", so that is a false decision whose context says so.
    pub async fn evaluate(&mut self, Evaluation { subject, action, resource, context }: Evaluation) -> Result<Value> {
        let cwd = PathBuf::from("/").join(context.get("cwd").and_then(Value::as_str).unwrap_or_default());
        let case = Case { subject, action: action.name, resource, context };
        let judgement = self.submitted(|gate, actor| gate.check(&actor.caller, case, &cwd)).await?;
        Ok(json!({ "decision": judgement["verdict"] == "allow", "context": judgement }))
    }
}
