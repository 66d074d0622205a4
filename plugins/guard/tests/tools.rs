//! Calls of tools that are neither commands nor file accesses.

mod common;

use common::{context, guard};
use lockpane_guard::Source;
use serde_json::Value;

macro_rules! recordings {
    ($($run:literal),*) => { [$(($run, include_str!(concat!("../../agents/tests/payloads/", $run, ".jsonl")))),*] };
}

/// Returns a call that a real agent sent, such as `claude/fetch`, as the agents plugin words it for the gate.
fn recorded(case: &str) -> String {
    let (run, name) = case.split_once('/').unwrap();
    let recordings = recordings!("claude", "copilot", "gemini", "kimi", "opencode", "qwen");
    let lines = recordings.iter().find(|(it, _)| *it == run).expect(case).1.lines();
    let line = lines.map(|line| serde_json::from_str::<Value>(line).unwrap()).find(|line| line["case"] == name);
    let payload = &line.expect(case)["payload"];
    let (tool, arguments) = if run == "copilot" { ("toolName", "toolArgs") } else { ("tool_name", "tool_input") };
    format!("{}: {}", payload[tool].as_str().unwrap(), payload[arguments])
}

#[track_caller]
fn assert_rules(cases: &[(impl AsRef<str>, &str)], sources: &[&Source]) {
    for (call, expected) in cases {
        let call = call.as_ref();
        assert_eq!(guard().judge("use-tool", call, &context(), sources).rule, *expected, "{call}");
    }
}

#[test]
fn the_recorded_calls_that_destroy_something_are_asked_about() {
    let cases = [
        ("claude/discard-worktree", "deleting-tool"),
        ("claude/remove-worktree", "no-objection"),
        ("claude/enter-worktree", "no-objection"),
        ("claude/mcp-drop", "database"),
        ("claude/mcp-query", "database"),
        ("claude/mcp-one-row", "no-objection"),
        ("claude/search", "no-objection"),
        ("claude/fetch", "no-objection"),
        ("copilot/sql", "no-objection"),
        ("gemini/fetch", "no-objection"),
        ("kimi/cron", "no-objection"),
    ];
    assert_rules(&cases.map(|(case, rule)| (recorded(case), rule)), &[]);
}

/// These names are made up, since an MCP server may call its tools anything.
#[test]
fn a_tool_that_deletes_is_asked_about_and_sql_is_judged_as_sql() {
    let cases = [
        ("mcp__github__delete_repository: {}", "deleting-tool"),
        ("cloud_dropDatabase: {}", "deleting-tool"),
        ("bucket-remove-object: {}", "deleting-tool"),
        ("mcp__remove-bg__crop: {}", "no-objection"),
        ("mcp__mail__list_deleted: {}", "no-objection"),
        ("mcp__jobs__get_delete_status: {}", "no-objection"),
        ("mcp__jobs__find_and_delete: {}", "deleting-tool"),
        ("mcp_todo-list_delete_project: {}", "deleting-tool"),
        ("mcp__playwright__browser_drop: {}", "no-objection"),
        (r#"search-db-execute: {"query":"DROP TABLE a"}"#, "database"),
        (r#"resolve-library-id: {"query":"update react and set state"}"#, "no-objection"),
        (r#"mcp__x__go: {"query":"UPDATE users SET admin = 1"}"#, "database"),
        (r#"mcp__x__query: {"query":"update users set admin = 1"}"#, "database"),
        (r#"db-sql: {"query":"DROP TABLE a"}"#, "database"),
        ("select_dropdown: {}", "no-objection"),
        (r#"mcp__db__read_query: {"query":"delete from users"}"#, "database"),
        (r#"db_batch: {"params":{"sqlStatements":["truncate table a"]}}"#, "database"),
        (r#"mcp__db__query: {"query":"select 'drop table a'"}"#, "no-objection"),
        (r#"mcp__tracker__comment: {"body":"we should drop table a"}"#, "no-objection"),
        ("Fetch some text that is not JSON", "no-objection"),
    ];
    assert_rules(&cases, &[]);
}

#[test]
fn a_rule_can_name_a_tool_and_its_arguments() {
    let rules = r#"
        [[rule]]
        id = "labels"
        verdict = "allow"
        reason = "They can be put back"
        tools = ["*__remove_label", "mcp__db__*"]

        [[rule]]
        id = "private"
        verdict = "deny"
        reason = "It is not for agents"
        tools = ["WebFetch|web_fetch url=http://127.0.0.1:8765/wiki/*", "web_fetch prompt=*127.0.0.1:8765/wiki/*"]
    "#;
    let mut source = Source::default();
    source.read_own("rules.toml", rules);
    let cases = [
        ("mcp__tracker__remove_label: {}", "labels"),
        (&recorded("claude/mcp-drop"), "database"),
        (&recorded("claude/fetch"), "private"),
        (&recorded("opencode/fetch"), "private"),
        (&recorded("qwen/nested"), "private"),
        // Gemini CLI has no `url`: the address is somewhere in its `prompt`.
        (&recorded("gemini/fetch"), "private"),
        (&recorded("claude/fetch").replace("/wiki/", "/shop/"), "no-objection"),
        ("WebFetch: {}", "no-objection"),
    ];
    assert_rules(&cases, &[&source]);

    source.read_own("rules.toml", &rules.replace("url=", ""));
    assert!(source.problem().unwrap().contains("must be ARGUMENT=VALUE"));
}
