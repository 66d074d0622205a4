//! Takes over a running session from the server before: its programs from the keeper, its screens from the journals.
//!
//! Invariant: no program is ended, and none is written to, whatever can or cannot be read. One that no pane claims
//! gets a tab of its own.

use std::io::ErrorKind;
use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_system::os;

use super::saved::{FORMAT, LivePane, SavedBody, SavedPane, finish_install, install, revive_pane};
use crate::confine::Kit;
use crate::keeper::RecoveryMode;
use crate::model::layout::Layout;
use crate::pane::job::JobWatch;
use crate::pane::journal::Replayed;
use crate::pane::{Body, HUNG_UP, secrets};
use crate::process::open::put_in_tab;
use crate::process::program::Program;
use crate::{Launch, Pane, PaneId, Reports, Saved, Session, ViewId};

/// If this fails, the session is as the last server left it, for another to try.
pub fn take_over(session: &mut Session, mut saved: Saved) -> Result<()> {
    if saved.version > FORMAT {
        return Err(Error::failed("the session is in a newer lockpane's format"));
    }
    saved.check().map_err(|fault| Error::failed(format!("the session's state is damaged: {fault}")))?;
    let live = saved.live.take().ok_or_else(|| Error::failed("the session's state has no programs"))?;
    session.model.panes.appearance = live.appearance;
    Arc::make_mut(&mut session.launcher).refresh_environment(&live.login);
    session.model.departed_views = live.views.into();

    let (mut panes, mut kits) = (Vec::new(), Vec::new());
    for mut pane in std::mem::take(&mut saved.panes) {
        let live = pane.live.take().ok_or_else(|| Error::failed("the session's state lacks a pane's program"))?;
        if let SavedBody::Running { kit: Some(folder), .. } = &live.body {
            kits.push((pane.id, folder.clone()));
        }
        panes.push(take_over_pane(session, &pane, live)?);
    }
    install(&mut session.model, saved, panes);
    // This comes last, because dropping a kit removes its folder.
    for (id, folder) in kits {
        if let Some(program) = session.model.panes.edit(id)?.program_mut() {
            program.kit = Kit::open(folder).inspect_err(|error| tracing::error!("pane {id}'s socket: {error}")).ok();
        }
    }
    let panes = &mut session.model.panes;
    for id in panes.all().keys().copied().collect::<Vec<_>>() {
        Reports(panes).pick(id);
        panes.refresh_occupant(id);
        panes.resolve_reported_folder(id);
        panes.schedule(id);
    }
    finish_install(&mut session.model);
    Ok(())
}

fn take_over_pane(session: &Session, saved: &SavedPane, live: LivePane) -> Result<Pane> {
    let journal = live.slot.map(|slot| session.launcher.keeper.memory.journal(slot));
    let records = match session.launcher.keeper.handshake.caution {
        RecoveryMode::None => Some(usize::MAX),
        RecoveryMode::SkipRecentOutput => Some(0),
        RecoveryMode::SkipScreens => None,
    };
    let replayed = match journal.as_ref().zip(records).map(|(journal, records)| Replayed::of(journal, records)) {
        Some(Err(error)) if error.kind() == ErrorKind::Unsupported => {
            return Err(Error::failed(format!("cannot read pane {}: {error}", saved.id)));
        }
        read => read.and_then(|read| read.inspect_err(|error| tracing::error!("pane {}: {error}", saved.id)).ok()),
    };
    let is_exact = replayed.is_some() && session.launcher.keeper.handshake.caution == RecoveryMode::None;
    let (terminal, rest) = replayed.map(|it| (it.terminal, (it.recent_osc, it.line))).unzip();
    let body = match live.body {
        SavedBody::Running { pid, backlog, .. } => match inherit_program(session, pid)? {
            Some(mut program) => {
                program.queue(backlog);
                program.own_lines.has_had_others = !live.is_unshared;
                Body::Running(program)
            }
            // The last server was closing this pane.
            None => Body::Exited(HUNG_UP),
        },
        SavedBody::Exited(code) => Body::Exited(code),
        SavedBody::Waiting => Body::Waiting,
        SavedBody::Panel => Body::Panel,
    };
    let mut pane = revive_pane(&session.model.panes, saved, terminal, body);
    (pane.recent_osc, pane.line) = rest.unwrap_or_default();
    pane.line.uncertain |= !is_exact;
    (pane.rang, pane.pending_resume, pane.recorder.journal) = (live.rang, live.pending_resume, journal);
    pane.status = live.status.inherited();
    pane.job = JobWatch::inherited(live.job, pane.pid());
    // The last server may have died between resizing the emulator and the terminal.
    pane.program().inspect(|program| program.resize(pane.terminal.size(), session.appearance().cell_pixels));
    pane.watch_open_update();
    Ok(pane)
}

fn inherit_program(session: &Session, pid: u32) -> Result<Option<Program>> {
    let program = session.launcher.keeper.terminal(pid)?.map(|terminal| Program::new(pid, terminal)).transpose();
    let mut program =
        program.map_err(|error| Error::failed(format!("cannot use the terminal of process {pid}: {error}")))?;
    if let Some(program) = &mut program {
        (program.entered.has_unseen, program.own_lines.has_had_others) = (true, true);
    }
    Ok(program)
}

/// Gives a tab to each of the keeper's programs that is in no pane, because the last server died as it was opening one.
pub fn adopt_strays(session: &mut Session) -> Result<()> {
    let is_stray = |pid: &u32| !session.panes().any(|pane| pane.pid() == Some(*pid));
    for pid in session.launcher.keeper.handshake.programs.iter().copied().filter(is_stray).collect::<Vec<_>>() {
        let Some(program) = inherit_program(session, pid)? else { continue };
        let id = session.model.panes.next_id();
        let tab = session.draft_tab(ViewId::DETACHED, Layout::Pane(id), false);
        // How it was confined is not known, so running the pane again must not repeat its command.
        let cwd = os::working_folder(pid).filter(|folder| folder.to_str().is_some());
        let launch = Launch { command: session.launcher.default_shell(), cwd, ..Launch::default() };
        program.resize(tab.area, session.appearance().cell_pixels);
        let mut pane =
            Pane::new(id, tab.id, launch, session.model.panes.emulator(None, tab.area), Body::Running(program));
        pane.line.uncertain = true;
        put_in_tab(&mut session.model, tab, None, vec![pane]);
    }
    Ok(())
}

/// The keeper has been told that this server has the session, so the journals can be written in this version's form.
pub fn declare_ready(session: &mut Session) {
    session.panes().for_each(secrets::note_all);
    if session.launcher.keeper.handshake.has_served {
        let panes: Vec<PaneId> = session.panes().map(|pane| pane.id).collect();
        for id in panes {
            session.model.panes.live(id).into_iter().for_each(|pane| pane.recorder.renew());
            session.model.panes.schedule(id);
        }
    }
}
