//! Serves `lockpane try-rules`: the command line plays a recording, and this runs the engine over its frames.
//!
//! Invariant: the work is done a slice at a time, so that real agents are followed meanwhile.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use lockpane_sdk::commands::{self, RunId};
use lockpane_sdk::{Error, Result};
use serde::Deserialize;
use serde_json::json;

use crate::{Catalog, Millis, Report, Screen, Source, Watch};

const SLICE: Duration = Duration::from_millis(20);

/// Well within the plugin's memory.
const MAX_WAITING_BYTES: usize = 24 << 20;

/// How long the last frame is looked at, for what takes time to settle.
const AFTERMATH: Millis = 5_000;

#[derive(Deserialize)]
struct Opening {
    /// Of the rule file, or with no `rules`, an agent's name.
    path: String,
    rules: Option<String>,
}

#[derive(Deserialize)]
struct Frame {
    at: Millis,
    size: (u16, u16),
    rows: Vec<(usize, String)>,
    title: String,
    cursor: (u16, u16, bool),
    osc: Vec<(u32, String)>,
}

pub struct Trial {
    run: RunId,
    json: bool,
    lines: VecDeque<Vec<u8>>,
    waiting_bytes: usize,
    has_all: bool,
    replay: Option<Replay>,
}

struct Replay {
    catalog: Catalog,
    watch: Watch,
    screen: Screen,
    now: Millis,
    /// Each report that won, and from when.
    picks: Vec<(Millis, Source, Report)>,
}

impl Trial {
    pub fn new(run: RunId, json: bool) -> Self {
        Self { run, json, lines: VecDeque::new(), waiting_bytes: 0, has_all: false, replay: None }
    }

    pub fn take(&mut self, bytes: Option<&[u8]>) -> Result {
        self.has_all = bytes.is_none();
        for piece in bytes.unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
            self.waiting_bytes += piece.len();
            match self.lines.back_mut().filter(|line| !line.ends_with(b"\n")) {
                Some(line) => line.extend(piece),
                None => self.lines.push_back(piece.into()),
            }
        }
        if self.waiting_bytes > MAX_WAITING_BYTES {
            let limit = MAX_WAITING_BYTES >> 20;
            return Err(Error::Limit(format!("the recording draws over {limit} MiB of text; keep its first lines")));
        }
        Ok(())
    }

    pub fn has_work(&self) -> bool {
        self.has_all || self.lines.front().is_some_and(|line| line.ends_with(b"\n"))
    }

    /// Returns whether the run has ended. `installed` gives the agents as the person has set them up.
    pub fn work(&mut self, installed: fn() -> Catalog) -> Result<bool> {
        let began = Instant::now();
        while began.elapsed() < SLICE && self.has_work() {
            let Some(line) = self.lines.pop_front() else { return self.finish().map(|()| true) };
            self.waiting_bytes -= line.len();
            match &mut self.replay {
                Some(replay) => replay.show(serde_json::from_slice(&line)?),
                None => self.replay = Some(Replay::new(serde_json::from_slice(&line)?, installed)?),
            }
        }
        Ok(false)
    }

    fn finish(&mut self) -> Result {
        let mut replay = self.replay.take().ok_or_else(|| Error::Invalid("no rules were given".into()))?;
        replay.pass_time(replay.now + AFTERMATH);
        let mut text = String::from(if self.json { "[" } else { "SECONDS  STATE           SOURCE    WHY" });
        for (index, (at, source, Report { state, summary, evidence, .. })) in replay.picks.iter().enumerate() {
            let (seconds, state, source) = (*at as f64 / 1000.0, state.name(), source.name());
            if self.json {
                let row = json!({ "seconds": seconds, "state": state, "source": source, "summary": summary, "evidence": evidence });
                text += &format!("{}{row}", if index == 0 { "" } else { "," });
            } else {
                text += &format!("\n{seconds:7.2}  {state:14}  {source:8}  {evidence}");
                text.extend(summary.iter().map(|summary| format!("\n{:35}summary: {summary}", "")));
            }
            commands::write_stdout(self.run, std::mem::take(&mut text).as_bytes())?;
        }
        commands::println(self.run, text + if self.json { "]" } else { "" })?;
        commands::exit(self.run, 0)
    }
}

impl Replay {
    fn new(Opening { path, rules }: Opening, installed: fn() -> Catalog) -> Result<Self> {
        let (catalog, profile) = match rules {
            Some(text) => {
                let (catalog, problems) = Catalog::load([(path.as_str(), text.as_str())]);
                let profile = catalog.find(|profile| profile.is_custom()).ok_or(Error::Invalid(problems.concat()))?;
                (catalog, profile)
            }
            None => {
                let catalog = installed();
                let unknown =
                    || Error::NotFound(format!("no agent is called {path}; give a rule file, as in {path}.toml"));
                let profile = catalog.named(&path.to_ascii_lowercase()).ok_or_else(unknown)?;
                (catalog, profile)
            }
        };
        Ok(Self { catalog, watch: Watch::new(Some(profile)), screen: Screen::default(), now: 0, picks: Vec::new() })
    }

    fn show(&mut self, Frame { at, size: (cols, height), rows, title, cursor, osc }: Frame) {
        self.pass_time(at);
        let screen = &mut self.screen;
        screen.rows.resize(height.into(), String::new());
        for (index, text) in rows.into_iter().filter(|(index, _)| *index < height.into()) {
            screen.rows[index] = text;
        }
        (screen.cols, screen.title, (screen.cursor_row, screen.cursor_col, screen.cursor_visible)) =
            (cols, title, cursor);
        osc.iter().for_each(|(code, payload)| self.watch.hear(&self.catalog, *code, payload, self.now));
        self.look();
    }

    fn pass_time(&mut self, until: Millis) {
        while let Some(deadline) = self.watch.deadline().filter(|&deadline| deadline < until) {
            self.now = deadline.max(self.now + 1);
            self.look();
        }
        self.now = self.now.max(until);
    }

    fn look(&mut self) {
        self.watch.look(self.screen.clone(), self.now);
        self.watch.updates(self.now);
        if let Some((source, report)) = self.watch.winner()
            && self.picks.last().is_none_or(|last| last.2 != *report)
        {
            self.picks.push((self.now, source, report.clone()));
        }
    }
}
