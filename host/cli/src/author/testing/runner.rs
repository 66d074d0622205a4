//! `plugin test`: runs one script in a test session, and compares what the plugin did with what was expected.
//!
//! Invariant: expectations are looked at only after the plugin has handled all that the step did, so that "nothing"
//! means nothing. A crash, and a denial or logged error that no step expects, fail the test.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use serde_json::{Value, json};

use super::asciicast::{self, Frame};
use super::outline::Tab;
use super::script::{Expect, Finish, Step};
use super::session::{CommandOutput, TestSession, poll_until};
use crate::author::{Built, Script, advice};
use lockpane_runtime::{DENIED_NOTE, NOTICE_NOTE};
use lockpane_system::config::Paths;

/// How long an expectation may take to come true, for a plugin that sets timers.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a step's own command may take. It is generous, because it does not measure the plugin.
const COMMAND_PATIENCE: Duration = Duration::from_secs(60);

/// Longer pauses in a recording are cut to this.
const LONGEST_PAUSE_SECONDS: f64 = 2.0;

const LOG_LINES_SHOWN: usize = 20;

/// The pane that the script writes to.
const PANE: u32 = 1;

#[derive(Debug, Default, Serialize)]
pub struct Failure {
    /// Where the step that failed begins.
    pub line: Option<usize>,
    pub why: String,
    /// What to add to the manifest.
    pub advice: Vec<String>,
    /// The end of the plugin's log.
    pub log: Vec<String>,
}

/// `own` holds the paths of the person's own files. `stop` is set when they interrupt the test.
pub fn run_test(script: &Script, built: &Built, own: &Paths, stop: Arc<AtomicBool>) -> Result<(), Failure> {
    let session = TestSession::start(script, built, own, stop.clone());
    let session = session.map_err(|error| Failure { why: format!("{error:#}"), ..Failure::default() })?;
    let mut runner = TestRunner { script, session, stop, baseline: Baseline::default(), played: HashMap::new() };
    let Some((line, error)) = script
        .steps
        .iter()
        .find_map(|step| runner.play(step.get_ref()).err().map(|error| (Some(script.line_of(step)), error)))
    else {
        return Ok(());
    };
    let log = runner.session.log();
    let from_host = log.iter().filter(|(source, _)| source == "host");
    let advice = from_host.filter_map(|(_, message)| advice::for_refusal(&built.manifest, message)).collect();
    let last = log[log.len().saturating_sub(LOG_LINES_SHOWN)..].iter();
    let log = last.map(|(source, message)| format!("{source:6} {message}")).collect();
    Err(Failure { line, why: format!("{error:#}"), advice, log })
}

struct TestRunner<'a> {
    script: &'a Script,
    session: TestSession,
    stop: Arc<AtomicBool>,
    baseline: Baseline,
    /// How many frames of each recording have been played.
    played: HashMap<PathBuf, usize>,
}

/// How much had been logged, sent, typed, run and requested when the last action began, and that action's result.
#[derive(Default)]
struct Baseline {
    log: usize,
    events: usize,
    typed: usize,
    programs: usize,
    requests: usize,
    judgement: Value,
    ran: CommandOutput,
}

enum Match {
    Whole,
    Part,
}

impl TestRunner<'_> {
    fn play(&mut self, step: &Step) -> anyhow::Result<()> {
        let patience = step.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64);
        self.session.settle()?;
        self.check_health()?;
        self.session.outside.lock().add(&step.programs, &step.http);
        if step.actions() > 0 {
            let (log, events) = (self.session.log().len(), self.session.events.lock().len());
            let (typed, outside) = (self.session.stand_in.typed().len(), self.session.outside.lock());
            let (programs, requests) = (outside.ran.len(), outside.requests.len());
            drop(outside);
            self.baseline = Baseline { log, events, typed, programs, requests, ..Baseline::default() };
            self.act(step, patience.max(COMMAND_PATIENCE))?;
            self.session.settle()?;
        }
        self.check_health()?;
        if let Some(unmet) = self.unmet_at_once(step) {
            bail!(unmet);
        }
        let mut unmet = None;
        poll_until(&self.stop.clone(), patience, || {
            self.check_health()?;
            unmet = self.unmet(&step.expect)?;
            Ok(unmet.is_none().then_some(()))
        })?;
        unmet.map_or(Ok(()), |unmet| Err(anyhow!(unmet)))
    }

    fn act(&mut self, step: &Step, patience: Duration) -> anyhow::Result<()> {
        let lines = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
        if let Some(text) = &step.print {
            self.show(&lines(text))?;
        } else if let Some(Finish { command, output, status }) = &step.finish {
            let output: String = output.lines().map(|line| format!("{line}\r\n")).collect();
            let (command, mark) = (lines(command), |mark: &str| format!("\x1b]133;{mark}\x07"));
            let end = mark(&format!("D;{status}"));
            self.show(&format!("{}$ {}{command}\r\n{}{output}{end}", mark("A"), mark("B"), mark("C")))?;
        } else if let Some(file) = &step.replay {
            self.replay(&self.script.path.with_file_name("").join(file), step.until.unwrap_or(f64::INFINITY))?;
        } else if let Some(id) = &step.action {
            self.session.call("run-action", json!({ "plugin": self.session.name, "id": id }))?;
        } else if let Some(keys) = &step.keys {
            self.session.call("send-keys", json!({ "keys": keys }))?;
        } else if let Some(length) = step.advance {
            let milliseconds = u64::try_from(length.as_millis())?;
            self.session.call("advance-clock", json!({ "plugin": self.session.name, "milliseconds": milliseconds }))?;
        } else if let Some(line) = &step.judge {
            let words = ["policy", "check", "--json", "--", line].map(String::from);
            let ran = self.session.home.run(&words, patience)?;
            self.baseline.judgement = serde_json::from_str(&ran.stdout).with_context(|| ran.stderr.clone())?;
        } else {
            self.baseline.ran = self.session.home.run(&step.lockpane, patience)?;
        }
        Ok(())
    }

    fn show(&mut self, text: &str) -> anyhow::Result<()> {
        self.session.stand_in.write(text).context("the test's pane has closed")?;
        self.session.stand_in.flush()
    }

    /// Goes on from where the last step stopped, at the recorded pace, since a detector may depend on it.
    fn replay(&mut self, file: &Path, until: f64) -> anyhow::Result<()> {
        let frames = asciicast::read(file)?;
        let first = self.played.get(file).copied().filter(|&played| played < frames.len()).unwrap_or(0);
        let due = frames[first..].iter().take_while(|(time, _)| *time <= until);
        self.played.insert(file.into(), first + due.clone().count());
        let mut before = frames[first].0;
        for (time, frame) in due {
            let pause = (time - std::mem::replace(&mut before, *time)).min(LONGEST_PAUSE_SECONDS);
            poll_until(&self.stop, Duration::from_secs_f64(pause), || Ok(None::<()>))?;
            match frame {
                Frame::Output(text) => self.session.stand_in.write(text)?,
                Frame::Resize(size) => {
                    self.session.stand_in.flush()?;
                    self.session.call("resize-pane", json!({ "pane": PANE, "size": size }))?;
                }
            }
        }
        self.session.stand_in.flush()
    }

    /// Returns the first failed expectation among those that the action has already decided, which waiting cannot
    /// change.
    fn unmet_at_once(&self, Step { expect, lockpane, .. }: &Step) -> Option<String> {
        let Baseline { judgement, ran, .. } = &self.baseline;
        let status = expect.status.unwrap_or(0);
        if !lockpane.is_empty() && ran.status != status {
            return Some(format!("expected the status {status}, but found {}\n{}", ran.status, ran.stderr.trim_end()));
        }
        compare("verdict", &expect.verdict.map(spelled), Match::Whole, texts(&judgement["verdict"]))
            .or_else(|| compare("reason", &expect.reason, Match::Part, texts(&judgement["reason"])))
            .or_else(|| compare("stdout", &expect.stdout, Match::Part, vec![ran.stdout.clone()]))
            .or_else(|| compare("stderr", &expect.stderr, Match::Part, vec![ran.stderr.clone()]))
    }

    fn unmet(&mut self, expect: &Expect) -> anyhow::Result<Option<String>> {
        let is_about_pane = expect.badge.is_some() || expect.agent.is_some() || expect.state.is_some();
        let pane = if is_about_pane { self.session.call("explain", json!({ "pane": PANE }))? } else { Value::Null };
        let screen = texts(&self.session.call("capture-pane", json!({}))?["lines"]).join("\n").trim_end().to_owned();
        let log = self.session.log().into_iter().skip(self.baseline.log).collect::<Vec<_>>();
        let notes = |prefix: &str| {
            let from_host = log.iter().filter(|(source, _)| source == "host");
            from_host.filter_map(|(_, message)| Some(message.strip_prefix(prefix)?.to_owned())).collect()
        };
        let logged = log.iter().filter(|(source, _)| source != "host").map(|(_, message)| message.clone());
        let typed = self.session.stand_in.typed().get(self.baseline.typed..).unwrap_or_default().to_owned();
        let events = self.session.events.lock()[self.baseline.events..].to_vec();
        let ran = self.session.outside.lock().ran[self.baseline.programs..].to_vec();
        let requests = self.session.outside.lock().requests[self.baseline.requests..].to_vec();
        let checks = [
            self.unmet_on_display(expect)?,
            compare("ran", &expect.ran, Match::Part, ran),
            compare("request", &expect.request, Match::Part, requests),
            compare("badge", &expect.badge, Match::Whole, texts(&pane["badges"][&self.session.name])),
            compare("agent", &expect.agent, Match::Whole, texts(&pane["agent"])),
            compare("state", &expect.state.map(spelled), Match::Whole, texts(&pane["state"])),
            compare("screen", &expect.screen, Match::Part, vec![screen]),
            compare("typed", &expect.typed, Match::Part, vec![typed]),
            compare("notice", &expect.notice, Match::Part, notes(NOTICE_NOTE)),
            compare("event", &expect.event, Match::Whole, events),
            compare("log", &expect.log, Match::Part, logged.collect()),
            compare("denied", &expect.denied, Match::Part, notes(DENIED_NOTE)),
            compare("problem", &expect.problem, Match::Part, texts(&self.listed()?["problem"])),
        ];
        Ok(checks.into_iter().flatten().next())
    }

    fn unmet_on_display(&mut self, expect: &Expect) -> anyhow::Result<Option<String>> {
        let Expect { segment, layout, workspace, focus, .. } = expect;
        if [segment, layout, workspace, focus].iter().all(|expected| expected.is_none()) {
            return Ok(None);
        }
        let (shown, panes) = (self.session.settle()?, self.session.call("list-panes", json!({}))?);
        let name = |id: u32| {
            let pane = panes.as_array().into_iter().flatten().find(|pane| pane["id"] == id);
            pane.and_then(|pane| pane["name"].as_str()).map_or_else(|| id.to_string(), String::from)
        };
        let tab: Option<Tab> = serde_json::from_value(shown["tab"].clone())?;
        let focused: Option<u32> = serde_json::from_value(shown["focus"].clone())?;
        Ok(compare("segment", segment, Match::Whole, texts(&shown["segments"]))
            .or_else(|| compare("layout", layout, Match::Whole, Vec::from_iter(tab.map(|tab| tab.outline(name)))))
            .or_else(|| compare("workspace", workspace, Match::Whole, texts(&shown["workspace"])))
            .or_else(|| compare("focus", focus, Match::Whole, Vec::from_iter(focused.map(name)))))
    }

    fn check_health(&mut self) -> anyhow::Result<()> {
        if let Some(unanswered) = self.session.outside.lock().unanswered.clone() {
            bail!(unanswered);
        }
        if let Some(fault) = self.listed()?["fault"].as_str() {
            bail!("{}: {fault}", self.session.name);
        }
        let expectations = self.script.steps.iter().map(|step| &step.get_ref().expect);
        let expected: Vec<&String> = expectations.clone().flat_map(|expect| &expect.denied).collect();
        let logged: Vec<&String> = expectations.flat_map(|expect| &expect.log).collect();
        for (source, message) in self.session.log() {
            let is_among = |texts: &[&String]| texts.iter().any(|text| !text.is_empty() && message.contains(*text));
            match message.strip_prefix(DENIED_NOTE).filter(|_| source == "host") {
                _ if is_among(&expected) => {}
                Some(why) => bail!("a call was denied, and no step has `expect.denied` for it: {why}"),
                None if source == "error" && !is_among(&logged) => {
                    bail!("it logged an error, and no step has `expect.log` for it: {message}")
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The plugin's row of `plugin list`.
    fn listed(&mut self) -> anyhow::Result<Value> {
        let listing = self.session.call("list-plugins", json!({}))?;
        let mut plugins = listing["plugins"].as_array().into_iter().flatten();
        Ok(plugins.find(|plugin| plugin["name"] == self.session.name).cloned().unwrap_or_default())
    }
}

/// Says how `found` falls short. An empty expectation means that there must be nothing.
fn compare(key: &str, expected: &Option<String>, how: Match, mut found: Vec<String>) -> Option<String> {
    let expected = expected.as_deref()?.replace("\r\n", "\n");
    found.retain(|text| !text.is_empty());
    let (is_met, wanted) = match how {
        _ if expected.is_empty() => (found.is_empty(), format!("no {key}")),
        Match::Whole => (found.contains(&expected), format!("{key} to be {expected:?}")),
        Match::Part => (found.iter().any(|text| text.contains(&expected)), format!("{key} to hold {expected:?}")),
    };
    let found = match &found[..] {
        [] => " none".to_owned(),
        [one] if !one.contains('\n') => format!(" {one:?}"),
        several => several.iter().flat_map(|text| text.lines()).fold(":".to_owned(), |all, line| all + "\n| " + line),
    };
    (!is_met).then(|| format!("expected {wanted}, but found{found}"))
}

fn spelled(name: impl Serialize) -> String {
    texts(&json!(name)).concat()
}

/// A string, or those in a list.
fn texts(value: &Value) -> Vec<String> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    values.iter().filter_map(|value| value.as_str().map(String::from)).collect()
}
