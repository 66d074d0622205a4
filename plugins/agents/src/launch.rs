//! Gives an agent its hooks for one launch, whether `spawn` starts it or its name is run in a pane.
//!
//! Invariant: hooks that a launch has already are not added again, since the person would be asked twice.

use std::path::Path;

use lockpane_sdk::commands::{self, Invocation};
use lockpane_sdk::launchers::{self, Additions};
use lockpane_sdk::{Error, Result, files};
use serde_json::{Value, json};

use crate::catalog::{self, Agent, OPENCODE_SCRIPT, Wiring};
use crate::{integrate, remark, wiring};

/// Outside every agent's own state, which a confined agent can write, and lockpane's, which it cannot see.
const HOOK_FILES: &str = "~/.local/share/lockpane-hooks";

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// With one of these first, no agent does any work.
const REPORTING_FLAGS: [&str; 5] = ["-h", "--help", "-v", "-V", "--version"];

/// What is known of a launch before anything is added.
#[derive(Default)]
pub struct Known<'a> {
    pub args: &'a [String],
    /// The value of [`CONFIG_VARIABLE`].
    pub config: Option<String>,
    /// It would not run the hooks that `integrate` has installed.
    pub ignores_installed: bool,
    /// It would run its tools in a service that all panes share, which has none of this launch's hooks.
    pub uses_service: bool,
}

/// Serves the start of a wrapped program.
pub async fn serve(program: &str, Invocation { run, args, .. }: &Invocation) -> Result {
    let is_at_work = |agent: &&Agent| {
        args.first().is_none_or(|first| !REPORTING_FLAGS.contains(&&**first) && !agent.manages.contains(&&**first))
    };
    let Some(agent) = catalog::find(program).filter(is_at_work) else { return commands::exit(*run, 0) };
    // The person may have narrowed the grant to leave a variable out.
    let variable = |name| launchers::variable(*run, name).ok().flatten().filter(|value| !value.is_empty());
    let mut known = Known { args, ..Known::default() };
    known.ignores_installed = variable(agent.home.0).is_some_and(|folder| is_moved(agent, &folder));
    if matches!(agent.wiring, Wiring::ConfigVariable) {
        known.config = variable(CONFIG_VARIABLE);
        known.uses_service = major_version(&launchers::version(*run).await?).is_some_and(|major| major >= 2);
        // Version 2 does not load the script that was written for version 1 alone.
        known.ignores_installed |= known.uses_service && integrate::status(agent).0 != "installed";
    }
    let (additions, caveat) = wire(agent, &known)?;
    launchers::add(*run, &additions)?;
    caveat.map_or(Ok(()), |caveat| remark(*run, &format!("lockpane: {caveat}")))?;
    commands::exit(*run, 0)
}

/// Returns what puts the hooks in, and why the launch may still have none.
pub fn wire(agent: &Agent, known: &Known) -> Result<(Additions, Option<String>)> {
    let (Agent { name, title, .. }, settings) = (agent, wiring::settings(agent));
    let options = || known.args.iter().take_while(|arg| *arg != "--");
    let has = |flag: &str| options().any(|arg| arg.split('=').next() == Some(flag));
    let is_wired = options().any(|arg| is_ours(agent, arg));
    let needs_hooks = || !is_wired && (known.ignores_installed || !integrate::has_hooks(agent));
    let (mut added, mut caveat) = (Additions::default(), None);
    match agent.wiring {
        // It reads only the last `--settings`, so beside the person's own the hooks come as a plugin.
        Wiring::SettingsFlag if !is_wired && has("--settings") => {
            if needs_hooks() {
                provide(agent, ".claude-plugin/plugin.json", &json!({ "name": "lockpane" }).to_string())?;
                added.args.extend(["--plugin-dir".into(), provide(agent, "hooks/hooks.json", &settings.to_string())?]);
            }
        }
        Wiring::SettingsFlag if !is_wired => {
            // It runs equal commands once. Without the first key, a repository's settings could silence them.
            let settings = json!({ "disableAllHooks": false, "hooks": settings["hooks"] });
            added.args.extend(["--settings".into(), settings.to_string()]);
        }
        Wiring::ConfigFlags => {
            // In the shared daemon, hooks would run outside the pane. It refuses the flag a second time.
            added.args.extend((!has("--no-daemon") && !has("--remote")).then(|| "--no-daemon".into()));
            if needs_hooks() {
                added.args.extend(wiring::overrides(agent).flat_map(|setting| ["-c".into(), setting]));
            }
        }
        Wiring::PluginFolder if needs_hooks() => {
            let manifest = json!({ "name": "lockpane", "version": "1.0.0", "hooks": "hooks.json" });
            provide(agent, "plugin.json", &manifest.to_string())?;
            added.args.extend(["--plugin-dir".into(), provide(agent, "hooks.json", &settings.to_string())?]);
        }
        Wiring::ConfigVariable => {
            let refuses_flag = |word: &str| ["acp", "serve"].contains(&word) || agent.manages.contains(&word);
            let takes_flag = !after_log_options(known.args).is_some_and(refuses_flag);
            let needs_flag = known.uses_service && takes_flag && !has("--standalone") && !has("--server");
            added.args.extend(needs_flag.then(|| "--standalone".into()));
            if needs_hooks() {
                match with_plugin(known.config.as_deref(), provide(agent, "index.js", OPENCODE_SCRIPT)?) {
                    Some(config) => added.env.push((CONFIG_VARIABLE.into(), config)),
                    None => caveat = Some(format!("{title} is not gated: {CONFIG_VARIABLE} is not plain JSON")),
                }
            }
        }
        Wiring::Impossible if known.ignores_installed => {
            caveat = Some(format!("{title} may not be gated: {} moves its settings away from the hooks", agent.home.0));
        }
        Wiring::Impossible if needs_hooks() => {
            caveat = Some(format!(
                "{title} is not gated: it takes no hooks for one launch. Run `lockpane integrate {name}`, then start it again"
            ));
        }
        Wiring::SettingsFlag | Wiring::PluginFolder | Wiring::Impossible => {}
    }
    Ok((added, caveat.or_else(|| unhooked_by(agent, known.args))))
}

/// Whether the argument is the value of a flag that lockpane added.
fn is_ours(agent: &Agent, arg: &str) -> bool {
    let is_folder = HOOK_FILES.strip_prefix('~').is_some_and(|files| arg.ends_with(&format!("{files}/{}", agent.name)));
    is_folder || (arg.starts_with('{') || arg.starts_with("hooks.")) && arg.contains("lp=\\\"$LOCKPANE_BIN\\\"")
}

fn unhooked_by(agent: &Agent, args: &[String]) -> Option<String> {
    let is_theirs = |at: usize| !args[at..].iter().take(2).any(|arg| is_ours(agent, arg));
    let options = args.iter().take_while(|arg| *arg != "--").enumerate().filter(|(at, _)| is_theirs(*at));
    let flag = options.filter_map(|(_, arg)| arg.split('=').next()).find(|it| agent.unhooking_flags.contains(it))?;
    Some(format!("with {flag}, {} may not load the hooks; `lockpane agents` shows whether it is gated", agent.title))
}

/// Whether the variable that moves the agent's settings names another folder than the one that `integrate` writes to.
fn is_moved(agent: &Agent, folder: &str) -> bool {
    let usual = agent.files[0].0;
    let moved = usual.strip_prefix(agent.home.1).map(|rest| Path::new(folder).join(rest));
    files::full_path(usual).ok().map(Into::into) != moved
}

/// The first argument that is not one of the options which opencode takes ahead of any subcommand.
fn after_log_options(args: &[String]) -> Option<&str> {
    match args {
        [option, _, rest @ ..] if option == "--log-level" => after_log_options(rest),
        [option, rest @ ..] if option == "--print-logs" || option.starts_with("--log-level=") => {
            after_log_options(rest)
        }
        _ => args.first().map(String::as_str),
    }
}

fn major_version(printed: &str) -> Option<u32> {
    printed.split_whitespace().find_map(|word| word.trim_start_matches('v').split_once('.')?.0.parse().ok())
}

/// Returns the person's own config with the plugin added, or `None` if that cannot be read.
fn with_plugin(config: Option<&str>, plugin: String) -> Option<String> {
    let mut config: Value = serde_json::from_str(config.unwrap_or("{}")).ok()?;
    let plugins = config.as_object_mut()?.entry("plugin").or_insert(json!([])).as_array_mut()?;
    // A saved session may name the single file that an earlier release wrote.
    plugins.retain(|known| known.as_str().is_none_or(|known| known.trim_end_matches(".js") != plugin));
    plugins.push(plugin.into());
    Some(config.to_string())
}

/// Makes sure that one of our files holds `text`, and returns the full path of its folder.
fn provide(agent: &Agent, name: &str, text: &str) -> Result<String> {
    let folder = format!("{HOOK_FILES}/{}", agent.name);
    let path = format!("{folder}/{name}");
    let write = || match files::read(&path, 0, u32::MAX) {
        Ok(found) if found == text.as_bytes() => Ok(()),
        _ => files::write(&path, text.as_bytes()),
    };
    let context = "the agent was not started, because its hooks could not be set up";
    write().and_then(|()| files::full_path(&folder)).map_err(|error| match error {
        Error::Denied(_) => error.context(context),
        _ => Error::failed(error).context(context),
    })
}
