//! Visits every command in a script, in order. Each step takes what is on standard input and returns what it prints.
//!
//! Invariant: in the line itself every branch is visited, whatever its condition, and so is a function that nothing
//! calls. In a script on disk, which serves many purposes, what is known not to run is passed over.

use std::mem;
use std::rc::Rc;

use brush_parser::ast::{
    self, AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};

use super::{branches, conditions, words};
use crate::budget::WORD_COST;
use crate::line::Line;
use crate::loss::Change;
use crate::rules::Access;
use crate::unknown::{NAME, OUTPUT, SECRET, VARIABLE};
use crate::{effects, paths, scripts, written};

/// What the walk has left for later, and what it is inside.
#[derive(Default)]
pub struct Frames {
    pub traps: Vec<String>,
    uncalled: Vec<(String, Rc<ast::FunctionBody>)>,
    /// The functions being run, each with the value of `forks` when it was called.
    calls: Vec<(String, usize)>,
    /// How many pipelines and background jobs the command in hand is inside.
    forks: usize,
    /// Whether the last command succeeded, if it was a test that could be decided.
    pub(super) outcome: Option<bool>,
}

/// What a redirection names in place of a file, when it sends output to the screen all the same.
const SCREENS: [&str; 5] = ["1", "2", "/dev/stdout", "/dev/stderr", "/dev/tty"];

/// Where a command's input comes from and its output goes.
struct Streams {
    input: String,
    /// Each file that standard output goes to, and whether it is appended to.
    files: Vec<(String, bool)>,
    /// The process substitutions that it goes to.
    readers: Vec<ast::CompoundList>,
}

impl Streams {
    fn new(input: &str) -> Self {
        Self { input: input.to_owned(), files: Vec::new(), readers: Vec::new() }
    }
}

/// Judges a script in the present shell.
pub fn walk_script(line: &mut Line, text: &str, input: &str) -> String {
    line.nested(text.len(), |line| match super::parse(text) {
        Ok(program) => program.complete_commands.iter().map(|list| walk_list(line, list, input)).collect(),
        Err(fault) => {
            line.fault(fault);
            OUTPUT.into()
        }
    })
}

/// Judges a script and what it leaves behind: its traps, and functions that a later line could call.
pub fn whole_script(line: &mut Line, text: &str, input: &str) -> String {
    let outer = (mem::take(&mut line.frames.traps), mem::take(&mut line.frames.uncalled));
    let output = walk_script(line, text, input);
    for trap in mem::take(&mut line.frames.traps) {
        walk_script(line, &trap, "");
    }
    while let Some((name, body)) = line.frames.uncalled.pop().filter(|_| !line.is_in_script()) {
        in_subshell(line, |line| call_function(line, &name, &body, None, ""));
    }
    (line.frames.traps, line.frames.uncalled) = outer;
    output
}

pub fn in_subshell<T>(line: &mut Line, inside: impl FnOnce(&mut Line) -> T) -> T {
    let outer = line.scope.clone();
    line.spend(outer.size() * WORD_COST);
    let result = inside(line);
    line.scope = outer;
    result
}

pub(super) fn perhaps(line: &mut Line, inside: impl FnOnce(&mut Line) -> String) -> String {
    let before = line.scope.clone();
    line.spend(before.size() * WORD_COST);
    let output = inside(line);
    line.scope.doubt_since(before, &line.place);
    output
}

pub(super) fn walk_list(line: &mut Line, list: &ast::CompoundList, input: &str) -> String {
    let each = |ast::CompoundListItem(chain, separator): &ast::CompoundListItem| match separator {
        ast::SeparatorOperator::Async => in_subshell(line, |line| forking(line, |line| walk_chain(line, chain, input))),
        ast::SeparatorOperator::Sequence => walk_chain(line, chain, input),
    };
    list.0.iter().map(each).collect()
}

fn walk_chain(line: &mut Line, chain: &ast::AndOrList, input: &str) -> String {
    let started_in = line.scope.cwd.clone();
    let mut output = walk_pipeline(line, &chain.first, input);
    let certain = line.scope.clone();
    for next in &chain.additional {
        let outcome = line.frames.outcome;
        output += &match (next, outcome) {
            (AndOr::And(_), Some(false)) | (AndOr::Or(_), Some(true)) => continue,
            (AndOr::And(pipeline), _) => walk_pipeline(line, pipeline, input),
            (AndOr::Or(pipeline), _) => perhaps(line, |line| walk_pipeline(line, pipeline, input)),
        };
        line.frames.outcome = outcome.and(line.frames.outcome);
    }
    line.scope.doubt_variables_since(&certain);
    let is_checked = line.scope.exits_on_error || matches!(chain.additional.last(), Some(AndOr::Or(_)));
    let is_plain = matches!(chain.first.seq[..], [Command::Simple(_)]);
    if line.scope.cwd != started_in && is_plain && !is_checked {
        line.scope.cwd_if_cd_failed = Some(started_in);
    }
    output
}

fn walk_pipeline(line: &mut Line, pipeline: &ast::Pipeline, input: &str) -> String {
    let output = match &pipeline.seq[..] {
        [only] => walk_command(line, only, input),
        several => several.iter().fold(input.to_owned(), |input, command| {
            in_subshell(line, |line| forking(line, |line| walk_command(line, command, &input)))
        }),
    };
    let is_test = matches!(pipeline.seq[..], [Command::Simple(_) | Command::ExtendedTest(..)]);
    line.frames.outcome = line.frames.outcome.filter(|_| is_test).map(|outcome| outcome != pipeline.bang);
    output
}

fn forking(line: &mut Line, inside: impl FnOnce(&mut Line) -> String) -> String {
    line.frames.forks += 1;
    let output = inside(line);
    line.frames.forks -= 1;
    output
}

fn walk_command(line: &mut Line, command: &Command, input: &str) -> String {
    if !line.spend(WORD_COST + input.len()) {
        return String::new();
    }
    line.frames.outcome = None;
    match command {
        Command::Simple(simple) => walk_simple(line, simple, input),
        Command::Compound(compound, redirects) => {
            redirected(line, redirects.as_ref(), input, |line, input| walk_compound(line, compound, input))
        }
        Command::ExtendedTest(test, redirects) => {
            redirected(line, redirects.as_ref(), input, |line, _| branches::walk_test(line, &test.expr))
        }
        Command::Function(ast::FunctionDefinition { fname, body }) => {
            let body = Rc::new(body.clone());
            Rc::make_mut(&mut line.scope.functions).insert(fname.value.clone(), body.clone());
            line.frames.uncalled.push((fname.value.clone(), body));
            String::new()
        }
    }
}

fn walk_compound(line: &mut Line, compound: &CompoundCommand, input: &str) -> String {
    match compound {
        CompoundCommand::BraceGroup(group) => walk_list(line, &group.list, input),
        CompoundCommand::Subshell(subshell) => in_subshell(line, |line| walk_list(line, &subshell.list, input)),
        CompoundCommand::Coprocess(coprocess) => in_subshell(line, |line| walk_command(line, &coprocess.body, "")),
        CompoundCommand::Arithmetic(arithmetic) => {
            words::expand_here_document(line, &arithmetic.expr.value);
            String::new()
        }
        CompoundCommand::ArithmeticForClause(clause) => {
            for part in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                words::expand_here_document(line, &part.value);
            }
            if let Some((counter, _)) = clause.initializer.as_ref().and_then(|first| first.value.split_once('=')) {
                line.scope.set(counter.trim(), vec![NAME.into()]);
            }
            perhaps(line, |line| walk_list(line, &clause.body.list, input))
        }
        CompoundCommand::ForClause(clause) => branches::for_loop(line, clause, input),
        CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
            branches::while_loop(line, &clause.0, &clause.1.list, input)
        }
        CompoundCommand::IfClause(clause) => branches::if_clause(line, clause, input),
        CompoundCommand::CaseClause(clause) => branches::case_clause(line, clause, input),
    }
}

fn walk_simple(line: &mut Line, command: &ast::SimpleCommand, input: &str) -> String {
    let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
    let mut streams = Streams::new(input);
    let mut words = command.word_or_name.as_ref().map(|name| words::expand(line, &name.value)).unwrap_or_default();
    let declares = ["export", "local", "declare", "typeset", "readonly"];
    let declares = words.first().is_some_and(|name| declares.contains(&name.as_str()));
    for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
        match item {
            Item::AssignmentWord(assignment, _) if declares => words.push(assign(line, assignment)),
            Item::Word(word) | Item::AssignmentWord(_, word) => words.extend(words::expand(line, &word.value)),
            Item::IoRedirect(redirect) => open_redirect(line, redirect, &mut streams),
            Item::ProcessSubstitution(_, subshell) => {
                let output = in_subshell(line, |line| walk_list(line, &subshell.list, input));
                words.push(written::pipe_holding(line, output));
            }
        }
    }
    let mut assignments = Vec::new();
    for item in prefix {
        match item {
            Item::IoRedirect(redirect) => open_redirect(line, redirect, &mut streams),
            Item::AssignmentWord(assignment, _) => assignments.push(assignment),
            Item::Word(_) | Item::ProcessSubstitution(..) => {}
        }
    }
    let output = if words.is_empty() {
        assignments.into_iter().for_each(|assignment| drop(assign(line, assignment)));
        // As in `$(< file)`.
        if streams.input == input { String::new() } else { streams.input.clone() }
    } else if assignments.is_empty() {
        call_or_run(line, &words, &streams.input)
    } else {
        let outer = line.scope.clone();
        let names: Vec<_> = assignments.into_iter().map(|assignment| assign(line, assignment)).collect();
        names.iter().for_each(|name| line.scope.export(name));
        let output = call_or_run(line, &words, &streams.input);
        for name in names {
            line.scope.set(&name, outer.get(&name, &line.place).unwrap_or_else(|| vec![VARIABLE.into()]));
        }
        output
    };
    match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["[", test @ .., "]"] | ["test", test @ ..] => conditions::test(line, test),
        _ => line.frames.outcome = None,
    }
    deliver(line, output, streams)
}

/// Returns the variable's name.
fn assign(line: &mut Line, assignment: &ast::Assignment) -> String {
    let (name, is_element) = match &assignment.name {
        AssignmentName::VariableName(name) => (name, false),
        AssignmentName::ArrayElementName(name, _) => (name, true),
    };
    let old = (assignment.append || is_element).then(|| line.scope.get(name, &line.place));
    let mut values = old.map(|old| old.unwrap_or_else(|| vec![VARIABLE.into()])).unwrap_or_default();
    match &assignment.value {
        AssignmentValue::Scalar(word) => {
            let start = values.pop_if(|_| !is_element).unwrap_or_default();
            values.push(start + &words::expand_unsplit(line, &word.value));
        }
        AssignmentValue::Array(items) => {
            items.iter().for_each(|(_, word)| values.extend(words::expand(line, &word.value)))
        }
    }
    effects::set_variable(line, name, values);
    name.clone()
}

fn call_or_run(line: &mut Line, words: &[String], input: &str) -> String {
    match line.scope.functions.get(&words[0]).cloned() {
        Some(body) => call_function(line, &words[0], &body, Some(words[1..].into()), input),
        None => {
            let name = &words[0];
            let is_known = name.contains('/') || line.installed.contains(name) || line.programs.builtins.has(name);
            line.may_have_moved |= !is_known && !line.is_guessing;
            effects::run(line, words, input)
        }
    }
}

fn call_function(
    line: &mut Line,
    name: &str,
    body: &Rc<ast::FunctionBody>,
    parameters: Option<Rc<[String]>>,
    input: &str,
) -> String {
    if let Some((_, forks)) = line.frames.calls.iter().find(|(called, _)| called == name) {
        if line.frames.forks > *forks {
            line.raise("fork-bomb", name);
        }
        return OUTPUT.into();
    }
    line.frames.uncalled.retain(|(_, other)| !Rc::ptr_eq(other, body));
    line.frames.calls.push((name.to_owned(), line.frames.forks));
    let outer = mem::replace(&mut line.scope.parameters, parameters);
    let output = line.nested(line.frames.uncalled.len(), |line| {
        redirected(line, body.1.as_ref(), input, |line, input| walk_compound(line, &body.0, input))
    });
    line.scope.parameters = outer;
    line.frames.calls.pop();
    output
}

fn redirected(
    line: &mut Line,
    redirects: Option<&ast::RedirectList>,
    input: &str,
    inside: impl FnOnce(&mut Line, &str) -> String,
) -> String {
    let mut streams = Streams::new(input);
    redirects.iter().flat_map(|list| &list.0).for_each(|redirect| open_redirect(line, redirect, &mut streams));
    let output = inside(line, &streams.input);
    deliver(line, output, streams)
}

fn open_redirect(line: &mut Line, redirect: &IoRedirect, streams: &mut Streams) {
    let keeps_content = matches!(redirect, IoRedirect::File(_, Kind::ReadAndWrite, _));
    let is_duplicate = matches!(redirect, IoRedirect::File(_, _, Target::Duplicate(_)));
    let (word, is_output, appends) = match redirect {
        IoRedirect::HereString(_, word) => return streams.input = words::expand_unsplit(line, &word.value) + "\n",
        IoRedirect::HereDocument(_, here) if here.requires_expansion => {
            return streams.input = words::expand_here_document(line, &here.doc.value);
        }
        IoRedirect::HereDocument(_, here) => return streams.input.clone_from(&here.doc.value),
        IoRedirect::File(_, _, Target::Fd(_)) => return,
        IoRedirect::File(_, Kind::Read, Target::ProcessSubstitution(_, subshell)) => {
            return streams.input = in_subshell(line, |line| walk_list(line, &subshell.list, &streams.input));
        }
        IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
            return streams.readers.push(subshell.list.clone());
        }
        IoRedirect::File(_, Kind::Read | Kind::DuplicateInput, Target::Filename(word) | Target::Duplicate(word)) => {
            for path in words::expand(line, &word.value) {
                paths::access(line, Access::Read, &path);
                streams.input =
                    written::content_of(line, &path).unwrap_or_else(|| scripts::stand_in_for(line, &[&path]).into());
            }
            return;
        }
        IoRedirect::File(fd, kind, Target::Filename(word) | Target::Duplicate(word)) => {
            (word, matches!(fd, None | Some(1)), matches!(kind, Kind::Append))
        }
        IoRedirect::OutputAndError(word, appends) => (word, true, *appends),
    };
    for path in words::expand(line, &word.value) {
        if is_duplicate && path.chars().all(|c| c.is_ascii_digit() || c == '-') {
            // It names another stream, and no file.
        } else if appends || keeps_content {
            paths::access(line, Access::Write, &path);
        } else {
            paths::destroy(line, Change::Overwrite, &path);
        }
        if is_output {
            streams.files.push((path, appends));
        }
    }
}

fn deliver(line: &mut Line, output: String, streams: Streams) -> String {
    for reader in &streams.readers {
        in_subshell(line, |line| walk_list(line, reader, &output));
    }
    if output.contains(SECRET) && streams.files.iter().any(|(path, _)| SCREENS.contains(&path.as_str())) {
        line.raise("print-secret-variable", "");
    }
    for (path, appends) in &streams.files {
        let before = if *appends { written::content_of(line, path).unwrap_or_default() } else { String::new() };
        written::remember(line, path, before + &output);
    }
    if streams.files.is_empty() && line.spend(output.len()) { output } else { String::new() }
}
