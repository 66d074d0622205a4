//! `workspace`: panes and tabs, without their contents.

use wasmtime::component::Resource;

use super::wit::{types, workspace as wit};
use super::{Host, Result};
use lockpane_services::{Actor, Caller, Geometry, PaneInfo, TabInfo, WorkspaceInfo};
use lockpane_session::{Job, PaneId, Process};

impl wit::Host for Host {
    fn list_panes(&mut self, for_caller: Option<Resource<Caller>>) -> Result<Vec<wit::PaneInfo>> {
        Ok(self
            .acting(for_caller, |core, actor| core.listing().list_panes(actor))?
            .masked()
            .into_iter()
            .map(Into::into)
            .collect())
    }

    fn get_pane(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<wit::PaneInfo> {
        Ok(self.acting(for_caller, |core, actor| core.listing().pane_info(actor, PaneId(pane)))?.masked().into())
    }

    fn list_tabs(&mut self, for_caller: Option<Resource<Caller>>) -> Result<Vec<wit::TabInfo>> {
        Ok(self
            .acting(for_caller, |core, actor| core.listing().list_tabs(actor))?
            .into_iter()
            .map(Into::into)
            .collect())
    }

    fn working_folder(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<String> {
        let folder = self.acting(for_caller, |core, actor| core.listing().working_folder(actor, PaneId(pane)))?;
        Ok(folder.resolve().to_string_lossy().into_owned())
    }

    fn is_unattended(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<bool> {
        Ok(self.acting(for_caller, |core, actor| core.listing().pane_info(actor, PaneId(pane)))?.masked().unattended)
    }

    fn foreground(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<wit::Job> {
        let Job { occupant, processes } =
            self.acting(for_caller, |core, actor| core.listing().foreground(actor, PaneId(pane)))?.masked();
        Ok(wit::Job { occupant, processes: processes.into_iter().map(Into::into).collect() })
    }

    fn ancestors(&mut self, of: Resource<Caller>) -> Result<Vec<wit::Ancestor>> {
        let Actor { caller, for_caller } = self.actor(Some(of))?;
        let ancestors = self.shared().ancestors(&caller, for_caller.as_ref().unwrap_or(&caller))?;
        Ok(ancestors
            .into_iter()
            .map(|(it, is_foreground)| wit::Ancestor { process: it.into(), is_foreground })
            .collect())
    }

    fn list_workspaces(&mut self, for_caller: Option<Resource<Caller>>) -> Result<Vec<wit::WorkspaceInfo>> {
        let listed = self.acting(for_caller, |core, actor| core.listing().list_workspaces(actor))?;
        Ok(listed.into_iter().map(Into::into).collect())
    }

    fn list_layouts(&mut self, for_caller: Option<Resource<Caller>>) -> Result<Vec<String>> {
        self.shared().list_layouts(&self.actor(for_caller)?)
    }

    fn get_geometry(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<Option<wit::Geometry>> {
        let place = self.acting(for_caller, |core, actor| core.listing().geometry(actor, PaneId(pane)))?;
        Ok(place.map(|Geometry { col, row, cols, rows }| wit::Geometry { col, row, cols, rows }))
    }

    fn neighbor(
        &mut self,
        pane: u32,
        toward: types::Direction,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Option<u32>> {
        let found = self.acting(for_caller, |core, actor| core.listing().neighbour(actor, PaneId(pane), toward.into()));
        Ok(found?.map(|pane| pane.0))
    }
}

impl From<Process> for wit::Process {
    fn from(Process { pid, argv, executable, .. }: Process) -> Self {
        Self { pid, argv, executable }
    }
}

impl From<WorkspaceInfo> for wit::WorkspaceInfo {
    fn from(WorkspaceInfo { id, name, active, tabs }: WorkspaceInfo) -> Self {
        Self { id: id.0, name, active, tabs: tabs.iter().map(|tab| tab.0).collect() }
    }
}

impl From<PaneInfo> for wit::PaneInfo {
    fn from(pane: PaneInfo) -> Self {
        Self {
            id: pane.id.0,
            tab: pane.tab.0,
            workspace: pane.workspace.0,
            name: pane.name,
            title: pane.title,
            cwd: pane.cwd,
            command: pane.argv,
            cols: pane.cols,
            rows: pane.rows,
            occupant: pane.occupant,
            alive: pane.alive,
            exit_code: pane.exit_code,
            focused: pane.focused,
            floating: pane.floating,
            confined: pane.confined,
            shell: pane.shell,
            agent: pane.agent,
            state: pane.state.map(Into::into),
        }
    }
}

impl From<TabInfo> for wit::TabInfo {
    fn from(tab: TabInfo) -> Self {
        let panes = tab.panes.iter().map(|pane| pane.0).collect();
        let TabInfo { id, name, workspace, workspace_name, active, zoomed, .. } = tab;
        Self { id: id.0, name, workspace: workspace.0, workspace_name, active, zoomed, panes }
    }
}
