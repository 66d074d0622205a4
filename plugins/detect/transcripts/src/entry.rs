//! What one line of a transcript says, in each agent's format.

use lockpane_catalog::Format;
use serde_json::Value;

use crate::one_line;

/// How far a turn has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Prompted,
    Working,
    AsksPermission,
    Finished,
    Interrupted,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub stage: Stage,
    /// The prompt, the tool call, the answer or the error.
    pub text: Option<String>,
}

#[derive(Default)]
pub struct Entry<'a> {
    pub id: Option<&'a str>,
    pub cwd: Option<&'a str>,
    /// The conversation is one that an agent had with a helper of its own.
    pub is_subtask: bool,
    pub turn: Option<Turn>,
    /// Something that the agent has said, which may turn out to be its answer.
    pub answer: Option<&'a str>,
}

pub fn read(format: Format, line: &Value) -> Entry<'_> {
    match format {
        Format::Claude => claude(line),
        Format::Cline => cline(line),
        Format::Codex => codex(line),
        Format::Copilot => copilot(line),
        Format::Gemini => gemini(line),
        Format::Grok => grok(line),
        Format::Kimi => kimi(line),
        Format::Opencode => Entry::default(),
        Format::Pi => pi(line),
        Format::Qwen => qwen(line),
    }
}

fn claude(line: &Value) -> Entry<'_> {
    let (message, content) = (&line["message"], &line["message"]["content"]);
    let part = |kind: &str| content.as_array()?.iter().rfind(|part| part["type"] == kind);
    let turn = match (line["type"].as_str(), text(content)) {
        _ if ["isSidechain", "isMeta", "isCompactSummary"].iter().any(|key| line[key] == true) => None,
        (Some("user"), Some(text)) if text.starts_with("[Request interrupted") => turn(Stage::Interrupted, None),
        (Some("user"), _) if part("tool_result").is_some() => turn(Stage::Working, None),
        (Some("user"), _) => prompt(content),
        (Some("assistant"), text) if line["isApiErrorMessage"] == true => turn(Stage::Failed, text),
        (Some("assistant"), text) if message["stop_reason"] == "end_turn" => turn(Stage::Finished, text),
        (Some("assistant"), _) => match part("tool_use") {
            Some(call) => tool(&call["name"], &call["input"]),
            None => turn(Stage::Working, None),
        },
        _ => None,
    };
    Entry { id: line["sessionId"].as_str(), cwd: line["cwd"].as_str(), turn, ..Entry::default() }
}

fn codex(line: &Value) -> Entry<'_> {
    let payload = &line["payload"];
    if line["type"] == "session_meta" {
        let is_subtask = payload["source"].get("subagent").is_some();
        return Entry { id: payload["id"].as_str(), cwd: payload["cwd"].as_str(), is_subtask, ..Entry::default() };
    }
    let turn = match payload["type"].as_str().unwrap_or_default() {
        "task_started" => turn(Stage::Working, None),
        "user_message" => prompt(&payload["message"]),
        "item_completed" if payload["item"]["type"] == "UserMessage" => prompt(&payload["item"]["content"]),
        "function_call" | "custom_tool_call" => {
            let arguments = payload["arguments"].as_str().and_then(|json| serde_json::from_str(json).ok());
            tool(&payload["name"], &arguments.unwrap_or_default())
        }
        "task_complete" if payload["error"].is_object() => turn(Stage::Failed, payload["error"]["message"].as_str()),
        "task_complete" => turn(Stage::Finished, payload["last_agent_message"].as_str()),
        "turn_aborted" => turn(Stage::Interrupted, None),
        _ => None,
    };
    Entry { turn, ..Entry::default() }
}

fn copilot(line: &Value) -> Entry<'_> {
    let data = &line["data"];
    let turn = match line["type"].as_str().unwrap_or_default() {
        "session.start" => {
            return Entry { id: data["sessionId"].as_str(), cwd: data["context"]["cwd"].as_str(), ..Entry::default() };
        }
        "user.message" => prompt(&data["content"]),
        "assistant.message" if data["toolRequests"].as_array().is_none_or(Vec::is_empty) => {
            turn(Stage::Finished, data["content"].as_str())
        }
        "tool.execution_start" => tool(&data["toolName"], &data["arguments"]),
        "permission.requested" => turn(Stage::AsksPermission, data["permissionRequest"]["fullCommandText"].as_str()),
        "permission.completed" if data["result"]["kind"] != "cancelled" => turn(Stage::Working, None),
        "abort" => turn(Stage::Interrupted, None),
        "session.error" => turn(Stage::Failed, data["message"].as_str()),
        _ => None,
    };
    Entry { turn, ..Entry::default() }
}

fn gemini(line: &Value) -> Entry<'_> {
    let call = line["toolCalls"].as_array().and_then(|calls| calls.last());
    let turn = match (line["type"].as_str(), text(&line["content"]), call) {
        // With a file or a picture attached, `content` has that too.
        (Some("user"), ..) => prompt(line.get("displayContent").filter(|it| !it.is_null()).unwrap_or(&line["content"])),
        (Some("gemini"), _, Some(call)) => tool(&call["name"], &call["args"]),
        (Some("gemini"), Some(text), None) if !text.is_empty() => turn(Stage::Finished, Some(text)),
        (Some("info"), Some("Request cancelled."), _) => turn(Stage::Interrupted, None),
        (Some("error"), text, _) => turn(Stage::Failed, text),
        _ => None,
    };
    Entry { id: line["sessionId"].as_str(), is_subtask: line["kind"] == "subagent", turn, ..Entry::default() }
}

/// This is a whole document about the conversation, with nothing of its turns but a title.
fn cline(document: &Value) -> Entry<'_> {
    let (id, cwd) = (document["session_id"].as_str(), document["cwd"].as_str());
    Entry { id, cwd, turn: prompt(&document["metadata"]["title"]), ..Entry::default() }
}

fn grok(line: &Value) -> Entry<'_> {
    let update = &line["params"]["update"];
    let kind = update["sessionUpdate"].as_str().unwrap_or_default();
    let turn = match (kind, update["stop_reason"].as_str()) {
        ("user_message_chunk", _) => prompt(&update["content"]["text"]),
        ("tool_call", _) => tool(&update["title"], &update["rawInput"]),
        ("turn_completed", Some("cancelled")) => turn(Stage::Interrupted, None),
        ("turn_completed", Some("error")) => turn(Stage::Failed, update["agent_result"].as_str()),
        ("turn_completed", _) => turn(Stage::Finished, None),
        _ => None,
    };
    let answer = update["content"]["text"].as_str().filter(|_| kind == "agent_message_chunk");
    Entry { id: line["params"]["sessionId"].as_str(), turn, answer, ..Entry::default() }
}

fn kimi(line: &Value) -> Entry<'_> {
    let event = &line["event"];
    let turn = match (event["type"].as_str().or(line["type"].as_str()).unwrap_or_default(), line["reason"].as_str()) {
        ("turn.prompt", _) if line["origin"]["kind"] == "user" => prompt(&line["input"]),
        ("turn.prompt" | "interaction.resolved", _) => turn(Stage::Working, None),
        ("tool.call", _) => tool(&event["name"], &event["args"]),
        ("interaction.request", _) if line["kind"] == "approval" => {
            turn(Stage::AsksPermission, line["request"]["action"].as_str())
        }
        ("turn.ended", Some("completed")) => turn(Stage::Finished, None),
        ("turn.ended", Some("cancelled")) => turn(Stage::Interrupted, None),
        ("turn.ended", _) => turn(Stage::Failed, line["error"]["message"].as_str()),
        _ => None,
    };
    let (cwd, answer) = (line["environmentDisclosure"]["cwd"].as_str(), event["part"]["text"].as_str());
    Entry { cwd, turn, answer, ..Entry::default() }
}

fn pi(line: &Value) -> Entry<'_> {
    if line["type"] == "session" {
        return Entry { id: line["id"].as_str(), cwd: line["cwd"].as_str(), ..Entry::default() };
    }
    let (message, content) = (&line["message"], &line["message"]["content"]);
    let call = content.as_array().and_then(|parts| parts.iter().rfind(|part| part["type"] == "toolCall"));
    let turn = match (message["role"].as_str(), message["stopReason"].as_str(), call) {
        (Some("user"), ..) => prompt(content),
        (Some("assistant"), Some("aborted"), _) => turn(Stage::Interrupted, None),
        (Some("assistant"), Some("error"), _) => turn(Stage::Failed, message["errorMessage"].as_str()),
        (Some("assistant"), _, Some(call)) => tool(&call["name"], &call["arguments"]),
        (Some("assistant"), ..) => turn(Stage::Finished, text(content)),
        _ => None,
    };
    Entry { turn, ..Entry::default() }
}

fn qwen(line: &Value) -> Entry<'_> {
    let parts = &line["message"]["parts"];
    let call = parts.as_array().and_then(|parts| parts.iter().rev().find_map(|part| part.get("functionCall")));
    let turn = match (line["type"].as_str(), call) {
        (Some("user"), _) if line["provenance"] == "real_user" => prompt(parts),
        (Some("assistant"), Some(call)) => tool(&call["name"], &call["args"]),
        (Some("assistant"), None) => turn(Stage::Finished, text(parts)),
        (Some("tool_result"), _) if line["toolCallResult"]["status"] == "cancelled" => turn(Stage::Interrupted, None),
        _ => None,
    };
    Entry { id: line["sessionId"].as_str(), cwd: line["cwd"].as_str(), turn, ..Entry::default() }
}

/// Content is a text, or a list of parts of which some have one.
fn text(content: &Value) -> Option<&str> {
    content.as_str().or_else(|| content.as_array()?.iter().rev().find_map(|part| part["text"].as_str()))
}

fn turn(stage: Stage, text: Option<&str>) -> Option<Turn> {
    Some(Turn { stage, text: text.and_then(one_line) })
}

/// What an agent adds in the person's name, such as a slash command's output, comes in a tag.
fn prompt(content: &Value) -> Option<Turn> {
    let is_persons = |text: &&str| {
        let tag = text.strip_prefix('<').and_then(|rest| rest.split_once('>')).map(|(tag, _)| tag);
        !tag.is_some_and(|tag| tag.contains(['-', '_']) && !tag.contains(' '))
    };
    let parts = content.as_array().into_iter().flatten().rev().filter_map(|part| part["text"].as_str());
    turn(Stage::Prompted, Some(content.as_str().into_iter().chain(parts).find(is_persons)?))
}

fn tool(name: &Value, arguments: &Value) -> Option<Turn> {
    let keys = ["command", "cmd", "file_path", "path", "pattern", "url", "description"];
    let (name, target) = (name.as_str()?, keys.iter().find_map(|key| arguments[key].as_str()));
    turn(Stage::Working, Some(&target.map_or(name.to_owned(), |target| format!("{name}: {target}"))))
}
