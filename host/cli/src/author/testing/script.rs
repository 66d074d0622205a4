//! A plugin's test: a TOML file of steps, each of which does one thing and says what must follow.
//!
//! Invariant: a script that has been read expects something, so it can fail.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use toml::Spanned;

use crate::author::Project;
use lockpane_gate::Capability;
use lockpane_services::Verdict;
use lockpane_session::State;
use lockpane_system::config::{FileError, FormatVersion, parse_toml, read_text};

const SCRIPT_FORMAT: u32 = 1;

/// Longer than anyone would wait for a test.
const MAX_SECONDS: f64 = 3600.0;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    #[serde(skip)]
    pub path: PathBuf,
    #[serde(skip)]
    text: String,
    #[serde(default, rename = "format")]
    _format: FormatVersion<SCRIPT_FORMAT>,
    /// What the pane seems to run.
    #[serde(default, deserialize_with = "lockpane_system::config::command")]
    pub program: Vec<String>,
    /// The bundled plugins that run too.
    #[serde(default)]
    pub with: Vec<String>,
    /// A scope, or `never`, in place of what the manifest asks for.
    #[serde(default)]
    pub grants: BTreeMap<Capability, String>,
    #[serde(default)]
    pub config: toml::Table,
    /// Contents, by path within the session's home folder.
    #[serde(default)]
    pub files: BTreeMap<PathBuf, String>,
    #[serde(default, rename = "step")]
    pub steps: Vec<Spanned<Step>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub print: Option<String>,
    pub finish: Option<Finish>,
    pub replay: Option<PathBuf>,
    /// In seconds from the start of the recording.
    pub until: Option<f64>,
    pub action: Option<String>,
    pub keys: Option<Vec<String>>,
    pub judge: Option<String>,
    #[serde(default, deserialize_with = "lockpane_system::config::command")]
    pub lockpane: Vec<String>,
    pub timeout: Option<f64>,
    #[serde(default)]
    pub expect: Expect,
}

/// A command to print with a shell's marks around it, as if it had run. Nothing is really run.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Finish {
    pub command: String,
    pub output: String,
    pub status: i32,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    pub badge: Option<String>,
    pub agent: Option<String>,
    pub state: Option<State>,
    pub screen: Option<String>,
    pub typed: Option<String>,
    pub notice: Option<String>,
    pub event: Option<String>,
    pub log: Option<String>,
    pub denied: Option<String>,
    pub problem: Option<String>,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub status: Option<i32>,
}

impl Script {
    /// Each `tests/*.toml` whose name holds `filter`, in order.
    pub fn all(project: &Project, filter: &str) -> anyhow::Result<Vec<Self>> {
        let folder = project.folder.join("tests");
        let is_wanted = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.to_lowercase().ends_with(".toml") && !name.starts_with('.') && name.contains(filter)
        };
        let files = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<PathBuf> = files.filter(is_wanted).collect();
        paths.sort();
        let named = if filter.is_empty() { String::new() } else { format!(" whose name holds `{filter}`") };
        ensure!(
            !paths.is_empty(),
            "{} has no .toml file{named}; `lockpane plugin new` writes an example",
            folder.display()
        );
        paths.into_iter().map(Self::read).collect()
    }

    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The line on which a step begins.
    pub fn line_of(&self, step: &Spanned<Step>) -> usize {
        self.text.bytes().take(step.span().start).filter(|&byte| byte == b'\n').count() + 1
    }

    fn read(path: PathBuf) -> anyhow::Result<Self> {
        let text = read_text(&path)?.with_context(|| format!("{} leads nowhere", path.display()))?;
        let parsed: Self = parse_toml(&text, path.display())?;
        let script = Self { path, text, ..parsed };
        let refuse = |why: &str| FileError::new(script.path.display(), why);
        for step in &script.steps {
            step.get_ref().check().map_err(|why| FileError { line: Some(script.line_of(step)), ..refuse(why) })?;
        }
        let is_inside = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
        if !script.files.keys().all(|path| is_inside(path)) {
            return Err(
                refuse("each name in [files] is a path within the test's home folder, such as `notes/a.md`").into()
            );
        }
        if script.program.first().is_some_and(|name| name.contains('/') || !is_inside(name.as_ref())) {
            return Err(refuse("`program` begins with a name, not a path").into());
        }
        if script.steps.iter().all(|step| step.get_ref().expect == Expect::default()) {
            return Err(
                refuse(r#"it expects nothing; add a [[step]] with a line such as `expect.log = "ready"`"#).into()
            );
        }
        Ok(script)
    }
}

impl Step {
    /// How many things it does.
    pub fn actions(&self) -> usize {
        let Self { print, finish, replay, action, keys, judge, lockpane, .. } = self;
        let given =
            [print.is_some(), finish.is_some(), replay.is_some(), action.is_some(), keys.is_some(), judge.is_some()];
        given.into_iter().chain([!lockpane.is_empty()]).filter(|&is_given| is_given).count()
    }

    fn check(&self) -> Result<(), &'static str> {
        let Expect { verdict, reason, stdout, stderr, status, .. } = &self.expect;
        let faults = [
            (self.actions() > 1, "a step does one thing; begin another [[step]] for the next"),
            (self.until.is_some() && self.replay.is_none(), "`until` goes with `replay`"),
            (
                (verdict.is_some() || reason.is_some()) && self.judge.is_none(),
                "`expect.verdict` and `expect.reason` go with `judge`",
            ),
            (
                (stdout.is_some() || stderr.is_some() || status.is_some()) && self.lockpane.is_empty(),
                "`expect.stdout`, `expect.stderr` and `expect.status` go with `lockpane`",
            ),
            (self.until.is_some_and(|seconds| seconds.is_nan() || seconds < 0.0), "`until` is a number of seconds"),
            (
                self.timeout.is_some_and(|seconds| !(0.0..=MAX_SECONDS).contains(&seconds)),
                "`timeout` is 0 to 3600 seconds",
            ),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, why)| Err(why))
    }
}
