//! `pane-control`: opening, arranging and closing panes, tabs and workspaces.

use std::path::{Path, PathBuf};

use wasmtime::component::Resource;

use super::handles::{done, parsed};
use super::types::{DoneTicket, PaneTicket, same_names};
use super::wit::pane_control as wit;
use super::{Host, Result};
use crate::files;
use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_gate::{Capability, Need};
use lockpane_services::Caller;
use lockpane_session::confine::{StateFolder, Wishes, is_missing_file};
use lockpane_session::{
    Change, Destination, Launch, LayoutFile, PaneId, Placement, Preset, Resize, TabId, WorkspaceId,
};
use lockpane_term::Size;

type ForCaller = Option<Resource<Caller>>;
type Done = Result<Resource<DoneTicket>>;

impl Host {
    /// This comes before anything is looked up, so that a plugin with no grant does not learn what exists.
    fn refuse_if_barred(&self, action: &str, need: Need) -> Result {
        Ok(self.core(|core, plugin| core.checks().refuse_if_barred(plugin, action, &need))?)
    }

    fn change(&mut self, for_caller: ForCaller, change: Change) -> Done {
        self.refuse_if_barred(change.describe().0, Need::Any(Capability::PaneControl))?;
        self.request(for_caller, done, |shared, actor| Ok(shared.with(|core| core.control().change(actor, change))?))
    }

    fn open_with(
        &mut self,
        place: wit::Placement,
        launch: wit::Launch,
        allowances: Option<wit::Allowances>,
        for_caller: ForCaller,
    ) -> Result<Resource<PaneTicket>> {
        let wit::Launch { command, cwd, env, name, focus, keep, size, confine, writable } = launch;
        let (cwd, env, size) = (cwd.map(Into::into), env.into_iter().collect(), size.map(Into::into));
        let mut launch = Launch { command, cwd, env, name, size, keep, ..Launch::default() };
        launch.confine.ask(confine, wishes_of(writable, allowances))?;
        let place = place.try_into()?;
        self.request(for_caller, parsed, |shared, actor| Ok(shared.open(actor, place, launch, focus)?))
    }

    /// A mistake in a file is quoted, so a plugin names a file by its path only if it may read that file.
    fn read_layout(&self, layout: wit::Layout, cwd: &Path) -> Result<LayoutFile> {
        let (text, file) = match layout {
            wit::Layout::Text(text) => (text, PathBuf::from("the layout")),
            wit::Layout::Named(path) if path.contains('/') => {
                let path = self.readable_path(&path)?;
                (files::read_text(&path)?, path.whole())
            }
            wit::Layout::Named(name) => return Ok(LayoutFile::load_named(&name, cwd, &self.worker.paths)?),
        };
        Ok(LayoutFile::parse(&text, &file, cwd).map_err(Error::from)?)
    }
}

pub(super) fn wishes_of(writable: Vec<String>, allowances: Option<wit::Allowances>) -> Wishes {
    // A plugin has no way to check which of these files exist.
    let writable = writable.into_iter().map(PathBuf::from).filter(|path| !is_missing_file(path)).collect();
    let Some(allowances) = allowances else { return Wishes { writable, ..Wishes::default() } };
    let wit::Allowances {
        readable,
        allow,
        usual_hosts,
        publish,
        variables,
        state,
        settings,
        other_settings,
        is_unattended,
    } = allowances;
    let folder = |super::wit::types::StateFolder { path, is_kept, settings, copied, sign_in, shared }| StateFolder {
        path,
        is_kept,
        settings,
        copied,
        sign_in,
        shared,
    };
    let (readable, state) =
        (readable.into_iter().map(PathBuf::from).collect(), state.into_iter().map(folder).collect());
    Wishes {
        writable,
        readable,
        allow,
        usual_hosts,
        publish,
        variables,
        state,
        settings,
        other_settings,
        is_unattended,
    }
}

impl wit::Host for Host {
    fn open(
        &mut self,
        place: wit::Placement,
        launch: wit::Launch,
        for_caller: ForCaller,
    ) -> Result<Resource<PaneTicket>> {
        self.open_with(place, launch, None, for_caller)
    }

    fn open_confined(
        &mut self,
        place: wit::Placement,
        launch: wit::Launch,
        allowances: wit::Allowances,
        for_caller: ForCaller,
    ) -> Result<Resource<PaneTicket>> {
        self.open_with(place, wit::Launch { confine: true, ..launch }, Some(allowances), for_caller)
    }

    fn open_layout(
        &mut self,
        layout: wit::Layout,
        cwd: String,
        focus: bool,
        for_caller: ForCaller,
    ) -> Result<Resource<PaneTicket>> {
        self.refuse_if_barred("open-layout", Need::Any(Capability::PaneControl))?;
        if !Path::new(&cwd).is_absolute() {
            return Err(Error::invalid(format!("`cwd` must be a full path, not `{}`", label(&cwd, 300))).into());
        }
        let file = self.read_layout(layout, Path::new(&cwd))?;
        self.request(for_caller, parsed, |shared, actor| Ok(shared.open_layout(actor, file, focus)?))
    }

    fn focus(&mut self, pane: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::Focus(PaneId(pane)))
    }

    fn rename(&mut self, pane: u32, name: String, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::Rename(PaneId(pane), name))
    }

    fn resize(&mut self, pane: u32, how: wit::Resizing, for_caller: ForCaller) -> Done {
        let resize = match how {
            wit::Resizing::Toward((side, cells)) => Resize::Toward(side.into(), cells),
            wit::Resizing::To((cols, rows)) => Resize::To { cols, rows },
            wit::Resizing::Pin(size) => Resize::Pin(size.into()),
            wit::Resizing::Unpin => Resize::Unpin,
            wit::Resizing::ToggleZoom => return self.change(for_caller, Change::ToggleZoom(PaneId(pane))),
        };
        self.change(for_caller, Change::Resize(PaneId(pane), resize))
    }

    fn swap(&mut self, pane: u32, other: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::Swap(PaneId(pane), PaneId(other)))
    }

    fn move_pane(&mut self, pane: u32, to: wit::Destination, for_caller: ForCaller) -> Done {
        let to = match to {
            wit::Destination::NewTab => Destination::NewTab,
            wit::Destination::NewWorkspace => Destination::NewWorkspace,
            wit::Destination::Beside((other, side)) => Destination::Beside(PaneId(other), side.map(Into::into)),
        };
        self.change(for_caller, Change::Move(PaneId(pane), to))
    }

    fn respawn(&mut self, pane: u32, for_caller: ForCaller) -> Done {
        self.refuse_if_barred("respawn-pane", Need::Pane(Capability::PaneControl, PaneId(pane)))?;
        self.request(for_caller, done, |shared, actor| {
            Ok(shared.with(|core| core.control().restart(actor, PaneId(pane)))?)
        })
    }

    fn clear_history(&mut self, pane: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::ClearHistory(PaneId(pane)))
    }

    fn close(&mut self, pane: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::Close(PaneId(pane)))
    }

    fn focus_tab(&mut self, tab: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::FocusTab(TabId(tab)))
    }

    fn rename_tab(&mut self, tab: u32, name: String, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::RenameTab(TabId(tab), name))
    }

    fn move_tab(&mut self, tab: u32, workspace: u32, position: Option<u32>, for_caller: ForCaller) -> Done {
        let position = position.map_or(usize::MAX, |position| position as usize);
        self.change(for_caller, Change::MoveTab(TabId(tab), WorkspaceId(workspace), position))
    }

    fn select_layout(&mut self, tab: u32, preset: wit::Preset, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::ApplyPreset(TabId(tab), preset.into()))
    }

    fn close_tab(&mut self, tab: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::CloseTab(TabId(tab)))
    }

    fn focus_workspace(&mut self, workspace: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::FocusWorkspace(WorkspaceId(workspace)))
    }

    fn rename_workspace(&mut self, workspace: u32, name: String, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::RenameWorkspace(WorkspaceId(workspace), name))
    }

    fn close_workspace(&mut self, workspace: u32, for_caller: ForCaller) -> Done {
        self.change(for_caller, Change::CloseWorkspace(WorkspaceId(workspace)))
    }
}

same_names!(wit::Preset => Preset: EvenHorizontal, EvenVertical, MainHorizontal, MainVertical, Tiled);

impl From<wit::Size> for Size {
    fn from(wit::Size { cols, rows }: wit::Size) -> Self {
        Self { cols, rows }
    }
}

impl TryFrom<wit::Placement> for Placement {
    type Error = Error;

    fn try_from(placement: wit::Placement) -> std::result::Result<Self, Error> {
        Ok(match placement {
            wit::Placement::NewTab => Self::NewTab,
            wit::Placement::NewWorkspace(name) => Self::NewWorkspace(Some(name)),
            wit::Placement::Beside(wit::Split { of, side, percent: percent @ 1..=99 }) => {
                Self::Split { of: PaneId(of), side: side.map(Into::into), share: f64::from(percent) / 100.0 }
            }
            wit::Placement::Beside(_) => return Err(Error::invalid("a split's `percent` is from 1 to 99")),
            wit::Placement::FloatingOver(pane) => Self::Floating { over: PaneId(pane) },
        })
    }
}
