//! Gives an agent its hooks for one launch, whether `spawn` starts it or its name is run in a pane.
//!
//! Invariant: hooks that a launch has already are not added again, since the person would be asked twice.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use lockpane_catalog::{Agent, Command, CommandLine, Mode, Paths, Step};
use lockpane_sdk::commands::{Invocation, RunId};
use lockpane_sdk::launchers::{self, Additions};
use lockpane_sdk::pane_control::Allowances;
use lockpane_sdk::{Error, Result, files};
use serde_json::{Value, json};

use crate::integrate::{Places, Standing};
use crate::wiring::{Hooked, mentions_ours};
use crate::{remark, settings};

/// This is outside every agent's own state, which a confined agent can write, and lockpane's, which it cannot see.
const HOOK_FILES: &str = "~/.local/share/lockpane-hooks";

/// With one of these first, no agent does any work, unless its file lists that as a switch.
const REPORTING_FLAGS: [&str; 5] = ["-h", "--help", "-v", "-V", "--version"];

/// A launch that is being given its hooks.
pub struct Launch<'a> {
    agent: Hooked,
    args: &'a [String],
    /// It has the environment of this run's caller, or else the session's.
    run: Option<RunId>,
    major_version: Option<u32>,
    pub places: Places,
    pub added: Additions,
    /// Why it may still have no hooks.
    pub caveat: Option<String>,
    /// Nothing but `integrate` could give it hooks.
    pub needs_install: bool,
}

/// Serves the start of a wrapped program. Returns it, unless it is no agent's or does no work.
pub async fn serve<'a>(
    program: &str,
    Invocation { run, args, cwd, .. }: &'a Invocation,
    mode: Mode,
) -> Result<Option<Launch<'a>>> {
    let is_at_work = |agent: &&Agent| {
        let Command { switches, manages, .. } = &agent.command;
        let reports = |first: &String| REPORTING_FLAGS.contains(&&**first) && !switches.contains(first);
        args.first().is_none_or(|first| !reports(first) && !manages.contains(first))
    };
    let hooked = Hooked::find(program);
    let known =
        || lockpane_catalog::shared::current().agents().find(|it| it.programs.iter().any(|name| name == program));
    let Some(agent) = hooked.map(|it| it.agent).or_else(known).filter(is_at_work) else { return Ok(None) };
    if mode != Mode::Plain {
        let mut allowances = Allowances::default();
        crate::sandbox::add_needs(agent, &mut allowances, Some(*run));
        launchers::confine(*run, &agent.writes, &allowances)?;
    }
    let Some(agent) = hooked else { return Ok(None) };
    let mut launch = Launch::new(agent, args, Some(*run))?;
    if agent.agent.launch.iter().any(|step| step.from_version.is_some()) {
        launch.major_version = major_version(&launchers::version(*run).await?);
    }
    launch.wire()?;
    launch.doubt_version();
    launch.suit(mode, cwd)?;
    launchers::add(*run, &launch.added)?;
    launch.caveat.iter().try_for_each(|caveat| remark(*run, &format!("lockpane: {caveat}")))?;
    Ok(Some(launch))
}

impl<'a> Launch<'a> {
    pub fn new(agent: Hooked, args: &'a [String], run: Option<RunId>) -> Result<Self> {
        let (major_version, added, caveat, needs_install) = Default::default();
        Ok(Self { agent, args, run, major_version, places: Places::of(agent, run)?, added, caveat, needs_install })
    }

    pub fn wire(&mut self) -> Result {
        let Hooked { name, title, agent, .. } = self.agent;
        let line = CommandLine::parse(agent, self.args);
        let is_managing = line.subcommand.as_ref().is_some_and(|word| agent.command.manages.contains(word));
        let options = || self.args.iter().take_while(|arg| *arg != "--");
        let (was_wired, standing) = (options().any(|arg| is_ours(self.agent, arg)), self.places.standing());
        // A later version of the program may not load a script that an earlier release wrote.
        let is_installed = standing.runs() && (standing == Standing::Installed || self.major_version < Some(2));
        let (mut is_wired, mut overrides) = (was_wired, false);
        for step in agent.launch.iter().filter(|step| step.when == Mode::Plain) {
            let is_needed = match step.gives_hooks() {
                true => !was_wired && (!is_installed || step.always),
                false => !is_managing,
            };
            if is_needed && self.fits(step, &line) {
                // Installed hooks of another version are not equal to these, so both would run.
                let is_doubled = is_installed && standing == Standing::Outdated;
                self.apply(step, if is_doubled { json!({}) } else { self.agent.table() })?;
                (is_wired, overrides) = (is_wired || step.gives_hooks(), overrides || step.always);
            }
        }
        let silenced = self.places.silenced(overrides || was_wired);
        self.needs_install = !is_wired && !is_installed && silenced.is_none();
        let uninstalled = self.needs_install.then(|| match standing {
            Standing::Ignored(why) | Standing::Unreadable(why) => format!("{title} is not gated: {why}"),
            _ => format!("{title} is not gated: it takes no hooks for one launch. Run `lockpane integrate {name}`, then start it again"),
        });
        let silenced = silenced.map(|why| format!("{title} is not gated: {why}"));
        self.caveat = self.caveat.take().or(silenced).or(uninstalled).or_else(|| self.unhooked());
        Ok(())
    }

    /// Adds what the agent needs in order to work in a sandbox, and with nobody to answer it. `cwd` is where it starts.
    pub fn suit(&mut self, mode: Mode, cwd: &str) -> Result {
        let agent = self.agent.agent;
        let line = CommandLine::parse(agent, self.args);
        for step in agent.launch.iter().filter(|step| step.when != Mode::Plain && step.when <= mode) {
            let args: Vec<String> = step.args.iter().map(|arg| arg.replace("{cwd}", &json!(cwd).to_string())).collect();
            // `spawn` and the wrapper both come here, and a resumed conversation keeps its options.
            let is_given = args.iter().any(|arg| arg.len() > "-c".len() && self.args.contains(arg));
            if self.fits(step, &line) {
                self.apply(&Step { args: if is_given { Vec::new() } else { args }, ..step.clone() }, Value::Null)?;
            }
        }
        Ok(())
    }

    fn fits(&self, step: &Step, line: &CommandLine) -> bool {
        let has = |word: &String| match word.starts_with('-') {
            true => self.args.iter().take_while(|arg| *arg != "--").any(|arg| arg.split('=').next() == Some(word)),
            false => line.subcommand.as_ref() == Some(word),
        };
        (step.with.is_empty() || step.with.iter().any(has))
            && !step.without.iter().any(has)
            && step.from_version <= self.major_version
    }

    /// Call this if nothing later will ask the program for its version.
    pub fn doubt_version(&mut self) {
        let given = |step: &Step| step.without.iter().any(|word| self.args.contains(word));
        let mut unsure = self.agent.agent.launch.iter().filter(|step| self.major_version.is_none() && !given(step));
        if let Some((version, args)) = unsure.find_map(|step| Some((step.from_version?, step.args.join(" ")))) {
            let title = self.agent.title;
            self.caveat
                .get_or_insert(format!("from version {version}, {title} is not gated unless it is given {args}"));
        }
    }

    /// `hooks` is what `{hooks}` stands for.
    pub fn apply(&mut self, step: &Step, hooks: Value) -> Result {
        let (agent, places, hooks) = (self.agent, &self.places, hooks.to_string());
        if let Some(folder) = step.voided_by.as_ref().map(|paths| paths.choose(self.run)).transpose()?
            && files::list(&folder).unwrap_or_default().iter().any(|entry| entry.name.ends_with(".toml"))
        {
            return Err(Error::Failed(format!(
                "{} cannot be gated here, because of the files in {folder}",
                agent.title
            )));
        }
        let fill = |text: &str| match text {
            "{trust}" => agent.trust_override(&places.settings()),
            _ => text.replace("{hooks}", &hooks).replace("{script}", &agent.own_file()),
        };
        let mut folder = String::new();
        for (name, text) in &step.files {
            folder = provide(agent, name, &fill(text), files::write)?;
        }
        match step.args.iter().any(|arg| arg.contains("{override}")) {
            true => self.added.args.extend(
                agent
                    .overrides()
                    .flat_map(|setting| step.args.iter().map(move |arg| arg.replace("{override}", &setting))),
            ),
            false => self.added.args.extend(step.args.iter().map(|arg| fill(arg).replace("{folder}", &folder))),
        }
        for (option, ours) in &step.merges {
            if let Some(value) = self.added.args.iter_mut().skip_while(|arg| *arg != option).nth(1) {
                *value = merged(Some(value), serde_json::from_str(ours)?)
                    .map_err(|why| Error::Failed(format!("{option} {why}")))?;
            }
        }
        let Some((variable, value)) = step.variable.as_ref().zip(step.value.as_ref()) else { return Ok(()) };
        // The person may have narrowed the grant to leave this variable out.
        if step.when != Mode::Plain && self.run.is_some_and(|run| launchers::variable(run, variable).is_err()) {
            return Ok(());
        }
        let theirs = self.variable(variable);
        let escaped = json!(folder).to_string();
        let value =
            match serde_json::from_str::<Value>(&fill(value).replace("{folder}", &escaped[1..escaped.len() - 1])) {
                Ok(ours) if ours.is_object() => match &step.replaces {
                    Some(_) if theirs.as_ref().is_some_and(|file| is_ours(agent, file)) => return Ok(()),
                    Some(paths) => self.merged_file(paths, ours)?,
                    None => merged(theirs.as_deref(), ours).map_err(|why| format!("{variable} {why}")),
                },
                _ if theirs.is_some() && step.when == Mode::Plain => return Ok(()),
                _ => Ok(fill(value).replace("{folder}", &folder)),
            };
        match value {
            Ok(value) => self.added.env.push((variable.clone(), value)),
            Err(why) => self.caveat = Some(format!("{} is not gated: {why}", agent.title)),
        }
        Ok(())
    }

    /// Merges JSON into the first variable that has been added, or else the one that a step would have.
    pub fn add_settings(&mut self, ours: &str) -> Result {
        let Some(variable) = self
            .agent
            .agent
            .launch
            .iter()
            .filter(|step| step.when == Mode::Plain)
            .find_map(|step| step.variable.as_ref())
        else {
            return Ok(());
        };
        let added = self.added.env.extract_if(.., |(name, _)| name == variable).last().map(|(_, value)| value);
        let value = merged(added.or_else(|| self.variable(variable)).as_deref(), serde_json::from_str(ours)?);
        self.added.env.push((variable.clone(), value.map_err(|why| Error::Failed(format!("{variable} {why}")))?));
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = self.run.map_or_else(|| launchers::session_variable(name), |run| launchers::variable(run, name));
        // The person may have narrowed the grant to leave a variable out.
        value.ok().flatten().filter(|value| !value.is_empty())
    }

    /// Returns the full path of a copy of the file with `ours` merged in, or why there can be none.
    fn merged_file(&self, paths: &Paths, ours: Value) -> Result<Result<String, String>> {
        let path = paths.choose(self.run)?;
        let text = settings::read(&path).map_err(|error| error.to_string());
        let text = match text.and_then(|text| merged(text.as_deref(), ours).map_err(|why| format!("{path} {why}"))) {
            Ok(text) => text,
            Err(why) => return Ok(Err(why)),
        };
        // Launches with different settings may run at once. The settings may hold secrets, and `append` keeps them private.
        let name = format!("{:016x}.json", BuildHasherDefault::<DefaultHasher>::default().hash_one(&text));
        let write = |path: &str, bytes: &[u8]| files::remove(path).or(Ok(())).and_then(|()| files::append(path, bytes));
        Ok(Ok(format!("{}/{name}", provide(self.agent, &name, &text, write)?)))
    }

    fn unhooked(&self) -> Option<String> {
        let is_theirs = |at: usize| !self.args[at..].iter().take(2).any(|arg| is_ours(self.agent, arg));
        let options = self.args.iter().take_while(|arg| *arg != "--").enumerate().filter(|(at, _)| is_theirs(*at));
        let mut flags = options.filter_map(|(_, arg)| arg.split('=').next());
        let (flag, title) =
            (flags.find(|flag| self.agent.hooks.unhooking.iter().any(|it| it == flag))?, self.agent.title);
        Some(format!("with {flag}, {title} may not load the hooks; `lockpane agents` shows whether it is gated"))
    }
}

/// Whether the text is an argument or a value that lockpane added.
pub fn is_ours(agent: Hooked, text: &str) -> bool {
    let is_file = text.starts_with('/') && text.contains(&format!("{}/{}", &HOOK_FILES[1..], agent.name));
    is_file || (text.starts_with('{') || text.starts_with("hooks.")) && mentions_ours(text)
}

fn major_version(printed: &str) -> Option<u32> {
    printed.split_whitespace().find_map(|word| word.trim_start_matches('v').split_once('.')?.0.parse().ok())
}

/// Returns the person's own JSON with ours added. An error completes a sentence about where theirs is.
fn merged(theirs: Option<&str>, ours: Value) -> Result<String, String> {
    let theirs = settings::json_value(theirs.unwrap_or("{}")).ok().filter(Value::is_object);
    let mut theirs = theirs.ok_or("does not hold a JSON object")?;
    merge(&mut theirs, ours);
    Ok(theirs.to_string())
}

fn merge(theirs: &mut Value, ours: Value) {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            ours.into_iter().for_each(|(key, value)| merge(theirs.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(theirs), Value::Array(ours)) => {
            // A saved session may name the single file that an earlier release wrote in place of the folder.
            let is_among = |item: &Value| {
                ours.contains(&item.as_str().map_or(item.clone(), |it| it.trim_end_matches(".js").into()))
            };
            theirs.retain(|item| !is_among(item));
            theirs.extend(ours);
        }
        (theirs, ours) => *theirs = ours,
    }
}

/// Makes sure that one of our files holds `text`, and returns the full path of the agent's folder.
fn provide(agent: Hooked, name: &str, text: &str, write: impl Fn(&str, &[u8]) -> Result) -> Result<String> {
    let folder = format!("{HOOK_FILES}/{}", agent.name);
    let path = format!("{folder}/{name}");
    let write = || match files::read(&path, 0, u32::MAX) {
        Ok(found) if found == text.as_bytes() => Ok(()),
        _ => write(&path, text.as_bytes()),
    };
    let context = "the agent was not started, because its hooks could not be set up";
    write().and_then(|()| files::full_path(&folder)).map_err(|error| match error {
        Error::Denied(_) => error.context(context),
        _ => Error::failed(error).context(context),
    })
}
