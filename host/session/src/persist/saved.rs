//! A session's shape as plain data: what goes to the disk for a reboot and, with its live part, to the next server.
//!
//! Later versions must read this. Give a new field a default, and raise [`FORMAT`] only if older ones would misread it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::restore::PendingResume;
use crate::keeper::Journal;
use crate::model::views::SavedView;
use crate::model::{Arranger, Issued, Model};
use crate::pane::job::SavedJob;
use crate::pane::{Body, MAX_PANES};
use crate::{Launch, Pane, PaneId, Panes, REFRESHED_ON_ATTACH, Resume, Session, Status, Tab, TabId, ViewId, Workspace};
use crate::{check_size, tidy_name};
use lockpane_term::{Appearance, Size, Terminal};

pub const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub(crate) version: u32,
    pub(crate) issued: SavedIssued,
    pub(crate) workspaces: Vec<Workspace>,
    pub(crate) tabs: Vec<Tab>,
    pub(crate) panes: Vec<SavedPane>,
    /// Where the person last was.
    pub(crate) view: SavedView,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) live: Option<Live>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedPane {
    pub id: PaneId,
    pub name: Option<String>,
    pub launch: Launch,
    pub size: Size,
    pub pinned: Option<Size>,
    pub runs_default_shell: bool,
    pub folder: Option<PathBuf>,
    pub resume: Option<Resume>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<LivePane>,
}

/// This part of a session has meaning only while the keeper and its programs are running.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Live {
    pub views: Vec<(ViewId, SavedView)>,
    pub login: BTreeMap<String, String>,
    pub appearance: Appearance,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LivePane {
    pub slot: Option<u32>,
    pub body: SavedBody,
    pub job: SavedJob,
    pub status: Status,
    pub rang: bool,
    /// Nobody but the person has typed into its program.
    #[serde(default)]
    pub is_unshared: bool,
    #[serde(rename = "comeback")]
    pub pending_resume: Option<PendingResume>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SavedBody {
    Running {
        pid: u32,
        kit: Option<PathBuf>,
        /// Input that the program has yet to take.
        #[serde(with = "serde_bytes")]
        backlog: Vec<u8>,
    },
    Exited(i32),
    Waiting,
    Panel,
}

/// Who a [`Saved`] is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    AfterReboot,
    AfterCrash,
    /// The server is about to stop, so waiting input can be passed on with no risk of its being sent twice.
    AfterRestart,
}

/// What has changed in a session since it was last journaled.
#[derive(Serialize, Deserialize)]
pub struct Changes {
    issued: SavedIssued,
    tabs: Vec<(TabId, Option<Tab>)>,
    panes: Vec<(PaneId, Option<SavedPane>)>,
    arrangement: Option<(Vec<Workspace>, SavedView, Live)>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedIssued {
    pane: u32,
    tab: u32,
    workspace: u32,
    view: u32,
    occupant: u64,
    activity: u64,
    /// When the session first began, and so started to give out these numbers.
    began: Option<u64>,
}

impl Session {
    pub fn saved(&self, reader: Reader) -> Saved {
        let (is_live, issued) = (reader != Reader::AfterReboot, issued(self));
        Saved {
            version: FORMAT,
            issued: if is_live { issued } else { SavedIssued { view: 0, occupant: 0, activity: 0, ..issued } },
            workspaces: self.model.workspaces.clone(),
            tabs: self.model.tabs.values().cloned().collect(),
            panes: self.panes().map(|pane| pane.saved(reader)).collect(),
            view: last_view(self),
            live: is_live.then(|| live(self)),
        }
    }

    pub fn take_changes(&mut self) -> Option<Changes> {
        let panes = self.model.panes.take_changes(|pane| pane.saved(Reader::AfterCrash));
        let tabs = self.model.tabs.take_changes(Tab::clone);
        let is_rearranged = std::mem::take(&mut self.model.is_rearranged);
        (is_rearranged || !panes.is_empty() || !tabs.is_empty()).then(|| {
            self.model.panes.unsaved.notify_one();
            let arrangement = is_rearranged.then(|| (self.model.workspaces.clone(), last_view(self), live(self)));
            Changes { issued: issued(self), tabs, panes, arrangement }
        })
    }
}

fn issued(model: &Model) -> SavedIssued {
    let Issued { tab, workspace, view, activity } = model.issued;
    let (pane, occupant) = (model.panes.last_id, model.panes.last_occupant);
    SavedIssued { pane, tab, workspace, view, occupant, activity, began: Some(model.began) }
}

fn last_view(model: &Model) -> SavedView {
    SavedView { activity: 0, has_outer_focus: true, ..model.views[&model.current_view()].saved() }
}

fn live(session: &Session) -> Live {
    let login = REFRESHED_ON_ATTACH.iter().filter_map(|&name| session.launcher().environment.get_key_value(name));
    Live {
        views: session.views_to_return_to(),
        login: login.map(|(name, value)| (name.clone(), value.clone())).collect(),
        appearance: *session.appearance(),
    }
}

/// Puts a checked session's tabs and panes in place. It starts nothing, and [`finish_install`] follows.
pub(super) fn install(model: &mut Model, saved: Saved, panes: Vec<Pane>) {
    let SavedIssued { pane, tab, workspace, view, occupant, activity, began } = saved.issued;
    model.began = began.unwrap_or(model.began);
    (model.issued, model.workspaces) = (Issued { tab, workspace, view, activity }, saved.workspaces);
    (model.panes.last_id, model.panes.last_occupant) = (pane, occupant);
    panes.into_iter().for_each(|pane| model.panes.insert(pane));
    for tab in saved.tabs {
        for pane in tab.panes() {
            model.panes.live(pane).into_iter().for_each(|pane| pane.tab = tab.id);
        }
        model.tabs.insert(tab.id, tab);
    }
    let view = model.revive_view(&saved.view);
    model.views.insert(ViewId::DETACHED, view);
}

/// Closes plugins' panes, which ended with their plugins' instances.
pub(super) fn finish_install(model: &mut Model) {
    for panel in model.panes().filter(|pane| pane.launch.panel).map(|pane| pane.id).collect::<Vec<_>>() {
        Arranger(model).close_panel(panel);
    }
    Arranger(model).rearranged();
}

/// The pane is in no tab yet.
pub(super) fn revive_pane(panes: &Panes, saved: &SavedPane, terminal: Option<Terminal>, body: Body) -> Pane {
    let mut pane = Pane::new(saved.id, TabId(0), saved.launch.clone(), panes.emulator(terminal, saved.size), body);
    (pane.name, pane.pinned) = (saved.name.as_deref().and_then(tidy_name), saved.pinned);
    (pane.runs_default_shell, pane.folder) = (saved.runs_default_shell, saved.folder.clone());
    pane
}

impl Pane {
    fn saved(&self, reader: Reader) -> SavedPane {
        let body = || match &self.body {
            Body::Running(program) => SavedBody::Running {
                pid: program.pid,
                kit: program.kit.as_ref().map(|kit| kit.folder().to_owned()),
                backlog: if reader == Reader::AfterRestart { program.backlog.clone().into() } else { Vec::new() },
            },
            Body::Exited(code) => SavedBody::Exited(*code),
            Body::Waiting => SavedBody::Waiting,
            Body::Panel => SavedBody::Panel,
        };
        let resume = self.status.resume().or(self.pending_resume.as_ref().map(|pending| &pending.resume));
        let resume = resume.or(self.status.stopped_resume());
        SavedPane {
            id: self.id,
            name: self.name.clone(),
            launch: self.launch.clone(),
            size: self.terminal.size(),
            pinned: self.pinned,
            runs_default_shell: self.runs_default_shell,
            folder: self.folder.clone(),
            resume: resume.filter(|_| reader == Reader::AfterReboot).cloned(),
            live: (reader != Reader::AfterReboot).then(|| LivePane {
                slot: self.recorder.journal.as_ref().map(Journal::slot),
                body: body(),
                job: self.job.saved(),
                is_unshared: self.program().is_some_and(|program| !program.own_lines.has_had_others),
                status: self.status.clone(),
                rang: self.rang,
                pending_resume: self.pending_resume.clone(),
            }),
        }
    }
}

impl Saved {
    pub fn apply(&mut self, Changes { issued, tabs, panes, arrangement }: Changes) {
        /// `entries` is in order of its ids.
        fn replace<K: Ord, V>(entries: &mut Vec<V>, changes: Vec<(K, Option<V>)>, id_of: fn(&V) -> K) {
            for (id, new) in changes {
                match entries.binary_search_by_key(&id, id_of) {
                    Ok(at) => drop(entries.splice(at..=at, new)),
                    Err(at) => drop(entries.splice(at..at, new)),
                }
            }
        }
        self.issued = issued;
        replace(&mut self.tabs, tabs, |tab| tab.id);
        replace(&mut self.panes, panes, |pane| pane.id);
        if let Some((workspaces, view, live)) = arrangement {
            (self.workspaces, self.view, self.live) = (workspaces, view, Some(live));
        }
    }

    /// The panes that can come back.
    pub fn pane_ids(&self) -> impl Iterator<Item = PaneId> {
        self.panes.iter().filter(|pane| !pane.launch.panel).map(|pane| pane.id)
    }

    /// Checks the session's invariants, because a file can hold anything.
    pub(crate) fn check(&self) -> Result<(), String> {
        fn once_each<T: Ord>(these: impl Iterator<Item = T>, those: impl Iterator<Item = T>) -> bool {
            let (mut these, those): (Vec<T>, Vec<T>) = (these.collect(), those.collect());
            these.sort();
            these.len() == those.len() && these.iter().eq(those.iter().collect::<BTreeSet<_>>())
        }
        let (workspaces, tabs, panes) = (self.workspaces.iter(), self.tabs.iter(), self.panes.iter());
        let listed_tabs = workspaces.clone().flat_map(|it| it.tabs.iter().map(|&tab| (tab, it.id)));
        let sizes = panes.clone().flat_map(|pane| [pane.size].into_iter().chain(pane.pinned));
        let resumes = panes.clone().filter_map(|pane| pane.resume.as_ref());
        // No real session comes near this limit, and the next id must not overflow.
        let is_issued = |id: u32, last: u32| id <= last && last < u32::MAX / 2;
        let rules = [
            (self.panes.len() <= MAX_PANES, "it has too many panes"),
            (
                once_each(workspaces.clone().map(|it| it.id), workspaces.clone().map(|it| it.id))
                    && once_each(tabs.clone().map(|tab| tab.id), tabs.clone().map(|tab| tab.id))
                    && once_each(listed_tabs, tabs.clone().map(|tab| (tab.id, tab.workspace)))
                    && workspaces.clone().all(|it| !it.tabs.is_empty()),
                "its tabs and workspaces do not match",
            ),
            (
                once_each(tabs.clone().flat_map(Tab::panes), panes.clone().map(|pane| pane.id))
                    && tabs.clone().all(|tab| tab.zoomed.is_none_or(|pane| tab.panes().contains(&pane))),
                "its panes and tabs do not match",
            ),
            (
                panes.clone().all(|pane| is_issued(pane.id.0, self.issued.pane))
                    && tabs.clone().all(|tab| is_issued(tab.id.0, self.issued.tab))
                    && workspaces.clone().all(|it| is_issued(it.id.0, self.issued.workspace)),
                "it has an id that was never given out",
            ),
            (sizes.chain(tabs.map(|tab| tab.area)).all(|size| check_size(size).is_ok()), "it has an impossible size"),
            (
                panes.clone().all(|pane| pane.launch.panel || !pane.launch.command.is_empty())
                    && resumes.into_iter().all(|resume| !resume.command.is_empty()),
                "it has an empty command",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, fault)| Err(fault.into()))
    }
}
