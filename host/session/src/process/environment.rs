//! The environment that programs in panes start with.

use std::collections::BTreeMap;
use std::env;

use wildmatch::WildMatch;

use lockpane_system::config::Paths;
use lockpane_system::os;

const SCRUBBED: &str = include_str!("scrubbed-variables.txt");

/// These belong to a login, so new panes take them from the client that attached last.
pub const REFRESHED_ON_ATTACH: [&str; 8] = [
    "DISPLAY",
    "KRB5CCNAME",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "SSH_CONNECTION",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
];

pub(crate) fn for_panes(session: &str, paths: &Paths) -> BTreeMap<String, String> {
    let patterns = SCRUBBED.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let scrubbed: Vec<WildMatch> = patterns.map(WildMatch::new).collect();
    let mut variables: BTreeMap<String, String> = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, _)| !scrubbed.iter().any(|pattern| pattern.matches(name)))
        .collect();
    variables.entry("PATH".into()).and_modify(|path| *path = lockpane_system::shell::without_wrappers(path));
    let socket = paths.socket(session);
    let ours = [
        ("COLORTERM", "truecolor"),
        ("TERM_PROGRAM", "lockpane"),
        ("TERM_PROGRAM_VERSION", env!("CARGO_PKG_VERSION")),
        ("LOCKPANE_SESSION", session),
        ("LOCKPANE_SOCKET", &socket.to_string_lossy()),
    ];
    variables.extend(ours.map(|(name, value)| (name.to_owned(), value.to_owned())));
    // This lets a program find lockpane after its `PATH` has been reset, as a login shell may do.
    let binary = os::installed_binary().ok().and_then(|binary| binary.into_os_string().into_string().ok());
    variables.extend(binary.map(|binary| ("LOCKPANE_BIN".to_owned(), binary)));
    variables
}

/// Lets a pane run `lockpane` even when this binary is not installed, without hiding any other program.
pub(crate) fn with_own_folder(path: &str) -> String {
    let own = os::installed_binary().ok().and_then(|binary| Some(binary.parent()?.to_str()?.to_owned()));
    match own.filter(|own| !path.split(':').any(|folder| folder == own)) {
        Some(own) => format!("{path}:{own}"),
        None => path.to_owned(),
    }
}
