//! `lockpane plugin secret`. A value is read from the terminal or standard input, never from the command line, where
//! other programs and the shell's history would see it. No command prints one.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use anyhow::{Context, bail};
use clap::Subcommand;
use crossterm::terminal;
use serde_json::json;

use super::apply;
use crate::commands::{Target, output};
use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_marketplace::plugins::{Change, DeclaredSecret, MAX_SECRET_BYTES, Secret, Secrets};
use lockpane_system::config::{decode_text, machine_policy};

/// UTF-16 takes twice the room, and anything longer must still be seen to be too long.
const MAX_INPUT_BYTES: u64 = 4 * MAX_SECRET_BYTES as u64;

#[derive(Debug, Subcommand)]
pub enum SecretCommand {
    /// List the secrets that plugins ask for, and whether each is set
    #[command(alias = "ls")]
    List { plugin: Option<String> },
    /// Give a plugin a secret. It is asked for at a terminal, and otherwise read from standard input
    Set { plugin: String, name: String },
    /// Delete a secret, so that the plugin has to ask for it again
    Forget { plugin: String, name: String },
}

pub fn run(target: &Target, command: SecretCommand, json: bool) -> anyhow::Result<ExitCode> {
    match command {
        SecretCommand::List { plugin } => list(target, plugin, json),
        SecretCommand::Forget { plugin, name } => {
            apply(target, Change::ForgetSecret { name: plugin, secret: name }, json)
        }
        SecretCommand::Set { plugin, name } => {
            // A mistake in the names is reported before the person has typed the value.
            let probe = Change::ForgetSecret { name: plugin.clone(), secret: name.clone() };
            let text = match io::stdin().is_terminal() {
                true => probe.describe(&target.paths, &machine_policy::load()).map(|_| ask(&plugin, &name))??,
                false => read_input()?,
            };
            let value = Secret::try_from(text).map_err(|why| Error::invalid(format!("{why}; nothing was changed")))?;
            apply(target, Change::SetSecret { name: plugin, secret: name, value }, json)
        }
    }
}

fn list(target: &Target, plugin: Option<String>, json: bool) -> anyhow::Result<ExitCode> {
    let mut secrets = Secrets::declared(&target.paths)?;
    secrets.retain(|secret| plugin.as_ref().is_none_or(|plugin| secret.plugin == *plugin));
    if json {
        return output::print_json(&secrets);
    }
    let row = |DeclaredSecret { plugin, name, set, reason }: &DeclaredSecret| {
        json!([plugin, name, if *set { "yes" } else { "no" }, reason])
    };
    let (rows, if_none) = (secrets.iter().map(row).collect(), "No such plugin asks for a secret.\n");
    output::print(&output::table(["PLUGIN", "SECRET", "SET", "REASON"], &rows, if_none, |row| {
        std::array::from_fn(|column| output::cell(&row[column]))
    }))
}

fn read_input() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(decode_text(&bytes, "standard input")?)
}

/// The terminal is put in raw mode, and not just kept from echoing, so that Ctrl-C cannot leave it that way.
fn ask(plugin: &str, name: &str) -> anyhow::Result<String> {
    terminal::enable_raw_mode().context("cannot hide what you type")?;
    eprint!("The value of `{}` for {} (it is not shown): ", label(name, 60), label(plugin, 60));
    let typed = io::stderr().flush().map_err(Into::into).and_then(|()| read_hidden_line());
    terminal::disable_raw_mode()?;
    eprintln!();
    typed
}

fn read_hidden_line() -> anyhow::Result<String> {
    let mut typed = Vec::new();
    for byte in io::stdin().lock().take(MAX_INPUT_BYTES).bytes() {
        match byte? {
            b'\r' | b'\n' => break,
            // These are Ctrl-C and Ctrl-D, Ctrl-U, and the two codes for Backspace.
            0x03 | 0x04 => bail!("nothing was changed"),
            0x15 => typed.clear(),
            0x7f | 0x08 => while typed.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
            byte => typed.push(byte),
        }
    }
    Ok(decode_text(&typed, "what you typed")?)
}
