//! `lockpane bug-report`: a ZIP to attach to a report, which says what it holds.
//!
//! Invariants: every entry passes through `redact`, none holds a prompt, and no pane's text or audit record goes in unless it is asked for.

mod gather;
mod prompts;
mod redact;

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::logs;
use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_base::text::printable;
use lockpane_marketplace::plugins::Secrets;
use lockpane_session::PaneId;

const CAUTION: &str = "Secrets are found by their shape, name or place, and one with none of these is missed. Read the \
                       files before you share them. Nothing has been sent anywhere.";

#[derive(Debug, Args)]
pub struct BugReport {
    /// Where to write it, or `-` for standard output [default: lockpane-report-TIME.zip]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add this pane's screen
    #[arg(long, short = 't', value_name = "ID")]
    pane: Vec<PaneId>,
    /// Add the newest audit records, which hold commands
    #[arg(long)]
    audit: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    holds: &'static str,
    bytes: usize,
    /// How many secrets were taken out.
    masked: usize,
    #[serde(skip)]
    text: String,
}

pub fn run(target: &Target, options: BugReport, json: bool) -> anyhow::Result<ExitCode> {
    let stamped = || format!("lockpane-report-{}.zip", jiff::Zoned::now().strftime("%Y%m%d-%H%M%S")).into();
    let path = options.output.clone().unwrap_or_else(stamped);
    let (is_piped, shown) = (path.as_os_str() == "-", printable(&path.to_string_lossy()).into_owned());
    if is_piped && (json || io::stdout().is_terminal()) {
        return Err(Error::invalid("`-o -` prints the ZIP itself; send it to a file, and leave out --json").into());
    }
    ensure!(is_piped || !path.exists(), "{shown} is there already; remove it, or name another file with -o");
    logs::ask_if_in_a_pane(target)?;

    let mut entries = gather::all(target, &options)?;
    Secrets::learn_all(&target.paths);
    redact::all(&mut entries);
    let contents = list(&entries, &options);
    let archive = pack(&contents, &entries)?;
    if is_piped {
        io::stdout().write_all(&archive).and_then(|()| io::stdout().flush())?;
        eprint!("{contents}");
        return Ok(ExitCode::SUCCESS);
    }
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    file.and_then(|mut file| file.write_all(&archive)).with_context(|| format!("cannot write {shown}"))?;
    match json {
        true => {
            output::print_json(&json!({ "file": std::path::absolute(&path)?.to_string_lossy(), "entries": entries }))
        }
        false => output::print(&format!("{contents}\nWrote {shown}\n")),
    }
}

impl Entry {
    fn new(name: impl Into<String>, holds: &'static str, text: String) -> Self {
        Self { name: name.into(), holds, bytes: 0, masked: 0, text }
    }

    fn is_settings(&self) -> bool {
        self.name.ends_with(".toml")
    }
}

fn list(entries: &[Entry], options: &BugReport) -> String {
    let table = output::table(["FILE", "BYTES", "MASKED", "HOLDS"], &json!(entries), "", |entry| {
        ["name", "bytes", "masked", "holds"].map(|key| output::cell(&entry[key]))
    });
    let screens = if options.pane.is_empty() { "screens (add one with --pane ID)" } else { "other screens" };
    let audit = if options.audit { "" } else { ", the audit log (--audit)" };
    format!(
        "{table}\nLeft out: {screens}, history{audit}, prompts, plugins' stores and the rest of the environment.\n{CAUTION}\n"
    )
}

fn pack(contents: &str, entries: &[Entry]) -> anyhow::Result<Vec<u8>> {
    let (mut zip, options) =
        (ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default().unix_permissions(0o600));
    let each = entries.iter().map(|entry| (entry.name.as_str(), entry.text.as_str()));
    for (name, text) in std::iter::once(("contents.txt", contents)).chain(each) {
        zip.start_file(name, options)?;
        zip.write_all(text.as_bytes())?;
    }
    Ok(zip.finish()?.into_inner())
}
