//! Where a request happens, and which project it belongs to, as the policies are told.
//!
//! Invariant: the project comes from where the asking program was started. A folder that the request itself names
//! never becomes the project by being named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{Actor, Caller, Subject};
use lockpane_session::confine::checkouts_of;
use lockpane_session::{PaneId, Session};
use lockpane_system::config::project_of;

pub(super) struct Place {
    cwd: PathBuf,
    started_in: PathBuf,
    /// The repository around `started_in`, its other worktrees, and one inside those that holds `cwd`.
    checkouts: Vec<PathBuf>,
    /// The repository around `cwd`, which may be none of those.
    repository: Option<PathBuf>,
}

impl Place {
    /// For a folder that the asker is entitled to choose.
    pub fn at(cwd: &Path) -> Self {
        Self::new(cwd, &real(cwd))
    }

    /// For something that `actor` would have happen in `cwd`.
    pub fn of(session: &Session, actor: &Actor, agent: Option<&str>, cwd: &Path) -> Self {
        if actor.is_person() || actor.for_caller.as_ref().is_some_and(Caller::has_persons_agreement) {
            return Self::at(cwd);
        }
        let principal = actor.principal();
        match principal.pane().and_then(|pane| session.pane(pane).ok()) {
            Some(pane) => Self::new(cwd, &pane.start_folder(agent)),
            None if matches!(principal.subject(), Subject::Plugin(_) | Subject::Program(_)) => {
                Self::among_panes(session, cwd)
            }
            None => Self::new(cwd, Path::new("/")),
        }
    }

    /// A plugin's agent serves many folders from one process, so its project is the nearest that a pane works in.
    fn among_panes(session: &Session, cwd: &Path) -> Self {
        let (folders, real_cwd) = (session.panes().map(|pane| pane.trusted_folder()), real(cwd));
        let roots = BTreeSet::from_iter(folders).into_iter().flat_map(|folder| match project_of(&folder) {
            Some(project) => checkouts_of(&project),
            None => vec![real(&folder)],
        });
        let nearest = roots.filter(|root| real_cwd.starts_with(root)).max_by_key(|root| root.as_os_str().len());
        Self::new(cwd, nearest.as_deref().unwrap_or(Path::new("/")))
    }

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

    pub fn context(&self, session: &Session, pane: Option<PaneId>) -> Map<String, Value> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let holding = self.repository.as_ref().filter(|root| self.checkouts.contains(root));
        let project = holding.or(self.checkouts.first());
        let others: Vec<_> = self.checkouts.iter().filter(|root| Some(*root) != project).map(|it| text(it)).collect();
        let mut context = Map::from_iter([
            ("cwd".to_owned(), json!(text(&self.cwd))),
            ("started_in".to_owned(), json!(text(&self.started_in))),
            ("project".to_owned(), json!(project.map(|root| text(root)))),
            ("worktrees".to_owned(), json!(others)),
            ("repository".to_owned(), json!(self.repository.as_deref().map(text))),
            ("home".to_owned(), json!(std::env::home_dir().as_deref().map(text))),
            ("lockpane_paths".to_owned(), json!(session.paths().all().map(text))),
        ]);
        context.extend(pane.map(|pane| ("pane".to_owned(), json!(pane))));
        context
    }
}

/// The home folder and those above it hold everything, so nothing is theirs by lying beneath them.
fn is_project(folder: &Path) -> bool {
    folder.parent().is_some() && !std::env::home_dir().is_some_and(|home| real(&home).starts_with(folder))
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
