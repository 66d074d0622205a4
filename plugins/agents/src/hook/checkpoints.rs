//! Tells the `undo` plugin when a turn or a call begins and ends. The gate itself tells it of a call's start.

use std::time::Duration;

use lockpane_catalog::Moment;
use lockpane_sdk::{services, task};
use serde_json::{Value, json};

use super::Hook;
use super::call::Operation;

/// The agent waits for the checkpoint, so that what happens next is not counted as its call's. Its hook has 10 seconds.
const PATIENCE: Duration = Duration::from_secs(5);

/// This is all that the service uses of a target and of a prompt.
const TARGET_BYTES: usize = 1024;
const PROMPT_BYTES: usize = 8 << 10;

/// More would not fit in a request, and none is then named.
const MAX_TARGETS: usize = 64;

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The properties of a call's resource, by which it is known what kind of call it is.
pub fn hints(hook: &Hook) -> String {
    let is_repeat = hook.moment == Moment::Permission;
    let hints =
        [("changes_nothing", hook.changes_nothing), ("is_repeat", is_repeat), ("is_helpers", hook.is_only_helper)];
    Value::from_iter(hints.into_iter().filter(|(_, holds)| *holds)).to_string()
}

pub async fn turn(hook: &Hook, prompt: Option<&str>) {
    tell(hook, json!({ "prompt": start(prompt.unwrap_or_default(), PROMPT_BYTES) })).await;
}

/// `operations` is `None` if the hook's input was not understood.
pub async fn call_ended(hook: &Hook, operations: Option<&[Operation]>) {
    let writing = operations.map(|all| all.iter().filter(|operation| operation.action != "read").collect::<Vec<_>>());
    if !hook.changes_nothing && !hook.is_only_helper && writing.as_ref().is_none_or(|writing| !writing.is_empty()) {
        let named = writing.filter(|writing| writing.len() <= MAX_TARGETS).unwrap_or_default();
        tell(hook, json!({ "targets": named.iter().map(|it| start(&it.target, TARGET_BYTES)).collect::<Vec<_>>() }))
            .await;
    }
}

async fn tell(hook: &Hook, mut news: Value) {
    if hook.caller.is_person() {
        return;
    }
    (news["moment"], news["agent"]) = (hook.moment.word().into(), hook.agent.name.into());
    news["pane"] = hook.caller.runs_in().into();
    // The plugin may be disabled, and a hook never fails over this.
    let told = task::uncancelled(async move { services::call::<Value>("undo.follow", &news).await });
    task::within(PATIENCE, told).await.ok();
}
