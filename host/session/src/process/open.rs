//! Opens panes and restarts them. The session's lock is taken to plan, let go while the programs start, and taken again.
//!
//! Invariant: these functions run on one thread, one after another. If a program cannot start, nothing changes.

use std::cell::RefCell;
use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Facts, Permit};
use lockpane_term::Size;

use super::program::Program;
use crate::confine::Confine;
use crate::model::layout::Layout;
use crate::model::layout_file::PlannedTab;
use crate::model::tab::Shape;
use crate::model::{Arranger, Model};
use crate::outbox::Signal;
use crate::pane::{Body, secrets};
use crate::persist::restore::{continue_resume, make_fresh_start};
use crate::{
    Folder, Launch, Launcher, LayoutFile, Opener, Opening, Pane, PaneId, Placement, Released, Restart, Session,
};
use crate::{Tab, Target, ViewId, WorkspaceId, check_size, tidy_name};

/// A session behind a lock.
pub trait Locked {
    fn with_session<T>(&self, call: impl FnOnce(&mut Session) -> T) -> T;
}

/// A server that is starting has its session to itself.
impl Locked for RefCell<&mut Session> {
    fn with_session<T>(&self, call: impl FnOnce(&mut Session) -> T) -> T {
        call(&mut self.borrow_mut())
    }
}

/// Where some new panes go.
enum Site<'a> {
    Placed(&'a Placement),
    /// They make one of a layout file's tabs. All but the first tab join the workspace of the first.
    Planned {
        tab: &'a PlannedTab,
        workspace: Option<WorkspaceId>,
        name: Option<&'a str>,
    },
}

struct Started {
    launch: Launch,
    program: Program,
    size: Size,
    runs_default_shell: bool,
}

/// Returns the new pane or, for a layout, the one that it focuses. `view` defaults to the one that was used last.
pub fn open(lock: &impl Locked, view: Option<ViewId>, permit: Permit<Opening>) -> Result<PaneId> {
    let Opening { target, from, takes_focus } = permit.into_action();
    let view_in = |model: &Model| view.filter(|&view| model.view(view).is_some()).unwrap_or(model.current_view());
    let focus = |session: &mut Session, pane| {
        if takes_focus && from.is_none_or(|from| session.may_move_focus(from)) {
            let view = view_in(session);
            Arranger(&mut session.model).focus_pane(view, pane)?;
        }
        Ok(pane)
    };
    match target {
        Target::Pane(placement, mut launch) => {
            if launch.cwd.is_none() {
                let folders = lock.with_session(|session| session.folders_for(view_in(session), &placement, &launch));
                launch.cwd = Some(Folder::first_of(folders));
            }
            fill(lock, &view_in, Site::Placed(&placement), vec![*launch], |session, panes| focus(session, panes[0]))
        }
        Target::Layout(file) => {
            let pane = open_layout(lock, &view_in, &file)?;
            // That pane's program may have ended while the later tabs were being started.
            lock.with_session(|session| if session.pane(pane).is_ok() { focus(session, pane) } else { Ok(pane) })
        }
    }
}

fn open_layout(lock: &impl Locked, view_in: &dyn Fn(&Model) -> ViewId, file: &LayoutFile) -> Result<PaneId> {
    // Closing a pane does not take back what its command has done, so all of them are checked first.
    let count = file.launches().count();
    let (launcher, may_look) = lock.with_session(|session| {
        session.model.panes.check_room(count)?;
        Ok::<_, Error>((session.launcher().clone(), Vec::from_iter(file.launches().map(|it| may_look_at(session, it)))))
    })?;
    launcher.keeper.check_room(count)?;
    file.launches().zip(may_look).try_for_each(|(launch, may_look)| launcher.check(launch.clone(), may_look))?;

    let (mut opened, mut focus, mut workspace) = (Vec::new(), 0, None);
    for tab in file.tabs.iter().filter(|tab| tab.layout.is_some()) {
        let site = Site::Planned { tab, workspace, name: file.name.as_deref() };
        let filled = fill(lock, view_in, site, tab.launches.clone(), |session, panes| {
            workspace = session.workspace_of(session.pane(panes[0])?.tab);
            Ok(panes)
        });
        let panes = filled.inspect_err(|_| {
            for &pane in &opened {
                let _ = lock.with_session(|session| Arranger(&mut session.model).close_pane(pane));
            }
        })?;
        focus = tab.focus.map_or(focus, |place| opened.len() + place);
        opened.extend(panes);
    }
    opened.get(focus).copied().ok_or_else(|| Error::invalid("the layout has no panes"))
}

/// Starts the programs for one tab. `then` runs in the same hold of the lock that puts their panes in it.
fn fill<T>(
    lock: &impl Locked,
    view_in: &dyn Fn(&Model) -> ViewId,
    site: Site,
    launches: Vec<Launch>,
    then: impl FnOnce(&mut Session, Vec<PaneId>) -> Result<T>,
) -> Result<T> {
    let (launcher, first, plan, may_look) = lock.with_session(|session| {
        session.model.panes.check_room(launches.len())?;
        let first = session.model.panes.next_id();
        let plan = site.draft(session, view_in(session), first)?;
        session.model.panes.begin_start(launches.len());
        let may_look = Vec::from_iter(launches.iter().map(|launch| may_look_at(session, launch)));
        Ok::<_, Error>((session.launcher().clone(), first, plan, may_look))
    })?;
    let mut started = Vec::new();
    let outcome = launches.into_iter().zip(may_look).zip(first.0..).try_for_each(|((launch, may_look), id)| {
        started.push(start(&launcher, PaneId(id), launch, room_in(&plan, PaneId(id)), may_look)?);
        Ok(())
    });
    lock.with_session(|session| {
        // The layout may have changed meanwhile, so the tab is drafted again.
        let panes = match outcome.and_then(|()| site.draft(session, view_in(session), first)) {
            Ok(tab) => Ok(install(&mut session.model, tab, site.workspace_name(), first, started)),
            Err(error) => {
                started.into_iter().for_each(|started| abandon(session, started.program));
                Err(error)
            }
        };
        session.model.panes.end_start();
        then(session, panes?)
    })
}

impl Site<'_> {
    /// Returns the tab as it would be with the new panes, which are numbered from `first`.
    fn draft(&self, model: &Model, view: ViewId, first: PaneId) -> Result<Tab> {
        match *self {
            Self::Placed(placement) => draft_placed(model, view, placement, first),
            Self::Planned { tab: planned, workspace, .. } => {
                let mut layout = planned.layout.clone().unwrap_or(Layout::Pane(PaneId(0)));
                layout.relabel(&|place| PaneId(first.0 + place.0));
                let mut tab = model.draft_tab(view, layout, true);
                tab.name = planned.name.as_deref().and_then(tidy_name);
                tab.workspace = workspace.unwrap_or(tab.workspace);
                Ok(tab)
            }
        }
    }

    fn workspace_name(&self) -> Option<&str> {
        match *self {
            Self::Placed(Placement::NewWorkspace(name)) => name.as_deref(),
            Self::Placed(_) => None,
            Self::Planned { name, .. } => name,
        }
    }
}

fn draft_placed(model: &Model, view: ViewId, placement: &Placement, id: PaneId) -> Result<Tab> {
    Ok(match *placement {
        Placement::NewTab => model.draft_tab(view, Layout::Pane(id), false),
        Placement::NewWorkspace(_) => model.draft_tab(view, Layout::Pane(id), true),
        Placement::Split { of, side, share } => model.with_split(of, side, id, share)?,
        Placement::Floating { over } => {
            let mut tab = model.tab(model.pane(over)?.tab)?.clone();
            tab.floating.push(id);
            tab
        }
    })
}

fn room_in(tab: &Tab, pane: PaneId) -> Size {
    let alone = tab.zoomed.filter(|_| tab.floating.contains(&pane));
    let placed = tab.arrange(tab.area, alone, &tab.floating).panes;
    placed.iter().find(|placed| placed.pane == pane).map_or(tab.area, |placed| placed.size())
}

/// The server must not look at paths that a confined pane may have chosen.
fn may_look_at(model: &Model, launch: &Launch) -> bool {
    let has_confined_job = |opener| model.panes.all().get(&opener).is_some_and(super::confined_job::has_confined_job);
    let is_confined = |opener| !model.is_open(opener) || model.is_confined(opener) || has_confined_job(opener);
    launch.confine == Confine::No || !matches!(launch.opener, Opener::Pane(opener) if is_confined(opener))
}

fn start(launcher: &Launcher, id: PaneId, mut launch: Launch, room: Size, may_look: bool) -> Result<Started> {
    let size = launch.size.map(check_size).transpose()?.unwrap_or(room);
    let runs_default_shell = launcher.complete(&mut launch)?;
    secrets::note_launch(&launch);
    let program = launcher.start(id, &launch, size, may_look)?;
    Ok(Started { launch, program, size, runs_default_shell })
}

fn install(
    model: &mut Model,
    tab: Tab,
    workspace_name: Option<&str>,
    first: PaneId,
    started: Vec<Started>,
) -> Vec<PaneId> {
    let each = started.into_iter().zip(first.0..).map(|(Started { launch, program, size, runs_default_shell }, id)| {
        let mut pane = Pane::new(PaneId(id), tab.id, launch, model.panes.emulator(None, size), Body::Running(program));
        pane.runs_default_shell = runs_default_shell;
        pane
    });
    let panes = each.collect();
    put_in_tab(model, tab, workspace_name, panes)
}

/// Opens a pane that a plugin draws. No program starts, so this needs only one hold of the lock.
pub(crate) fn open_panel(
    model: &mut Model,
    placement: &Placement,
    shape: Option<Shape>,
    launch: Launch,
) -> Result<PaneId> {
    model.panes.check_room(1)?;
    let id = model.panes.next_id();
    let mut tab = draft_placed(model, model.current_view(), placement, id)?;
    tab.shapes.extend(shape.map(|shape| (id, shape)));
    let pane = Pane::new(id, tab.id, launch, model.panes.emulator(None, room_in(&tab, id)), Body::Panel);
    put_in_tab(model, tab, None, vec![pane]);
    Ok(id)
}

pub(crate) fn put_in_tab(model: &mut Model, tab: Tab, workspace_name: Option<&str>, panes: Vec<Pane>) -> Vec<PaneId> {
    let folder = panes.first().and_then(|pane| pane.launch.cwd.as_deref()?.file_name()?.to_str());
    let (mut arranger, tab_id, ids) = (Arranger(model), tab.id, panes.iter().map(|pane| pane.id).collect());
    arranger.install_tab(tab, workspace_name.or(folder));
    arranger.panes.signals.push(Signal::ChangedOnPurpose);
    for mut pane in panes {
        (pane.name, pane.pinned) = (pane.launch.name.as_deref().and_then(tidy_name), pane.launch.size);
        arranger.panes.open(pane);
    }
    arranger.fit(tab_id);
    arranger.rearranged();
    ids
}

fn abandon(session: &mut Session, mut program: Program) {
    session.model.panes.outbox.released.push(Released { pid: program.pid, kit: program.kit.take() });
}

pub fn restart(lock: &impl Locked, permit: Permit<Restart>) -> Result<()> {
    match permit.into_action() {
        Restart::Command(pane) => run_again(lock, pane),
        Restart::Waiting(pane) | Restart::Agent(pane) => {
            let is_waiting = lock.with_session(|session| session.pane(pane).map(Pane::is_waiting))?;
            if is_waiting { run_again(lock, pane) } else { Ok(()) }
        }
    }
}

/// Runs a pane's command again, below what it printed last time. One that is still running is hung up on.
pub(crate) fn run_again(lock: &impl Locked, id: PaneId) -> Result<()> {
    let (launcher, launch, size, may_look): (Arc<Launcher>, _, _, _) = lock.with_session(|session| {
        let pane = session.pane(id)?;
        if pane.launch.panel {
            return Err(Error::invalid(format!("pane {id} belongs to a plugin, and has no command to run again")));
        }
        let plan =
            (session.launcher().clone(), pane.launch.clone(), pane.terminal.size(), may_look_at(session, &pane.launch));
        session.model.panes.begin_start(0);
        Ok(plan)
    })?;
    launcher.check_keeper()?;
    let started = launcher.start(id, &launch, size, may_look);
    lock.with_session(|session| {
        let replaced = started.and_then(|program| replace_program(session, id, program));
        session.model.panes.end_start();
        replaced
    })
}

fn replace_program(session: &mut Session, id: PaneId, program: Program) -> Result<()> {
    let Ok(pane) = session.pane(id) else {
        abandon(session, program);
        return Err(id.not_found());
    };
    // The pane may have been resized while the program started.
    program.resize(pane.terminal.size(), session.appearance().cell_pixels);
    let panes = &mut session.model.panes;
    make_fresh_start(panes, id);
    panes.replace_body(id, Body::Running(program))?;
    let pane = panes.edit(id)?;
    pane.set_line(Default::default());
    pane.status.resume = None;
    pane.job.forget_group();
    pane.forget_typed_resume();
    panes.refresh_occupant(id);
    continue_resume(panes, id);
    Ok(())
}
