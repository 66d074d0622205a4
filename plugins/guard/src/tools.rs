//! Judges a call of a tool that is neither a command nor a file access, such as an MCP server's.

use heck::ToSnakeCase;
use serde_json::Value;

use crate::line::Line;
use crate::programs::Words;
use crate::rules::Act;

impl Line<'_> {
    /// `call` is the tool's name and then its arguments as JSON, as in `WebFetch: {"url": "..."}`.
    pub fn use_tool(&mut self, call: &str) {
        let (name, arguments) = call.split_once(' ').unwrap_or((call, ""));
        let (name, arguments) = (name.trim_end_matches(':'), serde_json::from_str(arguments).unwrap_or_default());
        let is_allowed = self.consider(Act::Tool { name, arguments: &arguments }, name);

        // What comes before the last `__` names an MCP server, and says nothing of what this tool does.
        let (known, words) = (&self.programs.tools, name.rsplit("__").next().unwrap_or(name).to_snake_case());
        let says = |verbs: &Words| words.split('_').any(|word| verbs.has(word));
        let verb = words.split('_').find(|word| known.deleting.has(word) || known.reading.has(word));
        if !is_allowed && verb.is_some_and(|verb| known.deleting.has(verb)) && !known.bookkeeping.has(name) {
            self.raise("deleting-tool", name);
        }
        self.read_queries(&arguments, false, says(&known.searching));
    }

    fn read_queries(&mut self, value: &Value, is_query: bool, is_search: bool) {
        match value {
            Value::String(text) if is_query => self.read_statements(text),
            Value::Array(items) => items.iter().for_each(|item| self.read_queries(item, is_query, is_search)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    let (known, key) = (&self.programs.tools, key.to_snake_case());
                    let is_query = known.statement_arguments.has(&key) || !is_search && known.query_arguments.has(&key);
                    self.read_queries(field, is_query, is_search);
                }
            }
            _ => {}
        }
    }
}
