//! A copy of the person's policies and their rules, in which a change can be tried. No running session sees it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::Row;
use crate::author::poll_until;
use lockpane_base::error::{Code, Error};
use lockpane_gate::{Capability, Mode};
use lockpane_marketplace::plugins::{
    Change, GrantSpec, Index, Package, plugin_folder, read_component, settings_folder,
};
use lockpane_session::keeper::KeeperInfo;
use lockpane_system::config::{Paths, create_private_folder, machine_policy, read_text};

/// A plugin that has not been installed is given these, with which it can judge but can send nothing anywhere.
const HARMLESS: [Capability; 2] = [Capability::Policy, Capability::Inspect];

const END_PATIENCE: Duration = Duration::from_secs(10);

pub struct TrialHome {
    paths: Paths,
    root: TempDir,
}

impl TrialHome {
    pub fn copy_of(own: &Paths) -> anyhow::Result<Self> {
        // TMPDIR is not used, because it can be too long for a socket's path.
        let root = tempfile::Builder::new().prefix("lockpane-replay-").tempdir_in("/tmp")?;
        fs::set_permissions(root.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let home = Self { paths: Paths::under(&root.path().join("lockpane")), root };
        let (paths, entries) = (&home.paths, Index::load(own)?.entries(own)?);
        [&paths.config, &own.cache].into_iter().try_for_each(|folder| create_private_folder(folder))?;
        symlink(&own.cache, &paths.cache)?;
        let mut files = vec![(own.config_file(), paths.config_file()), (Index::path(own), Index::path(paths))];
        files.push((own.config.join("grants.toml"), paths.config.join("grants.toml")));
        for entry in &entries {
            let name = entry.name();
            files.extend(
                entry
                    .file
                    .iter()
                    .filter_map(|file| Some((file.clone(), plugin_folder(paths, name).join(file.file_name()?)))),
            );
            let rules =
                fs::read_dir(settings_folder(own, name)).into_iter().flatten().flatten().filter(|_| entry.judges);
            files.extend(rules.map(|file| (file.path(), settings_folder(paths, name).join(file.file_name()))));
        }
        for (from, to) in files.iter().filter(|(from, _)| from.is_file()) {
            copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
        }
        for entry in entries.iter().filter(|entry| entry.enabled && !entry.judges && !entry.saves) {
            match home.apply(Change::Disable { name: entry.name().into() }) {
                // The machine's policy requires it.
                Err(error) if error.code == Code::Denied => {}
                other => other?,
            }
        }
        Ok(home)
    }

    /// A rule file takes the place of the one of the same name, if there is one.
    pub fn add(&self, file: &Path, plugin: Option<&str>) -> anyhow::Result<()> {
        let shown = file.display();
        match file.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "wasm" => self.install(file),
            Some(extension) if extension == "toml" => {
                let text = read_text(file)?.ok_or_else(|| Error::not_found(format!("there is no file {shown}")))?;
                let entries = Index::load(&self.paths)?.entries(&self.paths)?;
                let mut policies = entries.iter().filter(|entry| entry.judges && entry.enabled);
                let policy = policies.find(|entry| plugin.map_or(entry.file.is_none(), |name| name == entry.name()));
                let policy = policy
                    .context("no such policy plugin is enabled; see `lockpane plugin list`, and give --plugin")?;
                let folder = settings_folder(&self.paths, policy.name());
                create_private_folder(&folder)?;
                Ok(fs::write(folder.join(file.file_name().unwrap_or_default()), text)?)
            }
            _ => Err(Error::invalid(format!("{shown} is neither a .toml rule file nor a .wasm plugin")).into()),
        }
    }

    /// Returns a judgement for each row. It fails if a policy objects to anything at all because of one of `tried`.
    pub fn judge(&self, rows: &[Row], tried: &[PathBuf]) -> anyhow::Result<Vec<Value>> {
        let (input, harmless) = (self.root.path().join("rows"), Row { command: "true".into(), ..Row::default() });
        let mut writer = BufWriter::new(File::create(&input)?);
        for row in [&harmless].into_iter().chain(rows) {
            writeln!(writer, "{}", serde_json::to_string(row)?)?;
        }
        writer.flush()?;
        let mut check = Command::new(std::env::current_exe()?);
        for of_a_pane in ["LOCKPANE_PANE", "LOCKPANE_SESSION", "LOCKPANE_SOCKET"] {
            check.env_remove(of_a_pane);
        }
        check.args(["policy", "check", "--jsonl"]).env("LOCKPANE_HOME", &self.paths.config);
        let ran = check.stdin(File::open(&input)?).stderr(Stdio::piped()).output()?;
        ensure!(ran.status.success(), "the trial failed: {}", String::from_utf8_lossy(&ran.stderr).trim());
        let mut judgements = serde_json::Deserializer::from_slice(&ran.stdout).into_iter::<Value>();
        let first = judgements.next().transpose()?.unwrap_or_default();
        let reason = first["reason"].as_str().filter(|_| first["verdict"] != "allow").unwrap_or_default();
        for file in tried {
            if let Some((_, mistake)) =
                file.file_name().and_then(|name| reason.split_once(&format!("/{}", name.to_str()?)))
            {
                bail!("{}{mistake}", file.display());
            }
        }
        Ok(judgements.collect::<Result<_, _>>()?)
    }

    fn install(&self, file: &Path) -> anyhow::Result<()> {
        let component = read_component(file)?;
        let package = Package::parse(&component, &file.display().to_string())?;
        ensure!(package.judges(), "{} is not a policy plugin", file.display());
        let asked = HARMLESS.into_iter().filter(|capability| package.manifest.requests.contains_key(capability));
        let grants = asked.map(|capability| GrantSpec { capability, scope: None, mode: Mode::Always }).collect();
        let (file, digest) = (std::path::absolute(file)?, format!("{:x}", Sha256::digest(&component)));
        Ok(self.apply(Change::Install { file, digest, grants, keep_grants: false })?)
    }

    fn apply(&self, change: Change) -> Result<(), Error> {
        let policy = machine_policy::load();
        change.apply(&self.paths, &policy, &change.describe(&self.paths, &policy)?).map(drop)
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map(create_private_folder).transpose()?;
    fs::write(to, fs::read(from)?)
}

impl Drop for TrialHome {
    /// The session that was borrowed would write its log into the folder after that had been removed.
    fn drop(&mut self) {
        let has_ended = || Ok((!KeeperInfo::all().iter().any(|keeper| keeper.uses(&self.paths))).then_some(()));
        poll_until(&AtomicBool::new(false), END_PATIENCE, has_ended).ok();
    }
}
