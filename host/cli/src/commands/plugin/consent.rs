//! Shows what a plugin asks for, and asks the person about it at their terminal.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::Context;
use rustix::termios::{QueueSelector, tcflush};

use super::capability;
use crate::commands::output;
use lockpane_base::text::printable;
use lockpane_gate::Mode;
use lockpane_marketplace::plugins::{GrantSpec, RequestedCapability};

pub fn can_ask(json: bool) -> bool {
    !json && io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Asks about each capability, and returns a grant for each one that the person allows.
pub fn ask_about_each<'a>(
    capabilities: impl IntoIterator<Item = &'a RequestedCapability>,
) -> anyhow::Result<Vec<GrantSpec>> {
    let mut specs = Vec::new();
    for asked in capabilities {
        output::print(&format!("\n{}", capability(asked)))?;
        specs.extend(ask_about(asked)?);
    }
    Ok(specs)
}

pub fn confirm(question: &str) -> anyhow::Result<bool> {
    Ok(matches!(&*answer(&format!("\n{question} [y]es or [N]o: "))?.to_lowercase(), "y" | "yes"))
}

fn ask_about(asked: &RequestedCapability) -> anyhow::Result<Option<GrantSpec>> {
    let or_scope = if asked.reach.is_empty() { "" } else { ", or type a narrower scope" };
    let no = if asked.granted.is_some() { "[N]o more than it has" } else { "[N]o" };
    loop {
        let typed = answer(&format!("  Allow it? [y]es, {no}, [a]sk me each time{or_scope}: "))?;
        let (scope, mode) = match &*typed.to_lowercase() {
            "" | "n" | "no" => return Ok(None),
            "y" | "yes" => (None, Mode::Always),
            "a" | "ask" => (None, Mode::Ask),
            _ => match asked.narrowed_to(&typed) {
                Ok((_, reach)) => {
                    output::print(&format!("  Allowed for {reach}.\n")).map(|_| (Some(typed), Mode::Always))?
                }
                Err(why) => {
                    output::print(&format!("  {}\n", printable(&why)))?;
                    continue;
                }
            },
        };
        return Ok(Some(GrantSpec { capability: asked.capability, scope, mode }));
    }
}

/// Keys typed before the question do not answer it.
fn answer(question: &str) -> anyhow::Result<String> {
    tcflush(io::stdin(), QueueSelector::IFlush)?;
    output::print(question)?;
    let mut lines = io::stdin().lock().take(lockpane_system::config::MAX_FILE_BYTES).lines();
    Ok(lines.next().context("there was no answer, so nothing was installed")??.trim().to_owned())
}
