//! Replays real agents' recordings through the emulator and `detect`'s engine, on the recordings' own clock.

use std::fs;
use std::path::Path;

use lockpane_detect::{Catalog, Millis, Report, Screen, State, Watch};
use lockpane_term::{Event, Options, Size, Terminal};
use serde::Deserialize;

/// How soon a change of state must show.
const PROMPT: Millis = 300;

#[derive(Deserialize)]
struct Labels {
    agent: String,
    spans: Vec<Span>,
}

#[derive(Debug, Deserialize)]
struct Span {
    start: f64,
    end: f64,
    state: String,
    detail: String,
}

impl Span {
    /// No host marks a finished turn as seen here, so it stays `done` while the next prompt is typed. A turn too
    /// short to draw any sign of work cannot be told from no turn.
    fn allowed(&self, drew_work: bool) -> &'static [State] {
        match (self.state.as_str(), self.detail.as_str()) {
            ("working", _) => &[State::Working],
            ("blocked", "permission") => &[State::NeedsApproval],
            ("blocked", "question") => &[State::NeedsInput],
            ("idle", "failed") => &[State::Error],
            ("idle", "finished") if drew_work => &[State::Done],
            ("idle", "prompt" | "denied" | "interrupted") => &[State::Idle],
            ("idle", _) => &[State::Idle, State::Done],
            _ => panic!("{self:?} has a label that this test does not know"),
        }
    }
}

struct Recording {
    name: String,
    labels: Labels,
    size: Size,
    output: Vec<(Millis, String)>,
}

fn millis(seconds: f64) -> Millis {
    (seconds * 1000.0).round() as Millis
}

fn recordings() -> Vec<Recording> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/recordings");
    let mut all = Vec::new();
    for folder in [crate::shared().join("agents/recordings"), own] {
        let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let before = all.len();
        all.extend(paths.filter(|path| path.to_string_lossy().contains(".cast")).map(|path| read(&path)));
        assert!(all.len() > before, "{} holds no recordings", folder.display());
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

fn read(path: &Path) -> Recording {
    #[derive(Deserialize)]
    struct Header {
        width: u16,
        height: u16,
    }
    let cast = match path.extension().is_some_and(|end| end == "gz") {
        true => std::io::read_to_string(flate2::read::GzDecoder::new(fs::File::open(path).unwrap())).unwrap(),
        false => fs::read_to_string(path).unwrap(),
    };
    let name = path.file_prefix().unwrap().to_string_lossy().into_owned();
    let mut lines = cast.lines();
    let header: Header = serde_json::from_str(lines.next().unwrap()).unwrap();
    let events = lines.map(|line| serde_json::from_str::<(f64, String, String)>(line).unwrap());
    Recording {
        labels: serde_json::from_slice(&fs::read(path.with_file_name(format!("{name}.labels.json"))).unwrap()).unwrap(),
        name,
        size: Size { cols: header.width, rows: header.height },
        output: events.filter(|event| event.1 == "o").map(|(at, _, text)| (millis(at), text)).collect(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Evidence {
    All,
    NoProgramStatus,
}

struct Timeline {
    /// Each report that the host would have picked, from when.
    shown: Vec<(Millis, Report)>,
    /// Each [`plain_sign`], from when.
    drawn: Vec<(Millis, &'static str)>,
}

impl Timeline {
    fn of(recording: &Recording, evidence: Evidence) -> Self {
        let (catalog, _) = Catalog::load([]);
        let mut watch = Watch::new(catalog.named(&recording.labels.agent));
        let mut terminal = Terminal::new(recording.size, Options::default());
        terminal.listen_osc(if evidence == Evidence::NoProgramStatus { &[9] } else { &[9, 7501] });
        let mut timeline = Vec::<(Millis, Report)>::new();
        let mut drawn = Vec::<(Millis, &str)>::new();
        let mut output = recording.output.iter().peekable();
        while let Some(now) = [output.peek().map(|next| next.0), watch.deadline()].into_iter().flatten().min() {
            if let Some((_, text)) = output.next_if(|next| next.0 == now) {
                terminal.feed(text.as_bytes());
            }
            for event in terminal.take_events() {
                if let Event::Osc { code, payload } = event {
                    watch.hear(&catalog, code, &payload, now);
                }
            }
            // Every write is looked at, half-drawn frames too, which is harsher than the host's merged events.
            let screen = screen_of(&terminal);
            if drawn.last().is_none_or(|last| last.1 != plain_sign(&recording.labels.agent, &screen)) {
                drawn.push((now, plain_sign(&recording.labels.agent, &screen)));
            }
            watch.look(screen, now);
            watch.updates(now);
            let picked = watch.winner().map(|(_, report)| report);
            if let Some(picked) = picked.filter(|&picked| timeline.last().is_none_or(|last| last.1 != *picked)) {
                timeline.push((now, picked.clone()));
            }
        }
        Self { shown: timeline, drawn }
    }

    /// What was shown at any moment from `start` to `end`.
    fn during(&self, start: Millis, end: Millis) -> &[(Millis, Report)] {
        let first = self.shown.partition_point(|entry| entry.0 <= start).saturating_sub(1);
        &self.shown[first..self.shown.partition_point(|entry| entry.0 <= end)]
    }

    fn states(&self, start: Millis, end: Millis) -> Vec<State> {
        let mut states: Vec<_> = self.during(start, end).iter().map(|entry| entry.1.state).collect();
        states.dedup();
        states
    }
}

fn screen_of(terminal: &Terminal) -> Screen {
    let cursor = terminal.cursor();
    Screen {
        rows: terminal.screen_text(),
        title: terminal.title().to_owned(),
        cols: terminal.size().cols,
        cursor_row: cursor.row,
        cursor_col: cursor.col,
        cursor_visible: cursor.visible,
    }
}

/// Tells when a change was drawn, apart from the rules under test, by what only the scripted dialogs and the
/// agents' own spinners put on the screen.
fn plain_sign(agent: &str, screen: &Screen) -> &'static str {
    let has_spinner_row = ["cline", "grok", "kimi", "pi"].contains(&agent);
    let footer = screen.rows.iter().rfind(|row| !row.is_empty()).map_or("", String::as_str);
    let options = [
        "❯ 1. Yes",
        "› 1. Yes",
        "Allow once",
        "Paint it red",
        "❯ Red",
        "> Red",
        "Approve once",
        "[y] Approve",
        ") Yes, proceed",
    ];
    let is_spinning =
        |row: &String| row.trim_start_matches([' ', '─']).starts_with(|c| matches!(c, '⠀'..='⣿' | '🌑'..='🌘'));
    if screen.rows.iter().any(|row| options.iter().any(|option| row.contains(option))) {
        "blocked"
    } else if screen.title.starts_with(|c| matches!(c, '◐' | '◑' | '✦' | '⠀'..='⣿')) && !screen.title.ends_with("grok")
        || has_spinner_row && screen.rows.iter().any(is_spinning)
        || ["esc interrupt", "esc to interrupt", " Working", " Cancelling"].iter().any(|hint| footer.contains(hint))
    {
        "working"
    } else {
        "idle"
    }
}

fn label_for(state: State) -> &'static str {
    match state {
        State::Idle | State::Done | State::Error => "idle",
        State::NeedsApproval | State::NeedsInput => "blocked",
        other => other.name(),
    }
}

/// Runs `check` on every recording, with and without OSC 7501, and fails with all the faults that it returns.
fn check_all(check: impl Fn(&Recording, &Timeline) -> Vec<String>) {
    let mut faults = Vec::new();
    for recording in recordings() {
        for evidence in [Evidence::All, Evidence::NoProgramStatus] {
            let found = check(&recording, &Timeline::of(&recording, evidence));
            faults.extend(found.iter().map(|fault| format!("{} ({evidence:?}): {fault}", recording.name)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_labelled_span_is_right_from_start_to_end() {
    check_all(|recording, timeline| {
        let mut last_end = 0;
        let wrong = recording.labels.spans.iter().filter_map(|span| {
            let since = std::mem::replace(&mut last_end, millis(span.end));
            let drew_work = timeline.drawn.iter().any(|entry| (since..last_end).contains(&entry.0));
            let shown = timeline.during(millis(span.start), last_end);
            // Cline leaves no sign on its screen that a turn was interrupted.
            let allowed = match (&*recording.labels.agent, &*span.detail) {
                ("cline", "interrupted") => &[State::Done],
                _ => span.allowed(drew_work),
            };
            let right = !shown.is_empty() && shown.iter().all(|entry| allowed.contains(&entry.1.state));
            (!right).then(|| format!("{span:?} showed {shown:?}"))
        });
        wrong.collect()
    });
}

#[test]
fn between_spans_the_state_does_not_flap() {
    check_all(|recording, timeline| {
        let flapping = recording.labels.spans.windows(2).filter_map(|pair| {
            let (start, end) = (millis(pair[0].end), millis(pair[1].start));
            let states = timeline.states(start, end);
            // Typing the next prompt can clear `done`, and any step can pass through work.
            let (_, after) = states.split_first()?;
            let after = after.strip_prefix(&[State::Idle]).filter(|_| states[0] == State::Done).unwrap_or(after);
            let after = after.strip_prefix(&[State::Working]).unwrap_or(after);
            (after.len() > 1).then(|| format!("{:?}", timeline.during(start, end)))
        });
        flapping.collect()
    });
}

#[test]
fn a_blocked_agent_is_summed_up_by_what_it_asks() {
    check_all(|recording, timeline| {
        let blocked = recording.labels.spans.iter().filter(|span| span.state == "blocked");
        let unclear = blocked.filter_map(|span| {
            let summary = timeline.during(millis(span.start), millis(span.end)).last()?.1.summary.clone();
            let asked: &[_] = if span.detail == "question" { &["Which colour"] } else { &["rm -r", "touch "] };
            let is_clear = summary.as_ref().is_some_and(|summary| asked.iter().any(|words| summary.contains(words)));
            (!is_clear).then(|| format!("{span:?} was summed up as {summary:?}"))
        });
        unclear.collect()
    });
}

#[test]
fn each_change_shows_within_300_ms_of_being_drawn() {
    check_all(|recording, timeline| {
        let late = recording.labels.spans.windows(2).filter_map(|pair| {
            let (span, start) = (&pair[1], millis(pair[1].start));
            let (drawn_at, drawn) = *timeline.drawn.iter().rfind(|entry| entry.0 <= start)?;
            assert_eq!(drawn, span.state, "{}: the plain signs are wrong for {span:?}", recording.name);
            // A turn can fail before it has drawn any of those signs.
            (drawn_at > millis(pair[0].end)).then_some(())?;
            let until_then = timeline.during(0, start).iter().rev();
            let shown_at = until_then.take_while(|entry| label_for(entry.1.state) == span.state).last()?.0;
            (shown_at > drawn_at + PROMPT).then(|| format!("{span:?} was drawn at {drawn_at} and shown at {shown_at}"))
        });
        late.collect()
    });
}

#[test]
fn a_draft_is_seen_in_the_input_box_and_a_hint_is_not_taken_for_one() {
    let mut wrong = Vec::new();
    for recording in recordings() {
        let (catalog, _) = Catalog::load([]);
        let mut watch = Watch::new(catalog.named(&recording.labels.agent));
        let (mut terminal, mut output) =
            (Terminal::new(recording.size, Options::default()), recording.output.iter().peekable());
        for span in recording.labels.spans.iter().filter(|span| span.state == "idle") {
            let middle = millis((span.start + span.end) / 2.0);
            while let Some((_, text)) = output.next_if(|next| next.0 <= middle) {
                terminal.feed(text.as_bytes());
            }
            watch.look(screen_of(&terminal), middle);
            // Qwen Code puts the prompt of an interrupted turn back in the box.
            let is_put_back = recording.labels.agent == "qwen" && span.detail == "interrupted";
            if (watch.has_draft() == Some(true)) != (span.detail == "draft" || is_put_back) {
                wrong.push(format!("{}: {:?} in {span:?}", recording.name, watch.has_draft()));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
