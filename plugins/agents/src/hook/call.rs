//! Reads an agent's description of a tool call, and says what the call would run, read and write.
//!
//! Invariant: a known tool whose arguments are not as expected is an error, never an empty list of operations.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use lockpane_catalog::{Agent, Tool};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::payload::unpacked;

/// The action for a call as a whole, with its name and arguments.
pub const USE_TOOL: &str = "use-tool";

/// Arguments of a tool that is not in the catalog, such as an MCP server's, that hold a command or a path.
const COMMAND_ARGUMENTS: [&str; 2] = ["command", "cmd"];
const PATH_ARGUMENTS: [&str; 12] = [
    "path",
    "paths",
    "file_path",
    "filePath",
    "relative_path",
    "target_file",
    "dir_path",
    "target_directory",
    "local_path",
    "scriptPath",
    "source",
    "destination",
];

/// These may hold a file's content in place of its path, and mostly name a file that is only read.
const FILE_ARGUMENTS: [&str; 2] = ["file", "files"];

/// One of these is masked if an argument beside it has a secret's word, as when a browser tool fills in a password.
const ENTERED_ARGUMENTS: [&str; 2] = ["text", "value"];
const SECRET_WORDS: [&str; 6] = ["password", "passphrase", "passcode", "secret", "token", "api_key"];

/// Such a tool is taken both to read and to write its paths, unless the words of its name tell which.
const WRITING_WORDS: [&str; 16] = [
    "write", "edit", "replace", "create", "delete", "remove", "move", "rename", "update", "set", "append", "insert",
    "patch", "save", "download", "mkdir",
];
const READING_WORDS: [&str; 12] =
    ["read", "view", "get", "list", "search", "find", "grep", "lsp", "upload", "send", "attach", "share"];

const PATCH_HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ksh", "zsh", "fish", "pwsh"];

/// Each file of a call is put to the gate in turn.
const MAX_OPERATIONS: usize = 1000;

/// No system opens a longer path, and every operation holds a copy of the folder.
pub const MAX_PATH_BYTES: usize = 4096;

/// One thing to put to the gate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub action: &'static str,
    /// A command line, a full path, or a description of a tool call.
    pub target: String,
    pub cwd: Option<String>,
}

impl Operation {
    pub fn bytes(&self) -> usize {
        self.target.len() + self.cwd.as_ref().map_or(0, String::len)
    }

    pub fn kind(&self) -> &'static str {
        match self.action {
            "execute" => "command",
            "read" | "write" => "file",
            _ => "tool",
        }
    }

    /// Whether it starts a shell that waits for commands.
    pub fn opens_a_shell(&self) -> bool {
        let mut words = self.target.split_whitespace().skip_while(|word| ["exec", "env"].contains(word));
        let program = words.next().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
        let only_reports = |word: &str| ["--version", "--help"].contains(&word);
        self.action == "execute"
            && SHELLS.contains(&program)
            && words.all(|word| word.starts_with('-') && !only_reports(word))
    }
}

#[derive(Debug)]
pub struct ToolCall {
    pub name: String,
    pub input: Value,
    pub cwd: Option<String>,
    /// The agent's own id for the call.
    pub id: Option<String>,
    /// The agent has left out some of the input.
    pub is_cut: bool,
}

impl ToolCall {
    /// A call of a tool that only calls another becomes that call.
    pub fn unwrapped(mut self, agent: &Agent) -> Result<Self, String> {
        // Grok gives its hook the inner tool's name, but leaves the arguments in the outer tool's wrapping.
        for tool in agent.tools.values() {
            let Tool::Calls { name, input } = tool else { continue };
            let Some(fields) = self.input.as_object_mut() else { break };
            let is_wrapped = fields.get(name).is_some_and(|inner| *inner == self.name) && fields.contains_key(input);
            if is_wrapped && !matches!(agent.tool(&self.name), Some(Tool::Calls { .. })) {
                // Any other argument could be the one that the tool acts on, with the wrapped ones as a decoy.
                if fields.iter().any(|(key, field)| key != name && key != input && !field.is_null() && field != "") {
                    return Err(format!("the call to {} has arguments both in `{input}` and beside it", self.name));
                }
                self.input = unpacked(fields[input].take())?;
            }
        }
        if let Some(Tool::Calls { name, input }) = agent.tool(&self.name) {
            let inner =
                self.input[name].as_str().filter(|it| it.len() <= MAX_PATH_BYTES).ok_or_else(|| self.lacks(name))?;
            self.name = inner.to_owned();
            // The arguments may be in a file instead, which the rest then names.
            self.input = unpacked(self.input.get_mut(input).map(Value::take).unwrap_or(self.input))?;
            if agent.tool(&self.name).is_some_and(|tool| matches!(tool, Tool::Calls { .. })) {
                return Err(format!("the call to {} is nested in another like it", self.name));
            }
        }
        Ok(self)
    }

    /// In order, and each once.
    pub fn operations(&self, agent: &Agent) -> Result<Vec<Operation>, String> {
        let tool = agent.tool(&self.name);
        if self.is_cut {
            let path = if let Some(Tool::Writes(key)) = tool { self.first_of_cut(key) } else { None };
            let path = path.ok_or("the agent gave its hook only a part of the call; make a shorter one")?;
            return self.on_files("write", [path]);
        }
        let mut operations = match tool {
            Some(Tool::Runs { command, folder }) => {
                let folders = folder.as_ref().map(|key| self.texts(key)).transpose()?;
                vec![self.execute(self.command_line(command)?, folders.and_then(|folders| folders.first().copied()))]
            }
            Some(Tool::RunsEach(key)) => self.lines(key)?.into_iter().map(|line| self.execute(line, None)).collect(),
            Some(Tool::Types(key)) => {
                let typed = self.texts(key)?.concat().replace("{enter}", "\n").replace('\r', "\n");
                // With nothing to type, the call only collects output.
                Vec::from_iter((!typed.trim().is_empty()).then(|| self.execute(typed, None)))
            }
            Some(Tool::Reads(key)) => self.on_files("read", self.paths(key)?)?,
            Some(Tool::Writes(key)) => self.on_files("write", self.paths(key)?)?,
            Some(Tool::Searches { paths, only }) => self.on_files("read", self.searched(paths, only.as_deref())?)?,
            Some(Tool::Patches(key)) => self.on_files("write", self.patched(key)?)?,
            Some(Tool::Asks | Tool::Inert | Tool::Calls { .. }) => Vec::new(),
            None => self.guess()?,
        };
        // Every call reaches the gate and the audit log, and a rule can name one that is not known here.
        if operations.is_empty() || tool.is_none() {
            operations.push(self.described_as(masked(&self.input)));
        }
        let mut seen = HashSet::new();
        operations.retain(|operation| seen.insert(operation.clone()));
        Ok(operations)
    }

    /// The call as one question for the person.
    pub fn as_a_whole(&self, operations: &[Operation]) -> Operation {
        let spelled = |operation: &Operation| format!("{} {}", operation.action, operation.target);
        match operations {
            [only] | [only, Operation { action: USE_TOOL, .. }] => only.clone(),
            [.., call @ Operation { action: USE_TOOL, .. }] => call.clone(),
            _ => self.described_as(operations.iter().map(spelled).collect::<Vec<_>>().join(", ")),
        }
    }

    fn described_as(&self, what: impl std::fmt::Display) -> Operation {
        Operation { action: USE_TOOL, target: format!("{}: {what}", self.name), cwd: self.cwd.clone() }
    }

    fn guess(&self) -> Result<Vec<Operation>, String> {
        if self.name.is_empty() || !self.input.is_object() && !self.input.is_string() {
            return Err("the hook's input names no tool, or gives it no arguments".into());
        }
        let lines = COMMAND_ARGUMENTS.iter().filter_map(|key| self.command_line(key).ok());
        let mut operations: Vec<Operation> = lines.map(|line| self.execute(line, None)).collect();
        let name = self.name.rsplit("__").next().unwrap_or_default().to_snake_case();
        let writes = name.split('_').any(|word| WRITING_WORDS.contains(&word));
        let reads = name.split('_').any(|word| READING_WORDS.iter().any(|verb| word.starts_with(verb)));
        let values =
            |keys: &[&str]| keys.iter().flat_map(|key| self.texts(key).unwrap_or_default()).collect::<Vec<_>>();
        let (paths, mut files) = (values(&PATH_ARGUMENTS), values(&FILE_ARGUMENTS));
        files.retain(|file| file.len() <= MAX_PATH_BYTES && !file.contains('\n'));
        if reads || !writes {
            operations.extend(self.on_files("read", paths.iter().chain(&files))?);
        }
        if writes || !reads {
            operations.extend(self.on_files("write", paths.iter().chain(files.iter().filter(|_| writes)))?);
        }
        Ok(operations)
    }

    /// What is left of a cut input is the start of its JSON, as text. Returns its first argument, if that is `key`.
    fn first_of_cut(&self, key: &str) -> Option<String> {
        let rest = self.input.as_str()?.strip_prefix(&format!("{{\"{key}\":"))?;
        serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
    }

    /// An argument that is a text, a list of texts or of objects with a `path`, or absent.
    fn texts(&self, key: &str) -> Result<Vec<&str>, String> {
        let found = match self.input.as_object().ok_or_else(|| self.lacks(key))?.get(key) {
            None | Some(Value::Null) => Some(Vec::new()),
            Some(Value::Array(items)) => items.iter().map(|item| item.as_str().or(item["path"].as_str())).collect(),
            Some(other) => other.as_str().map(|text| vec![text]),
        };
        found.ok_or_else(|| self.lacks(key))
    }

    fn command_line(&self, key: &str) -> Result<String, String> {
        match &self.input[key] {
            Value::String(line) => Ok(line.clone()),
            Value::Array(words) if !words.is_empty() => Ok(shell_words::join(self.texts(key)?)),
            _ => Err(self.lacks(key)),
        }
    }

    /// An argument that is one command or a list of them. Each is a line, or an object with a `command` and its `args`.
    fn lines(&self, key: &str) -> Result<Vec<String>, String> {
        let line = |item: &Value| {
            let words = item.get("args").filter(|it| !it.is_null()).map_or(Some(&[][..]), |it| Some(it.as_array()?));
            let words: Vec<_> = words?.iter().map(Value::as_str).collect::<Option<_>>()?;
            let command = item.as_str().or(item["command"].as_str())?;
            Some(if words.is_empty() { command.into() } else { format!("{command} {}", shell_words::join(words)) })
        };
        let items = self.input[key].as_array().map_or(std::slice::from_ref(&self.input[key]), Vec::as_slice);
        let lines = items.iter().map(line).collect::<Option<Vec<_>>>();
        lines.filter(|lines| (1..=MAX_OPERATIONS).contains(&lines.len())).ok_or_else(|| self.lacks(key))
    }

    fn paths(&self, key: &str) -> Result<Vec<&str>, String> {
        // Copilot's permission hook names a file as Claude Code does, and opencode 2 has shortened the name.
        for key in [key, "file_path", "path"] {
            if let paths @ [_, ..] = &self.texts(key)?[..] {
                return Ok(paths.into());
            }
        }
        Err(self.lacks(key))
    }

    fn searched(&self, key: &str, only: Option<&str>) -> Result<Vec<String>, String> {
        let mut roots = self.texts(key)?;
        if key == "paths" {
            roots.extend(self.texts("path")?);
        }
        if roots.is_empty() {
            roots.push(".");
        }
        let pattern = only.map(|key| self.texts(key)).transpose()?.and_then(|patterns| patterns.first().copied());
        if roots.len() > MAX_OPERATIONS || pattern.is_some_and(|pattern| pattern.len() > MAX_PATH_BYTES) {
            return Err(too_many_files());
        }
        let narrowed = pattern.into_iter().flat_map(|only| roots.iter().map(move |root| format!("{root}/{only}")));
        Ok(roots.iter().map(|root| root.to_string()).chain(narrowed).collect())
    }

    fn patched(&self, key: &str) -> Result<Vec<&str>, String> {
        let texts = match &self.input {
            Value::String(patch) => vec![patch.as_str()],
            _ => [self.texts(key)?, self.texts("patch")?].concat(),
        };
        // The agents forgive space around a header, so a line that only looks like one counts too.
        let lines = texts.into_iter().flat_map(str::lines).map(str::trim);
        let paths = lines.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)));
        let paths: Vec<&str> = paths.map(str::trim).take(MAX_OPERATIONS + 1).collect();
        if paths.is_empty() { Err(format!("the patch given to {} names no file", self.name)) } else { Ok(paths) }
    }

    fn execute(&self, line: String, folder: Option<&str>) -> Operation {
        Operation {
            action: "execute",
            target: line,
            cwd: folder.map(|folder| self.resolve(folder)).or(self.cwd.clone()),
        }
    }

    pub fn on_files(
        &self,
        action: &'static str,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Operation>, String> {
        let operation = |(index, path): (usize, &str)| match index < MAX_OPERATIONS && path.len() <= MAX_PATH_BYTES {
            true => Ok(Operation { action, target: self.resolve(path), cwd: self.cwd.clone() }),
            false => Err(too_many_files()),
        };
        paths.into_iter().enumerate().map(|(index, path)| operation((index, path.as_ref()))).collect()
    }

    /// `~` and `..` are left for the policies, which know the home folder.
    fn resolve(&self, path: &str) -> String {
        // Some agents take a file's URL, or a path as it is written in a prompt.
        let path = path.strip_prefix('@').filter(|rest| rest.starts_with(['/', '~', '.'])).unwrap_or(path);
        let url = path.strip_prefix("file://").map(|rest| rest.trim_start_matches("localhost"));
        let path = &*url.map_or(path.into(), |rest| percent_decode_str(rest).decode_utf8_lossy());
        let base = self.cwd.as_deref().filter(|_| !Path::new(path).starts_with("~")).unwrap_or_default();
        Path::new(base).join(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    fn lacks(&self, key: &str) -> String {
        format!("the call to {} has no text in `{key}`", self.name)
    }
}

fn masked(input: &Value) -> Cow<'_, Value> {
    let names_secret = |(key, field): (&String, &Value)| {
        let label = field.as_str().filter(|text| text.len() <= 100 && !ENTERED_ARGUMENTS.contains(&&**key));
        label.is_some_and(|label| SECRET_WORDS.iter().any(|word| label.to_snake_case().contains(word)))
    };
    let Some(fields) = input.as_object().filter(|fields| fields.iter().any(names_secret)) else {
        return Cow::Borrowed(input);
    };
    let shown = |(key, field): (&String, &Value)| {
        (key.clone(), if ENTERED_ARGUMENTS.contains(&&**key) { "[masked]".into() } else { field.clone() })
    };
    Cow::Owned(fields.iter().map(shown).collect())
}

fn too_many_files() -> String {
    format!("the call is over the limit of {MAX_OPERATIONS} files, or names a path of over {MAX_PATH_BYTES} bytes")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hook::payload::Payload;

    macro_rules! recordings {
        ($($run:literal),*) => { [$(($run, include_str!(concat!("../../tests/payloads/", $run, ".jsonl")))),*] };
    }

    /// These are what the real agents sent. The README beside them says how they were recorded.
    const RECORDINGS: [(&str, &str); 11] = recordings!(
        "claude",
        "cline",
        "codex",
        "copilot",
        "gemini",
        "grok",
        "kimi",
        "opencode",
        "opencode2",
        "pi",
        "qwen"
    );

    /// Returns each payload under a name such as `claude/shell`.
    fn all_recorded() -> impl Iterator<Item = (String, Value)> {
        RECORDINGS.into_iter().flat_map(|(run, lines)| {
            let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            lines.map(move |line| (format!("{run}/{}", line["case"].as_str().unwrap()), line["payload"].clone()))
        })
    }

    fn recorded(case: &str) -> Value {
        all_recorded().find(|(name, _)| name == case).expect(case).1
    }

    /// Returns a recorded payload with other arguments, and with another tool's name if one is given.
    fn changed(case: &str, tool: Option<&str>, input: Value) -> Value {
        let mut payload = recorded(case);
        let names = ["/tool_name", "/toolName", "/tool_call/name"].map(|field| (field, tool.map(Value::from)));
        let inputs = ["/tool_input", "/toolInput", "/toolArgs", "/tool_call/input"].map(|it| (it, Some(input.clone())));
        for (field, new) in names.into_iter().chain(inputs) {
            if let Some((old, new)) = payload.pointer_mut(field).zip(new) {
                *old = new;
            }
        }
        payload
    }

    /// Spells out what a payload would do, with `/p` for the project.
    fn operations(case: &str, payload: &Value) -> Result<String, String> {
        let run = case.split('/').next().unwrap();
        let agent = lockpane_catalog::Catalog::bundled().named(run.trim_end_matches('2')).unwrap();
        let payload = Payload::parse(payload.to_string().as_bytes())?;
        let operations = match &agent.hooks.as_ref().unwrap().attaches {
            Some(heading) if payload.has("prompt") => payload.attached(heading)?,
            _ => payload.into_call()?.unwrapped(agent)?.operations(agent)?,
        };
        let spell = |operation: &Operation| match operation.action {
            "execute" => format!("{}$ {}", operation.cwd.as_ref().unwrap(), operation.target),
            USE_TOOL => format!("use {}", operation.target.split(':').next().unwrap()),
            action => format!("{action} {}", operation.target),
        };
        Ok(operations.iter().map(spell).collect::<Vec<_>>().join(", ").replace("/home/me/code/shop", "/p"))
    }

    #[test]
    fn each_recorded_payload_becomes_what_it_runs_reads_or_writes() {
        let cases = [
            ("claude/shell", "/p$ ls"),
            ("claude/read", "read /p/a.txt"),
            ("claude/read-home", "read /home/me/notes.txt"),
            ("claude/write", "write /p/b.txt"),
            ("claude/edit", "write /p/a.txt"),
            ("claude/read-notebook", "read /p/n.ipynb"),
            ("claude/notebook", "write /p/n.ipynb"),
            ("claude/grep", "read /p, read /p/*.{pem,key}"),
            ("claude/glob", "read /p/sub"),
            ("claude/fetch", "use WebFetch"),
            ("claude/search", "use WebSearch"),
            ("claude/monitor", "/p$ tail -f a.txt, use Monitor"),
            ("claude/mcp-drop", "use mcp__db__query"),
            ("claude/mcp-one-row", "use mcp__db__query"),
            ("claude/mcp-query", "use mcp__db__query"),
            ("claude/enter-worktree", "use EnterWorktree"),
            ("claude/discard-worktree", "use ExitWorktree"),
            ("claude/remove-worktree", "use ExitWorktree"),
            ("cline/shell", "/p$ cd sub, /p$ ls"),
            ("cline/shell-words", "/p$ ls 'a b'"),
            ("cline/read", "read /p/a.txt"),
            ("codex/shell", "/p$ ls"),
            ("codex/shell-elsewhere", "/p/sub$ ls"),
            ("codex/patch", "write /p/a b, write /p/a.txt, write /p/../y"),
            ("codex/image", "read /p/a.png"),
            ("copilot/shell", "/p$ ls"),
            ("copilot/read", "read /p/a.txt"),
            ("copilot/write", "write /p/b.txt"),
            ("copilot/edit", "write /p/a.txt"),
            ("copilot/grep", "read /p/sub, read /p/a.txt"),
            ("copilot/sql", "use sql"),
            ("gemini/prompt", "read /p/a.txt"),
            ("gemini/shell", "/p/sub$ ls"),
            ("gemini/read", "read /p/a.txt"),
            ("gemini/edit", "write /p/a.txt"),
            ("gemini/grep", "read /p, read /p/*.pem"),
            ("gemini/fetch", "use web_fetch"),
            ("grok/shell", "/p$ ls"),
            ("grok/read", "read /p/a.txt"),
            ("grok/nested", "use db__query"),
            ("grok/nested-path", "read /p/../notes.txt, use fs__read_file"),
            ("grok/nested-extra", "the call to fs__read_file has arguments both in `tool_input` and beside it"),
            ("grok/nested-own", "/p$ ls"),
            ("grok/cut", "the agent gave its hook only a part of the call; make a shorter one"),
            ("grok/cut-write", "write /p/b.txt"),
            ("kimi/shell", "/p/sub$ ls"),
            ("kimi/read", "read /p/a.txt"),
            ("kimi/grep", "read /p, read /p/*.{pem,key}"),
            ("kimi/cron", "use CronDelete"),
            ("opencode/shell", "/p/sub$ ls"),
            ("opencode/write", "write /p/b.txt"),
            ("opencode/fetch", "use webfetch"),
            ("opencode/task", "use task"),
            ("opencode2/shell", "/p/sub$ ls"),
            ("opencode2/write", "write /p/b.txt"),
            ("pi/shell", "/p$ ls"),
            ("pi/read", "read /p/../notes.txt"),
            ("pi/write", "write /p/a b"),
            ("qwen/shell", "/p/sub$ ls"),
            ("qwen/write", "write /p/b.txt"),
            ("qwen/nested", "use web_fetch"),
        ];
        for (case, expected) in cases {
            assert_eq!(operations(case, &recorded(case)).unwrap_or_else(|why| why), expected, "{case}");
        }
        assert_eq!(all_recorded().count(), cases.len(), "every recording needs a row");
    }

    #[test]
    fn odd_arguments_in_a_recorded_call_are_understood() {
        let patch = "*** Begin Patch\r\n*** Add File: a b\r\n+*** Add File: no\r\n  *** Update File: /etc/x \r\n\
                     *** Move to: ../y\r\n*** Delete File:a b\r\n*** End Patch";
        let wrapped = json!({"tool_name": "run_terminal_command", "tool_input": {"command": "ls"}, "file": null});
        let cases = [
            ("claude/shell", json!({"command": "ls", "workdir": "/not/its/argument"}), "/p$ ls"),
            ("claude/edit", json!({"file_path": "./src//a.rs"}), "write /p/src/a.rs"),
            (
                "cline/shell",
                json!({"commands": ["ls", {"command": "ls", "args": ["a"], "path": "/x"}]}),
                "/p$ ls, /p$ ls a",
            ),
            ("codex/shell", json!({"command": ["sh", "-c", "echo a; ls"]}), "/p$ sh -c 'echo a; ls'"),
            ("codex/patch", json!({"command": patch}), "write /p/a b, write /etc/x, write /p/../y"),
            ("copilot/shell", json!("{\"command\": \"ls\"}"), "/p$ ls"),
            ("copilot/edit", json!({"file_path": "/a", "diff": ""}), "write /a"),
            ("gemini/shell", json!({"command": "ls", "dir_path": "../up"}), "/p/../up$ ls"),
            ("grok/nested-own", wrapped, "/p$ ls"),
            ("pi/read", json!({"path": "~/.ssh/id_rsa"}), "read ~/.ssh/id_rsa"),
            ("pi/read", json!({"path": "@types/x"}), "read /p/@types/x"),
        ];
        for (case, input, expected) in cases {
            assert_eq!(operations(case, &changed(case, None, input)).as_deref(), Ok(expected), "{case}");
        }
    }

    /// No agent sent these. Each is put in the place of that agent's recorded shell call.
    #[test]
    fn a_tool_with_no_recording_is_read_by_the_catalog_or_by_the_names_of_its_arguments() {
        let patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch";
        let cases = [
            ("claude", "mcp__fs__read_text_file", json!({"path": "/a"}), "read /a, use mcp__fs__read_text_file"),
            ("claude", "search_and_replace", json!({"path": "/a"}), "read /a, write /a, use search_and_replace"),
            (
                "claude",
                "mcp__reader__move_file",
                json!({"source": "/a", "destination": "b"}),
                "write /a, write /p/b, use mcp__reader__move_file",
            ),
            ("claude", "readfile", json!({"path": "/a"}), "read /a, use readfile"),
            ("claude", "analyze", json!({"file": "/a"}), "read /a, use analyze"),
            ("claude", "save", json!({"file": "x".repeat(5000)}), "use save"),
            ("claude", "ping", json!(null), "use ping"),
            ("claude", "SendUserFile", json!({"files": ["a"]}), "read /p/a, use SendUserFile"),
            ("claude", "Artifact", json!({"file_path": "a"}), "read /p/a, write /p/a, use Artifact"),
            ("codex", "exec_command", json!({"cmd": "ls", "workdir": "/w"}), "/w$ ls"),
            ("codex", "write_stdin", json!({"session_id": 1, "chars": "ls\r"}), "/p$ ls\n"),
            ("codex", "write_stdin", json!({"session_id": 1, "chars": ""}), "use write_stdin"),
            ("copilot", "write_bash", json!({"input": "ls{enter}"}), "/p$ ls\n"),
            ("copilot", "apply_patch", json!(patch), "write /p/a"),
            ("gemini", "read_many_files", json!({"include": ["a", "/b"]}), "read /p/a, read /b"),
            ("grok", "use_tool", json!({"tool_name": "db__drop", "tool_input": {}}), "use db__drop"),
            ("opencode", "apply_patch", json!({"patchText": patch}), "write /p/a"),
            ("qwen", "tool_call", json!({"name": "write_file", "arguments": {"file_path": "/a"}}), "write /a"),
        ];
        for (agent, tool, input, expected) in cases {
            let payload = changed(&format!("{agent}/shell"), Some(tool), input);
            assert_eq!(operations(agent, &payload).as_deref(), Ok(expected), "{agent} {tool}");
        }
    }

    #[test]
    fn a_call_that_is_not_as_expected_is_an_error() {
        let cases = [
            ("claude/shell", None, json!({})),
            ("claude/shell", None, json!({"command": 7})),
            ("claude/shell", None, json!(null)),
            ("claude/shell", Some(""), json!({})),
            ("claude/shell", Some("Unheard"), json!([1])),
            ("claude/write", None, json!({"content": "x"})),
            ("codex/shell", None, json!({"command": []})),
            ("codex/shell", None, json!({"command": ["ls", 1]})),
            ("codex/patch", None, json!({"command": "--- a\n+++ b"})),
            ("gemini/shell", None, json!({"command": "ls", "dir_path": {}})),
            ("copilot/shell", None, json!("{\"command\": ")),
            ("cline/shell", None, json!({"commands": []})),
            ("grok/cut-write", None, json!("{\"content\":\"xx [truncated]")),
            ("grok/cut-write", None, json!("{\"file_path\":\"/xx [truncated]")),
            ("qwen/nested", Some("tool_call"), json!({"name": "tool_call", "arguments": {}})),
        ];
        for (case, tool, input) in cases {
            assert!(operations(case, &changed(case, tool, input.clone())).is_err(), "{case} {tool:?} {input}");
        }
    }

    #[test]
    fn only_a_shell_with_nothing_to_run_waits_for_commands() {
        let cases = [("bash", true), ("exec /bin/zsh -il", true), ("bash x.sh", false), ("bash --version", false)];
        for (line, expected) in cases {
            assert_eq!(
                Operation { action: "execute", target: line.into(), cwd: None }.opens_a_shell(),
                expected,
                "{line}"
            );
        }
    }
}
