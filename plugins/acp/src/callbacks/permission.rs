//! `session/request_permission`: puts the call to the gate, and answers with the gate's word.
//!
//! Invariant: the policies judge the call's own arguments, never a description, and the agent is only ever told
//! "this once", so that its next call comes back here.

use std::path::Path;

use agent_client_protocol_schema::v1::{
    ContentBlock, PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolCall, ToolCallContent, ToolCallStatus, ToolKind,
};
use lockpane_sdk::{Error, Result, task};
use serde_json::{Value, json};

use super::Operation;
use crate::chat::{Chat, Owner};
use crate::incoming;
use crate::session::Session;
use crate::text::{brief, head};
use crate::transcript::{Voice, command_in, title_of};

const PATH_ARGUMENTS: [&str; 5] = ["file_path", "filePath", "filepath", "path", "fileName"];
const FOLDER_ARGUMENTS: [&str; 3] = ["cwd", "workdir", "dir_path"];

/// The tools of `lockpane mcp`, each of which passes the gate by itself.
const OWN_TOOLS: [&str; 4] = ["list_panes", "read_pane", "propose_command", "open_tab"];

/// The prompt takes a yes for nothing longer than 64 KiB.
const MAX_DESCRIBED_BYTES: usize = 32 << 10;

pub fn cancelled() -> Value {
    json!(RequestPermissionResponse::new(RequestPermissionOutcome::Cancelled))
}

pub async fn decide(chat: &Chat, session: &Session, request: RequestPermissionRequest) -> Value {
    let pick = |kind| {
        let option = request.options.iter().find(|option| option.kind == kind)?;
        let selected = SelectedPermissionOutcome::new(option.option_id.clone());
        Some(json!(RequestPermissionResponse::new(RequestPermissionOutcome::Selected(selected))))
    };
    let refusal = pick(Kind::RejectOnce).or_else(|| pick(Kind::RejectAlways)).unwrap_or_else(cancelled);
    if chat.owner == Owner::Isolated {
        return refusal;
    }
    let id = &request.tool_call.tool_call_id;
    let mut call = session.call(id).unwrap_or_else(|| ToolCall::new(id.clone(), ""));
    if session.link.known().is_some_and(|known| known.acp.input_as_content) && call.raw_input.is_none() {
        call.raw_input = first_text(&call).and_then(|text| serde_json::from_str(text).ok());
    }
    // opencode names the folder only in the call that came before.
    let workdir = call.raw_input.as_ref().and_then(|input| input["workdir"].as_str().map(String::from));
    call.update(request.tool_call.fields.clone());
    call.status = ToolCallStatus::Pending;
    incoming::note_call(chat, session, call.clone());

    let has_raw_titles = session.link.known().is_some_and(|known| known.acp.raw_titles);
    let cwd = Path::new(&session.cwd).join(workdir.unwrap_or_default());
    let Some(consent) = pick(Kind::AllowOnce) else {
        chat.tell(
            Voice::Warning,
            &format!("Refused, since the agent offered no way to allow it just once: {}", title_of(&call)),
        );
        return refusal;
    };
    if is_our_tool(&call, has_raw_titles) && matches!(chat.owner, Owner::Tab(_)) {
        return consent;
    }
    // It ends by itself if the person has already said yes to the agent's pre-tool hook.
    let ended = task::until(|| (!session.calls.borrow().contains_key(&*id.0)).then_some(None));
    let judged = async { Some(judge(chat, session, &call, operations(&call, &cwd, has_raw_titles)).await) };
    match task::race(ended, judged).await {
        None => cancelled(),
        Some(Ok(())) => consent,
        Some(Err(why)) => {
            chat.tell(Voice::Warning, &format!("Not allowed: {} ({why})", title_of(&call)));
            refusal
        }
    }
}

async fn judge(chat: &Chat, session: &Session, call: &ToolCall, operations: Vec<Operation>) -> Result {
    let title = session.link.title();
    chat.edit().face.approvals += 1;
    let _undo = task::on_drop(|| chat.edit().face.approvals -= 1);
    chat.turn().inspect(|turn| turn.remark(&format!("{title} asks permission for: {}", title_of(call))));
    let mut why = format!("{title} asks your permission");
    if call.kind == ToolKind::Execute && operations.iter().all(|operation| operation.action != "execute") {
        why += ". It did not give the command, so no policy has judged it";
    }
    if is_asked_only_for_the_gate(session, call, &operations) {
        session.link.is_gated.set(true);
        for operation in &operations {
            operation.submit(chat, session, None).await?;
        }
    } else if let [only] = &operations[..] {
        only.submit(chat, session, Some(why)).await?;
    } else {
        for operation in &operations {
            operation.submit(chat, session, None).await?;
        }
        let each: Vec<String> =
            operations.iter().map(|operation| format!("{} {}", operation.action, operation.target)).collect();
        let arguments = call.raw_input.as_ref().map(Value::to_string).unwrap_or_default();
        let what = if each.is_empty() { arguments } else { each.join(", ") };
        if head(&what, MAX_DESCRIBED_BYTES) != what {
            return Err(Error::denied(format!(
                "its arguments are over {} KiB, too long to show",
                MAX_DESCRIBED_BYTES >> 10
            )));
        }
        let target = format!("{} {what}", brief(call.name.as_ref().unwrap_or(&call.title), 500));
        Operation { action: "use-tool", target: target.trim().into(), cwd: session.cwd.clone() }
            .submit(chat, session, Some(why))
            .await?;
    }
    session.writable.borrow_mut().extend(
        operations.into_iter().filter(|operation| operation.action == "write").map(|operation| operation.target),
    );
    Ok(())
}

/// Whether the agent asks only because it has been set to ask about everything, which this call then proves.
fn is_asked_only_for_the_gate(session: &Session, call: &ToolCall, operations: &[Operation]) -> bool {
    let unasked = session.link.known().map(|known| &known.acp.unasked[..]).unwrap_or_default();
    let is_plain = |operation: &Operation| match operation.action {
        "read" => true,
        "execute" => {
            let program = operation.target.split_whitespace().next().unwrap_or_default();
            unasked.iter().any(|it| it == program) && !operation.target.contains(|c| ";&|<>`$(\n".contains(c))
        }
        _ => false,
    };
    let names_nothing = operations.is_empty() && call.kind != ToolKind::Think;
    session.link.asks_always() && !names_nothing && operations.iter().all(is_plain)
}

fn is_our_tool(call: &ToolCall, has_raw_titles: bool) -> bool {
    OWN_TOOLS.iter().any(|tool| {
        call.name.as_deref() == Some(&format!("mcp__lockpane__{tool}"))
            || has_raw_titles && call.kind != ToolKind::Execute && call.title == format!("{tool} (lockpane MCP Server)")
    })
}

/// What the call would run, read or write, as far as it says.
fn operations(call: &ToolCall, cwd: &Path, has_raw_titles: bool) -> Vec<Operation> {
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    let text = |path: &Path| path.components().collect::<std::path::PathBuf>().to_string_lossy().into_owned();
    let lines = input["commands"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let each: Vec<_> = lines.map(|line| Operation { action: "execute", target: line.into(), cwd: text(cwd) }).collect();
    if !each.is_empty() {
        return each;
    }
    let titled = (has_raw_titles && call.kind == ToolKind::Execute).then(|| call.title.clone());
    if let Some(command) = command_in(input).or(titled) {
        let folder = FOLDER_ARGUMENTS.iter().find_map(|key| input[key].as_str());
        let folder = folder.or_else(|| folder_in_content(call).filter(|_| has_raw_titles));
        return vec![Operation {
            action: "execute",
            target: command,
            cwd: text(&cwd.join(folder.unwrap_or_default())),
        }];
    }
    let diffs = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Diff(diff) => Some(diff.path.as_path()),
        _ => None,
    });
    let action = match call.kind {
        _ if diffs.clone().next().is_some() => "write",
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => "write",
        ToolKind::Read | ToolKind::Search => "read",
        _ => return Vec::new(),
    };
    let arguments = PATH_ARGUMENTS.iter().filter_map(|key| input[key].as_str()).map(Path::new);
    let paths = diffs.chain(call.locations.iter().map(|it| it.path.as_path())).chain(arguments);
    let paths: std::collections::BTreeSet<String> = paths.map(|path| text(&cwd.join(path))).collect();
    paths.into_iter().map(|target| Operation { action, target, cwd: text(cwd) }).collect()
}

/// Gemini's note on a command starts with `[in FOLDER]` if it is to run elsewhere.
fn folder_in_content(call: &ToolCall) -> Option<&str> {
    Some(first_text(call)?.strip_prefix("[in ")?.split_once(']')?.0)
}

fn first_text(call: &ToolCall) -> Option<&str> {
    let ToolCallContent::Content(first) = call.content.first()? else { return None };
    let ContentBlock::Text(note) = &first.content else { return None };
    Some(&note.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_judged_by_its_arguments_and_never_by_a_description() {
        let note = json!([{ "type": "content", "content": { "type": "text", "text": "[in sub] (Tidy up)" } }]);
        let diff = json!([{ "type": "diff", "path": "/p/a", "newText": "" }]);
        let cases = [
            ("a line", json!({ "kind": "execute", "rawInput": { "command": "rm x" } }), false, "execute rm x in /p"),
            (
                "words",
                json!({ "rawInput": { "command": ["rm", "a b"], "cwd": "/q" } }),
                false,
                "execute rm 'a b' in /q",
            ),
            ("lines", json!({ "rawInput": { "commands": ["a", "b"] } }), false, "execute a in /p, execute b in /p"),
            ("a harmless kind", json!({ "kind": "read", "rawInput": { "cmd": "rm x" } }), false, "execute rm x in /p"),
            ("only a description", json!({ "kind": "execute" }), false, ""),
            ("Gemini's title", json!({ "kind": "execute", "content": note }), true, "execute ls in /p/sub"),
            ("one file twice", json!({ "content": diff, "rawInput": { "path": "./a" } }), false, "write /p/a in /p"),
            ("a read", json!({ "kind": "read", "locations": [{ "path": "/k" }] }), false, "read /k in /p"),
        ];
        for (case, mut call, has_raw_titles, expected) in cases {
            (call["toolCallId"], call["title"]) = (json!("1"), json!("ls"));
            let operations = operations(&serde_json::from_value(call).unwrap(), Path::new("/p"), has_raw_titles);
            let told: Vec<_> =
                operations.iter().map(|it| format!("{} {} in {}", it.action, it.target, it.cwd)).collect();
            assert_eq!(told.join(", "), expected, "{case}");
        }
    }
}
