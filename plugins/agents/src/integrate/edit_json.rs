//! Adds our part to the text of a JSON settings file, or takes it out. No I/O happens here.
//!
//! Invariant: all else in the file keeps its order, comments, line endings and byte-order mark, and a file that
//! already is as wanted comes back unchanged.

use jsonc_parser::cst::{CstInputValue, CstNode, CstObject};
use serde_json::Value;

use crate::settings::{parse_json, split_mark};
use crate::wiring::{self, Hooked};

/// The file's new text, or why it cannot be edited.
pub type Edited = Result<String, String>;

pub fn add_hooks(agent: Hooked, text: &str) -> Edited {
    edit_json(text, |root| {
        let wanted = |event: &str| agent.hooks.events.get(event).copied();
        let mut present = Vec::new();
        remove_ours(root, |event, hook| {
            let is_wanted = wanted(event).is_some_and(|moment| agent.entry(moment)["hooks"][0] == *hook);
            let stays = is_wanted && !present.iter().any(|seen| seen == event);
            present.extend(stays.then(|| event.to_owned()));
            stays
        });
        let hooks = root.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
        for (event, moment) in agent.events().filter(|(event, _)| !present.iter().any(|seen| seen == event)) {
            let list = hooks.array_value_or_create(event).ok_or_else(|| format!("`hooks.{event}` is not a list"))?;
            list.append(to_input(agent.entry(moment)));
        }
        Ok(())
    })
}

pub fn remove_hooks(text: &str) -> Edited {
    edit_json(text, |root| {
        remove_ours(root, |_, _| false);
        Ok(())
    })
}

fn edit_json(text: &str, edit: impl FnOnce(&CstObject) -> Result<(), String>) -> Edited {
    let (mark, text) = split_mark(text);
    let root = parse_json(text)?;
    let is_object = root.value().is_none_or(|value| value.as_object().is_some());
    let object = is_object.then(|| root.object_value_or_set()).ok_or("it does not hold a JSON object")?;
    // The agent would read the last of them, and we would have edited the first.
    for object in [Some(object.clone()), object.object_value("hooks")].into_iter().flatten() {
        let mut keys: Vec<String> = object.properties().iter().filter_map(|key| key.decoded_name()).collect();
        keys.sort();
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("it has the key `{}` twice", pair[0]));
        }
    }
    edit(&object)?;
    Ok(format!("{mark}{root}"))
}

/// Removes each hook of ours unless it `stays`, and whatever that leaves empty.
fn remove_ours(root: &CstObject, mut stays: impl FnMut(&str, &Value) -> bool) {
    let Some(events) = root.object_value("hooks") else { return };
    let mut has_removed = false;
    for event in events.properties() {
        let Some((name, groups)) = event.decoded_name().zip(event.array_value()) else { continue };
        let mut goes = |hook: &CstNode| {
            let hook: Value = serde_json::from_str(&hook.to_string()).unwrap_or_default();
            hook["command"].as_str().is_some_and(wiring::is_ours) && !stays(&name, &hook)
        };
        let had_groups = !groups.elements().is_empty();
        for group in groups.elements() {
            let hooks = group.as_object().and_then(|group| group.array_value("hooks")).map(|hooks| hooks.elements());
            let (ours, theirs): (Vec<_>, Vec<_>) = hooks.into_iter().flatten().partition(&mut goes);
            match !ours.is_empty() && theirs.is_empty() {
                true => group.remove(),
                false => ours.into_iter().for_each(CstNode::remove),
            }
        }
        if had_groups && groups.elements().is_empty() {
            event.remove();
            has_removed = true;
        }
    }
    if let Some(key) = root.get("hooks").filter(|_| has_removed && events.properties().is_empty()) {
        key.remove();
    }
}

fn to_input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_input).collect()),
        Value::Object(map) => CstInputValue::Object(map.into_iter().map(|(key, it)| (key, to_input(it))).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claude() -> Hooked {
        Hooked::find("claude").unwrap()
    }

    const THEIRS: &str = "{\n\t// Mine.\n\t\"z\": 1,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t\
                          { \"hooks\": [{ \"command\": \"mine\" }] }\n\t\t],\n\t\t\"Other\": []\n\t},\n\t\"a\": 2\n}\n";

    #[test]
    fn hooks_go_in_once_and_come_out_leaving_the_rest() {
        let windows = format!("\u{feff}{}", THEIRS.replace('\n', "\r\n"));
        for text in [THEIRS, &windows, "{\n  \"model\": \"x\"\n}"] {
            let added = add_hooks(claude(), text).unwrap();
            assert_eq!(added.matches("LOCKPANE_BIN").count(), claude().events().count());
            assert_eq!(added.matches("\r\n").count() == added.matches('\n').count(), text.contains('\r'), "{added:?}");
            assert_eq!(add_hooks(claude(), &added).unwrap(), added);
            assert_eq!(remove_hooks(&added).unwrap(), text);
        }
    }

    #[test]
    fn an_empty_list_that_held_our_hook_goes_with_it() {
        let added = add_hooks(claude(), &THEIRS.replace("Other", "Stop")).unwrap();
        assert_eq!(remove_hooks(&added).unwrap(), THEIRS.replace(",\n\t\t\"Other\": []", ""));
    }

    #[test]
    fn an_older_hook_is_replaced() {
        let current = add_hooks(claude(), "").unwrap();
        let updated = add_hooks(claude(), &current.replacen("28920", "360", 1)).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&updated).unwrap(), serde_json::json!({ "hooks": claude().table() }));
    }

    #[test]
    fn a_file_that_cannot_be_edited_is_refused_with_the_cause() {
        let cases = [
            ("{\n\"a\": 1\n\"b\": 2}", "line 2"),
            ("[]", "does not hold a JSON object"),
            ("{\"hooks\": []}", "`hooks` is not an object"),
            ("{\"hooks\": {\"PreToolUse\": {}}}", "`hooks.PreToolUse` is not a list"),
            ("{\"hooks\": {}, \"hooks\": {}}", "the key `hooks` twice"),
            (&"[".repeat(100_000), "nesting"),
        ];
        for (text, cause) in cases {
            let error = add_hooks(claude(), text).unwrap_err();
            assert!(error.contains(cause), "{cause}: {error}");
        }
    }
}
