//! The socket's JSON Schema, generated from the types that the server reads and writes.

use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::{Request, Response, RunInput, RunItem};
use lockpane_services::{AgentInfo, Approval, CommandOutput, PaneInfo, Remembered, TabInfo, WorkspaceInfo};

pub fn schema() -> Value {
    let mut generator = SchemaGenerator::default();
    generator.subschema_for::<Response>();
    generator.subschema_for::<(RunItem, RunInput)>();
    generator.subschema_for::<CommandOutput>();
    let results = json!({
        "list-panes": generator.subschema_for::<Vec<PaneInfo>>(),
        "list-tabs": generator.subschema_for::<Vec<TabInfo>>(),
        "list-workspaces": generator.subschema_for::<Vec<WorkspaceInfo>>(),
        "agents": generator.subschema_for::<Vec<AgentInfo>>(),
        "approvals": generator.subschema_for::<Vec<Approval>>(),
        "answers": generator.subschema_for::<Vec<Remembered>>(),
    });
    let mut schema = generator.into_root_schema_for::<Request>().to_value();
    schema["title"] = json!("A call on lockpane's socket");
    // `Call` adds these to every method.
    for method in schema["oneOf"].as_array_mut().into_iter().flatten() {
        method["properties"]["id"] = json!({ "description": "Any value; it comes back in each response" });
        method["required"] = json!(["method"]);
        if let Some(result) = method["properties"]["method"]["const"].as_str().and_then(|name| results.get(name)) {
            method["x-result"] = result.clone();
        }
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Call;

    #[test]
    fn the_schema_names_methods_and_parameters_as_the_server_reads_them() {
        let schema = schema();
        for method in schema["oneOf"].as_array().unwrap() {
            let name = method["properties"]["method"]["const"].as_str().unwrap();
            assert!(method["description"].is_string(), "{name} is not described");
            let parameters = schema.pointer(&method["properties"]["params"]["$ref"].as_str().unwrap()[1..]).unwrap();
            for key in parameters["properties"].as_object().into_iter().flat_map(|known| known.keys()) {
                let call = Call {
                    id: Value::Null,
                    method: name.into(),
                    params: json!({ key: null }),
                    bookmark: None,
                    patience: None,
                };
                let refusal = call.into_request().err().map(|error| error.message).unwrap_or_default();
                assert!(!refusal.contains("unknown field") && !refusal.contains("no method"), "{refusal}");
            }
        }
        assert_eq!(
            schema["oneOf"].as_array().unwrap().iter().filter(|it| it["x-result"]["type"] == "array").count(),
            6
        );
        let wait = &schema["$defs"]["Wait"]["properties"];
        assert!(["pane", "match", "until", "timeout"].iter().all(|key| wait.get(key).is_some()), "{wait}");
        assert!(schema["$defs"]["PaneInfo"]["properties"]["state"].is_object());
    }
}
