//! Lists project folders, layouts and open workspaces, and opens the chosen one or goes back to it.

mod choice;
mod picker;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use lockpane_sdk::pane_control::{self, Launch, Layout, Placement};
use lockpane_sdk::ui::{self, Action};
use lockpane_sdk::{AsyncPlugin, AsyncUiHandler, Caller, Error, PaneId, Result, WorkspaceId, config, files, workspace};
use serde::Deserialize;

use self::choice::{Choice, Source};
use self::picker::{Picker, Verdict};

/// More could not be matched within one call's time.
const MAX_FOLDERS: usize = 10_000;

const NO_ROOTS: &str = "To list folders, set roots = [\"~/src\"] under [plugins.projects] in config.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Each folder in one of these is a project.
    roots: Vec<String>,
    layout: Option<String>,
}

#[derive(Default)]
struct Projects {
    picker: RefCell<Option<Picker>>,
    /// The pane in which the list was opened. A layout's folders are relative to this one's.
    origin: Cell<Option<PaneId>>,
    /// While a choice is being opened, a second Enter must not open it again.
    is_opening: Cell<bool>,
    opened: RefCell<HashMap<Source, WorkspaceId>>,
}

impl Projects {
    fn close(&self) -> Result {
        self.picker.take().map_or(Ok(()), |picker| ui::close_pane(picker.pane()))
    }

    /// A root that cannot be read is reported, and the others are still listed.
    fn fill(&self, picker: &mut Picker) -> Result {
        let (settings, mut folders) = (config::get::<Settings>(), Vec::new());
        picker.trouble = settings.as_ref().err().map(ToString::to_string);
        let Settings { roots, layout } = settings.unwrap_or_default();
        if roots.is_empty() {
            picker.trouble.get_or_insert(NO_ROOTS.into());
        }
        for root in &roots {
            let entries = files::list(root).inspect_err(|error| picker.trouble = Some(error.to_string()));
            let visible = entries.into_iter().flatten().filter(|it| it.is_folder && !it.name.starts_with('.'));
            folders.extend(visible.map(|entry| format!("{}/{}", root.trim_end_matches('/'), entry.name)));
        }
        folders.sort();
        folders.dedup();
        if folders.len() > MAX_FOLDERS {
            folders.truncate(MAX_FOLDERS);
            picker.trouble = Some(format!("Only the first {MAX_FOLDERS} folders are listed; choose narrower roots"));
        }
        let layouts = workspace::list_layouts()?;
        picker.layout = layout;
        picker.fill(choice::list(&folders, &layouts, &workspace::list_workspaces()?, &self.opened.borrow()), layouts);
        Ok(())
    }

    async fn open(&self, Choice { name, source, open_as }: Choice, layout: Option<String>) -> Result {
        let source = match (open_as, source) {
            (Some(id), _) => return pane_control::focus_workspace(id).await,
            (None, source) => source.ok_or_else(|| Error::failed("that workspace has closed"))?,
        };
        let pane = match (&source, layout) {
            (Source::Folder(path), None) => {
                let launch = Launch { cwd: Some(files::full_path(path)?), focus: true, ..Launch::default() };
                pane_control::open(&Placement::NewWorkspace(name.clone()), &launch).await?
            }
            (Source::Folder(path), Some(layout)) => {
                pane_control::open_layout(&Layout::Named(layout), &files::full_path(path)?, true).await?
            }
            (Source::Layout(layout), _) => {
                let origin =
                    self.origin.get().ok_or_else(|| Error::failed("there is no pane to take a folder from"))?;
                pane_control::open_layout(&Layout::Named(layout.clone()), &workspace::working_folder(origin)?, true)
                    .await?
            }
        };
        // The pane has gone already if its command was a short one.
        let Ok(id) = workspace::get_pane(pane).map(|pane| pane.workspace) else { return Ok(()) };
        let is_folder = matches!(source, Source::Folder(_));
        self.opened.borrow_mut().insert(source, id);
        // A layout gives each workspace the same name, and the folder's is how it is found after a restart.
        if is_folder { pane_control::rename_workspace(id, &name).await } else { Ok(()) }
    }

    fn redraw(&self) -> Result {
        self.picker.borrow_mut().as_mut().map_or(Ok(()), Picker::draw)
    }
}

impl AsyncPlugin for Projects {
    fn start() -> Self {
        Self::default()
    }

    async fn run(&self) -> Result {
        Action::new("switch", "Switch project").with_key("j").offer();
        Ok(())
    }

    async fn on_grants_changed(&'static self) -> Result {
        self.run().await.and(self.close())
    }
}

impl AsyncUiHandler for Projects {
    async fn on_action(&self, _: &str, person: Caller) -> Result {
        let was_on_list = self.picker.borrow().as_ref().map(Picker::pane) == person.pane();
        self.close()?;
        if was_on_list {
            return Ok(());
        }
        self.origin.set(person.pane());
        let mut picker = Picker::open()?;
        if let Err(error) = self.fill(&mut picker) {
            picker.trouble = Some(error.to_string());
        }
        self.picker.borrow_mut().insert(picker).draw()
    }

    async fn on_key(&self, _: PaneId, key: &str, text: Option<&str>) -> Result {
        let pressed = self.picker.borrow_mut().as_mut().map(|picker| (picker.press(key, text), picker.layout.clone()));
        match pressed {
            Some((Verdict::Close, _)) => return self.close(),
            Some((Verdict::Chosen(choice), layout)) if !self.is_opening.replace(true) => {
                let opened = self.open(choice, layout).await;
                self.is_opening.set(false);
                let Err(error) = opened else { return self.close() };
                self.picker.borrow_mut().iter_mut().for_each(|picker| picker.trouble = Some(error.to_string()));
            }
            _ => {}
        }
        self.redraw()
    }

    async fn on_paste(&'static self, pane: PaneId, text: &str) -> Result {
        self.on_key(pane, "", Some(text)).await
    }

    async fn on_resize(&self, _: PaneId, _: u16, _: u16) -> Result {
        self.redraw()
    }

    async fn on_close(&self, pane: PaneId) -> Result {
        self.picker.borrow_mut().take_if(|picker| picker.pane() == pane);
        Ok(())
    }
}

lockpane_sdk::export!(async Projects: AsyncUiHandler);
