//! `lockpane plugin install` and `update`. This process fetches and asks; a session's gate makes the change.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use clap::Args;
use serde_json::{Value, json};

use super::consent::{ask_about_each, can_ask, confirm};
use super::market::{self, Progress};
use super::{heading, license_and_source, parse_grant_spec, warnings};
use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_base::text::{label, printable};
use lockpane_gate::Mode;
use lockpane_marketplace::plugins::{
    Change, Choice, GrantSpec, Inspection, Listing, Proposal, Resolver, Spec, UpdateStatus, widenings_of_rebuild,
};
use lockpane_system::config::machine_policy;

#[derive(Debug, Args)]
pub struct Install {
    /// A plugin that `lockpane plugin search` lists, or a .wasm component
    #[arg(value_name = "[REGISTRY/]NAME[@VERSION]|FILE")]
    plugin: PathBuf,
    /// Take it from this registry
    #[arg(long, value_name = "NAME")]
    registry: Option<String>,
    #[command(flatten)]
    terms: GrantOptions,
}

#[derive(Debug, Args)]
pub struct Update {
    /// [default: every plugin from a registry or the starter catalogue]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only say what is newer
    #[arg(long, conflicts_with_all = ["grant", "keep_grants"])]
    check: bool,
    #[command(flatten)]
    terms: GrantOptions,
}

#[derive(Debug, Args)]
struct GrantOptions {
    /// Grant this, at the scope that the plugin asks for unless one is given
    #[arg(long, value_name = "CAPABILITY[:SCOPE]", value_parser = parse_grant_spec)]
    grant: Vec<GrantSpec>,
    /// Go ahead with the grants of the version that it replaces, a bundled one too, and no more
    #[arg(long)]
    keep_grants: bool,
}

pub fn install(target: &Target, Install { plugin, registry, terms }: Install, json: bool) -> anyhow::Result<ExitCode> {
    let text = plugin.to_string_lossy();
    // A bare name is never a file, or a folder's contents could stand in for a registry's plugin.
    let is_file = text.ends_with(".wasm") || text.contains('/') && plugin.exists();
    let (done, found) = match text.parse::<Spec>() {
        Ok(spec) if !is_file => {
            let spec = Spec { registry: spec.registry.or(registry), ..spec };
            from_registry(target, &spec, &terms, json).map_err(|error| match plugin.is_file() {
                true => error.context(format!("{text} was taken for a name; for the file, write ./{text}")),
                false => error,
            })?
        }
        Err(why) if !is_file && text.contains('@') && !plugin.exists() => return Err(Error::invalid(why).into()),
        _ => from_file(target, &plugin, terms, json)?,
    };
    if json {
        return output::print_json(&json!({ "done": done["done"], "name": found.name, "version": found.version }));
    }
    output::print(&format!("Done: {}.\n{}", output::cell(&done["done"]), withheld(target, &found.name)?))
}

pub fn update(target: &Target, Update { names, check, terms }: Update, json: bool) -> anyhow::Result<ExitCode> {
    let mut resolver = market::resolver(target, |resolver| resolver.verify(None))?;
    let updates = resolver.updates(&names)?;
    let is_due = |updates: &&UpdateStatus| !updates.pinned && matches!(updates.newer, Ok(Some(_)));
    if !terms.grant.is_empty() && updates.iter().filter(is_due).count() > 1 {
        return Err(Error::invalid("say which plugin --grant is for: `lockpane plugin update NAME --grant ...`").into());
    }
    // A registry's failure is dropped if a plugin's own error repeats it.
    resolver.failures.retain(|_, failure| !updates.iter().any(|it| it.newer.as_ref().err() == Some(failure)));
    resolver.notes().iter().chain(&resolver.passed_over()?).for_each(|note| market::note(note));

    let (mut rows, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for UpdateStatus { name, version, pinned, newer } in updates {
        let offered = newer.as_ref().ok().and_then(|newer| Some(newer.as_ref()?.release.version.to_string()));
        let to = offered.clone().unwrap_or_default();
        let outcome = newer.map_err(anyhow::Error::from).and_then(|newer| match newer {
            None => Ok(("current", format!("{name} {version} is the newest."))),
            Some(_) if pinned => {
                Ok(("pinned", format!("{name} is pinned at {version}; for {to}, run `lockpane plugin unpin {name}`.")))
            }
            Some(_) if check => Ok(("available", format!("{name} {version} can be updated to {to}."))),
            Some(choice) => {
                take(target, &resolver, &choice, &terms, json)?;
                let lacking = withheld(target, &name)?;
                Ok(("updated", format!("Updated {name} from {version} to {to}.\n{lacking}").trim_end().into()))
            }
        });
        let (outcome, words) = outcome.unwrap_or_else(|error| {
            let error = error.context(format!("{name} {version} was not updated"));
            status = crate::commands::fail(&error, json);
            ("refused", format!("{error:#}"))
        });
        if !json && outcome != "refused" {
            output::print(&format!("{words}\n"))?;
        }
        rows.push(json!({ "name": name, "from": version, "to": offered, "outcome": outcome, "message": words }));
    }
    if json {
        output::print_json(&rows)?;
    } else if rows.is_empty() {
        output::print("No plugin is installed from a registry. `lockpane plugin search` lists what there is.\n")?;
    }
    Ok(status)
}

fn from_file(
    target: &Target,
    file: &Path,
    GrantOptions { grant: mut grants, keep_grants }: GrantOptions,
    json: bool,
) -> anyhow::Result<(Value, Inspection)> {
    let found = Inspection::of_file(file)?;
    // A registry may have revoked this very file since it was last heard from.
    market::resolver(target, |resolver| resolver.refresh(None))?;
    let is_allowed = machine_policy::load().why_not_plugin(&found.name, &found.origin).is_none();
    // A file that the machine's policy forbids goes straight to the session, which refuses it and records that.
    if grants.is_empty() && !keep_grants && can_ask(json) && is_allowed {
        output::print(&(heading(&found) + "It is a file, so nobody has signed it.\n" + &warnings(&found)))?;
        let wider = widenings_of_rebuild(&target.paths, file)?;
        if wider.is_some() {
            output::print(&format!("It keeps the grants and data of the {} that waits to be rebuilt.\n", found.name))?;
        }
        let is_open = |capability| wider.as_ref().is_none_or(|wider| wider.contains(&capability));
        grants = ask_about_each(found.capabilities.iter().filter(|asked| is_open(asked.capability)))?;
        if !confirm(&format!("Install {}?", found.name))? {
            bail!("{} was not installed", found.name);
        }
    }
    let change =
        Change::Install { file: std::path::absolute(file)?, digest: found.digest.clone(), grants, keep_grants };
    Ok((market::change_version(target, &found.name, change, json)?, found))
}

fn from_registry(
    target: &Target,
    spec: &Spec,
    terms: &GrantOptions,
    json: bool,
) -> anyhow::Result<(Value, Inspection)> {
    let resolver = market::resolver(target, |resolver| resolver.verify(spec.registry.as_deref()))?;
    let choice = resolver.choose(spec)?;
    resolver.notes().iter().for_each(|note| market::note(note));
    take(target, &resolver, &choice, terms, json)
}

fn take(
    target: &Target,
    resolver: &Resolver,
    choice: &Choice,
    terms: &GrantOptions,
    json: bool,
) -> anyhow::Result<(Value, Inspection)> {
    let progress = Progress::bytes(&format!("{} {}", choice.release.name, choice.release.version), json);
    let proposal = resolver.fetch(choice, &|done, all| progress.set(done, all))?;
    drop(progress);
    if let Some(reason) = &proposal.yanked {
        market::note(&format!("this version has been yanked: {}", label(reason, 300)));
    }
    let is_settled = !terms.grant.is_empty() || terms.keep_grants;
    let grants = if !is_settled && can_ask(json) { ask(&proposal)? } else { unattended(&proposal, terms)? };
    let change = Change::InstallRelease { order: proposal.order(grants, terms.keep_grants) };
    Ok((market::change_version(target, &choice.release.name, change, json)?, proposal.inspection))
}

fn ask(proposal: &Proposal) -> anyhow::Result<Vec<GrantSpec>> {
    let (Proposal { inspection: found, from, .. }, news) = (proposal, proposal.news());
    let Inspection { name, version, description, .. } = found;
    if proposal.over.is_some() && news.is_empty() {
        return Ok(Vec::new());
    }
    let (description, about) = (printable(description), license_and_source(&found.about));
    output::print(&format!("{name} {version}: {description}\nFrom {from}\n{about}{news}{}", warnings(found)))?;
    let specs = ask_about_each(proposal.questions())?;
    if !confirm(&format!("Install {name} {version}?"))? {
        bail!("{name} {version} was not installed");
    }
    Ok(specs)
}

/// A version that asks for more is accepted by naming some of it, or by `--keep-grants`.
fn unattended(proposal: &Proposal, terms: &GrantOptions) -> anyhow::Result<Vec<GrantSpec>> {
    let Proposal { inspection: Inspection { name, version, .. }, widenings, .. } = proposal;
    let is_named =
        |capability| terms.grant.iter().any(|spec| spec.capability == capability && spec.mode != Mode::Never);
    // `--grant` names no mode, so a grant that is set to ask goes on asking.
    let held = |spec: &GrantSpec| proposal.inspection.capabilities.iter().find(|it| it.capability == spec.capability);
    let mode =
        |spec: &GrantSpec| held(spec).and_then(|asked| asked.granted.as_ref()).map_or(spec.mode, |held| held.mode);
    let specs: Vec<GrantSpec> = terms.grant.iter().map(|spec| GrantSpec { mode: mode(spec), ..spec.clone() }).collect();
    let Some(old) = proposal.over.as_ref().filter(|_| !terms.keep_grants) else { return Ok(specs) };
    let message = match proposal.replaces_bundled {
        true if terms.grant.is_empty() => format!(
            "{name} {version} would take the place of the bundled {name} {old}, which is still running; \
             say what it may do with --grant, or let it have that one's grants with --keep-grants"
        ),
        false if !widenings.is_empty() && !widenings.iter().any(|it| is_named(it.capability)) => {
            let grants: String = widenings.iter().map(|it| format!(" --grant {}", it.capability)).collect();
            format!(
                "{name} {version} asks for more access than {old} did\n{}  \
                 {old} is still installed, and runs as before.\n  \
                 review each:     lockpane plugin update {name}  (at a terminal)\n  \
                 accept:          lockpane plugin update {name}{grants}\n  \
                 update without:  lockpane plugin update {name} --keep-grants\n  \
                 stay as it is:   lockpane plugin pin {name}",
                proposal.difference()
            )
        }
        _ => return Ok(specs),
    };
    Err(Error::failed(message).into())
}

/// Returns a line that names the capabilities that the plugin asks for and lacks, if there are any.
pub fn withheld(target: &Target, name: &str) -> anyhow::Result<String> {
    let listed = Listing::read(&target.paths)?.plugins.into_iter().find(|plugin| plugin.name == name);
    let lacking: Vec<&str> = listed.into_iter().flat_map(|plugin| plugin.withheld).map(Into::into).collect();
    let advice = format!("Give one with `lockpane plugin grant {name} CAPABILITY`");
    Ok(if lacking.is_empty() { String::new() } else { format!("Not granted: {}. {advice}.\n", lacking.join(", ")) })
}
