//! The methods that open panes, change them and type into them.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Need};
use lockpane_protocol::{
    MoveTab, OnPane, OnTab, OnWorkspace, Open, OpenLayout, ReportState, ResizePane, SendKeys, Split, Start,
};
use lockpane_services::PaneInfo;
use lockpane_session::confine::Wishes;
use lockpane_session::{
    Change, Direction, Input, Launch, LayoutFile, PaneId, Placement, Report, Resize, Source, StatusEdit, TabId,
    WorkspaceId,
};
use lockpane_system::config::MAX_FILE_BYTES;
use lockpane_term::input::Chord;

pub async fn start(conn: &mut Connection, Start { layout, mut open, wait_for_plugins }: Start) -> Result<Value> {
    let first_pane = conn.server.first_pane.clone().lock_owned().await;
    let existing = conn.admitted(|core, actor| core.listing().list_panes(actor)).await?.first_id();
    let first_pane = Some(first_pane).filter(|_| existing.is_none());
    // A session that was restored by itself is no reason to refuse the command that started it.
    let came_back = conn.server.came_back.swap(false, Ordering::Relaxed);
    let first = match (existing, layout) {
        (Some(first), None) if open.command.is_empty() && !open.confine => json!(first),
        (Some(_), _) if !came_back => {
            let advice = "add to it with `lockpane new-tab`, or start another with `-s NAME`";
            return Err(Error::failed(format!("this session is already running; {advice}")));
        }
        (_, layout) => {
            open.size.take().map(|size| conn.with(|core| core.settings().size_new_session(size))).transpose()?;
            match layout {
                Some(layout) => {
                    let Open { cwd, confine, writable, readable, allow, publish, env, .. } = open;
                    let request = OpenLayout {
                        layout,
                        cwd,
                        confine,
                        writable,
                        readable,
                        allow,
                        publish,
                        env,
                        ..OpenLayout::default()
                    };
                    open_layout(conn, request).await?
                }
                None => self::open(conn, Placement::NewTab, open).await?,
            }
        }
    };
    drop(first_pane);
    if wait_for_plugins {
        conn.server.plugins.ready().await;
        let _ = conn.server.resumed.subscribe().wait_for(|&resumed| resumed).await;
    }
    Ok(first)
}

pub async fn open(conn: &mut Connection, placement: Placement, open: Open) -> Result<Value> {
    let Open { cwd, name, size, env, no_focus, keep, confine, writable, readable, allow, publish, command } = open;
    if let Some(relative) = cwd.as_ref().filter(|cwd| cwd.is_relative()) {
        return Err(Error::invalid(format!("`cwd` must be a full path, not {}", relative.display())));
    }
    let mut launch = Launch { command, cwd, env: env.into_iter().collect(), name, size, keep, ..Launch::default() };
    launch.confine.ask(confine, Wishes { writable, readable, allow, publish, ..Wishes::default() })?;
    conn.submitted_off_thread(move |shared, actor| shared.open(actor, placement, launch, !no_focus)).await
}

pub async fn split(conn: &mut Connection, split: Split) -> Result<Value> {
    let of = conn.pane(&split.on)?;
    let side =
        split.side.or(split.horizontal.then_some(Direction::Right)).or(split.vertical.then_some(Direction::Down));
    let beside = Placement::Split { of, side, share: f64::from(split.percent.unwrap_or(50)) / 100.0 };
    open(conn, if split.floating { Placement::Floating { over: of } } else { beside }, split.open).await
}

pub async fn open_layout(conn: &mut Connection, request: OpenLayout) -> Result<Value> {
    let OpenLayout { layout, cwd, no_focus, confine, writable, readable, allow, publish, text, env } = request;
    let wishes = Wishes { writable, readable, allow, publish, ..Wishes::default() };
    conn.with(|core| core.checks().refuse_if_barred(&conn.caller, "open-layout", &Need::Any(Capability::PaneControl)))?;
    let cwd = cwd.or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
    if text.as_ref().is_some_and(|text| text.len() as u64 > MAX_FILE_BYTES) {
        return Err(Error::limit("a layout is limited to 1 MiB"));
    } else if text.is_none() {
        let advice = "name a layout file that the pane can read itself";
        conn.with(|core| core.checks().may_name_file(&conn.caller, "open-layout", &layout, advice))?;
    }
    let paths = conn.server.paths.clone();
    conn.submitted_off_thread(move |shared, actor| {
        let mut file = match text {
            Some(text) => LayoutFile::parse(&text, layout.as_ref(), &cwd)?,
            None => LayoutFile::load(&layout, &cwd, &paths)?,
        };
        file.launches_mut().for_each(|launch| launch.env.extend(env.clone()));
        if !wishes.publish.is_empty() && file.launches_mut().count() > 1 {
            return Err(Error::invalid("a port leads to one pane; give `publish` to that pane in the layout file"));
        }
        file.launches_mut().try_for_each(|launch| launch.confine.ask(confine, wishes.clone()))?;
        shared.open_layout(actor, file, !no_focus)
    })
    .await
}

pub async fn list(conn: &mut Connection) -> Result<Value> {
    let panes = conn.admitted(|core, actor| core.listing().list_panes(actor)).await?;
    Ok(conn.unless_person_off_thread(move |_, _| json!(panes.masked())).await)
}

pub async fn send(conn: &mut Connection, pane: PaneId, inputs: Vec<Input>) -> Result<Value> {
    let ticket = conn.unless_person_off_thread(move |shared, actor| shared.send(actor, pane, inputs)).await?;
    conn.outcome(ticket).await
}

pub async fn change(conn: &mut Connection, change: Change) -> Result<Value> {
    conn.submitted(|core, actor| core.control().change(actor, change)).await
}

pub async fn change_tab(conn: &mut Connection, on: &OnTab, change: impl FnOnce(TabId) -> Change) -> Result<Value> {
    let tab = match on.tab {
        Some(tab) => tab,
        None => describe(conn, &OnPane::default()).await?.tab,
    };
    self::change(conn, change(tab)).await
}

pub async fn change_workspace(
    conn: &mut Connection,
    on: &OnWorkspace,
    change: impl FnOnce(WorkspaceId) -> Change,
) -> Result<Value> {
    let workspace = match on.workspace {
        Some(workspace) => workspace,
        None => describe(conn, &OnPane::default()).await?.workspace,
    };
    self::change(conn, change(workspace)).await
}

pub async fn move_tab(conn: &mut Connection, to: MoveTab) -> Result<Value> {
    let tabs = conn.admitted(|core, actor| core.listing().list_tabs(actor)).await?;
    let home = |id| tabs.iter().find(|tab| tab.id == id).map_or(WorkspaceId(0), |tab| tab.workspace);
    let position = to.position.map_or(usize::MAX, |position| position.saturating_sub(1));
    change_tab(conn, &to.on, |tab| Change::MoveTab(tab, to.workspace.unwrap_or(home(tab)), position)).await
}

pub async fn resize(conn: &mut Connection, to: ResizePane) -> Result<Value> {
    let pane = conn.pane(&to.on)?;
    let edges =
        [(Direction::Left, to.left), (Direction::Right, to.right), (Direction::Up, to.up), (Direction::Down, to.down)];
    let resize = match edges.into_iter().find_map(|(side, cells)| Some(Resize::Toward(side, cells?))) {
        _ if to.zoom => return change(conn, Change::ToggleZoom(pane)).await,
        _ if to.unpin => Resize::Unpin,
        Some(toward) => toward,
        None => to.size.map_or(Resize::To { cols: to.cols, rows: to.rows }, Resize::Pin),
    };
    change(conn, Change::Resize(pane, resize)).await
}

pub async fn send_keys(conn: &mut Connection, SendKeys { on, literal, paste, keys }: SendKeys) -> Result<Value> {
    let pane = conn.pane(&on)?;
    let input = |word: String| match word.parse::<Chord>() {
        Ok(chord) if !literal => Input::Key(chord.into()),
        _ => Input::Text(word),
    };
    let inputs =
        if paste { vec![Input::Paste(keys.concat().into_bytes())] } else { keys.into_iter().map(input).collect() };
    send(conn, pane, inputs).await
}

pub async fn report(
    conn: &mut Connection,
    ReportState { on, state, agent, summary, clear }: ReportState,
) -> Result<Value> {
    let info = describe(conn, &on).await?;
    let Some(state) = state.filter(|_| !clear) else {
        return Ok(conn
            .admitted(|core, actor| core.status().change(&actor.caller, info.id, StatusEdit::Withdraw(None)))
            .await?
            .into());
    };
    let (agent, evidence) = (agent.or(info.agent).unwrap_or(info.label), format!("reported by {}", conn.caller.name()));
    let report = Report { agent, state, source: Source::Declared, summary, evidence, fresh_for: None };
    let edit = StatusEdit::Report { occupant: Some(info.occupant), report };
    Ok(conn.admitted(|core, actor| core.status().change(&actor.caller, info.id, edit.clone())).await?.into())
}

pub async fn describe(conn: &mut Connection, on: &OnPane) -> Result<PaneInfo> {
    let pane = conn.pane(on)?;
    conn.admitted(|core, actor| core.listing().pane_info(actor, pane)).await.map(|info| info.without_command())
}
