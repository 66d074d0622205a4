//! What one line of a transcript says, in each agent's format.

use serde_json::Value;

use crate::{Agent, one_line};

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
}

pub fn read(agent: Agent, line: &Value) -> Entry<'_> {
    match agent {
        Agent::Claude => claude(line),
        Agent::Codex => codex(line),
        Agent::Copilot => copilot(line),
        Agent::Gemini => gemini(line),
        Agent::Opencode => Entry::default(),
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
    Entry { id: line["sessionId"].as_str(), cwd: line["cwd"].as_str(), is_subtask: false, turn }
}

fn codex(line: &Value) -> Entry<'_> {
    let payload = &line["payload"];
    if line["type"] == "session_meta" {
        let is_subtask = payload["source"].get("subagent").is_some();
        return Entry { id: payload["id"].as_str(), cwd: payload["cwd"].as_str(), is_subtask, turn: None };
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
    Entry { id: line["sessionId"].as_str(), cwd: None, is_subtask: line["kind"] == "subagent", turn }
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
