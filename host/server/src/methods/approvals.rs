//! The methods that answer requests and ask the policies.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::socket::connection::Connection;
use lockpane_base::error::Result;
use lockpane_protocol::Evaluation;
use lockpane_services::{Answer, Case};

pub async fn answer(conn: &mut Connection, id: u64, answer: Answer) -> Result<Value> {
    conn.submitted(|core, actor| core.approvals().relay_answer(&actor.caller, id, answer)).await
}

/// AuthZEN has no "ask", so that is a false decision whose context says so.
pub async fn evaluate(
    conn: &mut Connection,
    Evaluation { subject, action, resource, context }: Evaluation,
) -> Result<Value> {
    let cwd = PathBuf::from("/").join(context.get("cwd").and_then(Value::as_str).unwrap_or_default());
    let case = Case { subject, action: action.name, resource, context };
    let judgement = conn.submitted(|core, actor| core.policy().check(&actor.caller, case, cwd)).await?;
    Ok(json!({ "decision": judgement["verdict"] == "allow", "context": judgement }))
}
