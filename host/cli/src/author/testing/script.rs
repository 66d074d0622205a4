//! A plugin's test: a TOML file of steps, each of which does one thing and says what must follow.
//!
//! Invariant: a script that has been read expects something, so it can fail.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::answers::{HttpAnswer, ProgramAnswer};
use crate::author::Project;
use lockpane_gate::Capability;
use lockpane_services::Verdict;
use lockpane_session::State;
use lockpane_system::config::{FileError, FormatVersion, parse_toml, read_text};

const SCRIPT_FORMAT: u32 = 1;

/// Longer than anyone would wait for a test.
const MAX_SECONDS: f64 = 3600.0;

/// Enough to reach any date of the next year.
const MAX_ADVANCE: Duration = Duration::from_secs(400 * 24 * 3600);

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
    #[serde(default)]
    pub programs: Vec<ProgramAnswer>,
    #[serde(default)]
    pub http: Vec<HttpAnswer>,
    /// The time at which the plugin's clock stands until a step advances it.
    #[serde(default, deserialize_with = "instant")]
    clock: Option<Timestamp>,
    #[serde(rename = "time-zone")]
    time_zone: Option<String>,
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
    #[serde(default, deserialize_with = "duration")]
    pub advance: Option<Duration>,
    /// These answer from this step on.
    #[serde(default)]
    pub programs: Vec<ProgramAnswer>,
    #[serde(default)]
    pub http: Vec<HttpAnswer>,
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
    pub segment: Option<String>,
    pub layout: Option<String>,
    pub workspace: Option<String>,
    pub focus: Option<String>,
    pub ran: Option<String>,
    pub request: Option<String>,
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

    /// The names of the programs that have stand-ins.
    pub fn stand_in_names(&self) -> Vec<&str> {
        self.program_answers().filter_map(ProgramAnswer::name).collect()
    }

    /// If any request has a stand-in, none is really sent.
    pub fn stands_in_for_http(&self) -> bool {
        self.http_answers().next().is_some()
    }

    /// Where the plugin's clock begins, if the script moves it. Otherwise it is the real one.
    pub fn clock_start(&self) -> Option<Timestamp> {
        self.clock.or_else(|| self.steps.iter().any(|step| step.get_ref().advance.is_some()).then(Timestamp::now))
    }

    /// A script that names the time should pass anywhere on earth.
    pub fn time_zone(&self) -> Option<&str> {
        self.time_zone.as_deref().or(self.clock.map(|_| "UTC"))
    }

    fn program_answers(&self) -> impl Iterator<Item = &ProgramAnswer> {
        self.programs.iter().chain(self.steps.iter().flat_map(|step| &step.get_ref().programs))
    }

    fn http_answers(&self) -> impl Iterator<Item = &HttpAnswer> {
        self.http.iter().chain(self.steps.iter().flat_map(|step| &step.get_ref().http))
    }

    fn check_stand_ins(&self) -> Result<(), &'static str> {
        self.http_answers().try_for_each(HttpAnswer::check)?;
        let expects = |is_set: fn(&Expect) -> bool| self.steps.iter().any(|step| is_set(&step.get_ref().expect));
        let faults = [
            (
                self.program_answers().any(|answer| answer.name().is_none()),
                "the `command` of a `programs` answer begins with a name, not a path or a pattern",
            ),
            (
                expects(|it| it.ran.is_some()) && self.stand_in_names().is_empty(),
                "`expect.ran` sees only stand-ins; add one under [[programs]]",
            ),
            (
                expects(|it| it.request.is_some()) && !self.stands_in_for_http(),
                "`expect.request` sees only stand-ins; add one under [[http]]",
            ),
            (
                self.time_zone.as_ref().is_some_and(|name| TimeZone::get(name).is_err()),
                "`time-zone` is a name that this system knows, such as `Europe/Zurich`",
            ),
        ];
        first_fault(faults)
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
        script.check_stand_ins().map_err(refuse)?;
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
        let Self { print, finish, replay, action, keys, judge, lockpane, advance, .. } = self;
        let given =
            [print.is_some(), finish.is_some(), replay.is_some(), action.is_some(), keys.is_some(), judge.is_some()];
        given.into_iter().chain([!lockpane.is_empty(), advance.is_some()]).filter(|&is_given| is_given).count()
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
        first_fault(faults)
    }
}

fn first_fault(faults: impl IntoIterator<Item = (bool, &'static str)>) -> Result<(), &'static str> {
    faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, why)| Err(why))
}

/// It may be a text or one of TOML's own dates.
fn instant<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    let text = match toml::Value::deserialize(from)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let instant = text.parse().ok().filter(|instant| *instant >= Timestamp::UNIX_EPOCH);
    instant
        .map(Some)
        .ok_or_else(|| D::Error::custom(r#"give a time since 1970 with its offset, such as "2030-05-06T09:00:00Z""#))
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let written = toml::Value::deserialize(from)?;
    let length = written.as_str().and_then(|text| humantime::parse_duration(&text.to_lowercase()).ok());
    let length = length.filter(|length| *length <= MAX_ADVANCE);
    length
        .map(Some)
        .ok_or_else(|| D::Error::custom(r#"give a length of time of up to 400 days, such as "90s" or "1h 30m""#))
}
