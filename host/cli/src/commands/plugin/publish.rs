//! `lockpane plugin publish`, `sign` and `key`: a publisher's commands. They touch files only, and no session.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::market;
use crate::commands::output;
use lockpane_base::error::Error;
use lockpane_base::text::printable;
use lockpane_marketplace::plugins::release_of_file;
use lockpane_marketplace::registry::{Address, Attestation, Editor, Keyring, Publisher, Registries, Release};
use lockpane_system::config::{FormatVersion, Paths, read_text};

const SIGNATURE_FORMAT: u32 = 1;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum PublishCommand {
    /// Sign plugins as their publisher, and add them to a registry whose keys you hold
    Publish {
        /// Components, as `lockpane plugin build` makes them
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// The registry's folder
        #[arg(long, value_name = "DIR")]
        registry: PathBuf,
        /// They are someone else's: use the FILE.sig beside each, which their `lockpane plugin sign` wrote
        #[arg(long)]
        signed: bool,
        /// Pass over a file that is already published, instead of failing
        #[arg(long)]
        skip_existing: bool,
        /// Let another key take over the name. Those who have it installed must remove it and install it again
        #[arg(long)]
        new_publisher: bool,
        #[command(flatten)]
        keys: Keys,
    },
    /// Sign a plugin as its publisher, into FILE.sig, to send both to whoever runs a registry
    Sign {
        file: PathBuf,
        #[command(flatten)]
        keys: Keys,
    },
    /// Print the fingerprint of your publisher key, making the key if there is none
    Key {
        /// Replace it with a new key that the old one vouches for
        #[arg(long)]
        rotate: bool,
        #[command(flatten)]
        keys: Keys,
    },
}

#[derive(Debug, Args)]
pub struct Keys {
    /// The folder of private keys [default: LOCKPANE_KEYS, or else `keys` in lockpane's data folder]
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
}

impl Keys {
    pub fn ring(self, paths: &Paths) -> anyhow::Result<Keyring> {
        Ok(Keyring::find(paths, self.keys)?)
    }
}

#[derive(Serialize, Deserialize)]
struct SignatureFile {
    #[serde(rename = "version", skip_serializing)]
    _version: FormatVersion<SIGNATURE_FORMAT>,
    attestation: Attestation,
}

pub fn run(paths: &Paths, command: PublishCommand, json: bool) -> anyhow::Result<ExitCode> {
    let (result, words) = match command {
        PublishCommand::Publish { files, registry, signed, skip_existing, new_publisher, keys } => {
            let (folder, keyring) = (registry_folder(paths, &registry)?, keys.ring(paths)?);
            let mut editor = Editor::open(&folder, keyring.clone())?;
            editor.check_can_publish()?;
            let publisher = (!signed).then(|| publisher(&keyring)).transpose()?;
            let (mut published, mut words) = (Vec::new(), String::new());
            for file in &files {
                let (mut release, component) = release_of_file(file)?;
                if skip_existing && editor.holds(&release) {
                    continue;
                }
                release.attestation =
                    publisher.as_ref().map_or_else(|| signature_of(file), |it| Ok(it.attest(&release)))?;
                let Release { name, version, digest, attestation, .. } = &release;
                let by = attestation.publisher();
                published.push(json!({ "name": name, "version": version, "digest": digest, "publisher": by }));
                words += &format!("Published {name} {version}, signed by {by}\n");
                editor.add(release, component, new_publisher)?;
            }
            editor.commit()?;
            let mut result = published.first().filter(|_| files.len() == 1).cloned().unwrap_or_else(|| json!({}));
            (result["published"], result["registry"]) = (published.into(), folder.to_string_lossy().into());
            let next = format!("lockpane registry add NAME {}", shell_words::quote(&folder.to_string_lossy()));
            (result, format!("{words}To install from it: `{}`, then `lockpane plugin install`.\n", printable(&next)))
        }
        PublishCommand::Sign { file, keys } => {
            let (release, _) = release_of_file(&file)?;
            let attestation = publisher(&keys.ring(paths)?)?.attest(&release);
            let (path, by) = (file.with_added_extension("sig"), attestation.publisher());
            let text = json!({ "version": SIGNATURE_FORMAT, "attestation": attestation });
            fs::write(&path, format!("{text:#}\n")).with_context(|| format!("cannot write {}", path.display()))?;
            let shown = printable(&path.to_string_lossy()).into_owned();
            let next = "Send both files; the registry takes them with `lockpane plugin publish FILE --signed`.";
            (json!({ "file": shown, "publisher": by }), format!("Wrote {shown}, signed by {by}\n{next}\n"))
        }
        PublishCommand::Key { rotate, keys } => {
            let publisher = publisher(&keys.ring(paths)?)?;
            let publisher = if rotate { publisher.rotate()? } else { publisher };
            let (fingerprint, file) = (publisher.fingerprint(), publisher.file.to_string_lossy());
            (json!({ "publisher": fingerprint, "file": file }), format!("{fingerprint}\n"))
        }
    };
    if json { output::print_json(&result) } else { output::print(&words) }
}

/// Finds a registry's folder, given either its path or the name under which it was added.
pub fn registry_folder(paths: &Paths, given: &Path) -> anyhow::Result<PathBuf> {
    let text = given.to_string_lossy();
    let added = (!given.exists()).then(|| Registries::load(paths).ok()?.find(&text).ok().cloned()).flatten();
    match added.map_or_else(|| Address::from_argument(&text).map_err(Error::invalid), |it| Ok(it.address))? {
        Address::Folder(folder) => Ok(folder),
        address => Err(Error::invalid(format!(
            "{address} is not a folder; change the registry's own folder, then copy it to its web host \
             or run `lockpane registry push DIR oci://...`"
        ))
        .into()),
    }
}

fn publisher(keyring: &Keyring) -> anyhow::Result<Publisher> {
    let publisher = Publisher::open(keyring)?;
    if publisher.is_new {
        let file = publisher.file.display();
        market::note(&format!("made your publisher key, {file}; back it up, for every later version needs it"));
    }
    Ok(publisher)
}

fn signature_of(file: &Path) -> anyhow::Result<Attestation> {
    let path = file.with_added_extension("sig");
    let shown = path.display();
    let text = read_text(&path)?;
    let text =
        text.with_context(|| format!("there is no {shown}; its publisher makes it with `lockpane plugin sign`"))?;
    let signature: SignatureFile = serde_json::from_str(&text).with_context(|| format!("{shown} is no signature"))?;
    Ok(signature.attestation)
}
