//! What is known of each agent under ACP, and which one to use.

use lockpane_catalog::{Acp, shared};
use lockpane_sdk::{Error, Result, process};

use crate::settings;
use crate::text::brief;

pub const CUSTOM: &str = "custom";

/// An agent in the catalog that speaks ACP.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub name: &'static str,
    pub title: &'static str,
    pub acp: &'static Acp,
}

impl PartialEq for Known {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.acp.command) == (other.name, &other.acp.command)
    }
}

impl Known {
    fn all() -> impl Iterator<Item = Self> {
        shared::current()
            .agents()
            .filter_map(|it| Some(Self { name: &it.name, title: &it.title, acp: it.acp.as_ref()? }))
    }

    fn command(&self) -> Vec<String> {
        shell_words::split(&self.acp.command).unwrap_or_default()
    }

    fn install(&self) -> &'static str {
        self.acp.install.as_deref().unwrap_or("its own installer")
    }
}

/// For any other agent, the first of these that it offers.
pub const STRICT_MODES: [&str; 5] = ["read-only", "ask", "manual", "approve", "default"];

/// An agent that can be started.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub known: Option<Known>,
    pub command: Vec<String>,
}

impl Agent {
    pub fn name(&self) -> &'static str {
        self.known.map_or(CUSTOM, |known| known.name)
    }

    pub fn title(&self) -> String {
        let program = || brief(self.command[0].rsplit('/').next().unwrap_or_default(), 30);
        self.known.map_or_else(program, |known| known.title.into())
    }

    /// Why it cannot be started, if it cannot.
    pub fn check(&self) -> Result {
        process::check(&self.command, Some(self.name())).map_err(|error| match (error, self.known) {
            (error @ Error::Denied(_), _) => error,
            (_, Some(known)) if self.command == known.command() => Error::NotFound(format!(
                "{} needs `{}`, which is not on the session's PATH; install it with `{}`",
                known.title,
                self.command[0],
                known.install()
            )),
            (error, _) => {
                Error::NotFound(format!("the agent cannot be started: {error}; check `command` under [plugins.acp]"))
            }
        })
    }
}

pub fn calling_itself(own_name: &str) -> Option<Known> {
    Known::all().find(|known| known.acp.own_name.as_deref() == Some(own_name))
}

fn names() -> impl Iterator<Item = &'static str> {
    Known::all().map(|known| known.name).chain([CUSTOM])
}

/// An agent's name as lockpane writes it.
pub fn spelling(name: &str) -> Result<String, String> {
    names().find(|known| known.eq_ignore_ascii_case(name.trim())).map(String::from).ok_or_else(|| {
        format!("`{}` is not a known agent; choose from {}", brief(name, 60), names().collect::<Vec<_>>().join(", "))
    })
}

/// Each known agent, and the custom one if there is one.
pub fn all() -> Result<Vec<Agent>> {
    let settings = settings::current()?;
    let each = names().map(|name| {
        let known = Known::all().find(|known| known.name == name);
        let usual = known.as_ref().map(Known::command).unwrap_or_default();
        let is_overridden = settings.agent.as_deref() == Some(name) && !settings.command.0.is_empty();
        Agent { known, command: if is_overridden { settings.command.0.clone() } else { usual } }
    });
    Ok(each.filter(|agent| !agent.command.is_empty()).collect())
}

/// The one named, else the one in the config, else the first that is installed.
pub fn choose(name: Option<&str>) -> Result<Agent> {
    let (all, settings) = (all()?, settings::current()?);
    if let Some(name) = name.or(settings.agent.as_deref()) {
        let agent = all.into_iter().find(|agent| agent.name() == name);
        let agent =
            agent.ok_or_else(|| Error::Failed("no custom agent is set; see `command` under [plugins.acp]".into()))?;
        return agent.check().map(|()| agent);
    }
    let mut refusals = Vec::new();
    for agent in all {
        match agent.check() {
            Ok(()) => return Ok(agent),
            Err(error @ Error::Denied(_)) => refusals.push(error),
            Err(_) => {}
        }
    }
    if refusals.len() == Known::all().count() {
        return Err(refusals.remove(0));
    }
    let ways: String = Known::all().map(|known| format!("\n  {:<12} {}", known.title, known.install())).collect();
    Err(Error::NotFound(format!(
        "no ACP agent was found on the session's PATH. Set `command` under [plugins.acp], or install one:{ways}"
    )))
}
