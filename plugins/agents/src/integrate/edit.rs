//! Adds our part to the text of a settings file, or takes it out. No I/O happens here.
//!
//! Invariant: all else in the file keeps its order, comments, line endings and byte-order mark, and a file that
//! already is as wanted comes back unchanged.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use crate::catalog::Agent;
use crate::wiring;

const BYTE_ORDER_MARK: &str = "\u{feff}";

const DAEMON_TABLE: &str = "features";
const DAEMON_KEY: &str = "daemon_auto_start";

/// The file's new text, or why it cannot be edited.
type Edited = Result<String, String>;

pub fn add_hooks(agent: &Agent, text: &str) -> Edited {
    edit_json(text, |root| {
        let wanted = |event: &str| agent.events.iter().find(|(name, _)| *name == event).map(|(_, moment)| *moment);
        let mut present = Vec::new();
        remove_ours(root, |event, hook| {
            let is_wanted = wanted(event).is_some_and(|moment| wiring::entry(agent, moment)["hooks"][0] == *hook);
            let stays = is_wanted && !present.iter().any(|seen| seen == event);
            present.extend(stays.then(|| event.to_owned()));
            stays
        });
        let hooks = root.object_value_or_create("hooks").ok_or("`hooks` is not an object")?;
        for &(event, moment) in agent.events.iter().filter(|(event, _)| !present.iter().any(|seen| seen == event)) {
            let list = hooks.array_value_or_create(event).ok_or_else(|| format!("`hooks.{event}` is not a list"))?;
            list.append(to_input(wiring::entry(agent, moment)));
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

/// Whether the settings turn every hook off.
pub fn silences_hooks(text: &str) -> bool {
    let root = parse_json(text.trim_start_matches(BYTE_ORDER_MARK)).ok();
    let setting = || root.as_ref()?.object_value()?.get("disableAllHooks")?.value()?.as_boolean_lit();
    setting().is_some_and(|setting| setting.value())
}

pub fn turn_daemon_off(text: &str) -> Edited {
    set_daemon(text, Some(false), true)
}

/// Gives the setting the value that it has in `original`, unless the person has since turned the daemon on.
pub fn restore_daemon(text: &str, original: &str) -> Edited {
    if daemon(&parse_toml(text)?) != Some(false) {
        return Ok(text.into());
    }
    let original = parse_toml(original)?;
    set_daemon(text, daemon(&original), original.contains_key(DAEMON_TABLE))
}

fn daemon(document: &DocumentMut) -> Option<bool> {
    document.get(DAEMON_TABLE)?.get(DAEMON_KEY)?.as_bool()
}

fn set_daemon(text: &str, wanted: Option<bool>, keeps_table: bool) -> Edited {
    let mut document = parse_toml(text)?;
    if daemon(&document) == wanted {
        return Ok(text.into());
    }
    let table = document.entry(DAEMON_TABLE).or_insert_with(toml_edit::table);
    let table = table.as_table_like_mut().ok_or_else(|| format!("`{DAEMON_TABLE}` is not a table"))?;
    match (wanted, table.get_mut(DAEMON_KEY).and_then(Item::as_value_mut)) {
        (Some(wanted), Some(value)) => {
            let comments = value.decor().clone();
            *value = wanted.into();
            *value.decor_mut() = comments;
        }
        (Some(wanted), None) => drop(table.insert(DAEMON_KEY, toml_edit::value(wanted))),
        (None, _) => drop(table.remove(DAEMON_KEY)),
    }
    if table.is_empty() && !keeps_table {
        document.remove(DAEMON_TABLE);
    }
    let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(split_mark(text).0.to_owned() + &document.to_string().replace("\r\n", "\n").replace('\n', line_ending))
}

fn parse_toml(text: &str) -> Result<DocumentMut, String> {
    let text = split_mark(text).1;
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("{} on line {}", error.message(), 1 + before.filter(|&byte| byte == b'\n').count())
    })
}

fn parse_json(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| error.to_string())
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

fn split_mark(text: &str) -> (&str, &str) {
    text.strip_prefix(BYTE_ORDER_MARK).map_or(("", text), |rest| (BYTE_ORDER_MARK, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::AGENTS;

    const CLAUDE: &Agent = &AGENTS[0];

    const THEIRS: &str = "{\n\t// Mine.\n\t\"z\": 1,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t\
                          { \"hooks\": [{ \"command\": \"mine\" }] }\n\t\t],\n\t\t\"Other\": []\n\t},\n\t\"a\": 2\n}\n";

    #[test]
    fn hooks_go_in_once_and_come_out_leaving_the_rest() {
        let windows = format!("\u{feff}{}", THEIRS.replace('\n', "\r\n"));
        for text in [THEIRS, &windows, "{\n  \"model\": \"x\"\n}"] {
            let added = add_hooks(CLAUDE, text).unwrap();
            assert_eq!(added.matches("LOCKPANE_BIN").count(), CLAUDE.events.len());
            assert_eq!(added.matches("\r\n").count() == added.matches('\n').count(), text.contains('\r'), "{added:?}");
            assert_eq!(add_hooks(CLAUDE, &added).unwrap(), added);
            assert_eq!(remove_hooks(&added).unwrap(), text);
        }
    }

    #[test]
    fn an_empty_list_that_held_our_hook_goes_with_it() {
        let added = add_hooks(CLAUDE, &THEIRS.replace("Other", "Stop")).unwrap();
        assert_eq!(remove_hooks(&added).unwrap(), THEIRS.replace(",\n\t\t\"Other\": []", ""));
    }

    #[test]
    fn an_older_hook_is_replaced() {
        let current = add_hooks(CLAUDE, "").unwrap();
        let updated = add_hooks(CLAUDE, &current.replacen("360", "60", 1)).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&updated).unwrap(), wiring::settings(CLAUDE));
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
            let error = add_hooks(CLAUDE, text).unwrap_err();
            assert!(error.contains(cause), "{cause}: {error}");
        }
        assert!(turn_daemon_off("a = 1\nb = \n").unwrap_err().ends_with("on line 2"));
        assert_eq!(turn_daemon_off("features = 1").unwrap_err(), "`features` is not a table");
    }

    #[test]
    fn the_daemon_is_turned_off_and_put_back_after_other_changes() {
        let cases = [
            "# Mine\nmodel = 'x'\n",
            "\u{feff}[features]\r\nother = true # why\r\n",
            "[features]\ndaemon_auto_start = true # on purpose\n",
            "features.other = true\n",
            "[features]\n",
        ];
        for text in cases {
            let off = turn_daemon_off(text).unwrap();
            assert_eq!(daemon(&parse_toml(&off).unwrap()), Some(false), "{off}");
            assert_eq!(turn_daemon_off(&off).unwrap(), off);
            let later = if text.contains('\r') { "\r\n[later]\r\n" } else { "\n[later]\n" };
            assert_eq!(restore_daemon(&(off + later), text).unwrap(), text.to_owned() + later);
        }
    }
}
