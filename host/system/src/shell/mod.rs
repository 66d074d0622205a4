//! The shell's side of shell integration: scripts that mark prompts and commands, and the means to load them.
//!
//! Invariant: the user's files are never edited, and the shell's children inherit nothing from the integration.

mod inject;
#[cfg(test)]
mod tests;
mod wrappers;

use std::path::Path;
use std::str::FromStr;

pub use inject::inject;
pub use wrappers::{
    ADDED_VARIABLES, LAUNCH_COMMAND, WRAPPERS_VARIABLE, install_wrapper, is_wrapper_folder, without_wrappers,
    wrappers_in,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    PowerShell,
}

/// Whether a program's name or path is that of a shell, with an integration or without.
pub fn is_shell(program: &str) -> bool {
    const WITHOUT_INTEGRATION: [&str; 9] = ["sh", "ash", "dash", "ksh", "mksh", "csh", "tcsh", "nu", "busybox"];
    let name = Path::new(program).file_name().unwrap_or_default();
    Shell::of_program(program).is_some() || WITHOUT_INTEGRATION.iter().any(|shell| name == *shell)
}

/// A command line on which `shell` reads its start-up files, and then becomes `command`. The words are passed as
/// arguments, so the shell expands nothing in them. `None` for a shell that cannot do this.
pub fn after_start_up_files(shell: Vec<String>, command: &[String]) -> Option<Vec<String>> {
    let script: &[&str] = match Path::new(shell.first()?).file_name()?.to_str()? {
        "bash" | "zsh" | "sh" | "ash" | "dash" | "ksh" | "mksh" => &[r#"exec "$@""#, "lockpane"],
        "fish" => &["exec $argv"],
        _ => return None,
    };
    let options = ["-i", "-c"].iter().chain(script).map(|word| word.to_string());
    Some(shell.into_iter().chain(options).chain(command.iter().cloned()).collect())
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no integration for {0:?}: choose bash, zsh, fish or pwsh")]
pub struct UnknownShell(String);

impl Shell {
    /// The shell that a program's name or path stands for.
    pub fn of_program(program: &str) -> Option<Self> {
        match Path::new(program).file_name()?.to_str()? {
            "bash" => Some(Self::Bash),
            "zsh" => Some(Self::Zsh),
            "fish" => Some(Self::Fish),
            "pwsh" | "pwsh-preview" | "pwsh-lts" | "powershell" => Some(Self::PowerShell),
            _ => None,
        }
    }

    /// The whole integration, which stands alone and so can be sourced on another machine.
    pub fn script(self) -> &'static str {
        match self {
            Self::Bash => include_str!("scripts/integration.bash"),
            Self::Zsh => include_str!("scripts/integration.zsh"),
            Self::Fish => include_str!("scripts/integration.fish"),
            Self::PowerShell => include_str!("scripts/integration.ps1"),
        }
    }
}

impl FromStr for Shell {
    type Err = UnknownShell;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::of_program(&name.to_ascii_lowercase()).ok_or_else(|| UnknownShell(name.into()))
    }
}
