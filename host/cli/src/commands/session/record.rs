//! `lockpane record`: writes what the server streams as asciicast, a whole line at a time.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use clap::Args;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_protocol::{self as protocol, Request};

#[derive(Debug, Args)]
pub struct Record {
    #[command(flatten)]
    call: protocol::Recording,
    /// Where to write [default: standard output]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file", hide = true)]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    overwrite: bool,
}

pub fn run(target: &Target, Record { call, file, output, overwrite }: Record, json: bool) -> anyhow::Result<ExitCode> {
    let path = file.or(output).filter(|path| path != Path::new("-"));
    let own_pane = std::env::var("LOCKPANE_PANE").ok().and_then(|pane| pane.parse().ok());
    if path.is_none() && io::stdout().is_terminal() && own_pane.is_some() && call.on.pane.or(own_pane) == own_pane {
        bail!(Error::invalid("this would record its own output; name another pane with `-t`, or give a file"));
    }
    // Each line is written in one call, so the file is whole whenever this ends.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(true.into()))?;
    }
    let mut file = None;
    let mut link = target.connect()?;
    let ending = link.stream(&Request::Record(call), |_, item| {
        let Some(path) = &path else { return output::print_json(&item).map(drop) };
        let file = match &mut file {
            Some(file) => file,
            // The file is created only after the gate has allowed the recording.
            None => {
                let created = create(path, overwrite)?;
                if json {
                    output::print_json(&json!({ "path": std::path::absolute(path)?.to_string_lossy() }))?;
                }
                file.insert(created)
            }
        };
        file.write_all(format!("{item}\n").as_bytes()).with_context(|| format!("cannot write {}", path.display()))
    })?;
    if ending.is_none() && link.has_successor() {
        bail!("the server was replaced, so the recording stops here; it is whole up to this point");
    }
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, overwrite: bool) -> anyhow::Result<File> {
    let shown = path.display();
    let is_precious = path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    if is_precious && !overwrite {
        bail!("{shown} exists; give another name, or --overwrite");
    }
    // A screen can hold secrets.
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    let file = file.with_context(|| format!("cannot write {shown}"))?;
    eprintln!("Recording to {shown}. It ends with the pane's program, or on Ctrl-C.");
    Ok(file)
}
