//! `workspace`: panes and tabs, without their contents.

use wasmtime::component::Resource;

use super::wit::workspace as wit;
use super::{Host, Result};
use lockpane_services::{Caller, PaneInfo, TabInfo};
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

    fn foreground(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<wit::Job> {
        let Job { occupant, processes } =
            self.acting(for_caller, |core, actor| core.listing().foreground(actor, PaneId(pane)))?.masked();
        let process = |Process { pid, argv, executable, .. }| wit::Process { pid, argv, executable };
        Ok(wit::Job { occupant, processes: processes.into_iter().map(process).collect() })
    }

    fn is_confined(&mut self, pane: u32, for_caller: Option<Resource<Caller>>) -> Result<bool> {
        Ok(self
            .acting(for_caller, |core, actor| core.listing().pane_info(actor, PaneId(pane)))?
            .without_command()
            .confined)
    }
}

impl From<PaneInfo> for wit::PaneInfo {
    fn from(pane: PaneInfo) -> Self {
        Self {
            id: pane.id.0,
            tab: pane.tab.0,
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
            shell: pane.shell,
            agent: pane.agent,
            state: pane.state.map(|state| state.to_string()),
        }
    }
}

impl From<TabInfo> for wit::TabInfo {
    fn from(tab: TabInfo) -> Self {
        let panes = tab.panes.iter().map(|pane| pane.0).collect();
        Self { id: tab.id.0, name: tab.name, workspace: tab.workspace_name, panes }
    }
}
