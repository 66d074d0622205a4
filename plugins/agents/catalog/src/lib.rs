//! The coding agents that are known: the bundled files, with the person's files laid over them.
//!
//! Invariant: a bad file costs only itself. `docs/agent-files.md` describes the format.

mod agent;
mod command_line;
mod hooks;
mod paths;
mod program;
mod sandbox;
pub mod shared;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;

use agent::File;
use lockpane_sdk::config::parse_toml;

pub use agent::{Acp, Agent, Command, Format, Origin, Records, Route};
pub use command_line::CommandLine;
pub use hooks::{Dialect, Dialog, Holds, Hooks, Installed, Moment, Step, Switch, Tool, WORKING_DAY_SECONDS};
pub use paths::Paths;
pub use program::Process;
pub use sandbox::{AddressSetting, Mode, Sandbox};

/// Raise this with any change to a bundled file. Plugins that a registry has updated apart all use the latest.
const EDITION: u32 = 2;

const BUNDLED: [(&str, &str); 10] = [
    ("claude", include_str!("../agents/claude.toml")),
    ("codex", include_str!("../agents/codex.toml")),
    ("gemini", include_str!("../agents/gemini.toml")),
    ("opencode", include_str!("../agents/opencode.toml")),
    ("copilot", include_str!("../agents/copilot.toml")),
    ("pi", include_str!("../agents/pi.toml")),
    ("qwen", include_str!("../agents/qwen.toml")),
    ("kimi", include_str!("../agents/kimi.toml")),
    ("grok", include_str!("../agents/grok.toml")),
    ("cline", include_str!("../agents/cline.toml")),
];
const UNTESTED: &str = include_str!("../agents/untested.toml");

/// Every rule is tried on every change of the screen, and no real agent needs a tenth of this.
const MAX_FILE_BYTES: usize = 64 * 1024;

/// This is the same as for a name that a program declares.
pub const MAX_NAME_BYTES: usize = 32;

const MAX_ID_BYTES: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The person's agents come first, so that they can claim a bundled agent's program.
    agents: Vec<&'static Agent>,
}

impl Catalog {
    pub fn bundled() -> Self {
        thread_local!(static PARSED: Catalog = parse_bundled());
        PARSED.with(Self::clone)
    }

    /// Lays a file over the agent of its name, or adds that agent. A mistake leaves the catalog as it was.
    pub fn add(&mut self, origin: Origin, path: &str, text: &str) -> Result<&'static Agent, String> {
        let file_name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let name = file_name.strip_suffix(".toml").unwrap_or(&file_name);
        if !is_name(name) {
            return Err(format!(
                "{path}: the file's name is the agent's, so use up to {MAX_NAME_BYTES} letters, digits and `_.+-`"
            ));
        }
        if text.len() > MAX_FILE_BYTES {
            return Err(format!("{path}: an agent's file may hold at most {MAX_FILE_BYTES} bytes"));
        }
        let file: File = parse_toml(path, text).map_err(|error| error.to_string())?;
        let place = self.agents.iter().position(|agent| agent.name == name);
        let below = place.filter(|_| origin == Origin::Person).map(|place| self.agents[place]);
        let mut agent = file.over(name, below).map_err(|mistake| format!("{path}: {mistake}"))?;
        agent.texts.insert(0, (origin, text.to_owned()));
        let agent = keep(agent);
        self.agents.retain(|other| other.name != name);
        let place = if origin == Origin::Person { 0 } else { place.unwrap_or(self.agents.len()) };
        self.agents.insert(place, agent);
        Ok(agent)
    }

    pub fn agents(&self) -> impl Iterator<Item = &'static Agent> + use<> {
        self.agents.clone().into_iter()
    }

    pub fn named(&self, name: &str) -> Option<&'static Agent> {
        self.find(|agent| agent.name.eq_ignore_ascii_case(name))
    }

    pub fn find(&self, wanted: impl Fn(&Agent) -> bool) -> Option<&'static Agent> {
        self.agents.iter().copied().find(|agent| wanted(agent))
    }
}

fn parse_bundled() -> Catalog {
    let mut catalog = Catalog::default();
    for (name, text) in BUNDLED {
        catalog.add(Origin::Bundled, name, text).expect("it is bundled");
    }
    let untested: BTreeMap<String, File> = parse_toml("untested.toml", UNTESTED).expect("it is bundled");
    catalog
        .agents
        .extend(untested.into_iter().map(|(name, file)| keep(file.over(&name, None).expect("it is bundled"))));
    catalog
}

/// Work that is under way may hold an agent whose file has since changed, so each version lasts as long as the plugin.
fn keep(agent: Agent) -> &'static Agent {
    thread_local!(static KEPT: RefCell<Vec<&'static Agent>> = RefCell::default());
    KEPT.with_borrow_mut(|kept| {
        kept.iter().copied().find(|known| **known == agent).unwrap_or_else(|| {
            kept.push(Box::leak(Box::new(agent)));
            kept[kept.len() - 1]
        })
    })
}

pub fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
}

/// A conversation's id goes on a command line, where it must not pass for an option or a path.
pub fn is_id(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}
