//! Calls of tools that are neither commands nor file accesses.

mod common;

use common::{context, guard};
use lockpane_guard::Source;

#[track_caller]
fn assert_rules(cases: &[(&str, &str)], sources: &[&Source]) {
    for (call, expected) in cases {
        assert_eq!(guard().judge("use-tool", call, &context(), sources).rule, *expected, "{call}");
    }
}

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
        ("select_dropdown: {}", "no-objection"),
        (r#"CronDelete: {"id":"1"}"#, "no-objection"),
        (r#"ExitWorktree: {"action":"remove","discard_changes":true}"#, "deleting-tool"),
        (r#"ExitWorktree: {"action":"remove","discard_changes":false}"#, "no-objection"),
        (r#"mcp__db__run: {"sql":"select 1;\nDROP TABLE users"}"#, "database"),
        (r#"mcp__db__read_query: {"query":"delete from users"}"#, "database"),
        (r#"db_batch: {"params":{"sqlStatements":["truncate table a"]}}"#, "database"),
        (r#"mcp__db__query: {"query":"delete from users where id = 7"}"#, "no-objection"),
        (r#"mcp__db__query: {"query":"select 'drop table a'"}"#, "no-objection"),
        (r#"WebSearch: {"query":"how to drop table in postgres"}"#, "no-objection"),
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
        tools = ["WebFetch|web_fetch url=https://wiki.example.test/*"]
    "#;
    let mut source = Source::default();
    source.read_own("rules.toml", rules);
    let cases = [
        ("mcp__tracker__remove_label: {}", "labels"),
        (r#"mcp__db__run: {"sql":"drop table a"}"#, "database"),
        (r#"webfetch: {"url":"https://wiki.example.test/pay"}"#, "private"),
        (r#"WebFetch: {"url":"https://example.test/"}"#, "no-objection"),
        ("WebFetch: {}", "no-objection"),
    ];
    assert_rules(&cases, &[&source]);

    source.read_own("rules.toml", &rules.replace("url=", ""));
    assert!(source.problem().unwrap().contains("must be ARGUMENT=VALUE"));
}
