//! The session's side of confinement: working out a launch's bounds, and handing over each pane's own socket.

use std::path::PathBuf;

use super::{Launch, Opener, Pane, PaneId, Session};
use crate::confine::{Bounds, Confine, PaneSocket, Setting};
use lockpane_base::error::Result;

impl Pane {
    pub fn bounds(&self) -> Option<&Bounds> {
        self.launch.confine.bounds()
    }
}

impl Session {
    /// Turns a request for confinement into bounds. The launch's folder must have been filled in.
    pub fn settle_bounds(&self, launch: &mut Launch) -> Result<()> {
        let Confine::Asked(writable) = &launch.confine else { return Ok(()) };
        let path = launch.env.get("PATH").or(self.environment.get("PATH"));
        let program = launch.command.first().cloned().or_else(|| self.default_shell().into_iter().next());
        let programs = path.into_iter().flat_map(|path| path.split(':')).chain(program.as_deref());
        let programs = programs.map(PathBuf::from).filter(|path| path.is_absolute()).collect();
        let cwd = launch.cwd.clone().unwrap_or_else(|| "/".into());
        launch.confine = Confine::Within(Bounds::around(&cwd, writable, programs, &self.setting())?);
        Ok(())
    }

    /// A confined program's socket, the first time that it is asked for.
    pub fn take_pane_socket(&mut self, id: PaneId) -> Option<PaneSocket> {
        self.panes.get_mut(&id)?.program_mut()?.kit.as_mut()?.take_socket()
    }

    /// Whether a confined pane may have chosen the launch's paths, so that the server must not look at them.
    pub(super) fn comes_from_confinement(&self, launch: &Launch) -> bool {
        let is_confined = |opener| self.panes.get(&opener).is_none_or(|pane| pane.bounds().is_some());
        launch.confine != Confine::No && matches!(launch.opener, Opener::Pane(opener) if is_confined(opener))
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        Setting { paths: &self.paths, environment: &self.environment, command: &self.config.gate.confine_command }
    }
}
