//! The hook commands, and the settings that make an agent run them.
//!
//! Invariant: a command holds nothing of this machine or session. Codex asks for trust again whenever one changes.

use std::time::Duration;

use heck::ToSnakeCase;
use lockpane_catalog::{Agent, Dialect, Hooks, Moment};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

/// A hook that only reports must not hold the agent up when the server is stuck.
const REPORT_TIMEOUT_SECONDS: u32 = 10;

const FIND_BINARY: &str = r#"lp="$LOCKPANE_BIN"; [ -x "$lp" ] || lp=lockpane"#;

const UNJUDGED: &str = r#"{\"decision\":\"deny\",\"reason\":\"lockpane could not judge the files in this prompt\"}"#;

/// An agent that has hooks.
#[derive(Clone, Copy, Debug)]
pub struct Hooked {
    pub name: &'static str,
    pub title: &'static str,
    pub agent: &'static Agent,
    pub hooks: &'static Hooks,
}

impl Hooked {
    pub fn of(agent: &'static Agent) -> Option<Self> {
        Some(Self { name: &agent.name, title: &agent.title, agent, hooks: agent.hooks.as_ref()? })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        lockpane_catalog::shared::current().agents().filter_map(Self::of)
    }

    /// Finds it by its name, or by that of one of its programs.
    pub fn find(name: &str) -> Option<Self> {
        let runs_as = |it: &Self| it.agent.programs.iter().any(|program| program.eq_ignore_ascii_case(name));
        Self::all().find(|it| it.name.eq_ignore_ascii_case(name)).or_else(|| Self::all().find(runs_as))
    }

    /// This is for a message.
    pub fn names() -> String {
        Self::all().map(|it| it.name).collect::<Vec<_>>().join(", ")
    }

    /// The agents run the tool when a hook times out, so `lockpane hook` must block it before then.
    fn hook_seconds(self) -> u32 {
        self.hooks.seconds - (self.hooks.seconds / 12).min(30)
    }

    /// How long a call is held before it is refused and its request is kept, if the agent cannot wait all day.
    pub fn short_hold(self) -> Option<Duration> {
        let seconds = self.hooks.seconds;
        (seconds < lockpane_catalog::WORKING_DAY_SECONDS)
            .then(|| Duration::from_secs((seconds - (seconds / 6).min(60)).into()))
    }

    /// Returns a few words of `/bin/sh`.
    fn script(self, moment: Moment) -> String {
        let attaches = self.hooks.attaches.as_ref().filter(|_| moment == Moment::Prompt);
        let may_wait = matches!(moment, Moment::Tool | Moment::Permission) || attaches.is_some();
        let seconds = if may_wait { self.hook_seconds() } else { REPORT_TIMEOUT_SECONDS };
        let hook = format!(r#""$lp" hook --timeout {seconds} {} {}"#, self.name, moment.word());
        // Status 2 is the only failure on which the others block.
        let block = if self.hooks.dialect == Dialect::Cline { r#"echo '{"cancel":true}'"# } else { "exit 2" };
        match (moment, attaches) {
            // Only a prompt that holds a file is stopped when the server is away.
            (_, Some(heading)) => format!(
                r#"{FIND_BINARY}; p=$(cat); printf %s "$p" | {hook} 2>/dev/null || case $p in *"{heading}"*) [ "$LOCKPANE_PANE" ] && echo "{UNJUDGED}";; esac; exit 0"#
            ),
            (Moment::Tool, _) => {
                format!(
                    r#"{FIND_BINARY}; command -v "$lp" >/dev/null || [ "$LOCKPANE_PANE" ] || exit 0; {hook} || {block}"#
                )
            }
            _ => format!("{FIND_BINARY}; {hook} 2>/dev/null; exit 0"),
        }
    }

    /// Returns a line for any shell: some agents use the person's own, which may be fish.
    pub fn command(self, moment: Moment) -> String {
        format!("/bin/sh -c '{}'", self.script(moment))
    }

    pub fn events(self) -> impl Iterator<Item = (&'static str, Moment)> {
        self.hooks.events.iter().map(|(event, moment)| (event.as_str(), *moment))
    }

    /// Returns one item of the list that the agent keeps for an event.
    pub fn entry(self, moment: Moment) -> Value {
        let (command, seconds) = (self.command(moment), self.hooks.seconds);
        match self.hooks.dialect {
            Dialect::Copilot => json!({ "type": "command", "bash": command, "timeoutSec": seconds }),
            Dialect::Gemini => {
                json!({ "hooks": [{ "type": "command", "name": "lockpane", "command": command, "timeout": seconds * 1000 }] })
            }
            _ => json!({ "hooks": [{ "type": "command", "command": command, "timeout": seconds }] }),
        }
    }

    /// Returns the lists of all its events.
    pub fn table(self) -> Value {
        self.events()
            .map(|(event, moment)| (event.to_owned(), json!([self.entry(moment)])))
            .collect::<Map<_, _>>()
            .into()
    }

    /// Returns a file that holds only our hooks.
    pub fn own_file(self) -> String {
        let script = match self.hooks.dialect {
            Dialect::Opencode => include_str!("scripts/opencode.js"),
            Dialect::Pi => include_str!("scripts/pi.js"),
            Dialect::Copilot => return format!("{:#}\n", json!({ "version": 1, "hooks": self.table() })),
            _ => return format!("{:#}\n", json!({ "hooks": self.table() })),
        };
        // An agent takes each export, and each file in its folder, for a plugin.
        let hook = include_str!("scripts/hook.js").replace("export function", "function");
        let hook = hook.replace("{agent}", self.name).replace("{seconds}", &self.hook_seconds().to_string());
        self.heading("//") + &script.replace("import { hook } from \"./hook.js\";\n", &hook)
    }

    /// Returns the file for one event, for an agent that looks for those in a folder.
    pub fn event_file(self, moment: Moment) -> String {
        format!("#!/bin/sh\n{}{}\n", self.heading("#"), self.script(moment))
    }

    fn heading(self, comment: &str) -> String {
        let name = self.name;
        format!(
            "{comment} Written by lockpane, and replaced by it: puts {name}'s tool calls before lockpane's gate.\n\
             {comment} It does nothing outside a lockpane session. Remove it with `lockpane integrate {name} --undo`.\n"
        )
    }

    /// Returns the same hooks as `KEY=VALUE` overrides of a TOML config.
    pub fn overrides(self) -> impl Iterator<Item = String> {
        self.events().map(move |(event, moment)| {
            // For ASCII, a JSON string is a TOML string.
            let (command, seconds) = (json!(self.command(moment)), self.hooks.seconds);
            format!(r#"hooks.{event}=[{{hooks=[{{type="command",command={command},timeout={seconds}}}]}}]"#)
        })
    }

    /// Returns one more override, which trusts those hooks and no others, for one launch. It also trusts the same ones
    /// where they are `installed`, in files that are given by their paths and contents.
    pub fn trust_override(self, installed: &[(String, Value)]) -> String {
        let mut states = Vec::new();
        for (name, moment) in self.events() {
            let (event, command, entry) = (name.to_snake_case(), self.command(moment), self.entry(moment));
            // Codex hashes this JSON with its keys sorted.
            let hook = json!({ "async": false, "command": command, "timeout": self.hooks.seconds, "type": "command" });
            let hash = Sha256::digest(json!({ "event_name": event, "hooks": [hook] }).to_string());
            let place = |settings: &Value| settings["hooks"][name].as_array()?.iter().position(|it| *it == entry);
            let places = installed.iter().filter_map(|(path, settings)| Some((path.as_str(), place(settings)?)));
            for (path, index) in places.chain([("/<session-flags>/config.toml", 0)]) {
                states.push(format!(
                    r#"{}={{trusted_hash="sha256:{hash:x}"}}"#,
                    json!(format!("{path}:{event}:{index}:0"))
                ));
            }
        }
        format!("hooks.state={{{}}}", states.join(","))
    }
}

/// Whether this version of lockpane, or another, wrote the command.
pub fn is_ours(command: &str) -> bool {
    command.starts_with("/bin/sh -c 'lp=\"$LOCKPANE_BIN\";")
}

/// Whether the text holds such a command, or a script of ours, in any quoting.
pub fn mentions_ours(text: &str) -> bool {
    text.contains("LOCKPANE_BIN")
}
