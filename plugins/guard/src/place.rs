//! Where a request happens, and paths resolved against that. These go by the text alone; `targets` follows links.

use crate::programs::Programs;
use crate::sandbox::Sandbox;
use crate::unknown::ANYTHING;

/// What the host says about a request.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub cwd: String,
    /// Where the asking program was started. By default, `cwd`.
    pub started_in: Option<String>,
    /// The repository that it was started in.
    pub project: Option<String>,
    /// That repository's other checkouts.
    pub worktrees: Vec<String>,
    /// The repository around `cwd`, which may be another.
    pub repository: Option<String>,
    pub home: Option<String>,
    pub lockpane_paths: Vec<String>,
    /// The line is being typed into a pane.
    pub typed: bool,
    /// It was edited with keys that the host cannot follow.
    pub uncertain: bool,
    /// The program takes prose as well as commands, and it is not known which this is.
    pub may_be_prose: bool,
    /// The shell has not finished what it was given before this line.
    pub runs_first: Option<RunsFirst>,
    /// The executable that it is typed into.
    pub program: Option<String>,
    /// The plugin that would start it as a process, outside any pane.
    pub plugin: Option<String>,
    /// The person has granted a plugin the right to answer for this command, and it does.
    pub vouched: bool,
    /// The asker is an agent that runs unattended in this.
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Debug, Default)]
pub struct RunsFirst {
    pub script: String,
    /// There is more than `script`.
    pub has_unseen: bool,
    /// The words of `script` that name an installed program.
    pub programs: Vec<String>,
    /// Later lines, which the foreground job has taken. It may have passed them to a shell of its own.
    pub read_by_job: String,
}

/// The folders that rules can name. Each is resolved.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub home: String,
    /// The project's root in each of its checkouts.
    pub projects: Vec<String>,
    pub lockpane: Vec<String>,
    /// The folder that the request names, before any `cd` in it.
    pub asked_in: String,
    pub is_typed: bool,
    /// A plugin would start it as a process.
    pub is_plugins: bool,
    /// Paths are those of the files that the guard can look at, and not another host's or a container's.
    pub is_here: bool,
    pub sandbox: Option<Sandbox>,
}

/// Serves where the real one is not known.
const SOME_HOME: &str = "/home/user";

/// An image's working folder is not known. It holds the program, so it counts as the project.
const SOME_WORKDIR: &str = "/workdir";

impl Place {
    pub fn new(context: &Context, programs: &Programs) -> Self {
        let home = resolve("/", context.home.as_deref().unwrap_or(SOME_HOME));
        let lockpane = context.lockpane_paths.iter().map(|path| resolve("/", path)).collect();
        let mut place = Self {
            home,
            projects: Vec::new(),
            lockpane,
            asked_in: resolve("/", &context.cwd),
            is_typed: context.typed,
            is_plugins: context.plugin.is_some(),
            is_here: true,
            sandbox: context.sandbox.clone(),
        };
        let started_in = resolve("/", context.started_in.as_deref().unwrap_or(&context.cwd));
        let is_ours = || place.lockpane.iter().any(|ours| below(&started_in, ours).is_some());
        let is_system = || programs.is_system_folder(&started_in, &place);
        let repositories: Vec<_> =
            context.project.iter().chain(&context.worktrees).map(|it| resolve("/", it)).collect();
        let is_in_repository = repositories.iter().any(|root| below(&started_in, root).is_some());
        let plain = (!is_in_repository && !is_system() && !is_ours()).then_some(started_in.clone());
        place.projects =
            repositories.into_iter().chain(plain).filter(|root| below(&place.home, root).is_none()).collect();
        place
    }

    pub fn on_another_host() -> Self {
        Self { home: SOME_HOME.into(), ..Self::default() }
    }

    pub fn in_a_container() -> Self {
        Self { projects: vec![SOME_WORKDIR.into()], ..Self::on_another_host() }
    }

    pub fn is_in_project(&self, path: &str) -> bool {
        self.projects.iter().any(|project| below(path, project).is_some())
    }

    /// The root of the innermost of the project's checkouts that holds a path.
    pub fn checkout_of(&self, path: &str) -> Option<&str> {
        self.projects
            .iter()
            .filter(|root| below(path, root).is_some())
            .max_by_key(|root| root.len())
            .map(String::as_str)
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

pub fn join(folder: &str, name: &str) -> String {
    if name.is_empty() { folder.to_owned() } else { format!("{}/{name}", folder.trim_end_matches('/')) }
}

/// The folder that holds an absolute path. The root is its own.
pub fn parent(path: &str) -> &str {
    path.trim_end_matches('/')
        .rsplit_once('/')
        .map(|(folder, _)| folder)
        .filter(|folder| !folder.is_empty())
        .unwrap_or("/")
}

/// An absolute path, and then each folder around it up to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (*path != "/").then(|| parent(path)))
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
