//! One agent's file, and how it is laid over another of the same name.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Hooks, Paths, Sandbox, Step, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Bundled,
    Person,
}

#[derive(Clone, Debug, Default)]
pub struct Agent {
    /// Its name on the command line and in the gate.
    pub name: String,
    pub title: String,
    /// The file names of its executables and scripts. It is started by the first.
    pub programs: Vec<String>,
    /// Its npm or PyPI packages.
    pub packages: Vec<String>,
    /// What it calls itself when it declares a state, if that is not its name.
    pub apps: Vec<String>,
    /// What it must be able to write when it is confined.
    pub writes: Vec<String>,
    pub sandbox: Sandbox,
    pub command: Command,
    pub hooks: Option<Hooks>,
    pub launch: Vec<Step>,
    /// A tool that is not listed is judged by the names of its arguments.
    pub tools: BTreeMap<String, Tool>,
    pub records: Option<Records>,
    pub acp: Option<Acp>,
    /// The files that it was made from, the topmost first. `detect` reads the screen rules from them.
    pub texts: Vec<(Origin, String)>,
}

impl Agent {
    pub fn program(&self) -> &str {
        self.programs.first().unwrap_or(&self.name)
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, tool)| tool)
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (&self.name, &self.texts) == (&other.name, &other.texts)
    }
}

impl Eq for Agent {}

impl Hash for Agent {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

/// Its command line. In each list of options, a final `*` stands for any text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Command {
    /// The arguments that carry a first prompt, with `{prompt}` in one of them.
    pub prompt: Vec<String>,
    /// The option or subcommand that takes up a conversation by its id.
    pub resume: Option<String>,
    /// The id follows an `=`.
    pub joins_id: bool,
    /// Its subcommands that run no tool, and so start with nothing added.
    pub manages: Vec<String>,
    /// These take no value. Any option that is not listed takes one, unless another option follows it.
    pub switches: Vec<String>,
    pub several_values: Vec<String>,
    /// Their value, like that of `resume`, is the conversation's id.
    pub naming: Vec<String>,
    /// They take up the latest conversation.
    pub continuing: Vec<String>,
    /// They start a new conversation from the one that is named.
    pub forking: Vec<String>,
    /// They apply to the first launch only.
    pub once: Vec<String>,
    /// With one of these options or subcommands, it does one task and has no conversation in the pane.
    pub headless: Vec<String>,
    /// With one of these, it runs turns for another process.
    pub serving: Vec<String>,
}

/// Where it keeps its conversations.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Records {
    pub format: Format,
    pub folder: Paths,
    /// The path of one beneath the folder. `*` stands for any name, and `{id}` for the conversation's.
    pub file: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Claude,
    Cline,
    Codex,
    Copilot,
    Gemini,
    Grok,
    Kimi,
    Opencode,
    Pi,
    Qwen,
}

/// How it runs under the Agent Client Protocol.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Acp {
    pub command: String,
    /// lockpane never installs or downloads an agent, but names this command.
    pub install: Option<String>,
    pub sign_in: Option<String>,
    /// Its `agentInfo.name`, by which it is recognised behind a custom command.
    pub own_name: Option<String>,
    /// The mode in which it asks the most and can still act.
    pub strict_mode: Option<String>,
    /// Its tool calls' titles are made from the call itself, never from the model's description.
    #[serde(default)]
    pub raw_titles: bool,
    /// A tool call's first content is its arguments in JSON, which it gives in no other way.
    #[serde(default)]
    pub input_as_content: bool,
    /// It attaches the file that `@PATH` names even after a backslash.
    #[serde(default)]
    pub ignores_escapes: bool,
    #[serde(default)]
    pub hooks: Route,
    /// With this JSON merged into that which a launch step gives, it asks before it acts.
    pub asks_with: Option<String>,
    /// It has no pre-tool hook under ACP, and with these additions asks about every call.
    pub asks_always: Option<Step>,
    /// It would have run these programs with no question, so only the policies judge a plain call of one.
    #[serde(default)]
    pub unasked: Vec<String>,
}

/// How the hooks of a launch reach it under ACP.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    #[default]
    Launch,
    /// Only the variables of a launch apply.
    Variables,
    ClaudeAdapter,
    CodexAdapter,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct File {
    version: Option<u32>,
    title: Option<String>,
    programs: Option<Vec<String>>,
    packages: Option<Vec<String>>,
    apps: Option<Vec<String>>,
    writes: Option<Vec<String>>,
    sandbox: Option<Sandbox>,
    command: Option<Command>,
    hooks: Option<Hooks>,
    launch: Option<Vec<Step>>,
    tools: BTreeMap<String, Tool>,
    records: Option<Records>,
    acp: Option<Acp>,
    #[serde(rename = "declares-done")]
    _declares_done: IgnoredAny,
    #[serde(rename = "declares-summary")]
    _declares_summary: IgnoredAny,
    #[serde(rename = "sidebar")]
    _sidebar: IgnoredAny,
    #[serde(rename = "input")]
    _input: IgnoredAny,
    #[serde(rename = "rule")]
    _rule: IgnoredAny,
}

impl File {
    /// Each key and table that it gives replaces the one below, apart from `tools`, where each tool does.
    pub fn over(self, name: &str, below: Option<&Agent>) -> Result<Agent, String> {
        if let Some(version) = self.version.filter(|version| *version != 1) {
            return Err(format!("this lockpane reads version 1 of an agent's file, not {version}"));
        }
        // The grant that wraps a program is made from this key, so the file's name cannot stand in for it.
        if self.hooks.is_some() && self.programs.is_none() && below.is_none_or(|below| below.hooks.is_none()) {
            return Err(format!("an agent with hooks must list its programs, as in programs = [\"{name}\"]"));
        }
        let fresh = || Agent { name: name.into(), title: name.into(), programs: vec![name.into()], ..Agent::default() };
        let mut old = below.cloned().unwrap_or_else(fresh);
        let lowered = |names: Vec<String>| names.iter().map(|name| name.to_ascii_lowercase()).collect();
        old.tools.retain(|known, _| !self.tools.keys().any(|tool| tool.eq_ignore_ascii_case(known)));
        old.tools.extend(self.tools);
        let agent = Agent {
            title: self.title.unwrap_or(old.title),
            programs: self.programs.map_or(old.programs, lowered),
            packages: self.packages.map_or(old.packages, lowered),
            apps: self.apps.map_or(old.apps, lowered),
            writes: self.writes.unwrap_or(old.writes),
            sandbox: self.sandbox.unwrap_or(old.sandbox),
            command: self.command.unwrap_or(old.command),
            hooks: self.hooks.or(old.hooks),
            launch: self.launch.unwrap_or(old.launch),
            records: self.records.or(old.records),
            acp: self.acp.or(old.acp),
            ..old
        };
        check(&agent).map(|()| agent).map_err(String::from)
    }
}

fn check(Agent { command, hooks, launch, acp, .. }: &Agent) -> Result<(), &'static str> {
    if !command.prompt.is_empty() && !command.prompt.iter().any(|word| word.contains("{prompt}")) {
        return Err("command.prompt: put `{prompt}` where the prompt goes");
    }
    if acp.as_ref().is_some_and(|acp| !shell_words::split(&acp.command).is_ok_and(|words| !words.is_empty())) {
        return Err("acp.command: give a command, quoted as in a shell");
    }
    if launch.iter().any(|step| step.variable.is_some() != step.value.is_some()) {
        return Err("launch: give `variable` and `value` together");
    }
    match hooks {
        Some(hooks) => hooks.check(),
        None if launch.is_empty() => Ok(()),
        None => Err("launch: there is no [hooks] table for it to add"),
    }
}
