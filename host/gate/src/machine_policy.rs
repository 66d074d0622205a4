//! The machine's policy: what an administrator forbids and requires, whatever a user grants.
//!
//! Invariant: files only add restrictions, and one that cannot be read forbids everything that it could have.

use std::fmt::Display;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};
use wildmatch::WildMatch;

use super::Capability;
use lockpane_base::text::label;
use lockpane_base::version::FormatVersion;

/// Programs whose job is to start the one that is named after their options.
const LAUNCHERS: [&str; 22] = [
    "env", "exec", "command", "nice", "nohup", "setsid", "stdbuf", "time", "timeout", "sudo", "doas", "sh", "bash",
    "dash", "zsh", "fish", "node", "bun", "npx", "bunx", "uvx", "python3",
];

/// Each `why_` method gives the whole reason, with the file, if the policy stands in the way.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MachinePolicy {
    files: Vec<(PathBuf, PolicyFile)>,
    fault: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    version: FormatVersion<1>,
    forbid: Forbid,
    require: Require,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Forbid {
    capabilities: Vec<Capability>,
    plugins: Vec<Name>,
    registries: Vec<Name>,
    agents: Vec<ProgramName>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Require {
    plugins: Vec<ExactName>,
}

/// The word is kept in lower case. `REFUSED` is a character that would keep it from ever matching.
#[derive(Clone, Debug, PartialEq)]
struct Word<const REFUSED: char>(String);

type Name = Word<','>;
type ProgramName = Word<'/'>;
type ExactName = Word<'*'>;

impl MachinePolicy {
    /// Adds the restrictions of one file, or the reason that it cannot be read.
    pub fn add(&mut self, path: PathBuf, file: Result<PolicyFile, String>) {
        match file {
            Ok(file) => self.files.push((path, file)),
            Err(fault) => drop(self.fault.get_or_insert(fault)),
        }
    }

    pub fn why_closed(&self) -> Option<String> {
        let fault = self.fault.as_ref()?;
        Some(format!(
            "{fault}; the machine's policy cannot be read, so until it is mended only shells and your own keys work"
        ))
    }

    pub fn why_not_capability(&self, capability: Capability) -> Option<String> {
        self.forbids(format_args!("the capability `{capability}`"), |forbid| forbid.capabilities.contains(&capability))
    }

    /// A plugin can be matched by its name, or by its origin, which is `bundled` or `sha256:...`.
    pub fn why_not_plugin(&self, name: &str, origin: &str) -> Option<String> {
        self.forbids(format_args!("the plugin {name}"), |forbid| any_matches(&forbid.plugins, &[name, origin]))
    }

    pub fn why_not_registry(&self, name: &str, address: &str) -> Option<String> {
        self.forbids(format_args!("the registry {name}"), |forbid| any_matches(&forbid.registries, &[name, address]))
    }

    pub fn why_not_agent(&self, name: &str) -> Option<String> {
        self.forbids(format_args!("`{}`", label(name, 60)), |forbid| any_matches(&forbid.agents, &[name.trim()]))
    }

    /// Looks at the program's file name, and through launchers such as `env` and `sh -c` at the next program.
    pub fn why_not_launch(&self, argv: &[String]) -> Option<String> {
        let (program, arguments) = argv.split_first()?;
        let words = arguments.iter().flat_map(|argument| argument.split_whitespace());
        let is_program =
            |word: &&str| !word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && !word.contains('=');
        for word in std::iter::once(program.as_str()).chain(words.filter(is_program)) {
            let name = word.rsplit('/').next().unwrap_or(word).trim_matches(['\'', '"', ';']);
            let bare = name.split(['.', '@']).next().unwrap_or(name);
            let why = self.why_not_agent(name).or_else(|| self.why_not_agent(bare));
            if why.is_some() || !LAUNCHERS.contains(&name) {
                return why;
            }
        }
        None
    }

    pub fn why_required(&self, plugin: &str) -> Option<String> {
        let (_, why) = self.required_plugins().find(|(name, _)| *name == plugin)?;
        Some(why)
    }

    /// Each plugin comes with the reason that it is required.
    pub fn required_plugins(&self) -> impl Iterator<Item = (&str, String)> {
        self.files.iter().flat_map(|(path, file)| {
            file.require.plugins.iter().map(move |Word(name)| {
                (name.as_str(), format!("the machine's policy ({}) requires the plugin {name}", path.display()))
            })
        })
    }

    /// The summary is for `lockpane info` and the audit log.
    pub fn summary(&self) -> Vec<String> {
        let lines = self.files.iter().flat_map(|(path, PolicyFile { forbid, require, .. })| {
            let lists: [(&str, Vec<String>); 5] = [
                ("forbids capabilities", forbid.capabilities.iter().map(ToString::to_string).collect()),
                ("forbids plugins", spelled(&forbid.plugins)),
                ("forbids registries", spelled(&forbid.registries)),
                ("forbids agents", spelled(&forbid.agents)),
                ("requires plugins", spelled(&require.plugins)),
            ];
            let given = lists.into_iter().filter(|(_, names)| !names.is_empty());
            given.map(move |(what, names)| format!("{} {what}: {}", path.display(), names.join(" ")))
        });
        self.why_closed().into_iter().chain(lines).collect()
    }

    fn forbids(&self, what: impl Display, applies: impl Fn(&Forbid) -> bool) -> Option<String> {
        self.why_closed().or_else(|| {
            let (path, _) = self.files.iter().find(|(_, file)| applies(&file.forbid))?;
            Some(format!("the machine's policy ({}) forbids {what}", path.display()))
        })
    }
}

impl PolicyFile {
    /// How many entries each of its lists has.
    pub fn counts(&self) -> [usize; 5] {
        let Forbid { capabilities, plugins, registries, agents } = &self.forbid;
        [capabilities.len(), plugins.len(), registries.len(), agents.len(), self.require.plugins.len()]
    }
}

fn any_matches<const REFUSED: char>(patterns: &[Word<REFUSED>], names: &[&str]) -> bool {
    let matches = |pattern: &str| names.iter().any(|name| WildMatch::new(pattern).matches(&name.to_lowercase()));
    patterns.iter().any(|Word(pattern)| matches(pattern))
}

fn spelled<const REFUSED: char>(words: &[Word<REFUSED>]) -> Vec<String> {
    words.iter().map(|Word(word)| word.clone()).collect()
}

impl<'de, const REFUSED: char> Deserialize<'de> for Word<REFUSED> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?.trim().to_lowercase();
        if word.is_empty() || word.contains(|c: char| c == REFUSED || c == ',' || c.is_whitespace()) {
            let advice = format!("give one name in each string, with no spaces or `{REFUSED}`");
            return Err(de::Error::custom(format!("`{word}` would match nothing; {advice}")));
        }
        Ok(Self(word))
    }
}
