//! `try-rules`: plays a recording through the emulator, and hands what it shows to the plugin that serves the command.
//!
//! The plugin reads lines of JSON: first `{"path", "rules"}`, then one [`Frame`] for each write in the recording.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::commands::{Target, invoke};
use lockpane_base::error::Error;
use lockpane_session::MAX_SIZE;
use lockpane_system::config::{decode_text, read_text};
use lockpane_term::{Event, Options, Size, Terminal};

/// About ten minutes of the busiest agent's drawing. It is held whole, as are its frames.
const MAX_RECORDING_BYTES: u64 = 16 << 20;

/// Every sequence in which a program can say what it is doing.
const STATUS_CODES: [u32; 6] = [9, 26, 133, 777, 7501, 21337];

#[derive(Debug, Args)]
pub struct TryRules {
    /// A rule file, named after its agent as in `wren.toml`, or the name of a known agent
    rules: String,
    /// An asciicast, version 2 or 3, as `lockpane record` and `asciinema rec` write
    recording: PathBuf,
    /// Leave out what the program declared, to try the screen rules alone
    #[arg(long)]
    screen_only: bool,
}

#[derive(Deserialize)]
struct Header {
    version: u8,
    #[serde(default)]
    width: u16,
    #[serde(default)]
    height: u16,
    term: Option<TermHeader>,
}

#[derive(Deserialize)]
struct TermHeader {
    cols: u16,
    rows: u16,
}

#[derive(Serialize)]
struct Frame<'a> {
    /// In milliseconds.
    at: u64,
    size: (u16, u16),
    /// The rows that have changed, each with its index.
    rows: Vec<(usize, &'a str)>,
    title: &'a str,
    /// Row, column and whether it shows.
    cursor: (u16, u16, bool),
    osc: Vec<(u32, String)>,
}

pub fn run(
    target: &Target,
    TryRules { rules, recording, screen_only }: TryRules,
    json: bool,
) -> anyhow::Result<ExitCode> {
    let is_file = rules.contains('/') || rules.to_ascii_lowercase().ends_with(".toml");
    let missing = || Error::not_found(format!("there is no file {rules}"));
    let text = is_file.then(|| anyhow::Ok(read_text(Path::new(&rules))?.ok_or_else(missing)?)).transpose()?;
    let mut input = format!("{}\n", json!({ "path": rules, "rules": text })).into_bytes();
    let codes: &[u32] = if screen_only { &[] } else { &STATUS_CODES };
    play(&read_recording(&recording)?, codes, &mut input).with_context(|| recording.display().to_string())?;
    invoke::with_input(target, "try-rules", json, Cursor::new(input))
}

fn read_recording(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_RECORDING_BYTES + 1).read_to_end(&mut bytes));
    if read.with_context(|| format!("cannot read {}", path.display()))? as u64 > MAX_RECORDING_BYTES {
        let limit = MAX_RECORDING_BYTES >> 20;
        return Err(
            Error::limit(format!("{} is over the limit of {limit} MiB; keep its first lines", path.display())).into()
        );
    }
    Ok(decode_text(&bytes, path.display())?)
}

fn play(recording: &str, codes: &[u32], out: &mut Vec<u8>) -> anyhow::Result<()> {
    let mut lines = recording
        .lines()
        .flat_map(|line| line.split('\r'))
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'));
    let header = lines.next().and_then(|(line, _)| serde_json::from_str::<Header>(line).ok());
    let Header { version, width, height, term } = header
        .filter(|header| matches!(header.version, 2 | 3))
        .context("it does not start as an asciicast of version 2 or 3 does; make one with `lockpane record`")?;
    let (cols, rows) = term.map_or((width, height), |term| (term.cols, term.rows));
    let mut terminal = Terminal::new(checked(cols, rows)?, Options::default());
    terminal.listen_osc(codes);
    let (mut seconds, mut shown) = (0.0, Vec::new());
    for (line, number) in lines {
        let (time, kind, data): (f64, String, String) =
            serde_json::from_str(line).with_context(|| format!("line {number} is not [TIME, KIND, TEXT]"))?;
        // Version 3 counts from the event before.
        seconds = if version == 3 { seconds + time.max(0.0) } else { time.max(seconds) };
        match (kind.as_str(), data.split_once('x').map(|(cols, rows)| (cols.parse(), rows.parse()))) {
            ("o", _) => terminal.feed(data.as_bytes()),
            ("r", Some((Ok(cols), Ok(rows)))) => terminal.resize(checked(cols, rows)?),
            _ => continue,
        }
        terminal.take_replies();
        let osc = terminal.take_events().into_iter().filter_map(|event| match event {
            Event::Osc { code, payload } => Some((code, payload)),
            _ => None,
        });
        let (texts, cursor, size) = (terminal.screen_text(), terminal.cursor(), terminal.size());
        let rows = texts.iter().map(String::as_str).enumerate();
        let frame = Frame {
            at: (seconds * 1000.0).round() as u64,
            size: (size.cols, size.rows),
            rows: rows.filter(|&(index, text)| shown.get(index).is_none_or(|old: &String| old != text)).collect(),
            title: terminal.title(),
            cursor: (cursor.row, cursor.col, cursor.visible),
            osc: osc.collect(),
        };
        serde_json::to_writer(&mut *out, &frame)?;
        out.push(b'\n');
        shown = texts;
    }
    Ok(())
}

fn checked(cols: u16, rows: u16) -> anyhow::Result<Size> {
    let fits = (1..=MAX_SIZE.cols).contains(&cols) && (1..=MAX_SIZE.rows).contains(&rows);
    anyhow::ensure!(fits, "its size is {cols}x{rows}, and must be from 1x1 to {}x{}", MAX_SIZE.cols, MAX_SIZE.rows);
    Ok(Size { cols, rows })
}
