//! Judges a call of a tool that is neither a command nor a file access, such as an MCP server's.

use heck::ToSnakeCase;
use serde_json::Value;

use crate::effects;
use crate::line::Line;
use crate::programs::{Tools, Words};
use crate::rules::Act;

/// `call` is the tool's name and then its arguments as JSON, as in `WebFetch: {"url": "..."}`.
pub fn use_tool(line: &mut Line, call: &str) {
    let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
    let (name, arguments) = (name.trim_end_matches(':'), serde_json::from_str(arguments).unwrap_or_default());
    let is_allowed = line.consider(Act::Tool { name, arguments: &arguments }, name);

    let known = &line.programs.tools;
    if !is_allowed && known.deletes(name) {
        line.raise("deleting-tool", name);
    }
    if !known.scratch_databases.has(name) {
        read_queries(line, &arguments, Holds::Other, known.queries_of(name));
    }
}

/// `queries` is what this tool's `query` holds.
fn read_queries(line: &mut Line, value: &Value, holds: Holds, queries: Holds) {
    let known = &line.programs.tools;
    match value {
        Value::String(text) if holds == Holds::Sql || holds == Holds::Either && known.starts_as_sql(text) => {
            effects::read_statements(line, text);
        }
        Value::Array(items) => items.iter().for_each(|item| read_queries(line, item, holds, queries)),
        Value::Object(fields) => {
            for (key, field) in fields {
                let holds = match key.to_snake_case() {
                    key if known.statement_arguments.has(&key) => Holds::Sql,
                    key if known.query_arguments.has(&key) => queries,
                    _ => Holds::Other,
                };
                read_queries(line, field, holds, queries);
            }
        }
        _ => {}
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Sql,
    /// It may be SQL or prose.
    Either,
    Other,
}

impl Tools {
    fn deletes(&self, name: &str) -> bool {
        // Only `__` tells for certain where a server's name ends, and so which word is the tool's own verb.
        let (is_split, own) = name.rsplit_once("__").map_or((false, name), |(_, own)| (true, own));
        let own = own.to_snake_case();
        let words: Vec<&str> = own.split('_').collect();
        let only_reads =
            is_split && self.reading.has(words[0]) && !words.iter().any(|word| ["and", "or"].contains(word));
        words.iter().any(|word| self.deleting.has(word)) && !only_reads && !self.harmless.has(&own)
    }

    fn queries_of(&self, name: &str) -> Holds {
        let name = name.to_snake_case();
        let says = |known: &Words| name.split('_').any(|word| known.has(word));
        match () {
            () if says(&self.databases) => Holds::Sql,
            () if says(&self.searching) => Holds::Other,
            () if says(&self.query_arguments) => Holds::Sql,
            () => Holds::Either,
        }
    }

    fn starts_as_sql(&self, text: &str) -> bool {
        let is_keyword =
            |word: &str| word.bytes().all(|byte| byte.is_ascii_uppercase()) || self.statement_verbs.has(word);
        text.split_whitespace().next().is_some_and(is_keyword)
    }
}
