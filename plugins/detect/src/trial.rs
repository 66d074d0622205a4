//! Serves `lockpane try-rules`: the command line plays a recording, and this runs the engine over its frames.
//!
//! Invariant: the work is done a slice at a time, so that real agents are followed meanwhile.

use std::time::{Duration, Instant};

use lockpane_sdk::commands::{self, RunId};
use lockpane_sdk::{Error, Result, task};
use serde::Deserialize;
use serde_json::json;

use crate::{Catalog, Millis, Report, Screen, Source, Watch};

const SLICE: Duration = Duration::from_millis(20);

/// Well within the plugin's memory.
const MAX_FRAME_BYTES: usize = 8 << 20;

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

struct Replay {
    catalog: Catalog,
    watch: Watch,
    screen: Screen,
    now: Millis,
    /// Each report that won, and from when.
    picks: Vec<(Millis, Source, Report)>,
}

/// `installed` gives the agents as the person has set them up.
pub async fn serve(run: RunId, json: bool, installed: fn() -> Catalog) -> Result {
    let (mut stdin, mut line, mut replay) = (commands::read_stdin(run)?, Vec::new(), None::<Replay>);
    while let Some(bytes) = stdin.next().await? {
        let mut began = Instant::now();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            line.extend(piece);
            if line.len() > MAX_FRAME_BYTES {
                return Err(Error::Limit(format!("a frame of the recording is over {} MiB", MAX_FRAME_BYTES >> 20)));
            }
            match (line.ends_with(b"\n"), &mut replay) {
                (false, _) => continue,
                (true, Some(replay)) => replay.show(serde_json::from_slice(&line)?),
                (true, None) => replay = Some(Replay::new(serde_json::from_slice(&line)?, installed)?),
            }
            line.clear();
            if began.elapsed() > SLICE {
                task::sleep(Duration::ZERO).await?;
                began = Instant::now();
            }
        }
    }
    let mut replay = replay.ok_or_else(|| Error::Invalid("no rules were given".into()))?;
    replay.pass_time(replay.now + AFTERMATH);
    commands::write_all(run, replay.describe(json).as_bytes()).await?;
    commands::exit(run, 0)
}

impl Replay {
    fn new(Opening { path, rules }: Opening, installed: fn() -> Catalog) -> Result<Self> {
        let (catalog, profile) = match rules {
            Some(text) => {
                let (catalog, problems) = Catalog::load([(path.as_str(), text.as_str())]);
                let is_it = |agent: &lockpane_catalog::Agent| agent.texts.first().is_some_and(|(_, its)| *its == text);
                let profile = catalog.find(is_it).ok_or(Error::Invalid(problems.concat()))?;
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

    fn describe(&self, json: bool) -> String {
        let picks = self.picks.iter().map(|(at, source, report)| (*at as f64 / 1000.0, source.name(), report));
        if json {
            let rows = picks.map(|(seconds, source, Report { state, summary, evidence, .. })| {
                json!({ "seconds": seconds, "state": state.name(), "source": source, "summary": summary, "evidence": evidence })
            });
            return format!("{}\n", json!(rows.collect::<Vec<_>>()));
        }
        let mut text = String::from("SECONDS  STATE           SOURCE    WHY\n");
        for (seconds, source, Report { state, summary, evidence, .. }) in picks {
            text += &format!("{seconds:7.2}  {:14}  {source:8}  {evidence}\n", state.name());
            text.extend(summary.iter().map(|summary| format!("{:35}summary: {summary}\n", "")));
        }
        text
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
