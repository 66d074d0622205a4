//! What the SDKs add to the WIT's types: defaults, and JSON where a string holds it.

use serde_json::{Value, json};

use crate::model::Type;

/// By interface, record and field, as JSON. Options, lists and booleans have theirs without being named here.
const DEFAULTS: [(&str, &str); 8] = [
    ("assistant.question.purpose", r#""chat""#),
    ("pane-control.split.percent", "50"),
    ("policy.entity.properties", r#""{}""#),
    ("policy.judgement.reason", r#""""#),
    ("status.agent-report.evidence", r#""""#),
    ("types.part.tone", r#""plain""#),
    ("ui.segment.order", "0"),
    ("ui.segment.side", r#""right""#),
];

/// Lists that make no sense empty.
const REQUIRED: [&str; 2] = ["process.program.command", "ui.segment.parts"];

/// `path` is as in [`DEFAULTS`].
pub fn field_default(path: &str, ty: &Type) -> Option<Value> {
    match ty {
        _ if REQUIRED.contains(&path) => None,
        Type::Option(_) => Some(Value::Null),
        Type::List(_) | Type::Pairs | Type::Bytes => Some(json!([])),
        Type::Bool => Some(false.into()),
        _ => DEFAULTS.iter().find(|(named, _)| *named == path).and_then(|(_, value)| value.parse().ok()),
    }
}

pub fn param_default(ty: &Type) -> Option<Value> {
    match ty {
        Type::Option(_) => Some(Value::Null),
        Type::List(item) if item.is_part() => Some(Value::Null),
        _ => None,
    }
}

/// Every text of a service's call but its name is JSON, as it is in the Rust SDK.
pub fn with_json(interface: &str, param: &str, ty: Type) -> Type {
    match ty {
        _ if !["services", "service-handler"].contains(&interface) || param == "service" => ty,
        Type::String => Type::Json,
        Type::Ticket(of) => Type::Ticket(with_json(interface, param, *of).into()),
        Type::Outcome(of) => Type::Outcome(with_json(interface, param, *of).into()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::Shape;

    #[test]
    fn each_default_is_for_a_field_of_the_contract() {
        let interfaces = crate::contract::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../wit")).unwrap();
        for (path, value) in DEFAULTS {
            let [interface, record, field] = path.split('.').collect::<Vec<_>>()[..] else { panic!("{path}") };
            let mut definitions = interfaces.iter().filter(|it| it.name == interface).flat_map(|it| &it.definitions);
            let shape = definitions.find(|it| it.name == record).map(|it| &it.shape);
            let Some(Shape::Record(fields)) = shape else { panic!("{path} is in no record") };
            let found = fields.iter().find(|it| it.name == field).and_then(|it| it.default.as_ref());
            assert_eq!(found.map(Value::to_string).as_deref(), Some(value), "{path}");
        }
    }
}
