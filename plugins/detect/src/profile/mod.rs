//! The agents that are known: the bundled files, with the person's files laid over them.
//!
//! Invariant: a bad file of the person's costs only that file. A bundled agent's patterns are compiled when that
//! agent is first seen.

pub(crate) mod format;
mod pattern;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use format::{AgentFile, InputShape, Names, Rule, Sidebar};
use lockpane_sdk::config::parse_toml;

const BUNDLED: [(&str, &str); 5] = [
    ("claude", include_str!("../../agents/claude.toml")),
    ("codex", include_str!("../../agents/codex.toml")),
    ("copilot", include_str!("../../agents/copilot.toml")),
    ("gemini", include_str!("../../agents/gemini.toml")),
    ("opencode", include_str!("../../agents/opencode.toml")),
];
const UNTESTED: &str = include_str!("../../agents/untested.toml");
const GENERIC: &str = include_str!("../../agents/generic.toml");

/// Every rule is tried on every change of the screen; no real agent needs a tenth of this.
const MAX_FILE_BYTES: usize = 64 * 1024;

/// The same as for a name that a program declares.
pub(crate) const MAX_NAME_BYTES: usize = 32;

/// One agent: how it is recognised, and how its screen is read.
#[derive(Debug)]
pub struct Profile {
    pub name: String,
    pub(crate) names: Names,
    bundled: Option<&'static str>,
    /// The text of the person's file, already checked.
    custom: Option<String>,
    rules: OnceCell<RuleSet>,
}

#[derive(Debug, Default)]
pub(crate) struct RuleSet {
    pub sidebar: Option<Sidebar>,
    pub inputs: Vec<InputShape>,
    /// In the order that they are tried, each with the words for where it came from.
    pub rules: Vec<(&'static str, Rule)>,
}

impl Profile {
    fn new(name: &str, names: Names, bundled: Option<&'static str>) -> Self {
        Self { name: name.to_owned(), names, bundled, custom: None, rules: OnceCell::new() }
    }

    /// Whether it has only the generic rules, which nobody has tried on it.
    pub fn is_untested(&self) -> bool {
        self.bundled.is_none() && self.custom.is_none()
    }

    pub(crate) fn is_custom(&self) -> bool {
        self.custom.is_some()
    }

    pub fn reads_like(&self, other: &Self) -> bool {
        self.name == other.name && self.custom == other.custom
    }

    /// The person's rules, then the bundled ones, then the generic ones. A rule hides later files' rules of its id.
    pub(crate) fn rules(&self) -> &RuleSet {
        self.rules.get_or_init(|| {
            let layers = [("your", self.custom.as_deref()), ("bundled", self.bundled), ("generic", Some(GENERIC))];
            let mut set = RuleSet::default();
            for (origin, text) in layers {
                let Some(text) = text else { continue };
                let mut file: AgentFile = parse_toml(&self.name, text).expect("the file was checked or is bundled");
                file.rule.retain(|rule| set.rules.iter().all(|(_, earlier)| earlier.id != rule.id));
                set.sidebar = set.sidebar.or(file.sidebar);
                set.inputs.extend(file.input);
                set.rules.extend(file.rule.into_iter().map(|rule| (origin, rule)));
            }
            set
        })
    }
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// The person's agents come first, so that they can claim a bundled agent's program.
    profiles: Vec<Rc<Profile>>,
}

impl Catalog {
    /// Takes the person's files as paths and texts. Also returns what is wrong with each file that was left out.
    pub fn load<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> (Self, Vec<String>) {
        let untested: BTreeMap<String, Names> = parse_toml("untested.toml", UNTESTED).expect("it is bundled");
        let tested =
            BUNDLED.map(|(name, text)| Profile::new(name, parse_toml(name, text).expect("it is bundled"), Some(text)));
        let mut profiles = Vec::from(tested);
        profiles.extend(untested.into_iter().map(|(name, names)| Profile::new(&name, names, None)));
        let problems = files.into_iter().filter_map(|(path, text)| add(&mut profiles, path, text).err()).collect();
        (Self { profiles: profiles.into_iter().map(Rc::new).collect() }, problems)
    }

    /// The agent with this name, or that declares its state under it.
    pub fn named(&self, name: &str) -> Option<Rc<Profile>> {
        self.find(|profile| profile.name == name || profile.names.apps.iter().any(|app| app == name))
    }

    pub(crate) fn find(&self, wanted: impl Fn(&Profile) -> bool) -> Option<Rc<Profile>> {
        self.profiles.iter().find(|profile| wanted(profile)).cloned()
    }
}

fn add(profiles: &mut Vec<Profile>, path: &str, text: &str) -> Result<(), String> {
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
    let file: AgentFile = parse_toml(path, text).map_err(|error| error.to_string())?;
    let mut profile = match profiles.iter().position(|profile| profile.name == name) {
        Some(index) => profiles.remove(index),
        None => Profile::new(name, Names { programs: vec![name.to_owned()], ..Names::default() }, None),
    };
    let names = &mut profile.names;
    let lists =
        [(file.programs, &mut names.programs), (file.packages, &mut names.packages), (file.apps, &mut names.apps)];
    for (given, list) in lists {
        if let Some(given) = given {
            *list = given.iter().map(|name| name.to_ascii_lowercase()).collect();
        }
    }
    profile.custom = Some(text.to_owned());
    profiles.insert(0, profile);
    Ok(())
}

pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
}

#[cfg(test)]
mod tests;
