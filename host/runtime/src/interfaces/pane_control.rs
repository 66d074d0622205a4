//! `pane-control`: opening, focusing and closing panes.

use std::path::PathBuf;

use wasmtime::component::Resource;

use super::wit::pane_control as wit;
use super::{Host, Result};
use lockpane_services::Caller;
use lockpane_session::confine::is_missing_file;
use lockpane_session::{Change, Direction, Launch, PaneId, Placement};

impl Host {
    fn launch(
        &mut self,
        place: wit::Placement,
        launch: wit::Launch,
        keep: bool,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<u64> {
        let wit::Launch { command, cwd, env, name, focus, confine, writable } = launch;
        let mut launch = Launch {
            command,
            cwd: cwd.map(Into::into),
            env: env.into_iter().collect(),
            name,
            keep,
            ..Launch::default()
        };
        // A plugin has no way to check which of these files exist.
        let writable = writable.into_iter().map(PathBuf::from).filter(|path| !is_missing_file(path));
        launch.confine.ask(confine, writable.collect())?;
        self.ticket(for_caller, |shared, actor| shared.open(actor, place.into(), launch, focus))
    }
}

impl wit::Host for Host {
    fn open(
        &mut self,
        place: wit::Placement,
        launch: wit::Launch,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<u64> {
        self.launch(place, launch, false, for_caller)
    }

    fn open_kept(
        &mut self,
        place: wit::Placement,
        launch: wit::Launch,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<u64> {
        self.launch(place, launch, true, for_caller)
    }

    fn focus(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        self.ticket(for_caller, |shared, actor| {
            shared.with(|core| core.control().change(actor, Change::Focus(PaneId(pane))))
        })
    }

    fn rename(&mut self, pane: u32, name: String, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        self.ticket(for_caller, |shared, actor| {
            shared.with(|core| core.control().change(actor, Change::Rename(PaneId(pane), name)))
        })
    }

    fn close(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        self.ticket(for_caller, |shared, actor| {
            shared.with(|core| core.control().change(actor, Change::Close(PaneId(pane))))
        })
    }
}

impl From<wit::Placement> for Placement {
    fn from(placement: wit::Placement) -> Self {
        match placement {
            wit::Placement::NewTab => Self::NewTab,
            wit::Placement::NewWorkspace(name) => Self::NewWorkspace(Some(name)),
            wit::Placement::RightOf(pane) => Self::split(PaneId(pane), Direction::Right),
            wit::Placement::Below(pane) => Self::split(PaneId(pane), Direction::Down),
            wit::Placement::FloatingOver(pane) => Self::Floating { over: PaneId(pane) },
        }
    }
}
