//! How each known agent's screen is read.
//!
//! Invariant: a bad file of the person's costs only that file. A bundled agent's patterns are compiled when that
//! agent is first seen.

pub(crate) mod format;
mod pattern;

use std::cell::OnceCell;
use std::rc::Rc;

use format::{AgentFile, InputShape, Rule, Sidebar};
use lockpane_catalog::{Agent, Origin, Process};
use lockpane_sdk::config::parse_toml;

const GENERIC: &str = include_str!("generic.toml");

/// One agent, and its rules.
#[derive(Debug)]
pub struct Profile {
    pub name: String,
    pub(crate) agent: &'static Agent,
    rules: OnceCell<RuleSet>,
}

#[derive(Debug, Default)]
pub(crate) struct RuleSet {
    pub declares_done: Option<bool>,
    pub declares_summary: Option<bool>,
    pub sidebar: Option<Sidebar>,
    pub inputs: Vec<InputShape>,
    /// In the order that they are tried, each with the words for where it came from.
    pub rules: Vec<(&'static str, Rule)>,
}

impl Profile {
    /// Whether it has only the generic rules, which nobody has tried on it.
    pub fn is_untested(&self) -> bool {
        self.agent.texts.is_empty()
    }

    pub fn reads_like(&self, other: &Self) -> bool {
        self.agent == other.agent
    }

    /// The person's rules, then the bundled ones, then the generic ones. A rule hides later files' rules of its id.
    pub(crate) fn rules(&self) -> &RuleSet {
        self.rules.get_or_init(|| {
            let words = |origin: &Origin| if *origin == Origin::Person { "your" } else { "bundled" };
            let layers = self.agent.texts.iter().map(|(origin, text)| (words(origin), text.as_str()));
            let mut set = RuleSet::default();
            for (origin, text) in layers.chain([("generic", GENERIC)]) {
                // The person has been told of a mistake.
                let mut file: AgentFile = parse_toml(&self.name, text).unwrap_or_default();
                file.rule.retain(|rule| set.rules.iter().all(|(_, earlier)| earlier.id != rule.id));
                set.sidebar = set.sidebar.or(file.sidebar);
                set.declares_done = set.declares_done.or(file.declares_done);
                set.declares_summary = set.declares_summary.or(file.declares_summary);
                set.inputs.extend(file.input);
                set.rules.extend(file.rule.into_iter().map(|rule| (origin, rule)));
            }
            set
        })
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) agents: lockpane_catalog::Catalog,
    /// They are in the order of the agents.
    profiles: Vec<Rc<Profile>>,
}

impl Catalog {
    /// Lays files, as paths and texts, over the shared catalog. Also returns what is wrong with each that was left out.
    pub fn load<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> (Self, Vec<String>) {
        let mut agents = lockpane_catalog::shared::current();
        let check = |path: &str, text| parse_toml::<AgentFile>(path, text).map(drop).map_err(|error| error.to_string());
        let own =
            agents.agents().filter_map(|agent| Some((agent, agent.texts.first().filter(|it| it.0 == Origin::Person)?)));
        let mut problems: Vec<_> =
            own.filter_map(|(agent, (_, text))| check(&format!("{}.toml", agent.name), text).err()).collect();
        for (path, text) in files {
            let mut with_it = agents.clone();
            match with_it.add(Origin::Person, path, text).and_then(|_| check(path, text)) {
                Ok(()) => agents = with_it,
                Err(problem) => problems.push(problem),
            }
        }
        let profile =
            |agent: &'static Agent| Rc::new(Profile { name: agent.name.clone(), agent, rules: OnceCell::new() });
        (Self { profiles: agents.agents().map(profile).collect(), agents }, problems)
    }

    /// The agent with this name, or that declares its state under it.
    pub fn named(&self, name: &str) -> Option<Rc<Profile>> {
        self.find(|agent| agent.name == name || agent.apps.iter().any(|app| app == name))
    }

    pub fn identify<'a>(&self, job: impl IntoIterator<Item = Process<'a>>) -> Option<Rc<Profile>> {
        let found = self.agents.identify(job)?;
        self.find(|agent| agent == found)
    }

    pub(crate) fn find(&self, wanted: impl Fn(&Agent) -> bool) -> Option<Rc<Profile>> {
        self.profiles.iter().find(|profile| wanted(profile.agent)).cloned()
    }
}

#[cfg(test)]
mod tests;
