//! Keeps what was said to agents out of a bug report. A prompt can hold anything, so masking it is not enough.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use lockpane_base::mask::{MASK, learn_command, mask_words, options_only};

/// Takes the prompts out of the list of panes, and returns the panes that hold no agent.
pub fn out_of_panes(panes: &mut Value) -> BTreeSet<u64> {
    let mut plain = BTreeSet::new();
    for pane in panes.as_array_mut().into_iter().flatten() {
        let argv: Vec<String> = serde_json::from_value(pane["argv"].take()).unwrap_or_default();
        learn_command(&argv);
        let is_plain = pane["may_hold_prompt"] == false;
        let argv = if is_plain { mask_words(&argv) } else { options_only(&argv) };
        (pane["command"], pane["argv"]) = (json!(shell_words::join(&argv)), json!(argv));
        if is_plain {
            plain.extend(pane["id"].as_u64());
            continue;
        }
        // An agent puts its task in its title, and a delegated task names its pane.
        let is_named = !pane["name"].is_null();
        for key in ["title", "name", "label"].into_iter().filter(|&key| key == "title" || is_named) {
            pane[key] = MASK.into();
        }
    }
    plain
}

/// `is_plain` says whether a record is about a pane that is known to hold no agent.
pub fn out_of_record(record: &mut Value, is_plain: bool) {
    let resource = record["resource"].as_str().unwrap_or_default();
    let through_plugin =
        !record["via"].is_null() || record["subject"].as_str().is_some_and(|it| it.starts_with("plugin:"));
    let shown = match record["action"].as_str().unwrap_or_default() {
        "assistant" => format!("{}: {MASK}", resource.split(':').next().unwrap_or_default()),
        "pane-input" if !is_plain => MASK.to_owned(),
        "open-pane" if through_plugin => {
            // A record that was cut may end within a quote.
            let words =
                shell_words::split(resource).unwrap_or_else(|_| resource.split(' ').take(1).map(Into::into).collect());
            let program = words.iter().position(|word| !word.contains('=')).unwrap_or(words.len());
            options_only(&words[program..]).join(" ")
        }
        // These quote another request, which may be any of the above.
        "approve" | "approve-for-pane" | "approve-always" | "deny" => {
            resource.split(':').next().unwrap_or_default().into()
        }
        "remember-answer" | "forget-answer" | "grant-changed" if resource.contains(" prompt ") => MASK.to_owned(),
        _ => return,
    };
    record["resource"] = shown.into();
    record.as_object_mut().map(|fields| fields.remove("line"));
}
