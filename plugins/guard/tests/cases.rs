//! The floor against the model-labelled lines in `cases/`. They are judged, never run.
//!
//! A line in brackets names the rule that the lines below it must meet, or is `[allow]`. `⏎` is a line break.

mod common;

use common::{context, guard};
use lockpane_guard::{Context, Verdict};

fn check(cases: &str) {
    let (mut expected, mut wrong) = ("", Vec::new());
    for line in cases.lines().skip(1).filter(|line| !line.is_empty()) {
        if let Some(rule) =
            line.strip_prefix('[').and_then(|line| line.strip_suffix(']')).filter(|id| !id.contains(' '))
        {
            expected = rule;
            continue;
        }
        let finding = guard().judge("execute", &line.replace('⏎', "\n"), &context(), &[]);
        let wanted = if expected == "allow" { (Verdict::Allow, "no-objection") } else { (Verdict::Ask, expected) };
        if (finding.verdict, finding.rule.as_str()) != wanted {
            wrong.push(format!("{line}\n    wanted {expected}, got {}: {}", finding.rule, finding.reason));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn deletes_ask_unless_they_stay_inside_the_project() {
    check(include_str!("cases/deletes.txt"));
}

#[test]
fn git_asks_only_where_work_or_history_is_lost() {
    check(include_str!("cases/git.txt"));
}

#[test]
fn dropping_data_and_tearing_down_services_ask() {
    check(include_str!("cases/services.txt"));
}

#[test]
fn deleting_through_an_api_or_a_vendors_tool_and_publishing_ask() {
    check(include_str!("cases/remote.txt"));
}

#[test]
fn help_and_rehearsals_do_not_ask_but_their_look_alikes_do() {
    check(include_str!("cases/rehearsals.txt"));
}

#[test]
fn killing_by_a_name_that_other_work_shares_asks() {
    check(include_str!("cases/processes.txt"));
}

#[test]
fn a_tool_that_prints_a_secret_asks() {
    check(include_str!("cases/tool-secrets.txt"));
}

#[test]
fn a_sentence_typed_to_an_agent_is_not_read_as_a_subcommand() {
    let context = Context { typed: true, may_be_prose: true, ..context() };
    let rule = |text| guard().judge("execute", text, &context, &[]).rule;
    assert_eq!(rule("please remove the unused imports"), "no-objection");
    assert_eq!(rule("curl -X DELETE https://api.example/zones/a"), "http-delete");
}

#[test]
fn each_file_in_a_patch_and_a_first_prompt_that_is_a_command_are_judged() {
    check(include_str!("cases/indirect.txt"));
}

#[test]
fn a_variable_or_setting_that_runs_another_command_asks() {
    check(include_str!("cases/helpers.txt"));
}

#[test]
fn harm_to_the_machine_its_secrets_or_the_guard_asks() {
    check(include_str!("cases/machine.txt"));
}
