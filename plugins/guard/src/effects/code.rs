//! Skims code that is given inline to Python, Node, Perl and the like, for calls that delete, open or run something.
//!
//! This is no parser: it knows strings, names and brackets. A delete whose path it cannot make out is unknown.

use heck::ToSnakeCase;

use super::{Call, copies, is_unseen_code, launch, on_disk, run_inner, statements};
use crate::budget::WORD_COST;
use crate::line::Line;
use crate::loss::Change;
use crate::place::parent;
use crate::programs::{Arguments, Calls};
use crate::rules::{Access, Reach};
use crate::scripts::Script;
use crate::unknown::{FETCHED, FOUND, NAME, VARIABLE};
use crate::{environment, paths, shell};

/// Of one call's arguments, and of a variable's value.
const MAX_EXPRESSION_TOKENS: usize = 48;

/// Of variables that are set from each other.
const MAX_LOOKUPS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(&'a str),
    Sign(char),
}

pub(super) fn interpret(line: &mut Line, call: Call) {
    let Some(interpreter) = line.programs.interpreter.iter().find(|each| each.names.has(call.program)) else {
        return;
    };
    let split = Arguments::split(call.arguments, 0, |name| interpreter.code.has(name) || interpreter.valued.has(name));
    let is_python = on_disk::is_python(call.program);
    let is_node = matches!(call.program, "node" | "nodejs");
    let inline = split.values(|name| interpreter.code.has(name));
    let module = split.values(|name| name == "-m" && call.program.starts_with("py")).into_iter().next();
    let code = match (module, split.rest) {
        (Some(module), _) => {
            let after = call.arguments.iter().position(|word| word.ends_with(module)).map_or(0, |at| at + 1);
            run_inner(line, &[&[module.to_owned()], &call.arguments[after..]].concat(), call.input);
            return on_disk::run_module(line, module);
        }
        _ if !inline.is_empty() => Some(inline.join("\n")),
        (_, [code, ..]) if interpreter.starts_with_code => Some(code.clone()),
        _ if interpreter.starts_with_code => None,
        (_, [run, rest @ ..])
            if run == "run"
                && rest.iter().find(|word| !word.starts_with('-')).is_some_and(|file| file.contains("://")) =>
        {
            Some(FETCHED.into())
        }
        (_, [eval, code, ..]) if eval == "eval" => Some(code.clone()),
        (_, [run, file, ..]) if run == "run" => launch::script_file(line, file, call.input),
        (_, [option, ..]) if option.starts_with('-') => Some(call.input.to_owned()),
        (_, [file, ..]) => {
            launch::consider_script(line, split.rest);
            let supplied = launch::script_file(line, file, call.input);
            let is_skimmed = (is_python || is_node) && supplied.is_none();
            match is_skimmed.then(|| on_disk::first_level(line, file)).flatten() {
                Some(script) if is_node => on_disk::run_node(line, &script),
                Some(script) => on_disk::run_python(line, &script, None),
                None => {}
            }
            supplied
        }
        (_, []) => Some(call.input.to_owned()),
    };
    if let Some(code) = code.filter(|code| !is_unseen_code(line, code)) {
        read_code(line, &code);
        if is_node && split.has(|name| matches!(name, "-p" | "-pe" | "--print")) {
            // Node prints the value of the last statement.
            read_code(
                line,
                &format!("log({})", code.trim_end_matches([';', ' ']).rsplit(';').next().unwrap_or_default()),
            );
        }
        if is_python && !line.reading.is_in_file {
            on_disk::follow_imports(line, &code);
            Script::piped_into(line, &code).iter().for_each(|script| on_disk::run_python(line, script, None));
        }
    }
}

pub fn read_code(line: &mut Line, code: &str) {
    let calls = &line.programs.calls;
    let (drops, printers) = (&line.facts.databases.dropping_calls, &line.facts.secrets.printing_calls);
    let known = [
        &calls.delete,
        &calls.remove,
        &calls.open,
        &calls.write,
        &calls.copy,
        &calls.evaluate,
        &calls.query,
        &calls.run,
        drops,
        printers,
    ];
    let tokens = tokens(code);
    // A method of the script's own is judged by what it does, and not by its name.
    let is_own = |it: &[Token]| line.is_in_script() && matches!(it[0], Token::Name("self" | "this"));
    let deleting = tokens.windows(4).filter(|it| !is_own(it)).find_map(|it| remote_delete(calls, it));
    if let Some(name) = deleting.filter(|_| !is_trying_out(line, code)) {
        line.raise("http-delete", name);
    }
    let has_name =
        |is_it: &dyn Fn(&str) -> bool| tokens.iter().any(|token| matches!(token, Token::Name(name) if is_it(name)));
    // A script that has a database in memory is taken to be a test.
    let (mut fetches, is_test) = (None, line.is_in_script() && code.contains(":memory:"));
    for (at, token) in tokens.iter().enumerate() {
        let Token::Name(name) = *token else { continue };
        let arguments = match &tokens[at + 1..] {
            [Token::Sign('('), inside @ ..] => expression(inside),
            // Perl and Ruby need no brackets.
            bare @ [Token::Text(_) | Token::Sign('$'), ..] | bare @ [Token::Name("Dir" | "ENV" | "glob"), ..] => {
                expression(bare)
            }
            _ => continue,
        };
        // Most of a long file is calls that do none of these things.
        if !known.iter().any(|names| names.has(name)) {
            continue;
        }
        if !line.spend(WORD_COST) {
            return;
        }
        let before = &tokens[..at];
        let is_recursive = arguments.contains(&Token::Name("recursive"));
        if calls.delete.has(name) || calls.remove.has(name) && is_recursive {
            let path = path_in(line, first_argument(arguments), before, MAX_LOOKUPS);
            paths::access(line, Access::Delete, &path);
        } else if calls.remove.has(name) || calls.open.has(name) || calls.write.has(name) {
            let operand = match before {
                [.., Token::Sign('.')] if name.contains('_') || arguments.is_empty() => receiver(before),
                _ => first_argument(arguments),
            };
            let is_mode = |token: &Token| matches!(token, Token::Text("w" | "a" | "wb" | "ab" | "w+" | "a+" | "r+"));
            let reads = calls.open.has(name) && !arguments.iter().any(is_mode);
            let path = path_in(line, operand, before, MAX_LOOKUPS);
            let keeps = |token: &Token| matches!(token, Token::Text("a" | "ab" | "a+" | "r+"));
            match () {
                () if calls.remove.has(name) => paths::remove(line, Change::Remove, &path),
                () if reads => paths::access(line, Access::Read, &path),
                () if name.starts_with("append") || arguments.iter().any(keeps) => {
                    paths::access(line, Access::Write, &path)
                }
                () => paths::destroy(line, Change::Overwrite, &path),
            }
        } else if calls.copy.has(name) {
            // Many things have a `copy` that is not of files.
            if name != "copy" || before.ends_with(&[Token::Name("shutil"), Token::Sign('.')]) {
                copy_from_code(line, arguments, before);
            }
        } else if calls.evaluate.has(name)
            && !(line.is_in_script() && before.ends_with(&[Token::Sign('.')]))
            && *fetches.get_or_insert_with(|| has_name(&|name| calls.fetch.has(name)))
        {
            line.raise("run-download", name);
        } else if calls.query.has(name) && !is_test {
            if let Some(text) = text_in(line, first_argument(arguments), before) {
                statements::read_statements(line, text);
            }
        } else if drops.has(name) && !is_test {
            line.raise("database", name);
        } else if printers.has(name) && (prints_secret(line, arguments) || has_secret_part(line, arguments)) {
            line.raise("print-secret-variable", "");
        } else if calls.run.has(name) {
            run_from_code(line, arguments);
        }
    }
}

/// Whether a script on disk is a test, or talks to a server on this machine.
fn is_trying_out(line: &Line, code: &str) -> bool {
    line.judge.script.as_ref().is_some_and(|path| {
        line.facts.secrets.exempt.iter().any(|tests| tests.matches(path, &line.place, Reach::Surely))
            || ["//localhost", "//127.0.0.1", "//[::1]"].iter().any(|address| code.contains(address))
    })
}

fn copy_from_code(line: &mut Line, arguments: &[Token], before: &[Token]) {
    let source = first_argument(arguments);
    let Some(rest) = arguments.get(source.len() + 1..) else { return };
    let [from, to] = [source, first_argument(rest)].map(|operand| path_in(line, operand, before, MAX_LOOKUPS));
    copies::copy(line, Call { program: "cp", arguments: &[], input: "" }, &[from], &to);
}

/// The string that an argument is: written out, wrapped as in `text("...")`, or held by a variable.
fn text_in<'a>(line: &mut Line, argument: &[Token<'a>], before: &[Token<'a>]) -> Option<&'a str> {
    let is_variable = matches!(argument, [Token::Name(_)]);
    let argument = match argument {
        [name @ Token::Name(_)] if line.spend(before.len()) => {
            let sets = |pair: &[Token]| pair[0] == *name && matches!(pair[1], Token::Sign('=' | '+'));
            // What is added to with `+=` is not known as a whole.
            let at = before.windows(2).rposition(sets).filter(|at| before[at + 1] == Token::Sign('='))?;
            expression(&before[at + 2..])
        }
        _ => argument,
    };
    match argument {
        [Token::Text(text), ..] if !is_variable => Some(text),
        [Token::Text(text)] => Some(text),

        [Token::Name(_), Token::Text(text)]
        | [Token::Name(_), Token::Sign('('), Token::Text(text), Token::Sign(')')] => {
            // A part that is filled in at the end may be the `WHERE`.
            let lower = text.trim().to_ascii_lowercase();
            let may_be_narrowed = lower.ends_with('}') && (lower.starts_with("delete") || lower.starts_with("update"));
            (!may_be_narrowed).then_some(text)
        }
        _ => None,
    }
}

/// Whether these arguments are the whole environment while it holds a secret, or end in the value of one.
fn prints_secret(line: &Line, arguments: &[Token]) -> bool {
    let words: Vec<_> = arguments
        .iter()
        .filter_map(|token| match token {
            Token::Name(word) | Token::Text(word) => Some(*word),
            Token::Sign(_) => None,
        })
        .collect();
    match words[..] {
        _ if words.iter().any(|word| ["len", "bool", "Boolean", "in"].contains(word))
            || arguments.contains(&Token::Sign('!')) =>
        {
            false
        }
        [.., "os", "environ"] | [.., "process", "env"] => !environment::secret_names(line).is_empty(),
        [.., "environ" | "getenv" | "env", name] | [.., "environ", "get", name] => environment::is_secret(line, name),
        _ => false,
    }
}

/// Whether any argument, or any field of a format string among them, is the whole value of a secret.
fn has_secret_part(line: &Line, mut arguments: &[Token]) -> bool {
    let is_secret = |part: &[Token]| variable_in(part).is_some_and(|name| environment::is_secret(line, name));
    while !arguments.is_empty() {
        let part = until(arguments, &[',', '+']);
        let fields = match part {
            [Token::Name("f"), Token::Text(text)] => text.split("{"),
            [Token::Text(text)] => text.split("${"),
            _ => "".split("{"),
        };
        let mut fields = fields.skip(1).filter_map(|field| field.split_once('}'));
        if is_secret(part) || fields.any(|(field, _)| is_secret(&tokens(field))) {
            return true;
        }
        arguments = arguments.get(part.len() + 1..).unwrap_or_default();
    }
    false
}

/// The variable whose value an expression is, with a default at most. A slice or a test of it does not count.
fn variable_in<'a>(part: &[Token<'a>]) -> Option<&'a str> {
    use Token::{Name, Sign, Text};
    let part = match part {
        [Name("os" | "process"), Sign('.'), rest @ ..] => rest,
        _ => part,
    };
    let (name, rest) = match part {
        [Name("getenv"), Sign('('), Text(name), rest @ ..]
        | [Name("environ"), Sign('.'), Name("get"), Sign('('), Text(name), rest @ ..]
        | [Name("environ" | "env" | "ENV"), Sign('['), Text(name), rest @ ..] => {
            (name, rest.get(until(rest, &[]).len() + 1..)?)
        }
        [Name("env"), Sign('.'), Name(name), rest @ ..] => (name, rest),
        _ => return None,
    };
    matches!(rest, [] | [Name("or") | Sign('|'), ..] | [Sign('?'), Sign('?'), ..]).then_some(name)
}

/// The word by which these four tokens ask a server to delete something, if they do.
fn remote_delete<'a>(calls: &Calls, tokens: &[Token<'a>]) -> Option<&'a str> {
    match *tokens {
        [Token::Name(client), Token::Sign('.'), Token::Name("delete"), Token::Sign('(')] => {
            calls.http_clients.has(client).then_some(client)
        }
        [_, Token::Sign('.'), Token::Name(method), Token::Sign('(')] => {
            let words = method.to_snake_case();
            let (verb, noun) = words.split_once('_')?;
            (calls.remote_verbs.has(verb) && calls.remote_nouns.has(noun)).then_some(method)
        }
        [Token::Sign('{' | ',' | '\n'), Token::Name("method"), Token::Sign(':' | '='), Token::Text(method)] => {
            method.eq_ignore_ascii_case("delete").then_some(method)
        }
        _ => None,
    }
}

fn run_from_code(line: &mut Line, arguments: &[Token]) {
    let texts = arguments.iter().filter_map(|token| if let Token::Text(text) = token { Some(*text) } else { None });
    let words: Vec<_> = texts.map(|text| line.place.with_home(text)).collect();
    let was_guessing = std::mem::replace(&mut line.is_guessing, true);
    match words.first() {
        Some(script) if script.contains(' ') => launch::in_child_shell(line, script, &[], ""),
        _ => shell::in_subshell(line, |line| run_inner(line, &words, "")),
    };
    line.is_guessing = was_guessing;
}

/// Joins the parts that an expression names, in order.
fn path_in(line: &mut Line, operand: &[Token], before: &[Token], lookups: usize) -> String {
    let names_home = operand.iter().any(|token| matches!(token, Token::Name("HOME") | Token::Text("HOME")));
    let mut parts: Vec<String> = Vec::new();
    for (at, token) in operand.iter().enumerate() {
        let is_variable = !matches!(operand.get(at + 1), Some(Token::Sign('(' | '=') | Token::Text(_)))
            && !operand[..at].ends_with(&[Token::Sign('.')]);
        match *token {
            Token::Name("home" | "homedir" | "HOME") | Token::Text("HOME") => parts.push(line.place.home.clone()),
            Token::Name("__dirname") => parts.push(line.judge.script.as_deref().map_or(".", parent).into()),
            Token::Name("cwd" | "getcwd" | "pwd") => parts.push(".".into()),
            Token::Name("mkdtemp" | "mkdtempSync" | "tempdir") => return format!("/tmp/{}", crate::unknown::FRESH),
            Token::Name("parent") => parts.push("..".into()),
            Token::Name("glob" | "rglob" | "iglob") if !parts.is_empty() => parts.push(FOUND.into()),
            Token::Name("environ" | "getenv" | "env" | "ENV" | "argv" | "ARGV") if !names_home => {
                return VARIABLE.into();
            }
            Token::Name(name) if is_variable && line.spend(before.len()) => {
                let sets = |pair: &[Token]| {
                    pair[0] == *token && matches!(pair[1], Token::Sign('=') | Token::Name("in" | "of"))
                };
                match before.windows(2).rposition(sets).filter(|_| lookups > 0) {
                    Some(at) => parts.push(path_in(line, expression(&before[at + 2..]), &before[..at], lookups - 1)),
                    None if operand.get(at + 1) == Some(&Token::Sign('.')) || name == "await" => {}
                    None => parts.push(if parts.is_empty() { VARIABLE } else { NAME }.into()),
                }
            }
            Token::Text(_) if operand[..at].ends_with(&[Token::Name("require"), Token::Sign('(')]) => {}
            Token::Text(text) if text.starts_with(['{', '$']) => parts.push(VARIABLE.into()),
            Token::Text(text) => parts.push(line.place.with_home(text)),
            _ => {}
        }
    }
    if parts.is_empty() { VARIABLE.into() } else { parts.join("/") }
}

/// Up to the bracket that closes it, or the end of its statement.
fn expression<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    until(tokens, &[';', '\n', ':'])
}

fn first_argument<'t, 'a>(arguments: &'t [Token<'a>]) -> &'t [Token<'a>] {
    until(arguments.strip_prefix(&[Token::Sign('\n')]).unwrap_or(arguments), &[','])
}

fn until<'t, 'a>(tokens: &'t [Token<'a>], ends: &[char]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let is_inside = |token: &&Token| {
        match token {
            Token::Sign('(' | '[' | '{') => depth += 1,
            Token::Sign(')' | ']' | '}') => depth -= 1,
            Token::Sign(sign) if depth == 0 && ends.contains(sign) => return false,
            _ => {}
        }
        depth >= 0
    };
    &tokens[..tokens.iter().take(MAX_EXPRESSION_TOKENS).take_while(is_inside).count()]
}

/// What a method is called on, given the tokens up to and with its dot.
fn receiver<'t, 'a>(before: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let is_inside = |token: &&Token| {
        match token {
            Token::Sign(')' | ']') => depth += 1,
            Token::Sign('(' | '[') => depth -= 1,
            Token::Sign(sign) if depth == 0 && *sign != '.' => return false,
            _ => {}
        }
        depth >= 0
    };
    let length = before.iter().rev().take(MAX_EXPRESSION_TOKENS).take_while(is_inside).count();
    &before[before.len() - length..before.len() - 1]
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest, mut brackets) = (Vec::new(), code, 0_usize);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match c {
            _ if c == '#' || rest.starts_with("// ") => length = rest.find('\n').unwrap_or(rest.len()),
            _ if ["/* ", "/*\n", "/**"].iter().any(|start| rest.starts_with(start)) => {
                length = rest.find("*/").map_or(length, |end| end + 2);
            }
            '\'' | '"' | '`' => {
                let quote = if rest.starts_with("'''") || rest.starts_with("\"\"\"") { &rest[..3] } else { &rest[..1] };
                let inside = &rest[quote.len()..];
                let ends =
                    |&(at, _): &(usize, &str)| inside[..at].bytes().rev().take_while(|&b| b == b'\\').count() % 2 == 0;
                let end = inside.match_indices(quote).find(ends).map_or(inside.len(), |(at, _)| at);
                tokens.push(Token::Text(&inside[..end]));
                length = rest.len().min(end + 2 * quote.len());
            }
            _ if is_name(c) => {
                length = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
                tokens.push(Token::Name(&rest[..length]));
            }
            _ if c.is_whitespace() && (c != '\n' || brackets > 0) => {}
            _ => tokens.push(Token::Sign(c)),
        }
        brackets = (brackets + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        rest = &rest[length..];
    }
    tokens
}
