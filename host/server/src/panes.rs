//! The methods that open panes, change them and type into them.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_gate::Capability;
use lockpane_protocol::{
    MoveTab, OnPane, OnTab, OnWorkspace, Open, OpenLayout, ReportState, ResizePane, SendKeys, Split, Start,
};
use lockpane_services::{Change, Need, PaneInfo};
use lockpane_session::{Direction, Input, Launch, LayoutFile, Placement, Report, Resize, Source, TabId, WorkspaceId};
use lockpane_system::config::MAX_FILE_BYTES;
use lockpane_term::input::Chord;

impl Connection {
    pub async fn start(&mut self, Start { layout, mut open, wait_for_plugins }: Start) -> Result<Value> {
        let panes = self.admitted(|gate, actor| gate.list_panes(actor)).await?;
        // What came back by itself is no reason to refuse the command that started the session.
        let came_back = self.server.came_back.swap(false, Ordering::Relaxed);
        let first = match (panes.first(), layout) {
            (Some(first), None) if open.command.is_empty() && !open.confine => json!(first.id),
            (Some(_), _) if !came_back => {
                let advice = "add to it with `lockpane new-tab`, or start another with `-s NAME`";
                return Err(Error::failed(format!("this session is already running; {advice}")));
            }
            (_, layout) => {
                open.size.take().map(|size| self.with(|gate| gate.size_new_session(size))).transpose()?;
                match layout {
                    Some(layout) => {
                        let Open { cwd, confine, writable, env, .. } = open;
                        let request = OpenLayout { layout, cwd, confine, writable, env, ..OpenLayout::default() };
                        self.open_layout(request).await?
                    }
                    None => self.open(Placement::NewTab, open).await?,
                }
            }
        };
        if wait_for_plugins {
            self.server.plugins.ready().await;
            let _ = self.server.resumed.subscribe().wait_for(|&resumed| resumed).await;
        }
        Ok(first)
    }

    pub async fn open(&mut self, placement: Placement, open: Open) -> Result<Value> {
        let Open { cwd, name, size, env, no_focus, keep, confine, writable, command } = open;
        if let Some(relative) = cwd.as_ref().filter(|cwd| cwd.is_relative()) {
            return Err(Error::invalid(format!("`cwd` must be a full path, not {}", relative.display())));
        }
        let mut launch = Launch { command, cwd, env: env.into_iter().collect(), name, size, keep, ..Launch::default() };
        launch.confine.ask(confine, writable)?;
        self.submitted(|gate, actor| gate.open(actor, placement, launch, !no_focus)).await
    }

    pub async fn split(&mut self, split: Split) -> Result<Value> {
        let of = self.pane(&split.on)?;
        let side =
            split.side.or(split.horizontal.then_some(Direction::Right)).or(split.vertical.then_some(Direction::Down));
        let beside = Placement::Split { of, side, share: f64::from(split.percent.unwrap_or(50)) / 100.0 };
        self.open(if split.floating { Placement::Floating { over: of } } else { beside }, split.open).await
    }

    pub async fn open_layout(&mut self, request: OpenLayout) -> Result<Value> {
        let OpenLayout { layout, cwd, no_focus, confine, writable, text, env } = request;
        self.with(|gate| gate.refuse_if_barred(&self.caller, "open-layout", Need::Any(Capability::PaneControl)))?;
        let cwd = cwd.or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        let mut file = match text {
            Some(text) if text.len() as u64 > MAX_FILE_BYTES => {
                return Err(Error::limit("a layout is limited to 1 MiB"));
            }
            Some(text) => LayoutFile::parse(&text, layout.as_ref(), &cwd)?,
            None => {
                let advice = "name a layout file that the pane can read itself";
                self.with(|gate| gate.check_may_name_file(&(&self.caller).into(), "open-layout", &layout, advice))?;
                LayoutFile::load(&layout, &cwd, &self.server.paths)?
            }
        };
        file.launches_mut().for_each(|launch| launch.env.extend(env.clone()));
        file.launches_mut().try_for_each(|launch| launch.confine.ask(confine, writable.clone()))?;
        self.submitted(|gate, actor| gate.open_layout(actor, file, !no_focus)).await
    }

    pub async fn change(&mut self, change: Change) -> Result<Value> {
        self.submitted(|gate, actor| gate.change(actor, change)).await
    }

    pub async fn change_tab(&mut self, on: &OnTab, change: impl FnOnce(TabId) -> Change) -> Result<Value> {
        let tab = match on.tab {
            Some(tab) => tab,
            None => self.describe(&OnPane::default()).await?.tab,
        };
        self.change(change(tab)).await
    }

    pub async fn change_workspace(
        &mut self,
        on: &OnWorkspace,
        change: impl FnOnce(WorkspaceId) -> Change,
    ) -> Result<Value> {
        let workspace = match on.workspace {
            Some(workspace) => workspace,
            None => self.describe(&OnPane::default()).await?.workspace,
        };
        self.change(change(workspace)).await
    }

    pub async fn move_tab(&mut self, to: MoveTab) -> Result<Value> {
        let tabs = self.admitted(|gate, actor| gate.list_tabs(actor)).await?;
        let home = |id| tabs.iter().find(|tab| tab.id == id).map_or(WorkspaceId(0), |tab| tab.workspace);
        let position = to.position.map_or(usize::MAX, |position| position.saturating_sub(1));
        self.change_tab(&to.on, |tab| Change::MoveTab(tab, to.workspace.unwrap_or(home(tab)), position)).await
    }

    pub async fn resize(&mut self, to: ResizePane) -> Result<Value> {
        let pane = self.pane(&to.on)?;
        let edges = [
            (Direction::Left, to.left),
            (Direction::Right, to.right),
            (Direction::Up, to.up),
            (Direction::Down, to.down),
        ];
        let resize = match edges.into_iter().find_map(|(side, cells)| Some(Resize::Toward(side, cells?))) {
            _ if to.zoom => return self.change(Change::ToggleZoom(pane)).await,
            _ if to.unpin => Resize::Unpin,
            Some(toward) => toward,
            None => to.size.map_or(Resize::To { cols: to.cols, rows: to.rows }, Resize::Pin),
        };
        self.change(Change::Resize(pane, resize)).await
    }

    pub async fn send_keys(&mut self, SendKeys { on, literal, paste, keys }: SendKeys) -> Result<Value> {
        let pane = self.pane(&on)?;
        let input = |word: String| match word.parse::<Chord>() {
            Ok(chord) if !literal => Input::Key(chord.into()),
            _ => Input::Text(word),
        };
        let inputs =
            if paste { vec![Input::Paste(keys.concat().into_bytes())] } else { keys.into_iter().map(input).collect() };
        self.submitted(|gate, actor| gate.send(actor, pane, inputs)).await
    }

    pub async fn report(&mut self, ReportState { on, state, agent, summary, clear }: ReportState) -> Result<Value> {
        let info = self.describe(&on).await?;
        let Some(state) = state.filter(|_| !clear) else {
            return Ok(self.admitted(|gate, actor| gate.withdraw_report(&actor.caller, info.id, None)).await?.into());
        };
        let (agent, evidence) =
            (agent.or(info.agent).unwrap_or(info.label), format!("reported by {}", self.caller.name()));
        let report = Report { agent, state, source: Source::Declared, summary, evidence, fresh_for: None };
        Ok(self
            .admitted(|gate, actor| gate.report(&actor.caller, info.id, Some(info.occupant), report.clone()))
            .await?
            .into())
    }

    pub async fn describe(&mut self, on: &OnPane) -> Result<PaneInfo> {
        let pane = self.pane(on)?;
        self.admitted(|gate, actor| gate.pane_info(actor, pane)).await
    }
}
