//! Where a request happens, and paths resolved against that. No file is looked at, so links are not followed.

use serde::Deserialize;

use crate::programs::Programs;
use crate::unknown::ANYTHING;

/// What the host says about a request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cwd: String,
    /// The repository around `cwd`.
    pub project: Option<String>,
    pub home: Option<String>,
    pub lockpane_paths: Vec<String>,
    /// The line is being typed into a pane.
    pub typed: bool,
    /// It was edited with keys that the host cannot follow.
    pub uncertain: bool,
    /// The executable that it is typed into.
    pub program: Option<String>,
    /// The plugin that would start it.
    pub plugin: Option<String>,
    /// That plugin acts for the person, or has their yes.
    pub person_agreed: bool,
}

/// The folders that rules can name. Each is resolved.
#[derive(Clone, Debug)]
pub struct Place {
    pub home: String,
    pub project: Option<String>,
    pub lockpane: Vec<String>,
}

/// Serves where the real one is not known.
const SOME_HOME: &str = "/home/user";

/// An image's working folder is not known. It holds the program, so it counts as the project.
const SOME_WORKDIR: &str = "/workdir";

impl Place {
    pub fn new(context: &Context, programs: &Programs) -> Self {
        let home = resolve("/", context.home.as_deref().unwrap_or(SOME_HOME));
        let lockpane = context.lockpane_paths.iter().map(|path| resolve("/", path)).collect();
        let mut place = Self { home, project: None, lockpane };
        let folder = resolve("/", context.project.as_deref().unwrap_or(&context.cwd));
        let is_ours = || place.lockpane.iter().any(|ours| below(&folder, ours).is_some());
        let is_system = || programs.is_system_folder(&folder, &place);
        let may_be_project = context.project.is_some() || !is_system() && !is_ours();
        if may_be_project && below(&place.home, &folder).is_none() {
            place.project = Some(folder);
        }
        place
    }

    pub fn on_another_host() -> Self {
        Self { home: SOME_HOME.into(), project: None, lockpane: Vec::new() }
    }

    pub fn in_a_container() -> Self {
        Self { project: Some(SOME_WORKDIR.into()), ..Self::on_another_host() }
    }

    pub fn is_in_project(&self, path: &str) -> bool {
        self.project.as_ref().is_some_and(|project| below(path, project).is_some())
    }

    /// Replaces a leading `~`, for text that no shell expands.
    pub fn with_home(&self, path: &str) -> String {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{}{rest}", self.home),
            _ => path.to_owned(),
        }
    }
}

/// An absolute path with no `.`, `..` or spare slash. One that starts with unknown text could be anywhere.
pub fn resolve(cwd: &str, path: &str) -> String {
    let base = if path.starts_with('/') || path.starts_with(ANYTHING) { "" } else { cwd };
    let mut resolved = String::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => resolved.truncate(resolved.rfind('/').unwrap_or(0)),
            _ => resolved.extend(["/", part]),
        }
    }
    if resolved.is_empty() { "/".into() } else { resolved }
}

/// What is left of `path` under `folder`: empty for the folder itself.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// Whether a glob such as `*`, `.[!.]*` or `!(keep)` stands for more or less all of a folder.
pub fn is_everything(name: &str) -> bool {
    let after_range = name.trim_start_matches('.').strip_prefix('[').and_then(|rest| rest.split_once(']'));
    name.contains('*') && name.chars().all(|c| "*?.[]!^".contains(c))
        || name.starts_with("!(")
        || after_range
            .is_some_and(|(range, rest)| rest == "*" && (range.contains("a-z") || range.starts_with(['!', '^'])))
}
