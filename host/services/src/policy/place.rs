//! Where a request happens, and which project it belongs to, as the policies are told.
//!
//! Invariant: the project comes from where the asking program was started. A folder that the request itself names
//! never becomes the project by being named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockpane_gate::{Actor, Caller, Case, Entity, Subject};
use lockpane_session::confine::checkouts_of;
use lockpane_session::{Folder, Launcher, PaneId, Session};
use lockpane_snapshots::root_among;
use lockpane_system::config::{Paths, project_of};
use serde_json::{Map, Value, json};

use crate::broker::Payload;

/// Says where the asker was started. It is noted under the lock, and resolved on the disk outside it.
#[derive(Clone)]
pub(crate) enum Origin {
    /// The asker is entitled to choose its folder.
    Chosen,
    /// A dry run supposes that its agent was started here, or a confined pane's bounds say so.
    Named(PathBuf),
    Pane(Folder),
    /// A plugin's agent serves many folders from one process, so its project is the nearest that a pane works in.
    AmongPanes(BTreeSet<Folder>),
    Unknown,
}

impl Origin {
    pub fn of(session: &Session, actor: &Actor, agent: Option<&str>) -> Self {
        if actor.is_person() || actor.for_caller.as_ref().is_some_and(Caller::has_persons_agreement) {
            return Self::Chosen;
        }
        let principal = actor.principal();
        match principal.pane().and_then(|pane| session.pane(pane).ok()) {
            Some(pane) => Self::Pane(pane.folders().started_in(agent)),
            None if matches!(principal.subject(), Subject::Plugin(_) | Subject::Program(_)) => {
                Self::AmongPanes(session.panes().map(|pane| pane.folders().trusted()).collect())
            }
            None => Self::Unknown,
        }
    }

    fn started_in(&self, cwd: &Path) -> PathBuf {
        match self {
            Self::Chosen => real(cwd),
            Self::Named(folder) => real(folder),
            Self::Pane(folder) => folder.clone().resolve(),
            Self::AmongPanes(folders) => {
                let roots = folders.iter().cloned().map(Folder::resolve).flat_map(|folder| match project_of(&folder) {
                    Some(project) => checkouts_of(&project),
                    None => vec![real(&folder)],
                });
                let cwd = real(cwd);
                let nearest = roots.filter(|root| cwd.starts_with(root)).max_by_key(|root| root.as_os_str().len());
                nearest.unwrap_or_else(|| "/".into())
            }
            Self::Unknown => "/".into(),
        }
    }
}

/// These cases do not have their project filled in yet. Each comes with its folder.
pub(crate) struct CaseDrafts {
    pub launcher: Arc<Launcher>,
    pub origin: Origin,
    pub cases: Vec<(Case, PathBuf)>,
    /// They are an agent's own calls, before which its project can be saved.
    pub can_be_saved: bool,
}

impl CaseDrafts {
    /// This reads the disk.
    pub fn resolve(&self) -> Vec<Case> {
        let placed = |(mut case, cwd): (Case, PathBuf)| {
            let place = Place::new(&cwd, &self.origin.started_in(&cwd));
            case.context.extend(place.context(&self.launcher.paths));
            case.context.remove("saved_root");
            let root = (self.can_be_saved && !case.context.contains_key("typed")).then(|| place.root_to_save(&case));
            case.context.extend(root.flatten().map(|root| ("saved_root".to_owned(), json!(root.to_string_lossy()))));
            case
        };
        self.cases.iter().cloned().map(placed).collect()
    }
}

impl Payload {
    pub fn cases(session: &Session, origin: Origin, cases: Vec<(Case, PathBuf)>) -> Self {
        let launcher = session.launcher().clone();
        match cases.is_empty() {
            true => Self::Nothing,
            false => Self::Cases(CaseDrafts { launcher, origin, cases, can_be_saved: false }.into()),
        }
    }

    pub fn agent_call(session: &Session, origin: Origin, case: Case, cwd: PathBuf) -> Self {
        let (launcher, cases) = (session.launcher().clone(), vec![(case, cwd)]);
        Self::Cases(CaseDrafts { launcher, origin, cases, can_be_saved: true }.into())
    }
}

/// Returns the case for a command line that `actor` would have run.
pub(crate) fn command_case(actor: &Actor, line: String, pane: Option<PaneId>) -> Case {
    let (subject, resource) = (actor.principal().subject().into(), Entity::new("command", line));
    Case { subject, action: "execute".into(), resource, context: about_pane(pane) }
}

pub(crate) fn about_pane(pane: Option<PaneId>) -> Map<String, Value> {
    pane.map(|pane| ("pane".to_owned(), json!(pane))).into_iter().collect()
}

struct Place {
    cwd: PathBuf,
    started_in: PathBuf,
    /// The repository around `started_in`, its other worktrees, and one inside those that holds `cwd`.
    checkouts: Vec<PathBuf>,
    /// The repository around `cwd`, which may be none of those.
    repository: Option<PathBuf>,
}

impl Place {
    fn new(cwd: &Path, started_in: &Path) -> Self {
        let real_cwd = real(cwd);
        // The folders named before a `..` are not around it, so none of them can be its repository.
        let cwd = if cwd.iter().any(|part| part == "..") { &real_cwd } else { cwd };
        let mut checkouts = project_of(started_in).map(|project| checkouts_of(&project)).unwrap_or_default();
        let is_inside = |path: &Path, checkouts: &[PathBuf]| {
            checkouts.iter().any(|root| path.starts_with(root))
                || is_project(started_in) && path.starts_with(started_in)
        };
        // This also gives the project the spelling that the caller knows it by, if that goes through a link.
        let own = project_of(cwd).filter(|root| real_cwd.starts_with(real(root)) && is_inside(&real(root), &checkouts));
        checkouts.extend(own.clone().filter(|root| !checkouts.contains(root)));
        let keeps_spelling = own.is_some() || is_inside(cwd, &checkouts) == is_inside(&real_cwd, &checkouts);
        let cwd = if keeps_spelling { cwd } else { &real_cwd }.to_owned();
        Self { repository: own.or_else(|| project_of(&cwd)), cwd, started_in: started_in.to_owned(), checkouts }
    }

    fn root_to_save(&self, case: &Case) -> Option<PathBuf> {
        let place = match &*case.action {
            "execute" | "use-tool" => &self.cwd,
            "write" => &self.cwd.join(&case.resource.id),
            _ => return None,
        };
        root_among(self.checkouts.iter().chain([&self.started_in]).cloned(), &super::inspect::resolved(place))
    }

    fn context(&self, paths: &Paths) -> Map<String, Value> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let holding = self.repository.as_ref().filter(|root| self.checkouts.contains(root));
        let project = holding.or(self.checkouts.first());
        let others: Vec<_> = self.checkouts.iter().filter(|root| Some(*root) != project).map(|it| text(it)).collect();
        Map::from_iter([
            ("cwd".to_owned(), json!(text(&self.cwd))),
            ("started_in".to_owned(), json!(text(&self.started_in))),
            ("project".to_owned(), json!(project.map(|root| text(root)))),
            ("worktrees".to_owned(), json!(others)),
            ("repository".to_owned(), json!(self.repository.as_deref().map(text))),
            ("home".to_owned(), json!(std::env::home_dir().as_deref().map(text))),
            ("lockpane_paths".to_owned(), json!(paths.all().map(text))),
        ])
    }
}

/// The home folder and those above it contain everything, so none of them counts as a project.
fn is_project(folder: &Path) -> bool {
    folder.parent().is_some() && !std::env::home_dir().is_some_and(|home| real(&home).starts_with(folder))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether the command starts with one of `vouched`, each of which is a line of words.
pub(crate) fn is_vouched(vouched: &[String], command: &[String]) -> bool {
    vouched.iter().any(|words| shell_words::split(words).is_ok_and(|words| command.starts_with(&words)))
}
