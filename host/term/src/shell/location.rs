//! The folder and the name that a shell reports, in each terminal's dialect.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::parser::utf8::sanitized;
use crate::{Event, Terminal};

/// Linux's `PATH_MAX`. A longer report is ignored.
const MAX_PATH_BYTES: usize = 4096;
/// This bounds the name of a host or a shell.
const MAX_NAME_BYTES: usize = 255;

/// Neither field holds a control character.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cwd {
    /// The shell may give this machine's own name. This is `None` if it gave none, or gave `localhost`.
    pub host: Option<String>,
    pub path: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Location {
    pub cwd: Option<Cwd>,
    /// iTerm2's `RemoteHost` sets this host, to which its `CurrentDir` then refers.
    remote_host: Option<String>,
    /// No command has started since `cwd` was reported.
    #[serde(skip)]
    pub(super) is_fresh: bool,
}

fn host_name(host: &str) -> Option<String> {
    (!host.is_empty() && host != "localhost").then(|| sanitized(host, MAX_NAME_BYTES))
}

impl Terminal {
    /// Whether the folder was reported after the last command started.
    pub fn is_cwd_fresh(&self) -> bool {
        self.location.is_fresh
    }

    /// Handles OSC 7, which gives the shell's folder as a URL.
    pub(crate) fn report_folder_url(&mut self, url: &str) {
        let Some((scheme, rest)) = url.split_once("://") else { return };
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        match scheme {
            "file" => self.set_cwd(host_name(host), &percent_decode_str(path).decode_utf8_lossy()),
            "kitty-shell-cwd" => self.set_cwd(host_name(host), path),
            _ => {}
        }
    }

    /// A bare path. A shell that also sends OSC 7 keeps the host that it named there.
    pub(crate) fn report_folder(&mut self, path: &str) {
        if self.cwd().is_none_or(|cwd| cwd.path != path) {
            self.set_cwd(None, path);
        }
        self.location.is_fresh = true;
    }

    /// Handles OSC 1337, which is iTerm2's.
    pub(crate) fn iterm_report(&mut self, payload: &str) {
        match payload.split_once('=') {
            Some(("CurrentDir", path)) if self.location.remote_host.is_none() => self.report_folder(path),
            Some(("CurrentDir", path)) => self.set_cwd(self.location.remote_host.clone(), path),
            Some(("RemoteHost", login)) => self.location.remote_host = login.rsplit('@').next().and_then(host_name),
            Some(("ShellIntegrationVersion", rest)) => {
                self.name_shell(rest.split(';').find_map(|field| field.strip_prefix("shell=")));
            }
            _ => {}
        }
    }

    /// Handles OSC 9001, which names the shell.
    pub(crate) fn shell_type_report(&mut self, payload: &str) {
        self.name_shell(payload.strip_prefix("ShellType;").and_then(|rest| rest.split(';').next()));
    }

    fn name_shell(&mut self, name: Option<&str>) {
        if let Some(name) = name.map(|name| sanitized(name, MAX_NAME_BYTES)).filter(|name| !name.is_empty()) {
            self.screen.commands.name_shell(name);
        }
    }

    fn set_cwd(&mut self, host: Option<String>, path: &str) {
        if path.is_empty() || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
            return;
        }
        let cwd = Some(Cwd { host, path: path.into() });
        self.location.is_fresh = true;
        if cwd != self.location.cwd {
            self.location.cwd = cwd;
            self.outbox.announce(Event::CwdChanged);
        }
    }
}
