//! A session's shape as plain data: what goes to the disk for a reboot and, with its live part, to the next server.
//!
//! Later versions must read this. Give a new field a default, and raise [`FORMAT`] only if older ones would misread it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::comeback::Comeback;
use super::job::SavedJob;
use super::open::MAX_PANES;
use super::pane::Body;
use super::view::SavedView;
use super::{Issued, Launch, Pane, PaneId, REFRESHED_ON_ATTACH, Resume, Session, Status, Tab, ViewId, Workspace};
use super::{check_size, tidy_name};
use crate::keeper::Journal;
use lockpane_term::{Appearance, Size, Terminal};

pub const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    pub(super) version: u32,
    pub(super) issued: Issued,
    pub(super) workspaces: Vec<Workspace>,
    pub(super) tabs: Vec<Tab>,
    pub(super) panes: Vec<SavedPane>,
    /// Where the person last was.
    pub(super) view: SavedView,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) live: Option<Live>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedPane {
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

/// What means something only while the keeper and its programs run.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Live {
    pub views: Vec<(ViewId, SavedView)>,
    pub login: BTreeMap<String, String>,
    pub appearance: Appearance,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LivePane {
    pub slot: Option<u32>,
    pub body: SavedBody,
    pub job: SavedJob,
    pub status: Status,
    pub rang: bool,
    pub comeback: Option<Comeback>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SavedBody {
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

impl Session {
    pub fn saved(&self, reader: Reader) -> Saved {
        let is_live = reader != Reader::AfterReboot;
        let login = REFRESHED_ON_ATTACH.iter().filter_map(|&name| self.environment.get_key_value(name));
        Saved {
            version: FORMAT,
            issued: if is_live { self.issued } else { Issued { view: 0, occupant: 0, activity: 0, ..self.issued } },
            workspaces: self.workspaces.clone(),
            tabs: self.tabs.values().cloned().collect(),
            panes: self.panes.values().map(|pane| pane.saved(reader)).collect(),
            view: SavedView { activity: 0, has_outer_focus: true, ..self.views[&self.current_view()].saved() },
            live: is_live.then(|| Live {
                views: self.views_to_return_to(),
                login: login.map(|(name, value)| (name.clone(), value.clone())).collect(),
                appearance: self.appearance,
            }),
        }
    }

    /// Puts a checked session's tabs and panes in place. It starts nothing; [`Self::finish_install`] follows.
    pub(super) fn install(&mut self, saved: Saved, panes: Vec<Pane>) {
        self.issued = saved.issued;
        self.workspaces = saved.workspaces;
        self.tabs = saved.tabs.into_iter().map(|tab| (tab.id, tab)).collect();
        self.panes = panes.into_iter().map(|pane| (pane.id, pane)).collect();
        for tab in self.tabs.values() {
            for pane in tab.panes() {
                self.panes.entry(pane).and_modify(|pane| pane.tab = tab.id);
            }
        }
        let view = self.revive_view(&saved.view);
        self.views.insert(ViewId::DETACHED, view);
    }

    /// A plugin's panes went with its instance.
    pub(super) fn finish_install(&mut self) {
        for panel in self.panes.values().filter(|pane| pane.launch.panel).map(|pane| pane.id).collect::<Vec<_>>() {
            let _ = self.close_pane(panel);
            self.drop_panel_input(panel);
        }
        self.rearranged();
    }

    /// With no tab yet.
    pub(super) fn revive_pane(&self, saved: &SavedPane, terminal: Option<Terminal>, body: Body) -> Pane {
        let terminal = self.fit_out(terminal, saved.size);
        Pane {
            name: saved.name.as_deref().and_then(tidy_name),
            pinned: saved.pinned,
            runs_default_shell: saved.runs_default_shell,
            folder: saved.folder.clone(),
            ..Pane::new(saved.id, super::TabId(0), saved.launch.clone(), terminal, body)
        }
    }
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
        let resume = self.status.resume().or(self.comeback.as_ref().map(|comeback| &comeback.resume));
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
                status: self.status.clone(),
                rang: self.rang,
                comeback: self.comeback.clone(),
            }),
        }
    }
}

impl Saved {
    /// The panes that can come back.
    pub fn pane_ids(&self) -> impl Iterator<Item = PaneId> {
        self.panes.iter().filter(|pane| !pane.launch.panel).map(|pane| pane.id)
    }

    /// Whether it meets the session's invariants. A file can say anything.
    pub(super) fn check(&self) -> Result<(), String> {
        fn once_each<T: Ord>(these: impl Iterator<Item = T>, those: impl Iterator<Item = T>) -> bool {
            let (mut these, those): (Vec<T>, Vec<T>) = (these.collect(), those.collect());
            these.sort();
            these.len() == those.len() && these.iter().eq(those.iter().collect::<BTreeSet<_>>())
        }
        let (workspaces, tabs, panes) = (self.workspaces.iter(), self.tabs.iter(), self.panes.iter());
        let listed_tabs = workspaces.clone().flat_map(|it| it.tabs.iter().map(|&tab| (tab, it.id)));
        let sizes = panes.clone().flat_map(|pane| [pane.size].into_iter().chain(pane.pinned));
        let resumes = panes.clone().filter_map(|pane| pane.resume.as_ref());
        // No real session comes near it, and the next id must not overflow.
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
