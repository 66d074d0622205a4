//! `plugin dev`: builds and installs on each save, and follows the log.
//!
//! It installs with the ordinary command, so from inside a pane each reload waits for the person like any other.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use notify::{RecursiveMode, Watcher};
use serde_json::json;

use super::{Built, Project, advice, build};
use crate::link::Target;
use lockpane_base::text::printable;
use lockpane_marketplace::plugins::{self, Index, Inspection};
use lockpane_system::config::create_private_folder;

/// An editor saves in several steps.
const SAVE_SETTLES: Duration = Duration::from_millis(100);

/// Runs until it is interrupted. With `json`, each thing that it says is one object.
pub fn develop(project: &Project, target: &Target, json: bool) -> anyhow::Result<()> {
    let (changed, changes) = mpsc::sync_channel(1);
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            changed.try_send(()).ok();
        }
    });
    let mut watcher = watcher.context("cannot watch for changes")?;
    let logs = plugins::log_folder(&target.paths);
    create_private_folder(&logs)?;
    watcher.watch(&logs, RecursiveMode::NonRecursive)?;
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 0, std::sync::Arc::new(true.into()))?;
    }

    let mut session = Session { project, target, json, loaded: None, shown: Vec::new() };
    let mut built_from = None;
    loop {
        for folder in project.source_folders() {
            watcher.watch(&folder, RecursiveMode::NonRecursive).ok();
        }
        let sources = Some(project.edits_fingerprint());
        if sources != built_from {
            built_from = sources;
            if let Err(error) = session.reload() {
                let kept = if session.loaded.is_some() { "The last good build is still installed. " } else { "" };
                let error = format!("{error:#}").lines().map(printable).collect::<Vec<_>>().join("\n");
                eprintln!("error: {error}\n{kept}Save a file to try again, or press Ctrl-C.");
            }
        }
        session.show_log()?;
        changes.recv()?;
        std::thread::sleep(SAVE_SETTLES);
    }
}

struct Session<'a> {
    project: &'a Project,
    target: &'a Target,
    json: bool,
    loaded: Option<Built>,
    /// The log as it was last read.
    shown: Vec<String>,
}

impl Session<'_> {
    fn reload(&mut self) -> anyhow::Result<()> {
        let Target { paths, session, .. } = self.target;
        let built = build(self.project, paths)?;
        let name = built.manifest.name.clone();
        if self.loaded.as_ref().is_some_and(|loaded| loaded.digest == built.digest) {
            return self.say("note", "Nothing in the package has changed.");
        }
        let origin = Index::load(paths)?.find(paths, &name).ok().map(|installed| installed.origin());
        if let Some(origin) = origin.filter(|origin| !origin.starts_with("sha256:")) {
            bail!(
                "the installed {name} is not from a file ({origin}); remove it, or set LOCKPANE_HOME to another folder"
            );
        }
        let is_first = self.loaded.as_ref().is_none_or(|loaded| loaded.manifest.name != name);
        if is_first {
            self.shown = plugins::read_log(paths, &name).unwrap_or_default();
        }
        let mut install = Command::new(lockpane_system::os::own_binary()?);
        install.args(["-s", session, "plugin", "install", "--keep-grants"]).arg(&built.path).stdin(Stdio::null());
        install.args(built.manifest.requests.keys().flat_map(|capability| ["--grant", capability.into()]));
        install.args(self.json.then_some("--json"));
        let succeeded = install.status()?.success();
        // One that crashes as it starts is installed all the same, and its log says why.
        if Inspection::of_plugin(paths, &name).is_ok_and(|found| found.digest == built.digest) {
            self.loaded.replace(built).inspect(|old| old.retire(paths));
        } else {
            ensure!(succeeded, "{name} was not installed");
        }
        if is_first {
            self.say(
                "note",
                &format!("Watching {}. Ctrl-C stops, and leaves {name} installed.", self.project.folder.display()),
            )?;
        }
        if self.target.try_connect()?.is_none() {
            self.say("note", "No session is running. Start one with `lockpane` in another terminal to try it.")?;
        }
        Ok(())
    }

    fn show_log(&mut self) -> anyhow::Result<()> {
        let Some(Built { manifest, .. }) = &self.loaded else { return Ok(()) };
        let lines = plugins::read_log(&self.target.paths, &manifest.name).unwrap_or_default();
        // Once the log has been rotated, its oldest lines have gone.
        let after_last = || lines.iter().rposition(|line| Some(line) == self.shown.last()).map_or(0, |at| at + 1);
        let old = if lines.starts_with(&self.shown) { self.shown.len() } else { after_last() };
        for line in &lines[old..] {
            self.say("log", line)?;
            if line.split(' ').nth(1) == Some("host") {
                advice::for_refusal(manifest, line).map_or(Ok(()), |lines| self.say("advice", &lines))?;
            }
        }
        self.shown = lines;
        Ok(())
    }

    fn say(&self, kind: &str, text: &str) -> anyhow::Result<()> {
        Ok(match self.json {
            true => writeln!(io::stdout(), "{}", json!({ kind: text })),
            false => text.lines().try_for_each(|line| writeln!(io::stdout(), "{}", printable(line))),
        }?)
    }
}
