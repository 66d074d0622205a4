//! What only the client's own machine can do: set its clipboard and open a link. No shell is involved in either.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

use lockpane_protocol::stream::is_openable;

/// The clipboard tools, each with the variable that shows that its desktop is running, if it needs one.
const COPIERS: [(Option<&str>, &[&str]); 5] = [
    (None, &["pbcopy"]),
    (Some("WAYLAND_DISPLAY"), &["wl-copy"]),
    (Some("DISPLAY"), &["xclip", "-selection", "clipboard"]),
    (Some("DISPLAY"), &["xsel", "--clipboard", "--input"]),
    (Some("TERMUX_VERSION"), &["termux-clipboard-set"]),
];

const OPENERS: &[&str] = if cfg!(target_os = "macos") { &["open"] } else { &["xdg-open", "wslview"] };

/// Copies with the first tool that works, and returns what to tell the person if one did.
pub fn copy(text: &str) -> Option<String> {
    let takes = |argv: &[&str]| {
        let mut child = quiet(argv[0]).args(&argv[1..]).stdin(Stdio::piped()).spawn().ok()?;
        let written = child.stdin.take()?.write_all(text.as_bytes());
        Some(child.wait().ok()?.success() && written.is_ok())
    };
    let argv = copiers().find(|argv| takes(argv) == Some(true))?;
    let count = text.chars().count();
    Some(format!("Copied {count} character{} with {}", if count == 1 { "" } else { "s" }, argv[0]))
}

/// The tools that a copy would try, whether or not they are installed.
pub fn clipboard_tools() -> impl Iterator<Item = &'static str> {
    copiers().map(|argv| argv[0])
}

fn copiers() -> impl Iterator<Item = &'static [&'static str]> {
    COPIERS.into_iter().filter(|(needs, _)| !is_remote() && needs.is_none_or(is_set)).map(|(_, argv)| argv)
}

/// Opens a link, and returns what to tell the person if that failed.
pub fn open(link: &str) -> Option<String> {
    // The server has checked too, but it may be another machine's.
    if !is_openable(link) {
        return Some("Only http, https, file and mailto links are opened".into());
    }
    if is_remote() {
        return Some("Over SSH, use your terminal's own way to open a link, often Shift-click".into());
    }
    match OPENERS.iter().find_map(|opener| Some((opener, quiet(opener).arg(link).status().ok()?))) {
        Some((_, status)) if status.success() => None,
        Some((opener, status)) => Some(format!("{opener} could not open the link ({status})")),
        None => Some(format!("Opening a link needs {}, which is not installed", OPENERS[0])),
    }
}

/// Over SSH, this machine's desktop is not the one that the person is looking at.
fn is_remote() -> bool {
    is_set("SSH_CONNECTION") || is_set("SSH_TTY")
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn quiet(program: &str) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}
