//! Follows loops, `if`, `case` and `[[ ]]`.

use brush_parser::ast::{self, ExtendedTestExpr};

use super::walk::{perhaps, walk_list};
use super::{conditions, words};
use crate::line::Line;
use crate::place::{file_name, is_everything};
use crate::unknown::{NAME, VARIABLE};

/// The body is followed once, or in a script once for each `shift` that leaves arguments to go through.
pub(super) fn while_loop(
    line: &mut Line,
    condition: &ast::CompoundList,
    body: &ast::CompoundList,
    input: &str,
) -> String {
    let left = |line: &Line| line.scope.parameters.as_ref().map_or(0, |parameters| parameters.len());
    let mut output = String::new();
    loop {
        let before = left(line);
        output += &walk_list(line, condition, input);
        output += &perhaps(line, |line| walk_list(line, body, input));
        if !line.is_in_script() || !(1..before).contains(&left(line)) {
            return output;
        }
    }
}

pub(super) fn if_clause(line: &mut Line, clause: &ast::IfClauseCommand, input: &str) -> String {
    let mut output = walk_list(line, &clause.condition, input);
    let mut outcome = line.frames.outcome;
    if outcome != Some(false) {
        output += &perhaps(line, |line| walk_list(line, &clause.then, input));
    }
    for other in clause.elses.iter().flatten() {
        if outcome == Some(true) {
            break;
        }
        output += &perhaps(line, |line| {
            let printed = other.condition.as_ref().map(|condition| walk_list(line, condition, input));
            outcome = printed.as_ref().and(line.frames.outcome);
            let body = (outcome != Some(false)).then(|| walk_list(line, &other.body, input));
            printed.into_iter().chain(body).collect()
        });
    }
    output
}

pub(super) fn case_clause(line: &mut Line, clause: &ast::CaseClauseCommand, input: &str) -> String {
    let (value, mut output) = (words::expand_unsplit(line, &clause.value.value), String::new());
    let mut falls_through = false;
    for case in &clause.cases {
        let patterns: Vec<_> = case.patterns.iter().map(|word| words::expand_unsplit(line, &word.value)).collect();
        let matches: Vec<_> = patterns.iter().map(|pattern| conditions::is_case(line, pattern, &value)).collect();
        if !falls_through && matches.iter().all(|is_match| *is_match == Some(false)) {
            continue;
        }
        output.extend(case.cmd.as_ref().map(|body| perhaps(line, |line| walk_list(line, body, input))));
        falls_through = !matches!(case.post_action, ast::CaseItemPostAction::ExitCase);
        if matches.contains(&Some(true)) && !falls_through {
            break;
        }
    }
    output
}

pub(super) fn for_loop(line: &mut Line, clause: &ast::ForClauseCommand, input: &str) -> String {
    let mut values: Vec<String> = match &clause.values {
        Some(words) => words.iter().flat_map(|word| words::expand(line, &word.value)).collect(),
        None => words::expand(line, "\"$@\""),
    };
    if values.is_empty() && !line.is_in_script() {
        values.push(VARIABLE.into());
    }
    let each = |value: String| {
        // One file at a time, so `${file%.zip}` of `*.zip` is not everything.
        let is_some_files = !is_everything(file_name(&value));
        let value = if is_some_files { value.replace('*', NAME.encode_utf8(&mut [0; 4])) } else { value };
        line.scope.set(&clause.variable_name, vec![value]);
        walk_list(line, &clause.body.list, input)
    };
    values.into_iter().map(each).collect()
}

pub(super) fn walk_test(line: &mut Line, test: &ExtendedTestExpr) -> String {
    let is_simple = matches!(test, ExtendedTestExpr::UnaryTest(..) | ExtendedTestExpr::BinaryTest(..));
    let mut pending = vec![test];
    while let Some(test) = pending.pop() {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => pending.extend([&**left, right]),
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => pending.push(inner),
            ExtendedTestExpr::UnaryTest(operator, word) => {
                let word = words::expand_unsplit(line, &word.value);
                conditions::test(line, &[&operator.to_string(), &word]);
            }
            ExtendedTestExpr::BinaryTest(operator, left, right) => {
                let [left, right] = [left, right].map(|word| words::expand_unsplit(line, &word.value));
                conditions::test(line, &[&left, &operator.to_string(), &right]);
            }
        }
    }
    line.frames.outcome = line.frames.outcome.filter(|_| is_simple);
    String::new()
}
