//! `lockpane plugin`: looks at plugins through their files, and changes them through a session's gate.

mod author;
mod compiling;
mod consent;
mod install;
mod market;
mod publish;
pub mod registry;
mod secret;
pub mod try_rules;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Subcommand;
use serde_json::json;

use super::{Target, output};
use lockpane_base::text::{label, printable};
use lockpane_gate::{Capability, Mode};
use lockpane_marketplace::plugins::{
    self, About, Change, GrantSpec, Inspection, Listed, ListedGrant, Listing, RequestedCapability,
};
use lockpane_protocol::{Nothing, Request};
use lockpane_system::config::parse_name;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Plugin {
    /// List the plugins, with their status, grants and problems
    #[command(alias = "ls")]
    List,
    /// Show what a plugin asks for and imports, without running it
    Inspect {
        #[arg(value_name = "NAME|FILE")]
        plugin: PathBuf,
    },
    /// Install or upgrade a plugin. At a terminal, and with no --grant, ask about each capability
    Install(install::Install),
    /// Give a plugin a capability that it asks for, or change the grant
    Grant {
        name: String,
        #[arg(value_parser = parse_name::<Capability>)]
        capability: Capability,
        /// own, invoked, agents, tab, workspace or all; or names, with commas between [default: as held, or as asked]
        #[arg(long)]
        scope: Option<String>,
        /// always, ask or never
        #[arg(long, default_value = "always", value_parser = parse_name::<Mode>)]
        mode: Mode,
    },
    /// Take a capability away from a plugin
    Revoke {
        name: String,
        #[arg(value_parser = parse_name::<Capability>)]
        capability: Capability,
        /// Take away only these names, with commas between. A pane scope takes away the whole grant
        #[arg(long)]
        scope: Option<String>,
    },
    /// Start a plugin, now and in every later session
    Enable { name: String },
    /// Stop a plugin, keeping its grants
    Disable { name: String },
    /// Delete an installed plugin, with its grants, stored data and log
    #[command(alias = "uninstall")]
    Remove { name: String },
    /// Print what a plugin has logged, and why it was stopped
    Logs { name: String },
    /// List, give or forget the tokens and passwords that plugins ask for
    #[command(subcommand, alias = "secrets")]
    Secret(secret::SecretCommand),
    #[command(flatten)]
    Author(author::Author),
    #[command(flatten)]
    Market(market::Market),
}

pub fn run(target: &Target, command: Plugin, json: bool) -> anyhow::Result<ExitCode> {
    let change = match command {
        Plugin::Author(command) => return author::run(target, command, json),
        Plugin::List => return list(target, json),
        Plugin::Inspect { plugin } => return inspect(target, &plugin, json),
        Plugin::Logs { name } => return logs(target, &name, json),
        Plugin::Secret(command) => return secret::run(target, command, json),
        Plugin::Install(options) => return install::install(target, options, json),
        Plugin::Market(command) => return market::run(target, command, json),
        Plugin::Grant { name, capability, scope, mode } => {
            Change::Grant { name, grant: GrantSpec { capability, scope, mode } }
        }
        Plugin::Revoke { name, capability, scope } => Change::Revoke { name, capability, scope },
        Plugin::Enable { name } => Change::Enable { name },
        Plugin::Disable { name } => Change::Disable { name },
        Plugin::Remove { name } => Change::Remove { name },
    };
    apply(target, change, json)
}

pub(super) fn parse_grant_spec(text: &str) -> Result<GrantSpec, String> {
    let (capability, scope) = text.split_once(':').map_or((text, None), |(name, scope)| (name, Some(scope.into())));
    Ok(GrantSpec { capability: parse_name(capability)?, scope, mode: Mode::Always })
}

pub(super) fn apply(target: &Target, change: Change, json: bool) -> anyhow::Result<ExitCode> {
    let result = match &change {
        Change::Rollback { name } | Change::Enable { name } => {
            market::change_version(target, &label(name, 60), change.clone(), json)?
        }
        _ => market::change(target, &Request::ChangePlugin(change))?,
    };
    if json {
        output::print_json(&result)
    } else {
        output::print(&format!("Done: {}.\n", output::cell(&result["done"])))
    }
}

fn list(target: &Target, json: bool) -> anyhow::Result<ExitCode> {
    let Listing { plugins, notes } = match target.try_connect()? {
        Some(mut link) => serde_json::from_value(link.call(&Request::ListPlugins(Nothing {}))?)?,
        None => Listing::read(&target.paths)?,
    };
    notes.iter().for_each(|note| eprintln!("note: {}", printable(note)));
    if json {
        return output::print_json(&plugins);
    }
    let row = |plugin: &Listed| {
        let grants: Vec<String> = plugin.grants.iter().map(grant).collect();
        json!([plugin.name, plugin.version, plugin.health.status, grants])
    };
    let (rows, if_none) = (plugins.iter().map(row).collect(), "No plugins. `lockpane plugin search` lists some.\n");
    let table = output::table(["PLUGIN", "VERSION", "STATUS", "GRANTS"], &rows, if_none, |row| {
        std::array::from_fn(|column| output::cell(&row[column]))
    });
    let troubles: String = plugins.iter().flat_map(troubles).collect();
    output::print(&format!("{table}{}{troubles}", if troubles.is_empty() { "" } else { "\n" }))
}

fn troubles(Listed { name, health, withheld, .. }: &Listed) -> impl Iterator<Item = String> {
    let withheld = withheld.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let lines = [
        health.fault.as_ref().map(|fault| format!("{fault}; see `lockpane plugin logs {name}`")),
        health.problem.clone(),
        health.denial.as_ref().map(|denial| format!("last denied: {denial}")),
        (!withheld.is_empty()).then(|| format!("asks for, and does not have: {withheld}")),
    ];
    lines.into_iter().flatten().map(move |line| format!("{name}: {}\n", printable(&line)))
}

/// Formats a grant as it would be written after `--grant`.
fn grant(ListedGrant { capability, scope, mode, .. }: &ListedGrant) -> String {
    let scope = if scope.is_empty() { String::new() } else { format!(":{scope}") };
    format!("{capability}{scope}{}", if *mode == Mode::Ask { " (ask)" } else { "" })
}

fn inspect(target: &Target, plugin: &Path, json: bool) -> anyhow::Result<ExitCode> {
    // A plugin's name holds no slash or dot, so `./NAME` always means a file.
    let found = match plugin.to_str().filter(|name| !name.contains(['/', '.'])) {
        Some(name) => Inspection::of_plugin(&target.paths, name)?,
        None => Inspection::of_file(plugin)?,
    };
    if json {
        return output::print_json(&found);
    }
    let capabilities: String = found.capabilities.iter().map(|asked| format!("\n{}", capability(asked))).collect();
    let listed = |names: &[String]| output::cell(&json!(names));
    output::print(&format!(
        "{}{}{capabilities}\nImports: {}\nExports: {}\nWASI:    {} (with no files, network or environment)\n{}",
        heading(&found),
        warnings(&found),
        listed(&found.imports),
        listed(&found.exports),
        listed(&found.wasi),
        readme(&found.about),
    ))
}

pub(super) fn heading(Inspection { name, version, description, about, origin, bytes, .. }: &Inspection) -> String {
    let (description, size) = (printable(description), bytes.div_ceil(1024));
    format!("{name} {version}: {description}\nOrigin: {origin} ({size} KiB)\n{}", license_and_source(about))
}

pub(super) fn license_and_source(About { license, source, .. }: &About) -> String {
    let line = |(fact, value): (&str, &Option<String>)| Some(format!("{fact}: {}\n", label(value.as_ref()?, 300)));
    [("Licence", license), ("Source", source)].into_iter().filter_map(line).collect()
}

/// Each line is marked, so that none can pass for one of lockpane's own.
pub(super) fn readme(about: &About) -> String {
    let lines: String =
        about.readme_lines().iter().map(|line| format!("{}\n", format!("  | {line}").trim_end())).collect();
    if lines.is_empty() { lines } else { format!("\nIts README:\n{lines}") }
}

pub(super) fn warnings(found: &Inspection) -> String {
    found.warnings.iter().map(|warning| format!("Warning: {warning}\n")).collect()
}

pub(super) fn capability(asked: &RequestedCapability) -> String {
    let details = [
        ("scope", asked.reach.clone()),
        ("its reason", asked.reason.clone()),
        ("granted", asked.granted.as_ref().map(grant).unwrap_or_default()),
    ];
    let given = details.iter().filter(|(_, text)| !text.is_empty());
    let details: String = given.map(|(label, text)| format!("  {label}: {}\n", printable(text))).collect();
    format!("{}: it can {}\n{details}", asked.capability, asked.can)
}

fn logs(target: &Target, name: &str, json: bool) -> anyhow::Result<ExitCode> {
    let lines = plugins::read_log(&target.paths, name)?;
    if json {
        return output::print_json(&lines);
    }
    if lines.is_empty() {
        eprintln!("{name} has logged nothing.");
    }
    output::print(&lines.iter().map(|line| format!("{}\n", printable(line))).collect::<String>())
}
