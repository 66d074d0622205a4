//! Cuts what a database client is sent into statements, with strings and comments left out.

use super::{Call, schemas};
use crate::intent::Command;
use crate::line::Line;
use crate::rules::Act;
use crate::scripts::Script;
use crate::unknown::FETCHED;
use crate::written;

const FILE_OPTIONS: [&str; 4] = ["-f", "--file", "-init", "--queries-file"];
const OUTPUT_OPTIONS: [&str; 2] = ["-o", "--output"];
const INCLUDERS: [&str; 6] = [".read", "\\i", "\\ir", "\\include", "\\.", "source"];

pub(super) fn query(line: &mut Line, call: Call) {
    if !line.programs.database_clients.has(call.program) || call.arguments.iter().any(|word| word == ":memory:") {
        return;
    }
    let databases = &line.facts.databases;
    let command = Command { program: call.program, arguments: call.arguments, place: &line.place };
    if databases.rehearsing_clients.has(call.program) && line.programs.intent.rehearsals.covers(command) {
        return;
    }
    let is_production = schemas::is_client_of_production(line, call);
    let mut files = Script::piped_into(line, call.input);
    let mut previous = "";
    for word in call.arguments {
        let is_key_command = databases.key_clients.has(call.program)
            && !previous.starts_with('-')
            && databases.key_commands.has(&word.to_ascii_lowercase());
        if is_key_command {
            break;
        }
        let (option, text) = match word.split_once('=') {
            Some((name, value)) if name.starts_with("--") => (name, value),
            _ if word.starts_with('-') => word.split_at_checked(2).unwrap_or_default(),
            _ => (previous, word.as_str()),
        };
        previous = word;
        let names_file = FILE_OPTIONS.contains(&option) || text.ends_with(".sql") && !OUTPUT_OPTIONS.contains(&option);
        let from_line = written::content_of(line, text);
        files.extend((names_file && from_line.is_none()).then(|| Script::named(line, text)).flatten());
        files.extend(Script::piped_into(line, text));
        files.extend(included(line, text));
        send(line, from_line.as_deref().unwrap_or(text), is_production);
    }
    if call.input.trim() == FETCHED.to_string() {
        line.raise("run-download", "");
    }
    files.extend(included(line, call.input));
    send(line, call.input, is_production);
    for file in files {
        file.follow(line, |line| {
            send(line, &file.text, is_production);
            String::new()
        });
    }
}

/// The files that a client's own commands read, such as `.read` and `\i`.
fn included(line: &Line, text: &str) -> Vec<Script> {
    let commands = text.split(['\n', ';']).filter_map(|command| command.trim().split_once(' '));
    let reading = commands.filter(|(verb, _)| INCLUDERS.iter().any(|it| it.eq_ignore_ascii_case(verb)));
    reading.filter_map(|(_, file)| Script::named(line, file.trim().trim_matches(['"', '\'']))).collect()
}

fn send(line: &mut Line, text: &str, is_production: bool) {
    read_statements(line, text);
    let changes_schema = |words: &Vec<String>| {
        words.first().is_some_and(|verb| ["create", "alter", "drop"].iter().any(|it| it.eq_ignore_ascii_case(verb)))
    };
    if is_production && statements(text).iter().any(changes_schema) {
        line.raise(schemas::RULE, "");
    }
}

pub fn read_statements(line: &mut Line, text: &str) {
    // A dump has thousands of these, and they destroy nothing.
    let adds = |words: &Vec<String>| words.first().is_none_or(|first| first.eq_ignore_ascii_case("insert"));
    for words in statements(text).iter().filter(|words| !adds(words)) {
        line.consider(Act::Statement(words), &words.join(" "));
    }
}

fn statements(text: &str) -> Vec<Vec<String>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || crate::unknown::is_stand_in(c);
    let (mut statements, mut words) = (Vec::new(), Vec::<String>::new());
    let mut rest = text.trim_start();
    while let Some(c) = rest.chars().next() {
        let past = |skip: usize, end: &str| rest[skip..].find(end).map_or(rest.len(), |at| skip + at + end.len());
        let length = match c {
            _ if rest.starts_with("--") || rest.starts_with("//") => past(0, "\n"),
            _ if rest.starts_with("/*") => past(2, "*/"),
            // A client's own command, which ends with its line.
            '\\' | '.' if words.is_empty() => past(0, "\n"),
            ';' | '\\' => {
                statements.push(std::mem::take(&mut words));
                1
            }
            '\'' | '"' | '`' => {
                words.push("…".into());
                past(1, &rest[..1])
            }
            '-' => 1,
            _ => {
                let length = if is_word(c) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { c.len_utf8() };
                words.push(rest[..length].to_owned());
                length
            }
        };
        rest = rest[length..].trim_start();
    }
    statements.push(words);
    statements
}
