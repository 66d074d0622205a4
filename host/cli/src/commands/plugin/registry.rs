//! `lockpane registry`: choosing which registries to trust, through a session's gate, and running one of your own.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::market::{self, Progress};
use super::publish::{Keys, registry_folder};
use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_base::text::printable;
use lockpane_marketplace::plugins::Spec;
use lockpane_marketplace::registry::{Address, Candidate, Catalogue, Editor, Fingerprint, KeyRole, Mark, Quorum};
use lockpane_marketplace::registry::{Registries, Registry, RegistryChange, push};
use lockpane_protocol::Request;
use lockpane_system::config::{Paths, machine_policy};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Trust a registry: pins the root that it finds, and prints its fingerprint
    Add {
        #[arg(value_parser = Registry::check_name)]
        name: String,
        /// A folder, an http(s) URL, or oci://HOST/REPOSITORY
        #[arg(value_name = "PATH|URL")]
        address: String,
        /// Refuse it unless it has this root
        #[arg(long, value_name = "FINGERPRINT")]
        root: Option<String>,
    },
    /// List the registries that you have added
    #[command(alias = "ls")]
    List,
    /// Forget a registry. What was installed from it stays, and is no longer updated
    #[command(alias = "rm")]
    Remove { name: String },
    /// Fetch and verify each registry's index, and disable any installed version that is revoked
    #[command(alias = "update")]
    Refresh { name: Option<String> },
    /// Make a registry in a folder, and its keys outside it
    Init {
        #[command(flatten)]
        at: RegistryOptions,
        /// How long each signing holds, such as 7d [default: a year]
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
        /// How many root keys to make
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=16))]
        root_keys: u64,
        /// How many of them must sign a change of keys
        #[arg(long, default_value = "1")]
        threshold: NonZeroU64,
    },
    /// Sign a registry again before it expires. It needs only the online key
    #[command(alias = "sign")]
    Resign {
        #[command(flatten)]
        at: RegistryOptions,
        /// How long this and later signings hold, such as 7d [default: as before]
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
    },
    /// Replace a registry's keys. Those who have added it follow by themselves
    Rotate {
        #[command(flatten)]
        at: RegistryOptions,
        /// Only this key [default: all]
        #[arg(long)]
        role: Vec<KeyRole>,
    },
    /// Stop offering a version. Those who have it keep it
    Yank(MarkOptions),
    /// Withdraw a version as unsafe. It is disabled wherever it is installed, at the next refresh
    Revoke(MarkOptions),
    /// Copy a registry's folder to an OCI registry
    Push {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(value_name = "oci://HOST/REPOSITORY")]
        address: String,
    },
}

#[derive(Debug, Args)]
pub struct RegistryOptions {
    /// The registry's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    keys: Keys,
}

#[derive(Debug, Args)]
pub struct MarkOptions {
    #[command(flatten)]
    at: RegistryOptions,
    /// With no version, all of them
    #[arg(value_name = "NAME[@VERSION]")]
    plugin: Spec,
    #[arg(hide = true)]
    version: Option<semver::Version>,
    /// Shown to those who have it or look it up
    #[arg(long, default_value = "no reason was given")]
    reason: String,
    /// Take the mark off
    #[arg(long)]
    undo: bool,
}

impl RegistryOptions {
    fn open(self, paths: &Paths) -> anyhow::Result<Editor> {
        Ok(Editor::open(&registry_folder(paths, &self.folder)?, self.keys.ring(paths)?)?)
    }
}

pub fn run(target: &Target, command: Command, json: bool) -> anyhow::Result<ExitCode> {
    let paths = &target.paths;
    let (result, words) = match command {
        Command::Add { name, address, root } => add(target, &name, &address, root.as_deref())?,
        Command::List => list(paths)?,
        Command::Remove { name } => {
            let done = market::change(target, &Request::ChangeRegistry(RegistryChange::Remove { name }))?;
            let words = format!("Done: {}.\nPlugins from it stay, and are not updated.\n", output::cell(&done["done"]));
            (done, words)
        }
        Command::Refresh { name } => {
            let resolver = market::resolver(target, |resolver| resolver.verify(name.as_deref()))?;
            if let Some(first) = resolver.failures.values().next() {
                return Err(Error::new(first.code, resolver.notes().join("\n")).into());
            }
            resolver.notes().iter().for_each(|note| market::note(note));
            list(paths)?
        }
        Command::Init { at, expires, root_keys, threshold } => {
            init(paths, at, expires, Quorum { keys: root_keys, threshold })?
        }
        Command::Resign { at, expires } => {
            let mut editor = at.open(paths)?;
            editor.lifetime = expires.unwrap_or(editor.lifetime);
            let expires = editor.commit()?;
            let words = format!("Signed until {}. Its root holds until {}.\n", expires.timestamp, expires.root);
            (json!({ "expires": expires }), words)
        }
        Command::Rotate { at, role } => {
            let all = [KeyRole::Root, KeyRole::Targets, KeyRole::Online].into_iter();
            let roles: Vec<KeyRole> = all.filter(|it| role.is_empty() || role.contains(it)).collect();
            let mut editor = at.open(paths)?;
            let root = editor.rotate(&roles)?;
            let ((keys, listed), fingerprint) = (key_files(&editor, &roles), editor.fingerprint.clone());
            let result = json!({ "fingerprint": fingerprint, "root": root, "keys": keys, "expires": editor.commit()? });
            (result, format!("The new root, which `registry add --root` also takes:\n  {root}\nNew keys:\n{listed}"))
        }
        Command::Yank(marking) => mark(paths, marking, Mark::Yanked)?,
        Command::Revoke(marking) => mark(paths, marking, Mark::Revoked)?,
        Command::Push { folder, address } => {
            let (folder, address) = (registry_folder(paths, &folder)?, parse_address(&address)?);
            let progress = Progress::files("Pushing", json);
            let sent = push(&folder, &address, &lockpane_marketplace::plugins::interfaces_of, &|done, all| {
                progress.set(done, all)
            })?;
            let words = format!("Sent {sent} files. To use it: `lockpane registry add NAME {address}`.\n");
            (json!({ "address": address, "sent": sent }), words)
        }
    };
    if json { output::print_json(&result) } else { output::print(&words) }
}

/// Parses an address outside clap, whose error message would repeat a password in the URL.
fn parse_address(text: &str) -> Result<Address, Error> {
    Address::from_argument(text).map_err(Error::invalid)
}

fn add(target: &Target, name: &str, address: &str, root: Option<&str>) -> anyhow::Result<(Value, String)> {
    let (paths, address) = (&target.paths, parse_address(address)?);
    let root = root.map(str::parse::<Fingerprint>).transpose().map_err(Error::failed)?;
    if let Some(why) = Registry::why_not_at(&machine_policy::load(), name, &address) {
        return Err(Error::denied(format!("{why}; nothing was changed")).into());
    }
    let probe = Candidate::new(paths, name, address, root.as_ref())?;
    market::change(target, &Request::ChangeRegistry(RegistryChange::Add { registry: probe.registry.clone() }))?;
    let registry = probe.keep(paths);
    let Registry { address, fingerprint, .. } = &registry;
    let check =
        if root.is_some() { "" } else { "Compare that with the one that whoever runs the registry gives out.\n" };
    let next = "`lockpane plugin search` lists its plugins.";
    let words =
        format!("Added {name}, at {address}, and pinned its root's fingerprint:\n  {fingerprint}\n{check}{next}\n");
    Ok((row(paths, &registry, None), words))
}

fn list(paths: &Paths) -> anyhow::Result<(Value, String)> {
    let (Registries(registries), policy) = (Registries::load(paths)?, machine_policy::load());
    let rows: Vec<Value> = registries.iter().map(|it| row(paths, it, it.why_forbidden(&policy))).collect();
    let each = rows.iter().map(|row| {
        let [name, address, fingerprint, plugins, expires, forbidden] =
            ["name", "address", "fingerprint", "plugins", "expires", "forbidden"].map(|key| output::cell(&row[key]));
        let state = match (&row["forbidden"], &row["plugins"]) {
            (Value::Null, Value::Null) => "not fetched yet; run `lockpane registry refresh`".into(),
            (Value::Null, _) => format!("plugins: {plugins}; signed until {expires}"),
            _ => forbidden,
        };
        format!("{name}: {address}\n  {fingerprint}\n  {state}\n")
    });
    let none = "No registry has been added, so `lockpane plugin search` lists only the starter catalogue.\n\
                Add one with `lockpane registry add NAME PATH|URL`.\n";
    let words = if rows.is_empty() { none.into() } else { each.collect() };
    Ok((rows.into(), words))
}

fn row(paths: &Paths, registry: &Registry, forbidden: Option<String>) -> Value {
    let heading = Catalogue::open(paths, registry).map(|catalogue| catalogue.heading);
    let expires = heading.as_ref().and_then(|heading| jiff::Timestamp::from_second(heading.expires).ok());
    let mut row = json!(registry);
    row["plugins"] = json!(heading.map(|heading| heading.plugins));
    (row["expires"], row["forbidden"]) = (json!(expires.map(|time| time.to_string())), json!(forbidden));
    row
}

fn init(
    paths: &Paths,
    at: RegistryOptions,
    expires: Option<Duration>,
    quorum: Quorum,
) -> anyhow::Result<(Value, String)> {
    if quorum.threshold.get() > quorum.keys {
        return Err(Error::invalid("--threshold cannot be more than --root-keys").into());
    }
    let Address::Folder(folder) = parse_address(&at.folder.to_string_lossy())? else {
        return Err(Error::invalid("a registry is made in a folder, which is then served or pushed").into());
    };
    let mut editor = Editor::create(&folder, at.keys.ring(paths)?, quorum)?;
    editor.lifetime = expires.unwrap_or(editor.lifetime);
    let (keys, listed) = key_files(&editor, &[KeyRole::Root, KeyRole::Targets, KeyRole::Online]);
    let (fingerprint, expires, shown) = (editor.fingerprint.clone(), editor.commit()?, quoted(&folder));
    let words = format!(
        "Made a registry in {shown}. Give its fingerprint to those who will use it:\n  {fingerprint}\n\
         Its private keys are outside it. Back them up:\n{listed}\
         Run `lockpane registry resign DIR` before {}, when it expires.\n\
         Next: `lockpane plugin publish FILE --registry {shown}`\n",
        expires.timestamp
    );
    let folder = folder.to_string_lossy();
    Ok((json!({ "folder": folder, "fingerprint": fingerprint, "keys": keys, "expires": expires }), words))
}

fn mark(paths: &Paths, marking: MarkOptions, mark: Mark) -> anyhow::Result<(Value, String)> {
    let MarkOptions { at, plugin: Spec { name, version, .. }, version: apart, reason, undo } = marking;
    let mut editor = at.open(paths)?;
    let versions = json!(editor.mark(&name, version.or(apart).as_ref(), mark, (!undo).then_some(&*reason))?);
    editor.commit()?;
    let words = format!("{name} {}: {} {mark}.\n", output::cell(&versions), if undo { "no longer" } else { "now" });
    Ok((json!({ "name": name, "versions": versions, mark.to_string(): !undo }), words))
}

/// Returns the key files of each role, both as JSON and as lines of text.
fn key_files(editor: &Editor, roles: &[KeyRole]) -> (Value, String) {
    let (mut by_role, mut lines) = (json!({}), String::new());
    for &role in roles {
        let files: Vec<String> = editor.key_files(role).iter().map(|file| file.display().to_string()).collect();
        lines.extend(files.iter().map(|file| format!("  {:<8}{}\n", role.to_string(), printable(file))));
        by_role[role.to_string()] = files.into();
    }
    (by_role, lines)
}

fn quoted(folder: &Path) -> String {
    printable(&shell_words::quote(&folder.to_string_lossy())).into_owned()
}
