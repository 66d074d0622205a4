//! The `lockpane plugin` commands that look in registries, choose among versions, and lock and restore a set.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Subcommand;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::consent::{can_ask, confirm};
use super::{apply, capability, license_and_source, readme};
use super::{compiling, install, publish};
use crate::commands::{Target, output};
use lockpane_base::text::{label, printable};
use lockpane_marketplace::plugins::contract;
use lockpane_marketplace::plugins::{Change, Details, LockFile, Published, Resolver, RestorePlan, SearchResult, Spec};
use lockpane_marketplace::registry::RegistryChange;
use lockpane_protocol::{Nothing, Request};
use lockpane_system::config::machine_policy;
use lockpane_system::config::{MachinePolicy, write_atomically};

/// A stopped server must not hold up a change. It will see the files when it runs again.
const OTHER_SESSION_PATIENCE: Duration = Duration::from_secs(2);

const LOCK_FILE: &str = "lockpane-plugins.lock";

/// The longest that a manifest may give; an index could claim any length.
const MAX_DESCRIPTION_CHARS: usize = 300;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Market {
    /// List the plugins in the starter catalogue and your registries
    Search {
        /// Words to find in a name or description
        text: Vec<String>,
        /// Look only here
        #[arg(long, value_name = "NAME")]
        registry: Option<String>,
        /// Use what was last fetched
        #[arg(long)]
        offline: bool,
    },
    /// Show what a registry says of a plugin: its versions, its publisher and what it asks for
    Info {
        #[arg(value_name = "[REGISTRY/]NAME[@VERSION]")]
        plugin: Spec,
        /// Use what was last fetched
        #[arg(long)]
        offline: bool,
    },
    /// Install newer versions. One that asks for more access waits until you accept it
    #[command(alias = "upgrade")]
    Update(install::Update),
    /// Keep a plugin at the version that is installed
    Pin { name: String },
    /// Let `update` change a plugin again
    Unpin { name: String },
    /// Go back to the version that was installed before, and pin it
    Rollback { name: String },
    /// Write the plugins, their registries and their grants to a file, for `restore`
    Lock {
        /// `-` prints it
        #[arg(default_value = LOCK_FILE)]
        file: PathBuf,
    },
    /// Add the registries, install the versions and give the grants that a lock file holds
    Restore {
        #[arg(default_value = LOCK_FILE)]
        file: PathBuf,
    },
    #[command(flatten)]
    PublishCommand(publish::PublishCommand),
}

pub fn run(target: &Target, command: Market, json: bool) -> anyhow::Result<ExitCode> {
    let look = |offline, only: Option<&str>| {
        resolver(target, |resolver| if offline { Ok(()) } else { resolver.refresh(only) })
    };
    match command {
        Market::Search { text, registry, offline } => {
            let resolver = look(offline, registry.as_deref())?;
            resolver.notes().iter().for_each(|line| note(line));
            let offers = resolver.search(&text.join(" "), registry.as_deref())?;
            if json { output::print_json(&offers) } else { output::print(&listing(&offers)) }
        }
        Market::Info { plugin, offline } => {
            let resolver = look(offline, plugin.registry.as_deref())?;
            let details = resolver.details(&plugin)?;
            resolver.notes().iter().for_each(|line| note(line));
            if json { output::print_json(&details) } else { output::print(&described(&details)) }
        }
        Market::Update(update) => install::update(target, update, json),
        Market::Pin { name } => apply(target, Change::Pin { name, pinned: true }, json),
        Market::Unpin { name } => apply(target, Change::Pin { name, pinned: false }, json),
        Market::Rollback { name } => {
            let done = apply(target, Change::Rollback { name: name.clone() }, json)?;
            if json { Ok(done) } else { output::print(&install::withheld(target, &name)?) }
        }
        Market::Lock { file } => lock(target, &file, json),
        Market::Restore { file } => restore(target, &file, json),
        Market::PublishCommand(command) => publish::run(&target.paths, command, json),
    }
}

/// Whatever `refresh` finds to be revoked has stopped in every session when this returns.
pub fn resolver(
    target: &Target,
    refresh: impl FnOnce(&mut Resolver) -> lockpane_base::error::Result<()>,
) -> anyhow::Result<Resolver> {
    let mut resolver = Resolver::open(&target.paths, machine_policy::load())?;
    refresh(&mut resolver)?;
    if !resolver.revoked.is_empty() {
        reload_sessions(target, |_| true)?;
    }
    resolver.revoked.iter().for_each(|line| note(line));
    Ok(resolver)
}

/// Puts a change to the session's gate.
pub fn change(target: &Target, request: &Request) -> anyhow::Result<Value> {
    let result = target.connect_or_borrow()?.call(request)?;
    reload_sessions(target, |session| session != target.session)?;
    Ok(result)
}

/// Does the same as [`change`] for one that may have to compile the plugin `name`.
pub fn change_version(target: &Target, name: &str, version: Change, json: bool) -> anyhow::Result<Value> {
    let make = || change(target, &Request::ChangePlugin(version));
    if json { make() } else { compiling::report_during(&target.paths, name, make) }
}

/// Has running sessions reload now. They would soon notice by themselves, but a revoked plugin must have stopped
/// everywhere when the command returns.
fn reload_sessions(target: &Target, wanted: impl Fn(&str) -> bool) -> anyhow::Result<()> {
    for session in lockpane_session::keeper::session_names(&target.paths).into_iter().filter(|session| wanted(session))
    {
        let mut other = target.clone();
        (other.socket, other.session) = (target.paths.socket(&session), session);
        if let Ok(Some(mut link)) = other.try_connect() {
            link.stream.get_ref().set_read_timeout(Some(OTHER_SESSION_PATIENCE))?;
            let _ = link.call(&Request::ReloadConfig(Nothing {}));
        }
    }
    Ok(())
}

pub fn note(line: &str) {
    eprintln!("note: {}", printable(line));
}

/// A progress bar on standard error, if that is a terminal. It is erased when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn bytes(what: &str, json: bool) -> Self {
        Self::new("Downloading {msg} {wide_bar} {bytes} of {total_bytes}", what, json)
    }

    pub fn files(what: &str, json: bool) -> Self {
        Self::new("{msg} {wide_bar} {pos} of {len} files", what, json)
    }

    fn new(template: &str, what: &str, json: bool) -> Self {
        let bar = if json { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(bar.with_style(style).with_message(what.to_owned()).with_finish(ProgressFinish::AndClear))
    }

    pub fn set(&self, done: u64, all: u64) {
        self.0.set_length(all);
        self.0.set_position(done);
    }
}

fn listing(offers: &[SearchResult]) -> String {
    if offers.is_empty() {
        return "No plugin matches. Try fewer words, or add a registry with `lockpane registry add NAME URL`.\n".into();
    }
    let each = offers.iter().map(|SearchResult { summary, registry, installed_version, .. }| {
        let state = match installed_version {
            Some(version) if *version == summary.version => ", installed".into(),
            Some(version) => format!(", {version} is installed"),
            None => String::new(),
        };
        let description = label(&summary.description, MAX_DESCRIPTION_CHARS);
        let misfit = misfit(&summary.contract).map(|words| format!(", {words}")).unwrap_or_default();
        format!("{} {} ({registry}{state}{misfit})\n    {description}\n", summary.name, summary.version)
    });
    each.collect::<String>() + "\nNext: `lockpane plugin info NAME`, or `lockpane plugin install NAME`.\n"
}

fn misfit(version: &str) -> Option<String> {
    let age = if contract::is_older(version) { "an older" } else { "a newer" };
    (!contract::is_current(version)).then(|| format!("built for {age} lockpane, on contract {}", label(version, 20)))
}

fn described(details: &Details) -> String {
    let Details { name, version, registry, digest, .. } = details;
    let published = |Published { version, contract, yanked, revoked }: &Published| match (revoked, yanked) {
        (Some(reason), _) => format!("{version} (revoked: {})", label(reason, MAX_DESCRIPTION_CHARS)),
        (_, Some(reason)) => format!("{version} (yanked: {})", label(reason, MAX_DESCRIPTION_CHARS)),
        _ => misfit(contract).map_or(version.to_string(), |words| format!("{version} ({words})")),
    };
    let installed = match &details.installed_version {
        Some(version) => format!("{version}{}", if details.pinned { ", pinned" } else { "" }),
        None => format!("no; run `lockpane plugin install {registry}/{name}`"),
    };
    let facts = [
        ("Registry:", registry.clone()),
        ("Publisher:", details.publisher.as_ref().map_or("lockpane".into(), ToString::to_string)),
        ("File:", format!("{} KiB, sha256:{}…", details.bytes.div_ceil(1024), digest.get(..16).unwrap_or(digest))),
        ("Versions:", details.versions.iter().map(published).collect::<Vec<_>>().join(", ")),
        ("Installed:", installed),
    ];
    let mut text = format!("{name} {version}: {}\n", label(&details.description, MAX_DESCRIPTION_CHARS));
    text.extend(facts.iter().map(|(fact, value)| format!("{fact} {value}\n")));
    text += &license_and_source(&details.about);
    text.extend(details.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    text.extend(details.capabilities.iter().map(|asked| format!("\n{}", capability(asked))));
    let unknown = details.unknown_capabilities.iter();
    text.extend(unknown.map(|it| format!("\n{}: only a newer lockpane has this\n", label(it, 40))));
    text + &readme(&details.about)
}

fn lock(target: &Target, file: &Path, json: bool) -> anyhow::Result<ExitCode> {
    let lock = LockFile::of(&target.paths)?;
    if file == Path::new("-") {
        return if json { output::print_json(&lock) } else { output::print(&lock.text()?) };
    }
    let (file, count) = (std::path::absolute(file)?, lock.plugin_count());
    if file.exists() {
        LockFile::read(&file).context("the file that is there is not a lock file, so it was left as it is")?;
    }
    write_atomically(&file, lock.text()?.as_bytes()).with_context(|| format!("cannot write {}", file.display()))?;
    if json {
        return output::print_json(&json!({ "file": file, "plugins": count }));
    }
    let shown = printable(&file.to_string_lossy()).into_owned();
    output::print(&format!("Wrote {count} plugins to {shown}.\nElsewhere, run `lockpane plugin restore FILE`.\n"))
}

fn restore(target: &Target, file: &Path, json: bool) -> anyhow::Result<ExitCode> {
    let (paths, lock, policy) = (&target.paths, LockFile::read(file)?, machine_policy::load());
    let additions = lock.missing_registries(paths)?.into_iter().map(|registry| RegistryChange::Add { registry });
    let additions: Vec<_> = additions.collect();
    let mut steps = additions.iter().map(|it| it.describe(paths, &policy)).collect::<Result<Vec<_>, _>>()?;
    let progress = Progress::bytes("plugins", json);
    let plan = lock.plan(paths, policy.clone(), &|done, all| progress.set(done, all))?;
    drop(progress);
    plan.notes.iter().for_each(|line| note(line));
    if can_ask(json) && !(additions.is_empty() && plan.changes.is_empty()) {
        steps.extend(plan.changes.iter().map(|change| foretold(target, &policy, &plan, change)));
        let lines: String =
            steps.iter().flat_map(|step| step.lines()).map(|it| format!("  {}\n", printable(it))).collect();
        output::print(&format!("This will:\n{lines}"))?;
        if !confirm("Go ahead?")? {
            bail!("nothing was changed");
        }
    }
    let additions = additions.into_iter().map(Request::ChangeRegistry);
    let mut done = Vec::new();
    for request in additions.chain(plan.changes.iter().cloned().map(Request::ChangePlugin)) {
        let result = match request {
            Request::ChangePlugin(Change::InstallRelease { order }) => {
                change_version(target, &order.name.clone(), Change::InstallRelease { order }, json)?
            }
            request => change(target, &request)?,
        };
        if !json {
            output::print(&format!("Done: {}.\n", output::cell(&result["done"])))?;
        }
        done.push(result["done"].clone());
    }
    if !plan.missing_policies.is_empty() {
        let names = plan.missing_policies.join(", ");
        bail!(
            "the rest was restored, but nothing here judges what {names} would; install a rebuilt version, and lock again"
        );
    }
    match json {
        true => output::print_json(&json!({ "done": done, "notes": plan.notes, "left_out": plan.left_out })),
        false if !plan.left_out.is_empty() => output::print(&format!("Left out: {}.\n", plan.left_out.join(", "))),
        false => output::print(if done.is_empty() { "Everything is as the lock file has it.\n" } else { "" }),
    }
}

fn foretold(target: &Target, policy: &MachinePolicy, plan: &RestorePlan, change: &Change) -> String {
    match change {
        Change::InstallRelease { order } => plan.describe(order),
        Change::Pin { name, pinned } => format!("{} {name}", if *pinned { "pin" } else { "unpin" }),
        Change::Disable { name } => format!("disable {name}"),
        _ => change.describe(&target.paths, policy).unwrap_or_else(|error| error.message),
    }
}
