//! The command line describing itself: top-level help, completions and man pages, with plugins' commands in each.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Arg, CommandFactory};
use clap_complete::Shell as Dialect;

use super::{Cli, output};
use lockpane_base::text::printable;
use lockpane_marketplace::plugins::served_commands;
use lockpane_system::config::Paths;
use lockpane_system::shell::Shell;

pub fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    let dialect = match shell {
        Shell::Bash => Dialect::Bash,
        Shell::Zsh => Dialect::Zsh,
        Shell::Fish => Dialect::Fish,
        Shell::PowerShell => Dialect::PowerShell,
    };
    // A shell runs this script, so it holds no sentence that a plugin's author wrote.
    let command = with_plugins(|plugin, _| format!("From the plugin {plugin}"));
    let mut script = Vec::new();
    clap_complete::generate(dialect, &mut without_hidden(command), "lockpane", &mut script);
    output::print(&String::from_utf8(script)?)
}

/// Prints the main page, or writes it and one for each command in `folder`.
pub fn man(folder: Option<&Path>) -> anyhow::Result<ExitCode> {
    let command = without_hidden(described());
    match folder {
        None => clap_mangen::Man::new(command).render(&mut io::stdout())?,
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(command, folder))
            .with_context(|| format!("cannot write the pages in {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Every command that would run here. Reading the plugins takes time, so parsing does without this.
pub fn described() -> clap::Command {
    with_plugins(|plugin, help| format!("{} [{plugin}]", printable(help)))
}

fn with_plugins(about: impl Fn(&str, &str) -> String) -> clap::Command {
    let mut all = Cli::command();
    // Help is still wanted when the plugins cannot be read.
    for served in Paths::from_env().ok().and_then(|paths| served_commands(&paths).ok()).unwrap_or_default() {
        if all.find_subcommand(&served.name).is_none() {
            let words = Arg::new("ARG").num_args(0..).allow_hyphen_values(true).help("See its --help");
            let command = clap::Command::new(&*served.name.leak()).about(about(&served.plugin, &served.help));
            all = all.subcommand(command.arg(words));
        }
    }
    all
}

/// Removes the hidden commands, which the completion generators would otherwise offer.
fn without_hidden(all: clap::Command) -> clap::Command {
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new("lockpane")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .after_help(all.get_after_help().cloned().unwrap_or_default())
        .args(all.get_arguments())
        .subcommands(shown)
        .disable_help_subcommand(true)
}
