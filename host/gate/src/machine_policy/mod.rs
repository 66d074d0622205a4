//! The machine's policy: what an administrator forbids and requires, whatever a user grants.
//!
//! Invariant: files only add restrictions, and one that cannot be read forbids everything that it could have. What a
//! file allows is an exception to that file alone.

mod allow;

use std::fmt::Display;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de};
use wildmatch::WildMatch;

use self::allow::Allow;
use super::Capability;
use lockpane_base::hosts::{Destination, HostPattern};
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
    allow: Allow,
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

    /// This answers for a pane. For a plugin, use [`Self::why_not_holder`].
    pub fn why_not_capability(&self, capability: Capability) -> Option<String> {
        self.forbids(format_args!("the capability `{capability}`"), |forbid| forbid.capabilities.contains(&capability))
    }

    /// Says why the plugin of this name and origin may not have the capability.
    pub fn why_not_holder(&self, capability: Capability, name: &str, origin: &str) -> Option<String> {
        self.objection(|PolicyFile { allow, forbid, .. }| match allow.holder(capability, name, origin) {
            Some(is_listed) => (!is_listed).then(|| {
                format!("forbids the capability `{capability}` to all but the plugins that it names with their origins")
            }),
            None => forbid.capabilities.contains(&capability).then(|| format!("forbids the capability `{capability}`")),
        })
    }

    /// A plugin can be matched by its name or by its origin. If it is from a registry, ask about that too.
    pub fn why_not_plugin(&self, name: &str, origin: &str) -> Option<String> {
        self.why_not_listed(name, origin)
            .or_else(|| self.why_not_origin(origin).map(|why| format!("{why}, as {name} is")))
    }

    /// Looks only at `forbid.plugins`.
    pub fn why_not_listed(&self, name: &str, origin: &str) -> Option<String> {
        self.forbids(format_args!("the plugin {name}"), |forbid| any_matches(&forbid.plugins, &[name, origin]))
    }

    /// Says why no plugin may come from this file, or from the starter catalogue.
    pub fn why_not_origin(&self, origin: &str) -> Option<String> {
        let place = if origin.starts_with("sha256:") { "an unsigned file" } else { "the starter catalogue" };
        self.objection(|file| {
            (file.allow.origin(origin) == Some(false)).then(|| format!("allows no plugin that is from {place}"))
        })
    }

    /// `addresses` are the spellings of the registry's address. `root` is `None` if it has not been fetched yet.
    pub fn why_not_registry(&self, name: &str, addresses: &[String], root: Option<&str>) -> Option<String> {
        let names: Vec<&str> = addresses.iter().map(String::as_str).chain([name]).chain(root).collect();
        self.objection(|PolicyFile { allow, forbid, .. }| {
            let is_listed = allow.registry(addresses, root);
            // To forbid `*` beside a list is to say the same thing twice, and must not undo the list.
            let forbidden = forbid.registries.iter().filter(|Word(pattern)| is_listed.is_none() || pattern != "*");
            match is_listed {
                Some(false) => Some(format!("forbids the registry {name}, since it allows only those that it lists")),
                _ => any_matches(forbidden, &names).then(|| format!("forbids the registry {name}")),
            }
        })
    }

    /// `destination` is `HOST:PORT`.
    pub fn why_not_host(&self, destination: &str) -> Option<String> {
        let parsed = Destination::parse(destination, None).ok();
        let is_listed = |hosts: &[HostPattern]| parsed.iter().any(|it| hosts.iter().any(|host| host.covers(it)));
        self.objection(|file| {
            let why = || format!("forbids {}, since it allows only the hosts that it lists", label(destination, 300));
            (!is_listed(file.allow.hosts.as_ref()?)).then(why)
        })
    }

    /// A confined pane can reach only what is on each of these lists.
    pub fn host_lists(&self) -> Vec<Vec<HostPattern>> {
        let lists = self.files.iter().filter_map(|(_, file)| file.allow.hosts.clone());
        lists.chain(self.fault.as_ref().map(|_| Vec::new())).collect()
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
        let lines = self.files.iter().flat_map(|(path, PolicyFile { allow, forbid, require, .. })| {
            let lists: [(&str, Vec<String>); 5] = [
                ("forbids capabilities", forbid.capabilities.iter().map(ToString::to_string).collect()),
                ("forbids plugins", spelled(&forbid.plugins)),
                ("forbids registries", spelled(&forbid.registries)),
                ("forbids agents", spelled(&forbid.agents)),
                ("requires plugins", spelled(&require.plugins)),
            ];
            let given = lists.into_iter().filter(|(_, names)| !names.is_empty());
            let given = given.map(|(what, names)| format!("{what}: {}", names.join(" ")));
            given.chain(allow.summary()).map(move |line| format!("{} {line}", path.display()))
        });
        self.why_closed().into_iter().chain(lines).collect()
    }

    fn forbids(&self, what: impl Display, applies: impl Fn(&Forbid) -> bool) -> Option<String> {
        self.objection(|file| applies(&file.forbid).then(|| format!("forbids {what}")))
    }

    /// `objects` completes the sentence "The machine's policy ...".
    fn objection(&self, objects: impl Fn(&PolicyFile) -> Option<String>) -> Option<String> {
        let of =
            |(path, file): &(PathBuf, _)| Some(format!("the machine's policy ({}) {}", path.display(), objects(file)?));
        self.why_closed().or_else(|| self.files.iter().find_map(of))
    }
}

impl PolicyFile {
    /// How many restrictions of each kind it has.
    pub fn counts(&self) -> Vec<usize> {
        let Forbid { capabilities, plugins, registries, agents } = &self.forbid;
        let entries = [capabilities.len(), plugins.len(), registries.len(), agents.len(), self.require.plugins.len()];
        entries.into_iter().chain(self.allow.counts()).collect()
    }
}

fn any_matches<'a, const REFUSED: char>(patterns: impl IntoIterator<Item = &'a Word<REFUSED>>, names: &[&str]) -> bool {
    let matches = |pattern: &str| names.iter().any(|name| WildMatch::new(pattern).matches(&name.to_lowercase()));
    patterns.into_iter().any(|Word(pattern)| matches(pattern))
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
